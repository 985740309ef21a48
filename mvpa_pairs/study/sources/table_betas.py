"""The source whose betas are a table of voxel values, which names its own ROIs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from mvpa_pairs.io.betas.voxel_tables import VoxelTable, VoxelValues, stack_runs
from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.screening.copies import checksum
from mvpa_pairs.study.config.rois import saved_together
from mvpa_pairs.study.plan import RoiData, SubjectPlan, TaskPlan
from mvpa_pairs.study.sources.betas import BetaSource, ChosenBetas, less_baseline
from mvpa_pairs.study.sources.conditions import ConditionNames
from mvpa_pairs.study.sources.measurement import Measurement
from mvpa_pairs.study.sources.paths import parsed_once
from mvpa_pairs.study.sources.run_quality import TaskQuality


@dataclass(frozen=True)
class TableTask(TaskPlan):
    by_roi: dict[str, Patterns]
    n_listed: dict[str, int]
    """Each ROI's voxels in the table, with those that lack a value or are 0 throughout a run."""


class VoxelTableSource(BetaSource[VoxelValues]):
    """[input] table."""

    def table(self, path: Path) -> VoxelTable:
        columns, known = self.config.input.columns.model_dump(), sorted(ConditionNames(self.config).known)
        return parsed_once("voxels", path, str([columns, known]), partial(VoxelTable, path, columns, known))

    def listing(self, path: Path, rows: np.ndarray) -> VoxelValues:
        return self.table(path).values(rows)

    def cells(self, listing: VoxelValues) -> list[tuple[RunName, str]]:
        places = zip(*listing.shown.nonzero(), strict=True)
        return [(listing.runs[run], listing.conditions[name]) for run, name in places]

    def merge(self, listings: list[VoxelValues], rename: Callable[[int, RunName], RunName], where: Path) -> VoxelValues:
        self.table(where).require("voxel")
        parts = []
        for place, part in enumerate(listings):
            runs, blank = ([rename(place, run) for run in names] for names in (part.runs, part.blank_runs))
            parts.append(replace(part, runs=runs, blank_runs=blank))
        return stack_runs(parts)

    def plan_task(self, plan: SubjectPlan, listing: VoxelValues, chosen: ChosenBetas) -> TableTask:
        for run in listing.blank_runs:
            plan.note(chosen.task, "runs", "Left out, as the table has no values for it.", run.label)
        names = ConditionNames(self.config)
        new_names = {old: new for old in listing.conditions if (new := names.rename(old)) in chosen.conditions}
        values = listing.select([run for run in listing.runs if run.label in chosen.shown.index], list(new_names))
        self.check_statistics(plan, chosen.task, self.table(chosen.where).statistics(new_names))
        patterns = values.patterns(chosen.where, new_names)
        for roi, array in values.rois.items():
            if n_dropped := array.shape[2] - (patterns[roi].n_voxels if roi in patterns else 0):
                why = "lack a value in some run or condition, or are 0 throughout a run, and were dropped"
                plan.note(chosen.task, "voxels", f"{n_dropped} of the {array.shape[2]} voxels of {roi} {why}.")
        by_roi = {roi: less_baseline(patterns[roi], chosen.baseline) for roi in sorted(patterns)}
        return TableTask(chosen.task, chosen.shown, by_roi, {roi: array.shape[2] for roi, array in values.rois.items()})

    def patterns(self, measurement: Measurement) -> Iterator[RoiData]:
        for task in measurement.plan.tasks:
            by_roi = {roi: patterns.select(task.conditions) for roi, patterns in task.by_roi.items()}
            values = np.concatenate([patterns.values for patterns in by_roi.values()], axis=2)
            measured = {"checksum": list(map(checksum, values))}
            quality = TaskQuality(task, values, measured, self.config.exclude, measurement.overview)
            shares = next(iter(saved_together(list(task.n_listed), task.n_listed)), "")
            for roi, n_listed in sorted(task.n_listed.items()):
                kept = quality.clean(by_roi[roi])[0] if roi in by_roi else None
                n_complete = by_roi[roi].n_voxels if kept else 0
                lost = {"n_without_data": n_listed - n_complete, "n_wild": n_complete - kept.n_voxels if kept else 0}
                yield RoiData(task.task, roi, quality.run_labels, kept, lost=lost, shares=shares)
