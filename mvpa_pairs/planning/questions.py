"""What a planned study is to find, and whether one simulated study found it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mvpa_pairs.combination.corrected.moments import Moments
from mvpa_pairs.combination.corrected.pooling import Pooled, pool
from mvpa_pairs.combination.corrected.pseudo_values import FEWEST_FOR_GROUP
from mvpa_pairs.combination.corrected.terms import ASYMMETRY, GAIN, Term
from mvpa_pairs.combination.corrected.verdict import RULE_NAMES, SUB_ADDITIVE, judge
from mvpa_pairs.errors import InputError
from mvpa_pairs.planning.cohort import Cohort
from mvpa_pairs.planning.study_batches import StudyBatch, moments_for
from mvpa_pairs.simulate.choices import RULES, PlantedRule, check_number, one_of
from mvpa_pairs.simulate.planted import SubjectRule, plantable_terms
from mvpa_pairs.wording import ALPHA

NAMES_RULE, TELLS_SUM, FINDS_EFFECT = "names_rule", "tells_sum_from_average", "finds_effect"
ACROSS_GROUPS = "groups"
BETWEEN = ("rois", "tasks", ACROSS_GROUPS)
SUB_ADDITIVE_WEIGHTS = (0.75, 0.75)

_N_ALIKE = 60
_SPREAD_ALPHA = 0.001
"""Strict, since the term was picked from several for being the most variable."""


@dataclass(frozen=True)
class SoughtEffect:
    """A bias of this size or, with `between`, a difference of this size in any term."""

    term: str
    size: float
    between: str | None = None


@dataclass(frozen=True)
class Questions:
    """The truth of the simulated studies.

    Attributes
    ----------
    truth : SubjectRule
        With the effect, if that is a bias.
    names : tuple of str
        The rules that a right verdict names.
    effect : SoughtEffect, optional
    other_truth : SubjectRule, optional
        The truth in the other ROI, task or group, if the effect is a difference.
    out_of_reach : tuple of str
        The outcomes that this design cannot have, even without noise.
    """

    truth: SubjectRule
    names: tuple[str, ...]
    effect: SoughtEffect | None = None
    other_truth: SubjectRule | None = None
    out_of_reach: tuple[str, ...] = ()

    @classmethod
    def of(cls, cohort: Cohort, rule: Any, effect: SoughtEffect | None, subject_sd: Mapping[str, float]) -> Self:
        """`subject_sd` serves where a `PlantedRule` does not give its own."""
        name = one_of("rule", rule, RULE_NAMES) if isinstance(rule, str) else None
        planted = (
            rule
            if isinstance(rule, PlantedRule)
            else PlantedRule(SUB_ADDITIVE_WEIGHTS if name == SUB_ADDITIVE else rule)
        )
        truth = SubjectRule.of(replace(planted, subject_sd={**subject_sd, **planted.subject_sd}), cohort.design)
        other = None
        if effect:
            check_number("effect", effect.size, -10, 10)
            terms = plantable_terms(cohort.design)
            term = terms[one_of("term", effect.term, terms)]
            other = replace(truth, added={**truth.added, term: truth.added.get(term, 0) + effect.size})
            if effect.between is not None:
                one_of("between", effect.between, BETWEEN)
            elif effect.term in (GAIN, ASYMMETRY):
                raise InputError(
                    f"The {effect.term} belongs to the rule, so an effect in it must be a difference.",
                    fix=f"Say whether it is between {', '.join(BETWEEN)}, or choose another rule.",
                )
            else:
                truth, other = other, None
        ideal = _without_noise(cohort, truth)
        if effect and Term.named(effect.term) not in ideal.estimates:
            raise InputError(
                f"No study with this design and these voxels gives a {effect.term}.",
                fix="A hemisphere bias needs an ROI in both hemispheres. Any bias needs parts that differ in it.",
            )
        if name is None and planted.sigma is None and planted.attention == 1:
            name = next((known for known, plain in RULES.items() if plain == planted.rule), None)
        allowed = judge(ideal).rules
        is_open = {
            NAMES_RULE: len(allowed) > 1 and (name is not None or not ideal.has_asymmetry),
            TELLS_SUM: {"sum", "average"} <= set(allowed),
        }
        return cls(truth, (name,) if name else allowed, effect, other, tuple(filter(is_open.get, is_open)))

    @property
    def outcomes(self) -> list[str]:
        return [NAMES_RULE, TELLS_SUM, *([FINDS_EFFECT] if self.effect else [])]

    def answers(self, subjects: Sequence[Moments], others: Sequence[Moments]) -> list[bool]:
        """Each of `outcomes` in one study. `others` are from the other ROI, task or group."""
        pooled = pool(subjects, self.truth.design)
        verdict, planted = judge(pooled), self.truth.planted
        plain = not self.truth.added and planted.attention == 1 and planted.explained == 1
        named = verdict.rules == self.names and (not plain or not (verdict.biases or verdict.outcome))
        allowed, true = ({"sum", "average"} & set(rules) for rules in (verdict.rules, self.names))
        answers = [named, allowed == true if len(true) == 1 else len(allowed) < 2]
        if self.effect:
            answers.append(_finds(self.effect, pooled, pool(others, self.truth.design) if others else None))
        return answers


def spread_between(subjects: Sequence[Moments], cohort: Cohort) -> dict[str, float]:
    """The SD of each term in which a pilot's subjects clearly differ. They need their jackknife.

    Subjects of one rule differ a little through their tuning, which simulated subjects have too. So the pilot's must
    differ by more than their own noise, and also by more than simulated ones who all follow the pilot's rule.
    """
    from scipy.special import fdtrc

    design = cohort.design
    pooled, terms = pool(subjects, design), plantable_terms(design)
    of_average = {GAIN: 1, ASYMMETRY: 0}
    added = {terms[name]: fit.value - own for name, own in of_average.items() if (fit := pooled.reported(Term(name)))}
    variances = {
        name: pooled.estimates[Term.named(name)].by_subject.var(ddof=1)
        for name in judge(pooled).subjects_differ_in
        if name in terms
    }
    spreads: dict[str, float] = {}
    # The largest comes first, since a spread in one term leaks into the others.
    for name in sorted(variances, key=lambda name: -variances[name]):
        rule = SubjectRule(PlantedRule("average", subject_sd=spreads), design, added)
        simulated = StudyBatch(0, 0, _N_ALIKE).subjects(cohort, cohort.shown)
        alike = pool([moments_for(_N_ALIKE, subject.patterns(rule), design) for subject in simulated], design)
        if expected := alike.reported(Term.named(name)):
            null = expected.by_subject.var(ddof=1)
            if fdtrc(len(pooled.used) - 1, _N_ALIKE - 1, variances[name] / null) < _SPREAD_ALPHA:
                spreads[name] = float(np.sqrt(variances[name] - null))
    return spreads


def _without_noise(cohort: Cohort, truth: SubjectRule) -> Pooled:
    """The fit to subjects who all follow the rule, with next to no noise."""
    alike = replace(truth, planted=replace(truth.planted, subject_sd={}, explained=1))
    clear = replace(cohort.with_few_voxels(), signal_to_noise=np.ones_like(cohort.signal_to_noise))
    simulated = StudyBatch(0, 0, FEWEST_FOR_GROUP + 1).subjects(clear, cohort.runs(max(len(cohort.shown), 8)))
    return pool(
        [moments_for(FEWEST_FOR_GROUP, subject.patterns(alike, 0.01), cohort.design) for subject in simulated],
        cohort.design,
    )


def _finds(effect: SoughtEffect, pooled: Pooled, other: Pooled | None) -> bool:
    """Whether a two-sided test of the subjects' pseudo-values is significant, and in the true direction."""
    from scipy.special import stdtrit

    term = Term.named(effect.term)
    if (first := pooled.reported(term)) is None:
        return False
    if other is None:
        value, error, degrees = first.value, first.error, pooled.degrees
    elif (second := other.reported(term)) is None or len(first.by_subject) < 2:
        return False
    else:
        differences = second.by_subject - first.by_subject
        value, degrees = differences.mean(), len(differences) - 1
        error = differences.std(ddof=1) / np.sqrt(len(differences))
        if effect.between == ACROSS_GROUPS:
            variances = np.var([first.by_subject, second.by_subject], axis=1, ddof=1) / len(differences)
            error, degrees = np.sqrt(variances.sum()), degrees * variances.sum() ** 2 / np.sum(variances**2)
    return bool(abs(value) > stdtrit(degrees, 1 - ALPHA / 2) * error and value * effect.size >= 0)


ENOUGH = 0.8
