"""A rerun removes or replaces only what we wrote and nobody changed, and leaves nothing stale as if it were current."""

import json
import shutil

import pytest

import mvpa_pairs as mp
from mvpa_pairs.io.ledger import LEDGER
from mvpa_pairs.report import save_figure, write_report
from mvpa_pairs.report.figures import drawing
from mvpa_pairs.report.figures.style import new_figure
from mvpa_pairs.sessions import with_sessions_as_tasks
from tests.report.made_up import made_up_tables, write_results
from tests.simulate.studies import tiny_dataset
from tests.study.small_study import run, tables


def set_aside(out):
    return {path.name: path.read_bytes() for path in (out / "set-aside").rglob("*") if path.is_file()}


@pytest.fixture
def reported(tmp_path):
    kept = {name: table for name, table in made_up_tables().items() if name in ("rois", "gaze")}
    return write_report(write_results(tmp_path, kept)).parent


def test_edited_texts_and_figures_are_moved_aside_and_named(reported, caplog):
    names = ["methods.md", "report.html", "figures/gaze.pdf"]
    fresh = [(reported / name).read_bytes() for name in names]
    for name in names:
        (reported / name).write_text(f"our own {name}")
    own = save_figure(new_figure().subplots().figure, reported / "figures", "own")
    write_report(reported)
    assert set_aside(reported) == {name.split("/")[-1]: f"our own {name}".encode() for name in names}
    assert [(reported / name).read_bytes() for name in names] == fresh
    assert own.exists()
    assert "set-aside/1/methods.md" in caplog.text


def test_a_second_edit_does_not_replace_the_first(reported):
    for text in ("first", "second"):
        (reported / "methods.md").write_text(text)
        write_report(reported)
    assert [path.read_text() for path in sorted(reported.glob("set-aside/*/methods.md"))] == ["first", "second"]


def test_only_the_figures_whose_data_changed_are_drawn_again(reported, monkeypatch):
    drawn, draw = [], drawing._draw
    monkeypatch.setattr(drawing, "_draw", lambda figure, *rest: drawn.append(figure.name) or draw(figure, *rest))
    write_report(reported)
    assert (drawn, set_aside(reported)) == ([], {})
    before, tables = (reported / "figures/gaze.png").read_bytes(), mp.load_results(reported).tables
    tables = {name: with_sessions_as_tasks(rows) for name, rows in tables.items()}
    write_results(reported, tables | {"gaze": tables["gaze"].assign(mean_y=tables["gaze"].mean_y * 2)})
    write_report(reported)
    assert drawn == ["gaze"]
    assert (reported / "figures/gaze.png").read_bytes() != before


def test_edited_tables_and_masks_are_moved_aside_and_own_maps_stay(copy, analysed):
    own = copy[1] / "group" / "task-oneback_desc-mine_stat-t_statmap.nii.gz"
    edited = [copy[1] / "group/stats.tsv", copy[1] / "sub-01/tables/rois.tsv", *copy[1].glob("sub-01/anat/*pLOC*.gz")]
    for path in [own, *edited]:
        path.write_text("mine")
    run(*copy)
    assert own.read_text() == "mine"
    assert set_aside(copy[1]) == {path.name: b"mine" for path in edited}
    assert tables(copy[1]) == tables(analysed[1])


def test_nothing_is_set_aside_when_nobody_edited_anything(copy):
    run(*copy, decoding={"splits": 3}, searchlight={"radius_mm": 6})
    assert set_aside(copy[1]) == {}


def test_a_folder_of_format_1_keeps_all_that_could_have_been_edited(copy):
    for ledger in copy[1].rglob(LEDGER):
        ledger.unlink()
    for path in copy[1].glob("sub-*/record.json"):
        record = json.loads(path.read_bytes())
        path.write_text(json.dumps(record | {"format_version": 1, "source": None}))
    (copy[1] / "methods.md").write_text("mine")
    run(*copy, searchlight={"rois": []})
    assert set_aside(copy[1])["methods.md"] == b"mine"
    assert not [name for name in set_aside(copy[1]) if name.startswith("sub-")]
    assert not list(copy[1].glob("group/*.nii.gz"))


def test_simulating_again_keeps_the_users_files_and_edits(tmp_path):
    dataset = tiny_dataset(tmp_path, runs=2, subjects=2)
    mine = [dataset / name for name in ("sub-pilot/bold.nii", "sub-02/anat/roi.nii", "derivatives/fmriprep/V1.nii")]
    for path in [*mine, dataset / "study.toml", dataset / "participants.tsv"]:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    tiny_dataset(dataset, runs=2)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert set_aside(dataset) == {"study.toml": b"mine", "participants.tsv": b"mine"}
    assert [path for path in (dataset / "sub-02").rglob("*") if path.is_file()] == [mine[1]]


def test_a_simulation_of_the_first_release_is_set_aside_and_not_mixed_in(tmp_path):
    dataset = tiny_dataset(tmp_path, runs=2, subjects=2)
    for ledger in dataset.rglob(LEDGER):
        ledger.unlink()
    tiny_dataset(dataset, runs=2)
    assert not (dataset / "sub-02").exists()
    assert any(name.startswith("sub-02") for name in set_aside(dataset))


def test_no_report_stays_when_every_subject_fails(copy):
    (copy[1] / "report.html").write_text("an earlier report")
    for bold in copy[0].glob("derivatives/*/sub-*/**/*task-oneback*run-01*preproc_bold.nii.gz"):
        content = bytearray(bold.read_bytes())
        content[len(content) // 2 : len(content) // 2 + 64] = bytes(64)
        bold.write_bytes(content)
    assert set(run(*copy).failures) == {"01", "02"}
    assert not (copy[1] / "report.html").exists()
    assert not list(copy[1].glob("group/[!.]*"))


def test_a_new_raw_run_without_a_preprocessed_file_gives_the_tables_of_a_fresh_run(copy, analysed, tmp_path):
    for path in list(copy[0].glob("sub-01/**/*task-oneback*run-01_*")):
        shutil.copy(path, path.with_name(path.name.replace("run-01", "run-09")))
    run(*copy)
    run(copy[0], tmp_path / "fresh")
    assert tables(copy[1]) == tables(tmp_path / "fresh")
    assert b"run-" in tables(copy[1])["notes.tsv"] != tables(analysed[1])["notes.tsv"]


def test_only_an_explicit_group_level_narrows_the_group(copy, analysed):
    run(*copy, None, ["02"])
    assert tables(copy[1]) == tables(analysed[1])
    run(*copy, "group", ["02"])
    assert mp.load_results(copy[1]).subjects == ["02"]


def test_one_subject_with_new_settings_is_not_pooled_with_the_others(copy):
    with pytest.raises(mp.InputError, match=r"sub-01: .*different settings: decoding\.splits"):
        run(*copy, None, ["02"], decoding={"splits": 3})
    assert [each.subject for each in run(*copy, decoding={"splits": 3}).subjects if each.computed] == ["01"]
