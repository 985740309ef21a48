from itertools import combinations

import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.svm import SVC

from mvpa_pairs.combination.published.held_out import held_out_weights
from mvpa_pairs.combination.published.synthetic import SYNTHETIC_RULES, decode_synthetic, synthetic_pairs
from mvpa_pairs.combination.rules import BAECK_2013_RULE
from mvpa_pairs.decoding import roi
from mvpa_pairs.decoding._solver import batches
from mvpa_pairs.decoding.splits import split_halves, splits_for
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from mvpa_pairs.simulate.voxels import simulate_patterns

DESIGN = PairDesign({a + b: (a, b) for a, b in combinations("wxyz", 2)}, pair_types={"near": ["wx", "yz"]})
IS_PAIR = np.isin(DESIGN.conditions, list(DESIGN.pairs))
TOGETHER = np.ones((6, 10), bool)
APART = np.array([IS_PAIR, ~IS_PAIR] * 4)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (SYNTHETIC_RULES["average"], [2, 1, -2]),
        (SYNTHETIC_RULES["max"], [3, 4, -1]),
        (SYNTHETIC_RULES["min"], [1, -2, -3]),
        (BAECK_2013_RULE, [2.26, 2.08, -1.5]),
    ],
)
def test_rules_worked_out_on_paper(rule, expected):
    singles = Patterns([[[1, 4, -1], [3, -2, -3]], [[0, 0, 0], [np.nan] * 3]], ["a", "b"])
    built = synthetic_pairs(singles, {"ab": ("a", "b")}, rule)
    np.testing.assert_allclose(built.values[:, 0], [expected, [np.nan] * 3])


def by_scikit_learn(patterns, splits, build, contrast, mixing):
    of = dict(zip(patterns.conditions, patterns.values.swapaxes(0, 1), strict=True))

    def standardised(values):
        return zscore(values[~np.isnan(values[:, 0])] @ mixing, axis=1, ddof=1)

    right = []
    for split, training in enumerate(splits):
        train = [standardised(build(split, of[pair], of[pair[0]], of[pair[1]])[training]) for pair in contrast]
        test = [standardised(of[pair][~training]).mean(axis=0) for pair in contrast]
        svm = SVC(kernel="linear", tol=1e-6).fit(np.vstack(train), np.repeat([0, 1], list(map(len, train))))
        right += list(svm.predict(test) == [0, 1])
    return np.mean(right)


@pytest.mark.parametrize("shown", [TOGETHER, APART], ids=["together", "apart"])
def test_every_kind_of_training_equals_scikit_learn(shown):
    patterns = simulate_patterns(DESIGN, "weighted", shown=shown, n_voxels=25, reliability=0.4)
    splits, rng = splits_for(shown, 4), np.random.default_rng(0)
    weights, mixing = rng.normal(0.3, 0.5, (4, 2)), rng.normal(size=(25, 25))
    builders = {
        "actual": lambda split, pair, a, b: pair,
        "average": lambda split, pair, a, b: (a + b) / 2,
        "max": lambda split, pair, a, b: np.maximum(a, b),
        "min": lambda split, pair, a, b: np.minimum(a, b),
        "weighted": lambda split, pair, a, b: np.sort([a, b], axis=0).transpose(1, 2, 0) @ weights[split, ::-1],
    }
    table = decode_synthetic(
        patterns, DESIGN, splits, weights=weights, normalise=lambda p: Patterns(p.values @ mixing, p.conditions)
    )
    assert list(table.columns) == ["training", "a", "b", "pair_type", "accuracy"]
    assert table["pair_type"].value_counts().to_dict() == {"near": 5, "other": 30, "mixed": 40}
    expected = [by_scikit_learn(patterns, splits, builders[r.training], (r.a, r.b), mixing) for r in table.itertuples()]
    np.testing.assert_allclose(table["accuracy"], expected)


def test_the_correlation_classifier_equals_a_plain_loop_after_each_training():
    patterns = simulate_patterns(DESIGN, "weighted", shown=TOGETHER, n_voxels=25, reliability=0.4)
    splits = splits_for(TOGETHER, 4)
    table = decode_synthetic(patterns, DESIGN, splits, weights=np.tile([0.9, 0.2], (4, 1)), classifier="correlation")
    shares = {"average": (0.5, 0.5), "max": (1, 0), "min": (0, 1), "weighted": (0.9, 0.2)}
    for row in table.query("training != 'actual'").itertuples():
        parts = [np.sort(patterns.select(DESIGN.pairs[pair]).values, axis=1) for pair in (row.a, row.b)]
        built = np.einsum("k,prkv->rpv", shares[row.training][::-1], parts)
        actual = patterns.select([row.a, row.b]).values
        r = [np.corrcoef(built[split].mean(axis=0), actual[~split].mean(axis=0))[:2, 2:] for split in splits]
        assert row.accuracy == pytest.approx(np.mean(np.argmax(r, axis=1) == [0, 1]))


@pytest.mark.parametrize("patterns_per_group", [12, 384])
def test_weighted_training_with_gaps_equals_scikit_learn_in_any_groups(monkeypatch, patterns_per_group):
    monkeypatch.setattr(batches, "_PATTERNS_PER_GROUP", patterns_per_group)
    monkeypatch.setattr(batches, "plans_for", batches.plans_for.__wrapped__)
    monkeypatch.setattr(roi, "_VOXELS_PER_BLOCK", 10)
    shown = TOGETHER.copy()
    shown[[0, 1, 2], [DESIGN.conditions.index(name) for name in ("w", "wx", "yz")]] = False
    patterns = simulate_patterns(DESIGN, "weighted", shown=shown, n_voxels=25, reliability=0.4)
    splits, weights = split_halves(6, 8), np.random.default_rng(0).normal(0.3, 0.5, (8, 2))

    def build(split, pair, a, b):
        return weights[split, 0] * np.maximum(a, b) + weights[split, 1] * np.minimum(a, b)

    table = decode_synthetic(patterns, DESIGN, splits, rules={}, weights=weights, n_jobs=2).query(
        "training != 'actual'"
    )
    expected = [by_scikit_learn(patterns, splits, build, (row.a, row.b), np.eye(25)) for row in table.itertuples()]
    np.testing.assert_allclose(table["accuracy"], expected)


@pytest.mark.parametrize("shown", [TOGETHER, APART], ids=["together", "apart"])
def test_held_out_weights_recover_a_noiseless_rule(shown):
    patterns = simulate_patterns(DESIGN, "weighted", shown=shown, n_voxels=40, reliability=1)
    weights = held_out_weights(patterns, DESIGN, splits_for(shown, 12), Spheres(patterns.mask_img, 3), [0, 7])
    np.testing.assert_allclose(weights, np.tile([0.66, 0.28], (12, 1)), atol=1e-4)


def test_held_out_weights_never_see_what_is_trained_or_tested_on():
    patterns = simulate_patterns(DESIGN, n_runs=6, n_voxels=40)
    training, spheres = np.arange(6) < 3, Spheres(patterns.mask_img, 3)
    classified = training[:, None] != IS_PAIR
    changed = Patterns(np.where(classified[:, :, None], 99, patterns.values), patterns.conditions, patterns.mask_img)
    before, after = (held_out_weights(p, DESIGN, [training, ~training], spheres, [3, 4]) for p in (patterns, changed))
    np.testing.assert_array_equal(before[0], after[0])
    assert not np.allclose(before[1], after[1])


def test_every_training_is_at_chance_on_pure_noise():
    splits, accuracy = splits_for(TOGETHER, 2), []
    spheres = Spheres(simulate_patterns(DESIGN, n_voxels=8).mask_img, 5)
    for seed in range(80):
        patterns = simulate_patterns(DESIGN, n_runs=6, n_voxels=8, reliability=0, seed=seed)
        weights = held_out_weights(patterns, DESIGN, splits, spheres, np.arange(8))
        table = decode_synthetic(patterns, DESIGN, splits, weights=weights)
        accuracy.append(table.groupby("training")["accuracy"].mean())
    np.testing.assert_allclose(np.mean(accuracy, axis=0), [0.5] * 5, atol=0.03)


def test_a_split_without_weights_or_without_a_condition_is_left_out():
    shown = TOGETHER.copy()
    shown[:3, DESIGN.conditions.index("w")] = False
    patterns = simulate_patterns(DESIGN, shown=shown, n_voxels=30)
    splits = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], [1, 0, 1, 0, 1, 0]], bool)
    weights = held_out_weights(patterns, DESIGN, splits, Spheres(patterns.mask_img, 3), [0])
    assert np.isnan(weights[:, 0]).tolist() == [False, True, False]
    assert decode_synthetic(patterns, DESIGN, splits, weights=weights)["accuracy"].notna().all()


def test_pairs_whose_singles_never_share_a_run_are_left_out():
    shown = TOGETHER.copy()
    shown[:3, DESIGN.conditions.index("w")] = shown[3:, DESIGN.conditions.index("x")] = False
    table = decode_synthetic(simulate_patterns(DESIGN, shown=shown, n_voxels=30), DESIGN)
    assert {*table["a"], *table["b"]} == set(DESIGN.pairs) - {"wx"}


def test_too_few_pairs():
    patterns = simulate_patterns(DESIGN, n_runs=4, n_voxels=10)
    with pytest.raises(NotEstimable, match="two pairs"):
        decode_synthetic(patterns, DESIGN.restricted_to(["w", "x", "wx"]))
    with pytest.raises(NotEstimable, match="max and min"):
        three = DESIGN.restricted_to([*"wxy", *DESIGN.pairs])
        held_out_weights(patterns, three, None, Spheres(patterns.mask_img, 3), [0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rules": {"actual": np.add}}, "named 'actual'"),
        ({"rules": {"odd": lambda a, b: 1.0}}, "one finite number"),
        ({"weights": [0.66, 0.28]}, "6 splits"),
    ],
)
def test_bad_rules_and_weights_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        decode_synthetic(simulate_patterns(DESIGN, n_runs=4, n_voxels=10), DESIGN, **options)
