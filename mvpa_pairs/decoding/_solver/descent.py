"""The quick way to an optimum in the lanes, which serves most problems that have more voxels than patterns.

Cheap sweeps of coordinate descent find out which coefficients are at a bound, and are enough where the decisions are
clear. A Newton step then solves for the other coefficients exactly.
"""

from typing import NamedTuple

import numpy as np

from mvpa_pairs.decoding._solver.lane_problem import BLOCK, LaneProblem, bounds, inlined, scale_of, settle
from mvpa_pairs.decoding._solver.lanes import Vector, every, fill, load, maximum, minimum, store, where
from mvpa_pairs.decoding._solver.newton import System, factorise, find_wanted, solve


class Round(NamedTuple):
    n_sweeps: int
    """For 16 patterns, as measured to be quickest."""
    has_newton_step: bool


FIRST_ROUND, LATER_ROUND = Round(7, False), Round(3, True)
_OVER_RELAXATION = 1.22
# The share of the augmented Lagrangian's full step that the bias takes after a sweep.
_BIAS_DAMPING = 0.9
# Relative to the patterns' squared length. It keeps the Newton step finite for duplicate patterns or few voxels.
_RIDGE = 1e-5


@inlined
def take_round(problem: LaneProblem, system: System, n: int, kind: Round, tolerance: float) -> bool:
    """Improves the coefficients, whose `wanted` must be up to date, and says whether every lane is now settled."""
    scale, bias, total = scale_of(problem, n), load(problem.bias, 0), fill(0.0)
    for i in range(n):
        total += load(problem.coefficient, i)
    for _ in range(kind.n_sweeps * min(max(n, 12), 32) // 16):
        total += _sweep(problem, n, bias)
        bias += _BIAS_DAMPING * load(problem.penalty, 0) * total
    if kind.has_newton_step:
        bias += _newton_step(problem, system, n, bias, total, _RIDGE * scale)
        find_wanted(problem, n)
    store(problem.bias, 0, bias)
    return every(settle(problem, n, scale, tolerance))


@inlined
def _sweep(problem: LaneProblem, n: int, bias: Vector) -> Vector:
    """Moves each coefficient in turn, and returns the sum of the moves. `wanted` is updated once for each block."""
    products, wanted = problem.products, problem.wanted
    total = fill(0.0)
    for i in range(0, n, BLOCK):
        first, second, third, fourth = i * n, (i + 1) * n, (i + 2) * n, (i + 3) * n
        # Each move waits for the one before it, so that one is multiplied in last.
        rate = _OVER_RELAXATION / load(products, first + i)
        a = _move(problem, i, rate * (load(wanted, i) - bias))
        rate = _OVER_RELAXATION / load(products, second + i + 1)
        b = _move(problem, i + 1, rate * (load(wanted, i + 1) - bias) - rate * load(products, second + i) * a)
        rate = _OVER_RELAXATION / load(products, third + i + 2)
        slope = load(wanted, i + 2) - bias - load(products, third + i) * a
        c = _move(problem, i + 2, rate * slope - rate * load(products, third + i + 1) * b)
        rate = _OVER_RELAXATION / load(products, fourth + i + 3)
        slope = load(wanted, i + 3) - bias - load(products, fourth + i) * a - load(products, fourth + i + 1) * b
        d = _move(problem, i + 3, rate * slope - rate * load(products, fourth + i + 2) * c)
        total += a + b + c + d
        for j in range(n):
            rest = load(wanted, j) - a * load(products, first + j) - b * load(products, second + j)
            store(wanted, j, rest - c * load(products, third + j) - d * load(products, fourth + j))
    return total


@inlined
def _newton_step(problem: LaneProblem, system: System, n: int, bias: Vector, total: Vector, ridge: Vector) -> Vector:
    """Moves the free coefficients towards their joint optimum, as far as the first bound. Returns the bias's step."""
    for i in range(n):
        value, (floor, ceiling) = load(problem.coefficient, i), bounds(problem, i)
        store(system.stiffness, i, where((value > floor) & (value < ceiling), ridge, np.inf))
        store(system.step, i, load(problem.wanted, i) - bias)
    factorise(system, problem.products, n)
    bias_step = solve(system, n, total)
    overshoot = fill(1.0)
    for i in range(n):
        step, (floor, ceiling) = load(system.step, i), bounds(problem, i)
        overshoot = maximum(step / (where(step > 0.0, ceiling, floor) - load(problem.coefficient, i)), overshoot)
    # A little too far, so that the coefficient in the way lands on its bound despite rounding.
    length = where(overshoot > 1.0, 1.00001 / overshoot, 1.0)
    for i in range(n):
        _move(problem, i, length * load(system.step, i))
    return length * bias_step


@inlined
def _move(problem: LaneProblem, i: int, change: Vector) -> Vector:
    """Changes one coefficient as far as its bounds allow, and returns the change that was made."""
    old, (floor, ceiling) = load(problem.coefficient, i), bounds(problem, i)
    change = minimum(maximum(change, floor - old), ceiling - old)
    store(problem.coefficient, i, old + change)
    return change
