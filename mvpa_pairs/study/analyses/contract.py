"""What an analysis is."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import pandas as pd

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, did_you_mean
from mvpa_pairs.stats.comparisons import Question
from mvpa_pairs.study.analyses.group_steps import Group
from mvpa_pairs.study.analyses.roi_steps import Roi
from mvpa_pairs.study.config.section import Section
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan, TaskPlan
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.tables import ResultTable

RowsOf = Callable[[ResultTable], pd.DataFrame]
"""Gives the subjects' rows of a table, checked, with its keys as text and its values as numbers."""


@dataclass(frozen=True)
class Measure:
    """The scores of each subject that [participants] and [planned] can test.

    Attributes
    ----------
    name
        What they are, as the start of a family's name.
    terms
        The names of the scores that a config can give, each with the value that it is tested against.
    scores
        The columns subject, task, roi, term and value. Scores that are pooled over subjects also have `group`.
    by_pair_type
        Whether the scores also have `pair_type`.
    is_explored
        Whether a term is compared between groups and along covariates though nobody planned it.
    """

    name: str
    terms: Callable[[StudyConfig], dict[str, float]]
    scores: Callable[[RowsOf, PairDesign], pd.DataFrame]
    by_pair_type: bool = False
    is_explored: Callable[[str], bool] = lambda term: True


@dataclass(frozen=True)
class Analysis:
    """Everything that the pipeline needs to know of one analysis. Every part is optional.

    Attributes
    ----------
    settings
        The sections of study.toml that are its own, by name. `config.own(ITS_CLASS)` gives one.
    subject_tables, group_tables
        The tables that it fills for each subject, and those that it fills from all subjects.
    in_plan
        Checks its settings against a subject's plan, before any long work. Files that it reads count as input.
    in_task
        Quick work on one subject's events, with no voxels.
    in_roi
        Runs its steps in one subject, task and ROI.
    in_group
        Runs its steps on the subjects' tables and files.
    questions
        Its tests across subjects, which become rows of stats.tsv.
    measure
        Its scores for the tests that users ask for.
    """

    settings: dict[str, type[Section]] = field(default_factory=dict)
    subject_tables: tuple[ResultTable, ...] = ()
    group_tables: tuple[ResultTable, ...] = ()
    in_plan: Callable[[SubjectPlan, StudyConfig], None] = lambda plan, config: None
    in_task: Callable[[Output, TaskPlan, StudyConfig], None] = lambda output, task, config: None
    in_roi: Callable[[Roi], None] = lambda roi: None
    in_group: Callable[[Group], None] = lambda group: None
    questions: Callable[[RowsOf, PairDesign], Iterable[Question]] = lambda rows_of, design: ()
    measure: Measure | None = None


def require_conditions(names: Iterable[str], plan: SubjectPlan, config: StudyConfig, what: str) -> None:
    """Note the names that are no condition of this subject. The study is refused if no subject has one of them."""
    known = {*config.design.conditions, *config.exclude.conditions}
    known.update(name for task in plan.tasks for name in (*task.conditions, *plan.counts.get(task.task, ())))
    for name in sorted(set(names) - known):
        plan.unmatched[f"{what} {name}"] = InputError(
            f"{what} names {name!r}, which is no condition in the data.{did_you_mean(name, known)}",
            fix=f"Correct the name, or remove it. The conditions are {', '.join(sorted(known)):.300}",
        )
