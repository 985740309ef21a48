"""Decoding of several classes in one region, and its permutation test."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mvpa_pairs.compute import map_threads, one_blas_thread
from mvpa_pairs.decoding.arguments import check_permutations
from mvpa_pairs.decoding.classes import Classes, ClassesLike
from mvpa_pairs.decoding.classifiers import Classifier, ClassifierName, classifier_named
from mvpa_pairs.decoding.roi import region_gram
from mvpa_pairs.decoding.splits import LEAVE_ONE_RUN_OUT
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.patterns import Patterns

_PRODUCTS_AT_ONCE, _MOST_PERMUTATIONS_AT_ONCE = 2_000_000, 32


@dataclass(frozen=True)
class Classification:
    """What `classify` found.

    Parameters
    ----------
    accuracy : float
        The mean of the confusion matrix's diagonal, so that every class counts equally.
    chance : float
        One over the number of classes.
    confusion : pandas.DataFrame
        A row for each true class and a column for each predicted one. The shares in a row add up to 1.
    p : float
        The one-sided p of the accuracy. It is NaN without permutations, or if fewer than two runs hold different
        classes to exchange, among the training conditions or among the test conditions.
    test_runs : int
        The most runs that were averaged into one test pattern.

    Examples
    --------
    >>> found = mp.classify(patterns, patterns.conditions[:3])
    >>> found.confusion.shape
    (3, 3)
    """

    accuracy: float
    chance: float
    confusion: pd.DataFrame
    p: float
    test_runs: int

    def as_rows(self) -> pd.DataFrame:
        """List the cells of the confusion matrix.

        Returns
        -------
        pandas.DataFrame
            The columns `true`, `predicted` and `share`, as in the results table `confusions`.
        """
        cells = pd.MultiIndex.from_product([self.confusion.index, self.confusion.columns])
        return cells.to_frame(index=False).assign(share=self.confusion.to_numpy().ravel())


def classify(
    patterns: Patterns,
    train: ClassesLike,
    test: ClassesLike | None = None,
    splits: ArrayLike | None = None,
    classifier: ClassifierName = "svm",
    n_permutations: int = 0,
    seed: int = 0,
    n_jobs: int = 1,
) -> Classification:
    """Tell several classes apart, in the conditions that trained the classifier or in others.

    The classifier is trained on each split's training runs, and classifies each test condition's mean pattern over
    the other runs. The SVM votes one against one. As in LIBSVM, a tied vote goes to the first class in sorted order.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses in one region.
    train : list of str, or dict of str to list of str
        Conditions that are each a class, or the conditions of each class.
    test : dict of str to list of str, optional
        The conditions that test each class. By default, those that trained it.
    splits : array of bool [split, run], or "leave-one-run-out", optional
        True marks a training run. By default, 100 random halves. Unless you give an array, only the runs that hold a
        test condition are divided, and all others train.
    classifier : "svm" or "correlation"
        As for `decode`.
    n_permutations : int
        How often to permute the test conditions within each run. Where these are not the training conditions, p is
        no lower than that of the training conditions' own accuracy, leaving one run out.
    seed : int
        Chooses the permutations.
    n_jobs : int
        The number of threads, or -1 for every core.

    Returns
    -------
    Classification
        The accuracy, chance, the confusion matrix and p.

    Examples
    --------
    >>> above = {"bottle": "bottle_above", "glass": "glass_above"}
    >>> found = mp.classify(patterns, above, test={"bottle": "bottle_below", "glass": "glass_below"})
    >>> found.chance
    0.5
    """
    classes, chosen = Classes(patterns, train, test, splits), classifier_named(classifier)
    check_permutations(n_permutations, 0, seed)
    with one_blas_thread():
        gram = region_gram(chosen, classes.batch)
        (shares,) = classes.confusions(chosen, gram).round(12)
    accuracy, p = round(float(shares.diagonal().mean()), 12), np.nan
    if n_permutations and all(_can_exchange(classes.patterns.shown, side) for side in classes.class_of):
        p = _p(classes, chosen, gram[0], accuracy, n_permutations, seed, n_jobs)
        if not np.array_equal(*(classes.class_of >= 0)):
            # A classifier that has learnt only noise still sorts distinct test conditions, rightly half of the time.
            # To permute its training instead would have no power: the majority of the runs would give the same one.
            own = classes.patterns.select(compress(classes.patterns.conditions, classes.class_of[0] >= 0))
            try:
                learnt = classify(
                    own, classes.trained, None, LEAVE_ONE_RUN_OUT, classifier, n_permutations, seed, n_jobs
                )
                p = max(p, learnt.p)
            except NotEstimable:
                p = np.nan
    listed = list(classes.trained)
    confusion = pd.DataFrame(shares, classes.names, classes.names).loc[listed, listed]
    test_runs = (~classes.splits).astype(int) @ classes.patterns.shown[:, classes.tested]
    return Classification(
        accuracy,
        1 / len(shares),
        confusion.rename_axis(index="true", columns="predicted"),
        float(p),
        int(test_runs.max()),
    )


def _can_exchange(shown: np.ndarray, class_of: np.ndarray) -> bool:
    """Whether two runs or more hold several classes."""
    has_class = shown @ (class_of[:, None] == np.arange(class_of.max() + 1))
    return bool((has_class.sum(axis=1) > 1).sum() > 1)


def _p(
    classes: Classes,
    classifier: Classifier,
    gram: np.ndarray,
    accuracy: float,
    n_permutations: int,
    seed: int,
    n_jobs: int,
) -> float:
    """The share of labellings that do as well as the true one, when the test conditions are permuted within runs."""
    runs, conditions = np.nonzero(classes.patterns.shown)
    moved = np.flatnonzero(np.isin(conditions, classes.tested))

    def count_as_good(share: tuple[int, np.random.Generator]) -> int:
        count, own = share
        orders = np.tile(np.arange(len(gram)), (count, 1))
        # The rows are in the order of their runs, and a number below 1 keeps each within its own.
        orders[:, moved] = moved[np.argsort(runs[moved] + own.random((count, len(moved))), axis=1)]
        grams = np.array([gram.take(order, axis=0).take(order, axis=1) for order in orders])
        return int((classes.accuracies(classifier, grams) > accuracy - 1e-9).sum())

    step = max(1, min(_MOST_PERMUTATIONS_AT_ONCE, _PRODUCTS_AT_ONCE // gram.size))
    counts = [min(step, n_permutations - start) for start in range(0, n_permutations, step)]
    shares = list(zip(counts, np.random.default_rng(seed).spawn(len(counts)), strict=True))
    return (1 + sum(map_threads(count_as_good, shares, n_jobs))) / (1 + n_permutations)
