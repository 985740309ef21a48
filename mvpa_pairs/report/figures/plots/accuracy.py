"""Decoding accuracy: of singles, of pairs, of every contrast, and after training on synthetic patterns."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.report.figures.plots.bars import Bars, draw_bars
from mvpa_pairs.report.figures.plots.matrices import Matrix, draw_matrices, singles_first
from mvpa_pairs.report.figures.plots.panels import checked, drawable, relabelled, split
from mvpa_pairs.report.figures.style import style
from mvpa_pairs.stats.inference import CHANCE
from mvpa_pairs.stats.scores import KIND_LABELS, matched_type_accuracy

_SINGLE_KINDS = ("identity", "position", "identity_across_position", "position_across_identity")
_PAIR_KINDS = ("swapped", "shared_same_position", "shared_other_position", "disjoint")
_TRAININGS = ("actual", "weighted", "average", "max", "min")

ACCURACY = "Accuracy (share correct)"

_accuracy_bars = partial(Bars, "accuracy", ACCURACY, baseline=CHANCE)


@style()
def plot_accuracy(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw the mean accuracy over all contrasts in each ROI.

    Parameters
    ----------
    table : DataFrame
        The results table `decoding`, or what `decode` gives.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_accuracy(results.tables["decoding"])  # doctest: +SKIP
    """
    return draw_bars(checked(table, [], ["accuracy"]), _accuracy_bars(), ax)


@style()
def plot_single_decoding(
    table: pd.DataFrame, ax: Axes | None = None, *, generalization: pd.DataFrame | None = None
) -> Figure:
    """Draw how well the identity and the position of singles are decoded (Baeck et al., Fig. 2).

    Parameters
    ----------
    table : DataFrame
        The results table `decoding`.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    generalization : DataFrame, optional
        The results table of that name, for identity across positions and position across objects.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_single_decoding(results.tables["decoding"])  # doctest: +SKIP
    """
    parts = [checked(part, ["kind"], ["accuracy"]) for part in (table, generalization) if part is not None]
    return _draw_kinds(pd.concat(parts, ignore_index=True), _SINGLE_KINDS, ax)


@style()
def plot_pair_decoding(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw the accuracy between pairs, by what they have in common (Baeck et al., Fig. 3).

    Parameters
    ----------
    table : DataFrame
        The results table `decoding`.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_pair_decoding(results.tables["decoding"])  # doctest: +SKIP
    """
    return _draw_kinds(checked(table, ["kind"], ["accuracy"]), _PAIR_KINDS, ax)


@style()
def plot_synthetic(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw the accuracy on actual pairs after each kind of training (Baeck et al., Fig. 7).

    Parameters
    ----------
    table : DataFrame
        The results table `synthetic`.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_synthetic(results.tables["synthetic"])  # doctest: +SKIP
    """
    return draw_bars(checked(table, ["training"], ["accuracy"]), _accuracy_bars("roi", "training", _TRAININGS), ax)


@style()
def plot_synthetic_by_type(table: pd.DataFrame, ax: Axes | None = None, *, design: PairDesign) -> Figure:
    """Draw the accuracy after each kind of training, for each type of pair (Baeck et al., Figs. 8 and 10).

    Parameters
    ----------
    table : DataFrame
        The results table `synthetic`.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    design : PairDesign
        It gives the types, which are compared on the kinds of contrast that they share.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_synthetic_by_type(results.tables["synthetic"], design=design)  # doctest: +SKIP
    """
    table = drawable(checked(table, ["training", "a", "b", "pair_type"], ["accuracy"]), "accuracy")
    if not design.pair_types:
        raise NotEstimable("The design has no types of pair.")
    scores = drawable(_type_scores(table, design), "accuracy")
    return draw_bars(scores, _accuracy_bars("pair_type", "training", _TRAININGS, ("roi", "task")), ax)


@style()
def plot_accuracy_matrix(table: pd.DataFrame, ax: Axes | None = None, *, design: PairDesign | None = None) -> Figure:
    """Draw each contrast's mean accuracy over subjects, as a matrix.

    Parameters
    ----------
    table : DataFrame
        The results table `decoding`, or what `decode` gives.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    design : PairDesign, optional
        With it, singles come before pairs.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_accuracy_matrix(results.tables["decoding"])  # doctest: +SKIP
    """
    table = drawable(checked(table, ["a", "b"], ["accuracy"]), "accuracy")
    names, n_singles = singles_first({*table.a.unique(), *table.b.unique()}, design)
    matrices = []
    for title, rows in split(table, ["roi", "task"]):
        means = rows.groupby(["a", "b"]).accuracy.mean().unstack().reindex(index=names, columns=names).to_numpy()
        matrices.append((title, np.fmax(means, means.T)))
    lowest = min(CHANCE, *(np.nanmin(values) for _, values in matrices))
    matrix = Matrix(names, ACCURACY, (lowest, 1), divide_at=n_singles)
    return draw_matrices(matrices, matrix, ax)


def _draw_kinds(table: pd.DataFrame, kinds: Sequence[str], ax: Axes | None) -> Figure:
    labels = {kind: KIND_LABELS[kind] for kind in kinds}
    return draw_bars(relabelled(table, "kind", labels), _accuracy_bars("roi", "kind", list(labels.values())), ax)


def _type_scores(table: pd.DataFrame, design: PairDesign) -> pd.DataFrame:
    wide = matched_type_accuracy(table, design, list(design.pairs_by_type))
    scores = wide.melt(value_name="accuracy", ignore_index=False).reset_index()
    return table[["task", "roi"]].drop_duplicates().merge(scores)
