"""What an analysis is, and what the participant and group levels hand to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

import pandas as pd
from numpy.typing import ArrayLike

from mvpa_pairs.decoding.noise_normalisation import Normaliser, Residuals, noise_normaliser
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable, did_you_mean
from mvpa_pairs.io.images.placement import is_native
from mvpa_pairs.io.results.folder import inside
from mvpa_pairs.io.writing import file_label
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.space.base import Image
from mvpa_pairs.study.config.rois import section_of
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.study.reuse.steps import Steps, content_of
from mvpa_pairs.tables import FILES, ResultTable, Rows

if TYPE_CHECKING:
    from mvpa_pairs.stats.between_subjects import Participants
    from mvpa_pairs.stats.comparisons import Question
    from mvpa_pairs.study.config.section import Section
    from mvpa_pairs.study.config.study import StudyConfig
    from mvpa_pairs.study.plan import SubjectPlan, TaskPlan
    from mvpa_pairs.study.reuse.subject_folder import SubjectFolder

Inputs = ParamSpec("Inputs")
RowsOf = Callable[[ResultTable], pd.DataFrame]
"""Gives the subjects' rows of a table, checked, with its keys as text and its values as numbers."""


def is_template(space_label: str | None) -> bool:
    """Whether a voxel of this space is the same place in every subject."""
    return space_label is not None and not is_native(space_label)


@dataclass(frozen=True)
class Measure:
    """The scores of each subject that [participants] and [planned] can test.

    Attributes
    ----------
    name
        What they are, as the start of a family's name.
    terms
        The names of the scores that a config can give, each with the value that it is tested against.
    scores
        The columns subject, task, roi, term and value. Scores that are pooled over subjects also have `group`.
    by_pair_type
        Whether the scores also have `pair_type`.
    is_explored
        Whether a term is compared between groups and along covariates though nobody planned it.
    """

    name: str
    terms: Callable[[StudyConfig], dict[str, float]]
    scores: Callable[[RowsOf, PairDesign], pd.DataFrame]
    by_pair_type: bool = False
    is_explored: Callable[[str], bool] = lambda term: True


@dataclass(frozen=True)
class Analysis:
    """Everything that the pipeline needs to know of one analysis. Every part is optional.

    Attributes
    ----------
    settings
        The sections of study.toml that are its own, by name. `config.section(ITS_CLASS)` gives one.
    subject_tables, group_tables
        The tables that it fills for each subject, and those that it fills from all subjects.
    in_plan
        Checks its settings against a subject's plan, before any long work. Files that it reads count as input.
    in_task
        Quick work on one subject's events, with no voxels.
    in_roi
        Runs its steps in one subject, task and ROI.
    in_group
        Runs its steps on the subjects' tables and files.
    questions
        Its tests across subjects, which become rows of stats.tsv.
    measure
        Its scores for the tests that users ask for.
    """

    settings: dict[str, type[Section]] = field(default_factory=dict)
    subject_tables: tuple[ResultTable, ...] = ()
    group_tables: tuple[ResultTable, ...] = ()
    in_plan: Callable[[SubjectPlan, StudyConfig], None] = lambda plan, config: None
    in_task: Callable[[Output, TaskPlan, StudyConfig], None] = lambda output, task, config: None
    in_roi: Callable[[Roi], None] = lambda roi: None
    in_group: Callable[[Group], None] = lambda group: None
    questions: Callable[[RowsOf, PairDesign], Iterable[Question]] = lambda rows_of, design: ()
    measure: Measure | None = None


class _Step:
    """Where a step puts its results. It gives no access to the config, so a step cannot use what its key lacks."""

    def __init__(self, output: Output, out: Path, n_jobs: int) -> None:
        self._output, self._out, self.n_jobs = output, out, n_jobs
        self.note, self.unless_too_few = output.note, output.unless_too_few

    def add(self, table: ResultTable, rows: Rows) -> None:
        """Add rows to a table. The subject, task and ROI that the step ran in are filled in."""
        self._output.add(table, rows)

    def keep(self, name: str, plain_value: Any) -> None:
        """Pass a value on to later analyses, which find it in `kept`."""
        self._output.kept[name] = plain_value


class RoiStep(_Step):
    def __init__(self, output: Output, roi: Roi) -> None:
        super().__init__(output, roi.folder.out, roi.n_jobs)
        self._roi = roi

    def normaliser(self, residuals: Residuals) -> Normaliser:
        """`noise_normaliser` of the ROI's residuals. It can take most of a minute, so the ROI's steps share it."""
        if id(residuals) not in self._roi.normalisers:
            self._roi.normalisers[id(residuals)] = noise_normaliser(residuals)
        return self._roi.normalisers[id(residuals)]

    def save_map(self, values: ArrayLike, kind: str, name: str = "", **sidecar: Any) -> None:
        """Write `values[voxel]` or `values[voxel, map]` as an image in the subject's folder, listed in files.tsv.

        `name` tells several maps of one kind apart.
        """
        self.save_image(self._roi.patterns.to_image(values), kind, name, self._roi.name, sidecar)

    def save_image(self, image: Image, kind: str, name: str, region: str, sidecar: dict[str, Any]) -> None:
        """Write the map of the ROI or the atlas that is called `region`."""
        roi = self._roi
        path = roi.folder.file(
            f"{kind.replace('_', '')}.nii.gz", task=roi.task, space=roi.space_label, label=name, desc=region
        )
        self._output.save_image(image, path, self._out, sidecar, kind=kind, name=name, roi=region)

    def new_file(self, kind: str, extension: str) -> Path:
        """The path of a file that the step will write, which the group level finds by its kind."""
        roi = self._roi
        path = roi.folder.file(f"{kind.replace('_', '')}{extension}", task=roi.task, desc=roi.name)
        self._output.list_file(path, self._out, kind=kind)
        return path


class GroupStep(_Step):
    def __init__(self, output: Output, group: Group, where: dict[str, str]) -> None:
        super().__init__(output, group.out, group.n_jobs)
        self._space_label, self._where = group.space_label, where

    def require_template(self) -> None:
        """Raise NotEstimable unless a voxel is the same place in every subject."""
        if not is_template(self._space_label):
            raise NotEstimable("The subjects are not known to share a template. [input] space can name one.")

    def save_map(self, image: Image, kind: str, stat: str, name: str = "") -> None:
        """Write an image of this step's task and ROI into group/, and list it in files.tsv."""
        task, roi = (file_label(self._where[key]) for key in ("task", "roi"))
        label = f"_label-{file_label(name)}" if name else ""
        path = self._out / "group" / f"task-{task}{label}_desc-{roi}_stat-{stat}_statmap.nii.gz"
        self._output.save_image(image, path, self._out, kind=kind, name=name)


@dataclass(frozen=True)
class Roi:
    """One subject's data in one task and ROI."""

    task: str
    name: str
    patterns: Patterns
    residuals: Residuals | None
    design: PairDesign
    """The part of the study's design that this task shows."""
    space_label: str | None
    """The BIDS label of the space that the data are in."""
    folder: SubjectFolder
    steps: Steps
    n_jobs: int
    kept: dict[str, Any] = field(default_factory=dict)
    normalisers: dict[int, Normaliser] = field(default_factory=dict)
    _hashed: dict[int, Any] = field(default_factory=dict)

    @property
    def config(self) -> StudyConfig:
        return self.folder.config

    @property
    def has_searchlight(self) -> bool:
        """Whether [searchlight] takes in this ROI."""
        return self.is_among(self.config.searchlight_rois)

    def is_among(self, names: Iterable[str]) -> bool:
        """Whether this ROI is named, by its own name or by its atlas's."""
        return bool({self.name, section_of(self.name, self.config.rois)} & set(names))

    def run(
        self,
        name: str,
        compute: Callable[Concatenate[RoiStep, Inputs], None],
        *inputs: Inputs.args,
        **named: Inputs.kwargs,
    ) -> None:
        """Call `compute(step, *inputs)`, unless it has run on equal inputs before."""
        key = [self.space_label, [self._content_of(each) for each in inputs], content_of(named)]
        self._submit(name, key, lambda step: compute(step, *inputs, **named))

    def _submit(self, name: str, key: Any, compute: Callable[[RoiStep], None]) -> None:
        where = {"task": self.task, "roi": self.name}
        self.kept.update(self.steps.run(name, where, key, lambda output: compute(RoiStep(output, self))).kept)

    def _content_of(self, data: Any) -> Any:
        """The voxels go into nearly every step, and are hashed once."""
        if data is not self.patterns and data is not self.residuals:
            return content_of(data)
        if id(data) not in self._hashed:
            self._hashed[id(data)] = content_of(data)
        return self._hashed[id(data)]


@dataclass(frozen=True)
class Group:
    """The finished subjects of a study."""

    out: Path
    config: StudyConfig
    subjects: list[str]
    space_label: str | None
    """The BIDS label of the space that all subjects are in."""
    tables: dict[str, pd.DataFrame]
    """The subjects' tables, and what earlier steps of the group have added."""
    declared: dict[str, ResultTable]
    steps: Steps
    n_jobs: int
    participants: Participants | None = None
    """The groups and covariates of `subjects`."""

    def files(self, kind: str, name: str = "") -> Iterator[tuple[dict[str, str], dict[str, Path]]]:
        """For each task and ROI: those two names, and the subjects' files of one kind and name."""
        files = self.tables[FILES.name]
        for (task, roi), rows in files[(files.kind == kind) & (files["name"] == name)].groupby(["task", "roi"]):
            yield {"task": task, "roi": roi}, {row.subject: inside(self.out, row.path) for row in rows.itertuples()}

    def run(
        self,
        name: str,
        where: dict[str, str],
        compute: Callable[Concatenate[GroupStep, Inputs], None],
        *inputs: Inputs.args,
        **named: Inputs.kwargs,
    ) -> None:
        """Call `compute(step, *inputs)`, unless it has run on equal inputs before. A Path stands for its content."""
        key = [self.space_label, content_of(inputs), content_of(named)]
        self.add(
            self.steps.run(name, where, key, lambda output: compute(GroupStep(output, self, where), *inputs, **named))
        )

    def add(self, output: Output) -> None:
        for name, rows in output.tables.items():
            self.tables[name] = self.declared[name].stack([self.tables[name], rows])


def require_conditions(names: Iterable[str], plan: SubjectPlan, config: StudyConfig, what: str) -> None:
    """Refuse a name that is no condition, unless it could be one of a task that this subject lacks."""
    if len(plan.tasks) < len(config.input.task) or not plan.tasks:
        return
    known = {*config.design.conditions, *config.exclude.conditions}
    known.update(name for task in plan.tasks for name in (*task.conditions, *plan.counts.get(task.task, ())))
    if unknown := sorted(set(names) - known):
        more = f" Nor are {len(unknown) - 1} more of its names." if len(unknown) > 2 else ""
        raise InputError(
            f"{what} names {unknown[0]!r}, which is no condition in the data.{did_you_mean(unknown[0], known)}{more}",
            fix=f"Correct the name, or remove it. The conditions are {', '.join(sorted(known)):.300}",
        )
