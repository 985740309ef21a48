import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

from mvpa_pairs.commands.simulate import simulate_dataset
from mvpa_pairs.errors import InputError
from mvpa_pairs.io.simulated_bids import true_amplitudes, true_mask
from mvpa_pairs.rois.search_regions import in_search_region
from mvpa_pairs.simulate.anatomy import AREAS, HeadGrid, areas_for, place_regions
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.space.images import mask_array
from tests.bids_validator import validator_errors
from tests.simulate.studies import read_tsvs, tiny_dataset

DESIGN = paper_design()
RULES = {"action": {"LOC": {"familiar_action": "max", "other": "weighted"}, "other": "sum"}, "other": "average"}


@pytest.fixture(scope="module")
def paper_subject(tmp_path_factory):
    return simulate_dataset(tmp_path_factory.mktemp("paper"), subjects=1, rule=RULES)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("folder", [".", "derivatives/fmriprep"])
def test_the_official_validator_finds_no_error(paper_subject, folder):
    assert validator_errors(paper_subject / folder) == set()


def test_the_validator_would_find_an_error(tmp_path):
    sidecar = next(tiny_dataset(tmp_path, runs=2).glob("sub-01/*/func/*_bold.json"))
    sidecar.write_text('{"TaskName": "oneback", "RepetitionTime": 2}')
    assert "REPETITION_TIME_MISMATCH" in validator_errors(tmp_path)


def test_runs_and_sessions_are_the_papers(paper_subject):
    names = [path.name.split("_")[1:3] for path in paper_subject.glob("sub-01/*/func/*_bold.nii.gz")]
    assert pd.DataFrame(names).value_counts().to_dict() == {
        ("ses-1", "task-oneback"): 8,
        ("ses-2", "task-oneback"): 8,
        ("ses-3", "task-action"): 10,
        ("ses-1", "task-localizer"): 2,
        ("ses-2", "task-localizer"): 2,
    }
    image = nib.load(next(paper_subject.rglob("*oneback*preproc_bold.nii.gz")))
    assert (image.shape[3], image.header.get_zooms()[3]) == (113, 3)


def test_blocks_are_the_papers(paper_subject):
    runs = read_tsvs(paper_subject, "*oneback*_events.tsv")
    for events in runs:
        assert list(events.onset) == [7.5 * block for block in range(45)]
        assert list(events.index[events.trial_type == "fixation"]) == [0, 11, 22, 33, 44]
        assert events.trial_type.value_counts().drop("fixation").to_dict() == dict.fromkeys(DESIGN.conditions, 2)
    assert len({tuple(events.trial_type) for events in runs}) == 16


def test_familiar_action_pairs_are_rated_highest_and_gaze_covers_the_runs(paper_subject):
    ratings = pd.concat(read_tsvs(paper_subject, "*action*run*_events.tsv")).groupby("trial_type").rating.mean()
    assert set(ratings.dropna().index) == set(DESIGN.pairs)
    assert set(ratings[ratings > 2].index) == {"bottle_glass", "saw_plank"}
    seen_s = read_tsvs(paper_subject, "*_fixations.tsv")[0].groupby(["session", "task", "run"]).duration.sum()
    assert len(seen_s) == 26
    assert seen_s.between(300, 337.5).all()


@pytest.mark.parametrize(
    ("task", "roi", "pair", "weights"),
    [
        ("oneback", "pLOC", "saw_plank", (0.5, 0.5)),
        ("action", "aLOC", "saw_plank", (1, 0)),
        ("action", "LOC", "plank_saw", (0.66, 0.28)),
        ("action", "IPS", "saw_plank", (1, 1)),
    ],
)
def test_rules_differ_by_task_region_and_type_of_pair(paper_subject, task, roi, pair, weights):
    planted = true_amplitudes(paper_subject, "01", task).within(true_mask(paper_subject, "01", roi))
    *singles, both = planted.select([*DESIGN.pairs[pair], pair]).values[0]
    np.testing.assert_allclose(both, np.dot(weights, np.sort(singles, axis=0)[::-1]), rtol=1e-6)
    truth = json.loads((paper_subject / "truth.json").read_text())
    rows = pd.DataFrame(truth["weights"]).set_index(["task", "roi", "pair_type"])
    assert tuple(rows.loc[task, roi, DESIGN.type_of(pair)][["max_weight", "min_weight", "exact"]]) == (*weights, True)
    assert truth["max_weight"] is None


def test_the_truth_of_a_rule_in_the_nodes_is_what_the_voxels_show(tmp_path):
    truth = json.loads((tiny_dataset(tmp_path, runs=2, rule="max", level="nodes") / "truth.json").read_text())
    weights = pd.DataFrame(truth["weights"]).query("pair_type == 'all'")
    assert not weights.exact.any()
    assert weights.min_weight.between(0.05, 0.6).all()


def test_pure_noise_has_no_true_weights_and_numpy_numbers_are_numbers(tmp_path):
    dataset = tiny_dataset(tmp_path, runs=np.int64(2), reliability=np.float32(0), seed=np.int64(3))
    truth = json.loads((dataset / "truth.json").read_text())
    assert (truth["reliability"], truth["seed"], truth["max_weight"]) == (0, 3, None)
    assert not true_amplitudes(dataset, "01", "oneback").values.any()


def test_bold_is_the_amplitudes_through_the_hrf_with_drift_and_motion(tmp_path):
    dataset = tiny_dataset(tmp_path, runs=2, reliability=1)
    (events,), (motion,) = (read_tsvs(dataset, f"*ses-1_task-oneback*_{name}.tsv") for name in ("events", "timeseries"))
    planted = true_amplitudes(dataset, "01", "oneback")
    series = nib.load(next(dataset.rglob("*ses-1_task-oneback*preproc_bold.nii.gz"))).get_fdata()[planted.mask].T
    series *= 100 / series.mean()

    def step_response(onsets):
        since = 1.5 + 3 * np.arange(113)[:, None] - onsets.to_numpy()
        return ((gamma.cdf(since, 6) - gamma.cdf(since, 16) / 6) * 6 / 5).sum(axis=1)

    onsets = [events.onset[events.trial_type == name] for name in planted.conditions]
    responses = np.column_stack([step_response(starts) - step_response(starts + 7.5) for starts in onsets])
    drifts = np.cos(np.pi / 113 * np.outer(np.arange(113) + 0.5, np.arange(6)))

    def error(*nuisance):
        betas = np.linalg.lstsq(np.hstack([responses, *nuisance]), series)[0][:20]
        return np.abs(betas - planted.values[0]).max() / planted.values.max()

    assert error(drifts, motion.iloc[:, :6]) < 0.02
    assert error(drifts) > 0.1
    assert error(drifts[:, :1], motion.iloc[:, :6]) > 0.1


def test_noise_is_correlated_in_time_and_space(tmp_path):
    dataset = tiny_dataset(tmp_path, runs=2, reliability=0.01)
    volumes = nib.load(next(dataset.rglob("*oneback*preproc_bold.nii.gz"))).get_fdata()
    volumes[~volumes.any(axis=-1)] = np.nan
    scores = (volumes - volumes.mean(axis=-1, keepdims=True)) / volumes.std(axis=-1, keepdims=True)
    assert np.nanmean(scores[..., 1:] * scores[..., :-1]) == pytest.approx(0.3, abs=0.04)
    assert np.nanmean(scores[1:] * scores[:-1]) == pytest.approx(0.23, abs=0.04)


@pytest.mark.parametrize("voxel_mm", [2, 3.5, 5])
def test_regions_are_apart_bilateral_and_inside_their_search_regions(voxel_mm):
    grid = HeadGrid(voxel_mm, whole_head=False)
    sizes = {name: round(1.15 * area.volume_mm3 / voxel_mm**3) for name, area in AREAS.items()}
    masks = place_regions(sizes, areas_for(list(AREAS)), grid, np.random.default_rng(0))
    assert sum(masks.values()).max() == 1
    for name, mask in masks.items():
        assert mask.sum() == sizes[name]
        assert in_search_region(AREAS[name].within, grid.coordinates_mm[mask]).all()
        assert 0.3 < (grid.coordinates_mm[mask][:, 0] > 0).mean() < 0.7


def test_the_papers_grid_is_spms():
    assert HeadGrid(2, whole_head=True).space.shape == (79, 95, 68)


def test_the_bytes_depend_on_the_seed_alone(tmp_path):
    first, again, other = (
        contents(tiny_dataset(tmp_path / f"{seed}-{n_jobs}", runs=2, seed=seed, n_jobs=n_jobs))
        for seed, n_jobs in [(0, 1), (0, 2), (1, 1)]
    )
    assert first == again
    assert not any(
        first[path] == other[path]
        for path in first
        if path.name.endswith(("bold.nii.gz", ".tsv")) and "sub" in path.name
    )


def test_workers_write_the_same_bytes_and_count_every_run(tmp_path, monkeypatch):
    monkeypatch.setattr("mvpa_pairs.io.simulated_bids._RUNS_WORTH_WORKERS", 1)
    counts = []
    alone, shared = (
        tiny_dataset(tmp_path / str(n), subjects=2, runs=2, n_jobs=n, progress=lambda *count: counts.append(count))
        for n in (1, 2)
    )
    assert contents(alone) == contents(shared)
    assert counts[-1] == max(counts) == (counts[0][1], counts[0][1])


def test_a_subject_does_not_depend_on_the_others(tmp_path):
    alone, among = (tiny_dataset(tmp_path / str(count), runs=2, subjects=count) for count in (1, 2))
    assert contents(alone / "sub-01") == contents(among / "sub-01")
    assert not np.array_equal(*(mask_array(true_mask(among, subject, "LOC")) for subject in ("01", "02")))


def test_nothing_of_an_earlier_simulation_stays_but_results_do(tmp_path):
    tiny_dataset(tmp_path / "used", runs=2, subjects=2, tasks=["action"])
    results = tmp_path / "used/derivatives/mvpa-pairs/report.html"
    results.parent.mkdir()
    results.write_text("mine")
    tiny_dataset(tmp_path / "used", runs=2)
    assert results.read_text() == "mine"
    results.unlink()
    assert contents(tmp_path / "used") == contents(tiny_dataset(tmp_path / "fresh", runs=2))


def test_an_interrupted_simulation_has_no_config(tmp_path):
    def interrupt(done, total):
        assert (done, total) == (1, 4)
        raise KeyboardInterrupt

    tiny_dataset(tmp_path, runs=2)
    with pytest.raises(KeyboardInterrupt):
        tiny_dataset(tmp_path, runs=2, seed=1, progress=interrupt)
    assert not (tmp_path / "study.toml").exists()


def test_nothing_behind_a_link_is_removed(tmp_path):
    dataset = tiny_dataset(tmp_path / "dataset", runs=2)
    (dataset / "derivatives").rename(tmp_path / "elsewhere")
    (dataset / "derivatives").symlink_to(tmp_path / "elsewhere")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="A link leads elsewhere"):
        tiny_dataset(dataset, runs=2, seed=1)
    assert contents(tmp_path) == before


def test_somebody_elses_folder_is_refused(tmp_path):
    (tmp_path / "sub-01").mkdir()
    with pytest.raises(InputError, match="not empty"):
        tiny_dataset(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["sub-01"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rule": "max", "weights": (0.7, 0.3)}, "Weights are given"),
        ({"weights": [0.7]}, "Give two"),
        ({"rule": {"LOC": "max"}}, "No rule is given for region"),
        ({"rule": {"LOC": "max", "oneback": "sum"}}, "Nest the mappings"),
        ({"rule": {"action": "max", "other": "sum"}}, "Unknown key of a rule"),
        ({"tasks": ["1back"]}, "Did you mean 'oneback'"),
        ({"tasks": []}, "No task"),
        ({"subjects": 0}, "subjects is 0"),
        ({"runs": 501}, "from 2 to 500"),
        ({"runs": 3, "separate_runs": True}, "from 4"),
        ({"reliability": float("nan")}, "reliability is nan"),
        ({"voxel_mm": 0.1}, "voxel_mm"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"match": "results"}, "sets subjects, runs, tasks itself"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        tiny_dataset(tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()
