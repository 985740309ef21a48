"""Where simulated voxels are, and what neighbours have in common."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from mvpa_pairs.space.base import Space
from mvpa_pairs.space.volumes import VolumeSpace

SMOOTHNESS_MM = 4.0
"""FWHM of tuning and of noise: the kernel that Baeck et al. (2013) smoothed with."""


class Smoother:
    """A Gaussian kernel on the voxels of a space. Its weights are not negative, and nothing enters from outside."""

    def __init__(self, space: Space, fwhm_mm: float) -> None:
        self.n_voxels = len(space)
        self._passes = space.gaussian_passes(fwhm_mm) if fwhm_mm > 0 and len(space) else []
        # One path leads from a voxel to a neighbour through the passes, so squared weights multiply too.
        variance = np.ones(self.n_voxels, np.float32)
        for weights in self._passes:
            variance = weights.power(2) @ variance
        self._unit_scale = (variance**-0.5)[:, None]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """[voxel, k]: weighted sums of the neighbours' `values[voxel, k]`."""
        for weights in self._passes:
            values = weights @ values
        return values

    def noise(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        """float32[voxel, sample]: smooth Gaussian noise, with a variance of 1 at the edges too."""
        noise = self(rng.standard_normal((self.n_voxels, n_samples), np.float32))
        noise *= self._unit_scale
        return noise


@lru_cache(maxsize=16)
def compact_roi(
    n_voxels: int, voxel_mm: float, smoothness_mm: float, bilateral: bool = False
) -> tuple[Space, Smoother]:
    """The first `n_voxels` of the smallest cube that holds them, and their smoother.

    The cube lies in the right hemisphere or, if `bilateral`, across the midline.
    """
    side = int(np.ceil(np.cbrt(n_voxels)))
    length, affine = side, np.diag([voxel_mm] * 3 + [1.0])
    if bilateral:
        # The midline is trusted only in the middle of the image, which takes two slices and no empty one.
        side = min(side, max(1, math.isqrt(n_voxels - 1)))
        length = math.ceil(n_voxels / side**2)
        affine[0, 3] = (0.5 - length // 2) * voxel_mm
    mask = (np.arange(length * side**2) < n_voxels).reshape(length, side, side)
    space = VolumeSpace(mask.shape, affine).where(mask)
    return space, Smoother(space, smoothness_mm)
