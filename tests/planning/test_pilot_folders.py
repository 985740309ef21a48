"""A study that came as a table of voxels, as the pilot of a forecast and as the source of its recovery matrix."""

from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.planning import recovery
from tests.planning.test_forecasts import FOUR

SIZES = {"subjects": 6, "runs": 8, "n_simulated": 20}


def subjects_in(roi):
    settings = {"n_runs": 4, "n_voxels": {"small": 20, "=large": 40}[roi], "reliability": 0.9}
    return [mp.Patterns(mp.simulate_patterns(FOUR, seed=seed, **settings).values, FOUR.conditions) for seed in range(5)]


def analyse(folder, **sections):
    config = {"input": {"table": "voxels.csv"}, "pairs": FOUR.to_dict()["pairs"], "decoding": {"splits": 2}} | sections
    with patch.multiple(recovery, N_STUDIES=3, _POOL_SIZES=(5, 5)):
        mp.run_study(folder / "data", folder / "out", config, n_jobs=1, report=False)
    return mp.load_results(folder / "out").tables


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rows = [
        (subject, roi, run + 1, condition, f"v{voxel:02}", value)
        for roi in ("small", "=large")
        for subject, patterns in enumerate(subjects_in(roi))
        for run, responses in enumerate(patterns.values)
        for condition, pattern in zip(patterns.conditions, responses, strict=True)
        for voxel, value in enumerate(pattern.tolist())
    ]
    (folder := tmp_path_factory.mktemp("pilot")).joinpath("data").mkdir()
    table = pd.DataFrame(rows, columns=["subject", "roi", "run", "condition", "voxel", "value"])
    table.to_csv(folder / "data/voxels.csv", index=False)
    analyse(folder)
    return folder


def test_a_folder_gives_the_forecast_of_its_patterns(folder):
    from_folder, from_patterns = (
        mp.power(pilot=folder / "out", roi="=large", **SIZES),
        mp.power(FOUR, subjects_in("=large"), **SIZES),
    )
    pd.testing.assert_frame_equal(from_folder, from_patterns)
    assert from_folder.attrs["assumptions"].reliability == pytest.approx(from_patterns.attrs["assumptions"].reliability)
    with pytest.raises(mp.InputError, match="Did you mean 'small'"):
        mp.power(pilot=folder / "out", roi="smal", **SIZES)
    by_default = mp.power(pilot=folder / "out", **SIZES).attrs["assumptions"]
    assert by_default.n_voxels == {"small": 20, "=large": 40}[by_default.pilot.roi]


def test_the_recovery_matrix_is_for_the_largest_roi_or_those_that_are_named(folder):
    assert set(analyse(folder)["recovery"].roi) == {"=large"}
    tables = analyse(folder, recovery={"rois": ["small", "=lrage"]})
    assert set(tables["recovery"].roi) == {"small"}
    assert tables["notes"].query("step == 'recovery'").reason.item().endswith("Did you mean '=large'?")


def test_a_table_analysed_by_the_last_release_has_no_voxels_to_match():
    results = mp.load_results(Path(__file__).parents[1] / "io/format_1/results")
    first = results.tables["rois"].iloc[0]
    with pytest.raises(mp.InputError, match="Run the study again"):
        mp.power(pilot=results.folder, roi=first.roi, task=first.task)
