"""Distances and smoothing along the triangles of one hemisphere."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.reach import FWHM_IN_SIGMAS, OUTSIDE, RADIUS_TOLERANCE_MM
from mvpa_pairs.geometry.sparse_reach import Filter, Patch

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CENTRES_A_PATCH = 8192


class Mesh:
    """Vertices in mm, and the triangles between them.

    Parameters
    ----------
    coordinates : array
        [vertex, 3]
    faces : array
        int[triangle, 3]
    distances_only : bool
        Whether this is one subject's anatomy under a template's vertices, and so lacks the template's coordinates.
    """

    def __init__(self, coordinates: ArrayLike, faces: ArrayLike, distances_only: bool = False) -> None:
        self.distances_only = distances_only
        # These are the types of a mesh's file, so a mesh that was saved and read again has the same neighbours.
        self.coordinates: np.ndarray = np.ascontiguousarray(coordinates, np.float32)
        self.faces: np.ndarray = np.ascontiguousarray(faces, np.int32)
        is_whole = self.coordinates.shape[1:] == self.faces.shape[1:] == (3,) and len(self.faces) > 0
        if not (
            is_whole and np.isfinite(self.coordinates).all() and 0 <= self.faces.min() <= self.faces.max() < len(self)
        ):
            raise InputError("A mesh needs finite coordinates[vertex, 3], and faces[triangle, 3] that name them.")

    def __len__(self) -> int:
        return len(self.coordinates)

    @cached_property
    def edges(self) -> csr_array:
        """Sparse and symmetric [vertex, vertex]: the length of each edge."""
        from scipy.sparse import csr_array

        starts, columns = self._links
        places = self.coordinates.astype(float)
        steps = np.repeat(places, np.diff(starts), axis=0) - places[columns]
        # An edge of no length must not pass for a missing one.
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", steps, steps)), 1e-12)
        return csr_array((lengths, columns.copy(), starts), shape=(len(self), len(self)))

    @cached_property
    def area_per_vertex_mm2(self) -> float:
        from mvpa_pairs.geometry.graph_kernels import total_area

        return float(total_area(self.coordinates, self.faces) / len(self))

    def patches(self, vertices: np.ndarray, radius_mm: float) -> Iterator[Patch]:
        """Which of `vertices` are within the radius of each other, by the shortest path along the edges.

        A path may cross any vertex of the mesh.
        """
        from mvpa_pairs.geometry.graph_kernels import within_reach

        graph, numbers = (self.edges.indptr, self.edges.indices, self.edges.data), self._numbered(vertices)
        for start in range(0, len(vertices), _CENTRES_A_PATCH):
            centres = np.array(vertices[start : start + _CENTRES_A_PATCH], np.intp)
            sizes, neighbours = within_reach(*graph, centres, numbers, radius_mm + RADIUS_TOLERANCE_MM)
            # In rising order within each centre.
            offsets = np.repeat(np.arange(len(centres)) * len(self), sizes)
            yield Patch(numbers[centres], sizes, np.sort(neighbours + offsets) - offsets)

    def diffusion(self, wanted: np.ndarray, with_data: np.ndarray, fwhm_mm: float) -> Filter:
        """nilearn's smoothing, for the vertices `with_data[wanted]`. Vertices without data take no part.

        In each step a vertex keeps half of its value, and takes the other half from the mean of its neighbours.
        """
        from scipy.sparse import csr_array

        from mvpa_pairs.geometry.graph_kernels import diffusion_step

        # FreeSurfer's empirical rule, which nilearn follows.
        variance = (fwhm_mm / FWHM_IN_SIGMAS) ** 2
        n_steps = math.floor(1.14 * 4 * math.pi * variance / (7 * self.area_per_vertex_mm2) + 0.5)
        step = diffusion_step(*self._links, with_data.astype(np.intp), self._numbered(with_data))
        return Filter.of([csr_array(step, shape=(len(with_data),) * 2)] * n_steps, wanted, len(with_data))

    @cached_property
    def _links(self) -> tuple[np.ndarray, np.ndarray]:
        from mvpa_pairs.geometry.graph_kernels import link_corners

        return link_corners(self.faces, len(self))

    def _numbered(self, vertices: np.ndarray) -> np.ndarray:
        """[vertex]: its place among `vertices`, or OUTSIDE."""
        numbers = np.full(len(self), OUTSIDE, np.int32)
        numbers[vertices] = np.arange(len(vertices))
        return numbers
