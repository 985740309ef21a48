"""The share of a subject's CPU time that the checks for spoilt data take, and the memory of noise normalisation.

python benchmarks/screening.py [time] [memory]

All data are simulated.
"""

import resource
import sys
import tempfile
import time
import tomllib
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import nibabel as nib
import numpy as np
import pandas as pd

import mvpa_pairs as mp
from mvpa_pairs.glm.run_probe import RunProbe
from mvpa_pairs.glm.subject_fit import SubjectFit
from mvpa_pairs.study.sources.bold_run import RunChecker
from mvpa_pairs.study.sources.measurement import Measurement
from mvpa_pairs.study.sources.run_quality import TaskQuality

CHECKS = {
    RunProbe: ["__init__", "has_lost_its_mean", "spoilt_volumes", "changes", "take"],
    SubjectFit: ["_compare_runs"],
    RunChecker: ["_reconcile_logs", "_leave_out_unlike_betas"],
    TaskQuality: ["__init__", "clean"],
    Measurement: ["_refuse_copied_runs"],
}


def timed(function, spent: Counter, name: str):
    def wrapper(*arguments, **options):
        start = time.process_time()
        try:
            return function(*arguments, **options)
        finally:
            spent[name] += time.process_time() - start

    return wrapper


def share_of_time(home: Path) -> None:
    dataset = mp.simulate_dataset(home / "dataset", subjects=1, n_jobs=1)
    config = tomllib.loads((dataset / "study.toml").read_text(encoding="utf-8"))
    bare = config | {"searchlight": {"rois": []}}
    mp.run_study(dataset, home / "warm", config, "participant", n_jobs=1)
    for label, settings in {"a subject of the demo": config, "without its searchlight": bare}.items():
        spent, start = Counter(), time.process_time()
        with ExitStack() as stack:
            for owner, names in CHECKS.items():
                for name in names:
                    wrapper = timed(getattr(owner, name), spent, f"{owner.__name__}.{name}")
                    stack.enter_context(patch.object(owner, name, wrapper))
            mp.run_study(dataset, home / label, settings, "participant", n_jobs=1)
        total = time.process_time() - start
        print(f"{label}: the checks add {spent.total() / (total - spent.total()):.1%} to {total:.1f} s")
        print({name: round(seconds, 3) for name, seconds in spent.most_common()})


def memory(home: Path, shape=(60, 60, 60), n_runs=16, n_volumes=200) -> None:
    """216,000 voxels, as in a brain at 2 mm. Their residuals are 2.8 GB."""
    rng, raw, prepared = np.random.default_rng(0), home / "sub-01/func", home / "derivatives/simulated/sub-01/func"
    for folder in (raw, prepared):
        folder.mkdir(parents=True)
    (home / "task-view_bold.json").write_text('{"RepetitionTime": 2}')
    for run in range(1, n_runs + 1):
        events = {"onset": 10 + 24 * np.arange(16), "duration": 12, "trial_type": rng.permutation(list("abcdefgh") * 2)}
        pd.DataFrame(events).to_csv(raw / f"sub-01_task-view_run-{run}_events.tsv", sep="\t", index=False)
        image = nib.Nifti1Image(rng.integers(90, 110, (n_volumes, *shape), np.uint8).T, np.diag([2, 2, 2, 1]))
        image.to_filename(prepared / f"sub-01_task-view_run-{run}_desc-preproc_bold.nii")
    config = {"input": {"task": "view"}, "glm": {"confounds": "none"}, "searchlight": {"rois": []}}
    config["decoding"] = {"noise_normalisation": True}
    start = time.process_time()
    assert not mp.run_study(home, home / "out", config, "participant", n_jobs=1).failures
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"Noise normalisation of a whole brain: {peak:.2f} GB at most, {time.process_time() - start:.0f} s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["time", "memory"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"time": share_of_time, "memory": memory}[part](Path(scratch))
