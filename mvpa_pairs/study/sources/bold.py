"""The source whose input is preprocessed BOLD runs in a BIDS dataset."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError, Problems
from mvpa_pairs.glm.event_logs import SET_ASIDE
from mvpa_pairs.glm.task_model import TaskModel
from mvpa_pairs.io.bids.folders import bids_subjects, has_bids_subject, no_preprocessed_bold
from mvpa_pairs.io.bids.runs import BidsSubject
from mvpa_pairs.io.files_read import recording_reads
from mvpa_pairs.io.images.placement import Placement
from mvpa_pairs.io.results.tables import write_table
from mvpa_pairs.io.results.working_files import write_residuals
from mvpa_pairs.screening.copies import refuse_copies
from mvpa_pairs.space.base import Space
from mvpa_pairs.study.config.inputs import LABEL
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.first_level import RunModel, common_brain_mask, common_grid, fit_runs, task_model
from mvpa_pairs.study.plan import QUALITY_COLUMNS, RoiData, SubjectPlan, TaskPlan
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.study.reuse.steps import content_of
from mvpa_pairs.study.rois.masks import check_roi_inputs
from mvpa_pairs.study.sources.bold_run import CheckedRun, RunChecker
from mvpa_pairs.study.sources.conditions import (
    ConditionNames,
    analysed_conditions,
    check_spelling,
    check_tasks_hold_pairs,
    count_conditions,
    repeated_orders,
)
from mvpa_pairs.study.sources.eye_tracking import check_fixations_exist, fixations_of
from mvpa_pairs.study.sources.measurement import Measurement
from mvpa_pairs.study.sources.mesh_choice import choose_meshes
from mvpa_pairs.study.sources.run_choice import (
    check_same_preprocessing,
    choose_runs,
    file_fingerprints,
    note_unused_runs,
    report_exclusions,
)
from mvpa_pairs.study.sources.run_quality import note_spoilt_volumes
from mvpa_pairs.study.sources.run_timing import check_start_time_fits_all
from mvpa_pairs.study.sources.session_choice import report_sessions, runs_by_session
from mvpa_pairs.study.sources.trials import count_trials, report_unused_marks


@dataclass(frozen=True)
class BoldTask(TaskPlan):
    runs: list[RunModel]


@dataclass(frozen=True)
class BoldSource:
    """The `Source` of a config that names no betas."""

    dataset: Path
    config: StudyConfig

    def subjects(self) -> list[str]:
        if found := bids_subjects(self.dataset, self.config.input.derivatives):
            return found
        raise InputError("There are no sub-* folders here.", path=self.dataset, fix="Name the top of the BIDS dataset.")

    def has_subject(self, label: str) -> bool:
        return has_bids_subject(self.dataset, label, self.config.input.derivatives)

    def check_label(self, label: str) -> None:
        if not re.fullmatch(LABEL, label):
            cause = f"Subject {label!r} has a label with other signs than letters, digits and +."
            raise InputError(cause, path=self.dataset, fix="Rename the subject, or add it to [exclude] subjects.")

    def tasks(self, subject: str) -> list[str]:
        return self._files(subject).tasks

    def no_data(self) -> InputError:
        return no_preprocessed_bold(self.dataset, self.config.input.derivatives)

    def check_together(self, subjects: list[str]) -> None:
        problems = Problems()
        for check in (check_same_preprocessing, check_start_time_fits_all, check_fixations_exist):
            with problems.collect():
                check(self.dataset, self.config, subjects)
        problems.raise_if_any()

    def plan(self, plan: SubjectPlan[BoldTask]) -> None:
        config, files = self.config, self._files(plan.subject)
        checked = _check_runs(plan, files, config)
        scanned = {task: files.scanned_runs(config.parts_of(task)) for task in {*files.tasks, *config.all_tasks}}
        report_exclusions(plan, config.exclude, scanned, config.all_tasks)
        report_sessions(plan, config, {task: scanned[task] for task in config.input.task})
        written = {name for runs in checked.values() for run in runs for name in run.written_names}
        check_spelling(plan, written, ConditionNames(config), self.dataset)
        report_unused_marks(plan, config.exclude)

        localizer = checked.pop(config.localizer.task, []) if config.localizer else []
        plan.localizer_runs = [run.model for run in localizer if run.model]
        check_tasks_hold_pairs(plan, config)
        for task, runs in checked.items():
            with plan.problems.collect():
                if all(run.events is not None for run in runs):
                    plan.tasks.append(_plan_task(plan, task, runs, self.dataset, config))
        rating = config.input.rating_column
        if rating and plan.tasks and not any("rating" in events for task in plan.tasks for events in task.events):
            plan.note("", "ratings", f"No events file has the column {rating!r}.")

        with plan.problems.collect():
            if plan.localizer_runs:
                common_grid(plan.localizer_runs)
        if models := [run.model for runs in checked.values() for run in runs if run.model]:
            grid = choose_meshes(plan, common_grid(models), config, self.dataset, files.home.parent)
            if len(plan.localizer_runs) == len(localizer):
                conditions = {name for run in plan.localizer_runs for name in run.design.conditions}
                with recording_reads(plan.roi_files):
                    data = Placement.of(models[0].bold, models[0].image, plan.space)
                    check_roi_inputs(config, plan.subject, grid, data, conditions, self.subjects)

    def patterns(self, measurement: Measurement) -> Iterator[RoiData]:
        if not (tasks := measurement.plan.tasks):
            return
        # The tasks share their ROIs, so that a difference between tasks is none between voxels.
        brains = [common_brain_mask(task.runs) for task in tasks]
        masks = measurement.masks(reduce(lambda one, other: one.subset(one.inside(other)), brains))
        design = self.config.design
        settings = [self.config.resolved()["glm"], self.config.needs_residuals]
        for task, brain in zip(tasks, brains, strict=True):
            # Only the rule learns from the noise.
            has_pairs = bool(design.restricted_to(task.conditions).pairs)
            model = task_model(task.runs, self.config.glm, design, keeps_noise=has_pairs)
            delays = sorted(model.kinds.items()) if model.response == "fitted" else None
            depends_on = [settings, measurement.content_of_runs(task.runs), content_of(model.scan), has_pairs, delays]
            fit = partial(self._fit, task, model, brain, measurement)
            yield from measurement.in_masks(task, masks, "GLM", depends_on, fit)

    def _files(self, subject: str) -> BidsSubject:
        return BidsSubject(self.dataset, subject, self.config.input.derivatives)

    def _fit(
        self, task: BoldTask, model: TaskModel, brain: Space, measurement: Measurement, voxels: Space, output: Output
    ) -> None:
        folder, labels = measurement.folder, task.run_labels
        paths = [folder.file("residuals.npy", label, task=task.task) for label in labels]

        def save_residuals(run: int, residuals: np.ndarray) -> None:
            write_residuals(residuals, paths[run])

        take_residuals = save_residuals if self.config.needs_residuals else None
        fitted = fit_runs(task.runs, voxels, self.config.glm, take_residuals, measurement.n_jobs, brain, model)
        measurement.save_betas(output, task, fitted.patterns)
        designs = {folder.file("design.tsv", run.label, task=task.task): run for run in task.runs}
        for path, run in designs.items():
            write_table(run.design.matrix, path)
        output.list_files(
            {path: {"kind": "design_matrix", "name": run.label} for path, run in designs.items()}, folder.out
        )
        if fitted.n_dropped:
            output.note("voxels", f"{fitted.n_dropped} ROI voxels are NaN or constant in a run, and were dropped.")
        note_spoilt_volumes(output, labels, [run.spoilt for run in fitted.findings])
        output.kept["runs"] = {
            "n_censored": [int(run.design.censored.sum()) for run in fitted.findings],
            "checksum": [run.checksum for run in fitted.findings],
            "response": model.response,
        }
        if take_residuals:
            output.files += paths
            output.kept["dropped_voxels"] = np.flatnonzero(~fitted.usable).tolist()


def _check_runs(plan: SubjectPlan, files: BidsSubject, config: StudyConfig) -> dict[str, list[CheckedRun]]:
    """Every run that is kept, by task and session. Their problems, notes and counts are added to the plan."""
    names, chosen = ConditionNames(config), choose_runs(files, config)
    checked = {}
    for task in config.all_tasks:
        note_unused_runs(plan, files, task, chosen.get(task, []), config)
    together = {
        name: [run for run in runs if run.name in own]
        for task, runs in chosen.items()
        for name, own in runs_by_session(plan, config, task, (run.name for run in runs)).items()
    }
    for task, runs in together.items():
        plan.space = runs[0].bold.entities.get("space")
        checker = RunChecker(plan, config, names, task, files.by_fmriprep)
        if kept := checker.check(runs):
            checked[task] = kept
        if readable := {run.label: run.events["condition"] for run in kept if run.events is not None}:
            plan.counts[task] = count_conditions(readable, files.home)
    with plan.problems.collect():
        refuse_copies(file_fingerprints([run.model.bold for runs in checked.values() for run in runs if run.model]))
    return checked


def _plan_task(plan: SubjectPlan, task: str, runs: list[CheckedRun], dataset: Path, config: StudyConfig) -> BoldTask:
    """Of runs that all have their events."""
    names = ConditionNames(config)
    events = [run.events for run in runs if run.events is not None]
    shown = plan.counts[task] > 0
    for run in runs:
        if run.model and run.model.design.unmeasured:
            shown.loc[run.label, run.model.design.unmeasured] = False
    shown = analysed_conditions(plan, task, shown, names, dataset / f"sub-{plan.subject}")
    orders = {
        run.label: list(filter(names.is_analysed, of_run["condition"]))
        for run, of_run in zip(runs, events, strict=True)
    }
    for reason in repeated_orders(orders):
        plan.note(task, "block order", reason)
    if not shown.empty and len(idle := shown.index[~shown.any(axis=1)]):
        plan.note(task, "runs", f"Left out, as they show no analysed condition: {', '.join(idle)}.")
        runs, shown = [run for run in runs if run.label not in idle], shown.drop(idle)
    return BoldTask(
        task,
        shown,
        runs=[run.model for run in runs if run.model],
        events=[run.events for run in runs if run.events is not None],
        fixations=fixations_of(plan, task, runs, dataset, config),
        quality=_quality(runs),
        trials=count_trials(_trials(runs), set(shown.columns)),
    )


def _trials(runs: Sequence[CheckedRun]) -> Iterator[tuple[str, str, bool]]:
    for run in runs:
        if (events := run.events) is not None:
            for name, out in zip(events["condition"], events.get("excluded", [False] * len(events)), strict=True):
                yield run.label, name.removesuffix(SET_ASIDE) if out else name, out


def _quality(runs: Sequence[CheckedRun]) -> pd.DataFrame:
    rows = [
        (run.label, len(design.censored), int(design.censored.sum()), *run.displacement_mm, design.max_vif)
        for run in runs
        if run.model and (design := run.model.design)
    ]
    return pd.DataFrame(rows, columns=QUALITY_COLUMNS)
