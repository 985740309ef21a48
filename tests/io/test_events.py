import csv

import pytest

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.bids.events import load_events
from mvpa_pairs.io.tabular.reader import read_table
from tests.io.bids_builder import write

HEADER = "onset\tduration\ttrial_type\n"


@pytest.mark.parametrize(
    ("name", "column", "n_events", "n_conditions", "n_skipped"),
    [
        ("ds000030_bart", "trial_type", 147, 2, 0),
        ("ds000030_bht", "trial_type", 15, 3, 0),
        ("ds000117_facerecognition", "trial_type", 93, 9, 0),
        ("ds001246_perception", "stimulus_id", 55, 50, 2),
        ("ds002_classification", "trial_type", 50, 1, 30),
        ("ds005_mixedgambles", "trial_type", 86, 1, 0),
        ("ds107_oneback", "trial_type", 384, 4, 0),
    ],
)
def test_real_events(real_data, name, column, n_events, n_conditions, n_skipped):
    path = real_data / "events" / f"{name}_events.tsv"
    events = load_events(path, column)
    rows = csv.DictReader(path.read_text().splitlines(), delimiter="\t")
    expected = [(float(row["onset"]), float(row["duration"]), row[column]) for row in rows if row[column] != "n/a"]
    assert list(events.iloc[:, :3].itertuples(index=False, name=None)) == expected
    assert (len(events), events.condition.nunique(), events.attrs["n_skipped"]) == (n_events, n_conditions, n_skipped)


@pytest.mark.parametrize(("name", "columns"), [("ds001246_perception", "stimulus_id"), ("genetics_ukbb", "duration")])
def test_real_events_without_the_condition_column(real_data, name, columns):
    with pytest.raises(InputError, match=rf"(?s){name}.*no column 'trial_type'.*condition_column.*{columns}"):
        load_events(real_data / "events" / f"{name}_events.tsv")


def test_real_columns_that_differ_only_in_case_stay_apart(real_data):
    path = real_data / "events" / "ds002_classification_events.tsv"
    table = read_table(path, ["onset"])
    assert (table.text("Feedback")[0], table.text("feedback")[0]) == ("R", "-1.280")


def test_only_na_and_empty_are_missing(tmp_path):
    text = HEADER + "-2\t0\tNA\n1\t1\tNone\n2\t1\t1\n3\tn/a\tn/a\n4\t1\t\n"
    events = load_events(write(tmp_path / "e.tsv", text))
    assert events.to_numpy().tolist() == [[-2, 0, "NA"], [1, 1, "None"], [2, 1, "1"]]
    assert events.attrs["n_skipped"] == 2


def test_several_columns_keep_apart_which_one_is_missing(tmp_path):
    text = "onset,duration,top,bottom\n1,1,cup,saw\n2,1,cup,n/a\n3,1,n/a,cup\n4,1,,\n"
    events = load_events(write(tmp_path / "e.csv", text), ["top", "bottom"])
    assert events.condition.tolist() == ["cup_saw", "cup", "n/a_cup"]
    with pytest.raises(InputError, match="would both be called 'a_b_c'"):
        load_events(write(tmp_path / "e.csv", "onset,duration,x,y\n1,1,a_b,c\n2,1,a,b_c\n"), ["x", "y"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1\tn/a\tface\n", "Line 2 has 'n/a' in column 'duration'"),
        ("1\t-1\tface\n", "negative"),
        ("1\t1\tface\n2 1 body\n", "Line 3 has '2 1 body'"),
        ("1\t1\tface\n" + HEADER + "1\t1\tbody\n", "Line 3 has 'onset'"),
        ("", "No row has a condition"),
    ],
)
def test_broken_events(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        load_events(write(tmp_path / "e.tsv", HEADER + rows))


def test_a_code_for_a_missing_rating_is_not_averaged(tmp_path):
    text = "onset,duration,trial_type,rating\n1,1,a,3\n2,1,a,5\n3,1,a,{}\n"
    assert load_events(write(tmp_path / "e.csv", text.format(99)), rating_column="rating").rating.sum() == 107
    with pytest.raises(InputError, match="may stand for a missing value"):
        load_events(write(tmp_path / "e.csv", text.format(-9999)), rating_column="rating")
