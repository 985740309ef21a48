"""From a .nii.gz file to betas, ours beside nilearn's FirstLevelModel, on a simulated 2 mm whole-brain run.

python benchmarks/glm.py            CPU time on one core, and how far the betas differ
python benchmarks/glm.py --int16    the same for a file of scaled integers
python benchmarks/glm.py --delay    what a fitted delay, and keeping the noise, add to 12 such runs
python benchmarks/glm.py --memory   peak memory of a subject with 16 + 4 such runs, whole brain, on every core
"""

import argparse
import itertools
import multiprocessing
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

import nibabel as nib
import numpy as np
import pandas as pd
from timing import cpu_seconds, peak_memory_gb, print_table, wall_seconds

from mvpa_pairs.glm.design_matrix import run_design
from mvpa_pairs.io.images.writing import write_image
from mvpa_pairs.rois.search_regions import in_search_region
from mvpa_pairs.space.volumes import VolumeSpace
from mvpa_pairs.study.config.glm_settings import GlmSection
from mvpa_pairs.study.first_level import RunModel, fit_runs, localizer_t_maps, task_model

GRID = VolumeSpace((79, 95, 68), nib.affines.from_matvec(np.diag([-2.0, 2, 2]), [78, -112, -50]))
FRAME_TIMES = 3.0 * np.arange(113)
CONDITIONS = [f"condition{number:02}" for number in range(20)]
EVENTS = pd.DataFrame({"onset": 15.0 * np.delete(np.arange(1, 22), 10), "duration": 15.0, "condition": CONDITIONS})
MOTION = pd.DataFrame(np.random.default_rng(0).normal(0, 0.05, (113, 6)).cumsum(axis=0)).add_prefix("motion")


def write_run(folder: Path, dtype: type) -> None:
    """A bright head and a dim background, with AR(1) noise in both, so that it compresses as badly as real data."""
    rng, places = np.random.default_rng(0), GRID.to_frame(GRID.coordinates_mm)
    brain = np.linalg.norm((places - [0, -18, 12]) / [72, 90, 68], axis=-1) < 1
    loc = in_search_region("lateral_occipital", places) | in_search_region("fusiform", places)
    write_image(GRID.where(brain).mask_img, folder / "whole brain.nii.gz")
    write_image(GRID.where(brain & loc).mask_img, folder / "ROI.nii.gz")

    responses = run_design(EVENTS, FRAME_TIMES).matrix[CONDITIONS].to_numpy(np.float32)
    amplitudes = rng.normal(10, 5, (*GRID.shape, len(CONDITIONS))).astype(np.float32) * brain[..., None]
    values, noise = np.empty((*GRID.shape, len(FRAME_TIMES)), np.float32, order="F"), 0
    for volume, response in enumerate(responses):
        noise = 0.4 * noise + 10 * rng.standard_normal(GRID.shape, np.float32)
        values[..., volume] = np.where(brain, 1000, 50) + amplitudes @ response + noise
    values *= 100 / values[brain].mean(dtype=float)
    nib.Nifti1Image(values, GRID.affine, dtype=dtype).to_filename(folder / "bold.nii.gz")


def our_run(folder: Path) -> RunModel:
    return RunModel(
        "run", folder / "bold.nii.gz", folder / "whole brain.nii.gz", run_design(EVENTS, FRAME_TIMES, MOTION)
    )


def our_betas(folder: Path, voxels: str, settings: GlmSection) -> np.ndarray:
    return fit_runs([our_run(folder)], nib.load(folder / f"{voxels}.nii.gz"), settings).patterns.values[0]


def nilearn_betas(folder: Path, voxels: str, settings: GlmSection) -> np.ndarray:
    """nilearn at its quickest: no report, no scaling (the file's mean is 100 already), and no contrast images."""
    from nilearn.glm.first_level import FirstLevelModel

    model = FirstLevelModel(
        t_r=3.0,
        hrf_model="spm",
        high_pass=1 / settings.high_pass_s,
        mask_img=folder / f"{voxels}.nii.gz",
        smoothing_fwhm=settings.smoothing_fwhm_mm or None,
        noise_model=settings.noise_model,
        signal_scaling=False,
        reports=False,
    ).fit(folder / "bold.nii.gz", EVENTS.rename(columns={"condition": "trial_type"}), MOTION)
    betas = np.empty((len(CONDITIONS), len(model.labels_[0])))
    for label, result in model.results_[0].items():
        betas[:, model.labels_[0] == label] = result.theta[: len(CONDITIONS)]
    return betas


def compare(folder: Path, voxels: str, settings: GlmSection) -> dict[str, object]:
    betas = {}
    ours = cpu_seconds(lambda: betas.update(ours=our_betas(folder, voxels, settings)), repeats=1)
    theirs = cpu_seconds(lambda: betas.update(theirs=nilearn_betas(folder, voxels, settings)), repeats=1)
    difference = np.abs(betas["ours"] - betas["theirs"]).max(axis=0)
    return {
        "voxels": f"{voxels} ({len(difference):,})",
        "noise": settings.noise_model,
        "fwhm mm": int(settings.smoothing_fwhm_mm),
        "ours s": ours,
        "nilearn s": theirs,
        "ratio": theirs / ours,
        "voxels within 1e-3": f"{np.mean(difference < 1e-3):.3%}",
        "largest difference": difference.max(),
    }


def speed(folder: Path) -> None:
    from nilearn.glm.first_level import make_first_level_design_matrix

    events = EVENTS.rename(columns={"condition": "trial_type"})
    ours = cpu_seconds(lambda: run_design(EVENTS, FRAME_TIMES, MOTION))
    theirs = cpu_seconds(lambda: make_first_level_design_matrix(FRAME_TIMES, events, "spm", add_regs=MOTION))
    print_table("Design matrix", [{"ours ms": 1e3 * ours, "nilearn ms": 1e3 * theirs, "ratio": theirs / ours}])

    compare(folder, "ROI", GlmSection(smoothing_fwhm_mm=4))  # Both sides finish their imports.
    rows = [
        compare(folder, voxels, GlmSection(noise_model=noise_model, smoothing_fwhm_mm=fwhm))
        for voxels, noise_model, fwhm in itertools.product(["ROI", "whole brain"], ["ols", "ar1"], [0, 4])
    ]
    print_table("One run of 79 × 95 × 68 × 113, 20 conditions (simulated; betas in percent)", rows)


def delay(folder: Path) -> None:
    def seconds(voxels: str, response: str, keeps_noise: bool) -> float:
        runs, settings = [our_run(folder) for _ in range(12)], GlmSection(response=response)
        model, mask = task_model(runs, settings, keeps_noise=keeps_noise), nib.load(folder / f"{voxels}.nii.gz")
        return cpu_seconds(lambda: fit_runs(runs, mask, settings, model=model), repeats=1)

    rows = []
    for voxels in ("ROI", "whole brain"):
        plain, noise, fitted = (seconds(voxels, *each) for each in [("canonical", 0), ("canonical", 1), ("fitted", 1)])
        rows.append({"voxels": voxels, "s": plain, "with noise s": noise, "and delay s": fitted, "×": fitted / noise})
    print_table("12 runs, AR(1) (simulated)", rows)


def memory(folder: Path) -> None:
    run, settings = our_run(folder), GlmSection(smoothing_fwhm_mm=4)
    brain, contrast = nib.load(run.brain_mask), {"contrast": {CONDITIONS[0]: 1, CONDITIONS[1]: -1}}
    seconds = wall_seconds(lambda: localizer_t_maps([run] * 4, contrast, settings, GRID, n_jobs=-1))
    seconds += wall_seconds(lambda: fit_runs([run] * 16, brain, settings, n_jobs=-1))
    print_table("16 + 4 runs, whole brain, AR(1), 4 mm (simulated)", [{"wall s": seconds, "peak GB": peak_memory_gb()}])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--int16", action="store_true")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--delay", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # nilearn says each time that it uses the mask it was given.
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, so that it does not count towards the peak memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(write_run, Path(folder), np.int16 if arguments.int16 else np.float32).result()
        # One file stands for every run, and would be refused as a copy.
        with patch("mvpa_pairs.glm.subject_fit.refuse_copies"):
            (memory if arguments.memory else delay if arguments.delay else speed)(Path(folder))


if __name__ == "__main__":
    main()
