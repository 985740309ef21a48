"""[rois.NAME]: where each region of interest comes from."""

import re
from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from mvpa_pairs.errors import InputError, Problems, did_you_mean, naming
from mvpa_pairs.glm.contrasts import check_contrast_syntax
from mvpa_pairs.rois.search_regions import SEARCH_REGIONS
from mvpa_pairs.study.config.section import Names, Section

MOST_ROIS_APART = 50
"""Each ROI's own masks and maps are images of the whole grid, which for many take far longer than the analyses."""
MOST_SIZES = 20


def _as_labels(value: object) -> list[object]:
    labels = value if isinstance(value, list) else [value]
    if not all(type(label) in (int, str) for label in labels):
        raise ValueError("A label is a whole number, or a name in quotes.")
    return labels


Labels = Annotated[list[int | str], BeforeValidator(_as_labels)]
"""One of an atlas's numbers or names, or a list of them."""


def _as_sizes(value: object) -> object:
    sizes = value if isinstance(value, list) else [value]
    if not (sizes and all(type(size) is int and size > 0 for size in sizes) and len(set(sizes)) == len(sizes)):
        raise ValueError("Give a whole number above 0, or a list of different ones, as in [50, 100, 200].")
    if len(sizes) > MOST_SIZES:
        raise ValueError(f"An ROI may have at most {MOST_SIZES} sizes.")
    return value


Sizes = Annotated[int | list[int], BeforeValidator(_as_sizes)]


def _only_subject_varies(template: str) -> str:
    if unknown := set(re.findall(r"\{[^{}]*\}", template)) - {"{subject}"}:
        raise ValueError(f"An ROI's path may hold {{subject}}, but not {min(unknown)}.")
    return template


FileTemplate = Annotated[str, Field(min_length=1), AfterValidator(_only_subject_varies)]


class HemisphereFiles(Section):
    left: FileTemplate | None = None
    right: FileTemplate | None = None

    @model_validator(mode="after")
    def _has_a_file(self) -> Self:
        if not (self.left or self.right):
            raise ValueError('Name a file for left, for right or for both, as in { left = "lh.aparc.annot" }.')
        return self


def _as_files(value: object) -> object:
    """Checked as the one form that it is meant as, since a union would report the faults of both."""
    if isinstance(value, dict):
        return HemisphereFiles.model_validate(value)
    return TypeAdapter(FileTemplate).validate_python(value, strict=True)


Files = Annotated[str | HemisphereFiles, BeforeValidator(_as_files)]


def templates_of(files: Files | None) -> dict[str | None, str]:
    """Each path, by the hemisphere that it is given for."""
    return {None: files} if isinstance(files, str) else {side: path for side, path in files or () if path}


class RoiSection(Section):
    contrast: str | None = None
    t_map: Files | None = None
    mask: Files | None = None
    union: Names = Field(default_factory=list)
    threshold: float | None = None
    labels: Labels = Field(default_factory=list)
    each_label: bool = False
    within: Files | None = None
    hemisphere: Literal["left", "right"] | None = None
    exclude: Names = Field(default_factory=list)
    n_voxels: Sizes | None = None

    @property
    def sizes(self) -> list[int]:
        """`n_voxels`: that of the ROI, and then those that show how the rule depends on its size."""
        return [self.n_voxels] if isinstance(self.n_voxels, int) else self.n_voxels or []

    @property
    def search_region(self) -> str | None:
        """`within`, if it names a built-in search region."""
        return self.within if isinstance(self.within, str) and self.within in SEARCH_REGIONS else None

    @property
    def within_file(self) -> Files | None:
        """`within`, unless it names a built-in search region."""
        return None if self.search_region else self.within

    @property
    def uses_labels(self) -> bool:
        """Whether `mask`, or else `within`, is read as an atlas."""
        return bool(self.labels) or self.each_label

    @field_validator("within")
    @classmethod
    def _is_a_region_or_a_file(cls, within: Files | None) -> Files | None:
        if isinstance(within, str) and within not in SEARCH_REGIONS and "." not in within:
            raise ValueError(
                f"{within!r} is not a built-in search region.{did_you_mean(within, SEARCH_REGIONS)} "
                f"Use one of {', '.join(SEARCH_REGIONS)}, or the path of a mask."
            )
        return within

    @model_validator(mode="after")
    def _check_keys_fit_together(self) -> Self:
        sources = [key for key in ("contrast", "t_map", "mask", "union") if getattr(self, key)]
        if len(sources) != 1:
            found = " and ".join(sources) or "none"
            raise ValueError(f"An ROI needs exactly one of contrast, t_map, mask and union, but has {found}.")
        if self.n_voxels and not (self.contrast or self.t_map):
            raise ValueError("n_voxels keeps the highest t values, so it needs a contrast or a t_map.")
        if self.each_label and len(self.sizes) > 1:
            raise ValueError("With each_label, n_voxels is one number. Give a parcel its own section to vary its size.")
        if self.t_map and self.threshold is None and not self.n_voxels:
            raise ValueError("A t_map needs a threshold (the t value to exceed), n_voxels, or both.")
        if self.threshold is not None and not (self.t_map or self.mask):
            raise ValueError("threshold applies to a t_map or a mask. A contrast is cut at [localizer] p.")
        if self.uses_labels and not (self.mask or self.within_file):
            raise ValueError("labels are values of an atlas, so they need its file as mask or as within.")
        if self.uses_labels and self.mask and self.threshold is not None:
            raise ValueError("A mask takes labels or a threshold, not both.")
        return self


def parcel_name(section: str, label: str) -> str:
    """What the ROI of one label is called, in a section with each_label."""
    return f"{section}_{label}"


def saved_together(listed: Sequence[str], taken: Collection[str]) -> dict[str, list[str]]:
    """ROIs that were listed one by one, under a name that is not `taken`, if they are many and share their files."""
    name = next(each for n in count(1) if (each := "listed" + str(n) * (n > 1)) not in map(str.casefold, taken))
    return {name: sorted(listed)} if len(listed) > MOST_ROIS_APART else {}


def section_of(name: str, rois: Mapping[str, RoiSection]) -> str | None:
    """The section that defines an ROI. Whether an atlas has a parcel's label is known only once it is read."""
    if name in rois:
        return name
    atlases = [section for section, roi in rois.items() if roi.each_label and name.startswith(parcel_name(section, ""))]
    return max(atlases, key=len, default=None)


def check_rois(rois: dict[str, RoiSection], has_localizer: bool) -> None:
    """Refuse references to nothing, cycles, and contrasts that cannot be read."""
    problems = Problems()
    for name, roi in rois.items():
        for part in roi.union:
            if not section_of(part, rois):
                problems.add(InputError(f"[rois.{name}] union names no ROI {part!r}.{did_you_mean(part, rois)}"))
        for contrast in contrasts_of(roi, rois):
            with problems.collect():
                _check_contrast(name, contrast, rois, has_localizer)
    with problems.collect():
        in_order_of_need(rois)
    problems.raise_if_any()


def contrasts_of(roi: RoiSection, rois: dict[str, RoiSection]) -> list[str]:
    """The localizer contrasts that an ROI uses. In `exclude`, whatever names no ROI is a contrast."""
    excluded = [entry for entry in roi.exclude if not section_of(entry, rois)]
    return [roi.contrast, *excluded] if roi.contrast else excluded


def in_order_of_need(rois: dict[str, RoiSection]) -> list[str]:
    """The names, each after the ROIs that it is built from."""
    parts = {
        name: [section for part in roi.union + roi.exclude if (section := section_of(part, rois))]
        for name, roi in rois.items()
    }
    try:
        return list(TopologicalSorter(parts).static_order())
    except CycleError as error:
        raise InputError(
            f"ROIs are defined by each other in a circle: {' → '.join(error.args[1])}.",
            fix="Take one of them out of union or exclude.",
        ) from None


def _check_contrast(name: str, contrast: str, rois: dict[str, RoiSection], has_localizer: bool) -> None:
    if not has_localizer:
        hint = "" if contrast == rois[name].contrast else did_you_mean(contrast, rois)
        raise InputError(
            f"[rois.{name}] uses {contrast!r} as a contrast, but there is no [localizer].{hint}",
            fix="Add [localizer] with its task, or define the ROI by a mask or a t_map.",
        )
    with naming(f"[rois.{name}]"):
        check_contrast_syntax(contrast)
