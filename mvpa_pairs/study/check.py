"""`mvpa-pairs check`: every problem with a study's input, found without reading voxels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from mvpa_pairs.errors import Problems, first_few
from mvpa_pairs.sessions import task_in_words
from mvpa_pairs.study.loading import ConfigSource, as_config
from mvpa_pairs.study.sources.display_design import with_displays
from mvpa_pairs.study.subjects import (
    find_subjects,
    inspect_subject,
    no_runs_left,
    refuse_unmatched,
    subject_labels,
)


@dataclass(frozen=True)
class CheckResult:
    """What `check_study` found. `print` lists its notes and problems.

    Parameters
    ----------
    problems : list of str
        Each of these would stop `mvpa-pairs run`.
    notes : list of str
        These would not, but you should read them.
    tables : dict
        For each (subject, task), a table with a row for each run that counts each condition's events or betas.

    Examples
    --------
    >>> print(mp.check_study("dataset", "study.toml"))  # doctest: +SKIP
    """

    problems: list[str]
    notes: list[str]
    tables: dict[tuple[str, str], pd.DataFrame]

    def __repr__(self) -> str:
        return "\n".join([*(f"Note: {note}" for note in self.notes), *self.problems, self.summary])

    @property
    def summary(self) -> str:
        """One sentence that counts the problems."""
        return f"Problems found: {len(self.problems)}." if self.problems else "No problems found."


def check_study(dataset: str | PathLike[str], config: ConfigSource, labels: Sequence[str] | None = None) -> CheckResult:
    """Find every problem with a study's input, without reading its time series.

    Parameters
    ----------
    dataset : path
        The dataset's folder.
    config : path or dict
        The study's TOML file, or a dict of the same shape. Only a config that cannot be read raises InputError.
    labels : list of str, optional
        Check only these subjects.

    Returns
    -------
    CheckResult
        Its `problems` would each stop a run, its `notes` would not, and its `tables` count each run's conditions.

    Examples
    --------
    >>> mp.check_study("bids", "study.toml").problems  # doctest: +SKIP
    []
    """
    folder, study = Path(dataset), as_config(config)
    problems, subjects = Problems(), []
    with problems.collect():
        study = with_displays(study, folder, subject_labels(labels))
        subjects = find_subjects(folder, study, labels, problems)
    tables: dict[tuple[str, str], pd.DataFrame] = {}
    subjects_of_note = defaultdict(list)
    plans = [inspect_subject(folder, study, subject) for subject in subjects]
    for plan in plans:
        with problems.collect():
            plan.problems.raise_if_any()
        tables |= {(plan.subject, task): counts for task, counts in plan.counts.items()}
        for note in plan.notes:
            subjects_of_note[note].append(plan.subject)
    with problems.collect():
        refuse_unmatched(folder, study, {plan.subject: plan.unmatched for plan in plans if plan.counts})
    if not problems and not any(plan.tasks for plan in plans):
        problems.add(no_runs_left(folder))
    notes = [
        f"{_who(whose, subjects)}{f', {task_in_words(note.task)}' if note.task else ''}: {note.reason}"
        for note, whose in subjects_of_note.items()
    ]
    return CheckResult(list(map(str, problems)), notes, tables)


def _who(some: list[str], everyone: list[str]) -> str:
    return "Every subject" if len(some) == len(everyone) > 1 else first_few([f"sub-{each}" for each in some], 8)
