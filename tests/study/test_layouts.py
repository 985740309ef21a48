"""init, check and run on each way of laying out fMRIPrep's input and output."""

import shutil
import tomllib

import pytest

import mvpa_pairs as mp
from mvpa_pairs.cli import app
from mvpa_pairs.study.loading import load_config
from mvpa_pairs.study.subjects import plan_subject
from tests.io.bids_builder import SPACE, Dataset, blocks, write, write_image
from tests.study.planted import ORDER, add_planted, add_planted_runs, assert_planted

# The raw folder, fMRIPrep's, and the one that is given as DATASET.
LAYOUTS = {
    "in derivatives": ("bids", "bids/derivatives/fmriprep", "bids"),
    "versioned": ("bids", "bids/derivatives/fmriprep-25.1.0", "bids"),
    "derivatives itself": ("bids", "bids/derivatives", "bids"),
    "legacy": ("bids", "bids/derivatives/out/fmriprep", "bids"),
    "the output, inside the raw data": ("bids", "bids/derivatives/fmriprep", "bids/derivatives/fmriprep"),
    "raw inside the output": ("out/sourcedata/raw", "out", "out"),
    "raw as sourcedata": ("out/sourcedata", "out", "out"),
    "beside": ("bids", "fmriprep", "bids"),
    "beside, legacy": ("bids", "out/fmriprep", "bids"),
    "beside, in derivatives": ("rawdata", "derivatives/fmriprep", "rawdata"),
    "the project's folder": ("rawdata", "derivatives/fmriprep", "."),
    "a BIDS study": ("sourcedata/ds1", "derivatives/fmriprep", "."),
    "the output, with a link to the raw data": ("far/bids", "out", "out"),
}


def lay_out(home, raw, output):
    dataset = Dataset(home / raw, home / output)
    about = {
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "fMRIPrep"}],
        "DatasetLinks": {"raw": str(dataset.root)},
    }
    write(dataset.derivatives / "dataset_description.json", about)
    write(dataset.derivatives / "sourcedata/freesurfer/sub-01/mri/T1.mgz", "")
    write(dataset.derivatives / "sub-01.html", "")
    return dataset


def draft_check_and_run(home, folder, n_runs=3, derivatives=None):
    config = write(
        home / "study.toml", mp.draft_config(folder, derivatives) + "[searchlight]\nrois = []\n[decoding]\nsplits = 2"
    )
    assert mp.check_study(folder, config).problems == []
    assert_planted(plan_subject(folder, load_config(config), "01"), n_runs)
    outcome = mp.run_study(folder, home / "results", config, "participant", n_jobs=1)
    assert [(each.subject, each.failure) for each in outcome.subjects] == [("01", None)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_needs_no_editing(tmp_path, layout):
    raw, output, given = LAYOUTS[layout]
    add_planted_runs(lay_out(tmp_path, raw, output))
    draft_check_and_run(tmp_path, tmp_path / given)


def test_output_anywhere_else_is_named_on_the_command_line(tmp_path, monkeypatch, capfd):
    add_planted_runs(lay_out(tmp_path, "data/bids", "scratch/job7"))
    with pytest.raises(mp.InputError, match="--derivatives FOLDER"):
        mp.draft_config(tmp_path / "data/bids")
    monkeypatch.chdir(tmp_path)
    app(["init", "data/bids", "--derivatives", "scratch/job7"], result_action="return_value")
    assert tomllib.loads(capfd.readouterr().out)["input"]["derivatives"] == "../../scratch/job7"
    draft_check_and_run(tmp_path, tmp_path / "data/bids", derivatives="scratch/job7")


def test_sessions_with_several_spaces_resolutions_and_echoes(tmp_path):
    dataset = lay_out(tmp_path, "bids", "bids/derivatives/fmriprep")
    for session in ("a", "b"):
        for variant in ("", "echo-1", "echo-2", "space-session", "space-MNIPediatricAsym_cohort-1_res-2", "space-T1w"):
            add_planted(dataset, f"sub-01_ses-{session}_task-view", variant=variant)
    draft_check_and_run(tmp_path, dataset.root, n_runs=2)
    assert load_config(tmp_path / "study.toml").input.space not in ("none", "session")


def test_the_minimal_level_is_named(tmp_path):
    dataset = lay_out(tmp_path, "bids", "bids/derivatives/fmriprep")
    write(dataset.raw("sub-01_task-view"), blocks(ORDER))
    write_image(dataset.derived("sub-01_task-view", "desc-coreg_boldref.nii.gz"), [[[1]]])
    with pytest.raises(mp.InputError, match="--level full"):
        mp.draft_config(dataset.root)
    assert "--level full" in mp.check_study(dataset.root, {"input": {"task": "view"}}).problems[0]


def test_a_subject_who_was_never_preprocessed_is_named_wherever_the_raw_data_are(tmp_path):
    dataset = add_planted_runs(lay_out(tmp_path, "sourcedata/raw", "."))
    write(dataset.raw("sub-02_task-view_run-1"), blocks(ORDER))
    notes = mp.check_study(tmp_path, {"input": {"task": "view"}}).notes
    assert any(note.startswith("sub-02") and "no preprocessed BOLD" in note for note in notes)


def test_the_real_names_of_fmriprep_20(real_data, tmp_path):
    """Its images are empty, so planted runs take their place."""
    task, made = "balloonanalogrisktask", Dataset(tmp_path / "bids", tmp_path / "made")
    output = shutil.copytree(real_data / "layouts/ds000001-fmriprep", tmp_path / "bids/derivatives/fmriprep")
    add_planted_runs(made, subject="10", task=task, variant=f"{SPACE}_res-2")
    for path in made.derivatives.glob("sub-10/func/*"):
        if path.suffix != ".json":
            assert (output / "sub-10/func" / path.name).exists()
            shutil.copy(path, output / "sub-10/func")
    config = write(tmp_path / "study.toml", mp.draft_config(made.root))
    assert mp.check_study(made.root, config).problems == []
    assert_planted(plan_subject(made.root, load_config(config), "10"), 3)
    assert not mp.run_study(made.root, tmp_path / "out", config, "participant", n_jobs=1).failures
