"""The share of simulated studies that answer each question, for several numbers of subjects and of runs."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from mvpa_pairs.compute import Progress, map_processes, usable_cores
from mvpa_pairs.errors import InputError
from mvpa_pairs.planning.cohort import Cohort
from mvpa_pairs.planning.questions import Questions
from mvpa_pairs.planning.study_batches import StudyBatch, moments_for, share_interval

N_SIMULATED = 600
"""Subjects for each number of runs."""

_LEAST_BATCH = 100
_STUDIES_IN_BATCH = 50
_TASKS_WORTH_A_WORKER = 4
"""Starting a process takes as long as a task or two."""


def forecast(
    cohort: Cohort,
    questions: Questions,
    subjects: Sequence[int],
    runs: Sequence[int],
    n_simulated: int = N_SIMULATED,
    seed: int = 0,
    n_jobs: int = 1,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """subjects, runs, and each outcome with its `_low` and `_high`."""
    for n_runs in runs:
        if not (is_shown := cohort.runs(n_runs).any(axis=0)).all():
            raise InputError(
                f"With {n_runs} of the pilot's runs, none would show {cohort.design.conditions[is_shown.argmin()]!r}.",
                fix="Ask for more runs.",
            )
    size = max(min(_LEAST_BATCH, n_simulated), 2 * max(subjects))
    batches = [StudyBatch(seed, number, size) for number in range(-(-n_simulated // size))]
    n_each = _STUDIES_IN_BATCH * size // _LEAST_BATCH
    # The longest tasks come first, so that no core is left with one at the end.
    tasks = list(product(sorted(runs, reverse=True), batches))
    counts = {n_runs: np.zeros((len(subjects), len(questions.outcomes)), int) for n_runs in runs}
    n_workers = min(usable_cores(n_jobs), -(-len(tasks) // _TASKS_WORTH_A_WORKER))
    if progress:
        progress(0, len(tasks))
    count_outcomes = partial(_count, cohort, questions, subjects, n_each)
    for done, found in enumerate(map_processes(count_outcomes, tasks, n_workers)):
        counts[tasks[done][0]] += found
        if progress:
            progress(done + 1, len(tasks))

    rows, n_studies = [], n_each * len(batches)
    for (place, n_subjects), n_runs in product(enumerate(subjects), runs):
        row: dict[str, float] = {"subjects": n_subjects, "runs": n_runs}
        for outcome, count in zip(questions.outcomes, counts[n_runs][place].tolist(), strict=True):
            low, high = share_interval(count, n_studies, n_subjects, size * len(batches))
            row |= {outcome: count / n_studies, f"{outcome}_low": low, f"{outcome}_high": high}
        rows.append(row | {"n_studies": n_studies})
    return pd.DataFrame(rows)


def _count(
    cohort: Cohort, questions: Questions, subjects: Sequence[int], n_studies: int, task: tuple[int, StudyBatch]
) -> np.ndarray:
    """[number of subjects, outcome]: how many of the batch's studies have the outcome."""
    n_runs, batch = task
    shown = cohort.runs(n_runs)
    first, second = (
        [
            moments_for(min(subjects), subject.patterns(truth), cohort.design)
            for subject in batch.subjects(cohort, shown, side)
        ]
        if truth
        else []
        for side, truth in enumerate([questions.truth, questions.other_truth])
    )
    answers = [
        [
            questions.answers([first[each] for each in study], [second[each] for each in study if second])
            for study in batch.studies(n_subjects, n_studies)
        ]
        for n_subjects in subjects
    ]
    return np.sum(answers, axis=1)
