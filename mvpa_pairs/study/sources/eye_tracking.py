"""[input] fixations: the eye tracker's table, matched to a subject's BOLD runs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.io.tabular.fixations import FixationTable
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.study.sources.bold_run import CheckedRun
from mvpa_pairs.study.sources.paths import InputPath, parsed_once
from mvpa_pairs.wording import listed

_LONGEST_TYPICAL_FIXATION_S = 30


def check_fixations_exist(dataset: Path, config: StudyConfig, subjects: list[str]) -> None:
    """A subject may have none, but a path that fits nobody is a mistake in the config."""
    location = _location(dataset, config)
    tasks = config.recorded_tasks(config.input.task)
    if location is None or any(location.find(subject, task) for subject in subjects for task in tasks):
        return
    if "{subject}" not in location.template or not location.subjects():
        raise location.matches_nothing()


def _location(dataset: Path, config: StudyConfig) -> InputPath | None:
    return InputPath("fixations", config.input.fixations, dataset, config.folder) if config.input.fixations else None


def fixations_of(
    plan: SubjectPlan, task: str, runs: Sequence[CheckedRun], dataset: Path, config: StudyConfig
) -> list[pd.DataFrame | None]:
    """Each run's fixations, or None where it has none."""
    if (location := _location(dataset, config)) is None:
        return [None] * len(runs)
    by_run: dict[RunName, pd.DataFrame] = {}
    path, parts = None, config.parts_of(task_and_session(task)[0])
    for part in parts:
        if of_part := location.find(plan.subject, part):
            path = of_part
            table = parsed_once("fixations", path, None, partial(FixationTable, path))
            location.check_tells_apart(config.recorded_tasks(config.input.task), table)
            if "{subject}" not in location.template:
                table.require("subject")
            of_runs = table.by_run(plan.subject, part)
            by_run |= {replace(name, task=part if len(parts) > 1 else ""): of_runs[name] for name in of_runs}
    # The table names only sessions and runs, which may be enough to tell the BOLD runs apart.
    names = [RunName(run.files.name.ses, run.files.name.task, run.files.name.run) for run in runs]
    found = [by_run.get(name) if names.count(name) == 1 else None for name in names]
    session = task_and_session(task)[1]
    # One session may have been scanned without the tracker.
    expected = [name for name in by_run if not session or name.ses == session or name.ses not in config.input.sessions]
    if expected and all(fixations is None for fixations in found):
        called = f"are called as in {expected[0].label}, the BOLD runs as in {runs[0].label}"
        cause = f"Its runs of task {listed(parts)} {called}."
        raise InputError(cause, path=path, fix="Give the same session and run as the file names do.")
    for run, fixations in zip(runs, found, strict=True):
        if fixations is not None and (
            fixations["onset"].median() > run.duration_s or fixations["duration"].median() > _LONGEST_TYPICAL_FIXATION_S
        ):
            cause = f"The times of {run.label} do not fit a run of {run.duration_s:g} s. Are they in milliseconds?"
            raise InputError(cause, path=path, fix="Give seconds from the run's first stored volume.")
    if lacking := [run.label for run, fixations in zip(runs, found, strict=True) if fixations is None]:
        plan.note(task, "gaze", f"There are no fixations for {', '.join(lacking) if by_run else 'this task'}.")
    return found
