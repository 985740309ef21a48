"""Where in the brain the group's searchlight maps show an effect."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mvpa_pairs.compute import map_threads, one_blas_thread
from mvpa_pairs.errors import InputError, NotEstimable, require_whole
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.space.images import grid_of, values_in
from mvpa_pairs.stats.inference import CHANCE

MAP_PERMUTATIONS = 1000
CLUSTER_P = 0.05
LARGEST_T = 20
"""Subjects who agree exactly, as at a ceiling, give an infinite t. One such voxel would outweigh every cluster."""


@dataclass(frozen=True)
class MapTest:
    """The outcome of `correct_map`. Each array has a value for every voxel of `space`."""

    space: Space
    t: np.ndarray
    enhanced: np.ndarray
    p: np.ndarray
    """Corrected for the family-wise error. NaN where it is not to be reported."""
    n_subjects: int
    n_flips: int

    def clusters(self, values: np.ndarray) -> pd.DataFrame:
        """A row for each patch of touching voxels that pass, strongest first, with `values[voxel]` at its peak."""
        from scipy.sparse.csgraph import connected_components

        passed = np.flatnonzero(self.p < CLUSTER_P)
        labels = connected_components(self.space.touching()[passed][:, passed], directed=False)[1]
        order = np.lexsort((-self.t[passed], -self.enhanced[passed]))
        firsts = order[np.sort(np.unique(labels[order], return_index=True)[1])]
        peaks = passed[firsts]
        at_peaks = {"p": self.p, "value": values, **self.space.addresses()}
        sizes = np.bincount(labels)[labels[firsts]]
        return pd.DataFrame({"n_voxels": sizes} | {name: column[peaks] for name, column in at_peaks.items()})


def group_accuracy_map(
    images: Sequence[Image], n_permutations: int = MAP_PERMUTATIONS, seed: int = 0, n_jobs: int = 1
) -> tuple[Image, Image]:
    """Test the subjects' searchlight maps against chance, voxel by voxel.

    Parameters
    ----------
    images : list of images
        One map of accuracies for each subject, NaN outside their ROI, all on one grid.
    n_permutations : int
        The number of sign flips. If the subjects allow no more than this, each is taken once.
    seed : int
        Fixes the sign flips.
    n_jobs : int
        The number of threads.

    Returns
    -------
    accuracy, p : images
        The mean accuracy, and its one-sided p, corrected for the family-wise error by sign flips of the t-map after
        threshold-free cluster enhancement. Vertices form clusters only where the images have a mesh. Both maps are
        NaN except where at least half of the subjects, and at least two, have an accuracy.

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
    space, values = shared_voxels(images)
    tested = correct_map(space, values - null, n_permutations, seed, n_jobs)
    return space.to_image(np.nanmean(values, axis=0)), space.to_image(tested.p)


def shared_voxels(images: Sequence[Image], meshes: Mapping[str, Mesh] | None = None) -> tuple[Space, np.ndarray]:
    """The voxels that enough of the subjects' maps have, and their values[subject, voxel]."""
    if len(images) < 2:
        raise NotEstimable("A group map needs at least two subjects.")
    grid = grid_of(images[0])
    if not all(grid.same_grid(grid_of(image)) for image in images):
        raise NotEstimable("The subjects' maps are on different grids, so their voxels cannot be compared.")
    tested = sum(np.isfinite(_one_map(image, grid)).astype(int) for image in images) >= max(2, len(images) / 2)
    if not np.any(tested):
        raise NotEstimable("No voxel has a searchlight score in at least half of the subjects, and in two or more.")
    space = grid.with_meshes(meshes or grid.meshes).subset(np.asarray(tested))
    values = np.array([_one_map(image, space) for image in images], dtype=float)
    return space, np.where(np.isfinite(values), values, np.nan)


def _one_map(image: Image, space: Space) -> np.ndarray:
    values = values_in(space, image)
    if values.ndim != 1:
        raise InputError("Each subject's image must be one map, NaN outside the ROI.")
    return values


def correct_map(
    space: Space, effects: np.ndarray, n_permutations: int = MAP_PERMUTATIONS, seed: int = 0, n_jobs: int = 1
) -> MapTest:
    """Where `effects[subject, voxel]` lie above zero. NaN counts as zero, which no sign flip changes."""
    from mvpa_pairs.stats.enhancement import enhance

    require_whole("n_permutations", n_permutations, 1)
    require_whole("seed", seed, 0)
    n, graph, effects = len(effects), space.touching(), np.nan_to_num(effects)
    starts, columns = graph.indptr.astype(np.int32), graph.indices.astype(np.int32)
    # No flip changes a voxel's sum of squares, so its t follows from the sum of these scores alone.
    lengths = np.linalg.norm(effects, axis=0)
    scores = (effects / np.where(lengths > 0, lengths, 1)).astype(np.float32)

    def t_of(signs: np.ndarray) -> np.ndarray:
        total = signs @ scores
        return (total * np.sqrt((n - 1) / np.maximum(n - total**2, 1e-12))).clip(-LARGEST_T, LARGEST_T)

    flips = _sign_flips(n, n_permutations, seed)
    largest = np.sort(map_threads(lambda signs: enhance(t_of(signs), starts, columns).max(), list(flips), n_jobs))
    with one_blas_thread():
        t = t_of(flips[0])
    observed = enhance(t, starts, columns)
    # Equal scores make flips tie with the data. Rounding must not break those ties.
    p = 1 - np.searchsorted(largest, observed * (1 - 1e-4)) / len(flips)
    return MapTest(space, t, observed, p, n, min(2**n, n_permutations))


def _sign_flips(n_subjects: int, n_permutations: int, seed: int) -> np.ndarray:
    """[flip, subject], of which the first leaves the data as they are."""
    if 2**n_subjects <= n_permutations:
        flipped = np.indices([2] * n_subjects).reshape(n_subjects, -1).T
    else:
        flipped = np.random.default_rng(seed).integers(2, size=(n_permutations + 1, n_subjects))
        flipped[0] = 0
    return np.ascontiguousarray(1 - 2 * flipped, np.float32)
