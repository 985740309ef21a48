"""The neighbourhood of each voxel of a space, and running a measure over all of them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mvpa_pairs.compute import Progress, map_threads
from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.reach import Neighbours
from mvpa_pairs.limits import MAX_RADIUS_MM, refuse_over
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.space.images import as_space

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MEMBERS_PER_STRETCH = 100_000


class Spheres:
    """For each voxel of a mask, the mask's voxels that are within a radius of it, inclusive.

    Spheres are numbered like the voxels.

    Parameters
    ----------
    mask_img : image or Space
        The voxels, such as `patterns.mask_img` or `patterns.space`.
    radius_mm : float
        The largest distance between the centres of two voxels. On a surface it is measured along the edges of the
        mesh, so a sphere never jumps a sulcus. In CIFTI's subcortex, a sphere stays inside its structure.

    Examples
    --------
    >>> spheres = mp.Spheres(patterns.mask_img, radius_mm=5)
    >>> smoothed = spheres.sum(patterns.values[0, 0]) / spheres.sizes
    """

    def __init__(self, mask_img: Image | Space, radius_mm: float) -> None:
        if not isinstance(radius_mm, Real) or not radius_mm > 0:
            raise InputError(f"The radius is {radius_mm!r}.", fix="Give a positive number of millimetres.")
        refuse_over(MAX_RADIUS_MM, radius_mm, "mm of radius")
        self.space: Space = as_space(mask_img)
        if len(self.space) == 0:
            raise InputError("The mask for the spheres holds no voxel.")
        self._neighbours: Neighbours = self.space.neighbours(radius_mm)

    def __len__(self) -> int:
        return len(self.space)

    @property
    def full_size(self) -> int:
        """The most voxels that a sphere can hold."""
        return self._neighbours.full_size

    @cached_property
    def sizes(self) -> np.ndarray:
        """int[sphere]: the number of voxels."""
        return self.map(lambda spheres: self._neighbours.listed(spheres)[1])

    def require_over(self, n_voxels: int) -> None:
        """Raise InputError unless the spheres were built over this many voxels.

        Parameters
        ----------
        n_voxels : int
            The number of voxels in the patterns.
        """
        if len(self) != n_voxels:
            raise InputError(
                f"The spheres are over {len(self)} voxels, but the patterns have {n_voxels}.",
                fix="Build the spheres from patterns.mask_img.",
            )

    def members(self, spheres: slice | np.ndarray) -> np.ndarray:
        """List the voxels of some spheres.

        Parameters
        ----------
        spheres : slice or ndarray of int
            The numbers of the spheres.

        Returns
        -------
        ndarray of int [sphere, full_size]
            Each row starts with the centre, and has -1 where the sphere reaches outside the mask.
        """
        return self._neighbours.members(spheres)

    def membership(self, spheres: slice | np.ndarray = slice(None)) -> csr_array:
        """Mark the voxels of some spheres in a sparse matrix.

        Parameters
        ----------
        spheres : slice or ndarray of int
            The numbers of the spheres. By default, all of them.

        Returns
        -------
        scipy.sparse.csr_array [sphere, voxel]
            It is 1 where the sphere holds the voxel. A row's entries start with its centre.
        """
        from scipy.sparse import csr_array

        members, sizes = self._neighbours.listed(spheres)
        starts = np.append(0, sizes.cumsum())
        # scipy may sort a matrix's indices in place, so it gets a copy of them.
        return csr_array((np.ones(len(members)), members.copy(), starts), shape=(len(sizes), len(self)))

    def map(
        self,
        measure: Callable[[slice], np.ndarray],
        spheres_per_call: int | None = None,
        n_jobs: int = 1,
        progress: Progress | None = None,
    ) -> np.ndarray:
        """Run a measure over all spheres, a stretch of them at a time.

        Parameters
        ----------
        measure : callable
            Takes a slice of the spheres, to pass to `members` or `membership`, and returns [sphere, ...].
        spheres_per_call : int, optional
            By default, as many as hold about 100,000 voxels together.
        n_jobs : int
            The number of threads.
        progress : callable, optional
            Called with the number of calls that are done, and their total.

        Returns
        -------
        ndarray
            [sphere, ...]

        Examples
        --------
        >>> totals = spheres.map(lambda some: spheres.membership(some) @ patterns.values[0, 0])
        """
        return np.concatenate(map_threads(measure, self._stretches(len(self), spheres_per_call), n_jobs, progress))

    def sum(self, values: ArrayLike) -> np.ndarray:
        """Add up values over each sphere.

        Parameters
        ----------
        values : array [voxel, ...]
            One or more values for each voxel.

        Returns
        -------
        ndarray [sphere, ...]
            The sums.
        """
        array = np.asarray(values, dtype=np.float64)
        columns = np.ascontiguousarray(self._one_row_a_voxel(array).reshape(len(self), -1))
        sums = np.empty_like(columns)
        for stretch in self._stretches(len(self)):
            sums[stretch] = self.membership(stretch) @ columns
        return sums.reshape(array.shape)

    def median(self, frame: pd.DataFrame, n_jobs: int = 1, centres: np.ndarray | None = None) -> pd.DataFrame:
        """Take the median of each column over each sphere, ignoring NaN.

        Parameters
        ----------
        frame : pandas.DataFrame
            It has a row for each voxel.
        n_jobs : int
            The number of threads.
        centres : ndarray of int, optional
            Take only the spheres around these voxels.

        Returns
        -------
        pandas.DataFrame
            It has a row for each sphere, and the columns of `frame`.
        """
        chosen = np.arange(len(self)) if centres is None else centres
        medians = medians_over(self, self._one_row_a_voxel(frame.to_numpy(dtype=np.float64)), chosen, n_jobs)
        return pd.DataFrame(medians, index=frame.index[chosen], columns=frame.columns)

    def _stretches(self, length: int, step: int | None = None) -> list[slice]:
        step = step or max(1, _MEMBERS_PER_STRETCH // self.full_size)
        return [slice(start, start + step) for start in range(0, length, step)]

    def _one_row_a_voxel(self, values: np.ndarray) -> np.ndarray:
        if values.shape[:1] != (len(self),):
            raise InputError(f"The spheres are over {len(self)} voxels, but the values have shape {values.shape}.")
        return values


def medians_over(spheres: Spheres, values: np.ndarray, centres: np.ndarray, n_jobs: int = 1) -> np.ndarray:
    """[centre, column]: `Spheres.median` of `values[voxel, column]`."""
    # OUTSIDE, as an index, picks the NaN at the end.
    columns = np.ascontiguousarray(np.vstack([values, np.full(values.shape[1], np.nan)]).T)
    medians = np.empty((len(centres), len(columns)))

    def fill(stretch: slice) -> None:
        members = spheres.members(centres[stretch]).astype(np.intp)
        # No sphere holds more than all the voxels, which in a parcel are fewer than its places.
        members = np.sort(members)[:, -len(spheres) :] if len(spheres) < spheres.full_size else members
        for some in spheres._stretches(len(columns), max(1, _MEMBERS_PER_STRETCH // members.size)):
            ordered = np.sort(columns[some].take(members, axis=1), axis=2)
            count = members.shape[1] - np.isnan(ordered).sum(axis=2, keepdims=True)
            middle = np.take_along_axis(ordered, np.concatenate([count - 1, count], axis=2) // 2, axis=2)
            medians[stretch, some] = middle.mean(axis=2).T

    map_threads(fill, spheres._stretches(len(centres)), n_jobs)
    return medians
