"""The (max, min) plane: the named rules, and where each subject's weights fall among them."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MultipleLocator

from mvpa_pairs.combination.corrected.rule_fit import RuleFit
from mvpa_pairs.combination.rules import NAMED_RULES
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.report.figures.plots.fit_tables import fit_tables
from mvpa_pairs.report.figures.plots.grid import Grid, column_width
from mvpa_pairs.report.figures.plots.labels import LINE
from mvpa_pairs.report.figures.plots.panels import drawable, split, with_fit_keys
from mvpa_pairs.report.figures.style import BLUE, GREY, INK, ORANGE, small_pt, style
from mvpa_pairs.stats.scores import KEYS
from mvpa_pairs.study.analyses.rule import PSEUDO_VALUES, RULE
from mvpa_pairs.study.summary import WHOLE

_TERMS = ["max_weight", "min_weight"]
CORRECTED, PUBLISHED = "corrected for noise", "published method, uncorrected"
_MARKS = {PUBLISHED: ("s", ORANGE), CORRECTED: ("o", BLUE)}
_REGION = "95 % region"
_REGION_STYLE: dict[str, Any] = {"facecolor": (BLUE, 0.2), "edgecolor": BLUE, "lw": 0.6}
# A wild estimate may not shrink the named rules to a speck.
_USUAL_LIMITS, _WIDEST_LIMITS = (-0.25, 1.25), (-1.0, 2.0)
_PANEL_INCHES = 2.3


@style()
def plot_plane(
    table: pd.DataFrame | RuleFit,
    ax: Axes | None = None,
    *,
    uncorrected: pd.DataFrame | None = None,
    region: pd.DataFrame | None = None,
) -> Figure:
    """Draw the max and min weights among the named rules.

    An ROI gets a panel for its fit to all pairs and all subjects. If the table lacks that fit, each type of pair and
    group that it has gets one.

    Parameters
    ----------
    table : DataFrame or RuleFit
        The results table `pseudo_values` or `weights_corrected`, or what `fit_rule` gives, which brings its region.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    uncorrected : DataFrame, optional
        The results table `weights_uncorrected`, which holds the published method's weights.
    region : DataFrame, optional
        The results table `rule_region`, or the `region` of what `fit_rule` gives. It is drawn in place of error bars.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_plane(fit)  # doctest: +SKIP
    """
    if isinstance(table, RuleFit):
        if not np.isfinite(table.terms.value.get(_TERMS[0], np.nan)):
            raise NotEstimable("This fit has no max and min weights to draw. Its `terms` give the reason.")
        tables, region = fit_tables(table), table.region
        table = tables.get(PSEUDO_VALUES, tables[RULE])
    given = {CORRECTED: table, PUBLISHED: uncorrected}
    parts = [_weights(part).assign(method=method) for method, part in given.items() if part is not None]
    if region is not None:
        corners = _fits_to_draw(with_fit_keys(region, [], _TERMS))
        parts.append(corners[[*KEYS, *WHOLE, *_TERMS]].assign(method=_REGION, value=corners.max_weight.clip(0, 1)))
    weights = pd.concat(parts, ignore_index=True)
    shown = drawable(weights, "value")
    low = max(_WIDEST_LIMITS[0], min(_USUAL_LIMITS[0], shown.value.min() - 0.1))
    high = min(_WIDEST_LIMITS[1], max(_USUAL_LIMITS[1], shown.value.max() + 0.1))

    panels = split(weights, ["roi", "task", *WHOLE])
    columns = 2 if len(panels) == 4 else min(len(panels), 3 if len(panels) <= 9 else 4)
    width = column_width(columns * _PANEL_INCHES)
    grid = Grid(len(panels), columns, width, (width - 0.3) / columns, ax)
    grid.grow(2 * LINE * math.ceil(grid.rows / 2))
    for panel, (title, rows) in zip(grid.axes, panels, strict=True):
        _draw_rules(panel, low, high)
        outline, rows = rows[rows.method == _REGION], rows[rows.method != _REGION]
        if len(outline):
            panel.fill(outline.max_weight, outline.min_weight, **_REGION_STYLE)
        points = {method: _draw_estimates(panel, rows[rows.method == method], method, outline) for method in _MARKS}
        _note_what_is_missing(panel, points, rows.subject.nunique() * outline.empty, (low, high))
        panel.set_xlabel("Weight of the stronger part (max)" if grid.ends_column(panel) else "")
        panel.set_ylabel("Weight of the weaker part (min)" if grid.starts_row(panel) else "")
        grid.title(panel, title)
    keys: dict[str, Artist] = {name: Line2D([], [], ls="", marker=mark, color=c) for name, (mark, c) in _MARKS.items()}
    keys[_REGION] = Patch(**_REGION_STYLE)
    grid.legend({method: keys[method] for method in shown.method.unique()})
    return grid.figure


def _fits_to_draw(table: pd.DataFrame) -> pd.DataFrame:
    """With empty names for all pairs and all subjects, which go without saying."""
    table = table.replace({key: {whole: ""} for key, whole in WHOLE.items()})
    is_whole = (table[list(WHOLE)] == "").all(axis=1)
    return table[is_whole | ~is_whole.groupby([table.task, table.roi]).transform("any")]


def _weights(table: pd.DataFrame) -> pd.DataFrame:
    table = _fits_to_draw(with_fit_keys(table, ["term"], ["value"]))
    columns = [*KEYS, *WHOLE, "term", "value", "ci_low", "ci_high"]
    return table[table.term.isin(_TERMS)].reindex(columns=columns).astype({"ci_low": float, "ci_high": float})


def _draw_rules(ax: Axes, low: float, high: float) -> None:
    ax.set(xlim=(low, high), ylim=(low, high), aspect="equal", anchor="N")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MultipleLocator(0.5))
    ax.plot([low, high, np.nan, low, high], [low, high, np.nan, 1 - low, 1 - high], color=GREY, lw=0.5, ls=":")
    places = {name: (rule.max_weight, rule.min_weight) for name, rule in NAMED_RULES.items()}
    ax.scatter(
        [x for x, _ in places.values()], [y for _, y in places.values()], 42, marker="+", color=INK, lw=0.7, zorder=6
    )
    for name, (x, y) in places.items():
        # Estimates gather on and below the diagonal, so each name steps away from there.
        side = 1 if x > y or x < 0.5 else -1
        ax.annotate(name, (x, y), (7 * side, 2), textcoords="offset points", ha="left" if side > 0 else "right")


def _draw_estimates(ax: Axes, rows: pd.DataFrame, method: str, region: pd.DataFrame) -> np.ndarray:
    """Each subject and the mean with its standard errors, or one subject's intervals. Returns [subject, term]."""
    by_subject = rows.groupby(["subject", "term"]).value.mean().unstack().reindex(columns=_TERMS).dropna()
    if by_subject.empty:
        return np.empty((0, 2))
    mark, colour = _MARKS[method]
    mean = by_subject.mean()
    if len(by_subject) == 1:
        interval = rows[rows.subject == by_subject.index[0]].groupby("term")[["ci_low", "ci_high"]].mean()
        low, high = interval.ci_low, interval.ci_high
    else:
        low, high = mean - by_subject.sem(), mean + by_subject.sem()
        ax.scatter(by_subject.max_weight, by_subject.min_weight, 8, marker=mark, color=colour, alpha=0.5, lw=0)
    if region.empty or method != CORRECTED:
        ax.plot(
            [low.max_weight, high.max_weight, np.nan, mean.max_weight, mean.max_weight],
            [mean.min_weight, mean.min_weight, np.nan, low.min_weight, high.min_weight],
            color=INK,
            lw=0.8,
            zorder=4,
        )
    ax.scatter(mean.max_weight, mean.min_weight, 14, marker=mark, color=colour, edgecolor=INK, lw=0.6, zorder=5)
    return by_subject.to_numpy()


def _note_what_is_missing(
    ax: Axes, points: dict[str, np.ndarray], n_subjects: int, limits: tuple[float, float]
) -> None:
    notes = []
    if (n_told := len(points[CORRECTED])) < n_subjects:
        notes.append(f"corrected in {n_told} of {n_subjects} subjects" if n_told else "no corrected estimate")
    every = np.concatenate(list(points.values()))
    if outside := (every != every.clip(*limits)).any(axis=1).sum():
        notes.append(f"{outside} off the scale")
    ax.text(0.03, 0.02, "\n".join(notes), transform=ax.transAxes, fontsize=small_pt(), va="bottom")
