"""LIBSVM's linear C-SVC (hinge loss, C = 1, a free bias), for many small problems at once.

Nearly all are solved side by side in float32. The few that this leaves in doubt are solved again, alone, in float64.
"""

import numpy as np

from mvpa_pairs.decoding._solver import side_by_side, smo
from mvpa_pairs.decoding._solver.batches import TEST_A, TEST_B, TRAIN_A, TRAIN_B, n_tests, n_trainable
from mvpa_pairs.decoding._solver.lanes import WIDTH

# With more patterns than this, the lanes' matrices take over 100 MB a thread.
_MAX_SLOTS_SIDE_BY_SIDE = 640
# How far from optimal a solution may be, in units of the margin. The nearer a decision is to zero, the less is allowed.
FOR_VALUES, FOR_SIGNS = 2e-4, 0.3


def decision_values(
    grams: np.ndarray, rows: np.ndarray, roles: np.ndarray, tolerance: float = FOR_VALUES
) -> np.ndarray:
    """float32[gram, contrast, split, test]: the decisions on the mean test patterns. Positive means a.

    `grams[gram, row, row]` holds dot products, `rows[contrast, slot]` picks each contrast's patterns, and
    `roles[split, slot]` says what each split does with them. A test pattern that a split lacks gets any number.
    """
    grams, rows = np.ascontiguousarray(grams, np.float64), np.ascontiguousarray(rows, np.int64)
    if n_trainable(roles) > _MAX_SLOTS_SIDE_BY_SIDE:
        decisions = np.full((len(grams), len(rows), len(roles), n_tests(roles)), np.nan, np.float32)
    else:
        decisions = side_by_side.solve_most(grams, rows, roles, tolerance)
    smo.finish(grams, rows, roles, decisions, smo.MAX_STEPS)
    if np.isnan(decisions[..., 0]).any():
        raise ArithmeticError(f"The SVM did not converge in {smo.MAX_STEPS:,} steps.")
    return decisions


def contrasts_per_call(roles: np.ndarray) -> int:
    """How many contrasts keep the solver busy for some milliseconds, a good share of work for a thread."""
    return WIDTH * max(1, 400_000 // (len(roles) * n_trainable(roles)))


def compile_fast_stages() -> None:
    side_by_side.solve_most(*_smallest_problem(), FOR_SIGNS)


def compile_exact_stage() -> None:
    smo.finish(*_smallest_problem(), np.full((1, 1, 1, 2), np.nan, np.float32), smo.MAX_STEPS)


def _smallest_problem() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.eye(4)[None], np.arange(4)[None], np.array([[TRAIN_A, TRAIN_B, TEST_A, TEST_B]], np.int16)
