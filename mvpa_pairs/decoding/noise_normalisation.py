"""Multivariate noise normalisation: whitening patterns by the covariance of the GLM's residuals."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.compute import one_blas_thread
from mvpa_pairs.errors import InputError, NotEstimable, require_type
from mvpa_pairs.patterns import Patterns

_VOXELS_PER_BLOCK = 2048
# Keeps the covariance invertible where the residuals are so regular that the estimated shrinkage is zero.
_MIN_SHRINKAGE = 1e-4

Normaliser = Callable[[Patterns], Patterns]


@runtime_checkable
class Residuals(Protocol):
    """An array [time, voxel], or anything that gives one for `[:, first:last]`, as a dataset on disk does."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, key: Any) -> Any: ...


def noise_normaliser(residuals: ArrayLike | Residuals) -> Normaliser:
    """Make a function that whitens patterns by the noise in the GLM's residuals.

    Each voxel is divided by its residuals' standard deviation. Patterns are then multiplied by the inverse square root
    of the residuals' correlation matrix, shrunk towards the identity by Ledoit and Wolf's (2004) rule. That matrix is
    never formed if voxels outnumber time points. A voxel whose residuals are constant becomes zero.

    Parameters
    ----------
    residuals : array [time, voxel]
        All runs stacked. They are read a few voxels at a time, so they may be a dataset on disk.

    Returns
    -------
    callable
        Takes and returns `Patterns` of the same voxels.

    Examples
    --------
    >>> whitened = mp.noise_normaliser(residuals)(patterns)  # doctest: +SKIP
    """
    noise = _StandardisedResiduals(residuals)
    with one_blas_thread():
        whiten = _whitener_by_time(noise) if noise.n_voxels > noise.n_times else _whitener_by_voxels(noise)

    def normalise(patterns: Patterns) -> Patterns:
        require_type(patterns, Patterns)
        if patterns.n_voxels != noise.n_voxels:
            raise InputError(f"The residuals have {noise.n_voxels} voxels, but the patterns have {patterns.n_voxels}.")
        values = np.full_like(patterns.values, np.nan)
        rows = patterns.values[patterns.shown]
        rows *= noise.scale
        with one_blas_thread():
            values[patterns.shown] = whiten(rows)
        return Patterns(values, patterns.conditions, patterns.space)

    return normalise


class _StandardisedResiduals:
    """Residuals with mean 0 and variance 1 in each voxel, handed out in blocks so that they are never copied whole."""

    def __init__(self, residuals: ArrayLike | Residuals) -> None:
        self._values: Residuals = residuals if isinstance(residuals, Residuals) else np.asarray(residuals)
        if len(self._values.shape) != 2 or 0 in self._values.shape or self._values.dtype.kind not in "iuf":
            raise InputError(f"Residuals must be numbers [time, voxel], but their shape is {self._values.shape}.")
        self.n_times: int = self._values.shape[0]
        self.n_voxels: int = self._values.shape[1]
        self._dtype = np.result_type(self._values.dtype, np.float32)
        self._stretches = [slice(at, at + _VOXELS_PER_BLOCK) for at in range(0, self.n_voxels, _VOXELS_PER_BLOCK)]
        with np.errstate(invalid="ignore"):
            parts = (np.asarray(self._values[:, stretch]) for stretch in self._stretches)
            mean, deviation, varies = np.hstack(
                [[part.mean(0, np.float64), part.std(0, np.float64), part.max(0) > part.min(0)] for part in parts]
            )
        self._mean, varies = mean.astype(self._dtype), varies > 0
        if not np.isfinite(self._mean).all():
            raise InputError("The residuals hold NaN or infinite values.", fix="Drop those time points or voxels.")
        if not varies.any():
            raise NotEstimable("The noise cannot be normalised, because the residuals do not vary.")
        self.scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies).astype(self._dtype)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for stretch in self._stretches:
            block = np.asarray(self._values[:, stretch]) - self._mean[stretch]
            block *= self.scale[stretch]
            yield stretch, block

    def shrinkage(self, eigenvalues: np.ndarray, squared_lengths: np.ndarray) -> float:
        """The identity's share, from the correlations' eigenvalues and each time point's squared length."""
        squared_norm = np.square(eigenvalues).sum()
        sampling_error = (np.square(squared_lengths).mean() - squared_norm) / self.n_times
        distance_from_identity = squared_norm - np.count_nonzero(self.scale)
        if sampling_error >= distance_from_identity:
            return 1.0
        return max(sampling_error / distance_from_identity, _MIN_SHRINKAGE)


def _whitener_by_voxels(noise: _StandardisedResiduals) -> Callable[[np.ndarray], np.ndarray]:
    standardised = np.hstack([block for _, block in noise.blocks()], dtype=np.float64)
    eigenvalues, axes = np.linalg.eigh(standardised.T @ standardised / noise.n_times)
    shrinkage = noise.shrinkage(eigenvalues, np.einsum("tv,tv->t", standardised, standardised))
    whitener = axes / np.sqrt(shrinkage + (1 - shrinkage) * eigenvalues.clip(0)) @ axes.T
    return lambda rows: rows @ whitener


def _whitener_by_time(noise: _StandardisedResiduals) -> Callable[[np.ndarray], np.ndarray]:
    """With residuals Z, the whitener is I / √shrinkage + Zᵀ M Z, for a matrix M over the time points."""
    from scipy.linalg import eigh

    products = np.zeros((noise.n_times, noise.n_times))
    for _, block in noise.blocks():
        products += block @ block.T
    squared_lengths = products.diagonal().copy()
    products /= noise.n_times
    # In place: numpy's takes five matrices of this size, which for a long study are most of the memory.
    eigenvalues, axes = eigh(products.T, overwrite_a=True, check_finite=False)
    shrinkage = noise.shrinkage(eigenvalues, squared_lengths)
    floor, root = np.sqrt(shrinkage), np.sqrt(shrinkage + (1 - shrinkage) * eigenvalues.clip(0))
    # (1 / root - 1 / floor) / eigenvalue, written so that an eigenvalue of zero is no trouble.
    gains = (shrinkage - 1) / (floor * root * (floor + root)) / noise.n_times

    def whiten(rows: np.ndarray) -> np.ndarray:
        loadings = np.zeros((len(rows), noise.n_times))
        for stretch, block in noise.blocks():
            loadings += rows[:, stretch] @ block.T
        correction = ((loadings @ axes * gains) @ axes.T).astype(rows.dtype)
        for stretch, block in noise.blocks():
            rows[:, stretch] = rows[:, stretch] / floor + correction @ block
        return rows

    return whiten
