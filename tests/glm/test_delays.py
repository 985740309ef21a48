"""A late response in a repeated order, and what the runs show beyond their betas."""

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.glm import task_model
from mvpa_pairs.glm.delays import orders_are_related
from mvpa_pairs.report.methods import write_methods
from tests.glm.builders import save_run
from tests.study.planted_study import NAMES, SETTINGS, PlantedStudy, response

DESIGN, SHAPE, TIMES = mp.PairDesign(SETTINGS["pairs"]), (5, 5, 4), 2.0 * np.arange(90)


def late_runs(folder, orders):
    """Events of 1 s, every 3 s, to which each voxel responds up to 1.5 s early or 2.5 s late."""
    rng, runs = np.random.default_rng(0), []
    face, body = rng.uniform(1, 3, (2, 100))
    truth, delays = np.array([body, face + body, face]), np.resize([-1.5, 0, 1, 2.5], 100)
    for label, order in enumerate(orders):
        events = pd.DataFrame({"onset": 8 + 3.0 * np.arange(len(order)), "duration": 1.0, "condition": order}).dropna()
        shapes = [[response(rows, TIMES - delay) for _, rows in events.groupby("condition")] for delay in delays]
        signal = np.einsum("vct,cv->vt", shapes, truth)
        bold = 100 + signal - signal.mean() + rng.normal(0, 0.01, signal.shape)
        runs.append(save_run(folder, str(label), mp.run_design(events, TIMES), bold.reshape(*SHAPE, -1), None))
    return runs, truth


def sequence(seed):
    return np.random.default_rng(seed).permutation(np.array([*NAMES, None] * 12))


def test_a_repeated_order_gets_a_delay_that_recovers_the_planted_betas(tmp_path, monkeypatch):
    runs, truth = late_runs(tmp_path, [sequence(0)] * 3)
    fitted = mp.fit_betas(runs, design=DESIGN, n_jobs=2)
    assert fitted.scan.orders_are_related
    assert np.abs(fitted.mean_over_runs() - truth).mean() < 0.05
    assert np.abs(mp.fit_betas(runs, response="canonical").mean_over_runs() - truth).mean() > 0.4
    assert fitted.scan.noise.astype(float).std() < 0.02

    monkeypatch.setattr(task_model, "_MOST_BYTES_HELD", 50_000)
    assert np.array_equal(mp.fit_betas(runs, design=DESIGN).values, fitted.values)


def test_fresh_orders_keep_the_canonical_response_unless_asked(tmp_path):
    runs, truth = late_runs(tmp_path, list(map(sequence, range(3))))
    assert np.array_equal(mp.fit_betas(runs).values, mp.fit_betas(runs, response="canonical").values)
    assert np.abs(mp.fit_betas(runs, response="fitted", design=DESIGN).mean_over_runs() - truth).mean() < 0.05
    with pytest.raises(mp.InputError, match="response"):
        mp.fit_betas(runs, response="late")


@pytest.mark.parametrize(("n_conditions", "n_repeats"), [(2, 20), (3, 4), (8, 1), (20, 1), (10, 8)])
def test_related_orders_are_told_from_fresh_ones(n_conditions, n_repeats):
    rng, events = np.random.default_rng(0), np.tile(np.arange(n_conditions), n_repeats).astype(str)
    assert sum(orders_are_related([rng.permutation(events) for _ in range(8)]) for _ in range(40)) <= 2
    first = rng.permutation(events)
    assert orders_are_related([first] * 8)
    assert orders_are_related([first, first[::-1]] * 4)
    assert orders_are_related([np.roll(first, run) for run in range(8)])
    assert orders_are_related([first] * 7 + [first[:-2]])


def test_rest_between_all_blocks_neither_makes_nor_hides_a_relation():
    rng = np.random.default_rng(0)
    orders = [[each for name in rng.permutation([*"abcabc"]) for each in (name, "rest")] for _ in range(6)]
    assert not orders_are_related(orders)
    assert orders_are_related([np.roll(orders[0], 2 * run) for run in range(6)])


def test_cues_do_not_make_fresh_orders_related():
    runs = []
    for seed in range(6):
        trials = [(*["cue", "beep", "probe", "press"], name) for name in sequence(seed)[:24] if name]
        names = np.ravel(trials)
        events = {"onset": np.sort(np.random.default_rng(seed).uniform(5, 150, len(names))), "condition": names}
        runs.append(mp.run_design(events | {"duration": np.zeros(len(names))}, TIMES))
    assert not task_model.TaskModel(runs, DESIGN).scan.orders_are_related


def test_many_volumes_are_averaged_into_fewer_rows_of_noise(monkeypatch):
    monkeypatch.setattr(task_model, "_ROWS_OF_NOISE", 60)
    run = mp.run_design({"onset": [10, 80], "duration": [9, 9], "condition": ["a", "b"]}, TIMES)
    series = np.random.default_rng(0).normal(100, 1, (2, 90, 5))
    _, scan = task_model.TaskModel([run, run], None, "ols", "canonical").fit(lambda place: (series[place], run), 5)
    matrix = run.matrix.to_numpy()
    residuals = series - matrix @ np.linalg.pinv(matrix) @ series
    assert scan.noise == pytest.approx(residuals.reshape(60, 3, 5).mean(axis=1), abs=2e-3)
    assert scan.noise_runs.tolist() == [0] * 30 + [1] * 30


def test_an_spm_model_shows_its_durations_and_its_repeated_order(tmp_path):
    study = PlantedStudy(tmp_path)
    shown = study.blocks().assign(duration=lambda rows: np.where(rows.trial_type == "both", 12.0, 10.0))
    study.add_spm([(shown, shown)] * 4)
    saved = mp.load_results(study.run(level=None, recovery={"rois": []}).out).patterns("1", "main")
    assert saved.scan == mp.load_spm(study.data).scan
    assert saved.scan == mp.Scan(durations={"body": 10, "both": 12, "face": 10}, orders_are_related=True)


def test_the_run_and_python_give_the_same_scan_and_the_methods_say_who_had_a_delay(tmp_path):
    study = PlantedStudy(tmp_path)
    shown = study.blocks().assign(duration=lambda rows: np.where(rows.trial_type == "both", 12.0, 10.0))
    answers = shown.trial_type.map({"face": "0,5", "body": "0.6", "both": "0.9"}).astype(object)
    answers[shown.trial_type.drop_duplicates().index] = ["miss", "-1", "n/a"]
    stems = study.add_runs(5, shown=shown, logged=shown.assign(response_time=answers))
    stems.append(study.add_run(6, shown, spoil=lambda bold: 800 + 20 * (bold - 800)))
    study.add_runs(4, subject="02")
    results = mp.load_results(study.run(level=None, recovery={"rois": []}).out)

    runs = []
    for stem in stems:
        confounds = pd.read_csv(study.bids.confounds(stem), sep="\t")
        design = mp.run_design(mp.load_events(study.bids.raw(stem)), TIMES[:80], confounds)
        runs.append(mp.RunModel(stem, study.bids.derived(stem), None, design))
    with pytest.warns(UserWarning, match="left out"):
        own = mp.fit_betas(runs, design=DESIGN)
    saved = results.patterns("01", "view")
    assert np.array_equal(own.values, saved.values) and np.array_equal(own.scan.noise, saved.scan.noise)
    assert saved.scan.noise.shape == (5 * 80, 100)
    for scan in (own.scan, saved.scan):
        assert scan.orders_are_related and scan.durations == {"body": 10, "both": 12, "face": 10}
        assert scan.response_times == pytest.approx({"body": 0.6, "both": 0.9, "face": 0.5})
    fit = mp.fit_rule([own, results.patterns("02", "view")], DESIGN)
    assert fit.verdict == results.tables["verdict"].verdict.item()

    write_methods(results, tmp_path / "methods.md")
    assert "(task view of subject 01), that response was shifted" in (tmp_path / "methods.md").read_text("utf-8")

    pd.read_csv(events := study.bids.raw(stems[0]), sep="\t").assign(response_time=3).to_csv(
        events, sep="\t", index=False
    )
    again = mp.load_results(study.run(level=None, recovery={"rois": []}).out)
    assert again.patterns("01", "view").scan.response_times["face"] > 1
