"""The effects and variances of one run's contrasts, such that their p values hold in autocorrelated noise.

Fitting a design takes slow fluctuations out of the residuals, so their autocorrelation is lower than the noise's
(Worsley et al. 2002). Each voxel gets the AR(1) coefficient under which its residuals' autocorrelation is the expected
one. That coefficient is itself noisy, which costs degrees of freedom (Worsley 2005). Real noise has a
longer memory than AR(1) allows, so what whitening leaves of it is measured over all voxels, and widens the errors.
"""

import math
from dataclasses import dataclass

import numpy as np

from mvpa_pairs.glm.design_matrix import RunDesign
from mvpa_pairs.glm.fit import alike, column_dots, fitting_blocks
from mvpa_pairs.glm.regressors import repetition_time

_COEFFICIENTS = np.arange(-30, 48) / 50
_WHITE = 30
_MEMORY_S = 16
_MOST_LAGS = 24
_POOLED_VOXELS = 2000


@dataclass(frozen=True)
class ContrastFit:
    """One run's `effects[contrast, voxel]`, their `variances[contrast, voxel]` and `degrees_of_freedom[contrast]`."""

    effects: np.ndarray
    variances: np.ndarray
    degrees_of_freedom: np.ndarray


def fit_contrasts(series: np.ndarray, design: RunDesign, noise_model: str, contrasts: np.ndarray) -> ContrastFit:
    """Estimate contrasts in one run by generalised least squares.

    Parameters
    ----------
    series : ndarray [kept volume, voxel]
    design : RunDesign
    noise_model : {"ar1", "ols"}
    contrasts : ndarray [contrast, condition]

    Returns
    -------
    ContrastFit

    Examples
    --------
    >>> fit = fit_contrasts(series, design, "ar1", np.array([[1, -1]]))  # doctest: +SKIP
    >>> t = fit.effects / np.sqrt(fit.variances)  # doctest: +SKIP
    """
    model = _Model(design, contrasts)
    effects, variances = np.empty((2, len(contrasts), series.shape[1]))
    steps = np.full(series.shape[1], _WHITE, np.int8)
    expected = model.expected_autocorrelations() if noise_model == "ar1" else None
    stride, pooled = math.ceil(series.shape[1] / _POOLED_VOXELS), []
    for block in fitting_blocks(*series.shape):
        # A row a voxel, so that voxels with the same coefficient are quick to gather.
        residuals = np.array(series[:, block].T, np.float64, order="C")
        coordinates = residuals @ model.basis
        residuals -= coordinates @ model.basis.T
        if expected is not None:
            steps[block] = np.searchsorted((expected[1:] + expected[:-1]) / 2, model.autocorrelation(residuals))
        for voxels in alike(steps[block]):
            step = steps[block][voxels[0]]
            sampled = (block.start + voxels) % stride == 0
            shift, variance, innovations = model.solve(residuals[voxels], step, sampled)
            effects[:, block.start + voxels] = model.to_contrasts @ (coordinates[voxels] + shift).T
            variances[:, block.start + voxels] = variance
            pooled.append(innovations)
    if expected is None:
        return ContrastFit(effects, variances, np.full(len(contrasts), float(model.n_free)))
    typical = int(np.median(steps))
    variances *= model.inflation(np.vstack(pooled), typical)[:, None]
    return ContrastFit(effects, variances, model.effective_freedom(typical, expected))


class _Model:
    """The design in an orthonormal basis. A step is a place in `_COEFFICIENTS`."""

    def __init__(self, design: RunDesign, contrasts: np.ndarray) -> None:
        self.basis, to_betas = design.solution()
        self.to_contrasts = contrasts @ to_betas
        self.n_free = len(self.basis) - self.basis.shape[1]
        self.places = np.flatnonzero(~design.censored)
        self.gaps = np.diff(self.places)
        self.after_gaps = np.flatnonzero(self.gaps > 1) + 1
        self.follows = (self.gaps == 1).astype(float)
        memory = round(_MEMORY_S / repetition_time(design.matrix.index.to_numpy()))
        self.n_lags = min(memory, _MOST_LAGS, self.n_free // 6) + 1
        self._whitened: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def autocorrelation(self, residuals: np.ndarray) -> np.ndarray:
        """[voxel], from `residuals[voxel, volume]`."""
        earlier, later, apart = residuals[:, :-1], residuals[:, 1:], self.gaps > 1
        lagged = np.vecdot(earlier, later) - np.vecdot(earlier[:, apart], later[:, apart])
        return lagged / np.maximum(np.vecdot(residuals, residuals), np.finfo(float).tiny)

    def expected_autocorrelations(self) -> np.ndarray:
        """[step]: what `autocorrelation` gives on average.

        Under AR(1), the expected sums of products and of squares are polynomials in the coefficient.
        """
        squares, products = self._expected_products(self.basis, 2)
        products = products / 2
        powers = _COEFFICIENTS[:, None] ** np.arange(len(squares))
        ratio = powers @ products / (powers @ squares)
        # The mean of a ratio is nearer to 0 than the ratio of the means (Marriott and Pope 1954).
        return np.maximum.accumulate(ratio * (1 - 2 / max(self.n_free, 4)))

    def solve(self, residuals: np.ndarray, step: int, sampled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How far whitening moves the coordinates [voxel, basis], and the variances [contrast, voxel].

        Third come the whitened residuals [voxel, volume] of the voxels that are `sampled`.
        """
        basis, inverse_gram, unit_variances = self._whitened_design(step)
        whitened = self.whiten(residuals, step)
        gradient = whitened @ basis
        shift = gradient @ inverse_gram
        squares = np.vecdot(whitened, whitened) - np.vecdot(shift, gradient)
        return shift, np.outer(unit_variances, squares / self.n_free), whitened[sampled] - shift[sampled] @ basis.T

    def effective_freedom(self, step: int, expected: np.ndarray) -> np.ndarray:
        """[contrast]: Satterthwaite's degrees of freedom for the variance, at the run's typical coefficient."""
        step = int(np.clip(step, 2, len(_COEFFICIENTS) - 3))
        low, high = step - 2, step + 2
        # The variance of the innovations is estimated independently of the coefficient.
        at_low, at_high = (self._whitened_design(end)[2] for end in (low, high))
        change = np.log(np.divide(at_high, at_low, out=np.ones_like(at_low), where=at_low > 0))
        slope = change / max(expected[high] - expected[low], 1e-3)
        n_pairs = max(self.n_free * self.follows.mean(), 1)
        return 2 / (2 / self.n_free + slope**2 * (1 - expected[step] ** 2) / n_pairs)

    def inflation(self, innovations: np.ndarray, step: int) -> np.ndarray:
        """[contrast]: how many times its variance exceeds the model's, from whitened residuals [voxel, volume]."""
        products = self._lagged_products(innovations)
        if not len(products := products[products[:, 0] > 0]):
            return np.ones(len(self.to_contrasts))
        observed = np.mean(products / products[:, :1], axis=0) * self.n_free
        basis, inverse_gram, unit_variances = self._whitened_design(step)
        mixing = self._expected_products(np.linalg.qr(basis)[0], self.n_lags)[:, : self.n_lags]
        covariances = np.linalg.lstsq(mixing, observed)[0]
        weights = self.to_contrasts @ inverse_gram @ basis.T
        true = self._lagged_products(weights) @ covariances
        return np.maximum(true / np.maximum(unit_variances, np.finfo(float).tiny), 1)

    def whiten(self, rows: np.ndarray, step: int) -> np.ndarray:
        """The innovations of `rows[row, volume]`. Across a gap of k volumes, the correlation is the k-th power."""
        coefficient = _COEFFICIENTS[step]
        # Taken as one long row, which is several times faster. The first volume of each row is then put right.
        whitened = np.empty(rows.shape)
        np.multiply(rows.ravel()[:-1], -coefficient, out=whitened.ravel()[1:])
        whitened[:, 0] = 0
        whitened += rows
        whitened[:, 0] *= math.sqrt(1 - coefficient**2)
        if len(after := self.after_gaps):
            carried = coefficient ** self.gaps[after - 1]
            scale = np.sqrt((1 - coefficient**2) / (1 - carried**2))
            whitened[:, after] = (rows[:, after] - carried * rows[:, after - 1]) * scale
        return whitened

    def _whitened_design(self, step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The whitened basis, the inverse of its Gram matrix, and each contrast's variance in unit noise."""
        if step not in self._whitened:
            basis = self.whiten(self.basis.T, step).T
            inverse = np.linalg.inv(basis.T @ basis)
            self._whitened[step] = basis, inverse, column_dots(self.to_contrasts.T, inverse @ self.to_contrasts.T)
        return self._whitened[step]

    def _expected_products(self, basis: np.ndarray, n_lags: int) -> np.ndarray:
        """[lag of the residuals, lag of the noise]: what a covariance of 1 adds to the residuals' sum of products.

        With R the residual-forming matrix and D the pairs of volumes at a lag, these are Worsley's tr(R Dᵢ R Dⱼ).
        """
        rows = []
        for lag in range(n_lags):
            _, earlier, later = np.intersect1d(self.places + lag, self.places, assume_unique=True, return_indices=True)
            paired = np.zeros_like(basis)
            paired[earlier] = basis[later]
            paired[later] += basis[earlier] if lag else 0
            rows.append(self._sums_by_lag(basis, basis @ (basis.T @ paired) - 2 * paired))
            rows[-1][lag] += len(earlier) * (2 if lag else 1)
        return np.array(rows)

    def _lagged_products(self, rows: np.ndarray) -> np.ndarray:
        """[row, lag]: the sums of the products of volumes that are so far apart, in either order."""
        length = self.places[-1] - self.places[0] + 1
        padded = np.zeros((len(rows), length + self.n_lags))
        padded[:, self.places - self.places[0]] = rows
        sums = [np.vecdot(padded[:, :length], padded[:, lag : lag + length]) for lag in range(self.n_lags)]
        return np.column_stack([sums[0], *(2 * each for each in sums[1:])])

    def _sums_by_lag(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """[lag]: the sums of the entries of `first @ second.T` whose volumes are that far apart."""
        length = self.places[-1] + 1
        padded = np.zeros((2, first.shape[1], length))
        padded[:, :, self.places] = first.T, second.T
        spectra = np.fft.rfft(padded, n=2 ** math.ceil(math.log2(2 * length)))
        sums = 2 * np.fft.irfft((spectra[0] * spectra[1].conj()).real.sum(axis=0))[:length]
        sums[0] /= 2
        return sums
