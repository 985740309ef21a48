"""Python, the terminal and the report answer each question alike, however the study was declared."""

import re
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs import terminal
from mvpa_pairs.report.page.roi_table import roi_table
from tests.report.made_up import made_up_tables

SHAPE, NAMES = (6, 6, 6), ["face", "body", "both"]
SLAB = np.indices(SHAPE)[0]


def save(values, path):
    nib.Nifti1Image(np.asarray(values, np.float32), np.diag([3.0, 3, 3, 1])).to_filename(path)


def study(folder, n_subjects=2, n_runs=4, **sections):
    rng, rows = np.random.default_rng(0), []
    for subject in range(1, n_subjects + 1):
        face, body = rng.normal(1, 1, (2, *SHAPE))
        for run in range(1, n_runs + 1):
            for name, truth in zip(NAMES, (face, body, 0.7 * face + 0.4 * body), strict=True):
                save(truth + rng.normal(0, 0.3, SHAPE), folder / f"{subject}-{run}-{name}.nii")
                rows.append((subject, run, name, f"{subject}-{run}-{name}.nii"))
    pd.DataFrame(rows, columns=["subject", "run", "condition", "path"]).to_csv(folder / "betas.csv", index=False)
    return {"input": {"images": "betas.csv"}, "pairs": {"both": NAMES[:2]}, "decoding": {"splits": 2}, **sections}


def run(folder, config, out="out", **options):
    outcome = mp.run_study(folder, folder / out, config, n_jobs=1, **{"report": False} | options)
    assert not outcome.failures
    return outcome, mp.load_results(folder / out)


def test_only_fit_rule_gives_a_verdict_and_only_one_table_the_parts_weights(tmp_path):
    _, results = run(tmp_path, study(tmp_path, n_subjects=1, n_runs=12))
    assert not hasattr(mp, "verdicts") and "constituent_weights" not in results.tables
    rule = results.tables["rule"].set_index("term").value[["object_weight:face", "object_weight:body"]]
    assert results.tables["part_weights"].weight_corrected.tolist() == pytest.approx(rule.tolist())


def test_the_terminal_and_the_report_count_the_subjects_who_have_the_roi(tmp_path, capsys):
    for subject in (1, 2, 3):
        save((SLAB < 3) * (subject < 3), tmp_path / f"V1_{subject}.nii")
    outcome, results = run(tmp_path, study(tmp_path, 3, rois={"V1": {"mask": str(tmp_path / "V1_{subject}.nii")}}))
    terminal.print_study(outcome)
    assert re.search(r"V1 +2 +108 ", capsys.readouterr().out)
    assert roi_table(results).cells.loc[0, ["n", "Voxels"]].tolist() == ["2", "108"]


def test_the_saved_patterns_are_those_that_were_analysed(tmp_path):
    config = study(tmp_path, n_subjects=1, n_runs=6)
    save(25 * nib.load(tmp_path / "1-3-both.nii").get_fdata(), tmp_path / "1-3-both.nii")
    for run_number in (1, 2):
        wild = nib.load(path := tmp_path / f"1-{run_number}-face.nii").get_fdata().copy()
        wild[0, 0, 0] = (-1) ** run_number * 40
        save(wild, path)
    _, results = run(tmp_path, config)
    for roi in ("brain", None):
        patterns = results.patterns("1", "main", roi)
        assert patterns.n_voxels == results.tables["rois"].n_voxels.item() and patterns.n_runs == 5
        found = dict(zip(patterns.conditions, patterns.mean_over_runs().mean(axis=1), strict=True))
        assert found == pytest.approx(results.tables["responses"].set_index("condition").beta.to_dict())


def test_an_added_searchlight_section_is_noticed(tmp_path):
    config = study(tmp_path, n_subjects=1, pairs={})
    assert run(tmp_path, config)[1].tables["clusters"].empty
    assert len(run(tmp_path, config | {"searchlight": {"radius_mm": 5.0}})[1].tables["clusters"])


def test_many_listed_rois_give_an_atlass_results_in_as_few_files(tmp_path, monkeypatch):
    monkeypatch.setattr("mvpa_pairs.study.config.rois.MOST_ROIS_APART", 2, raising=False)
    save(1 + SLAB // 2, atlas := str(tmp_path / "atlas.nii"))
    config = study(tmp_path, planned={"main": {"term": "gain", "roi": "area_2"}})
    _, parcels = run(tmp_path, config | {"rois": {"area": {"mask": atlas, "each_label": True}}})
    rois = {f"area_{number}": {"mask": atlas, "labels": number} for number in (1, 2, 3)}
    _, listed = run(tmp_path, config | {"rois": rois}, "listed")
    for name in ("rule", "decoding", "clusters", "part_weights", "stats"):
        pd.testing.assert_frame_equal(listed.tables[name], parcels.tables[name])
    assert listed.tables["files"].path.nunique() == parcels.tables["files"].path.nunique()

    _, overlapping = run(tmp_path, config | {"rois": rois | {"all": {"mask": atlas, "labels": [1, 2, 3]}}}, "listed")
    assert [overlapping.patterns("1", "main", roi).n_voxels for roi in ("all", "area_2")] == [216, 72]
    pd.testing.assert_frame_equal(
        overlapping.tables["decoding"].query("roi != 'all'").reset_index(drop=True), listed.tables["decoding"]
    )


def test_changing_one_of_a_few_rois_reuses_the_others(tmp_path):
    save(SLAB < 3, tmp_path / "a.nii")
    save(SLAB >= 3, tmp_path / "b.nii")
    config = study(tmp_path, 1, rois={name: {"mask": str(tmp_path / f"{name}.nii")} for name in "ab"})
    run(tmp_path, config)
    save(SLAB >= 4, tmp_path / "b.nii")
    computed = run(tmp_path, config)[0].subjects[0].computed
    assert "decoding main b" in computed and not [step for step in computed if step.endswith(" a")]


def test_every_path_of_the_config_may_start_from_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    save(SLAB < 3, tmp_path / "V1.nii")
    config = study(tmp_path, 1, rois={"V1": {"mask": "~/V1.nii"}}, input={"images": "~/betas.csv"})
    assert run(tmp_path, config)[1].tables["rois"].n_voxels.item() == 108


@pytest.mark.parametrize("pattern", [r"\bParallel(", "expanduser", "so one is a copy"])
def test_plumbing_exists_once(pattern):
    found = subprocess.run(["grep", "-rl", "--include=*.py", pattern, Path(mp.__file__).parent], capture_output=True)
    assert len(found.stdout.splitlines()) == 1


def test_the_reports_fixture_has_tables_that_the_pipeline_writes(tmp_path):
    design = mp.paper_design()
    subjects = [mp.simulate_patterns(design, n_runs=4, n_voxels=30, seed=seed) for seed in (1, 2)]
    cells = pd.MultiIndex.from_product([[1, 2], range(4), design.conditions, range(30)])
    values = pd.Series(np.ravel([each.values for each in subjects]), cells, name="value")
    values.rename_axis(["subject", "run", "condition", "voxel"]).to_csv(tmp_path / "voxels.csv")
    _, results = run(tmp_path, {"input": {"table": "voxels.csv"}, **design.to_dict(), "recovery": {"rois": []}})
    made_up = made_up_tables(design)
    written = {name for name, table in results.tables.items() if len(table)} - {"files", "notes"}
    assert written <= {name for name, table in made_up.items() if len(table)}
    assert set(made_up) == set(results.tables)
