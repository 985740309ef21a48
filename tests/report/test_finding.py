"""The finding says what was planted, with its limits, and nothing that is false."""

import re
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

from analyses.real_noise import Truth, study
from mvpa_pairs.design import PairDesign
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.report.results_text import results_texts
from mvpa_pairs.report.text.finding import finding
from mvpa_pairs.simulate.choices import PlantedRule, SeparateRuns
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.study.summary import leading_rois, shown_fits
from tests.report.fitted_study import fitted_study, simulated

ONE = PairDesign({"person": ["face", "body"]})
STACKED = PairDesign(ONE.pairs, {"face": ("face", "above"), "body": ("body", "below")})
SIX = PairDesign({a + b: (a, b) for a, b in combinations("abcd", 2)})
CENTRED = PairDesign(SIX.pairs, {name: (name, "centre") for name in "abcd"})
TYPED = PairDesign(SIX.pairs, pair_types={"related": ["ab", "ac", "ad"]})
TRIPLES = PairDesign({"".join(three): three for three in combinations("abcde", 3)})
CUED = PairDesign({a + b: {"attended": a, "ignored": b} for a, b in permutations("abc", 2)})
SIDED = PairDesign(
    {a + b: (f"{a}_left", f"{b}_right") for a, b in permutations("abc", 2)},
    {f"{name}_{side}": (name, side) for name in "abc" for side in ("left", "right")},
)
NUMBER = r"(−?\d+\.?\d*)"
CLEAN = {"reliability": 0.97}


def said(text, pattern):
    """The numbers that stand at each # of the pattern, which must be in the text."""
    found = re.search(re.escape(pattern).replace(r"\#", NUMBER), text)
    assert found, f"{pattern!r} is not in {text!r}"
    return [float(each.replace("−", "-")) for each in found.groups()]


@pytest.mark.parametrize(
    ("design", "truth", "settings", "true", "false"),
    [
        (SIX, "sum", {}, {"consistent with a sum, at a gain of #": 2, "Any difference in weight": None}, "weighting"),
        (
            SIX,
            "max",
            {},
            {"with a max,": None, "stronger part weighed more than the weaker, by #": 1},
            "Any difference",
        ),
        (SIX, "min", {}, {"weaker part weighed more than the stronger, by #": 1}, "stronger part"),
        (
            SIX,
            (0.66, 0.28),
            CLEAN,
            {"with a weighting towards the stronger part,": None, "could reflect one rule": None},
            "with an average",
        ),
        (SIX, (0.75, 0.75), CLEAN, {"with sub-additive summation, at a gain of #": 1.5}, "weighting"),
        (
            SIDED,
            PlantedRule(hemisphere_bias=0.4),
            {"bilateral": True},
            {"with an average": None, "contralateral part weighed more than its partner, by #": 0.4},
            "stronger part weighed",
        ),
        (
            SIDED,
            PlantedRule(position_bias=-0.4),
            {},
            {"position right weighed more than its partner, by #": 0.4},
            "left",
        ),
        (
            SIX,
            PlantedRule(object_bias={"a": 0.6}),
            {"stronger": {"a": 1.8}, "reliability": 0.995},
            {"object a weighed more than its partner, by #": 0.6},
            "stronger part weighed",
        ),
        (
            CUED,
            PlantedRule(role_bias=0.6),
            {},
            {
                "attended part and the ignored part were #": 0.8,
                "attended part weighed more than its partner, by #": 0.6,
            },
            "weighted sum",
        ),
        (SIX, PlantedRule(explained=0.6), {}, {"consistent in part with": None, "explained only #": None}, "No rule"),
        (SIX, PlantedRule(explained=0.2), {}, {"no rule fitted": None, "explained only #": None}, "consistent"),
        (
            CENTRED,
            PlantedRule("sum", position_tolerance=0.5),
            {},
            {"include an average and a sum": None, "gain of at least #": 1, "lower bound": None, "gave a gain of #": 2},
            "not a sum|explained",
        ),
        (SIX, "sum", {"separate_runs": SeparateRuns(0.75), "n_runs": 8}, {"this assumes that both": None}, "lower"),
        (SIX, "sum", {"separate_runs": SeparateRuns(0.75, ["ab"]), "n_runs": 8}, {"gain of #": 2}, "assumes"),
        (
            ONE,
            "average",
            {},
            {"weights that sum to about 1, at a gain of #": 1, "One pair cannot show": None},
            "weighed",
        ),
        (
            STACKED,
            PlantedRule(position_bias=0.5),
            {},
            {"cannot tell a bias of object from one of position": None},
            "No",
        ),
        (TRIPLES, "sum", {}, {"with a sum": None, "gain of #": 3}, "pairs"),
        (SIX, "sum", {"n": 1}, {"describes this subject only": None}, "exploratory"),
        (SIX, "sum", {"n": 3}, {"describes these subjects only": None}, "this subject"),
        (SIX, "sum", {"reliability": 0.001}, {"left the rule open": None}, "consistent|weighed|explained"),
    ],
)
def test_the_finding_is_true_of_what_was_planted(design, truth, settings, true, false):
    text = finding(fitted_study(design, {"LOC": simulated(design, truth, **settings)}))
    for pattern, planted in true.items():
        numbers = said(text, pattern)
        assert planted is None or numbers == pytest.approx([planted], abs=0.12)
    assert not re.search(false, text)


def test_a_contralateral_bias_in_real_noise_is_not_called_weighted(real_data):
    truth = Truth(hemisphere_bias=0.4, contralateral_response=1.5)
    text = finding(fitted_study(SIDED, {"LOC": study(SIDED, truth, 0.7, placed=True)}))
    assert said(text, "contralateral part weighed more than its partner, by #") == pytest.approx([0.4], abs=0.1)
    assert "with an average" in text and "stronger part weighed" not in text


@pytest.fixture(scope="module")
def summing():
    return simulated(SIX, "sum", n=6)


@pytest.fixture(scope="module")
def averaging():
    return simulated(SIX, "average", n=6, seed=6)


def test_rois_and_tasks_that_disagree_are_told_apart(summing, averaging):
    places = {("a", "V1"): summing, ("a", "LOC"): summing, ("b", "V1"): summing, ("b", "LOC"): averaging}
    text = finding(fitted_study(SIX, places))
    gains = said(text, "In V1 and in LOC for task a, the responses to pairs were consistent with a sum, at a gain of #")
    gains += said(text, "In LOC for task b, the responses were consistent with an average, at a gain of #")
    assert gains == pytest.approx([2, 1], abs=0.1)


def test_groups_that_disagree_are_not_described_by_their_mean(summing, averaging):
    participants = {"group": ["patient"] * 6 + ["control"] * 6}
    planned = {"patients": {"term": ["gain"], "roi": ["LOC"], "group": ["control", "patient"]}}
    results = fitted_study(SIX, {"LOC": summing + averaging}, participants, planned)
    text = finding(results)
    gains = said(text, "for group control, the responses to pairs were consistent with an average, at a gain of #")
    gains += said(text, "for group patient, the responses were consistent with a sum, at a gain of #")
    assert gains == pytest.approx([1, 2], abs=0.1)
    assert "The planned comparison, patients, was significant." in text
    assert re.search("the gain .*differed between groups in LOC", text)
    planned = said(results_texts(results, {})[0], "in LOC (control − patient) was significantly below 0 (#,")
    assert planned == pytest.approx([-1], abs=0.15)
    assert "sub-additive" not in text
    assert "the voxels of 12 subjects" in results_texts(results, {})[0]


def test_groups_that_agree_are_described_together():
    text = finding(fitted_study(SIX, {"LOC": simulated(SIX, "sum", n=12)}, {"group": ["patient", "control"] * 6}))
    assert "In LOC, the responses to pairs were consistent with a sum," in text
    assert "rules did not differ significantly" in text


def test_types_of_pair_that_disagree_are_not_described_by_their_mean():
    text = finding(fitted_study(TYPED, {"LOC": simulated(TYPED, {"related": "sum", "other": "average"})}))
    gains = said(text, "of type related, the responses to pairs were consistent with a sum, at a gain of #")
    gains += said(text, "of type other, the responses were consistent with an average, at a gain of #")
    assert gains == pytest.approx([2, 1], abs=0.1)


def test_types_of_pair_take_the_place_of_all_pairs_only_where_they_differ():
    results = fitted_study(TYPED, {"LOC": simulated(TYPED, "sum")})
    assert list(shown_fits(results).pair_type) == ["all"]
    stats = results.tables["stats"]
    stats.loc[stats.effect == "gain: related − other", "p_corrected"] = 0.03
    assert list(shown_fits(results).pair_type) == ["related", "other"]


def test_a_bias_that_one_type_confounds_does_not_make_the_types_differ():
    # In the two familiar actions, each object has one position, so their object biases hold the position bias.
    design = paper_design()
    results = fitted_study(design, {"LOC": simulated(design, PlantedRule(position_bias=0.3), n=10, n_voxels=80)})
    between_types = results.tables["stats"].query("family == 'Corrected weights between types of pair'")
    assert len(between_types) > 3 and between_types.p_corrected.min() > 0.05
    assert "pairs of type" not in finding(results)


def test_subjects_who_differ_are_said_to(summing, averaging):
    assert "Subjects differed in the gain" in finding(fitted_study(SIX, {"LOC": summing + averaging}, jackknife=True))


def test_a_limit_of_one_roi_is_stated_for_it_alone(summing):
    text = finding(fitted_study(SIX, {"LOC": summing, "FFA": summing[:2]}))
    assert "the voxels of 2 to 6 subjects" in text
    assert "In FFA, the result describes these subjects only." in text


def test_a_bias_that_could_not_be_estimated_is_not_said_to_be_absent(summing):
    results = fitted_study(SIX, {"LOC": summing})
    results.tables["rule"].loc[results.tables["rule"].term == "object_bias:b", "value"] = np.nan
    text = finding(results)
    assert "gave no estimate of the object bias of b." in text
    assert "between the stronger and the weaker part was at" in text and "between objects" not in text


def without_runs(face_weight, n):
    rng = np.random.default_rng(n)
    singles = rng.gamma(4, 0.5, (n, 2, 30))
    pairs = np.array([face_weight, 1 - face_weight]) @ singles + rng.normal(0, 0.1, (n, 30))
    return [Patterns(np.vstack([a, b])[None], ["face", "body", "person"]) for a, b in zip(singles, pairs, strict=True)]


def test_with_no_runs_the_named_weights_lead_and_are_compared_between_rois():
    places = {"FFA": without_runs(0.8, 7), "EBA": without_runs(0.1, 6), "OFA": without_runs(0.6, 1)}
    text = finding(fitted_study(ONE, places))
    opening = "The uncorrected weights of face and body were "
    assert text.startswith(opening)
    weights = said(text, opening + "# and # in FFA; # and # in EBA; and # and # in OFA (one subject).")
    assert weights == pytest.approx([0.8, 0.2, 0.1, 0.9, 0.6, 0.4], abs=0.04)
    assert "ROIs differed in the weight of face and the weight of body" in text


def test_the_leading_rois_are_the_planned_ones_and_owe_nothing_to_outcomes(summing, averaging):
    names = [f"parcel_{number}" for number in range(9)]
    planned = {"here": {"term": ["gain"], "roi": ["parcel_7"], "against": 1}}
    results = fitted_study(SIX, dict.fromkeys(names[:8], summing) | {names[8]: averaging}, planned=planned)
    reliability = pd.DataFrame({"roi": names, "reliability": [0.1, 0.2, 0.3, 0.9, 0.8, 0.7, 0.6, 0.0, 0.05]})
    results = replace(results, tables=results.tables | {"reliability": reliability})
    assert leading_rois(results) == [names[number] for number in (7, 3, 4, 5, 6, 2)]
    assert finding(results).endswith("Of the 3 other ROIs, 2 allowed a sum alone and 1 allowed an average alone.")
    outcomes = {name: results.tables[name][:0] for name in ("rule", "verdict", "stats", "weights_corrected")}
    assert leading_rois(replace(results, tables=results.tables | outcomes)) == leading_rois(results)
