import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mvpa_pairs as mp
from mvpa_pairs.design import Single
from mvpa_pairs.simulate.paper_design import paper_design

PAPER = paper_design()


def test_the_papers_contrasts_are_counted_as_on_paper():
    # Each of 12 pairs has 1 swap, 4 that share a placed object, 4 that share a moved one, and 2 that share none.
    assert Counter(PAPER.kind(*contrast) for contrast in PAPER.pair_contrasts()) == {
        "swapped": 6,
        "shared_same_position": 24,
        "shared_other_position": 24,
        "disjoint": 12,
    }
    assert len(PAPER.contrasts()) == 190


@pytest.mark.parametrize(
    ("a", "b", "kind"),
    [
        ("bottle_above", "glass_above", "identity"),
        ("bottle_above", "bottle_below", "position"),
        ("bottle_above", "glass_below", "other"),
        ("bottle_above", "bottle_glass", "other"),
        ("bottle_glass", "glass_bottle", "swapped"),
        ("bottle_glass", "bottle_saw", "shared_same_position"),
        ("bottle_glass", "saw_bottle", "shared_other_position"),
        ("bottle_glass", "saw_plank", "disjoint"),
    ],
)
def test_kinds(a, b, kind):
    assert PAPER.kind(a, b) == PAPER.kind(b, a) == kind


def test_generalizations_go_both_ways_and_keep_what_is_decoded():
    found = PAPER.generalizations()
    assert Counter(each.kind for each in found) == {"identity_across_position": 12, "position_across_identity": 12}
    assert ("bottle_above", "glass_above", "bottle_below", "glass_below", "identity_across_position") in found
    assert ("bottle_below", "glass_below", "bottle_above", "glass_above", "identity_across_position") in found
    assert ("saw_above", "saw_below", "glass_above", "glass_below", "position_across_identity") in found


def test_pairs_are_not_called_disjoint_when_their_objects_are_unknown():
    assert mp.PairDesign(PAPER.pairs).kind("bottle_glass", "glass_bottle") == "other"


def test_parts_keep_their_positions_where_a_pair_is_listed_the_other_way():
    design = mp.PairDesign(PAPER.pairs | {"saw_glass": ("glass_below", "saw_above")}, PAPER.singles)
    assert design.parts("saw_glass") == PAPER.parts("saw_glass")[::-1]
    assert (design.position_names, design.role_names) == (["above", "below"], [])


def test_a_pair_goes_with_its_single():
    left = PAPER.restricted_to(set(PAPER.conditions) - {"bottle_above"})
    assert len(left.pairs) == 9
    assert left.pair_types == {"familiar_action": ["saw_plank"]}


@given(st.permutations(list(PAPER.pairs)), st.permutations(list(PAPER.singles)))
def test_the_order_of_names_does_not_matter(pairs, singles):
    design = mp.PairDesign({name: PAPER.pairs[name] for name in pairs}, {name: PAPER.singles[name] for name in singles})
    assert (design.contrasts(), design.generalizations()) == (PAPER.contrasts(), PAPER.generalizations())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"pairs": {"ab": "ab"}}, "must name its singles"),
        ({"pairs": {"ab": {"attended": "a"}}}, "must name its singles"),
        ({"pairs": {"ab": {"attended": "a", "ignored": []}}}, "must name its singles"),
        ({"pairs": {"a": ("a", "b")}}, "both a pair and a single"),
        ({"pairs": {"p": ("cupp", "cup")}, "singles": {"cup": {"object": "cup"}}}, "Did you mean 'cup'"),
        ({"pairs": {"ab": ("a", "b")}, "factors": {"odd": ["ba"]}}, "not a pair"),
        ({"pairs": {"ab": ("a", "b")}, "pair_types": {"mixed": ["ab"]}}, "already"),
        ({"pairs": {"ab": ("a", "b")}, "pair_types": {"x": ["ab"], "y": ["ab"]}}, "of 2 types"),
        ({"pairs": {"ab": ("a", "b")}, "singles": dict.fromkeys("ab", Single("cup"))}, "same object and position"),
        ({"singles": {"a": "up"}}, "object"),
    ],
)
def test_bad_designs_are_refused(arguments, cause):
    with pytest.raises(mp.InputError, match=cause):
        mp.PairDesign(**arguments)


WORDS = {"left": {"object": "word", "position": "left"}, "right": {"object": "word", "position": "right"}}


def test_the_role_that_the_first_pair_lists_first_leads_and_stays_leading():
    pairs = {"z": {"target": "right", "foil": "left"}, "a": {"foil": "right", "target": "left"}, "m": ["left", "right"]}
    design = mp.PairDesign(pairs, WORDS)
    saved = json.loads(json.dumps(design.to_dict(), sort_keys=True))
    for same in (design, mp.PairDesign(**saved), design.restricted_to(["a", "m", "left", "right"])):
        assert (same.role_names, same.position_names) == (["target", "foil"], ["left", "right"])
        assert same.parts("a") == (("left", "word", "left", "target"), ("right", "word", "right", "foil"))
        assert [part.role for part in same.parts("m")] == [None, None]


def test_listing_the_attended_single_first_makes_the_order_a_role():
    design = mp.PairDesign({"cue_left": ["left", "right"], "cue_right": ["right", "left"]}, WORDS)
    assert design.parts("cue_right") == (("right", "word", "right", "first"), ("left", "word", "left", "second"))
    assert PAPER.role_names == []


@pytest.mark.parametrize(
    ("pairs", "positions"),
    [
        (PAPER.pairs, ["first", "second"]),
        ({"ab": ["a", "b"], "ba": ["b", "a"]}, ["first", "second"]),
        ({"abc": ["a", "b", "c"], "cab": ["c", "a", "b"]}, ["first", "second", "third"]),
        ({"ab": ["a", "b"], "ac": ["a", "c"], "bc": ["b", "c"]}, []),
        ({"person": ["face", "body"]}, []),
    ],
)
def test_without_singles_the_order_is_a_position_where_it_is_systematic(pairs, positions):
    design = mp.PairDesign(pairs)
    assert (design.position_names, design.role_names) == (positions, [])


def test_the_leading_position_survives_losing_the_pairs_that_made_it_lead():
    singles = {f"{what}_{where}": {"object": what, "position": where} for what in "abc" for where in ("up", "down")}
    pairs = {"ab": ["a_up", "b_down"], "ac": ["a_up", "c_down"], "bc": ["c_down", "b_up"]}
    left = mp.PairDesign(pairs, singles).restricted_to(["bc", *singles])
    assert left.position_names == mp.PairDesign(**left.to_dict()).position_names == ["up", "down"]


def test_singles_shown_at_the_centre_are_displaced():
    singles = {name: {"object": name, "position": "centre"} for name in "ab"}
    design = mp.PairDesign({"ab": ["a", "b"], "ba": ["b", "a"]}, singles)
    assert (design.singles_displaced, design.position_names) == (True, ["first", "second"])
    assert not PAPER.singles_displaced


def test_several_singles_can_share_a_role():
    design = mp.PairDesign(**mp.PairDesign({"desk": {"attended": "b", "ignored": ["a", "c"]}}).to_dict())
    assert [(p.single, p.role) for p in design.parts("desk")] == [("b", "attended"), ("a", "ignored"), ("c", "ignored")]


def test_singles_at_two_contrasts_are_compared_only_within_their_type():
    levels = ("low", "high")
    singles = {f"{name}{at}_{level}": Single(name, at) for name in "ab" for at in "LR" for level in levels}
    pairs = {f"{x}{y}_{level}": (f"{x}L_{level}", f"{y}R_{level}") for x, y in ("ab", "ba") for level in levels}
    design = mp.PairDesign(pairs, singles, pair_types={level: [f"ab_{level}", f"ba_{level}"] for level in levels})
    assert tuple(mp.PairDesign(**design.to_dict()).pairs_by_type) == levels
    assert [design.kind("aL_low", other) for other in ("bL_low", "bL_high", "aL_high")] == [
        "identity",
        "other",
        "other",
    ]
    assert [design.kind("ab_low", other) for other in ("ba_low", "ba_high")] == ["swapped", "other"]
    of_tests = [tuple({name.partition("_")[2] for name in each[:4]}) for each in design.generalizations()]
    assert of_tests == [("low",)] * 4 + [("high",)] * 4
    assert design.restricted_to(singles).single_names == sorted(singles)
