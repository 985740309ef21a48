"""Loads a contrast into each lane, and poses each of their splits as a problem."""

from typing import NamedTuple

import numpy as np

from mvpa_pairs.decoding._solver.batches import FIRST_TEST, TRAIN_A, n_tests, n_trainable
from mvpa_pairs.decoding._solver.lane_problem import BLOCK, LaneProblem, inlined
from mvpa_pairs.decoding._solver.lanes import WIDTH, aligned_zeros, fill, load, store
from mvpa_pairs.decoding.arguments import cached_by_value

# The penalty on sum(c) is about what one pattern adds to the products, and never so small that the bias crawls.
_PENALTY_PER_SPREAD, _LEAST_PENALTY = 4.0, 0.2
# The weight of the latest split in the running mean of a slot's coefficient.
_RECENCY = 0.3


class SortedSplits(NamedTuple):
    roles: np.ndarray
    """int16[split, slot]"""
    slots: np.ndarray
    """int[split, slot]: the slots trained on, and then those of each test pattern."""
    ends: np.ndarray
    """int[split, 1 + test]: where each of those parts ends."""
    centre: np.ndarray
    """[trainable slot]: the weights that average the patterns that are trained on."""


class LaneContrasts(NamedTuple):
    """The contrast that each lane is working on."""

    gram: np.ndarray
    """[slot × trainable slot] vectors: the centred products, plus the penalty."""
    penalty: np.ndarray
    """One vector."""
    guess: np.ndarray
    """[slot] vectors: a running mean of the slot's coefficient in earlier splits, from which the next one starts."""
    n_settled: np.ndarray
    """One vector: how many of its first splits descent settled at once."""
    means: np.ndarray
    """float64[slot]: room for each slot's product with the centre."""


@cached_by_value
def sorted_splits(roles: np.ndarray) -> SortedSplits:
    is_trained, n_parts = np.abs(roles) == TRAIN_A, 1 + n_tests(roles)
    parts = np.where(roles >= FIRST_TEST, roles - FIRST_TEST + 1, np.where(is_trained, 0, n_parts))
    ends = np.column_stack([(parts <= part).sum(axis=1) for part in range(n_parts)])
    trained = is_trained.any(axis=0)[: n_trainable(roles)]
    return SortedSplits(roles, np.argsort(parts, axis=1, kind="stable"), ends, trained / trained.sum())


def empty_contrasts(splits: SortedSplits) -> LaneContrasts:
    n_slots, n_first = splits.slots.shape[1], len(splits.centre)
    gram, penalty, guess, n_settled = aligned_zeros(n_slots * n_first, 1, n_first, 1)
    return LaneContrasts(gram, penalty, guess, n_settled, np.empty(n_slots))


@inlined
def load_contrasts(loaded: LaneContrasts, grams: np.ndarray, rows: np.ndarray, first: int, centre: np.ndarray) -> None:
    """Gives the lanes the pairs of gram and contrast from number `first` on. Spare lanes repeat the last pair."""
    for lane in range(WIDTH):
        gram, contrast = divmod(min(first + lane, len(grams) * len(rows) - 1), len(rows))
        _fill_lower_half(loaded, lane, grams[gram], rows[contrast], centre)
    n = len(centre)
    store(loaded.n_settled, 0, 0.0)
    for i in range(n):
        store(loaded.guess, i, 0.0)
        for j in range(i):
            store(loaded.gram, j * n + i, load(loaded.gram, i * n + j))


@inlined
def _fill_lower_half(loaded: LaneContrasts, lane: int, gram: np.ndarray, rows: np.ndarray, centre: np.ndarray) -> None:
    """Copies one contrast's products, plus the penalty, into a lane.

    They are centred while still in float64. That changes no decision, and keeps what all patterns share from
    swamping their differences.
    """
    n, means = len(centre), loaded.means
    grand_mean = spread = 0.0
    for i in range(len(rows)):
        mean = 0.0
        for j in range(n):
            # Unsigned, an index needs no check for being negative.
            mean += centre[j] * gram[np.uintp(rows[i]), np.uintp(rows[j])]
        means[i] = mean
    for i in range(n):
        grand_mean += centre[i] * means[i]
        spread += centre[i] * (gram[rows[i], rows[i]] - means[i])
    loaded.penalty[lane] = penalty = _PENALTY_PER_SPREAD * spread / n + _LEAST_PENALTY
    for i in range(len(rows)):
        shift = grand_mean - means[i] + penalty
        for j in range(min(i + 1, n)):
            product = gram[np.uintp(rows[i]), np.uintp(rows[j])]
            loaded.gram[np.uintp((i * n + j) * WIDTH + lane)] = product - means[j] + shift


@inlined
def pose(problem: LaneProblem, n: int, loaded: LaneContrasts, splits: SortedSplits, split: int) -> None:
    """Sets `problem` to one split."""
    slots, ends = splits.slots[split], splits.ends[split]
    n_train, stride = ends[0], len(splits.centre)
    store(problem.penalty, 0, load(loaded.penalty, 0))
    store(problem.bias, 0, 0.0)
    store(problem.decisions, 0, np.nan)
    for i in range(n):
        slot = slots[min(i, n_train - 1)]
        row = slot * stride
        for j in range(i + 1):
            product = load(loaded.gram, row + slots[np.uintp(min(j, n_train - 1))])
            store(problem.products, i * n + j, product)
            store(problem.products, j * n + i, product)
        store(problem.label, i, float(splits.roles[split, slot]) if i < n_train else 0.0)
        store(problem.coefficient, i, load(loaded.guess, slot) if i < n_train else fill(0.0))
    for test in range(len(ends) - 1):
        start, end = ends[test], ends[test + 1]
        for i in range(0, n, BLOCK):
            first, second = slots[min(i, n_train - 1)], slots[min(i + 1, n_train - 1)]
            third, fourth = slots[min(i + 2, n_train - 1)], slots[min(i + 3, n_train - 1)]
            a = b = c = d = fill(0.0)
            for j in range(start, end):
                row = slots[np.uintp(j)] * stride
                a += load(loaded.gram, row + first)
                b += load(loaded.gram, row + second)
                c += load(loaded.gram, row + third)
                d += load(loaded.gram, row + fourth)
            at, share = test * n + i, 1 / max(end - start, 1)
            store(problem.with_tests, at, a * share)
            store(problem.with_tests, at + 1, b * share)
            store(problem.with_tests, at + 2, c * share)
            store(problem.with_tests, at + 3, d * share)


@inlined
def keep_solution(problem: LaneProblem, loaded: LaneContrasts, splits: SortedSplits, split: int) -> None:
    """Moves the guess towards this split's solution. A slot keeps its label, so the guess stays within its bounds."""
    for i in range(splits.ends[split, 0]):
        slot = splits.slots[split, i]
        guess = load(loaded.guess, slot)
        store(loaded.guess, slot, guess + _RECENCY * (load(problem.solution, i) - guess))
