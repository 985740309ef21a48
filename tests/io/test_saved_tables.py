import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.results.access import claim_folder
from mvpa_pairs.io.results.tables import read_saved_table, write_table
from mvpa_pairs.io.writing import atomic, file_label

names = st.text(st.characters(codec="utf-8", exclude_characters="\0"))


@given(st.lists(names, min_size=1))
@example(["01", "NA", "n/a", "=1+1", "'quoted", "-x", "", 'say "hi"', "two\nlines", "a\rb", "1e3", "True"])
def test_names_come_back_exactly_and_never_start_a_formula(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("table") / "table.tsv"
    values = np.random.default_rng(0).normal(size=len(labels))
    write_table(pd.DataFrame({"condition": labels, "beta": values}), path)
    back = read_saved_table(path, ["condition"])
    assert (back.condition.tolist(), back.beta.tolist()) == (labels, values.tolist())
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(row[0].startswith(tuple("=+-@")) for row in csv.reader(file, delimiter="\t"))


@given(names, names)
@example("../x", "x")
@example("a_b", "ab")
def test_file_labels_are_plain_and_distinct(first, second):
    assert file_label(first).replace("+", "x").isalnum()
    assert (file_label(first) == file_label(second)) == (first == second)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "table.tsv").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "table.tsv") as partial:
        partial.write_text("half")
        raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"table.tsv": "old"}


def test_only_an_empty_folder_or_our_own_is_claimed(tmp_path):
    claim_folder(tmp_path / "ours", "results")
    (tmp_path / "ours" / "table.tsv").touch()
    claim_folder(tmp_path / "ours", "results")
    for folder, purpose in [(tmp_path / "ours", "dataset"), (tmp_path, "results")]:
        with pytest.raises(InputError, match="not empty"):
            claim_folder(folder, purpose)
    with pytest.raises(InputError, match="cannot be the output folder"):
        claim_folder(tmp_path / "ours" / "table.tsv", "results")
