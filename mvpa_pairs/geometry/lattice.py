"""Neighbours, smoothing and resampling among voxels that an affine places."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.reach import FWHM_IN_SIGMAS, KERNEL_RADIUS_SD, OUTSIDE, RADIUS_TOLERANCE_MM

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class LatticeNeighbours:
    """The `Neighbours` of `voxels[voxel, 3]`. They are looked up when needed, so memory does not grow with radius."""

    def __init__(self, voxels: np.ndarray, affine: np.ndarray | None, radius_mm: float) -> None:
        voxels = voxels - voxels.min(axis=0)
        steps = _steps_within(radius_mm, affine, voxels.max(axis=0))

        # The voxels' numbers, in a box with enough margin that no step leaves it.
        margin = steps.max(axis=0)
        shape = voxels.max(axis=0) + 2 * margin + 1
        strides = np.array([shape[1] * shape[2], shape[2], 1])
        self._centres: np.ndarray = (voxels + margin) @ strides
        self._offsets: np.ndarray = steps @ strides
        self._numbers: np.ndarray = np.full(shape.prod(), OUTSIDE, dtype=np.int32)
        self._numbers[self._centres] = np.arange(len(voxels))
        self.full_size = len(steps)

    def members(self, centres: slice | np.ndarray) -> np.ndarray:
        return self._numbers.take(self._centres[centres, None] + self._offsets)

    def listed(self, centres: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        members = self.members(centres)
        inside = members != OUTSIDE
        return members[inside], inside.sum(axis=1)


def _steps_within(radius_mm: float, affine: np.ndarray | None, longest: np.ndarray) -> np.ndarray:
    """int[step, 3]: the steps along the grid that go no further than the radius, shortest first."""
    if affine is None or not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError("The mask's affine does not give its voxels a size.", fix="Give the mask the data's affine.")
    to_mm = affine[:3, :3]
    limit_mm = radius_mm + RADIUS_TOLERANCE_MM
    reach = np.minimum(limit_mm * np.linalg.norm(np.linalg.inv(to_mm), axis=1), longest).astype(int)
    steps = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    length_mm = np.linalg.norm(steps @ to_mm.T, axis=1)
    return steps[np.argsort(length_mm, kind="stable")[: (length_mm <= limit_mm).sum()]]


def sharing_a_face(voxels: np.ndarray) -> csr_array:
    """Sparse and symmetric [voxel, voxel], among `voxels[voxel, 3]`."""
    from scipy.sparse import csr_array

    others = LatticeNeighbours(voxels, np.eye(4), 1).members(slice(None))[:, 1:]
    inside = others != OUTSIDE
    starts = np.r_[0, inside.sum(axis=1).cumsum()]
    return csr_array((np.ones(starts[-1], bool), others[inside], starts), shape=(len(voxels), len(voxels)))


class VoxelSampler:
    """Maps float32[x, y, z] to the values of `voxels` (bool[x, y, z], not empty), in the order of `volume[voxels]`.

    Smoothing equals nilearn's `smooth_img`, but is worked out only for the planes that hold a chosen voxel. It is
    fastest on volumes in Fortran order, as NIfTI stores them.
    """

    def __init__(self, voxels: np.ndarray, affine: np.ndarray, fwhm_mm: float) -> None:
        self.smooths = fwhm_mm > 0
        places, shape = np.nonzero(voxels), voxels.shape
        if self.smooths:
            planes, places = zip(*(np.unique(along, return_inverse=True) for along in places), strict=True)
            sigmas = fwhm_mm / FWHM_IN_SIGMAS / voxel_sizes_mm(affine)
            self._kernels, self._box = zip(*map(_smoothing_matrix, shape, sigmas, planes), strict=True)
            shape = tuple(map(len, planes))
        self._places = np.ravel_multi_index(places, shape, order="F")

    def __len__(self) -> int:
        return len(self._places)

    def __call__(self, volume: np.ndarray) -> np.ndarray:
        return (self._smooth(volume) if self.smooths else volume.T).take(self._places)

    def fill(self, values: np.ndarray, frames: Iterable[np.ndarray]) -> None:
        for row, volume in zip(values, frames, strict=True):
            row[:] = self(volume)

    def _smooth(self, volume: np.ndarray) -> np.ndarray:
        """[z, y, x], on the chosen planes."""
        along_x, along_y, along_z = self._kernels
        box = volume[self._box].T
        box = (along_z @ box.reshape(len(box), -1)).reshape(-1, *box.shape[1:])
        return (along_y @ box).reshape(-1, box.shape[2]) @ along_x.T


def _smoothing_matrix(size: int, sigma: float, planes: np.ndarray) -> tuple[np.ndarray, slice]:
    """The weights [plane, source plane] of a Gaussian filter along one axis, and the source planes that it reads."""
    from scipy.ndimage import gaussian_filter1d

    impulses = np.zeros((len(planes), size), np.float32)
    impulses[np.arange(len(planes)), planes] = 1
    # A filter that reflects at the edges is a symmetric matrix, so its rows are its responses to impulses.
    weights = gaussian_filter1d(impulses, max(sigma, 0.01), axis=1)
    sources = np.flatnonzero(weights.any(axis=0))
    reach = slice(sources[0], sources[-1] + 1)
    return np.ascontiguousarray(weights[:, reach]), reach


def gaussian_passes(voxels: np.ndarray, affine: np.ndarray, fwhm_mm: float) -> list[csr_array]:
    """Sparse [voxel, voxel], one along each axis: a Gaussian kernel with a peak of 1, among `voxels[voxel, 3]`."""
    from scipy.sparse import csr_array

    voxels = voxels - voxels.min(axis=0)
    sds = fwhm_mm / voxel_sizes_mm(affine) / FWHM_IN_SIGMAS
    radii = np.minimum(KERNEL_RADIUS_SD * sds, voxels.max(axis=0)).astype(int)
    numbers = np.full(voxels.max(axis=0) + 2 * radii + 1, OUTSIDE, np.int32)
    numbers[*(voxels + radii).T] = np.arange(len(voxels))
    passes = []
    for sd, radius, direction in zip(sds, radii, np.eye(3, dtype=int), strict=True):
        steps = np.arange(-radius, radius + 1)
        neighbours = np.column_stack([numbers[*(voxels + radii + step * direction).T] for step in steps])
        rows, taps = np.nonzero(neighbours != OUTSIDE)
        weights = np.exp(-0.5 * (steps / sd) ** 2).astype(np.float32)
        passes.append(csr_array((weights[taps], (rows, neighbours[rows, taps])), shape=(len(voxels), len(voxels))))
    return passes


def voxel_sizes_mm(affine: np.ndarray) -> np.ndarray:
    """[3]: the length of a step along each axis."""
    return np.sqrt(np.sum(affine[:3, :3] ** 2, axis=0))


def resample_nearest(
    volume: np.ndarray, affine: np.ndarray, onto_shape: tuple[int, ...], onto_affine: np.ndarray
) -> np.ndarray:
    """For each voxel of another grid, the value of the float `volume` at its centre. NaN outside the volume."""
    from scipy.ndimage import affine_transform

    # A centre on the border of two voxels goes to the same one, however the image is oriented.
    nudged = onto_affine.copy()
    nudged[:3, 3] += 1e-3
    to_source = np.linalg.solve(affine, nudged)
    return affine_transform(volume, to_source, output_shape=onto_shape, order=0, mode="grid-constant", cval=np.nan)
