import pandas as pd
import pytest

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.bids.participants_file import read_participants
from tests.io.bids_builder import write

SITES = [1, 1, 2, 2, 3, 3]
AGES = [21, 34, 28, 45, 23]


def read(folder, cells, about=None, name="x", **declared):
    subjects = [str(number) for number in range(len(cells))]
    path = write(folder / "participants.tsv", pd.DataFrame({"participant_id": subjects, name: cells}))
    if about is not None:
        write(folder / "participants.json", {name: about})
    return read_participants(path, subjects, None, [name], **declared)[name].tolist()


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (SITES, {"about": {"Levels": {"1": "North", "2": {"Description": "South"}, "3.0": "West"}}}),
        (SITES, {"categorical": ["x"]}),
        (["1", "2", "3T"], {"categorical": ["x"]}),
        (["3T_north", "3T_south"], {}),
        (["22-25", "35-40", "36+"], {"name": "age"}),
    ],
)
def test_levels(tmp_path, cells, options):
    assert read(tmp_path, cells, **options) == list(map(str, cells))


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (SITES, {"continuous": ["x"], "about": {"Levels": dict.fromkeys("123", "")}}),
        (SITES, {"about": {"Units": "mg", "Levels": {}}}),
        ([20, 20, 21, 21, 22, 22], {"name": "age"}),
        ([0, 1, 0, 1], {}),
        ([99, 104, 121, 110], {}),
        ([-9, -3, 4, 12], {}),
        ([*AGES, 99], {"about": {"Minimum": 18, "Maximum": 100}}),
    ],
)
def test_amounts(tmp_path, cells, options):
    assert read(tmp_path, cells, **options) == cells


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (SITES, {}, "only 3 different whole numbers"),
        ([1, 2, 3], {"about": {"Levels": {"1": "North", "2": "South"}}}, "some of them as Levels, and not 3"),
        ([*AGES, -9999], {}, "'-9999' .* missing value"),
        ([*AGES, "-9999.0"], {"continuous": ["x"]}, "missing value"),
        ([*AGES, 999], {"name": "age"}, "missing value"),
        ([*AGES, -1], {"name": "age"}, "outside the column's range"),
        ([*AGES, 70], {"about": {"Maximum": 50}}, "outside the column's range"),
        (["a", "b", -9999], {"categorical": ["x"]}, "no value for sub-2"),
        (["M", "male", "F"], {"name": "gender"}, "'M' and 'male'"),
    ],
)
def test_what_could_mean_two_things_is_refused(tmp_path, cells, options, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, cells, **options)


def test_the_spellings_that_bids_allows_are_one_level(tmp_path):
    assert read(tmp_path, ["M", "female", "male", "F", "m"], name="sex") == ["M", "female", "M", "female", "M"]
    assert read(tmp_path, ["Right", "L", "r", "LEFT"], name="handedness") == ["Right", "L", "Right", "L"]
