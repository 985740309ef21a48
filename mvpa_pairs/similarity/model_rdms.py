"""Model RDMs: what a theory says about the distances between conditions."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mvpa_pairs.design import Contrast
from mvpa_pairs.errors import InputError, did_you_mean, naming
from mvpa_pairs.limits import MAX_CONDITIONS, refuse_over
from mvpa_pairs.sessions import with_sessions_as_tasks

Models = Mapping[str, pd.DataFrame]
"""Model RDMs by name. Each is square, with the conditions as its index and its columns."""

MIN_DISTANCES = 3
# A table that was saved with few digits, or computed as 1 − r, is symmetric and zero on its diagonal only this nearly.
_ROUNDING = 1e-6


def distance_matrix(distances: pd.DataFrame) -> pd.DataFrame:
    """Distances as a square table, which is also the form of a model RDM.

    Parameters
    ----------
    distances : pandas.DataFrame
        Columns `a`, `b` and `distance`, of one ROI and task. The rows of several subjects are averaged.

    Returns
    -------
    pandas.DataFrame
        The conditions, in alphabetical order, as index and columns. The diagonal is 0, and a missing distance is NaN.

    Examples
    --------
    >>> matrix = mp.distance_matrix(mp.crossnobis(patterns))
    """
    table = checked_distances(distances)
    for column in (column for column in ("task", "roi") if table[column].nunique() > 1):
        fix = f"Select one, as in distances.query(\"{column} == '{table[column].iloc[0]}'\")."
        raise InputError(f"The distances are of more than one {column}.", fix=fix)
    names = sorted({*table.a.unique(), *table.b.unique()})
    upper = table.groupby(["a", "b"]).distance.mean().unstack().reindex(index=names, columns=names).to_numpy()
    values = np.fmax(upper, upper.T)
    np.fill_diagonal(values, 0)
    return pd.DataFrame(values, index=names, columns=names)


def distance_list(matrix: pd.DataFrame) -> pd.DataFrame:
    """Columns a, b and distance, from the cells of a symmetric table that are not NaN."""
    rows, columns = np.triu_indices(len(matrix), 1)
    cells = {"a": matrix.index[rows], "b": matrix.columns[columns], "distance": matrix.to_numpy()[rows, columns]}
    return pd.DataFrame(cells).dropna()


def checked_distances(distances: pd.DataFrame) -> pd.DataFrame:
    """Columns subject, task, roi, a, b and distance, with a before b. One subject's table needs only the last three."""
    if not isinstance(distances, pd.DataFrame) or not {"a", "b", "distance"} <= set(distances.columns):
        raise InputError("Distances must be a table with columns a, b and distance.", fix="Give what crossnobis gives.")
    labels = ["subject", "task", "roi", "a", "b"]
    table = with_sessions_as_tasks(distances).reindex(columns=labels, fill_value="").astype(str).reset_index(drop=True)
    swapped = table.a > table.b
    table["a"], table["b"] = table.a.mask(swapped, table.b), table.b.mask(swapped, table.a)
    if (repeated := table.duplicated()).any():
        a, b = table.loc[repeated.idxmax(), ["a", "b"]]
        cause = f"The distance between {a!r} and {b!r} is given twice."
        raise InputError(cause, fix="Keep one, or tell them apart by a column subject, task or roi.")
    return table.assign(distance=distances["distance"].to_numpy(dtype=float))[table.a != table.b]


def checked_model(model: pd.DataFrame, conditions: Sequence[str] | None = None) -> pd.DataFrame:
    """The model as a symmetric table of floats in alphabetical order. One triangle is enough, and NaN says nothing.

    It may leave out some of `conditions`, but may name no others.
    """
    if not isinstance(model, pd.DataFrame):
        cause = f"A model RDM must be a labelled table, not {type(model).__name__}."
        raise InputError(cause, fix="Give pandas.DataFrame(matrix, index=conditions, columns=conditions).")
    model = model.rename(index=str, columns=str)
    names = _model_conditions(model, conditions)
    try:
        values = model.reindex(index=names, columns=names).to_numpy(dtype=float)
    except (TypeError, ValueError):
        raise InputError("A model RDM must hold numbers.", fix="Put the conditions' names in its index.") from None
    if np.isinf(values).any():
        raise InputError("The model holds an infinite value.", fix="Use NaN for a distance that it does not predict.")
    tolerance = _ROUNDING * np.abs(np.nan_to_num(values)).max(initial=0)
    if (not_zero := np.abs(values.diagonal()) > tolerance).any():
        place = not_zero.argmax()
        raise InputError(
            f"The model puts {names[place]!r} at a distance of {values[place, place]:g} from itself.",
            fix="A model holds dissimilarities, with 0 or nothing on the diagonal. For correlations, take 1 − r.",
        )
    for row, column in np.argwhere(np.abs(values - values.T) > tolerance)[:1]:
        raise InputError(
            f"The model gives {names[row]!r} and {names[column]!r} a distance of {values[row, column]:g} on one side "
            f"of the diagonal, and {values[column, row]:g} on the other.",
            fix="Make them equal, or leave one triangle empty.",
        )
    values = np.fmax(values, values.T)
    np.fill_diagonal(values, 0)
    if not can_correlate(values[np.triu_indices(len(names), 1)]):
        raise InputError(
            "The model cannot be correlated with the data.",
            fix=f"Give at least {MIN_DISTANCES} distances between different conditions, not all the same.",
        )
    return pd.DataFrame(values, index=names, columns=names)


def predictions(models: Models, contrasts: Sequence[Contrast], conditions: Sequence[str] | None) -> np.ndarray:
    """[model, contrast]: the distances that each model predicts, with NaN where it is silent."""
    if not isinstance(models, Mapping) or not models:
        raise InputError("The models must be a dict that is not empty.", fix='Give, say, {"animacy": table}.')
    firsts, seconds = (pd.Index(names) for names in zip(*contrasts, strict=True))
    predicted = []
    for name, model in models.items():
        with naming(f"Model {name!r}:"):
            matrix = checked_model(model, conditions)
        # A condition that the model lacks is at -1, which picks the padding.
        padded = np.pad(matrix.to_numpy(), (0, 1), constant_values=np.nan)
        predicted.append(padded[matrix.index.get_indexer(firsts), matrix.index.get_indexer(seconds)])
    return np.array(predicted)


def can_correlate(distances: np.ndarray) -> bool:
    """Whether there are enough distances that are not NaN, and they differ by more than rounding."""
    given = distances[~np.isnan(distances)]
    return len(given) >= MIN_DISTANCES and bool(np.ptp(given) > 1e-12 * np.abs(given).max())


def _model_conditions(model: pd.DataFrame, conditions: Sequence[str] | None) -> list[str]:
    names = sorted({*model.index, *model.columns})
    refuse_over(MAX_CONDITIONS, len(names), "conditions")
    for labels, side in ((model.index, "rows"), (model.columns, "columns")):
        if labels.has_duplicates:
            cause = f"Two {side} of the model are called {labels[labels.duplicated()][0]!r}."
            raise InputError(cause, fix="Rename or remove one.")
    for name in sorted(set(model.index) ^ set(model.columns)):
        has, lacks = ("row", "column") if name in model.index else ("column", "row")
        raise InputError(
            f"The model has a {has} for {name!r}, but no {lacks}.{did_you_mean(name, names)}",
            fix="Name the same conditions along the top and down the first column.",
        )
    for name in [] if conditions is None else sorted(set(names) - set(conditions)):
        cause = f"The model names {name!r}, which is no condition.{did_you_mean(name, conditions or [])}"
        raise InputError(cause, fix="Correct the name, or remove its row and column.")
    return names
