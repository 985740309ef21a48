"""Measure the few numbers that a forecast takes from Haxby et al. (2001) when there is no pilot.

python analyses/haxby_typical.py

They are those of `mvpa_pairs.planning.typical.HAXBY`. The data are found through MVPA_PAIRS_TEST_DATA.
"""

import os
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import real_noise

import mvpa_pairs as mp
from mvpa_pairs.planning.pilot import cohort_like, measure_subject

EVERYDAY_OBJECTS = ["bottle", "chair", "scissors", "shoe"]
N_VOXELS = 200


def real_betas() -> mp.Patterns:
    """The eight categories in each run, less the run's mean response, in the most responsive voxels."""
    real, betas = real_noise.haxby(), []
    events = sorted((Path(os.environ["MVPA_PAIRS_TEST_DATA"]) / "haxby").glob("sub-1/func/*_events.tsv"))
    for path, residuals, nuisance in zip(events, real.residuals, real.nuisance, strict=True):
        onsets = pd.read_csv(path, sep="\t").groupby("trial_type").onset.min()
        blocks = real_noise.block_responses(onsets.to_numpy(), real_noise._HAXBY_BLOCK_S, len(residuals))
        betas.append(np.linalg.lstsq(np.hstack([blocks, nuisance]), residuals)[0][: len(onsets)])
    return mp.Patterns(np.array(betas)[..., real.by_response[:N_VOXELS]], onsets.index)


def main() -> None:
    betas = real_betas()
    for name, conditions in (("four everyday objects", EVERYDAY_OBJECTS), ("eight categories", betas.conditions)):
        of_all = mp.reliability(betas, conditions)
        of_one = of_all / (betas.n_runs - (betas.n_runs - 1) * of_all)
        print(f"Reliability for {name}: {of_all:.3f} in {betas.n_runs} runs, {of_one:.3f} in one")

    # The other categories stand in for pairs, whose only part here is to give the whitening.
    others = [name for name in betas.conditions if name not in EVERYDAY_OBJECTS]
    design = mp.PairDesign(dict(zip(others, combinations(EVERYDAY_OBJECTS, 2), strict=False)))
    print(f"share_like_noise: {cohort_like([measure_subject(betas, design)], design).share_like_noise:.2f}")

    design = mp.PairDesign({a + b: (a, b) for a, b in combinations("abcd", 2)})
    subjects = real_noise.study(design, "average", None, 40, betas.n_runs, N_VOXELS, tuning="haxby")
    voxels = [measure_subject(patterns, design).voxels for patterns in subjects]
    shares = np.mean([np.mean(each.factors**2 / each.noise_variance, axis=1) for each in voxels], axis=0)[:20]
    slope, intercept = np.polyfit(np.log(np.arange(1, 21)), np.log(shares), 1, w=np.sqrt(shares))
    levels = np.array([each.level / np.sqrt(each.noise_variance) for each in voxels])
    numbers = {
        "first_factor": np.exp(intercept),
        "factor_decay": -slope,
        "smoothness": np.mean([each.smoothness for each in voxels]),
        "voxel_spread": np.mean([np.log(each.noise_variance).std() / 2 for each in voxels]),
        "tuning_spread": np.mean([np.log(each.tuning_sd**2 / each.noise_variance).std() / 2 for each in voxels]),
        "run_spread": np.mean([np.log(each.run_scales).std() for each in voxels]),
        "baseline_scale": np.mean([each.baseline_scale for each in voxels]),
        "level": levels.mean(),
        "level_sd": levels.mean(axis=0).std(),
    }
    for name, value in numbers.items():
        print(f"{name}: {value:.2f}")


if __name__ == "__main__":
    main()
