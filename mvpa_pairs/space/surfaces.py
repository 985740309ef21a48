"""Vertices of the cortex, with or without CIFTI's subcortex."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.lattice import LatticeNeighbours, gaussian_passes, sharing_a_face
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.geometry.reach import FWHM_IN_SIGMAS, KERNEL_RADIUS_SD, OUTSIDE, Neighbours, Sampler
from mvpa_pairs.geometry.sparse_reach import Filter, FilterSampler, ListedNeighbours, Patch
from mvpa_pairs.limits import MAX_LISTED_NEIGHBOURS, refuse_over
from mvpa_pairs.space.base import COORDINATES, CORTEX, LEFT, RIGHT, Image, Space, array_digest
from mvpa_pairs.space.volumes import VolumeSpace

if TYPE_CHECKING:
    from nibabel.cifti2 import BrainModelAxis
    from scipy.sparse import csr_array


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
        return [[part.name, part.n_vertices, array_digest(part.indices.astype(np.int64))] for part in self.parts]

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
    def stated_coordinates_mm(self) -> np.ndarray:
        places = self.coordinates_mm
        for part, voxels, _ in self._by_structure():
            if part.n_vertices and self._mesh(part).distances_only:
                places[voxels] = np.nan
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

    def touching(self) -> csr_array:
        """Structures do not touch each other, and nor do vertices that have no mesh."""
        from scipy.sparse import block_diag, csr_array

        blocks = []
        for part, _, indices in self._by_structure():
            if not part.n_vertices:
                blocks.append(sharing_a_face(indices))
            elif part.side in self._meshes:
                blocks.append(self._mesh(part).edges[indices][:, indices].astype(bool))
            else:
                blocks.append(csr_array((len(indices), len(indices)), dtype=bool))
        return block_diag(blocks, format="csr")

    def addresses(self) -> dict[str, np.ndarray]:
        """A vertex has its number and no coordinates, which differ between the subjects' meshes."""
        structures, vertices = np.empty(len(self), object), np.full(len(self), np.nan)
        places = np.full((len(self), 3), np.nan)
        for part, voxels, indices in self._by_structure():
            structures[voxels] = part.name.removeprefix("CIFTI_STRUCTURE_").lower()
            if part.n_vertices:
                vertices[voxels] = indices
            else:
                places[voxels] = self._subcortical_mm(indices).round(3)
        return dict(zip(COORDINATES, places.T, strict=True)) | {"vertex": vertices, "structure": structures}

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
        meshes = {
            side: [array_digest(mesh.coordinates), array_digest(mesh.faces), mesh.distances_only]
            for side, mesh in self._meshes.items()
        }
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
        return self.named_image(frames, ())

    def named_image(self, frames: np.ndarray, names: Sequence[str]) -> Image:
        """An image of `frames[place]` or `frames[place, map]`. Without names, its maps are numbered."""
        from nibabel import cifti2

        maps = frames.reshape(len(frames), -1).T
        matrix = cifti2.Cifti2Matrix()
        matrix.append(cifti2.ScalarAxis(names or [str(number + 1) for number in range(len(maps))]).to_mapping(0))
        matrix.append(self.structures.cifti_map)
        # CIFTI has no place for the meshes, so they travel beside it.
        image = cifti2.Cifti2Image(maps, cifti2.Cifti2Header(matrix), extra={"grid": self.whole})
        image.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
        return image
