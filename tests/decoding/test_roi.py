import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvpa_pairs.decoding._solver import batches
from mvpa_pairs.decoding.roi import cross_decode, decode, generalize
from mvpa_pairs.decoding.splits import split_halves, splits_for
from mvpa_pairs.design import PairDesign, Single
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.patterns import Patterns
from tests.decoding.reference import random_patterns, svc_accuracy, without


def assert_as_svc(patterns, splits):
    for row in decode(patterns, splits=splits).itertuples():
        assert row.accuracy == pytest.approx(svc_accuracy(patterns, (row.a, row.b), splits))


def test_haxby_accuracies_are_those_of_libsvm(real_data):
    expected = pd.read_csv(real_data / "haxby/expected/decoding.tsv", sep="\t")
    patterns = Patterns(np.load(real_data / "haxby/expected/betas.npy"), sorted({*expected.a, *expected.b}))
    pd.testing.assert_frame_equal(decode(patterns, splits=split_halves(12, 924)), expected, atol=1e-4)
    sampled = decode(patterns).accuracy
    assert sampled.mean() == pytest.approx(0.927, abs=0.015)
    np.testing.assert_allclose(sampled, expected.accuracy, atol=0.08)


@pytest.mark.parametrize("n_voxels", [4, 30, 5000])
def test_accuracy_is_that_of_a_plain_loop(n_voxels):
    assert_as_svc(random_patterns(7, 3, n_voxels, signal=n_voxels**-0.35), split_halves(7, 12))


def test_runs_with_different_conditions():
    patterns = without(random_patterns(11, 4), np.s_[:5, :2], np.s_[5:, 2:], np.s_[10, 0])
    assert_as_svc(patterns, splits_for(patterns.shown, 10))


def test_any_boolean_array_serves_and_each_contrast_uses_the_splits_that_suit_it():
    patterns = without(random_patterns(7), np.s_[:3, 0])
    assert_as_svc(patterns, np.vstack([~np.eye(7, dtype=bool), np.eye(7, dtype=bool)]))


def test_a_contrast_that_no_split_suits_is_refused_by_name():
    patterns = without(random_patterns(4), np.s_[2:, 1])
    with pytest.raises(NotEstimable, match="'c1' is in 2 of 4 runs"):
        decode(patterns, splits=[[True, True, False, False]])


def test_pure_noise_scores_chance():
    accuracy = [decode(random_patterns(8, 20, 40, signal=0, seed=seed)).accuracy.mean() for seed in range(30)]
    assert np.mean(accuracy) == pytest.approx(0.5, abs=0.015)


def test_constant_and_identical_conditions_score_half():
    values = random_patterns(6, 4).values
    values[:, 0], values[:, 1], values[:, 3] = 0.1, -7e5, values[:, 2]
    patterns = Patterns(values, list("abcd"))
    assert decode(patterns, [("a", "b"), ("c", "d")]).accuracy.tolist() == [0.5, 0.5]
    assert decode(patterns, [("a", "c")]).accuracy[0] == svc_accuracy(patterns, "ac", split_halves(6))


@pytest.mark.parametrize(("gain", "offset"), [(1, 1e9), (1e-12, 0), (1e12, -1e15)])
def test_units_and_offset_do_not_matter(gain, offset):
    patterns = random_patterns()
    pd.testing.assert_frame_equal(
        decode(Patterns(gain * patterns.values + offset, patterns.conditions)), decode(patterns)
    )


def test_float32_with_a_large_offset_and_a_strong_common_pattern():
    values = random_patterns().values + 1e4 + 1e3 * np.random.default_rng(1).normal(size=30)
    assert_as_svc(Patterns(values.astype(np.float32), list("abc")), split_halves(8, 15))


@given(st.integers(2, 12), st.sampled_from([2, 3, 20]), st.integers(0, 1000))
def test_no_order_matters(n_runs, n_voxels, seed):
    patterns, rng = random_patterns(n_runs, 5, n_voxels, seed=seed), np.random.default_rng(seed)
    table = decode(patterns)
    shuffled = patterns.select(rng.permutation(patterns.conditions))
    shuffled = Patterns(shuffled.values[:, :, rng.permutation(n_voxels)], shuffled.conditions)
    pd.testing.assert_frame_equal(decode(shuffled), table, check_exact=True)
    np.testing.assert_array_equal(decode(patterns, zip(table.b, table.a, strict=True)).accuracy, table.accuracy)


def test_threads_and_batches_do_not_matter(monkeypatch):
    patterns = without(random_patterns(16, 40), np.s_[3, 7:11])
    expected = decode(patterns)
    pd.testing.assert_frame_equal(decode(patterns, n_jobs=2), expected, check_exact=True)
    monkeypatch.setattr(batches, "_PATTERNS_PER_GROUP", 100)
    monkeypatch.setattr(batches, "plans_for", batches.plans_for.__wrapped__)
    pd.testing.assert_frame_equal(decode(patterns, n_jobs=2), expected, check_exact=True)


def test_cross_decoding_trains_on_one_set_and_tests_on_the_other():
    train = without(random_patterns(seed=1), np.s_[0, 1])
    test = without(Patterns(train.values[::-1, ::-1] + random_patterns(seed=2).values, list("zyx")), np.s_[5, 0])
    splits, contrasts, tested = split_halves(8, 10), [("c0", "c1"), ("c2", "c0")], [("x", "y"), ("x", "z")]
    expected = [svc_accuracy(train, a, splits, test, b) for a, b in zip(contrasts, tested, strict=True)]
    np.testing.assert_allclose(cross_decode(train, test, contrasts, tested, splits), expected)


def test_generalisation_finds_the_code_that_is_shared():
    """Objects look the same at both positions, and the position's effect is opposite for the two objects."""
    rng = np.random.default_rng(0)
    identity, place = rng.normal(size=(2, 60))
    singles = {"cup_up": (1, 1), "cup_down": (1, -1), "saw_up": (-1, -1), "saw_down": (-1, 1)}
    values = [2 * a * identity + b * place for a, b in singles.values()] + rng.normal(size=(6, 4, 60))
    design = PairDesign(singles={name: Single(*name.split("_")) for name in singles})
    table = generalize(Patterns(values, singles), design)
    assert table.groupby("kind").accuracy.agg(list).to_dict() == {
        "identity_across_position": [1, 1],
        "position_across_identity": [0, 0],
    }
    assert generalize(Patterns(values, singles), PairDesign()).columns.tolist() == table.columns.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"contrasts": ("c0", "c1")}, "two different conditions"),
        ({"contrasts": [("c0", "c0")]}, "two different conditions"),
        ({"contrasts": 3}, "list of pairs"),
        ({"contrasts": [("c0", "C1")]}, "Did you mean 'c1'"),
        ({"splits": split_halves(6)}, "for 6 runs"),
        ({"splits": np.ones((2, 8), dtype=bool)}, "one side"),
        ({"splits": [[0, 1, 2, 3, 4, 5, 6, 7]]}, "True and False"),
        ({"splits": [[True], [True, False]]}, "True and False"),
        ({"splits": 100}, "True and False"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        decode(random_patterns(), **arguments)


def test_values_that_overflow_are_refused():
    with pytest.raises(InputError, match="too large"):
        decode(Patterns(1e200 * random_patterns().values, list("abc")))


@pytest.mark.parametrize(("shape", "message"), [((1, 2, 9), "runs"), ((4, 1, 9), "conditions"), ((4, 2, 1), "voxels")])
def test_too_little_data(shape, message):
    with pytest.raises(NotEstimable, match=f"two {message}"):
        decode(random_patterns(*shape))


def test_a_plan_is_not_reused_for_other_gaps_or_splits():
    whole, splits = random_patterns(), split_halves(8, 4)
    assert_as_svc(whole, splits)
    assert_as_svc(without(whole, np.s_[0, 1]), splits)
    splits[:] = split_halves(8, 4, seed=1)
    assert_as_svc(whole, splits)
