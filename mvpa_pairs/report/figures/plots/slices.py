"""Cutting images into slices, on any grid and in any space."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from mvpa_pairs.errors import InputError

if TYPE_CHECKING:
    from nibabel import Nifti1Image

TEMPLATE_FILE = "template_file"
"""The key in `extra` by which the template is known. To ask nilearn would cost each worker a slow import."""


@dataclass(frozen=True)
class Volume:
    """`values[x, y, z]`, with axes that run as nearly as they can to the right, forwards and upwards."""

    values: np.ndarray
    affine: np.ndarray

    @classmethod
    def of(cls, image: Nifti1Image) -> Volume:
        from nibabel import orientations
        from nibabel.spatialimages import SpatialImage

        if not isinstance(image, SpatialImage):
            raise InputError(f"A brain figure takes images, not a {type(image).__name__}.", fix="Use nibabel.load.")
        if len(image.shape) < 3 or any(size != 1 for size in image.shape[3:]):
            raise InputError(f"A brain figure takes 3D images, but one has the shape {image.shape}.")
        turn = orientations.io_orientation(image.affine)
        values = np.asanyarray(image.dataobj).reshape(image.shape[:3])
        affine = image.affine @ orientations.inv_ornt_aff(turn, values.shape)
        return cls(orientations.apply_orientation(values, turn), affine)

    @property
    def cut_axis(self) -> int:
        """Slices are axial, unless the volume is itself one slice in another plane."""
        return self.values.shape.index(1) if 1 in self.values.shape[:2] and self.values.shape[2] > 1 else 2

    @property
    def plane_axes(self) -> list[int]:
        """The axes that run across and up a slice."""
        return [axis for axis in range(3) if axis != self.cut_axis]

    @property
    def plane_mm(self) -> np.ndarray:
        """A slice's width and height."""
        return (np.linalg.norm(self.affine[:3, :3], axis=0) * self.values.shape)[self.plane_axes]

    @cached_property
    def highest(self) -> float:
        return float(np.nanmax(self.values))

    def cropped(self, margin_mm: float = 4) -> Volume:
        """Without the empty space around the anatomy."""
        filled = self.values > 0
        if not filled.any():
            return self
        margins = np.ceil(margin_mm / np.linalg.norm(self.affine[:3, :3], axis=0)).astype(int)
        spans = [np.flatnonzero(filled.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        starts = [max(0, span[0] - margin) for span, margin in zip(spans, margins, strict=True)]
        box = tuple(
            slice(start, span[-1] + margin + 1) for start, span, margin in zip(starts, spans, margins, strict=True)
        )
        shift = np.eye(4)
        shift[:3, 3] = starts
        return Volume(self.values[box], self.affine @ shift)

    def sampled(self, picture: Picture) -> np.ndarray:
        """[row, column]: the nearest voxel's value at each pixel, and NaN outside the volume."""
        rows, columns = np.ogrid[: picture.shape[0], : picture.shape[1]]
        indices, inside = [], np.ones(picture.shape, bool)
        to_voxels = np.linalg.inv(self.affine) @ picture.affine
        for (down, across, _, start), size in zip(to_voxels, self.values.shape, strict=False):
            # Unless the volume is oblique, an index changes along the rows or the columns alone, and stays a vector.
            index = np.floor(start + 0.5 + (down * rows if down else 0) + (across * columns if across else 0))
            inside &= (index >= 0) & (index < size)
            indices.append(index.clip(0, size - 1).astype(int))
        return np.where(inside, self.values[tuple(indices)].astype(np.float32), np.nan)


@dataclass(frozen=True)
class Picture:
    """A plane of pixels. `affine` takes (row, column, 0) to the world, and `centre_mm` is where its middle lies."""

    shape: tuple[int, int]
    affine: np.ndarray
    centre_mm: np.ndarray

    @classmethod
    def across(cls, frame: Volume, cut: float, width: int, height: int) -> Picture:
        """The picture that the frame's slice at `cut` just fits into."""
        across, up = frame.plane_axes
        voxels_per_pixel = max(frame.plane_mm / (width, height)) / np.linalg.norm(frame.affine[:3, :3], axis=0)
        centre = np.append((np.array(frame.values.shape) - 1) / 2, 1)
        centre[frame.cut_axis] = cut
        to_voxels = np.zeros((4, 4))
        to_voxels[up, 0], to_voxels[across, 1] = -voxels_per_pixel[up], voxels_per_pixel[across]
        to_voxels[:, 3] = centre - to_voxels[:, :2] @ [(height - 1) / 2, (width - 1) / 2]
        return cls((height, width), frame.affine @ to_voxels, (frame.affine @ centre)[:3])


def anatomy_in(image: Nifti1Image) -> Volume:
    """Crop a background to its anatomy. The template lies under most figures, and is read only once.

    Parameters
    ----------
    image : Nifti1Image
        A 3D image that is zero outside the anatomy.

    Returns
    -------
    Volume

    Examples
    --------
    >>> brain = anatomy_in(mni_template())  # doctest: +SKIP
    """
    file = getattr(image, "extra", {}).get(TEMPLATE_FILE)
    return _template(file) if file and file == image.get_filename() else Volume.of(image).cropped()


@cache
def _template(file: str) -> Volume:
    import nibabel

    return Volume.of(nibabel.load(file)).cropped()


def cuts_through(data: Volume, frame: Volume, n_cuts: int) -> np.ndarray:
    """Up to `n_cuts` places along the frame's cut axis, spread evenly over the voxels that have a value."""
    voxels = np.argwhere(np.isfinite(data.values))
    if not len(voxels):
        return np.array([frame.values.shape[frame.cut_axis] // 2])
    to_depth = (np.linalg.inv(frame.affine) @ data.affine)[frame.cut_axis]
    depths = (voxels @ to_depth[:3] + to_depth[3]).round(2)
    if n_cuts == 1:
        return np.quantile(depths, [0.5], method="nearest")
    levels = np.unique(depths)
    return np.unique(levels[((np.arange(n_cuts) + 0.5) / n_cuts * len(levels)).astype(int)])
