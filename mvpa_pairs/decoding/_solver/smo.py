"""Sequential minimal optimisation in float64, one problem at a time: slow, but sure to converge.

The unknowns are the dual coefficients c = label × alpha, with sum(c) = 0 and 0 ≤ alpha ≤ C = 1. A pattern's
`wanted` is the bias that would put it exactly on its margin. At the optimum, no coefficient that can still rise wants
a higher bias than any that can still fall. Pairs are chosen by second-order gain (Fan, Chen & Lin 2005).
"""

import numpy as np
from numba.extending import register_jitable

from mvpa_pairs.compute import kernel
from mvpa_pairs.decoding._solver.batches import FIRST_TEST, TRAIN_A, TRAIN_B

MAX_STEPS = 50_000_000
# Only signs count, so a finer tolerance is needed only while a decision is within _CLEAR tolerances of zero.
_TOLERANCES, _CLEAR = (1e-3, 1e-5, 1e-9), 100
_STEPS_PER_PRUNING = 64
# A decision is zero if it is this small beside the terms that it sums.
_TIE = 1e-7
# Rounding leaves this much, relative to a pattern's squared length, in the distance between two copies of it.
_ROUNDING = 1e-14


@kernel(error_model="numpy")
def finish(grams: np.ndarray, rows: np.ndarray, roles: np.ndarray, decisions: np.ndarray, max_steps: int) -> None:
    """Solves where `decisions[gram, contrast, split, test]` starts with NaN, and leaves NaN if `max_steps` are few."""
    for gram in range(len(grams)):
        for contrast in range(len(rows)):
            for split in range(len(roles)):
                if np.isnan(decisions[gram, contrast, split, 0]):
                    out = decisions[gram, contrast, split]
                    _train_and_test(grams[gram], rows[contrast], roles[split], max_steps, out)


@register_jitable(error_model="numpy")
def _train_and_test(gram: np.ndarray, rows: np.ndarray, roles: np.ndarray, max_steps: int, out: np.ndarray) -> None:
    train, labels = np.empty(len(rows), np.int64), np.empty(len(rows))
    coefficients, wanted = np.empty(len(rows)), np.empty(len(rows))
    n = 0
    for slot in range(len(rows)):
        if roles[slot] == TRAIN_A or roles[slot] == TRAIN_B:
            train[n], labels[n], coefficients[n], wanted[n] = rows[slot], roles[slot], 0.0, roles[slot]
            n += 1
    products = np.empty((n, n))
    for i in range(n):
        for j in range(n):
            products[i, j] = _centred(gram, train[i], train[j], train[0])
    for tolerance in _TOLERANCES:
        bias = _improve(products, labels, coefficients, wanted, tolerance, max_steps)
        nearest = np.inf
        for test in range(len(out)):
            out[test] = _decide(gram, train, coefficients, n, bias, rows, roles, FIRST_TEST + test)
            nearest = min(nearest, abs(out[test]))
        if np.isnan(bias) or nearest > _CLEAR * tolerance:
            break


@register_jitable
def _centred(gram: np.ndarray, i: int, j: int, origin: int) -> float:
    """Moving the origin to a training pattern changes no decision, and removes what all patterns share."""
    return (gram[i, j] - gram[i, origin]) - (gram[origin, j] - gram[origin, origin])


@register_jitable(error_model="numpy")
def _improve(
    products: np.ndarray,
    labels: np.ndarray,
    coefficients: np.ndarray,
    wanted: np.ndarray,
    tolerance: float,
    max_steps: int,
) -> float:
    """Moves pairs of coefficients until they are optimal within `tolerance`. Returns the bias, or NaN."""
    n = len(products)
    candidates, n_candidates = np.empty(n, np.uintp), 0
    for count in range(max_steps):
        if n_candidates == 0:
            n_candidates = n
            for i in range(n):
                candidates[i] = i
        rising, falling, highest, lowest = _best_pair(products, labels, coefficients, wanted, candidates[:n_candidates])
        if highest - lowest >= tolerance:
            if count % _STEPS_PER_PRUNING == _STEPS_PER_PRUNING - 1:
                n_candidates = _prune(labels, coefficients, wanted, candidates[:n_candidates], highest, lowest)
            _exchange(products, labels, coefficients, wanted, rising, falling)
        elif n_candidates < n:
            # Those set aside must pass too.
            n_candidates = 0
        else:
            # With no coefficient between its bounds, any bias from highest to lowest is optimal. As LIBSVM: the middle.
            return (highest + lowest) / 2
    return np.nan


@register_jitable(_nrt=False, error_model="numpy")
def _best_pair(
    products: np.ndarray, labels: np.ndarray, coefficients: np.ndarray, wanted: np.ndarray, candidates: np.ndarray
) -> tuple[int, int, float, float]:
    """Which to raise and which to lower, and the extremes of `wanted` among those that can rise and that can fall."""
    rising, highest = candidates[0], -np.inf
    for i in candidates:
        if wanted[i] > highest and coefficients[i] < max(labels[i], 0.0):
            rising, highest = i, wanted[i]
    falling, lowest, best_gain = candidates[0], np.inf, 0.0
    for i in candidates:
        if coefficients[i] > min(labels[i], 0.0):
            lowest = min(lowest, wanted[i])
            slope, curvature = max(highest - wanted[i], 0.0), _squared_distance(products, rising, i)
            if slope * slope > best_gain * curvature:
                falling, best_gain = i, slope * slope / curvature
    return rising, falling, highest, lowest


@register_jitable(_nrt=False)
def _prune(
    labels: np.ndarray,
    coefficients: np.ndarray,
    wanted: np.ndarray,
    candidates: np.ndarray,
    highest: float,
    lowest: float,
) -> int:
    """Moves the candidates that some partner could move to the front, and counts them."""
    kept = 0
    for i in candidates:
        would_rise = coefficients[i] < max(labels[i], 0.0) and wanted[i] >= lowest
        if would_rise or (coefficients[i] > min(labels[i], 0.0) and wanted[i] <= highest):
            candidates[kept] = i
            kept += 1
    return kept


@register_jitable(_nrt=False, error_model="numpy")
def _exchange(
    products: np.ndarray, labels: np.ndarray, coefficients: np.ndarray, wanted: np.ndarray, rising: int, falling: int
) -> None:
    ceiling, floor = max(labels[rising], 0.0), min(labels[falling], 0.0)
    room_above, room_below = ceiling - coefficients[rising], coefficients[falling] - floor
    step = min(
        (wanted[rising] - wanted[falling]) / _squared_distance(products, rising, falling), room_above, room_below
    )
    # A coefficient left a rounding error short of its bound would count as free, and fix the bias.
    coefficients[rising] = ceiling if room_above - step < 1e-13 else coefficients[rising] + step
    coefficients[falling] = floor if room_below - step < 1e-13 else coefficients[falling] - step
    for i in range(len(products)):
        wanted[i] -= step * (products[rising, i] - products[falling, i])


@register_jitable(_nrt=False)
def _squared_distance(products: np.ndarray, i: int, j: int) -> float:
    """Never zero, so that duplicate patterns take a step as far as a bound."""
    return max(products[i, i] + products[j, j] - 2 * products[i, j], 1e-12)


@register_jitable(error_model="numpy")
def _decide(
    gram: np.ndarray,
    train: np.ndarray,
    coefficients: np.ndarray,
    n: int,
    bias: float,
    rows: np.ndarray,
    roles: np.ndarray,
    tested: int,
) -> float:
    """The decision on the mean of the patterns whose role is `tested`."""
    total, size, count = 0.0, 0.0, 0
    for slot in range(len(rows)):
        if roles[slot] == tested:
            count += 1
            for i in range(n):
                term = coefficients[i] * _centred(gram, train[i], rows[slot], train[0])
                total += term
                size += abs(term)
    count = max(count, 1)
    decision = total / count + bias
    zero = _TIE * min(size / count, 1.0) + _ROUNDING * n * (1.0 + gram[train[0], train[0]])
    return 0.0 if abs(decision) <= zero else decision
