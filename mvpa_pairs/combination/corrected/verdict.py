"""Which rules and biases the pooled weights allow."""

from dataclasses import dataclass

import numpy as np

from mvpa_pairs.combination.corrected.assumptions import assumptions
from mvpa_pairs.combination.corrected.pooling import BIAS_MARGIN, Pooled
from mvpa_pairs.combination.corrected.pseudo_values import Estimate
from mvpa_pairs.combination.corrected.terms import (
    ASYMMETRY,
    BIAS_OF,
    EXPLAINED,
    GAIN,
    GAIN_SPLIT,
    HEMISPHERE,
    OBJECT,
    OFFSET,
    OWNERS,
    POSITION,
    RELATIVE_OFFSET,
    ROLE,
    SPLITS,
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
    clear_splits : tuple of str
        Those of "amplitude" and "ratio" that split the voxels into halves whose gains clearly differ, by over .1.
    obstacle : str
        Why no rule can be excluded, where the cause is known.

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
    clear_splits: tuple[str, ...] = ()
    obstacle: str = ""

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
    """The record without its `reason`, which is written from the rest."""
    if pooled.by_size:
        return _of_several_sizes(pooled)
    rules = RULE_NAMES if pooled.region is None else _allowed_rules(pooled.region)
    outcome = _shortfall(pooled)
    # A fit with no asymmetry misses part of a max or a min, which is no fault of those rules.
    if outcome == IN_PART and not pooled.has_asymmetry and {"max", "min", WEIGHTED} & set(rules):
        outcome = ""
    clear = _clear_biases(pooled)
    # A clear bias excludes every rule without it, even where the gain is open.
    has_bias = pooled.region is not None and bool(set(clear) - {OFFSET})
    if outcome != NO_RULE_FITS and set(rules) >= set(NAMED_RULES) and not has_bias:
        outcome, rules = CANNOT_TELL, RULE_NAMES
    if pooled.n_parts == 1:
        outcome, rules = A_RATIO if pooled.reported(Term(GAIN)) else CANNOT_TELL, ()
    is_unexplained = outcome in ("", IN_PART) and {WEIGHTED, SUB_ADDITIVE} & set(rules)
    splits = {split: estimate for split in SPLITS if (estimate := pooled.reported(Term(GAIN_SPLIT, split)))}
    return Verdict(
        outcome,
        () if outcome == NO_RULE_FITS else rules,
        tuple(clear),
        _attention_models(pooled),
        tuple(map(str, spreads_between_subjects(pooled))),
        " ".join(assumptions(pooled)),
        explanations=_open_explanations(pooled) if is_unexplained else (),
        clear_splits=tuple(
            name for name, each in splits.items() if _shows_a_blend(pooled, name, each) and abs(each.value) > MARGIN
        ),
        obstacle=pooled.obstacle if outcome == CANNOT_TELL else "",
    )


def _of_several_sizes(pooled: Pooled) -> Verdict:
    """What holds for every number of parts."""
    verdicts = {size: judge(each) for size, each in pooled.by_size.items()}
    outcomes = [verdict.outcome for verdict in verdicts.values()]
    outcome = next((worst for worst in (NO_RULE_FITS, IN_PART) if worst in outcomes), "")
    outcome = CANNOT_TELL if set(outcomes) == {CANNOT_TELL} else outcome
    rules = tuple(rule for rule in RULE_NAMES if all(rule in verdict.rules for verdict in verdicts.values()))
    biases = tuple(bias for bias in _PHRASES if any(bias in verdict.biases for verdict in verdicts.values()))
    assumption = " ".join(dict.fromkeys(line for each in pooled.by_size.values() for line in assumptions(each)))
    return Verdict(outcome, rules, biases, assumption=assumption)


def _open_explanations(pooled: Pooled) -> tuple[str, ...]:
    """A sign tells against an explanation only if it is clearly there, or clearly absent."""
    signs: list[bool | None] = []
    for term in [*(Term(GAIN_SPLIT, split) for split in SPLITS), Term(RELATIVE_OFFSET)]:
        if (estimate := pooled.reported(term)) is None:
            signs.append(None)
        elif term.kind == GAIN_SPLIT:
            absent = np.abs(pooled.interval(estimate)).max() < _NO_SPLIT_WITHIN
            there = _shows_a_blend(pooled, term.level, estimate)
            signs.append(True if there else False if absent else None)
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


def _shows_a_blend(pooled: Pooled, split: str | None, estimate: Estimate) -> bool:
    """A mixture gives the higher gain to the voxels whose pairs are higher. The reverse is no sign of it."""
    size = estimate.value if split == "ratio" else abs(estimate.value)
    return size - pooled.half_width(estimate, BIAS_LEVEL) > BIAS_MARGIN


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


def _clear_biases(pooled: Pooled) -> list[str]:
    """The owners whose bias is clearly there, and then the offset."""
    clear = []
    for owner in OWNERS:
        own = [estimate for term, estimate in pooled.estimates.items() if term.kind == BIAS_OF[owner]]
        level = 1 - (1 - BIAS_LEVEL) / (len(own) if len(own) > 2 else 1)
        if any(abs(estimate.value) - pooled.half_width(estimate, level) > BIAS_MARGIN for estimate in own):
            clear.append(owner)
    # One effect that the design cannot assign gets one name. Two objects are better names than their positions.
    two_objects = sum(term.kind == BIAS_OF[OBJECT] for term in pooled.estimates) == 2
    order = (ROLE, OBJECT, POSITION) if two_objects else (ROLE, POSITION, OBJECT)
    for owner in [owner for owner in order if owner in clear and owner in pooled.confounded][1:]:
        clear.remove(owner)
    return clear + [OFFSET] * bool(pooled.offset_beyond_margin(BIAS_LEVEL) > 0)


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


def spreads_between_subjects(pooled: Pooled) -> dict[Term, float]:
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
