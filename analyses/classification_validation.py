"""Classification where nothing is to be found, in real noise: the betas of Haxby et al. (2001), shuffled within runs.

MVPA_PAIRS_TEST_DATA=FOLDER python analyses/classification_validation.py
"""

import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import mvpa_pairs as mp

N_SUBJECTS, N_VOXELS, N_PERMUTATIONS = 1000, 100, 39
NAMES = list("abcdefgh")
TRAIN, TEST = ["a", "b"], {"a": "c", "b": "d"}
# The classes, and for each planted pattern the conditions that get it. Those of the last case do carry over.
CASES = {
    "eight classes, no signal": (NAMES, None, []),
    "other conditions, no signal": (TRAIN, TEST, []),
    "signal in the training conditions only": (TRAIN, TEST, [[0], [1]]),
    "signal in the test conditions only": (TRAIN, TEST, [[2], [3]]),
    "unrelated signals in both": (TRAIN, TEST, [[0], [1], [2], [3]]),
    "the same signal in both": (TRAIN, TEST, [[0, 2], [1, 3]]),
}


def subject(betas, planted, rng):
    """Planted patterns are orthogonal, and half as large as one run's noise."""
    voxels = rng.choice(betas.shape[2], N_VOXELS, replace=False)
    values = np.array([rng.permutation(run) for run in betas[:, :, voxels]])
    axes = np.linalg.qr(np.column_stack([np.ones(N_VOXELS), rng.normal(size=(N_VOXELS, 4))]))[0].T[1:]
    size = 0.5 * np.sqrt(values.var(axis=1, ddof=1).mean() * N_VOXELS)
    for conditions, axis in zip(planted, axes, strict=False):
        values[:, conditions] += size * axis
    return mp.Patterns(values, NAMES)


def cases(betas):
    rng = np.random.default_rng(0)
    for (case, (train, test, planted)), classifier in product(CASES.items(), ("svm", "correlation")):
        found = [
            mp.classify(
                subject(betas, planted, rng), train, test, "leave-one-run-out", classifier, N_PERMUTATIONS, seed
            )
            for seed in range(N_SUBJECTS)
        ]
        accuracy, p = np.array([(each.accuracy, each.p) for each in found]).T
        summary = accuracy.mean(), accuracy.std() / np.sqrt(N_SUBJECTS), found[0].chance, np.mean(p <= 0.05)
        yield case, classifier, *summary


if __name__ == "__main__":
    haxby = np.load(Path(os.environ["MVPA_PAIRS_TEST_DATA"], "haxby/expected/betas.npy"))
    table = pd.DataFrame(cases(haxby), columns=["case", "classifier", "accuracy", "SE", "chance", "p ≤ .05"])
    print(f"{N_SUBJECTS} subjects, 12 runs, {N_VOXELS} voxels, {N_PERMUTATIONS} permutations. Signals are simulated.")
    print(table.round(3).to_string(index=False))
