"""Time and memory of whole commands, as users type them, on simulated studies. Needs a quiet machine.

python benchmarks/commands.py [waits] [atlas] [startup] [demo] [subject] [growth] [--against CHECKOUT]

`waits` times the demo, its rerun, the paper's study and an atlas. The other checkout needs its own .venv.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import chdir, suppress
from functools import partial
from itertools import combinations
from pathlib import Path
from subprocess import DEVNULL

import nibabel as nib
import numpy as np
import pandas as pd
import psutil
import tomli_w
from parcels import AFFINE, N_RUNS, SHAPE
from timing import print_table

import mvpa_pairs as mp

FIRST_USE = """
import time, numba, mvpa_pairs as mp
from numba.core import event
design = mp.paper_design()
with event.install_timer("numba:compiler_lock", lambda seconds: print(seconds)):
    patterns = mp.simulate_patterns(design, n_voxels=50, n_runs=8)
    mp.decode(patterns), mp.searchlight(patterns, design.pair_contrasts()[:1]), mp.estimate_weights(patterns, design)
    mp.permutation_test(patterns, design.pair_contrasts()[:1], n_permutations=9)
    mp.Spheres(patterns.mask_img, 5).median(mp.regress_pairs(patterns, design))
    mp.constituent_maps(patterns, design, mp.Spheres(patterns.mask_img, 5))
"""

# A child inherits the peak memory of the process that starts it, so a small one stands in between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def measure(*words: object, python: str | Path = sys.executable, **variables: str) -> dict[str, float]:
    """Seconds on the clock, and the peak memory of the largest process."""
    # Without -P, every checkout would run the package in the current folder.
    command = [sys.executable, "-S", "-c", LAUNCHER, python, "-P", "-m", "mvpa_pairs", *map(str, words)]
    start = time.perf_counter()
    peak_bytes = int(subprocess.check_output(command, env=os.environ | variables))
    return {"seconds": time.perf_counter() - start, "peak GB": peak_bytes / 1e9}


def memory_of_all_gb(*words: object) -> float:
    """The peak of a command and its workers together, with shared pages counted once. Watching slows it down."""
    command = psutil.Popen([sys.executable, "-m", "mvpa_pairs", *map(str, words)], stdout=DEVNULL, stderr=DEVNULL)
    peak = 0
    while command.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in [command, *command.children(True)]))
        time.sleep(0.1)
    assert command.returncode == 0
    return peak / 1e9


def run(dataset: Path, out: Path, *words: object) -> dict[str, float]:
    return measure("run", dataset, out, *words, "--config", dataset / "study.toml")


def waits(scratch: Path, against: Path | None = None) -> None:
    pythons = {"this one": sys.executable} | ({"the other": against.absolute() / ".venv/bin/python"} if against else {})
    commands = {
        "demo, compiling the kernels": ["demo", "first"],
        "demo": ["demo", "second"],
        "demo again, unchanged": ["demo", "second"],
        "simulate": ["simulate", "paper"],
        "run on what that wrote": ["run", "paper", "results", "--config", "paper/study.toml"],
    }
    for name, python in pythons.items():
        (scratch / name).mkdir()
        # This writes the bytecode, and brings the libraries into the disk's cache.
        subprocess.run([python, "-P", "-c", "import mvpa_pairs.commands.demo, mvpa_pairs.report.build"], check=True)
    rows = []
    for what, words in commands.items():
        timed = []
        for name, python in pythons.items():
            with chdir(scratch / name):
                timed.append(measure(*words, python=python, NUMBA_CACHE_DIR=str(scratch / name / "kernels")))
        rows.append({"command": what, **timed[0]})
        if against:
            ours, theirs = (each["seconds"] for each in timed)
            rows[-1] |= {"the other's seconds": theirs, "% of that": 100 * ours / theirs}
    print_table("The demo, and the paper's study of 9 subjects in 270 runs", rows)
    print(f"The rerun takes {rows[2]['seconds'] / rows[1]['seconds']:.1%} of the demo.")
    atlas(scratch, n_subjects=1)


def atlas(scratch: Path, n_subjects: int = 16) -> None:
    rows = []
    for with_pairs in (False, True):
        dataset = write_atlas_study(scratch / f"atlas-{with_pairs}", n_subjects, with_pairs)
        design = "4 singles and 4 pairs" if with_pairs else "8 conditions"
        again = ("run", dataset, scratch / f"watched-{with_pairs}", "--config", dataset / "study.toml")
        # The first run also compiles any kernels that are missing.
        memory = {"GB of all processes": memory_of_all_gb(*again)}
        rows.append({"design": design, "subjects": n_subjects, **run(dataset, scratch / f"out-{with_pairs}"), **memory})
    print_table("400 parcels of 27 voxels on the 2 mm grid, in 6 runs, with the report", rows)


def write_atlas_study(folder: Path, n_subjects: int, with_pairs: bool) -> Path:
    """Simulated betas in which four conditions are averages of the other four."""
    folder.mkdir()
    rng, labels = np.random.default_rng(0), np.zeros(SHAPE, np.int16)
    for label, cell in enumerate(np.ndindex(8, 10, 5), 1):
        x, y, z = 6 * np.array(cell) + (22, 24, 30)
        labels[x : x + 3, y : y + 3, z : z + 3] = label
    nib.Nifti1Image(labels, AFFINE).to_filename(folder / "atlas.nii.gz")
    singles, pairs, rows = list("abcd"), ["ab", "bc", "cd", "da"], []
    weights = np.hstack([np.eye(4), (np.eye(4) + np.roll(np.eye(4), 1, axis=0)) / 2])
    for subject in range(n_subjects):
        truth = (1 + rng.normal(size=(np.count_nonzero(labels), 4))) @ weights
        for number in range(N_RUNS):
            betas = np.zeros((*SHAPE, 8), np.float32)
            betas[labels > 0] = truth + rng.normal(size=truth.shape)
            nib.Nifti1Image(betas, AFFINE).to_filename(folder / (name := f"{subject}-{number}.nii.gz"))
            rows += [(subject, number, condition, name, n) for n, condition in enumerate(singles + pairs)]
    table = pd.DataFrame(rows, columns=["subject", "run", "condition", "path", "volume_from_0"])
    table.to_csv(folder / "betas.tsv", sep="\t", index=False)
    config = {
        "input": {"images": "betas.tsv", "space": "MNI152NLin6Asym"},
        "rois": {"atlas": {"mask": "atlas.nii.gz", "each_label": True}},
        **({"pairs": {pair: list(pair) for pair in pairs}} if with_pairs else {}),
    }
    (folder / "study.toml").write_text(tomli_w.dumps(config), encoding="utf-8")
    return folder


def startup(scratch: Path) -> None:
    rows = [{"what": "--help", "seconds": min(measure("--help")["seconds"] for _ in range(5))}]
    for what in ("compiling the kernels", "loading them from the cache"):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(scratch)}
        rows.append(
            {
                "what": what,
                "seconds": float(subprocess.check_output([sys.executable, "-c", FIRST_USE], env=environment)),
            }
        )
    print_table("Start-up", rows)


def demo(scratch: Path) -> None:
    dataset, out = scratch / "dataset", scratch / "results"
    measure("demo", scratch)
    rows = [
        {"command": "run ... group", **run(dataset, out, "group")},
        {"command": "run ... participant, nothing changed", **run(dataset, out, "participant")},
        {"command": "check", **measure("check", dataset, "--config", dataset / "study.toml")},
        {"command": "facespace", **measure("facespace", scratch / "facespace")},
    ]
    print_table("Other commands, after the demo", rows)


def subject(scratch: Path) -> None:
    dataset = mp.simulate_dataset(scratch / "dataset", subjects=1, tasks=["oneback"], voxel_mm=2)
    rows = [{"cores": n, **run(dataset, scratch / f"on{n}", "participant", "--n-jobs", n)} for n in (1, 2)]
    print_table("One subject at the paper's size: 2 mm whole brain, 16 + 4 runs", rows)


def objects_in_pairs(n_objects: int, n_pairs: int) -> mp.PairDesign:
    names = [f"object{number}" for number in range(n_objects)]
    by_distance = sorted(combinations(range(n_objects), 2), key=lambda pair: pair[1] - pair[0])
    return mp.PairDesign({f"pair{a}and{b}": (names[a], names[b]) for a, b in by_distance[:n_pairs]})


def growth(scratch: Path) -> None:
    usual = {"subjects": 1, "runs": 16, "tasks": ["oneback"], "design": objects_in_pairs(4, 6)}
    changes = {
        "1 subject, 16 runs, 10 conditions, 3.5 mm": {},
        "10 × the subjects": {"subjects": 10},
        "10 × the runs": {"runs": 160},
        "10 × the conditions (110 × the contrasts)": {"design": objects_in_pairs(40, 60)},
        "10 × the voxels": {"voxel_mm": 1.625, "whole_brain": False},
    }
    rows = []
    for name, change in changes.items():
        dataset = mp.simulate_dataset(scratch / "dataset", **usual | change)
        # searchlight.py times that step, whose work grows with both the voxels and the spheres' size.
        config = tomllib.loads((dataset / "study.toml").read_text(encoding="utf-8")) | {"searchlight": {"rois": []}}
        config["rois"] = {"pLOC": config["rois"]["pLOC"]}
        (dataset / "study.toml").write_text(tomli_w.dumps(config), encoding="utf-8")
        rows.append({"study": name, **run(dataset, scratch / "out", "participant", "--n-jobs", 1)})
        shutil.rmtree(scratch / "out")
        shutil.rmtree(dataset)
    print_table("The participant level on one core, in one ROI, without the searchlight", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    parts = {"waits": partial(waits, against=options.against)}
    parts |= {part.__name__: part for part in (atlas, startup, demo, subject, growth)}
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
