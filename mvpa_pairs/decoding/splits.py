"""Divisions of the runs into those that train a classifier and those that test it."""

from collections.abc import Callable
from itertools import combinations, product
from math import comb, prod

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.errors import InputError, NotEstimable, require_whole
from mvpa_pairs.limits import MAX_RUNS, MAX_SPLITS, refuse_over

Splits = np.ndarray
"""bool[split, run]; True marks a training run."""

LEAVE_ONE_RUN_OUT = "leave-one-run-out"

# Where some halves would miss a condition, this many candidates are tried for each split that is asked for.
_CANDIDATES_PER_SPLIT, _MAX_CANDIDATES = 20, 3 * MAX_SPLITS


def split_halves(n_runs: int, n_splits: int = 100, seed: int = 0) -> Splits:
    """Distinct random halves of the runs. An odd run goes to training.

    Parameters
    ----------
    n_runs : int
        The number of runs.
    n_splits : int
        The number of halves. If there are no more than this, each is used once.
    seed : int
        Chooses the halves.

    Returns
    -------
    ndarray of bool [split, run]
        True marks a training run.

    Examples
    --------
    >>> mp.split_halves(4).shape
    (6, 4)
    """
    require_whole("n_runs", n_runs, 1)
    refuse_over(MAX_RUNS, n_runs, "runs")
    return splits_for(np.ones((n_runs, 1), dtype=bool), n_splits, seed)


def splits_for(shown: ArrayLike, n_splits: int = 100, seed: int = 0) -> Splits:
    """Like `split_halves`, for runs that differ in their conditions.

    Each set of like runs is halved on its own, so that every condition is in both halves.

    Parameters
    ----------
    shown : array of bool [run, condition]
        Which runs showed which conditions: `patterns.shown`.
    n_splits, seed
        As for `split_halves`.

    Returns
    -------
    ndarray of bool [split, run]
        True marks a training run.

    Examples
    --------
    >>> table = mp.decode(patterns, splits=mp.splits_for(patterns.shown, n_splits=20))
    """
    require_whole("n_splits", n_splits, 1)
    require_whole("seed", seed, 0)
    refuse_over(MAX_SPLITS, n_splits, "splits")
    shown = _checked_shown(shown)

    sets = _sets_of_like_runs(shown)
    # A condition that two like runs show is in both halves of any split; one that a single run shows never is.
    is_safe = np.any([shown[runs].all(axis=0) for runs in sets if len(runs) > 1], axis=0)
    at_risk = shown[:, ~is_safe & (shown.sum(axis=0) > 1)].astype(np.float32)
    n_candidates = min(n_splits * _CANDIDATES_PER_SPLIT, _MAX_CANDIDATES) if at_risk.size else n_splits
    halves = _distinct_halves(sets, n_candidates, np.random.default_rng(seed))
    complete = (halves @ at_risk).all(axis=1) & (~halves @ at_risk).all(axis=1)
    return (halves[complete] if complete.any() else halves)[:n_splits]


def leave_one_run_out(shown: ArrayLike) -> Splits:
    """A split for each run, which tests on that run and trains on all others.

    The decoding functions also take these as `splits="leave-one-run-out"`.

    Parameters
    ----------
    shown : array of bool [run, condition]
        Which runs showed which conditions: `patterns.shown`. If two conditions never share a run, as when singles and
        pairs have runs of their own, no one run can test them. Each split then leaves out one run of each kind.

    Returns
    -------
    ndarray of bool [split, run]
        True marks a training run.

    Examples
    --------
    >>> table = mp.decode(patterns, splits=mp.leave_one_run_out(patterns.shown))
    """
    shown = _checked_shown(shown)
    together = shown.T.astype(np.float32) @ shown.astype(np.float32)
    kinds = [list(range(len(shown)))] if together.all() else _kinds_of_run(shown)
    splits = np.ones((max(map(len, kinds)), len(shown)), dtype=bool)
    for runs in kinds:
        splits[np.arange(len(runs)), runs] = False
    return splits


def splits_of_test_runs(tested: np.ndarray, shown: np.ndarray, divide: Callable[[np.ndarray], Splits]) -> Splits:
    """`divide` the rows of `shown` whose runs hold any of `tested[run, condition]`. All other runs always train."""
    can_test = tested.any(axis=1)
    own = np.array([[False]]) if can_test.sum() == 1 < len(shown) else divide(shown[can_test])
    splits = np.ones((len(own), len(shown)), dtype=bool)
    splits[:, can_test] = own
    return splits


def averages_test_runs(splits: Splits, shown: np.ndarray) -> bool:
    """Whether some test pattern is a mean over several runs, which makes it easier to classify than one run's."""
    return bool((~splits @ shown.astype(np.float32) > 1).any())


def checked_splits(splits: ArrayLike | None, shown: np.ndarray) -> Splits:
    """`splits` as bool[split, run]. None stands for `splits_for(shown)`."""
    if splits is None:
        return splits_for(shown)
    if isinstance(splits, str):
        if splits != LEAVE_ONE_RUN_OUT:
            raise InputError(f"splits is {splits!r}.", fix=f'Give "{LEAVE_ONE_RUN_OUT}", or bool[split, run].')
        return leave_one_run_out(shown)
    table = _boolean_table(splits, "splits", "[split, run]")
    refuse_over(MAX_SPLITS, len(table), "splits")
    if table.shape[1] != len(shown):
        raise InputError(
            f"The splits are for {table.shape[1]} runs, but the patterns have {len(shown)}.",
            fix="Give bool[split, run], such as split_halves(patterns.n_runs).",
        )
    if (one_sided := table.all(axis=1) | ~table.any(axis=1)).any():
        raise InputError(
            f"splits[{one_sided.argmax()}] puts every run on one side.",
            fix="Mark training runs True and test runs False, with at least one of each.",
        )
    return table


def _checked_shown(shown: ArrayLike) -> np.ndarray:
    table = _boolean_table(shown, "shown", "[run, condition]")
    if len(table) < 2:
        raise NotEstimable("Decoding needs at least two runs, one to train on and one to test on.")
    return table


def _boolean_table(values: ArrayLike, name: str, axes: str) -> np.ndarray:
    refusal = InputError(f"{name} must be a table of True and False, {axes}, that is not empty.")
    try:
        table = np.atleast_2d(np.asarray(values))
    except ValueError:
        raise refusal from None
    if table.ndim != 2 or table.size == 0 or table.dtype.kind not in "biuf" or (table != table.astype(bool)).any():
        raise refusal
    return table.astype(bool)


def _sets_of_like_runs(shown: np.ndarray) -> list[list[int]]:
    """Runs that are like no other form one set: on their own, each would be an odd run and never be tested."""
    by_conditions: dict[bytes, list[int]] = {}
    for run, conditions in enumerate(shown):
        by_conditions.setdefault(conditions.tobytes(), []).append(run)
    sets = [runs for runs in by_conditions.values() if len(runs) > 1]
    lone = [runs[0] for runs in by_conditions.values() if len(runs) == 1]
    return [*sets, lone] if lone else sets


def _kinds_of_run(shown: np.ndarray) -> list[list[int]]:
    """Sets of like runs, where a run that was cut short is like the fullest run that has all its conditions."""
    lacks = shown.astype(np.float32) @ ~shown.T
    fullest = np.where(lacks == 0, shown.sum(axis=1), -1).argmax(axis=1)
    return _sets_of_like_runs(shown[fullest])


def _distinct_halves(sets: list[list[int]], count: int, rng: np.random.Generator) -> Splits:
    """Up to `count` ways of halving every set, in random order."""
    n_runs = sum(map(len, sets))
    n_training = [(len(runs) + 1) // 2 for runs in sets]
    if prod(map(comb, map(len, sets), n_training)) <= 2 * count:
        choices = product(*map(combinations, sets, n_training))
        training_runs = np.array([[run for part in choice for run in part] for choice in choices])
        every_half = np.zeros((len(training_runs), n_runs), dtype=bool)
        np.put_along_axis(every_half, training_runs, True, axis=1)
        return rng.permutation(every_half)[:count]

    found: dict[bytes, np.ndarray] = {}
    while len(found) < count:
        drawn = np.empty((count, n_runs), dtype=bool)
        for runs, n in zip(sets, n_training, strict=True):
            drawn[:, runs] = rng.permuted(np.tile(np.arange(len(runs)) < n, (count, 1)), axis=1)
        found |= {half.tobytes(): half for half in drawn}
    return np.array(list(found.values())[:count])
