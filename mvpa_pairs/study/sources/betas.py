"""What all betas that a lab already has share: where they are, their runs and conditions, and their baseline."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.betas.statistics import STATISTICS_NOTE, are_statistics
from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.io.tabular.labelled_table import LabelledTable
from mvpa_pairs.patterns import Patterns, packed
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.study.config.inputs import LABEL, OWN_LABEL
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan, TaskPlan
from mvpa_pairs.study.sources.conditions import (
    BASELINE_NAMES,
    ConditionNames,
    analysed_conditions,
    check_spelling,
    check_tasks_hold_pairs,
    count_conditions,
    quoted_names,
)
from mvpa_pairs.study.sources.paths import InputPath
from mvpa_pairs.study.sources.run_choice import is_excluded, report_exclusions
from mvpa_pairs.study.sources.session_choice import report_sessions, runs_by_session
from mvpa_pairs.study.sources.trials import Trial, count_trials, report_unused_marks, without_excluded_betas
from mvpa_pairs.tables import ONLY_TASK

# The labels of data that do not say whose they are, or of which task.
ONLY_SUBJECT = "1"

Listing = TypeVar("Listing")
"""What one subject has of one task, as a kind of source lists it."""


@dataclass(frozen=True)
class ChosenBetas:
    """Which of a task's betas are needed."""

    task: str
    shown: pd.DataFrame
    """bool[run label, analysed condition]"""
    baseline: list[str]
    where: Path

    @cached_property
    def conditions(self) -> set[str]:
        return {*self.shown, *self.baseline}


class BetaSource(ABC, Generic[Listing]):
    """The part of a `Source` that is the same for [input] spm, images and table."""

    def __init__(self, dataset: Path, config: StudyConfig) -> None:
        self.dataset, self.config = dataset, config
        key = config.input.source
        self.location = InputPath(key, getattr(config.input, key), dataset, config.folder)
        self._named_tasks = config.recorded_tasks(config.input.task)
        sessions = config.input.sessions if "{session}" in self.location.template else [""]
        self._in_paths = list(product(self._named_tasks or [""], sessions))

    @abstractmethod
    def table(self, path: Path) -> LabelledTable | None:
        """The table at `path`, if this kind of source has one. It may hold several subjects and tasks."""

    @abstractmethod
    def listing(self, path: Path, rows: np.ndarray) -> Listing:
        """The betas at `path`: those in these rows, if it is a table."""

    @abstractmethod
    def cells(self, listing: Listing) -> list[tuple[RunName, str]]:
        """The run and the condition of each beta."""

    @abstractmethod
    def merge(self, listings: list[Listing], rename: Callable[[int, RunName], RunName], where: Path) -> Listing:
        """Several tasks' betas as one task's. `rename` gives a run's new name from its listing's place and its name."""

    @abstractmethod
    def plan_task(self, plan: SubjectPlan, listing: Listing, chosen: ChosenBetas) -> TaskPlan:
        """Check the chosen betas, and keep what `patterns` needs."""

    def subjects(self) -> list[str]:
        return self._subjects

    def has_subject(self, label: str) -> bool:
        if "{subject}" in self.location.template and any(self.location.find(label, *each) for each in self._in_paths):
            return True
        return label in self._subjects

    def check_label(self, label: str) -> None:
        if not re.fullmatch(OWN_LABEL, label):
            cause = f"Subject {label!r} has a label with other signs than letters, digits, spaces, _, - and +."
            raise InputError(cause, path=self.dataset, fix="Rename the subject, or add it to [exclude] subjects.")

    def tasks(self, subject: str) -> dict[str, dict[str, Path]]:
        """Where each task that the subject has is found, under the session in its path or else under ""."""
        found: dict[str, dict[str, Path]] = {}
        for task, session in self._in_paths:
            if (path := self.location.find(subject, task, session)) is None:
                continue
            table = self.table(path)
            self.location.check_tells_apart(self._named_tasks, table)
            for name in [task] if task else (table.tasks if table else []) or [ONLY_TASK]:
                if table is None or len(table.rows(subject, name)):
                    found.setdefault(name, {})[session] = path
        return found

    def rows(self, subject: str, task: str, path: Path) -> np.ndarray:
        """The subject's rows of this task, if `path` is a table."""
        return table.rows(subject, task) if (table := self.table(path)) else np.empty(0, np.intp)

    def no_data(self) -> InputError:
        cause = f"No subject has data of task {quoted_names(self._named_tasks)}."
        return InputError(cause, path=self.dataset, fix="Check the path, and the names under [input].")

    def check_together(self, subjects: list[str]) -> None:
        """Nothing: each subject's betas stand alone."""

    def plan(self, plan: SubjectPlan) -> None:
        recorded, listings, trials, cells = self.tasks(plan.subject), {}, {}, {}
        if not recorded and not self.config.input.task:
            plan.note("", "task", f"The subject has no betas at {self.location.template}.")
        parts = {
            task: found
            for task in self.config.input.task or recorded
            if (
                found := {
                    (part, session): path
                    for part in self.config.parts_of(task)
                    for session, path in recorded.get(part, {}).items()
                }
            )
        }
        paths = {task: next(iter(found.values())) for task, found in parts.items()}
        for task, path in paths.items():
            with plan.problems.collect():
                listings[task], trials[task] = self._listing_of_parts(plan, task, parts[task])
                cells[task] = self.cells(listings[task])
                self._count(plan, task, cells[task], path)
        if len(cells) == len(paths):
            runs = {task: {run for run, _ in cells[task]} for task in cells}
            report_exclusions(plan, self.config.exclude, runs, self.config.input.task or runs)
            report_sessions(plan, self.config, runs)
            report_unused_marks(plan, self.config.exclude)
            written = {name for task in cells for _, name in cells[task]}
            check_spelling(plan, written, ConditionNames(self.config), self.dataset)
        check_tasks_hold_pairs(plan, self.config)
        for name in plan.counts:
            task = task_and_session(name)[0]
            with plan.problems.collect():
                if chosen := self._choose(plan, name, paths[task]):
                    counts = count_trials(
                        ((run.label, *trial) for run, trial in trials[task]), set(chosen.shown.columns)
                    )
                    plan.tasks.append(replace(self.plan_task(plan, listings[task], chosen), trials=counts))

    def check_statistics(self, plan: SubjectPlan, task: str, findings: list[tuple[Path, str | None]]) -> None:
        """Only a study without pairs may analyse statistics."""
        if are_statistics(findings, not self.config.design.pairs, "remove [pairs]"):
            plan.note(task, "statistics", STATISTICS_NOTE)

    @cached_property
    def _subjects(self) -> list[str]:
        if "{subject}" in self.location.template:
            if found := self.location.subjects():
                folders = self.location.subject_folders
                return sorted({*found, *(name for name in folders.subjects() if re.fullmatch(LABEL, name))})
            raise self.location.matches_nothing()
        paths = {path for each in self._in_paths if (path := self.location.find("", *each))}
        if not paths:
            raise self.location.matches_nothing()
        tables = filter(None, map(self.table, sorted(paths)))
        return sorted({subject for table in tables for subject in table.subjects}) or [ONLY_SUBJECT]

    def _listing_of_parts(
        self, plan: SubjectPlan, task: str, paths: dict[tuple[str, str], Path]
    ) -> tuple[Listing, list[Trial]]:
        """`paths` has each part of a merged task, and each session that has a path of its own."""
        listings, trials, names = [], [], ConditionNames(self.config)
        for (part, _), path in paths.items():
            rows, of_part = self.rows(plan.subject, part, path), list[Trial]()
            if table := self.table(path):
                rows, of_part = without_excluded_betas(plan, task, table, rows, names, self.config.exclude)
            listings.append(self.listing(path, rows))
            trials.append(of_part)
        places, is_merged = list(paths), len(self.config.parts_of(task)) > 1
        if not is_merged and "{session}" not in self.location.template:
            return listings[0], trials[0]

        def named(place: int, run: RunName) -> RunName:
            part, session = places[place]
            return replace(run, ses=run.ses or session, task=part if is_merged else "")

        def together(run: RunName) -> RunName:
            return RunName(run.ses if self.config.input.sessions else "")

        cells = {(named(place, run), name) for place, each in enumerate(listings) for run, name in self.cells(each)}
        runs = {run for run, _ in cells}
        # Tasks with one beta for each of their own conditions are together what one such task is: a single run.
        has_one_run_each = len({(together(run), run.task) for run in runs}) == len(runs)
        as_one = is_merged and has_one_run_each and len({(together(run), name) for run, name in cells}) == len(cells)

        def rename(place: int, run: RunName) -> RunName:
            return together(named(place, run)) if as_one else named(place, run)

        renamed = [(rename(place, run), trial) for place, of_part in enumerate(trials) for run, trial in of_part]
        return self.merge(listings, rename, paths[places[0]]), renamed

    def _count(self, plan: SubjectPlan, task: str, cells: list[tuple[RunName, str]], where: Path) -> None:
        names, by_run = ConditionNames(self.config), defaultdict(list)
        for run, condition in cells:
            by_run[run].append(names.rename(condition))
        kept = [run for run in sorted(by_run) if not is_excluded(self.config.exclude, plan.subject, task, run)]
        for name, runs in runs_by_session(plan, self.config, task, kept).items():
            plan.counts[name] = count_conditions({run.label: by_run[run] for run in runs}, where)

    def _choose(self, plan: SubjectPlan, task: str, where: Path) -> ChosenBetas | None:
        """Once every task is counted. None if nothing can be analysed, which is then among the plan's problems."""
        names, counts = ConditionNames(self.config), plan.counts[task]
        if len(counts) == 1:
            plan.note(task, "runs", "The betas are not split into runs, so only the steps that need no runs are run.")
        shown = analysed_conditions(plan, task, counts > 0, names, where, least_runs=min(2, len(counts)))
        if shown.empty:
            return None
        if len(idle := shown.index[~shown.any(axis=1)]):
            plan.note(task, "runs", f"Left out, as they have no beta of an analysed condition: {', '.join(idle)}.")
            shown = shown.drop(idle)
        return ChosenBetas(task, shown, _baseline_betas(plan, task, counts.loc[shown.index], names, where), where)


def less_baseline(patterns: Patterns, baseline: list[str]) -> Patterns:
    """The other conditions, each minus the mean of the `baseline` conditions in its run. It overwrites `patterns`."""
    if not baseline:
        return patterns
    level = patterns.select(baseline).values.mean(axis=1, keepdims=True)
    values = packed(patterns.values, conditions=[name not in baseline for name in patterns.conditions])
    values -= level
    return Patterns(
        values, [name for name in patterns.conditions if name not in baseline], patterns.space, patterns.scan
    )


def _baseline_betas(
    plan: SubjectPlan, task: str, counts: pd.DataFrame, names: ConditionNames, where: Path
) -> list[str]:
    """The baseline conditions that the lab's GLM modelled. Its other betas are then not yet relative to them."""
    for name in filter(BASELINE_NAMES.fullmatch, counts if names.designed and not names.baseline else []):
        if name not in names.known:
            raise InputError(
                f"There are betas for {name!r}. If that is the baseline, the others are not yet measured from it.",
                path=where,
                fix=f'If it is, write baseline = ["{name}"] under [input]. If not, add it to [exclude] conditions.',
            )
    baseline = sorted(name for name in names.baseline.intersection(counts) if counts[name].any())
    for name in baseline:
        if not counts[name].all():
            cause = f"The baseline {name!r} has a beta in some runs, but not in {counts[name].idxmin()}."
            raise InputError(cause, path=where, fix="Model it in every run or in none, or leave that run out.")
    if baseline:
        plan.note(task, "baseline", f"The beta of {quoted_names(baseline)} was subtracted from the others in each run.")
    return baseline
