"""The uncertainty of anything that is computed from pooled moments.

Every term is a smooth function of the pooled moments, so a subject's pseudo-value is the term plus its derivative
towards that subject's moments. The derivatives come from a complex step: the imaginary part of each moment holds its
deviations, and the arithmetic that gives a term carries them along.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

FEWEST_FOR_GROUP = 5
"""With fewer subjects their spread says little, so the intervals come from a jackknife over runs if there is one."""
LEAST_STRENGTH = 3
"""A ratio is reported when its denominator is this many standard errors above zero, and its interval excludes zero."""

_STEP = 1e-20
_ROUNDING = 1e-9
_PLENTY = 1e6


class Estimate(NamedTuple):
    """A term with its standard error and the subjects' pseudo-values. `reason` says why they are NaN, if they are."""

    value: float
    error: float
    by_subject: np.ndarray
    fit: str
    reason: str = ""
    own_variances: np.ndarray | None = None
    """[subject]: the variance that noise gives each pseudo-value, where there is a jackknife."""
    stepped: Any = None
    """complex[deviation]: the value as `Sample` has it, from which further terms can be computed."""


def is_strong(denominator: Any, standard_error: Any) -> Any:
    """The one check of whether a term is fit to report."""
    return denominator > LEAST_STRENGTH * standard_error + _ROUNDING


class Sample:
    """The subjects' mean moments as [deviation, ...]. The real part is the mean, and the imaginary part a deviation.

    The first deviations are the subjects'. Those of their jackknife replicates follow, if all of them have one.
    """

    def __init__(self, sums: Sequence[Mapping[str, np.ndarray]], noise_free: bool = False) -> None:
        from scipy.special import stdtrit

        self._sums = sums
        self.n = len(sums)
        n_folds = np.array([len(next(iter(own.values()))) - 1 for own in sums])
        self._subject_of = np.repeat(np.arange(self.n), n_folds * n_folds.all())
        # One noise-free subject has no replicates, and so no error.
        self.by_jackknife = (self.n < FEWEST_FOR_GROUP and bool(n_folds.all())) or (noise_free and self.n == 1)
        self.own_degrees = float(n_folds.mean() - 1)
        self.degrees = self.n * self.own_degrees if self.by_jackknife else self.n - 1
        if self.degrees < 0:
            self.degrees = _PLENTY
        self._caution = 0 if noise_free else max(stdtrit(self.degrees, 0.975) / LEAST_STRENGTH, 1)

    def __getitem__(self, name: str) -> np.ndarray:
        whole = np.array([own[name][0] for own in self._sums])
        mean = whole.mean(axis=0)
        deviations = [whole - mean]
        for folds in (own[name][1:] for own in self._sums) if len(self._subject_of) else ():
            deviations.append((folds - folds.mean(axis=0)) * np.sqrt(1 - 1 / len(folds)))
        return mean + 1j * _STEP * np.concatenate(deviations)

    def errors(self, values: np.ndarray) -> np.ndarray:
        """[unit, ...], whose sum of squares is the variance of the pooled value."""
        deviations = values.imag / _STEP
        if self.by_jackknife:
            return deviations[self.n :] / self.n
        return deviations[: self.n] / np.sqrt(self.n * (self.n - 1) or np.nan)

    def is_strong(self, denominator: np.ndarray) -> bool:
        return bool(is_strong(denominator[0].real, self._caution * np.linalg.norm(self.errors(denominator))))

    def estimate(self, values: np.ndarray, fit: str, reason: str = "") -> Estimate:
        if reason:
            return Estimate(np.nan, np.nan, np.full(self.n, np.nan), fit, reason)
        value, deviations = float(values[0].real), values.imag / _STEP
        own = np.bincount(self._subject_of, deviations[self.n :] ** 2) if len(self._subject_of) else None
        error = float(np.linalg.norm(self.errors(values)))
        return Estimate(value, error, value + deviations[: self.n], fit, "", own, values)

    def ratio(self, above: np.ndarray, below: np.ndarray, fit: str, reason: str) -> Estimate:
        """The `reason` is for a denominator that is too weak."""
        return self.estimate(above / below, fit) if self.is_strong(below) else self.estimate(above, fit, reason)
