"""Which files belong to a run, and when its volumes were taken."""

import gzip
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import compute_regressor

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.bids.runs import BidsSubject
from mvpa_pairs.study.check import check_study
from mvpa_pairs.study.first_level import common_brain_mask, fit_runs
from mvpa_pairs.study.sources.run_choice import choose_runs
from mvpa_pairs.study.subjects import inspect_subject, list_subjects, plan_subject
from tests.io.bids_builder import AFFINE, CONDITIONS, SHAPE, SPACE, Dataset, blocks, write, write_image
from tests.study.planning import config_for, notes_of, plan_of

RUN = "sub-01_task-view_run-1"
SIDECAR = f"{SPACE}_desc-preproc_bold.json"


@pytest.fixture
def dataset(tmp_path):
    return Dataset(tmp_path).add_subject()


def frame_times(plan):
    return [run.design.matrix.index[:2].tolist() for run in plan.tasks[0].runs]


def test_subjects_who_differ_in_tr_start_time_and_mask_each_get_their_own(tmp_path):
    dataset = Dataset(tmp_path)
    amplitudes = np.array([1.0, 2.0, 3.0])
    subjects = {"01": (2.0, 1.0, 24), "02": (1.5, 0.0, 20), "03": (2.5, 1.45, 9)}
    for subject, (tr, start, n_voxels) in subjects.items():
        for run in range(2):
            events = blocks(np.roll(sorted(CONDITIONS), run))
            times = start + tr * np.arange(48)
            of_name = [
                events[events.trial_type == name].assign(trial_type=1).to_numpy().T for name in sorted(CONDITIONS)
            ]
            signal = np.hstack([compute_regressor(each, "spm", times)[0] for each in of_name]) @ amplitudes
            bold = 100 + signal - signal.mean() + np.random.default_rng(run).normal(0, 1e-4, (*SHAPE, 48))
            mask = (np.arange(24) < n_voxels).reshape(SHAPE)
            stem = f"sub-{subject}_task-view_run-{run}"
            dataset.add_run(stem, events, tr, {"StartTime": start}, bold=bold, mask=mask)

    def betas(subject, **keys):
        config = config_for(tmp_path, input=keys, glm={"noise_model": "ols"})
        runs = plan_subject(tmp_path, config, subject).tasks[0].runs
        return fit_runs(runs, common_brain_mask(runs), config.glm).patterns.values

    for subject, (*_, n_voxels) in subjects.items():
        np.testing.assert_allclose(betas(subject), np.broadcast_to(amplitudes[:, None], (2, 3, n_voxels)), rtol=0.01)
    assert np.abs(betas("03", start_time_s=0) / amplitudes[:, None] - 1).max() > 0.03


def test_sidecars_merge_from_the_top_down_with_the_raw_ones_underneath(dataset):
    write(dataset.root / "task-view_bold.json", {"RepetitionTime": 3, "StartTime": 0.25})
    write(dataset.root / "task-other_bold.json", {"StartTime": 9})
    write(dataset.raw("sub-01_task-view_run-02", "bold.json"), {"RepetitionTime": 2.5})
    for run in (1, 2):
        dataset.add_run(f"sub-01_task-view_run-{run}", [*CONDITIONS, *CONDITIONS], tr=1.0)
        dataset.derived(f"sub-01_task-view_run-{run}", SIDECAR).unlink()
    plan = plan_of(dataset)
    assert frame_times(plan) == [[0.25, 3.25], [0.25, 2.75], [0.25, 2.25]]


def test_the_nearest_events_win(dataset):
    for run in (1, 2):
        dataset.raw(f"sub-01_task-view_run-{run}").unlink()
    write(dataset.root / "task-view_events.tsv", blocks(["face", "body"]))
    write(dataset.root / "sub-01" / "sub-01_task-view_run-002_events.tsv", blocks(["face_body", "face"]))
    first = [events.condition.tolist() for events in plan_of(dataset).tasks[0].events]
    assert first == [["face", "body"], ["face_body", "face"], ["body", "face_body", "face"]]


def test_older_fmriprep_with_slice_timing_is_ambiguous(dataset):
    write(dataset.root / "task-view_bold.json", {"SliceTiming": [0, 1]})
    with pytest.raises(InputError, match="start_time_s = 1 "):
        plan_of(dataset)
    assert frame_times(plan_of(dataset, input={"start_time_s": 1}))[0] == [1, 3]
    write(dataset.derivatives / "task-view_bold.json", {"SliceTimingCorrected": False})
    assert frame_times(plan_of(dataset))[0] == [0, 2]


def test_discarded_volumes_shift_nothing(dataset):
    write(dataset.root / "task-view_bold.json", {"NumberOfVolumesDiscardedByUser": 4})
    plan = plan_of(dataset)
    assert (frame_times(plan)[0], plan.tasks[0].events[0].onset[0]) == ([0, 2], 10)


def test_runs_are_sessions_and_runs_sorted_as_numbers(tmp_path):
    dataset = Dataset(tmp_path)
    for name in ("ses-10_task-view", "ses-2_task-view_run-10", "ses-2_task-view_run-2", "ses-1_task-view_run-2"):
        dataset.add_run(f"sub-01_{name}")
    assert plan_of(dataset).tasks[0].run_labels == ["ses-1_run-2", "ses-2_run-2", "ses-2_run-10", "ses-10"]


@pytest.mark.parametrize(
    ("variant", "listing", "choice"),
    [
        ("space-T1w", "space: MNI152NLin2009cAsym, T1w", {"space": "T1w"}),
        ("", "space: MNI152NLin2009cAsym, none", {"space": "none"}),
        (f"{SPACE}_res-2", "res: 2, none", {"resolution": 2}),
        (f"echo-1_{SPACE}", "echo: 1, none", {"entities": {"echo": "01"}}),
    ],
)
def test_variants_are_listed_until_one_is_chosen(dataset, variant, listing, choice):
    dataset.add_subject(variant=variant)
    write(dataset.derivatives / "dataset_description.json", {"GeneratedBy": [{"Name": "SPM"}]})
    with pytest.raises(InputError, match=listing):
        plan_of(dataset)
    runs = plan_of(dataset, input=choice).tasks[0].runs
    stems = [f"sub-01_task-view_run-{run}_{variant}".rstrip("_") for run in (1, 2, 3)]
    assert [run.bold.name for run in runs] == [f"{stem}_desc-preproc_bold.nii.gz" for stem in stems]
    assert [run.brain_mask.name for run in runs] == [f"{stem}_desc-brain_mask.nii.gz" for stem in stems]


def test_copies_beside_a_run_are_not_more_runs(dataset):
    bold = dataset.derived(RUN)
    write(bold.with_suffix(""), gzip.decompress(bold.read_bytes()))
    for name in (f"s{bold.name}", f"._{bold.name}", bold.name.replace("preproc", "smoothed")):
        shutil.copy(bold, bold.with_name(name))
    assert [run.bold for run in plan_of(dataset).tasks[0].runs][:2] == [
        bold,
        dataset.derived(RUN.replace("n-1", "n-2")),
    ]


@pytest.mark.parametrize(
    ("other", "message"), [("task-view_run-01", "both run-"), ("task-view_run-4", "twice"), ("task-loc_run-1", "twice")]
)
def test_one_run_under_two_names(dataset, other, message):
    dataset.add_subject(task="loc", n_runs=1).add_run(f"sub-01_{other}", events=None if "01" in other else CONDITIONS)
    shutil.copy(dataset.derived(RUN), dataset.derived(f"sub-01_{other}"))
    with pytest.raises(InputError, match=message):
        plan_of(dataset, localizer={"task": "loc"})


def test_a_localizer_may_not_be_an_analysed_task(dataset):
    with pytest.raises(InputError, match="shares its runs"):
        plan_of(dataset, localizer={"task": "view"})


def test_the_first_generation_of_names(dataset):
    for path in list(dataset.derivatives.glob("sub-01/func/*")):
        name = path.name.replace(f"{SPACE}_desc-preproc_bold", f"bold_{SPACE}_preproc")
        name = name.replace(f"{SPACE}_desc-brain_mask", f"bold_{SPACE}_brainmask")
        path.rename(path.with_name(name.replace("desc-confounds_timeseries", "bold_confounds")))
    run = plan_of(dataset).tasks[0].runs[0]
    assert run.brain_mask.name == f"{RUN}_bold_{SPACE}_brainmask.nii.gz"
    assert "rot_z" in run.design.matrix


def test_labels_are_text(dataset):
    dataset.add_subject("1").add_subject("10").add_subject("a+b")
    config = config_for(dataset.root)
    assert list_subjects(dataset.root, config) == ["01", "1", "10", "a+b"]
    assert list_subjects(dataset.root, config, ["sub-1", "1"]) == ["1"]
    assert list_subjects(dataset.root, config_for(dataset.root, exclude={"subjects": "sub-1"})) == ["01", "10", "a+b"]
    for labels, settings in ((["001"], {}), (None, {"subjects": "2"}), (None, {"runs": "sub-2_run-1"})):
        with pytest.raises(InputError, match="There is no subject"):
            list_subjects(dataset.root, config_for(dataset.root, exclude=settings), labels)


def test_a_task_that_a_subject_lacks_is_a_note_and_one_that_all_lack_an_error(dataset):
    dataset.add_subject("02").add_subject("02", task="action")
    config = config_for(dataset.root, ["view", "action"])
    assert list_subjects(dataset.root, config, ["01"]) == ["01"]
    plan = plan_subject(dataset.root, config, "01")
    assert ([task.task for task in plan.tasks], [note.task for note in plan.notes]) == (["view"], ["action"])
    with pytest.raises(InputError, match="Did you mean 'action'"):
        list_subjects(dataset.root, config_for(dataset.root, ["view", "acton"]), ["01"])


def test_subjects_in_different_spaces(dataset):
    dataset.add_subject("02", variant="space-T1w")
    with pytest.raises(InputError, match="preprocessed differently"):
        list_subjects(dataset.root, config_for(dataset.root))


def test_the_derivatives_are_those_with_bold(dataset):
    write(dataset.root / "derivatives" / "freesurfer" / "sub-01" / "mri" / "T1.mgz", "")
    write_image(dataset.raw(RUN, "bold.nii.gz"), np.ones(SHAPE))
    assert len(plan_of(dataset).tasks[0].runs) == 3
    Dataset(dataset.root, "derivatives/old/fmriprep").add_subject(n_runs=2)
    with pytest.raises(InputError, match="derivatives/fmriprep, derivatives/old/fmriprep"):
        plan_of(dataset)
    plan = plan_of(dataset, input={"derivatives": "derivatives/old"})
    assert len(plan.tasks[0].runs) == 2
    assert "no preprocessed BOLD of the chosen kind: run-3" in notes_of(plan)


def test_one_subject_opens_nothing_of_the_others(dataset, monkeypatch):
    dataset.add_subject("02")
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(str(path)) or listdir(path))
    assert check_study(dataset.root, config_for(dataset.root), ["01"]).problems == []
    assert {folder for path in listed for folder in ("sub-01", "sub-02") if folder in path} == {"sub-01"}


def test_the_plans_files_are_everything_that_bears_on_the_betas(dataset):
    dataset.add_subject("02").add_subject(task="loc", n_runs=1)
    top = write(dataset.root / "task-view_bold.json", {})
    found = plan_of(dataset, localizer={"task": "loc"}).files
    assert set(found) == {top, dataset.derivatives / "dataset_description.json", *dataset.root.rglob("sub-01_task-*")}


def test_all_problems_are_listed_at_once(dataset):
    dataset.add_subject(n_runs=6).add_subject("02")
    stem = "sub-01_task-view_run-{}".format
    dataset.derived(RUN).unlink()
    dataset.derived(RUN).symlink_to("../.git/annex/objects/key")
    write(dataset.raw(RUN), "onset\tduration\n1\t1\n")
    write(dataset.raw(stem(2)), blocks(CONDITIONS).eval("onset = onset * 1000"))
    write(dataset.derived(stem(3), SIDECAR), {"RepetitionTime": 2000})
    write(dataset.confounds(stem(4)), pd.read_csv(dataset.confounds(stem(4)), sep="\t")[1:])
    write_image(
        dataset.derived(stem(5), f"{SPACE}_desc-brain_mask.nii.gz"), np.ones(SHAPE), AFFINE + 99 * np.eye(4, k=3)
    )
    write(dataset.derived(stem(6), SIDECAR), '{"RepetitionTime": 2,}')
    dataset.raw("sub-02_task-view_run-1").unlink()
    causes = ["datalad get", "no column 'trial_type'", "RepetitionTime is 2000", "59 rows"]
    causes += ["field of view", "not valid JSON", "in milliseconds?", "No events file"]
    problems = check_study(dataset.root, config_for(dataset.root)).problems
    assert len(problems) == len(causes)
    for cause, problem in zip(causes, problems, strict=True):
        assert cause in problem
        assert problem.startswith(str(dataset.root))
        assert "\n  Fix: " in problem


def test_too_many_runs_are_refused_before_any_is_opened(dataset):
    for run in range(4, 502):
        dataset.derived(f"sub-01_task-view_run-{run}").touch()
    with pytest.raises(InputError, match=r"^[^\n]*501 runs is over the limit of 500 runs\.\n  Fix[^\n]*$"):
        plan_of(dataset)


def test_real_layout(real_data, tmp_path):
    task, layout = "balloonanalogrisktask", real_data / "layouts" / "ds000001-fmriprep"
    events = [write(Dataset(tmp_path).raw(f"sub-10_task-{task}_run-0{run}"), blocks(CONDITIONS)) for run in (1, 2, 3)]
    config = config_for(tmp_path, task, {"derivatives": str(layout)})
    endings = ["desc-preproc_bold.nii.gz", "desc-preproc_bold.json", "desc-brain_mask.nii.gz"]
    endings = ["desc-confounds_timeseries.tsv", *(f"{SPACE}_res-2_{ending}" for ending in endings)]
    derived = [layout / f"sub-10/func/sub-10_task-{task}_run-{run}_{end}" for run in (1, 2, 3) for end in endings]
    assert {*events, *derived[1::4], *derived[2::4]} <= set(inspect_subject(tmp_path, config, "10").files)
    runs = choose_runs(BidsSubject(tmp_path, "10", str(layout)), config)[task]
    assert [path for run in runs for path in (run.confounds, run.bold.path, *run.sidecars, run.brain_mask)] == derived
    problems = check_study(tmp_path, config).problems
    assert len(problems) == 1
    assert all(path.name in problems[0] for path in derived[1::4])
    assert all("is empty" in problem for problem in problems)
    assert "No events file" in "".join(check_study(layout, config_for(layout, task)).problems)
