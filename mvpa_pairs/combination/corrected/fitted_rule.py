"""A verdict with the terms that it rests on, and the names that rules and terms have in a sentence."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import isnan
from typing import NamedTuple

from mvpa_pairs.combination.corrected import terms, verdict
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.combination.corrected.verdict import Verdict
from mvpa_pairs.design import PairDesign
from mvpa_pairs.wording import listed

WEIGHT_NAMES = {"role_weight": "the {} part", "position_weight": "the part at position {}", "object_weight": "{}"}

_RULES = {
    "average": "an average",
    "sum": "a sum",
    "max": "a max",
    "min": "a min",
    verdict.WEIGHTED: "a weighting towards the stronger part",
    verdict.SUB_ADDITIVE: "sub-additive summation",
    verdict.SUPER_ADDITIVE: "super-additive summation",
}
_SUMMING_TO_ONE = {"average", "max", "min", verdict.WEIGHTED}
_MOST_RULES_NAMED = 3
_TERM_NAMES = {
    terms.EXPLAINED: "share explained",
    terms.MEAN_GAIN: "gain of the voxels' means",
    terms.ATTENTION_BETA: "attention factor β",
    terms.ATTENTION_SIGMA: "constant σ",
    **{str(Term(terms.GAIN_SPLIT, split)): f"gain's split by {split}" for split in terms.SPLITS},
}


class Reading(NamedTuple):
    """A term's value, its 95 % interval, and the fit that it came from."""

    value: float
    low: float
    high: float
    fit: str

    def negated(self) -> "Reading":
        return Reading(-self.value, -self.high, -self.low, self.fit)


@dataclass(frozen=True)
class FittedRule(Verdict):
    """A verdict with its terms, and with its place in a study if it has one."""

    n: int = 0
    n_parts: int = 2
    pairs: tuple[str, ...] = ()
    readings: Mapping[Term, Reading] = field(default_factory=dict)
    task: str = ""
    roi: str = ""
    pair_type: str = ""
    group: str = ""
    within: str = ""
    """What tells it from the ROI's other fits, in words."""

    @cached_property
    def terms(self) -> dict[Term, Reading]:
        """The readings that have a value."""
        return {term: reading for term, reading in self.readings.items() if not isnan(reading.value)}

    @property
    def place(self) -> str:
        return f"{self.roi} ({self.within})" if self.roi and self.within else self.roi or self.within

    @property
    def is_uncorrected(self) -> bool:
        return any(reading.fit == terms.UNCORRECTED for reading in self.terms.values())

    @property
    def names_rules(self) -> bool:
        return self.outcome in ("", verdict.IN_PART)

    def get(self, kind: str, level: str | None = None) -> Reading | None:
        return self.terms.get(Term(kind, level))

    def clearest_bias(self, owner: str) -> Term:
        """The owner's term that is furthest from zero for its interval. Of two mirror images, the positive one."""
        own = {term: reading for term, reading in self.terms.items() if term.kind == terms.BIAS_OF[owner]}
        return max(own, key=lambda term: (round(max(own[term].low, -own[term].high), 6), own[term].value))


def gain_name(design: PairDesign, pair_types: Iterable[str] = ()) -> str:
    """What the gain of these types, or of all pairs, is called. That of a display with one part is a ratio."""
    pairs = [pair for name in pair_types for pair in design.pairs_by_type.get(name, design.pairs)] or design.pairs
    names = {"ratio" if len(design.pairs[pair]) == 1 else "gain" for pair in pairs}
    return " or ".join(sorted(names)) or "gain"


def term_name(term: Term, gain: str = "gain") -> str:
    """A term as it stands in a sentence, such as "the gain" or "the weight of the attended part"."""
    if term.kind in WEIGHT_NAMES:
        return f"the weight of {WEIGHT_NAMES[term.kind].format(term.level)}"
    return f"the {gain if term.kind == terms.GAIN else _TERM_NAMES.get(str(term), term.label)}"


def type_in_words(pair_type: str) -> str:
    """The types that the design makes of its pairs' sizes need no name."""
    by_size = re.fullmatch(r"(\d+)_(parts?)", pair_type)
    return f"displays of {by_size[1]} {by_size[2]}" if by_size else f"pairs of type {pair_type}"


def rules_allowed(fit: Verdict) -> str:
    """What follows "consistent with". Of many rules it gives what they share, or how an average and a sum fared."""
    if len(fit.rules) <= _MOST_RULES_NAMED:
        return listed([_RULES[rule] for rule in fit.rules], word="or") or "none of the standard rules"
    if set(fit.rules) <= _SUMMING_TO_ONE:
        return "weights that sum to about 1"
    kept, excluded = ([_RULES[rule] for rule in ("average", "sum") if (rule in fit.rules) == is_in] for is_in in (1, 0))
    if not kept:
        return f"several rules other than {listed(excluded, word='or')}"
    return f"several rules that include {listed(kept)}" + f" but not {listed(excluded)}" * bool(excluded)


def verdict_in_words(fit: Verdict) -> str:
    """The rules that are allowed, and what else they need to fit."""
    extras = ["a bias"] * bool(set(fit.biases) - {terms.OFFSET}) + ["an offset"] * (terms.OFFSET in fit.biases)
    return rules_allowed(fit) + f", apart from {listed(extras)}" * bool(extras and fit.rules)
