"""The order, the delay and the duration that a simulated study is given."""

import numpy as np
import pytest

import mvpa_pairs as mp
from mvpa_pairs.cli import main
from mvpa_pairs.io.simulated_bids import true_amplitudes
from tests.simulate.studies import analyse, largest_beta_error, quick_config, read_tsvs, tiny_dataset

DESIGN = mp.PairDesign({"ab": ("a", "b"), "ac": ("a", "c"), "bc": ("b", "c")})
SMALL = {"design": DESIGN, "runs": 3, "voxel_mm": 5, "reliability": 1}


def orders_in(dataset, task="oneback"):
    runs = read_tsvs(dataset / "sub-01", f"*{task}*_events.tsv")
    return [events.trial_type[events.trial_type != "fixation"].tolist() for events in runs]


def test_the_command_takes_a_design_and_an_order(tmp_path):
    (config := tmp_path / "own.toml").write_text('[input]\ntask = "t"\n[pairs]\nab = ["a", "b"]\nac = ["a", "c"]')
    options = ["--subjects", "1", "--runs", "3", "--voxel-mm", "5", "--n-jobs", "1", "--order", "reversed"]
    assert main(["simulate", str(tmp_path / "data"), "--config", str(config), *options]) == 0
    first, second, third = orders_in(tmp_path / "data")
    assert first == second[::-1] == third != second and set(first) == {"a", "b", "c", "ab", "ac"}


def test_a_late_response_in_a_fast_rotated_order_is_recovered_only_with_its_delay(tmp_path):
    dataset = tiny_dataset(tmp_path / "data", order="rotated", block_s=2.5, delay_s=1, **SMALL)
    first, second, _ = orders_in(dataset)
    assert second == first[1:] + first[:1] and len(first) == 120
    config = quick_config(dataset) | {"recovery": {"rois": []}}
    config["rois"] = {"LOC": {"mask": str(next(dataset.rglob("*desc-LOC_mask.nii.gz")))}}
    del config["localizer"]
    assert largest_beta_error(dataset, analyse(dataset, tmp_path / "out", config), "01") < 0.02
    config["glm"]["response"] = "canonical"
    assert largest_beta_error(dataset, analyse(dataset, tmp_path / "out", config), "01") > 0.1


def test_a_longer_response_to_pairs_raises_their_betas_and_shows_in_the_response_times(tmp_path):
    dataset = tiny_dataset(tmp_path / "data", block_s=1, pair_duration=1.25, **SMALL)
    betas = analyse(dataset, tmp_path / "out", quick_config(dataset) | {"recovery": {"rois": []}})
    betas = betas.patterns("01", "oneback", "LOC").select(["a", "ab"])
    planted = true_amplitudes(dataset, "01", "oneback").within(betas.mask_img).select(["a", "ab"]).values[0]
    assert betas.mean_over_runs().sum(axis=1) / planted.sum(axis=1) == pytest.approx([1, 1.25], abs=0.04)
    assert np.divide(*map(betas.scan.response_times.get, ["ab", "a"])) == pytest.approx(1.25)


@pytest.mark.parametrize("wrong", [{"order": "latin"}, {"block_s": 0}, {"delay_s": 1000}, {"pair_duration": "long"}])
def test_bad_input(tmp_path, wrong):
    with pytest.raises(mp.InputError, match=next(iter(wrong))):
        mp.simulate_dataset(tmp_path, **wrong)
