import numpy as np
import pandas as pd
import pytest

from mvpa_pairs.commands.run import run_study
from mvpa_pairs.errors import InputError
from mvpa_pairs.study.analyses.catalogue import load_results
from mvpa_pairs.study.check import check_study
from mvpa_pairs.study.subjects import list_subjects, plan_subject
from tests.io.bids_builder import SHAPE, write, write_image
from tests.io.spm_builder import beta, write_spm
from tests.study.planning import PAIRS, config_for, notes_of

REGRESSORS = [f"Sn({run}) {name}*bf(1)" for run in (1, 2, 3) for name in ("Anna", "Ben", "body", "face_body", "cue")]
TABLE = "subject,task,run,voxel,face,body,face_body\n" + "".join(
    f"{subject},{task},{run},{voxel},{run}.{voxel},.5,.25\n"
    for subject, task in (("1", "view"), ("1", "action"), ("2", "view"))
    for run in (1, 2, 3)
    for voxel in (1, 2)
)


def test_spm_folders_renamed_merged_and_with_a_run_left_out(tmp_path):
    for subject in ("01", "02"):
        write_spm(tmp_path / f"sub-{subject}" / "glm", REGRESSORS)
    (tmp_path / "sub-01" / "glm" / "beta_0005.nii").unlink()
    sections = {"conditions": {"face": ["Anna", "Ben"]}, "pairs": PAIRS, "exclude": {"runs": "sub-01_run-2"}}
    config = config_for(tmp_path, None, {"spm": "sub-{subject}/glm"}, **sections)
    assert list_subjects(tmp_path, config) == ["01", "02"]
    (task,) = plan_subject(tmp_path, config, "01").tasks
    assert (task.task, task.run_labels, task.conditions) == ("main", ["run-1", "run-3"], ["body", "face", "face_body"])
    expected = [[beta(3), beta(1.5), beta(4)], [beta(13), beta(11.5), beta(14)]]
    np.testing.assert_allclose(task.read()[0].values, expected, rtol=1e-6)
    assert set(plan_subject(tmp_path, config, "02").files) == {
        tmp_path / "sub-02" / "glm" / name for name in ("SPM.mat", *(f"beta_{n:04}.nii" for n in range(1, 16) if n % 5))
    }


def test_a_folder_for_each_task(tmp_path):
    for folder in ("sub-01/view", "sub-01/action", "sub-02/view"):
        write_spm(tmp_path / folder, REGRESSORS[:10])
    config = config_for(tmp_path, ["view", "action"], {"spm": "{subject}/{task}"})
    assert list_subjects(tmp_path, config) == ["01", "02"]
    assert [task.task for task in plan_subject(tmp_path, config, "02").tasks] == ["view"]
    with pytest.raises(InputError, match="same for all"):
        list_subjects(tmp_path, config_for(tmp_path, ["view", "action"], {"spm": "{subject}/view"}))


def test_a_table_of_images_and_the_count_of_dropped_voxels(tmp_path):
    rows = [("01", run, name, f"betas/{run}{name}.nii") for run in (1, 2) for name in "ab"]
    for place, row in enumerate(rows):
        write_image(tmp_path / row[-1], np.where(np.arange(24) == place, np.nan, place + 1).reshape(SHAPE))
    table = write(tmp_path / "lists" / "betas.tsv", pd.DataFrame(rows, columns=["subject", "run", "condition", "path"]))
    config = config_for(tmp_path, "view", {"images": "lists/betas.tsv"})
    plan = plan_subject(tmp_path, config, "01")
    patterns, n_dropped = plan.tasks[0].read()
    np.testing.assert_array_equal(patterns.values, np.tile([[[1], [2]], [[3], [4]]], 20))
    assert n_dropped == 4
    assert set(plan.files) == {table, *(tmp_path / "betas").iterdir()}


def test_saved_patterns_are_in_the_roi_of_their_own_task(tmp_path):
    n_voxels, rng, dataset = {"action": 20, "view": 12}, np.random.default_rng(0), tmp_path / "data"
    rows = [("01", task, run, name, f"{task}{run}{name}.nii") for task in n_voxels for run in (1, 2) for name in "ab"]
    for row in rows:
        values = np.where(np.arange(24) < n_voxels[row[1]], rng.normal(size=24), np.nan)
        write_image(dataset / row[-1], values.reshape(SHAPE))
    write(dataset / "betas.tsv", pd.DataFrame(rows, columns=["subject", "task", "run", "condition", "path"]))
    run_study(dataset, tmp_path / "out", config_for(dataset, [*n_voxels], {"images": "betas.tsv"}), report=False)
    results = load_results(tmp_path / "out")
    (roi,) = results.tables["rois"].roi.unique()
    assert {task: results.patterns("01", task, roi).values.shape[-1] for task in n_voxels} == n_voxels


def test_a_voxel_table_names_its_subjects_and_tasks_and_is_read_again_when_it_changes(tmp_path):
    path = write(tmp_path / "voxels.csv", TABLE)
    config = config_for(tmp_path, None, {"table": "voxels.csv"}, pairs=PAIRS, exclude={"runs": "run-2"})
    assert list(check_study(tmp_path, config).tables) == [("1", "action"), ("1", "view"), ("2", "view")]
    faces = plan_subject(tmp_path, config, "2").tasks[0].by_roi["all"].select(["face"])
    assert faces.values[:, 0].tolist() == [[1.1, 1.2], [3.1, 3.2]]
    write(path, TABLE.replace("3.2", "n/a"))
    assert "1 of the 2 voxels of all lack a value" in notes_of(plan_subject(tmp_path, config, "2"))


def test_a_path_starts_from_the_dataset_or_the_config_but_not_both(tmp_path):
    dataset, beside = tmp_path / "data", tmp_path / "analysis"
    dataset.mkdir()
    config = config_for(beside, None, {"table": "voxels.csv"})
    with pytest.raises(InputError, match=f"nothing of that name in {dataset} or {beside}"):
        list_subjects(dataset, config)
    write(beside / "voxels.csv", TABLE)
    assert list_subjects(dataset, config) == ["1", "2"]
    write(dataset / "voxels.csv", TABLE)
    with pytest.raises(InputError, match="could mean"):
        list_subjects(dataset, config)


@pytest.mark.parametrize("section", [{"localizer": {"task": "loc"}}, {"rois": {"V1": {"mask": "v1.nii"}}}])
def test_sections_that_a_voxel_table_cannot_use(tmp_path, section):
    write(tmp_path / "voxels.csv", TABLE)
    with pytest.raises(InputError, match=rf"\[{next(iter(section))}\] needs"):
        list_subjects(tmp_path, config_for(tmp_path, None, {"table": "voxels.csv"}, **section))


def test_kliger_and_yovel_as_it_is(real_data, tmp_path):
    config = {
        "input": {"table": "study1_roi_data_30_voxels.csv"},
        "pairs": {"person_PSC": ["face_PSC", "body_PSC"]},
    }
    outcome = run_study(real_data / "kliger_yovel", tmp_path, config, "participant", n_jobs=1)
    assert not outcome.failures
    weights = pd.concat(pd.read_csv(path, sep="\t") for path in tmp_path.glob("sub-*/tables/part_weights.tsv"))
    weights = weights.pivot(index=["roi", "subject"], columns="single", values="weight").reset_index()
    for roi, expected in {"FFA": (13, 0.739, 0.405), "FBA": (11, 0.406, 0.704), "EBA": (15, 0.134, 0.893)}.items():
        of_roi = weights.loc[weights.roi == f"{roi}_Right", sorted(weights.columns[2:], reverse=True)]
        assert (len(of_roi), *of_roi.mean().round(3)) == expected


def noise_table(tmp_path, change=lambda values: None, subject="1", **settings):
    """The plan for a table of 3 runs, 4 conditions and 10 voxels, and its values after `change`."""
    names = ["body", "face", "face_body", "cue"]
    values = np.random.default_rng(0).normal(size=(3, 4, 10))
    change(values)
    cells = [(subject, run + 1, names[c], voxel, value) for (run, c, voxel), value in np.ndenumerate(values)]
    pd.DataFrame(cells, columns=["subject", "run", "condition", "voxel", "value"]).to_csv(
        tmp_path / "v.csv", index=False
    )
    config = config_for(tmp_path, None, {"table": "v.csv", **settings}, pairs=PAIRS)
    [label] = list_subjects(tmp_path, config)
    return plan_subject(tmp_path, config, label), values


def test_a_baseline_that_has_a_beta_is_subtracted(tmp_path):
    plan, values = noise_table(tmp_path, baseline="cue", subject="P_01-b")
    np.testing.assert_allclose(plan.tasks[0].by_roi["all"].values, values[:, :3] - values[:, 3:])
    assert plan.subject == "P_01-b"
    with pytest.raises(InputError, match="not in run-2"):
        noise_table(tmp_path, lambda values: values[1, 3].fill(np.nan), baseline="cue")


def test_a_baseline_is_subtracted_from_spm_betas_too(tmp_path):
    write_spm(tmp_path / "glm", REGRESSORS[:10])
    (task,) = plan_subject(tmp_path, config_for(tmp_path, None, {"spm": "glm", "baseline": "cue"}), "1").tasks
    assert task.read()[0].conditions == ["Anna", "Ben", "body", "face_body"]
    np.testing.assert_allclose(task.read()[0].values[1, 0], beta(6) - beta(10), atol=1e-5)


def test_voxels_that_are_zero_throughout_a_run_are_dropped(tmp_path):
    plan, values = noise_table(tmp_path, lambda values: values[1, :, :4].fill(0))
    np.testing.assert_allclose(plan.tasks[0].by_roi["all"].values, values[:, :3, 4:])
    assert "4 of the 10 voxels" in notes_of(plan)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda values: values[1, 1].fill(0), "'face' are 0 in every voxel of run-2"),
        (lambda values: values[2].fill(0), "0 in every voxel of run-3"),
        (lambda values: np.copyto(values[2], values[0]), "same data are in the betas of .* in run-1 and in .* run-3"),
    ],
)
def test_empty_and_copied_patterns_are_refused(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        noise_table(tmp_path, change)


@pytest.mark.parametrize("section", [{"glm": {"smoothing_fwhm_mm": 6}}, {"exclude": {"max_fd_mm": 1}}])
def test_settings_that_betas_cannot_follow_are_refused(tmp_path, section):
    with pytest.raises(InputError, match="needs BOLD runs"):
        config_for(tmp_path, None, {"table": "v.csv"}, **section)


def test_a_subject_whose_folder_lacks_the_model_is_named(tmp_path):
    write_spm(tmp_path / "sub-01" / "glm", REGRESSORS)
    (tmp_path / "sub-02" / "anat").mkdir(parents=True)
    checked = check_study(tmp_path, {"input": {"spm": "sub-{subject}/glm"}})
    assert checked.problems == []
    assert [note for note in checked.notes if "sub-02" in note and "no betas" in note]
