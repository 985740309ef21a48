"""Maps of labels, and telling them from maps of probabilities."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mvpa_pairs.errors import InputError

# An integer stored with a scale factor comes back a little off.
_LABEL_TOLERANCE = 0.05
_RIM_IS_LOWER = 0.75


@dataclass(frozen=True)
class LabelMap:
    """One map of a mask file, as it is stored.

    Attributes
    ----------
    frame : ndarray
        A value for each place of the file's own grid.
    names : mapping of int to str
        The labels' names, where the file has them. 0 is a label only if it has a name.
    is_listed : bool
        Whether the file lists its places, as a FreeSurfer label does. Each then counts, whatever its value.
    """

    frame: np.ndarray
    names: Mapping[int, str] = field(default_factory=dict)
    is_listed: bool = False

    @cached_property
    def labels(self) -> dict[int, str]:
        """The name of each region that the map holds, in order. The background and the medial wall are none."""
        return {number: name for number, name in self.held.items() if number not in self._no_region}

    @cached_property
    def held(self) -> dict[int, str]:
        """The name of each number that the map holds. One with no name is called by its number."""
        if np.any(np.abs(self._distinct - self._distinct.round()) > _LABEL_TOLERANCE):
            raise InputError(
                "labels need an atlas of whole numbers, but this image has fractions.",
                fix="Resample an atlas by nearest neighbour only. For a probability map, use threshold instead.",
            )
        return {number: self.names.get(number) or str(number) for number in map(int, self._distinct.round())}

    def numbers_of(self, label: int | str) -> list[int]:
        """The numbers in this map that a name or a number stands for."""
        return [number for number, name in self.held.items() if label in (number, name)]

    def is_labelled(self, values: np.ndarray) -> np.ndarray:
        """Which of the map's values are no background."""
        return ~np.isnan(values) & ~np.isin(values, self._no_region)

    @cached_property
    def _no_region(self) -> list[int]:
        named = [number for number, name in self.names.items() if name and is_background(name)]
        return named if self.is_listed or 0 in self.names else [0, *named]

    @cached_property
    def is_graded(self) -> bool:
        """Whether it holds probabilities, counts or an unthresholded statistic, where "not zero" takes far too much."""
        values = self._distinct[self._distinct != 0]
        if self.names or self.is_listed or len(values) < 2:
            return False
        if values[0] < 1 - _LABEL_TOLERANCE:
            return True
        # A map that starts well above 0 was thresholded by its maker.
        if len(values) < 4 or values[0] > values[-1] / 4 or np.abs(values - values.round()).max() > _LABEL_TOLERANCE:
            return False
        return self.frame.ndim == 1 or rim_is_lower(np.nan_to_num(self.frame)) > _RIM_IS_LOWER

    @cached_property
    def _distinct(self) -> np.ndarray:
        return np.unique(self.frame[np.isfinite(self.frame)])


def rim_is_lower(volume: np.ndarray) -> float:
    """How often a voxel on the rim of what is not 0 has a lower value than one inside, ties aside.

    Probabilities fade towards the rim, so this is near 1. An atlas's numbers mean nothing, so it is near .5.
    """
    from scipy.ndimage import binary_erosion

    filled = volume != 0
    inner = binary_erosion(filled, border_value=1)
    rim, inside = volume[filled & ~inner], np.sort(volume[inner])
    lower = np.sum(len(inside) - np.searchsorted(inside, rim, side="right"))
    higher = np.sum(np.searchsorted(inside, rim, side="left"))
    return float(lower / (lower + higher)) if lower + higher else 0.5


def is_background(name: str) -> bool:
    """Whether a label's name says that it is no region, as atlases say of the medial wall."""
    return re.search(r"\?\?\?|unknown|background|medial.?wall|unlabell?ed|^$", name, re.IGNORECASE) is not None
