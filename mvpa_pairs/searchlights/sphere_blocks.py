"""Spheres in compact blocks, so that sums over them need memory for only a part of the brain."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mvpa_pairs.geometry.reach import compact_groups
from mvpa_pairs.searchlights.spheres import Spheres

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MEMBERS_A_BLOCK = 4_000_000


class SphereBlock(NamedTuple):
    """Some neighbouring spheres, and the voxels that they hold."""

    centres: np.ndarray
    voxels: np.ndarray
    membership: csr_array
    """Sparse [centre, voxel of the block]."""

    def sum(self, values: np.ndarray) -> np.ndarray:
        """[centre, k]: the sum over each sphere of `values[voxel of the block, k]`."""
        return self.membership @ values


def sphere_blocks(spheres: Spheres, most_spheres: int = _MEMBERS_A_BLOCK) -> Iterator[SphereBlock]:
    """Every sphere, in exactly one block."""
    from scipy.sparse import csr_array

    most = max(1, min(most_spheres, _MEMBERS_A_BLOCK // spheres.full_size))
    for group in compact_groups(np.arange(len(spheres)), spheres.space.coordinates_mm, most):
        whole = spheres.membership(centres := np.sort(group))
        is_held = np.zeros(len(spheres), bool)
        is_held[whole.indices] = True
        voxels, renumbered = np.flatnonzero(is_held), (is_held.cumsum() - 1)[whole.indices]
        yield SphereBlock(
            centres, voxels, csr_array((whole.data, renumbered, whole.indptr), (len(centres), len(voxels)))
        )
