"""An atlas of 400 parcels on the 2 mm MNI grid: CPU time, peak memory and files, as an atlas and listed one by one.

python benchmarks/parcels.py [--parcels 400] [--subjects 2] [--searchlight] [--report]
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import mvpa_pairs as mp

SHAPE, AFFINE = (91, 109, 91), nib.affines.from_matvec(np.diag([-2.0, 2, 2]), [90, -126, -72])
N_RUNS = 6


def write_study(folder, n_parcels, n_subjects):
    """Simulated betas in a shell of about the cortex's volume, cut into compact parcels."""
    rng = np.random.default_rng(0)
    voxels = np.argwhere(np.ones(SHAPE))
    radius = np.linalg.norm((voxels - (45, 54, 44)) / (35, 45, 32), axis=1)
    shell = voxels[(radius > 0.72) & (radius < 1)]

    def save(values, name):
        volume = np.zeros((*SHAPE, *values.shape[1:]), np.float32)
        volume[tuple(shell.T)] = values
        nib.Nifti1Image(volume, AFFINE).to_filename(folder / name)

    save(1 + KDTree(rng.choice(shell, n_parcels, replace=False)).query(shell)[1], "atlas.nii.gz")
    rows = []
    for subject in range(n_subjects):
        truth = (1 + rng.normal(size=(len(shell), 2))) @ [[1, 0, 0.5], [0, 1, 0.5]]
        for run in range(N_RUNS):
            save(truth + rng.normal(size=truth.shape), name := f"{subject}-{run}.nii")
            rows += [(subject, run, condition, name, n) for n, condition in enumerate(["face", "body", "person"])]
    table = pd.DataFrame(rows, columns=["subject", "run", "condition", "path", "volume_from_0"])
    table.to_csv(folder / "betas.tsv", sep="\t", index=False)
    return len(shell)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parcels", type=int, default=400)
    parser.add_argument("--subjects", type=int, default=2)
    parser.add_argument("--searchlight", action="store_true")
    parser.add_argument("--report", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        (data := Path(home, "data")).mkdir()
        print(f"{write_study(data, options.parcels, options.subjects):,} simulated voxels")
        atlas = {"mask": str(data / "atlas.nii.gz")}
        declared = {
            "one ROI": {"atlas": atlas},
            "each_label": {"atlas": atlas | {"each_label": True}},
            "listed": {f"atlas_{n}": atlas | {"labels": n} for n in range(1, options.parcels + 1)},
        }
        for name, rois in declared.items():
            config = {
                "input": {"images": "betas.tsv", "space": "MNI152NLin6Asym"},
                "pairs": {"person": ["face", "body"]},
                "rois": rois,
                "searchlight": {} if options.searchlight else {"rois": []},
            }
            out, start = Path(home, name), time.process_time()
            mp.run_study(data, out, config, n_jobs=1, report=options.report)
            seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            n_files = sum(path.is_file() for path in (out / "sub-0").rglob("*"))
            print(f"{name}: {seconds:.1f} s, peak so far {peak:.2f} GB, {n_files} files a subject")


if __name__ == "__main__":
    main()
