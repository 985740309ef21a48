"""Where in the brain the group's searchlight maps show an effect."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mvpa_pairs.compute import map_threads
from mvpa_pairs.errors import InputError, NotEstimable, require_whole
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.space.images import grid_of, values_in
from mvpa_pairs.stats.inference import CHANCE

MAP_PERMUTATIONS = 1000
_PERMUTATIONS_IN_BATCH = 250
_SUMS_AT_ONCE = 1_000_000


def group_accuracy_map(
    images: Sequence[Image], n_permutations: int = MAP_PERMUTATIONS, seed: int = 0, n_jobs: int = 1
) -> tuple[Image, Image]:
    """Test the subjects' searchlight maps against chance, voxel by voxel.

    Parameters
    ----------
    images : list of images
        One map of accuracies for each subject, NaN outside their ROI, all on one grid.
    n_permutations : int
        The number of sign flips.
    seed : int
        Fixes the sign flips.
    n_jobs : int
        The number of threads.

    Returns
    -------
    accuracy, p : images
        The mean accuracy, and its one-sided p, family-wise corrected by sign flips of the largest t. Both are NaN
        except where at least half of the subjects, and at least two, have an accuracy.

    Examples
    --------
    >>> accuracy, p = mp.group_accuracy_map([mp.searchlight(patterns) for patterns in subjects])
    """
    for values in (_one_map(image, grid_of(image)) for image in images):
        if (values < 0).any() or (values > 1).any():
            raise InputError("A searchlight map must be one map of accuracies between 0 and 1, NaN outside the ROI.")
    return group_map(images, CHANCE, n_permutations, seed, n_jobs)


def group_map(
    images: Sequence[Image], null: float, n_permutations: int = MAP_PERMUTATIONS, seed: int = 0, n_jobs: int = 1
) -> tuple[Image, Image]:
    """Test the subjects' maps of any measure, such as a distance or a model's fit, voxel by voxel.

    Parameters
    ----------
    images : list of images
        One map for each subject, NaN outside their ROI, all on one grid.
    null : float
        The measure's value where there is no effect. The test asks whether it is higher.
    n_permutations, seed, n_jobs
        As for `group_accuracy_map`.

    Returns
    -------
    mean, p : images
        As for `group_accuracy_map`.

    Examples
    --------
    >>> maps = [each.to_image(mp.model_searchlight(each, models)["animacy"]) for each in subjects]  # doctest: +SKIP
    >>> mean, p = mp.group_map(maps, null=0)  # doctest: +SKIP
    """
    require_whole("n_permutations", n_permutations, 1)
    require_whole("seed", seed, 0)
    if len(images) < 2:
        raise NotEstimable("A group map needs at least two subjects.")
    grid = grid_of(images[0])
    if not all(grid.same_grid(grid_of(image)) for image in images):
        raise NotEstimable("The subjects' maps are on different grids, so their voxels cannot be compared.")
    tested = sum(np.isfinite(_one_map(image, grid)).astype(int) for image in images) >= max(2, len(images) / 2)
    if not np.any(tested):
        raise NotEstimable("No voxel has a searchlight score in at least half of the subjects, and in two or more.")
    space = grid.subset(np.asarray(tested))
    values = np.array([_one_map(image, space) for image in images], dtype=float)
    p = _family_wise_p(np.nan_to_num(values - null), n_permutations, seed, n_jobs)
    return space.to_image(np.nanmean(values, axis=0)), space.to_image(p)


def _one_map(image: Image, space: Space) -> np.ndarray:
    values = values_in(space, image)
    if values.ndim != 1:
        raise InputError("Each subject's image must be one map, NaN outside the ROI.")
    return values


def _family_wise_p(above_null: np.ndarray, n_permutations: int, seed: int, n_jobs: int) -> np.ndarray:
    """[voxel], from [subject, voxel]. A subject who lacks a voxel is at zero there, which no sign flip changes."""
    p = np.ones(above_null.shape[1])
    varies = above_null.any(axis=0)
    if not varies.any():
        return p
    # No flip changes a voxel's sum of squares, so its t rises with the sum of these scores, alike in all voxels.
    scores = above_null[:, varies] / np.linalg.norm(above_null[:, varies], axis=0)
    batches = range(0, n_permutations, _PERMUTATIONS_IN_BATCH)
    signs = np.vstack([_sign_flips(len(scores), seed, start) for start in batches])[:n_permutations]
    step = max(1, _SUMS_AT_ONCE // n_permutations)
    blocks = [scores[:, start : start + step] for start in range(0, scores.shape[1], step)]
    largest = np.sort(np.max(map_threads(lambda block: (signs @ block).max(axis=1), blocks, n_jobs), axis=0))
    # Few subjects have few sign patterns, so many permutations tie with the data. Rounding must not break those ties.
    as_large = n_permutations - np.searchsorted(largest, scores.sum(axis=0) - 1e-12)
    p[varies] = (as_large + 1) / (n_permutations + 1)
    return p


def _sign_flips(n_subjects: int, seed: int, start: int) -> np.ndarray:
    """[permutation, subject]: those that nilearn's `permuted_ols` draws for one more row, so its p can be compared."""
    seeds = np.random.RandomState(np.random.SeedSequence([seed, start]).generate_state(1)[0])
    rng = np.random.RandomState(seeds.randint(1, np.iinfo(np.int32).max - 1))
    return np.cumprod(2.0 * rng.randint(2, size=(_PERMUTATIONS_IN_BATCH, n_subjects + 1)) - 1, axis=0)[:, :-1]
