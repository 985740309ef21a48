"""Subjects for a forecast that has no pilot, with noise like that of a real ROI."""

from typing import NamedTuple

import numpy as np

from mvpa_pairs.design import PairDesign
from mvpa_pairs.planning.cohort import MOST_FACTORS, Cohort, Voxels


class TypicalRoi(NamedTuple):
    reliability: float
    """Of one run."""
    n_voxels: int
    share_like_noise: float
    first_factor: float
    """The share of the noise in its strongest pattern. That of the k-th is less by k to the power of `factor_decay`."""
    factor_decay: float
    smoothness: float
    voxel_spread: float
    """The SD of the logarithm of the noise, between voxels."""
    tuning_spread: float
    """The same for the signal, over the noise."""
    run_spread: float
    baseline_scale: float
    level: float
    """The mean response over the noise of one run, and its SD between voxels."""
    level_sd: float


HAXBY = TypicalRoi(
    reliability=0.066,
    n_voxels=200,
    share_like_noise=0.0,
    first_factor=0.22,
    factor_decay=1.28,
    smoothness=0.59,
    voxel_spread=0.32,
    tuning_spread=0.11,
    run_spread=0.08,
    baseline_scale=0.23,
    level=0.73,
    level_sd=0.38,
)
"""Four everyday objects in the 200 most responsive voxels of one subject of Haxby et al. (2001), as
analyses/haxby_typical.py measures them."""

_N_BRAINS = 16
_N_RUN_SCALES = 12


def typical_cohort(design: PairDesign, shown: np.ndarray, n_voxels: int, reliability: float) -> Cohort:
    """`reliability` is that of one run. Half of the voxels lie in each hemisphere."""
    # The brains are part of what is assumed, so they do not change with a forecast's seed.
    rng, n_singles = np.random.default_rng(0), len(design.single_names)
    voxels = [_voxels(n_voxels, rng, responds=reliability > 0) for _ in range(_N_BRAINS)]
    signal = np.full(_N_BRAINS, reliability / max(1 - reliability, 1e-6))
    even = np.broadcast_to(np.eye(n_singles) - 1 / n_singles, (_N_BRAINS, n_singles, n_singles))
    return Cohort(design, voxels, signal, even, HAXBY.share_like_noise, shown)


def _voxels(n_voxels: int, rng: np.random.Generator, responds: bool) -> Voxels:
    shares = HAXBY.first_factor * np.arange(1, MOST_FACTORS + 1) ** -HAXBY.factor_decay
    factors = np.sqrt(shares)[:, None] * rng.standard_normal((MOST_FACTORS, n_voxels))
    own_sd = np.sqrt(1 - shares.sum())
    sd = rng.lognormal(0, HAXBY.voxel_spread, n_voxels)
    scale = sd / np.sqrt(np.sum(factors**2, axis=0) + own_sd**2)
    run_scales = rng.lognormal(0, HAXBY.run_spread, _N_RUN_SCALES)
    tuning_sd = sd * rng.lognormal(0, HAXBY.tuning_spread, n_voxels)
    return Voxels(
        (factors * scale).astype(np.float32),
        (own_sd * scale).astype(np.float32),
        HAXBY.smoothness,
        run_scales / np.sqrt(np.mean(run_scales**2)),
        1.0,
        HAXBY.baseline_scale,
        rng.normal(HAXBY.level, HAXBY.level_sd, n_voxels) * sd * responds,
        tuning_sd * np.sqrt(np.sum(sd**2) / np.sum(tuning_sd**2)),
        np.where(np.arange(n_voxels) % 2, 1, -1).astype(np.int8),
    )
