"""A weight for each constituent: a pair regressed on its singles across voxels (Kliger & Yovel, 2020).

Both estimates solve equations in sums of products over voxels, so an ROI and a sphere differ only in what is
summed. The published one multiplies run averages, whose noise inflates the products. The corrected one multiplies
only responses from different runs: the other runs' singles are the instruments. No product is taken within a run,
even of two different conditions, because a run's conditions share the noise of its baseline.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mvpa_pairs.combination.published.regression import pair_places
from mvpa_pairs.design import PairDesign, Part, ordinal
from mvpa_pairs.errors import InputError, require_type
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.sphere_blocks import sphere_blocks

if TYPE_CHECKING:
    from mvpa_pairs.searchlights.spheres import Spheres

CORRECTED = "_corrected"
PART_VALUES = ["weight", f"weight{CORRECTED}", "r2"]

# The usual bar for instruments, a first-stage F of 10, as a count of standard errors.
_STRONG_INSTRUMENT = np.sqrt(10)

# Two runs allow no jackknife. Noise is then taken to be as smooth as a kernel of two voxels' width makes it.
_VOXELS_SHARING_NOISE = 27

# What is left of a single beside the others, below this share of the trace, is within the rounding of float32 betas.
_COLLINEAR = 1e-12
_VOXELS_AT_ONCE = 2_000

Pool = Callable[[np.ndarray], np.ndarray]
"""Sums values[voxel, k] into [region, k]."""


def weight_term(slot: int) -> str:
    """The name of the published weight of a pair's part, such as "first_weight"."""
    return f"{ordinal(slot)}_weight"


def regress_across_voxels(patterns: Patterns, design: PairDesign) -> pd.DataFrame:
    """Regress each pair on its singles across voxels, with no intercept, as published and corrected for noise.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses to the singles and pairs. One run is enough for the published weights.
    design : PairDesign
        A pair may have any number of parts.

    Returns
    -------
    DataFrame
        A row a pair, with `first_weight`, `second_weight` and so on in the order of `design.pairs[pair]`, their
        `_corrected` versions, and `r2`. R² is uncentred, as is usual without an intercept. The corrected weights are
        NaN unless the singles were shown in several runs, and their patterns and differences repeat from run to run.

    See Also
    --------
    weights_by_part : Names each weight by its object, position and role.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> design = mp.PairDesign({"person": ["face", "body"]})
    >>> fit = mp.regress_across_voxels(mp.simulate_patterns(design, "sum", reliability=1), design)
    >>> fit[["pair", "first_weight", "second_weight"]].round(2)
         pair  first_weight  second_weight
    0  person           1.0            1.0
    """
    fits = _fit_pairs(patterns, design, lambda values: values.sum(axis=0, keepdims=True))
    columns = _terms(max(map(len, design.pairs.values())))
    rows = [dict(zip(_terms(len(design.pairs[pair])), fit[0], strict=True)) for pair, fit in fits.items()]
    return pd.DataFrame({"pair": list(fits)} | {term: [row.get(term, np.nan) for row in rows] for term in columns})


def weights_by_part(weights: pd.DataFrame, design: PairDesign) -> pd.DataFrame:
    """Name each weight of `regress_across_voxels` by what it belongs to.

    Parameters
    ----------
    weights : DataFrame
        From `regress_across_voxels`, or the table `constituent_weights`. Columns that label its rows are kept.
    design : PairDesign
        The design that the weights were fitted with.

    Returns
    -------
    DataFrame
        A row for each part of each pair, with pair, single, object, position, role, weight, weight_corrected and the
        pair's r2. A position or role that the design does not give is empty.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> design = mp.PairDesign({"cued": {"attended": "cup", "ignored": "key"}})
    >>> patterns = mp.simulate_patterns(design, lambda cup, key: 0.8 * cup + 0.2 * key, reliability=1)
    >>> parts = mp.weights_by_part(mp.regress_across_voxels(patterns, design), design)
    >>> parts.set_index("role")["weight"].round(2).to_dict()
    {'attended': 0.8, 'ignored': 0.2}
    """
    require_type(design, PairDesign)
    if unknown := sorted(set(weights["pair"]) - set(design.pairs)):
        raise InputError(f"The weights are of {unknown[0]!r}, which is not a pair of the design.")
    most_parts = max(map(len, design.pairs.values()), default=2)
    terms = _terms(most_parts)
    parts = {pair: design.parts(pair) for pair in set(weights["pair"])}
    listed = [(row, slot, part) for row, pair in enumerate(weights["pair"]) for slot, part in enumerate(parts[pair])]
    rows, slots = (np.array([each[place] for each in listed], int) for place in (0, 1))
    values = weights.reindex(columns=terms).to_numpy(float)
    table = {column: weights[column].to_numpy()[rows] for column in weights if column not in terms}
    table |= {field: [getattr(part, field) or "" for *_, part in listed] for field in Part._fields}
    published, r2, corrected = values[rows, slots], values[rows, most_parts], values[rows, most_parts + 1 + slots]
    return pd.DataFrame(table | dict(zip(PART_VALUES, (published, corrected, r2), strict=True)))


def constituent_maps(patterns: Patterns, design: PairDesign, spheres: Spheres) -> pd.DataFrame:
    """Do `regress_across_voxels` in each sphere.

    Parameters
    ----------
    patterns : Patterns
        One subject's responses to the singles and pairs.
    design : PairDesign
        A pair may have any number of parts.
    spheres : Spheres
        The spheres, over the voxels of `patterns`.

    Returns
    -------
    DataFrame
        A row a sphere, with the columns (pair, term).

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> patterns = mp.simulate_patterns(n_voxels=30)
    >>> maps = mp.constituent_maps(patterns, mp.paper_design(), mp.Spheres(patterns.mask_img, 5))
    >>> maps["saw_plank", "first_weight"].shape
    (30,)
    """
    require_type(patterns, Patterns)
    require_type(design, PairDesign)
    spheres.require_over(patterns.n_voxels)
    columns = [(pair, term) for pair, singles in design.pairs.items() for term in _terms(len(singles))]
    maps = np.empty((len(spheres), len(columns)))
    for block in sphere_blocks(spheres):
        part = Patterns(patterns.values.take(block.voxels, axis=2), patterns.conditions)
        maps[block.centres] = np.hstack([*_fit_pairs(part, design, block.sum).values()])
    return pd.DataFrame(maps, columns=_labelled(tuple(columns)).copy(), copy=False)


@lru_cache(maxsize=4)
def _labelled(columns: tuple[tuple[str, str], ...]) -> pd.MultiIndex:
    """Making these takes longer than fitting a small parcel."""
    return pd.MultiIndex.from_tuples(columns, names=["pair", "term"])


def _terms(n_parts: int) -> list[str]:
    published = [weight_term(slot) for slot in range(n_parts)]
    return [*published, "r2", *(term + CORRECTED for term in published)]


def _fit_pairs(patterns: Patterns, design: PairDesign, pool: Pool) -> dict[str, np.ndarray]:
    """For each pair, [region, term]. A region needs more voxels than the pair has parts."""
    all_places = pair_places(patterns, design)
    n_voxels = pool(np.ones((patterns.n_voxels, 1)))[:, 0]
    alike = defaultdict(list)
    for pair, places in enumerate(all_places):
        alike[patterns.shown[:, places].tobytes()].append(pair)

    def pool_each(values: np.ndarray) -> np.ndarray:
        return pool(values.reshape(patterns.n_voxels, -1)).reshape(-1, values.shape[1])

    # Pairs that are in the same runs are fitted at once, as if each had voxels and regions of its own.
    fits: dict[int, np.ndarray] = {}
    step = max(1, _VOXELS_AT_ONCE // patterns.n_voxels)
    for some in (pairs[start : start + step] for pairs in alike.values() for start in range(0, len(pairs), step)):
        places = np.transpose([all_places[pair] for pair in some])
        shown = patterns.shown[:, places[:, 0]]
        responses = np.where(shown[:, :, None, None], patterns.values[:, places].mT, np.float64(0))
        sizes = n_voxels.repeat(len(some))
        fit = _fit_pair(responses.reshape(*shown.shape, -1), shown, pool_each, sizes)
        fit[sizes < len(places)] = np.nan
        fits |= {pair: fit[place :: len(some)] for place, pair in enumerate(some)}
    return {name: fits[pair] for pair, name in enumerate(design.pairs)}


def _fit_pair(responses: np.ndarray, shown: np.ndarray, pool: Pool, n_voxels: np.ndarray) -> np.ndarray:
    """[region, term], from responses[run, condition, voxel] to the singles and then the pair, zero where not shown."""
    n_parts = shown.shape[1] - 1
    # The products of every two conditions, taken once each. That of the pair with itself comes last.
    products = [(i, j) for j in range(n_parts + 1) for i in range(j + 1)]
    equations = np.array([[products.index((min(i, j), max(i, j))) for j in range(n_parts + 1)] for i in range(n_parts)])
    of_singles, with_pair = equations[:, :-1], equations[:, -1]

    means = responses.sum(axis=0) / shown.sum(axis=0)[:, None]
    observed = pool(np.column_stack([means[i] * means[j] for i, j in products]))
    weights = _solve(observed[:, equations])
    r2 = (weights * observed[:, with_pair]).sum(axis=1) / np.where(observed[:, -1] > 0, observed[:, -1], np.nan)

    corrected = np.full_like(weights, np.nan)
    n_runs = shown[:, :-1].sum(axis=0).min()
    if n_runs > 1:
        shares = [_products_between_runs(responses, shown, i, j, pool) for i, j in products[:-1]]
        repeated = np.column_stack([sums.sum(axis=1) / counts.sum() for sums, counts in shares])
        error = _error_without_signal(observed[:, of_singles] - repeated[:, of_singles], n_voxels, n_runs)
        left_out = None
        if n_runs > 2:
            left_out = np.stack([_without_each_run(*share) for share in shares[:-n_parts]], axis=-1)
        strong = _instruments_are_strong(repeated[:, of_singles], error, left_out)
        corrected[strong] = _solve(repeated[strong][:, equations])
    return np.column_stack([weights, r2, corrected])


def _products_between_runs(
    responses: np.ndarray, shown: np.ndarray, i: int, j: int, pool: Pool
) -> tuple[np.ndarray, np.ndarray]:
    """The products of conditions i and j between each run and all others: sums[region, run] and counts[run]."""

    def with_other_runs(values: np.ndarray) -> np.ndarray:
        left, right = values[:, i], values[:, j]
        return left * (right.sum(axis=0) - right) + right * (left.sum(axis=0) - left)

    return pool(with_other_runs(responses).T), with_other_runs(shown.astype(float))


def _without_each_run(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[region, run]: the mean product with that run left out. Each product stands in the sums of both its runs."""
    return (sums.sum(axis=1, keepdims=True) / 2 - sums) / (counts.sum() / 2 - counts)


def _error_without_signal(noise: np.ndarray, n_voxels: np.ndarray, n_runs: int) -> np.ndarray:
    """[region, part, part]: along any direction, the standard error of the repeated products in independent noise."""
    return noise * np.sqrt(2 * n_runs / (n_runs - 1) / n_voxels)[:, None, None]


def _instruments_are_strong(repeated: np.ndarray, error: np.ndarray, left_out: np.ndarray | None) -> np.ndarray:
    """bool[region]: whether the singles repeat along each principal direction: for two, their sum and difference.

    The weights are ratios, with that signal as the denominator. It must stand out from independent noise and, since
    neighbouring voxels share noise, its 95 % interval from the jackknife must exclude zero.
    `left_out` is [region, run, product], with the products in the order of the lower triangle of `repeated`.
    """
    from scipy.special import stdtrit

    signal, directions = np.linalg.eigh(repeated)
    bar = _STRONG_INSTRUMENT * ((error @ directions) * directions).sum(axis=1)
    if left_out is None:
        return (signal > bar * np.sqrt(_VOXELS_SHARING_NOISE)).all(axis=1)
    (i, j), degrees = np.tril_indices(repeated.shape[1]), left_out.shape[1] - 1
    signal_left_out = left_out @ (directions[:, i] * directions[:, j] * np.where(i == j, 1, 2)[:, None])
    half_interval = stdtrit(degrees, 0.975) * np.sqrt(degrees) * signal_left_out.std(axis=1)
    return (signal > np.maximum(bar, half_interval)).all(axis=1)


def _solve(equations: np.ndarray) -> np.ndarray:
    """[region, part]: the weights, from [region, part, parts and then the pair]. NaN where the singles are collinear.

    This is Gauss-Jordan elimination in all regions at once, where numpy's solver would stop at the first singular one.
    """
    smallest = _COLLINEAR * np.trace(equations, axis1=1, axis2=2)
    for part in range(equations.shape[1]):
        pivot = equations[:, part, part]
        row = equations[:, part] / np.where(pivot > smallest, pivot, np.nan)[:, None]
        equations = equations - equations[:, :, part, None] * row[:, None]
        equations[:, part] = row
    return equations[:, :, -1]
