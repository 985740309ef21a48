"""Gain, balance and fit in whole sentences, for a few ROIs together. The finding and results.md share them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from math import isclose, isnan
from typing import TypeVar

from mvpa_pairs.combination.corrected import terms, verdict
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.text.fitted_rules import BY_GROUP, BY_TYPE, FittedRule, Reading, fitted_rules, rule_differences
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.study.summary import FIT, shown_fits
from mvpa_pairs.wording import extent, in_series, interval, listed, number, percent, sentence, span

Key = TypeVar("Key", bound=Hashable)
Fits = Sequence[FittedRule]

ALSO_WEIGHTED = "A saturating BOLD response, a mixture of voxels or the pooling of neurons also gives a weighted rule."

_RULES = {
    "average": "an average",
    "sum": "a sum",
    "max": "a max",
    "min": "a min",
    verdict.WEIGHTED: "a weighted rule",
    verdict.SUB_ADDITIVE: "a sub-additive rule",
}
_EQUAL_WEIGHTS = {"average", "sum", verdict.SUB_ADDITIVE}
_NO_VERDICT = (verdict.CANNOT_TELL, verdict.NO_RULE_FITS)
_MOST_RULES_NAMED = 3
_MOST_WEIGHTS_NAMED = 3
_TERM_NAMES = {
    terms.EXPLAINED: "share explained",
    terms.MEAN_GAIN: "gain of the voxels' means",
    terms.ATTENTION_BETA: "attention factor β",
    terms.ATTENTION_SIGMA: "constant σ",
}
_WEIGHT_NAMES = {"role_weight": "the {} part", "position_weight": "the part at position {}", "object_weight": "{}"}


def term_name(term: Term) -> str:
    """A term as it stands in a sentence, such as "the gain" or "the weight of the attended part"."""
    if term.kind in _WEIGHT_NAMES:
        return f"the weight of {_WEIGHT_NAMES[term.kind].format(term.level)}"
    return f"the {_TERM_NAMES.get(str(term), term.label)}"


def rules_allowed(fit: FittedRule) -> str:
    """What follows "consistent with". Where many rules are allowed, it says how the average and the sum fared."""
    if len(fit.rules) <= _MOST_RULES_NAMED:
        return listed([_RULES[rule] for rule in fit.rules], word="or") or verdict.NO_NAMED_RULE
    kept, excluded = ([_RULES[rule] for rule in ("average", "sum") if (rule in fit.rules) == is_in] for is_in in (1, 0))
    if not kept:
        return f"several rules other than {listed(excluded, word='or')}"
    return f"several rules that include {listed(kept)}" + f" but not {listed(excluded)}" * bool(excluded)


def grouped(fits: Iterable[FittedRule], key: Callable[[FittedRule], Key | None]) -> dict[Key, list[FittedRule]]:
    """The fits under each value of `key`, without those for which it is empty."""
    groups: dict[Key, list[FittedRule]] = {}
    for fit in fits:
        if name := key(fit):
            groups.setdefault(name, []).append(fit)
    return groups


class RuleAccount:
    """What the fits in some ROIs say. Each method gives sentences, or none where it has nothing to say.

    A fit to groups or types of pair that disagree may be true of none of them, so theirs take its place.
    """

    def __init__(self, results: Results, rois: Sequence[str]) -> None:
        self.design = results.design
        self.n_parts = min(map(len, self.design.pairs.values()), default=2)
        self._all_are_twos = all(len(parts) == 2 for parts in self.design.pairs.values())
        self.every_fit = fitted_rules(results)
        self.differences = rule_differences(results)
        self._has_tasks = len({fit.task for fit in self.every_fit}) > 1
        self.overall = [fit for roi in rois for fit in self.every_fit if fit.roi == roi and fit.is_overall]
        shown = set(shown_fits(results)[FIT].itertuples(index=False))
        in_rois = [fit for roi in rois for fit in self.every_fit if fit.roi == roi]
        self.fits = [fit for fit in in_rois if tuple(getattr(fit, key) for key in FIT) in shown]
        self.is_uncorrected = {fit.is_uncorrected for fit in self.fits if fit.terms} == {True}

    def parts_of(self, whole: FittedRule, between: str) -> list[FittedRule]:
        """The fits to each group, or to each type of pair, in the same task and ROI."""
        return [
            fit
            for fit in self.every_fit
            if (fit.task, fit.roi) == (whole.task, whole.roi)
            and (fit.group != EVERYONE, fit.pair_type != ALL_PAIRS) == (between == BY_GROUP, between == BY_TYPE)
        ]

    def place(self, fit: FittedRule) -> str:
        """The ROI, with whatever else tells this fit from the others."""
        details = [f"task {fit.task}"] * self._has_tasks + [f"group {fit.group}"] * (fit.group != EVERYONE)
        details += [f"pairs of type {fit.pair_type}"] * (fit.pair_type != ALL_PAIRS)
        return f"{fit.roi} ({', '.join(details)})" if details else fit.roi

    def where(self, fits: Fits) -> str:
        """The places of some of the fits. An ROI stands alone if all of its fits are among them."""
        places: list[str] = []
        for roi, own in grouped(fits, lambda fit: fit.roi).items():
            is_whole = len(own) == sum(fit.roi == roi for fit in self.fits)
            places += [roi] if is_whole else map(self.place, own)
        return listed(places)

    def opening(self) -> Iterator[str]:
        """Gain, and the named weights where they say most. Uncorrected weights lead, since they name no rule well."""
        sizes = [fit.n for fit in self.overall if fit.n]
        who = f"in {span(sizes, 'subject')}, " if sizes else ""
        gain, weights = list(self._gain()), list(self._weights())
        first, *rest = weights + gain if self.is_uncorrected else gain + weights
        yield from map(sentence, [who + first, *rest])
        for assumption, fits in grouped(self.fits, lambda fit: fit.assumption).items():
            yield assumption if len(fits) == len(self.fits) else f"For {self.where(fits)}: {assumption}"

    def scale(self) -> Iterator[str]:
        """What the gain is, for a reader who has no figure beside the text."""
        if any(fit.get(terms.GAIN) or fit.get(terms.MEAN_GAIN) for fit in self.fits):
            parts = f" of {self.n_parts} parts" * (not self._all_are_twos)
            yield f"The gain, which is the sum of the weights, is 1 for an average and {self.n_parts} for a sum{parts}."

    def balance(self) -> Iterator[str]:
        favoured: dict[str, list[tuple[FittedRule, Reading]]] = {}
        for fit in self.fits:
            for clause, reading in self._imbalances(fit):
                favoured.setdefault(clause, []).append((fit, reading))
        for clause, found in favoured.items():
            places, sizes = zip(*found, strict=True)
            yield sentence(f"{clause}{self._in(places)}, by {self._amounts(sizes)}")
        kinds = (terms.ASYMMETRY, *terms.BIAS_OF.values())
        measured = [fit for fit in self.fits if any(term.kind in kinds for term in fit.terms)]
        weak = grouped(measured, lambda fit: tuple(t for t in fit.unreported if t.kind in terms.BIAS_OF.values()))
        for biases, fits in weak.items():
            yield f"The data were too weak to estimate {listed(map(term_name, biases), most=2)}{self._in(fits)}."
        if measured and not favoured and not self.named_weights():
            readings = [reading for fit in measured for term, reading in fit.terms.items() if term.kind in kinds]
            largest = max(max(reading.high, -reading.low) for reading in readings)
            limit = "" if isnan(largest) else f", though the intervals allow a difference of up to {number(largest)}"
            opening = "In the other terms, no" if weak else "No"
            yield f"{opening} part weighed clearly more than its partner{self._in(measured)}{limit}."
        for owners, fits in grouped(self.fits, self._confounded).items():
            yield f"This design cannot tell a bias of {owners[0]} from one of {owners[1]}{self._in(fits)}."
        if offset := [fit for fit in self.fits if terms.OFFSET in fit.biases]:
            yield f"The responses also had an offset from what the weights predict{self._in(offset)}."

    def attention(self) -> Iterator[str]:
        """Which of the three models of attention the ignored part's weight allows."""
        for models, fits in grouped(self.fits, lambda fit: fit.attention_models).items():
            named = [model if model == verdict.NORMALISATION else f"a {model}" for model in models]
            allowed = "all three models of attention" if len(models) == 3 else listed(named, word="or")
            which = " as the model of attention" * (len(models) < 3)
            yield f"The weights allowed {allowed}{which}{self._in(fits)}."

    def fit(self) -> Iterator[str]:
        scored = [fit for fit in self.fits if fit.get(terms.EXPLAINED)]
        # Singles that were shown elsewhere miss part of the pairs under any rule.
        if not scored or self.design.singles_displaced:
            return
        clauses: list[str] = []
        falls_short = (verdict.IN_PART, verdict.NO_RULE_FITS)
        scored.sort(key=lambda fit: fit.outcome not in falls_short)
        for lead, fits in grouped(scored, lambda fit: "only " if fit.outcome in falls_short else " ").items():
            shares = self._amounts([fit.terms[Term(terms.EXPLAINED)] for fit in fits], percent)
            of_what = " of the repeatable variance" * (not clauses)
            where = " elsewhere" if clauses and len(fits) > 2 and len(scored) == len(self.fits) else self._in(fits)
            clauses.append(f"{lead}{shares}{of_what}{where}".strip())
        yield f"The fitted rule explained {', and '.join(clauses)}."

    def caveats(self) -> Iterator[str]:
        for names, fits in grouped(self.fits, lambda fit: fit.subjects_differ_in).items():
            what = listed(term_name(Term.named(name)) for name in names)
            yield f"Subjects differed in {what} by more than their noise{self._in(fits)}, so this describes their mean."
        reported = [fit for fit in self.fits if fit.outcome not in _NO_VERDICT]
        if any(verdict.WEIGHTED in fit.rules and len(fit.rules) <= _MOST_RULES_NAMED for fit in reported):
            yield ALSO_WEIGHTED
        if flat := [
            fit for fit in reported if "max" in fit.rules and len(fit.rules) > 1 and not fit.get(terms.ASYMMETRY)
        ]:
            everywhere = len(flat) == len(reported)
            yield f"A max could not be told from other rules of the same gain{'' if everywhere else self._in(flat)}."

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

    def _in(self, fits: Fits) -> str:
        """Nothing where the sentence holds for all that the account is about."""
        return "" if len(fits) == len(self.fits) else f" in {self.where(fits)}"

    def _amounts(self, readings: Sequence[Reading], shown: Callable[[float], str] = number) -> str:
        """A lone fit's value with its interval, or else the range of the values."""
        if len(self.fits) == 1 and not isnan(readings[0].low):
            value, low, high, _ = readings[0]
            return f"{shown(value)} ({interval(low, high, shown)})"
        return extent([reading.value for reading in readings], shown)

    def _with_gains(self, fits: Fits) -> str:
        gains = [gain for fit in fits if (gain := fit.get(terms.GAIN))]
        if len(gains) < len(fits):
            return f" in {self.where(fits)}"
        bound = "at least " * self.design.singles_displaced
        if len(self.fits) == 1:
            return f" in {self.where(fits)}, with a gain of {bound}{self._amounts(gains)}"
        return f" (gain {bound}{self._amounts(gains)}) in {self.where(fits)}"

    def _gain(self) -> Iterator[str]:
        def consistent(fit: FittedRule) -> str:
            in_part = "in part " * (fit.outcome == verdict.IN_PART)
            return "" if fit.outcome in _NO_VERDICT else f"{in_part}with {rules_allowed(fit)}"

        displays = "pairs" if self._all_are_twos else "the displays"
        if clauses := [rules + self._with_gains(fits) for rules, fits in grouped(self.fits, consistent).items()]:
            yield f"the responses to {displays} were consistent {in_series(clauses)}"
        by_outcome = grouped(self.fits, lambda fit: fit.outcome)
        if fits := by_outcome.get(verdict.NO_RULE_FITS):
            yield f"no rule fitted the responses to {displays} in {self.where(fits)}"
        if fits := by_outcome.get(verdict.CANNOT_TELL):
            yield f"the data could not tell which rule holds{self._with_gains(fits)}"
        in_doubt = [fit for fit in self.fits if self.design.singles_displaced or not fit.get(terms.GAIN)]
        if fits := [fit for fit in in_doubt if fit.get(terms.MEAN_GAIN)]:
            means = self._amounts([fit.terms[Term(terms.MEAN_GAIN)] for fit in fits])
            yield f"the voxels' mean responses, a cruder measure, gave a gain of {means}{self._in(fits)}"

    def _weights(self) -> Iterator[str]:
        if not (weights := self.named_weights()):
            return
        values = [
            f"{listed(self._amounts([fit.terms[term]]) for term in weights)} in {self.place(fit)}"
            + " (one subject)" * (fit.n == 1 and any(other.n > 1 for other in self.fits))
            for fit in self.fits
            if set(weights) <= set(fit.terms)
        ]
        names = listed(_WEIGHT_NAMES[term.kind].format(term.level) for term in weights)
        yield f"the {'uncorrected ' * self.is_uncorrected}weights of {names} were {in_series(values)}"

    def _imbalances(self, fit: FittedRule) -> Iterator[tuple[str, Reading]]:
        """Each clear imbalance as a clause, with its size as a positive number."""
        if asymmetry := fit.get(terms.ASYMMETRY):
            margin = verdict.MARGIN if _EQUAL_WEIGHTS & set(fit.rules) or fit.outcome == verdict.NO_RULE_FITS else 0
            if asymmetry.low > margin:
                yield "the stronger part weighed more than the weaker", asymmetry
            elif asymmetry.high < -margin:
                yield "the weaker part weighed more than the stronger", _negated(asymmetry)
        for owner in [owner for owner in fit.biases if owner in terms.OWNERS]:
            term = fit.clearest_bias(owner)
            reading = fit.terms[term]
            yield self._bias_clause(owner, term, reading.value > 0), reading if reading.value > 0 else _negated(reading)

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

    def _confounded(self, fit: FittedRule) -> tuple[str, str] | None:
        """A clear bias and another owner's, if they are one and the same estimate."""
        for owner in [owner for owner in fit.biases if owner in terms.OWNERS]:
            clear = fit.terms[fit.clearest_bias(owner)]
            for other, kind in terms.BIAS_OF.items():
                rivals = [reading for term, reading in fit.terms.items() if term.kind == kind and other != owner]
                if any(isclose(abs(rival.value), abs(clear.value), rel_tol=1e-6) for rival in rivals):
                    return owner, other
        return None


def _negated(reading: Reading) -> Reading:
    return Reading(-reading.value, -reading.high, -reading.low, reading.fit)


def tally(fits: Fits) -> str:
    """How the verdicts fell, as "3 allowed a sum alone and 2 gave no verdict"."""

    def reading(fit: FittedRule) -> str:
        if fit.outcome in _NO_VERDICT:
            return "fitted no rule" if fit.outcome == verdict.NO_RULE_FITS else "gave no verdict"
        if len(fit.rules) > 1:
            return "allowed several rules"
        alone = " alone" * (len(fit.rules) == 1) + ", in part" * (fit.outcome == verdict.IN_PART)
        return f"allowed {rules_allowed(fit)}{alone}"

    counts = sorted(grouped(fits, reading).items(), key=lambda item: -len(item[1]))
    return listed(f"{len(own):,} {name}" for name, own in counts)
