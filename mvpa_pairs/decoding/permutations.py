"""Whether one subject's accuracy is above chance."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mvpa_pairs.compute import one_blas_thread
from mvpa_pairs.decoding._solver.batches import TEST_A, TRAIN_A, Layout, batches_for
from mvpa_pairs.decoding.arguments import Contrasts, check_permutations, checked_contrasts
from mvpa_pairs.decoding.classifiers import Classifier, ClassifierName, classifier_named
from mvpa_pairs.decoding.roi import region_accuracies, region_gram
from mvpa_pairs.decoding.splits import checked_splits
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.patterns import Patterns

_SLOTS_PER_ROUND = 2_000_000


def permutation_test(
    patterns: Patterns,
    contrasts: Contrasts | None = None,
    splits: ArrayLike | None = None,
    n_permutations: int = 1000,
    seed: int = 0,
    n_jobs: int = 1,
    classifier: ClassifierName = "svm",
) -> pd.DataFrame:
    """Whether each contrast's accuracy is above chance in one subject.

    A permutation exchanges the labels a and b within a random set of runs, and repeats the whole decoding.

    Parameters
    ----------
    patterns, contrasts, splits, n_jobs, classifier
        As for `decode`.
    n_permutations : int
        Where this covers every labelling, each is used once and p is exact.
    seed : int
        Chooses the permutations.

    Returns
    -------
    pandas.DataFrame
        `decode`'s `a`, `b` and `accuracy`, with a one-sided `p`, and `p_corrected` for all the contrasts by their
        maximum. Both are NaN for conditions that share fewer than two runs, since no exchange then tells condition
        from run.

    Examples
    --------
    >>> tests = mp.permutation_test(patterns, splits="leave-one-run-out", n_permutations=1000)
    """
    return permute(patterns, contrasts, splits, n_permutations, seed, n_jobs, classifier, {})[0]


def permutation_test_of_mean(
    patterns: Patterns,
    contrasts: Contrasts | None = None,
    splits: ArrayLike | None = None,
    n_permutations: int = 1000,
    seed: int = 0,
    n_jobs: int = 1,
    classifier: ClassifierName = "svm",
) -> pd.Series:
    """Whether one subject's mean accuracy over the contrasts is above chance.

    Each permutation exchanges the labels of all the contrasts in the same runs.

    Parameters
    ----------
    patterns, contrasts, splits, n_permutations, seed, n_jobs, classifier
        As for `permutation_test`. Contrasts that it cannot test are left out of the mean.

    Returns
    -------
    pandas.Series
        The mean `accuracy`, and its one-sided `p`.

    Examples
    --------
    >>> result = mp.prevalence([mp.permutation_test_of_mean(patterns).p for patterns in subjects])
    """
    pairs = checked_contrasts(patterns, contrasts)
    everything = {"all": np.ones(len(pairs), bool)}
    means = permute(patterns, pairs, splits, n_permutations, seed, n_jobs, classifier, everything)[1]
    if means.empty:
        raise NotEstimable("Labels can be permuted only between conditions that share at least two runs.")
    return means.loc["all"]


def permute(
    patterns: Patterns,
    contrasts: Contrasts | None,
    splits: ArrayLike | None,
    n_permutations: int,
    seed: int,
    n_jobs: int,
    classifier: ClassifierName,
    sets: Mapping[str, np.ndarray],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`permutation_test`, and a row of `permutation_test_of_mean` for each of `sets`, bool[contrast], that has one."""
    pairs, chosen = checked_contrasts(patterns, contrasts), classifier_named(classifier)
    check_permutations(n_permutations, 1, seed)
    batches = batches_for(patterns, pairs, patterns, pairs, checked_splits(splits, patterns.shown))
    exchanges = _exchanges(patterns.n_runs, n_permutations, seed)

    accuracy, p = np.empty(len(pairs)), np.full(len(pairs), np.nan)
    best = np.zeros(len(exchanges))
    totals = {name: np.zeros(len(exchanges)) for name in sets}
    for batch in batches:
        with one_blas_thread():
            gram = region_gram(chosen, batch)
        for layout in batch.layouts:
            for places, scores in _accuracies_by_labelling(chosen, gram, layout, exchanges, n_jobs):
                accuracy[places] = scores[:, 0]
                if len(_shared_runs(layout)[0]) > 1:
                    p[places] = (scores >= scores[:, :1]).mean(axis=1)
                    best = np.maximum(best, scores.max(axis=0))
                    for name, members in sets.items():
                        totals[name] += scores[members[places]].sum(axis=0)

    as_good = len(best) - np.searchsorted(np.sort(best), accuracy)
    corrected = np.where(np.isnan(p), np.nan, as_good / len(best))
    tests = pd.DataFrame(pairs, columns=["a", "b"]).assign(accuracy=accuracy, p=p, p_corrected=corrected)
    n_tested = {name: (members & ~np.isnan(p)).sum() for name, members in sets.items()}
    # Sums of the same accuracies in another order must still tie.
    of_means = {
        name: (total[0] / n_tested[name], (total >= total[0] - 1e-9).mean())
        for name, total in totals.items()
        if n_tested[name]
    }
    return tests, pd.DataFrame(of_means.values(), index=list(of_means), columns=["accuracy", "p"])


def _accuracies_by_labelling(
    classifier: Classifier, gram: np.ndarray, layout: Layout, exchanges: np.ndarray, n_jobs: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of the layout's contrasts at a time, with their accuracies, [contrast, labelling]."""
    orders, order_of = _slot_orders(layout, exchanges)
    step = max(1, _SLOTS_PER_ROUND // max(orders.size, len(exchanges)))
    for start in range(0, len(layout.rows), step):
        rows = layout.rows[start : start + step].take(orders, axis=1)
        scores = region_accuracies(classifier, gram, rows.reshape(-1, rows.shape[2]), layout.roles, n_jobs)
        yield layout.contrasts[start : start + step], scores.reshape(len(rows), -1)[:, order_of]


def _exchanges(n_runs: int, n_permutations: int, seed: int) -> np.ndarray:
    """bool[labelling, run]: the runs whose labels are exchanged. The first labelling is the true one."""
    if 2**n_runs <= n_permutations + 1:
        return (np.arange(2**n_runs)[:, None] >> np.arange(n_runs)) % 2 == 1
    drawn = np.random.default_rng(seed).integers(2, size=(n_permutations, n_runs), dtype=bool)
    return np.vstack([np.zeros(n_runs, dtype=bool), drawn])


def _shared_runs(layout: Layout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The runs that show both conditions, with their slots for a and for b."""
    n_a = np.isin(layout.roles[0], (TRAIN_A, TEST_A)).sum()
    runs, a, b = np.intersect1d(layout.runs[:n_a], layout.runs[n_a:], return_indices=True)
    return runs, a, n_a + b


def _slot_orders(layout: Layout, exchanges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct orders of the slots, int[order, slot], and which of them each labelling is."""
    runs, a, b = _shared_runs(layout)
    exchanged = exchanges[:, runs]
    if 2 * len(runs) == len(layout.runs):
        # Exchanging the labels in every run changes no accuracy.
        exchanged = exchanged ^ exchanged[:, :1]
    orders = np.tile(np.arange(len(layout.runs), dtype=np.int16), (len(exchanges), 1))
    orders[:, a], orders[:, b] = np.where(exchanged, b, a), np.where(exchanged, a, b)
    distinct, order_of = np.unique(orders, axis=0, return_inverse=True)
    return distinct, order_of.ravel()
