"""Which constituents' weights are averaged together, and what they are called."""

import pandas as pd

from mvpa_pairs.combination.corrected.subject_weights import MOST_PAIRS_APART
from mvpa_pairs.combination.published.across_voxels import weight_term, weights_by_part
from mvpa_pairs.design import PairDesign, ordinal
from mvpa_pairs.stats.scores import KEYS

CORRECTED, UNCORRECTED = "corrected", "uncorrected"

_NO_ROLE = "no role"


def constituent_names(design: PairDesign) -> dict[tuple[str, str], str]:
    """For each (pair, single), what its weight belongs to. Weights of one name are averaged.

    That is the role if there are roles. Otherwise it is the single in a few pairs, and the position or object in more.
    """
    parts = [(pair, part) for pair in design.pairs for part in design.parts(pair)]
    placed = len(design.position_names) > 1 and all(part.position for _, part in parts)
    names = {}
    for pair, part in parts:
        if design.role_names:
            name = part.role or _NO_ROLE
        elif len(design.pairs) <= MOST_PAIRS_APART:
            name = part.single if len(design.pairs) == 1 else f"{part.single} in {pair}"
        elif placed and len({other.single for _, other in parts if other.position == part.position}) > 1:
            name = str(part.position)
        else:
            name = part.object
        names[pair, part.single] = name
    return names


def names_of_maps(design: PairDesign) -> dict[tuple[str, str], str]:
    """`constituent_names` for each (pair, term) of the uncorrected maps."""
    names = constituent_names(design)
    return {
        (pair, weight_term(slot)): names[pair, single]
        for pair, singles in design.pairs.items()
        for slot, single in enumerate(singles)
    }


def constituent_scores(weights: pd.DataFrame, design: PairDesign | None) -> pd.DataFrame:
    """task, roi, subject, method, constituent, value: each subject's mean of the weights that share a name.

    `weights` are the rows of part_weights or of `regress_across_voxels`. With no design they go by their singles.
    """
    if "single" not in weights:
        by_order = {pair: [f"{ordinal(slot)} single" for slot in range(2)] for pair in weights["pair"]}
        weights = weights_by_part(weights, design or PairDesign(by_order))
    names = constituent_names(design) if design else {}
    named = [names.get((pair, single), single) for pair, single in zip(weights["pair"], weights["single"], strict=True)]
    methods = [
        weights[KEYS].assign(method=method, constituent=named, value=weights[column].astype(float))
        for method, column in ((CORRECTED, "weight_corrected"), (UNCORRECTED, "weight"))
        if column in weights
    ]
    return pd.concat(methods).groupby([*KEYS, "method", "constituent"], sort=False).value.mean().dropna().reset_index()
