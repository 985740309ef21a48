"""Simulated studies of many shapes, with every analysis on, through the command line and through Python.

python benchmarks/studies.py [SHAPE ...] [--keep FOLDER]

Times are on the clock, with all cores, so this needs a quiet machine. `--keep` leaves the studies for a profiler.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import tomli_w
from commands import measure, run
from features import Size, design_of
from timing import print_table

import mvpa_pairs as mp

IN_PYTHON = """
import sys, time
start = time.perf_counter()
import mvpa_pairs as mp
assert not mp.run_study(*sys.argv[1:]).failures
print(time.perf_counter() - start)
"""


def from_betas(folder: Path, size: Size, n_rois: int = 3, as_table: bool = False, pairs: bool = True) -> dict:
    """Equal ROIs side by side in a box of 3 mm voxels, which all subjects share."""
    design, rng = design_of(size), np.random.default_rng(0)
    conditions, side = design.conditions, round(size.voxels ** (1 / 3))
    shape, affine = (side * n_rois, side, side), nib.affines.from_matvec(3.0 * np.eye(3), [-45, -60, -15])
    roi_of = np.indices(shape)[0] // side
    parts = np.array([[name in design.pairs.get(each, [each]) for name in design.single_names] for each in conditions])
    rows = []
    for subject in range(size.subjects):
        truth = (1 + rng.normal(size=(*shape, parts.shape[1]))) @ (parts.T / parts.sum(axis=1))
        for number in range(size.runs):
            betas = (truth + rng.normal(0, np.sqrt(size.runs), truth.shape)).astype(np.float32)
            if as_table:
                keys = {"subject": subject, "run": number, "roi": [f"roi{n}" for n in roi_of.ravel()]}
                wide = pd.DataFrame(betas.reshape(-1, len(conditions)), columns=conditions)
                rows.append(wide.assign(**keys, voxel=wide.index))
            else:
                nib.Nifti1Image(betas, affine).to_filename(folder / (name := f"{subject}-{number}.nii.gz"))
                keys = {"subject": subject, "run": number, "path": name, "volume_from_0": range(len(conditions))}
                rows.append(pd.DataFrame(keys | {"condition": conditions}))
    pd.concat(rows).to_csv(folder / "betas.tsv", sep="\t", index=False)
    config = {name: value for name, value in design.to_dict().items() if value} if pairs else {}
    if as_table:
        config["input"] = {"table": "betas.tsv"}
    else:
        nib.Nifti1Image((1 + roi_of).astype(np.int16), affine).to_filename(folder / "atlas.nii.gz")
        config["input"] = {"images": "betas.tsv", "space": "MNI152NLin6Asym"}
        config["rois"] = {f"roi{n}": {"mask": "atlas.nii.gz", "labels": [n + 1]} for n in range(n_rois)}
    return with_every_analysis(folder, config, conditions, [str(subject) for subject in range(size.subjects)])


def from_bold(folder: Path, **options: object) -> dict:
    mp.simulate_dataset(folder, tasks=["oneback"], reliability=0.5, **options)
    config = tomllib.loads((folder / "study.toml").read_text(encoding="utf-8"))
    config["decoding"] = {"noise_normalisation": True}
    subjects = sorted(path.name.removeprefix("sub-") for path in folder.glob("sub-*"))
    return with_every_analysis(folder, config, mp.paper_design().conditions, subjects)


def with_every_analysis(folder: Path, config: dict, conditions: list[str], subjects: list[str]) -> dict:
    rng = np.random.default_rng(1)
    for name in ("shape", "size"):
        places = rng.normal(size=len(conditions))
        pd.DataFrame(abs(places[:, None] - places), conditions, conditions).to_csv(folder / f"{name}.tsv", sep="\t")
    people = {"participant_id": [f"sub-{each}" for each in subjects], "age": rng.integers(20, 70, len(subjects))}
    people["group"] = np.resize(["patient", "control"], len(subjects))
    pd.DataFrame(people).to_csv(folder / "participants.tsv", sep="\t", index=False)
    return config | {
        "decoding": config.get("decoding", {}) | {"permutations": 200},
        "rsa": {"models": {name: f"{name}.tsv" for name in ("shape", "size")}},
        "participants": {"group": "group", "covariates": ["age"]},
    }


SHAPES: dict[str, Callable[[Path], dict]] = {
    "small": partial(from_betas, size=Size(3, 4, 5, 125, 7)),
    "subjects": partial(from_betas, size=Size(3, 6, 7, 216, 90), as_table=True),
    "rois": partial(from_betas, size=Size(3, 6, 7, 216, 9), n_rois=18),
    "pairs": partial(from_betas, size=Size(9, 34, 9, 216, 7), n_rois=2),
    "conditions": partial(from_betas, size=Size(46, 4, 7, 343, 7), n_rois=2, pairs=False),
    "voxels": partial(from_betas, size=Size(3, 6, 9, 33**3, 7), n_rois=1),
    "bold": partial(from_bold, subjects=6, runs=7, voxel_mm=3),
    "surface": partial(from_bold, subjects=6, runs=7, surface="gifti"),
}


def time_study(folder: Path, write: Callable[[Path], dict]) -> dict[str, float]:
    dataset, out = folder / "dataset", folder / "results"
    dataset.mkdir(parents=True)
    config = write(dataset)
    (path := dataset / "study.toml").write_text(tomli_w.dumps(config), encoding="utf-8")
    seconds = {
        "init": measure("init", dataset)["seconds"],
        "check": measure("check", dataset, "--config", path)["seconds"],
        "run": (first := run(dataset, out))["seconds"],
        "peak GB": first["peak GB"],
        "in Python": float(subprocess.check_output([sys.executable, "-c", IN_PYTHON, dataset, folder / "again", path])),
        "unchanged": run(dataset, out)["seconds"],
    }
    config["participants"]["covariates"] = []
    path.write_text(tomli_w.dumps(config), encoding="utf-8")
    return seconds | {"without the covariate": run(dataset, out)["seconds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        print_table("Seconds", [{"shape": name} | time_study(home / name, SHAPES[name]) for name in options.shapes])


if __name__ == "__main__":
    main()
