"""Three real designs, with simulated BOLD: does `init` find their pairs, and do our configs give the planted rule?

python analyses/real_designs.py [ds003430] [ds003717] [ds004743] [--keep FOLDER]

The events are one subject's from OpenNeuro (CC0), in MVPA_PAIRS_TEST_DATA/designs. Every row that is not rest evokes a
response, which nilearn convolves. The noise is autocorrelated, and of 0.5 % beside responses of about 1.5 %.
"""

import argparse
import json
import os
import tempfile
import tomllib
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.glm.first_level import compute_regressor
from scipy.signal import lfilter

import mvpa_pairs as mp

CONFIGS = Path(__file__).parents[1] / "bids_configs"
SHAPE = (7, 7, 6)
QUICK = {"searchlight": {"rois": []}, "decoding": {"splits": 2}, "recovery": {"rois": []}}
MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]


class Planted(NamedTuple):
    mixture: Callable[[Any], Mapping[str, float]]
    """The weight of each pattern in the response to a row of the events."""
    is_trial: Callable[[Any], bool]
    terms: Mapping[tuple[str, str], float]
    """The true value of each type of pair and term."""


def images(row: Any) -> Mapping[str, float]:
    if row.trial_type.startswith("-"):
        return {"cue": 1} if row.trial_type == "-3" else {}
    attended, ignored = row.attended_stimulus_name, row.unattended_stimulus_name
    return {attended: 1} if attended == ignored else {attended: 0.7, ignored: 0.3}


def words(row: Any) -> Mapping[str, float]:
    if not row.trial_type.startswith("AV"):
        return {} if row.trial_type == "NULL" else {row.trial_type: 1}
    heard, seen = (1, 1) if row.trial_type == "AV_Quiet" else (0.5, 1)
    return {"A_Quiet": heard, "V_only_Quiet_InScanner": seen}


def textures(row: Any) -> Mapping[str, float]:
    senses, _, texture = row.trial_type.partition("_")
    if senses == "AH":
        return {f"A_{texture}": 0.35, f"H_{texture}": 0.65}
    return {} if senses in ("ISI", "Rest") else {row.trial_type: 1}


DESIGNS = {
    "ds003430": Planted(images, lambda row: row.trial_type in "12", {("all", "gain"): 1, ("all", "role_bias"): 0.4}),
    "ds003717": Planted(
        words,
        lambda row: row.trial_type not in ("NULL", "Reading_Aloud"),
        {("quiet", "gain"): 2, ("quiet", "object_bias:A_Quiet"): 0}
        | {("noise", "gain"): 1.5, ("noise", "object_bias:A_Quiet"): -0.5},
    ),
    "ds004743": Planted(
        textures, lambda row: "_" in row.trial_type, {("all", "gain"): 1, ("all", "position_bias"): -0.3}
    ),
}


def plant(source: Path, dataset: Path, planted: Planted) -> int:
    """Copy the events and the sidecars, and add runs as fMRIPrep would write them. Returns the number of trials."""
    rng, n_trials = np.random.default_rng(0), 0
    patterns: dict[str, np.ndarray] = defaultdict(lambda: rng.normal(1.5, 1, SHAPE))
    for path in (path for path in source.rglob("*") if path.is_file()):
        (copy := dataset / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
    for path in sorted(dataset.glob("sub-*/**/*_events.tsv")):
        events = pd.read_csv(path, sep="\t", dtype={"trial_type": str}, keep_default_na=False)
        stem = str(dataset / "derivatives/fmriprep" / path.relative_to(dataset)).removesuffix("_events.tsv")
        tr = json.loads(Path(str(path).replace("events.tsv", "bold.json")).read_text())["RepetitionTime"]
        times = np.arange(0, (events.onset + events.duration).max() + tr, tr)
        series = 100 + lfilter([0.5], [1, -0.3], rng.normal(size=(*SHAPE, len(times))))
        for row in events.itertuples():
            # A trial that was logged with no duration happened too.
            response = compute_regressor([[row.onset], [row.duration or 1], [1]], "spm", times)[0][:, 0]
            for name, weight in planted.mixture(row).items():
                series += weight * patterns[name][..., None] * response
            n_trials += planted.is_trial(row)
        image = nib.Nifti1Image(series.astype("f4"), np.diag([3.0, 3, 3, 1]))
        image.header.set_zooms((3, 3, 3, tr))
        Path(stem).parent.mkdir(parents=True, exist_ok=True)
        image.to_filename(f"{stem}_space-T1w_desc-preproc_bold.nii")
        timing = {"RepetitionTime": tr, "SliceTimingCorrected": False}
        Path(f"{stem}_space-T1w_desc-preproc_bold.json").write_text(json.dumps(timing))
        motion = pd.DataFrame(rng.normal(0, 1e-3, (len(times), 6)), columns=MOTION)
        motion.to_csv(f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False)
    return n_trials


def try_design(name: str, folder: Path) -> None:
    planted, dataset, config = DESIGNS[name], folder / name, (CONFIGS / f"{name}.toml").read_text()
    n_trials = plant(Path(os.environ["MVPA_PAIRS_TEST_DATA"]) / "designs" / name, dataset, planted)
    results = {}
    for kind, text in {"draft": mp.draft_config(dataset), "ready": config}.items():
        (dataset / f"{kind}.toml").write_text(text)
        outcome = mp.run_study(dataset, folder / f"{name}_{kind}", tomllib.loads(text) | QUICK, n_jobs=1, report=False)
        assert not outcome.failures, outcome.failures
        results[kind] = mp.load_results(folder / f"{name}_{kind}")
    print(f"\n{name} (simulated BOLD). The draft has {results['draft'].design}.")
    tables = results["ready"].tables
    print(f"The ready config has {len(config.splitlines())} lines and {results['ready'].design}.")
    print(f"It analysed {tables['trials'].n_trials.sum()} of {n_trials} trials in {tables['runs'].used.sum()} runs.")
    print("The verdict:", "; ".join(tables["verdict"].pair_type + ": " + tables["verdict"].verdict))
    found = tables["rule"].set_index(["pair_type", "term"]).value
    for key, truth in planted.terms.items():
        print(f"  {' '.join(key)}: planted {truth:.2f}, found {found[key]:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(DESIGNS))
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the datasets, drafts and results")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="nilearn")
    with tempfile.TemporaryDirectory() as scratch:
        for each in arguments.names:
            try_design(each, arguments.keep or Path(scratch))
