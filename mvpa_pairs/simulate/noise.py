"""Noise, and how much of it gives a stated reliability."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mvpa_pairs.simulate.smoothing import Smoother


class Noise(NamedTuple):
    """What the noise is like, apart from its size.

    `spread` is the SD of the log of a voxel's noise level. `shared` is the share of a pattern's noise variance
    that all conditions of a run have in common, as when the run's baseline is misjudged.
    """

    spread: float = 0.3
    shared: float = 0.3

    def voxel_levels(self, smoother: Smoother, rng: np.random.Generator) -> np.ndarray:
        """[voxel]: each voxel's relative noise SD."""
        return np.exp(self.spread * smoother.noise(1, rng)[:, 0])

    def covariance(self, n_conditions: int) -> np.ndarray:
        """[condition, condition] within a run, at a noise SD of 1."""
        return self.shared + (1 - self.shared) * np.eye(n_conditions)

    def draw(self, n_runs: int, n_conditions: int, smoother: Smoother, rng: np.random.Generator) -> np.ndarray:
        """float32[run, condition, voxel] with an SD of 1."""
        draws = smoother.noise(n_runs * (n_conditions + 1), rng).T.reshape(n_runs, n_conditions + 1, -1)
        noise = np.multiply(draws[:, 1:], (1 - self.shared) ** 0.5, order="C")
        noise += self.shared**0.5 * draws[:, :1]
        return noise


def variance_of_run_means(covariances: Sequence[np.ndarray], shown: np.ndarray) -> float:
    """The expected variance across conditions of noise that is averaged over the runs that showed each.

    `covariances[run]` is [condition, condition], and `shown` is bool[run, condition].
    """
    shares = shown / shown.sum(axis=0)
    of_means = sum(covariance * np.outer(share, share) for covariance, share in zip(covariances, shares, strict=True))
    n_conditions = shown.shape[1]
    return float((np.trace(of_means) - np.sum(of_means) / n_conditions) / (n_conditions - 1))


def noise_sd_for(reliability: float, singles: np.ndarray, levels: np.ndarray, unit_variance: float) -> np.ndarray:
    """[voxel]: the noise SD, in proportion to `levels[voxel]`, that gives the true `singles[single, voxel]` this
    reliability. `unit_variance` is `variance_of_run_means` at an SD of 1. Pure noise has no scale, and keeps `levels`.
    """
    if reliability == 0:
        return levels
    wanted = singles.var(axis=0, ddof=1).mean() * (1 - reliability) / reliability
    return levels * np.sqrt(wanted / (unit_variance * np.mean(levels**2)))
