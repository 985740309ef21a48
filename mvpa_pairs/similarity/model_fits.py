"""How well each model RDM correlates with the distances, and how well any model could."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mvpa_pairs.compute import one_blas_thread
from mvpa_pairs.decoding.arguments import checked_contrasts
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from mvpa_pairs.sessions import with_session_column
from mvpa_pairs.similarity.distances import sphere_distances
from mvpa_pairs.similarity.model_rdms import MIN_DISTANCES, Models, can_correlate, checked_distances, predictions
from mvpa_pairs.similarity.run_products import contrast_places, measurable_contrasts

_FIT_COLUMNS = ["subject", "task", "roi", "model", "n_distances", "correlation", "ceiling_low", "ceiling_high"]
# Distances whose variance is under this share of their mean square differ only by rounding.
_ROUNDING = 1e-12


def compare_models(distances: pd.DataFrame, models: Models) -> pd.DataFrame:
    """Each model's correlation with each subject's distances, beside the noise ceiling.

    The ceiling follows Nili et al. (2014). Its lower bound is the subject's correlation with the mean standardised
    distances of the other subjects, and its upper bound the same with the subject included. A model that leaves out
    some distances is compared, and gets its ceiling, on the rest.

    Parameters
    ----------
    distances : pandas.DataFrame
        Columns `a`, `b` and `distance`, with `subject`, `task` and `roi` where there are several.
    models : dict of str to pandas.DataFrame
        Square tables of dissimilarities, with conditions as index and columns, as `load_model_rdm` gives them.

    Returns
    -------
    pandas.DataFrame
        A row for each `subject`, `task`, `roi` and `model`, with `n_distances`, Pearson's `correlation`, `ceiling_low`
        and `ceiling_high`. With one subject the ceiling is NaN. So is a correlation where fewer than three distances
        are left, or they do not vary.

    Examples
    --------
    >>> distances = pd.concat(mp.crossnobis(each).assign(subject=number) for number, each in enumerate(subjects))
    >>> fits = mp.compare_models(distances, {"animacy": mp.load_model_rdm("animacy.tsv")})  # doctest: +SKIP
    """
    table = checked_distances(distances)
    fits = fit_models(table, models, sorted({*table.a.unique(), *table.b.unique()}))
    return with_session_column(fits) if "session" in distances else fits


def fit_models(distances: pd.DataFrame, models: Models, conditions: list[str] | None = None) -> pd.DataFrame:
    """`compare_models` for checked distances. With no `conditions`, a model may name some that the data lack."""
    if distances.empty:
        raise NotEstimable("There are no distances to compare the models with.")
    contrasts = pd.MultiIndex.from_frame(distances[["a", "b"]].drop_duplicates())
    predicted = predictions(models, list(contrasts), conditions)
    rows = []
    for (task, roi), group in distances.groupby(["task", "roi"], sort=False):
        by_subject = group.pivot(index="subject", columns=["a", "b"], values="distance").reindex(columns=contrasts)
        for name, model in zip(models, predicted, strict=True):
            fits = _fits(by_subject.to_numpy()[:, ~np.isnan(model)], model[~np.isnan(model)])
            rows += [(subject, task, roi, name, *fit) for subject, fit in zip(by_subject.index, fits, strict=True)]
    return pd.DataFrame(rows, columns=_FIT_COLUMNS)


def model_searchlight(patterns: Patterns, models: Models, radius_mm: float = 5, n_jobs: int = 1) -> pd.DataFrame:
    """Each model's correlation with the crossnobis distances in the sphere around every voxel or vertex.

    The distances are never all held at once, so memory does not grow with their number.

    Parameters
    ----------
    patterns : Patterns
        They need a mask, in a volume or on a surface.
    models : dict of str to pandas.DataFrame
        As for `compare_models`.
    radius_mm : float
        The spheres' radius. On a surface it is measured along the mesh.
    n_jobs : int
        The number of threads, or -1 for every core.

    Returns
    -------
    pandas.DataFrame
        A row for each voxel and a column for each model, holding Pearson's correlation.

    Examples
    --------
    >>> fits = mp.model_searchlight(patterns, {"animacy": mp.load_model_rdm("animacy.tsv")})  # doctest: +SKIP
    >>> image = patterns.to_image(fits["animacy"])  # doctest: +SKIP
    """
    predictions(models, checked_contrasts(patterns, None), patterns.conditions)
    return fit_models_in_spheres(patterns, models, Spheres(patterns.space, radius_mm), n_jobs)


def fit_models_in_spheres(patterns: Patterns, models: Models, spheres: Spheres, n_jobs: int) -> pd.DataFrame:
    """`model_searchlight` in given spheres. A model may name conditions that the patterns lack."""
    contrasts = measurable_contrasts(patterns)
    places = contrast_places(patterns, contrasts)
    predicted = predictions(models, contrasts, None)
    predicted[[not can_correlate(model) for model in predicted]] = np.nan
    needed = ~np.isnan(predicted).all(axis=0)
    if not needed.any():
        raise NotEstimable(f"No model predicts {MIN_DISTANCES} distances that these runs give, and not all the same.")
    predicted = predicted[:, needed]
    counted = (~np.isnan(predicted)).T.astype(float)
    standardised = np.nan_to_num(_standardised(predicted)).T

    sums, squares, products = np.zeros((3, len(spheres), len(predicted)))
    with one_blas_thread():
        for some, distances in sphere_distances(patterns, places[needed], spheres, n_jobs):
            sums += distances @ counted[some]
            products += distances @ standardised[some]
            squares += np.square(distances, out=distances) @ counted[some]
    count = counted.sum(axis=0)
    spread = count * squares - sums**2
    spread[spread <= _ROUNDING * count * squares] = np.nan
    return pd.DataFrame((products / np.sqrt(spread)).clip(-1, 1), columns=list(models))


def _fits(distances: np.ndarray, model: np.ndarray) -> Iterator[tuple[int, float, float, float]]:
    """For each row of distances[subject, contrast]: their number, the correlation, and the ceiling's two bounds."""
    scores = _standardised(distances)
    has = ~np.isnan(scores)
    total, count = np.nansum(scores, axis=0), has.sum(axis=0)
    for own, own_scores, is_own in zip(distances, np.nan_to_num(scores), has, strict=True):
        n_others = count - is_own
        n_others = np.where(n_others > 0, n_others, np.nan)
        others, everyone = (total - own_scores) / n_others, total / (n_others + is_own)
        yield (~np.isnan(own)).sum(), _correlation(own, model), _correlation(own, others), _correlation(own, everyone)


def _standardised(rows: np.ndarray) -> np.ndarray:
    """Each row with mean 0 and variance 1 over its numbers, or NaN if it cannot be correlated."""
    scores = np.full(rows.shape, np.nan)
    for place, row in enumerate(rows):
        if can_correlate(row):
            scores[place] = (row - np.nanmean(row)) / np.nanstd(row)
    return scores


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    both = ~np.isnan(first + second)
    if not (can_correlate(first[both]) and can_correlate(second[both])):
        return np.nan
    return float(np.corrcoef(first[both], second[both])[0, 1])
