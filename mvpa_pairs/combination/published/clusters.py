"""Searchlight clusters, ranked by how well they tell the pairs apart."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mvpa_pairs.combination.published.regression import REGRESSION_TERMS
from mvpa_pairs.errors import InputError, NotEstimable

if TYPE_CHECKING:
    from mvpa_pairs.searchlights.spheres import Spheres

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
    values = scores.to_numpy()
    lowest_is_best = -values.round(_DECIMALS)
    order = np.argsort(lowest_is_best, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    ranks = 1 + np.searchsorted(lowest_is_best[order], lowest_is_best[order])
    clusters = {"rank": ranks, "accuracy": values[order], "voxel": order}
    if fits is not None:
        clusters |= dict(zip(fits.columns, spheres.median(fits, n_jobs=n_jobs).to_numpy()[order].T, strict=True))
    return pd.DataFrame(clusters)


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
    if best < 1:
        raise InputError(f"The number of best clusters is {best}.", fix="Give 1 or more.")
    if clusters.empty:
        raise NotEstimable("No searchlight cluster has enough voxels to be scored.")
    return clusters[clusters["rank"] <= best]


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
    return best_clusters(clusters, best).filter(items=REGRESSION_TERMS).mean().rename_axis("term").rename("value")
