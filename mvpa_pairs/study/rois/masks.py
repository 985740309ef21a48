"""From the [rois] of a config to one subject's masks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mvpa_pairs.errors import InputError, Problems, did_you_mean, naming
from mvpa_pairs.glm.contrasts import parse_contrast
from mvpa_pairs.glm.fixed_effects import TMap
from mvpa_pairs.glm.run_probe import RunFindings
from mvpa_pairs.io.files_read import user_path
from mvpa_pairs.io.images.placement import Placement, is_native, require_known_sides, require_placed_as
from mvpa_pairs.limits import MAX_PARCELS, refuse_over
from mvpa_pairs.rois.search_regions import is_mni, is_template_mesh
from mvpa_pairs.rois.selection import most_selective, narrow_down, voxels_by_label
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.study.config.rois import (
    RoiSection,
    contrasts_of,
    in_order_of_need,
    parcel_name,
    saved_together,
    section_of,
    templates_of,
)
from mvpa_pairs.study.config.study import WHOLE_BRAIN, StudyConfig
from mvpa_pairs.study.first_level import RunModel, localizer_t_maps
from mvpa_pairs.study.rois.anatomy import Anatomy


@dataclass(frozen=True)
class RoiMasks:
    """A subject's ROIs.

    Attributes
    ----------
    masks : dict of Space
        In the config's order, with an atlas's parcels in place of its section. An ROI may be empty.
    together : dict of list
        The ROIs that share their files, under the name that those have.
    lost : dict of dict
        For each ROI, its voxels that are `n_outside_view` of the data and `n_outside_brain`.
    t_maps : dict of Image
        By the text of each localizer contrast.
    localizer_findings : list of RunFindings
        What showed in the voxels of each localizer run.
    resized : dict of dict
        For each ROI that lists several `n_voxels`, its mask at each of the further ones.
    """

    masks: dict[str, Space]
    together: dict[str, list[str]] = field(default_factory=dict)
    lost: dict[str, dict[str, int]] = field(default_factory=dict)
    t_maps: dict[str, Image] = field(default_factory=dict)
    localizer_findings: Sequence[RunFindings] = ()
    resized: dict[str, dict[int, Space]] = field(default_factory=dict)


def define_rois(
    config: StudyConfig,
    subject: str,
    brain: Space,
    localizer_runs: Sequence[RunModel],
    n_jobs: int = 1,
    space_label: str | None = None,
) -> RoiMasks:
    """Each ROI, as a part of `brain`. `check_roi_inputs` has vouched for the files and the template."""
    if not config.rois:
        return RoiMasks({WHOLE_BRAIN: brain}, lost={WHOLE_BRAIN: {"n_outside_view": 0, "n_outside_brain": 0}})
    grid = brain.whole
    anatomy = Anatomy(config.folder, subject, grid, None if is_mni(space_label) else brain)
    t_maps = _fit_localizer(config, subject, grid, localizer_runs, n_jobs)
    p = config.localizer.p if config.localizer else 0
    passing = {text: t_map.values > t_map.threshold(p) for text, t_map in t_maps.items()}
    in_brain = grid.inside(brain)

    places: dict[str, np.ndarray] = {}
    names: dict[str, list[str]] = {}
    lost: dict[str, dict[str, int]] = {}
    resized: dict[str, dict[int, Space]] = {}

    def part_of_brain(places: np.ndarray) -> Space:
        return brain.subset(np.searchsorted(brain.places, places))

    def voxels_of(name: str) -> np.ndarray:
        """An ROI, all parcels of an atlas, or a parcel, which this subject may lack."""
        voxels = np.zeros(len(grid), bool)
        for part in names.get(name, [name]):
            voxels[places.get(part, [])] = True
        return voxels

    for section in in_order_of_need(config.rois):
        roi = config.rois[section]
        space = anatomy.candidates(roi)
        voxels = anatomy.allowed_by(roi, space)
        if roi.contrast:
            voxels &= passing[roi.contrast][space.places]
        excluded = [voxels_of(entry) if section_of(entry, config.rois) else passing[entry] for entry in roi.exclude]
        parts, excluded = ([each[space.places] for each in masks] for masks in (map(voxels_of, roi.union), excluded))
        wanted = space.subset(narrow_down(voxels, parts, excluded))
        names[section] = _roi_names(section, roi, anatomy)
        n_rois = len(names[section])
        n_outside_view = np.zeros(n_rois)
        for part, size in anatomy.beyond_data(roi):
            n_outside_view += size * np.bincount(_roi_in(part, roi, anatomy), minlength=n_rois)
        t = t_maps[roi.contrast].values if roi.contrast else anatomy.t_values(roi, grid) if roi.t_map else np.empty(0)
        by_roi = voxels_by_label(_roi_in(wanted, roi, anatomy), n_rois)
        for name, members, n_unseen in zip(names[section], by_roi, n_outside_view, strict=True):
            own = wanted.places[members]
            kept = own[in_brain[own]]
            lost[name] = {"n_outside_view": round(n_unseen), "n_outside_brain": len(own) - len(kept)}
            places[name], *others = [kept[most_selective(t[kept], size)] for size in roi.sizes] or [kept]
            if others and config.design.pairs:
                resized[name] = dict(zip(roi.sizes[1:], map(part_of_brain, others), strict=True))
    in_order = [name for section in config.rois for name in names[section]]
    return RoiMasks(
        {name: part_of_brain(places[name]) for name in in_order},
        {section: names[section] for section, roi in config.rois.items() if roi.each_label}
        | saved_together([section for section, roi in config.rois.items() if not roi.each_label], names),
        lost,
        {text: t_map.image for text, t_map in t_maps.items()},
        next((t_map.findings for t_map in t_maps.values()), ()),
        resized,
    )


def check_roi_inputs(
    config: StudyConfig,
    subject: str,
    grid: Space,
    data: Placement,
    localizer_conditions: Iterable[str],
    list_subjects: Callable[[], list[str]] = list,
) -> None:
    """Raise one InputError for all that would stop `define_rois` or mislead it. Reads masks, but no BOLD."""
    grid = grid.whole
    problems, anatomy = Problems(), Anatomy(config.folder, subject, grid)
    with problems.collect():
        _contrast_weights(config, subject, set(localizer_conditions))
    names: dict[str, list[str]] = {}
    for section, roi in config.rois.items():
        with problems.collect(), naming(f"[rois.{section}]"):
            _check_template(roi, data, grid)
        with problems.collect(), naming(f"[rois.{section}]"):
            _check_files(roi, anatomy, subject, data, list_subjects)
            anatomy.allowed_by(roi, grid.subset(np.empty(0, int)))
            names[section] = _roi_names(section, roi, anatomy)
    with problems.collect():
        _check_parcel_names(config, names)
    problems.raise_if_any()


def t_map_paths(config: StudyConfig, subject: str) -> list[Path]:
    """The subject's own t-maps that ROIs are chosen by."""
    templates = [template for roi in config.rois.values() for template in templates_of(roi.t_map).values()]
    return [user_path(config.folder, template, subject=subject) for template in templates]


def _roi_names(section: str, roi: RoiSection, anatomy: Anatomy) -> list[str]:
    return [parcel_name(section, label) for label in anatomy.label_names(roi)] if roi.each_label else [section]


def _roi_in(space: Space, roi: RoiSection, anatomy: Anatomy) -> np.ndarray:
    """int[voxel]: which of the section's ROIs each of its voxels belongs to."""
    return anatomy.label_in(roi, space) if roi.each_label else np.zeros(len(space), int)


def _fit_localizer(
    config: StudyConfig, subject: str, grid: Space, runs: Sequence[RunModel], n_jobs: int
) -> dict[str, TMap]:
    contrasts = _contrast_weights(config, subject, {name for run in runs for name in run.design.conditions})
    if not contrasts or config.localizer is None:
        return {}
    settings = config.glm.model_copy(update={"smoothing_fwhm_mm": config.localizer.smoothing_fwhm_mm})
    return localizer_t_maps(runs, contrasts, settings, grid, n_jobs)


def _contrast_weights(config: StudyConfig, subject: str, conditions: set[str]) -> dict[str, dict[str, float]]:
    users = {text: name for name, roi in reversed(config.rois.items()) for text in contrasts_of(roi, config.rois)}
    if users and not conditions:
        raise _no_localizer(subject)
    problems, weights = Problems(), {}
    for text, name in sorted(users.items()):
        hint = "" if text == config.rois[name].contrast else did_you_mean(text, config.rois)
        with problems.collect(), naming(f"[rois.{name}] exclude names no ROI.{hint}" if hint else f"[rois.{name}]"):
            weights[text] = parse_contrast(text, conditions)
    problems.raise_if_any()
    return weights


def _no_localizer(subject: str) -> InputError:
    return InputError(
        f"Subject {subject} has no usable run of the localizer, which the ROIs' contrasts need.",
        fix=f'Check [localizer] task, or leave the subject out with [exclude] subjects = ["{subject}"].',
    )


def _check_template(roi: RoiSection, data: Placement, grid: Space) -> None:
    if roi.hemisphere or roi.search_region:
        require_known_sides(data, "The ROI is chosen by its coordinates, and could be in the wrong hemisphere.")
    if is_mni(data.named):
        return
    if roi.search_region and not (grid.meshes and is_template_mesh(data.named)):
        found = f"are in space {data.named!r}" if data.named else "do not say which space they are in"
        raise InputError(
            f"The built-in region {roi.within!r} is in MNI space, but the data {found}.",
            fix="Give within a mask in the data's own space. "
            'If the data are in MNI space, say so under [input], as in space = "MNI152NLin2009cAsym".',
        )
    if roi.hemisphere and not grid.knows_hemispheres:
        raise InputError(
            "hemisphere splits the brain near x = 0, but in these images that is far from the middle.",
            fix="Give within a mask of the hemisphere instead.",
        )


def _check_files(
    roi: RoiSection, anatomy: Anatomy, subject: str, data: Placement, list_subjects: Callable[[], list[str]]
) -> None:
    for files in (roi.mask, roi.t_map, roi.within_file):
        read = anatomy.files(roi, files)
        sides = {side for file in read for side in file.grid.mesh_sizes}
        if sides and not sides & read[0].data.mesh_sizes.keys():
            cause = f"It is for the {sides.pop()} hemisphere, which the data do not have."
            raise InputError(cause, path=read[0].placement.path, fix="Use the other hemisphere's file.")
        for template, file in zip(templates_of(files).values(), read, strict=True):
            on_the_grid = file.grid.same_grid(file.data)
            require_placed_as(file.placement, data, on_the_grid)
            if is_native(data.space) and "{subject}" not in template:
                _check_is_subjects_own(file.placement, data.subject or subject, on_the_grid, list_subjects)


def _check_is_subjects_own(
    file: Placement, subject: str, on_the_grid: bool, list_subjects: Callable[[], list[str]]
) -> None:
    """Each subject's own space is another space."""
    may_be_theirs = file.subject == subject if file.subject else on_the_grid
    if not may_be_theirs and len(list_subjects()) > 1:
        raise InputError(
            "The file is the same for all subjects, but each subject's data are in their own space.",
            path=file.path,
            fix="Give each subject their own file, with {subject} in its path.",
        )


def _check_parcel_names(config: StudyConfig, names: dict[str, list[str]]) -> None:
    """`names` has the ROIs of each section whose files could be read."""
    problems = Problems()
    for section, parcels in names.items():
        if not config.rois[section].each_label:
            continue
        atlas = config.rois[section].mask or config.rois[section].within_file
        may_lack = any("{subject}" in template for template in templates_of(atlas).values())
        with problems.collect(), naming(f"[rois.{section}]"):
            refuse_over(MAX_PARCELS, len(parcels), "labels", fix="Is the file an atlas? If so, choose some by labels.")
        for name in parcels:
            if section_of(name, config.rois) != section:
                cause = f"[rois.{section}] has a parcel {name!r}, whose name belongs to another section."
                problems.add(InputError(cause, fix="Rename one of the sections."))
        for where, name in config.roi_references():
            if not may_lack and section_of(name, config.rois) == section and name not in (section, *parcels):
                cause = f"{where} names {name!r}, but the atlas has no such label.{did_you_mean(name, parcels)}"
                problems.add(InputError(cause, fix="Correct the name, or remove it."))
    problems.raise_if_any()
