"""The cells of each planned test: their means with intervals, joined by lines."""

import math
from collections.abc import Collection, Mapping
from itertools import cycle
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.report.figures.plots.grid import Grid, column_width
from mvpa_pairs.report.figures.plots.labels import (
    LINE,
    characters_in,
    distinct_labels,
    spaced_ticks,
    text_height,
    text_width,
)
from mvpa_pairs.report.figures.style import COLOURS, FONT_PT, INK, TWO_COLUMNS, as_label, style

_PANEL_INCHES = 2.3
_AXIS_INCHES = 0.55
_LEVEL_INCHES = 0.45
_LONGEST_WORD = 12
_SHAPES = "os^Dv"


class CellMeans(NamedTuple):
    """`cells` has the columns level, series, value, ci_low and ci_high. Levels lie along the x axis, in their order."""

    cells: pd.DataFrame
    factor: str
    measure: str
    place: str = ""


@style()
def plot_cell_means(tests: Mapping[str, CellMeans]) -> Figure:
    """A panel for each test, under its name."""
    if not tests:
        raise NotEstimable("No planned test has a value.")
    panel_inches = max(_PANEL_INCHES, *(_AXIS_INCHES + _room_for(each.cells.level.unique()) for each in tests.values()))
    rows = math.ceil(len(tests) / max(1, int(TWO_COLUMNS / panel_inches)))
    columns = math.ceil(len(tests) / rows)
    grid = Grid(len(tests), columns, column_width(columns * panel_inches), 2.0, None)
    inches = grid.width / columns - _AXIS_INCHES
    below = []
    for ax, (name, test) in zip(grid.axes, tests.items(), strict=True):
        below.append(_name_levels(ax, list(test.cells.level.unique()), inches) + _draw_cells(ax, test.cells, inches))
        ax.set(xlabel=as_label(test.factor), ylabel=as_label(test.measure, 28))
        grid.title(ax, [name, *filter(None, [test.place])])
    grid.grow(grid.rows * max(below))
    return grid.figure


def _room_for(levels: Collection[str]) -> float:
    """The width at which no word of a usual length is broken."""
    longest = text_width(word[:_LONGEST_WORD] for level in levels for word in level.split())
    return len(levels) * max(_LEVEL_INCHES, longest + 0.06)


def _name_levels(ax: Axes, levels: list[str], inches: float) -> float:
    """Returns the height of the names."""
    each = inches / len(levels)
    upright = each < 0.9 * _LEVEL_INCHES
    labels = distinct_labels(levels, *((24, 1) if upright else (characters_in(each - 0.04), 4)))
    ax.set_xticks(*spaced_ticks(labels, inches), rotation=90 * upright, fontsize=FONT_PT - upright)
    ax.set_xlim(-0.5, len(levels) - 0.5)
    return (text_width if upright else text_height)(labels)


def _draw_cells(ax: Axes, cells: pd.DataFrame, inches: float) -> float:
    """Returns the height of the legend."""
    places = {level: place for place, level in enumerate(cells.level.unique())}
    series = dict(iter(cells.groupby("series", sort=False)))
    offsets = min(0.08, 0.6 / len(series)) * (np.arange(len(series)) - (len(series) - 1) / 2)
    lines = []
    for own, offset, colour, shape in zip(series.values(), offsets, cycle(COLOURS), cycle(_SHAPES)):
        x = own.level.map(places) + offset
        ax.vlines(x, own.ci_low, own.ci_high, color=colour)
        lines += ax.plot(x, own.value, color=colour, lw=0.7, marker=shape, mec=INK, mew=0.4, ms=4)
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.margins(y=0.1)
    if len(series) == 1:
        return 0.0
    # The legend gets a strip of its own above the data.
    names = distinct_labels(list(map(str, series)), characters_in(inches - 0.4), 1)
    per_row = max(1, int(inches / (text_width(names) + 0.36)))
    height, (low, high) = math.ceil(len(names) / per_row) * 1.2 * LINE, ax.get_ylim()
    ax.set_ylim(low, high + (high - low) * height / 1.4)
    ax.legend(lines, names, loc="upper center", ncols=per_row, borderaxespad=0)
    return height
