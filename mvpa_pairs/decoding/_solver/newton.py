"""The linear algebra of a Newton step in the lanes, which descent and the interior-point method share.

The step solves (products + diag(stiffness)) × step + bias step = slope, with sum(c + step) = 0. An infinite stiffness
holds a coefficient still, so each lane can have its own set of unknowns.
"""

from typing import NamedTuple

import numpy as np

from mvpa_pairs.decoding._solver.lane_problem import BLOCK, LaneProblem, inlined
from mvpa_pairs.decoding._solver.lanes import Vector, aligned_zeros, fill, load, maximum, sqrt, store, where


class System(NamedTuple):
    """Arrays of vectors, one for each training pattern unless noted."""

    stiffness: np.ndarray
    step: np.ndarray
    """The slope before `solve`, and the step after it."""
    per_bias: np.ndarray
    """A vector of ones after forward substitution."""
    factor: np.ndarray
    """[n × n]: the Cholesky factor, with the inverse of its diagonal."""


def empty_system(n: int) -> System:
    return System(*aligned_zeros(n, n, n, n * n))


@inlined
def factorise(system: System, products: np.ndarray, n: int) -> None:
    factor = system.factor
    for j in range(n):
        pivot, per_bias = load(products, j * n + j), fill(1.0)
        for k in range(j):
            entry = load(factor, j * n + k)
            pivot -= entry * entry
            per_bias -= entry * load(system.per_bias, k)
        inverse = 1.0 / sqrt(maximum(pivot, 0.0) + load(system.stiffness, j))
        store(system.per_bias, j, per_bias * inverse)
        # Whole blocks are quicker. What they write above the diagonal is never used.
        for i in range((j + 1) // BLOCK * BLOCK, n, BLOCK):
            a, b, c, d = _four_dots(factor, i, n, factor, j * n, j)
            at = i * n + j
            store(factor, at, (load(products, at) - a) * inverse)
            store(factor, at + n, (load(products, at + n) - b) * inverse)
            store(factor, at + 2 * n, (load(products, at + 2 * n) - c) * inverse)
            store(factor, at + 3 * n, (load(products, at + 3 * n) - d) * inverse)
        store(factor, j * n + j, inverse)


@inlined
def solve(system: System, n: int, total: Vector) -> Vector:
    """Turns the slope in `system.step` into the step, given sum(c) as `total`. Returns the step of the bias."""
    factor, step = system.factor, system.step
    excess, excess_per_bias = total, fill(0.0)
    for j in range(n):
        value, per_bias = load(step, j) * load(factor, j * n + j), load(system.per_bias, j)
        store(step, j, value)
        for k in range(j + 1, n):
            store(step, k, load(step, k) - value * load(factor, k * n + j))
        excess += per_bias * value
        excess_per_bias += per_bias * per_bias
    bias_step = where(excess_per_bias > 0.0, excess / excess_per_bias, 0.0)
    for j in range(n - 1, -1, -1):
        value = (load(step, j) - bias_step * load(system.per_bias, j)) * load(factor, j * n + j)
        store(step, j, value)
        for k in range(j - 1, -1, -1):
            store(step, k, load(step, k) - value * load(factor, j * n + k))
    return bias_step


@inlined
def find_wanted(problem: LaneProblem, n: int) -> Vector:
    """Works out `wanted` afresh from the coefficients, and returns their sum."""
    total = fill(0.0)
    for i in range(0, n, BLOCK):
        a, b, c, d = _four_dots(problem.products, i, n, problem.coefficient, 0, n)
        store(problem.wanted, i, load(problem.label, i) - a)
        store(problem.wanted, i + 1, load(problem.label, i + 1) - b)
        store(problem.wanted, i + 2, load(problem.label, i + 2) - c)
        store(problem.wanted, i + 3, load(problem.label, i + 3) - d)
    for i in range(n):
        total += load(problem.coefficient, i)
    return total


@inlined
def _four_dots(
    matrix: np.ndarray, row: int, n: int, other: np.ndarray, start: int, length: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Four rows of `matrix` times `other[start:start + length]`. Independent sums hide each other's latency."""
    a = b = c = d = fill(0.0)
    at = row * n
    for k in range(length):
        value = load(other, start + k)
        a += load(matrix, at + k) * value
        b += load(matrix, at + n + k) * value
        c += load(matrix, at + 2 * n + k) * value
        d += load(matrix, at + 3 * n + k) * value
    return a, b, c, d
