"""How noisy each voxel is and how voxels share their noise, as each set of training folds shows it.

Whatever multiplies a held-out fold must not have seen how that fold differs from the others. Where runs repeat an order
of conditions, the pairs' noise is correlated with the singles', and a whitener that had seen it would lower the gain.
The differences between the runs within one fold, and the GLM's residuals, may come from any fold: their products stay
the same when that fold's noise changes its sign, so they cannot tell which way it points.
"""

from functools import cached_property

import numpy as np

from mvpa_pairs.combination.corrected.folds import contrasts

LEAST_NOISE = 1e-12
"""For responses of about unit size."""

_PRIOR_DEGREES = 4
"""Each voxel's noise is drawn towards the typical voxel's, as if by this many observations."""
_QUIET_VOXEL_FLOOR = 0.2
"""This share of the typical noise is added to each voxel's, so that a few very quiet ones cannot decide."""
_RIDGE, _RIDGE_WITH_SERIES = 0.7, 0.4
"""The share of its own diagonal that is added to the covariance."""
_SHARE_OF_SERIES = 0.4


class FoldNoise:
    """The noise of one fold, from independent `rows[set, row, voxel]` of it and the GLM's `series[volume, voxel]`.

    A response that no voxel is tuned to, as to a harder task, follows the ROI's mean `pattern[set, voxel]`. So that
    pattern counts as noise too.
    """

    def __init__(self, rows: np.ndarray, series: np.ndarray | None = None, pattern: np.ndarray | None = None) -> None:
        self._rows, self._pattern = rows, pattern
        self._series = None if series is None else np.asarray(series, np.float32)
        self._typical, self._relative = _typical_and_relative(rows)
        if self._series is not None:
            self._of_series = _typical_and_relative(self._series[None])
            share = _SHARE_OF_SERIES if rows.shape[1] else 1
            self._relative = (1 - share) * self._relative + share * self._of_series[1]
        self.variance = self._typical * self._relative
        """[set, voxel]"""
        self.ridge = _RIDGE if series is None else _RIDGE_WITH_SERIES

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """Multiply `values[set, ..., voxel]` by each set's inverse covariance."""
        rows = values.reshape(len(values), -1, values.shape[-1]).astype(np.float32, copy=False)
        whitened = self._by_base(rows, slice(None))
        whitened -= rows @ self._shared.mT @ self._shared
        return (whitened / self._typical[:, None]).reshape(values.shape)

    def cleaned(self, values: np.ndarray, rawness: np.ndarray) -> np.ndarray:
        """`values[set, row, voxel]` without the noise that other voxels predict, blended with `rawness[set, 1]`."""
        return self.whiten(values) * ((1 - rawness) / self.precision)[:, None] + rawness[:, None] * values

    @cached_property
    def precision(self) -> np.ndarray:
        """[set, voxel]: the diagonal of the inverse covariance."""
        base = self._base[:, 0] if self._series is None else np.diag(self._base)
        return (base - np.einsum("trv,trv->tv", self._shared, self._shared)) / self._typical

    @cached_property
    def _base(self) -> np.ndarray:
        """The inverse of the covariance without the rows: diagonals, or one matrix for all sets."""
        from scipy.linalg import inv

        if self._series is None:
            return (1 / (_RIDGE * self._relative[:, None])).astype(np.float32)
        typical, relative = self._of_series
        covariance = self._series.T @ self._series
        covariance *= np.float32(_SHARE_OF_SERIES / len(self._series) / typical.item())
        covariance[np.diag_indices_from(covariance)] += _RIDGE_WITH_SERIES * relative[0]
        return inv(covariance, assume_a="pos", check_finite=False)

    def _by_base(self, rows: np.ndarray, sets: int | slice) -> np.ndarray:
        if self._series is None:
            return rows * self._base[sets]
        return (rows.reshape(-1, rows.shape[-1]) @ self._base).reshape(rows.shape)

    @cached_property
    def _shared(self) -> np.ndarray:
        """[set, row, voxel]: by Woodbury's identity, the inverse covariance is the base less the products of these.

        Any whitener gives valid instruments, so single precision does no harm.
        """
        from scipy.linalg.blas import strsm
        from scipy.linalg.lapack import spotrf

        (n_sets, n_rows, n_voxels), share = self._rows.shape, 1 if self._series is None else 1 - _SHARE_OF_SERIES
        scales = np.sqrt(share / max(n_rows, 1) / self._typical).astype(np.float32)
        shared = np.empty((n_sets, n_rows + (self._pattern is not None), n_voxels), np.float32)
        if self._pattern is not None:
            size = np.sqrt(np.mean(self._pattern**2 / self._relative, axis=1, keepdims=True) + LEAST_NOISE)
            shared[:, -1] = self._pattern / size
        identity = np.eye(shared.shape[1], dtype=np.float32)
        # One set's arrays fit in the processor's cache, and transposed they are in the order that LAPACK wants.
        for place, rows in enumerate(shared):
            np.multiply(self._rows[place], scales[place], out=rows[:n_rows])
            scaled = self._by_base(rows, place)
            factor = spotrf((scaled @ rows.T + identity).T, overwrite_a=True, clean=False)[0]
            rows[:] = strsm(1, factor, scaled.T, side=1, overwrite_b=True).T
        return shared


def _typical_and_relative(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[set, 1]: the median variance of the voxels that vary. And [set, voxel]: each voxel's, in that unit."""
    squares, degrees = np.einsum("trv,trv->tv", rows, rows).astype(float), rows.shape[1]
    varying = squares[:, squares.max(axis=0) > LEAST_NOISE] / max(degrees, 1)
    typical = np.median(varying, axis=1, keepdims=True) if varying.size else np.zeros((len(rows), 1))
    typical = typical.clip(LEAST_NOISE)
    return typical, (squares / typical + _PRIOR_DEGREES) / (degrees + _PRIOR_DEGREES) + _QUIET_VOXEL_FLOOR


def residual_rows(responses: np.ndarray, of_folds: np.ndarray | None = None) -> np.ndarray:
    """[set, row, voxel]: independent draws of the noise in `responses[fold, condition, voxel]`.

    They are free of each condition's mean and each fold's baseline. By default `of_folds[set, row, fold]` is one set,
    with the `contrasts` of all folds.
    """
    n_folds, n_conditions, n_voxels = responses.shape
    of_folds = contrasts(n_folds)[None] if of_folds is None else of_folds
    by_fold = (contrasts(n_conditions) @ responses).reshape(n_folds, -1).astype(np.float32)
    return (of_folds.reshape(-1, n_folds).astype(np.float32) @ by_fold).reshape(len(of_folds), -1, n_voxels)
