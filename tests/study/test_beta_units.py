"""A condition's beta means the same in every run, whatever the TR and however the log was written."""

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.errors import InputError
from tests.study.planted_study import NAMES, PlantedStudy


@pytest.fixture
def study(tmp_path):
    return PlantedStudy(tmp_path)


def with_row(events, onset, duration, **more):
    return pd.concat([events, pd.DataFrame([{"onset": onset, "duration": duration, "trial_type": "both", **more}])])


def twice(events):
    return pd.concat([events, events[events.trial_type == "both"].eval("onset = onset + 0.001")])


def with_trials(blocks):
    return pd.concat([blocks, *(blocks.assign(onset=blocks.onset + lag, duration=0.5) for lag in range(10))])


def test_instants_at_two_trs(study):
    for run, (names, tr) in enumerate([(["face", "body"], 1.0), (["both"] * 2, 2.0)] * 2):
        shown = study.blocks(names, duration=1.0)
        study.add_run(run + 1, shown, shown.assign(onset=shown.onset + 0.5, duration=0), tr)
    study.run().assert_planted()


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ({"onset": 0, "duration": 0}, "placeholder"),
        ({"onset": 120, "duration": 10, "modulation": 0}, "Placeholders of height 0"),
        ({"onset": 150, "duration": 0.2}, "far weaker or stronger"),
    ],
)
def test_a_row_for_a_condition_that_the_run_lacks(study, row, note):
    study.add_runs()
    shown = study.blocks(["face", "body"])
    study.add_run(4, shown, with_row(shown, **row))
    study.run().assert_planted()
    assert len(study.table("run_conditions")) == 11
    assert "run-4" in study.notes and note in study.notes


@pytest.mark.parametrize(
    "log",
    [
        twice,
        with_trials,
        lambda blocks: with_trials(blocks)[6:],
        lambda blocks: blocks.assign(duration=0),
        lambda blocks: blocks.assign(duration=np.nan),
    ],
)
def test_one_log_that_was_written_otherwise(study, log):
    study.add_runs(2)
    study.add_run(3, shown := study.blocks(), log(shown))
    study.run().assert_planted()
    assert len(study.table("run_conditions")) == 9
    assert "run-3" in study.notes


@pytest.mark.parametrize("source", ["bold", "spm"])
def test_overlapping_trials_each_count(study, source):
    trials, runs = [(0, 4.72), (2.47, 2.3), (4.94, 2.45), (9.88, 4.72), (12.35, 2.3)], []
    for run, blocks in enumerate([study.blocks(), study.blocks()], 1):
        shown = pd.concat(blocks.assign(onset=blocks.onset + lag, duration=duration) for lag, duration in trials)
        runs.append((shown, shown))
        study.add_run(run, shown)
    if source == "spm":
        study.add_spm(runs)
    study.run().assert_planted()


def test_durations_that_no_run_has_are_asked_for(study):
    for run in (1, 2):
        study.add_run(run, shown := study.blocks(), shown.assign(duration=np.nan))
    with pytest.raises(InputError, match="Line 2 has 'n/a' in column 'duration'"):
        study.run()


def test_singles_without_durations_beside_pairs_with_them_are_refused(study):
    for run in (1, 2):
        shown = study.blocks()
        study.add_run(run, shown, shown.assign(duration=shown.duration * (shown.trial_type == "both")))
    with pytest.raises(InputError, match="different units"):
        study.run()


@pytest.mark.parametrize("n_lacking", [1, 3])
def test_spm_placeholders_at_the_end_of_a_session(study, n_lacking):
    full, lacking = [study.blocks() for _ in range(2)], [study.blocks(["face", "body"]) for _ in range(n_lacking)]
    study.add_spm([*zip(full, full, strict=True), *((shown, with_row(shown, 156, 1)) for shown in lacking)])
    study.run().assert_planted()
    assert mp.load_spm(study.data).shown[:, 1].tolist() == [True] * 2 + [False] * n_lacking
    assert "run-3" in study.notes


@pytest.mark.parametrize("log", [twice, with_trials])
def test_spm_events_that_were_modelled_twice(study, log):
    study.add_spm([(shown, log(shown)) for shown in (study.blocks(), study.blocks())])
    study.run().assert_planted()


def test_spm_durations_that_one_session_lost(study):
    shown = [study.blocks(duration=2.0) for _ in range(3)]
    study.add_spm(list(zip(shown, [*shown[:2], shown[2].assign(duration=0.0)], strict=True)))
    study.run().assert_planted()
    assert "run-3" in study.notes


@pytest.mark.parametrize("n_sessions", [1, 2])
def test_spm_with_an_uncentred_modulator_gives_the_response_at_its_mean(study, n_sessions):
    """Each block's response is in proportion to the modulator, so the condition's own beta is 0."""
    sessions = []
    for _ in range(n_sessions):
        blocks = study.blocks()
        rt = 1 + 2 * blocks.trial_type.duplicated()
        # A block is shown rt times over at half its size, which at the mean rt of 2 is the truth.
        sessions.append((blocks.loc[blocks.index.repeat(rt)], blocks.assign(rt=rt)))
    truth, study.truth = study.truth, {name: values / 2 for name, values in study.truth.items()}
    study.add_spm(sessions)
    study.truth = truth
    study.run().assert_planted()


def test_from_python_a_weak_regressor_gets_no_beta(study):
    runs = []
    for number, names in enumerate([NAMES, NAMES, ["face", "body"]]):
        shown = study.blocks(names)
        events = (shown if "both" in names else with_row(shown, 150, 0.2)).rename(columns={"trial_type": "condition"})
        bold = study.bids.derived(study.add_run(number + 1, shown))
        runs.append(mp.RunModel(str(number), bold, None, mp.run_design(events, 2.0 * np.arange(80))))
    patterns = mp.fit_betas(runs)
    assert patterns.shown[:, 1].tolist() == [True, True, False]
    np.testing.assert_allclose(patterns.mean_over_runs()[1], study.truth["both"], atol=0.15)
    assert mp.fit_betas(runs, screen=False).shown.all()


@pytest.mark.parametrize("source", ["bold", "spm", "images", "table"])
def test_merged_conditions_count_by_their_trials(study, source):
    """Three trials of Anna and one of Ben average to the planted face. The mean of the two is a quarter too small."""
    planted, face = study.truth, study.truth["face"]
    study.truth = planted | {"Anna": 1.25 * face, "Ben": 0.25 * face}
    trials = ["Anna", "body", "Anna", "Ben", "both", "Anna"]
    runs = [study.blocks().assign(trial_type=np.roll(trials, run)) for run in range(6)]
    if source == "bold":
        for run, shown in enumerate(runs, 1):
            study.add_run(run, shown)
    elif source == "spm":
        study.add_spm(list(zip(runs, runs, strict=True)))
    else:
        betas = study.rng.normal([study.truth[name] for name in trials], 0.05, (6, 6, len(face)))
        study.add_betas(source, {"01": betas}, trials)
    study.truth = planted
    study.run(conditions={"face": ["Anna", "Ben"]}).assert_planted()


def test_bold_and_spm_say_the_same_of_the_same_events(tmp_path):
    """Rest between all blocks does not relate the runs' orders, and a block's trials do not shorten it."""
    scans = []
    for source in ("bold", "spm"):
        study, runs = PlantedStudy(tmp_path / source), []
        for run in range(1, 5):
            shown = study.blocks()
            rest = shown.assign(onset=shown.onset + 15, duration=2.0, trial_type="rest")[1:]
            runs.append((shown, pd.concat([with_trials(shown), rest])))
            study.add_run(run, *runs[-1])
        if source == "spm":
            study.add_spm(runs)
        study.run(None, recovery={"rois": []}, input=study.input | {"task": "view", "baseline": ["rest"]})
        results = mp.load_results(study.out)
        scans.append(results.patterns(results.subjects[0], "view").scan)
    for scan in scans:
        assert (scan.durations, scan.orders_are_related) == (dict.fromkeys(NAMES, 10), False)
