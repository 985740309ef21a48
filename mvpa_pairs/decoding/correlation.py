"""The correlation classifier: a test pattern goes to the class whose mean training pattern correlates best with it.

A region is decided from its Gram matrix, which all splits and permutations share. In a searchlight the runs are
averaged first, once for all spheres, so that a sphere's cost does not depend on their number. A correlation ignores
scale, so sums over runs stand for means.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from mvpa_pairs.compute import Progress, kernel, map_threads
from mvpa_pairs.decoding._solver.batches import FIRST_TEST, TRAIN_A, TRAIN_B, n_tests
from mvpa_pairs.decoding._solver.gram import require_finite
from mvpa_pairs.decoding._solver.lane_problem import inlined
from mvpa_pairs.decoding._solver.lanes import DOUBLES, Vector, aligned_zeros, fill_doubles, load, sqrt, store, where
from mvpa_pairs.decoding.splits import Splits
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.sphere_blocks import SphereBlock, sphere_blocks
from mvpa_pairs.searchlights.spheres import Spheres

# Correlations this close differ only by rounding, and so does a variance this small beside the mean square from zero.
_TIE, _FLAT = 1e-10, 1e-12
_NUMBERS_A_BLOCK, _MOST_SPHERES_A_BLOCK, _VOXELS_IN_CACHE = 4_000_000, 8192, 128


def decision_values(grams: np.ndarray, rows: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """As `svm.decision_values`, from the products of centred patterns. Positive means that a correlates better."""
    decisions = np.empty((len(grams), len(rows), len(roles), n_tests(roles)))
    _decide(np.ascontiguousarray(grams), np.ascontiguousarray(rows), roles, decisions)
    return decisions


@kernel(error_model="numpy")
def _decide(grams: np.ndarray, rows: np.ndarray, roles: np.ndarray, decisions: np.ndarray) -> None:
    n_slots = rows.shape[1]
    products, with_class = np.empty((n_slots, n_slots)), np.empty((2, n_slots))
    # [class, role + 1]: the product of the class's sum with the sum of the patterns that have a role.
    with_role = np.empty((2, FIRST_TEST + 1 + decisions.shape[3]))
    for gram, contrast in np.ndindex(len(grams), len(rows)):
        is_copied = np.zeros(n_slots, np.bool_)
        for split in range(len(roles)):
            with_class[:], with_role[:] = 0.0, 0.0
            for i in range(n_slots):
                if abs(roles[split, i]) == TRAIN_A:
                    for j in range(0 if is_copied[i] else n_slots):
                        products[i, j] = grams[gram, rows[contrast, i], rows[contrast, j]]
                    is_copied[i], side = True, int(roles[split, i] == TRAIN_B)
                    for j in range(n_slots):
                        with_class[side, j] += products[i, j]
            for j in range(n_slots):
                with_role[0, roles[split, j] + 1] += with_class[0, j]
                with_role[1, roles[split, j] + 1] += with_class[1, j]
            square_a, square_b = with_role[0, TRAIN_A + 1], with_role[1, TRAIN_B + 1]
            scale_a = 1 / np.sqrt(square_a) if square_a > 0 else 0.0
            scale_b = 1 / np.sqrt(square_b) if square_b > 0 else 0.0
            for test in range(decisions.shape[3]):
                a, b = with_role[0, FIRST_TEST + 1 + test] * scale_a, with_role[1, FIRST_TEST + 1 + test] * scale_b
                decisions[gram, contrast, split, test] = a - b if abs(a - b) > _TIE * abs(a) else 0.0


class Choices(NamedTuple):
    """The choices that make up an accuracy."""

    class_of: np.ndarray
    """int[condition]: the class that it trains, or -1."""
    tested: np.ndarray
    """int[choice]: the condition whose test pattern is classified."""
    candidates: np.ndarray
    """int[choice, candidate]: the classes to choose from, with the right one first."""
    weights: np.ndarray
    """[split, choice]: its share of the accuracy."""


def sphere_accuracies(
    patterns: Patterns, choices: Choices, splits: Splits, spheres: Spheres, n_jobs: int, progress: Progress | None
) -> np.ndarray:
    """[sphere]: the weighted share of right choices. Classes that tie for the best correlation share a choice."""
    # The columns are the classes' training patterns and then the test patterns, each in whole vectors.
    tested, test_of = np.unique(choices.tested, return_inverse=True)
    n_classes, n_tested = (DOUBLES * ceil(count / DOUBLES) for count in (choices.class_of.max() + 1, len(tested)))
    column_of = np.stack([choices.class_of, np.full_like(choices.class_of, -1)])
    column_of[1, tested] = n_classes + np.arange(len(tested))
    rivals = (choices.candidates * n_tested + test_of[:, None]).astype(np.uintp)
    sides = np.stack([splits, ~splits], axis=1).astype(float)

    def score(block: SphereBlock) -> tuple[np.ndarray, np.ndarray]:
        values = patterns.values.take(block.voxels, axis=2).astype(float, copy=False)
        values[~patterns.shown] = 0
        sizes = len(block.voxels) * (n_classes + n_tested), n_classes * n_tested, DOUBLES, DOUBLES
        columns, *room = (part.view(float) for part in aligned_zeros(*(size // DOUBLES for size in sizes)))
        starts, members = block.membership.indptr.astype(np.intp), block.membership.indices.astype(np.intp)
        accuracy, step = np.zeros(len(block.centres)), max(1, _NUMBERS_A_BLOCK // (8 * values[0].size))
        for first in range(0, len(splits), step):
            sums = sides[first : first + step].reshape(-1, len(values)) @ values.reshape(len(values), -1)
            sums = sums.reshape(-1, 2, *values.shape[1:])
            # Relative to a typical voxel, so that a large offset cancels before it is squared.
            origins = np.median(sums[..., :: 1 + len(block.voxels) // 8], axis=3)
            for split, weights in enumerate(choices.weights[first : first + step]):
                _fill_columns(sums[split], origins[split], column_of, columns.reshape(len(block.voxels), -1))
                _add_choices(columns, n_classes, n_tested, starts, members, rivals, weights, *room, accuracy)
        return block.centres, accuracy

    most = min(_MOST_SPHERES_A_BLOCK, _NUMBERS_A_BLOCK // patterns.shown.size)
    total = np.empty(len(spheres))
    for centres, accuracy in map_threads(score, list(sphere_blocks(spheres, most)), n_jobs, progress):
        total[centres] = accuracy
    require_finite(total)
    return total


@kernel(_nrt=False)
def _fill_columns(sums: np.ndarray, origins: np.ndarray, column_of: np.ndarray, columns: np.ndarray) -> None:
    """Adds up `sums[side, condition, voxel]` in `columns[voxel, column]`."""
    columns[:] = 0.0
    for first in range(0, len(columns), _VOXELS_IN_CACHE):
        for side in range(2):
            for condition in range(sums.shape[1]):
                column, origin = column_of[side, condition], origins[side, condition]
                source, target = sums[side, condition, first : first + _VOXELS_IN_CACHE], columns[first:, column]
                for voxel in range(len(source) if column >= 0 else 0):
                    target[voxel] += source[voxel] - origin


@kernel(_nrt=False, error_model="numpy")
def _add_choices(
    columns: np.ndarray,
    n_classes: int,
    n_tested: int,
    starts: np.ndarray,
    members: np.ndarray,
    rivals: np.ndarray,
    weights: np.ndarray,
    r: np.ndarray,
    sums: np.ndarray,
    scales: np.ndarray,
    accuracy: np.ndarray,
) -> None:
    """Adds one split to each sphere's accuracy. `rivals[choice]` are its candidates' places in `r[class × test]`."""
    stride, per_row = (n_classes + n_tested) // DOUBLES, n_tested // DOUBLES
    for sphere in range(len(accuracy)):
        own = members[starts[sphere] : starts[sphere + 1]]
        for row in range(n_classes // DOUBLES):
            for column in range(per_row):
                # Eight classes against eight test patterns, with all the sums in registers.
                a = b = c = d = e = f = g = h = trains = trains_2 = tests = tests_2 = fill_doubles(0.0)
                for voxel in own:
                    at = voxel * stride + row
                    train, test = load(columns, at), load(columns, (voxel + 1) * stride - per_row + column)
                    trains, trains_2 = trains + train, trains_2 + train * train
                    tests, tests_2 = tests + test, tests_2 + test * test
                    each = columns[np.uintp(at * DOUBLES) :]
                    a, b, c, d = a + each[0] * test, b + each[1] * test, c + each[2] * test, d + each[3] * test
                    e, f, g, h = e + each[4] * test, f + each[5] * test, g + each[6] * test, h + each[7] * test
                store(sums, 0, trains * (1 / len(own)))
                store(scales, 0, _scale(trains, trains_2, len(own)))
                scale = _scale(tests, tests_2, len(own))
                for k, products in enumerate((a, b, c, d, e, f, g, h)):
                    store(r, (row * DOUBLES + k) * per_row + column, (products - sums[k] * tests) * scales[k] * scale)
        total = 0.0
        for choice in range(len(rivals)):
            right, best = r[rivals[choice, 0]], r[rivals[choice, 1]]
            for rival in range(2, rivals.shape[1]):
                best = max(best, r[rivals[choice, rival]])
            # A value too large to square makes `right` NaN, which must reach the caller.
            share = (right > best) + 0.0 * right
            if abs(right - best) <= _TIE:
                n_tied = 0
                for place in rivals[choice]:
                    n_tied += r[place] >= right - _TIE
                share = 1 / n_tied
            total += weights[choice] * share
        accuracy[sphere] += total


@inlined
def _scale(sums: Vector, squares: Vector, n_voxels: int) -> Vector:
    """One over the length of each centred pattern, or zero for one that is the same in every voxel."""
    spread = squares - sums * sums * (1 / n_voxels)
    return where(spread > _FLAT * squares, 1.0 / sqrt(spread), 0.0 * squares)
