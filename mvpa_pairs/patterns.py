"""The one data type that every analysis takes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.errors import InputError, did_you_mean
from mvpa_pairs.limits import MAX_CONDITIONS, MAX_RUNS, refuse_over
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.space.images import as_space, is_image
from mvpa_pairs.space.tables import TableSpace


@dataclass(frozen=True)
class Scan:
    """What a subject's betas do not show, and the rule allows for. `fit_betas` and a study's run fill it in.

    Parameters
    ----------
    noise : array [row, voxel], optional
        Residual time series of the GLM, from which the rule learns how the voxels share their noise.
    durations, response_times : dict, optional
        For each condition, the mean over its events, in seconds.
    orders_are_related : bool
        Whether the runs repeat, reverse or rotate each other's order of conditions.
    noise_runs : int array [row], optional
        The run of each row of `noise`, so that a run which is left out takes its rows with it.

    Examples
    --------
    >>> scan = mp.Scan(durations={"face": 0.8, "body": 0.8, "person": 1.0}, orders_are_related=True)
    >>> patterns = mp.Patterns(np.ones((4, 3, 50)), ["face", "body", "person"], scan=scan)
    """

    noise: Any = None
    durations: Mapping[str, float] = field(default_factory=dict)
    response_times: Mapping[str, float] = field(default_factory=dict)
    orders_are_related: bool = False
    noise_runs: Any = None

    def within(self, keep: np.ndarray, runs: np.ndarray | None = None) -> Scan:
        """Keep the noise of some voxels only.

        Parameters
        ----------
        keep : ndarray
            A boolean for each voxel.
        runs : ndarray, optional
            A boolean for each run. By default, all are kept.

        Returns
        -------
        Scan
            The same facts, for those voxels and runs.
        """
        if self.noise is None:
            return self
        noise = np.asarray(self.noise).compress(keep, axis=1)
        if runs is None or self.noise_runs is None or runs.all():
            return replace(self, noise=noise)
        rows = runs[self.noise_runs]
        return replace(self, noise=noise[rows], noise_runs=(runs.cumsum() - 1)[self.noise_runs][rows])


class Patterns:
    """Run-wise responses, with the conditions' names and the voxels' places.

    Parameters
    ----------
    values : array
        [run, condition, voxel]. A condition that a run did not show is all NaN. Voxels are in the order of nilearn's
        `apply_mask`.
    conditions : list of str
        A name for each place on the second axis.
    mask_img : image or Space, optional
        Where the voxels are. Maps and searchlights need it.
    scan : Scan, optional
        What is known of the runs beyond their betas.

    Attributes
    ----------
    space : Space
        Where the voxels are. Without a mask it only counts them.
    shown : ndarray
        bool[run, condition]: whether the run showed the condition.

    Examples
    --------
    >>> patterns = mp.Patterns(betas, ["face", "house"], nibabel.load("mask.nii.gz"))  # doctest: +SKIP
    >>> left = patterns.within(patterns.space.hemispheres < 0)  # doctest: +SKIP
    """

    def __init__(
        self,
        values: ArrayLike,
        conditions: Iterable[str],
        mask_img: Image | Space | None = None,
        scan: Scan | None = None,
    ) -> None:
        array = np.ma.filled(np.asanyarray(values, float), np.nan) if np.ma.isMA(values) else np.asarray(values)
        self.values: np.ndarray = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
        self.conditions: list[str] = _names(conditions)
        self._check_shape()
        self.space: Space = TableSpace(self.n_voxels) if mask_img is None else as_space(mask_img)
        if len(self.space) != self.n_voxels:
            raise InputError(f"The mask has {len(self.space)} voxels, but values.shape[2] is {self.n_voxels}.")
        self.shown: np.ndarray = self._find_shown()
        self.scan: Scan = scan or Scan()
        if self.scan.noise is not None and self.scan.noise.shape[1:] != (self.n_voxels,):
            raise InputError(
                f"The noise must be [row, {self.n_voxels} voxels], but its shape is {self.scan.noise.shape}."
            )

    def __repr__(self) -> str:
        return f"Patterns({self.n_runs} runs, {len(self.conditions)} conditions, {self.n_voxels} voxels)"

    @property
    def n_runs(self) -> int:
        """The number of runs."""
        return self.values.shape[0]

    @property
    def n_voxels(self) -> int:
        """The number of voxels."""
        return self.values.shape[2]

    @property
    def mask_img(self) -> Image | None:
        """An image of the voxels' mask, or None if they have no places."""
        return self.space.mask_img if self.space.has_places else None

    @property
    def mask(self) -> np.ndarray:
        """Where the voxels are in their grid: bool[x, y, z] in a volume."""
        return self.space.mask

    @property
    def coordinates_mm(self) -> np.ndarray:
        """[voxel, 3]: each voxel's centre in world space."""
        return self.space.coordinates_mm

    def index(self, conditions: Iterable[str]) -> np.ndarray:
        """Find conditions on the second axis of `values`.

        Parameters
        ----------
        conditions : list of str
            Their names.

        Returns
        -------
        ndarray of int
            The place of each.
        """
        places = {name: place for place, name in enumerate(self.conditions)}
        try:
            return np.array([places[name] for name in conditions], dtype=np.intp)
        except KeyError as error:
            name = str(error.args[0])
            raise InputError(f"The patterns have no condition {name!r}.{did_you_mean(name, places)}") from None

    def select(self, conditions: Iterable[str]) -> Patterns:
        """Keep only some conditions.

        Parameters
        ----------
        conditions : list of str
            Their names, in the order that you want.

        Returns
        -------
        Patterns
            The same runs and voxels, with those conditions.
        """
        names = [conditions] if isinstance(conditions, str) else _names(conditions)
        if names == self.conditions:
            return self
        return Patterns(self.values[:, self.index(names)], names, self.space, self.scan)

    def within(self, roi: Image | Space | np.ndarray) -> Patterns:
        """Keep only the voxels of an ROI.

        Parameters
        ----------
        roi : image, Space or ndarray
            A mask on the same grid, or a boolean for each voxel.

        Returns
        -------
        Patterns
            The same runs and conditions, with those voxels.
        """
        keep = self.space.inside(as_space(roi)) if isinstance(roi, Space) or is_image(roi) else np.asarray(roi)
        if keep.dtype != bool or keep.shape != (self.n_voxels,):
            raise InputError(f"An ROI must be a mask image, or {self.n_voxels} booleans, one for each voxel.")
        if keep.all():
            return self
        return Patterns(
            self.values.compress(keep, axis=2), self.conditions, self.space.subset(keep), self.scan.within(keep)
        )

    def mean_over_runs(self) -> np.ndarray:
        """Average each condition over the runs that showed it.

        Returns
        -------
        ndarray [condition, voxel]
            The mean responses.
        """
        total = self.values.sum(axis=0, where=self.shown[:, :, None], dtype=np.float64)
        total /= self.shown.sum(axis=0)[:, None]
        return total

    def to_image(self, voxel_values: ArrayLike, outside: float = np.nan) -> Image:
        """Put a value for each voxel into an image.

        Parameters
        ----------
        voxel_values : array [voxel] or [voxel, volume]
            The values, in the order of the patterns' voxels.
        outside : float
            The value of all other voxels.

        Returns
        -------
        image
            A NIfTI, surface or CIFTI image, like the mask.
        """
        return self.space.to_image(voxel_values, outside)

    def _check_shape(self) -> None:
        shape = self.values.shape
        if len(shape) != 3 or 0 in shape:
            raise InputError(f"Patterns need values[run, condition, voxel], none empty, but the shape is {shape}.")
        refuse_over(MAX_RUNS, shape[0], "runs")
        refuse_over(MAX_CONDITIONS, shape[1], "conditions")
        if len(self.conditions) != shape[1]:
            raise InputError(f"{len(self.conditions)} conditions are named, but values.shape[1] is {shape[1]}.")
        if repeated := [name for name, count in Counter(self.conditions).items() if count > 1]:
            raise InputError(f"Condition {repeated[0]!r} is named twice.")

    def _find_shown(self) -> np.ndarray:
        shown = np.array([np.isfinite(run).all(axis=1) for run in self.values])
        for run, condition in np.argwhere(~shown):
            if not np.isnan(self.values[run, condition]).all():
                raise InputError(
                    f"Condition {self.conditions[condition]!r} has NaN or infinite voxels in values[{run}].",
                    fix="Drop those voxels from every run. Only a condition that a run did not show may be NaN.",
                )
        if not shown.any(axis=0).all():
            raise InputError(f"Condition {self.conditions[shown.any(axis=0).argmin()]!r} is NaN in every run.")
        return shown


def packed(
    values: np.ndarray, runs: ArrayLike = True, conditions: ArrayLike = True, voxels: ArrayLike = True
) -> np.ndarray:
    """The chosen part of `values[run, condition, voxel]`, moved to the start of its memory, which this overwrites.

    Each choice is a boolean for each place on its axis. A copy of a whole brain's betas would double the peak.
    """
    chosen = [np.broadcast_to(each, size) for each, size in zip((runs, conditions, voxels), values.shape, strict=True)]
    if all(each.all() for each in chosen):
        return values
    shape = [each.sum() for each in chosen]
    result = values.reshape(-1)[: np.prod(shape)].reshape(shape)
    for target, source in zip(np.ndindex(*shape[:2]), np.argwhere(np.outer(*chosen[:2])), strict=True):
        result[target] = values[*source][chosen[2]]
    return result


def _names(conditions: Iterable[str]) -> list[str]:
    if isinstance(conditions, set | frozenset):
        raise InputError("The conditions are a set, which has no order.", fix="Give a list.")
    return [str(name) for name in conditions]
