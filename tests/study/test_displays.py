import tomllib
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.io.tabular.reader import read_table
from mvpa_pairs.study.draft.display_columns import guess_displays
from mvpa_pairs.study.sources.display_design import with_displays
from mvpa_pairs.study.subjects import plan_subject
from tests.io.bids_builder import Dataset, write
from tests.study.planning import config_for

DISPLAYS = {"positions": {"above": "top_object", "below": "bottom_object"}, "attended": "cue"}
ALONE = [("cup", None, None), (None, "key", None)]
NAMED = {"1": "cup", "2": "key"}
CUED = [*ALONE, ("cup", "key", "above"), ("cup", "key", "below")]


def dataset_of(folder, *by_subject, columns=("top_object", "bottom_object", "cue")):
    dataset = Dataset(folder)
    for number, rows in enumerate(by_subject, 1):
        for run in range(2):
            events = pd.DataFrame(rows[run:] + rows[:run], columns=columns)
            events.insert(0, "duration", 6.0)
            events.insert(0, "onset", 6.0 + 100 // len(rows) * np.arange(len(rows)))
            dataset.add_run(f"sub-{number:02}_task-view_run-{run + 1}", events)
    return folder


def design_of(folder, displays=DISPLAYS, **settings):
    return with_displays(config_for(folder, displays=displays, **settings), folder).design


@pytest.mark.parametrize("cues", [("above", "below"), ("cup", "key"), ("Above", "Below")])
def test_a_cue_names_a_position_or_an_object(tmp_path, cues):
    design = design_of(dataset_of(tmp_path, [*ALONE, *(("cup", "key", cue) for cue in (*cues, "both", None))]))
    assert design.to_dict()["pairs"] == {
        "cup_above_attended+key_below": {"attended": "cup_above", "ignored": "key_below"},
        "cup_above+key_below_attended": {"attended": "key_below", "ignored": "cup_above"},
        "cup_above+key_below_cue_both": ["cup_above", "key_below"],
        "cup_above+key_below": ["cup_above", "key_below"],
    }
    assert design.singles == {"cup_above": ("cup", "above"), "key_below": ("key", "below")}


def coded(objects, cues="12"):
    alone = [row for name in objects for row in ((name, None, None), (None, name, None))]
    return [*alone, *((a, b, cue) for a, b in permutations(objects, 2) for cue in cues)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (coded("123"), "codes for positions"),
        (coded("TBX", "TB"), "an object that its row does not show"),
        (coded("12"), "may stand for a position or for an object"),
        (coded(["above", "below"], ["above", "below"]), "both a position and an object"),
    ],
)
def test_cues_that_could_be_positions_or_objects_are_refused(tmp_path, rows, cause):
    with pytest.raises(mp.InputError, match=cause):
        design_of(dataset_of(tmp_path, rows))


@pytest.mark.parametrize(
    ("cues", "sidecar", "cued"),
    [
        ({"above": 1, "below": [2]}, {}, ["1_above", "2_above"]),
        (None, {"cue": {"Levels": {"1": "Below", "2": "above"}}}, ["2_below", "1_below"]),
        ("objects", {}, ["1_above", "1_below"]),
        (None, {"cue": {"Levels": NAMED}, "top_object": {"Levels": NAMED}}, ["1_above", "1_below"]),
    ],
)
def test_the_config_or_the_sidecar_says_what_a_cue_means(tmp_path, cues, sidecar, cued):
    write(tmp_path / "task-view_events.json", sidecar)
    folder = dataset_of(tmp_path, [*coded("12"), ("1", "2", "1"), ("2", "1", "1")])
    config = with_displays(config_for(folder, displays=DISPLAYS | {"cues": cues}), folder)
    events = plan_subject(folder, config, "01").tasks[0].events[0]
    assert [config.design.parts(pair)[0].single for pair in events.condition[-2:]] == cued


def test_an_object_in_every_column_is_a_single_unless_objects_are_logged_alone(tmp_path):
    rows, sides = list(product(["cup", "key"], repeat=2)), {"positions": {"left": "left", "right": "right"}}
    design = design_of(dataset_of(tmp_path, rows, columns=["left", "right"]), sides)
    assert design.pairs["key_left+cup_right"] == ("key_alone", "cup_alone")
    assert len(design.pairs) == 2
    design = design_of(dataset_of(tmp_path, [*rows, ("cup", None), ("key", None)], columns=["left", "right"]), sides)
    assert design.pairs["cup_left+cup_right"] == ("cup_left", "cup_left")


def test_columns_for_the_attended_and_the_ignored_image_are_drafted_and_give_roles(tmp_path):
    rows = list(product(["cup", "key"], repeat=2))
    draft = tomllib.loads(mp.draft_config(dataset_of(tmp_path, rows, columns=["unattended_img", "attended_img"])))
    design = design_of(tmp_path, draft["displays"])
    assert design.to_dict()["pairs"]["cup_attended+key_ignored"] == {"attended": "cup_alone", "ignored": "key_alone"}
    assert design.position_names == []
    assert mp.check_study(tmp_path, draft).problems == []


def test_init_reads_coded_cues_from_the_sidecar_or_asks(tmp_path):
    folder = dataset_of(tmp_path, [*ALONE, ("cup", "key", "1"), ("cup", "key", "2")])
    assert "CHECK: if 'cue' holds a cue" in mp.draft_config(folder)
    write(folder / "task-view_events.json", {"cue": {"Levels": {"1": "bottom", "2": "top"}}})
    assert tomllib.loads(mp.draft_config(folder))["displays"]["cues"] == {"top": ["2"], "bottom": ["1"]}


def test_a_neutral_cue_beside_a_part_that_is_never_cued_can_be_declared(tmp_path):
    design = design_of(dataset_of(tmp_path, [*CUED[:3], ("cup", "key", "neutral")]), input={"baseline": "neutral"})
    assert list(design.pairs) == ["cup_above+key_below", "cup_above_attended+key_below"]


def test_the_parts_are_the_unattended_singles_where_there_are_any(tmp_path):
    design = design_of(
        dataset_of(tmp_path, [("cup", None, "cup"), ("cup", None, "key"), (None, "key", "key"), *CUED[2:]])
    )
    assert design.constituents == ["cup_above", "key_below_attended"]


def test_three_positions_and_singles_at_the_centre(tmp_path):
    positions = {name: name for name in ("right", "centre", "left")}
    rows = [(None, name, None, None) for name in "abc"] + [("a", "b", "c", "left"), ("c", "b", "a", "right")]
    rows += [("c", "b", "a", "centre")]
    folder = dataset_of(tmp_path, rows, columns=[*positions, "cue"])
    design = design_of(folder, {"positions": positions, "attended": "cue"})
    assert design.singles_displaced
    parts = design.parts("a_right+b_centre+c_left_attended")
    assert [(part.object, part.role) for part in parts] == [("c", "attended"), ("a", "ignored"), ("b", "ignored")]


def test_exemplars_are_merged_and_responses_and_placeholders_are_kept_out(tmp_path):
    rows = [("cup1", "none", "show"), ("none", "key", "show"), ("cup2", "key", "show"), ("cup1", "key", "press")]
    folder = dataset_of(
        tmp_path, [*rows, ("none", "none", "rest")], columns=["top_object", "bottom_object", "trial_type"]
    )
    config = {
        "input": {"task": "view", "baseline": ["none", "rest"]},
        "displays": {"positions": DISPLAYS["positions"]},
        "conditions": {"cup": ["cup1", "cup2"]},
    }
    assert "'press', 'show' show the same display" in "".join(mp.check_study(folder, config).notes)
    checked = mp.check_study(folder, config | {"exclude": {"conditions": "press"}})
    assert not checked.problems
    assert "no run has" not in "".join(checked.notes)
    counts = checked.tables["01", "view"].iloc[0].to_dict()
    assert counts == dict.fromkeys(["cup_above", "cup_above+key_below", "key_below", "press", "rest"], 1)


@pytest.mark.parametrize(
    ("rows", "settings", "cause"),
    [
        ([*CUED, ("cup", "pen", "above")], {}, "never shown alone: 'pen at below'"),
        ([*CUED, ("Cup", None, None)], {}, "'Cup' and 'cup'"),
        ([*CUED[:3], ("cup", "key", "bottom")], {}, "never cues the part at 'below'. It holds 'bottom'"),
        (ALONE, {}, "No events row"),
        (CUED, {"displays": DISPLAYS | {"attended": "cues"}}, "Did you mean 'cue'"),
        (CUED, {"pair_types": {"odd": ["cup_above+key_below"]}}, "not a pair"),
        (CUED, {"conditions": {"cup": ["cup_above"]}}, "renames the display"),
    ],
)
def test_check_names_the_mistake(tmp_path, rows, settings, cause):
    config = {"input": {"task": "view"}, "displays": DISPLAYS} | settings
    assert cause in "".join(mp.check_study(dataset_of(tmp_path, rows), config).problems)


def test_displays_and_pairs_do_not_go_together(tmp_path):
    with pytest.raises(mp.InputError, match="also lists them"):
        config_for(tmp_path, displays=DISPLAYS, pairs={"ab": ["a", "b"]})


def test_one_subjects_job_builds_the_design_of_all(tmp_path):
    folder = dataset_of(tmp_path, CUED[:3], CUED)
    checked = mp.check_study(folder, {"input": {"task": "view"}, "displays": DISPLAYS}, ["01"])
    assert not checked.problems
    assert "Shown only to other subjects: 'cup_above+key_below_attended'" in "".join(checked.notes)


def test_a_subject_is_analysed_again_when_another_adds_a_display(tmp_path):
    config = {"input": {"task": "view"}, "displays": DISPLAYS, "searchlight": {"rois": []}}
    folder = dataset_of(tmp_path / "data", CUED[:3], CUED)
    mp.run_study(folder, tmp_path / "out", config | {"exclude": {"subjects": "02"}}, "participant", n_jobs=1)
    with pytest.raises(mp.InputError, match="different settings: displays"):
        mp.run_study(folder, tmp_path / "out", config, "group", n_jobs=1)
    assert not mp.run_study(folder, tmp_path / "out", config, n_jobs=1, report=False).failures
    assert len(mp.load_results(tmp_path / "out").design.pairs) == 2


def test_init_drafts_displays_that_work(tmp_path):
    rows = [tuple(cell or "none" for cell in row[:2]) + row[2:] for row in [*CUED, ("cup", "pen", "above")]]
    draft = tomllib.loads(mp.draft_config(dataset_of(tmp_path, rows)))
    assert draft["displays"] == DISPLAYS
    assert (draft["input"]["baseline"], draft["exclude"]["conditions"]) == (["none"], ["cup_above_attended+pen_below"])
    assert not mp.check_study(tmp_path, draft).problems


def test_init_finds_no_displays_in_ordinary_events(real_data):
    for path in (real_data / "events").glob("*.tsv"):
        assert guess_displays([read_table(path, ["onset", "duration"])]) is None, path.name


def test_planted_attention_comes_back_from_bold(tmp_path):
    singles = {"cup": {"object": "cup", "position": "above"}, "key": {"object": "key", "position": "below"}}
    pairs = {"up": {"attended": "cup", "ignored": "key"}, "down": {"attended": "key", "ignored": "cup"}}
    rule, design = mp.PlantedRule(role_bias=0.6), mp.PairDesign(pairs, singles)
    options = {"subjects": 1, "runs": 4, "tasks": ["oneback"], "voxel_mm": 5, "reliability": 0.98, "n_jobs": 1}
    folder = mp.simulate_dataset(tmp_path / "data", rule=rule, design=design, **options)
    config = tomllib.loads((folder / "study.toml").read_text())
    assert mp.PairDesign(config.pop("pairs"), config.pop("singles"), role_order=config.pop("role_order")).role_names
    cells = dict(zip(["cup", "key", "up", "down"], CUED, strict=True)) | {"fixation": (None, None, None)}
    for path in folder.glob("sub-*/*/func/*oneback*_events.tsv"):
        events = pd.read_csv(path, sep="\t")
        events[["top_object", "bottom_object", "cue"]] = [cells[name] for name in events.trial_type]
        write(path, events.assign(trial_type=events.trial_type.where(events.trial_type == "fixation", "stimulus")))
    config |= {"displays": DISPLAYS, "rois": {"pLOC": config["rois"]["pLOC"]}, "searchlight": {"rois": []}}
    assert not mp.run_study(folder, tmp_path / "out", config, "participant", n_jobs=1).failures
    weights = pd.read_csv(tmp_path / "out/sub-01/tables/part_weights.tsv", sep="\t").groupby("role").weight.mean()
    assert weights.to_dict() == pytest.approx({"attended": 0.8, "ignored": 0.2}, abs=0.04)


def test_another_subjects_unreadable_events_stop_only_what_depends_on_them(tmp_path, caplog):
    config = {"input": {"task": "view"}, "displays": DISPLAYS, "searchlight": {"rois": []}}
    folder, out = dataset_of(tmp_path / "data", CUED[:3], CUED), tmp_path / "out"
    events = next((folder / "sub-02").rglob("*run-1_events.tsv"))
    intact = events.read_bytes()
    events.write_bytes(b"")
    assert not mp.run_study(folder, out, config, "participant", ["sub-01"], n_jobs=1).failures
    assert "leaves out sub-02" in caplog.text
    for level, labels in [("participant", ["02"]), ("group", None)]:
        with pytest.raises(mp.InputError, match="The file is empty"):
            mp.run_study(folder, out, config, level, labels, n_jobs=1)
    events.write_bytes(intact)
    with pytest.raises(mp.InputError, match="different settings: displays"):
        mp.run_study(folder, out, config, "group", ["01"], n_jobs=1)
