"""The rule in designs and data that break its simplest assumptions."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from analyses.time_series import Protocol, from_betas, scanned_study
from tests.combination.test_rule_fit import ONE, PAPER, SIX, TWO_CUES, planted, total, weights

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RULES = {"average": np.mean, "sum": np.sum, "max": np.max, "min": np.min}


def changed(subjects, change):
    return [mp.Patterns(change(each.values.copy(), each), each.conditions) for each in subjects]


def test_one_order_of_blocks_in_every_run_leaves_a_sum_a_sum(real_data):
    (subjects,) = scanned_study(PAPER, ["sum"], Protocol(order="one"), n_subjects=8)
    for each in (subjects, from_betas(subjects)):
        assert mp.fit_rule(each, PAPER).terms.value["gain"] == pytest.approx(2, abs=0.12)
    assert "carries over" in mp.fit_rule(subjects, PAPER).details.assumption


@pytest.mark.parametrize(
    ("facts", "gain", "term", "other"),
    [
        ("durations", 1.6, "gain_if:equal_durations", "sum"),
        ("response_times", 1.25, "gain_if:response_times", "average"),
    ],
)
def test_a_difference_in_timing_gives_both_readings(facts, gain, term, other):
    subjects = planted(SIX, weights(gain / 2, gain / 2))
    assert mp.fit_rule(subjects, SIX).verdict == "sub-additive"
    for ratio, rules in ((1.04, {"sub-additive"}), (1.25, {"sub-additive", other})):
        for each in subjects:
            each.scan = mp.Scan(**{facts: {name: ratio if name in SIX.pairs else 1 for name in each.conditions}})
        fit = mp.fit_rule(subjects, SIX)
        assert other in fit.details.rules if other in rules else other not in fit.details.rules
    assert fit.terms.value[term] == pytest.approx(2 if other == "sum" else 1, abs=0.03)


def test_voxels_that_were_chosen_on_these_runs_keep_the_sum():
    def most_telling(patterns):
        spread = patterns.select(SIX.single_names).mean_over_runs().var(axis=0)
        return patterns.within(spread > np.quantile(spread, 0.8))

    fit = mp.fit_rule(list(map(most_telling, planted(SIX, total, 12, 6, 600, noise=2.5))), SIX)
    assert fit.terms.ci_high["gain"] < 1.8 and "sum" in fit.details.rules
    assert "chosen on these runs" in fit.details.assumption


@pytest.mark.parametrize("shared", ["a", "abc"])
def test_runs_out_of_register_are_calibrated_on_differences(shared):
    def shift(values, patterns):
        is_pair = np.isin(patterns.conditions, list(SIX.pairs))
        values[::2] = 0.75 * values[::2] + 0.25 * np.roll(values[::2], 1, axis=2)
        values[::2, ~is_pair & ~np.isin(patterns.conditions, list(shared))] = values[1::2, is_pair] = np.nan
        return values

    fit = mp.fit_rule(changed(planted(SIX, total, n_runs=8, n_voxels=300), shift), SIX)
    assert ("in register" in fit.details.assumption) == (shared == "a")
    assert (fit.terms.value["gain"] == pytest.approx(2, abs=0.08)) == (shared == "abc")
    assert shared == "a" or not fit.details.outcome


def test_an_untuned_response_that_differs_between_conditions_leaves_the_gain():
    rng = np.random.default_rng(0)
    harder = rng.normal(0, 1, (10, 1))
    fit = mp.fit_rule(changed(planted(SIX, total), lambda values, _: values + harder), SIX)
    assert fit.terms.value["gain"] == pytest.approx(2, abs=0.08)


def test_the_splits_find_voxels_that_differ_and_name_what_stays_open():
    def mixture(parts):
        return np.where(np.arange(parts.shape[1]) % 2, parts.sum(axis=0), parts.max(axis=0))

    mixed, same = (mp.fit_rule(planted(SIX, rule, 10, n_voxels=300), SIX) for rule in (mixture, weights(0.75, 0.75)))
    assert mixed.terms.ci_low["gain_split:ratio"] > 0.5
    assert "the same weights in every voxel" not in mixed.details.explanations
    assert "a mixture of voxels with different rules" in mixed.details.explanations
    assert same.terms.value.filter(like="gain_split").abs().max() < 0.05
    assert "the same weights in every voxel" in same.details.explanations


def test_betas_without_a_baseline_give_the_terms_that_need_none():
    def centre(values, _):
        return (values - values.mean(axis=1, keepdims=True)).round(3)

    values = mp.fit_rule(changed(planted(SIX, total), centre), SIX).terms.value
    assert values["gain"] == pytest.approx(2, abs=0.05) and values[["offset", "mean_gain"]].isna().all()
    terms = mp.fit_rule(changed(planted(TWO_CUES, weights(0.8, 0.2)), centre), TWO_CUES).terms
    assert terms.value["role_bias"] == pytest.approx(0.6, abs=0.03) and "baseline" in terms.reason["gain"]


def test_standardised_patterns_give_no_gain():
    subjects = changed(planted(SIX, total), lambda values, _: values / values.std(axis=2, keepdims=True))
    fit = mp.fit_rule(subjects, SIX)
    assert fit.verdict == "cannot tell" and "standardised" in fit.reason and fit.terms.empty


def test_a_study_of_standardised_patterns_says_why_it_has_no_rule(tmp_path):
    rows = [
        (subject, run, condition, voxel, value / row.std())
        for subject, patterns in enumerate(planted(ONE, total, n_subjects=2, n_voxels=20))
        for run, values in enumerate(patterns.values)
        for condition, row in zip(patterns.conditions, values, strict=True)
        for voxel, value in enumerate(row)
    ]
    (data := tmp_path / "data").mkdir()
    pd.DataFrame(rows, columns=["subject", "run", "condition", "voxel", "value"]).to_csv(data / "z.csv", index=False)
    config = {"input": {"table": "z.csv"}, "pairs": {"person": ["face", "body"]}}
    assert not mp.run_study(data, tmp_path / "out", config, n_jobs=1).failures
    assert mp.load_results(tmp_path / "out").tables["notes"].reason.str.contains("standardised").any()
    assert "standardised" in (tmp_path / "out" / "results.md").read_text(encoding="utf-8")


def test_a_bias_that_mirrored_parts_confound_with_the_gain_has_no_value():
    design = mp.PairDesign({f"cue_{name}": {"attended": name, "ignored": f"not_{name}"} for name in "abcde"})
    rng, subjects = np.random.default_rng(0), []
    for _ in range(6):
        alone = rng.normal(1, 0.5, (5, 200))
        singles, pairs = (each + rng.normal(0, 0.4, (6, 5, 200)) for each in (alone, 0.8 * alone + 0.04 * alone.sum(0)))
        values = np.concatenate([singles, (singles.sum(1, keepdims=True) - singles) / 4, pairs], axis=1)
        subjects.append(mp.Patterns(values, [kind + name for kind in ("", "not_", "cue_") for name in "abcde"]))
    assert mp.fit_rule(subjects, design).terms.value[["gain", "role_bias"]].isna().all()


def test_the_fit_for_all_pairs_compares_pairs_within_their_types():
    levels = {"low": (0.4, 1.7), "high": (1.6, 1.0)}
    types = {level: [f"{level}_{pair}" for pair in SIX.pairs] for level in levels}
    pairs = {name: [f"{level}_{part}" for part in name[-2:]] for level in levels for name in types[level]}
    subjects, design = [], mp.PairDesign(pairs, pair_types=types)
    for each in planted(SIX, weights(0.5, 0.5), noise=0):
        is_pair = np.isin(each.conditions, list(SIX.pairs))[:, None]
        values = np.concatenate([each.values * size * gain**is_pair for size, gain in levels.values()], axis=1)
        noise = np.random.default_rng(len(subjects)).normal(0, 0.2, values.shape)
        subjects.append(
            mp.Patterns(values + noise, [f"{level}_{name}" for level in levels for name in each.conditions])
        )
    fit = mp.fit_rule(subjects, design)
    assert 1 < fit.terms.value["gain"] < 1.7
    assert [fit.by_type[level].terms.value["gain"] for level in levels] == pytest.approx([1.7, 1], abs=0.06)


def test_pairs_of_two_sizes_give_their_own_sums_of_weights_and_the_exponent():
    design = mp.PairDesign({"".join(some): some for size in (2, 4) for some in combinations("abcde", size)})
    fit = mp.fit_rule(planted(design, lambda parts: parts.sum(axis=0) / np.sqrt(len(parts))), design)
    gains = {name: each.terms.value["gain"] for name, each in fit.by_type.items()}
    assert gains == pytest.approx({"2_parts": 1.41, "4_parts": 2}, abs=0.05)
    assert dict(fit.terms.value) == pytest.approx({"exponent": 0.5}, abs=0.02) and fit.verdict == "sub-additive"


@pytest.mark.parametrize("names", ["a", "abc"])
@pytest.mark.parametrize("n_runs", [1, 4])
def test_a_display_of_one_part_gives_a_ratio(names, n_runs):
    design = mp.PairDesign({f"{name}_at_once": [name] for name in names})
    fit = mp.fit_rule(planted(design, weights(0.6), n_runs=n_runs, noise=0.3 if n_runs > 1 else 0.05), design)
    assert fit.verdict == "a ratio" and fit.terms.value["gain"] == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize("design", [ONE, TWO_CUES, PAPER])
@pytest.mark.parametrize("name", RULES)
def test_noise_free_values_give_each_named_rule_exactly(design, name):
    subjects = planted(design, lambda parts: RULES[name](parts, axis=0), n_subjects=1, n_runs=1, noise=0)
    fit = mp.fit_rule(subjects, design, noise_free=True)
    expected = {"average": [1, 0], "sum": [2, 0], "max": [1, 1], "min": [1, -1]}[name]
    assert list(fit.terms.value[["gain", "asymmetry", "explained"]]) == pytest.approx([*expected, 1], abs=1e-6)
    assert fit.verdict == name and not fit.details.assumption


def test_two_networks_without_noise_give_their_gain():
    design = mp.PairDesign({"ab": ["a", "b"], "bc": ["b", "c"]})
    singles = np.random.default_rng(0).normal(2, 1, (2, 3, 50))
    networks = [mp.Patterns([[a, b, c, a + b, b + c]], ["a", "b", "c", "ab", "bc"]) for a, b, c in singles]
    assert mp.fit_rule(networks, design, noise_free=True).terms.value["gain"] == pytest.approx(2, abs=0.01)
