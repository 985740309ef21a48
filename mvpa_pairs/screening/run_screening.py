"""One task's runs, held against each other."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mvpa_pairs.patterns import Patterns, packed
from mvpa_pairs.screening.agreement import PLAINLY, PROBABLY, Dissent, dissenting_runs, run_agreement
from mvpa_pairs.screening.spoilt_betas import FEWEST_VOXELS, foreground, odd_sizes, pattern_sizes, wild_voxels

_MOST_VOXELS = 4000
_MOST_VALUES = 4_000_000


@dataclass(frozen=True)
class RunScreening:
    """What `screen_runs` found."""

    signal: np.ndarray
    """[run]: the median absolute beta, averaged over the run's conditions."""
    agreement: np.ndarray
    """[run]: the correlation of its differences between conditions with those of the other runs."""
    odd_size: np.ndarray
    """bool[run, condition]: in another unit than in the other runs."""
    dissents: list[Dissent]
    """The runs that plainly disagree with the others."""
    doubtful: list[int]
    """Those that probably do."""


def screen_runs(values: np.ndarray) -> RunScreening:
    """Measure each run's signal and agreement, and find those that do not belong with the others.

    Parameters
    ----------
    values : ndarray [run, condition, voxel]
        Betas in any space, NaN where a run did not show a condition. Of many voxels, an even sample is used.

    Returns
    -------
    RunScreening

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> values = rng.normal(size=(3, 100)) + 0.2 * rng.normal(size=(6, 3, 100))
    >>> values[4] = values[4, [1, 2, 0]]
    >>> screen_runs(values).dissents[0].runs
    [4]
    """
    n_runs, n_conditions, n_voxels = values.shape
    most = int(np.clip(_MOST_VALUES // (n_runs * n_conditions), FEWEST_VOXELS, _MOST_VOXELS))
    sample = values[:, :, np.linspace(0, n_voxels - 1, min(n_voxels, most)).astype(int)]
    sample = sample[:, :, foreground(sample)]
    sizes, can_judge = pattern_sizes(sample), n_voxels >= FEWEST_VOXELS
    odd_size = odd_sizes(sizes) & can_judge
    sample = sample[:, :, ~wild_voxels(sample, ~np.isnan(sizes) & ~odd_size)]
    usable = np.where(odd_size[:, :, None], np.nan, sample)
    agreement = run_agreement(usable)
    if odd_size.any():
        agreement = np.where(np.isnan(agreement), run_agreement(sample), agreement)
    doubts = dissenting_runs(usable, PROBABLY) if can_judge else []
    dissents = dissenting_runs(usable, PLAINLY) if doubts else []
    doubtful = {run for each in doubts for run in each.runs} - {run for each in dissents for run in each.runs}
    return RunScreening(np.nanmean(sizes, axis=1), agreement, odd_size, dissents, sorted(doubtful))


def leave_out(
    patterns: Patterns, used: np.ndarray, drop_wild: bool = True, overwrite: bool = False
) -> tuple[Patterns, np.ndarray]:
    """The `used[run, condition]` betas, without runs that have none or wild voxels; and bool[voxel] of those kept.

    With `overwrite` the result may take the memory of `patterns`, which must then not be used again.
    """
    keep, runs = ~(wild_voxels(patterns.values, used & patterns.shown) & drop_wild), used.any(axis=1)
    if keep.all() and runs.all() and (used == patterns.shown).all():
        return patterns, keep
    values = patterns.values if overwrite else patterns.values.copy()
    values[~used] = np.nan
    space, scan = patterns.space.subset(keep), patterns.scan.within(keep, np.asarray(runs))
    return Patterns(packed(values, runs, voxels=keep), patterns.conditions, space, scan), keep


def without_spoilt(rois: Sequence[Patterns]) -> list[Patterns]:
    """One task's ROIs, screened as in a study. Python has no notes, so whatever is found gives a warning."""
    if not rois:
        return []
    found = screen_runs(np.concatenate([roi.values for roi in rois], axis=2) if rois[1:] else rois[0].values)
    used, disagreeing = rois[0].shown & ~found.odd_size, list(found.doubtful)
    for runs, _, outvoted in found.dissents:
        used[runs] &= not outvoted
        disagreeing += [] if outvoted else runs
    # Leaving out a condition's only runs would lose the condition.
    used |= rois[0].shown & ~used.any(axis=0)
    kept = [leave_out(roi, used)[0] for roi in rois]
    spoilt = np.flatnonzero((used != rois[0].shown).any(axis=1)).tolist()
    n_wild = sum(roi.n_voxels - tame.n_voxels for roi, tame in zip(rois, kept, strict=True))
    for what, sentence in [
        (spoilt, "Betas of the runs {}, counted from 0, are plainly unlike the others, and were left out."),
        (disagreeing, "The runs {}, counted from 0, disagree with the others, but were kept. Check their labels."),
        (n_wild, "{} voxels have betas of an absurd size, and were dropped."),
    ]:
        if what:
            warnings.warn(f"{sentence.format(what)} With screen=False, nothing is checked.", stacklevel=3)
    return kept
