"""Studies that show the same singles at several levels of something, such as contrast."""

import pandas as pd
import pytest

import mvpa_pairs as mp
from tests.study.planted_study import PlantedStudy
from tests.study.test_displays import dataset_of, design_of

COLUMNS = ["left", "right", "contrast"]
BY = {"positions": {"left": "left", "right": "right"}, "by": "contrast"}
SHOWN = [("face", None), (None, "body"), ("face", "body")]


def rows_at(*levels):
    return [(*objects, level) for level in levels for objects in SHOWN]


def test_each_pair_takes_the_singles_of_its_own_value(tmp_path):
    design = design_of(dataset_of(tmp_path, rows_at(100, 20, 2.5), columns=COLUMNS), BY)
    assert design.pairs["face_left+body_right_at_20"] == ("face_left_at_20", "body_right_at_20")
    assert list(design.pairs_by_type.items()) == [
        (level, [f"face_left+body_right_at_{level}"]) for level in ("2.5", "20", "100")
    ]


def test_singles_with_no_value_serve_all_pairs_and_conditions_orders_the_types(tmp_path):
    rows = [*rows_at(None)[:2], ("face", "body", 1), ("face", "body", 2)]
    design = design_of(dataset_of(tmp_path, rows, columns=COLUMNS), BY, conditions={"near": "1", "far": "2"})
    assert set(design.pairs.values()) == {("face_left", "body_right")}
    assert list(design.pairs_by_type) == ["near", "far"]


@pytest.mark.parametrize(
    ("rows", "settings", "cause"),
    [
        ([*rows_at("low"), ("face", "body", "high")], {}, "never shown alone: 'body at right at high'"),
        (rows_at("low", "Low"), {}, "'Low' and 'low'"),
        (rows_at("low", "mixed"), {}, "value 'mixed', which the tables use"),
        (rows_at(None), {}, "empty in every pair"),
        (rows_at("low"), {"pair_types": {"odd": "face_left+body_right_at_low"}}, "lists them too"),
    ],
)
def test_mistakes(tmp_path, rows, settings, cause):
    with pytest.raises(mp.InputError, match=cause):
        design_of(dataset_of(tmp_path, rows, columns=COLUMNS), BY, **settings)


def test_the_gain_at_each_contrast_comes_back_from_bold(tmp_path):
    study, gains = PlantedStudy(tmp_path), {"low": 1.7, "high": 1.0}
    face, body, rows = study.truth["face"], study.truth["body"], pd.DataFrame(rows_at(*gains), columns=COLUMNS)
    patterns = [
        size * each
        for size, gain in zip([0.4, 1], gains.values(), strict=True)
        for each in (face, body, gain * (face + body) / 2)
    ]
    study.truth = dict(enumerate(patterns))
    for run in range(1, 5):
        shown = study.blocks(range(3)).assign(trial_type=study.rng.permutation(6))
        study.add_run(run, shown, shown.join(rows, on="trial_type").drop(columns="trial_type"))
    study.run(None, pairs={}, displays=BY, recovery={"rois": []})
    results = mp.load_results(study.out)
    found = results.tables["rule"].query("term == 'gain'").set_index("pair_type").value
    assert found[list(gains)].to_dict() == pytest.approx(gains, abs=0.05)


def test_versions_of_one_pair_are_given_no_positions():
    singles = {f"{what}_{at}": (what,) for what in ("face", "body") for at in "12"}
    design = mp.PairDesign({at: [f"face_{at}", f"body_{at}"] for at in "12"}, singles, pair_types={"low": ["1"]})
    assert design.position_names == []
