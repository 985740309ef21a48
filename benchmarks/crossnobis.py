"""The crossnobis searchlight against rsatoolbox on each sphere, and its memory in a whole brain. Simulated data.

python benchmarks/crossnobis.py speed | brain | models | command
"""

import multiprocessing
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform
from timing import cpu_seconds, peak_memory_gb, print_table

import mvpa_pairs as mp
from mvpa_pairs.io.images.writing import write_maps
from mvpa_pairs.space.images import as_space

N_RUNS = 16
# The half-axes, in voxels of 2 mm, of an ellipsoid with as many voxels as the brain mask of MNI152.
BRAIN = (35, 44, 35.5)


def noise_in_ellipsoid(half_axes, n_conditions):
    steps = np.meshgrid(*(np.arange(-int(size), int(size) + 1) / size for size in half_axes), indexing="ij")
    mask = np.square(steps).sum(axis=0) <= 1
    values = np.random.default_rng(0).standard_normal((N_RUNS, n_conditions, mask.sum()), dtype=np.float32)
    image = nib.Nifti1Image(mask.astype(np.uint8), np.diag([2.0, 2, 2, 1]))
    return mp.Patterns(values, [f"c{place:03}" for place in range(n_conditions)], image)


def speed():
    from rsatoolbox.data import Dataset
    from rsatoolbox.rdm import calc_rdm

    patterns = noise_in_ellipsoid((17, 17, 17), 20)
    spheres = mp.Spheres(patterns.mask_img, 5)
    centres = np.flatnonzero(spheres.sizes == 81)[::200]
    runs, conditions = np.nonzero(patterns.shown)
    rows = patterns.values[patterns.shown].astype(float)

    def peer():
        labels = {"run": runs, "condition": conditions}
        datasets = (Dataset(rows[:, voxels], obs_descriptors=labels) for voxels in spheres.members(centres))
        return [calc_rdm(data, "crossnobis", "condition", cv_descriptor="run").dissimilarities[0] for data in datasets]

    difference = np.abs(mp.crossnobis_searchlight(patterns).to_numpy()[centres] - peer()).max()
    ours = cpu_seconds(lambda: mp.crossnobis_searchlight(patterns)) / patterns.n_voxels
    theirs = cpu_seconds(peer) / len(centres)
    row = {"ours, µs": ours * 1e6, "rsatoolbox, µs": theirs * 1e6, "ratio": theirs / ours, "difference": difference}
    print_table("CPU time for one sphere: 16 runs, 20 conditions, 81 voxels", [row])


def whole_brain(n_conditions, work):
    patterns = noise_in_ellipsoid(BRAIN, n_conditions)
    seconds = cpu_seconds(lambda: work(patterns), repeats=1)
    row = {"CPU s": seconds, "patterns, GB": patterns.values.nbytes / 1e9, "peak, GB": peak_memory_gb()}
    print_table(f"A whole brain: {patterns}", [row])


def three_models(names):
    distances = np.random.default_rng(1).random((3, len(list(combinations(names, 2)))))
    return {str(place): pd.DataFrame(squareform(row), names, names) for place, row in enumerate(distances)}


def write_beta_images(folder):
    """An image for each run, on the 2 mm grid of MNI152. One voxel is wild, so that screening has to drop it."""
    patterns = noise_in_ellipsoid(BRAIN, 100)
    patterns.values[:, :, 1000] *= 100
    mask = np.pad(patterns.mask, 10).astype(np.uint8)
    space, rows = as_space(nib.Nifti1Image(mask, patterns.mask_img.affine)), []
    for run, maps in enumerate(patterns.values, 1):
        (path,) = write_maps(space, maps, folder / f"run-{run}")
        rows += [("01", run, name, path.name, volume) for volume, name in enumerate(patterns.conditions)]
    table = pd.DataFrame(rows, columns=["subject", "run", "condition", "path", "volume_from_0"])
    table.to_csv(folder / "betas.csv", index=False)
    for name, model in three_models(patterns.conditions).items():
        model.to_csv(folder / f"model-{name}.csv")


def command():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "data"
        writer = multiprocessing.get_context("spawn").Process(target=write_beta_images, args=[folder])
        writer.start()
        writer.join()
        models = {path.stem: str(path) for path in folder.glob("model-*.csv")}
        config = {
            "input": {"images": str(folder / "betas.csv")},
            "searchlight": {"rois": []},
            "decoding": {"splits": 2},
            "rsa": {"models": models, "searchlight_rois": ["brain"]},
        }

        def analyse():
            assert not mp.run_study(folder, Path(name) / "out", config, level="participant", n_jobs=1).failures

        row = {"CPU s": cpu_seconds(analyse, repeats=1), "peak, GB": peak_memory_gb()}
    print_table("One subject from beta images: a whole brain, 16 runs, 100 conditions, three models", [row])


if __name__ == "__main__":
    parts = {
        "speed": speed,
        "brain": lambda: whole_brain(20, mp.crossnobis_searchlight),
        "models": lambda: whole_brain(
            100, lambda patterns: mp.model_searchlight(patterns, three_models(patterns.conditions))
        ),
        "command": command,
    }
    parts[sys.argv[1] if sys.argv[1:] else "speed"]()
