"""The solver's float32 stages: takes WIDTH contrasts at a time through each split, and queues the hard problems."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from mvpa_pairs.compute import kernel
from mvpa_pairs.decoding._solver.batches import n_tests
from mvpa_pairs.decoding._solver.descent import FIRST_ROUND, LATER_ROUND, take_round
from mvpa_pairs.decoding._solver.interior_point import Barriers, empty_barriers, follow_path
from mvpa_pairs.decoding._solver.lane_problem import BLOCK, LaneProblem, empty_problem, inlined, is_settled, tests_of
from mvpa_pairs.decoding._solver.lanes import WIDTH, every, load, store, where
from mvpa_pairs.decoding._solver.loading import (
    LaneContrasts,
    SortedSplits,
    empty_contrasts,
    keep_solution,
    load_contrasts,
    pose,
    sorted_splits,
)
from mvpa_pairs.decoding._solver.newton import System, empty_system, find_wanted

# The rounds of descent that a slow problem gets. With many patterns, those after the first seldom settle it.
_MOST_PATTERNS, _ROUNDS_FOR_FEW, _ROUNDS_FOR_MANY = 48, 7, 1
# With many patterns, a contrast goes straight to the interior point if descent left all of its first splits open.
_TRIAL_SPLITS = 8
_FREE = -1


class _Queue(NamedTuple):
    """Open problems wait here until they fill a vector, so that no lane idles beside them."""

    problem: LaneProblem
    places: np.ndarray
    """int[lane]: where its decisions belong, or _FREE."""
    rounds: np.ndarray
    """int[lane]: how many it has had here."""


def solve_most(grams: np.ndarray, rows: np.ndarray, roles: np.ndarray, tolerance: float) -> np.ndarray:
    """float32[gram, contrast, split, test]: the decisions. The first is NaN where float32 leaves a sign in doubt."""
    fills_lanes = len(grams) * len(rows) > WIDTH // 4
    return (_by_contrast if fills_lanes else _by_split)(grams, rows, roles, tolerance)


def _by_split(grams: np.ndarray, rows: np.ndarray, roles: np.ndarray, tolerance: float) -> np.ndarray:
    """Gives each split a lane. With their slots sorted by role, splits of one size are contrasts that share a split."""
    decisions = np.zeros((len(grams), len(rows), len(roles), n_tests(roles)), np.float32)
    slots, sorted_roles = np.argsort(roles, axis=1), np.sort(roles, axis=1)
    by_size = defaultdict(list)
    for split, its_roles in enumerate(sorted_roles):
        by_size[its_roles.tobytes()].append(split)
    for alike in by_size.values():
        as_contrasts = rows.take(slots[alike], axis=1).reshape(-1, rows.shape[1])
        found = _by_contrast(grams, as_contrasts, sorted_roles[alike[:1]], tolerance)
        decisions[:, :, alike, : found.shape[3]] = found.reshape(len(grams), len(rows), len(alike), -1)
    return decisions


def _by_contrast(grams: np.ndarray, rows: np.ndarray, roles: np.ndarray, tolerance: float) -> np.ndarray:
    splits, tests = sorted_splits(roles), n_tests(roles)
    n = BLOCK * math.ceil(splits.ends[:, 0].max() / BLOCK)
    slow, hard = (_Queue(empty_problem(n, tests), np.full(WIDTH, _FREE), np.zeros(WIDTH, int)) for _ in range(2))
    loaded, problem = empty_contrasts(splits), empty_problem(n, tests)
    decisions = np.empty((len(grams) * len(rows) * len(roles), tests), np.float32)
    _solve_all(
        grams, rows, splits, loaded, problem, slow, hard, empty_system(n), empty_barriers(n), tolerance, decisions
    )
    return decisions.reshape(len(grams), len(rows), len(roles), tests)


@kernel(_nrt=False, error_model="numpy")
def _solve_all(
    grams: np.ndarray,
    rows: np.ndarray,
    splits: SortedSplits,
    loaded: LaneContrasts,
    problem: LaneProblem,
    slow: _Queue,
    hard: _Queue,
    system: System,
    barriers: Barriers,
    tolerance: float,
    decisions: np.ndarray,
) -> None:
    """A problem that two rounds leave open goes on to `slow`, for more of them, and from there to `hard`."""
    # numba optimises a function anew in each caller, so the long ones are all called from here.
    n_tasks, n_splits = len(grams) * len(rows), len(splits.roles)
    # Worked out here, so that the compiler knows it for a multiple of BLOCK.
    n = len(problem.label) // (WIDTH * BLOCK) * BLOCK
    for first in range(0, n_tasks, WIDTH):
        load_contrasts(loaded, grams, rows, first, splits.centre)
        for split in range(n_splits):
            pose(problem, n, loaded, splits, split)
            is_past_trial = n > _MOST_PATTERNS and split >= _TRIAL_SPLITS
            if not (is_past_trial and every(load(loaded.n_settled, 0) < 1.0)):
                find_wanted(problem, n)
                for attempt in range(2):
                    if take_round(problem, system, n, LATER_ROUND if attempt else FIRST_ROUND, tolerance):
                        break
                keep_solution(problem, loaded, splits, split)
            if split < _TRIAL_SPLITS:
                store(loaded.n_settled, 0, load(loaded.n_settled, 0) + where(is_settled(problem), 1.0, 0.0))
            for lane in range(min(WIDTH, n_tasks - first)):
                place = (first + lane) * n_splits + split
                is_last = place == len(decisions) - 1
                _report(problem, lane, decisions, place)
                # Even if its neighbours' rounds settled it, since no result may depend on them.
                is_hard = is_past_trial and loaded.n_settled[lane] == 0
                if is_hard or np.isnan(problem.decisions[lane]):
                    _join(hard if is_hard else slow, problem, lane, n, place)
                elif not is_last:
                    continue
                while True:
                    _pass_on(slow, hard, n)
                    n_slow, n_hard = _n_waiting(slow.places), _n_waiting(hard.places)
                    if n_hard == WIDTH or (is_last and n_hard and not n_slow):
                        _open(hard, n)
                        follow_path(hard.problem, barriers, system, n, tolerance)
                        _release(hard, decisions, True)
                    elif n_slow == WIDTH or (is_last and n_slow):
                        _open(slow, n)
                        take_round(slow.problem, system, n, LATER_ROUND, tolerance)
                        _release(slow, decisions, False)
                    else:
                        break


@inlined
def _release(queue: _Queue, decisions: np.ndarray, is_final: bool) -> None:
    """Counts a round, and frees the lanes that it settled, or all if it was their last chance."""
    for lane in range(WIDTH):
        queue.rounds[lane] += 1
        if queue.places[lane] != _FREE and (is_final or not np.isnan(queue.problem.decisions[lane])):
            _report(queue.problem, lane, decisions, queue.places[lane])
            queue.places[lane] = _FREE


@inlined
def _pass_on(slow: _Queue, hard: _Queue, n: int) -> None:
    """Moves the problems that descent gives up on, as far as there is room for them."""
    most_rounds = _ROUNDS_FOR_FEW if n <= _MOST_PATTERNS else _ROUNDS_FOR_MANY
    for lane in range(WIDTH):
        if slow.rounds[lane] == most_rounds and slow.places[lane] != _FREE and _n_waiting(hard.places) < WIDTH:
            _join(hard, slow.problem, lane, n, slow.places[lane])
            slow.places[lane] = _FREE


@inlined
def _n_waiting(places: np.ndarray) -> int:
    count = 0
    for lane in range(WIDTH):
        count += places[lane] != _FREE
    return count


@inlined
def _open(queue: _Queue, n: int) -> None:
    """Completes the products of the problems that have joined. A free lane counts as settled, so none waits for it."""
    for i in range(n):
        for j in range(i):
            store(queue.problem.products, j * n + i, load(queue.problem.products, i * n + j))
    for lane in range(WIDTH):
        queue.problem.decisions[lane] = 1.0 if queue.places[lane] == _FREE else np.nan


@inlined
def _report(problem: LaneProblem, lane: int, decisions: np.ndarray, place: int) -> None:
    for test in range(tests_of(problem)):
        decisions[np.uintp(place), test] = problem.decisions[np.uintp(test * WIDTH + lane)]


@inlined
def _join(queue: _Queue, source: LaneProblem, lane: int, n: int, place: int) -> None:
    """Copies a problem into a free lane of the queue, with only the lower half of its products."""
    target, free = queue.problem, 0
    while queue.places[free] != _FREE:
        free += 1
    queue.places[free], queue.rounds[free] = place, 0
    target.penalty[free], target.bias[free] = source.penalty[lane], source.bias[lane]
    for at in range(0, len(source.with_tests), WIDTH):
        target.with_tests[np.uintp(at + free)] = source.with_tests[np.uintp(at + lane)]
    for i in range(n):
        old, new = np.uintp(i * WIDTH + lane), np.uintp(i * WIDTH + free)
        target.label[new], target.coefficient[new] = source.label[old], source.coefficient[old]
        target.wanted[new] = source.wanted[old]
        for block in range(i * n, i * n + i + 1, BLOCK):
            for at in range(block * WIDTH, (block + BLOCK) * WIDTH, WIDTH):
                target.products[np.uintp(at + free)] = source.products[np.uintp(at + lane)]
