"""Mehrotra's (1992) interior-point method in the lanes: about ten Newton steps, however hard the problem is.

Each coefficient has two bounds: bound i is its floor and bound n + i its ceiling. Each bound has the `room` that is
left to it, and the `force` with which it pushes back. Both stay positive while their product is driven to zero.
"""

from typing import NamedTuple

import numpy as np

from mvpa_pairs.decoding._solver.lane_problem import LaneProblem, bounds, inlined, scale_of, settle
from mvpa_pairs.decoding._solver.lanes import Vector, aligned_zeros, every, fill, load, minimum, store, where
from mvpa_pairs.decoding._solver.newton import System, factorise, find_wanted, solve

_MAX_STEPS = 30
# Relative to the patterns' squared length. It keeps a step finite for duplicate patterns or few voxels.
_RIDGE = 1e-6
# A step goes this share of the way to the nearest bound.
_REACH = 0.995
# Below this mean of room × force, relative to 1 / the patterns' squared length, float32 has nothing more to give.
_LEAST_GAP = 1e-10
# The first alphas, relative to the patterns' number over their squared length, and the first force at alpha = 0.
_FIRST_ALPHA, _FIRST_FORCE = 0.25, 0.5


class Barriers(NamedTuple):
    """Arrays of vectors, one for each bound."""

    room: np.ndarray
    force: np.ndarray
    room_step: np.ndarray
    force_step: np.ndarray


def empty_barriers(n: int) -> Barriers:
    return Barriers(*aligned_zeros(*[2 * n] * len(Barriers._fields)))


@inlined
def follow_path(problem: LaneProblem, barriers: Barriers, system: System, n: int, tolerance: float) -> None:
    """Fills in the NaN in `problem.decisions`, except where float32 is too coarse."""
    scale = scale_of(problem, n)
    gap = _start(problem, barriers, n, scale)
    bias = fill(0.0)
    for _ in range(_MAX_STEPS):
        total = _set_coefficients(problem, barriers, n, fill(np.inf))
        for i in range(n):
            stiffness = load(barriers.force, i) / load(barriers.room, i) + load(barriers.force, n + i) / load(
                barriers.room, n + i
            )
            store(system.stiffness, i, where(abs(load(problem.label, i)) > 0.0, stiffness + _RIDGE * scale, np.inf))
        factorise(system, problem.products, n)
        # The first pass predicts how far the gap can fall. The second aims at that, and corrects for curvature.
        target = bias_step = length = new_gap = fill(0.0)
        for correction in range(2):
            bias_step = _direction(problem, barriers, system, n, bias, total, target, float(correction))
            length, new_gap = _step_length(barriers, n)
            target = new_gap * (new_gap / gap) * (new_gap / gap)
        # A lane that has reached the end stands still, so that it gains nothing by waiting for others.
        length = where(gap * scale > _LEAST_GAP, length, 0.0)
        gap = where(gap * scale > _LEAST_GAP, new_gap, gap)
        bias += length * bias_step
        for k in range(2 * n):
            store(barriers.room, k, load(barriers.room, k) + length * load(barriers.room_step, k))
            store(barriers.force, k, load(barriers.force, k) + length * load(barriers.force_step, k))
        _set_coefficients(problem, barriers, n, scale)
        if every(settle(problem, n, scale, tolerance) | (gap * scale < _LEAST_GAP)):
            break


@inlined
def _start(problem: LaneProblem, barriers: Barriers, n: int, scale: Vector) -> Vector:
    """Starts from equal alphas, and the same room × force at every bound, which it returns."""
    alpha = minimum(_FIRST_ALPHA * n / scale, 0.5)
    gap = _FIRST_FORCE * alpha
    for k in range(2 * n):
        is_near = load(problem.label, k % n) * (1.0 if k < n else -1.0) > 0.0
        room = where(is_near, alpha, 1.0 - alpha)
        store(barriers.room, k, room)
        store(barriers.force, k, gap / room)
        store(barriers.room_step, k, 0.0)
        store(barriers.force_step, k, 0.0)
    return gap


@inlined
def _set_coefficients(problem: LaneProblem, barriers: Barriers, n: int, stiffness: Vector) -> Vector:
    """Sets `coefficient` and `wanted`, and returns sum(c). A bound whose force is over room × `stiffness` is taken."""
    for i in range(n):
        label, (floor, ceiling) = load(problem.label, i), bounds(problem, i)
        below, above = load(barriers.room, i), load(barriers.room, n + i)
        value = label * where(label > 0.0, below, above)
        value = where(load(barriers.force, i) > below * stiffness, floor, value)
        value = where(load(barriers.force, n + i) > above * stiffness, ceiling, value)
        store(problem.coefficient, i, value)
    return find_wanted(problem, n)


@inlined
def _direction(
    problem: LaneProblem,
    barriers: Barriers,
    system: System,
    n: int,
    bias: Vector,
    total: Vector,
    target: Vector,
    correction: float,
) -> Vector:
    """Sets the Newton step towards room × force = `target` and sum(c) = 0, and returns that of the bias."""
    room_step, force_step = barriers.room_step, barriers.force_step
    for k in range(2 * n):
        store(force_step, k, (target - correction * load(room_step, k) * load(force_step, k)) / load(barriers.room, k))
    for i in range(n):
        store(system.step, i, load(problem.wanted, i) - bias + load(force_step, i) - load(force_step, n + i))
    bias_step = solve(system, n, total)
    for k in range(2 * n):
        step = load(system.step, k) if k < n else 0.0 - load(system.step, k - n)
        store(room_step, k, step)
        store(force_step, k, load(force_step, k) - load(barriers.force, k) * (1.0 + step / load(barriers.room, k)))
    return bias_step


@inlined
def _step_length(barriers: Barriers, n: int) -> tuple[Vector, Vector]:
    """The share of the step that keeps every room and force positive, and the mean of their product after it."""
    steepest = fill(-_REACH)
    for k in range(2 * n):
        fall = minimum(
            load(barriers.room_step, k) / load(barriers.room, k), load(barriers.force_step, k) / load(barriers.force, k)
        )
        steepest = minimum(fall, steepest)
    length, gap = -_REACH / steepest, fill(0.0)
    for k in range(2 * n):
        room = load(barriers.room, k) + length * load(barriers.room_step, k)
        gap += room * (load(barriers.force, k) + length * load(barriers.force_step, k))
    return length, gap * (0.5 / n)
