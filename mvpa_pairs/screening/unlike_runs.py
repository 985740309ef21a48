"""Runs whose design or brain mask is unlike that of the others."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from mvpa_pairs.errors import InputError
from mvpa_pairs.screening.spoilt_betas import FEWEST_VOXELS

MOST_STRENGTH_RATIO = 4
_LEAST_COVERAGE = 0.6


def unlike_regressors(strengths: Mapping[str, Mapping[str, float]]) -> dict[str, list[str]]:
    """Find the regressors that are far weaker or stronger than in the other runs.

    A weak one gives noise divided by next to nothing, and a strong one a beta in another unit.

    Parameters
    ----------
    strengths : mapping
        By run and then by condition, 1 / the standard error of the beta.

    Returns
    -------
    dict
        The conditions of each run that has any.

    Examples
    --------
    >>> unlike_regressors({"run-1": {"face": 3.0, "body": 3.1}, "run-2": {"face": 2.9, "body": 0.1}})
    {'run-2': ['body']}
    """
    names = sorted({name for of_run in strengths.values() for name in of_run})
    if not names:
        return {}
    table = np.array([[of_run.get(name, np.nan) for name in names] for of_run in strengths.values()]).clip(min=1e-6)
    # Placeholders can outnumber a condition's true runs, so they are held against its best run, not its median.
    is_ordinary = table <= MOST_STRENGTH_RATIO * np.nanmedian(np.fmax.reduce(table, axis=1))
    best = np.fmax.reduce(np.where(is_ordinary | ~is_ordinary.any(axis=0), table, np.nan))
    unlike = (table < best / MOST_STRENGTH_RATIO) | (table > best * MOST_STRENGTH_RATIO)
    return {run: list(compress(names, row)) for run, row in zip(strengths, unlike, strict=True) if row.any()}


def refuse_failed_masks(masks: Sequence[np.ndarray], labels: Sequence[str]) -> None:
    """Only voxels that all runs have are analysed, so one failed bool[voxel] would shrink every ROI."""
    votes = np.zeros_like(masks[0], np.int16)
    for mask in masks:
        votes += mask
    usual = 2 * votes >= len(masks)
    n_usual, covered = np.count_nonzero(usual), [np.count_nonzero(mask & usual) for mask in masks]
    failed = [run for run, count in enumerate(covered) if count < _LEAST_COVERAGE * n_usual]
    if failed and n_usual >= FEWEST_VOXELS:
        raise InputError(
            f"Most runs have {n_usual:,} voxels, of which "
            f"{', '.join(f'{labels[run]} has only {covered[run]:,}' for run in failed)}. "
            "Every other run would lose the rest.",
            fix="Repair the run's brain mask or its alignment, or leave it out with [exclude] runs.",
        )
