"""A sample of a run's brain voxels, which shows spoilt volumes, a lost mean, and whether two runs are one."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mvpa_pairs.glm.design_matrix import RunDesign, column_space, unexplained

_MOST_VOXELS = 1000
_REFERENCE_VOLUMES = 25
_LEAST_CHANGE = 0.02
_SCATTER_RATIO = 4
_SHIFT_RATIO = 12
_LEAST_MEAN_IN_DEVIATIONS = 4
_COMPARED_VOXELS = 64
_COPY_CORRELATION = 0.99


@dataclass(frozen=True)
class RunFindings:
    """What showed in a run's voxels."""

    design: RunDesign
    """As it was fitted, with the spoilt volumes censored."""
    spoilt: np.ndarray
    """The places of those volumes."""
    checksum: str
    changes: np.ndarray
    """See `RunProbe`."""
    has_data: np.ndarray
    """bool[brain voxel]: finite and not constant."""


class RunProbe:
    """Watches the volumes of one run go by, so that no check needs a pass of its own.

    Parameters
    ----------
    brain : bool ndarray
        Of the shape of a volume, in any space.
    n_volumes : int

    Examples
    --------
    >>> probe = RunProbe(brain, len(design.censored))  # doctest: +SKIP
    >>> mean = sum(probe.watch(volumes)) / len(design.censored)  # doctest: +SKIP
    >>> probe.spoilt_volumes(design)  # doctest: +SKIP
    """

    def __init__(self, brain: np.ndarray, n_volumes: int) -> None:
        in_brain = np.flatnonzero(brain.ravel(order="F"))
        self._places = in_brain[_evenly(len(in_brain))]
        self._values = np.empty((n_volumes, len(self._places)), np.float32)
        # The checksum must not depend on the mask, which a copy of the run need not share.
        self._anywhere = _evenly(brain.size)
        self._summed = np.empty((n_volumes, len(self._anywhere)), np.float32)

    def watch(self, volumes: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """All of the run's volumes, censored ones too, unchanged."""
        for number, volume in enumerate(volumes):
            self.take(number, volume)
            yield volume

    def take(self, number: int, volume: np.ndarray) -> None:
        flat = volume.ravel(order="F")
        self._values[number], self._summed[number] = flat[self._places], flat[self._anywhere]

    @property
    def checksum(self) -> str:
        """The same for copies of a run, however they are packed. Empty if the sample has no data."""
        varies = (np.fmax.reduce(self._summed) > np.fmin.reduce(self._summed)).any()
        return hashlib.sha256(self._summed.data).hexdigest()[:16] if varies else ""

    def has_lost_its_mean(self, design: RunDesign) -> bool:
        """Whether the voxels' means are so small beside their fluctuations that the images must have been demeaned."""
        sample = _spread_out(self._values[~design.censored])[:, :: max(len(self._places) // _COMPARED_VOXELS, 1)]
        sample = sample[:, np.isfinite(sample).all(axis=0) & sample.any(axis=0)]
        usual = np.median(sample, axis=0)
        return bool(usual.size and np.median(usual) < _LEAST_MEAN_IN_DEVIATIONS * np.median(np.abs(sample - usual)))

    def spoilt_volumes(self, design: RunDesign, only_blank: bool = False) -> np.ndarray:
        """bool[volume]: those, not yet censored, that are blank or differ from the rest by more than a response can."""
        spoilt = np.zeros(len(design.censored), bool)
        values, usual = self._with_data(design)
        if not usual.size:
            return spoilt
        spoilt[~design.censored] = (values == 0).mean(axis=1) > 0.5
        least = _LEAST_CHANGE * usual.mean()
        suspects = _stand_out(values - usual, least)
        if suspects.any() and not only_blank:
            # A strong response stands out too, but the other volumes then predict it.
            basis = column_space(design.matrix.to_numpy()[~design.censored])
            prediction = basis @ np.linalg.pinv(basis[~suspects], rcond=1e-3)
            errors = values - usual - prediction @ (values - usual)[~suspects]
            errors[suspects] /= np.sqrt(1 + np.square(prediction[suspects]).sum(axis=1, keepdims=True))
            spoilt[~design.censored] |= suspects & _stand_out(errors, least)
        return spoilt

    def changes(self) -> np.ndarray:
        """[volume - 1, voxel]: each step from one volume to the next, in few enough voxels to keep for every run."""
        sample = self._values[:, :: max(self._values.shape[1] // _COMPARED_VOXELS, 1)]
        return np.diff(np.nan_to_num(sample, posinf=0, neginf=0).astype(float), axis=0)

    def _with_data(self, design: RunDesign) -> tuple[np.ndarray, np.ndarray]:
        """[kept volume, voxel] with 0 for NaN, and each voxel's usual value, for the voxels whose value is not 0."""
        values = self._values[~design.censored]
        values[~np.isfinite(values)] = 0
        usual = _medians(_spread_out(values))
        return values[:, usual != 0], usual[usual != 0]


def find_copy(runs: Sequence[RunFindings]) -> tuple[int, int] | None:
    """The places of two runs that have the same noise. Rounding and scaling do not hide them."""
    changes, designs = [run.changes for run in runs], [run.design for run in runs]
    length = min(map(len, changes))
    for first, second in np.argwhere(np.triu(_cosines([each[:length] for each in changes]), 1) > _COPY_CORRELATION):
        # Runs with the same events and next to no noise are alike too, but only in what their designs explain.
        pair = (first, second)
        explained = np.hstack([np.diff(designs[run].matrix.to_numpy(), axis=0)[:length] for run in pair])
        # Bright first volumes, which all runs may have, are censored by now.
        kept = ~np.any([designs[run].censored[shift : length + shift] for run in pair for shift in (0, 1)], axis=0)
        if kept.sum() <= explained.shape[1]:
            continue
        noise = [unexplained(changes[run][:length][kept], explained[kept]) for run in pair]
        if _cosines(noise)[0, 1] > _COPY_CORRELATION and noise[0].std() > 1e-3 * changes[first][:length][kept].std():
            return int(first), int(second)
    return None


def _evenly(n_voxels: int) -> np.ndarray:
    return np.linspace(0, n_voxels - 1, min(n_voxels, _MOST_VOXELS)).astype(int)


def _spread_out(values: np.ndarray) -> np.ndarray:
    """Enough of the volumes for a median."""
    return values[:: max(len(values) // _REFERENCE_VOLUMES, 1)]


def _medians(values: np.ndarray) -> np.ndarray:
    """[voxel], of finite `values[volume, voxel]`. numpy sorts short rows far faster than it finds their medians."""
    ordered = np.sort(values.T)
    return (ordered[:, len(values) // 2] + ordered[:, (len(values) - 1) // 2]) / 2


def _cosines(arrays: list[np.ndarray]) -> np.ndarray:
    rows = np.reshape(arrays, (len(arrays), -1))
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-150)
    return rows @ rows.T


def _stand_out(errors: np.ndarray, least: float) -> np.ndarray:
    """bool[volume]: the voxels' `errors[volume, voxel]` are far larger than usual, or far more to one side."""
    scatter, shift = np.abs(errors).mean(axis=1), np.abs(errors.mean(axis=1))
    is_scattered = scatter > max(least, _SCATTER_RATIO * np.median(scatter))
    return is_scattered | (shift > max(least, _SHIFT_RATIO * np.median(shift)))
