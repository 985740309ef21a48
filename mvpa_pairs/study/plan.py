"""What is known about a subject before its voxels are read, and each ROI once they are."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError, Problems
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.io.results.working_files import SavedResiduals
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.study.first_level import RunModel

QUALITY_COLUMNS = ["run", "n_volumes", "n_censored", "mean_fd_mm", "max_fd_mm", "max_vif"]

Unmatched = dict[str, InputError | None]
"""What the config names and a subject lacks, each with the error, if any, that it is when every subject does."""


class Note(NamedTuple):
    """Something that was left out, or that the user should know. `task` is "" if it concerns them all."""

    task: str
    step: str
    reason: str


@dataclass(frozen=True)
class TaskPlan:
    """What every source knows of a task. Each adds what it needs to get the patterns."""

    task: str
    shown: pd.DataFrame
    """bool[run label, analysed condition]"""
    _: KW_ONLY
    events: list[pd.DataFrame] = field(default_factory=list)
    """Each run's onset, duration, condition and maybe rating, renamed, and with the baseline rows."""
    fixations: list[pd.DataFrame | None] = field(default_factory=list)
    quality: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=QUALITY_COLUMNS))
    trials: pd.DataFrame | None = None
    """Its rows of trials.tsv, if the input has events or a beta for each trial."""

    @property
    def run_labels(self) -> list[str]:
        return list(self.shown.index)

    @property
    def conditions(self) -> list[str]:
        return list(self.shown.columns)


Task = TypeVar("Task", bound=TaskPlan)


@dataclass
class SubjectPlan(Generic[Task]):
    """A subject's checked input, small enough to send to a worker. It can be run only if there are no `problems`."""

    subject: str
    space: str | None = None
    meshes: dict[str, Mesh] = field(default_factory=dict)
    """For surface data, each hemisphere's, if they were found."""
    tasks: list[Task] = field(default_factory=list)
    localizer_runs: list[RunModel] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    counts: dict[str, pd.DataFrame] = field(default_factory=dict)
    """For each task, int[run label, condition]: the number of events or betas, analysed or not."""
    files: list[Path] = field(default_factory=list)
    """Every file that planning opened. With the `notes`, which name runs that have no file, they fix the results."""
    roi_files: list[Path] = field(default_factory=list)
    """Those of the `files` that were opened for the ROIs."""
    unmatched: Unmatched = field(default_factory=dict)
    trial_marks: set[tuple[str, str]] = field(default_factory=set)
    """The columns and values of [exclude] trials that some trial has."""
    _noted: dict[Note, dict[str, int]] = field(default_factory=dict)

    @property
    def notes(self) -> list[Note]:
        notes = []
        for note, counts in self._noted.items():
            total = f" ({sum(counts.values())} in all)" if any(counts.values()) else ""
            notes.append(note._replace(reason=f"{', '.join(counts)}{total}: {note.reason}") if counts else note)
        return notes

    def note(self, task: str, step: str, reason: str, run: str | None = None, count: int = 0) -> None:
        """Add a note. Runs that have the same one share it, with the sum of their `count` of rows or the like."""
        self._noted.setdefault(Note(task, step, reason), {}).update({run: int(count)} if run else {})


@dataclass(frozen=True)
class RoiData:
    """One ROI in one task. `patterns` is None where the ROI is empty."""

    task: str
    roi: str
    run_labels: list[str]
    patterns: Patterns | None
    residuals: np.ndarray | SavedResiduals | None = None
    lost: dict[str, int] = field(default_factory=dict)
    """The voxels that it lost, by the column of rois.tsv that counts them."""
    shares: str = ""
    """The name of the files that it shares with other ROIs, as the parcels of an atlas do."""
    resized: dict[int, Patterns] = field(default_factory=dict)
    """Its patterns at each further size that its `n_voxels` lists."""
