"""Decoding in the sphere around every voxel."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mvpa_pairs.compute import Progress
from mvpa_pairs.decoding._solver import svm
from mvpa_pairs.decoding._solver.batches import Batch, Layout, batches_for
from mvpa_pairs.decoding._solver.gram import standardised_gram
from mvpa_pairs.decoding._solver.lanes import WIDTH
from mvpa_pairs.decoding.arguments import Contrasts, checked_contrasts
from mvpa_pairs.decoding.splits import checked_splits
from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.reach import OUTSIDE
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from mvpa_pairs.space.base import Image

MIN_VOXELS = 3
_VOXELS_A_STRETCH = 4096
_NUMBERS_PER_SHARE = 1_000_000


def searchlight(
    patterns: Patterns,
    contrasts: Contrasts | None = None,
    splits: ArrayLike | None = None,
    radius_mm: float = 5,
    n_jobs: int = 1,
) -> Image:
    """Map how well the sphere around each voxel tells conditions apart.

    Parameters
    ----------
    patterns : Patterns
        They need a mask.
    contrasts : list of (str, str), optional
        The pairs of conditions to tell apart. By default, all.
    splits : array, optional
        The training and test runs, as for `decode`.
    radius_mm : float
        The radius of a sphere.
    n_jobs : int
        The number of threads.

    Returns
    -------
    image
        Each sphere's mean accuracy over the contrasts. It is NaN outside the mask, and for under 3 voxels.

    Examples
    --------
    >>> accuracy = mp.searchlight(patterns, [("bottle_above", "glass_above")], radius_mm=6)
    """
    pairs = checked_contrasts(patterns, contrasts)
    return patterns.to_image(decode_spheres(patterns, pairs, Spheres(patterns.space, radius_mm), splits, n_jobs))


def decode_spheres(
    patterns: Patterns,
    contrasts: Contrasts | None,
    spheres: Spheres,
    splits: ArrayLike | None,
    n_jobs: int = 1,
    progress: Progress | None = None,
) -> pd.Series:
    """Decode in every sphere, and give the accuracies as a table in place of an image.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses.
    contrasts : list of (str, str) or None
        The conditions to tell apart. None takes every two.
    spheres : Spheres
        Built from the patterns' mask.
    splits : array, str or None
        As for `decode`.
    n_jobs : int
        The number of threads.
    progress : callable, optional
        Called with the amount that is done and the total.

    Returns
    -------
    pandas.Series
        For each sphere, what `decode` gives on its voxels, averaged over the contrasts. A sphere of fewer than 3 voxels
        is NaN.

    Examples
    --------
    >>> spheres = mp.Spheres(patterns.mask_img, radius_mm=5)
    >>> accuracy = mp.decode_spheres(patterns, [("bottle_above", "glass_above")], spheres, None)
    """
    pairs = checked_contrasts(patterns, contrasts)
    if not pairs:
        raise InputError("The list of contrasts is empty.", fix="Name at least one, or give None for all.")
    spheres.require_over(patterns.n_voxels)
    batches = batches_for(patterns, pairs, patterns, pairs, checked_splits(splits, patterns.shown))

    # The spheres of a share are padded to its largest, so they are taken by size.
    total, order = np.zeros(len(spheres)), np.argsort(spheres.sizes, kind="stable")
    for place, batch in enumerate(batches):
        score = partial(_summed_accuracy, _values_by_voxel(batch, len(spheres)), batch.layouts, spheres, order)
        report = partial(_report_batch, progress, place, len(batches), len(spheres)) if progress else None
        total[order] += spheres.map(score, _spheres_per_share(batch, spheres), n_jobs, report)
    # Spheres with equal scores must tie exactly, in whatever order their contrasts were added up.
    return pd.Series((total / len(pairs)).round(12), name="accuracy")


def _values_by_voxel(batch: Batch, n_voxels: int) -> np.ndarray:
    """[voxel, row] in C order. It is turned a stretch at a time, as a whole brain's would be held twice."""
    values = np.empty((n_voxels, len(batch.patterns)), batch.patterns[0].dtype)
    for start in range(0, n_voxels, _VOXELS_A_STRETCH):
        stretch = slice(start, start + _VOXELS_A_STRETCH)
        values[stretch] = batch.values(stretch)
    return values


def _summed_accuracy(
    values: np.ndarray, layouts: list[Layout], spheres: Spheres, order: np.ndarray, share: slice
) -> np.ndarray:
    """For the spheres `order[share]`, accuracy summed over the layouts' contrasts, from `values[voxel, row]`."""
    members = spheres.members(order[share])
    inside = members != OUTSIDE
    sizes = inside.sum(axis=1)
    scored = sizes >= MIN_VOXELS
    total = np.full(len(members), np.nan)
    if scored.any():
        padded = np.where(inside, members, members[:, :1])[scored][:, inside.any(axis=0)]
        grams = standardised_gram([values.take(padded, axis=0)], sizes[scored])
        total[scored] = sum(svm.accuracies(grams, layout.rows, layout.roles).sum(axis=1) for layout in layouts)
    return total


def _spheres_per_share(batch: Batch, spheres: Spheres) -> int:
    n_rows = len(batch.patterns)
    by_memory = _NUMBERS_PER_SHARE // (n_rows * (n_rows + spheres.full_size))
    by_time = min(svm.contrasts_per_call(layout.roles) // len(layout.rows) for layout in batch.layouts)
    count = max(1, min(by_memory, by_time))
    return count if count < WIDTH else count - count % WIDTH


def _report_batch(progress: Progress, batch: int, n_batches: int, n_spheres: int, done: int, n_shares: int) -> None:
    progress((batch * n_shares + done) * n_spheres // (n_batches * n_shares), n_spheres)
