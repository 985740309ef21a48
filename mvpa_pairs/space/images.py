"""The grid and the values of an image of any kind."""

from __future__ import annotations

from typing import Any

import numpy as np

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.space.base import CORTEX, Image, Space, UnreadImage
from mvpa_pairs.space.surfaces import CiftiSpace, SurfaceSpace
from mvpa_pairs.space.volumes import VolumeSpace


def is_image(candidate: object) -> bool:
    """Whether this is an image, and no array or path."""
    return hasattr(candidate, "dataobj") or isinstance(candidate, UnreadImage) or bool(_hemispheres_of(candidate))


def grid_of(image: Image) -> Space:
    """Every place of an image's grid. Only its header is read."""
    if not is_image(image):
        raise InputError(f"This needs an image, not {type(image).__name__}.", fix="Give nibabel.load(path).")
    if isinstance(image, UnreadImage):
        return image.grid
    if parts := _hemispheres_of(image):
        meshes = image.mesh.parts if hasattr(image, "mesh") else {}
        grid = SurfaceSpace.of_sizes({side: len(values) for side, values in parts.items()})
        return grid.with_meshes({side: Mesh(mesh.coordinates, mesh.faces) for side, mesh in meshes.items()})
    if _is_cifti(image):
        return image.extra.get("grid") or CiftiSpace.of_map(image.header.get_index_map(1))
    if len(image.shape) < 3:
        raise InputError(f"An image must be a 3D volume or several, but its shape is {image.shape}.")
    return VolumeSpace(image.shape[:3], image.affine)


def frames_of(image: Image) -> np.ndarray:
    """An image's values: a frame, or [*shape, map] if it has an axis of maps."""
    if isinstance(image, UnreadImage):
        frames = np.array([frame.copy() for frame in image.read()]).T
    elif parts := _hemispheres_of(image):
        frames = np.concatenate([parts[side] for side in CORTEX if side in parts])
    elif _is_cifti(image):
        frames = np.asanyarray(image.dataobj).T
    else:
        return np.asanyarray(image.dataobj)
    return frames[:, 0] if frames.shape[1:] == (1,) else frames


def values_in(space: Space, image: Image) -> np.ndarray:
    """[voxel] or [voxel, map]: what an image on the same grid holds in the voxels of a space."""
    space.require_same_grid(grid_of(image), "The image")
    return space.from_frame(frames_of(image))


def as_space(mask: Image | Space) -> Space:
    """The places where a mask image is neither zero nor NaN. A Space is returned as it is."""
    if isinstance(mask, Space):
        return mask
    grid, frames = grid_of(mask), frames_of(mask)
    if frames.size != len(grid):
        raise InputError(f"A mask must be one 3D volume or one map, but its shape is {frames.shape}.")
    space = grid.where((frames != 0) & ~np.isnan(frames))
    space._mask_img = mask
    return space


def mask_array(mask_img: Image) -> np.ndarray:
    """A frame of bool: the places of a mask image that are neither zero nor NaN."""
    return as_space(mask_img).mask


def same_grid(first: Image, second: Image) -> bool:
    """Whether two images have values for the same places."""
    return grid_of(first).same_grid(grid_of(second))


def _hemispheres_of(image: Any) -> dict[str, np.ndarray]:
    """The values of nilearn's SurfaceImage or PolyData, which are told by their looks, as nilearn is slow to import."""
    data = image.data if hasattr(image, "mesh") else image
    return data.parts if type(data).__name__ == "PolyData" else {}


def _is_cifti(image: Image) -> bool:
    return hasattr(image, "nifti_header")
