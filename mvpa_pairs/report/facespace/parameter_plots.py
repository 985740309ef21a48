"""Parameter maps: our versions of Figs. 4b and 8b."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure, FigureBase
from matplotlib.patches import Patch

from mvpa_pairs.facespace.models import MODELS
from mvpa_pairs.report.facespace.titles import model_label
from mvpa_pairs.report.figures.style import GREY, INK, ORANGE, SKY, TWO_COLUMNS, mark_simulated, new_figure, style

_OUTCOMES = {
    "None": "white",
    "Match": SKY,
    "Mismatch: an effect is missing": ORANGE,
    "Mismatch: an effect is reversed": INK,
}


@style()
def plot_map(cells: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The verdicts over width and dimensions, for the rows of one front end, paradigm, model and α."""
    if own_figure := ax is None:
        ax = new_figure(height=3).subplots()
    outcome = np.select([cells.share_reversed > 0, cells.verdict == "mismatch", cells.verdict == "match"], [3, 2, 1])
    grid = cells.assign(outcome=outcome).pivot(index="n", columns="width", values="outcome")
    ax.pcolormesh(grid.columns, grid.index, grid, cmap=ListedColormap(list(_OUTCOMES.values())), vmin=-0.5, vmax=3.5)
    ax.spines[:].set_visible(True)
    ax.set(xlabel="Tuning width", ylabel="Dimensions")
    if own_figure:
        _add_legend(ax.figure, ncols=2)
    return ax


@style()
def maps_figure(cells: pd.DataFrame, front_ends: Mapping[str, str], printed_eq7: bool) -> Figure:
    """One paradigm's maps: a row for each of the front ends (name: label) and models, and a column an α."""
    rows = [(front_end, model) for front_end in front_ends for model in MODELS]
    alphas = cells.alpha.unique()
    panels = cells.groupby(["front_end", "model", "alpha"])
    figure = new_figure(TWO_COLUMNS, 0.8 + 1.35 * len(rows))
    grid = figure.subplots(len(rows), len(alphas), sharex=True, sharey="row", squeeze=False)
    for axes, (front_end, model) in zip(grid, rows, strict=True):
        for ax, alpha in zip(axes, alphas, strict=True):
            plot_map(panels.get_group((front_end, model, alpha)), ax).label_outer()
        axes[-1].yaxis.set_label_position("right")
        label = f"{front_ends[front_end]}\n{model_label(model, printed_eq7)}"
        axes[-1].set_ylabel(label, rotation=-90, va="bottom", fontsize=6.5)
    for ax, alpha in zip(grid[0], alphas, strict=True):
        ax.set_title(f"α = {alpha:g}")
    _add_legend(figure, ncols=4)
    mark_simulated(figure)
    return figure


def _add_legend(figure: FigureBase, ncols: int) -> None:
    handles = [Patch(facecolor=fill, edgecolor=GREY, linewidth=0.5, label=name) for name, fill in _OUTCOMES.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=ncols)
