"""Settings and names that each work alone also work together."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from tests.io.bids_builder import write
from tests.study.planted_study import NAMES, PlantedStudy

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
    tables = mp.load_results(study.out).tables
    assert tables["part_weights"].weight.mean() == pytest.approx(0.5, abs=0.03)
    assert tables["model_fits"].correlation.min() > 0.95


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
