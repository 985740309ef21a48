"""The results of a classification: its confusion matrix and its accuracy."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvpa_pairs.decoding.classification import Classification
from mvpa_pairs.errors import InputError
from mvpa_pairs.report.figures.plots.accuracy import ACCURACY
from mvpa_pairs.report.figures.plots.bars import Bars, draw_bars
from mvpa_pairs.report.figures.plots.matrices import Matrix, draw_matrices
from mvpa_pairs.report.figures.plots.panels import checked, drawable, split
from mvpa_pairs.report.figures.style import style


@style()
def plot_confusions(table: pd.DataFrame | Classification, ax: Axes | None = None) -> Figure:
    """Draw a classification's confusion matrix in each ROI, as the mean over subjects.

    Parameters
    ----------
    table : DataFrame or Classification
        The rows of one `name` in the results table `confusions`, or what `classify` gives.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_confusions(mp.classify(patterns, patterns.conditions[:4]))
    """
    table = table.as_rows() if isinstance(table, Classification) else table
    table = _of_one_name(drawable(checked(table, ["true", "predicted"], ["share"]), "share"))
    names = list(dict.fromkeys([*table.true, *table.predicted]))
    matrices = [
        (
            title,
            rows.groupby(["true", "predicted"]).share.mean().unstack().reindex(index=names, columns=names).to_numpy(),
        )
        for title, rows in split(table, ["roi", "task"])
    ]
    highest = np.ceil(10 * max(np.nanmax(values) for _, values in matrices)) / 10
    return draw_matrices(matrices, Matrix(names, "Share of the row", (0, highest), sides=("True", "Predicted")), ax)


@style()
def plot_classification(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw a classification's accuracy in each ROI, as bars that start at chance.

    Parameters
    ----------
    table : DataFrame
        The rows of one `name` in the results table `classification`.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_classification(results.tables["classification"])  # doctest: +SKIP
    """
    table = _of_one_name(drawable(checked(table, [], ["accuracy", "chance"]), "accuracy"))
    return draw_bars(table, Bars("accuracy", ACCURACY, baseline=table.chance.iloc[0]), ax)


def _of_one_name(table: pd.DataFrame) -> pd.DataFrame:
    if "name" in table and table["name"].nunique() > 1:
        fix = f'Pass the rows of one, as in table[table["name"] == {table["name"].iloc[0]!r}].'
        raise InputError("The table holds several classifications, and a figure shows one.", fix=fix)
    return table
