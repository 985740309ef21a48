"""The one account of a rule in words: for `fit.reason`, the terminal, the report and results.md.

It judges nothing. What was found is in the verdict's record, and the numbers are the terms'.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import isclose, isnan
from typing import NamedTuple, TypeVar

from mvpa_pairs.combination.corrected import terms, verdict
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.combination.corrected.verdict import Verdict
from mvpa_pairs.combination.rules import NAMED_RULES
from mvpa_pairs.design import PairDesign
from mvpa_pairs.wording import extent, in_series, interval, listed, number, percent, sentence, span

Key = TypeVar("Key", bound=Hashable)

_RULES = {
    "average": "an average",
    "sum": "a sum",
    "max": "a max",
    "min": "a min",
    verdict.WEIGHTED: "a weighting towards the stronger part",
    verdict.SUB_ADDITIVE: "sub-additive summation",
    "super-additive": "super-additive summation",
}
_SUMMING_TO_ONE = {"average", "max", "min", verdict.WEIGHTED}
_EQUAL_WEIGHTS = {"average", "sum", verdict.SUB_ADDITIVE, "super-additive"}
_MOST_RULES_NAMED = 3
_MOST_WEIGHTS_NAMED = 3
_MOST_PLACES_NAMED = 3
_MOST_FITS_WEIGHED = 6
_TERM_NAMES = {
    terms.EXPLAINED: "share explained",
    terms.MEAN_GAIN: "gain of the voxels' means",
    terms.ATTENTION_BETA: "attention factor β",
    terms.ATTENTION_SIGMA: "constant σ",
}
_WEIGHT_NAMES = {"role_weight": "the {} part", "position_weight": "the part at position {}", "object_weight": "{}"}
_BALANCES = {
    terms.ASYMMETRY: "between the stronger and the weaker part",
    **{terms.BIAS_OF[owner]: f"between {owner}s" for owner in terms.OWNERS},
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
    """A verdict with the terms that it rests on, and with its place in a study if it has one."""

    n: int = 0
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
        """Those that have a value."""
        return {term: reading for term, reading in self.readings.items() if not isnan(reading.value)}

    @property
    def place(self) -> str:
        return self.roi + f" ({self.within})" * bool(self.within)

    @property
    def is_uncorrected(self) -> bool:
        return any(reading.fit == terms.UNCORRECTED for reading in self.terms.values())

    @property
    def names_rules(self) -> bool:
        return self.outcome not in (verdict.CANNOT_TELL, verdict.NO_RULE_FITS)

    def get(self, kind: str, level: str | None = None) -> Reading | None:
        return self.terms.get(Term(kind, level))

    def clearest_bias(self, owner: str) -> Term:
        """The owner's term that is furthest from zero for its interval. Of two mirror images, the positive one."""
        own = {term: reading for term, reading in self.terms.items() if term.kind == terms.BIAS_OF[owner]}
        return max(own, key=lambda term: (round(max(own[term].low, -own[term].high), 6), own[term].value))


Fits = Sequence[FittedRule]


def term_name(term: Term) -> str:
    """A term as it stands in a sentence, such as "the gain" or "the weight of the attended part"."""
    if term.kind in _WEIGHT_NAMES:
        return f"the weight of {_WEIGHT_NAMES[term.kind].format(term.level)}"
    return f"the {_TERM_NAMES.get(str(term), term.label)}"


def rules_allowed(fit: FittedRule) -> str:
    """What follows "consistent with". Of many rules it gives what they share, or how an average and a sum fared."""
    if len(fit.rules) <= _MOST_RULES_NAMED:
        return listed([_RULES[rule] for rule in fit.rules], word="or") or "none of the standard rules"
    if set(fit.rules) <= _SUMMING_TO_ONE:
        return "weights that sum to about 1"
    kept, excluded = ([_RULES[rule] for rule in ("average", "sum") if (rule in fit.rules) == is_in] for is_in in (1, 0))
    if not kept:
        return f"several rules other than {listed(excluded, word='or')}"
    return f"several rules that include {listed(kept)}" + f" but not {listed(excluded)}" * bool(excluded)


def verdict_in_words(fit: FittedRule) -> str:
    """The rules that are allowed, and what else they need to fit."""
    extras = ["a bias"] * bool(set(fit.biases) - {terms.OFFSET}) + ["an offset"] * (terms.OFFSET in fit.biases)
    return rules_allowed(fit) + f", apart from {listed(extras)}" * bool(extras and fit.rules)


def grouped(fits: Iterable[FittedRule], keys: Callable[[FittedRule], Iterable[Key]]) -> dict[Key, list[FittedRule]]:
    """The fits under each of their `keys` that is not empty."""
    groups: dict[Key, list[FittedRule]] = {}
    for fit in fits:
        for key in filter(None, keys(fit)):
            groups.setdefault(key, []).append(fit)
    return groups


class RuleAccount:
    """What some fits say together. Each method gives sentences, or none where it has nothing to say."""

    def __init__(self, fits: Fits, design: PairDesign) -> None:
        self.fits, self.design = fits, design
        self.is_uncorrected = {fit.is_uncorrected for fit in fits if fit.terms} == {True}
        self._sizes = sorted({len(design.pairs[pair]) for fit in fits for pair in fit.pairs})
        self._displays = "pairs" if self._sizes == [2] else "the displays"
        # Where no rule fits, its weights describe nothing.
        self._fitting = [fit for fit in fits if fit.outcome != verdict.NO_RULE_FITS]

    def n_parts(self, fit: FittedRule) -> int:
        return min(len(self.design.pairs[pair]) for pair in fit.pairs)

    def scale(self) -> Iterator[str]:
        """What the gain is, and what it takes to be consistent with a rule."""
        of_sum = f"{self._sizes[0]}" if len(self._sizes) == 1 else "the number of parts"
        yield f"The gain is the sum of the parts' weights, which is 1 for an average and {of_sum} for a sum."
        yield f"A rule counts as consistent if the weights' 95 % confidence region comes within {verdict.MARGIN} of it."

    def sample(self, n_subjects: int) -> Iterator[str]:
        if sizes := [fit.n for fit in self.fits if fit.n]:
            who = span(sizes, "subject")
            if max(sizes) < n_subjects:
                who = f"{extent(sizes, str)} of the {n_subjects} subjects"
            yield f"The rule was fitted to the voxels of {who}."

    def rules(self) -> Iterator[str]:
        """The rules that the data allow, each with its gain."""
        whose = f"the responses to {self._displays}"
        for place, (claim, fits) in enumerate(grouped(self.fits, lambda fit: [self._claim(fit)]).items()):
            gains = self._gains(fits) * (fits[0].outcome != verdict.NO_RULE_FITS)
            where = self._where(fits)
            yield sentence(f"{where}{', ' * bool(where)}{claim.format('the responses' if place else whose)}{gains}")
        for (rule, is_near), fits in grouped(self.fits, self._kept_against_gain).items():
            why = "the difference was within the margin" if is_near else "the gain itself may be biased"
            yield f"The gain's interval excluded exactly {rule}{self._in(fits)}, but {why}."
        flat = [fit for fit in self.fits if fit.names_rules and "max" in fit.rules and not fit.get(terms.ASYMMETRY)]
        if flat:
            data = "One pair" if all(len(fit.pairs) == 1 for fit in flat) else "These data"
            yield f"{data} cannot show{self._in(flat)} whether the stronger part weighs more, as it does in a max."
        in_doubt = [fit for fit in self.fits if self.design.singles_displaced or not fit.get(terms.GAIN)]
        if fits := [fit for fit in in_doubt if fit.get(terms.MEAN_GAIN)]:
            means = self._amounts([fit.terms[Term(terms.MEAN_GAIN)] for fit in fits])
            yield f"The voxels' mean responses, a cruder measure, gave a gain of {means}{self._in(fits)}."

    def assumptions(self) -> Iterator[str]:
        """They belong wherever a verdict is quoted."""
        by_sentence = grouped(self.fits, lambda fit: re.split(r"(?<=\.) (?=[A-Z])", fit.assumption))
        for assumption, fits in sorted(by_sentence.items(), key=lambda item: len(item[1]) < len(self.fits)):
            limited = f"{self._where(fits, in_full=True)}, {assumption[0].lower()}{assumption[1:-1]}"
            yield assumption if len(fits) == len(self.fits) else sentence(limited)

    def weights(self) -> Iterator[str]:
        """Those of the roles, objects or positions, where they are few."""
        weights = self.named_weights()
        fits = [fit for fit in self._fitting if weights and set(weights) <= set(fit.terms)]
        values = [
            f"{listed(self._amounts([fit.terms[term]], len(fits) == 1) for term in weights)}"
            + f" in {fit.place}" * (len(self.fits) > 1)
            + " (one subject)" * (fit.n == 1 and any(other.n > 1 for other in self.fits))
            for fit in fits
        ]
        if 0 < len(values) <= _MOST_FITS_WEIGHED:
            names = listed(_WEIGHT_NAMES[term.kind].format(term.level) for term in weights)
            yield f"The {'uncorrected ' * self.is_uncorrected}weights of {names} were {in_series(values)}."

    def balance(self) -> Iterator[str]:
        """The clear imbalances. Where there is none, it gives what the intervals allow, and denies nothing."""
        found = [(fit, dict(self._imbalances(fit))) for fit in self._fitting]
        for clause in dict.fromkeys(clause for _, own in found for clause in own):
            fits, sizes = (
                [fit for fit, own in found if clause in own],
                [own[clause] for _, own in found if clause in own],
            )
            yield sentence(f"{clause}{self._in(fits)}, by {self._amounts(sizes)}")
        for owners, fits in grouped(self._fitting, lambda fit: [self._confounded(fit)]).items():
            yield f"This design cannot tell a bias of {owners[0]} from one of {owners[1]}{self._in(fits)}."
        even = [fit for fit, own in found if not own]
        for kinds, fits in grouped(even, lambda fit: [self._bounded(fit)]).items():
            ends = (
                max(high, -low) for fit in fits for term, (_, low, high, _) in fit.terms.items() if term.kind in kinds
            )
            yield (
                f"The intervals put any difference in weight {listed(map(_BALANCES.get, kinds), word='or')} "
                f"at {number(max(ends) + 0.005)} or less{self._in(fits)}."
            )
        for biases, fits in grouped(self._fitting, lambda fit: [self._too_weak(fit)]).items():
            yield f"The data were too weak to estimate {listed(map(term_name, biases), most=2)}{self._in(fits)}."
        offsets = grouped(self._fitting, lambda fit: [self._side_of_offset(fit)])
        for side, fits in offsets.items():
            yield f"The mean response to {self._displays} lay {side} what the weights predict{self._in(fits)}."

    def attention(self) -> Iterator[str]:
        """Which of the three models of attention the ignored part's weight allows."""
        clauses = []
        for models, fits in grouped(self._fitting, lambda fit: [fit.attention_models]).items():
            named = [model if model == verdict.NORMALISATION else f"a {model}" for model in models]
            clauses.append(("all" if len(models) == 3 else listed(named, word="or")) + self._in(fits))
        if clauses:
            models_of = "Of the three models of attention of Doostani et al. (2023)"
            yield f"{models_of}, the weights allowed {in_series(clauses)}."

    def fit(self) -> Iterator[str]:
        scored = [fit for fit in self.fits if fit.get(terms.EXPLAINED)]
        # Singles that were shown elsewhere miss part of the pairs under any rule.
        if not scored or self.design.singles_displaced:
            return
        short = [fit for fit in scored if fit.outcome in (verdict.IN_PART, verdict.NO_RULE_FITS)]
        clauses: list[str] = []
        for lead, fits in (("only ", short), ("", [fit for fit in scored if fit not in short])):
            if fits:
                shares = self._amounts([fit.terms[Term(terms.EXPLAINED)] for fit in fits], shown=percent)
                where = " elsewhere" if clauses and len(scored) == len(self.fits) else self._in(fits)
                clauses.append(f"{lead}{shares}{' of the repeatable variance' * (not clauses)}{where}")
        is_past = any(fit.terms[Term(terms.EXPLAINED)].value >= 1.005 for fit in scored)
        yield f"The fitted rule explained {', and '.join(clauses)}{'; noise can push this share past 100 %' * is_past}."

    def caveats(self) -> Iterator[str]:
        for names, fits in grouped(self.fits, lambda fit: [fit.subjects_differ_in]).items():
            what = listed(term_name(Term.named(name)) for name in names)
            yield f"Subjects differed in {what} by more than their noise{self._in(fits)}, so this describes their mean."
        if any(verdict.WEIGHTED in fit.rules and not set(fit.rules) & set(NAMED_RULES) for fit in self.fits):
            yield "A saturating BOLD response, a mixture of voxels or pooled neurons can also favour the stronger part."

    def named_weights(self) -> list[Term]:
        """The weights of the roles, or else of the objects or positions, where these are few enough to name."""
        design = self.design
        parts = [part for pair in design.pairs for part in design.parts(pair)]
        owners = {terms.ROLE: design.role_names}
        if self.is_uncorrected or len(design.pairs) <= _MOST_WEIGHTS_NAMED:
            owners[terms.OBJECT] = list(dict.fromkeys(part.object for part in parts))
            owners[terms.POSITION] = design.position_names
        for owner, levels in owners.items():
            weights = [Term(terms.WEIGHT_OF[owner], level) for level in levels]
            if 1 < len(weights) <= _MOST_WEIGHTS_NAMED and any(set(weights) <= set(fit.terms) for fit in self.fits):
                return weights
        return []

    def _where(self, fits: Fits, in_full: bool = False) -> str:
        """Such as "in V1 and in LOC for task a". An ROI stands alone if all of its fits are among these."""
        rois: dict[str, list[str]] = {}
        for roi, own in grouped(fits, lambda fit: [fit.roi]).items():
            is_whole = len(own) == sum(fit.roi == roi for fit in self.fits)
            for within in [""] if is_whole else [fit.within for fit in own]:
                rois.setdefault(within, []).append("the ROI “all”" if roi == "all" else roi)
        if len(rois) > _MOST_PLACES_NAMED and not in_full:
            return f"in {len(fits)} of the {len(self.fits)} fits"
        return listed(f"in {listed(own)}" + f" for {within}" * bool(within) for within, own in sorted(rois.items()))

    def _in(self, fits: Fits) -> str:
        """Nothing where the sentence holds for all that the account is about."""
        return "" if len(fits) == len(self.fits) else f" {self._where(fits)}"

    def _amounts(
        self, readings: Sequence[Reading], in_full: bool = True, shown: Callable[[float], str] = number
    ) -> str:
        """A lone value with its interval, or else the range of the values."""
        value, low, high, _ = readings[0]
        if in_full and len(readings) == 1 and not isnan(low):
            return f"{shown(value)} ({interval(low, high, shown)})"
        return extent([reading.value for reading in readings], shown)

    def _claim(self, fit: FittedRule) -> str:
        if fit.names_rules:
            return f"{{}} were consistent {'in part ' * (fit.outcome == verdict.IN_PART)}with {verdict_in_words(fit)}"
        return "no rule fitted {}" if fit.outcome == verdict.NO_RULE_FITS else "{} left the rule open"

    def _gains(self, fits: Fits) -> str:
        gains = [gain for fit in fits if (gain := fit.get(terms.GAIN))]
        if len(gains) < len(fits):
            return ""
        kind = "an uncorrected gain" if self.is_uncorrected else "a gain"
        if " to " in (amounts := self._amounts(gains)) and len(gains) > 1:
            kind = f"{'uncorrected ' * self.is_uncorrected}gains"
        return f", at {kind} of {'at least ' * self.design.singles_displaced}{amounts}"

    def _kept_against_gain(self, fit: FittedRule) -> Iterator[tuple[int, bool]]:
        """Each gain that a retained rule has and the interval excludes, and whether the margin accounts for that."""
        gain, n_parts = fit.get(terms.GAIN), self.n_parts(fit)
        if gain is None or not fit.names_rules:
            return
        of_one = {"average", "max", "min"} if fit.get(terms.ASYMMETRY) else {"average"}
        for rules, exact in ((of_one, 1), ({"sum"}, n_parts)):
            if rules & set(fit.rules) and (gap := max(gain.low - exact, exact - gain.high)) > 0:
                yield exact, gap < n_parts * verdict.MARGIN or not fit.assumption

    def _imbalances(self, fit: FittedRule) -> Iterator[tuple[str, Reading]]:
        """Each clear imbalance as a clause, with its size as a positive number."""
        if asymmetry := fit.get(terms.ASYMMETRY):
            margin = verdict.MARGIN if _EQUAL_WEIGHTS & set(fit.rules) else 0
            if asymmetry.low > margin:
                yield "the stronger part weighed more than the weaker", asymmetry
            elif asymmetry.high < -margin:
                yield "the weaker part weighed more than the stronger", asymmetry.negated()
        for owner in [owner for owner in fit.biases if owner in terms.OWNERS]:
            term = fit.clearest_bias(owner)
            reading = fit.terms[term]
            yield self._bias_clause(owner, term, reading.value > 0), reading if reading.value > 0 else reading.negated()

    def _bias_clause(self, owner: str, term: Term, is_positive: bool) -> str:
        levels = self.design.role_names if owner == terms.ROLE else self.design.position_names
        level, more = term.level, "more" if is_positive else "less"
        if level is None:
            level, more = levels[0 if is_positive else 1], "more"
        if owner == terms.OBJECT:
            return f"the object {level} weighed {more} than its partner"
        if owner != terms.HEMISPHERE:
            return f"{_WEIGHT_NAMES[terms.WEIGHT_OF[owner]].format(level)} weighed {more} than its partner"
        if sorted(name.lower() for name in levels) == ["left", "right"]:
            return f"the {'contra' if level.lower() == 'left' else 'ipsi'}lateral part weighed more than its partner"
        return f"the part at position {level} weighed {more} in the right hemisphere, and the reverse in the left,"

    def _too_weak(self, fit: FittedRule) -> tuple[Term, ...]:
        """The biases that are too uncertain to report. With no gain either, that goes without saying."""
        missing = (term for term in fit.readings if term not in fit.terms and term.kind in terms.BIAS_OF.values())
        return tuple(missing) if fit.get(terms.GAIN) else ()

    def _bounded(self, fit: FittedRule) -> tuple[str, ...]:
        """The kinds of imbalance whose every term has an interval."""
        open_ended = {term.kind for term, reading in fit.readings.items() if isnan(reading.value + reading.low)}
        return tuple(kind for kind in _BALANCES if kind in {term.kind for term in fit.terms} - open_ended)

    def _side_of_offset(self, fit: FittedRule) -> str:
        offset = fit.get(terms.OFFSET) if terms.OFFSET in fit.biases else None
        return "" if offset is None else "above" if offset.value > 0 else "below"

    def _confounded(self, fit: FittedRule) -> tuple[str, ...]:
        """A clear bias and another owner's, if they are one and the same estimate."""
        for owner in [owner for owner in fit.biases if owner in terms.OWNERS]:
            clear = fit.terms[fit.clearest_bias(owner)]
            for other, kind in terms.BIAS_OF.items():
                rivals = [reading for term, reading in fit.terms.items() if term.kind == kind and other != owner]
                if any(isclose(abs(rival.value), abs(clear.value), rel_tol=1e-6) for rival in rivals):
                    return owner, other
        return ()
