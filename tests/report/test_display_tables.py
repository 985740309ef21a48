"""The tables of tests and of quality checks, and the wording of numbers."""

import numpy as np
import pandas as pd
import pytest

from mvpa_pairs.report.page.quality import quality_checks
from mvpa_pairs.report.page.tables import family_tables
from mvpa_pairs.report.sections.decoding import permutation_table
from mvpa_pairs.study.analyses.catalogue import load_results
from mvpa_pairs.wording import listed, number, p_value, with_interval
from tests.report.made_up import made_up_tables, write_results


@pytest.fixture(scope="module")
def tables():
    return made_up_tables(tasks=("oneback", "action"), rois=("LOC", "FFA", "PPA"))


def results_with(out, tables, **changed):
    return load_results(write_results(out, tables | changed))


def test_a_test_is_written_out_as_in_a_paper():
    common = {"family": "F", "task": "t", "roi": "LOC", "effect": "e", "n": 9, "estimate": -0.1, "df1": 8.0}
    common["covariate"] = ""
    t = {"ci_low": -0.2, "ci_high": 0.0, "statistic": -2.306, "p": 0.04996, "p_corrected": 0.1, "effect_size": -0.77}
    f = {"statistic": 30.0, "df1": 1.0, "df2": 8.0, "p": 0.0002, "p_corrected": 0.0006, "effect_size": 0.79}
    (table,) = family_tables(pd.DataFrame([common | t, common | f, common]), [], []).values()
    assert table.title == "F: 3 tests, 1 with corrected p < 0.05"
    assert table.cells.iloc[:, 4:].to_numpy().tolist() == [
        ["−0.100 [−0.200, 0.000]", "t(8) = −2.31", "0.04996", "0.100", "d = −0.77"],
        ["−0.100", "F(1, 8) = 30.00", "< 0.001", "< 0.001 *", "ηp² = 0.79"],
        ["−0.100", "no variance", "–", "–", "–"],
    ]


def test_permutation_tests_are_counted():
    rows = pd.DataFrame(
        {"subject": "1", "task": "t", "roi": "r", "p": [0.01, 0.04, 0.3], "p_corrected": [0.03, 0.1, 1]}
    )
    assert permutation_table(rows).cells.to_numpy().tolist() == [["t", "r", "1", 3, 2, 1]]


def test_quality_checks_say_which_runs_held_what_and_what_is_missing(tables, tmp_path):
    shown = tables["run_conditions"].query("not (run == 'run-3' and task == 'action' and condition == 'saw_plank')")
    notes = pd.DataFrame({"subject": "02", "task": ["action", "oneback"], "roi": "PPA", "reason": "Too noisy."})
    checks = quality_checks(results_with(tmp_path, tables, run_conditions=shown, notes=notes.assign(step="rule")))
    (held,) = (table for table in checks.subjects[0].tables if table.title.startswith("Which runs"))
    assert held.cells.to_numpy().tolist() == [
        ["oneback", "run-1, run-2, run-3", "all 20 conditions"],
        ["action", "run-1, run-2", "all 20 conditions"],
        ["action", "run-3", "all but saw_plank"],
    ]
    assert checks.left_out.cells.iloc[0, 1:].tolist() == ["02", "action and oneback", "PPA", "Too noisy."]
    assert checks.overview.cells.iloc[0][["Runs", "Volumes", "Censored"]].tolist() == ["6", "240", "6"]


def test_wording():
    assert [number(-0.001), number(np.nan)] == ["0.00", "–"]
    assert with_interval(0.00002, -0.0001, 0.00014) == "0.00002 [−0.00010, 0.00014]"
    assert [p_value(0.0504), p_value(0.0123)] == ["0.0504", "0.012"]
    assert [listed("a"), listed("abc"), listed("abcde", most=2)] == ["a", "a, b and c", "a, b and 3 more"]


def test_what_was_left_out_is_joined_only_where_every_combination_is_true(tables, tmp_path):
    places = [("01", "a", "V1"), ("01", "a", "V2"), ("02", "a", "V1"), ("02", "a", "V2"), ("02", "b", "V1")]
    notes = pd.DataFrame(places, columns=["subject", "task", "roi"]).assign(step="ROI", reason="Empty.")
    cells = quality_checks(results_with(tmp_path, tables, notes=notes)).left_out.cells.query("Step == 'ROI'")
    assert cells[["Subject", "Task", "ROI"]].to_numpy().tolist() == [["01 and 02", "a", "V1 and V2"], ["02", "b", "V1"]]
