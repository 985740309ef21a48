"""Which rule builds, from the singles, training patterns that classify the actual pairs best."""

from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mvpa_pairs.combination.published.regression import pair_places
from mvpa_pairs.combination.rules import NAMED_RULES, Rule, apply_rule
from mvpa_pairs.decoding.classifiers import ClassifierName, classifier_named
from mvpa_pairs.decoding.mixtures import decode_mixtures
from mvpa_pairs.decoding.roi import cross_decode
from mvpa_pairs.decoding.splits import Splits, checked_splits
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.tables import Columns

ACTUAL = "actual"
WEIGHTED = "weighted"

# Both classifiers ignore the scale of the patterns, which makes a sum the same as an average.
SYNTHETIC_RULES: Mapping[str, Rule] = {name: NAMED_RULES[name] for name in ("average", "max", "min")}


def decode_synthetic(
    patterns: Patterns,
    design: PairDesign,
    splits: ArrayLike | None = None,
    rules: Mapping[str, Rule] | None = None,
    normalise: Callable[[Patterns], Patterns] | None = None,
    n_jobs: int = 1,
    weights: ArrayLike | None = None,
    classifier: ClassifierName = "svm",
) -> pd.DataFrame:
    """Train on actual or on synthetic pairs, and test on the actual ones.

    A pair whose singles are never all in one run cannot be built, and is left out.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses to the singles and pairs.
    design : PairDesign
        A pair may have any number of parts.
    splits : array of bool [split, run], optional
        True for the training runs.
    rules : dict, optional
        Functions that take one array for each part, by name. They replace the average, max and min.
    normalise : callable, optional
        A linear map of the voxels, applied after a pair is built.
    n_jobs : int
        The number of threads.
    weights : array [split, 2], optional
        From `held_out_weights`. They add "weighted" training, which is defined for two parts.
    classifier : "svm" or "correlation"
        As for `decode`.

    Returns
    -------
    DataFrame
        With the columns training, a, b, pair_type and accuracy.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> table = mp.decode_synthetic(mp.simulate_patterns(n_voxels=20), mp.paper_design(), mp.split_halves(16, 2))
    >>> list(table["training"].unique())
    ['actual', 'average', 'max', 'min']
    """
    return pd.DataFrame(synthetic_columns(patterns, design, splits, rules, normalise, n_jobs, weights, classifier))


def synthetic_columns(
    patterns: Patterns,
    design: PairDesign,
    splits: ArrayLike | None,
    rules: Mapping[str, Rule] | None,
    normalise: Callable[[Patterns], Patterns] | None,
    n_jobs: int,
    weights: ArrayLike | None,
    classifier: ClassifierName,
) -> Columns:
    """The columns of `decode_synthetic`."""
    rules = SYNTHETIC_RULES if rules is None else rules
    if taken := set(rules) & ({ACTUAL} if weights is None else {ACTUAL, WEIGHTED}):
        raise InputError(f"A rule is named {min(taken)!r}, like another kind of training.", fix="Rename the rule.")
    pairs = _buildable_pairs(patterns, design)
    if weights is not None and any(len(singles) > 2 for singles in pairs.values()):
        raise NotEstimable("Weighted training is defined for two parts, and some pairs have more.")
    splits = checked_splits(splits, patterns.shown)
    contrasts = list(combinations(pairs, 2))
    is_normalised, normalise = normalise is not None, normalise or (lambda unchanged: unchanged)

    def synthetic(rule: Rule) -> Patterns:
        return normalise(synthetic_pairs(patterns, pairs, rule))

    actual = normalise(patterns.select(pairs))
    accuracy = {ACTUAL: cross_decode(actual, actual, contrasts, None, splits, n_jobs, classifier)}
    for name, rule in rules.items():
        accuracy[name] = cross_decode(synthetic(rule), actual, contrasts, None, splits, n_jobs, classifier)
    if weights is not None:
        parts = np.array([patterns.index(singles) for singles in pairs.values()]).T
        # A whole brain's would not fit beside the rest, so they are made when needed unless they are normalised.
        stored = [synthetic(rule).values for rule in (np.maximum, np.minimum)] if is_normalised else []

        def extremes(places: np.ndarray, voxels: slice) -> list[np.ndarray]:
            if stored:
                return [values[:, places, voxels] for values in stored]
            first, second = (patterns.values[:, singles[places], voxels] for singles in parts)
            return [np.maximum(first, second), np.minimum(first, second)]

        built, checked = np.asarray(patterns.shown[:, parts].all(axis=1)), _checked_weights(weights, splits)
        by_split = decode_mixtures(classifier_named(classifier), extremes, built, actual, splits, checked, n_jobs)
        if np.isnan(by_split).all(axis=0).any():
            raise NotEstimable("No split has both weights and the runs that weighted training needs.")
        accuracy[WEIGHTED] = np.nanmean(by_split, axis=0)
    described = [(a, b, design.type_of(a, b)) for a, b in contrasts]
    rows = [(name, *each, value) for name in accuracy for each, value in zip(described, accuracy[name], strict=True)]
    return dict(zip(("training", "a", "b", "pair_type", "accuracy"), zip(*rows, strict=True), strict=True))


def synthetic_pairs(patterns: Patterns, pairs: Mapping[str, tuple[str, ...]], rule: Rule) -> Patterns:
    """Each pair built by `rule` from its singles, in every run that showed them all."""
    values = np.full((patterns.n_runs, len(pairs), patterns.n_voxels), np.nan, patterns.values.dtype)
    for place, (pair, singles) in enumerate(pairs.items()):
        parts = patterns.index(singles)
        runs = patterns.shown[:, parts].all(axis=1)
        values[runs, place] = apply_rule(rule, [patterns.values[runs, part] for part in parts], pair)
    return Patterns(values, pairs, patterns.space)


def _buildable_pairs(patterns: Patterns, design: PairDesign) -> dict[str, tuple[str, ...]]:
    parts = [places[:-1] for places in pair_places(patterns, design)]
    if max(map(len, parts)) == 1:
        raise NotEstimable("The synthetic-pattern test combines parts, and every pair has only one.")
    together = [len(singles) > 1 and patterns.shown[:, singles].all(axis=1).any() for singles in parts]
    pairs = {name: singles for (name, singles), ok in zip(design.pairs.items(), together, strict=True) if ok}
    if len(pairs) < 2:
        raise NotEstimable(
            "The synthetic-pattern test tells pairs apart, so it needs at least two pairs whose singles were shown "
            f"in one run, and there are {len(pairs)}."
        )
    return pairs


def _checked_weights(weights: ArrayLike, splits: Splits) -> np.ndarray:
    table = np.asarray(weights)
    if table.shape != (len(splits), 2) or table.dtype.kind not in "iuf" or np.isinf(table).any():
        raise InputError(
            f"The weights must be numbers [{len(splits)} splits, 2], but their shape is {table.shape}.",
            fix="Take them from held_out_weights, with the same splits.",
        )
    return table
