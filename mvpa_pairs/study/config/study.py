"""The whole of study.toml, and the sections that set up the analysis."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import Field, PrivateAttr

from mvpa_pairs import limits
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, Problems, did_you_mean
from mvpa_pairs.study.config.comparison_settings import ParticipantsSection, PlannedSection
from mvpa_pairs.study.config.glm_settings import GlmSection, LocalizerSection
from mvpa_pairs.study.config.inputs import DisplaysSection, ExcludeSection, InputSection
from mvpa_pairs.study.config.rois import RoiSection, check_rois, section_of
from mvpa_pairs.study.config.section import Names, Section

WHOLE_BRAIN = "brain"
OwnSection = TypeVar("OwnSection", bound=Section)

_WITHOUT_LOCALIZER = 'Remove it, and give each ROI your own t-map, as in t_map = "sub-{subject}/loc/spmT_0001.nii".'


@cache
def _defaults(kind: type[Section]) -> Section:
    return kind()


class SingleSection(Section):
    object: str = Field(min_length=1)
    position: str | None = Field(default=None, min_length=1)


class StudyConfig(Section):
    input: InputSection
    tasks: dict[str, Names] = Field(default_factory=dict)
    conditions: dict[str, Names] = Field(default_factory=dict)
    exclude: ExcludeSection = ExcludeSection()
    glm: GlmSection = GlmSection()
    singles: dict[str, SingleSection] = Field(default_factory=dict)
    pairs: dict[str, Any] = Field(default_factory=dict)
    """A list of singles, or a table from role to singles. `PairDesign` checks them."""
    position_order: Names | None = None
    role_order: Names | None = None
    displays: DisplaysSection | None = None
    factors: dict[str, Names] = Field(default_factory=dict)
    pair_types: dict[str, Names] = Field(default_factory=dict)
    localizer: LocalizerSection | None = None
    rois: dict[str, RoiSection] = Field(default_factory=dict)
    participants: ParticipantsSection | None = None
    planned: dict[str, PlannedSection] = Field(default_factory=dict)
    _folder: Path = PrivateAttr()
    _from_displays: PairDesign = PrivateAttr(default_factory=PairDesign)

    def model_post_init(self, context: Any) -> None:
        self._folder = context["folder"]

    @property
    def folder(self) -> Path:
        """The folder of the file, which its paths to masks start from."""
        return self._folder

    @cached_property
    def declared_design(self) -> PairDesign:
        """With the excluded conditions. That of [displays] is empty until `with_design` has given it."""
        if self.displays:
            return self._from_displays
        singles = {name: single.model_dump() for name, single in self.singles.items()}
        orders = {"position_order": self.position_order or (), "role_order": self.role_order or ()}
        return PairDesign(self.pairs, singles, self.factors, self.pair_types, **orders)

    @cached_property
    def design(self) -> PairDesign:
        return self.declared_design.restricted_to(set(self.declared_design.conditions) - set(self.exclude.conditions))

    def with_design(self, design: PairDesign) -> Self:
        """A copy with the design that was built from [displays]."""
        copy = self.model_validate(self.model_dump(exclude_none=True), context={"folder": self.folder})
        copy._from_displays = design
        return copy

    @property
    def roi_names(self) -> list[str]:
        """Empty for a table of voxel values, which names its own ROIs."""
        return [] if self.input.table else list(self.rois) or [WHOLE_BRAIN]

    @property
    def has_searchlight(self) -> bool:
        return any(self._searched_rois())

    @property
    def needs_residuals(self) -> bool:
        return any(section.needs_residuals for _, section in self._sections())

    @property
    def all_tasks(self) -> list[str]:
        """The tasks that are named, with the localizer last."""
        return [*self.input.task, *([self.localizer.task] if self.localizer else [])]

    def section(self, kind: type[OwnSection]) -> OwnSection | None:
        """The section that an analysis declares as its `settings`, if the file has it."""
        return next((value for _, value in self if isinstance(value, kind)), None)

    def own(self, kind: type[OwnSection]) -> OwnSection:
        """That section, or its defaults."""
        return self.section(kind) or _defaults(kind)  # type: ignore[return-value]

    def parts_of(self, task: str) -> list[str]:
        """The tasks in the data that make up this one: itself, unless [tasks] merges others into it."""
        return [part.removeprefix("task-") for part in self.tasks.get(task, [task])]

    def recorded_tasks(self, tasks: Iterable[str]) -> list[str]:
        """The parts of all of these tasks."""
        return [part for task in tasks for part in self.parts_of(task)]

    def has_roi(self, name: str) -> bool:
        """Whether a name can be an ROI's. That an atlas has a parcel's label is checked once it is read."""
        return name in self.roi_names or section_of(name, self.rois) is not None

    def roi_references(self) -> Iterator[tuple[str, str]]:
        """Each key that may name an ROI, with the name."""
        for title, own in self._sections():
            yield from ((f"[{title}] {key}", name) for key, names in own.named_rois.items() for name in names)
        yield from ((f"[planned] {name}", roi) for name, planned in self.planned.items() for roi in planned.roi)
        for section, roi in self.rois.items():
            yield from ((f"[rois.{section}] {key}", name) for key in ("union", "exclude") for name in getattr(roi, key))

    def resolved(self) -> dict[str, Any]:
        """Every setting as it is used, defaults included. Whether the config has changed is judged by this alone."""
        values = self.model_dump(mode="json", exclude_none=True, exclude=None if self.input.reads_bold else {"glm"})
        # The order within a table of roles is lost when settings are compared, so it is spelt out.
        if any(isinstance(parts, dict) for parts in self.pairs.values()):
            values["role_order"] = self.declared_design.role_names
        return values

    def check_references(self) -> None:
        """Raise one InputError for all that the sections get wrong about each other."""
        problems = Problems()
        with problems.collect():
            self._check_design()
        with problems.collect():
            check_rois(self.rois, self.localizer is not None)
        for where, name in self._searched_rois():
            if not self.has_roi(name):
                why = "A table of voxels has no places." if self.input.table else "There is no such [rois] section."
                cause = f"{where} names {name!r}. {why}{did_you_mean(name, self.roi_names)}"
                problems.add(InputError(cause, fix="Correct the name, or remove it."))
        for name, count in Counter(name.casefold() for name in self.rois).items():
            if count > 1:
                cause = f"{count} ROIs are called {name!r} but for case, so their files would overwrite each other."
                problems.add(InputError(cause, fix="Rename one."))
        if self.localizer and self.localizer.task in self.input.task:
            cause = (
                f"The localizer shares its runs with the analysed task {self.localizer.task!r}. "
                "Choosing voxels on the same data biases the weights."
            )
            problems.add(InputError(cause, fix="Name a separate localizer task, or define the ROIs from masks."))
        for name, parts in self.tasks.items():
            if name not in self.all_tasks or not parts:
                cause = f"[tasks] has {name!r}, which {'[input] task does not name' if parts else 'merges nothing'}."
                problems.add(InputError(cause, fix=f'List its parts, and write task = "{name}" under [input].'))
        for part, count in Counter(self.recorded_tasks(dict.fromkeys(self.all_tasks))).items():
            if count > 1:
                cause = f"The runs of task {part!r} would be used twice."
                problems.add(InputError(cause, fix="Name it once: under [input], [localizer] or [tasks]."))
        for key in [] if self.input.reads_bold else self._keys_for_bold():
            fix = _WITHOUT_LOCALIZER if key == "[localizer]" else "Remove it."
            problems.add(InputError(f"{key} needs BOLD runs, but the input is betas.", fix=fix))
        if self.exclude.trials and self.input.spm:
            cause = "[exclude] trials needs events or a beta for each trial, but an SPM model has one for a condition."
            problems.add(InputError(cause, fix="Model those trials as a condition of their own in SPM."))
        if self.rois and self.input.table:
            cause = "[rois] needs the voxels' places, which a table of voxel values does not give."
            problems.add(InputError(cause, fix="Remove them. The table's roi column names its ROIs."))
        problems.raise_if_any()

    def _sections(self) -> Iterator[tuple[str, Section]]:
        return ((name, value) for name, value in self if isinstance(value, Section))

    def _searched_rois(self) -> Iterator[tuple[str, str]]:
        for title, section in self._sections():
            yield from ((f"[{title}] {key}", name) for key, names in section.searched_rois.items() for name in names)

    def _check_design(self) -> None:
        if self.displays and (self.singles or self.pairs or self.position_order or self.role_order):
            cause = "[displays] builds the singles and pairs from the events, but the config also lists them."
            raise InputError(cause, fix="Keep [displays], or else [singles] and [pairs].")
        limits.refuse_over(limits.MAX_CONDITIONS, len(self.design.conditions), "conditions")
        design = self.declared_design
        for key, known in (("position_order", design.position_names), ("role_order", design.role_names)):
            for name in sorted(set(getattr(self, key) or []) - set(known)):
                cause = f"{key} names {name!r}, which no part of a pair has.{did_you_mean(name, known)}"
                raise InputError(cause, fix="Correct the name, or remove it.")

    def _keys_for_bold(self) -> list[str]:
        is_set = {
            "[displays]": self.displays is not None,
            "[glm]": self.glm.model_dump() != GlmSection().model_dump(),
            "[localizer]": self.localizer is not None,
            "[input] rating_column": self.input.rating_column is not None,
            "[input] fixations": self.input.fixations is not None,
            "[input] repetition_time_s": self.input.repetition_time_s is not None,
            "[input] start_time_s": self.input.start_time_s is not None,
            "[exclude] max_mean_fd_mm": self.exclude.max_mean_fd_mm is not None,
            "[exclude] max_fd_mm": self.exclude.max_fd_mm is not None,
            **{f"[{name}] noise_normalisation": section.needs_residuals for name, section in self._sections()},
        }
        return [key for key in is_set if is_set[key]]
