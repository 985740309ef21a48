"""What every space can do, whatever its kind."""

from __future__ import annotations

import copy
import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.geometry.reach import Neighbours, Sampler

if TYPE_CHECKING:
    from scipy.sparse import csr_array


Image: TypeAlias = Any
"""An image of nibabel's or nilearn's. Only a Space looks inside one."""


LEFT, RIGHT = -1, 1
COORDINATES = ("x_mm", "y_mm", "z_mm")


CORTEX = {"left": "CIFTI_STRUCTURE_CORTEX_LEFT", "right": "CIFTI_STRUCTURE_CORTEX_RIGHT"}


class Space(ABC):
    """Some places of a grid, which the rest of the package calls voxels and handles as vectors.

    Get one from `patterns.space`, and give it wherever a mask is asked for. `len` counts its voxels. Its methods are
    for the package's own use.

    Parameters
    ----------
    shape : tuple of int
        The shape of a frame.

    Attributes
    ----------
    coordinates_mm : ndarray
        [voxel, 3]: where each voxel is.
    hemispheres : ndarray
        int[voxel]: −1 in the left hemisphere, and 1 in the right.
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
    def stated_coordinates_mm(self) -> np.ndarray:
        """`coordinates_mm`, with NaN where they are not those of the space that the data are said to be in."""
        return self.coordinates_mm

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

    def inside(self, other: Space) -> np.ndarray:
        """bool[voxel]: which voxels are also in `other`, a space on the same grid."""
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

    def addresses(self) -> dict[str, np.ndarray]:
        """Columns for a table, with a value for each voxel, by which it is found in any subject on this grid."""
        return dict(zip(COORDINATES, self.rounded_coordinates_mm.T, strict=True))

    def cache_key(self) -> list[Any]:
        """Plain values that change whenever the voxels or their places do."""
        return [type(self).__name__, list(self.shape), array_digest(self.places), *self._grid_key()]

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
    def touching(self) -> csr_array:
        """Sparse and symmetric [voxel, voxel]: which share a face, or an edge of the mesh."""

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


@dataclass(frozen=True)
class UnreadImage:
    """Surface files of which only the headers were read. `read` yields each float32 frame."""

    grid: Space
    n_frames: int
    read: Callable[[], Iterator[np.ndarray]]
    repetition_s: float = math.nan


def array_digest(array: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
