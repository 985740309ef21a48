import json
import shutil
import tomllib
from contextlib import nullcontext
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.study import group, participant
from mvpa_pairs.study.analyses import decoding as decoding_analysis
from mvpa_pairs.study.analyses import rule
from tests.study.small_study import run, tables


def computed(outcome):
    return {each.subject: {step.split()[0] for step in each.computed} for each in outcome.subjects}


def shift_onsets(dataset, subject):
    path = next(dataset.glob(f"sub-{subject}/**/*task-oneback*_events.tsv"))
    events = pd.read_csv(path, sep="\t", keep_default_na=False)
    events.assign(onset=events.onset + 1).to_csv(path, sep="\t", index=False)


def test_nothing_is_recomputed_when_nothing_changed_even_after_a_move(copy, analysed):
    assert computed(run(*copy)) == {"01": set(), "02": set()}
    assert tables(copy[1]) == tables(analysed[1])


def test_a_new_radius_redoes_no_glm_and_gives_the_tables_of_a_fresh_run(copy, analysed, tmp_path):
    wider = {"searchlight": {"radius_mm": 7}}
    assert computed(run(*copy, **wider))["01"] == {"constituent", "gain", "searchlight", "synthetic"}
    run(copy[0], tmp_path / "fresh", **wider)
    assert tables(copy[1]) == tables(tmp_path / "fresh")
    assert tables(copy[1])["clusters.tsv"] not in tables(analysed[1])["clusters.tsv"]


def test_a_changed_events_file_redoes_that_subject_alone(copy):
    shift_onsets(copy[0], "02")
    done = computed(run(*copy, "participant"))
    assert done["01"] == set()
    assert {"GLM", "decoding"} <= done["02"]
    assert "ROIs" not in done["02"]
    with pytest.raises(mp.InputError, match="not finished results"):
        mp.load_results(copy[1])


def test_a_damaged_result_is_made_again(copy, analysed):
    next(copy[1].glob("sub-01/func/*_betas.nii.gz")).write_bytes(b"")
    assert computed(run(*copy)) == {"01": {"GLM"}, "02": set()}
    assert tables(copy[1]) == tables(analysed[1])


def upgrade(monkeypatch, package):
    if package == "mvpa-pairs":
        monkeypatch.setattr("mvpa_pairs.provenance.__version__", "99.0")
    monkeypatch.setattr("mvpa_pairs.provenance._version", lambda name: "99.0" if name == package else version(name))


def test_a_new_library_repeats_only_the_steps_that_use_it(copy, monkeypatch):
    config = tomllib.loads((copy[0] / "study.toml").read_text(encoding="utf-8"))
    calls, shares = [], rule.even_shares
    monkeypatch.setattr(rule, "even_shares", lambda *given: calls.append(given) or shares(*given))
    for package, n_calls in (("", 1), ("matplotlib", 1), ("contourpy", 2)):
        upgrade(monkeypatch, package)
        outcome = mp.run_study(*copy, config, n_jobs=1, report=False)
        assert len(calls) == n_calls and not (package and any(each.computed for each in outcome.subjects))


@pytest.mark.parametrize("package", ["mvpa-pairs", "numpy"])
def test_another_version_reuses_nothing(copy, monkeypatch, package):
    assert json.loads((copy[1] / "sub-01" / "record.json").read_bytes())["versions"]["numpy"] == np.__version__
    upgrade(monkeypatch, package)
    with pytest.raises(mp.InputError, match=r"this is 99\.0"):
        run(*copy, "group")
    assert {"ROIs", "GLM", "decoding", "weights"} <= computed(run(*copy, "participant", ["01"]))["01"]


def test_nothing_stale_survives_but_the_users_own_files_do(copy):
    notes = copy[1] / "sub-01" / "func" / "my_notes.txt"
    notes.write_text("mine")
    outcome = run(*copy, searchlight={"rois": []}, exclude={"subjects": ["02"]})
    results = mp.load_results(outcome.out)
    assert results.tables["clusters"].empty
    assert "weighted" not in set(results.tables["synthetic"].training)
    assert set(results.tables["decoding"].subject) == {"01"}
    assert not [*copy[1].glob("sub-01/func/*searchlight*"), *copy[1].glob("group/*.nii.gz")]
    assert notes.read_text() == "mine"


def test_leaving_out_a_subject_or_their_run_leaves_the_others_alone(copy):
    assert computed(run(*copy, "participant", exclude={"subjects": ["02"]})) == {"01": set()}
    assert computed(run(*copy, "participant", ["01"], exclude={"runs": ["sub-02_task-oneback_run-1"]})) == {"01": set()}


def test_the_group_level_refuses_other_settings_and_changed_input(copy, analysed):
    with pytest.raises(mp.InputError, match=r"sub-01: .*different settings: decoding\.seed"):
        run(*copy, "group", decoding={"splits": 4, "seed": 1})
    shift_onsets(copy[0], "02")
    with pytest.raises(mp.InputError, match="sub-02: Its input files have changed"):
        run(*copy, "group")
    assert tables(copy[1]) == tables(analysed[1])


def test_subjects_without_results_are_named(copy):
    (copy[1] / "sub-02" / "record.json").unlink()
    assert "not finished" in run(*copy, "group").failures["02"]
    shutil.rmtree(copy[1] / "sub-02")
    assert not run(*copy, "group").failures
    assert mp.load_results(copy[1]).tables["notes"].query("subject == '02'").step.tolist() == ["not run"]


def test_a_newer_format_is_refused_and_saved_paths_stay_inside(copy):
    results = mp.load_results(copy[1])
    with pytest.raises(mp.InputError, match="out of the folder"):
        results.path(pd.Series({"path": "../dataset/study.toml"}))
    record = copy[1] / "group" / "record.json"
    record.write_text(json.dumps(json.loads(record.read_bytes()) | {"format_version": 99}))
    for use in (lambda: mp.load_results(copy[1]), lambda: run(*copy)):
        with pytest.raises(mp.InputError, match="format 99"):
            use()


def test_a_participant_job_during_the_group_job_leaves_nothing_that_passes_for_finished(copy, monkeypatch):
    write_text = group.write_text

    def rerun_a_subject_first(*arguments):
        # This job began before the group's did, and so is not kept waiting.
        monkeypatch.setattr("mvpa_pairs.study.run.sole_access", nullcontext)
        run(*copy, "participant", ["01"], decoding={"splits": 3})
        write_text(*arguments)

    monkeypatch.setattr(group, "write_text", rerun_a_subject_first)
    with pytest.raises(mp.InputError, match="sub-01 was analysed again"):
        run(*copy, "group")
    with pytest.raises(mp.InputError, match="not finished results"):
        mp.load_results(copy[1])


def test_group_tables_that_disagree_with_a_subjects_files_are_refused(copy):
    record = (copy[1] / "group" / "record.json").read_bytes()
    run(*copy, "participant", ["01"], decoding={"splits": 3})
    (copy[1] / "group" / "record.json").write_bytes(record)
    with pytest.raises(mp.InputError, match="sub-01 was analysed again"):
        mp.load_results(copy[1])


@pytest.mark.parametrize("level", [None, "group"])
def test_each_subject_is_planned_once(copy, monkeypatch, level):
    planned, plan = [], participant.plan_subject
    monkeypatch.setattr(participant, "plan_subject", lambda *given: planned.append(given[2]) or plan(*given))
    if level is None:
        shift_onsets(copy[0], "02")
    run(*copy, level)
    assert planned == ["01", "02"]


def test_a_file_edited_while_its_subject_waits_is_planned_again(copy, tmp_path, monkeypatch):
    analyse = participant.run_subject

    def edit_first(*arguments, **options):
        shift_onsets(copy[0], "02")
        return analyse(*arguments, **options)

    shift_onsets(copy[0], "02")
    with monkeypatch.context() as patch:
        patch.setattr("mvpa_pairs.study.run.run_subject", edit_first)
        run(*copy, "participant")
    run(copy[0], tmp_path / "fresh", "participant", ["02"])
    late, fresh = (out / "sub-02" / "tables" / "responses.tsv" for out in (copy[1], tmp_path / "fresh"))
    assert late.read_bytes() == fresh.read_bytes()


def test_a_misspelt_column_fails_the_subject_and_is_named(copy, monkeypatch):
    monkeypatch.setattr(
        decoding_analysis, "_decode", lambda step, *_: step.add(decoding_analysis.DECODING, {"acuracy": [0.5]})
    )
    assert "no column 'acuracy'" in run(*copy, "participant", ["01"], decoding={"splits": 3}).failures["01"]
