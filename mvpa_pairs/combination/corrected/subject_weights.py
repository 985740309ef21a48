"""Each subject's own corrected weights."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from mvpa_pairs.combination.corrected.moments import Moments, measure_moments, moments_by_type, pairs_shown, rule_model
from mvpa_pairs.combination.corrected.pooling import Pooled, pool
from mvpa_pairs.combination.corrected.terms import (
    BIAS_OF,
    HEMISPHERE,
    MAX_WEIGHT,
    MIN_WEIGHT,
    OFFSET,
    POSITION,
    RATIO,
    RELATIVE_OFFSET,
    ROLE,
    Term,
)
from mvpa_pairs.compute import one_blas_thread
from mvpa_pairs.design import ALL_PAIRS, PairDesign
from mvpa_pairs.errors import require_type
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.tables import Columns

MOST_PAIRS_APART = 3
"""With more pairs than this, the weights of each pair alone are too many to read, and too noisy."""
_NO_PAIRS = "The weights come from differences between pairs, so they take at least 2 pairs."
_NOT_FOR_THIS_DESIGN = "The max and min weights take 3 runs, and pairs of two parts. fit_rule needs neither."


def estimate_weights(patterns: Patterns, design: PairDesign) -> pd.DataFrame:
    """One subject's max and min weights, corrected for noise. `fit_rule` gives more terms, from weaker data.

    Parameters
    ----------
    patterns : Patterns
        The subject's responses in one ROI, in at least 3 runs.
    design : PairDesign
        The pairs and their parts.

    Returns
    -------
    DataFrame
        Indexed by term: value, ci_low, ci_high, reason. Where the data cannot tell, the numbers are NaN and `reason`
        says why.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> weights = mp.estimate_weights(mp.simulate_patterns(rule="sum", n_voxels=1000), mp.paper_design())
    >>> round(float(weights.value["max_weight"]), 1)
    1.0
    """
    weights = estimate_weights_by_type(patterns, design)
    return weights[weights.pair_type == ALL_PAIRS].drop(columns="pair_type").set_index("term")


def estimate_weights_by_type(patterns: Patterns, design: PairDesign) -> pd.DataFrame:
    """`estimate_weights` for all pairs together, and for each type of pair.

    Parameters
    ----------
    patterns : Patterns
        The subject's responses in one ROI, in at least 3 runs.
    design : PairDesign
        The pairs, their parts and their types.

    Returns
    -------
    DataFrame
        pair_type, term, value, ci_low, ci_high, reason.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> list(mp.estimate_weights_by_type(mp.simulate_patterns(), mp.paper_design()).pair_type.unique())
    ['all', 'familiar_action', 'other']
    """
    require_type(design, PairDesign)
    require_type(patterns, Patterns)
    patterns.index([*design.constituents, *design.pairs])
    if not pairs_shown(patterns, design):
        return pd.DataFrame(own_weights({ALL_PAIRS: Pooled(1, obstacle=_NO_PAIRS)}, design))
    with one_blas_thread():
        return pd.DataFrame(own_weights(own_fits(measure_moments(patterns, design), design), design))


def own_fits(moments: Moments, design: PairDesign) -> dict[str, Pooled]:
    """One subject's rule for all pairs, and then for each type of pair."""
    by_type = moments_by_type({0: moments}, design)
    return {name: pool([own[0]], design, for_verdict=False) for name, own in by_type.items()}


@lru_cache(maxsize=32)
def fitted_together(design: PairDesign) -> list[PairDesign]:
    """The pairs that share their corrected weights: each alone if they are few, and else those of a type."""
    sets = [[pair] for pair in design.pairs]
    if len(sets) > MOST_PAIRS_APART:
        sets = list(design.pairs_by_type.values()) or [list(design.pairs)]
    return [design.restricted_to([*design.single_names, *pairs]) for pairs in sets]


def own_part_weights(patterns: Patterns, design: PairDesign, fits: Mapping[str, Pooled]) -> dict[str, list[float]]:
    """The corrected weights of each pair's parts. `fits` are those of `own_fits` that have been made already."""
    made, weights = {tuple(fit.pairs): fit for fit in fits.values()}, dict[str, np.ndarray]()
    noise_free = any(fit.noise_free for fit in fits.values())
    for some in fitted_together(design):
        fit = made.get(tuple(some.pairs))
        fit = fit or pool([measure_moments(patterns, some, noise_free=noise_free)], some, for_verdict=False)
        weights |= fit.part_weights
    return {pair: own.tolist() for pair, own in weights.items()}


def own_weights(fits: Mapping[str, Pooled], design: PairDesign) -> Columns:
    """The table of `estimate_weights_by_type`, from `own_fits`."""
    kinds = {BIAS_OF[POSITION], BIAS_OF[ROLE]}
    if any(term.kind == BIAS_OF[HEMISPHERE] for term in fits[ALL_PAIRS].estimates):
        kinds.add(BIAS_OF[HEMISPHERE])
    biases = [term for term in rule_model(design).columns if term.kind in kinds] if design.pairs else []
    terms = [Term(MAX_WEIGHT), Term(MIN_WEIGHT), *biases, Term(OFFSET), Term(RELATIVE_OFFSET), Term(RATIO)]
    rows = []
    for name, pooled in fits.items():
        weight = pooled.estimates.get(Term(MAX_WEIGHT))
        obstacle = weight.reason if weight else (not pooled.estimates and pooled.obstacle) or _NOT_FOR_THIS_DESIGN
        for term in terms:
            estimate = pooled.estimates.get(term)
            if obstacle or estimate is None:
                rows.append((name, str(term), np.nan, np.nan, np.nan, obstacle or "These pairs do not give this term."))
            else:
                rows.append((name, str(term), estimate.value, *pooled.interval(estimate), estimate.reason))
    return dict(
        zip(("pair_type", "term", "value", "ci_low", "ci_high", "reason"), zip(*rows, strict=True), strict=True)
    )
