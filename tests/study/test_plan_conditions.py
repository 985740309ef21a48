"""Naming, merging and leaving out conditions and runs; ratings and fixations."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.bids.confounds import MOTION
from mvpa_pairs.study.check import check_study
from mvpa_pairs.study.subjects import list_subjects
from tests.io.bids_builder import CONDITIONS, N_VOLUMES, Dataset, blocks, write
from tests.study.planning import PAIRS, config_for, notes_of, plan_of

RUN = "sub-01_task-view_run-1"


@pytest.fixture
def dataset(tmp_path):
    return Dataset(tmp_path).add_subject()


def test_other_events_are_modelled_and_the_baseline_is_not(tmp_path):
    dataset = Dataset(tmp_path).add_subject(conditions=[*CONDITIONS, "cue", "rest"])
    plan = plan_of(dataset, input={"baseline": "rest"}, pairs=PAIRS)
    (task,) = plan.tasks
    assert task.conditions == ["body", "face", "face_body"]
    assert task.runs[0].design.conditions == ["body", "cue", "face", "face_body"]
    assert "rest" in task.events[0].condition.tolist()
    assert "not analysed: 'cue'" in notes_of(plan)
    assert plan_of(dataset, input={"baseline": "rest"}, exclude={"conditions": "face"}).tasks[0].conditions == [
        "body",
        "cue",
        "face_body",
    ]
    with pytest.raises(InputError, match="Did you mean 'rest'"):
        plan_of(dataset, input={"baseline": "rset"}, pairs=PAIRS)


def test_subjects_with_different_stimuli_get_the_same_model(dataset):
    dataset.add_subject("02", conditions=["Anna", "torso", "face_body"])
    names = {"face": ["Anna", "Ben"], "body": "torso"}
    first, second = (plan_of(dataset, subject, conditions=names, pairs=PAIRS).tasks[0] for subject in ("01", "02"))
    pd.testing.assert_frame_equal(*(task.runs[1].design.matrix[task.conditions] for task in (first, second)))
    with pytest.raises(InputError, match="renames 'Anna' to both"):
        plan_of(dataset, conditions={"face": "Anna", "body": "Anna"})


def test_merged_conditions_share_a_regressor_and_a_repeated_event_counts_once(dataset):
    apart = plan_of(dataset).tasks[0].runs[0].design.matrix
    write(dataset.raw(RUN), pd.concat([blocks(CONDITIONS), blocks(["body"])]))
    plan = plan_of(dataset, conditions={"single": ["face", "body"]})
    np.testing.assert_allclose(plan.tasks[0].runs[0].design.matrix.single, apart.face + apart.body, atol=1e-9)
    assert "run-1 (1 in all): Rows that repeat an event" in notes_of(plan)


def test_conditions_from_two_columns_with_a_localizer_of_its_own(dataset):
    for run in (1, 2, 3):
        events = blocks(["stimulus"] * 3).assign(object=["cup", "saw", None], place=["up", "down", None])
        write(dataset.raw(f"sub-01_task-view_run-{run}"), events)
    dataset.add_subject(task="loc", n_runs=1)
    localizer = {"task": "loc", "condition_column": "trial_type"}
    plan = plan_of(dataset, input={"condition_column": ["object", "place"]}, localizer=localizer)
    assert plan.tasks[0].conditions == ["cup_up", "saw_down"]
    assert plan.localizer_runs[0].design.conditions == sorted(CONDITIONS)
    assert "run-1, run-2, run-3 (3 in all): Rows with no condition" in notes_of(plan)


def test_singles_and_pairs_in_separate_runs(tmp_path):
    dataset = Dataset(tmp_path)
    for run, conditions in enumerate([["face", "body"], ["face_body"], ["body", "face"], ["face_body"], ["cue"]]):
        dataset.add_run(f"sub-01_task-view_run-{run}", conditions)
    (task,) = plan_of(dataset, pairs=PAIRS).tasks
    assert task.shown.to_numpy().tolist() == [[True, True, False], [False, False, True]] * 2
    assert len(task.runs) == len(task.events) == len(task.quality) == 4


def test_a_rare_condition_names_its_lookalike_and_a_line_that_works(dataset):
    write(dataset.raw(RUN), blocks(['fa"ce', "body", "face_body"]))
    with pytest.raises(InputError, match=r"is only in run-1\. Did you mean 'face'") as error:
        plan_of(dataset)
    exclude = tomllib.loads(str(error.value).split("[exclude] ")[1])
    assert plan_of(dataset, exclude=exclude).tasks[0].shown.face.tolist() == [False, True, True]
    with pytest.raises(InputError, match=r"'facebody' is in no run\. Did you mean 'face_body'"):
        plan_of(dataset, pairs={"facebody": ["face", "body"]})


@pytest.mark.parametrize(("slip", "pairs"), [("Face", PAIRS), ("face.", PAIRS), ("ｆａｃｅ", PAIRS), ("FACE", {})])
def test_a_slip_in_a_name_does_not_drop_events_in_silence(dataset, slip, pairs):
    for run in (1, 2):
        write(dataset.raw(f"sub-01_task-view_run-{run}"), blocks([slip, *CONDITIONS]))
    with pytest.raises(InputError, match="may or may not be the same condition"):
        plan_of(dataset, pairs=pairs)
    assert plan_of(dataset, pairs=pairs, conditions={"face": slip}).counts["view"].face.tolist() == [2, 2, 1]


def test_a_task_may_lack_conditions_that_another_has(dataset):
    dataset.add_subject(task="action", conditions=["face", "body"])
    plan = plan_of(dataset, task=["action", "view"], pairs=PAIRS)
    assert [task.conditions for task in plan.tasks] == [["body", "face"], ["body", "face", "face_body"]]


def test_a_block_that_the_scan_did_not_see_is_not_shown(dataset):
    write(dataset.raw(RUN), blocks(CONDITIONS).assign(onset=[10, 30, 119]))
    assert plan_of(dataset).tasks[0].shown.face_body.tolist() == [False, True, True]


def test_too_many_conditions(dataset):
    write(dataset.raw(RUN), pd.DataFrame({"onset": np.arange(1001) / 10, "duration": 0, "trial_type": range(1001)}))
    with pytest.raises(InputError, match="over the limit of 1,000 conditions"):
        plan_of(dataset)


def test_runs_are_left_out_by_their_entities_and_not_read(dataset):
    dataset.add_subject("02")
    write(dataset.raw(RUN), "broken")
    exclude = {"runs": ["sub-01_run-01"]}
    assert plan_of(dataset, exclude=exclude).tasks[0].run_labels == ["run-2", "run-3"]
    assert plan_of(dataset, "02", exclude=exclude).tasks[0].run_labels == ["run-1", "run-2", "run-3"]
    assert plan_of(dataset, "02", exclude={"runs": "task-view"}).tasks == []
    with pytest.raises(InputError, match="'sub-02_run-4', which matches no run"):
        plan_of(dataset, "02", exclude={"runs": "sub-02_run-4"})
    with pytest.raises(InputError, match="only one usable run"):
        plan_of(dataset, exclude={"runs": ["run-1", "run-2"]})


@pytest.mark.parametrize(
    ("limit", "kept"), [({"max_fd_mm": 2.9}, 2), ({"max_fd_mm": 3.1}, 3), ({"max_mean_fd_mm": 0.5}, 2)]
)
def test_the_motion_limit(dataset, limit, kept):
    motion = pd.DataFrame(0.0, range(N_VOLUMES), MOTION).assign(non_steady_state_outlier00=np.arange(N_VOLUMES) == 0)
    motion.loc[0, "trans_x"] = 50
    motion.loc[1::2, ["trans_y", "rot_x"]] = [2, 0.02]
    write(dataset.confounds(RUN), motion.astype(float))
    plan = plan_of(dataset, exclude=limit)
    assert len(plan.tasks[0].runs) == kept
    if kept == 3:
        assert plan.tasks[0].quality.iloc[0, :5].tolist() == ["run-1", N_VOLUMES, 1, 3, 3]
    else:
        assert "run-1 was left out for motion: 3 mm" in notes_of(plan)


def test_without_confounds(dataset):
    dataset.confounds(RUN).unlink()
    assert "rot_x" not in plan_of(dataset, glm={"confounds": "none"}).tasks[0].runs[1].design.matrix
    with pytest.raises(InputError, match="no confounds table"):
        plan_of(dataset)
    with pytest.raises(InputError, match="max_fd_mm needs"):
        plan_of(dataset, glm={"confounds": "none"}, exclude={"max_fd_mm": 1})


def test_check_counts_events_and_points_out_repeated_orders(dataset):
    assert check_study(dataset.root, config_for(dataset.root)).notes == []
    dataset.add_run("sub-01_task-view_run-4", ["face", "face", "body", "face_body"])
    result = check_study(dataset.root, config_for(dataset.root))
    assert result.tables["01", "view"].loc["run-4"].to_dict() == {"body": 1, "face": 2, "face_body": 1}
    (note,) = result.notes
    assert note.startswith("sub-01, task view: The conditions come in the same order in run-1, run-4.")


def test_ratings_and_fixations(dataset):
    write(dataset.raw(RUN), blocks(CONDITIONS).assign(Rating=[None, 1, 3]))
    gaze = pd.DataFrame({"run": ["01", "01", "3"], "onset": [1, 2, 3], "duration": 0.3, "y": [0.5, None, -1]})
    write(dataset.root / "gaze" / "sub-01.tsv", gaze)
    keys = {"rating_column": "rating", "fixations": "gaze/sub-{subject}.tsv"}
    (task,) = plan_of(dataset, input=keys).tasks
    np.testing.assert_array_equal(task.events[0].rating, [np.nan, 1, 3])
    assert [None if run is None else run.y.tolist() for run in task.fixations] == [[0.5], None, [-1]]
    for broken, message in ((gaze.assign(duration=300), "milliseconds"), (gaze.drop(columns="run"), "same session")):
        write(dataset.root / "gaze" / "sub-01.tsv", broken)
        with pytest.raises(InputError, match=message):
            plan_of(dataset, input=keys)
    with pytest.raises(InputError, match="nothing of that name"):
        list_subjects(dataset.root, config_for(dataset.root, input={"fixations": "eyes/{subject}.tsv"}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": None}, "Name the task"),
        ({"input": {"spm": "a", "table": "b"}}, "only one of spm and table"),
        ({"input": {"spm": "sub-{sub}"}}, "but not {sub}"),
        ({"input": {"entities": {"ses": "1"}}}, "'ses' is not one of"),
        ({"input": {"columns": {"run": "block"}}}, "use condition_column"),
        ({"exclude": {"runs": "3"}}, "as in a file name"),
        ({"exclude": {"runs": "sub-01_run-1_run-2"}}, "one entry for each"),
    ],
)
def test_keys_that_do_not_fit(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        config_for(tmp_path, **settings)
