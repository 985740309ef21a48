"""How much of the run-averaged responses is signal."""

from collections.abc import Iterable

import numpy as np

from mvpa_pairs.combination.corrected.folds import fold_means
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import NotEstimable, require_type
from mvpa_pairs.patterns import Patterns

_MOST_FOLDS = 20
_ROUNDING = 1e-12
_VALUES_AT_ONCE = 2_000_000


def reliability(patterns: Patterns, conditions: Iterable[str]) -> float:
    """Estimate how much of the differences between conditions is signal, once the runs are averaged.

    The variance across the conditions is taken within each voxel, and summed over the voxels.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses, with at least two runs of each condition.
    conditions : list of str
        Two or more conditions, usually the singles.

    Returns
    -------
    float
        The share of true variance, from 0 to 1. An estimate below zero is reported as zero.

    Examples
    --------
    >>> round(mp.reliability(mp.simulate_patterns(reliability=0.8), design.single_names), 1)
    0.8
    """
    require_type(patterns, Patterns)
    names = sorted(set(conditions))
    if len(names) < 2:
        raise NotEstimable(f"Reliability compares at least 2 conditions, but there are {len(names)}.")
    step = max(1, _VALUES_AT_ONCE // patterns.shown.size)
    blocks = (
        Patterns(patterns.values[:, :, start : start + step], patterns.conditions)
        for start in range(0, patterns.n_voxels, step)
    )
    return _true_share(*np.sum([_sums_over_voxels(fold_means(block, names, 2, _MOST_FOLDS)) for block in blocks], 0))


def noise_ceiling(patterns: Patterns, design: PairDesign) -> float:
    """Estimate the R² across pairs that the true rule would reach if the singles held no noise.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses, with at least two runs of each pair.
    design : PairDesign
        It must have at least two pairs.

    Returns
    -------
    float
        The `reliability` of the pairs, from 0 to 1.

    Examples
    --------
    >>> ceiling = mp.noise_ceiling(patterns, design)
    """
    require_type(design, PairDesign)
    if len(design.pairs) < 2:
        raise NotEstimable(f"A noise ceiling needs at least 2 pairs, but there are {len(design.pairs)}.")
    return reliability(patterns, design.pairs)


def _sums_over_voxels(folds: np.ndarray) -> np.ndarray:
    """The variance across conditions, the part of it that is noise, and the squared responses."""
    mean = folds.mean(axis=0)
    return np.array([mean.var(axis=0, ddof=1).sum(), fold_noise(folds).sum() / len(folds), np.sum(mean**2)])


def _true_share(total: float, noise: float, squares: float) -> float:
    return float(1 - noise / total) if total > max(noise, _ROUNDING**2 * squares) else 0.0


def fold_noise(folds: np.ndarray) -> np.ndarray:
    """[voxel]: the noise variance of one of `folds[fold, condition, voxel]`, less what its conditions share."""
    return (folds - folds.mean(axis=0)).var(axis=1, ddof=1).sum(axis=0) / (len(folds) - 1)
