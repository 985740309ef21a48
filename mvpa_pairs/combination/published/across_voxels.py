"""A weight for each constituent: a pair regressed on its singles across voxels (Kliger & Yovel, 2020).

Beside each stands the weight that the subject's own rule, corrected for noise, gives that part.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.combination.corrected.subject_weights import fitted_together, own_fits, own_part_weights
from mvpa_pairs.combination.corrected.voxel_equations import VoxelEquations
from mvpa_pairs.combination.published.regression import pair_places
from mvpa_pairs.compute import one_blas_thread
from mvpa_pairs.design import PairDesign, Part, ordinal
from mvpa_pairs.errors import InputError, NotEstimable, require_type
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.sphere_blocks import sphere_blocks
from mvpa_pairs.tables import Columns

if TYPE_CHECKING:
    from mvpa_pairs.searchlights.spheres import Spheres

CORRECTED = "_corrected"
PART_VALUES = ["weight", f"weight{CORRECTED}", "r2"]


# What is left of a single beside the others, below this share of the trace, is within the rounding of float32 betas.
_COLLINEAR = 1e-12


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
        those of `fit_rule` for this subject alone, and are NaN where that gives none.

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
    pair_places(patterns, design)
    with one_blas_thread():
        fits = own_fits(measure_moments(patterns, design), design)
        corrected = own_part_weights(patterns, design, fits)
    return pd.DataFrame(weights_beside(corrected, patterns, design))


def weights_beside(corrected: Mapping[str, list[float]], patterns: Patterns, design: PairDesign) -> Columns:
    """The columns of `regress_across_voxels`, given the `own_part_weights`."""
    fits = _fit_pairs(patterns.mean_over_runs(), pair_places(patterns, design), lambda values: values.sum(axis=0)[None])
    rows = [
        dict(
            zip(_terms(len(singles)), [*fit[0], *corrected.get(pair, []) * bool(np.isfinite(fit).all())], strict=False)
        )
        for (pair, singles), fit in zip(design.pairs.items(), fits, strict=True)
    ]
    columns = {term: [row.get(term, np.nan) for row in rows] for term in _terms(max(map(len, design.pairs.values())))}
    return {"pair": list(design.pairs), **columns}


def weights_by_part(weights: pd.DataFrame, design: PairDesign) -> pd.DataFrame:
    """Name each weight of `regress_across_voxels` by what it belongs to.

    Parameters
    ----------
    weights : DataFrame
        From `regress_across_voxels`. Columns that label its rows are kept.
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
    return pd.DataFrame(columns_by_part(dict(weights), design))


def columns_by_part(weights: Columns, design: PairDesign) -> Columns:
    """The columns of `weights_by_part`."""
    most_parts = max(map(len, design.pairs.values()), default=2)
    terms = _terms(most_parts)
    parts = {pair: design.parts(pair) for pair in set(weights["pair"])}
    listed = [(row, slot, part) for row, pair in enumerate(weights["pair"]) for slot, part in enumerate(parts[pair])]
    rows, slots = (np.array([each[place] for each in listed], int) for place in (0, 1))
    values = np.array([weights.get(term, [np.nan] * len(weights["pair"])) for term in terms], float).T
    table: dict[str, Any] = {name: np.asarray(column)[rows] for name, column in weights.items() if name not in terms}
    table |= {field: [getattr(part, field) or "" for *_, part in listed] for field in Part._fields}
    published, r2, corrected = values[rows, slots], values[rows, most_parts], values[rows, most_parts + 1 + slots]
    return table | dict(zip(PART_VALUES, (published, corrected, r2), strict=True))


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
    maps, columns = weights_in_spheres(patterns, design, spheres)
    return pd.DataFrame(maps, columns=pd.MultiIndex.from_tuples(columns, names=["pair", "term"]), copy=False)


def weights_in_spheres(
    patterns: Patterns,
    design: PairDesign,
    spheres: Spheres,
    equations_of: Callable[[Patterns, PairDesign], VoxelEquations] = VoxelEquations,
) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """The values [sphere, column] of `constituent_maps`, and each column's pair and term.

    `equations_of` is asked only for the whole design, whose equations the map of the gain needs too.
    """
    columns = [(pair, term) for pair, singles in design.pairs.items() for term in _terms(len(singles))]
    places, means = pair_places(patterns, design), patterns.mean_over_runs()
    maps, is_corrected = (
        np.full((len(spheres), len(columns)), np.nan),
        np.array([CORRECTED in term for _, term in columns]),
    )
    for block in sphere_blocks(spheres):
        fits = _fit_pairs(means.take(block.voxels, axis=1), places, block.sum)
        maps[np.ix_(block.centres, ~is_corrected)] = np.hstack(fits)
    for some in fitted_together(design):
        with suppress(NotEstimable):
            equations = (equations_of if some is design else VoxelEquations)(patterns, some)
            maps[:, is_corrected & [pair in some.pairs for pair, _ in columns]] = equations.own_weights(spheres)
    return maps, columns


def _terms(n_parts: int) -> list[str]:
    published = [weight_term(slot) for slot in range(n_parts)]
    return [*published, "r2", *(term + CORRECTED for term in published)]


def _fit_pairs(
    means: np.ndarray, places: Sequence[np.ndarray], pool: Callable[[np.ndarray], np.ndarray]
) -> list[np.ndarray]:
    """For each pair, [region, weights and then R²], from `means[condition, voxel]`.

    `pool` sums [voxel, k] into [region, k]. A region needs more voxels than the pair has parts.
    """
    n_voxels, fits = pool(np.ones((means.shape[1], 1)))[:, 0], []
    for own in places:
        responses = means[own].T
        products = (responses[:, :, None] * responses[:, None]).reshape(len(responses), -1)
        sums = pool(products).reshape(-1, len(own), len(own))
        weights = np.where((n_voxels < len(own))[:, None], np.nan, _solve(sums[:, :-1]))
        r2 = (weights * sums[:, -1, :-1]).sum(axis=1) / np.where(sums[:, -1, -1] > 0, sums[:, -1, -1], np.nan)
        fits.append(np.column_stack([weights, r2]))
    return fits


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
