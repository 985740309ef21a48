"""Masks, atlases and t-maps of any format, and their values where the data are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.images.placement import Placement
from mvpa_pairs.io.images.reading import onto_grid, open_image, read_volume
from mvpa_pairs.io.surfaces.files import is_surface_file, read_surface_file, require_same_meshes
from mvpa_pairs.rois.atlas import LabelMap
from mvpa_pairs.space.base import LEFT, RIGHT, Space
from mvpa_pairs.space.images import frames_of, grid_of
from mvpa_pairs.space.surfaces import SurfaceSpace


@dataclass(frozen=True, eq=False)
class MaskFile(ABC):
    """A file that an ROI is made from, read for one `data` grid.

    Attributes
    ----------
    placement : Placement
    maps : list of LabelMap
        Only a label file may have more than one.
    grid, data : Space
        The file's own grid, and that of the data.
    """

    placement: Placement
    maps: list[LabelMap]
    grid: Space
    data: Space

    @abstractmethod
    def values_in(self, space: Space, map_number: int = 0) -> np.ndarray:
        """[voxel]: a map's values in any voxels of the data's kind. NaN where it has none."""

    @abstractmethod
    def beyond_data(self, part: Space) -> np.ndarray:
        """bool[voxel]: which of these places of the file's grid lie outside the data's."""


@dataclass(frozen=True, eq=False)
class _VolumeMask(MaskFile):
    on_data_grid: np.ndarray

    def values_in(self, space: Space, map_number: int = 0) -> np.ndarray:
        if space.same_grid(self.data):
            return self.on_data_grid[space.places]
        return self.grid.resample(self.maps[0].frame.ravel(), space)

    def beyond_data(self, part: Space) -> np.ndarray:
        return ~self.data.in_view(part)


@dataclass(frozen=True, eq=False)
class _SurfaceMask(MaskFile):
    def values_in(self, space: Space, map_number: int = 0) -> np.ndarray:
        return self.grid.resample(self.maps[map_number].frame, space)

    def beyond_data(self, part: Space) -> np.ndarray:
        """A hemisphere that the data lack altogether is no loss."""
        sides = [{"left": LEFT, "right": RIGHT}[side] for side in self.data.mesh_sizes]
        return np.isnan(self.data.resample(np.zeros(len(self.data)), part)) & np.isin(part.hemispheres, sides)


def read_mask_file(path: Path, data: Space, hemisphere: str | None = None) -> MaskFile:
    """Read a mask, an atlas or a t-map, and refuse one that cannot lie on the data's grid or mesh.

    Parameters
    ----------
    path : Path
    data : Space
        The data's whole grid.
    hemisphere : {"left", "right"}, optional
        The hemisphere that a file on one hemisphere's mesh has to be for.

    Returns
    -------
    MaskFile
    """
    if is_surface_file(path):
        return _read_surface_mask(path, data, hemisphere)
    placement, volume = Placement.of(path, open_image(path)), read_volume(path)
    return _VolumeMask(placement, [LabelMap(frames_of(volume))], grid_of(volume), data, onto_grid(volume, data, path))


def _read_surface_mask(path: Path, data: Space, hemisphere: str | None) -> MaskFile:
    if not isinstance(data, SurfaceSpace):
        cause = "It holds values on a surface, but the data are volumes."
        raise InputError(cause, path=path, fix="Use a volume in the data's space, or analyse surface data.")
    file = read_surface_file(path, hemisphere, data)
    require_same_meshes(file.grid.mesh_sizes, data, path)
    if len(file.values) > 1 and not file.label_names:
        raise InputError(f"One map is needed, but the file has {len(file.values)}.", path=path, fix="Split it.")
    by_map = zip(file.values, file.label_names or [{}], strict=True)
    maps = [LabelMap(values, names, file.lists_vertices) for values, names in by_map]
    return _SurfaceMask(Placement.on_surface(path), maps, file.grid.with_meshes(data.meshes), data)
