"""[input] sessions, for every kind of input. Pairs are averages before training and sums after it."""

import re

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.report.methods import write_methods
from mvpa_pairs.report.results_text import results_texts
from mvpa_pairs.sessions import in_session, task_and_session
from tests.io.bids_builder import CONDITIONS, N_VOLUMES, SHAPE, Dataset, blocks, write, write_image
from tests.io.spm_builder import write_spm
from tests.study.planning import PAIRS

GAINS = {"pre": 1, "post": 2, "pilot": 3}
SESSIONS = ["pre", "post"]
N_RUNS = 3


def betas(subject, session, run):
    """[condition, voxel]"""
    singles = np.random.default_rng(subject).uniform(1, 3, (2, np.prod(SHAPE)))
    noise = np.random.default_rng([subject, GAINS[session], run]).normal(0, 0.02, (3, singles.shape[1]))
    return np.vstack([singles, GAINS[session] * singles.mean(axis=0)]) + noise


def voxel_table(subjects=(1,), sessions=GAINS):
    runs = {
        (subject, session, "LOC", run): pd.DataFrame(betas(subject, session, run).T, columns=CONDITIONS)
        for subject in subjects
        for session in sessions
        for run in range(N_RUNS)
    }
    return pd.concat(runs, names=["subject", "session", "roi", "run", "voxel"]).reset_index()


def as_table(folder):
    write(folder / "voxels.tsv", voxel_table())
    return {"table": "voxels.tsv"}


def as_a_table_each(folder):
    for session, rows in voxel_table().groupby("session"):
        write(folder / f"{session}.tsv", rows.drop(columns="session"))
    return {"table": "{session}.tsv"}


def as_spm(folder):
    names = [f"Sn({run + 1}) {name}*bf(1)" for run in range(N_RUNS) for name in CONDITIONS]
    for session in GAINS:
        model = write_spm(folder / "sub-1" / f"ses-{session}", names)
        for number, values in enumerate(np.vstack([betas(1, session, run) for run in range(N_RUNS)]), 1):
            write_image(model / f"beta_{number:04}.nii", values.reshape(SHAPE))
    return {"spm": "sub-{subject}/ses-{session}"}


def as_images(folder):
    rows = []
    for session in GAINS:
        for run in range(N_RUNS):
            for name, values in zip(CONDITIONS, betas(1, session, run), strict=True):
                path = write_image(folder / f"{session}{run}{name}.nii", values.reshape(SHAPE))
                rows.append((1, f"ses-{session}", run, name, path.name))
    write(folder / "images.tsv", pd.DataFrame(rows, columns=["subject", "session", "run", "condition", "path"]))
    return {"images": "images.tsv"}


def as_bold(folder):
    from nilearn.glm.first_level import compute_regressor

    dataset = Dataset(folder)
    for session in GAINS:
        for run in range(N_RUNS):
            events = blocks(np.roll(CONDITIONS, run).tolist())
            onsets = events.set_index("trial_type").onset
            regressors = [
                compute_regressor([[onsets[name]], [12], [1]], "spm", 2.0 * np.arange(N_VOLUMES))[0]
                for name in CONDITIONS
            ]
            bold = 100 + (np.hstack(regressors) @ betas(1, session, run)).T.reshape(*SHAPE, N_VOLUMES)
            bold += np.random.default_rng(run).normal(0, 0.01, bold.shape)
            dataset.add_run(f"sub-1_ses-{session}_task-view_run-{run + 1}", events, bold=bold)
    return {"task": "view"}


def config_of(source, sessions=SESSIONS, **sections):
    return {"input": source | {"sessions": sessions}, "pairs": PAIRS, "decoding": {"splits": 2}, **sections}


def methods_of(results):
    write_methods(results, path := results.folder.parent / "methods.md")
    return path.read_text(encoding="utf-8")


def analysed(folder, config):
    assert not mp.run_study(folder, folder / "out", config, n_jobs=1, report=False).failures
    return mp.load_results(folder / "out")


@pytest.mark.parametrize("write_input", [as_bold, as_spm, as_images, as_table, as_a_table_each])
def test_each_named_session_is_analysed_on_its_own(tmp_path, write_input):
    source = write_input(tmp_path)
    results = analysed(tmp_path, config_of(source, searchlight={"rois": []}))
    gains, task = results.tables["part_weights"].groupby("session").weight.sum(), source.get("task", "main")
    assert gains.to_dict() == pytest.approx({"pre": 1, "post": 2}, abs=0.05)
    assert results.tables["rois"].session.tolist() == SESSIONS
    assert set(results.tables["runs"].task) == {task}
    assert all(("session" in table) == ("task" in table) for table in results.tables.values())
    saved = results.tables["files"].query("session != ''")
    assert all(f"_ses-{row.session}_task-{task}_" in row.path for row in saved.itertuples())
    if "table" not in source:
        post = results.patterns("1", task, session="post").select(CONDITIONS).mean_over_runs()
        np.testing.assert_allclose(post[2], post[:2].sum(axis=0), rtol=0.05)
        with pytest.raises(mp.InputError, match="Give session="):
            results.patterns("1", task)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """Subjects 1 to 3 are trained. The controls' second scan is like their first, and subject 7 never had it."""
    folder, table = tmp_path_factory.mktemp("training"), voxel_table(range(1, 8), SESSIONS)
    table.loc[(table.subject > 3) & (table.session == "post"), "face_body"] /= 2
    write(folder / "voxels.tsv", table.query("subject < 7 or session == 'pre'"))
    people = pd.DataFrame({"participant_id": range(1, 8), "arm": ["trained"] * 3 + ["control"] * 4})
    write(folder / "participants.tsv", people)
    planned = {"training": {"term": "gain", "session": ["post", "pre"], "group": ["trained", "control"]}}
    return folder, config_of({"table": "voxels.tsv"}, participants={"group": "arm"}, planned=planned)


def test_the_interaction_of_session_and_group_comes_back_and_is_told(training):
    results = analysed(*training)
    [test] = results.tables["stats"].query("status == 'planned'").itertuples()
    assert (test.task, test.session, test.n, test.estimate) == ("main", "post vs pre", 6, pytest.approx(1, abs=0.05))
    cells = results.tables["planned_cells"].set_index(["group", "session"]).value
    assert cells.to_dict() == pytest.approx(dict.fromkeys(cells.index, 1) | {("trained", "post"): 2}, abs=0.05)
    text, methods = results_texts(results, {})[0], methods_of(results)
    assert "interaction of session (post − pre) and group (trained − control) on the gain in LOC was signif" in text
    assert text.index("| pre, trained") < text.index("| post, trained")
    assert "The sessions pre and post were each analysed on their own." in methods
    assert not re.search("task (main|session)", text + methods, re.IGNORECASE)
    assert "The subject has no runs of session post." in results.tables["notes"].query("subject == '7'").reason.tolist()
    drawn = mp.report.plot_accuracy(results.tables["decoding"])
    assert [ax.get_title("left") for ax in drawn.axes] == ["session pre", "session post"]


def test_pooled_sessions_are_said_to_be(tmp_path):
    config = config_of(as_table(tmp_path), [], exclude={"runs": ["ses-pilot"], "odd_runs": False})
    assert any("sessions post and pre are pooled" in note for note in mp.check_study(tmp_path, config).notes)
    results = analysed(tmp_path, config)
    assert set(results.tables["rule"].session) == {""}
    assert "The runs of different sessions were pooled" in methods_of(results)


@pytest.mark.parametrize(
    ("sessions", "planned", "cause"),
    [
        (["pre", "pots"], {}, "names 'pots', which no subject has. Did you mean 'post'"),
        ([1, 2], {}, "which are pilot, post and pre"),
        (SESSIONS, {"term": "gain"}, "names no session, and the study has several"),
        (SESSIONS, {"term": "gain", "session": ["pilot", "pre"]}, "names the session 'pilot'"),
        ([], {"term": "gain", "session": ["post", "pre"]}, "the sessions are pooled"),
    ],
)
def test_check_finds_mistaken_sessions(tmp_path, sessions, planned, cause):
    config = config_of(as_table(tmp_path), sessions, planned={"mine": planned} if planned else {})
    assert cause in "\n".join(mp.check_study(tmp_path, config).problems)


def test_data_without_sessions_cannot_be_divided(tmp_path):
    write(tmp_path / "voxels.tsv", voxel_table(sessions=["pre"]).drop(columns="session"))
    [problem] = mp.check_study(tmp_path, config_of({"table": "voxels.tsv"})).problems
    assert "Give the table a session column" in problem


def test_singles_and_pairs_from_tasks_of_their_own_are_merged_within_each_session(tmp_path):
    table = voxel_table().query("run == 0").drop(columns="run")
    long = table.melt(["subject", "session", "roi", "voxel"], var_name="condition")
    write(tmp_path / "voxels.tsv", long.assign(task=np.where(long.condition == "face_body", "pairs", "singles")))
    config = config_of({"table": "voxels.tsv", "task": "both"}, tasks={"both": ["singles", "pairs"]})
    counts = mp.check_study(tmp_path, config).tables
    assert [(task_and_session(task), own.shape) for (_, task), own in counts.items()] == [
        (("both", session), (1, 3)) for session in SESSIONS
    ]


@pytest.mark.parametrize("task", ["main", "view", "session 1", "look, then press"])
@pytest.mark.parametrize("session", ["", "pre", "1"])
def test_a_task_and_its_session_come_apart_again(task, session):
    assert task_and_session(in_session(task, session)) == (task, session)
