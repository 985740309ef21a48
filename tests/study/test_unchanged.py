"""A whole run is skipped while nothing was touched, and never otherwise."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.study import run as command

DESIGN = mp.PairDesign({"person": ["face", "body"]})


@pytest.fixture
def study(tmp_path):
    """Beta images in a dataset, a mask beside it, and results inside it."""
    dataset, rng = tmp_path / "dataset", np.random.default_rng(0)

    def add_subject(subject):
        (folder := dataset / f"sub-{subject}").mkdir(parents=True, exist_ok=True)
        for name in "ab":
            nib.Nifti1Image(rng.normal(1, size=(4, 4, 4)), np.eye(4)).to_filename(folder / f"{name}.nii")
        pd.DataFrame({"condition": ["a", "b"], "path": ["a.nii", "b.nii"]}).to_csv(folder / "betas.csv", index=False)

    def draw_mask(width):
        nib.Nifti1Image((np.indices((4, 4, 4))[0] < width).astype("u1"), np.eye(4)).to_filename(tmp_path / "V1.nii")

    def run(roi="V1"):
        config = {"input": {"images": "sub-{subject}/betas.csv"}, "rois": {roi: {"mask": str(tmp_path / "V1.nii")}}}
        mp.run_study(dataset, dataset / "out", config, n_jobs=1, report=False)
        return mp.load_results(dataset / "out").tables

    add_subject("01")
    draw_mask(2)
    return run(), run, add_subject, draw_mask


def test_an_unchanged_study_is_not_even_planned(study, monkeypatch):
    first, run, *_ = study
    monkeypatch.setattr(command, "readiness", None)
    pd.testing.assert_frame_equal(run()["responses"], first["responses"])


def test_each_kind_of_change_is_noticed(study, tmp_path):
    first, run, add_subject, draw_mask = study
    add_subject("01")
    assert not np.isin(run()["responses"].beta, first["responses"].beta).any()
    add_subject("02")
    assert run()["rois"].subject.tolist() == ["01", "02"]
    draw_mask(3)
    assert run()["rois"].n_voxels.tolist() == [48, 48]
    (tmp_path / "dataset/out/group/rois.tsv").unlink()
    assert len(run()["rois"]) == 2
    assert set(run("V2")["rois"].roi) == {"V2"}


@pytest.mark.parametrize("surface", [None, "gifti"])
def test_derivatives_elsewhere_are_watched_too(tmp_path, monkeypatch, surface):
    dataset, options = tmp_path / "raw", {"surface": surface} if surface else {"voxel_mm": 5}
    mp.simulate_dataset(dataset, design=DESIGN, subjects=1, runs=3, tasks=["oneback"], n_jobs=1, **options)
    prepared = (dataset / "derivatives/fmriprep").rename(tmp_path / "prepared")
    config = {
        "input": {"task": "oneback", "baseline": "fixation", "derivatives": "../prepared"},
        "searchlight": {"rois": []},
    }

    def n_runs():
        assert not mp.run_study(dataset, tmp_path / "out", config, n_jobs=1, report=False).failures
        return len(mp.load_results(tmp_path / "out").tables["runs"])

    late = {path: tmp_path / path.name for path in prepared.glob("sub-01/ses-1/func/*oneback_run-02_*")}
    for path, aside in late.items():
        path.rename(aside)
    assert n_runs() == 2
    with monkeypatch.context() as patch:
        patch.setattr(command, "readiness", None)
        assert n_runs() == 2
    for path, aside in late.items():
        aside.rename(path)
    assert n_runs() == 3
