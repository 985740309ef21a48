"""Estimates with their intervals: a row for each name, in panels that share those rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.report.figures.plots.dots import scatter_by_colour
from mvpa_pairs.report.figures.plots.grid import Grid, available_width, column_width
from mvpa_pairs.report.figures.plots.labels import LINE, characters_in, distinct_labels, text_height, text_width
from mvpa_pairs.report.figures.style import GREY, INK, TWO_COLUMNS, as_label, enlargement, small_pt

_ROW_INCHES = 0.17
_MARK_INCHES = 0.065
_PANEL_INCHES = 1.7
_NARROWEST_PANEL_INCHES = 0.95
_NAME_INCHES = 1.5
_NOTE_CHARACTERS = 34
_SMALLER = 0.85
_STRIPE = (GREY, 0.105)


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


class _Estimate(NamedTuple):
    row: str
    series: str
    value: float
    ci_low: float = math.nan
    ci_high: float = math.nan

    @property
    def place(self) -> tuple[str, str]:
        return self.row, self.series


def draw_intervals(
    panels: Sequence[IntervalPanel],
    marks: Mapping[str, Mark],
    ax: Axes | None,
    remarks: Mapping[str, str] | None = None,
    rows: Sequence[str] = (),
    same_scale: bool = False,
    points: str = "",
) -> Figure:
    """Panels with no estimate are left out. `remarks` stand to the right of their rows.

    With `same_scale` the panels show one measure, which is named only below the last of them. `points` is what the
    legend calls the subjects' points.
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
    known = [_known(panel.estimates) for panel in panels]
    n_series = max(n for own in known for n in Counter(each.row for each in own).values())
    row_inches = max(_ROW_INCHES, _MARK_INCHES * (n_series + 1), text_height(names), _SMALLER * text_height(notes))
    head = LINE * any(name for panel in panels for name in panel.guides.values())
    width = column_width(margins + columns * _PANEL_INCHES)
    grid = Grid(len(panels), columns, width, len(rows) * row_inches + head + 2 * LINE, ax)
    if ax is not None:
        # Its labels and the legend will take some of its height.
        row_inches = max(row_inches, 0.6 * grid.axes[0].bbox.height / grid.figure.dpi / enlargement() / len(rows))
    named_once = same_scale and columns > 2
    room = characters_in((grid.width - margins) / (1 if named_once else columns))
    labels = [as_label(panel.label, room, 4) for panel in panels]
    grid.grow((1 if same_scale else grid.rows) * text_height(labels))

    shared_limits = same_scale and _limits(panels)
    for place, (axes, panel) in enumerate(zip(grid.axes, panels, strict=True)):
        _draw_panel(axes, panel, rows, marks, shared_limits or _limits([panel]), head / row_inches)
        shown = names if grid.starts_row(axes) else []
        axes.set_yticks(range(len(shown)), shown)
        middle_of_last_row = len(panels) - 1 - (len(panels) - 1) % columns // 2
        if place == middle_of_last_row if named_once else not same_scale or grid.ends_column(axes):
            axes.set_xlabel(labels[place])
        grid.title(axes, panel.title, margin=margins / columns)
    for row, note in enumerate(notes):
        last = grid.axes[columns - 1]
        last.annotate(note, (1, row), (5, 0), last.get_yaxis_transform(), "offset points", va="center", size=small_pt())
    drawn = {each.series for own in known for each in own}
    legend = {name: _key(mark) for name, mark in marks.items() if name and name in drawn}
    if points and any(panel.subjects is not None and len(panel.subjects) for panel in panels):
        legend[points] = Line2D([], [], color=GREY, marker="o", ms=2.5, mew=0, ls="")
    if legend:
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
    stripes = [np.add([(low, -0.5), (high, -0.5), (high, 0.5), (low, 0.5)], (0, row)) for row in range(0, len(rows), 2)]
    ax.add_collection(PolyCollection(stripes, color=_STRIPE, lw=0, zorder=0), autolim=False)
    guides = [[(at, -0.5), (at, len(rows) - 0.5)] for at in panel.guides]
    ax.add_collection(LineCollection(guides, color=GREY, lw=0.6, zorder=1), autolim=False)
    for at, name in panel.guides.items():
        if name:
            side = ("left", "center", "right")[
                int(at > low + 0.12 * (high - low)) + int(at > high - 0.03 * len(name) * (high - low))
            ]
            ax.text(
                at, -0.5 - 0.07 * head, name, ha=side, va="bottom", fontsize=small_pt(), clip_on=False
            ).set_in_layout(False)

    known = _known(panel.estimates)
    y = _heights(known, rows, list(marks))
    # Whatever is off the scale becomes an arrowhead at the edge.
    inner = low + 0.02 * (high - low), high - 0.02 * (high - low)
    subjects = [] if panel.subjects is None else [each for each in _known(panel.subjects) if each.place in y]
    for shape, size in (("o", 5), ("<", 9), (">", 9)):
        dots = [each for each in subjects if ("<" if each.value < low else ">" if each.value > high else "o") == shape]
        places = [np.clip(each.value, *inner) for each in dots], [y[each.place] for each in dots]
        tints = [marks[each.series].colour for each in dots]
        scatter_by_colour(ax, *places, tints, s=size * enlargement() ** 2, marker=shape, alpha=0.3, zorder=2)
    lines = [[(np.clip(end, low, high), y[each.place]) for end in (each.ci_low, each.ci_high)] for each in known]
    colours = [marks[each.series].colour for each in known]
    ax.add_collection(LineCollection(lines, color=colours, lw=1.1, zorder=3), autolim=False)
    alike = defaultdict(list)
    for each in known:
        shape = "<" if each.value < low else ">" if each.value > high else marks[each.series].shape
        alike[each.series, shape].append((np.clip(each.value, *inner), y[each.place]))
    for (name, shape), centres in alike.items():
        style: dict[str, Any] = {"marker": shape, "color": marks[name].colour, "mec": INK, "mew": 0.4}
        ax.plot(*np.transpose(centres), ls="", ms=4 * enlargement(), zorder=4, label=f"_{name}", **style)
    for row in sorted(set(panel.rows) - {each.row for each in known}):
        ax.text((low + high) / 2, rows.index(row), "cannot tell", ha="center", va="center", fontsize=small_pt())
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:z.6g}".replace("-", "−"))
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "top", "right"]].set_visible(False)


def _known(table: pd.DataFrame) -> list[_Estimate]:
    """The rows that have a value. They are too few to be worth the time that each step of pandas takes."""
    columns = (table[name].tolist() for name in _Estimate._fields if name in table)
    return [each for each in map(_Estimate, *columns) if not math.isnan(each.value)]


def _heights(known: Sequence[_Estimate], rows: list[str], series: list[str]) -> dict[tuple[str, str], float]:
    """The height of each row and series. The series that a row has stand around its middle, in their order."""
    places = {each.place for each in known}
    in_row = {row: [name for name in series if (row, name) in places] for row in rows}
    step = 1 / (max(map(len, in_row.values())) + 0.7)
    return {
        (row, name): number + step * (slot - (len(names) - 1) / 2)
        for number, (row, names) in enumerate(in_row.items())
        for slot, name in enumerate(names)
    }
