"""Panels on a new figure that is sized for its labels, or inside the user's Axes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.ticker import MaxNLocator

from mvpa_pairs.errors import InputError
from mvpa_pairs.report.figures.plots.labels import (
    LINE,
    characters_in,
    distinct_labels,
    joined_label,
    text_height,
    text_width,
)
from mvpa_pairs.report.figures.style import COLUMN_AND_A_HALF, FONT_PT, ONE_COLUMN, TWO_COLUMNS, new_figure


class Grid:
    """`n_panels` Axes in rows of `columns`. Sizes are in inches, and `height` is that of one row."""

    def __init__(self, n_panels: int, columns: int, width: float, height: float, ax: Axes | None) -> None:
        self.columns = min(columns, n_panels)
        self.rows = math.ceil(n_panels / self.columns)
        self._owned = ax is None
        self._title_lines = 0
        self.width = available_width(width, ax)
        if ax is None:
            self.figure: Figure = new_figure(width, self.rows * height + LINE)
            self.axes = self._add_axes(self.figure.add_gridspec(self.rows, self.columns), n_panels)
        else:
            self.figure = _root_figure(ax)
            self.axes = [_restyled(ax)] if n_panels == 1 else self._add_axes(self._cells_within(ax), n_panels)

    def title(self, ax: Axes, names: Sequence[str], margin: float = 0.5) -> None:
        """Name a panel. `margin` is the part of its width that the labels at its side take."""
        title = joined_label(names, characters_in((self.width / self.columns - margin) / 1.15))
        ax.set_title(title)
        lines = max(self._title_lines, len(title.splitlines()))
        self.grow(self.rows * (lines - self._title_lines) * 1.15 * LINE)
        self._title_lines = lines

    def legend(self, entries: Mapping[str, Artist]) -> None:
        """One legend for all panels: below a new figure, or in the first of the user's."""
        labels = distinct_labels(list(entries), characters_in(min(self.width - 0.6, 3)), max_lines=5)
        if not self._owned:
            self.axes[0].legend(entries.values(), labels, fontsize="small")
            return
        fitting = max(1, int(self.width / (text_width(labels) + 0.36)))
        rows = math.ceil(len(labels) / fitting)
        self.figure.legend(entries.values(), labels, loc="outside lower center", ncols=math.ceil(len(labels) / rows))
        self.grow(rows * (text_height(labels) + 0.04) + 0.1)

    def colour_bar(
        self, colours: ScalarMappable, label: str, whole_numbers: bool = False, extend: str = "neither"
    ) -> None:
        """A key of a fixed size beside the panels, however many rows they fill."""
        shrink = min(0.9, 1.3 / self.figure.get_figheight()) if self._owned else 0.7
        ticks = MaxNLocator(5, integer=whole_numbers, steps=[1, 2, 5, 10])
        axes = self.axes[0] if len(self.axes) == 1 else self.axes
        bar = self.figure.colorbar(
            colours, ax=axes, label=label, shrink=shrink, aspect=14, pad=0.02, ticks=ticks, extend=extend
        )
        bar.outline.set_visible(False)

    def grow(self, inches: float) -> None:
        if self._owned:
            self.figure.set_figheight(self.figure.get_figheight() + inches)

    def starts_row(self, ax: Axes) -> bool:
        return self.axes.index(ax) % self.columns == 0

    def ends_column(self, ax: Axes) -> bool:
        return self.axes.index(ax) + self.columns >= len(self.axes)

    def _add_axes(self, cells: Any, n_panels: int) -> list[Axes]:
        return [self.figure.add_subplot(cells[place]) for place in range(n_panels)]

    def _cells_within(self, ax: Axes) -> Any:
        ax.set_axis_off()
        if (cell := ax.get_subplotspec()) is not None:
            return cell.subgridspec(self.rows, self.columns)
        left, bottom, right, top = ax.get_position().extents
        return GridSpec(self.rows, self.columns, self.figure, left, bottom, right, top)


def column_width(needed: float) -> float:
    """The narrowest journal width that is enough, or else the widest."""
    return next((width for width in (ONE_COLUMN, COLUMN_AND_A_HALF) if needed <= width), TWO_COLUMNS)


def available_width(width: float, ax: Axes | None) -> float:
    """`width`, or else that of the user's Axes with room for its labels."""
    return width if ax is None else _root_figure(ax).get_figwidth() * ax.get_position().width + 0.5


def _restyled(ax: Axes) -> Axes:
    """Labels are wrapped for text of our size."""
    ax.tick_params(labelsize=FONT_PT)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(FONT_PT)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _root_figure(ax: Axes) -> Figure:
    if not isinstance(ax, Axes):
        raise InputError(f"ax is a {type(ax).__name__}.", fix="Pass one matplotlib Axes. Panels share its space.")
    return ax.figure.figure
