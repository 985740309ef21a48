from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm

import mvpa_pairs as mp
from mvpa_pairs.combination.published.regression import WEIGHTED_TERMS, unfitted_models
from mvpa_pairs.combination.published.synthetic import synthetic_pairs
from mvpa_pairs.combination.rules import NAMED_RULES

TRIPLES = mp.PairDesign({"".join(parts): parts for parts in combinations("abcde", 3)})
PATTERNS = mp.Patterns(np.random.default_rng(0).normal(size=(4, 15, 6)), TRIPLES.conditions)


def test_the_sum_takes_all_three_parts_and_max_and_min_are_left_out():
    mean = dict(zip(PATTERNS.conditions, PATTERNS.mean_over_runs()[:, 0], strict=True))
    sums = [sum(mean[single] for single in singles) for singles in TRIPLES.pairs.values()]
    expected = sm.OLS([mean[pair] for pair in TRIPLES.pairs], sm.add_constant(sums)).fit()
    fits = mp.regress_pairs(PATTERNS, TRIPLES)
    np.testing.assert_allclose(fits.loc[0, ["sum_intercept", "sum_slope"]], expected.params)
    assert fits[WEIGHTED_TERMS].isna().all(axis=None)
    assert "two parts, and 'abc' has 3" in unfitted_models(TRIPLES)[0]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [*zip(NAMED_RULES.values(), (np.mean, np.sum, np.max, np.min), strict=True), (np.maximum, np.max)],
)
def test_synthetic_patterns_are_built_from_all_three_parts(rule, expected):
    built = synthetic_pairs(PATTERNS, {"abc": ("a", "b", "c")}, rule).values[:, 0]
    np.testing.assert_allclose(built, expected(PATTERNS.select(["a", "b", "c"]).values, axis=1))


def test_a_pair_of_one_part_is_left_out_of_what_combines_parts():
    halves = {f"half {name}": [name] for name in "abcd"}
    design = mp.PairDesign(halves | {"ab": ["a", "b"], "cd": ["c", "d"]})
    singles = np.random.default_rng(0).normal(size=(4, 4, 6))
    values = np.concatenate([singles, singles / 2, (singles[:, ::2] + singles[:, 1::2]) / 2], axis=1)
    patterns = mp.Patterns(values, [*"abcd", *halves, "ab", "cd"])
    fits = mp.regress_pairs(patterns, design)
    np.testing.assert_allclose(fits.sum_slope, 0.5, atol=1e-5)
    assert fits[WEIGHTED_TERMS].isna().all(axis=None)
    assert set(mp.decode_synthetic(patterns, design, mp.split_halves(4, 2)).a) == {"ab"}
    with pytest.raises(mp.NotEstimable, match="only one"):
        mp.decode_synthetic(patterns, mp.PairDesign(halves))


def test_what_is_defined_for_two_parts_refuses_three():
    splits = mp.split_halves(4, 2)
    with pytest.raises(mp.InputError, match="has 3 parts"):
        mp.decode_synthetic(PATTERNS, TRIPLES, splits, rules={"mine": lambda a, b: a + b})
    with pytest.raises(mp.NotEstimable, match="two parts"):
        mp.decode_synthetic(PATTERNS, TRIPLES, splits, weights=np.ones((len(splits), 2)))
