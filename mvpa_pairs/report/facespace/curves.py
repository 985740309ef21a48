"""Psychometric curves: our versions of Figs. 4, 6, 8 and 10."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvpa_pairs.facespace.faces import N_TARGETS
from mvpa_pairs.facespace.thresholds import Logistic
from mvpa_pairs.report.facespace.titles import model_label
from mvpa_pairs.report.figures.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    TWO_COLUMNS,
    as_label,
    mark_simulated,
    new_figure,
    style,
)


class Look(NamedTuple):
    label: str
    marker: str
    colour: str
    face: str


_BASELINE = Look("No adaptor", "o", INK, "white")
_ADAPTED = Look("Adapted", "o", BLUE, BLUE)
_PRACTICE = {0: Look("No practice", "o", INK, "white"), 200: Look("200 epochs", "s", ORANGE, "white")}
_PRACTICE[400] = Look("400 epochs", "^", BLUE, BLUE)
_TRAJECTORIES = {"opposite": "opposite trajectory", "non_opposite": "non-opposite trajectory"}

# For each paradigm, its rows of panels and the conditions in each.
_ROWS: dict[str, dict[str, dict[str, Look]]] = {
    "anti_face": {
        "": {
            "baseline": _BASELINE,
            "matching": _ADAPTED._replace(label="Matching anti-face"),
            "non_matching": Look("Non-matching anti-face", "s", ORANGE, ORANGE),
        }
    },
    "adaptor_distance": {
        "": {
            "baseline": _BASELINE,
            "anti_face": _ADAPTED._replace(label="Anti-face at −0.4"),
            "average": Look("Average face", "^", ORANGE, ORANGE),
        }
    },
    "opposite": {
        row: {f"{name}_baseline": _BASELINE, f"{name}_adapted": _ADAPTED} for name, row in _TRAJECTORIES.items()
    },
    "learning": {
        row: {f"{name}_{epochs}": look for epochs, look in _PRACTICE.items()} for name, row in _TRAJECTORIES.items()
    },
}


@style()
def plot_curves(
    curves: pd.DataFrame, thresholds: pd.DataFrame, ax: Axes | None = None, looks: Mapping[str, Look] | None = None
) -> Axes:
    """One experiment's mean curves as points, with their logistic fits as lines. `looks` picks the conditions."""
    if own_figure := ax is None:
        ax = new_figure().subplots()
    if looks is None:
        names = curves.condition.unique()
        looks = {name: Look(as_label(name), "os^Dv"[i % 5], f"C{i}", f"C{i}") for i, name in enumerate(names)}
    fits = thresholds.set_index("condition")[[f"logistic_{name}" for name in Logistic._fields]]
    ax.axhline(1 / N_TARGETS, color=GREY, linewidth=0.5, linestyle=":")
    for condition, look in looks.items():
        curve = curves[curves.condition == condition]
        levels = np.linspace(curve.level.min(), curve.level.max(), 100)
        ax.plot(levels, Logistic(*fits.loc[condition]).at(levels), color=look.colour)
        ax.plot(
            curve.level, curve.probability, look.marker, color=look.colour, mfc=look.face, mew=0.7, label=look.label
        )
    ax.set(ylim=(-0.03, 1.03), yticks=[0, 0.25, 0.5, 0.75, 1], xlabel="Identity strength", ylabel="Proportion correct")
    if own_figure:
        ax.legend()
    return ax


@style()
def paradigm_figure(
    paradigm: str, curves: pd.DataFrame, thresholds: pd.DataFrame, front_ends: Mapping[str, str], printed_eq7: bool
) -> Figure:
    """A column a model, and a row for each of the front ends (name: label) and trajectories."""
    rows = [(front_end, *row) for front_end in front_ends for row in _ROWS[paradigm].items()]
    models = curves.model.unique()
    figure = new_figure(TWO_COLUMNS, 0.6 + 1.6 * len(rows))
    grid = figure.subplots(len(rows), len(models), sharex=True, sharey=True, squeeze=False)
    for axes, (front_end, trajectory, looks) in zip(grid, rows, strict=True):
        for ax, model in zip(axes, models, strict=True):
            key = {"front_end": front_end, "model": model, "paradigm": paradigm}
            plot_curves(_where(curves, key), _where(thresholds, key), ax, looks)
            ax.label_outer()
        axes[-1].yaxis.set_label_position("right")
        axes[-1].set_ylabel(f"{front_ends[front_end]}\n{trajectory}".strip(), rotation=-90, va="bottom", weight="bold")
    for ax, model in zip(grid[0], models, strict=True):
        ax.set_title(model_label(model, printed_eq7))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    mark_simulated(figure)
    return figure


def _where(table: pd.DataFrame, key: dict[str, str]) -> pd.DataFrame:
    return table[(table[list(key)] == pd.Series(key)).all(axis=1)]
