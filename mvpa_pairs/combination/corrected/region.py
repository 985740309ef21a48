"""What a study leaves open: the 95 % region of rules in the (max, min) plane."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_DISC = (np.linspace(0, 1, 9)[:, None, None] * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])).reshape(-1, 2)
_WINDOW = (-0.5, 1.5)
_STEP = 0.025
_TICKS = np.arange(_WINDOW[0], _WINDOW[1] + _STEP / 2, _STEP)
_GRID = np.column_stack([np.repeat(_TICKS, len(_TICKS)), np.tile(_TICKS, len(_TICKS))])
_LEAST_ERROR = 1e-4
"""In units of the gain. Without it, noiseless data would be judged by their rounding."""


@dataclass(frozen=True)
class Plane:
    """Places the rules for `n_parts` so that the average, sum, max and min lie where they do for two parts."""

    n_parts: int = 2
    asymmetry_of_max: float = 1.0

    def points(self, terms: np.ndarray) -> np.ndarray:
        """[point, max | min] from `terms[point, gain | asymmetry]`."""
        gain, asymmetry = 1 + (terms[:, 0] - 1) / (self.n_parts - 1), terms[:, 1] / self.asymmetry_of_max
        return np.column_stack([gain + asymmetry, gain - asymmetry]) / 2

    def terms(self, points: np.ndarray) -> np.ndarray:
        high, low = points.T
        return np.column_stack([1 + (high + low - 1) * (self.n_parts - 1), (high - low) * self.asymmetry_of_max])


def squared_radius(n_terms: int, degrees: Any) -> Any:
    """The 95th percentile of Hotelling's T²."""
    from scipy.special import fdtri

    rest = degrees - n_terms + 1
    return n_terms * degrees / rest * fdtri(n_terms, rest, 0.95)


def ellipse(centre: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """[point, 2]: points that fill the ellipse out to one standard deviation."""
    variances, axes = np.linalg.eigh(covariance)
    return centre + (_DISC * np.sqrt(variances.clip(0))) @ axes.T


def unrejected(equations: np.ndarray, errors: np.ndarray, degrees: float, plane: Plane) -> np.ndarray:
    """[point, 2]: the rules that Anderson and Rubin's test does not reject, which holds however weak the signal is.

    `equations[2, 3]` times (gain, asymmetry, −1) is zero for the true rule, but for noise whose covariance is the sum
    of squares of `errors[unit, 2, 3]` times the same. The rules tried are a grid, and a finer one around the estimate.
    """
    if degrees <= 1:  # Two subjects show no scatter across the line that joins them, so nothing is rejected.
        return _GRID
    limit = squared_radius(2, degrees)
    inverse = np.linalg.pinv(equations[:, :2])
    estimate = inverse @ equations[:, 2]
    scatter = errors @ np.append(estimate, -1) @ inverse.T
    near = ellipse(estimate, limit * scatter.T @ scatter)
    tried = np.vstack([plane.terms(_GRID), near, estimate + 1.5 * (near - estimate)])
    rules = np.vstack([tried.T, -np.ones(len(tried))])
    first, second = equations @ rules
    floor = (_LEAST_ERROR * equations[0, 0]) ** 2
    of_first, shared, of_second = (
        (errors[:, i].T @ errors[:, j] @ rules * rules).sum(axis=0) + floor * (i == j)
        for i, j in ((0, 0), (0, 1), (1, 1))
    )
    distance = first**2 * of_second - 2 * first * second * shared + second**2 * of_first
    return plane.points(tried[distance <= limit * (of_first * of_second - shared**2)])


def unrejected_gains(equation: np.ndarray, errors: np.ndarray, degrees: float) -> tuple[float, float]:
    """The same test for the gain alone, from `equation[2]` and `errors[unit, 2]`: Fieller's interval."""
    form = np.outer(equation, equation) - squared_radius(1, degrees) * errors.T @ errors
    if form[0, 0] <= 0:
        return -np.inf, np.inf
    half = np.sqrt(max(form[0, 1] ** 2 - form[0, 0] * form[1, 1], 0))
    return (form[0, 1] - half) / form[0, 0], (form[0, 1] + half) / form[0, 0]


def without_asymmetry(low: float, high: float, gain_per_asymmetry: float, plane: Plane) -> np.ndarray:
    """[point, 2]: the rules that a fit with no asymmetry would read as a gain between `low` and `high`.

    They are those with equal weights, and all with weights between 0 and 1. A unit of asymmetry may have added anything
    up to `gain_per_asymmetry` to the gain.
    """
    candidates = _GRID[(np.abs(_GRID - 0.5) < 0.5 + _STEP / 2).all(axis=1)]
    gain, asymmetry = plane.terms(candidates).T
    readings = np.array([gain, gain + gain_per_asymmetry * asymmetry])
    allowed = (readings.max(axis=0) >= low - _STEP / 2) & (readings.min(axis=0) <= high + _STEP / 2)
    low, high = np.nan_to_num([low, high], neginf=-plane.n_parts, posinf=2 * plane.n_parts)
    gains = np.linspace(low, high, 41)
    return np.vstack([candidates[allowed], plane.points(np.column_stack([gains, 0 * gains]))])


def scaled(points: np.ndarray, plane: Plane, factors: np.ndarray) -> np.ndarray:
    """The region, and each rule in it times `factors[reading, gain | asymmetry]`."""
    terms = plane.terms(points[np.unique(np.round(2 * points / _STEP), axis=0, return_index=True)[1]])
    others = plane.points((factors[:, None] * terms).reshape(-1, 2))
    return np.vstack([points, others[((others >= _WINDOW[0]) & (others <= _WINDOW[1])).all(axis=1)]])


def outline(points: np.ndarray) -> np.ndarray:
    """[corner, 2]: the polygon around the region, or around its part between weights of −.5 and 1.5.

    With a weak signal the region can have bays, holes and several pieces. A row of NaN then parts its closed edges.
    """
    from contourpy import contour_generator
    from scipy.spatial import ConvexHull, KDTree

    inside = ((points >= _WINDOW[0]) & (points <= _WINDOW[1] + _STEP / 2)).all(axis=1)
    shown = points[inside] if inside.any() else points
    if len(shown) <= 3:
        return shown
    hull = ConvexHull(shown, qhull_options="QJ")
    covered = _GRID[(_GRID @ hull.equations[:, :2].T + hull.equations[:, 2] < 0).all(axis=1)]
    # A far point takes long to place, and no edge depends on it.
    nearest = partial(KDTree(shown).query, distance_upper_bound=4 * _STEP)
    if nearest(covered)[0].max(initial=0) <= 2 * _STEP:
        return shown[hull.vertices]
    # The margin of empty cells closes every edge.
    ticks = np.r_[_TICKS[0] - 2 * _STEP, _TICKS, _TICKS[-1] + 2 * _STEP]
    distances = nearest(np.stack(np.meshgrid(ticks, ticks), axis=-1))[0].clip(max=4 * _STEP)
    edges: Any = contour_generator(ticks, ticks, distances).lines(1.2 * _STEP)
    return np.vstack([np.vstack([edge, [np.nan, np.nan]]) for edge in edges])[:-1]
