"""Least squares for one run, with white or AR(1) noise.

The AR(1) model is nilearn's: each voxel's coefficient is the lag-one autocorrelation of its OLS residuals, cut to two
decimals. Here no time series is whitened. In an orthonormal basis of the design, whitening moves the OLS solution by
a small system that all voxels with the same coefficient share.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mvpa_pairs.glm.design_matrix import RunDesign

_AR_STEPS = 100
_ROUNDING = 1e-14
_VALUES_A_BLOCK = 2**20
_MIN_VOXELS_A_BLOCK = 4096
_VALUES_A_TILE = 2**15
_MIN_VOXELS_A_TILE = 128


@dataclass(frozen=True)
class RunFit:
    """One run's `betas`, float32[condition, voxel], and its unwhitened `residuals`, float32[kept volume, voxel]."""

    betas: np.ndarray
    residuals: np.ndarray | None


def fit_run(series: np.ndarray, design: RunDesign, noise_model: str, keep_residuals: bool = False) -> RunFit:
    """Estimate each condition's beta in one run.

    Parameters
    ----------
    series : ndarray [kept volume, voxel]
    design : RunDesign
    noise_model : {"ar1", "ols"}
    keep_residuals : bool

    Returns
    -------
    RunFit

    Examples
    --------
    >>> fit_run(series, design, "ar1").betas  # doctest: +SKIP
    """
    model = _Model(design)
    fit = RunFit(
        betas=np.empty((len(design.conditions), series.shape[1]), np.float32),
        residuals=np.empty(series.shape, np.float32) if keep_residuals else None,
    )
    solve = {"ols": model.solve_white, "ar1": model.solve_autoregressive}[noise_model]
    for block in fitting_blocks(*series.shape):
        coordinates = solve(series[:, block])
        fit.betas[:, block] = model.to_betas @ coordinates
        if fit.residuals is not None:
            fit.residuals[:, block] = series[:, block] - model.basis @ coordinates
    return fit


class _Model:
    """Both solvers take `series[volume, voxel]`, and return the fit's coordinates in `basis`."""

    def __init__(self, design: RunDesign) -> None:
        self.basis, self.to_betas = design.solution()

        # Volumes on either side of a censored stretch are not neighbours, so whitening starts afresh after it.
        self.before_gaps = np.flatnonzero(np.diff(np.flatnonzero(~design.censored)) > 1)
        self.last_volumes = np.append(self.before_gaps, len(self.basis) - 1)
        earlier = np.delete(np.arange(len(self.basis)), self.last_volumes)
        neighbour_sums = np.zeros_like(self.basis)
        neighbour_sums[earlier] += self.basis[earlier + 1]
        neighbour_sums[earlier + 1] += self.basis[earlier]
        # The whitened basis has the Gram matrix (1 + ρ²)·I − ρ·basisᵀ·neighbour_sums − ρ²·endsᵀ·ends, where the
        # ends are its last volumes. The basis is turned so that the first two terms are diagonal.
        self.lag_terms, turn = np.linalg.eigh(self.basis.T @ neighbour_sums)
        self.basis, self.to_betas, self.neighbour_sums = self.basis @ turn, self.to_betas @ turn, neighbour_sums @ turn
        self.ends = np.linalg.qr(self.basis[self.last_volumes]).R

    def solve_white(self, series: np.ndarray) -> np.ndarray:
        return np.hstack([self.basis.T @ tile for tile in _tiles(series)])

    def solve_autoregressive(self, series: np.ndarray) -> np.ndarray:
        # All that is needed of the residuals follows from these products, so they are never formed.
        by_tile = zip(*map(self._products, _tiles(series)), strict=True)
        coordinates, neighbours, total, lagged = map(np.concatenate, by_tile)
        gradient = neighbours - coordinates * self.lag_terms
        squares = np.maximum(total - np.vecdot(coordinates, coordinates), _ROUNDING * total + np.finfo(float).tiny)
        lagged -= np.vecdot(coordinates, neighbours + gradient) / 2
        n_neighbours = max(len(series) - len(self.last_volumes), 1)
        autocorrelation = (lagged / n_neighbours) / (squares / len(series))
        steps = (autocorrelation.clip(-1, 1) * _AR_STEPS).astype(np.int8)
        rho = steps / _AR_STEPS

        # The whitened basis times the whitened residuals, simplified because basis and residuals are orthogonal.
        last_basis = self.basis[self.last_volumes]
        last_residuals = series[self.last_volumes].T - coordinates @ last_basis.T
        gradient += np.dot(rho[:, None] * last_residuals, last_basis)
        gradient *= -rho[:, None]
        return (coordinates + self._solve_whitened(gradient, steps)).T

    def _products(self, series: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each voxel's products with the basis, with its neighbour sums, with itself, and with its own next volume."""
        across_gaps = column_dots(series[self.before_gaps], series[self.before_gaps + 1])
        lagged = column_dots(series[1:], series[:-1]) - across_gaps
        return series.T @ self.basis, series.T @ self.neighbour_sums, column_dots(series, series), lagged

    def _solve_whitened(self, gradient: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """`gradient[voxel, basis]` times the inverse of each voxel's Gram matrix, by Woodbury's identity."""
        groups = list(alike(steps))
        rho = steps[[voxels[0] for voxels in groups], None] / _AR_STEPS
        inverse_diagonals = 1 / (1 + rho**2 - rho * self.lag_terms)
        scaled_ends = (rho * inverse_diagonals)[:, None] * self.ends
        cores = np.eye(len(self.ends)) - rho[:, None] * scaled_ends @ self.ends.T
        inverses = scaled_ends.mT @ np.linalg.solve(cores, scaled_ends)
        np.einsum("sii->si", inverses)[:] += inverse_diagonals
        for inverse, voxels in zip(inverses, groups, strict=True):
            gradient[voxels] = gradient[voxels] @ inverse
        return gradient


def _tiles(series: np.ndarray) -> Iterator[np.ndarray]:
    """`series[volume, voxel]` in float64, in stretches of voxels that stay in the processor's cache."""
    size = max(_VALUES_A_TILE // len(series), _MIN_VOXELS_A_TILE)
    return (series[:, start : start + size].astype(np.float64) for start in range(0, series.shape[1], size))


def fitting_blocks(n_volumes: int, n_voxels: int) -> list[slice]:
    """Stretches of voxels whose time series, as float64, are small enough to copy."""
    size = max(_VALUES_A_BLOCK // n_volumes, _MIN_VOXELS_A_BLOCK)
    return [slice(start, start + size) for start in range(0, n_voxels, size)]


def column_dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[column]: the dot products of matching columns."""
    return np.einsum("ij,ij->j", first, second)


def alike(labels: np.ndarray) -> Iterator[np.ndarray]:
    """The places of each distinct label."""
    order = np.argsort(labels, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
