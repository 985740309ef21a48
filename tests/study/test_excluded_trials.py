import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.report.methods import write_methods
from tests.io.bids_builder import write
from tests.study.planted_study import NAMES, SETTINGS, PlantedStudy

ERRORS = {"trials": {"correct": [0]}}


@pytest.fixture
def study(tmp_path):
    return PlantedStudy(tmp_path)


def methods(study):
    write_methods(mp.load_results(study.out), study.out / "methods.md")
    return " ".join((study.out / "methods.md").read_text().split())


def add_runs_with_errors(study, right=1, wrong=0):
    """In each run, one of the pair's two trials is an error, and evokes three times the face's response."""
    study.truth["error"] = 3 * study.truth["face"]
    for run in (1, 2):
        logged = study.blocks(duration=18.0)
        is_error = logged.index == logged.index[logged.trial_type == "both"][0]
        shown = logged.assign(trial_type=logged.trial_type.mask(is_error, "error"))
        study.add_run(run, shown, logged.assign(correct=[wrong if each else right for each in is_error]))


@pytest.mark.parametrize(
    ("right", "wrong", "named"), [(1, 0, 0), (1.0, 0.0, "0"), (True, False, False), (1, None, "n/a")]
)
def test_errors_in_bold_are_modelled_and_not_analysed(study, right, wrong, named):
    add_runs_with_errors(study, right, wrong)
    study.run(exclude={"trials": {"correct": named}}).assert_planted()
    counts = study.table("trials").groupby("condition")[["n_trials", "n_excluded"]].sum()
    assert counts.T.to_dict("list") == {"body": [4, 0], "both": [4, 2], "face": [4, 0]}


def test_the_methods_count_them_and_a_study_without_pairs_does_not_decode_them(study):
    add_runs_with_errors(study)
    study.run(None, exclude=ERRORS, pairs={})
    assert study.table("responses").condition.tolist() == NAMES
    assert "if correct was 0. This left out 2 of the 12 trials of the analysed runs and conditions (16.7 %)" in methods(
        study
    )


def test_a_value_that_nobody_has_is_refused_but_a_subject_may_make_no_errors(study):
    add_runs_with_errors(study)
    study.add_runs(2, subject="02")
    config = SETTINGS | {"input": study.input}
    checked = mp.check_study(study.data, config | {"exclude": ERRORS})
    assert not checked.problems
    assert "no column 'correct'" in "".join(checked.notes)
    (problem,) = mp.check_study(study.data, config | {"exclude": {"trials": {"correct": "wrong"}}}).problems
    assert "'wrong' in column 'correct', which no trial" in problem


def test_a_trial_cannot_be_taken_out_of_its_block(study):
    for run in (1, 2):
        blocks = study.blocks()
        trials = [blocks.assign(onset=blocks.onset + lag, duration=1, correct=np.sign(lag)) for lag in range(0, 10, 2)]
        study.add_run(run, blocks, pd.concat([blocks, *trials]))
    with pytest.raises(mp.InputError, match="modelled as a whole"):
        study.run(exclude=ERRORS)


@pytest.mark.parametrize("source", ["images", "table"])
def test_trial_wise_betas_are_averaged_without_the_errors(study, source):
    """A run has three trials of a condition. Two miss the truth by opposite amounts. The third may be an error."""
    betas, truth = study.betas(9), np.array(list(study.truth.values()))
    betas += np.tile([1, -1, 0], 3)[:, None, None] * truth[::-1]
    betas[2::3, 1] *= 4
    study.add_betas(source, {"01": betas})
    rows = pd.read_csv(study.data / "betas.tsv", sep="\t")
    rows = rows.assign(run=(rows.run + 2) // 3, trial=rows.run, correct=rows.eval("run % 3 > 0 or condition != 'both'"))
    write(study.data / "betas.tsv", rows.drop(columns="subject"))
    study.run(None, exclude={"trials": {"correct": False}}).assert_planted()
    assert study.table("trials").query("condition == 'both'").n_excluded.tolist() == [1, 1, 1]
    assert "3 of the 27 trials" in methods(study) and "trial-wise betas were averaged" in methods(study)
    assert study.run().responses[1] == pytest.approx(2, abs=0.05)


def test_betas_of_whole_runs_have_no_trials(study):
    study.add_betas("table", {"01": study.betas(2)})
    assert "trial" not in methods(study.run(None)).split("## Regions")[0]
    with pytest.raises(mp.InputError, match="no column names a trial"):
        study.run(exclude=ERRORS)


def test_spm_has_no_trials_to_exclude(study):
    study.add_spm([(shown := study.blocks(), shown)] * 2)
    with pytest.raises(mp.InputError, match="condition of their own in SPM"):
        study.run(exclude=ERRORS)
