"""Running an analysis's steps on the finished subjects."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate

import pandas as pd

from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.io.images.placement import is_native
from mvpa_pairs.io.results.folder import inside
from mvpa_pairs.io.writing import file_label
from mvpa_pairs.provenance import versions
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.space.base import Image
from mvpa_pairs.stats.between_subjects import Participants
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.study.reuse.steps import Inputs, Step, Steps, content_of
from mvpa_pairs.tables import FILES, ROIS, ResultTable


def is_template(space_label: str | None) -> bool:
    """Whether a voxel of this space is the same place in every subject."""
    return space_label is not None and not is_native(space_label)


def uses(*libraries: str) -> Callable[[Callable[Inputs, None]], Callable[Inputs, None]]:
    """Mark a step of the group that a new version of these libraries must run again, beside those of every step."""

    def marked(compute: Callable[Inputs, None]) -> Callable[Inputs, None]:
        vars(compute)["libraries"] = libraries
        return compute

    return marked


class GroupStep(Step):
    def __init__(self, output: Output, group: Group, where: dict[str, str]) -> None:
        super().__init__(output, group.n_jobs)
        self._out, self._space_label, self._where = group.out, group.space_label, where

    def require_template(self) -> None:
        """Raise NotEstimable unless a voxel is the same place in every subject."""
        if not is_template(self._space_label):
            raise NotEstimable("The subjects are not known to share a template. [input] space can name one.")

    def save_map(self, image: Image, kind: str, holds: str, name: str = "") -> None:
        """Write an image of this step's task and ROI into group/, and list it in files.tsv.

        `holds` says in a few words of ours what its values are, which its file's name and its map's name repeat.
        """
        (task, session), roi = task_and_session(self._where["task"]), file_label(self._where["roi"])
        scan = f"ses-{file_label(session)}_" * bool(session) + f"task-{file_label(task)}"
        label = f"_label-{file_label(name)}" if name else ""
        stat = re.sub(r" (\w)", lambda start: start[1].upper(), holds)
        title = ", ".join(filter(None, [holds, name, self._where["task"], self._where["roi"]]))
        path = self._out / "group" / f"{scan}{label}_desc-{roi}_stat-{stat}_statmap.nii.gz"
        self._output.save_image(image, path, self._out, map_names=[title], kind=kind, name=name)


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

    @property
    def meshes(self) -> dict[str, list[Path]]:
        """The first subject's files, if any. On a template, all subjects' meshes join the same vertices."""
        files = self.tables[FILES.name]
        rows = files[files.kind == "mesh"].drop_duplicates("name")
        return {side: [inside(self.out, path)] for side, path in zip(rows["name"], rows.path, strict=True)}

    @property
    def rois_by_interest(self) -> list[str]:
        """For steps that are too slow for all: the planned tests' ROIs, the config's, and then the rest by size."""
        sizes = self.tables[ROIS.name].groupby("roi").n_voxels.median().sort_values(ascending=False, kind="stable")
        planned = [roi for each in self.config.planned.values() for roi in each.roi]
        return [roi for roi in dict.fromkeys([*planned, *self.config.rois, *sizes.index]) if roi in sizes.index]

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
        key = [self.space_label, content_of(inputs), content_of(named), versions(vars(compute).get("libraries", ()))]
        self.add(
            self.steps.run(name, where, key, lambda output: compute(GroupStep(output, self, where), *inputs, **named))
        )

    def add(self, output: Output) -> None:
        for name, rows in output.tables.items():
            self.tables[name] = self.declared[name].stack([self.tables[name], rows])
