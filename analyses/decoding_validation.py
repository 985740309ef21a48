"""The SVM solver against scikit-learn's, and accuracy and p-values on pure noise. All data are simulated.

python analyses/decoding_validation.py
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.stats import zscore
from sklearn import config_context
from sklearn.svm import SVC

from mvpa_pairs.decoding._solver.batches import batches_for
from mvpa_pairs.decoding._solver.svm import FOR_SIGNS, decision_values
from mvpa_pairs.decoding.classifiers import SVM
from mvpa_pairs.decoding.permutations import permutation_test
from mvpa_pairs.decoding.roi import region_gram
from mvpa_pairs.decoding.splits import split_halves
from mvpa_pairs.patterns import Patterns

SIGNALS = {"pure noise": 0.0, "hard": 0.8, "easy": 4.0}
N_NULL_SUBJECTS = 1000


def simulate(rng, n_runs, n_conditions, n_voxels, signal=0.0):
    """Smooth noise, part of it shared by a run's conditions. A given `signal` is about as hard at any size."""
    values = rng.normal(size=(n_runs, n_conditions, n_voxels)) + 0.5 * rng.normal(size=(n_runs, 1, n_voxels))
    values += signal * rng.normal(size=(n_conditions, n_voxels)) / (n_voxels**0.25 * n_runs**0.5) * 2
    return Patterns(gaussian_filter1d(values, 1.0, axis=2), map(str, range(n_conditions)))


def both_decisions(patterns, splits):
    """[split, 2] of ours as accuracies use them, ours in full precision, and SVC's, for the first contrast."""
    contrast = [("0", "1")]
    [batch] = batches_for(patterns, contrast, patterns, contrast, splits)
    arguments = region_gram(SVM, batch), batch.layouts[0].rows, batch.layouts[0].roles
    ours, precise = decision_values(*arguments, FOR_SIGNS)[0, 0], decision_values(*arguments)[0, 0]
    theirs = []
    for split in splits:
        training, test = (zscore(patterns.values[runs], axis=2, ddof=1) for runs in (split, ~split))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svc = SVC(kernel="linear", C=1, tol=1e-6).fit(np.vstack(training), np.tile([1, 0], len(training)))
            theirs.append(svc.decision_function(test.mean(axis=0)))
    return ours, precise, np.array(theirs)


def agreement(rng):
    for name, signal in SIGNALS.items():
        pairs = [
            both_decisions(simulate(rng, n_runs, 2, n_voxels, signal), split_halves(n_runs, 5, seed))
            for n_runs, n_voxels, seed in product((2, 3, 6, 11, 16, 32, 50), (3, 7, 19, 81, 257, 2000), range(40))
        ]
        ours, precise, theirs = map(np.vstack, zip(*pairs, strict=True))
        yield {
            "problems": name,
            "accuracy": np.mean(theirs * [1, -1] > 0),
            "decisions": ours.size,
            "another sign": (np.sign(ours) != np.sign(theirs)).sum(),
            "largest difference": np.abs(precise - theirs).max(),
        }


def pure_noise(rng):
    for n_runs in (6, 10, 16):
        tables = [
            permutation_test(simulate(rng, n_runs, 4, 100), None, split_halves(n_runs, 50), 199, seed)
            for seed in range(N_NULL_SUBJECTS)
        ]
        yield {
            "runs": n_runs,
            "accuracy": np.mean([table.accuracy for table in tables]),
            "p ≤ .05": np.mean([table.p <= 0.05 for table in tables]),
            "any p_corrected ≤ .05": np.mean([table.p_corrected.min() <= 0.05 for table in tables]),
        }


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for title, study in (
        ("Against SVC(kernel='linear', C=1, tol=1e-6): 2 to 50 runs, 3 to 2,000 voxels", agreement),
        (f"Pure noise: {N_NULL_SUBJECTS} subjects, 6 contrasts, 100 voxels, 50 splits, 199 permutations", pure_noise),
    ):
        print(f"\n{title} (simulated)\n{pd.DataFrame(study(generator)).round(4).to_string(index=False)}", flush=True)
