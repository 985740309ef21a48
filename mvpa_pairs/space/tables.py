"""The space of a bare table."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

import numpy as np

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.reach import Neighbours, Sampler
from mvpa_pairs.space.base import Image, Space

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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

    def touching(self) -> csr_array:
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
