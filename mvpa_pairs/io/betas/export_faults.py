"""Mistakes in exported betas that would pass for data."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mvpa_pairs.errors import InputError

# Rounded patterns with fewer distinct values than this can be equal by chance.
_FEWEST_DISTINCT_VALUES = 6


def refuse_copied_runs(values: np.ndarray, runs: Sequence[str], conditions: Sequence[str], where: Path) -> None:
    """A copy among `values[run, condition, voxel]` lands in both training and test, and noise then decodes."""
    for condition, by_run in zip(conditions, values.swapaxes(0, 1), strict=True):
        first_with: dict[bytes, str] = {}
        for run, pattern in zip(runs, by_run, strict=True):
            first = first_with.setdefault(hashlib.sha256(pattern.tobytes()).digest(), run)
            if first != run and len(np.unique(pattern)) >= _FEWEST_DISTINCT_VALUES:
                cause = f"The betas of {condition!r} are the same in {first} and {run}, so one is a copy."
                raise InputError(cause, path=where, fix="Export each run's own betas, or leave the copy out.")


def refuse_empty_patterns(values: np.ndarray, runs: Sequence[str], conditions: Sequence[str], where: Path) -> None:
    """FSL writes zeros for a condition that a run did not show."""
    for run, condition in np.argwhere((values == 0).all(axis=2) & (values.shape[2] >= _FEWEST_DISTINCT_VALUES)):
        cause = f"The betas of {conditions[condition]!r} are 0 in every voxel of {runs[run]}."
        raise InputError(cause, path=where, fix="If the run did not show it, remove those values.")
