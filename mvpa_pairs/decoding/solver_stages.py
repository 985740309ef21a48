"""Compiling each of the solver's stages by itself, so that two processes can share the work."""

import numpy as np

from mvpa_pairs.decoding._solver import side_by_side, smo
from mvpa_pairs.decoding._solver.batches import TEST_A, TEST_B, TRAIN_A, TRAIN_B
from mvpa_pairs.decoding._solver.svm import FOR_SIGNS


def compile_fast_stages() -> None:
    side_by_side.solve_most(*_smallest_problem(), FOR_SIGNS)


def compile_exact_stage() -> None:
    smo.finish(*_smallest_problem(), np.full((1, 1, 1, 2), np.nan, np.float32), smo.MAX_STEPS)


def _smallest_problem() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.eye(4)[None], np.arange(4)[None], np.array([[TRAIN_A, TRAIN_B, TEST_A, TEST_B]], np.int8)
