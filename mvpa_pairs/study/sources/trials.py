"""[exclude] trials: the rows of a table that it names, and how many trials each condition had."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.io.tabular.cells import Table, distinct_rows
from mvpa_pairs.io.tabular.labelled_table import LabelledTable
from mvpa_pairs.study.config.inputs import ExcludeSection
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.study.sources.conditions import ConditionNames

Trial = tuple[RunName, tuple[str, bool]]
"""Its run, with its condition's new name and whether it is excluded."""


def excluded_rows(
    plan: SubjectPlan, task: str, table: Table, is_trial: np.ndarray, exclude: ExcludeSection, run: str | None = None
) -> np.ndarray:
    """bool[row]: those of the rows `is_trial` that have a listed value. The plan learns which values were found."""
    excluded = np.zeros(len(table), bool)
    for column, values in exclude.trials.items():
        if not (has_column := table.find(column)):
            plan.note(task, "trials", f"There is no column {column!r}, so it leaves out no trial.", run)
        for value in values:
            found = is_trial & (table.holds(column, value) if has_column else False)
            excluded |= found
            if found.any():
                plan.trial_marks.add((column, value))
    return excluded


def without_excluded_betas(
    plan: SubjectPlan, task: str, table: LabelledTable, rows: np.ndarray, names: ConditionNames, exclude: ExcludeSection
) -> tuple[np.ndarray, list[Trial]]:
    """Those of the `rows` of a table of betas that are kept, and all of their trials if the betas are trial-wise."""
    if not table.columns["trial"]:
        if exclude.trials:
            fix = "Give each trial's beta a row, with the columns condition and trial."
            raise InputError(
                "[exclude] trials needs trial-wise betas, but no column names a trial.", path=table.path, fix=fix
            )
        return rows, []
    runs, run_of_row = table.runs(rows)
    trial_of_row, trials = distinct_rows([run_of_row, table.labels("condition")[rows], table.labels("trial")[rows]])
    conditions = [names.rename(name) for _, name, _ in trials]
    excluded = np.zeros(len(trials), bool)
    if exclude.trials:
        is_trial = np.array(list(map(names.is_analysed, conditions)))[trial_of_row]
        excluded[trial_of_row[excluded_rows(plan, task, table.table.rows(rows.tolist()), is_trial, exclude)]] = True
    if excluded.all():
        raise InputError("[exclude] trials leaves out every trial.", path=table.path, fix="Name the values of errors.")
    found = zip(trials, conditions, excluded.tolist(), strict=True)
    return rows[~excluded[trial_of_row]], [(runs[int(run)], (name, out)) for (run, _, _), name, out in found]


def report_unused_marks(plan: SubjectPlan, exclude: ExcludeSection) -> None:
    """A subject may make no errors. But a value that no subject has may be misspelt, and would keep the trials in."""
    for column, values in exclude.trials.items():
        for value in (value for value in values if (column, value) not in plan.trial_marks):
            plan.unmatched[f"trials {column} {value}"] = InputError(
                f"[exclude] trials names {value!r} in column {column!r}, which no trial of an analysed condition has.",
                fix="Spell the column and the value as the trial's own row does, or remove them.",
            )


def count_trials(trials: Iterable[tuple[str, str, bool]], conditions: Collection[str]) -> pd.DataFrame:
    """Rows of trials.tsv for these conditions, from each trial's run, its condition and whether it is excluded."""
    table = pd.DataFrame([trial for trial in trials if trial[1] in conditions], columns=["run", "condition", "out"])
    return table.groupby(["run", "condition"], as_index=False).out.agg(n_trials="size", n_excluded="sum")
