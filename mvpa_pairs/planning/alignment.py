"""How much of a pilot's noise lies along its signal, which decides the error of every fit across voxels.

Such a fit is not whitened, and a few runs cannot show the voxels' covariance well enough to tell. But they do show its
products with the signal and with itself, without bias, and those are all that the fit depends on.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mvpa_pairs.combination.corrected.folds import contrasts

_TINY = 1e-12
_LEAST_ALONG = np.array([[0.25], [0]])


class Alignment(NamedTuple):
    """One subject's products, in units of a typical voxel's noise in one fold.

    The signal has two directions: the mean response, and what is left of the difference between the first two singles.
    """

    signal: np.ndarray
    """[direction]: its squared length."""
    noise: np.ndarray
    """[a condition's own | the run's baseline, direction]: the variance of the noise's product with the signal."""
    concentration: np.ndarray
    """[a condition's own | the run's baseline]: the sum of the squares of the noise's covariance."""
    preference: float
    """The multiple of the singles' mean by which the first exceeds the second throughout the ROI."""
    preference_error: float
    """The variance of that estimate."""


def measure_alignment(responses: np.ndarray, n_singles: int, rows: np.ndarray) -> Alignment:
    """From `responses[condition, fold, voxel]` that share their baselines, of which the singles come first.

    `rows[draw, voxel]` are independent contrasts between conditions and folds, which hold a condition's own noise.
    """
    (n_conditions, n_folds, _), singles = responses.shape, responses[:n_singles]
    level, of_level = responses.mean(axis=(0, 1)), contrasts(n_folds) @ responses.mean(axis=0)
    unit = level / max(np.linalg.norm(level), _TINY)
    difference = (singles[0] - singles[1]).mean(axis=0)
    tuning, of_tuning = difference - unit * (difference @ unit), np.sqrt(2) * (rows - np.outer(rows @ unit, unit))

    def squared_products(first: np.ndarray, second: np.ndarray, same_draws: bool) -> float:
        squares = (first @ second.T) ** 2
        independent = squares[~np.eye(len(squares), dtype=bool)] if same_draws else squares
        return float(independent.mean()) if independent.size else 0.0

    # A mean over folds is itself noisy, and what that adds to each product is taken off.
    directions = (level, of_level), (tuning, of_tuning)
    signal = np.array([mean @ mean - np.mean(np.vecdot(errors, errors)) / n_folds for mean, errors in directions])
    own, with_baseline = np.array(
        [
            [
                np.mean((noise @ mean) ** 2) - squared_products(noise, errors, kind != direction) / n_folds
                for direction, (mean, errors) in enumerate(directions)
            ]
            for kind, noise in enumerate((rows, of_level))
        ]
    )
    size = max(singles.mean(axis=(0, 1)) @ level, _TINY)
    return Alignment(
        signal,
        np.array([own, with_baseline - own / n_conditions]),
        np.array([squared_products(noise, noise, True) for noise in (rows, of_level)]),
        float(difference @ level / size),
        float(2 * np.mean((rows @ level) ** 2) / n_folds / size**2),
    )


def noise_along_signal(subjects: Sequence[Alignment]) -> np.ndarray:
    """[a condition's own | the run's baseline, direction]: the noise's variance along a direction of unit length."""
    signal, noise, concentration, *_ = (np.mean(field, axis=0) for field in zip(*subjects, strict=True))
    # No direction can hold more than all of the concentration, and a weak pilot's may come out below zero.
    return np.maximum(np.minimum(noise / signal.clip(_TINY), np.sqrt(concentration)[:, None]), _LEAST_ALONG)


def preferences(subjects: Sequence[Alignment]) -> np.ndarray:
    """[subject]: each one's preference, with no more spread than their errors leave unexplained."""
    values = np.array([each.preference for each in subjects])
    error = np.mean([each.preference_error for each in subjects])
    if len(values) < 2:
        return values
    return values.mean() + (values - values.mean()) * np.sqrt(max(1 - error / max(values.var(ddof=1), _TINY), 0))
