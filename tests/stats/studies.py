"""Random group tables for any design."""

from itertools import combinations, product

import numpy as np
import pandas as pd

from mvpa_pairs.combination.corrected.terms import term_names
from mvpa_pairs.design import PairDesign, Part, Single

KEYS = ["subject", "task", "roi"]
UNCORRECTED = ["sum_intercept", "sum_slope", "sum_r2", "weighted_intercept", "max_weight", "min_weight", "weighted_r2"]


def three_objects():
    """No positions, and two factors of which one combination has no pair."""
    pairs = {a + b: (a, b) for a, b in combinations("xyz", 2)}
    return PairDesign(pairs, {name: Single(name) for name in "xyz"}, {"big": ["xy", "xz"], "red": ["xy"]})


def five_objects():
    """Three crossed factors and three types of pair."""
    pairs = {a + b: (a, b) for a, b in combinations("vwxyz", 2)}
    names = list(pairs)
    factors = {
        name: [pair for i, pair in enumerate(names) if i & bit] for name, bit in {"f": 1, "g": 2, "h": 4}.items()
    }
    types = {"near": ["vw", "vx", "yz"], "far": ["vy", "wx", "wz"]}
    return PairDesign(pairs, {name: Single(name) for name in "vwxyz"}, factors, types)


def random_tables(design, n_subjects=6, tasks=("action", "oneback"), rois=("V1", "LO"), conditions=None, seed=0):
    rng = np.random.default_rng(seed)
    conditions = conditions or design.conditions
    places = pd.DataFrame(product([f"{s:02}" for s in range(n_subjects)], tasks, rois), columns=KEYS)

    def table(rows, columns, *values, where=places):
        crossed = where.merge(pd.DataFrame(list(rows), columns=columns), how="cross")
        return crossed.assign(**{value: rng.uniform(0.3, 0.9, len(crossed)) for value in values})

    per_task = places[["subject", "task"]].drop_duplicates()
    biases = [name for name in term_names(design) if "position_bias" in name or "object_bias" in name]
    terms = ["gain", "asymmetry", "max_weight", "min_weight", "offset", *biases] if design.pairs else []
    fits = product(["all", *design.pairs_by_type], ["all"], terms, ["between pairs"])
    parts = [(pair, *(name or "" for name in part)) for pair in design.pairs for part in design.parts(pair)]
    trainings = ["actual", "average", "max", "min", "weighted"]
    synthetic = [(t, a, b, design.type_of(a, b)) for t in trainings for a, b in design.pair_contrasts()]
    decoding = [(a, b, design.kind(a, b)) for a, b in combinations(conditions, 2)]
    return {
        "decoding": table(decoding, ["a", "b", "kind"], "accuracy"),
        "generalization": table(
            map(tuple, design.generalizations()), ["train_a", "train_b", "test_a", "test_b", "kind"], "accuracy"
        ),
        "responses": table(conditions, ["condition"], "beta"),
        "pseudo_values": table(fits, ["pair_type", "group", "term", "fit"], "value"),
        "weights_uncorrected": table(UNCORRECTED if design.pairs else [], ["term"], "value"),
        "part_weights": table(parts, ["pair", *Part._fields], "weight", "weight_corrected", "r2"),
        "synthetic": table(synthetic, ["training", "a", "b", "pair_type"], "accuracy"),
        "ratings": table(conditions, ["condition"], "rating", where=per_task),
        "gaze": table(["fixation", "pairs", "singles above"], ["stimulus"], "mean_y", "sd_y", where=per_task),
    }
