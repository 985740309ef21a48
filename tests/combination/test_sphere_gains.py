from functools import partial
from itertools import combinations

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from analyses.real_noise import study
from mvpa_pairs.space.images import values_in

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SIX = mp.PairDesign({a + b: (a, b) for a, b in combinations("abcd", 2)})
ONE = mp.PairDesign({"ab": ("a", "b")})
SHAPE = (12, 4, 4)
GRID = nib.Nifti1Image(np.ones(SHAPE, np.uint8), np.diag([2, 2, 2, 1]))
SUMS = np.indices(SHAPE)[0].ravel() < 6


def two_regions(design, n_subjects=6, n_runs=4, other=np.mean, noise=0.5):
    """One half of the box sums, and the other follows the `other` rule."""
    rng, subjects = np.random.default_rng(0), []
    for _ in range(n_subjects):
        response = {name: rng.gamma(2, 1, len(SUMS)) for name in design.single_names}
        for pair, singles in design.pairs.items():
            parts = [response[single] for single in singles]
            response[pair] = np.where(SUMS, np.sum(parts, axis=0), other(parts, axis=0))
        values = list(response.values()) + rng.normal(0, noise, (n_runs, len(response), len(SUMS)))
        subjects.append(mp.Patterns(values, response, GRID))
    return subjects


@pytest.mark.parametrize(("design", "other"), [(SIX, np.mean), (SIX, np.max), (ONE, np.mean)])
def test_each_region_reads_its_own_gain(design, other):
    gain, low, high = (each.get_fdata() for each in mp.gain_map(two_regions(design, other=other), design, 4))
    assert [gain[:4].mean(), gain[8:].mean()] == pytest.approx([2, 1], abs=0.05)
    assert np.mean([(low[:4] <= 2) & (high[:4] >= 2), (low[8:] <= 1) & (high[8:] >= 1)]) > 0.8
    assert low[:4].min() > 1.5 > high[8:].max()


def test_the_corrected_maps_find_each_region_and_no_sphere_without_signal():
    subjects = two_regions(SIX, n_subjects=8, noise=0.2)
    silent = np.indices(SHAPE)[2].ravel() >= 2
    rng = np.random.default_rng(1)
    for patterns in subjects:
        patterns.values[..., silent] = rng.normal(0, 0.2, (*patterns.values.shape[:2], silent.sum()))
    above, below = (each.get_fdata() < 0.05 for each in mp.gain_p_maps(subjects, SIX, 2))
    assert above[:5, :, :2].mean() > 0.9 and not above[7:].any()
    assert below[7:, :, :2].mean() > 0.9 and not below[:5].any()
    assert not (above | below)[..., 3].any()


def test_a_gain_that_is_a_lower_bound_is_not_tested_against_a_sum():
    design = mp.PairDesign(SIX.to_dict()["pairs"], {name: (name, "centre") for name in "abcd"})
    above, below = (each.get_fdata() for each in mp.gain_p_maps(two_regions(SIX), design, 4))
    assert (above[:4] < 0.05).all() and np.isnan(below).all()


def test_a_sum_and_an_average_are_told_apart_in_real_noise(real_data):
    sums, averages = (study(mp.paper_design(), rule, 0.6, placed=True) for rule in ("sum", "average"))
    x = sums[0].coordinates_mm[:, 0]
    subjects = [
        mp.Patterns(np.where(x < 0, first.values, second.values), first.conditions, first.mask_img)
        for first, second in zip(sums, averages, strict=True)
    ]
    _, low, high = map(partial(values_in, sums[0].space), mp.gain_map(subjects, mp.paper_design(), 8))
    assert np.mean(low[x < -8] > 1) > 0.75 and np.mean(high[x > 8] < 2) > 0.75


def test_only_voxels_that_half_of_the_subjects_have_and_that_respond_get_a_gain():
    subjects = two_regions(SIX)
    subjects[:4] = [patterns.within(SUMS) for patterns in subjects[:4]]
    assert list(np.isfinite(mp.gain_map(subjects, SIX, 4).gain.get_fdata()).ravel()) == list(SUMS)
    assert np.isfinite(mp.gain_map(two_regions(SIX, noise=100), SIX, 4).gain.get_fdata()).mean() < 0.05


def test_too_few_subjects_or_runs():
    with pytest.raises(mp.NotEstimable, match="two subjects"):
        mp.gain_map(two_regions(SIX, n_subjects=1), SIX)
    with pytest.raises(mp.NotEstimable, match="3 runs"):
        mp.gain_map(two_regions(SIX, n_runs=2), SIX)


def test_a_study_saves_the_map_and_the_rule_that_the_functions_give(tmp_path):
    subjects, rows = two_regions(SIX, n_subjects=5), []
    for subject, patterns in enumerate(subjects):
        for run, condition in np.ndindex(patterns.values.shape[:2]):
            name = f"{subject}_{run}_{condition}.nii"
            patterns.to_image(patterns.values[run, condition]).to_filename(tmp_path / name)
            rows.append((f"s{subject}", run + 1, patterns.conditions[condition], name))
    pd.DataFrame(rows, columns=["subject", "run", "condition", "path"]).to_csv(tmp_path / "betas.csv", index=False)
    GRID.to_filename(tmp_path / "box.nii")
    config = {
        "input": {"images": "betas.csv", "space": "template"},
        "pairs": SIX.to_dict()["pairs"],
        "rois": {"box": {"mask": str(tmp_path / "box.nii")}},
        "searchlight": {"rois": ["box"], "radius_mm": 4},
        "decoding": {"splits": 2},
    }
    outcome = mp.run_study(tmp_path, tmp_path / "out", config, n_jobs=1)
    results = mp.load_results(tmp_path / "out")
    saved = results.tables["files"].query("kind.str.startswith('group_gain')")
    for row, expected in zip(saved.itertuples(), mp.gain_map(subjects, SIX, 4), strict=True):
        assert results.image(row).get_fdata() == pytest.approx(expected.get_fdata(), abs=1e-3, nan_ok=True)
    saved = results.tables["files"].query("kind in ['group_above_average_p_fwe', 'group_below_sum_p_fwe']")
    for row, expected in zip(saved.itertuples(), mp.gain_p_maps(subjects, SIX, 4), strict=True):
        assert results.image(row).get_fdata() == pytest.approx(expected.get_fdata())
    peaks = results.tables["map_clusters"].set_index("measure").loc[["gain above average", "gain below sum"]]
    assert peaks.value.iloc[0] > 1.5 > peaks.value.iloc[1]
    assert peaks.x_mm.iloc[0] < 12 <= peaks.x_mm.iloc[1]
    supplement = (tmp_path / "out" / "supplement.md").read_text(encoding="utf-8")
    assert f"gain below sum had 1 cluster ({peaks.n_voxels.iloc[1]:.0f} of 192 spheres" in supplement
    assert "The gain in every sphere" in outcome.report.read_text(encoding="utf-8")

    fit, rule = mp.fit_rule(subjects, SIX), results.tables["rule"].set_index("term")
    numbers = ["value", "ci_low", "ci_high"]
    pd.testing.assert_frame_equal(rule[numbers], fit.terms[numbers], atol=1e-3)
    assert list(results.tables["verdict"].verdict) == [fit.verdict]
    tested = results.tables["stats"].set_index("effect").loc["gain against 1"]
    assert tested.ci_high - tested.ci_low == pytest.approx(rule.ci_high["gain"] - rule.ci_low["gain"], abs=1e-4)


def test_a_sum_whose_pairs_were_logged_as_longer_is_not_found_below_a_sum():
    subjects = two_regions(SIX, n_subjects=8, other=np.sum)
    for each in subjects:
        each.values[:, each.index(SIX.pairs)] /= 1.25
    assert np.nanmin(mp.gain_p_maps(subjects, SIX)[1].get_fdata()) < 0.05
    for each in subjects:
        each.scan = mp.Scan(durations={name: 1.25 if name in SIX.pairs else 1 for name in each.conditions})
    assert np.nanmin(mp.gain_p_maps(subjects, SIX)[1].get_fdata()) > 0.05
