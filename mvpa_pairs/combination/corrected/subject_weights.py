"""Each subject's own corrected weights, and the verdict on a table of them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mvpa_pairs.combination.corrected.moments import Moments, measure_moments, rule_model
from mvpa_pairs.combination.corrected.pooling import Pooled, pool
from mvpa_pairs.combination.corrected.pseudo_values import FEWEST_FOR_GROUP, Estimate
from mvpa_pairs.combination.corrected.region import ellipse, squared_radius
from mvpa_pairs.combination.corrected.terms import (
    ASYMMETRY,
    BETWEEN_PAIRS,
    BIAS_OF,
    GAIN,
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
from mvpa_pairs.combination.corrected.verdict import Verdict, judge
from mvpa_pairs.compute import one_blas_thread
from mvpa_pairs.design import ALL_PAIRS, PairDesign
from mvpa_pairs.errors import InputError, require_type
from mvpa_pairs.patterns import Patterns

_KEYS = ["task", "roi", "pair_type"]
_NO_PAIRS = "The weights come from differences between pairs, so they take at least 2 pairs."
_NOT_FOR_THIS_DESIGN = "The max and min weights take 4 runs, and pairs of two parts. fit_rule needs neither."
_TYPICAL_JACKKNIFE_DEGREES = 7


def estimate_weights(patterns: Patterns, design: PairDesign) -> pd.DataFrame:
    """One subject's max and min weights, corrected for noise. `fit_rule` gives more terms, from weaker data.

    Parameters
    ----------
    patterns : Patterns
        The subject's responses in one ROI, in at least 4 runs.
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
    return _measured(patterns, design, by_type=False).drop(columns="pair_type").set_index("term")


def estimate_weights_by_type(patterns: Patterns, design: PairDesign) -> pd.DataFrame:
    """`estimate_weights` for all pairs together, and for each type of pair.

    Parameters
    ----------
    patterns : Patterns
        The subject's responses in one ROI, in at least 4 runs.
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
    return _measured(patterns, design, by_type=True)


def _measured(patterns: Patterns, design: PairDesign, by_type: bool) -> pd.DataFrame:
    require_type(design, PairDesign)
    require_type(patterns, Patterns)
    patterns.index([*design.constituents, *design.pairs])
    with one_blas_thread():
        return own_weights(measure_moments(patterns, design, by_type=by_type), design)


def own_weights(by_type: Mapping[str, Moments], design: PairDesign) -> pd.DataFrame:
    """The table of `estimate_weights_by_type`, from one subject's moments for each type of pair."""
    fits = {name: pool([moments], design, for_verdict=False) for name, moments in by_type.items()}
    fits = fits or {ALL_PAIRS: Pooled(1, obstacle=_NO_PAIRS)}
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
    return pd.DataFrame(rows, columns=["pair_type", "term", "value", "ci_low", "ci_high", "reason"])


def verdicts(weights_corrected: pd.DataFrame) -> pd.DataFrame:
    """The verdict on subjects' own weights. It cannot check how well the rule fits, which `fit_rule` does.

    Parameters
    ----------
    weights_corrected : DataFrame
        The rows of `estimate_weights_by_type` with the columns subject, task and roi, as in weights_corrected.tsv.

    Returns
    -------
    DataFrame
        task, roi, pair_type, verdict, reason.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> weights = mp.estimate_weights_by_type(mp.simulate_patterns(rule="sum", n_voxels=1000), mp.paper_design())
    >>> mp.verdicts(weights.assign(subject="01", task="oneback", roi="LOC")).verdict[0]
    'sum'
    """
    needed = ["subject", *_KEYS, "term", "value", "ci_low", "ci_high"]
    if missing := [name for name in needed if name not in getattr(weights_corrected, "columns", ())]:
        raise InputError(f"The table of weights lacks {', '.join(missing)}.", fix="Give group/weights_corrected.tsv.")
    if weights_corrected.duplicated(["subject", *_KEYS, "term"]).any():
        raise InputError("The table of weights holds a subject's term twice for one task, ROI and type of pair.")
    judged = {key: _judge_rows(rows) for key, rows in weights_corrected.groupby(_KEYS, sort=False, dropna=False)}
    rows = [(*key, str(verdict), verdict.reason) for key, verdict in judged.items()]
    return pd.DataFrame(rows, columns=[*_KEYS, "verdict", "reason"])


def _judge_rows(rows: pd.DataFrame) -> Verdict:
    wide = rows.assign(half_width=(rows["ci_high"] - rows["ci_low"]) / 2).pivot(index="subject", columns="term")
    names = list(dict.fromkeys([MAX_WEIGHT, MIN_WEIGHT, *rows["term"]]))
    values, half_widths = (wide[column].reindex(columns=names).to_numpy(float) for column in ("value", "half_width"))
    verdict = judge_weights(names, values, half_widths)
    failed = rows[(rows["term"] == MAX_WEIGHT) & rows["value"].isna()].dropna(axis=1)
    if 2 * len(failed) >= len(values) and "reason" in failed:
        example = failed.sort_values("subject").iloc[0]
        return replace(verdict, reason=f"{verdict.reason} Subject {example['subject']}: {example['reason']}")
    return verdict


def judge_weights(names: list[str], values: np.ndarray, half_widths: np.ndarray) -> Verdict:
    """The verdict on `values[subject, term]`, the max and min weights first, given half of their 95 % intervals."""
    told = np.flatnonzero(np.isfinite(values[:, :2]).all(axis=1))
    n = len(told)
    # A minority that scraped past the checks owes that to its noise, and would give biased weights.
    if 2 * n <= len(values):
        whose = "this subject" if len(values) == 1 else f"{len(values) - n} of {len(values)} subjects"
        return judge(Pooled(len(values), obstacle=f"No weights could be estimated for {whose}."))
    pooled = Pooled(len(values), used=told, has_asymmetry=True)
    values = values[told]
    if n < FEWEST_FOR_GROUP:
        variances = (half_widths[told] ** 2).sum(axis=0) / squared_radius(1, _TYPICAL_JACKKNIFE_DEGREES)
        errors, pooled.degrees = np.diag(np.sqrt(variances) / n), n * _TYPICAL_JACKKNIFE_DEGREES
    else:
        errors, pooled.degrees = (values - values.mean(axis=0)) / np.sqrt(n * (n - 1)), n - 1
    covariance = errors[:, :2].T @ errors[:, :2] * squared_radius(2, pooled.degrees)
    pooled.region = ellipse(values[:, :2].mean(axis=0), np.nan_to_num(covariance, nan=1))

    values, errors = (np.hstack([each[:, :2] @ [[1, 1], [1, -1]], each]) for each in (values, errors))
    for name, own, error in zip([GAIN, ASYMMETRY, *names], values.T, np.linalg.norm(errors, axis=0), strict=True):
        pooled.estimates[Term.named(name)] = Estimate(own.mean(), error, own, BETWEEN_PAIRS)
    return judge(pooled)
