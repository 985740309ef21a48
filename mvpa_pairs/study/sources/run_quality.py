"""What a subject's runs turn out to hold: their rows of runs.tsv, and leaving out what is plainly spoilt."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.screening.run_screening import RunScreening, leave_out, screen_runs
from mvpa_pairs.sessions import task_in_words
from mvpa_pairs.study.config.inputs import ExcludeSection
from mvpa_pairs.study.plan import TaskPlan
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.study.sources.conditions import quoted_names
from mvpa_pairs.tables import ODD_RUNS_STEP, RUN_CONDITIONS, RUNS, TRIALS

_CHECK_THE_LABELS = "Check that each has its own events or labels, and is aligned with the others."
_MOST_VOLUMES_LISTED = 10


class TaskQuality:
    """Holds a task's runs against each other, records what it finds, and cleans each ROI's patterns accordingly.

    Parameters
    ----------
    task : TaskPlan
    values : ndarray [run, condition, voxel] or None
        The betas of all ROIs together, in the order of the plan. None if every ROI is empty.
    measured : mapping
        Columns of runs.tsv that the source measured in the voxels.
    exclude : ExcludeSection
        Says whether to leave out what is found.
    overview : Output
        Gets the rows and the notes.
    """

    def __init__(
        self,
        task: TaskPlan,
        values: np.ndarray | None,
        measured: Mapping[str, Any],
        exclude: ExcludeSection,
        overview: Output,
    ) -> None:
        self._task, self._exclude, self._overview = task, exclude, overview
        self._in_words = task_in_words(task.task)
        self._shown = task.shown.to_numpy() if values is None else ~np.isnan(values[:, :, 0])
        self._used = self._shown.copy()
        runs = pd.DataFrame({"run": task.run_labels}).merge(task.quality, how="left", on="run").assign(**measured)
        if values is not None:
            found = screen_runs(values)
            runs = runs.assign(signal=found.signal, agreement=found.agreement)
            self._judge_sizes(found)
            self._judge_agreement(found)
            self._refuse_rare_conditions()
        self.kept_runs: np.ndarray = self._used.any(axis=1)
        self.run_labels = self._labels(np.flatnonzero(self.kept_runs))
        overview.add(RUNS, runs.assign(task=task.task, used=self.kept_runs.astype(int)))
        labels, conditions = task.run_labels, task.conditions
        cells = [(task.task, labels[run], conditions[name]) for run, name in np.argwhere(self._used)]
        overview.add(RUN_CONDITIONS, pd.DataFrame(cells, columns=["task", "run", "condition"]))
        if task.trials is not None:
            overview.add(TRIALS, task.trials[task.trials["run"].isin(self.run_labels)].assign(task=task.task))

    def clean(self, patterns: Patterns, overwrite: bool = False) -> tuple[Patterns, np.ndarray]:
        """An ROI's patterns without the runs, betas and voxels that are left out, and bool[voxel] of those kept."""
        return leave_out(patterns, self._used, self._exclude.wild_voxels, overwrite)

    def _judge_sizes(self, found: RunScreening) -> None:
        for run in np.flatnonzero(found.odd_size.any(axis=1)).tolist():
            names = [self._task.conditions[name] for name in np.flatnonzero(found.odd_size[run])]
            which = "Its betas" if len(names) == self._shown[run].sum() else f"Its betas of {quoted_names(names)}"
            fate = "and were left out" if self._exclude.odd_runs else "but were kept"
            self._note(run, f"{which} are over 5 times as large or as small as in the other runs, {fate}.")
        self._used &= ~(found.odd_size & self._exclude.odd_runs)

    def _judge_agreement(self, found: RunScreening) -> None:
        named = dict.fromkeys(found.doubtful, "It agrees poorly with the other runs ({}), but was kept.")
        for runs, others, outvoted in found.dissents:
            if self._exclude.odd_runs and not outvoted:
                raise InputError(
                    f"In {self._in_words}, {', '.join(self._labels(runs))} agree with each other, and so do "
                    f"{', '.join(self._labels(others))}, but the two sets disagree on how the conditions differ.",
                    fix=f"{_CHECK_THE_LABELS} If they truly differ, set [exclude] odd_runs = false.",
                )
            fate = "and was left out" if self._exclude.odd_runs else "but was kept"
            named |= dict.fromkeys(runs, f"It disagrees with the other runs ({{}}), {fate}.")
            self._used[runs] &= not self._exclude.odd_runs
        for run, sentence in sorted(named.items()):
            typical = np.nanmedian(np.delete(found.agreement, list(named)))
            figures = f"agreement {found.agreement[run]:.2f}, against {typical:.2f}"
            self._note(run, f"{sentence.format(figures)} {_CHECK_THE_LABELS}")

    def _refuse_rare_conditions(self) -> None:
        rare = self._used.sum(axis=0) < np.minimum(self._task.shown.sum().to_numpy(), 2)
        if rare.any():
            runs = np.flatnonzero((self._used != self._task.shown.to_numpy())[:, rare].any(axis=1))
            raise InputError(
                f"In {self._in_words}, the betas of {', '.join(self._labels(runs))} are spoilt, which leaves "
                f"fewer than two runs of {quoted_names(np.array(self._task.conditions, object)[rare])}.",
                fix="Repair those runs, or leave out the condition or the subject under [exclude].",
            )

    def _labels(self, runs: Iterable[int]) -> list[str]:
        return [self._task.run_labels[run] for run in runs]

    def _note(self, run: int, reason: str) -> None:
        self._overview.note(ODD_RUNS_STEP, f"{self._task.run_labels[run]}: {reason}", task=self._task.task)


def note_spoilt_volumes(output: Output, labels: Sequence[str], spoilt: Iterable[np.ndarray], **where: str) -> None:
    """Name the volumes that were censored in each run although no confound marked them."""
    for label, places in zip(labels, spoilt, strict=True):
        if len(places):
            numbers = ", ".join(str(place + 1) for place in places[:_MOST_VOLUMES_LISTED])
            more = " and more" if len(places) > _MOST_VOLUMES_LISTED else ""
            reason = f"Volumes that are plainly spoilt were censored ({len(places)} in all): number {numbers}{more}."
            output.note("volumes", f"{label}: {reason}", **where)
