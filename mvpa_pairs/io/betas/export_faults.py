"""Mistakes in exported betas that would pass for data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mvpa_pairs.errors import InputError
from mvpa_pairs.screening.copies import FEWEST_DISTINCT_VALUES, checksum, refuse_copies


def refuse_copied_runs(values: np.ndarray, runs: Sequence[str], conditions: Sequence[str], where: Path) -> None:
    """Among `values[run, condition, voxel]`, in any one condition."""
    for condition, by_run in zip(conditions, values.swapaxes(0, 1), strict=True):
        names = (f"the betas of {condition!r} in {run}" for run in runs)
        refuse_copies(zip(names, map(checksum, by_run), strict=True), where)


def refuse_empty_patterns(values: np.ndarray, runs: Sequence[str], conditions: Sequence[str], where: Path) -> None:
    """FSL writes zeros for a condition that a run did not show."""
    for run, condition in np.argwhere((values == 0).all(axis=2) & (values.shape[2] >= FEWEST_DISTINCT_VALUES)):
        cause = f"The betas of {conditions[condition]!r} are 0 in every voxel of {runs[run]}."
        raise InputError(cause, path=where, fix="If the run did not show it, remove those values.")
