"""The sources whose betas are images: SPM's first-level folders, and a table that lists any program's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from mvpa_pairs.io.betas.beta_images import BetaImage, OpenedBetas, listed_images, read_image_table
from mvpa_pairs.io.betas.circular_t_maps import refuse_circular_t_maps
from mvpa_pairs.io.betas.origins import common_placement
from mvpa_pairs.io.betas.spm import spm_betas
from mvpa_pairs.io.files_read import recording_reads
from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.io.tabular.labelled_table import LabelledTable
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.screening.copies import checksum
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.space.base import Space
from mvpa_pairs.study.plan import RoiData, SubjectPlan, TaskPlan
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.study.reuse.steps import content_of
from mvpa_pairs.study.rois.masks import check_roi_inputs, t_map_paths
from mvpa_pairs.study.sources.betas import BetaSource, ChosenBetas, less_baseline
from mvpa_pairs.study.sources.conditions import ConditionNames
from mvpa_pairs.study.sources.measurement import Measurement
from mvpa_pairs.study.sources.mesh_choice import choose_meshes
from mvpa_pairs.study.sources.paths import parsed_once
from mvpa_pairs.study.sources.run_choice import is_excluded


@dataclass(frozen=True)
class ImageTask(TaskPlan):
    images: OpenedBetas
    baseline: list[str]

    def read(self) -> tuple[Patterns, int]:
        """The analysed conditions, and the number of voxels that were dropped because only some runs have them."""
        patterns, n_dropped = self.images.read(self.baseline)
        return less_baseline(patterns, self.baseline), n_dropped


class _ImageSource(BetaSource[list[BetaImage]]):
    def cells(self, listing: list[BetaImage]) -> list[tuple[RunName, str]]:
        return [(beta.run, beta.condition) for beta in listing if beta.is_usable and not beta.is_modulator]

    def merge(
        self, listings: list[list[BetaImage]], rename: Callable[[int, RunName], RunName], where: Path
    ) -> list[BetaImage]:
        return [replace(beta, run=rename(place, beta.run)) for place, betas in enumerate(listings) for beta in betas]

    def plan_task(self, plan: SubjectPlan, listing: list[BetaImage], chosen: ChosenBetas) -> ImageTask:
        names = ConditionNames(self.config)
        renamed = (replace(beta, condition=names.rename(beta.condition)) for beta in listing)
        needed = [beta for beta in renamed if beta.condition in chosen.conditions]
        task, session = task_and_session(chosen.task)
        # Not only in the runs that were counted: one whose betas are all unusable needs its note the most.
        for beta in (beta for beta in needed if beta.remark and session in ("", beta.run.ses)):
            if not is_excluded(self.config.exclude, plan.subject, task, beta.run):
                plan.note(chosen.task, "events", beta.remark, beta.run.label)
        images = OpenedBetas([beta for beta in needed if beta.is_usable and beta.run.label in chosen.shown.index])
        self.check_statistics(plan, chosen.task, images.statistics)
        data = common_placement(images.placements, plan.space)
        grid = choose_meshes(plan, images.grid, self.config, self.dataset, self.dataset / "derivatives/fmriprep")
        with recording_reads(plan.roi_files):
            check_roi_inputs(self.config, plan.subject, grid, data, [], self.subjects)
        refuse_circular_t_maps(t_map_paths(self.config, plan.subject), [each.path for each in images.placements])
        return ImageTask(chosen.task, chosen.shown, images, chosen.baseline)

    def patterns(self, measurement: Measurement) -> Iterator[RoiData]:
        for task in measurement.plan.tasks:
            yield from _in_rois(task, measurement)


class SpmSource(_ImageSource):
    """[input] spm: a first-level folder for each subject and task."""

    def table(self, path: Path) -> None:
        return None

    def listing(self, path: Path, rows: np.ndarray) -> list[BetaImage]:
        return spm_betas(path)


class ImageTableSource(_ImageSource):
    """[input] images: a table with a row for each beta image."""

    def table(self, path: Path) -> LabelledTable:
        columns = self.config.input.columns.model_dump()
        return parsed_once("images", path, str(columns), partial(read_image_table, path, columns))

    def listing(self, path: Path, rows: np.ndarray) -> list[BetaImage]:
        return listed_images(self.table(path), rows, self.dataset)


def _in_rois(task: ImageTask, measurement: Measurement) -> Iterator[RoiData]:
    given, n_dropped = task.read()
    if n_dropped:
        reason = f"{n_dropped} voxels lack a value in some run or condition, and were dropped."
        measurement.overview.note("voxels", reason, task=task.task)
    # Each task's betas bring their own mask, and maybe their own grid.
    masks = measurement.masks(given.space, task=task.task)

    def copy(voxels: Space, output: Output) -> None:
        measurement.save_betas(output, task, given, voxels)
        output.kept["runs"] = {"checksum": list(map(checksum, given.values))}

    return measurement.in_masks(task, masks, "betas", content_of(given), copy)
