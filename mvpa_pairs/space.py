"""Where the voxels are. This is the one module that tells the kinds of space apart.

A *grid* is every place that an image has a value for, and a *frame* is an array with one value for each of them. A
*space* is some of a grid's places, in order: the voxels. The name of a template, such as MNI152NLin2009cAsym, is
another thing, and is called a *space label*.
"""

from __future__ import annotations

import copy
import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.lattice import (
    LatticeNeighbours,
    VoxelSampler,
    gaussian_passes,
    resample_nearest,
    voxel_sizes_mm,
)
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.geometry.reach import FWHM_IN_SIGMAS, KERNEL_RADIUS_SD, OUTSIDE, Neighbours, Sampler
from mvpa_pairs.geometry.sparse_reach import Filter, FilterSampler, ListedNeighbours, Patch
from mvpa_pairs.limits import MAX_LISTED_NEIGHBOURS, refuse_over

if TYPE_CHECKING:
    from nibabel.cifti2 import BrainModelAxis
    from scipy.sparse import csr_array

Image: TypeAlias = Any
"""An image of nibabel's or nilearn's. Only a Space looks inside one."""

LEFT, RIGHT = -1, 1
AFFINE_TOLERANCE_MM = 1e-3
CORTEX = {"left": "CIFTI_STRUCTURE_CORTEX_LEFT", "right": "CIFTI_STRUCTURE_CORTEX_RIGHT"}


class Space(ABC):
    """Some places of a grid, which the rest of the package calls voxels and handles as vectors.

    Get one from `patterns.space`, `as_space` or `grid_of`.

    Attributes
    ----------
    shape : tuple of int
        The shape of a frame.
    places : ndarray
        int[voxel], rising: each voxel's place in a flattened frame.

    Examples
    --------
    >>> space = patterns.space
    >>> left = space.subset(space.hemispheres < 0)
    >>> image = left.to_image(left.coordinates_mm[:, 1])
    """

    has_places = True
    """Whether the voxels are anywhere, so that they have images and neighbours."""
    states_hemispheres = False
    """Whether the grid itself says which side each place is on, so that no midline has to be found."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._places: np.ndarray | None = None
        self._mask_img: Image | None = None

    def __len__(self) -> int:
        return math.prod(self.shape) if self._places is None else len(self._places)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} of {self.describe_grid()})"

    @property
    def places(self) -> np.ndarray:
        return np.arange(len(self)) if self._places is None else self._places

    @property
    def stored_places(self) -> np.ndarray:
        """int[voxel]: as `places`, in a frame that is flattened in Fortran order, as files hold it."""
        return np.ravel_multi_index(np.unravel_index(self.places, self.shape), self.shape, order="F")

    @property
    def mask(self) -> np.ndarray:
        """A frame of bool: where the voxels are."""
        return self.to_frame(np.ones(len(self), bool), outside=False)

    @property
    def mask_img(self) -> Image:
        """An image that is 1 in the voxels and 0 elsewhere."""
        if self._mask_img is None:
            return self.to_image(np.ones(len(self), np.uint8), outside=0)
        return self._mask_img

    @property
    def rounded_coordinates_mm(self) -> np.ndarray:
        """`coordinates_mm`, rounded so that a header's float32 cannot move a voxel over a border."""
        return self.coordinates_mm.round(3)

    @property
    def whole(self) -> Self:
        """Every place of the grid."""
        return self._at(None)

    @property
    def meshes(self) -> Mapping[str, Mesh]:
        """The mid-thickness mesh of the "left" and of the "right" hemisphere, as far as there are any."""
        return {}

    @property
    def mesh_sizes(self) -> dict[str, int]:
        """The number of vertices that each hemisphere's mesh must have. Empty where the grid needs no mesh."""
        return {}

    def with_meshes(self, meshes: Mapping[str, Mesh]) -> Self:
        """The same voxels on these meshes. A grid that needs none stays as it is."""
        return self

    def subset(self, keep: np.ndarray) -> Self:
        """The voxels where `keep`, bool[voxel], is true."""
        return self._at(self.places[keep])

    def where(self, mask: np.ndarray) -> Self:
        """The places of the whole grid where `mask`, a frame of bool, is true."""
        return self._at(np.flatnonzero(mask))

    def union(self, others: Iterable[Space]) -> Self:
        """The voxels that are in this space or in any of the others, which are on its grid."""
        mask = self.mask
        for other in others:
            mask.put(other.places, True)
        return self.where(mask)

    def inside(self, other: Image | Space) -> np.ndarray:
        """bool[voxel]: which voxels are also in `other`, a mask image or a space on the same grid."""
        other = as_space(other)
        self.require_same_grid(other, "The mask")
        return other.mask.take(self.places)

    def to_frame(self, values: np.ndarray, outside: float = np.nan) -> np.ndarray:
        """[*shape, ...] from `values[voxel, ...]`, in their type."""
        frame = np.full((math.prod(self.shape), *values.shape[1:]), outside, values.dtype)
        frame[self.places] = values
        return frame.reshape(self.shape + values.shape[1:])

    def from_frame(self, frame: np.ndarray) -> np.ndarray:
        """[voxel, ...] from `frame[*shape, ...]`."""
        if self._places is None:
            return frame.reshape(-1, *frame.shape[len(self.shape) :])
        return frame[np.unravel_index(self._places, self.shape)]

    def to_image(self, values: ArrayLike, outside: float = np.nan) -> Image:
        """An image of `values[voxel]` or `values[voxel, map]`, in float32 unless they are uint8."""
        array = np.asarray(values)
        array = array if array.dtype == np.uint8 else array.astype(np.float32, copy=False)
        return self._image(self.to_frame(array, outside))

    def values_of(self, image: Image) -> np.ndarray:
        """[voxel] or [voxel, map]: what an image on the same grid holds in the voxels."""
        self.require_same_grid(grid_of(image), "The image")
        return self.from_frame(frames_of(image))

    def resample(self, values: np.ndarray, onto: Space) -> np.ndarray:
        """[voxel of `onto`]: the nearest of the float `values[voxel]`, and NaN where that is no voxel of this space."""
        onto.require_same_grid(self, "The image")
        return onto.from_frame(self.to_frame(values))

    def in_view(self, other: Space) -> np.ndarray:
        """bool[voxel of `other`]: which lie inside this grid's field of view. Only a volume's has borders."""
        return np.ones(len(other), bool)

    def voxel_size_in(self, other: Space) -> float:
        """How many voxels of `other` one of these is worth."""
        return 1.0

    def require_same_grid(self, other: Space, what: str) -> None:
        """Raise an InputError that starts with `what`, unless `other` is on this grid."""
        if not self.same_grid(other):
            raise InputError(
                f"{what} is on another grid than the data: {other.compare_grid(self)}", fix=self._how_to_match(other)
            )

    def compare_grid(self, other: Space) -> str:
        """How two grids differ, for an error message."""
        return f"{self.describe_grid()}, against {other.describe_grid()}."

    def cache_key(self) -> list[Any]:
        """Plain values that change whenever the voxels or their places do."""
        return [type(self).__name__, list(self.shape), _digest(self.places), *self._grid_key()]

    @property
    def knows_hemispheres(self) -> bool:
        """Whether `hemispheres` can be trusted to follow the brain's midline."""
        return self.has_places

    @property
    @abstractmethod
    def coordinates_mm(self) -> np.ndarray:
        """[voxel, 3]: each voxel's centre in world space."""

    @property
    @abstractmethod
    def hemispheres(self) -> np.ndarray:
        """int8[voxel]: -1 on the left, +1 on the right, and 0 on the midline or where it is not known."""

    @property
    @abstractmethod
    def spacing_mm(self) -> float:
        """The typical distance between neighbouring places."""

    @abstractmethod
    def neighbours(self, radius_mm: float) -> Neighbours:
        """For each voxel, the voxels within the radius. `Spheres` is built on this."""

    @abstractmethod
    def sampler(self, fwhm_mm: float, brain: Space) -> Sampler:
        """A function that smooths a frame and returns the voxels' values. They are among those of `brain`."""

    @abstractmethod
    def gaussian_passes(self, fwhm_mm: float) -> list[csr_array]:
        """Sparse [voxel, voxel] matrices whose product is a Gaussian kernel with a peak of 1."""

    @abstractmethod
    def same_grid(self, other: Space) -> bool:
        """Whether a frame of one is a frame of the other."""

    @abstractmethod
    def describe_grid(self) -> str:
        """The grid in a few words."""

    @abstractmethod
    def _image(self, frames: np.ndarray) -> Image: ...

    def _grid_key(self) -> list[Any]:
        return []

    def _how_to_match(self, other: Space) -> str:
        return "Use a file that was made for the data's grid."

    def _at(self, places: np.ndarray | None) -> Self:
        space = copy.copy(self)
        space._places, space._mask_img = places, None
        return space


class TableSpace(Space):
    """The columns of a bare table, which are nowhere."""

    has_places = False

    def __init__(self, n_voxels: int) -> None:
        super().__init__((n_voxels,))

    @property
    def coordinates_mm(self) -> np.ndarray:
        self._refuse()

    @property
    def hemispheres(self) -> np.ndarray:
        return np.zeros(len(self), np.int8)

    @property
    def spacing_mm(self) -> float:
        self._refuse()

    def neighbours(self, radius_mm: float) -> Neighbours:
        self._refuse()

    def sampler(self, fwhm_mm: float, brain: Space) -> Sampler:
        self._refuse()

    def gaussian_passes(self, fwhm_mm: float) -> list[csr_array]:
        self._refuse()

    def same_grid(self, other: Space) -> bool:
        return isinstance(other, TableSpace) and self.shape == other.shape

    def require_same_grid(self, other: Space, what: str) -> None:
        if not self.same_grid(other):
            self._refuse()

    def describe_grid(self) -> str:
        return f"{self.shape[0]:,} columns of a table"

    def _image(self, frames: np.ndarray) -> Image:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise InputError("This step needs to know where the voxels are.", fix="Build the Patterns with mask_img.")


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


class Structure(NamedTuple):
    """A stretch of a frame: the vertices of one hemisphere, or the voxels of one part of the subcortex."""

    name: str
    """As in CIFTI."""
    indices: np.ndarray
    """int[place] for vertices, and int[place, 3] for voxels."""
    n_vertices: int = 0
    """Of the whole mesh. 0 for voxels."""

    @property
    def side(self) -> str:
        """ "left", "right", or "" for a structure on the midline."""
        return next((side for side in CORTEX if self.name.endswith(side.upper())), "")


@dataclass(frozen=True, eq=False)
class Structures:
    """A grid of vertices and perhaps voxels. All of its spaces share this record, and so what it has worked out."""

    parts: Sequence[Structure]
    subcortex: VolumeSpace | None = None

    @cached_property
    def digest(self) -> list[Any]:
        return [[part.name, part.n_vertices, _digest(part.indices.astype(np.int64))] for part in self.parts]

    @cached_property
    def brain_models(self) -> BrainModelAxis:
        from nibabel.cifti2 import BrainModelAxis

        sizes = [len(part.indices) for part in self.parts]
        vertex, voxel = np.full(sum(sizes), -1), np.full((sum(sizes), 3), -1)
        for part, end in zip(self.parts, np.cumsum(sizes), strict=True):
            (vertex if part.n_vertices else voxel)[end - len(part.indices) : end] = part.indices
        return BrainModelAxis(
            np.repeat([part.name for part in self.parts], sizes),
            voxel,
            vertex,
            *((self.subcortex.affine, self.subcortex.shape) if self.subcortex else (None, None)),
            nvertices={part.name: part.n_vertices for part in self.parts if part.n_vertices},
        )

    @cached_property
    def cifti_map(self) -> Any:
        """The second axis of a CIFTI header."""
        return self.brain_models.to_mapping(1)


class SurfaceSpace(Space):
    """Vertices of the cortex, the left hemisphere's first.

    Its images are nilearn's `SurfaceImage`, or without a mesh nilearn's `PolyData`. Coordinates, neighbours and
    smoothing need the mesh.
    """

    states_hemispheres = True

    def __init__(self, structures: Structures) -> None:
        super().__init__((sum(len(part.indices) for part in structures.parts),))
        self.structures = structures
        self._meshes: Mapping[str, Mesh] = {}

    @classmethod
    def of_sizes(cls, n_vertices: Mapping[str, int]) -> Self:
        """Every vertex of the "left" hemisphere, of the "right", or of both."""
        sizes = {name: int(n_vertices[side]) for side, name in CORTEX.items() if side in n_vertices}
        return cls(Structures([Structure(name, np.arange(size, dtype=np.int32), size) for name, size in sizes.items()]))

    @property
    def brain_models(self) -> BrainModelAxis:
        """The vertex or voxel of every place of the grid, as nibabel describes them."""
        return self.structures.brain_models

    @property
    def meshes(self) -> Mapping[str, Mesh]:
        return self._meshes

    @property
    def mesh_sizes(self) -> dict[str, int]:
        return {part.side: part.n_vertices for part in self.structures.parts if part.n_vertices}

    def with_meshes(self, meshes: Mapping[str, Mesh]) -> Self:
        space = self._at(self._places)
        space._meshes = {side: meshes[side] for side in self.mesh_sizes if side in meshes}
        for side, mesh in space._meshes.items():
            if len(mesh) != self.mesh_sizes[side]:
                raise InputError(
                    f"The {side} mesh has {len(mesh):,} vertices, but the data have {self.mesh_sizes[side]:,}.",
                    fix="Use the mesh that the data were sampled to.",
                )
        return space

    @property
    def coordinates_mm(self) -> np.ndarray:
        places = np.empty((len(self), 3))
        for part, voxels, indices in self._by_structure():
            if part.n_vertices:
                places[voxels] = self._mesh(part).coordinates[indices]
            else:
                places[voxels] = self._subcortical_mm(indices)
        return places

    @property
    def hemispheres(self) -> np.ndarray:
        sides = np.zeros(len(self), np.int8)
        for part, voxels, _ in self._by_structure():
            sides[voxels] = {"left": LEFT, "right": RIGHT}.get(part.side, 0)
        return sides

    @property
    def spacing_mm(self) -> float:
        """The side of a square with a vertex's share of the cortex."""
        areas = [self._mesh(part).area_per_vertex_mm2 for part in self.structures.parts if part.n_vertices]
        return float(np.sqrt(np.mean(areas)))

    def neighbours(self, radius_mm: float) -> Neighbours:
        expected = sum(
            len(indices) * min(len(indices), math.pi * radius_mm**2 / self._mesh(part).area_per_vertex_mm2)
            for part, _, indices in self._by_structure()
            if part.n_vertices
        )
        fix = "Choose a smaller radius, a smaller ROI or a coarser mesh."
        refuse_over(MAX_LISTED_NEIGHBOURS, round(expected), "vertices in all searchlights together", fix=fix)
        patches = (
            Patch(centres + voxels.start, sizes, neighbours + voxels.start)
            for part, voxels, indices in self._by_structure()
            for centres, sizes, neighbours in self._patches(part, indices, radius_mm)
        )
        return ListedNeighbours(len(self), patches)

    def sampler(self, fwhm_mm: float, brain: Space) -> Sampler:
        """Each structure is smoothed apart, and only among the places of `brain`."""
        filters, brain = [], self.where(brain.mask)
        wanted = brain.inside(self)
        for part, voxels, indices in brain._by_structure() if fwhm_mm > 0 else ():
            if len(chosen := np.flatnonzero(wanted[voxels])):
                if part.n_vertices:
                    found = self._mesh(part).diffusion(chosen, indices, fwhm_mm)
                else:
                    found = Filter.averaging(gaussian_passes(indices, self._affine, fwhm_mm), chosen)
                filters.append(Filter(brain.places[voxels][found.sources], found.steps, found.kept))
        return FilterSampler(self.places, len(self.whole), filters)

    def gaussian_passes(self, fwhm_mm: float) -> list[csr_array]:
        from scipy.sparse import csr_array

        sd_mm, places = fwhm_mm / FWHM_IN_SIGMAS, self.coordinates_mm
        members = self.neighbours(KERNEL_RADIUS_SD * sd_mm).members(slice(None))
        rows, columns = np.nonzero(members != OUTSIDE)[0], members[members != OUTSIDE]
        weights = np.exp(-0.5 * np.sum((places[rows] - places[columns]) ** 2, axis=1) / sd_mm**2)
        return [csr_array((weights.astype(np.float32), (rows, columns)), shape=(len(self), len(self)))]

    def resample(self, values: np.ndarray, onto: Space) -> np.ndarray:
        """Vertices are matched by number, and voxels by place. Either grid may lack some that the other has."""
        if not isinstance(onto, SurfaceSpace) or any(
            onto.mesh_sizes.get(side, size) != size for side, size in self.mesh_sizes.items()
        ):
            return super().resample(values, onto)
        by_side, subcortex = self.by_hemisphere(self.to_frame(values)), self.structures.subcortex
        volume = np.full(subcortex.shape if subcortex else 0, np.nan, values.dtype)
        for part, voxels, indices in self._by_structure():
            if not part.n_vertices:
                volume[*indices.T] = values[voxels]
        found = np.full(len(onto), np.nan, values.dtype)
        for part, voxels, indices in onto._by_structure():
            if part.n_vertices and part.side in by_side:
                found[voxels] = by_side[part.side][indices]
            elif not part.n_vertices and subcortex:
                ours = subcortex.indices_at(onto._subcortical_mm(indices)).round().astype(int)
                in_view = ((ours >= 0) & (ours < subcortex.shape)).all(axis=1)
                found[voxels][in_view] = volume[*ours[in_view].T]
        return found

    def same_grid(self, other: Space) -> bool:
        if not isinstance(other, SurfaceSpace) or self.structures.digest != other.structures.digest:
            return False
        ours, theirs = self.structures.subcortex, other.structures.subcortex
        return ours is None or theirs is None or ours.same_grid(theirs)

    def describe_grid(self) -> str:
        parts, words = self.structures.parts, []
        for part in parts:
            if part.n_vertices:
                of_mesh = f" of {part.n_vertices:,}" if len(part.indices) < part.n_vertices else ""
                words.append(f"{len(part.indices):,}{of_mesh} {part.side} vertices")
        if n_voxels := sum(len(part.indices) for part in parts if not part.n_vertices):
            words.append(f"{n_voxels:,} subcortical voxels")
        return " and ".join(words)

    def by_hemisphere(self, frames: np.ndarray) -> dict[str, np.ndarray]:
        """For each side, [vertex of its mesh, ...]. A vertex that the grid lacks is NaN, or 0 among whole numbers."""
        sides = {}
        for part, places, vertices in self.whole._by_structure():
            if part.n_vertices:
                lacking = np.nan if frames.dtype.kind == "f" else 0
                sides[part.side] = np.full((part.n_vertices, *frames.shape[1:]), lacking, frames.dtype)
                sides[part.side][vertices] = frames[places]
        return sides

    @property
    def _affine(self) -> np.ndarray:
        assert self.structures.subcortex is not None
        return self.structures.subcortex.affine

    def _subcortical_mm(self, indices: np.ndarray) -> np.ndarray:
        return indices @ self._affine[:3, :3].T + self._affine[:3, 3]

    def _mesh(self, part: Structure) -> Mesh:
        if part.side not in self._meshes:
            fix = "Use a nilearn SurfaceImage as the mask, or add one with space.with_meshes(load_meshes(left, right))."
            raise InputError("This step needs the mesh that the surface data lie on.", fix=fix)
        return self._meshes[part.side]

    def _by_structure(self) -> Iterator[tuple[Structure, slice, np.ndarray]]:
        """Each structure that holds voxels: which they are, and their vertex numbers or volume indices."""
        start, places = 0, self.places
        for part in self.structures.parts:
            first, last = places.searchsorted([start, start + len(part.indices)])
            if last > first:
                yield part, slice(first, last), part.indices[places[first:last] - start]
            start += len(part.indices)

    def _patches(self, part: Structure, indices: np.ndarray, radius_mm: float) -> Iterator[Patch]:
        if part.n_vertices:
            yield from self._mesh(part).patches(indices, radius_mm)
            return
        lattice = LatticeNeighbours(indices, self._affine, radius_mm)
        for centres in np.array_split(np.arange(len(indices)), math.ceil(len(indices) / 500)):
            others = lattice.members(centres)[:, 1:]
            yield Patch(centres, (others != OUTSIDE).sum(axis=1), others[others != OUTSIDE])

    def _image(self, frames: np.ndarray) -> Image:
        from nilearn.surface import InMemoryMesh, PolyData, SurfaceImage

        data = PolyData(**self.by_hemisphere(frames))
        if self._meshes.keys() != data.parts.keys():
            return data
        return SurfaceImage(
            {side: InMemoryMesh(mesh.coordinates, mesh.faces) for side, mesh in self._meshes.items()}, data
        )

    def _grid_key(self) -> list[Any]:
        meshes = {side: [_digest(mesh.coordinates), _digest(mesh.faces)] for side, mesh in self._meshes.items()}
        subcortex = self.structures.subcortex
        return [self.structures.digest, meshes, subcortex._grid_key() if subcortex else None]


class CiftiSpace(SurfaceSpace):
    """Grayordinates: vertices of the cortex and voxels of the subcortex, in a CIFTI file's order.

    Its images are nibabel's `Cifti2Image`, of dense scalars.
    """

    @classmethod
    def of_map(cls, mapping: Any) -> Self:
        """Every place of a CIFTI header's map of brain models, such as `axis.to_mapping(1)`."""
        if mapping.indices_map_to_data_type != "CIFTI_INDEX_TYPE_BRAIN_MODELS":
            raise InputError("This CIFTI image does not hold a value for each vertex.", fix="Use a dense file.")
        parts = [
            Structure(model.brain_structure, np.array(list(model.vertex_indices)), model.surface_number_of_vertices)
            if model.model_type == "CIFTI_MODEL_TYPE_SURFACE"
            else Structure(model.brain_structure, np.array(list(model.voxel_indices_ijk)))
            for model in sorted(mapping.brain_models, key=lambda model: model.index_offset)
        ]
        if other := [part.name for part in parts if part.n_vertices and part.name not in CORTEX.values()]:
            cause = f"The only surfaces that can be analysed are the two cortices, and this has {other[0]}."
            raise InputError(cause, fix="Remove that structure, as wb_command -cifti-restrict-dense-map does.")
        if all(part.n_vertices for part in parts):
            return cls(Structures(parts))
        affine = mapping.volume.transformation_matrix_voxel_indices_ijk_to_xyz.matrix
        return cls(Structures(parts, VolumeSpace(mapping.volume.volume_dimensions, np.asarray(affine, float))))

    def _image(self, frames: np.ndarray) -> Image:
        from nibabel import cifti2

        maps = frames.reshape(len(frames), -1).T
        matrix = cifti2.Cifti2Matrix()
        matrix.append(cifti2.ScalarAxis([str(number + 1) for number in range(len(maps))]).to_mapping(0))
        matrix.append(self.structures.cifti_map)
        # CIFTI has no place for the meshes, so they travel beside it.
        image = cifti2.Cifti2Image(maps, cifti2.Cifti2Header(matrix), extra={"grid": self.whole})
        image.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
        return image


@dataclass(frozen=True)
class UnreadImage:
    """Surface files of which only the headers were read. `read` yields each float32 frame."""

    grid: Space
    n_frames: int
    read: Callable[[], Iterator[np.ndarray]]
    repetition_s: float = math.nan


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


def _digest(array: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
