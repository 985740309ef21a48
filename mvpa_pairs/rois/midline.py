"""The plane between the hemispheres, for a head that was not aligned to a template."""

import numpy as np

from mvpa_pairs.space.base import Space

# Less than this is a part of the brain, whose symmetry says nothing about the head's.
_NARROWEST_BRAIN_MM = 90
_LEAST_SYMMETRY = 0.9
# The estimate's own error: a plane that stays this near to x = 0 is x = 0.
_TOLERANCE_MM = 2.5
_STEP_MM = 4.0


def midline_of(brain: Space) -> np.ndarray | None:
    """The plane about which a brain mask is most symmetric.

    Parameters
    ----------
    brain : Space
        The voxels of a volume's brain mask.

    Returns
    -------
    ndarray or None
        (a, b, c) of the plane x = a + b y + c z, in mm. None if the plane is x = 0, or if the mask is too narrow,
        flat or lopsided to tell.
    """
    points = brain.coordinates_mm
    extent = np.ptp(points, axis=0) if len(points) else np.zeros(3)
    if extent[0] < _NARROWEST_BRAIN_MM or extent.min() < 5 * _STEP_MM:
        return None
    from scipy.ndimage import gaussian_filter, map_coordinates
    from scipy.optimize import minimize

    centre, corner = points.mean(axis=0), points.min(axis=0) - 4 * _STEP_MM
    cells = ((points - corner) / _STEP_MM).round().astype(int)
    shape = cells.max(axis=0) + 5
    counts = np.bincount(np.ravel_multi_index(tuple(cells.T), shape), minlength=shape.prod()).reshape(shape)
    density = gaussian_filter(counts.astype(float), 1.0)
    probes = points[np.random.default_rng(0).integers(len(points), size=6000)] - centre

    def density_at(places: np.ndarray) -> np.ndarray:
        return map_coordinates(density, ((places + centre - corner) / _STEP_MM).T, order=1)

    here = density_at(probes)

    def asymmetry(plane: np.ndarray) -> float:
        normal = np.array([1, -plane[1], -plane[2]])
        mirrored = probes - 2 * np.outer(probes @ normal - plane[0], normal) / (normal @ normal)
        return float(np.abs(density_at(mirrored) - here).sum() / here.sum())

    simplex = np.vstack([np.zeros(3), np.diag([3, 0.1, 0.1])])
    best = minimize(asymmetry, simplex[0], method="Nelder-Mead", options={"initial_simplex": simplex, "xatol": 0.005})
    plane = np.array([centre[0] + best.x[0] - best.x[1:] @ centre[1:], *best.x[1:]])
    is_x_0 = np.abs(plane[0] + points[:, 1:] @ plane[1:]).max() < _TOLERANCE_MM
    return None if is_x_0 or 1 - best.fun < _LEAST_SYMMETRY else plane


def sides_of(space: Space, midline: np.ndarray | None) -> np.ndarray:
    """int8[voxel]: -1 left of the midline and +1 right of it. Without one, the space's own hemispheres."""
    if midline is None:
        return space.hemispheres
    points = space.coordinates_mm
    return np.sign(points[:, 0] - midline[0] - points[:, 1:] @ midline[1:]).astype(np.int8)
