"""Distances between conditions: as matrices, as a map, and beside the models that predict them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.report.figures.plots.bars import Bars, draw_bars
from mvpa_pairs.report.figures.plots.grid import Grid, column_width
from mvpa_pairs.report.figures.plots.labels import CHARACTER, LINE, distinct_labels
from mvpa_pairs.report.figures.plots.matrices import Matrix, draw_matrices, singles_first
from mvpa_pairs.report.figures.plots.panels import checked, drawable, split
from mvpa_pairs.report.figures.style import BLUE, ORANGE, small_pt, style
from mvpa_pairs.similarity.model_rdms import Models, checked_model, distance_matrix
from mvpa_pairs.similarity.scaling import classical_scaling

_MAP_INCHES = 3.3
_LABEL_CHARACTERS = 20


@style()
def plot_rdms(table: pd.DataFrame, ax: Axes | None = None, *, design: PairDesign | None = None) -> Figure:
    """The mean distances over subjects, as a matrix for each ROI and task.

    Parameters
    ----------
    table : pandas.DataFrame
        The results table `distances`, or what `crossnobis` gives.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    design : PairDesign, optional
        With it, singles come before pairs.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = mp.report.plot_rdms(mp.crossnobis(patterns))
    """
    return _draw_rdms(_mean_matrices(table), "Crossnobis distance", design, ax)


@style()
def plot_model_rdms(models: Models, ax: Axes | None = None, *, design: PairDesign | None = None) -> Figure:
    """Each model's matrix, divided by its largest distance so that all share one key.

    Parameters
    ----------
    models : dict of str to pandas.DataFrame
        As for `compare_models`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    design : PairDesign, optional
        With it, singles come before pairs.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = mp.report.plot_model_rdms({"animacy": mp.load_model_rdm("animacy.tsv")})  # doctest: +SKIP
    """
    if not models:
        raise NotEstimable("There are no models.")
    matrices = {name: checked_model(model) for name, model in models.items()}
    scaled = [((name,), matrix / matrix.abs().max(axis=None)) for name, matrix in matrices.items()]
    return _draw_rdms(scaled, "Share of the largest", design, ax)


@style()
def plot_mds(table: pd.DataFrame, ax: Axes | None = None, *, design: PairDesign | None = None) -> Figure:
    """The conditions as points in a plane, placed by classical multidimensional scaling of the mean distances.

    Parameters
    ----------
    table : pandas.DataFrame
        The results table `distances`, or what `crossnobis` gives.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    design : PairDesign, optional
        With it, singles and pairs differ in colour.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each ROI and task. A point is left without its name where there is no room for it.

    Examples
    --------
    >>> figure = mp.report.plot_mds(mp.crossnobis(patterns))
    """
    maps = [(title, scaled) for title, matrix in _mean_matrices(table) if (scaled := classical_scaling(matrix))]
    if not maps:
        raise NotEstimable("A map needs the distances between at least three conditions, and some above zero.")
    pairs = design.pairs if design else {}
    grid = Grid(len(maps), 2, column_width(_MAP_INCHES * min(2, len(maps))), _MAP_INCHES - 0.3, ax)
    for panel, (title, (points, shares)) in zip(grid.axes, maps, strict=True):
        panel.scatter(points[0], points[1], 12, color=[ORANGE if name in pairs else BLUE for name in points.index])
        centre, reach = (points.max() + points.min()) / 2, 0.62 * np.ptp(points.to_numpy(), axis=0).max()
        panel.set(xlim=centre[0] + [-reach, reach], ylim=centre[1] + [-reach, reach], xticks=[], yticks=[], aspect=1)
        panel.set(xlabel=f"Dimension 1 ({100 * shares[0]:.0f} %)", ylabel=f"Dimension 2 ({100 * shares[1]:.0f} %)")
        side = min(grid.width / grid.columns, _MAP_INCHES - 0.3) - 0.5
        _name_points(panel, points, ((points - centre) / (2 * reach) + 0.5).to_numpy() * side, side)
        grid.title(panel, title)
    if pairs:
        grid.legend({"singles": Patch(color=BLUE), "pairs": Patch(color=ORANGE)})
    return grid.figure


@style()
def plot_model_fits(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Each model's correlation with the subjects' distances, under the noise ceiling as a grey band.

    Parameters
    ----------
    table : pandas.DataFrame
        The results table `model_fits`, or what `compare_models` gives.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = mp.report.plot_model_fits(mp.compare_models(distances, models))  # doctest: +SKIP
    """
    ceiling = ("ceiling_low", "ceiling_high")
    bars = Bars("correlation", "Correlation with the model", series="model", band=ceiling)
    return draw_bars(checked(table, ["model"], ["correlation", *ceiling]), bars, ax)


def _mean_matrices(table: pd.DataFrame) -> list[tuple[tuple[str, ...], pd.DataFrame]]:
    rows = drawable(checked(table, ["a", "b"], ["distance"]), "distance")
    return [(title, distance_matrix(panel)) for title, panel in split(rows, ["roi", "task"])]


def _draw_rdms(
    matrices: Sequence[tuple[tuple[str, ...], pd.DataFrame]], label: str, design: PairDesign | None, ax: Axes | None
) -> Figure:
    names, n_singles = singles_first({name for _, matrix in matrices for name in matrix.index}, design)
    panels = [(title, matrix.reindex(index=names, columns=names).to_numpy()) for title, matrix in matrices]
    everything = [values for _, values in panels]
    return draw_matrices(panels, Matrix(names, label, (np.nanmin(everything), np.nanmax(everything)), n_singles), ax)


def _name_points(ax: Axes, points: pd.DataFrame, inches: np.ndarray, side: float) -> None:
    """Put each name at the first side of its point where it covers no other name or point, and stays in the panel."""
    taken = np.hstack([inches - 0.02, inches + 0.02])
    labels = distinct_labels(list(points.index), _LABEL_CHARACTERS, max_lines=1)
    for label, point, place in zip(labels, points.to_numpy(), inches, strict=True):
        size = np.array([CHARACTER * len(label), 0.8 * LINE])
        for direction in ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)):
            shift = np.multiply(direction, size / 2 + 0.03)
            low, high = place + shift - size / 2, place + shift + size / 2
            if (
                low.min() >= 0
                and high.max() <= side
                and not ((low < taken[:, 2:]) & (taken[:, :2] < high)).all(1).any()
            ):
                taken = np.vstack([taken, [*low, *high]])
                centred: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": small_pt()}
                ax.annotate(label, tuple(point), tuple(72 * shift), textcoords="offset points", **centred)
                break
