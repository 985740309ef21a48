"""From the long tables of a study to scores: a row for each (task, roi, subject), and a column for each cell."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mvpa_pairs.design import PairDesign

KEYS = ["task", "roi", "subject"]

ALL_CONTRASTS = "all contrasts"
PAIR_CONTRASTS = "all pair contrasts"

KIND_LABELS = {
    "identity": "identity",
    "position": "position",
    "identity_across_position": "identity across positions",
    "position_across_identity": "position across objects",
    "swapped": "swapped objects",
    "shared_same_position": "shared object (same position)",
    "shared_other_position": "shared object (other position)",
    "disjoint": "no shared object",
}

TERM_LABELS = {
    "max_weight": "max weight",
    "min_weight": "min weight",
    "position_bias": "position bias",
    "offset": "offset",
    "sum_slope": "slope of the sum model",
    "sum_intercept": "intercept of the sum model",
    "sum_r2": "R² of the sum model",
    "weighted_intercept": "intercept of the weighted model",
    "weighted_r2": "R² of the weighted model",
}

MEAN_WEIGHT = "mean of max and min weights"
ASYMMETRY = "max − min"
MAX_WEIGHT, MIN_WEIGHT = TERM_LABELS["max_weight"], TERM_LABELS["min_weight"]
WEIGHT_CELLS = [MAX_WEIGHT, MIN_WEIGHT, ASYMMETRY]


def mean_by(table: pd.DataFrame, cells: str | list[str], value: str) -> pd.DataFrame:
    """The mean of `value` in each cell, where the columns `cells` name it. Rows with no cell are ignored."""
    levels = [cells] if isinstance(cells, str) else cells
    return table.groupby(KEYS + levels)[value].mean().unstack(levels)


def mean_of_groups(table: pd.DataFrame, groups: Mapping[str, Sequence[str]], value: str) -> pd.DataFrame:
    """The mean of `value` over each group of conditions. Groups do not overlap."""
    group_of = {condition: group for group, conditions in groups.items() for condition in conditions}
    return mean_by(table.assign(group=table["condition"].map(group_of)), "group", value)


def contrasts_by_kind(contrasts: pd.DataFrame, design: PairDesign) -> dict[str, np.ndarray]:
    """bool[row] for each kind of contrast, from the rows of decoding (a and b) and of generalisation (no a or b)."""
    kinds = {label: contrasts["kind"] == kind for kind, label in KIND_LABELS.items()}
    kinds[PAIR_CONTRASTS] = contrasts[["a", "b"]].isin(list(design.pairs)).all(axis=1)
    kinds[ALL_CONTRASTS] = contrasts["a"].notna()
    return {label: rows.to_numpy(dtype=bool) for label, rows in kinds.items()}


def accuracy_by_kind(contrasts: pd.DataFrame, design: PairDesign) -> pd.DataFrame:
    """Mean accuracy by kind of contrast."""
    kinds = contrasts_by_kind(contrasts, design)
    labelled = [contrasts[rows].assign(kind=label) for label, rows in kinds.items()]
    return mean_by(pd.concat(labelled), "kind", "accuracy").filter(items=list(kinds))


def pairs_and_singles(responses: pd.DataFrame, design: PairDesign) -> pd.DataFrame:
    """The mean response to pairs, and to the singles that they are made of."""
    return mean_of_groups(responses, {"pairs": list(design.pairs), "singles": design.constituents}, "beta")


def weight_scores(weights: pd.DataFrame) -> pd.DataFrame:
    """Each term of the published method under its label, with the difference of the max and min weights."""
    scores = mean_by(weights, "term", "value").reindex(columns=list(TERM_LABELS))
    scores[ASYMMETRY] = scores["max_weight"] - scores["min_weight"]
    return scores.rename(columns=TERM_LABELS)


def matched_type_accuracy(synthetic: pd.DataFrame, design: PairDesign, types: Sequence[str]) -> pd.DataFrame:
    """Columns (training, pair_type): accuracy on the kinds of contrast that all of `types` have.

    Kinds differ in difficulty and types in their mix of kinds, so each kind counts once, whatever its contrasts.
    """
    typed = synthetic[synthetic["pair_type"].isin(types)]
    contrasts = list(zip(typed["a"], typed["b"], strict=True))
    kinds = {contrast: design.kind(*contrast) for contrast in set(contrasts)}
    typed = typed.assign(kind=[kinds[contrast] for contrast in contrasts])
    by_kind = typed.groupby([*KEYS, "training", "kind", "pair_type"], as_index=False)["accuracy"].mean()
    matched = in_every(by_kind, "pair_type", types, [*KEYS, "training", "kind"])
    return mean_by(matched, ["training", "pair_type"], "accuracy")


def in_every(table: pd.DataFrame, column: str, levels: Sequence[str], items: list[str]) -> pd.DataFrame:
    """The rows at these levels of `column` whose item is there at every one of them, so that like meets like."""
    table = table[table[column].isin(levels)]
    return table[table.groupby(items, dropna=False)[column].transform("nunique") == len(levels)]


def unless_in_a_minority(table: pd.DataFrame, cells: list[str], columns: list[str]) -> pd.DataFrame:
    """NaN for estimates that no more than half of the subjects have: those few passed by luck, and are biased."""
    estimated = table.assign(estimated=table[columns].notna().all(axis=1))
    majority = estimated.groupby(["task", "roi", *cells])["estimated"].transform("mean") > 0.5
    return table.assign(**{column: np.where(majority, table[column], np.nan) for column in columns})


def factor_levels(design: PairDesign) -> dict[str, tuple[str, str]]:
    """The two levels of each factor that some pairs have and some lack."""
    return {name: (name, f"not {name}") for name, pairs in design.factors.items() if len(pairs) < len(design.pairs)}


def factor_cells(design: PairDesign) -> dict[str, list[str]]:
    """The pairs in each combination of factor levels that occurs, under a label such as "action, not familiar"."""
    levels = factor_levels(design)
    cells: dict[tuple[bool, ...], list[str]] = {}
    for pair in design.pairs if levels else []:
        cells.setdefault(tuple(pair not in design.factors[factor] for factor in levels), []).append(pair)
    return {
        cell_label([both[lacks] for both, lacks in zip(levels.values(), cell, strict=True)]): cells[cell]
        for cell in sorted(cells)
    }


def cell_label(levels: Sequence[str]) -> str:
    return ", ".join(levels)
