"""The share of simulated studies that answer each question, for several numbers of subjects and of runs."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from mvpa_pairs.compute import Progress, map_processes, usable_cores
from mvpa_pairs.errors import InputError
from mvpa_pairs.planning.cohort import FEW_VOXELS, Cohort
from mvpa_pairs.planning.questions import ENOUGH, Questions
from mvpa_pairs.planning.study_batches import StudyBatch, moments_for, share_interval

N_SIMULATED = 600
"""Subjects for each number of runs."""

_NEARLY_ALL = 0.95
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
    """subjects, runs, each outcome with its `_low` and `_high`, and the `n_studies` and `n_voxels` behind them.

    Time grows with the voxels. So a large ROI is first tried with a few, and where those already answer every question
    in nearly all studies, the others could add little and are not simulated.
    """
    for n_runs in runs:
        if not (is_shown := cohort.runs(n_runs).any(axis=0)).all():
            raise InputError(
                f"With {n_runs} of the pilot's runs, none would show {cohort.design.conditions[is_shown.argmin()]!r}.",
                fix="Ask for more runs.",
            )
    simulate = partial(_simulate, questions, subjects, seed, n_jobs, progress)
    if cohort.n_voxels < 3 * FEW_VOXELS:
        return simulate(cohort, runs, n_simulated)
    table = simulate(cohort.with_few_voxels(), runs, -(-n_simulated // 2))
    asked = [name for name in questions.outcomes if name not in questions.out_of_reach]
    falls_short = (table[asked] < _NEARLY_ALL).any(axis=1) | (table[[f"{name}_low" for name in asked]] < ENOUGH).any(
        axis=1
    )
    if open_runs := table.runs[falls_short].unique().tolist():
        table = pd.concat([table[~table.runs.isin(open_runs)], simulate(cohort, open_runs, n_simulated)])
    return table.sort_values(["subjects", "runs"], ignore_index=True)


def _simulate(
    questions: Questions,
    subjects: Sequence[int],
    seed: int,
    n_jobs: int,
    progress: Progress | None,
    cohort: Cohort,
    runs: Sequence[int],
    n_simulated: int,
) -> pd.DataFrame:
    size = max(min(_LEAST_BATCH, n_simulated), 2 * max(subjects))
    batches = [StudyBatch(seed, number, size) for number in range(-(-n_simulated // size))]
    n_each = _STUDIES_IN_BATCH * size // _LEAST_BATCH
    # The longest tasks come first, so that no core is left with one at the end.
    cohorts = [cohort, *cohort.at_ends_of_luck]
    # The first batch also serves at the ends of the pilot's luck, so that only the luck differs.
    kinds = [(0, batch) for batch in batches] + [(end, batches[0]) for end in range(1, len(cohorts))]
    tasks = [(n_runs, *kind) for n_runs, kind in product(sorted(runs, reverse=True), kinds)]
    counts = {n_runs: list[np.ndarray]() for n_runs in runs}
    n_workers = min(usable_cores(n_jobs), -(-len(tasks) // _TASKS_WORTH_A_WORKER))
    if progress:
        progress(0, len(tasks))
    count_outcomes = partial(_count, cohorts, questions, subjects, n_each)
    for done, found in enumerate(map_processes(count_outcomes, tasks, n_workers)):
        counts[tasks[done][0]].append(found)
        if progress:
            progress(done + 1, len(tasks))

    rows, n_studies = [], n_each * len(batches)
    for (place, n_subjects), n_runs in product(enumerate(subjects), runs):
        row: dict[str, float] = {"subjects": n_subjects, "runs": n_runs}
        for outcome, found in zip(questions.outcomes, np.array(counts[n_runs])[:, place].T, strict=True):
            count = int(found[: len(batches)].sum())
            luck = _shifts(count / n_studies, found[0], found[len(batches) :], n_each)
            low, high = share_interval(count, n_studies, n_subjects, size * len(batches), luck)
            row |= {outcome: count / n_studies, f"{outcome}_low": low, f"{outcome}_high": high}
        rows.append(row | {"n_studies": n_studies, "n_voxels": cohort.n_voxels})
    return pd.DataFrame(rows)


def _shifts(share: float, usual: int, at_ends: np.ndarray, n_studies: int) -> np.ndarray:
    """[down, up]: on the probit scale, how far the ends of the pilot's luck move one batch's count from its `usual`.

    A batch in which nearly all studies agree cannot show how far beyond that the whole `share` lies, so this is added.
    """
    from scipy.special import ndtri

    counts = np.array([usual, *at_ends])
    probits = ndtri((counts + 0.5) / (n_studies + 1))
    if usual in (0, n_studies):
        probits[counts == usual] = ndtri(np.clip(share, 0.001, 0.999))
    return np.array([probits[0] - probits.min(), probits.max() - probits[0]])


def _count(
    cohorts: Sequence[Cohort],
    questions: Questions,
    subjects: Sequence[int],
    n_studies: int,
    task: tuple[int, int, StudyBatch],
) -> np.ndarray:
    """[number of subjects, outcome]: how many of the batch's studies have the outcome."""
    n_runs, kind, batch = task
    cohort = cohorts[kind]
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
