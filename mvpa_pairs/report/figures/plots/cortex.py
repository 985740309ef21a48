"""Views of an inflated hemisphere, as pictures that say which vertex each pixel shows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from mvpa_pairs.geometry.mesh import Mesh

# For the left hemisphere: the directions in the head that point to the picture's right, to its top, and to the viewer.
_VIEWS = {
    "lateral": ((0, -1, 0), (0, 0, 1), (-1, 0, 0)),
    "ventral": ((0, -1, 0), (-1, 0, 0), (0, 0, -1)),
    "medial": ((0, 1, 0), (0, 0, 1), (1, 0, 0)),
}
VIEWS = tuple(_VIEWS)

_VERTICES_PER_PASS = 130
_MOST_PASSES = 600
_SAMPLES_PER_PIXEL = 1.5
_MARGIN = 0.94


@dataclass(frozen=True)
class CortexView:
    """`vertex[row, column]` is -1 beside the cortex, and `shade` is its grey from 0 to 1."""

    vertex: np.ndarray
    shade: np.ndarray

    def sampled(self, values: np.ndarray) -> np.ndarray:
        """[row, column]: the value of each pixel's vertex, and NaN beside the cortex."""
        return np.where(self.vertex >= 0, values[self.vertex], np.nan)


@dataclass(frozen=True)
class InflatedHemisphere:
    """A hemisphere whose folds are smoothed out, so that nothing is hidden in a sulcus."""

    side: str
    coordinates: np.ndarray
    faces: np.ndarray
    in_sulcus: np.ndarray
    _views: dict[tuple[str, int, int], CortexView] = field(default_factory=dict)

    @classmethod
    def of(cls, side: str, mesh: Mesh) -> InflatedHemisphere:
        """Inflate any mesh, by moving each vertex towards the middle of its neighbours again and again."""
        return cls._of_bytes(side, mesh.coordinates.tobytes(), mesh.faces.tobytes())

    @classmethod
    @lru_cache(maxsize=4)
    def _of_bytes(cls, side: str, coordinate_bytes: bytes, face_bytes: bytes) -> InflatedHemisphere:
        """Every image brings its own copy of what is mostly one mesh."""
        from scipy.sparse import eye_array

        coordinates = np.frombuffer(coordinate_bytes, np.float32).reshape(-1, 3)
        faces = np.frombuffer(face_bytes, np.int32).reshape(-1, 3)
        linked = (Mesh(coordinates, faces).edges.sign() + eye_array(len(coordinates))).astype(np.float32)
        average = (linked / linked.sum(axis=1)[:, None]).tocsr()
        smooth = folded = coordinates
        n_passes = min(len(coordinates) // _VERTICES_PER_PASS, _MOST_PASSES)
        less_folded = folded
        for done in range(n_passes):
            smooth = average @ smooth
            if done == n_passes // 6:
                less_folded = smooth
        height = np.sum((folded - less_folded) * _normals(less_folded, faces), axis=1)
        return cls(side, smooth, faces, height < np.median(height))

    def view(self, name: str, width: int, height: int) -> CortexView:
        """One of `VIEWS`. All are drawn to one scale."""
        if (name, width, height) not in self._views:
            self._views[name, width, height] = self._render(name, width, height)
        return self._views[name, width, height]

    def _render(self, name: str, width: int, height: int) -> CortexView:
        turn = np.array(_VIEWS[name], float)
        if self.side == "right":
            turn[:, 0] *= -1
            turn[0] *= -1
        seen = self.coordinates @ turn.T
        across, along, up = np.ptp(self.coordinates, axis=0)
        pixels_per_mm = _MARGIN / max(along / width, max(across, up) / height, 1e-9)
        middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
        vertex = _nearest_vertices(
            (seen - middle) * pixels_per_mm * (1, -1, 1) + (width / 2, height / 2, 0), self.faces, width, height
        )
        light = np.abs(_normals(self.coordinates, self.faces) @ turn[2])
        grey = np.where(self.in_sulcus, 0.7, 0.88) * (0.6 + 0.4 * light)
        return CortexView(vertex, np.where(vertex >= 0, grey[vertex], 1))


def telling_views(
    values: Mapping[str, np.ndarray], meshes: Mapping[str, Mesh], n_views: int, width: int, height: int
) -> dict[tuple[str, str], CortexView]:
    """The views, by side and name, that together show the most of the vertices where `values[side]` is finite."""
    views = {
        (side, name): InflatedHemisphere.of(side, meshes[side]).view(name, width, height)
        for side in values
        for name in (VIEWS if side == "left" else VIEWS[::-1])
    }
    unseen = {side: np.append(np.isfinite(each), False) for side, each in values.items()}
    chosen: list[tuple[str, str]] = []
    for _ in range(min(n_views, len(views))):
        left_over = [key for key in views if key not in chosen]
        chosen.append(best := max(left_over, key=lambda key: unseen[key[0]][views[key].vertex].sum()))
        unseen[best[0]][views[best].vertex] = False
    return {key: view for key, view in views.items() if key in chosen}


def _normals(coordinates: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """[vertex, 3], of length 1."""
    first, second, third = np.moveaxis(coordinates[faces], 1, 0)
    of_faces = np.cross(second - first, third - first)
    sums = np.column_stack([np.bincount(faces.ravel(), part.repeat(3), len(coordinates)) for part in of_faces.T])
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)


def _nearest_vertices(points: np.ndarray, faces: np.ndarray, width: int, height: int) -> np.ndarray:
    """[row, column]: the vertex in front at each pixel, for `points` of column, row and nearness to the viewer.

    Each face is sprinkled with points more densely than the pixels. Matplotlib would take seconds to fill the faces.
    """
    corners = points[faces]
    longest = np.linalg.norm((corners - np.roll(corners, 1, axis=1))[..., :2], axis=2).max(axis=1)
    n_steps = np.ceil(_SAMPLES_PER_PIXEL * longest).clip(1).astype(int)
    samples, owners = [], []
    for steps in np.unique(n_steps):
        far, near = np.tril_indices(steps + 1)
        weights = np.column_stack([steps - far, far - near, near]) / steps
        samples.append((weights @ corners[n_steps == steps]).reshape(-1, 3))
        owners.append(faces[n_steps == steps][:, weights.argmax(axis=1)].ravel())
    column, row, nearness = np.concatenate(samples).T
    pixel = row.astype(int) * width + column.astype(int)
    nearest = np.full(height * width, -np.inf)
    np.maximum.at(nearest, pixel, nearness)
    in_front = nearness == nearest[pixel]
    vertex = np.full(height * width, -1)
    vertex[pixel[in_front]] = np.concatenate(owners)[in_front]
    return vertex.reshape(height, width)
