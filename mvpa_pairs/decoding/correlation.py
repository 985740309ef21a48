"""The correlation classifier: a test pattern goes to the class whose mean training pattern correlates best with it.

A region is decided from its Gram matrix, which all splits and permutations share. Spheres overlap, so there each
voxel's products are taken once for a split and summed over every sphere. A correlation ignores scale, so sums over runs
stand for means.
"""

from typing import NamedTuple

import numpy as np

from mvpa_pairs.compute import Progress, kernel, map_threads
from mvpa_pairs.decoding._solver.batches import FIRST_TEST, TRAIN_A, TRAIN_B, n_tests
from mvpa_pairs.decoding._solver.gram import require_finite
from mvpa_pairs.decoding.splits import Splits
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.sphere_blocks import SphereBlock, sphere_blocks
from mvpa_pairs.searchlights.spheres import Spheres

# Correlations this close differ only by rounding, and so does a variance this small beside the mean square from zero.
_TIE, _FLAT = 1e-10, 1e-12
_NUMBERS_A_BLOCK, _MOST_SPHERES_A_BLOCK = 4_000_000, 4096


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
    # A column is a class's training pattern or a condition's test pattern. The last takes what is neither.
    n_classes, (tested, test_of) = choices.class_of.max() + 1, np.unique(choices.tested, return_inverse=True)
    n_columns = n_classes + len(tested) + 1
    column_of = np.full((2, len(patterns.conditions)), n_columns - 1)
    column_of[0, choices.class_of >= 0] = choices.class_of[choices.class_of >= 0]
    column_of[1, tested] = n_classes + np.arange(len(tested))
    codes, rivals = np.unique(choices.candidates * n_columns + n_classes + test_of[:, None], return_inverse=True)
    cells = np.column_stack(np.divmod(codes, n_columns)).astype(np.uintp)
    rivals = rivals.reshape(choices.candidates.shape).astype(np.uintp)
    sides, width = np.stack([splits, ~splits], axis=1).astype(float), 2 * n_columns + len(cells)

    def score(block: SphereBlock) -> tuple[np.ndarray, np.ndarray]:
        values = patterns.values.take(block.voxels, axis=2).astype(float, copy=False)
        values[~patterns.shown] = 0
        accuracy, terms = np.zeros(len(block.centres)), np.empty((len(block.voxels), width))
        starts, members = block.membership.indptr.astype(np.uintp), block.membership.indices.astype(np.uintp)
        step = max(1, _NUMBERS_A_BLOCK // (4 * values[0].size))
        for first in range(0, len(splits), step):
            some = sides[first : first + step]
            summed = some.reshape(-1, len(values)) @ values.reshape(len(values), -1)
            by_split = summed.reshape(len(some), 2, *values.shape[1:])
            # Relative to a typical voxel, so that a large offset cancels before it is squared.
            by_split -= np.median(by_split[..., :: 1 + len(terms) // 8], axis=3, keepdims=True)
            for sums_over_runs, weights in zip(by_split, choices.weights[first : first + step], strict=True):
                _voxel_terms(sums_over_runs, column_of, cells, terms)
                _add_choices(terms, starts, members, cells, rivals, weights, accuracy)
        return block.centres, accuracy

    most = min(_MOST_SPHERES_A_BLOCK, _NUMBERS_A_BLOCK // max(width, patterns.shown.size))
    total = np.empty(len(spheres))
    for centres, accuracy in map_threads(score, list(sphere_blocks(spheres, most)), n_jobs, progress):
        total[centres] = accuracy
    require_finite(total)
    return total


@kernel(_nrt=False)
def _voxel_terms(sums: np.ndarray, column_of: np.ndarray, cells: np.ndarray, terms: np.ndarray) -> None:
    """`terms[voxel]` gets each column's value, each column's square, and the product of each cell's two columns."""
    n = (terms.shape[1] - len(cells)) // 2
    for voxel in range(len(terms)):
        values, squares, products = terms[voxel, :n], terms[voxel, n:], terms[voxel, 2 * n :]
        values[:] = 0.0
        for side in range(2):
            for condition in range(sums.shape[1]):
                values[column_of[side, condition]] += sums[side, condition, voxel]
        for column in range(n):
            squares[column] = values[column] * values[column]
        for cell in range(len(cells)):
            products[cell] = values[cells[cell, 0]] * values[cells[cell, 1]]


@kernel(error_model="numpy")
def _add_choices(
    terms: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    cells: np.ndarray,
    rivals: np.ndarray,
    weights: np.ndarray,
    accuracy: np.ndarray,
) -> None:
    """Adds one split to each sphere's accuracy. `rivals[choice]` are the cells of its candidates."""
    width = terms.shape[1]
    n = (width - len(cells)) // 2
    sums, means, scales, r = np.empty(width), np.empty(n), np.empty(n), np.empty(len(cells))
    squares, products = sums[n:], sums[2 * n :]
    for sphere in range(len(accuracy)):
        own = members[starts[sphere] : starts[sphere + 1]]
        sums[:] = 0.0
        # Four voxels at a time, since storing the sums takes longer than adding.
        for at in range(0, len(own) - 3, 4):
            a, b, c, d = own[at], own[at + 1], own[at + 2], own[at + 3]
            for k in range(width):
                sums[k] += (terms[a, k] + terms[b, k]) + (terms[c, k] + terms[d, k])
        for voxel in own[len(own) // 4 * 4 :]:
            for k in range(width):
                sums[k] += terms[voxel, k]
        for column in range(n):
            means[column] = sums[column] / len(own)
            spread = squares[column] - sums[column] * means[column]
            scales[column] = 1 / np.sqrt(spread) if spread > _FLAT * squares[column] else 0.0 * squares[column]
        for cell in range(len(cells)):
            i, j = cells[cell, 0], cells[cell, 1]
            r[cell] = (products[cell] - sums[i] * means[j]) * scales[i] * scales[j]
        total = 0.0
        for choice in range(len(rivals)):
            right, n_better, n_as_good = r[rivals[choice, 0]], 0, 1
            for rival in range(1, rivals.shape[1]):
                n_better += r[rivals[choice, rival]] > right + _TIE
                n_as_good += r[rivals[choice, rival]] > right - _TIE
            # A value too large to square has made `right` NaN, which must reach the caller.
            total += weights[choice] * (n_better == 0) / n_as_good + 0.0 * right
        accuracy[sphere] += total
