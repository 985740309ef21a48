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
    """A block of columns at a time, so that the factor, which can outgrow the cache, is read once for each block."""
    factor = system.factor
    for j in range(0, n, BLOCK):
        first, second, third, fourth = j * n + j, (j + 1) * n + j, (j + 2) * n + j, (j + 3) * n + j
        for i in range(j, n):
            at = i * n + j
            a, b, c, d = _four_dots(factor, j, n, factor, i * n, j)
            a, b = load(products, at) - a, load(products, at + 1) - b
            c, d = load(products, at + 2) - c, load(products, at + 3) - d
            a = _entry(system, a, i, j, first)
            store(factor, at, a)
            b = _entry(system, b - a * load(factor, second), i, j + 1, second + 1)
            store(factor, at + 1, b)
            c = _entry(system, c - a * load(factor, third) - b * load(factor, third + 1), i, j + 2, third + 2)
            store(factor, at + 2, c)
            d = d - a * load(factor, fourth) - b * load(factor, fourth + 1) - c * load(factor, fourth + 2)
            store(factor, at + 3, _entry(system, d, i, j + 3, fourth + 3))
    for i in range(n):
        store(system.per_bias, i, 1.0)
    _substitute(factor, system.per_bias, n)


@inlined
def _entry(system: System, remainder: Vector, i: int, j: int, diagonal: int) -> Vector:
    """Row i and column j of the factor, from what the earlier columns leave of the matrix there."""
    if i == j:
        return 1.0 / sqrt(maximum(remainder, 0.0) + load(system.stiffness, j))
    return remainder * load(system.factor, diagonal) if i > j else fill(0.0)


@inlined
def _substitute(factor: np.ndarray, values: np.ndarray, n: int) -> None:
    """Forward substitution, in place."""
    for j in range(0, n, BLOCK):
        first, second, third, fourth = j * n + j, (j + 1) * n + j, (j + 2) * n + j, (j + 3) * n + j
        a, b, c, d = _four_dots(factor, j, n, values, 0, j)
        a = (load(values, j) - a) * load(factor, first)
        b = (load(values, j + 1) - b - a * load(factor, second)) * load(factor, second + 1)
        c = (load(values, j + 2) - c - a * load(factor, third) - b * load(factor, third + 1)) * load(factor, third + 2)
        d = load(values, j + 3) - d - a * load(factor, fourth) - b * load(factor, fourth + 1)
        store(values, j, a)
        store(values, j + 1, b)
        store(values, j + 2, c)
        store(values, j + 3, (d - c * load(factor, fourth + 2)) * load(factor, fourth + 3))


@inlined
def solve(system: System, n: int, total: Vector) -> Vector:
    """Turns the slope in `system.step` into the step, given sum(c) as `total`. Returns the step of the bias."""
    factor, step = system.factor, system.step
    excess, excess_per_bias = total, fill(0.0)
    _substitute(factor, step, n)
    for j in range(n):
        per_bias = load(system.per_bias, j)
        excess += per_bias * load(step, j)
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
