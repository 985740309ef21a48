"""Built-in search regions: boxes in MNI space, the same in both hemispheres."""

import re
from functools import cache
from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from mvpa_pairs.space.volumes import VolumeSpace


class Box(NamedTuple):
    """Inclusive extents in mm."""

    distance_from_midline: tuple[float, float]
    y: tuple[float, float]
    z: tuple[float, float]


# Where boxes overlap, the region that is listed first has the place. docs/rois.md gives each box's source.
SEARCH_REGIONS = {
    "parahippocampal": [
        Box((10, 32), (-56, -34), (-18, -2)),
        Box((14, 36), (-40, -20), (-26, -4)),
        Box((19, 30), (-71, -56), (-12, -4)),
    ],
    "fusiform": [Box((24, 58), (-62, -40), (-28, -8)), Box((24, 50), (-77, -62), (-28, -17))],
    "lateral_occipital": [Box((26, 58), (-90, -44), (-28, 24))],
    "intraparietal": [
        Box((15, 49), (-76, -35), (28, 61)),
        Box((36, 55), (-49, -29), (31, 57)),
        Box((14, 41), (-91, -63), (20, 45)),
    ],
}


def in_search_region(name: str, coordinates_mm: np.ndarray) -> np.ndarray:
    """Which places lie in a built-in search region. No place lies in two.

    Parameters
    ----------
    name : str
        A key of `SEARCH_REGIONS`.
    coordinates_mm : float[..., 3]
        Places in MNI space.

    Returns
    -------
    bool[...]

    Examples
    --------
    >>> in_search_region("fusiform", [[40, -55, -18], [26, -45, -10]]).tolist()
    [True, False]
    """
    x, y, z = np.moveaxis(np.asarray(coordinates_mm, dtype=float), -1, 0)

    def in_boxes(region: str) -> np.ndarray:
        inside = np.zeros(x.shape, bool)
        for box in SEARCH_REGIONS[region]:
            inside |= _between(np.abs(x), *box.distance_from_midline) & _between(y, *box.y) & _between(z, *box.z)
        return inside

    inside = in_boxes(name)
    for region in regions_cut_from(name):
        inside &= ~in_boxes(region)
    return inside


@cache
def voxels_of_search_region(name: str) -> VolumeSpace:
    """A built-in region on a grid of 2 mm."""
    extents = np.array(SEARCH_REGIONS[name])
    low, high = extents.min(axis=(0, 2)), extents.max(axis=(0, 2))
    low[0] = -high[0]
    affine = np.diag([2.0, 2, 2, 1])
    affine[:3, 3] = low
    grid = VolumeSpace(tuple((high - low) // 2 + 1), affine)
    return grid.subset(in_search_region(name, grid.coordinates_mm))


def regions_cut_from(name: str) -> list[str]:
    """The regions that take a part of this one's boxes."""
    earlier = list(SEARCH_REGIONS)[: list(SEARCH_REGIONS).index(name)]
    return [other for other in earlier if any(starmap(_meet, product(SEARCH_REGIONS[name], SEARCH_REGIONS[other])))]


def is_mni(space: str | None) -> bool:
    """Whether a BIDS space label names an adult template in MNI coordinates. IXI549Space is SPM12's."""
    return re.match("MNI($|152|305|Colin27)|IXI549Space|ICBM452", space or "", re.IGNORECASE) is not None


def is_template_mesh(space: str | None) -> bool:
    """Whether a BIDS space label names a mesh that all subjects share. Its coordinates are in MNI space."""
    return re.fullmatch(r"fsaverage\d?|fsLR", space or "") is not None


def _between(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return (low <= values) & (values <= high)


def _meet(first: Box, second: Box) -> bool:
    return all(max(a[0], b[0]) <= min(a[1], b[1]) for a, b in zip(first, second, strict=True))
