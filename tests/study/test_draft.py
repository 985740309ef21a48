import tomllib

import pandas as pd
import pytest

from mvpa_pairs.errors import InputError
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.study.check import check_study
from mvpa_pairs.study.draft.guessing import guess_design
from mvpa_pairs.study.draft.toml import draft_config
from mvpa_pairs.study.loading import parse_config
from tests.io.bids_builder import CONDITIONS, SPACE, Dataset, blocks, write
from tests.io.spm_builder import write_spm


def working_draft(folder):
    config = parse_config(tomllib.loads(draft_config(folder)), folder)
    result = check_study(folder, config)
    assert result.problems == []
    assert result.tables
    return config


def test_an_ordinary_fmriprep_dataset(tmp_path):
    dataset = Dataset(tmp_path)
    write(tmp_path / "task-view_bold.json", {"SliceTiming": [0, 1]})
    for variant in ("space-T1w", f"{SPACE}_res-2", f"{SPACE}_res-native"):
        dataset.add_subject(conditions=[*CONDITIONS, "Fixation"], variant=variant)
        dataset.add_subject(task="floc", conditions=["face", "object", "scrambled"], n_runs=1, variant=variant)
        dataset.add_run("sub-01_task-rest", events=None, variant=variant)
    write(dataset.raw("sub-01_task-rest"), "")
    write(dataset.raw("sub-01_task-view_run-1"), blocks([*CONDITIONS, "Fixation", "miss"]))
    config = working_draft(tmp_path)
    assert (config.input.task, config.input.baseline, config.input.start_time_s) == (["view"], ["Fixation"], "half TR")
    assert config.input.choices == {"space": "MNI152NLin2009cAsym", "res": "2"}
    assert config.pairs == {"face_body": ["face", "body"]}
    assert config.exclude.conditions == ["miss"]
    assert (config.localizer.task, list(config.rois)) == ("floc", ["FFA", "pLOC", "aLOC", "LOC"])


def test_subjects_who_differ(tmp_path):
    dataset = Dataset(tmp_path).add_subject().add_subject("02", conditions=[*CONDITIONS, "car", "face_car"])
    config = working_draft(dataset.add_subject("03", n_runs=1).root)
    assert (list(config.pairs), config.exclude.runs) == (["face_body"], ["sub-03_task-view"])


def test_names_stay_text(tmp_path):
    first, second = 'café "x" \\ #1', "a.b=[\x7f]"
    Dataset(tmp_path).add_subject(conditions=[first, second, f"{first}+{second}"])
    assert working_draft(tmp_path).pairs == {f"{first}+{second}": [first, second]}


def test_another_condition_column_and_no_confounds(tmp_path):
    dataset = Dataset(tmp_path)
    for run in (1, 2):
        stem = f"sub-01_task-view_run-{run}"
        dataset.add_run(stem, blocks(["stimulus"] * 3).assign(file=[f"{run}{n}.png" for n in "abc"], kind=list("xyz")))
        dataset.confounds(stem).unlink()
    config = working_draft(tmp_path)
    assert (config.input.condition_column, config.glm.confounds) == (["kind"], "none")


def test_spm_folders(tmp_path):
    for subject in ("S01", "S02"):
        write_spm(tmp_path / subject / "glm", [f"Sn({run}) {name}*bf(1)" for run in (1, 2) for name in CONDITIONS])
    config = working_draft(tmp_path)
    assert (config.input.spm, list(config.pairs)) == ("S{subject}/glm", ["face_body"])


def test_real_data(real_data):
    assert working_draft(real_data / "haxby").input.task == ["objectviewing"]
    assert working_draft(real_data / "kliger_yovel").input.table == "study1_roi_data_30_voxels.csv"


def test_a_folder_with_nothing_to_analyse(tmp_path):
    with pytest.raises(InputError, match="no preprocessed BOLD"):
        draft_config(tmp_path)
    with pytest.raises(InputError, match="FIR model"):
        draft_config(write_spm(tmp_path, ["Sn(1) a*bf(1)"], basis="Finite Impulse Response"))


def test_the_papers_design_is_recognised_from_its_names():
    design = paper_design()
    guessed = guess_design(design.conditions)
    assert (guessed.pairs, guessed.singles) == (design.pairs, design.singles)


@pytest.mark.parametrize(
    ("singles", "pairs"),
    [
        ("cat car cup", {"cat_car": "cat car", "cat_car_cup": "cat car cup"}),
        ("A_rough H_rough A_smooth", {"AH_rough": "A_rough H_rough"}),
        ("low_face low_body high_face", {"low_face+body": "low_face low_body"}),
        ("A_Quiet V_only_Quiet_InScanner AV_0_SNR", {"AV_Quiet": "A_Quiet V_only_Quiet_InScanner"}),
    ],
)
def test_pairs_that_their_names_make_plain(singles, pairs):
    assert guess_design([*singles.split(), *pairs]).pairs == {name: tuple(pairs[name].split()) for name in pairs}


def test_the_conditions_that_a_guessed_design_leaves_out_are_named(tmp_path):
    Dataset(tmp_path / "whole").add_subject(conditions=["A_quiet", "V_quiet", "AV_quiet", "rest"])
    assert "NOT analysed" not in draft_config(tmp_path / "whole")
    Dataset(tmp_path / "part").add_subject(conditions=["A_quiet", "V_quiet", "AV_quiet", "AV_noise", "rest"])
    assert "NOT analysed. Add any that are pairs here:\n# 'AV_noise'\n" in draft_config(tmp_path / "part")


def test_a_table_of_afni_images(tmp_path):
    write(tmp_path / "betas.tsv", "run\tcondition\tpath\n1\tface\tface+tlrc.HEAD\n1\tbody\tbody+tlrc.HEAD\n")
    assert tomllib.loads(draft_config(tmp_path))["input"] == {"images": "betas.tsv"}


def test_runs_that_are_named_as_tasks_are_merged(tmp_path):
    dataset = Dataset(tmp_path)
    for run, names in enumerate([CONDITIONS, CONDITIONS[::-1], ["word", "rest"]], 1):
        dataset.add_run(f"sub-01_task-SESS{run:02}", names)
    config = working_draft(tmp_path)
    assert (config.tasks, config.exclude.runs) == ({"SESS": ["SESS01", "SESS02"]}, [])


@pytest.mark.parametrize("runs", [[CONDITIONS], [["a", "b"], ["c", "d"]]])
def test_a_draft_never_excludes_everything(tmp_path, runs):
    for run, names in enumerate(runs, 1):
        Dataset(tmp_path).add_run(f"sub-01_task-view_run-{run}", names)
    assert "exclude" not in tomllib.loads(draft := draft_config(tmp_path))
    assert "CHECK: no subject has two conditions" in draft


def test_rest_under_a_code_is_found_where_the_rows_fill_the_run(tmp_path):
    for run, names in enumerate([["-1", *CONDITIONS, "-2"], ["-1", *CONDITIONS[::-1], "-2"]], 1):
        events = pd.DataFrame({"onset": range(0, 120, 24), "duration": 24, "trial_type": names})
        Dataset(tmp_path).add_run(f"sub-01_task-view_run-{run}", events)
    assert working_draft(tmp_path).input.baseline == ["-1", "-2"]


@pytest.mark.parametrize(
    "names", [["1", "2", "12"], ["face", "house"], ["cup_left", "cup_right"], ["run_1", "run_2", "run_12"]]
)
def test_no_pairs_are_made_up(names):
    assert guess_design(names).pairs == {}
