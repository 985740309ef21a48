"""Random truths are planted in random designs, and every sentence of results.md is checked against them.

`python -m tests.report.test_true_sentences 300` counts the false sentences of each kind in that many studies.
"""

import re
import sys
from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from math import log

import numpy as np
import pytest

from mvpa_pairs.design import PairDesign
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.report.results_text import results_texts
from tests.report.fitted_study import fitted_study

SIX = {a + b: (a, b) for a, b in combinations("abcd", 2)}
DESIGNS = {
    "one pair": PairDesign({"ab": ("a", "b")}),
    "six pairs": PairDesign(SIX),
    "positions": PairDesign(
        {a + b: (f"{a}_up", f"{b}_down") for a, b in permutations("abc", 2)},
        {f"{name}_{place}": (name, place) for name in "abc" for place in ("up", "down")},
    ),
    "roles": PairDesign({a + b: {"attended": a, "ignored": b} for a, b in permutations("abc", 2)}),
    "types": PairDesign(
        {a + b: (a, b) for a, b in combinations("abcde", 2)}, pair_types={"near": ["ab", "bc", "cd", "de", "ae"]}
    ),
    "sizes": PairDesign(SIX | {"".join(four): four for four in combinations("abcde", 4)}),
    "one part": PairDesign({"together": ["apart"]}),
}
ROIS = ["V1", "V2", "V4", "LOC", "FFA"]
N_SUBJECTS = 10
# The gain and the asymmetry of each rule, under the words that the text has for it.
RULES = {
    "an average": (1, 0),
    "a sum": (2, 0),
    "a max": (1, 1),
    "a min": (1, -1),
    "a weighting towards the stronger part": (1, 0.5),
    "sub-additive summation": (1.5, 0),
    "super-additive summation": (2.6, 0),
}
OF_EXPONENT = {0: "an average", 0.5: "sub-additive summation", 1: "a sum"}


@dataclass(frozen=True)
class Truth:
    rule: str
    gain: float
    asymmetry: float = 0
    bias: float = 0
    """Towards the first part of each pair if it has a position or a role, and else towards the object a."""
    offset: float = 0
    misfit: bool = False


def random_truths(name, rng):
    """For each type of pair in one ROI."""
    if name == "one part":
        return {"all": Truth("a ratio", rng.uniform(0.4, 1.2))}
    if name == "sizes":
        exponent = rng.choice(list(OF_EXPONENT))
        return {f"{size}_parts": Truth(OF_EXPONENT[exponent], size**exponent) for size in (2, 4)}
    first, second = (Truth(rule, *RULES[rule]) for rule in rng.choice(list(RULES), 2))
    if name == "types":
        return {"near": first, "other": second}
    extras = [{}, {"bias": rng.choice([-0.4, 0.4])}, *[{"offset": 1}, {"misfit": True}] * (name != "one pair")]
    return {"all": replace(first, **extras[rng.integers(len(extras))])}


def subject(design, truths, rng, n_voxels=80, n_runs=4):
    """Written out here, so that the truth owes nothing to the package's simulator."""
    responses = {name: rng.gamma(4, 0.5, n_voxels) for name in design.single_names}
    for pair, singles in design.pairs.items():
        truth, parts = truths.get("all") or truths[design.type_of(pair)], np.array([responses[s] for s in singles])
        response = truth.gain * parts.mean(axis=0) + truth.offset + truth.misfit * rng.normal(0, 0.6, n_voxels)
        if len(parts) == 2:
            leads = bool(design.position_names or design.role_names) or singles[0] == "a"
            half = (parts[0] - parts[1]) / 2
            response += truth.asymmetry * abs(half) + truth.bias * leads * half
        responses[pair] = response
    values = np.array(list(responses.values()))
    return Patterns(values + rng.normal(0, 0.3, (n_runs, *values.shape)), list(responses))


def random_study(seed, n_rois=None):
    """The design's name, the truth of each (ROI, type of pair), and results.md."""
    rng, name = np.random.default_rng(seed), list(DESIGNS)[seed % len(DESIGNS)]
    design, rois = DESIGNS[name], ROIS[: n_rois or rng.integers(1, 4)]
    truths = {roi: random_truths(name, rng) for roi in rois}
    types = list(truths["V1"])
    planned = {
        "level": {"term": ["gain"], "roi": ["V1"], "pair_type": types[:1], "against": 1},
        "contrast": {"term": ["gain"], "roi": rois[:2], "pair_type": types[-1:]},
    }
    places = {roi: [subject(design, truths[roi], rng) for _ in range(N_SUBJECTS)] for roi in rois}
    results = fitted_study(design, places, planned=planned if len(rois) > 1 else {"level": planned["level"]})
    flat = {(roi, pair_type): truth for roi in rois for pair_type, truth in truths[roi].items()}
    return name, flat, results_texts(results, {"summary": 1, "planned": 2, "biases": 3})[0]


def prose_of(text):
    return " ".join(line for line in text.splitlines() if line and line[0] not in "#|" and "**Table" not in line)


def truths_at(sentence, truths):
    """Those of the places that a sentence names, or all if it names none. None if it only counts its places."""
    if re.search(r"of the \d+ fits|at least one fit", sentence):
        return None
    roi = "(?:" + "|".join(ROIS) + ")"
    found = re.findall(rf"\b[Ii]n ({roi}(?:(?:, | and ){roi})*)(?: for (?:pairs of type|displays of) (\w+))?", sentence)
    return [
        truth
        for (name, pair_type), truth in truths.items()
        if not found or any(name in rois and pair_type.startswith(within) for rois, within in found)
    ]


def amounts_hold(text, values, slack=0.06):
    """Whether "0.5 (95 % CI 0.4 to 0.6)" holds the true value, or "0.5 to 0.9" spans the true values."""
    numbers = [float(each) for each in re.findall(r"-?\d+\.\d+", text.replace("−", "-"))]
    if "CI" in text:
        return all(numbers[1] - slack / 3 <= value <= numbers[2] + slack / 3 for value in values)
    return abs(numbers[0] - min(values)) < 2 * slack and abs(numbers[-1] - max(values)) < 2 * slack


def rule_holds(words, truth):
    if "sum to about 1" in words:
        return truth.gain == 1
    if "several rules" in words:
        _, *excluded = re.split("but not|other than", words)
        return truth.rule not in "".join(excluded)
    return truth.rule in words


def verdict_holds(found, here, everywhere, design):
    words = found["rules"]
    extras = ("a bias" in words, "an offset" in words, bool(found["in_part"]))
    return all(
        rule_holds(words, each) and all(true or not said for said, true in zip(extras, own, strict=True))
        for each in here
        for own in [(each.bias, each.offset, each.misfit)]
    )


def planned_holds(found, here, everywhere, design):
    types = [pair_type for roi, pair_type in everywhere if roi == "V1"]
    true, null = everywhere["V1", types[0]].gain, 1
    if found["name"] == "contrast":
        true, null = everywhere["V1", types[-1]].gain - everywhere["V2", types[-1]].gain, 0
    side = {"above": true > null, "below": true < null, None: abs(true - null) < 0.2}[found["side"]]
    return side and amounts_hold(found["amounts"], [true]) and ("the ratio" in found[0]) == (design == "one part")


def bias_holds(found, here, everywhere, design):
    first, more = found["part"] in ("object a", "attended part", "part at position up"), found["more"] == "more"
    if design == "six pairs" and not first:
        # The other objects lose to a in one of their three pairs.
        return amounts_hold(found["amounts"], [each.bias / (-3 if more else 3) for each in here])
    return amounts_hold(found["amounts"], [each.bias if first == more else -each.bias for each in here])


def weights_hold(found, here, everywhere, design):
    clauses = re.split(r";|, and ", found["values"])
    return all(
        abs(float(said.replace("−", "-")) - (truth.gain + sign * truth.bias) / 2) < 0.12
        for clause in clauses
        for truth in truths_at(clause, everywhere)
        for said, sign in zip(re.findall(r"−?\d\.\d\d", re.sub(r"\(.*?\)", "", clause)), (1, -1), strict=True)
    )


def exponent_holds(found, here, everywhere, design):
    return all(
        amounts_hold(clause, [log(each.gain, 2) for each in truths_at(clause, everywhere)[::2]])
        for clause in re.split(r";|, and ", found["values"])
    )


def attention_holds(found, here, everywhere, design):
    """Where the truth is one of the two linear models, it must be among those allowed."""
    models = {1: "weighted sum", 0.5: "weighted average"}
    return all(
        "all" in clause.split() or models.get((truth.gain - truth.bias) / 2, "") in clause
        for clause in re.split(r";|, and ", found["models"])
        for truth in truths_at(clause, everywhere) or ()
    )


def share_holds(found, here, everywhere, design):
    short, _, rest = found["shares"].partition(", and ") if "only" in found[0] else ("", "", found["shares"])
    if short and not all(each.misfit for each in truths_at(short, everywhere) or ()):
        return False
    # The one sign of a misfit that is too slight to be called so is a lower share.
    lowest = min(map(int, re.findall(r"(\d+) %", rest.replace("95 % CI", ""))), default=100)
    return lowest > 80 or any(each.misfit or (each.asymmetry and design == "one pair") for each in everywhere.values())


def each(holds):
    """A check of every truth at the sentence's places."""
    return lambda found, here, everywhere, design: all(holds(found, truth) for truth in here)


def of(value):
    """A check of the sentence's numbers."""
    return lambda found, here, everywhere, design: amounts_hold(found["amounts"], [value(truth) for truth in here])


def only_in(*designs):
    return lambda found, here, everywhere, design: design in designs


# Each kind of sentence with its check. A sentence may be of several kinds, and must be of one.
KINDS = {
    "overview": (
        r"The results cover (?P<n>\d+) subjects and (?P<rois>one|\d) ROI",
        lambda found, here, everywhere, design: (
            (int(found["n"]), int(found["rois"].replace("one", "1"))) == (N_SUBJECTS, len(dict(list(everywhere))))
        ),
    ),
    "sample": (r"The fit used .* of (?P<n>\d+) subjects", each(lambda found, _: int(found["n"]) == N_SUBJECTS)),
    "planned": (
        r"In the planned comparison (?P<name>\w+), .*(significantly (?P<side>above|below)|not differ).*?\((?P<amounts>"
        r"[^(]*?CI.*?);",
        planned_holds,
    ),
    "scale": (
        r"The gain is the sum .* and (?P<sum>2|the number of parts) for a sum",
        lambda found, here, everywhere, design: design != "one part" and (found["sum"] == "2") == (design != "sizes"),
    ),
    "verdict": (r"consistent (?P<in_part>in part )?with (?P<rules>.*?)(, at |\.$)", verdict_holds),
    "gain": (r", at (a gain|gains) of (?P<amounts>.*)", of(lambda truth: truth.gain)),
    "ratio": (r"the ratio of the responses \(together / apart\) was (?P<amounts>.*)", of(lambda t: t.gain)),
    "what a ratio is": (r"The ratio of two responses", only_in("one part")),
    "exponent": (r"The exponent was (?P<values>.*)", exponent_holds),
    "what an exponent is": (r"As a power of the number of parts", only_in("sizes")),
    "one pair": (r"One pair cannot show", only_in("one pair")),
    "stronger": (r"The stronger part weighed more .*, by (?P<amounts>.*)", of(lambda truth: truth.asymmetry)),
    "weaker": (r"The weaker part weighed more .*, by (?P<amounts>.*)", of(lambda truth: -truth.asymmetry)),
    "bias": (r"The (?P<part>.*) weighed (?P<more>more|less) than its partner.*, by (?P<amounts>.*)", bias_holds),
    "weights": (r"The weights of .* were (?P<values>.*)", weights_hold),
    "bound": (
        r"Any difference in weight (?P<between>.*) was at most (?P<most>\d\.\d+)",
        each(
            lambda found, truth: (
                max(abs(truth.asymmetry) * ("stronger" in found["between"]), abs(truth.bias)) <= float(found["most"])
            )
        ),
    ),
    "offset": (r"lay (?P<side>\w+) what the weights predict", each(lambda f, t: t.offset and f["side"] == "above")),
    "attention": (r"models of attention .* the weights allowed (?P<models>.*)", attention_holds),
    "share": (r"The fit explained (?P<shares>.*?)(; noise.*)?$", share_holds),
    "causes": (
        r"The intermediate weights could reflect (?P<open>.*)",
        each(lambda f, t: t.offset or "all voxels share" in f["open"]),
    ),
    "lower bound": (r"suggest that the gain may be too low", each(lambda found, truth: truth.offset)),
    "no fit": (r"no rule fitted", each(lambda found, truth: truth.misfit)),
    # Neither was planted anywhere.
    "subjects differ": (r"Subjects differed in", only_in()),
    "blend": (r"so it may be a blend of voxels", only_in()),
}
MAKES_NO_CLAIM = (
    r"simulated|nothing below was measured|Holm-corrected|Figures are numbered|See Tables? \d|are plotted|"
    r"A rule counts as consistent|[Ii]t is assumed|assumptions that are stated|can also come from|"
    r"interval excluded exactly|left the rule open|gave no estimate|These data cannot show"
)
LACKED = {
    "position": {"positions"},
    "role|attend|attention": {"roles"},
    "of type": {"types"},
    "exponent|displays of": {"sizes"},
    "ratio": {"one part"},
    "gain|weigh": set(DESIGNS) - {"one part"},
    "hemisphere|lateral|group|session|task": set(),
}


def judged(design, truths, text):
    """(kind, sentence, whether it is true) for each claim of the text."""
    prose = re.sub(r"; Figure \d| \(Figure \d\)", "", prose_of(text))
    # The text warns that an asymmetry shifts the gain of one pair, so those gains are no claim.
    is_shifted = "would also shift the gain" in prose and any(truth.asymmetry for truth in truths.values())
    for sentence in re.split(r"(?<=\.)\*{0,2} (?=[A-Z])", prose):
        kinds = {kind: found for kind, (pattern, _) in KINDS.items() if (found := re.search(pattern, sentence))}
        if not kinds and not re.search(MAKES_NO_CLAIM, sentence):
            yield "unknown", sentence, False
        for kind, found in kinds.items():
            here = truths_at(sentence, truths)
            if here is not None and not (is_shifted and kind in ("gain", "planned", "weights")):
                yield kind, sentence, bool(KINDS[kind][1](found, here, truths, design))


@pytest.fixture(scope="module")
def studies():
    return [random_study(seed) for seed in range(3 * len(DESIGNS))]


def test_each_kind_of_sentence_is_true_of_what_was_planted(studies):
    claims = [claim for study in studies for claim in judged(*study)]
    assert {kind for kind, _, _ in claims} >= set(KINDS) - {"no fit", "lower bound", "subjects differ", "blend"}
    # A few claims rest on 95 % intervals that miss. No kind may be false more often than they do.
    false = [(kind, sentence) for kind, sentence, is_true in claims if not is_true]
    assert len(false) <= 0.02 * len(claims) and "unknown" not in dict(false), false
    made = Counter(kind for kind, _, _ in claims)
    assert all(n <= 0.15 * made[kind] for kind, n in Counter(kind for kind, _ in false).items()), false


def test_the_checks_notice_another_truth(studies):
    def other(truth):
        return Truth("no such rule", truth.gain + 0.5, truth.asymmetry + 0.7, truth.bias + 0.7)

    claims = [
        (kind, is_true)
        for design, truths, text in studies
        for kind, _, is_true in judged(design, {place: other(truth) for place, truth in truths.items()}, text)
    ]
    never_true = {kind for kind, _ in claims} - {kind for kind, is_true in claims if is_true}
    assert never_true >= {"gain", "ratio", "exponent", "stronger", "weaker", "bias", "weights", "bound", "offset"}
    assert {("verdict", False), ("planned", False), ("share", False)} <= set(claims)


def test_nothing_is_said_of_what_the_design_lacks(studies):
    for design, _, text in studies:
        assert [
            words for words, have in LACKED.items() if design not in have and re.search(rf"\b({words})", text)
        ] == []


@pytest.mark.parametrize("design", ["roles", "types"])
def test_five_rois_and_two_planned_tests_take_under_600_words(design):
    _, _, text = random_study(list(DESIGNS).index(design), n_rois=5)
    assert text.count("In the planned comparison") == 2
    assert len(prose_of(text).split()) < 600


if __name__ == "__main__":
    made, false, lengths = Counter(), Counter(), []
    for seed in range(int(sys.argv[1])):
        study = random_study(1000 + seed, n_rois=5 if seed % 3 == 0 else None)
        lengths += [len(prose_of(study[2]).split())] * (seed % 3 == 0)
        for kind, sentence, is_true in judged(*study):
            made[kind] += 1
            false[kind] += not is_true
            if not is_true:
                print(f"{1000 + seed}, {study[0]}, {kind}: {sentence}")
    print(*(f"{kind}: {false[kind]} of {made[kind]} false" for kind in made), sep="\n")
    print(f"In all, {false.total()} of {made.total()}. Words with five ROIs: {min(lengths)} to {max(lengths)}.")
