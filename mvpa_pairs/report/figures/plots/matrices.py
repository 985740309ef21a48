"""Matrices of conditions against conditions, with one key of colours."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvpa_pairs.design import PairDesign
from mvpa_pairs.report.figures.plots.cells import show_cells
from mvpa_pairs.report.figures.plots.grid import Grid, available_width, column_width
from mvpa_pairs.report.figures.plots.labels import (
    LINE,
    SMALL_LINE,
    distinct_labels,
    spaced_ticks,
    text_width,
)
from mvpa_pairs.report.figures.style import PAGE_HEIGHT, TWO_COLUMNS, small_pt

_KEY_INCHES = 0.65
_LABEL_CHARACTERS = 32


@dataclass(frozen=True)
class Matrix:
    names: Sequence[str]
    label: str
    limits: tuple[float, float]
    divide_at: int = 0
    """The row and column before which a white line runs."""
    sides: tuple[str, str] = ("", "")
    """What the rows and the columns stand for, if they differ."""


def singles_first(conditions: Collection[str], design: PairDesign | None) -> tuple[list[str], int]:
    """The conditions in the order of a matrix's rows, and how many of them come before the pairs."""
    pairs = design.pairs if design else {}
    return sorted(conditions, key=lambda name: (name in pairs, name)), sum(name not in pairs for name in conditions)


def matrices_per_page(conditions: Collection[str]) -> int:
    """How many matrices of these conditions a page has room for."""
    names = text_width(distinct_labels(list(conditions), _LABEL_CHARACTERS, max_lines=1))
    room = TWO_COLUMNS - names - _KEY_INCHES
    across = max(1, int(room / (_wanted_side(len(conditions)) + 0.05)))
    return across * max(1, int((PAGE_HEIGHT - 2 * names - 3 * LINE) / (room / across + 2 * LINE)))


def _wanted_side(n_conditions: int) -> float:
    return max(1.4, SMALL_LINE * n_conditions)


def draw_matrices(matrices: Sequence[tuple[Sequence[str], np.ndarray]], matrix: Matrix, ax: Axes | None) -> Figure:
    """A square panel for each title and values[row, column]. Where names would overlap, every nth is shown."""
    labels = distinct_labels(matrix.names, _LABEL_CHARACTERS, max_lines=1)
    names = text_width(labels) + LINE * any(matrix.sides)
    margins = names + _KEY_INCHES
    wanted = _wanted_side(len(labels))
    room = available_width(TWO_COLUMNS, ax) - margins
    across = max(1, min(len(matrices), int(room / (wanted + 0.05))))
    across = math.ceil(len(matrices) / math.ceil(len(matrices) / across))
    width = column_width(margins + across * (wanted + 0.1))
    side = max(0.5, (available_width(width, ax) - margins) / across - 0.05)
    grid = Grid(len(matrices), across, width, side + 0.1, ax)
    grid.grow(names * (1 if len(matrices) % across == 0 else 2) + LINE)

    for panel, (title, values) in zip(grid.axes, matrices, strict=True):
        image = show_cells(panel, values, clim=matrix.limits)
        panel.set_yticks(*spaced_ticks(labels if grid.starts_row(panel) else [], side), fontsize=small_pt())
        panel.set_xticks(
            *spaced_ticks(labels if grid.ends_column(panel) else [], side), fontsize=small_pt(), rotation=90
        )
        panel.set(ylabel=matrix.sides[0] * grid.starts_row(panel), xlabel=matrix.sides[1] * grid.ends_column(panel))
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
        if 0 < matrix.divide_at < len(labels):
            panel.axhline(matrix.divide_at - 0.5, color="white", lw=1.2)
            panel.axvline(matrix.divide_at - 0.5, color="white", lw=1.2)
        grid.title(panel, title, margin=margins / across)
    grid.colour_bar(image, matrix.label)
    return grid.figure
