"""What an ROI takes from its files and from coordinates, before any localizer or other ROI has a say."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError, did_you_mean, in_file
from mvpa_pairs.io.files_read import user_path
from mvpa_pairs.io.images.masks import MaskFile, read_mask_file
from mvpa_pairs.rois.midline import midline_of, sides_of
from mvpa_pairs.rois.search_regions import in_search_region, voxels_of_search_region
from mvpa_pairs.space.base import LEFT, RIGHT, Space
from mvpa_pairs.study.config.rois import Files, RoiSection, templates_of

# An ROI has up to four files, and ROIs in a row often share an atlas.
_FILES_KEPT = 4


class _Labels(NamedTuple):
    """The labels that an ROI takes from one map of one file, with each number's name."""

    file: MaskFile
    map_number: int
    names: dict[int, str]


class Anatomy:
    """One subject's masks, atlases and t-maps.

    Parameters
    ----------
    folder : Path
        Where the files' paths start.
    subject : str
    grid : Space
        The data's whole grid.
    unaligned_brain : Space, optional
        The brain mask of data that are in no template, whose midline has to be found.
    """

    def __init__(self, folder: Path, subject: str, grid: Space, unaligned_brain: Space | None = None) -> None:
        self._folder, self._subject, self._grid, self._unaligned_brain = folder, subject, grid, unaligned_brain
        self._read = lru_cache(_FILES_KEPT)(read_mask_file)
        self._places_by_label = lru_cache(_FILES_KEPT)(_places_by_label)
        self._unreached = lru_cache(_FILES_KEPT)(_unreached)

    def files(self, roi: RoiSection, files: Files | None) -> list[MaskFile]:
        """The one file of a mask, a t-map or `within`, or one for each hemisphere."""
        return [
            self._read(user_path(self._folder, template, subject=self._subject), self._grid, side or roi.hemisphere)
            for side, template in templates_of(files).items()
        ]

    def candidates(self, roi: RoiSection) -> Space:
        """The part of the data's grid that the ROI can lie in. To search all of it for each of many labels is slow."""
        if not roi.labels:
            return self._grid
        places = [
            self._places_by_label(file, map_number).get(number, np.empty(0, int))
            for file, map_number, names in self._labels(roi)
            for number in names
        ]
        return self._grid.subset(np.unique(np.concatenate([np.empty(0, int), *places])))

    def allowed_by(self, roi: RoiSection, space: Space) -> np.ndarray:
        """bool[voxel]: which of `space` meet the ROI's mask, t_map, within and hemisphere."""
        voxels = np.ones(len(space), bool)
        if roi.t_map:
            voxels &= self.t_values(roi, space) > (roi.threshold or 0)
        if roi.mask and roi.threshold is not None:
            voxels &= self._values(roi, roi.mask, space) > roi.threshold
        elif roi.mask and not roi.uses_labels:
            voxels &= self._not_zero(roi, roi.mask, space)
        if roi.uses_labels:
            voxels &= self.label_in(roi, space) >= 0
        if roi.within_file and (roi.mask or not roi.uses_labels):
            voxels &= self._not_zero(roi, roi.within_file, space)
        if roi.search_region:
            voxels[voxels] = in_search_region(roi.search_region, space.subset(voxels).rounded_coordinates_mm)
        if roi.hemisphere:
            side = LEFT if roi.hemisphere == "left" else RIGHT
            voxels[voxels] = sides_of(space.subset(voxels), self._midline) == side
        return voxels

    def t_values(self, roi: RoiSection, space: Space) -> np.ndarray:
        """[voxel]. Most programs write 0 where they fitted nothing."""
        t = self._values(roi, roi.t_map, space)
        return np.where(t == 0, np.nan, t)

    def label_names(self, roi: RoiSection) -> list[str]:
        """The ROI's labels that this subject has. One that both hemispheres' files have is listed once."""
        return list(dict.fromkeys(name for labels in self._labels(roi) for name in labels.names.values()))

    def label_in(self, roi: RoiSection, space: Space) -> np.ndarray:
        """int[voxel]: the place of each voxel's label in `label_names`, or -1."""
        place = {name: place for place, name in enumerate(self.label_names(roi))}
        found = np.full(len(space), -1, np.int32)
        for file, map_number, names in self._labels(roi):
            values, numbers = file.values_in(space, map_number).round(), sorted(names)
            has_one = np.isin(values, numbers)
            places = np.array([place[names[number]] for number in numbers], np.int32)
            found[has_one] = places[np.searchsorted(numbers, values[has_one])]
        return found

    def beyond_data(self, roi: RoiSection) -> Iterator[tuple[Space, float]]:
        """The parts of the ROI that the data do not reach, each with how many of the data's voxels one of its is.

        They lie on the grid of the ROI's first file, or of its built-in region if it has no file.
        """
        for file in self.files(roi, roi.mask or roi.t_map or roi.within_file):
            if not file.grid.same_grid(self._grid):
                yield from self._allowed_part(roi, self._unreached(file))
        if roi.search_region and not (roi.mask or roi.t_map):
            region = voxels_of_search_region(roi.search_region)
            yield from self._allowed_part(roi, region.subset(~self._grid.in_view(region)))

    def _allowed_part(self, roi: RoiSection, part: Space) -> Iterator[tuple[Space, float]]:
        if len(part):
            size = part.voxel_size_in(self._grid)
            yield part.subset(self.allowed_by(roi, part)), size

    @cached_property
    def _midline(self) -> np.ndarray | None:
        brain = self._unaligned_brain
        return None if brain is None or brain.states_hemispheres else midline_of(brain)

    def _values(self, roi: RoiSection, files: Files | None, space: Space) -> np.ndarray:
        return np.fmax.reduce([file.values_in(space) for file in self.files(roi, files)])

    def _not_zero(self, roi: RoiSection, files: Files, space: Space) -> np.ndarray:
        voxels = np.zeros(len(space), bool)
        for file in self.files(roi, files):
            if file.maps[0].is_graded:
                raise InputError(
                    "The mask holds fractions, negative values or graded whole numbers, "
                    "as a probability map, a map of percentages or a t-map does.",
                    path=file.placement.path,
                    fix="Give it as mask with a threshold (0 keeps all that is positive), or binarise it. "
                    "If it is an atlas, give labels or each_label.",
                )
            voxels |= file.maps[0].is_labelled(file.values_in(space))
        return voxels

    def _labels(self, roi: RoiSection) -> list[_Labels]:
        atlas = roi.mask or roi.within_file
        files = self.files(roi, atlas)
        chosen = [_choose_labels(file, roi.labels) for file in files]
        # One subject's own atlas may lack a region. In an atlas for all, that is a slip.
        may_lack = any("{subject}" in template for template in templates_of(atlas).values())
        for label in roi.labels:
            is_held = any(file.maps[map_number].numbers_of(label) for file, map_number, _ in chosen)
            could_be_held = isinstance(label, int) or any(file.maps[0].names for file in files)
            if not is_held and not (may_lack and could_be_held):
                raise _no_such_label(label, chosen)
        return chosen


def _places_by_label(file: MaskFile, map_number: int) -> dict[int, np.ndarray]:
    """For each number in a map, its places on the data's grid."""
    return pd.Series(values := file.values_in(file.data, map_number).round()).groupby(values).indices


def _unreached(file: MaskFile) -> Space:
    """The places of the file's own grid that have a value, but no data."""
    filled = file.grid.where(np.any([each.is_labelled(each.frame) for each in file.maps], axis=0))
    return filled.subset(file.beyond_data(filled))


def _choose_labels(file: MaskFile, wanted: list[int | str]) -> _Labels:
    """From the first of the maps that hold the most of the `wanted`. With none wanted, all of the first map's."""
    with in_file(file.placement.path):
        n_held = [sum(bool(each.numbers_of(label)) for label in wanted) for each in file.maps]
        best = file.maps[map_number := n_held.index(max(n_held))]
        numbers = [number for label in wanted for number in best.numbers_of(label)] if wanted else best.labels
        return _Labels(file, map_number, {number: best.held[number] for number in numbers})


def _no_such_label(label: int | str, chosen: list[_Labels]) -> InputError:
    maps = [file.maps[map_number] for file, map_number, _ in chosen]
    numbers = [number for each in maps for number in each.labels]
    names = [name for each in maps if each.names for name in each.labels.values()]
    cause = f"The atlas has no label {label!r}."
    fix = f"Use the values that it holds, which run from {min(numbers, default=0)} to {max(numbers, default=0)}."
    if isinstance(label, str) and names:
        cause, fix = cause + did_you_mean(label, names), f"Use the names that it holds: {', '.join(names):.300}"
    elif isinstance(label, str):
        cause += " Its file has numbers, and no names."
    return InputError(cause, path=chosen[0].file.placement.path, fix=fix)
