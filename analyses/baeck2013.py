"""The study of Baeck, Wagemans & Op de Beeck (2013), SIMULATED at its real size, with our numbers beside the paper's.

The paper's data are not used. We plant its published weights, so this shows what its analysis makes of a known rule.
It does not replicate its finding.
"""

import argparse
from pathlib import Path

import pandas as pd

import mvpa_pairs as mp
from mvpa_pairs.io.results.tables import write_table

# The paper found a larger role for the max in familiar action pairs, but gave no weights. These two are ours.
RULE = {"action": {"familiar_action": (0.85, 0.10), "other": "weighted"}, "other": "weighted"}

PUBLISHED_FITS = {
    ("oneback", "sum_slope"): 0.44,
    ("oneback", "sum_intercept"): 0.45,
    ("oneback", "sum_r2"): 0.41,
    ("oneback", "max_weight"): 0.66,
    ("oneback", "min_weight"): 0.28,
    ("oneback", "weighted_intercept"): 0.18,
    ("oneback", "weighted_r2"): 0.55,
    ("action", "max_weight"): 0.68,
    ("action", "min_weight"): 0.17,
    ("action", "weighted_intercept"): 0.22,
}

MAX_MIN_BY_TYPE = "training × type (max vs min, familiar_action vs other)"
# t(8), signed as our effect is, or F(1, 8) for the interactions.
PUBLISHED_TESTS = {
    ("oneback", "Pairs against singles", "pairs − singles"): 4.385,
    ("oneback", "Uncorrected weights", "slope of the sum model against 0.5"): -0.557,
    ("oneback", "Uncorrected weights", "intercept of the sum model against 0"): 2.999,
    ("oneback", "Uncorrected weights", "max weight − min weight"): 6.902,
    ("oneback", "Uncorrected weights", "min weight against 0"): 7.051,
    ("oneback", "Uncorrected weights", "intercept of the weighted model against 0"): 1.325,
    ("oneback", "Uncorrected weights", "R² of the weighted model − R² of the sum model"): 3.091,
    ("oneback", "Actual against synthetic training", "actual − average"): 2.359,
    ("oneback", "Actual against synthetic training", "actual − max"): 5.603,
    ("oneback", "Actual against synthetic training", "actual − min"): 8.592,
    ("oneback", "Synthetic training between rules", "weighted − average"): 4.438,
    ("oneback", "Synthetic training between rules", "weighted − max"): 9.141,
    ("oneback", "Synthetic training between rules", "average − max"): 4.764,
    ("oneback", "Training × type of pair", MAX_MIN_BY_TYPE): 2.453,
    ("action", "Training × type of pair", MAX_MIN_BY_TYPE): 7.681,
    ("action vs oneback", "Task × training × type of pair", f"task × {MAX_MIN_BY_TYPE}"): 0.124,
}


def beside_the_paper(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    uncorrected = tables["weights_uncorrected"].query("roi == 'LOC'").groupby(["task", "term"]).value.mean()
    corrected = tables["rule"].query("roi == 'LOC' and term in ['max_weight', 'min_weight']")
    statistics = tables["stats"].query("roi == 'LOC'").set_index(["task", "family", "effect"]).statistic
    rows = [
        (task, f"{term}, uncorrected", published, uncorrected[task, term])
        for (task, term), published in PUBLISHED_FITS.items()
    ]
    rows += [
        (task, f"{term}, corrected, {pair_type} pairs", None, value)
        for (task, pair_type, term), value in corrected.groupby(["task", "pair_type", "term"]).value.mean().items()
    ]
    rows += [
        (task, f"{'F' if '×' in effect else 't'}: {effect}", published, statistics[task, family, effect])
        for (task, family, effect), published in PUBLISHED_TESTS.items()
    ]
    return pd.DataFrame(rows, columns=["task", "quantity", "paper", "ours_simulated"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--whole-brain", action="store_true", help="also simulate the rest of the brain (12 GB)")
    arguments = parser.parse_args()

    dataset = mp.simulate_dataset(arguments.out / "dataset", rule=RULE, voxel_mm=2, whole_brain=arguments.whole_brain)
    outcome = mp.run_study(dataset, arguments.out / "results", dataset / "study.toml")
    if outcome.failures:
        raise SystemExit(f"Subjects failed: {outcome.failures}")
    tables = mp.load_results(outcome.out).tables
    comparison = beside_the_paper(tables)
    write_table(comparison, arguments.out / "simulated_beside_the_paper.tsv")
    n_voxels = tables["rois"].query("roi == 'LOC'").n_voxels.mean()
    print(f"SIMULATED data, not the paper's. LOC has {n_voxels:,.0f} voxels on average.")
    print(comparison.to_string(index=False, na_rep="", float_format="{:.2f}".format))
    print(f"All figures: {outcome.out / 'figures'}\nReport: {outcome.report}")


if __name__ == "__main__":
    main()
