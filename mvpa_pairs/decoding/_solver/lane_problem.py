"""One SVM in each lane of a vector, in float32, and the test that says when its decisions can be trusted.

The unknowns are the dual coefficients c = label × alpha, with sum(c) = 0 and 0 ≤ alpha ≤ C = 1. However they were
found, a lane gives its decisions only once they pass `settle`. No lane's arithmetic depends on another's.

`n` is the number of training patterns, padded to a multiple of BLOCK with patterns whose coefficient is held at zero.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from mvpa_pairs.decoding._solver.lanes import (
    WIDTH,
    Mask,
    Vector,
    aligned_zeros,
    fill,
    load,
    maximum,
    minimum,
    store,
    where,
)

BLOCK = 4
# A decision's sign is trusted if it is further from zero than some times the lane's violation, plus rounding.
# That is the least factor plus the mean alpha × scale, which is large where the problem is ill-conditioned.
_LEAST_SAFETY, _MOST_SAFETY, _ROUNDING = 4.0, 15.0, 2e-5
# Large alphas mean that the classes overlap. The optimum can then lie far away, along a nearly flat valley.
_LARGE_ALPHA, _TOLERANCE_IF_LARGE = 0.3, 2e-3
# Up to this much of sum(c) × scale is put down to rounding.
_BALANCED = 2e-4

inlined = register_jitable(_nrt=False, error_model="numpy", forceinline=True)


class LaneProblem(NamedTuple):
    """Arrays of vectors, one for each training pattern unless noted."""

    products: np.ndarray
    """[n × n]: the dot products, each plus a penalty on sum(c), which vanishes at the optimum."""
    label: np.ndarray
    """1 for a, -1 for b and 0 for padding."""
    with_tests: np.ndarray
    """[test × n]: the dot products with the test patterns."""
    coefficient: np.ndarray
    wanted: np.ndarray
    """The bias that would put the pattern exactly on its margin."""
    solution: np.ndarray
    """The coefficients as they were when the lane was settled, or last tested."""
    decisions: np.ndarray
    """[test]: the first is NaN until the lane is settled."""
    penalty: np.ndarray
    """One vector."""
    bias: np.ndarray
    """One vector: descent's running estimate."""


def empty_problem(n: int, n_tests: int) -> LaneProblem:
    sizes = {"products": n * n, "with_tests": n_tests * n, "decisions": n_tests, "penalty": 1, "bias": 1}
    return LaneProblem(*aligned_zeros(*(sizes.get(name, n) for name in LaneProblem._fields)))


@inlined
def settle(problem: LaneProblem, n: int, scale: Vector, tolerance: float) -> Mask:
    """Gives decisions to the open lanes that are near enough to optimal, and says which lanes now have them.

    The violation is how far the patterns disagree about the bias, in units of the margin. It must be under
    `tolerance`, and small beside every decision.
    """
    was_settled = is_settled(problem)
    total = size = largest = fill(0.0)
    for i in range(n):
        value = load(problem.coefficient, i)
        store(problem.solution, i, where(was_settled, load(problem.solution, i), value))
        total += value
        size, largest = size + abs(value), maximum(abs(value), largest)
    highest, lowest = _extremes_wanted(problem, n, fill(0.0))
    imbalance, plain_bias = abs(total) * scale, (highest + lowest) * 0.5
    violation = maximum(highest - lowest, 0.0) + imbalance
    # With no free coefficient the bias is the middle of a range, which one a rounding error from its bound would hide.
    highest, lowest = _extremes_wanted(problem, n, (2.0 * imbalance + 1e-5) / scale)
    bias, nearest = (highest + lowest) * 0.5, fill(np.inf)
    for test in range(tests_of(problem)):
        decision = fill(0.0)
        for i in range(n):
            decision += load(problem.coefficient, i) * load(problem.with_tests, test * n + i)
        nearest = minimum(abs(decision + bias), nearest)
        store(problem.decisions, test, where(was_settled, load(problem.decisions, test), decision + bias))
    safety = minimum(_LEAST_SAFETY + size * scale * (1 / n), _MOST_SAFETY)
    doubt = safety * violation + where(imbalance < _BALANCED, 0.0, 2.0 * abs(bias - plain_bias)) + _ROUNDING
    allowed = where(largest > _LARGE_ALPHA, min(tolerance, _TOLERANCE_IF_LARGE), tolerance)
    settled = was_settled | ((violation < allowed) & (nearest > doubt) & is_settled(problem))
    store(problem.decisions, 0, where(settled, load(problem.decisions, 0), np.nan))
    return settled


@inlined
def tests_of(problem: LaneProblem) -> int:
    return len(problem.decisions) // WIDTH


@inlined
def is_settled(problem: LaneProblem) -> Mask:
    return abs(load(problem.decisions, 0)) > 0.0


@inlined
def _extremes_wanted(problem: LaneProblem, n: int, slack: Vector) -> tuple[Vector, Vector]:
    """The highest bias wanted by a coefficient that can rise by over `slack`, and the lowest by one that can fall."""
    highest, lowest = fill(-np.inf), fill(np.inf)
    for i in range(n):
        value, wanted = load(problem.coefficient, i), load(problem.wanted, i)
        floor, ceiling = bounds(problem, i)
        highest = maximum(where(ceiling - value > slack, wanted, -np.inf), highest)
        lowest = minimum(where(value - floor > slack, wanted, np.inf), lowest)
    return highest, lowest


@inlined
def bounds(problem: LaneProblem, i: int) -> tuple[Vector, Vector]:
    label = load(problem.label, i)
    return minimum(label, 0.0), maximum(label, 0.0)


@inlined
def scale_of(problem: LaneProblem, n: int) -> Vector:
    """The patterns' mean squared length, and at least 1: about what a coefficient of 1 adds to a decision."""
    total = fill(0.0)
    for i in range(n):
        total += load(problem.products, i * n + i)
    return maximum(total * (1 / n), 1.0)
