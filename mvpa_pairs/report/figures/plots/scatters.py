"""One measure against another: observed against predicted responses, and the gain along covariates."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mvpa_pairs.combination.corrected.rule_fit import RuleFit
from mvpa_pairs.report.figures.plots.grid import Grid, column_width
from mvpa_pairs.report.figures.plots.labels import LINE, characters_in, distinct_labels
from mvpa_pairs.report.figures.plots.panels import checked, drawable, split
from mvpa_pairs.report.figures.style import BLUE, COLOURS, GREY, INK, as_label, style, with_unit

_PANEL_INCHES = 1.5
_MOST_ACROSS = 5


@style()
def plot_predictions(table: pd.DataFrame | RuleFit, ax: Axes | None = None, *, unit: str = "") -> Figure:
    """Draw each ROI's mean response to each pair against what the fitted weights predict of it.

    Parameters
    ----------
    table : DataFrame or RuleFit
        The results table `rule_responses`, or what `fit_rule` gives.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    unit : str
        That of the responses, for the axes.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_predictions(fit, unit="% signal change")  # doctest: +SKIP
    """
    table, both = table.responses if isinstance(table, RuleFit) else table, ["predicted", "observed"]
    panels = split(drawable(checked(table, ["pair"], both), "predicted"), ["roi", "task"])
    grid = _grid(len(panels), ax)
    for panel, (title, rows) in zip(grid.axes, panels, strict=True):
        values, means = rows[both].to_numpy(), rows.groupby("pair")[both].mean()
        margin = 0.06 * (np.ptp(values) or 1)
        limits = values.min() - margin, values.max() + margin
        panel.plot(limits, limits, color=GREY, lw=0.6)
        panel.scatter(rows.predicted, rows.observed, 4, color=BLUE, alpha=0.3, lw=0)
        panel.scatter(means.predicted, means.observed, 12, color=BLUE, edgecolor=INK, lw=0.4, zorder=3)
        panel.set(xlim=limits, ylim=limits)
        _name(grid, panel, title, *(with_unit(f"{what} response", unit) for what in ("Predicted", "Observed")))
    return grid.figure


@style()
def plot_covariates(table: pd.DataFrame, ax: Axes | None = None, *, label: str = "Gain") -> Figure:
    """Draw each subject's score against each covariate.

    Parameters
    ----------
    table : DataFrame
        With the columns `covariate`, `score` and `value`, as the results table `covariates` has it. Where `value` is
        missing, the column `level` is used. A column `group` gives the colours.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    label : str
        What the score is.

    Returns
    -------
    Figure

    Examples
    --------
    >>> gains = tables["pseudo_values"].query("term == 'gain' and pair_type == 'all' and group == 'all'")
    ... # doctest: +SKIP
    >>> figure = mp.report.plot_covariates(gains.rename(columns={"value": "score"}).merge(tables["covariates"]))
    ... # doctest: +SKIP
    """
    table = drawable(checked(table, ["covariate"], ["score", "value"]), "score")
    table = table.assign(
        **{key: table[key].astype(object).fillna("") if key in table else "" for key in ("group", "level")}
    )
    table = drawable(table.assign(x=table.value.mask(table.level != "", 0)), "x")
    groups = sorted(table.group.unique())
    colours = dict(zip(groups, COLOURS if len(groups) <= len(COLOURS) else [BLUE] * len(groups), strict=False))
    panels = [(name, each) for (name,), rows in split(table, ["covariate"]) for each in split(rows, ["roi", "task"])]
    grid = _grid(len(panels), ax)
    grid.grow(2 * LINE * (grid.rows - 1))
    for panel, (covariate, (title, rows)) in zip(grid.axes, panels, strict=True):
        _name(grid, panel, title, covariate, label)
        panel.set_xlabel(as_label(covariate, characters_in(_PANEL_INCHES - 0.4)))
        x = rows.x
        if levels := sorted(set(rows.level) - {""}):
            x = rows.level.map(levels.index)
            names = distinct_labels(levels, characters_in((_PANEL_INCHES - 0.5) / len(levels)), max_lines=2)
            panel.set_xticks(range(len(levels)), names)
            panel.set_xlim(-0.5, len(levels) - 0.5)
        panel.scatter(x, rows.score, 10, color=list(rows.group.map(colours)), lw=0)
    if 1 < len(groups) <= len(COLOURS):
        grid.legend({name: Line2D([], [], ls="", marker="o", color=colour) for name, colour in colours.items()})
    return grid.figure


def _grid(n_panels: int, ax: Axes | None) -> Grid:
    columns = math.ceil(n_panels / math.ceil(n_panels / _MOST_ACROSS))
    width = column_width(columns * _PANEL_INCHES)
    grid = Grid(n_panels, columns, width, min(width / columns, 2.6) - 0.1, ax)
    grid.grow(2 * LINE)
    return grid


def _name(grid: Grid, panel: Axes, title: tuple[str, ...], x: str, y: str) -> None:
    # A unit gets a line of its own.
    x, y = (as_label(label).replace(" (", "\n(") for label in (x, y))
    panel.set_xlabel(x if grid.ends_column(panel) else "")
    panel.set_ylabel(y if grid.starts_row(panel) else "")
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    grid.title(panel, title)
