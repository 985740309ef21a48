"""What is plainly spoilt is censored or dropped, and counted. Good data are left alone."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.errors import InputError
from mvpa_pairs.io.results import working_files as saved_residuals
from mvpa_pairs.report.build import write_report
from mvpa_pairs.study.analyses import roi_steps
from mvpa_pairs.terminal import print_study
from tests.io.bids_builder import write, write_image
from tests.study.planted_study import SHAPE, PlantedStudy

BETA_SOURCES = pytest.mark.parametrize("source", ["images", "table"])


@pytest.fixture
def study(tmp_path):
    return PlantedStudy(tmp_path)


def times(factor, volumes, voxels=slice(None)):
    def spoil(series):
        series[volumes, voxels] *= factor
        return series

    return spoil


def test_marked_volumes_are_censored_by_default_and_can_be_regressors(study):
    for run, spoilt in enumerate([[], [9], [20, 21, 45]]):
        path = study.bids.confounds(study.add_run(run + 1, spoil=times(0.985, spoilt)))
        marks = {f"motion_outlier{i:02}": np.arange(80) == volume for i, volume in enumerate(spoilt)}
        write(path, pd.read_csv(path, sep="\t").assign(**marks).astype(float))
    study.run().assert_planted()
    assert study.table("runs").n_censored.tolist() == [0, 1, 3]
    study.run(glm={"censor": [], "confounds": ["trans_*", "motion_outlier*"]}).assert_planted()
    assert study.table("runs").n_censored.tolist() == [0, 0, 0]


def test_a_run_that_is_nearly_all_marked_is_left_out(study):
    path = study.bids.confounds(study.add_runs()[2])
    write(path, pd.read_csv(path, sep="\t").assign(motion_outlier00=1 * (np.arange(80) > 8)))
    study.run().assert_planted()
    assert "run-3" in study.notes and study.table("runs").run.tolist() == ["run-1", "run-2"]


@pytest.mark.parametrize(
    ("factor", "volumes", "voxels"),
    [(10, [23], slice(None)), (0.9, range(30, 38), slice(None)), (0, [0, 40], slice(None)), (0, [12], slice(10))],
)
def test_spoilt_volumes_that_nothing_marks(study, factor, volumes, voxels):
    study.add_runs(2)
    study.add_run(3, spoil=times(factor, volumes, voxels))
    study.run().assert_planted()
    assert study.table("runs").n_censored.tolist() == [0, 0, len(volumes)]
    assert f"run-3: Volumes that are plainly spoilt were censored ({len(volumes)} in all)" in study.notes


def test_a_strong_response_in_every_voxel_is_not_spoilt(study):
    study.truth = {name: 5 * values for name, values in study.truth.items()}
    for run in (1, 2):
        study.add_run(run, study.blocks().drop_duplicates("trial_type"))
    study.run().assert_planted()
    assert not study.table("runs").n_censored.any()


@BETA_SOURCES
def test_wild_voxels_are_dropped_and_counted(study, source):
    betas = study.betas()
    betas[:, :, :2] = study.rng.normal(0, 200, (6, 3, 2))
    study.add_betas(source, {"01": betas})
    study.run()
    assert study.table("part_weights").weight[0] == pytest.approx(0.5, abs=0.03)
    assert study.table("rois").n_voxels.item() == 98 and "2 with betas of an absurd size" in study.notes
    assert study.run(exclude={"wild_voxels": False}).table("rois").n_voxels.item() == 100


def test_wild_voxels_in_bold(study):
    study.add_runs(spoil=lambda series: series + study.rng.normal(0, 300, series.shape) * (np.arange(100) == 7))
    assert study.run().table("rois").n_voxels.item() == 99
    assert study.table("part_weights").weight[0] == pytest.approx(0.5, abs=0.03)


@BETA_SOURCES
@pytest.mark.parametrize(("cells", "factor"), [(np.s_[2], 100), (np.s_[2], 0.01), (np.s_[2, 1], 25)])
def test_betas_in_another_unit_are_left_out(study, source, cells, factor):
    betas = study.betas()
    betas[cells] *= factor
    study.add_betas(source, {"01": betas})
    study.run().assert_planted()
    assert "run-3: Its betas" in study.notes


def test_swapped_events_files_are_named_and_left_out(study, capsys):
    study.add_runs(4)
    first = study.blocks()
    second = first.assign(trial_type=first.trial_type.map({"face": "body", "body": "both", "both": "face"}))
    study.add_run(5, first, second)
    study.add_run(6, second, first)
    study.run().assert_planted()
    runs = study.table("runs")
    assert runs.used.tolist() == [1, 1, 1, 1, 0, 0]
    assert runs.agreement[:4].min() > 0.8 and runs.agreement[4:].max() < 0
    assert runs.signal.tolist() == pytest.approx([1.5] * 6, abs=0.2)
    print_study(study.outcome)
    assert "run-5: It disagrees" in capsys.readouterr().err
    study.run(None, exclude={"odd_runs": False})
    assert study.table("runs").used.all()
    assert "run-6: It disagrees" in write_report(study.out).read_text(encoding="utf-8")


def test_the_ratings_of_runs_that_are_left_out_do_not_count(study):
    for run in (1, 2, 3, 4):
        study.add_run(run, study.blocks().assign(rating=1))
    shown = study.blocks()
    swapped = shown.trial_type.map({"face": "body", "body": "both", "both": "face"})
    study.add_run(5, shown, shown.assign(trial_type=swapped, rating=9))
    study.input["rating_column"] = "rating"
    study.run()
    assert study.table("runs").used.tolist() == [1, 1, 1, 1, 0]
    assert set(study.table("ratings").rating) == {1}


@BETA_SOURCES
def test_runs_with_exchanged_labels(study, source):
    betas = study.betas()
    betas[0] = betas[0, ::-1]
    study.add_betas(source, {"01": betas})
    study.run().assert_planted()
    betas[1:3] = betas[1:3, ::-1]
    study.add_betas(source, {"01": betas})
    assert "the two sets disagree" in study.run().outcome.failures["01"]


@pytest.mark.parametrize("source", ["bold", "images", "table"])
def test_one_failed_brain_mask_is_refused(study, source):
    if source == "bold":
        study.add_runs(2)
        study.add_run(3, mask=np.arange(4) == 0)
    else:
        betas = study.betas(3)
        betas[2, :, 25:] = np.nan
        study.add_betas(source, {"01": betas})
    with pytest.raises(InputError, match=r"run-3\S* has only 25"):
        raise InputError(study.run().outcome.failures["01"])


@pytest.mark.parametrize(("task", "change"), [("view", lambda values: np.round(30 * values)), ("other", np.asarray)])
def test_a_copied_run_is_refused_however_it_was_saved(study, task, change):
    first = study.add_runs()[0]
    study.add_runs(task="other")
    copy = study.bids.derived(f"sub-01_task-{task}_run-2")
    copy.unlink()
    write_image(copy.with_suffix(""), change(nib.load(study.bids.derived(first)).get_fdata()), tr=2)
    failure = study.run(input={"task": ["view", "other"]}, exclude={"odd_runs": False}).outcome.failures["01"]
    assert "run-1" in failure and "run-2" in failure and "same data" in failure


@pytest.mark.parametrize("source", ["bold", "images", "table"])
def test_a_copied_subject_is_refused(study, source):
    if source == "bold":
        for original, copy in zip(study.add_runs(2), study.add_runs(2, subject="02"), strict=True):
            shutil.copy(study.bids.derived(original), study.bids.derived(copy))
            shutil.copy(study.bids.raw(original), study.bids.raw(copy))
    else:
        study.add_betas(source, dict.fromkeys(["01", "02"], study.betas(1)))
    with pytest.raises(InputError, match=r"same data are in sub-01 .* and in sub-02"):
        study.run(None)


@pytest.mark.parametrize("offset", [1e-3, 1])
def test_demeaned_images_with_a_small_offset_are_refused(study, offset):
    study.add_runs(2, spoil=lambda series: series - series.mean(axis=0) + offset)
    assert "not demeaned" in study.run().outcome.failures["01"]


def test_spoilt_volumes_in_the_localizer_are_censored_too(study):
    study.add_runs(2)
    study.add_run(1, task="loc", spoil=times(3, [30]))
    study.run(localizer={"task": "loc", "smoothing_fwhm_mm": 0}, rois={"FFA": {"contrast": "face - body"}})
    preference = study.truth["face"] - study.truth["body"]
    assert np.sum(preference > 0.3) <= study.table("rois").n_voxels.item() <= np.sum(preference > 0) < np.prod(SHAPE)
    assert "run-1: Volumes that are plainly spoilt" in study.notes


@BETA_SOURCES
def test_from_python_the_same_runs_and_voxels_are_left_out(study, source):
    betas = study.betas()
    betas[4], betas[:, :, 0] = betas[4, ::-1], study.rng.normal(0, 200, (6, 3))
    study.add_betas(source, {"01": betas})

    def load(**options):
        if source == "images":
            return mp.load_beta_images(study.data / "betas.tsv", **options).values
        return mp.load_voxel_table(study.data / "betas.tsv", **options)["all"].values

    with pytest.warns(UserWarning, match=r"runs \[4\]|1 voxels") as warned:
        screened = load()
    assert len(warned) == 2
    np.testing.assert_array_equal(screened, load(screen=False)[[0, 1, 2, 3, 5], :, 1:])


def test_residuals_on_disk_are_those_of_the_runs_and_voxels_that_are_kept(study, monkeypatch):
    def spoil(series):
        series[:, 3], series[:, 7] = 800, series[:, 7] + study.rng.normal(0, 300, len(series))
        return series

    seen = []
    monkeypatch.setattr(saved_residuals, "_MOST_BYTES_HELD", 0)
    monkeypatch.setattr(roi_steps, "noise_normaliser", lambda given: seen.append(given) or (lambda same: same))
    study.add_runs(spoil=spoil)
    study.add_run(4, shown := study.blocks(), shown.replace({"face": "body", "body": "face"}))
    study.run(decoding={"splits": 2, "noise_normalisation": True})
    residuals = seen[0][:, :]
    assert isinstance(seen[0], saved_residuals.SavedResiduals) and residuals.shape == (3 * 80, 98)
    assert residuals.std(axis=0) == pytest.approx(np.full(98, 0.05), abs=0.015)
    patterns = mp.Patterns(study.betas()[:, :, :98], "abc")
    np.testing.assert_array_equal(*(mp.noise_normaliser(each)(patterns).values for each in (seen[0], residuals)))
