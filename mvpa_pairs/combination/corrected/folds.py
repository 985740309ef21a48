"""Independent measurements of every condition, from runs that may each hold different ones."""

from collections.abc import Sequence
from functools import cache
from itertools import chain, combinations

import numpy as np

from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.patterns import Patterns


def fold_means(patterns: Patterns, conditions: Sequence[str], fewest: int, most: int) -> np.ndarray:
    """[fold, condition, voxel]: means over disjoint sets of runs, each of which shows all the conditions."""
    columns = patterns.index(conditions)
    shown = patterns.shown[:, columns]
    times_shown = shown.sum(axis=0)
    if times_shown.min() < fewest:
        raise NotEstimable(
            f"Telling signal from noise takes at least {fewest} runs of each condition, "
            f"but {conditions[times_shown.argmin()]!r} is in {times_shown.min()}."
        )
    folds = covering_folds(shown, most)
    if len(folds) < fewest:
        raise NotEstimable(f"The runs cannot be divided into {fewest} sets that each show every condition.")
    return mean_of_folds(patterns.values, columns, shown, folds)


def mean_of_folds(
    values: np.ndarray, columns: np.ndarray, shown: np.ndarray, folds: Sequence[Sequence[int]]
) -> np.ndarray:
    """[fold, column, voxel]: the mean of `values[run, condition, voxel]` over each fold's runs, where `shown`."""
    counts = np.zeros((len(columns), len(folds), len(shown)))
    for fold, runs in enumerate(folds):
        counts[:, fold, runs] = 1
    by_column = np.where(shown.T[:, :, None], values.swapaxes(0, 1)[columns], 0)
    return np.ascontiguousarray((_shares(counts * shown.T[:, None], 2) @ by_column).swapaxes(0, 1))


def covering_folds(shown: np.ndarray, most: int) -> list[list[int]]:
    """The runs of as many folds as can each show every condition of `shown[run, condition]`, up to `most`."""
    if shown.all():
        n_folds = max(min(most, len(shown)), 1)
        return [list(range(fold, len(shown), n_folds)) for fold in range(n_folds)]
    for n_folds in range(min(most, shown.sum(axis=0).min()), 1, -1):
        folds = _deal_runs(shown, n_folds)
        if all(shown[runs].any(axis=0).all() for runs in folds):
            return folds
    return [list(range(len(shown)))]


def _deal_runs(shown: np.ndarray, n_folds: int) -> list[list[int]]:
    """Give each run, the fullest first, to the fold that lacks its conditions the most."""
    folds: list[list[int]] = [[] for _ in range(n_folds)]
    counts = np.zeros((n_folds, shown.shape[1]), dtype=int)
    for run in np.argsort(-shown.sum(axis=1), kind="stable"):
        held = counts[:, shown[run]]
        fold = np.lexsort((held.sum(axis=1), (held > 0).sum(axis=1)))[0]
        folds[fold].append(int(run))
        counts[fold] += shown[run]
    return folds


class RunFolds:
    """How the runs serve the rule's `singles` and `pairs`.

    Runs that are mostly of singles may have another gain than those of pairs. If the pairs' runs show every single
    often enough, the others are not used. If not, the two kinds are `separate`: singles are taken from one kind, pairs
    from the other, and the conditions that both kinds share are left to compare their gains.
    """

    FEWEST_TO_STAND_ALONE = 4
    FOLD_COUNTS = (6, 7, 8)
    MANY_PAIRS = 30
    """Time grows with the square of the folds, so more pairs than this get the fewest."""

    def __init__(self, patterns: Patterns, singles: Sequence[str], pairs: Sequence[str]) -> None:
        self.columns = patterns.index([*singles, *pairs])
        self.used = patterns.shown[:, self.columns]
        """bool[run, single or pair]"""
        of_singles, of_pairs = self.used[:, : len(singles)], self.used[:, len(singles) :]
        self.of_singles = of_singles.mean(axis=1) > 2 * of_pairs.mean(axis=1)
        self.of_pairs = ~self.of_singles & of_pairs.any(axis=1)
        self.separate = False
        if self.of_singles.any() and of_pairs[self.of_pairs].any(axis=0).all():
            among_singles, among_pairs = (
                of_singles[runs].sum(axis=0).min() for runs in (self.of_singles, self.of_pairs)
            )
            if among_pairs >= min(self.FEWEST_TO_STAND_ALONE, max(among_singles, 1)):
                self.used[self.of_singles] = False
            elif among_singles:
                self.separate = True
                of_singles[~self.of_singles] = of_pairs[self.of_singles] = False
        n_times = int(self.used.sum(axis=0).min())
        self.folds = covering_folds(
            self.used, self.FOLD_COUNTS[0] if len(pairs) > self.MANY_PAIRS else self._most_even_count(n_times)
        )

    @property
    def fold_of_run(self) -> np.ndarray:
        places = np.zeros(len(self.used), int)
        for fold, members in enumerate(self.folds):
            places[members] = fold
        return places

    def within_folds(self, most: int) -> tuple[list[list[int]], np.ndarray]:
        """Each fold's runs in at most so many parts, and contrasts[row, part] of those that are as noisy as a fold."""
        by_fold = [
            [[fold[run] for run in part] for part in covering_folds(self.used[fold], most)] for fold in self.folds
        ]
        parts, fold_of_part = list(chain(*by_fold)), np.repeat(range(len(by_fold)), list(map(len, by_fold)))
        return parts, np.vstack(
            [
                contrasts(len(own)) @ np.eye(len(parts))[fold_of_part == fold] / np.sqrt(len(own))
                for fold, own in enumerate(by_fold)
            ]
        )

    def _most_even_count(self, n_times: int) -> int:
        """Folds count alike, so runs are wasted unless the folds are of one size."""
        if n_times <= self.FOLD_COUNTS[-1]:
            return n_times
        return min(self.FOLD_COUNTS[::-1], key=lambda n: round(np.mean(1 / np.bincount(np.arange(n_times) % n)) / n, 9))


FEWEST_TO_HOLD_OUT_TWO = 3
"""The asymmetry and the jackknife both take two folds that are held out, and one that trains."""


class FoldSets:
    """Every way to hold out two folds and train on the others, and what each way counts in each replicate.

    Replicate 0 has all folds, and replicate 1 + f of the `jackknife` lacks fold f. Of two folds only one is held out,
    and the one fold of noise-free values serves both ends.
    """

    def __init__(self, n_folds: int, jackknife: bool) -> None:
        self.n_held = 2 if n_folds >= FEWEST_TO_HOLD_OUT_TWO else 1
        few = [(fold, n_folds - 1 - fold) for fold in range(n_folds)]
        self.twos = np.array(list(combinations(range(n_folds), 2)) if self.n_held == 2 else few)
        """int[set, 2]: two independent folds, of which the first `n_held` are held out."""
        self.held = np.eye(n_folds)[self.twos[:, : self.n_held]].mean(axis=1)
        self.training = _shares((self.held == 0) | (n_folds == 1), 1)
        """Both are [set, fold], and take a mean."""
        self.n_training = max(n_folds - self.n_held, 1)
        self.among_training = np.array([contrasts(self.n_training) @ np.eye(n_folds)[own > 0] for own in self.training])
        """[set, row, fold]: the `contrasts` of the training folds."""

        lacking = np.arange(-1, n_folds if jackknife and self.n_held == 2 else 0)
        self.kept = lacking[:, None] != np.arange(n_folds)
        """bool[replicate, fold]"""
        whole = self.kept[:, self.twos].all(axis=2)
        self.of_sets = _shares(whole, 1)
        """[replicate, set]: for the product of a set's two folds."""
        self.with_training = _shares(whole[:, :, None] * self.kept[:, None] * self.training, (1, 2))
        """[replicate, set, fold]: for the product of both with a training fold."""
        apart = (self.held @ self.held.T == 0) | (self.n_held == 1)
        self.apart = _shares(whole[:, :, None] * whole[:, None] * apart, (1, 2))
        """[replicate, set, set]: for the product of two sets."""
        partners = self.twos[:, ::-1][:, : self.n_held]
        self.of_held = _shares((partners == lacking[:, None, None]) | (lacking < 0)[:, None, None], (1, 2))
        """[replicate, set, held-out fold]: for its product with the set's instruments. Where its partner is the fold
        that a replicate lacks, neither side has seen that fold, so the jackknife needs no instruments of its own."""


fold_sets = cache(FoldSets)


@cache
def contrasts(n: int) -> np.ndarray:
    """[n − 1, n]: orthonormal contrasts. Unlike residuals from the mean, those of independent noise are independent."""
    from scipy.linalg import helmert

    return helmert(n)


def _shares(counts: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    total = counts.sum(axis=axis, keepdims=True)
    return counts / np.where(total > 0, total, 1)
