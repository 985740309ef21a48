"""Decoding in the sphere around every voxel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mvpa_pairs.compute import Progress
from mvpa_pairs.decoding._solver import svm
from mvpa_pairs.decoding._solver.batches import Batch, batches_for
from mvpa_pairs.decoding._solver.lanes import WIDTH
from mvpa_pairs.decoding.arguments import Contrasts, checked_contrasts
from mvpa_pairs.decoding.classes import Classes, ClassesLike
from mvpa_pairs.decoding.classifiers import CORRELATION, SVM, ClassifierName, classifier_named
from mvpa_pairs.decoding.correlation import Choices, sphere_accuracies
from mvpa_pairs.decoding.splits import Splits, checked_splits
from mvpa_pairs.design import Contrast
from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.reach import OUTSIDE
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from mvpa_pairs.space.base import Image

MIN_VOXELS = 3
_VOXELS_A_STRETCH = 4096
_NUMBERS_PER_SHARE = 2_000_000


def searchlight(
    patterns: Patterns,
    contrasts: Contrasts | None = None,
    splits: ArrayLike | None = None,
    radius_mm: float = 5,
    n_jobs: int = 1,
    classifier: ClassifierName = "svm",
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
    classifier : "svm" or "correlation"
        As for `decode`.

    Returns
    -------
    image
        Each sphere's mean accuracy over the contrasts. It is NaN outside the mask, and for under 3 voxels.

    Examples
    --------
    >>> accuracy = mp.searchlight(patterns, [("bottle_above", "glass_above")], radius_mm=6)
    """
    pairs = checked_contrasts(patterns, contrasts)
    spheres = Spheres(patterns.space, radius_mm)
    return patterns.to_image(decode_spheres(patterns, pairs, spheres, splits, n_jobs, classifier=classifier))


def decode_spheres(
    patterns: Patterns,
    contrasts: Contrasts | None,
    spheres: Spheres,
    splits: ArrayLike | None,
    n_jobs: int = 1,
    progress: Progress | None = None,
    classifier: ClassifierName = "svm",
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
    classifier : "svm" or "correlation"
        As for `decode`.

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
    splits = checked_splits(splits, patterns.shown)
    # This also refuses a contrast that no split can decode.
    batches = batches_for(patterns, pairs, patterns, pairs, splits)
    if classifier_named(classifier) is CORRELATION:
        choices = _choices_in_contrasts(patterns, pairs, splits)
        return _as_accuracies(sphere_accuracies(patterns, choices, splits, spheres, n_jobs, progress), spheres)

    total = np.zeros(len(spheres))
    for place, batch in enumerate(batches):
        report = partial(_report_batch, progress, place, len(batches), len(spheres)) if progress else None
        total += _score_grams(partial(_summed_accuracy, batch), batch, spheres, n_jobs, report)
    return _as_accuracies(total / len(pairs), spheres)


def classify_spheres(
    patterns: Patterns,
    spheres: Spheres,
    train: ClassesLike,
    test: ClassesLike | None = None,
    splits: ArrayLike | None = None,
    classifier: ClassifierName = "svm",
    n_jobs: int = 1,
) -> pd.Series:
    """Classify in every sphere.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses.
    spheres : Spheres
        Built from the patterns' mask.
    train, test, splits, classifier, n_jobs
        As for `classify`.

    Returns
    -------
    pandas.Series
        For each sphere, the accuracy that `classify` gives on its voxels. A sphere of fewer than 3 voxels is NaN.

    Examples
    --------
    >>> spheres = mp.Spheres(patterns.mask_img, radius_mm=5)
    >>> image = patterns.to_image(mp.classify_spheres(patterns, spheres, patterns.conditions[:3]))
    """
    classes = Classes(patterns, train, test, splits)
    spheres.require_over(patterns.n_voxels)
    if classifier_named(classifier) is CORRELATION:
        accuracy = sphere_accuracies(classes.patterns, classes.choices(), classes.splits, spheres, n_jobs, None)
    else:
        accuracy = _score_grams(partial(classes.accuracies, SVM), classes.batch, spheres, n_jobs, None)
    return _as_accuracies(accuracy, spheres)


def _as_accuracies(accuracy: np.ndarray, spheres: Spheres) -> pd.Series:
    # Spheres with equal scores must tie exactly, in whatever order their decisions were added up.
    return pd.Series(np.where(spheres.sizes >= MIN_VOXELS, accuracy.round(12), np.nan), name="accuracy")


def _choices_in_contrasts(patterns: Patterns, pairs: Sequence[Contrast], splits: Splits) -> Choices:
    """Two for each contrast, in the splits that have both of its conditions on both sides."""
    places = patterns.index(name for pair in pairs for name in pair).reshape(-1, 2)
    is_used = np.isin(np.arange(len(patterns.conditions)), places)
    class_of = np.where(is_used, is_used.cumsum() - 1, -1)
    right_first = np.vstack([places, places[:, ::-1]])
    usable = ((splits @ patterns.shown) & (~splits @ patterns.shown))[:, right_first].all(axis=2)
    return Choices(class_of, right_first[:, 0], class_of[right_first], usable / usable.sum(axis=0) / len(right_first))


def _summed_accuracy(batch: Batch, grams: np.ndarray) -> np.ndarray:
    return np.sum([SVM.accuracies(grams, layout.rows, layout.roles).sum(axis=1) for layout in batch.layouts], axis=0)


def _score_grams(
    score: Callable[[np.ndarray], np.ndarray], batch: Batch, spheres: Spheres, n_jobs: int, progress: Progress | None
) -> np.ndarray:
    """[sphere]: `score` of the SVM's Gram matrices, and 0 where a sphere is too small."""
    values = _values_by_voxel(batch)

    def in_share(share: slice) -> np.ndarray:
        members = spheres.members(share)
        inside = members != OUTSIDE
        sizes = inside.sum(axis=1)
        scored, scores = sizes >= MIN_VOXELS, np.zeros(len(members))
        if scored.any():
            padded = np.where(inside, members, members[:, :1])[scored][:, inside.any(axis=0)]
            scores[scored] = score(SVM.gram([values.take(padded, axis=0)], sizes[scored]))
        return scores

    return spheres.map(in_share, _spheres_per_share(batch, spheres), n_jobs, progress)


def _values_by_voxel(batch: Batch) -> np.ndarray:
    """[voxel, row] in C order. It is turned a stretch at a time, as a whole brain's would be held twice."""
    values = np.empty((batch.n_voxels, batch.n_rows), batch.values(slice(0)).dtype)
    for start in range(0, batch.n_voxels, _VOXELS_A_STRETCH):
        stretch = slice(start, start + _VOXELS_A_STRETCH)
        values[stretch] = batch.values(stretch)
    return values


def _spheres_per_share(batch: Batch, spheres: Spheres) -> int:
    by_memory = _NUMBERS_PER_SHARE // (batch.n_rows * (batch.n_rows + spheres.full_size))
    by_time = min(svm.contrasts_per_call(layout.roles) // len(layout.rows) for layout in batch.layouts)
    count = max(1, min(by_memory, by_time))
    return count if count < WIDTH else count - count % WIDTH


def _report_batch(progress: Progress, batch: int, n_batches: int, n_spheres: int, done: int, n_shares: int) -> None:
    progress((batch * n_shares + done) * n_spheres // (n_batches * n_shares), n_spheres)
