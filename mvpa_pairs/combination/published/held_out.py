"""The weights for "weighted" synthetic training, fitted apart from the patterns that they will be judged on."""

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.combination.published.clusters import mean_over_clusters
from mvpa_pairs.combination.published.regression import fit_max_and_min, pair_places, unfitted_models
from mvpa_pairs.decoding.splits import checked_splits
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.geometry.reach import OUTSIDE
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres, medians_over

_LEAST_SPLITS_AT_ONCE = 10
# Where accuracies tie, as at the ceiling, the best clusters can cover a whole brain.
_FITS_AT_ONCE = 8192


def held_out_weights(
    patterns: Patterns, design: PairDesign, splits: ArrayLike | None, spheres: Spheres, centres: ArrayLike
) -> np.ndarray:
    """The published max and min weights over some clusters, for each split of the runs.

    The classifier trains on the singles of the training runs and is tested on the pairs of the other runs. Weights
    fitted on those same patterns would follow their chance likeness, and lift pure noise above chance. So they are
    fitted on the rest: the pairs of the training runs and the singles of the other runs.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses to the singles and pairs.
    design : PairDesign
        It needs four pairs or more, each of two parts.
    splits : array of bool [split, run], or None
        True for the training runs.
    spheres : Spheres
        The clusters, over the voxels of `patterns`.
    centres : array of int
        The voxels at the centres of the clusters to use.

    Returns
    -------
    ndarray [split, 2]
        The max and the min weight. A split is NaN if the runs that it is fitted on lack a condition.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> patterns = mp.simulate_patterns(n_voxels=30)
    >>> splits, spheres = mp.split_halves(16, n_splits=4), mp.Spheres(patterns.mask_img, 5)
    >>> mp.held_out_weights(patterns, mp.paper_design(), splits, spheres, [0, 1]).shape
    (4, 2)
    """
    places = pair_places(patterns, design)
    if reasons := unfitted_models(design):
        raise NotEstimable(reasons[-1])
    firsts, seconds, pairs = np.transpose(places)
    splits, centres = checked_splits(splits, patterns.shown), _checked_centres(centres, spheres, patterns)
    is_held = np.zeros(patterns.n_voxels, bool)
    for some in _stretches(centres, _FITS_AT_ONCE):
        members = spheres.members(some)
        is_held[members[members != OUTSIDE]] = True
    is_pair = np.array([name in design.pairs for name in patterns.conditions])
    held = np.flatnonzero(is_held)
    n_at_once = max(_LEAST_SPLITS_AT_ONCE, _FITS_AT_ONCE // patterns.n_voxels)

    def voxel_weights(voxels: np.ndarray, some_splits: np.ndarray) -> np.ndarray:
        """[voxel, split, max | min]"""
        used = patterns.shown.T[:, None] & (some_splits == is_pair[:, None, None])
        n_runs = used.sum(axis=2, keepdims=True)
        values = np.nan_to_num(patterns.values[:, :, voxels].astype(float)).swapaxes(0, 1)
        means = (used / np.where(n_runs, n_runs, np.nan) @ values).reshape(len(used), -1)
        fits = fit_max_and_min(means[firsts], means[seconds], means[pairs])[1:3]
        return np.reshape(fits, (2, len(some_splits), -1)).T

    fitted = []
    for start in range(0, len(splits), n_at_once):
        some_splits = splits[start : start + n_at_once]
        table = np.full((patterns.n_voxels, len(some_splits), 2), np.nan)
        for voxels in _stretches(held, _FITS_AT_ONCE // len(some_splits)):
            table[voxels] = voxel_weights(voxels, some_splits)
        medians = medians_over(spheres, table.reshape(len(table), -1), centres)
        fitted.append(mean_over_clusters(medians).reshape(-1, 2))
    if np.isnan(weights := np.vstack(fitted)).all():
        raise NotEstimable("In no split can the regression on max and min be fitted in the best clusters.")
    return weights


def _stretches(voxels: np.ndarray, length: int) -> list[np.ndarray]:
    return [voxels[start : start + length] for start in range(0, len(voxels), length)]


def _checked_centres(centres: ArrayLike, spheres: Spheres, patterns: Patterns) -> np.ndarray:
    spheres.require_over(patterns.n_voxels)
    voxels = np.ravel(centres)
    if not voxels.size or voxels.dtype.kind not in "iu" or voxels.min() < 0 or voxels.max() >= len(spheres):
        raise InputError(
            f"The centres must be one or more voxel numbers below {len(spheres)}.",
            fix='Give best_clusters(clusters)["voxel"].',
        )
    return voxels
