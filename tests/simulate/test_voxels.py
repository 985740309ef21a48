import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError
from mvpa_pairs.facespace.models import MODELS, Exemplar
from mvpa_pairs.simulate.noise import Noise
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.simulate.population import Tuning
from mvpa_pairs.simulate.smoothing import Smoother
from mvpa_pairs.simulate.truth import noiseless_weights
from mvpa_pairs.simulate.voxels import SimulatedRoi, simulate_patterns
from mvpa_pairs.space.volumes import VolumeSpace

DESIGN = paper_design()


def singles_and_pair(truth, pair, design=DESIGN):
    return [truth[design.conditions.index(name)] for name in (*design.pairs[pair], pair)]


def true_share(roi):
    """The definition of reliability, from the planted singles and the noisy ones."""
    noisy = roi.patterns().select(roi.design.single_names).mean_over_runs()
    true = roi.singles.var(axis=0).sum()
    return true / (true + (noisy - roi.singles).var(axis=0).sum())


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("average", lambda a, b: (a + b) / 2),
        ("sum", lambda a, b: a + b),
        ("max", lambda a, b: np.where(a > b, a, b)),
        ("min", lambda a, b: np.where(a > b, b, a)),
        ("weighted", lambda a, b: 0.47 * (a + b) + 0.19 * abs(a - b)),
        ((0.9, 0.1), lambda a, b: 0.5 * (a + b) + 0.4 * abs(a - b)),
        (lambda a, b: 0.3 * a + 0.7 * b + 1, lambda a, b: 0.3 * a + 0.7 * b + 1),
    ],
)
def test_without_noise_every_pair_follows_the_rule(model, rule, expected):
    values = simulate_patterns(rule=rule, model=model, reliability=1, n_voxels=30, n_runs=2).values
    for pair in DESIGN.pairs:
        first, second, both = singles_and_pair(values[1], pair)
        np.testing.assert_allclose(both, expected(first, second))


def test_rules_differ_by_type_of_pair():
    truth = SimulatedRoi(n_voxels=30).truth({"familiar_action": "max", "other": "sum"})
    for pair in DESIGN.pairs:
        first, second, both = singles_and_pair(truth, pair)
        familiar_action = pair in ("bottle_glass", "saw_plank")
        np.testing.assert_allclose(both, np.maximum(first, second) if familiar_action else first + second)


@pytest.mark.parametrize("model", MODELS)
def test_pooling_keeps_a_linear_rule_and_blurs_a_max(model):
    roi = SimulatedRoi(model=model)
    np.testing.assert_allclose(roi.truth("sum", "nodes"), roi.truth("sum", "voxels"))
    # A weighted sum of maxima is at least the maximum of the sums, if no weight is negative.
    assert (roi.truth("max", "nodes") >= roi.truth("max", "voxels") - 1e-12).all()
    weights = noiseless_weights(roi.truth("max", "nodes"), DESIGN)
    assert 0.1 < weights["min_weight"] < 0.5 < weights["max_weight"] < 1


def test_the_noiseless_fit_finds_all_four_terms():
    truth = SimulatedRoi().truth(lambda a, b: 0.6 * np.maximum(a, b) + 0.2 * np.minimum(a, b) + 0.1 * (a - b) + 0.45)
    expected = {"max_weight": 0.6, "min_weight": 0.2, "position_bias": 0.2, "offset": 0.45}
    assert noiseless_weights(truth, DESIGN) == pytest.approx(expected)
    assert np.isnan(list(noiseless_weights(truth, DESIGN, ["saw_plank"]).values())).all()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("reliability", "n_runs"), [(0.1, 16), (0.5, 4), (0.8, 16), (0.95, 10)])
def test_reliability_is_the_stated_one(model, reliability, n_runs):
    roi = SimulatedRoi(model=model, reliability=reliability, n_runs=n_runs, n_voxels=1000, smoothness_mm=2)
    assert true_share(roi) == pytest.approx(reliability, abs=0.02)


def test_reliability_holds_when_runs_show_different_singles():
    shown = np.random.default_rng(0).random((8, 20)) < 0.5
    shown[0] = True
    roi = SimulatedRoi(shown=shown, reliability=0.5, n_voxels=3000, smoothness_mm=0, noise=Noise(shared=0.8))
    assert true_share(roi) == pytest.approx(0.5, abs=0.02)
    assert (roi.patterns().shown == shown).all()


def test_pure_noise_has_no_response():
    roi = SimulatedRoi(reliability=0)
    assert not roi.truth("max").any()
    assert roi.patterns().values.std() > 0.5


def test_noise_is_smooth_uneven_and_partly_shared():
    roi = SimulatedRoi(n_voxels=1000, n_runs=50, smoothness_mm=5, noise=Noise(spread=0.3, shared=0.4))
    sd = roi.noise.std(axis=(0, 1))
    assert np.log(sd).std() == pytest.approx(0.3, abs=0.07)
    unit = (roi.noise / sd).reshape(50, 20, 10, 10, 10)
    assert (unit[:, 0] * unit[:, 1]).mean() == pytest.approx(0.4, abs=0.04)
    # Gaussian smoothing leaves a correlation of 2^(−2 (distance / FWHM)²).
    assert (unit[..., 4] * unit[..., 5]).mean() == pytest.approx(2 ** (-2 * (2 / 5) ** 2), abs=0.03)


def test_the_smoother_is_scipys_gaussian():
    values = np.random.default_rng(0).random((6, 7, 8))
    expected = gaussian_filter(values, 1, mode="constant", radius=2)
    smoothed = Smoother(VolumeSpace(values.shape, np.eye(4)), 2.3548)(values.reshape(-1, 1)).reshape(values.shape)
    np.testing.assert_allclose(smoothed / smoothed.sum(), expected / expected.sum(), rtol=1e-4)


def test_smooth_noise_has_unit_variance_in_a_ragged_mask():
    rng = np.random.default_rng(0)
    noise = Smoother(VolumeSpace((6, 6, 6), np.eye(4)).where(rng.random((6, 6, 6)) < 0.5), 3).noise(5000, rng)
    np.testing.assert_allclose(noise.std(axis=1), 1, atol=0.04)


def test_tuning_sets_position_gain_and_selectivity():
    def by_object_and_position(**tuning):
        return SimulatedRoi(tuning=Tuning(**tuning)).singles.reshape(4, 2, -1)

    np.testing.assert_allclose(*by_object_and_position(position_gain=0).swapaxes(0, 1))
    assert by_object_and_position(position_gain=0.6).std(axis=1).mean() > 0.05
    broad, sharp = (by_object_and_position(selectivity=value).std(axis=0).mean() for value in (0, 3))
    assert sharp > 2 * broad


def test_a_users_model_is_used():
    narrow, broad = (SimulatedRoi(model=Exemplar(width=width)).singles[::2].std(axis=0).mean() for width in (2, 8))
    assert narrow > 3 * broad


@given(st.permutations([("ab", ("a", "b")), ("ac", ("a", "c")), ("cb", ("c", "b"))]), st.integers(0, 2**32))
def test_patterns_depend_on_the_seed_and_not_on_the_order_of_the_design(pairs, seed):
    def values(listed, seed):
        return simulate_patterns(PairDesign(dict(listed)), "max", n_runs=2, n_voxels=7, seed=seed).values

    assert np.array_equal(values(pairs, seed), values(sorted(pairs), seed))
    assert not np.array_equal(values(pairs, seed), values(pairs, seed + 1))


def test_a_rule_that_works_in_place_leaves_the_singles_alone():
    roi = SimulatedRoi(n_voxels=10)
    expected = roi.truth("sum")
    np.testing.assert_array_equal(roi.truth(lambda a, b: np.add(a, b, out=a)), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rule": "avrage"}, "Did you mean 'average'"),
        ({"rule": (1, 2, 3)}, "Give two"),
        ({"rule": (1, np.nan)}, "A weight is nan"),
        ({"rule": {"familiar_action": "max"}}, "No rule is given for pair"),
        ({"rule": {"familar_action": "max", "other": "sum"}}, "Did you mean 'familiar_action'"),
        ({"rule": lambda a, b: 1.0}, "for each element"),
        ({"model": "twopool"}, "Did you mean 'two-pool'"),
        ({"level": "neurons"}, "Unknown level"),
        ({"reliability": 80}, "from 0 to 1"),
        ({"n_runs": 2.5}, "whole number"),
        ({"n_voxels": 10**9}, "n_voxels"),
        ({"seed": -1}, "seed"),
        ({"shown": np.ones((4, 3), bool)}, "20 conditions"),
        ({"design": PairDesign({"aa": ("a", "a")})}, "fewer than two singles"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        simulate_patterns(**arguments)
