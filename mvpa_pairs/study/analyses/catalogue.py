"""The analyses in the order in which they run, and the tables and tests that they add up to."""

from importlib import import_module
from os import PathLike
from pathlib import Path

import pandas as pd

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, require_type
from mvpa_pairs.io.results.folder import Results, read_results
from mvpa_pairs.sessions import with_session_column
from mvpa_pairs.stats.group_table import answer_questions, testable_rows
from mvpa_pairs.stats.planned import PLANNED_CELLS
from mvpa_pairs.study.analyses.contract import Analysis
from mvpa_pairs.study.analyses.rule import PSEUDO_VALUES, WEIGHTS_CORRECTED
from mvpa_pairs.tables import (
    COVARIATES,
    FILES,
    GROUPS,
    NOTES,
    ROIS,
    RUN_CONDITIONS,
    RUNS,
    STATS,
    TRIALS,
    ResultTable,
    Tables,
)

# Each name stands for study/analyses/NAME.py and report/sections/NAME.py.
ANALYSIS_NAMES = (
    "decoding",
    "responses",
    "rule",
    "robustness",
    "gain_map",
    "recovery",
    "constituents",
    "searchlight",
    "classification",
    "synthetic",
    "similarity",
    "group_maps",
    "controls",
)

ANALYSES: list[Analysis] = [import_module(f"{__package__}.{name}").ANALYSIS for name in ANALYSIS_NAMES]
SUBJECT_TABLES = [
    ROIS,
    RUNS,
    RUN_CONDITIONS,
    TRIALS,
    NOTES,
    FILES,
    *(t for each in ANALYSES for t in each.subject_tables),
]
_GROUP_TABLES = [*(t for each in ANALYSES for t in each.group_tables), GROUPS, COVARIATES, PLANNED_CELLS, STATS]
TABLES = {table.name: table for table in [*SUBJECT_TABLES, *_GROUP_TABLES]}


def load_results(out: str | PathLike[str]) -> Results:
    """Open a folder that `mvpa-pairs run` has finished, in this or an earlier release.

    Parameters
    ----------
    out : path
        The results folder.

    Returns
    -------
    Results
        Its tables, design and settings.

    Examples
    --------
    >>> mp.load_results("results").tables["decoding"]  # doctest: +SKIP
    """
    return read_results(Path(out), TABLES.values())


def group_tests(tables: Tables, design: PairDesign) -> pd.DataFrame:
    """Run every test across subjects that a design implies.

    A test takes the subjects who have all of its cells, and needs two. Tests are two-sided. Where the subjects do not
    vary there is an estimate, and p is NaN.

    Parameters
    ----------
    tables : dict of str to DataFrame
        A study's long tables, under the stems of their files. Any table may be missing or empty.
    design : PairDesign
        The singles and pairs.

    Returns
    -------
    DataFrame
        A row for each test, as in stats.tsv. `p_corrected` is Holm's, within a family, task and session.

    Examples
    --------
    >>> mp.group_tests({"decoding": accuracies}, design)  # doctest: +SKIP
    """
    require_type(design, PairDesign)
    if WEIGHTS_CORRECTED.name in tables and PSEUDO_VALUES.name not in tables:
        fix = f"Give the table {PSEUDO_VALUES.name} too, or leave {WEIGHTS_CORRECTED.name} out."
        raise InputError("The rule is tested on the subjects' pseudo-values, and not on their own weights.", fix=fix)
    tasks: set[str] = set()

    def rows_of(table: ResultTable) -> pd.DataFrame:
        rows = testable_rows(table, tables.get(table.name))
        tasks.update(rows.task)
        return rows

    questions = [question for analysis in ANALYSES for question in analysis.questions(rows_of, design)]
    stats = answer_questions(questions, tasks)
    has_sessions = any("session" in table for table in tables.values() if table is not None)
    return with_session_column(stats) if has_sessions else stats
