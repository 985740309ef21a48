"""The two voxelwise regressions of Baeck et al. (2013), as published: noise in the singles biases them."""

import numpy as np
import pandas as pd

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import NotEstimable, require_type
from mvpa_pairs.patterns import Patterns

SUM_TERMS = ["sum_intercept", "sum_slope", "sum_r2"]
WEIGHTED_TERMS = ["weighted_intercept", "max_weight", "min_weight", "weighted_r2"]
REGRESSION_TERMS = [*SUM_TERMS, *WEIGHTED_TERMS]

_PREDICTORS = {"the sum": 1, "max and min": 2}

# A spread below this share of a variable's size is within the rounding of float32 betas.
_ROUNDING = 1e-6


def regress_pairs(patterns: Patterns, design: PairDesign) -> pd.DataFrame:
    """In each voxel, regress the responses to the pairs on the sum of their parts, and on their max and min.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses to the singles and pairs.
    design : PairDesign
        The sum takes any number of parts. Max and min are fitted only if every pair has two.

    Returns
    -------
    DataFrame
        A row a voxel. A model is NaN where the design does not allow it, and in voxels whose predictors are constant or
        collinear. R² is NaN where the responses to the pairs are constant.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> mp.regress_pairs(mp.simulate_patterns(n_voxels=20), mp.paper_design()).shape
    (20, 7)
    """
    return pd.DataFrame(voxel_fits(patterns, design))


def voxel_fits(patterns: Patterns, design: PairDesign) -> dict[str, np.ndarray]:
    """The columns of `regress_pairs`."""
    places = pair_places(patterns, design)
    if _shortfall(design, "the sum"):
        raise NotEstimable(" ".join(unfitted_models(design)))
    means = patterns.mean_over_runs()
    pairs = means[[each[-1] for each in places]]
    fits = _least_squares(pairs, [np.array([means[each[:-1]].sum(axis=0) for each in places])])
    if not _shortfall(design, "max and min"):
        firsts, seconds, _ = np.transpose(places)
        fits += fit_max_and_min(means[firsts], means[seconds], pairs)
    unfitted = [np.full(patterns.n_voxels, np.nan)] * (len(REGRESSION_TERMS) - len(fits))
    return dict(zip(REGRESSION_TERMS, fits + unfitted, strict=True))


def unfitted_models(design: PairDesign) -> list[str]:
    """For each regression that the design does not allow, the reason."""
    return [reason for model in _PREDICTORS if (reason := _shortfall(design, model))]


def pair_places(patterns: Patterns, design: PairDesign) -> list[np.ndarray]:
    """For each pair, the places among the conditions of its singles and, last, of the pair itself."""
    require_type(patterns, Patterns)
    require_type(design, PairDesign)
    if not design.pairs:
        raise NotEstimable("The design has no pairs.")
    return [patterns.index([*singles, pair]) for pair, singles in design.pairs.items()]


def fit_max_and_min(first: np.ndarray, second: np.ndarray, pair: np.ndarray) -> list[np.ndarray]:
    """Each of `WEIGHTED_TERMS` as [voxel], from responses [pair, voxel]."""
    return _least_squares(pair, [np.maximum(first, second), np.minimum(first, second)])


def _shortfall(design: PairDesign, model: str) -> str:
    """Why the model cannot be fitted, or "". With no more pairs than coefficients, any data would fit exactly."""
    for pair, singles in design.pairs.items() if model == "max and min" else ():
        if len(singles) != 2:
            return f"The voxelwise regression on {model} is defined for two parts, and {pair!r} has {len(singles)}."
    n_coefficients = _PREDICTORS[model] + 1
    if len(design.pairs) <= n_coefficients:
        needed, found = f"{n_coefficients + 1} pairs", len(design.pairs)
    elif (found := len({frozenset(singles) for singles in design.pairs.values()})) < n_coefficients:
        needed = f"{n_coefficients} pairs made of different singles"
    else:
        return ""
    return f"The voxelwise regression on {model} needs at least {needed}, and the design has {found}."


def _least_squares(response: np.ndarray, predictors: list[np.ndarray]) -> list[np.ndarray]:
    """The intercept, each slope and R², as [voxel], from variables [pair, voxel].

    Each slope comes from the part of its predictor that the other predictor, if any, does not explain.
    """
    centred_response = response - response.mean(axis=0)
    centred = [predictor - predictor.mean(axis=0) for predictor in predictors]
    slopes = []
    for place, own in enumerate(centred):
        for other in set(range(len(centred))) - {place}:
            own = own - centred[other] * _dot(centred[other], own) / _spread(centred[other], predictors[other])
        slopes.append(_dot(own, centred_response) / _spread(own, predictors[place]))
    intercept = response.mean(axis=0) - sum(b * x.mean(axis=0) for b, x in zip(slopes, predictors, strict=True))
    residual = centred_response - sum(b * x for b, x in zip(slopes, centred, strict=True))
    r2 = 1 - _dot(residual, residual) / _spread(centred_response, response)
    return [intercept, *(np.where(np.isnan(intercept), np.nan, slope) for slope in slopes), r2]


def _spread(deviations: np.ndarray, variable: np.ndarray) -> np.ndarray:
    """[voxel]: the sum of squared deviations, NaN where it is only rounding error."""
    squares = _dot(deviations, deviations)
    return np.where(squares > _ROUNDING**2 * _dot(variable, variable), squares, np.nan)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("pv,pv->v", left, right)
