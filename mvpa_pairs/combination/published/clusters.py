"""Searchlight clusters, ranked by how well they tell the pairs apart."""

import numpy as np
import pandas as pd

from mvpa_pairs.combination.published.regression import REGRESSION_TERMS
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.searchlights.spheres import Spheres, medians_over
from mvpa_pairs.tables import Columns

# Equal accuracies that were summed in another order differ in their last bits, and are still a tie.
_DECIMALS = 10


def rank_clusters(accuracy: pd.Series, fits: pd.DataFrame | None, spheres: Spheres, n_jobs: int = 1) -> pd.DataFrame:
    """Rank searchlight spheres by their accuracy, and give each the median of its voxels' regressions.

    Clusters that tie share the best of their ranks, so no rank depends on the order of the voxels.

    Parameters
    ----------
    accuracy : pandas.Series
        From `decode_spheres`. A sphere whose accuracy is NaN is left out.
    fits : pandas.DataFrame or None
        From `regress_pairs`, with a row for each voxel.
    spheres : Spheres
        The spheres that were decoded.
    n_jobs : int
        The number of threads.

    Returns
    -------
    pandas.DataFrame
        The clusters, best first, with their `rank`, `accuracy`, central `voxel` and the columns of `fits`.

    Examples
    --------
    >>> spheres = mp.Spheres(patterns.mask_img, radius_mm=5)
    >>> accuracy = mp.decode_spheres(patterns, design.pair_contrasts(), spheres, "leave-one-run-out")
    >>> clusters = mp.rank_clusters(accuracy, mp.regress_pairs(patterns, design), spheres)
    """
    scores = pd.Series(accuracy, dtype=float)
    for name, rows in (("accuracies", scores), ("fits", fits)):
        if rows is not None and not rows.index.equals(pd.RangeIndex(len(spheres))):
            raise InputError(
                f"The {name} must have one row for each of the {len(spheres)} voxels, in their order.",
                fix="Pass them as they were returned, neither sorted nor filtered.",
            )
    return pd.DataFrame(cluster_columns(scores.to_numpy(), {} if fits is None else dict(fits), spheres, n_jobs))


def cluster_columns(accuracy: np.ndarray, fits: Columns, spheres: Spheres, n_jobs: int) -> dict[str, np.ndarray]:
    """The columns of `rank_clusters`."""
    lowest_is_best = -accuracy.round(_DECIMALS)
    order = np.argsort(lowest_is_best, kind="stable")[: np.count_nonzero(~np.isnan(accuracy))]
    ranks = 1 + np.searchsorted(lowest_is_best[order], lowest_is_best[order])
    clusters = {"rank": ranks, "accuracy": accuracy[order], "voxel": order}
    if fits:
        medians = medians_over(spheres, np.array(list(fits.values()), float).T, order, n_jobs)
        clusters |= dict(zip(fits, medians.T, strict=True))
    return clusters


def best_clusters(clusters: pd.DataFrame, best: int = 20) -> pd.DataFrame:
    """Select the clusters that decode best.

    Parameters
    ----------
    clusters : pandas.DataFrame
        From `rank_clusters`.
    best : int
        How many clusters to take. All that tie at the cut are kept.

    Returns
    -------
    pandas.DataFrame
        Their rows of `clusters`.

    Examples
    --------
    >>> centres = mp.best_clusters(clusters, best=20)["voxel"]  # doctest: +SKIP
    """
    return clusters[is_among_best(clusters["rank"].to_numpy(), best)]


def is_among_best(ranks: np.ndarray, best: int) -> np.ndarray:
    if best < 1:
        raise InputError(f"The number of best clusters is {best}.", fix="Give 1 or more.")
    if not len(ranks):
        raise NotEstimable("No searchlight cluster has enough voxels to be scored.")
    return ranks <= best


def best_cluster_fits(clusters: pd.DataFrame, best: int = 20) -> pd.Series:
    """Average each term of the published regressions over a subject's best clusters.

    Parameters
    ----------
    clusters : pandas.DataFrame
        From `rank_clusters`.
    best : int
        How many clusters to take. All that tie at the cut are kept.

    Returns
    -------
    pandas.Series
        The subject's uncorrected value of each term, such as `max_weight`.

    Examples
    --------
    >>> mp.best_cluster_fits(clusters, best=20)["max_weight"]  # doctest: +SKIP
    """
    return pd.Series(mean_fits(dict(clusters), best), dtype=float, name="value").rename_axis("term")


def mean_fits(clusters: Columns, best: int) -> dict[str, float]:
    """`best_cluster_fits`, from the columns of `rank_clusters`."""
    chosen = is_among_best(np.asarray(clusters["rank"]), best)
    terms = [term for term in REGRESSION_TERMS if term in clusters]
    fits = np.array([clusters[term] for term in terms], float).reshape(len(terms), len(chosen))
    return dict(zip(terms, mean_over_clusters(fits.T[chosen]), strict=True))


@np.errstate(invalid="ignore")
def mean_over_clusters(fits: np.ndarray) -> np.ndarray:
    """[term], over those of `fits[cluster, term]` that are not NaN. numpy's own would warn where all are."""
    is_fitted = ~np.isnan(fits)
    return fits.sum(axis=0, where=is_fitted) / is_fitted.sum(axis=0)
