"""Estimates with their intervals: a row for each name, in panels that share those rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.report.plots.dots import scatter_by_colour
from mvpa_pairs.report.plots.grid import Grid, available_width, column_width
from mvpa_pairs.report.plots.labels import LINE, characters_in, distinct_labels, text_height, text_width
from mvpa_pairs.report.style import FONT_PT, GREY, INK, TWO_COLUMNS, as_label

_ROW_INCHES = 0.17
_MARK_INCHES = 0.065
_PANEL_INCHES = 1.7
_NARROWEST_PANEL_INCHES = 0.95
_NAME_INCHES = 1.5
_NOTE_CHARACTERS = 34
_SMALLER = 0.85
_STRIPE = "#F3F3F3"


@dataclass(frozen=True)
class Mark:
    """How one series is drawn. A series with no name is left out of the legend."""

    colour: str
    shape: str = "o"


@dataclass(frozen=True)
class IntervalPanel:
    """`estimates` has the columns row, series, value, ci_low and ci_high, and `subjects` the first three."""

    title: Sequence[str]
    label: str
    estimates: pd.DataFrame
    subjects: pd.DataFrame | None = None
    guides: Mapping[float, str] = field(default_factory=dict)
    """Upright lines, each with its name or with none."""
    usual: tuple[float, float] = (0, 0)
    """The scale shows at least this range."""
    widest: tuple[float, float] = (-np.inf, np.inf)
    """And at most this, so that a wild estimate does not shrink the others to a speck."""
    rows: Sequence[str] = ()


def draw_intervals(
    panels: Sequence[IntervalPanel],
    marks: Mapping[str, Mark],
    ax: Axes | None,
    remarks: Mapping[str, str] | None = None,
    rows: Sequence[str] = (),
    same_scale: bool = False,
) -> Figure:
    """Panels with no estimate are left out. `remarks` stand to the right of their rows.

    With `same_scale` the panels show one measure, which is named only below the last of them.
    """
    panels = [panel for panel in panels if panel.estimates.value.notna().any()]
    if not panels:
        raise NotEstimable("The table has nothing that this figure shows.")
    rows = list(rows) or list(dict.fromkeys(row for panel in panels for row in panel.estimates.row))
    names = distinct_labels(rows, characters_in(_NAME_INCHES), max_lines=2)
    notes = [as_label(remarks.get(row, ""), _NOTE_CHARACTERS, 3) for row in rows] if remarks else []
    margins = text_width(names) + _SMALLER * text_width(notes) + 0.2
    fitting = max(1, int((available_width(TWO_COLUMNS, ax) - margins) / _NARROWEST_PANEL_INCHES))
    columns = math.ceil(len(panels) / math.ceil(len(panels) / fitting))
    n_series = max(panel.estimates.dropna(subset="value").groupby("row").size().max() for panel in panels)
    row_inches = max(_ROW_INCHES, _MARK_INCHES * (n_series + 1), text_height(names), _SMALLER * text_height(notes))
    head = LINE * any(name for panel in panels for name in panel.guides.values())
    width = column_width(margins + columns * _PANEL_INCHES)
    grid = Grid(len(panels), columns, width, len(rows) * row_inches + head + 2 * LINE, ax)
    named_once = same_scale and columns > 2
    room = characters_in((grid.width - margins) / (1 if named_once else columns))
    labels = [as_label(panel.label, room, 4) for panel in panels]
    grid.grow((1 if same_scale else grid.rows) * text_height(labels))

    for place, (axes, panel) in enumerate(zip(grid.axes, panels, strict=True)):
        _draw_panel(axes, panel, rows, marks, _limits(panels if same_scale else [panel]), head / row_inches)
        shown = names if grid.starts_row(axes) else []
        axes.set_yticks(range(len(shown)), shown)
        middle_of_last_row = len(panels) - 1 - (len(panels) - 1) % columns // 2
        if place == middle_of_last_row if named_once else not same_scale or grid.ends_column(axes):
            axes.set_xlabel(labels[place])
        grid.title(axes, panel.title, margin=margins / columns)
    for row, note in enumerate(notes):
        last = grid.axes[columns - 1]
        last.annotate(
            note, (1, row), (5, 0), last.get_yaxis_transform(), "offset points", va="center", size=FONT_PT - 1
        )
    drawn = {name for panel in panels for name in panel.estimates.dropna(subset="value").series}
    if legend := {name: _key(mark) for name, mark in marks.items() if name and name in drawn}:
        grid.legend(legend)
    return grid.figure


def _key(mark: Mark) -> Line2D:
    return Line2D([], [], color=mark.colour, marker=mark.shape, ls="")


def _limits(panels: Sequence[IntervalPanel]) -> tuple[float, float]:
    tables = [table for panel in panels for table in (panel.estimates, panel.subjects) if table is not None]
    ends = np.concatenate([table.filter(["value", "ci_low", "ci_high"]).to_numpy(float).ravel() for table in tables])
    values = np.append(ends[np.isfinite(ends)], [*panels[0].usual, *panels[0].guides]).clip(*panels[0].widest)
    margin = 0.07 * (np.ptp(values) or 1)
    return values.min() - margin, values.max() + margin


def _draw_panel(
    ax: Axes, panel: IntervalPanel, rows: list[str], marks: Mapping[str, Mark], limits: tuple[float, float], head: float
) -> None:
    low, high = limits
    ax.set(xlim=limits, ylim=(len(rows) - 0.5, -0.5 - head))
    stripes = np.arange(0, len(rows), 2)
    edges = np.column_stack([stripes - 0.5, stripes + 0.5, stripes + np.nan]).ravel()
    ax.fill_betweenx(edges, low, high, color=_STRIPE, lw=0, zorder=0)
    ax.vlines(list(panel.guides), -0.5, len(rows) - 0.5, color=GREY, lw=0.6, zorder=1)
    for at, name in panel.guides.items():
        if name:
            side = ("left", "center", "right")[
                int(at > low + 0.12 * (high - low)) + int(at > high - 0.03 * len(name) * (high - low))
            ]
            ax.text(at, -0.55, name, ha=side, va="bottom", fontsize=FONT_PT - 1, clip_on=False).set_in_layout(False)

    known = panel.estimates.dropna(subset="value")
    slot = known.series.map(list(marks).index).groupby(known.row).rank()
    n_slots = known.groupby("row").series.transform("size")
    known = known.assign(y=known.row.map(rows.index) + (slot - (n_slots + 1) / 2) / (n_slots.max() + 0.7))
    if panel.subjects is not None:
        dots = panel.subjects.merge(known[["row", "series", "y"]])
        scatter_by_colour(
            ax, dots.value, dots.y, [marks[name].colour for name in dots.series], s=5, alpha=0.3, zorder=2
        )
    ends = [known[end].astype(float).clip(low, high) for end in ("ci_low", "ci_high")]
    ax.hlines(known.y, *ends, color=[marks[name].colour for name in known.series], lw=1.1, zorder=3)
    # An estimate that is off the scale becomes an arrowhead at the edge.
    inner = low + 0.02 * (high - low), high - 0.02 * (high - low)
    shapes = np.select([known.value < low, known.value > high], ["<", ">"], [marks[s].shape for s in known.series])
    for (name, shape), own in known.groupby([known.series, shapes], sort=False):
        style = {"marker": shape, "color": marks[str(name)].colour, "mec": INK, "mew": 0.4, "ms": 4}
        ax.plot(own.value.clip(*inner), own.y, ls="", zorder=4, label=f"_{name}", **style)
    for row in sorted(set(panel.rows) - set(known.row)):
        ax.text((low + high) / 2, rows.index(row), "cannot tell", ha="center", va="center", fontsize=FONT_PT - 1)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:z.6g}".replace("-", "−"))
    ax.tick_params(axis="y", length=0)
    ax.spines.left.set_visible(False)
