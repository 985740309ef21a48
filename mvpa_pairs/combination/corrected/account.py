"""The one account of a rule in words: for `fit.reason`, the terminal, the report and results.md.

What was found is in the verdict's record, and the numbers are those of its terms.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from math import ceil, isnan
from typing import TypeVar

from mvpa_pairs.combination.corrected import terms, verdict
from mvpa_pairs.combination.corrected.assumptions import LASTING
from mvpa_pairs.combination.corrected.fitted_rule import (
    WEIGHT_NAMES,
    FittedRule,
    Reading,
    term_name,
    verdict_in_words,
)
from mvpa_pairs.combination.corrected.terms import Term, confounded_owners
from mvpa_pairs.combination.rules import NAMED_RULES
from mvpa_pairs.design import PairDesign
from mvpa_pairs.wording import extent, has_width, in_series, interval, listed, number, percent, sentence, span

Key = TypeVar("Key", bound=Hashable)
Fits = Sequence[FittedRule]

_EQUAL_WEIGHTS = {"average", "sum", verdict.SUB_ADDITIVE, verdict.SUPER_ADDITIVE}
_MOST_WEIGHTS_NAMED = 3
_MOST_PLACES_NAMED = 3
_MOST_FITS_WEIGHED = 6
_BALANCES = {
    terms.ASYMMETRY: "between the stronger and the weaker part",
    **{terms.BIAS_OF[owner]: f"between {owner}s" for owner in terms.OWNERS},
    terms.BIAS_OF[terms.HEMISPHERE]: "between positions by hemisphere",
}
_CAUSES = {
    "the same weights in every voxel": "one rule that all voxels share",
    "divisive normalisation": "divisive normalisation within each voxel",
}
_UPPER_HALVES = dict(zip(terms.SPLITS, ("that responded more", "that favoured the pairs more"), strict=True))


def grouped(fits: Iterable[FittedRule], keys: Callable[[FittedRule], Iterable[Key]]) -> dict[Key, list[FittedRule]]:
    """The fits under each of their `keys` that is not empty."""
    groups: dict[Key, list[FittedRule]] = {}
    for fit in fits:
        for key in filter(None, keys(fit)):
            groups.setdefault(key, []).append(fit)
    return groups


class RuleAccount:
    """What some fits say together. Each method gives sentences, or none where it has nothing to say.

    `wholes` are the fits for all pairs, which hold the exponent where the `fits` are of pairs of several sizes.
    """

    def __init__(self, fits: Fits, design: PairDesign, noise_free: bool = False, wholes: Fits = ()) -> None:
        self.fits, self.design, self.noise_free = fits, design, noise_free
        self.with_exponent = [fit for fit in wholes if fit.get(terms.EXPONENT)]
        self.is_uncorrected = {fit.is_uncorrected for fit in fits if fit.terms} == {True}
        self._sizes = sorted({fit.n_parts for fit in fits})
        self._displays = "pairs" if self._sizes == [2] else "the displays"
        self._voxel = "unit" if noise_free else "voxel"
        # Where no rule fits, its weights describe nothing.
        self._fitting = [fit for fit in fits if fit.outcome != verdict.NO_RULE_FITS and fit.n_parts > 1]

    def sample(self, n_subjects: int) -> Iterator[str]:
        by_group = grouped(self.fits, lambda fit: [(fit.task, fit.roi, fit.pairs)] * bool(fit.n))
        if sizes := [sum(fit.n for fit in groups) for groups in by_group.values()]:
            noun = "model" if self.noise_free else "subject"
            who = f"{extent(sizes, str)} of the {n_subjects} {noun}s" if max(sizes) < n_subjects else span(sizes, noun)
            yield f"The fit used the {'noise-free ' * self.noise_free}{self._voxel}s of {who}."

    def scale(self) -> Iterator[str]:
        """What the gain is, and what it takes to be consistent with a rule."""
        if 1 in self._sizes:
            yield "The ratio of two responses is the slope of the one on the other, which is 1 if they are equal."
        if sizes := [size for size in self._sizes if size > 1]:
            of_sum = sizes[0] if len(sizes) == 1 else "the number of parts"
            yield f"The gain is the sum of the parts' weights, which is 1 for an average and {of_sum} for a sum."
            are_exact = self.noise_free and all(fit.n == 1 for fit in self.fits)
            reach = "the weights come" if are_exact else "the weights' 95 % confidence region comes"
            yield f"A rule counts as consistent if {reach} within {verdict.MARGIN} of it."

    def rules(self) -> Iterator[str]:
        """The rules that the data allow, each with its gain."""
        whose = f"the responses to {self._displays}"
        for place, (claim, fits) in enumerate(grouped(self.fits, lambda fit: [self._claim(fit)]).items()):
            clause = claim.format("the responses" if place else whose) + self._gains(fits)
            yield sentence(", ".join(filter(None, [self._where(fits), clause])))
        yield from self._by_sentence(lambda fit: fit.obstacle)
        yield from self.exponent()
        for (exact, is_near), fits in grouped(self.fits, self._kept_against_gain).items():
            lay = "The gain was not" if self.noise_free else "The gain's interval excluded"
            why = "the difference was within the margin" if is_near else "the verdict allows for more uncertainty"
            yield f"{lay} exactly {exact}{self._in(fits)}, but {why}."
        unequal = [fit for fit in self.fits if fit.names_rules and set(fit.rules) - _EQUAL_WEIGHTS]
        if flat := [fit for fit in unequal if not fit.get(terms.ASYMMETRY)]:
            data = "One pair" if all(len(fit.pairs) == 1 for fit in flat) else "These data"
            yield (
                f"{data} cannot show{self._in(flat)} whether the stronger or the weaker part weighs more, "
                "as in a max or a min, which would also shift the gain."
            )
        in_doubt = [fit for fit in self._fitting if self.design.singles_displaced or not fit.get(terms.GAIN)]
        if fits := [fit for fit in in_doubt if fit.get(terms.MEAN_GAIN)]:
            means = self._amounts(fits, terms.MEAN_GAIN)
            yield f"The {self._voxel}s' mean responses, a cruder measure, gave a gain of {means}{self._in(fits)}."

    def exponent(self) -> Iterator[str]:
        fits = self.with_exponent
        values = [self._amounts([fit], terms.EXPONENT) + f" in {fit.place}" * bool(fit.roi) for fit in fits]
        if values:
            amounts = in_series(values) if len(values) <= _MOST_PLACES_NAMED else self._amounts(fits, terms.EXPONENT)
            yield (
                "As a power of the number of parts, the gain has an exponent of 0 for an average and 1 for a sum. "
                f"The exponent was {amounts}."
            )

    def assumptions(self) -> Iterator[str]:
        """They belong wherever a verdict is quoted."""
        yield from self._by_sentence(lambda fit: fit.assumption)
        for name, lasting in LASTING.items():
            if fits := [fit for fit in self.fits if fit.get(terms.GAIN_IF, name)]:
                gains = self._amounts(fits, Term(terms.GAIN_IF, name))
                yield f"If the responses to singles and pairs last {lasting}, the gain is {gains}{self._in(fits)}."

    def causes(self) -> Iterator[str]:
        """What a mean over voxels or subjects hides, and what can give weights that follow no named rule."""
        for names, fits in grouped(self.fits, lambda fit: [fit.subjects_differ_in]).items():
            what = listed(term_name(Term.named(name)) for name in names)
            yield f"Subjects differed in {what} by more than their noise{self._in(fits)}, so this describes their mean."
        for clause, some, sizes in self._by_clause(self._splits):
            blend = f"so it may be a blend of {self._voxel}s that differ"
            yield f"The gain was {clause}{self._in(some)}, by {sizes}, {blend}."
        unnamed = {verdict.WEIGHTED, verdict.SUB_ADDITIVE}
        puzzling = [fit for fit in self._fitting if unnamed & set(fit.rules) and not set(NAMED_RULES) & set(fit.rules)]
        narrowed = [fit for fit in puzzling if len(fit.explanations) < len(verdict.EXPLANATIONS)]
        left_open = grouped(narrowed, lambda fit: [tuple(_CAUSES.get(name, name) for name in fit.explanations)])
        clauses = [listed(names, word="or") + self._in(fits) for names, fits in left_open.items()]
        if len(clauses) > 2:
            anywhere = dict.fromkeys(name for names in left_open for name in names)
            clauses = [f"{listed(anywhere, word='or')} in at least one fit"]
        if clauses:
            causes = in_series(clauses).replace("voxel", self._voxel).replace("BOLD ", "BOLD " * (not self.noise_free))
            yield f"The intermediate weights could reflect {causes}."
        if puzzling and not self.noise_free:
            unsure = any(fit not in narrowed or not fit.explanations for fit in puzzling)
            sources = "a saturating response, a mixture of voxels or " * unsure
            yield f"Intermediate weights can also come from {sources}the pooling of neurons in a voxel."

    def weights(self) -> Iterator[str]:
        """Those of the roles, objects or positions, where they are few."""
        weights = self.named_weights()
        fits = [fit for fit in self._fitting if weights and set(weights) <= set(fit.terms)]
        values = [
            listed(_amounts([fit.terms[term]], in_full=len(fits) == 1) for term in weights)
            + f" {'in' if fit.roi else 'for'} {fit.place}" * (len(self.fits) > 1)
            + " (one subject)" * (fit.n == 1 and any(other.n > 1 for other in self.fits))
            for fit in fits
        ]
        if 0 < len(values) <= _MOST_FITS_WEIGHED:
            names = listed(WEIGHT_NAMES[term.kind].format(term.level) for term in weights)
            yield f"The {'uncorrected ' * self.is_uncorrected}weights of {names} were {in_series(values)}."

    def balance(self) -> Iterator[str]:
        """The clear imbalances. Where there is none, it gives what the intervals allow, and denies nothing."""
        for clause, fits, sizes in self._by_clause(self._imbalances):
            yield sentence(f"{clause}{self._in(fits)}, by {sizes}")
        measured = [fit for fit in self._fitting if fit.pairs]
        for owners, fits in grouped(measured, lambda fit: [self._confounded(fit)]).items():
            yield f"This design cannot tell a bias of {owners[0]} from one of {owners[1]}{self._in(fits)}."
        even = [fit for fit in self._fitting if not any(self._imbalances(fit))]
        for kinds, fits in grouped(even, lambda fit: [_bounded(fit)]).items():
            readings = [reading for fit in fits for term, reading in fit.terms.items() if term.kind in kinds]
            most = ceil(round(100 * max(max(each.high, -each.low) for each in readings), 6)) / 100
            limit = " (the widest 95 % limit)" * any(has_width(each.low, each.high) for each in readings)
            between = listed(map(_BALANCES.get, kinds), word="or")
            bound = f"Any difference in weight {between} was at most {number(most)}{limit}"
            yield f"{bound if most else 'The parts weighed exactly the same'}{self._in(fits)}."
        for biases, fits in grouped(self._fitting, lambda fit: [_unreported(fit)]).items():
            yield f"The data gave no estimate of {listed(map(term_name, biases), most=2)}{self._in(fits)}."
        for side, fits in grouped(self._fitting, _side_of_offset).items():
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
                of_what = f" of the {'repeatable ' * (not self.noise_free)}variance" * (not clauses)
                where = " elsewhere" if clauses and len(scored) == len(self.fits) else self._in(fits)
                clauses.append(f"{lead}{self._amounts(fits, terms.EXPLAINED, percent)}{of_what}{where}")
        is_past = any(fit.terms[Term(terms.EXPLAINED)].value >= 1.005 for fit in scored)
        yield f"The fit explained {', and '.join(clauses)}{'; noise can push this share past 100 %' * is_past}."

    def named_weights(self) -> list[Term]:
        """The weights of the roles, or else of the objects or positions, where these are few enough to name."""
        design = self.design
        owners = {terms.ROLE: design.role_names}
        if self.is_uncorrected or len(design.pairs) < _MOST_WEIGHTS_NAMED:
            objects = dict.fromkeys(part.object for pair in design.pairs for part in design.parts(pair))
            owners |= {terms.OBJECT: list(objects), terms.POSITION: design.position_names}
        for owner, levels in owners.items():
            weights = [Term(terms.WEIGHT_OF[owner], level) for level in levels]
            if 1 < len(weights) <= _MOST_WEIGHTS_NAMED and any(set(weights) <= set(fit.terms) for fit in self.fits):
                return weights
        return []

    def _where(self, fits: Fits, in_full: bool = False) -> str:
        """Such as "in V1 and in LOC for task a". An ROI stands alone if all of its fits are among these."""
        rois: dict[str, list[str]] = {}
        for (roi,), own in grouped(fits, lambda fit: [(fit.roi,)]).items():
            is_whole = len(own) == sum(fit.roi == roi for fit in self.fits)
            for within in [""] if is_whole else [fit.within for fit in own]:
                rois.setdefault(within, []).append("the ROI “all”" if roi == "all" else roi)
        if len(rois) > _MOST_PLACES_NAMED and not in_full:
            return f"in {len(fits)} of the {len(self.fits)} fits"
        clauses, last = [], [""]
        for within in sorted(rois, key=bool):
            clauses.append([f"in {listed(rois[within])}"] * (rois[within] != last) + [f"for {within}"] * bool(within))
            last = rois[within]
        return listed(map(" ".join, clauses))

    def _in(self, fits: Fits) -> str:
        """Nothing where the sentence holds for all that the account is about."""
        return "" if len(fits) == len(self.fits) else f" {self._where(fits)}"

    def _by_sentence(self, text_of: Callable[[FittedRule], str]) -> Iterator[str]:
        """Each sentence of the fits' texts once, with its place unless it holds everywhere."""
        found = grouped(self.fits, lambda fit: re.split(r"(?<=\.) (?=[A-Z])", text_of(fit)))
        for text, fits in sorted(found.items(), key=lambda item: len(item[1]) < len(self.fits)):
            limited = f"{self._where(fits, in_full=True)}, {text[0].lower()}{text[1:-1]}"
            yield text if len(fits) == len(self.fits) else sentence(limited)

    def _by_clause(
        self, clauses_of: Callable[[FittedRule], Iterable[tuple[str, Reading]]]
    ) -> Iterator[tuple[str, Fits, str]]:
        """Each clause with the fits that it holds for, and its sizes."""
        found = [(fit, dict(clauses_of(fit))) for fit in self._fitting]
        for clause in dict.fromkeys(clause for _, own in found for clause in own):
            fits, sizes = zip(*((fit, own[clause]) for fit, own in found if clause in own), strict=True)
            yield clause, fits, _amounts(sizes)

    def _amounts(self, fits: Fits, term: str | Term, shown: Callable[[float], str] = number) -> str:
        return _amounts([fit.terms[Term.named(str(term))] for fit in fits], shown)

    def _claim(self, fit: FittedRule) -> str:
        if fit.n_parts == 1:
            two = f"{fit.pairs[0]} / {self.design.pairs[fit.pairs[0]][0]}" if len(fit.pairs) == 1 else "display / part"
            two = two.replace("{", "{{").replace("}", "}}")
            return f"the ratio of the responses ({two}) {'was' if fit.get(terms.GAIN) else 'could not be estimated'}"
        if fit.names_rules:
            return f"{{}} were consistent {'in part ' * (fit.outcome == verdict.IN_PART)}with {verdict_in_words(fit)}"
        return "no rule fitted {}" if fit.outcome == verdict.NO_RULE_FITS else "{} left the rule open"

    def _gains(self, fits: Fits) -> str:
        if fits[0].outcome == verdict.NO_RULE_FITS or not all(fit.get(terms.GAIN) for fit in fits):
            return ""
        amounts = "at least " * self.design.singles_displaced + self._amounts(fits, terms.GAIN)
        if fits[0].n_parts == 1:
            return f" {amounts}"
        if " to " in amounts and len(fits) > 1:
            return f", at {'uncorrected ' * self.is_uncorrected}gains of {amounts}"
        return f", at {'an uncorrected' if self.is_uncorrected else 'a'} gain of {amounts}"

    def _kept_against_gain(self, fit: FittedRule) -> Iterator[tuple[int, bool]]:
        """Each gain that a retained rule has and the interval excludes, and whether the margin accounts for that."""
        if (gain := fit.get(terms.GAIN)) and fit.names_rules:
            of_one = {"average", "max", "min"} if fit.get(terms.ASYMMETRY) else {"average"}
            for rules, exact in ((of_one, 1), ({"sum"}, fit.n_parts)):
                if rules & set(fit.rules) and (gap := max(gain.low - exact, exact - gain.high)) > 1e-6:
                    yield exact, gap < fit.n_parts * verdict.MARGIN

    def _splits(self, fit: FittedRule) -> Iterator[tuple[str, Reading]]:
        for split in fit.clear_splits:
            reading = fit.terms[Term(terms.GAIN_SPLIT, split)]
            half = f"among the {self._voxel}s {_UPPER_HALVES[split]}"
            yield (f"higher {half}", reading) if reading.value > 0 else (f"lower {half}", reading.negated())

    def _imbalances(self, fit: FittedRule) -> Iterator[tuple[str, Reading]]:
        """Each clear imbalance as a clause, with its size as a positive number."""
        if asymmetry := fit.get(terms.ASYMMETRY):
            # A verdict that allows equal weights may not be contradicted within its own margin.
            margin = verdict.MARGIN if _EQUAL_WEIGHTS & set(fit.rules) else verdict.BIAS_MARGIN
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
            return f"{WEIGHT_NAMES[terms.WEIGHT_OF[owner]].format(level)} weighed {more} than its partner"
        if sorted(name.lower() for name in levels) == ["left", "right"]:
            return f"the {'contra' if level.lower() == 'left' else 'ipsi'}lateral part weighed more than its partner"
        return f"the part at position {level} weighed {more} in the right hemisphere, and the reverse in the left,"

    def _confounded(self, fit: FittedRule) -> tuple[str, ...]:
        """Two owners whose biases are one estimate, with that of a clear bias first."""
        measured = {term.kind for term in fit.terms}
        owners = [owner for owner in confounded_owners(self.design, fit.pairs) if terms.BIAS_OF[owner] in measured]
        return tuple(sorted(owners, key=lambda owner: owner not in fit.biases)[:2]) if len(owners) > 1 else ()


def _amounts(readings: Sequence[Reading], shown: Callable[[float], str] = number, in_full: bool = True) -> str:
    """A lone value with its interval, or else the range of the values."""
    value, low, high, _ = readings[0]
    if in_full and len(readings) == 1 and has_width(low, high):
        return f"{shown(value)} ({interval(low, high, shown)})"
    return extent([reading.value for reading in readings], shown)


def _unreported(fit: FittedRule) -> tuple[Term, ...]:
    """The biases that were fitted but have no value. With no gain either, that goes without saying."""
    missing = (term for term in fit.readings if term not in fit.terms and term.kind in terms.BIAS_OF.values())
    return tuple(missing) if fit.get(terms.GAIN) else ()


def _bounded(fit: FittedRule) -> tuple[str, ...]:
    """The kinds of imbalance whose every term has an interval."""
    open_ended = {term.kind for term, reading in fit.readings.items() if isnan(reading.value + reading.low)}
    return tuple(kind for kind in _BALANCES if kind in {term.kind for term in fit.terms} - open_ended)


def _side_of_offset(fit: FittedRule) -> Iterator[str]:
    if terms.OFFSET in fit.biases and (offset := fit.get(terms.OFFSET)):
        yield "above" if offset.value > 0 else "below"
