"""Which rules the pooled weights allow, and the sentences that say why."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mvpa_pairs.combination.corrected.pooling import BIAS_MARGIN, Pooled
from mvpa_pairs.combination.corrected.pseudo_values import Estimate
from mvpa_pairs.combination.corrected.terms import (
    ACROSS_VOXELS,
    ASYMMETRY,
    ATTENTION_BETA,
    ATTENTION_SIGMA,
    BIAS_OF,
    EQUAL_DURATIONS,
    EXPLAINED,
    EXPONENT,
    GAIN,
    GAIN_IF,
    GAIN_SPLIT,
    HEMISPHERE,
    MAX_WEIGHT,
    MEAN_GAIN,
    MIN_WEIGHT,
    MOST_OBJECTS,
    OBJECT,
    OFFSET,
    OWNERS,
    POSITION,
    RELATIVE_OFFSET,
    RESPONSE_TIMES,
    ROLE,
    SPLITS,
    UNCORRECTED,
    Term,
    asymmetry_of_max,
)
from mvpa_pairs.combination.rules import NAMED_RULES

CANNOT_TELL = "cannot tell"
NO_RULE_FITS = "no rule fits"
NO_NAMED_RULE = "none of the named rules"
A_RATIO = "a ratio"
WEIGHTED, SUB_ADDITIVE, SUPER_ADDITIVE = "weighted", "sub-additive", "super-additive"
RULE_NAMES = (*NAMED_RULES, WEIGHTED, SUB_ADDITIVE, SUPER_ADDITIVE)
IN_PART = "in part"
WEIGHTED_SUM, WEIGHTED_AVERAGE, NORMALISATION = "weighted sum", "weighted average", "normalisation"

MARGIN = 0.1
"""A named rule is allowed when the region comes this close to it in the (max, min) plane."""
RESOLUTION = 0.2
"""Beside named rules, the other names are allowed when the region reaches this far from them."""
BIAS_LEVEL = 0.99
"""Of the interval that must exclude zero, since every verdict looks at several biases. An owner's levels share it."""
IN_PART_BELOW, NO_FIT_BELOW = 0.9, 0.5
LEAST_SPREAD = 0.05
"""Subjects are said to differ in a term only if its standard deviation between them, less their noise, is over this."""

EXPLANATIONS = {
    "the same weights in every voxel": (False, False, False),
    "a power law": (False, None, False),
    "a mixture of voxels with different rules": (None, True, False),
    "one ceiling on the BOLD response": (True, None, True),
    "a ceiling for each voxel": (False, False, True),
    "divisive normalisation": (False, None, True),
}
"""Whether each gives the two `SPLITS` of the gain and a positive offset. None stands for either."""
_NO_SPLIT_WITHIN, _NO_OFFSET_WITHIN = 0.05, 0.05

_MISFIT_OF_LARGER_MAX = 0.15
"""The gain and the asymmetry can miss this much of the max or min of three or more parts."""
_NAMED_POINTS = np.array([[rule.max_weight, rule.min_weight] for rule in NAMED_RULES.values()])
_TOO_WEAK = "The responses repeat too weakly from run to run to give their ratio."
_PHRASES = {
    POSITION: "a position bias",
    HEMISPHERE: "a hemisphere bias",
    OBJECT: "an object bias",
    ROLE: "a role bias",
    OFFSET: "an offset",
}


@dataclass(frozen=True)
class Verdict:
    """What the data allow. `str(verdict)` is a sentence such as "average or weighted with a role bias, in part".

    Parameters
    ----------
    outcome : str
        "cannot tell", "no rule fits", "in part", "a ratio" for displays of one part, or "" where the rules may be
        complete.
    rules : tuple of str
        Those of "average", "sum", "max", "min", "weighted", "sub-additive" and "super-additive" that the 95 % region
        allows.
    biases : tuple of str
        Those of "position", "hemisphere", "object", "role" and "offset" that are clearly there.
    attention_models : tuple of str
        In a design with two roles, those of Doostani's "weighted sum", "weighted average" and "normalisation" that the
        interval allows.
    subjects_differ_in : tuple of str
        The terms in which subjects differ by more than their noise.
    assumption : str
        What the verdict takes on trust or cannot claim, which belongs beside it wherever it is quoted.
    reason : str
        The grounds, in whole sentences. It includes the assumption.
    explanations : tuple of str
        Beside "weighted" or "sub-additive", the mechanisms that the splits of the voxels and the offset leave open.

    Examples
    --------
    >>> str(Verdict(rules=("average", "weighted"), biases=("role",)))
    'average or weighted with a role bias'
    """

    outcome: str = ""
    rules: tuple[str, ...] = ()
    biases: tuple[str, ...] = ()
    attention_models: tuple[str, ...] = ()
    subjects_differ_in: tuple[str, ...] = ()
    assumption: str = ""
    reason: str = ""
    explanations: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.outcome in (CANNOT_TELL, NO_RULE_FITS, A_RATIO):
            return self.outcome
        biases = " and ".join(_PHRASES[bias] for bias in self.biases)
        return (
            (" or ".join(self.rules) or NO_NAMED_RULE)
            + (biases and f" with {biases}")
            + (self.outcome and f", {IN_PART}")
        )


def judge(pooled: Pooled) -> Verdict:
    if pooled.by_size:
        return _of_several_sizes(pooled)
    rules = RULE_NAMES if pooled.region is None else _allowed_rules(pooled.region)
    outcome = _shortfall(pooled)
    clear, models, spreads = _clear_biases(pooled), _attention_models(pooled), _spreads(pooled)
    # A clear bias excludes every rule without it, even where the gain is open.
    has_bias = pooled.region is not None and bool(clear.keys() - {OFFSET})
    if outcome != NO_RULE_FITS and set(rules) >= set(NAMED_RULES) and not has_bias:
        outcome, rules = CANNOT_TELL, RULE_NAMES
    if pooled.n_parts == 1:
        outcome, rules = A_RATIO if pooled.reported(Term(GAIN)) else CANNOT_TELL, ()
    is_unexplained = outcome in ("", IN_PART) and {WEIGHTED, SUB_ADDITIVE} & set(rules)
    assumption, explanations = " ".join(_assumptions(pooled)), _open_explanations(pooled) if is_unexplained else ()
    sentences = [
        *_on_gain(pooled, rules),
        f"The splits of the voxels and the offset leave open {', '.join(explanations)}." * bool(explanations),
        *_on_biases(pooled, clear),
        *_on_attention(pooled, models),
        *_on_fit(pooled, outcome),
        *(f"Subjects differ in {term} by more than their noise (SD {sd:.2f})." for term, sd in spreads.items()),
        assumption,
    ]
    return Verdict(
        outcome,
        () if outcome == NO_RULE_FITS else rules,
        tuple(clear),
        models,
        tuple(map(str, spreads)),
        assumption,
        " ".join(filter(None, sentences)),
        explanations,
    )


def _of_several_sizes(pooled: Pooled) -> Verdict:
    """What holds for every number of parts."""
    verdicts = {size: judge(each) for size, each in pooled.by_size.items()}
    outcomes = [verdict.outcome for verdict in verdicts.values()]
    outcome = next((worst for worst in (NO_RULE_FITS, IN_PART) if worst in outcomes), "")
    outcome = CANNOT_TELL if set(outcomes) == {CANNOT_TELL} else outcome
    rules = tuple(rule for rule in RULE_NAMES if all(rule in verdict.rules for verdict in verdicts.values()))
    biases = tuple(bias for bias in _PHRASES if any(bias in verdict.biases for verdict in verdicts.values()))
    assumption = " ".join(dict.fromkeys(line for each in pooled.by_size.values() for line in _assumptions(each)))
    sentences = [
        f"With {size} parts, the gain is {_number(each, gain)}."
        for size, each in pooled.by_size.items()
        if (gain := each.reported(Term(GAIN)))
    ] or [next(iter(verdicts.values())).reason]
    if exponent := pooled.reported(Term(EXPONENT)):
        sentences.append(f"The exponent is {_number(pooled, exponent)}, where an average gives 0 and a sum 1.")
    verdict = Verdict(outcome, rules, biases, assumption=assumption)
    return replace(verdict, reason=" ".join(filter(None, [*sentences, assumption])))


def _open_explanations(pooled: Pooled) -> tuple[str, ...]:
    """A sign tells against an explanation only if it is clearly there, or clearly absent."""
    signs: list[bool | None] = []
    for term in [*(Term(GAIN_SPLIT, split) for split in SPLITS), Term(RELATIVE_OFFSET)]:
        if (estimate := pooled.reported(term)) is None:
            signs.append(None)
        elif term.kind == GAIN_SPLIT:
            absent = np.abs(pooled.interval(estimate)).max() < _NO_SPLIT_WITHIN
            signs.append(True if is_clear(pooled, estimate) else False if absent else None)
        else:
            there = estimate.value > 0 and pooled.offset_beyond_margin(BIAS_LEVEL) > 0
            signs.append(True if there else False if pooled.interval(estimate)[1] < _NO_OFFSET_WITHIN else None)
    if all(pooled.reported(Term(GAIN_SPLIT, split)) is None for split in SPLITS):
        return ()
    return tuple(
        name
        for name, gives in EXPLANATIONS.items()
        if all(None in both or both[0] == both[1] for both in zip(gives, signs, strict=True))
    )


def is_clear(pooled: Pooled, estimate: Estimate) -> bool:
    return abs(estimate.value) - pooled.half_width(estimate, BIAS_LEVEL) > BIAS_MARGIN


def _allowed_rules(points: np.ndarray) -> tuple[str, ...]:
    distances = np.hypot(*(points.T[:, None] - _NAMED_POINTS.T[:, :, None]))
    near = distances.min(axis=1, initial=np.inf) <= MARGIN
    high, low = points[distances[near].min(axis=0, initial=np.inf) > RESOLUTION].T
    weighted = (high - low > MARGIN) & (low > 0) & (low <= 1)
    sub_additive = (abs(high - low) <= MARGIN) & (high + low > 1) & (high + low < 2)
    super_additive = (high - low >= -MARGIN) & (high + low > 2) & ~weighted
    allowed = [*near, weighted.any(), sub_additive.any(), super_additive.any()]
    return tuple(name for name, is_allowed in zip(RULE_NAMES, allowed, strict=True) if is_allowed)


def _shortfall(pooled: Pooled) -> str:
    explained = pooled.reported(Term(EXPLAINED))
    # Singles that were shown elsewhere would miss part of the pairs under any rule.
    if explained is None or pooled.singles_displaced or pooled.out_of_register:
        return ""
    upper, asymmetry = pooled.interval(explained)[1], pooled.reported(Term(ASYMMETRY))
    if pooled.explained_of_pairs:
        upper = np.fmax(upper, pooled.interval(pooled.explained_of_pairs)[1])
    if pooled.is_lower_bound:
        upper *= pooled.scales[1]
    if asymmetry and pooled.n_parts > 2:
        upper += _MISFIT_OF_LARGER_MAX * min((asymmetry.value / asymmetry_of_max(pooled.n_parts)) ** 2, 1)
    return NO_RULE_FITS if upper < NO_FIT_BELOW else IN_PART if upper < IN_PART_BELOW else ""


def _clear_biases(pooled: Pooled) -> dict[str, Term]:
    """For each owner whose bias is clearly there, its clearest term, and then the offset."""
    clear = {}
    for owner in OWNERS:
        own = {term: estimate for term, estimate in pooled.estimates.items() if term.kind == BIAS_OF[owner]}
        level = 1 - (1 - BIAS_LEVEL) / (len(own) if len(own) > 2 else 1)
        excess = {term: abs(estimate.value) - pooled.half_width(estimate, level) for term, estimate in own.items()}
        if beyond := [term for term in own if excess[term] > BIAS_MARGIN]:
            clear[owner] = max(beyond, key=lambda term: (round(excess[term], 6), own[term].value))
    # One effect that the design cannot assign gets one name. Two objects are better names than their positions.
    two_objects = sum(term.kind == BIAS_OF[OBJECT] for term in pooled.estimates) == 2
    order = (ROLE, OBJECT, POSITION) if two_objects else (ROLE, POSITION, OBJECT)
    for owner in [owner for owner in order if owner in clear and owner in pooled.confounded][1:]:
        del clear[owner]

    if pooled.offset_beyond_margin(BIAS_LEVEL) > 0:
        clear[OFFSET] = Term(OFFSET)
    return clear


def _attention_models(pooled: Pooled) -> tuple[str, ...]:
    """The three differ in the ignored weight, which is 1, ½, or below 1 with a gain of at least 1."""
    if pooled.ignored_weight is None or pooled.region is None:
        return ()
    low, high = pooled.interval(pooled.estimates[pooled.ignored_weight]) + np.array([-BIAS_MARGIN, BIAS_MARGIN])
    highest_gain = pooled.interval(pooled.estimates[Term(GAIN)])[1] + BIAS_MARGIN
    low, high, highest_gain = low * pooled.scales[0], high * pooled.scales[1], highest_gain * pooled.scales[1]
    allowed = {
        WEIGHTED_SUM: low <= 1 <= high,
        WEIGHTED_AVERAGE: low <= 0.5 <= high,
        # The weighted sum is the limit of normalisation, which is named beside it only if it could differ.
        NORMALISATION: low < 1 - MARGIN * (high >= 1) and high > 0 and highest_gain >= 1,
    }
    return tuple(model for model, is_allowed in allowed.items() if is_allowed)


def _spreads(pooled: Pooled) -> dict[Term, float]:
    """The terms whose pseudo-values vary by more than the subjects' own noise, with the SD that noise leaves."""
    from scipy.special import fdtrc

    kinds = (GAIN, ASYMMETRY, *BIAS_OF.values())
    tested = {term: estimate for term, estimate in pooled.estimates.items() if term.kind in kinds}
    spreads = {}
    for term, estimate in tested.items():
        own = estimate.own_variances
        if own is None or len(own) < 2 or (excess := estimate.by_subject.var(ddof=1) - own.mean()) < LEAST_SPREAD**2:
            continue
        own = own + BIAS_MARGIN**4
        n = max(own.sum() ** 2 / (own**2).sum(), 2)
        if fdtrc(n - 1, n * pooled.own_degrees, 1 + excess / own.mean()) < (1 - BIAS_LEVEL) / len(tested):
            spreads[term] = float(np.sqrt(excess))
    # A large spread in one term leaks into the pseudo-values of the others.
    return {term: spread for term, spread in spreads.items() if spread > max(spreads.values()) / 3}


def _assumptions(pooled: Pooled) -> Iterator[str]:
    if any(estimate.fit == UNCORRECTED for estimate in pooled.estimates.values()):
        yield "With no runs to measure the noise, the weights are uncorrected, and may be too small."
    elif not pooled.noise_free and (len(pooled.used) == 1 or (pooled.sample and pooled.sample.by_jackknife)):
        whom = "this subject" if len(pooled.used) == 1 else "these subjects"
        yield f"The result describes {whom} only."
    if pooled.singles_displaced:
        yield "The singles were not shown where they stand in the pairs, so the gain is a lower bound."
    if pooled.separate_runs and np.isnan(pooled.run_gain):
        yield (
            "Singles and pairs are in separate runs, and no shared condition measures their gains, "
            "so this assumes that both kinds of run have the same gain."
        )
    gain = pooled.estimates.get(Term(GAIN))
    if gain is None or (gain.reason and pooled.region is None) or pooled.noise_free:
        return
    if gain.fit in (ACROSS_VOXELS, UNCORRECTED):
        yield "The gain assumes that no part of the response is evoked by any display alike."
    elif pooled.separate_runs and not pooled.alignment_is_measured:
        yield "It is assumed that the singles' runs and the pairs' are in register."
    if pooled.is_lower_bound:
        yield (
            "The voxels' mean responses give a higher gain and the offset is positive, so the gain may be too low. "
            "That arises when the response saturates, or when the voxels were chosen on these runs."
        )
    if pooled.orders_are_related:
        yield "The runs repeat an order of conditions, so it is assumed that no response carries over to the next."
    readings = {EQUAL_DURATIONS: "equally long", RESPONSE_TIMES: "as long as the response times"}
    for name, lasting in readings.items():
        if other := pooled.reported(Term(GAIN_IF, name)):
            yield (
                f"If the responses to singles and pairs last {lasting}, the gain is {_number(pooled, other)}, "
                "and the verdict allows for that."
            )
    if np.isnan(pooled.timing[1]) and Term(GAIN_IF, EQUAL_DURATIONS) not in pooled.estimates:
        yield "It is assumed that the response to a pair lasts no longer than was modelled."


def _number(pooled: Pooled, estimate: Estimate, sign: str = "") -> str:
    low, high = pooled.interval(estimate)
    return f"{estimate.value:{sign}z.2f}" + ("" if np.isnan(low) else f" ({low:z.2f} to {high:z.2f})")


def _on_gain(pooled: Pooled, rules: tuple[str, ...]) -> Iterator[str]:
    gain, asymmetry, high, low, mean_gain = (
        pooled.reported(Term(name)) for name in (GAIN, ASYMMETRY, MAX_WEIGHT, MIN_WEIGHT, MEAN_GAIN)
    )
    n = len(pooled.used)
    who = f"{n} subject{'s' * (n > 1)}" if n == pooled.n_subjects else f"{n} of {pooled.n_subjects} subjects"
    if pooled.n_parts == 1:
        yield f"In the voxels of {who}, the ratio is {_number(pooled, gain)}." if gain else pooled.obstacle or _TOO_WEAK
        return
    if gain:
        yield (
            f"In the voxels of {who}, the gain is {_number(pooled, gain)}, "
            f"where an average gives 1 and a sum {pooled.n_parts}."
        )
    if high and low:
        yield f"The stronger response weighs {high.value:z.2f} and the weaker {low.value:z.2f}."
    elif asymmetry:
        yield f"The asymmetry is {_number(pooled, asymmetry)}."
    if gain and gain.fit == ACROSS_VOXELS:
        yield "Differences between these pairs cannot give the gain, so it is from the regression across voxels."

    named = [rule for rule in rules if rule in NAMED_RULES]
    if pooled.region is None:
        yield pooled.obstacle
    elif len(named) == len(NAMED_RULES):
        yield "The 95 % region is too wide to exclude any of the named rules."
    else:
        if not gain:
            yield f"The weights of {who} are too uncertain to report, but some rules can be excluded."
        if named:
            beyond = ", and is wide enough to hold other weights too" if len(named) < len(rules) else ""
            yield f"The 95 % region comes within {MARGIN} of {' and '.join(named)}{beyond}."
        else:
            yield f"No named rule is within {MARGIN} of the 95 % region."
        if not pooled.has_asymmetry:
            yield "This fit has no asymmetry, so it cannot tell a max from another rule with the same gain."

    if mean_gain and not gain:
        yield f"The voxels' mean responses give a gain of {_number(pooled, mean_gain)}."
    elif mean_gain and gain and not pooled.is_lower_bound:
        apart = np.hypot(pooled.half_width(gain), pooled.half_width(mean_gain)) + MARGIN
        if abs(mean_gain.value - gain.value) > apart:
            yield (
                f"The voxels' mean responses disagree, with a gain of {_number(pooled, mean_gain)}. "
                "An asymmetry, or a response that any display evokes, moves that figure."
            )
    if not np.isnan(pooled.run_gain):
        yield f"Shared conditions show the pairs' runs at {pooled.run_gain:.2f} of the singles' gain, which is undone."


def _on_biases(pooled: Pooled, clear: dict[str, Term]) -> Iterator[str]:
    for owner, term in clear.items():
        estimate = pooled.estimates[term]
        if owner == OFFSET:
            baselines = ", which includes any difference between the runs' baselines" if pooled.separate_runs else ""
            yield f"Pairs differ from what the weights predict by {estimate.value:+.3g}{baselines}."
            continue
        level = term.level or pooled.leading.get(owner)
        part = (
            f"The part whose {POSITION if owner == HEMISPHERE else owner} is {level}" if level else "The leading part"
        )
        amount = f"{abs(estimate.value):.2f} {'more' if estimate.value > 0 else 'less'} than its partner"
        sides = " in the right hemisphere, and the reverse in the left" if owner == HEMISPHERE else ""
        yield f"{part} weighs {amount}{sides}."
    if set(clear) & set(pooled.confounded):
        yield f"This design cannot tell {' from '.join(_PHRASES[owner] for owner in pooled.confounded[:2])}."
    if pooled.objects_left_out:
        yield f"Only the {MOST_OBJECTS} objects that differ most from their partners have a bias of their own."


def _on_attention(pooled: Pooled, models: tuple[str, ...]) -> Iterator[str]:
    if pooled.ignored_weight is None or pooled.region is None:
        return
    ignored = _number(pooled, pooled.estimates[pooled.ignored_weight])
    yield (
        f"The {pooled.ignored_weight.level} part weighs {ignored}. Of the three models of attention in "
        f"Doostani et al. (2023), that allows {' or '.join(models) or 'none'}."
    )
    for symbol, name in (("β", ATTENTION_BETA), ("σ", ATTENTION_SIGMA)):
        if estimate := pooled.reported(Term(name)):
            yield f"Their {symbol} is {_number(pooled, estimate)}."


def _on_fit(pooled: Pooled, outcome: str) -> Iterator[str]:
    if explained := pooled.reported(Term(EXPLAINED)):
        only = "only " if outcome in (IN_PART, NO_RULE_FITS) else ""
        yield f"The fitted rule explains {only}{_number(pooled, explained)} of what repeats in the responses to pairs."
