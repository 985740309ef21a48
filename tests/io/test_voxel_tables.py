import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.betas.voxel_tables import load_voxel_table
from tests.io.bids_builder import write

VALUES = np.random.default_rng(0).normal(size=(2, 2, 3, 2, 4))
LABELS = {"subject": ["01", "1"], "roi": ["EBA", "FFA"], "run": [1, 2, 10], "condition": ["a", "b"], "voxel": range(4)}
LONG = pd.Series(VALUES.ravel(), pd.MultiIndex.from_product(LABELS.values(), names=list(LABELS)), name="value")


@given(st.booleans(), st.integers(0, 1000))
def test_long_and_wide_in_any_order_of_rows_and_columns(tmp_path_factory, wide, seed):
    table = (LONG.unstack("condition") if wide else LONG).reset_index()
    table = table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    found = load_voxel_table(write(tmp_path_factory.getbasetemp() / "voxels.tsv", table), subject="1")
    assert list(found) == ["EBA", "FFA"]
    assert found["FFA"].conditions == ["a", "b"]
    np.testing.assert_array_equal(found["FFA"].values, VALUES[1, 1])


def test_a_workbook_with_other_column_names(tmp_path):
    LONG.reset_index().rename(columns={"subject": "Proband", "value": "PSC"}).to_excel(tmp_path / "v.xlsx")
    found = load_voxel_table(tmp_path / "v.xlsx", "01", columns={"subject": "Proband", "value": "PSC"})
    np.testing.assert_allclose(found["EBA"].values, VALUES[0, 0], rtol=1e-14)


def test_a_condition_that_a_run_lacks_is_not_shown_and_a_voxel_with_a_gap_is_dropped(tmp_path):
    text = "run,x,y,z,a,b\n1,0,0,0,1.5,2.5\n1,0,0,1,NaN,3.5\n2,0,0,0,4.5,\n2,0,0,1,5.5,NA\n"
    patterns = load_voxel_table(write(tmp_path / "v.csv", text))["all"]
    np.testing.assert_array_equal(patterns.values, [[[1.5], [2.5]], [[4.5], [np.nan]]])


def test_labels_that_were_held_as_floats(tmp_path):
    text = "subject;run;voxel;a\n1.0;1E+01;1;0,1\n1;2,0;1,00;0,2\n"
    assert load_voxel_table(write(tmp_path / "v.csv", text), "1")["all"].values.ravel().tolist() == [0.2, 0.1]


def test_a_condition_whose_values_happen_to_be_whole(tmp_path):
    patterns = load_voxel_table(write(tmp_path / "v.csv", "a;b\n2,0;0,5\n1,0;1,5\n3,0;1,0\n"))["all"]
    assert patterns.values.tolist() == [[[2, 1, 3], [0.5, 1.5, 1]]]


def test_columns_that_describe_the_subject_or_count_the_rows_are_no_conditions(tmp_path):
    text = "index,subject,age,group,a,b\n1,1,31,x,0.5,1.5\n2,1,31,x,2.5,3.5\n3,2,40,y,0.1,0.2\n"
    patterns = load_voxel_table(write(tmp_path / "v.csv", text), "1")["all"]
    assert patterns.conditions == ["a", "b"]
    np.testing.assert_array_equal(patterns.values, [[[0.5, 2.5], [1.5, 3.5]]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scan,a,b\n1,.1,.2\n1,.3,.4\n2,.5,.6\n2,.7,.8", "not clear what column 'scan' means"),
        ("Proband,a,b\nx,.1,.2\nx,.3,.4\ny,.5,.6", "not clear what column 'Proband' means"),
        ("run,voxel,a\n1,1,.1\nNaN,1,.2", "Line 3 has 'NaN' in column 'run', but the other runs are numbers"),
        ("a,b\n2,.5\n1,.6\n3,.7", "not clear what column 'a' means"),
        ("run,a,b\n1,.1,.2\n2,.3,.4", "No column is called voxel"),
        ("subject,voxel,condition,value\n1,1,a,.1\n1,1,a,.2", "Lines 2 and 3 have the same"),
        ("run,condition,v1,v2\n1,a,.1,.2", "No column is called value"),
        ("roi,a,b\nFFA,.1,.2\nffa,.3,.4", "'FFA' in some rows and 'ffa' in others"),
        ("roi,a,b\nFFA,.1,.2\nFFA,.3,.4\n,.4,.6", "Line 4 has nothing in column 'roi'"),
        ("a,b\n.1,.2\n.3,oops\n.5,.6", "Line 3 has 'oops'"),
        ("subject,participant,a,b\n1,1,.1,.2", "could both be the subject"),
        (",".join(f"v{i}" for i in range(1001)) + "\n" + ",".join([".5"] * 1001), "limit of 1,000 conditions"),
        ("run,voxel,a\n" + "".join(f"{run},1,.5\n" for run in range(501)), "limit of 500 runs"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_voxel_table(write(tmp_path / "v.csv", text))


def test_real_table(real_data):
    path = real_data / "kliger_yovel" / "study1_roi_data_30_voxels.csv"
    patterns = load_voxel_table(path, subject="2")["EBA_Right"]
    expected = pd.read_csv(path).query("subj == 2 and ROI == 'EBA' and hemi == 'Right'")
    assert patterns.conditions == ["body_PSC", "face_PSC", "person_PSC"]
    np.testing.assert_allclose(patterns.values[0], expected[patterns.conditions].T, rtol=1e-12)


def test_one_mistyped_condition_is_named(tmp_path):
    table = LONG["01"].reset_index()
    table.loc[0, "condition"] = "**a**"
    with pytest.raises(InputError, match=r"In run-1, '\*\*a\*\*' has a value for 1 of 8 voxels"):
        load_voxel_table(write(tmp_path / "voxels.tsv", table))
