from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analyses.real_noise import Truth, study
from mvpa_pairs import simulate_patterns
from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.combination.corrected.rule_fit import RuleFit, fit_rule
from mvpa_pairs.combination.corrected.terms import term_names
from mvpa_pairs.design import PairDesign, Single
from mvpa_pairs.errors import InputError
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.simulate.paper_design import paper_design

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

PAPER = paper_design()
ONE = PairDesign({"person": ["face", "body"]})
SIX = PairDesign({a + b: (a, b) for a, b in combinations("abcd", 2)})
TRIPLES = PairDesign({"".join(three): three for three in combinations("abcde", 3)})
CUED = PairDesign({f"{a}{b}": {"attended": a, "ignored": b} for a, b in permutations("abc", 2)})
TWO_CUES = CUED.restricted_to(["a", "b", "ab", "ba"])


@pytest.fixture
def real_noise(real_data):
    def fit(design, truth, reliability, **settings):
        subjects = study(design, truth, reliability, **settings)
        moments = [measure_moments(patterns, design, jackknife=False) for patterns in subjects]
        return RuleFit(dict(enumerate(moments)), design)

    return fit


def planted(design, rule, n_subjects=6, n_runs=4, n_voxels=100, noise=0.3, seed=0):
    """Subjects in white noise. `rule` gives a pair from its parts [part, voxel], in the design's order."""
    rng, subjects = np.random.default_rng(seed), []
    for _ in range(n_subjects):
        response = {name: rng.gamma(4, 0.5, n_voxels) for name in design.single_names}
        response |= {pair: rule(np.array([response[part] for part in parts])) for pair, parts in design.pairs.items()}
        values = np.array(list(response.values())) + rng.normal(0, noise, (n_runs, len(response), n_voxels))
        subjects.append(Patterns(values, response))
    return subjects


def weights(*of_parts):
    return lambda parts: np.dot(of_parts, parts)


def total(parts):
    return parts.sum(axis=0)


@pytest.mark.parametrize("rule", ["average", "sum", "max", "weighted"])
def test_each_rule_is_named_in_weak_real_noise(real_noise, rule):
    assert real_noise(PAPER, rule, 0.4).verdict == rule


def test_real_noise_alone_cannot_tell(real_noise):
    fit = real_noise(PAPER, "sum", 0)
    assert fit.verdict == "cannot tell"
    assert fit.terms.value.drop("noise_ceiling").isna().all() and fit.region.empty and fit.responses.empty


@pytest.mark.parametrize(
    ("truth", "term", "value", "verdict"),
    [
        (
            Truth(hemisphere_bias=0.4, contralateral_response=1.5),
            "hemisphere_bias",
            0.4,
            "average with a hemisphere bias",
        ),
        (
            Truth(object_bias={"saw": 0.6}, object_response={"saw": 1.8}),
            "object_bias:saw",
            0.6,
            "average with an object bias",
        ),
        (Truth(position_bias=-0.4), "position_weight:below", 0.7, "average with a position bias"),
        (Truth("sum", offset=0.2), "offset", 0.2, "sum with an offset"),
        (Truth(own_share=0.3), "explained", 0.7, "average, in part"),
        (Truth(own_share=0.75), "explained", 0.25, "no rule fits"),
    ],
)
def test_rival_truths_in_real_noise(real_noise, truth, term, value, verdict):
    fit = real_noise(PAPER, truth, 0.7, placed=True)
    assert fit.verdict == verdict
    assert fit.terms.value[term] == pytest.approx(value, abs=0.08)
    assert set(fit.terms.index) == {name for name in term_names(PAPER) if not name.startswith("gain_if")}


def test_singles_shown_at_the_centre_never_exclude_a_sum(real_noise):
    central = PairDesign(SIX.pairs, {name: Single(name, "centre") for name in "abcd"})
    fit = real_noise(central, Truth("sum", tuning_kept=0.5), 0.7)
    assert fit.terms.value["gain"] == pytest.approx(1, abs=0.1)
    assert {"average", "sum"} <= set(fit.details.rules)
    assert not fit.details.biases and not fit.details.outcome
    assert "lower bound" in fit.details.assumption


@pytest.mark.parametrize("shared", ["a", "ab", "scrambled", None])
def test_separate_runs_are_calibrated_on_a_shared_condition(shared):
    with_control = PairDesign(SIX.pairs, {name: Single(name) for name in [*"abcd", "scrambled"]})
    subjects = []
    for patterns in planted(with_control, total, n_runs=8):
        values, is_pair = patterns.values.copy(), np.isin(patterns.conditions, list(SIX.pairs))
        own = np.array(patterns.conditions) != shared
        values[::2] *= 0.75
        values[::2, ~is_pair & own] = values[1::2, is_pair & own] = np.nan
        subjects.append(Patterns(values, patterns.conditions))
    fit = fit_rule(subjects, SIX)
    assert fit.terms.value["gain"] == pytest.approx(2 if shared else 1.5, abs=0.05)
    assert fit.verdict == ("sum" if shared else "sub-additive")
    assert ("same gain" in fit.details.assumption) == (shared is None)


def test_the_terms_are_the_mean_and_the_t_interval_of_the_pseudo_values():
    fit = fit_rule(dict(zip("uvwxyz", planted(CUED, weights(0.8, 0.4), noise=1), strict=True)), CUED)
    assert list(fit.by_subject.index) == list("uvwxyz")
    interval = stats.ttest_1samp(fit.by_subject, 0).confidence_interval()
    assert fit.terms.value.to_numpy() == pytest.approx(fit.by_subject.mean().to_numpy())
    assert pytest.approx(np.array(interval)) == fit.terms[["ci_low", "ci_high"]].to_numpy().T


def test_pseudo_values_agree_with_leaving_each_subject_out():
    subjects = planted(SIX, lambda parts: parts.max(axis=0), n_subjects=12, noise=1)
    moments = dict(enumerate(measure_moments(patterns, SIX, jackknife=False) for patterns in subjects))
    fit, names = RuleFit(moments, SIX), ["gain", "asymmetry", "explained", "offset"]
    for subject in (0, 5):
        rest = RuleFit({other: each for other, each in moments.items() if other != subject}, SIX).terms.value
        assert list(fit.by_subject.loc[subject, names]) == pytest.approx(
            list((12 * fit.terms.value - 11 * rest)[names]), abs=0.01
        )


@pytest.mark.parametrize("n_runs", [2, 3, 6])
def test_one_pair_takes_its_weights_from_the_regression_across_voxels(n_runs):
    fit = fit_rule(planted(ONE, weights(0.7, 0.3), n_runs=n_runs, noise=1, n_voxels=1_000), ONE)
    named = fit.terms.loc[["gain", "object_weight:face", "object_weight:body", "object_bias:face"]]
    assert list(named.value) == pytest.approx([1, 0.7, 0.3, 0.4], abs=0.06)
    assert set(named.fit) == {"across voxels"}
    assert np.isnan(fit.terms.value["asymmetry"])
    assert {"average", "max"} <= set(fit.details.rules) and "sum" not in fit.details.rules
    assert fit.details.biases == ("object",)


def test_one_pair_never_excludes_the_max_that_it_cannot_measure():
    assert "max" in fit_rule(planted(ONE, lambda parts: parts.max(axis=0)), ONE).details.rules
    assert fit_rule(planted(ONE, total), ONE).verdict == "sum"


@pytest.mark.parametrize("design", [CUED, TWO_CUES])
@pytest.mark.parametrize(
    ("ignored", "models"),
    [(1, ("weighted sum",)), (0.5, ("weighted average", "normalisation")), (0.4, ("normalisation",))],
)
def test_the_three_models_of_attention(design, ignored, models):
    fit = fit_rule(planted(design, weights(2 * ignored, ignored), noise=0.1), design)
    assert fit.details.attention_models == models
    assert fit.details.biases == ("role",)
    assert fit.terms.value["attention_beta"] == pytest.approx(2, abs=0.05)
    assert fit.terms.fit["role_bias"] == "between pairs"
    assert fit.terms.fit["gain"] == ("between pairs" if design is CUED else "across voxels")
    if ignored < 1:
        sigma = fit.terms.value["attention_sigma"]
        assert (1 + sigma) / (2 + 1 + sigma) == pytest.approx(ignored, abs=0.01)


@pytest.mark.parametrize("design", [TRIPLES, PairDesign(TRIPLES.pairs | SIX.pairs)])
@pytest.mark.parametrize(("name", "rule"), [("average", np.mean), ("sum", np.sum), ("max", np.max), ("min", np.min)])
def test_three_parts_alone_or_beside_pairs(design, name, rule):
    fit = fit_rule(planted(design, lambda parts: rule(parts, axis=0), n_subjects=5), design)
    assert fit.details.rules == (name,) and not fit.details.outcome
    fit = fit.by_type.get("2_parts", fit)
    smallest = min(map(len, design.pairs.values()))
    assert fit.terms.value["gain"] == pytest.approx(smallest if name == "sum" else 1, abs=0.16)
    assert fit.terms.value.filter(like="explained:").idxmax() == f"explained:{name}"


def test_the_score_of_a_named_rule_is_its_r2_on_the_noiseless_responses():
    def rule(parts):
        return 0.8 * parts.max(axis=0) + 0.4 * parts.min(axis=0)

    fit = fit_rule(planted(SIX, rule, n_runs=6, n_voxels=500, noise=0.8), SIX)
    parts = np.random.default_rng(1).gamma(4, 0.5, (4, 50_000))[np.array(list(combinations(range(4), 2))).T]
    for name, predict in {"average": np.mean, "sum": np.sum, "max": np.max}.items():
        r2 = 1 - (rule(parts) - predict(parts, axis=0)).var(axis=0).sum() / rule(parts).var(axis=0).sum()
        assert fit.terms.value[f"explained:{name}"] == pytest.approx(r2, abs=0.04)
    assert fit.responses.observed.to_numpy() == pytest.approx(fit.responses.predicted.to_numpy(), abs=0.1)


def test_subjects_who_differ_by_more_than_their_noise():
    alike = planted(SIX, weights(0.5, 0.5), n_runs=6)
    assert not fit_rule(alike, SIX).details.subjects_differ_in
    mixed = fit_rule(alike + planted(SIX, total, n_runs=6, seed=1), SIX)
    assert mixed.details.subjects_differ_in == ("gain",)
    assert "differed in the gain by more than their noise" in mixed.reason and "SD in the gain was 0.5" in mixed.reason


def test_with_no_runs_the_subjects_own_least_squares_weights_are_averaged():
    subjects = planted(TWO_CUES, weights(0.8, 0.3), n_runs=1)
    own = []
    for patterns in subjects:
        a, b, ab, ba = patterns.select(["a", "b", "ab", "ba"]).values[0]
        own.append(np.mean([np.linalg.lstsq(np.c_[x, y], z)[0] for x, y, z in ((a, b, ab), (b, a, ba))], axis=0))
    fit = fit_rule(subjects, TWO_CUES)
    assert fit.by_subject[["role_weight:attended", "role_weight:ignored"]].to_numpy() == pytest.approx(np.array(own))
    assert fit.by_subject.role_bias.to_numpy() == pytest.approx(np.subtract(*np.transpose(own)))
    assert set(fit.terms.fit) == {"uncorrected"} and "uncorrected" in fit.details.assumption
    assert fit.details.biases == ("role",)
    assert fit_rule(subjects[:1], TWO_CUES).verdict == "cannot tell"


def test_noise_cannot_pass_a_sum_off_as_an_average_where_there_are_no_runs():
    for noise in (0.3, 1, 2, 4):
        assert "sum" in fit_rule(planted(ONE, total, n_runs=1, noise=noise), ONE).details.rules


def test_two_objects_that_never_change_places_give_one_bias():
    design = PairDesign(ONE.pairs, {"face": Single("face", "above"), "body": Single("body", "below")})
    fit = fit_rule(planted(design, weights(0.7, 0.3)), design)
    assert list(fit.terms.value[["position_bias", "object_bias:face"]]) == pytest.approx([0.4, 0.4], abs=0.03)
    assert fit.details.biases == ("object",)
    assert "cannot tell a bias of object from one of position" in fit.reason


@pytest.mark.parametrize("n_runs", [1, 4])
def test_two_copies_of_one_single_say_nothing_about_roles(n_runs):
    copies = {name * 2: {"attended": name, "ignored": name} for name in "ab"}
    alone, mixed = PairDesign(copies), PairDesign(copies | TWO_CUES.to_dict()["pairs"])
    assert fit_rule(planted(alone, weights(0.8, 0.2), n_runs=n_runs), alone).terms.filter(like="role", axis=0).empty
    values = fit_rule(planted(mixed, weights(0.8, 0.2), n_runs=n_runs, noise=0.05), mixed).terms.value
    assert list(values[["role_bias", "role_weight:attended"]]) == pytest.approx([0.6, 0.8], abs=0.02)


def test_a_clear_bias_is_named_although_the_gain_is_open():
    central = PairDesign(TWO_CUES.to_dict()["pairs"], {name: Single(name, "centre") for name in "ab"})
    assert fit_rule(planted(central, weights(0.5, 0.5)), central).verdict == "cannot tell"
    details = fit_rule(planted(central, weights(0.8, 0.2)), central).details
    assert {"average", "sum", "max", "min"} <= set(details.rules)
    assert str(details).endswith("with a role bias")


def test_of_many_objects_only_the_leading_ones_get_a_bias():
    design = PairDesign({f"p{i}": (f"s{i}", f"s{(i + 1) % 15}") for i in range(15)})
    fit = fit_rule(planted(design, total, n_subjects=5, n_voxels=50), design)
    assert fit.verdict == "sum" and "Only the 12 objects" in fit.reason
    assert len(fit.terms.filter(like="object_bias", axis=0)) == 12


def test_subjects_may_lack_pairs_or_runs():
    subjects = planted(SIX, total, n_subjects=7)
    subjects[0] = subjects[0].select([name for name in subjects[0].conditions if name not in ("d", "ab")])
    subjects[1] = Patterns(subjects[1].values[:1], subjects[1].conditions)
    fit = fit_rule(subjects, SIX)
    assert fit.verdict == "sum" and "6 of the 7 subjects" in fit.reason
    assert list(fit.by_subject.gain.isna()) == [False, True] + [False] * 5
    assert list(fit.responses.query("subject == 0").pair) == ["ac", "bc"]


@pytest.mark.parametrize(("n_subjects", "n_runs"), [(1, 3), (2, 6), (4, 3), (2, 2), (4, 2)])
def test_few_subjects_and_runs_give_an_interval_that_holds_the_gain(n_subjects, n_runs):
    fits = [fit_rule(planted(SIX, total, n_subjects, n_runs, noise=0.5, seed=seed), SIX) for seed in range(12)]
    gains = pd.DataFrame([fit.terms.loc["gain"] for fit in fits]).dropna()
    assert len(gains) >= 8 and np.mean((gains.ci_low < 2) & (gains.ci_high > 2)) > 0.8
    assert ("only." in fits[0].details.assumption) == (n_runs > 2)


def test_one_subject_with_two_runs_cannot_tell():
    few = fit_rule(planted(SIX, total, n_subjects=1, n_runs=2), SIX)
    assert few.verdict == "cannot tell" and "3 runs" in few.reason


def test_the_order_of_subjects_and_their_units_do_not_matter():
    subjects = planted(SIX, weights(0.7, 0.7))
    changed = [Patterns(each.values * 10.0**place, each.conditions) for place, each in enumerate(subjects)][::-1]
    first, second = (fit_rule(each, SIX).terms.drop("offset") for each in (subjects, changed))
    pd.testing.assert_frame_equal(first, second, rtol=0, atol=1e-5)


def test_bad_input():
    subjects = planted(ONE, total, n_subjects=1)
    for arguments, message in [
        ((subjects[0], ONE), "list of subjects"),
        (([], ONE), "no subjects"),
        (([subjects[0].values], ONE), "not ndarray"),
        ((subjects, PairDesign()), "no pairs"),
        ((subjects, PairDesign({"person": ["faces", "body"]})), "Did you mean 'face'"),
        (([*subjects, subjects[0].select(["face"])], ONE), "Subject 1 has no pair"),
    ]:
        with pytest.raises(InputError, match=message):
            fit_rule(*arguments)


def test_a_max_keeps_its_asymmetry_where_each_hemisphere_prefers_some_singles(real_noise):
    fit = real_noise(PAPER, Truth("max", contralateral_response=1.8), 0.9, n_subjects=160, placed=True)
    assert fit.terms.value["asymmetry"] == pytest.approx(1, abs=0.05)
    assert fit.verdict == "max"


@pytest.mark.parametrize(("rule", "asymmetry"), [("max", 1), ("min", -1)])
def test_the_asymmetry_is_right_where_weak_tuning_is_as_smooth_as_the_noise(rule, asymmetry):
    subjects = [simulate_patterns(PAPER, rule, n_runs=8, n_voxels=200, reliability=0.3, seed=n) for n in range(60)]
    assert fit_rule(subjects, PAPER).terms.value["asymmetry"] == pytest.approx(asymmetry, abs=0.1)
