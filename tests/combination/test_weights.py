from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analyses.independent_voxels import TUNINGS, IndependentRoi
from mvpa_pairs.combination.corrected.rule_fit import fit_rule
from mvpa_pairs.combination.corrected.subject_weights import estimate_weights, estimate_weights_by_type
from mvpa_pairs.combination.rules import WeightedRule
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError
from mvpa_pairs.facespace.models import MODELS
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.simulate.voxels import SimulatedRoi, simulate_patterns

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

PAPER = paper_design()
THREE = PairDesign({a + b: (a, b) for a, b in combinations("abc", 2)})
POINTS = np.array([(0.5, 0.5), (1, 1), (1, 0), (0.66, 0.28)])
WEIGHTED = WeightedRule(0.66, 0.28)
WEIGHTS = ["max_weight", "min_weight"]
NUMBERS = ["value", "ci_low", "ci_high"]


def errors_and_half_widths(rois):
    """Each [roi, rule, max | min | position bias | offset]."""
    terms = [*WEIGHTS, "position_bias", "offset"]
    tables = [[estimate_weights(roi.patterns(WeightedRule(*point)), PAPER) for point in POINTS] for roi in rois]
    values, _, high = np.moveaxis([[table.loc[terms, NUMBERS] for table in row] for row in tables], -1, 0)
    return values - np.pad(POINTS, ((0, 0), (0, 2))), high - values


def weights_of(patterns, design=PAPER):
    return estimate_weights(patterns, design).loc[WEIGHTS, "value"].to_numpy()


def assert_cannot_tell(table, reason):
    assert table[NUMBERS].isna().all(axis=None)
    assert table.reason.str.contains(reason).all()


def test_values_worked_out_on_paper():
    # Singles a, b, c are 4, 2, 0 and 0, 1, 3. Each pair is 1 + .75 max + .25 min.
    conditions = {"a": [4, 0], "b": [2, 1], "c": [0, 3], "ab": [4.5, 1.75], "ac": [4, 3.25], "bc": [2.5, 3.5]}
    table = estimate_weights(Patterns([list(conditions.values())] * 4, conditions), THREE)
    expected = {"max_weight": 0.75, "min_weight": 0.25, "offset": 1}
    expected |= {"relative_offset": 1 / np.sqrt(5), "pair_to_single_ratio": 1.95}
    for column in NUMBERS:
        assert table[column].to_dict() == pytest.approx(expected, abs=1e-5)
    assert set(table.reason) == {""}


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize(("reliability", "tolerance"), [(0.8, 0.05), (0.5, 0.08)])
def test_each_rule_comes_back_from_noisy_singles(tuning, reliability, tolerance):
    rois = [IndependentRoi(PAPER, tuning, n_runs=12, reliability=reliability, seed=seed) for seed in range(2)]
    errors, half_widths = errors_and_half_widths(rois)
    assert abs(errors.mean(axis=0)[:, :2]).max() < tolerance
    assert reliability < 0.8 or half_widths[..., :2].max() < 0.15


def test_intervals_cover_the_truth_under_smooth_noise_and_are_not_needlessly_wide():
    rois = [
        IndependentRoi(PAPER, tuning, n_voxels=200, n_runs=6, seed=seed) for seed, tuning in enumerate([*TUNINGS] * 15)
    ]
    errors, half_widths = errors_and_half_widths(rois)
    assert (abs(errors) <= half_widths).mean(axis=0).min() >= 0.9
    assert (abs(errors) <= half_widths / 3).mean() < 0.8


def test_heavy_tailed_noise_does_not_bias_a_max():
    roi = IndependentRoi(PAPER, reliability=0.6)
    roi.noise *= np.sqrt(2 / np.random.default_rng(1).chisquare(4, roi.noise.shape))
    assert weights_of(roi.patterns(np.maximum)) == pytest.approx([1, 0], abs=0.08)


def test_an_roi_of_mostly_silent_or_constant_voxels():
    roi = IndependentRoi(PAPER, "skewed", reliability=0.85, n_voxels=4_000)
    roi.singles[:, 800:] = 0
    roi.noise[..., 3_000:] = 0
    assert weights_of(roi.patterns(np.maximum)) == pytest.approx([1, 0], abs=0.06)


@pytest.mark.parametrize(("model", "level"), list(product(MODELS, ["voxels", "nodes"])))
def test_noiseless_data_give_the_least_squares_fit(model, level):
    roi = SimulatedRoi(model=model, n_runs=4, n_voxels=100, reliability=1)
    patterns = roi.patterns("max", level)
    response = dict(zip(patterns.conditions, patterns.mean_over_runs(), strict=True))
    columns = []
    for pair in PAPER.pairs:
        above, below = PAPER.parts(pair)
        a, b = response[above.single], response[below.single]
        objects = [((above.object == name) - (below.object == name)) * (a - b) for name in PAPER.object_names]
        columns.append([np.maximum(a, b), np.minimum(a, b), (a - b) / 2, *objects, response[pair]])
    centred = np.hstack(columns - np.mean(columns, axis=0)).T
    untyped = PairDesign(PAPER.pairs, PAPER.singles)
    values = fit_rule([patterns], untyped, noise_free=True).terms.value[[*WEIGHTS, "position_bias"]]
    assert list(values) == pytest.approx(np.linalg.lstsq(centred[:, :-1], centred[:, -1], 1e-6)[0][:3], abs=1e-4)


def test_a_linear_rule_that_favours_one_position_reads_as_an_average_with_a_bias():
    patterns = IndependentRoi(PAPER, "skewed", second_gain=1.5).patterns(lambda above, below: 0.3 * above + 0.7 * below)
    values = estimate_weights(patterns, PAPER).value
    assert list(values[[*WEIGHTS, "position_bias"]]) == pytest.approx([0.5, 0.5, -0.4], abs=0.03)


def test_a_constant_goes_to_the_offset():
    values = estimate_weights(IndependentRoi(PAPER).patterns(lambda a, b: (a + b) / 2 + 0.45), PAPER).value
    assert list(values[[*WEIGHTS, "offset", "pair_to_single_ratio"]]) == pytest.approx([0.5, 0.5, 0.45, 1.45], abs=0.04)


def test_each_type_of_pair_has_its_own_rule_even_with_two_pairs():
    rule = {"familiar_action": (0.85, 0.1), "other": "weighted"}
    table = estimate_weights_by_type(simulate_patterns(rule=rule, n_voxels=2_000, smoothness_mm=0), PAPER)
    values = table.set_index(["pair_type", "term"]).value.unstack()[WEIGHTS]
    assert list(table.pair_type.unique()) == ["all", "familiar_action", "other"]
    assert list(values.loc["familiar_action"]) == pytest.approx([0.85, 0.1], abs=0.06)
    assert list(values.loc["other"]) == pytest.approx([0.66, 0.28], abs=0.03)


def separate_runs(shown):
    shown[::2] = np.isin(PAPER.conditions, PAPER.single_names)
    shown[1::2] = ~shown[0]


def aborted_run(shown):
    shown[3, 7:] = False


def random_halves(shown):
    shown[:] = np.random.default_rng(0).permuted(np.repeat(np.arange(16)[:, None] % 4 > 0, 20, axis=1), axis=0)


@pytest.mark.parametrize("hide", [separate_runs, aborted_run, random_halves])
def test_runs_may_hold_different_conditions(hide):
    shown = np.ones((16, 20), bool)
    hide(shown)
    patterns = simulate_patterns(rule="sum", shown=shown, n_voxels=2_000, smoothness_mm=0)
    assert weights_of(patterns) == pytest.approx([1, 1], abs=0.06)


@pytest.mark.parametrize(
    ("design", "n_runs"),
    [
        (THREE, 4),
        (PairDesign({f"p{i}": (f"s{i}", f"s{(i + 1) % 40}") for i in range(40)}), 5),
        (PairDesign({**THREE.pairs, "aa": ("a", "a")}), 11),
    ],
)
def test_designs_without_positions(design, n_runs):
    rois = [IndependentRoi(design, n_runs=n_runs, n_voxels=2_000, seed=seed) for seed in range(8)]
    values = pd.DataFrame([estimate_weights(roi.patterns(WEIGHTED), design).value for roi in rois])
    assert list(values[WEIGHTS].mean(skipna=False)) == pytest.approx([0.66, 0.28], abs=0.05)
    assert "position_bias" not in values


@given(seed=st.integers(0, 1_000), exponent=st.integers(-9, 9))
def test_scale_and_the_order_and_names_of_conditions_and_voxels_do_not_matter(seed, exponent):
    rng = np.random.default_rng(seed)
    patterns = IndependentRoi(THREE, n_voxels=150, n_runs=5, reliability=0.9, seed=seed).patterns(WEIGHTED)
    name = dict(zip(patterns.conditions, rng.permutation(list("uvwxyz")), strict=True))
    design = PairDesign({name[pair]: (name[a], name[b]) for pair, (a, b) in THREE.pairs.items()})
    order = rng.permutation(6)
    values = patterns.values[:, order][:, :, rng.permutation(150)] * 10.0**exponent
    changed = estimate_weights(Patterns(values, [name[patterns.conditions[i]] for i in order]), design)[NUMBERS]
    changed.loc["offset"] /= 10.0**exponent
    assert changed.notna().all(axis=None)
    pd.testing.assert_frame_equal(changed, estimate_weights(patterns, THREE)[NUMBERS], rtol=0, atol=1e-6)


def test_a_baseline_for_each_run_and_voxel_does_not_move_the_weights():
    patterns = IndependentRoi(PAPER, n_voxels=100).patterns(WEIGHTED)
    baseline = np.random.default_rng(0).normal(1_000, 100, (16, 1, 100))
    moved = Patterns(patterns.values + baseline, patterns.conditions)
    assert weights_of(moved) == pytest.approx(weights_of(patterns), abs=0.005)


@pytest.mark.parametrize(("n_voxels", "n_runs"), [(1, 4), (20, 4), (20, 16), (500, 16)])
def test_pure_noise_cannot_tell(n_voxels, n_runs):
    for seed in range(15):
        roi = IndependentRoi(PAPER, n_voxels=n_voxels, n_runs=n_runs, reliability=0, seed=seed)
        assert_cannot_tell(estimate_weights_by_type(roi.patterns(WEIGHTED), PAPER), "too weakly")


@pytest.mark.parametrize("constant", [0, 0.1])
def test_constant_data_cannot_tell(constant):
    patterns = Patterns(np.full((6, 6, 10), constant), THREE.conditions)
    assert_cannot_tell(estimate_weights(patterns, THREE), "too weakly")


def test_too_little_data_gives_its_reason():
    assert_cannot_tell(estimate_weights(simulate_patterns(n_runs=2), PAPER), "at least 3 runs .* only 2 sets")
    assert_cannot_tell(estimate_weights(simulate_patterns(reliability=0.02), PAPER), "too weakly")
    patterns = simulate_patterns(THREE)
    for pairs in ({}, {"ab": ("a", "b")}):
        assert_cannot_tell(estimate_weights(patterns, PairDesign(pairs)), "at least 2 pairs")
    lone = PairDesign(PAPER.pairs, PAPER.singles, pair_types={"lone": ["saw_glass"]})
    table = estimate_weights_by_type(simulate_patterns(lone), lone)
    assert_cannot_tell(table[table.pair_type == "lone"], "at least 2 pairs")
    assert table[table.pair_type == "all"].value.notna().all()


def test_pairs_that_cannot_separate_the_weights():
    design = PairDesign({"ab": ("a", "b"), "ba": ("b", "a")})
    patterns = IndependentRoi(design, n_voxels=300).patterns(WEIGHTED)
    assert_cannot_tell(estimate_weights(patterns, design), "cannot separate")


def test_where_one_single_is_in_every_pair_the_regression_across_voxels_gives_its_weight():
    design = PairDesign({a + "x": (a, "x") for a in "abc"})
    assert weights_of(IndependentRoi(design, n_runs=6).patterns(WEIGHTED), design) == pytest.approx(
        [0.66, 0.28], abs=0.04
    )


@pytest.mark.parametrize("reliability", [0.8, 1])
def test_a_position_that_always_wins_leaves_max_and_position_bias_confounded(reliability):
    roi = IndependentRoi(PAPER, n_voxels=500, reliability=reliability)
    roi.singles[np.char.endswith(PAPER.single_names, "below")] += 20
    assert_cannot_tell(estimate_weights(roi.patterns(WEIGHTED), PAPER), "separate the weights")


def test_no_ratio_to_singles_that_are_at_baseline():
    roi = IndependentRoi(PAPER, n_voxels=300)
    roi.singles -= 1.5
    table = estimate_weights(roi.patterns(WEIGHTED), PAPER)
    assert_cannot_tell(table.tail(1), "baseline")
    assert table.value[:-1].notna().all()


def test_bad_input():
    patterns = simulate_patterns(THREE, n_voxels=10)
    with pytest.raises(InputError, match="no condition 'bee'"):
        estimate_weights(patterns, PairDesign({"ab": ("a", "bee")}))
    with pytest.raises(InputError, match="not ndarray"):
        estimate_weights(patterns.values, THREE)
    with pytest.raises(InputError, match="not dict"):
        estimate_weights_by_type(patterns, THREE.pairs)
