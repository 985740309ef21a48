from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from mvpa_pairs.combination.corrected.rule_fit import fit_rule
from mvpa_pairs.combination.published.across_voxels import constituent_maps, regress_across_voxels, weights_by_part
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.simulate.voxels import simulate_patterns

PERSON = PairDesign({"person": ("face", "body")})
NAMES = ["face", "body", "person"]
TERMS = ["first_weight", "second_weight", "r2", "first_weight_corrected", "second_weight_corrected"]
PUBLISHED, CORRECTED = TERMS[:2], TERMS[3:]


def measured(n_runs=8, n_voxels=3000, noise=2.0, shared=0.0, signal=1.0, seed=0):
    """values[run, (face, body, person), voxel], where a person is .7 of a face and .4 of a body."""
    rng = np.random.default_rng(seed)
    face, body = signal * rng.normal(0.5, 1, (2, n_voxels))
    of_runs = shared * rng.normal(size=(n_runs, 1, n_voxels))
    return np.array([face, body, 0.7 * face + 0.4 * body]) + noise * rng.normal(size=(n_runs, 3, n_voxels)) + of_runs


def fit(values):
    return regress_across_voxels(Patterns(values, NAMES), PERSON).set_index("pair").loc["person"]


@pytest.mark.parametrize(
    ("roi", "n_subjects", "expected"),
    [("FFA", 13, [0.739, 0.405]), ("FBA", 11, [0.406, 0.704]), ("EBA", 15, [0.134, 0.893])],
)
def test_kliger_and_yovels_weights(real_data, roi, n_subjects, expected):
    (path,) = (real_data / "kliger_yovel").glob("*.csv")
    voxels = pd.read_csv(path).query("ROI == @roi and hemi == 'Right'")
    fits = pd.DataFrame(fit(own[[f"{n}_PSC" for n in NAMES]].to_numpy().T[None]) for _, own in voxels.groupby("subj"))
    assert len(fits) == n_subjects
    assert fits[PUBLISHED].mean().round(3).tolist() == expected
    assert fits[CORRECTED].isna().all(axis=None)


def test_the_published_fit_equals_statsmodels():
    values = measured(n_voxels=30)
    face, body, person = values.mean(axis=0)
    expected = sm.OLS(person, np.column_stack([face, body])).fit()
    np.testing.assert_allclose(fit(values)[TERMS[:3]], [*expected.params, expected.rsquared])


def test_the_corrected_fit_equals_two_stage_least_squares_on_every_two_runs():
    values = measured(n_runs=4, n_voxels=200, noise=0.5)
    instruments, observed = (np.hstack([values[two[side]] for two in permutations(range(4), 2)]) for side in (0, 1))
    predicted = sm.OLS(observed[:2].T, instruments[:2].T).fit().fittedvalues
    np.testing.assert_allclose(fit(values)[CORRECTED], sm.OLS(observed[2], predicted).fit().params)


@pytest.mark.parametrize("layout", ["together", "apart", "aborted"])
@pytest.mark.parametrize("shared", [0, 3])
def test_the_correction_removes_the_bias_of_noise_shared_or_not(shared, layout):
    values = measured(n_runs=8, n_voxels=100_000, shared=shared)
    if layout == "apart":
        values[:4, 2] = values[4:, :2] = np.nan
    if layout == "aborted":
        values[0, 1:] = values[1, 0] = np.nan
    weights = fit(values)
    np.testing.assert_allclose(weights[CORRECTED], [0.7, 0.4], atol=0.04)
    assert weights["first_weight"] < 0.62


@pytest.mark.parametrize("n_runs", [2, 3, 16])
def test_smooth_noise_alone_gives_no_corrected_weights(n_runs):
    studies = (simulate_patterns(n_runs=n_runs, n_voxels=81, reliability=0, seed=seed) for seed in range(10))
    fits = pd.concat(regress_across_voxels(patterns, paper_design()) for patterns in studies)
    assert fits["first_weight_corrected"].notna().mean() < 0.02


def test_singles_that_differ_only_by_noise_give_no_corrected_weights():
    common = np.random.default_rng(1).normal(0, 3, 3000)
    assert fit(measured(signal=0) + common)[CORRECTED].isna().all()


@pytest.mark.filterwarnings("error")
def test_noiseless_collinear_and_tiny_regions():
    exact = measured(n_runs=4, n_voxels=10, noise=0)
    np.testing.assert_allclose(fit(exact), [0.7, 0.4, 1, 0.7, 0.4])
    assert fit(exact[:, [0, 0, 2]]).isna().all()
    assert fit(exact * 0).isna().all()
    assert fit(exact[:, :, :2]).isna().all()


def test_a_map_holds_the_fit_of_each_sphere():
    patterns = simulate_patterns(PERSON, n_voxels=60, reliability=0.9, smoothness_mm=0)
    maps = constituent_maps(patterns, PERSON, Spheres(patterns.mask_img, 3))
    assert maps["person", "first_weight_corrected"].notna().mean() > 0
    for sphere, centre in enumerate(patterns.coordinates_mm):
        inside = np.linalg.norm(patterns.coordinates_mm - centre, axis=1) <= 3
        expected = regress_across_voxels(patterns.within(inside), PERSON)[TERMS].iloc[0]
        found = maps["person"].iloc[sphere]
        np.testing.assert_allclose(found[TERMS[:3]], expected[TERMS[:3]])
        if found.notna().all() and expected.notna().all():
            np.testing.assert_allclose(found[CORRECTED], expected[CORRECTED], atol=1e-3)


def test_the_corrected_weights_are_those_of_the_rule():
    patterns = Patterns(measured(n_runs=12, n_voxels=300), NAMES)
    rule = fit_rule([patterns], PERSON).terms.value[["object_weight:face", "object_weight:body"]]
    np.testing.assert_allclose(regress_across_voxels(patterns, PERSON)[CORRECTED].iloc[0], rule)


def test_no_pairs_and_the_wrong_spheres():
    patterns = simulate_patterns(PERSON, n_voxels=20)
    with pytest.raises(NotEstimable, match="no pairs"):
        regress_across_voxels(patterns, PairDesign())
    with pytest.raises(InputError, match="spheres"):
        constituent_maps(patterns.within(np.arange(20) < 9), PERSON, Spheres(patterns.mask_img, 3))


def test_three_parts_equal_statsmodels_and_are_named_by_what_they_belong_to():
    design = PairDesign({"desk": ["cup", "book", "clock"], "cued": {"attended": "clock", "ignored": "cup"}})
    rng = np.random.default_rng(0)
    singles = rng.normal(0.5, 1, (3, 300))
    truth = np.vstack([singles, [0.6, 0.3, 0.1] @ singles, [0.2, 0, 0.8] @ singles])
    values = truth + 0.5 * rng.normal(size=(4, 5, 300))
    fits = regress_across_voxels(Patterns(values, ["cup", "book", "clock", "desk", "cued"]), design)
    parts = weights_by_part(fits.assign(roi="LOC"), design).set_index("pair")

    means = values.mean(axis=0)
    instruments, observed = (np.hstack([values[two[side]] for two in permutations(range(4), 2)]) for side in (0, 1))
    predicted = sm.OLS(observed[:3].T, instruments[:3].T).fit().fittedvalues
    assert parts.loc["desk", "object"].tolist() == ["cup", "book", "clock"]
    np.testing.assert_allclose(parts.loc["desk", "weight"], sm.OLS(means[3], means[:3].T).fit().params)
    np.testing.assert_allclose(parts.loc["desk", "weight_corrected"], sm.OLS(observed[3], predicted).fit().params)
    by_role = parts.loc["cued"].set_index("role")["weight_corrected"].to_dict()
    assert by_role == pytest.approx({"attended": 0.8, "ignored": 0.2}, abs=0.05)
    assert set(parts["roi"]) == {"LOC"}
