"""`simulate`, then `run`: the analysis finds what was planted."""

import json

import numpy as np
import pytest

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.simulated_bids import true_mask
from mvpa_pairs.space.images import mask_array
from tests.simulate.studies import analyse, largest_beta_error, quick_config, tiny_dataset

WEIGHTS = {"pLOC": (0.66, 0.28), "aLOC": (0.5, 0.5), "FFA": (1, 1), "PPA": (0, 1), "IPS": (1, 0)}
NO_PAIRS = {"pairs": {}, "factors": {}, "pair_types": {}}
SUBJECTS = ["01", "02", "03"]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    rules = {"pLOC": "weighted", "aLOC": "average", "FFA": "sum", "PPA": "min", "IPS": "max"}
    folder = tmp_path_factory.mktemp("noiseless")
    return tiny_dataset(folder, subjects=3, rule=rules, reliability=1, vary_timing=True)


@pytest.fixture(scope="module")
def results(dataset, tmp_path_factory):
    return analyse(dataset, tmp_path_factory.mktemp("results"))


def test_subjects_differ_in_tr_start_time_and_mask(dataset, results):
    sidecars = [json.loads(next(dataset.rglob(f"sub-{label}*preproc_bold.json")).read_text()) for label in SUBJECTS]
    assert [(sidecar["RepetitionTime"], sidecar["StartTime"]) for sidecar in sidecars] == [(3, 1.5), (2, 0), (2.5, 0.6)]
    assert len({next(dataset.rglob(f"sub-{label}*brain_mask.nii.gz")).read_bytes() for label in SUBJECTS}) == 3


@pytest.mark.parametrize("subject", SUBJECTS)
def test_betas_are_the_planted_amplitudes(dataset, results, subject):
    assert largest_beta_error(dataset, results, subject) < 0.01


def test_betas_are_wrong_when_the_start_time_is_ignored(dataset, tmp_path):
    config = quick_config(dataset) | NO_PAIRS
    config["input"]["start_time_s"] = 0.0
    config["rois"] = {"pLOC": config["rois"]["pLOC"]}
    with pytest.raises(InputError, match="is for every run"):
        analyse(dataset, tmp_path, config)
    errors = []
    for subject in SUBJECTS:
        alone = config | {"exclude": {"subjects": [other for other in SUBJECTS if other != subject]}}
        errors.append(largest_beta_error(dataset, analyse(dataset, tmp_path / subject, alone), subject, "pLOC"))
    assert errors[1] < 0.01 < 0.05 < min(errors[0], errors[2])


@pytest.mark.parametrize("roi", WEIGHTS)
def test_each_subjects_weights_come_back(results, roi):
    table = results.tables["weights_corrected"].query("roi == @roi and pair_type == 'all'")
    weights = table.pivot(index="subject", columns="term", values="value")[["max_weight", "min_weight"]]
    np.testing.assert_allclose(weights, [WEIGHTS[roi]] * 3, atol=0.05)


def test_localizers_find_the_true_regions(dataset, results):
    masks = results.tables["files"].query("kind == 'mask'")
    assert len(masks.drop_duplicates(["subject", "roi"])) == 18
    for row in masks.itertuples():
        found, true = mask_array(results.image(row)), mask_array(true_mask(dataset, row.subject, row.roi))
        assert 2 * (found & true).sum() / (found.sum() + true.sum()) >= 0.8


def test_results_are_labelled_simulated(results):
    assert results.simulated


def test_each_tasks_betas_have_the_stated_reliability(tmp_path):
    dataset = tiny_dataset(tmp_path / "data", runs=8, subjects=2, reliability=0.5, tasks=["oneback", "action"])
    config = quick_config(dataset) | NO_PAIRS
    measured = analyse(dataset, tmp_path / "results", config).tables["reliability"]
    np.testing.assert_allclose(measured.groupby("task").reliability.mean(), [0.5, 0.5], atol=0.05)
    assert measured.query("roi == 'LOC'").reliability.mean() == pytest.approx(0.5, abs=0.05)
