"""Results folders for any design and any names. The rule is really fitted, and the rest is random numbers."""

from itertools import product

import nibabel as nib
import numpy as np
import pandas as pd
import tomli_w

from mvpa_pairs.design import PairDesign
from mvpa_pairs.io.image_names import sidecar_of
from mvpa_pairs.io.images.writing import write_image
from mvpa_pairs.io.results.folder import GROUP_RECORD, RESOLVED_CONFIG
from mvpa_pairs.io.results.tables import write_table
from mvpa_pairs.io.writing import write_json, write_text
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.study.analyses.catalogue import TABLES, group_tests
from mvpa_pairs.study.loading import parse_config
from mvpa_pairs.tables import FORMAT_VERSION
from tests.report.fitted_study import rule_tables

UNCORRECTED = {"sum_intercept": 0.4, "sum_slope": 0.44, "sum_r2": 0.4, "weighted_intercept": 0.2, "weighted_r2": 0.55}
UNCORRECTED |= {"max_weight": 0.5, "min_weight": 0.1}
AFFINE = np.array([[-8.0, 0, 0, 76], [0, 8, 0, -108], [0, 0, 8, -56], [0, 0, 0, 1]])


def renamed(design, rename):
    """The design with every name passed through `rename`."""
    groups = (
        {rename(name): [rename(pair) for pair in pairs] for name, pairs in group.items()}
        for group in (design.pairs, design.factors, design.pair_types)
    )
    pairs, factors, types = groups
    singles = {rename(name): (rename(what), rename(where)) for name, (what, where) in design.singles.items()}
    return PairDesign(pairs, singles, factors, types)


def made_up_tables(design=None, n_subjects=5, tasks=("oneback",), rois=("LOC", "FFA"), searchlights=1):
    design = design or paper_design()
    rng = np.random.default_rng(0)
    subjects = [f"{number + 1:02}" for number in range(n_subjects)]
    cells = pd.DataFrame(product(subjects, tasks, rois), columns=["subject", "task", "roi"])
    in_tasks = cells[["subject", "task"]].drop_duplicates()
    searched = cells[cells.roi.isin(rois[:searchlights])]

    def crossed(keys, rows, spread=0.03, **centres):
        table = keys.merge(pd.DataFrame(rows), how="cross")
        for column, centre in centres.items():
            table[column] = (table[column] if centre is None else centre) + rng.normal(0, spread, len(table))
        return table

    contrasts = [{"a": a, "b": b, "kind": design.kind(a, b)} for a, b in design.contrasts()]
    trainings = {"actual": 0.8, "weighted": 0.78, "average": 0.75, "max": 0.7, "min": 0.6}
    synthetic = [
        {"training": training, "a": a, "b": b, "pair_type": design.type_of(a, b), "accuracy": accuracy}
        for (training, accuracy), (a, b) in product(trainings.items(), design.pair_contrasts())
    ]
    runs = {"run": ["run-1", "run-2", "run-3"]}
    parts = [{"pair": pair, **part._asdict()} for pair in design.pairs for part in design.parts(pair)]
    stimuli = sorted({"fixation", "pairs", *(f"singles {single.position}" for single in design.singles.values())})
    tables = {
        "rois": cells.assign(n_voxels=[1000 // (1 + rois.index(roi)) for roi in cells.roi]),
        "responses": crossed(cells, {"condition": design.conditions}, 0.3, beta=1),
        "decoding": crossed(cells, contrasts, 0.06, accuracy=0.75),
        "generalization": crossed(cells, design.generalizations(), accuracy=0.65),
        "clusters": crossed(searched, {"rank": range(1, 61)}, accuracy=0.7, **UNCORRECTED),
        "weights_uncorrected": crossed(searched, {"term": [*UNCORRECTED], "value": UNCORRECTED.values()}, value=None),
        "part_weights": crossed(cells, parts, r2=0.8, weight=0.5, weight_corrected=0.5).fillna(""),
        **rule_tables(cells, design),
        "reliability": crossed(cells, [{}], reliability=0.8, noise_ceiling=0.6),
        "synthetic": crossed(cells, synthetic, accuracy=None),
        "runs": crossed(in_tasks, runs, mean_fd_mm=0.2, max_fd_mm=0.5, max_vif=2).assign(n_volumes=40, n_censored=1),
        "run_conditions": crossed(crossed(in_tasks, runs), {"condition": design.conditions}),
        "ratings": crossed(in_tasks, {"condition": [*design.pairs]}, 0.5, rating=2),
        "gaze": crossed(in_tasks, {"stimulus": stimuli}, mean_y=0, sd_y=0.5),
    }
    rules = ["average", "sum", "max", "min", "weighted"]
    outcomes = [
        {"method": method, "true_rule": rule, "verdict": verdict, "share": share, "n_studies": 40}
        for method, rule in product(["corrected", "uncorrected"], rules)
        for verdict, share in ((rule, 0.9), ("cannot tell", 0.1))
    ]
    tables["recovery"] = crossed(cells[["task", "roi"]].drop_duplicates(), outcomes)
    tables = {name: TABLES[name].stack([tables[name]] if name in tables else []) for name in TABLES}
    return tables | {"stats": group_tests(tables, design)}


def blob(centre, values=None, shape=(20, 24, 18)):
    """A mask around a voxel or, with `values`, a map that is NaN outside it."""
    inside = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1) < 2.5
    if values is None:
        return nib.Nifti1Image(inside.astype(np.uint8), AFFINE)
    return nib.Nifti1Image(np.where(inside, values, np.nan).astype(np.float32), AFFINE)


def write_images(out, tables, design):
    """Masks, maps and design matrices for these tables. Returns the `files` table."""
    rng, rows = np.random.default_rng(0), []
    rois = list(tables["rois"].roi.unique())

    def listed(kind, subject="", task="", roi="", name="", suffix=".nii.gz"):
        path = f"files/{len(rows)}{suffix}"
        rows.append({"subject": subject, "task": task, "roi": roi, "kind": kind, "name": name, "path": path})
        return out / path

    def centre(roi):
        return np.array([4 + 3 * rois.index(roi) % 12, 5 + rois.index(roi) % 9, 7]) + rng.integers(2, size=3)

    def random_map(roi, low, high):
        return blob(centre(roi), rng.uniform(low, high, (20, 24, 18)))

    for subject, roi in tables["rois"][["subject", "roi"]].drop_duplicates().to_numpy():
        write_image(blob(centre(roi)), listed("mask", subject, roi=roi))
    for subject, task, roi in tables["clusters"][["subject", "task", "roi"]].drop_duplicates().to_numpy():
        write_image(random_map(roi, 0.5, 0.9), listed("searchlight", subject, task, roi))
        volumes = [[next(iter(design.pairs)), term] for term in ("first_weight", "second_weight")]
        path = listed("constituent_weights", subject, task, roi)
        write_image(nib.concat_images([random_map(roi, 0.6, 0.8), random_map(roi, 0.2, 0.4)]), path)
        write_json({"Volumes": volumes}, sidecar_of(path))
    for task, roi in tables["clusters"][["task", "roi"]].drop_duplicates().to_numpy():
        write_image(random_map(roi, 0.5, 0.9), listed("group_accuracy", "", task, roi))
        write_image(random_map(roi, 0, 0.1), listed("group_p_fwe", "", task, roi))
    for run in tables["runs"].itertuples():
        matrix = pd.DataFrame(rng.random((40, len(design.conditions))), columns=design.conditions).assign(constant=1)
        write_table(matrix, listed("design_matrix", run.subject, run.task, name=run.run, suffix=".tsv"))
    return pd.DataFrame(rows)


def write_results(out, tables, design=None, config=None, space="MNI152NLin2009cAsym", simulated=True):
    """A finished results folder. Tables that are not given are empty."""
    rois = {roi: {"mask": "mask.nii"} for roi in tables["rois"].roi.unique()}
    config = config or {"input": {"task": list(tables["rois"].task.unique()), "rating_column": "rating"}, "rois": rois}
    for name in TABLES:
        write_table(TABLES[name].stack([tables[name]] if name in tables else []), out / "group" / f"{name}.tsv")
    write_text(tomli_w.dumps(parse_config(config, out).resolved()), out / RESOLVED_CONFIG)
    record = {
        "format_version": FORMAT_VERSION,
        "subjects": list(tables["rois"].subject.unique()),
        "design": (design or paper_design()).to_dict(),
        "space": space,
        "simulated": simulated,
        "versions": {"mvpa-pairs": "1.2.3", "numpy": "4.5.6"},
    }
    write_json(record, out / GROUP_RECORD)
    return out


def awkward(name):
    return f"{name} <script>alert(1)</script> ../../*Very*_long_name_of_$x^$ {name}"
