"""A simulated head in MNI space, with regions where LOC, FFA, PPA and IPS belong."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import NamedTuple

import numpy as np
from nibabel.affines import from_matvec

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.rois.search_regions import in_search_region
from mvpa_pairs.simulate.population import Tuning
from mvpa_pairs.space.surfaces import CiftiSpace, Structure, Structures, SurfaceSpace
from mvpa_pairs.space.volumes import VolumeSpace

SURFACE_FORMATS = ("gifti", "cifti")
LOCALIZER_CONDITIONS = ("faces", "objects", "scenes", "scrambled")

Point = tuple[float, float, float]


class Area(NamedTuple):
    """A bilateral region: how a localizer finds it, its right half's centre and shape, and how it responds."""

    contrast: str
    within: str
    centre_mm: Point
    shape: Point
    volume_mm3: float
    tuning: Tuning
    localizer: dict[str, float]


# As in the paper, position counts for more than identity in pLOC, and for no more in aLOC.
AREAS = {
    "pLOC": Area(
        "objects - scrambled",
        "lateral_occipital",
        centre_mm=(46, -75, -1),
        shape=(10, 11, 12),
        volume_mm3=11_600,
        tuning=Tuning(selectivity=2.0, position_gain=0.5, mean_response=1.4),
        localizer={"faces": 1.4, "objects": 2.0, "scenes": 1.2, "scrambled": 0.8},
    ),
    "aLOC": Area(
        "objects - scrambled",
        "fusiform",
        centre_mm=(35, -57, -14),
        shape=(6, 10, 8),
        volume_mm3=4_400,
        tuning=Tuning(selectivity=2.0, position_gain=0.25, mean_response=1.2),
        localizer={"faces": 1.0, "objects": 1.6, "scenes": 1.0, "scrambled": 0.6},
    ),
    "FFA": Area(
        "faces - objects",
        "fusiform",
        centre_mm=(41, -48, -18),
        shape=(5, 9, 7),
        volume_mm3=3_000,
        tuning=Tuning(selectivity=1.5, position_gain=0.2, mean_response=0.7),
        localizer={"faces": 2.0, "objects": 0.8, "scenes": 0.6, "scrambled": 0.5},
    ),
    "PPA": Area(
        "scenes - faces",
        "parahippocampal",
        centre_mm=(26, -32, -15),
        shape=(7, 9, 8),
        volume_mm3=4_000,
        tuning=Tuning(selectivity=1.0, position_gain=0.2, mean_response=0.5),
        localizer={"faces": 0.4, "objects": 0.6, "scenes": 1.8, "scrambled": 0.6},
    ),
    "IPS": Area(
        "objects - scrambled",
        "intraparietal",
        centre_mm=(32, -54, 46),
        shape=(8, 11, 8),
        volume_mm3=6_000,
        tuning=Tuning(selectivity=1.5, position_gain=0.6, mean_response=0.8),
        localizer={"faces": 0.8, "objects": 1.4, "scenes": 0.8, "scrambled": 0.4},
    ),
}

_WHOLE_HEAD_MM = ((-78, -112, -50), (78, 76, 84))
_BACK_OF_HEAD_MM = ((-66, -95, -33), (67, -14, 65))
_BRAIN_CENTRE_MM = (0, -18, 14)
_BRAIN_RADII_MM = (70, 90, 64)
_MARGIN_MM = 7
_RIGHT_THALAMUS_MM = ((6, -26, 2), (14, -14, 10))
_CENTRE_SD_MM = 1.5


@dataclass(frozen=True)
class HeadGrid:
    """The voxels of every subject's images. For the whole head at 2 mm, these are SPM's 79 × 95 × 68."""

    voxel_mm: float
    whole_head: bool

    space_label = "MNI152NLin2009cAsym"

    @cached_property
    def space(self) -> VolumeSpace:
        low, high = np.array(_WHOLE_HEAD_MM if self.whole_head else _BACK_OF_HEAD_MM)
        shape = ((high - low) // self.voxel_mm + 1).astype(int)
        return VolumeSpace(tuple(shape), from_matvec(float(self.voxel_mm) * np.eye(3), low))

    @cached_property
    def coordinates_mm(self) -> np.ndarray:
        """[x, y, z, 3]."""
        return self.space.to_frame(self.space.rounded_coordinates_mm)

    def brain(self, whole: bool, rng: np.random.Generator) -> np.ndarray:
        """A frame of bool: an ellipsoid of a brain's size if it is `whole`, and else nothing."""
        if not whole:
            return np.zeros(self.space.shape, bool)
        radii = np.multiply(_BRAIN_RADII_MM, rng.uniform(0.97, 1.03, 3))
        return np.linalg.norm((self.coordinates_mm - _BRAIN_CENTRE_MM) / radii, axis=-1) <= 1


@dataclass(frozen=True)
class SurfaceGrid:
    """The vertices of fsaverage5, in one of the `SURFACE_FORMATS`. CIFTI has two small thalami too."""

    meshes: Mapping[str, Mesh]
    format: str

    space_label = "fsaverage5"

    @cached_property
    def space(self) -> SurfaceSpace:
        cortex = SurfaceSpace.of_sizes({side: len(mesh) for side, mesh in self.meshes.items()})
        if self.format == "gifti":
            return cortex.with_meshes(self.meshes)
        head, parts, (low, high) = HeadGrid(2, whole_head=True), list(cortex.structures.parts), _RIGHT_THALAMUS_MM
        for side, sign in (("LEFT", -1), ("RIGHT", 1)):
            mirrored = head.coordinates_mm * [sign, 1, 1]
            inside = np.all((mirrored >= low) & (mirrored <= high), axis=-1)
            parts.append(Structure(f"CIFTI_STRUCTURE_THALAMUS_{side}", np.argwhere(inside)))
        return CiftiSpace(Structures(parts, head.space)).with_meshes(self.meshes)

    @cached_property
    def coordinates_mm(self) -> np.ndarray:
        """[place, 3]."""
        return self.space.rounded_coordinates_mm

    def brain(self, whole: bool, rng: np.random.Generator) -> np.ndarray:
        """bool[place]: the thalami, and the cortex if it is `whole`."""
        return whole | (self.space.places >= sum(self.space.mesh_sizes.values()))


def areas_for(regions: list[str]) -> dict[str, Area]:
    """Where each region goes. One with a name that is not ours takes the next free place."""
    free = cycle(sorted(AREAS, key=lambda name: name in regions))
    return {name: AREAS[name] if name in AREAS else AREAS[next(free)] for name in sorted(regions)}


def place_regions(
    n_voxels: Mapping[str, int], areas: Mapping[str, Area], grid: HeadGrid | SurfaceGrid, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """A frame of bool for each region: exactly its number of voxels, the nearest to its centre that are still free.

    A region leaves its search region only when that is full.
    """
    places = grid.coordinates_mm.reshape(-1, 3)
    if sum(n_voxels.values()) > len(places):
        raise InputError(
            f"The regions have {sum(n_voxels.values()):,} voxels, and the head has {len(places):,} of this size.",
            fix="Choose smaller voxels.",
        )
    mirrored = np.column_stack([np.abs(places[:, 0]), places[:, 1:]])
    free = np.ones(len(places), bool)
    masks = {}
    for name in sorted(n_voxels, key=lambda name: (n_voxels[name], name)):
        area = areas[name]
        centre, size = rng.normal(area.centre_mm, _CENTRE_SD_MM), n_voxels[name]
        drawback = 2 * ~free + ~in_search_region(area.within, places)
        able = np.flatnonzero(drawback <= np.bincount(drawback).cumsum().searchsorted(size))
        distance = np.linalg.norm((mirrored[able] - centre) / area.shape, axis=1)
        nearest = able[np.lexsort((distance, drawback[able]))[:size]]
        free[nearest] = False
        masks[name] = np.zeros(grid.space.shape, bool)
        masks[name].put(nearest, True)
    return masks


def brain_mask(
    regions: np.ndarray, grid: HeadGrid | SurfaceGrid, whole_brain: bool, rng: np.random.Generator
) -> np.ndarray:
    """A frame of bool: the places in and around the `regions`, and with `whole_brain` all that a brain would fill."""
    from scipy.spatial import KDTree

    # The tree's bound is exclusive, and the margin is not.
    distances, _ = KDTree(grid.coordinates_mm[regions]).query(
        grid.coordinates_mm, distance_upper_bound=_MARGIN_MM + 1e-6
    )
    return np.isfinite(distances) | grid.brain(whole_brain, rng)
