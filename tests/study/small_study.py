"""A simulated study that runs in about a second a subject."""

import tomllib
from unittest.mock import patch

import mvpa_pairs as mp
from mvpa_pairs.planning import recovery

DESIGN = mp.PairDesign(
    {f"{a}_{b}": (a, b) for a, b in ["ab", "ac", "ad", "bc", "bd", "cd"]}, {name: {"object": name} for name in "abcd"}
)


def simulate(folder, subjects=2):
    return mp.simulate_dataset(folder, design=DESIGN, subjects=subjects, runs=4, tasks=["oneback"], n_jobs=1)


def settings(dataset, **changes):
    values = tomllib.loads((dataset / "study.toml").read_text(encoding="utf-8"))
    values["rois"] = {"pLOC": values["rois"]["pLOC"]}
    return values | {"decoding": {"splits": 4}, "searchlight": {"radius_mm": 5}} | changes


def run(dataset, out, level=None, participants=None, n_jobs=1, scheduler=None, **changes):
    # A full recovery matrix would be most of the time, and writes nothing until it is done.
    with patch.multiple(recovery, N_STUDIES=3, _POOL_SIZES=(4, 4)):
        return mp.run_study(
            dataset, out, settings(dataset, **changes), level, participants, n_jobs, scheduler, report=False
        )


def tables(out):
    found = {path.name: path.read_bytes() for path in (out / "group").glob("*.tsv")}
    assert found["decoding.tsv"].count(b"\n") > 1
    return found
