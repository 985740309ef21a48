"""Which runs, conditions and voxels belong together."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.study.loading import parse_config
from mvpa_pairs.study.subjects import plan_subject
from tests.io.bids_builder import SHAPE, SPACE, Dataset, blocks, write, write_image
from tests.io.spm_builder import beta, write_spm
from tests.study.planning import PAIRS, config_for, notes_of, plan_of
from tests.study.planted import ORDER, PLANTED, add_planted, add_planted_runs, assert_planted

MERGED = {"tasks": {"view": ["singles", "pairs"]}, "pairs": PAIRS}
SHOWN = {"singles": ["face", "body"], "pairs": ["face_body"]}


@pytest.fixture
def dataset(tmp_path):
    return Dataset(tmp_path)


def drafted(folder, subject="01"):
    config = parse_config(tomllib.loads(mp.draft_config(folder)), folder)
    assert mp.check_study(folder, config).problems == []
    return plan_subject(folder, config, subject)


def problems(folder, *keys, labels=None, **sections):
    return "\n".join(mp.check_study(folder, config_for(folder, *keys, **sections), labels).problems)


def test_singles_and_pairs_in_two_tasks(dataset):
    for task, names in SHOWN.items():
        for run in (1, 2, 3):
            add_planted(dataset, f"sub-01_task-{task}_run-{run}", np.resize(np.roll(names, run), 5))
    assert 'both = ["singles", "pairs"] under [tasks]' in problems(dataset.root, list(SHOWN), pairs=PAIRS)
    assert_planted(plan_of(dataset, **MERGED), 6)
    assert_planted(drafted(dataset.root), 6)
    plan = plan_of(dataset, exclude={"runs": "task-pairs_run-1"}, **MERGED)
    assert plan.tasks[0].run_labels[:3] == ["task-pairs_run-2", "task-pairs_run-3", "task-singles_run-1"]
    assert_planted(plan_of(dataset, exclude={"runs": "task-view_run-3"}, **MERGED), 4)


def test_merged_tasks_keep_their_own_files_in_the_results(dataset, tmp_path):
    for task, names in SHOWN.items():
        for run in (1, 2):
            add_planted(dataset, f"sub-01_task-{task}_run-{run}", np.resize(np.roll(names, run), 5))
    config = config_for(tmp_path, searchlight={"rois": []}, decoding={"splits": 2}, **MERGED)
    assert not mp.run_study(tmp_path, tmp_path / "out", config, "participant", n_jobs=1).failures
    responses = pd.read_csv(tmp_path / "out/sub-01/tables/responses.tsv", sep="\t").set_index("condition").beta
    assert responses.to_dict() == pytest.approx(PLANTED, rel=0.03)
    saved = [path.name for path in (tmp_path / "out").rglob("*_betas.nii.gz")]
    assert [name.count("task-") for name in saved] == [1] * 4


def test_spm_models_of_two_tasks(tmp_path):
    for task, names in SHOWN.items():
        write_spm(tmp_path / task, [f"Sn({run}) {name}*bf(1)" for run in (1, 2) for name in names])
    assert "[tasks]" in problems(tmp_path, list(SHOWN), {"spm": "{task}"}, pairs=PAIRS)
    patterns, _ = plan_subject(tmp_path, config_for(tmp_path, "view", {"spm": "{task}"}, **MERGED), "1").tasks[0].read()
    expected = [beta(1), beta(2), beta(2), beta(1), beta(4), beta(3)]
    np.testing.assert_allclose(patterns.values[patterns.shown], expected, rtol=1e-6)


@pytest.mark.parametrize("runs", [[1], [1, 2]])
@pytest.mark.parametrize("key", ["images", "table"])
def test_tables_of_two_tasks_are_matched_voxel_by_voxel(tmp_path, key, runs):
    rng, rows = np.random.default_rng(0), []
    truth = {name: rng.normal(size=24) for name in PLANTED}
    for task, run, name in ((each, run, name) for each in SHOWN for run in runs for name in SHOWN[each]):
        values = truth[name] + 1e-4 * run
        if key == "images":
            rows.append({"task": task, "run": run, "condition": name, "path": f"{name}{run}.nii"})
            write_image(tmp_path / rows[-1]["path"], values.reshape(SHAPE))
        else:
            # The singles have a voxel that the pairs lack, and it sorts first.
            cells = [(f"v{voxel:02}", values[voxel]) for voxel in rng.permutation(24)] + [("a", 1)] * (task != "pairs")
            rows += [{"task": task, "run": run, "condition": name, "voxel": v, "value": x} for v, x in cells]
    write(tmp_path / "betas.tsv", pd.DataFrame(rows))
    for plan in (
        plan_subject(tmp_path, config_for(tmp_path, "view", {key: "betas.tsv"}, **MERGED), "1"),
        drafted(tmp_path, "1"),
    ):
        patterns = plan.tasks[0].read()[0] if key == "images" else plan.tasks[0].by_roi["all"]
        assert patterns.n_runs == (4 if len(runs) > 1 else 1)
        np.testing.assert_allclose(patterns.mean_over_runs(), list(truth.values()), atol=1e-3)


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"tasks": {"veiw": ["a", "b"]}}, "task does not name"),
        ({"tasks": {"view": ["a", "b"]}, "localizer": {"task": "b"}}, "used twice"),
    ],
)
def test_mistakes_in_tasks(tmp_path, sections, cause):
    with pytest.raises(mp.InputError, match=cause):
        config_for(tmp_path, **sections)


@pytest.mark.parametrize("name", ["acq-{}_run-1", "ce-{}_run-1", "run-1_chunk-{}"])
def test_scans_that_only_another_entity_tells_apart_are_all_runs(dataset, name):
    for label in (1, 2, 3):
        add_planted(dataset, f"sub-01_task-view_{name.format(label)}", np.roll(ORDER, label))
    assert_planted(drafted(dataset.root), 3)
    plan = plan_of(dataset, exclude={"runs": f"sub-01_{name.format(2)}"})
    assert plan.tasks[0].run_labels == [name.format(1), name.format(3)]
    entity = name.split("-{")[0].split("_")[-1]
    (problem,) = mp.check_study(dataset.root, config_for(dataset.root, input={"entities": {entity: 1}})).problems
    assert "only one usable run" in problem


def test_an_acq_that_tells_nothing_apart_stays_out_of_the_labels_and_a_choice_names_what_it_drops(dataset):
    for stem in ("acq-AP_run-1", "acq-PA_run-2", "acq-AP_run-3"):
        add_planted(dataset, f"sub-01_task-view_{stem}")
    assert plan_of(dataset).tasks[0].run_labels == ["run-1", "run-2", "run-3"]
    assert "chosen kind: run-2" in notes_of(plan_of(dataset, input={"entities": {"acq": "AP"}}))


@pytest.mark.parametrize(("name", "entity"), [("acq-{1}_run-{0}", "acq"), ("run-{0}_chunk-{1}", "chunk")])
def test_images_that_share_a_runs_events_are_one_scan(dataset, name, entity):
    for run in (1, 2):
        write(dataset.raw(f"sub-01_task-view_run-{run}"), blocks(ORDER))
        for label in (1, 2):
            add_planted(dataset, f"sub-01_task-view_{name.format(run, label)}", log=lambda events: None)
    assert f'entities.{entity} = "1"' in problems(dataset.root)
    assert_planted(plan_of(dataset, input={"entities": {entity: 1}}), 2)


def test_runs_in_their_own_space_are_never_used(dataset):
    for variant in ("echo-1", "echo-2", ""):
        add_planted_runs(dataset, variant=variant)
    with pytest.raises(mp.InputError, match=r"(?s)not aligned across runs.*--output-spaces"):
        mp.draft_config(dataset.root)
    add_planted_runs(dataset, variant="space-T1w")
    assert drafted(dataset.root).space == "T1w"
    assert 'write space = "T1w"' in problems(dataset.root, "view", {"space": "none", "entities": {"echo": 1}})


def test_the_draft_takes_the_space_that_every_run_has(dataset):
    add_planted_runs(add_planted_runs(dataset, variant="space-T1w"), [1, 2], variant=SPACE)
    assert_planted(drafted(dataset.root), 3)


@pytest.mark.parametrize("spelling", ["{}", "{}.0"])
def test_codes_saved_as_floats_are_the_same_codes(dataset, spelling):
    codes = {name: number for number, name in enumerate(PLANTED, 1)}
    for runs, kind in (([1], int), ([2, 3], float)):
        add_planted_runs(
            dataset, runs, log=lambda log, kind=kind: log.assign(trial_type=log.trial_type.map(codes).astype(kind))
        )
    assert_planted(drafted(dataset.root), 3, dict(zip("123", PLANTED.values(), strict=True)))
    assert_planted(plan_of(dataset, conditions={name: spelling.format(code) for name, code in codes.items()}), 3)


def test_codes_saved_as_floats_in_a_table(tmp_path):
    rows = [
        f"{run},{code}{'.0' * (run - 1)},{v},{run}{code}.{v}\n" for run in (1, 2) for code in (1, 2) for v in (1, 2)
    ]
    patterns = mp.load_voxel_table(write(tmp_path / "v.csv", "run,condition,voxel,value\n" + "".join(rows)))["all"]
    assert patterns.conditions == ["1", "2"]
    assert patterns.values[:, :, 0].tolist() == [[11.1, 12.1], [21.1, 22.1]]


def test_a_code_that_lost_its_leading_zero_needs_a_decision(dataset):
    dataset.add_subject(conditions=["01", "02", "10"], n_runs=4).add_subject(conditions=["1", "2", "10"], n_runs=2)
    assert "may or may not be the same condition" in problems(dataset.root)


def voxel_table(folder, **more):
    values = np.random.default_rng(0).normal(size=(2, 3, 8, 3))
    rows = [
        {
            "subject": subject,
            "run": run + 1,
            "voxel": voxel,
            **dict(zip(PLANTED, values[place, run, voxel], strict=True)),
        }
        for place, subject in enumerate(["P_01", "P_02"])
        for run in range(3)
        for voxel in range(8)
    ]
    write(folder / "voxels.tsv", pd.DataFrame(rows).assign(**more))
    return values.swapaxes(2, 3)


def test_a_table_with_an_index_and_coordinates_beside_one_of_behaviour(tmp_path):
    values = voxel_table(tmp_path, x=lambda t: 2.5 * t.voxel, y=lambda t: t.voxel % 2, z=-1.5)
    write(tmp_path / "behaviour.csv", "subject,rt,accuracy\n1,0.51,0.93\n2,0.62,0.87\n")
    np.testing.assert_allclose(drafted(tmp_path, "P_02").tasks[0].by_roi["all"].values, values[1])
    voxel_table(tmp_path, half=lambda t: t.voxel % 2)
    with pytest.raises(mp.InputError, match=r"voxels\.tsv: It is not clear what column 'half' means"):
        mp.draft_config(tmp_path)


def test_a_run_of_a_subject_with_an_underscore_is_excluded(tmp_path):
    values = voxel_table(tmp_path)
    config = config_for(tmp_path, None, {"table": "voxels.tsv"}, exclude={"runs": "sub-P_01_run-2"})
    assert mp.check_study(tmp_path, config).problems == []
    for subject, expected in {"P_01": values[0, [0, 2]], "P_02": values[1]}.items():
        np.testing.assert_allclose(plan_subject(tmp_path, config, subject).tasks[0].by_roi["all"].values, expected)


def test_a_beta_for_fixation_must_be_given_its_role(tmp_path):
    values = voxel_table(tmp_path, Fixation=lambda t: 0.5 + t.run / 10 + t.voxel / 7)
    assert 'baseline = ["Fixation"]' in problems(tmp_path, None, {"table": "voxels.tsv"}, pairs=PAIRS)
    level = 0.5 + np.arange(1, 4)[:, None, None] / 10 + np.arange(8) / 7
    np.testing.assert_allclose(drafted(tmp_path, "P_01").tasks[0].by_roi["all"].values, values[0] - level)


@pytest.mark.parametrize(
    ("mistake", "for_another_subject"),
    [
        ({"exclude": {"runs": "task-veiw_run-2"}}, {"exclude": {"runs": "run-4"}}),
        ({"exclude": {"conditions": "ctach"}}, {"exclude": {"conditions": "catch2"}}),
        ({"conditions": {"all": ["face", "bdoy"]}}, {"conditions": {"all": ["face", "catch2"]}}),
        ({"input": {"baseline": ["catch", "bdoy"]}}, {"input": {"baseline": ["face", "catch2"]}}),
    ],
)
def test_a_name_that_fits_nobody_is_a_mistake(dataset, mistake, for_another_subject):
    dataset.add_subject(conditions=[*PLANTED, "catch"]).add_subject(
        "02", n_runs=4, conditions=[*PLANTED, "catch", "catch2"]
    )
    assert "Correct " in problems(dataset.root, labels=["01"], **mistake)
    assert problems(dataset.root, labels=["01"], **for_another_subject) == ""


def test_one_misspelt_confound_is_one_problem(dataset):
    dataset.add_subject().add_subject("02")
    write(
        dataset.confounds("sub-02_task-view_run-3"),
        pd.read_csv(dataset.confounds("sub-02_task-view_run-2"), sep="\t").assign(csf=1),
    )
    (problem,) = mp.check_study(dataset.root, config_for(dataset.root, glm={"confounds": ["trans_xx"]})).problems
    assert "The same in 5 more: sub-01_task-view_run-2" in problem


def test_a_rerun_notices_such_an_exclusion_and_a_run_refuses_a_misspelt_one(tmp_path):
    voxel_table(tmp_path)

    def runs_used(*runs):
        config = config_for(
            tmp_path, None, {"table": "voxels.tsv"}, exclude={"runs": list(runs)}, decoding={"splits": 2}
        )
        mp.run_study(tmp_path, tmp_path / "out", config, n_jobs=1, report=False)
        return mp.load_results(tmp_path / "out").tables["run_conditions"].groupby("subject").run.nunique().tolist()

    assert (runs_used(), runs_used("sub-P_01_run-2")) == ([3, 3], [2, 3])
    with pytest.raises(mp.InputError, match="matches no run"):
        runs_used("run-22")


def test_a_runs_denoised_copy_does_not_stand_in_for_it(dataset):
    bold = add_planted_runs(dataset).derived("sub-01_task-view_run-2")
    bold.rename(bold.with_name(bold.name.replace("preproc", "smoothAROMAnonaggr")))
    assert "run-2" in problems(dataset.root)
    assert "processed differently" in problems(dataset.root)


def test_runs_of_a_table_that_add_nothing_are_named(tmp_path):
    rows = [(run, name, v, np.sin(run * v + len(name))) for run in (1, 2) for name in PLANTED for v in range(4)]
    rows += [(run, name, v, value) for run, name, value in ((3, "face", np.nan), (4, "cue", 1.5)) for v in range(4)]
    write(tmp_path / "v.tsv", pd.DataFrame(rows, columns=["run", "condition", "voxel", "value"]))
    plan = plan_subject(tmp_path, config_for(tmp_path, None, {"table": "v.tsv"}, pairs=PAIRS), "1")
    assert plan.tasks[0].run_labels == ["run-1", "run-2"]
    assert "run-3: Left out" in notes_of(plan)
    assert "analysed condition: run-4" in notes_of(plan)
