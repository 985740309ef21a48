"""Pairwise decoding in one region."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mvpa_pairs.compute import map_threads
from mvpa_pairs.decoding._solver import svm
from mvpa_pairs.decoding._solver.batches import Batch, batches_for
from mvpa_pairs.decoding.arguments import Contrasts, checked_contrasts
from mvpa_pairs.decoding.classifiers import Classifier, ClassifierName, classifier_named
from mvpa_pairs.decoding.splits import checked_splits
from mvpa_pairs.design import Generalization, PairDesign
from mvpa_pairs.errors import InputError, NotEstimable, require_type
from mvpa_pairs.patterns import Patterns

_VOXELS_PER_BLOCK = 2048


def decode(
    patterns: Patterns,
    contrasts: Contrasts | None = None,
    splits: ArrayLike | None = None,
    n_jobs: int = 1,
    classifier: ClassifierName = "svm",
) -> pd.DataFrame:
    """How well a classifier tells every two conditions apart.

    It is trained on each split's training runs, and tested on each condition's mean over the other runs. A contrast
    uses the splits that have both its conditions on both sides.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses in one region.
    contrasts : list of (str, str), optional
        By default every two conditions, in alphabetical order.
    splits : array of bool [split, run], or "leave-one-run-out", optional
        True marks a training run. By default, 100 random halves.
    n_jobs : int
        The number of threads, or -1 for every core.
    classifier : "svm" or "correlation"
        A linear SVM on patterns that are standardised across voxels, or the class whose mean training pattern
        correlates best with the test pattern.

    Returns
    -------
    pandas.DataFrame
        Columns `a`, `b` and `accuracy`, the mean over the splits.

    Examples
    --------
    >>> mp.decode(patterns, [("bottle_above", "glass_above")], splits="leave-one-run-out")
    """
    pairs = checked_contrasts(patterns, contrasts)
    accuracy = cross_decode(patterns, patterns, pairs, None, splits, n_jobs, classifier)
    return pd.DataFrame({"a": [a for a, _ in pairs], "b": [b for _, b in pairs], "accuracy": accuracy})


def generalize(
    patterns: Patterns,
    design: PairDesign,
    splits: ArrayLike | None = None,
    n_jobs: int = 1,
    classifier: ClassifierName = "svm",
) -> pd.DataFrame:
    """Decode identity across positions, and position across objects.

    Parameters
    ----------
    patterns, splits, n_jobs, classifier
        As for `decode`.
    design : PairDesign
        Its singles need objects and positions.

    Returns
    -------
    pandas.DataFrame
        Columns `train_a`, `train_b`, `test_a`, `test_b`, `kind` and `accuracy`.

    Examples
    --------
    >>> mp.generalize(patterns, design).groupby("kind").accuracy.mean()
    """
    require_type(design, PairDesign)
    tests = design.generalizations()
    trained, tested = [(t.train_a, t.train_b) for t in tests], [(t.test_a, t.test_b) for t in tests]
    accuracy = cross_decode(patterns, patterns, trained, tested, splits, n_jobs, classifier)
    return pd.DataFrame(tests, columns=list(Generalization._fields)).assign(accuracy=accuracy)


def cross_decode(
    train: Patterns,
    test: Patterns,
    contrasts: Contrasts | None,
    test_contrasts: Contrasts | None = None,
    splits: ArrayLike | None = None,
    n_jobs: int = 1,
    classifier: ClassifierName = "svm",
) -> np.ndarray:
    """Train on the training runs of some patterns, and test on the other runs of others.

    Parameters
    ----------
    train, test : Patterns
        Both have the same runs and voxels.
    contrasts : list of (str, str), or None for all
        The conditions of `train` to tell apart.
    test_contrasts : list of (str, str), optional
        For each contrast, the conditions of `test` that stand for its two. By default they have the same names.
    splits, n_jobs, classifier
        As for `decode`.

    Returns
    -------
    ndarray [contrast]
        The accuracies.

    Examples
    --------
    >>> mp.cross_decode(patterns, patterns, [("bottle_above", "glass_above")], [("bottle_below", "glass_below")])
    """
    trained, chosen = checked_contrasts(train, contrasts), classifier_named(classifier)
    tested = checked_contrasts(test, trained if test_contrasts is None else test_contrasts)
    if len(trained) != len(tested):
        raise InputError(f"There are {len(trained)} contrasts to train on, but {len(tested)} to test on.")
    if (train.n_runs, train.n_voxels) != (test.n_runs, test.n_voxels):
        raise InputError(f"Training and test patterns need the same runs and voxels, but are {train} and {test}.")
    batches = batches_for(train, trained, test, tested, checked_splits(splits, np.hstack([train.shown, test.shown])))

    accuracy = np.empty(len(trained))
    n_threads = n_jobs if len(batches) == 1 else 1

    def score(batch: Batch) -> None:
        gram = region_gram(chosen, batch)
        for layout in batch.layouts:
            accuracy[layout.contrasts] = region_accuracies(chosen, gram, layout.rows, layout.roles, n_threads)

    map_threads(score, batches, n_jobs)
    return accuracy


def region_gram(classifier: Classifier, batch: Batch) -> np.ndarray:
    """[1, row, row]: the Gram matrix over all the voxels."""
    return classifier.gram((batch.values(stretch)[None] for stretch in voxel_stretches(batch.n_voxels)), batch.n_voxels)


def voxel_stretches(n_voxels: int) -> list[slice]:
    """The voxels of a region, in blocks whose products are taken at once."""
    if n_voxels < 2:
        raise NotEstimable("Decoding needs at least two voxels, since each pattern is centred across them.")
    return [slice(start, start + _VOXELS_PER_BLOCK) for start in range(0, n_voxels, _VOXELS_PER_BLOCK)]


def region_accuracies(
    classifier: Classifier, gram: np.ndarray, rows: np.ndarray, roles: np.ndarray, n_jobs: int
) -> np.ndarray:
    """[contrast]: the accuracy of each of `rows[contrast, slot]`."""
    step = svm.contrasts_per_call(roles)
    shares = [rows[start : start + step] for start in range(0, len(rows), step)]
    return np.concatenate(map_threads(lambda share: classifier.accuracies(gram, share, roles)[0], shares, n_jobs))
