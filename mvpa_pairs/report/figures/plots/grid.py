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
from matplotlib.transforms import blended_transform_factory, offset_copy

from mvpa_pairs.errors import InputError
from mvpa_pairs.report.figures.fonts import cover_scripts
from mvpa_pairs.report.figures.plots.labels import (
    LINE,
    characters_in,
    distinct_labels,
    joined_label,
    text_height,
    text_width,
)
from mvpa_pairs.report.figures.style import COLUMN_AND_A_HALF, ONE_COLUMN, TWO_COLUMNS, enlargement, new_figure


class Grid:
    """`n_panels` Axes in rows of `columns`. Sizes are in inches, and `height` is that of one row."""

    def __init__(self, n_panels: int, columns: int, width: float, height: float, ax: Axes | None) -> None:
        self.columns = min(columns, n_panels)
        self.rows = math.ceil(n_panels / self.columns)
        self._owned = ax is None
        self._host = ax
        self._title_lines = 0
        self.width = available_width(width, ax)
        if ax is None:
            self.figure: Figure = new_figure(width, self.rows * height + LINE)
            self.axes = self._add_axes(self.figure.add_gridspec(self.rows, self.columns), n_panels)
        else:
            self.figure = _root_figure(ax)
            self.axes = [ax] if n_panels == 1 else self._add_axes(self._cells_within(ax), n_panels)

    def title(self, ax: Axes, names: Sequence[str], margin: float = 0.5) -> None:
        """Name a panel. `margin` is the part of its width that the labels at its side take."""
        title = joined_label(names, characters_in((self.width / self.columns - margin) / 1.15))
        ax.set_title(title)
        lines = max(self._title_lines, len(title.splitlines()))
        self.grow(self.rows * (lines - self._title_lines) * 1.15 * LINE)
        self._title_lines = lines

    def legend(self, entries: Mapping[str, Artist]) -> None:
        """One legend below all panels, where its marks cannot be taken for data."""
        labels = distinct_labels(list(entries), characters_in(min(self.width - 0.6, 3)), max_lines=5)
        fitting = max(1, int((self.width - 0.5 * (not self._owned)) / (text_width(labels) + 0.36)))
        rows = math.ceil(len(labels) / fitting)
        keys: dict[str, Any] = {"handles": entries.values(), "labels": labels, "ncols": math.ceil(len(labels) / rows)}
        if self._host is None:
            self.figure.legend(loc="outside lower center", **keys)
            self.grow(rows * (text_height(labels) + 0.04) + 0.1)
        else:
            self._legend_below(self._host, keys)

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

    def _legend_below(self, host: Axes, keys: dict[str, Any]) -> None:
        """The panels give up the room for it, as they do for a key of colours."""
        last, figure = self.axes[-1], self.figure
        cover_scripts(figure)
        lowest = min((box.y0 for ax in self.axes if (box := ax.xaxis.get_tightbbox())), default=last.bbox.y0)
        below_labels = offset_copy(last.transAxes, figure, y=min(0, lowest - last.bbox.y0) / figure.dpi)
        anchor = blended_transform_factory(host.transAxes, below_labels)
        legend = host.legend(loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=anchor, **keys)
        cover_scripts(figure)
        height = legend.get_window_extent().height + LINE * enlargement() * figure.dpi
        # A layout engine would widen one panel to the legend's width. This blank asks only for its height.
        legend.set_in_layout(False)
        bottom_pt = -72 * height / figure.dpi
        last.annotate(" ", (0.5, 0), (0, bottom_pt), below_labels, "offset points", annotation_clip=False, va="bottom")
        taken = min(0.5, height / last.bbox.height)
        for ax in self.axes if figure.get_layout_engine() is None else []:
            if (cell := ax.get_subplotspec()) is not None:
                ax.set_subplotspec(cell.subgridspec(2, 1, height_ratios=[1 - taken, taken], hspace=0)[0])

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
    """`width`, or else that of the user's Axes with room for its labels, scaled from their size of text to ours."""
    if ax is None:
        return width
    return float(_root_figure(ax).get_figwidth() * ax.get_position().width / enlargement() + 0.5)


def _root_figure(ax: Axes) -> Figure:
    if not isinstance(ax, Axes):
        raise InputError(f"ax is a {type(ax).__name__}.", fix="Pass one matplotlib Axes. Panels share its space.")
    return ax.figure.figure
