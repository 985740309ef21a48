"""The rule without each subject, the subjects' shares of its weight, and its gain in ROIs of other sizes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from mvpa_pairs.combination.corrected.terms import GAIN
from mvpa_pairs.report.figures.plots.grid import Grid, column_width
from mvpa_pairs.report.figures.plots.labels import characters_in
from mvpa_pairs.report.figures.style import BLUE, GREY, INK, VERMILION, as_label, small_pt, style

OUTLIER_P = 0.01

_PANEL_INCHES, _ROW_INCHES = 1.35, 1.2
_ROUNDING = 1e-6
_BAND = (GREY, 0.2)


@style()
def plot_robustness(
    table: pd.DataFrame,
    ax: Axes | None = None,
    *,
    left_out: pd.DataFrame,
    shares: pd.DataFrame,
    sizes: pd.DataFrame,
    labels: Mapping[str, str],
) -> Figure:
    """A row of panels for each `row` of the tables, with one panel for each term that `labels` names.

    `table`, `left_out` and `shares` are from rule.tsv, leave_one_out.tsv and shares.tsv. `sizes` has the gain, with
    the subjects' mean `n_voxels`.
    """
    rows = list(table.row.unique())
    columns: dict[str, tuple[pd.DataFrame, Callable[[Axes, pd.DataFrame], None]]] = {
        label: (left_out[left_out.term == term].merge(table, on=["row", "term"], suffixes=("", "_all")), _without_each)
        for term, label in labels.items()
    }
    columns["Share of weight (%)"] = shares, _shares
    columns["Gain by ROI size"] = sizes[sizes.term == GAIN], _by_size
    columns = {title: column for title, column in columns.items() if len(column[0])}
    width = column_width(len(columns) * _PANEL_INCHES + 0.3)
    grid = Grid(len(rows) * len(columns), len(columns), width, _ROW_INCHES, ax)
    for place, panel in enumerate(grid.axes):
        row, title = rows[place // len(columns)], list(columns)[place % len(columns)]
        values, draw = columns[title]
        panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        if len(own := values[values.row == row]):
            draw(panel, own)
        else:
            panel.set(xticks=[], yticks=[])
            panel.spines[:].set_visible(False)
        if place < len(columns):
            grid.title(panel, [title], margin=0.1)
        if grid.starts_row(panel):
            panel.set_ylabel(as_label(row, characters_in(_ROW_INCHES - 0.1)))
        if draw is not _by_size and not grid.ends_column(panel):
            panel.set_xlabel("")
    keys: dict[str, Artist] = {
        "all subjects": Line2D([], [], color=INK, lw=0.7),
        "95 % interval": Patch(facecolor=_BAND),
        "without one subject": Line2D([], [], color=BLUE, marker="o", ms=3, ls=""),
    }
    if len(left_out):
        grid.legend(keys)
    return grid.figure


def _without_each(ax: Axes, rows: pd.DataFrame) -> None:
    whole, values = rows.iloc[0], rows.value.to_numpy(float)
    ax.axhspan(whole.ci_low_all, whole.ci_high_all, facecolor=_BAND, lw=0)
    ax.axhline(whole.value_all, color=INK, lw=0.7)
    ax.plot(values, "o", color=BLUE, ms=2.5, mew=0)
    ax.set(xlim=(-1, len(rows)), xticks=[], xlabel="Subject left out")
    ax.margins(y=0.15)
    if lost := int(np.isnan(values).sum()):
        ax.text(0.03, 0.02, f"no value in {lost}", transform=ax.transAxes, size=small_pt(), va="bottom")
    if (place := _apart(values)) is not None:
        ax.plot(place, values[place], "o", color=VERMILION, ms=4, mew=0)
        _name(ax, rows, place, values[place], above=values[place] >= whole.value_all)


def _apart(values: np.ndarray) -> int | None:
    """The place of the value that lies furthest from the others, if Grubbs's test calls it an outlier."""
    from scipy.special import stdtrit

    if (n := int(np.isfinite(values).sum())) < 3:
        return None
    place = int(np.nanargmax(np.abs(values - np.nanmean(values))))
    others = np.delete(values, place)
    reach = stdtrit(n - 2, 1 - OUTLIER_P / (2 * n)) * np.nanstd(others, ddof=1) * np.sqrt(n / (n - 1))
    return place if abs(values[place] - np.nanmean(others)) > reach + _ROUNDING else None


def _shares(ax: Axes, rows: pd.DataFrame) -> None:
    percent = 100 * rows.share.to_numpy(float)
    largest, equal = int(percent.argmax()), 100 / len(percent)
    ax.bar(range(len(percent)), percent, color=list(np.where(percent > 2 * equal, VERMILION, BLUE)), lw=0)
    ax.axhline(equal, color=INK, lw=0.7, ls=":")
    ax.set(xlim=(-1, len(rows)), xticks=[], xlabel="Subject")
    ax.margins(y=0.25)
    if percent[largest] > 2 * equal:
        _name(ax, rows, largest, percent[largest], above=True)


def _name(ax: Axes, rows: pd.DataFrame, place: int, value: float, above: bool) -> None:
    side = ("left", "center", "right")[3 * place // len(rows)]
    name, offset = as_label(f"sub-{rows.subject.iloc[place]}", 14, 1), (0, 3 if above else -3)
    look: dict[str, Any] = {"ha": side, "va": "bottom" if above else "top", "size": small_pt(), "in_layout": False}
    ax.annotate(name, (place, value), offset, "data", "offset points", **look)


def _by_size(ax: Axes, rows: pd.DataFrame) -> None:
    rows = rows.sort_values("n_voxels")
    ax.vlines(rows.n_voxels, rows.ci_low, rows.ci_high, color=_BAND, lw=5)
    ax.plot(rows.n_voxels, rows.value, "s-", color=INK, ms=2.5, lw=0.7)
    ax.set(xscale="log", xlabel="Voxels")
    ax.margins(0.15)
    # A label needs a fifth of the axis to itself.
    places = np.log(rows.n_voxels.to_numpy(float))
    ticks = [0]
    for number, place in enumerate(places):
        if place - places[ticks[-1]] > np.ptp(places) / 4.5:
            ticks.append(number)
    ax.set_xticks(shown := rows.n_voxels.iloc[ticks], [f"{size:,.0f}" for size in shown])
    ax.xaxis.set_minor_locator(NullLocator())
