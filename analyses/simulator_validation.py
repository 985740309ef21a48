"""Simulate BOLD, analyse it, and set the results beside the planted truth. All data are simulated.

python analyses/simulator_validation.py [weights] [reliability] [betas]
"""

import json
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from mvpa_pairs.commands.run import run_study
from mvpa_pairs.commands.simulate import simulate_dataset
from mvpa_pairs.facespace.models import MODELS
from mvpa_pairs.io.results.tables import read_result_table
from mvpa_pairs.io.simulated_bids import true_amplitudes, true_mask
from mvpa_pairs.simulate.choices import RULES
from mvpa_pairs.space.images import mask_array
from mvpa_pairs.study.analyses.catalogue import TABLES, load_results

WEIGHTS = ["max_weight", "min_weight"]
NO_PAIRS = {"pairs": {}, "factors": {}, "pair_types": {}}


@contextmanager
def analysed(study: dict, changes: dict, level: str | None = "participant") -> Iterator[tuple[Path, Path]]:
    """A simulated dataset and its results, by its own study.toml less the decoding, which no figure here needs."""
    with tempfile.TemporaryDirectory() as scratch:
        dataset, out = simulate_dataset(Path(scratch, "dataset"), **study), Path(scratch, "results")
        config = tomllib.loads((dataset / "study.toml").read_text(encoding="utf-8"))
        config |= {"searchlight": {"rois": []}, "decoding": {"splits": 1}} | changes
        if failures := run_study(dataset, out, config, level, n_jobs=1, report=False).failures:
            raise RuntimeError(failures)
        yield dataset, out


def subjects_table(out: Path, name: str) -> pd.DataFrame:
    return pd.concat(read_result_table(TABLES[name], path) for path in sorted(out.glob("sub-*/tables")))


def weights() -> Iterator[dict]:
    """Corrected weights of 3 subjects at reliability .95: their mean in LOC, and the largest errors in any ROI."""
    cases = [*product(["voxels"], MODELS, RULES), *product(["nodes"], MODELS, ["max"])]
    for seed, (level, model, rule) in enumerate(cases):
        study = {"model": model, "rule": rule, "level": level, "subjects": 3, "tasks": ["oneback"], "seed": seed}
        with analysed(study | {"reliability": 0.95}, {}) as (dataset, out):
            subjects = json.loads((dataset / "truth.json").read_text())["subjects"]
            table = subjects_table(out, "weights_corrected").query("pair_type == 'all'")
        rows = pd.DataFrame([row | {"subject": label} for label in subjects for row in subjects[label]["weights"]])
        own_truth = rows.query("pair_type == 'all'").set_index(["roi", "subject"])[WEIGHTS]
        found = table.pivot(index=["roi", "subject"], columns="term", values="value")[WEIGHTS]
        truth, means = (
            values.groupby("roi").agg(lambda column: column.mean(skipna=False)) for values in (own_truth, found)
        )
        yield {
            "level": level,
            "model": model,
            "rule": rule,
            "truth in LOC": "{:.3f} / {:.3f}".format(*truth.loc["LOC"]),
            "found in LOC": "{:.3f} / {:.3f}".format(*means.loc["LOC"]),
            "worst ROI": np.abs((means - truth).to_numpy()).max(),
            "worst subject in LOC": np.abs((found - own_truth).loc["LOC"].to_numpy()).max(),
        }


def reliability() -> Iterator[dict]:
    """Measured on the betas of 3 subjects, in both tasks and all six ROIs."""
    for seed, (asked, model) in enumerate(product([0.2, 0.5, 0.8, 0.95], MODELS)):
        study = {"model": model, "reliability": asked, "subjects": 3, "vary_timing": True, "seed": seed}
        with analysed(study, NO_PAIRS) as (_, out):
            table = subjects_table(out, "reliability")
        errors = table.reliability - asked
        yield {
            "asked": asked,
            "model": model,
            "mean": table.reliability.mean(),
            "mean in LOC": table.reliability[table.roi == "LOC"].mean(),
            "SD in LOC": errors[table.roi == "LOC"].std(),
            "SD in FFA": errors[table.roi == "FFA"].std(),
        }


def betas() -> Iterator[dict]:
    """Without noise, for subjects who differ in TR, start time and mask."""
    study = {"reliability": 1, "subjects": 4, "runs": 4, "tasks": ["oneback"], "vary_timing": True}
    with analysed(study, NO_PAIRS, None) as (dataset, out):
        results = load_results(out)
        for subject, masks in results.tables["files"].query("kind == 'mask'").groupby("subject"):
            found = results.patterns(subject, "oneback", "LOC")
            planted = true_amplitudes(dataset, subject, "oneback").select(found.conditions).within(found.mask_img)
            responds = planted.values[0].any(axis=0)
            errors = np.abs(found.values[..., responds] / planted.values[..., responds] - 1)
            overlaps = [dice(results.image(row), true_mask(dataset, subject, row.roi)) for row in masks.itertuples()]
            yield {
                "subject": subject,
                "median error %": 100 * np.median(errors),
                "largest error %": 100 * errors.max(),
                "lowest Dice": min(overlaps),
            }


def dice(*images) -> float:
    first, second = map(mask_array, images)
    return 2 * (first & second).sum() / (first.sum() + second.sum())


if __name__ == "__main__":
    studies = {study.__name__: study for study in (weights, reliability, betas)}
    for name in sys.argv[1:] or studies:
        print(f"\nSimulated. {studies[name].__doc__}")
        print(pd.DataFrame(studies[name]()).to_string(index=False, float_format="{:.3f}".format), flush=True)
