"""A study's subjects and their plans, whatever the source of input."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from mvpa_pairs.errors import InputError, Problems, did_you_mean
from mvpa_pairs.io.files_read import recording_reads
from mvpa_pairs.io.run_names import natural_order, subject_label
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.study.analyses.catalogue import ANALYSES
from mvpa_pairs.study.comparisons import check_comparisons, check_planned_names
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import RoiData, SubjectPlan, Unmatched
from mvpa_pairs.study.sources.bold import BoldSource
from mvpa_pairs.study.sources.image_betas import ImageTableSource, SpmSource
from mvpa_pairs.study.sources.measurement import Measurement
from mvpa_pairs.study.sources.table_betas import VoxelTableSource


class Source(Protocol):
    """A kind of input: BOLD runs, SPM folders, a table of images or a table of voxel values.

    It is made from the dataset's folder and the config.
    """

    def subjects(self) -> list[str]:
        """Every subject's label. InputError if there is none."""

    def has_subject(self, label: str) -> bool:
        """Without looking at other subjects' files."""

    def check_label(self, label: str) -> None:
        """Refuse a label that this kind of input cannot have."""

    def tasks(self, subject: str) -> Iterable[str]:
        """The tasks that the subject has data of."""

    def no_data(self) -> InputError:
        """The error for a dataset in which no subject has any task."""

    def check_together(self, subjects: list[str]) -> None:
        """Raise what is wrong between the subjects, which no one subject's plan can show."""

    def plan(self, plan: SubjectPlan) -> None:
        """Fill in a subject's plan, with its notes and problems."""

    def patterns(self, measurement: Measurement) -> Iterator[RoiData]:
        """Each ROI of each planned task, with one task in memory at a time."""


SOURCES: dict[str, Callable[[Path, StudyConfig], Source]] = {
    "bold": BoldSource,
    "spm": SpmSource,
    "images": ImageTableSource,
    "table": VoxelTableSource,
}


def source_of(dataset: Path, config: StudyConfig) -> Source:
    return SOURCES[config.input.source](dataset, config)


def plan_subject(dataset: Path, config: StudyConfig, subject: str) -> SubjectPlan:
    """The subject's plan, or one InputError with all of the problems."""
    plan = inspect_subject(dataset, config, subject)
    plan.problems.raise_if_any()
    return plan


def inspect_subject(dataset: Path, config: StudyConfig, subject: str) -> SubjectPlan:
    """As much of the plan as can be made, with what is wrong in its `problems`."""
    source = source_of(dataset, config)
    plan: SubjectPlan = SubjectPlan(subject, config.input.choices.get("space"))
    with recording_reads(plan.files), plan.problems.collect():
        source.plan(plan)
        for analysis in ANALYSES:
            with plan.problems.collect():
                analysis.in_plan(plan, config)
        check_planned_names(plan, config)
    for task in [] if plan.problems else config.all_tasks:
        if all(task != task_and_session(name)[0] for name in plan.counts):
            plan.note(task, "task", "The subject has no usable runs of this task.")
    return plan


def refuse_unmatched(dataset: Path, config: StudyConfig, planned: Mapping[str, Unmatched]) -> None:
    """Refuse a name in the config that fits no subject, as a misspelt exclusion would leave the data in.

    `planned` has the `unmatched` of each planned subject with runs. Others are looked at only for a name that all of
    these lack, the excluded too: it may have been written for one of them.
    """
    errors = {name: error for unmatched in planned.values() for name, error in unmatched.items() if error}
    lacking = set(errors).intersection(*planned.values())
    for subject in source_of(dataset, config).subjects() if lacking else []:
        if lacking and subject not in planned and (other := inspect_subject(dataset, config, subject)).counts:
            lacking.intersection_update(other.unmatched)
    if lacking:
        raise InputError.of(problem for name in sorted(lacking) for problem in errors[name].problems)


def list_subjects(dataset: Path, config: StudyConfig, labels: Sequence[str] | None = None) -> list[str]:
    """The subjects to analyse: all, or those in `labels`, less the excluded.

    With `labels`, another subject's files are looked at only to tell a task that these lack from a misspelt one.
    """
    problems = Problems()
    subjects = find_subjects(dataset, config, labels, problems)
    problems.raise_if_any()
    return subjects


def find_subjects(dataset: Path, config: StudyConfig, labels: Sequence[str] | None, problems: Problems) -> list[str]:
    """As `list_subjects`, but the problems that leave subjects to check are added to `problems`."""
    require_dataset(dataset)
    source = source_of(dataset, config)
    asked_for = (named := subject_labels(labels)) or set(source.subjects())
    in_exclude = {
        *config.exclude.subjects,
        *(run["sub"] for run in config.exclude.run_entities.values() if "sub" in run),
    }
    valid = set()
    for label in sorted(in_exclude | (asked_for - set(config.exclude.subjects))):
        with problems.collect():
            if label not in config.exclude.subjects:
                source.check_label(label)
            _require_subject(source, label, dataset)
            valid.add(label)
    subjects = sorted((valid & asked_for) - set(config.exclude.subjects), key=natural_order)
    if not subjects:
        problems.raise_if_any()
        raise InputError("[exclude] subjects leaves out every subject that was asked for.", fix="Ask for another.")
    with problems.collect():
        _check_tasks_exist(source, config.recorded_tasks(config.all_tasks), subjects, dataset)
    with problems.collect():
        source.check_together(subjects)
    with problems.collect():
        check_comparisons(dataset, config, subjects, is_everyone=not named)
    return subjects


def subject_labels(labels: Sequence[str] | None) -> set[str]:
    """The subjects that a user named, without "sub-". One may be given without a list."""
    return set(map(subject_label, [] if labels is None else [labels] if isinstance(labels, str | int) else labels))


def no_runs_left(dataset: Path) -> InputError:
    fix = "Loosen [exclude], or choose other subjects. `mvpa-pairs check` says why each run was left out."
    return InputError("No subject has a run left to analyse.", path=dataset, fix=fix)


def require_dataset(dataset: Path) -> None:
    if not dataset.is_dir():
        fix = "Name the folder that holds it." if dataset.exists() else "Correct the path."
        raise InputError("The dataset must be a folder, and this is none.", path=dataset, fix=fix)


def _require_subject(source: Source, label: str, dataset: Path) -> None:
    if not source.has_subject(label):
        everyone = source.subjects()
        cause = f"There is no subject {label!r}.{did_you_mean(label, everyone)}"
        fix = f"Correct the label, in the command or in [exclude]. The subjects are {', '.join(everyone):.300}"
        raise InputError(cause, path=dataset, fix=fix)


def _check_tasks_exist(source: Source, tasks: list[str], subjects: list[str], dataset: Path) -> None:
    """A subject may lack a task, but one that nobody has is a mistake in the config."""
    seen: set[str] = set()
    for subject in _these_then_others(source, subjects):
        seen.update(source.tasks(subject))
        if seen.issuperset(tasks):
            return
    if not seen:
        raise source.no_data()
    missing = sorted(set(tasks) - seen)
    cause = " ".join(f"No subject has data of task {task!r}.{did_you_mean(task, seen)}" for task in missing)
    raise InputError(cause, path=dataset, fix=f"The tasks are {', '.join(sorted(seen))}.")


def _these_then_others(source: Source, subjects: list[str]) -> Iterator[str]:
    yield from subjects
    yield from sorted(set(source.subjects()) - set(subjects))
