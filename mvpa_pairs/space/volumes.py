"""Voxels of a volume."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mvpa_pairs.geometry.lattice import (
    LatticeNeighbours,
    VoxelSampler,
    gaussian_passes,
    resample_nearest,
    sharing_a_face,
    voxel_sizes_mm,
)
from mvpa_pairs.geometry.reach import Neighbours, Sampler
from mvpa_pairs.space.base import Image, Space

if TYPE_CHECKING:
    from scipy.sparse import csr_array


AFFINE_TOLERANCE_MM = 1e-3


class VolumeSpace(Space):
    """Voxels of a 3D grid, in the order of nilearn's `apply_mask`. x < 0 is left."""

    def __init__(self, shape: tuple[int, ...], affine: np.ndarray) -> None:
        super().__init__(tuple(map(int, shape)))
        self.affine = affine

    @property
    def coordinates_mm(self) -> np.ndarray:
        return self._indices @ self.affine[:3, :3].T + self.affine[:3, 3]

    @property
    def hemispheres(self) -> np.ndarray:
        if self.affine is None:
            return np.zeros(len(self), np.int8)
        return np.sign(self.rounded_coordinates_mm[:, 0]).astype(np.int8)

    @property
    def knows_hemispheres(self) -> bool:
        """Whether x = 0 passes through the middle half of the field of view."""
        if self.affine is None:
            return False
        half_width = np.abs(self.affine[0, :3]) @ (np.array(self.shape) - 1) / 2
        middle = self.affine[0, :3] @ (np.array(self.shape) - 1) / 2 + self.affine[0, 3]
        return bool(abs(middle) <= half_width / 2)

    @property
    def spacing_mm(self) -> float:
        """The side of a cube with a voxel's volume."""
        return float(np.cbrt(abs(np.linalg.det(self.affine))))

    def neighbours(self, radius_mm: float) -> Neighbours:
        return LatticeNeighbours(self._indices, self.affine, radius_mm)

    def touching(self) -> csr_array:
        return sharing_a_face(self._indices)

    def sampler(self, fwhm_mm: float, brain: Space) -> Sampler:
        return VoxelSampler(self.mask, self.affine, fwhm_mm)

    def gaussian_passes(self, fwhm_mm: float) -> list[csr_array]:
        return gaussian_passes(self._indices, self.affine, fwhm_mm)

    def resample(self, values: np.ndarray, onto: Space) -> np.ndarray:
        if self.same_grid(onto) or not isinstance(onto, VolumeSpace):
            return super().resample(values, onto)
        return onto.from_frame(resample_nearest(self.to_frame(values), self.affine, onto.shape, onto.affine))

    def in_view(self, other: Space) -> np.ndarray:
        indices = self.indices_at(other.coordinates_mm)
        return ((indices >= -0.5) & (indices <= np.array(self.shape) - 0.5)).all(axis=1)

    def indices_at(self, coordinates_mm: np.ndarray) -> np.ndarray:
        """float[point, 3]: where points in world space lie in the grid."""
        to_grid = np.linalg.inv(self.affine)
        return coordinates_mm @ to_grid[:3, :3].T + to_grid[:3, 3]

    def voxel_size_in(self, other: Space) -> float:
        return (self.spacing_mm / other.spacing_mm) ** 3

    def same_grid(self, other: Space) -> bool:
        if not isinstance(other, VolumeSpace) or self.shape != other.shape:
            return False
        return self.affine is other.affine or bool(np.abs(self.affine - other.affine).max() <= AFFINE_TOLERANCE_MM)

    def describe_grid(self) -> str:
        from nibabel.orientations import aff2axcodes

        voxels = f"{' × '.join(map(str, self.shape))} voxels"
        if self.affine is None:
            return voxels
        sizes = " × ".join(f"{size:.3g}" for size in voxel_sizes_mm(self.affine))
        return f"{voxels} of {sizes} mm in {''.join(map(str, aff2axcodes(self.affine)))} order"

    def compare_grid(self, other: Space) -> str:
        if not isinstance(other, VolumeSpace):
            return super().compare_grid(other)
        largest = np.abs(self.affine - other.affine).max()
        return f"{super().compare_grid(other)} The affines differ by up to {largest:.3g} mm."

    @property
    def _indices(self) -> np.ndarray:
        return np.column_stack(np.unravel_index(self.places, self.shape))

    def _image(self, frames: np.ndarray) -> Image:
        from nibabel import Nifti1Image

        return Nifti1Image(frames, self.affine)

    def _grid_key(self) -> list[Any]:
        return [np.asarray(self.affine).tolist()]

    def _how_to_match(self, other: Space) -> str:
        if not isinstance(other, VolumeSpace):
            return super()._how_to_match(other)
        return 'Resample it: nilearn.image.resample_to_img(image, data, interpolation="nearest").'
