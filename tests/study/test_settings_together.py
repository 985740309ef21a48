"""Settings and names that each work alone also work together."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.report.methods import write_methods
from tests.io.bids_builder import write, write_image
from tests.masks.beta_study import planted_betas
from tests.masks.surface_files import write_hemispheres
from tests.study.planted_study import NAMES, SETTINGS, SHAPE, PlantedStudy

QUICK = {"recovery": {"rois": []}}
MODEL = pd.DataFrame([[0, 1, 4], [1, 0, 1.5], [4, 1.5, 0]], NAMES, NAMES)


@pytest.fixture
def study(tmp_path):
    return PlantedStudy(tmp_path)


def edit_table(study, change):
    write(study.data / "betas.tsv", change(pd.read_csv(study.data / "betas.tsv", sep="\t", dtype=str)))


@pytest.mark.parametrize("sessions", [("day_1", "day_2"), ("a_run-1", "a_run-2"), ("pre-test", "post test")])
def test_each_run_has_its_own_betas_whatever_its_session_is_called(study, sessions):
    study.add_betas("images", {"01": study.betas(4)})
    edit_table(study, lambda table: table.assign(session=np.repeat(sessions, 6), run=np.repeat([1, 2, 1, 2], 3)))
    study.run().assert_planted()
    assert len(list(study.out.rglob("*betas.nii.gz"))) == 4


def test_a_model_may_name_a_condition_that_one_subject_lacks_but_not_one_that_all_do(study):
    study.add_betas("table", {name: study.betas(4) for name in ("01", "02", "03")})
    edit_table(study, lambda table: table.query("subject != '03' or condition != 'both'"))
    MODEL.to_csv(model := study.data / "model.csv")
    settings = {"input": study.input, "decoding": {"splits": 2}, "rsa": {"models": {"mine": str(model)}}}
    mp.run_study(study.data, study.out, settings, n_jobs=1, report=False)
    assert mp.load_results(study.out).tables["model_fits"].n_distances.tolist() == [3, 3, 1]
    MODEL.rename(index={"both": "boht"}, columns={"both": "boht"}).to_csv(model)
    assert "'boht', which is no condition" in str(mp.check_study(study.data, settings))
    with pytest.raises(mp.InputError, match="'boht', which is no condition"):
        mp.run_study(study.data, study.out, settings, "participant", ["03"], n_jobs=1)


def test_a_model_or_a_condition_may_have_the_name_of_one_of_our_columns(study):
    study.add_betas("table", {name: study.betas(4) for name in ("01", "02")})
    names = dict(zip(NAMES, ("task", "roi", "subject"), strict=True))
    edit_table(study, lambda table: table.replace({"condition": names}))
    MODEL.rename(index=names, columns=names).to_csv(model := study.data / "model.csv")
    settings = {"pairs": {"roi": ["task", "subject"]}, "rsa": {"models": dict.fromkeys(names.values(), str(model))}}
    study.run(None, **settings, **QUICK)
    mp.report.write_report(study.out)
    tables = mp.load_results(study.out).tables
    assert tables["part_weights"].weight.mean() == pytest.approx(0.5, abs=0.03)
    assert tables["model_fits"].correlation.min() > 0.95


def test_the_methods_of_a_study_that_starts_at_half_a_tr_say_so(study):
    for stem in study.add_runs(2):
        sidecar = {"RepetitionTime": 2, "SliceTimingCorrected": True}
        for bold in study.data.rglob(f"{stem}*preproc_bold.nii*"):
            bold.with_name(f"{bold.name.partition('.')[0]}.json").write_text(json.dumps(sidecar))
    study.run(None, input=study.input | {"start_time_s": "half TR"}, **QUICK)
    write_methods(mp.load_results(study.out), study.out / "methods.md")
    assert "acquired at half of the repetition time" in " ".join((study.out / "methods.md").read_text().split())


def test_participants_are_found_beside_the_raw_data(study):
    for subject in ("01", "02", "03", "04"):
        study.add_runs(2, subject=subject)
    groups = pd.DataFrame({"participant_id": [f"sub-0{n}" for n in range(1, 5)], "group": ["a", "b", "b", "a"]})
    write(study.data / "participants.tsv", groups)
    settings = SETTINGS | QUICK | {"input": study.input, "participants": {"group": "group"}}
    mp.run_study(study.data / "derivatives/fmriprep", study.out, settings, n_jobs=1, report=False)
    assert mp.load_results(study.out).tables["groups"].group.tolist() == ["a", "b", "b", "a"]


def test_a_parcel_or_a_whole_atlas_may_be_named_for_the_recovery_matrix(study):
    study.add_betas("images", {name: study.betas(4) for name in ("01", "02")})
    rois = {
        "area": {"mask": str(write_image(study.data / "atlas.nii", 1 + (np.indices(SHAPE)[0] > 2))), "each_label": True}
    }
    for named, expected in {"area_2": ["area_2"], "area": ["area_1", "area_2"]}.items():
        notes = mp.load_results(study.run(None, rois=rois, recovery={"rois": named}).out).tables["notes"]
        tried = notes[notes.reason.str.contains("With fewer than 2 pairs") & (notes.step == "recovery")]
        assert tried.roi.tolist() == expected
    misspelt = SETTINGS | {"input": study.input, "rois": rois, "recovery": {"rois": "area_3"}}
    assert "[recovery] rois names 'area_3'" in str(mp.check_study(study.data, misspelt))


def test_a_type_of_pair_may_be_called_other_unless_some_pair_has_no_type():
    pairs, types = {"ab": ["a", "b"], "ac": ["a", "c"]}, {"other": ["ab"], "same": ["ac"]}
    assert mp.PairDesign(pairs, pair_types=types).pairs_by_type == types
    with pytest.raises(mp.InputError, match="'other' as a type of pair already"):
        mp.PairDesign(pairs | {"bc": ["b", "c"]}, pair_types=types)


def test_a_planned_test_may_name_a_parcel(study):
    study.add_betas("images", {name: study.betas(4) for name in ("01", "02")})
    atlas = write_image(study.data / "atlas.nii", 1 + (np.indices(SHAPE)[0] > 2))
    settings = {"rois": {"area": {"mask": str(atlas), "each_label": True}}, **QUICK}
    study.run(None, planned={"main": {"term": "gain", "roi": "area_2"}}, **settings)
    planned = mp.load_results(study.out).tables["stats"].query("status == 'planned'")
    assert (planned.roi.item(), planned.estimate.item()) == ("area_2", pytest.approx(1, abs=0.03))


def test_check_asks_for_the_mesh_that_a_searchlight_of_distances_needs(tmp_path):
    write_hemispheres(tmp_path, planted_betas([40]))
    settings = {"input": {"images": "betas.tsv"}, "rsa": {"searchlight_rois": ["brain"]}}
    assert "needs the mesh" in str(mp.check_study(tmp_path, settings))


LAYOUTS = {
    "the manual's": "      body  both  face\nbody  0\nboth  1     0\nface  4     1.5   0\n",
    "R's write.table": '"body" "both" "face"\n"body" 0 1 4\n"both" 1 0 1.5\n"face" 4 1.5 0\n',
    "the same with tabs": "body\tboth\tface\nbody\t0\t1\t4\nboth\t1\t0\t1.5\nface\t4\t1.5\t0\n",
    "R's write.csv": '"","body","both","face"\n"body",0,NA,NA\n"both",1,0,NA\n"face",4,1.5,0\n',
    "R's write.csv2": '"";"body";"both";"face"\n"body";0;1;4\n"both";1;0;1,5\n"face";4;1,5;0\n',
    "R's row.names = FALSE, and MATLAB's writetable": "body,both,face\n0,1,4\n1,0,1.5\n4,1.5,0\n",
    "MATLAB's WriteRowNames": "Row,body,both,face\nbody,0,NaN,NaN\nboth,1,0,NaN\nface,4,1.5,0\n",
    "R's list": '"a" "b" "distance"\n"1" "body" "both" 1\n"2" "body" "face" 4\n"3" "both" "face" 1.5\n',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_model_is_read_in_each_layout(tmp_path, layout):
    (tmp_path / "model.txt").write_text(LAYOUTS[layout])
    model = mp.load_model_rdm(tmp_path / "model.txt")
    assert [model.loc[two] for two in combinations(NAMES, 2)] == [1, 4, 1.5]


def test_a_model_is_read_from_a_workbook(tmp_path):
    MODEL.to_excel(tmp_path / "model.xlsx")
    assert mp.load_model_rdm(tmp_path / "model.xlsx").to_numpy().tolist() == MODEL.to_numpy().tolist()


def test_a_model_without_names_is_refused(tmp_path):
    MODEL.to_csv(tmp_path / "model.csv", header=False, index=False)
    with pytest.raises(mp.InputError):
        mp.load_model_rdm(tmp_path / "model.csv")
