"""What a dataset holds, as far as a draft of its config needs to know."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from mvpa_pairs.io.bids.confounds import has_motion
from mvpa_pairs.io.bids.runs import BoldRun
from mvpa_pairs.io.bids.timing import Timing
from mvpa_pairs.study.config.inputs import DisplaysSection
from mvpa_pairs.study.sources.displays import Display

MOST_SUBJECTS = 30

RunsBySubject = dict[str, list[set[str]]]
"""The conditions in each run of each subject."""


@dataclass
class Survey:
    input: dict[str, Any] = field(default_factory=dict)
    """Keys of [input]."""
    remarks: dict[str, str] = field(default_factory=dict)
    """What the user should know about a key."""
    tasks: dict[str, RunsBySubject] = field(default_factory=dict)
    condition_columns: dict[str, str] = field(default_factory=dict)
    """By task."""
    displays: dict[str, DisplaysSection] = field(default_factory=dict)
    """By task, where the events have a column for each position."""
    placeholders: set[str] = field(default_factory=set)
    """The cells of those columns that mean that nothing was there."""
    shown: dict[str, set[Display]] = field(default_factory=dict)
    """By task, the displays that those columns give."""
    unread_cues: list[str] = field(default_factory=list)
    """Columns that may hold a cue, in codes that nothing explains."""
    framing: dict[str, set[str]] = field(default_factory=dict)
    """By task, where the rows leave no time between them: the conditions that only open or close a run."""
    first_runs: dict[str, BoldRun] = field(default_factory=dict)
    """By task. Empty where the input is betas."""
    timings: dict[str, set[Timing]] = field(default_factory=dict)
    """By task."""
    merged: dict[str, list[str]] = field(default_factory=dict)
    """[tasks]"""
    n_subjects: int = 0
    lacks_mesh: bool = False
    """Whether the runs are on a surface whose mesh was not found."""
    has_own_mesh: bool = False
    """Whether the mesh that was found is the subject's own, which has no template's coordinates."""

    def merge(self, task: str, parts: list[str], remark: str) -> None:
        """Count the runs of `parts` as those of one task."""
        self.merged[task] = [each for part in parts for each in self.merged.pop(part, [part])]
        self.remarks[f"tasks.{task}"] = remark
        by_subject: RunsBySubject = defaultdict(list)
        for part in parts:
            for subject, runs in self.tasks.pop(part).items():
                by_subject[subject] += runs
        self.tasks[task] = {
            # Betas that are not split into runs stay so.
            subject: [set().union(*runs)] if len(runs) == len(parts) and not self.first_runs else runs
            for subject, runs in by_subject.items()
        }
        if self.first_runs:
            self.first_runs[task], self.condition_columns[task] = (
                self.first_runs[parts[0]],
                self.condition_columns[parts[0]],
            )
            self.timings[task] = {timing for part in parts for timing in self.timings[part]}
            self.framing[task] = set.intersection(*(self.framing[part] for part in parts))
        if parts[0] in self.displays:
            self.displays[task] = self.displays[parts[0]]
            self.shown[task] = {display for part in parts for display in self.shown[part]}

    def has_motion(self, task: str) -> bool:
        confounds = self.first_runs[task].confounds
        return confounds is not None and has_motion(confounds)

    def unstated_start_time(self, tasks: Iterable[str]) -> float | str | None:
        """Half the TR, if slice timing has probably been corrected to it and the sidecars do not say so."""
        timings = {timing for task in tasks for timing in self.timings[task]}
        if all(timing.start_s is not None for timing in timings):
            return None
        is_one_protocol = len(timings) == 1 and self.n_subjects <= MOST_SUBJECTS
        return tr / 2 if is_one_protocol and (tr := timings.pop().repetition_s) else "half TR"
