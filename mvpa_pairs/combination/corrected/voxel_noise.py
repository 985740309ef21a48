"""How noisy each voxel is and how voxels share their noise, from the way that runs differ."""

from typing import NamedTuple

import numpy as np

LEAST_NOISE = 1e-12
"""For responses of about unit size."""

_PRIOR_DEGREES = 4
"""Each voxel's noise is drawn towards the typical voxel's, as if by this many observations."""
_QUIET_VOXEL_FLOOR = 0.1
"""This share of the typical noise is added to each voxel's, so that a few very quiet ones cannot decide."""


class Whitener(NamedTuple):
    """Multiplies `values[..., voxel]` by an inverse covariance, which Woodbury's identity saves from being formed."""

    diagonal: np.ndarray
    shared: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        rows = values.reshape(-1, values.shape[-1])
        return (rows * self.diagonal - rows @ self.shared.T @ self.shared).reshape(values.shape)


class VoxelNoise:
    """The noise in `responses[condition, fold, voxel]`."""

    def __init__(self, responses: np.ndarray) -> None:
        from scipy.linalg import helmert

        # These have the products of `residuals_of`, in no more rows than it has degrees of freedom.
        of_conditions, of_folds = map(helmert, responses.shape[:2])
        self._residuals = np.tensordot(of_conditions, of_folds @ responses, axes=1).reshape(-1, responses.shape[2])
        self._n_folds = responses.shape[1]
        self._degrees = max((responses.shape[0] - 1) * (responses.shape[1] - 1), 1)
        squares = np.einsum("rv,rv->v", self._residuals, self._residuals)
        varying = squares[squares > LEAST_NOISE] / self._degrees
        self.typical = float(np.median(varying)) if varying.size else LEAST_NOISE
        self.weight = voxel_weight(squares / self.typical, self._degrees)

    def whitener(self, diagonal: np.ndarray) -> Whitener:
        """For the noise's covariance plus `diagonal[voxel]`, which is in units of the typical voxel's noise."""
        from scipy.linalg import cholesky, solve_triangular

        scale = 1 / np.sqrt(diagonal * self.typical)
        rows = self._residuals * (scale / np.sqrt(self._degrees))
        root = cholesky(np.eye(len(rows)) + rows @ rows.T, lower=True, check_finite=False)
        return Whitener(scale**2, solve_triangular(root, rows, lower=True, check_finite=False) * scale)

    def hidden_share(self, whiten: Whitener, n_folds: int) -> float:
        """How much of the differences between `n_folds` folds of these responses a whitener of theirs takes out.

        It was fitted to those very residuals, and does not do as much to the noise in the folds' mean. This is their
        mean leverage, so dividing by one minus it gives what a whitener that had not seen them would leave.
        """
        leverage = np.sum(whiten.shared**2 / whiten.diagonal) / self._degrees
        return float(leverage * min((self._n_folds - 1) / (n_folds - 1), 1))


def voxel_weight(squares: np.ndarray, degrees: int) -> np.ndarray:
    """About the inverse of a voxel's noise, from its sum of squared residuals in units of the typical noise."""
    return 1 / ((squares + _PRIOR_DEGREES) / (degrees + _PRIOR_DEGREES) + _QUIET_VOXEL_FLOOR)


def residuals_of(responses: np.ndarray) -> np.ndarray:
    """`responses[condition, fold, voxel]`, less each condition's mean and the baseline of each fold."""
    residuals = responses - responses.mean(axis=0)
    residuals -= residuals.mean(axis=1, keepdims=True)
    return residuals
