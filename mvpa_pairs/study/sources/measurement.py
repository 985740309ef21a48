"""A subject's patterns in each ROI, by way of the masks and betas that are saved in its folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from mvpa_pairs.io.image_names import image_files, with_format
from mvpa_pairs.io.images.reading import read_mask_on_grid
from mvpa_pairs.io.results.patterns import (
    SCAN,
    numbered_rois,
    read_numbered_rois,
    read_saved_betas,
    write_run_betas,
    write_scan,
)
from mvpa_pairs.io.results.working_files import SavedResiduals
from mvpa_pairs.io.surfaces.meshes import write_mesh
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.screening.copies import refuse_copies
from mvpa_pairs.space.base import Space
from mvpa_pairs.study.first_level import RunModel
from mvpa_pairs.study.plan import RoiData, SubjectPlan, TaskPlan
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.study.reuse.steps import Digests, Steps, content_of
from mvpa_pairs.study.reuse.subject_folder import SubjectFolder
from mvpa_pairs.study.rois.masks import RoiMasks, define_rois
from mvpa_pairs.study.sources.run_quality import TaskQuality, note_spoilt_volumes
from mvpa_pairs.tables import FILES

_RESIZED = "resized_mask"


@dataclass(frozen=True)
class Measurement:
    """What a source needs to turn its plan into patterns: the cached steps that all sources with masks share."""

    folder: SubjectFolder
    plan: SubjectPlan
    steps: Steps
    digests: Digests
    overview: Output
    n_jobs: int
    checksums: dict[str, str] = field(default_factory=dict)
    """Of each BOLD run that is fitted so far."""

    def masks(self, brain: Space, **where: str) -> RoiMasks:
        """The config's ROIs inside `brain`. `where` names the task, if they are only that task's."""
        config, subject, out = self.folder.config, self.folder.subject, self.folder.out
        brain = brain.with_meshes(self.plan.meshes)

        def file(suffix: str, **entities: str) -> Path:
            return self.folder.file(suffix, **where, space=self.plan.space, **entities)

        def define(output: Output) -> None:
            found = define_rois(config, subject, brain, self.plan.localizer_runs, self.n_jobs, self.plan.space)
            for side, mesh in brain.meshes.items():
                write_mesh(mesh, side, path := with_format(file("midthickness"), ".surf.gii", side))
                output.list_file(path, out, kind="mesh", name=side)
            brain_path = output.save_image(brain.mask_img, file("mask.nii.gz", label="brain"), out, kind="brain_mask")
            # BIDS asks for this outside its standard templates.
            reference = {"SpatialReference": f"bids::{brain_path.relative_to(out).as_posix()}"}
            output.save_sidecar({"Type": "Brain"} | reference, brain_path)
            sharing = {name for names in found.together.values() for name in names}
            for roi in dict.fromkeys([*(name for name in config.roi_names if name not in sharing), *found.together]):
                if roi in found.together:
                    image, sidecar = numbered_rois({name: found.masks[name] for name in found.together[roi]}, brain)
                    path, kind = file("dseg.nii.gz", desc=roi), "atlas"
                else:
                    image, sidecar = found.masks[roi].mask_img, {"Type": "ROI", "Description": roi}
                    path, kind = file("mask.nii.gz", desc=roi), "mask"
                output.save_image(image, path, out, sidecar | reference, kind=kind, roi=roi)
            for roi, by_size in found.resized.items():
                for size, mask in by_size.items():
                    path, sidecar = file("mask.nii.gz", label=f"top{size}", desc=roi), {"Type": "ROI"} | reference
                    output.save_image(mask.mask_img, path, out, sidecar, kind=_RESIZED, roi=roi, name=str(size))
            for contrast, t_map in found.t_maps.items():
                path = file("stat-t_statmap.nii.gz", contrast=contrast)
                output.save_image(t_map, path, out, {"Contrast": contrast}, kind="t_map", name=contrast)
            output.kept["lost"] = found.lost
            if config.localizer and (findings := found.localizer_findings):
                labels = [run.label for run in self.plan.localizer_runs]
                note_spoilt_volumes(output, labels, [run.spoilt for run in findings], task=config.localizer.task)
                output.kept["checksums"] = [run.checksum for run in findings]

        settings = list(map(config.resolved().get, ("glm", "localizer", "rois")))
        inputs = [self.content_of_runs(self.plan.localizer_runs), self.digests.by_name(self.plan.roi_files)]
        key = [settings, inputs, content_of(brain), self.plan.space, bool(config.design.pairs)]
        saved = self.steps.run("ROIs", where, key, define)
        if config.localizer and (checksums := saved.kept.get("checksums")):
            self._refuse_copied_runs(config.localizer.task, [run.label for run in self.plan.localizer_runs], checksums)
        masks, together, files = {}, {}, saved.tables[FILES.name]
        for row in files[files["kind"].isin(["mask", "atlas"])].sort_values("roi").itertuples():
            if row.kind == "mask":
                masks[row.roi] = read_mask_on_grid(out / row.path, brain)
            else:
                masks |= (numbered := read_numbered_rois(out / row.path, brain))
                together[row.roi] = list(numbered)
        resized: dict[str, dict[int, Space]] = {}
        for row in files[files["kind"] == _RESIZED].itertuples():
            resized.setdefault(row.roi, {})[int(row.name)] = read_mask_on_grid(out / row.path, brain)
        return RoiMasks(masks, together, saved.kept["lost"], resized=resized)

    def in_masks(
        self,
        task: TaskPlan,
        rois: RoiMasks,
        step: str,
        depends_on: Any,
        make_betas: Callable[[Space, Output], None],
    ) -> Iterator[RoiData]:
        """The task's patterns in each mask.

        `make_betas` gets the voxels of all masks together, and passes their betas to `save_betas`. It is not called
        while those voxels and `depends_on` stay the same. Under "runs", it keeps the columns that it has for runs.tsv.
        """
        if not rois.masks:
            return
        first, *others = rois.masks.values()
        in_rois = first.union(others)
        voxels = in_rois.union(mask for by_size in rois.resized.values() for mask in by_size.values())
        saved = Output()
        if len(voxels):
            with self.overview.unless_too_few(step, task=task.task):
                key = [depends_on, content_of(voxels), task.run_labels, self.plan.space]
                saved = self.steps.run(step, {"task": task.task}, key, partial(make_betas, voxels))
        # It may hold a copy of all the betas.
        del make_betas
        listed = saved.tables[FILES.name].itertuples() if saved.files else ()
        paths = [(row.kind, self.folder.out / str(row.path)) for row in listed]
        images = [path for kind, path in paths if kind == "betas"]
        patterns = read_saved_betas(images, voxels.meshes, task.conditions, dict(paths).get(SCAN)) if images else None
        measured = saved.kept.get("runs", {})
        if "n_censored" in measured:
            self._refuse_copied_runs(task.task, task.run_labels, measured["checksum"])
        values = patterns.values if patterns else None
        if patterns and rois.resized:
            # The further sizes have no say in which runs are left out, so that listing them changes no other result.
            judged = patterns.space.inside(in_rois)
            values = patterns.values[..., judged] if judged.any() else None
        quality = TaskQuality(task, values, measured, self.folder.config.exclude, self.overview)
        residuals = self._residuals(saved, quality.kept_runs, patterns.n_voxels) if patterns else None
        shares = {roi: name for name, members in rois.together.items() for roi in members}
        for roi, mask in rois.masks.items():
            keep = patterns.space.inside(mask) if patterns else np.zeros(0, bool)
            lost, inside = rois.lost[roi] | {"n_without_data": len(mask) - int(keep.sum())}, None
            places = np.flatnonzero(keep)
            resized = {
                size: quality.clean(patterns.within(other))[0]
                for size, other in rois.resized.get(roi, {}).items()
                if patterns and len(places) and patterns.space.inside(other).any()
            }
            if patterns and len(places):
                inside, tame = quality.clean(patterns.within(keep), overwrite=len(rois.masks) == 1 or not keep.all())
                lost["n_wild"], places = len(places) - inside.n_voxels, places[tame]
            own_residuals = residuals and residuals.within(places)
            yield RoiData(task.task, roi, quality.run_labels, inside, own_residuals, lost, shares.get(roi, ""), resized)

    def _residuals(self, saved: Output, kept_runs: np.ndarray, n_voxels: int) -> SavedResiduals | None:
        if not (paths := list(compress((path for path in saved.files if path.match("*_residuals.npy")), kept_runs))):
            return None
        dropped = saved.kept["dropped_voxels"]
        voxels = np.delete(np.arange(n_voxels + len(dropped)), dropped)
        return SavedResiduals(paths, [self.digests.of(path) for path in paths], voxels)

    def _refuse_copied_runs(self, task: str, labels: list[str], checksums: list[str]) -> None:
        """A run in two tasks would be compared with itself, or choose its own voxels."""
        self.checksums.update({f"{run} of task {task}": each for run, each in zip(labels, checksums, strict=True)})
        refuse_copies(self.checksums.items())

    def save_betas(self, output: Output, task: TaskPlan, patterns: Patterns, voxels: Space | None = None) -> None:
        """Write an image for each run, of all the patterns' voxels or of those among `voxels`."""
        rows = {}
        for run, label in enumerate(task.run_labels):
            path = self.folder.file("betas.nii.gz", label, task=task.task, space=self.plan.space)
            image, *others = write_run_betas(patterns, run, path, voxels)
            rows[image] = {"kind": "betas", "name": label}
            output.files += others
        if files := write_scan(patterns.scan, self.folder.file("scan.json", task=task.task)):
            rows[files[0]] = {"kind": SCAN}
            output.files += files[1:]
        output.list_files(rows, self.folder.out)

    def content_of_runs(self, runs: Sequence[RunModel]) -> list[Any]:
        """Plain values that change whenever the runs' images or designs do."""
        return [
            [
                run.label,
                [self.digests.of(path) for path in (*image_files(run.bold), run.brain_mask) if path],
                [list(run.design.matrix), list(run.design.conditions)],
                [content_of(run.design.matrix.to_numpy()), content_of(run.design.censored)],
            ]
            for run in runs
        ]
