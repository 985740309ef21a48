"""One BOLD run, from its small files to its design matrix."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median_low

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError, in_file
from mvpa_pairs.glm.design_matrix import RunDesign, run_design
from mvpa_pairs.glm.event_logs import reconcile_logs, refuse_mixed_units
from mvpa_pairs.glm.regressors import repetition_time
from mvpa_pairs.io.bids.confounds import MOTION, Confounds, read_confounds
from mvpa_pairs.io.bids.events import events_of, events_table
from mvpa_pairs.io.bids.runs import BoldRun
from mvpa_pairs.io.bids.timing import header_repetition_s, read_timing
from mvpa_pairs.io.images.placement import Placement, require_placed_as
from mvpa_pairs.io.images.reading import n_volumes, open_image, read_mask_on_grid
from mvpa_pairs.io.surfaces.series import check_surface_run
from mvpa_pairs.screening.unlike_runs import unlike_regressors
from mvpa_pairs.space.base import Image
from mvpa_pairs.space.images import grid_of, same_grid
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.first_level import RunModel
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.study.sources.conditions import ConditionNames, quoted_names
from mvpa_pairs.study.sources.displays import DisplayReader
from mvpa_pairs.study.sources.run_timing import events_in_run, frame_times, unlogged_volumes
from mvpa_pairs.study.sources.trials import excluded_rows

_MOST_CENSORED = 2 / 3


@dataclass
class CheckedRun:
    """What could be read of a run. Whatever is None has put a problem in the plan."""

    files: BoldRun
    events: pd.DataFrame | None = None
    """Renamed, with the baseline rows."""
    written_names: frozenset[str] = frozenset()
    image: Image | None = None
    confounds: Confounds | None = None
    times: np.ndarray | None = None
    """[volume], on the clock of the events."""
    model: RunModel | None = None
    displacement_mm: tuple[float, float] = (math.nan, math.nan)
    """Mean and largest."""
    lacks_durations: InputError | None = None
    """What to report if the other runs cannot supply the durations that its events file leaves out."""

    @property
    def label(self) -> str:
        return self.files.name.label

    @property
    def repetition_s(self) -> float:
        return math.nan if self.times is None else repetition_time(self.times)

    @property
    def duration_s(self) -> float:
        return math.nan if self.times is None else len(self.times) * self.repetition_s


@dataclass(frozen=True)
class RunChecker:
    plan: SubjectPlan
    config: StudyConfig
    names: ConditionNames
    task: str
    by_fmriprep: bool

    def check(self, runs: list[BoldRun]) -> list[CheckedRun]:
        """The task's runs, without those that are over a motion limit or mostly censored."""
        kept = [run for run in map(self._read, runs) if run]
        with self.plan.problems.collect():
            self._reconcile_logs([run for run in kept if run.events is not None])
        longest_s = max((run.duration_s for run in kept if run.times is not None), default=0)
        rests_s = [
            run.times[-1] - _end_s(run.events) for run in kept if run.times is not None and run.events is not None
        ]
        usual_rest_s = max(0, median_low(rests_s or [0]))
        for run in kept:
            if run.times is not None and run.confounds and run.events is not None:
                with self.plan.problems.collect(), in_file(run.files.events):
                    run.events = self._events_in_run(run, run.events, longest_s)
                    # Half a run is too long to pass for a rest, even if every log stops there.
                    is_early = (end_s := _end_s(run.events)) < run.duration_s / 2
                    unlogged = unlogged_volumes(run.times, end_s, 0 if is_early else usual_rest_s)
                    self._note_early_end(run, end_s, int(unlogged.sum()))
                    confounds = replace(run.confounds, censored=run.confounds.censored | unlogged)
                    design = self._design(run, run.events, run.times, confounds)
                    run.events = run.events.drop(columns="details", errors="ignore")
                    run.model = RunModel(run.label, run.files.bold.path, run.files.brain_mask, design, run.image)
        self._leave_out_unlike_betas(kept)
        return kept

    def _reconcile_logs(self, runs: list[CheckedRun]) -> None:
        if not (logs := {run.label: run.events for run in runs if run.events is not None}):
            return
        shown = {name for events in logs.values() for name in events["condition"].tolist()}
        with in_file(runs[0].files.events and runs[0].files.events.parent):
            logs, repairs = reconcile_logs(logs, set(filter(self._gets_betas, shown)))
            if not self._is_localizer and self.config.design.pairs:
                refuse_mixed_units(list(logs.values()), self.config.design.conditions)
        for run in runs:
            run.events = events = logs[run.label]
            if run.lacks_durations and any(map(self._gets_betas, events["condition"][events["duration"] == 0])):
                self.plan.problems.add(run.lacks_durations)
        alike: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for label, change, condition, n_rows in repairs:
            if condition not in self.names.baseline:
                alike[label, change][condition] = n_rows
        for (label, change), counts in alike.items():
            self.plan.note(self.task, "events", f"{change} {quoted_names(counts)}.", label, sum(counts.values()))

    def _leave_out_unlike_betas(self, runs: list[CheckedRun]) -> None:
        designs = {run.label: run.model.design for run in runs if run.model}
        unlike = unlike_regressors(
            {
                label: {name: strength for name, strength in design.strengths.items() if self._gets_betas(name)}
                for label, design in designs.items()
            }
        )
        for run in runs:
            if run.model and (names := unlike.get(run.label)):
                run.model = replace(run.model, design=run.model.design.without_betas(names))
                reason = "is far weaker or stronger than in other runs, so this run has no beta for it."
                self.plan.note(self.task, "events", f"The regressor of {quoted_names(names)} {reason}", run.label)

    def _read(self, files: BoldRun) -> CheckedRun | None:
        """Look at each of the run's files, whatever is wrong with the others. None if it is over the motion limit."""
        run, collect = CheckedRun(files), self.plan.problems.collect
        with collect():
            run.image = self._open_bold(files)
        with collect():
            if run.image is not None:
                run.confounds = self._read_confounds(files, n_volumes(run.image))
                run.displacement_mm = run.confounds.mean_and_max_displacement_mm
                if self._is_over_motion_limit(run) or self._is_mostly_censored(run.label, run.confounds):
                    return None
        with collect(), in_file(files.bold.path):
            timing = read_timing(files, self.by_fmriprep)
            if run.image is not None:
                run.times = frame_times(timing, n_volumes(run.image), header_repetition_s(run.image), self.config.input)
        with collect():
            try:
                self._read_events(run, self._is_analysed)
            except InputError as error:
                self._read_events(run, needs_duration=lambda written: False)
                run.lacks_durations = error
        return run

    @property
    def _is_localizer(self) -> bool:
        return self.task == self.names.localizer

    def _open_bold(self, files: BoldRun) -> Image:
        image = open_image(files.bold.path)
        check_surface_run(files.bold.path, grid_of(image), files.bold.entities.get("space"))
        if n_volumes(image) < 2:
            fix = "Name the preprocessed time series, or leave the run out with [exclude] runs."
            raise InputError("The image has one volume, so it is no run.", path=files.bold.path, fix=fix)
        with self.plan.problems.collect():
            if files.brain_mask and not same_grid(mask := open_image(files.brain_mask), image):
                require_placed_as(Placement.of(files.brain_mask, mask), Placement.of(files.bold.path, image), False)
                read_mask_on_grid(files.brain_mask, grid_of(image))
        return image

    def _read_confounds(self, files: BoldRun, length: int) -> Confounds:
        chosen = self.config.glm.confounds
        columns = chosen if isinstance(chosen, list) else list(MOTION) if chosen == "motion" else []
        if files.confounds:
            confounds = read_confounds(files.confounds, columns, length, self.config.glm.censor)
            for pattern in confounds.unmatched:
                self.plan.note(
                    self.task, "volumes", f"No column matches {pattern!r} of [glm] censor.", files.name.label
                )
            return confounds
        if columns:
            fix = 'Put its _desc-confounds_timeseries.tsv beside it, or set [glm] confounds = "none".'
            raise InputError("This run has no confounds table.", path=files.bold.path, fix=fix)
        return Confounds(pd.DataFrame(index=range(length)), np.zeros(length, dtype=bool), None)

    def _is_over_motion_limit(self, run: CheckedRun) -> bool:
        limits = {key: getattr(self.config.exclude, key) for key in ("max_mean_fd_mm", "max_fd_mm")}
        for (key, limit), measured in zip(limits.items(), run.displacement_mm, strict=True):
            if limit is not None and math.isnan(measured):
                cause = f"[exclude] {key} needs framewise_displacement or six motion columns, and this run has neither."
                raise InputError(cause, path=run.files.confounds or run.files.bold.path, fix="Remove the limit.")
            if limit is not None and measured > limit:
                reason = f"{run.label} was left out for motion: {measured:.3g} mm is over {key} = {limit:g}."
                self.plan.note(self.task, "runs", reason)
                return True
        return False

    def _is_mostly_censored(self, label: str, confounds: Confounds) -> bool:
        if is_lost := confounds.censored.mean() > _MOST_CENSORED:
            self.plan.note(self.task, "runs", "Left out, as over two thirds of the volumes are censored.", label)
        return bool(is_lost)

    def _read_events(self, run: CheckedRun, needs_duration: Callable[[str], bool]) -> None:
        if run.files.events is None:
            fix = "Put its _events.tsv in the raw dataset, or leave the run out with [exclude] runs."
            raise InputError("No events file applies to this run.", path=run.files.bold.path, fix=fix)
        settings = self.config.input
        own_columns = self.config.localizer.condition_column if self._is_localizer and self.config.localizer else []
        columns = own_columns or settings.condition_column
        in_cells: set[str] = set()
        if self.config.displays and not self._is_localizer:
            reader = DisplayReader(self.config.displays, self.names, settings.condition_column)
            table = reader.table(run.files.events)
            conditions, in_cells = reader.conditions(table), reader.known_cells(table)
            if kinds := reader.kinds_merged(table):
                reason = f"Rows of the kinds {quoted_names(kinds)} show the same display, and count as one condition."
                self.plan.note(self.task, "events", f"{reason} [exclude] conditions keeps a kind apart.", run.label)
        else:
            table, conditions = events_table(run.files.events, columns)
        excluded = None
        if self.config.exclude.trials and not self._is_localizer:
            is_trial = np.isin(conditions, [name for name in set(conditions) if name and self._is_analysed(name)])
            excluded = excluded_rows(self.plan, self.task, table, is_trial, self.config.exclude, run.label)
        events = events_of(table, conditions, settings.rating_column, needs_duration, excluded)
        if n_skipped := events.attrs.pop("n_skipped"):
            self.plan.note(
                self.task, "events", "Rows with no condition or no onset were skipped.", run.label, n_skipped
            )
        if n_placeholders := events.attrs.pop("n_placeholders"):
            self.plan.note(self.task, "events", "Placeholders of height 0 were skipped.", run.label, n_placeholders)
        written = events["condition"].tolist()
        run.written_names = frozenset([*written, *in_cells])
        renamed = [self.names.rename(name) for name in written]
        run.events = events if renamed == written else events.assign(condition=renamed)

    def _is_analysed(self, written: str) -> bool:
        return self._gets_betas(self.names.rename(written))

    def _gets_betas(self, name: str) -> bool:
        if self._is_localizer:
            return name not in self.names.baseline | self.names.excluded
        return self.names.is_analysed(name)

    def _events_in_run(self, run: CheckedRun, logged: pd.DataFrame, longest_s: float) -> pd.DataFrame:
        events = events_in_run(logged, run.duration_s, run.repetition_s, longest_s)
        if n_late := len(logged) - len(events):
            self.plan.note(self.task, "events", "Events after the scan's early end were left out.", run.label, n_late)
        return events

    def _note_early_end(self, run: CheckedRun, log_end_s: float, n_unlogged: int) -> None:
        if n_unlogged:
            reason = "The events end far earlier than the scan, so the volumes after them were censored."
            self.plan.note(self.task, "timing", reason, run.label, n_unlogged)
        elif log_end_s < run.duration_s / 2:
            reason = "The events end in the first half of the run, and the second half counts as baseline."
            self.plan.note(self.task, "timing", reason, run.label)

    def _design(self, run: CheckedRun, events: pd.DataFrame, times: np.ndarray, confounds: Confounds) -> RunDesign:
        columns = {name: events[name].to_numpy() for name in events.columns}
        is_modelled = [name not in self.names.baseline for name in columns["condition"]]
        design = run_design(
            {name: values[is_modelled] for name, values in columns.items()},
            times,
            confounds.regressors,
            confounds.censored,
            self.config.glm.high_pass_s,
            needs_baseline=not self._is_localizer,
        )
        if design.unmeasured:
            reason = (
                f"No kept volume saw the response to {quoted_names(design.unmeasured)}, so this run has no beta for it."
            )
            self.plan.note(self.task, "events", reason, run.label)
        return design


def _end_s(events: pd.DataFrame) -> float:
    return float(np.max(events["onset"].to_numpy() + events["duration"].to_numpy(), initial=0))
