"""Group means as bars, with their standard errors and a point for each subject."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mvpa_pairs.report.figures.plots.dots import scatter_by_colour
from mvpa_pairs.report.figures.plots.grid import Grid, available_width, column_width
from mvpa_pairs.report.figures.plots.labels import (
    CHARACTER,
    SMALL_LINE,
    characters_in,
    distinct_labels,
    spaced_ticks,
    text_height,
    text_width,
)
from mvpa_pairs.report.figures.plots.panels import Panel, drawable, split
from mvpa_pairs.report.figures.style import COLOURS, GREY, INK, TWO_COLUMNS, columns_of, small_pt

_BAR_INCHES = 0.11
_WIDEST_BAR_INCHES = 0.32
_NARROW_BAR_INCHES = 0.07
_AXIS_INCHES = 0.55
_FILL_ALPHA = 0.35
_UPRIGHT_CHARACTERS = 28


@dataclass(frozen=True)
class Bars:
    """What a bar chart shows. `groups` lie along the x axis, `series` differ in colour, and `panels` in place.

    Each names columns of the table. A subject's point is the mean of the rows that fall on one bar.
    """

    value: str
    label: str
    groups: str = "roi"
    series: str | None = None
    order: Sequence[str] = ()
    """The series in the order of their colours. Those that the table lacks keep their colour free."""
    panels: Sequence[str] = ("task",)
    baseline: float = 0.0
    guides: Sequence[float] = ()
    interval: tuple[str, str] | None = None
    """The columns of the interval to draw where a bar has one subject."""
    same_scale: bool = True
    band: tuple[str, str] | None = None
    """The columns whose means bound a grey band over each bar."""


def draw_bars(table: pd.DataFrame, bars: Bars, ax: Axes | None) -> Figure:
    table = drawable(table, bars.value)
    present = list(table[bars.series].unique()) if bars.series else [""]
    colours = dict(zip(dict.fromkeys([*bars.order, *present]), COLOURS, strict=False))
    if bars.series and not set(present) <= set(colours):
        return draw_bars(table, _without_colours(bars, bars.series), ax)
    colours = {name: colour for name, colour in colours.items() if name in present}

    scores = _subject_scores(table, bars)
    groups = list(scores.group.unique())
    # The panels of one ROI and task must fit on a page together.
    most_rows = 2 if set(bars.panels) <= {"task", "roi"} else 1
    grid, panels, per_panel, upright = _lay_out(split(scores, bars.panels), groups, len(colours), most_rows, ax)
    group_inches = (grid.width / grid.columns - _AXIS_INCHES) / per_panel
    room = (_UPRIGHT_CHARACTERS, 1) if upright else (characters_in(group_inches - 0.06), 4)
    labels = dict(zip(groups, distinct_labels(groups, *room), strict=True))
    grid.grow(grid.rows * (text_width if upright else text_height)(labels.values()))

    for panel_ax, ((names, rows), shown) in zip(grid.axes, panels, strict=True):
        _draw_panel(panel_ax, rows[rows.group.isin(shown)], shown, colours, bars, group_inches)
        ticks = spaced_ticks([labels[name] for name in shown], len(shown) * group_inches)
        panel_ax.set_xticks(*ticks, rotation=90 * upright, fontsize=small_pt() if upright else None)
        panel_ax.set(xlim=(-0.5, per_panel - 0.5), ylim=_limits(scores if bars.same_scale else rows, bars))
        panel_ax.set_ylabel(bars.label if grid.starts_row(panel_ax) else "")
        panel_ax.tick_params(labelleft=grid.starts_row(panel_ax) or not bars.same_scale)
        grid.title(panel_ax, names)
    if any(colours):
        grid.legend({name: Patch(fc=(colour, _FILL_ALPHA), ec=colour, lw=0.6) for name, colour in colours.items()})
    return grid.figure


def _without_colours(bars: Bars, series: str) -> Bars:
    """With more series than colours that can be told apart, each group gets a panel and each series a label."""
    return replace(bars, groups=series, series=None, order=(), panels=(*bars.panels, bars.groups))


def _subject_scores(table: pd.DataFrame, bars: Bars) -> pd.DataFrame:
    low, high = (table[column] for column in bars.interval) if bars.interval else (np.nan, np.nan)
    series = table[bars.series] if bars.series else ""
    rows = table.assign(group=table[bars.groups], series=series, score=table[bars.value], low=low, high=high)
    keys = [*bars.panels, "group", "series", "subject"]
    scores = rows.groupby(keys, sort=False)[["score", "low", "high", *(bars.band or ())]].mean().reset_index()
    for bound in bars.band or ():
        scores[bound] = scores.groupby(keys[:-1])[bound].transform("mean")
    by_bar = scores.groupby(keys[:-1]).score
    mean, error, alone = by_bar.transform("mean"), by_bar.transform("sem"), by_bar.transform("size") == 1
    # A subject keeps one place across the bars, so that it can be followed.
    place, subjects = pd.factorize(scores.subject, sort=True)
    return scores.assign(
        average=mean,
        low=scores.low.where(alone, mean - error),
        high=scores.high.where(alone, mean + error),
        place=(place + 0.5) / len(subjects) - 0.5,
    )


def _lay_out(
    panels: list[Panel], groups: list[str], n_series: int, most_rows: int, ax: Axes | None
) -> tuple[Grid, list[tuple[Panel, list[str]]], int, bool]:
    """Panels side by side where they fit. Where even one does not, its groups go on in further rows.

    Where these would be too many, the bars move together and their names stand upright, as the last value tells.
    """
    longest = max(map(columns_of, groups))
    group_inches = max(_BAR_INCHES * (n_series + 1), CHARACTER * min(longest, max(11, min(longest / 3, 18))) + 0.08)
    room = available_width(TWO_COLUMNS, ax)
    parts = math.ceil(len(groups) / max(1, int((room - _AXIS_INCHES) / group_inches)))
    if upright := parts > most_rows:
        group_inches = SMALL_LINE * n_series
        parts = min(most_rows, math.ceil(len(groups) * group_inches / (room - _AXIS_INCHES)))
    per_panel = math.ceil(len(groups) / parts)
    panel_inches = max(1.7, per_panel * group_inches + _AXIS_INCHES)
    columns = max(1, min(len(panels), int(room / panel_inches))) if parts == 1 else 1
    columns = math.ceil(len(panels) / math.ceil(len(panels) / columns))
    pieces = [
        (panel, groups[start : start + per_panel]) for panel in panels for start in range(0, len(groups), per_panel)
    ]
    grid = Grid(len(pieces), columns, column_width(1.2 * columns * panel_inches), 1.75, ax)
    return grid, pieces, per_panel, upright


def _draw_panel(
    ax: Axes, scores: pd.DataFrame, groups: list[str], colours: dict[str, str], bars: Bars, group_inches: float
) -> None:
    step = min(1 / (len(colours) + 0.8), _WIDEST_BAR_INCHES / group_inches)
    # A group that lacks a series closes up, so that its bars still stand together.
    slots = scores.series.map(list(colours).index).astype(float).groupby(scores.group).rank(method="dense")
    offsets = slots - (slots.groupby(scores.group).transform("max") + 1) / 2
    scores = scores.assign(
        x=scores.group.map({name: place for place, name in enumerate(groups)}).astype(float) + step * offsets
    )
    means = scores.drop_duplicates("x")
    boxes = _boxes(means.x, 0.86 * step, np.full(len(means), bars.baseline), means.average)
    edges = [colours[name] for name in means.series]
    ax.add_collection(PolyCollection(boxes, fc=[to_rgba(edge, _FILL_ALPHA) for edge in edges], ec=edges, lw=0.6))
    if bars.band:
        bands = _boxes(means.x, step, *(means[bound] for bound in bars.band))
        ax.add_collection(PolyCollection(bands, color=GREY, alpha=_FILL_ALPHA, lw=0, zorder=0))
    size = 5 if scores.subject.nunique() <= 25 and step * group_inches > _NARROW_BAR_INCHES else 1.5
    scatter_by_colour(
        ax, scores.x + 0.7 * step * scores.place, scores.score, scores.series.map(colours), s=size, zorder=3
    )
    ax.vlines(means.x, means.low, means.high, color=INK, lw=0.9, zorder=4)
    ax.axhline(bars.baseline, color=INK, lw=0.6)
    for guide in bars.guides:
        ax.axhline(guide, color=GREY, lw=0.5, ls=":", zorder=0)
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.tick_params(axis="x", length=0)
    ax.spines.bottom.set_visible(False)


def _boxes(x: Iterable[float], width: float, bottoms: Iterable[float], tops: Iterable[float]) -> list[Any]:
    return [
        [(at - width / 2, bottom), (at - width / 2, top), (at + width / 2, top), (at + width / 2, bottom)]
        for at, bottom, top in zip(x, bottoms, tops, strict=True)
    ]


def _limits(scores: pd.DataFrame, bars: Bars) -> tuple[float, float]:
    drawn = scores[["score", "low", "high", *(bars.band or ())]].to_numpy(dtype=float)
    values = np.append(drawn, [bars.baseline, *bars.guides])
    values = values[np.isfinite(values)]
    margin = 0.05 * (np.ptp(values) or 1)
    return values.min() - margin, values.max() + margin
