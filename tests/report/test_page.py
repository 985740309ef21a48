"""What the page says first, what it marks, and how it copes with many ROIs."""

import re
from collections import Counter
from contextlib import nullcontext
from functools import partial
from itertools import product

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from mvpa_pairs import InputError, PairDesign
from mvpa_pairs.io.image_names import sidecar_of
from mvpa_pairs.io.images.writing import write_image
from mvpa_pairs.io.writing import write_json
from mvpa_pairs.report import build, write_report
from mvpa_pairs.report.figures.brain_views import parcel_maps
from mvpa_pairs.report.figures.drawing import ReportFigure, drawing, figure_numbers
from mvpa_pairs.report.figures.paging import in_parts
from mvpa_pairs.report.figures.style import PAGE_HEIGHT, new_figure, save_figure
from mvpa_pairs.report.page.chapters import quality_figures, topics
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.stats.planned import Comparison, planned_tests
from mvpa_pairs.study.analyses.catalogue import load_results
from mvpa_pairs.study.analyses.searchlight import PUBLISHED_TESTS
from mvpa_pairs.study.analyses.synthetic import SYNTHETIC_RULES
from mvpa_pairs.tables import ODD_RUNS_STEP
from tests.report.fitted_study import rule_tables
from tests.report.inspecting import label_faults, page_text
from tests.report.made_up import awkward, made_up_tables, renamed, write_results

PERSON = PairDesign({"person": ["face", "body"]})


def page_without_drawing(folder):
    """Each figure is one blank picture, since these tests read the text."""
    blank = save_figure(Figure((1, 1)), folder / "figures", "blank")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "drawing", lambda shown, *_: nullcontext({e: {e: blank} for e in shown}))
        return write_report(folder)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    tables = made_up_tables(n_subjects=14, rois=("LOC", "FFA"))
    tables |= rule_tables(tables["rois"], paper_design(), groups=("patient", "control"))
    ages = np.arange(20.0, 34)
    tables["covariates"] = tables["groups"][["subject"]].assign(covariate="age", value=ages, level="")
    planned, _ = planned_tests(
        tables["pseudo_values"], {"my_hunch": Comparison(["gain"], ["oneback"], ["LOC"], against=1)}
    )
    tables["stats"] = pd.concat([planned, tables["stats"]])
    odd = {"subject": "03", "task": "oneback", "step": ODD_RUNS_STEP, "reason": "run-2: It is unlike the rest."}
    tables["notes"] = pd.DataFrame([odd])
    return page_without_drawing(write_results(tmp_path_factory.mktemp("page"), tables))


def test_the_page_answers_before_it_lists(page):
    text = page_text(page).split("How the response to a pair derives from its parts")[1]
    in_order = [
        "control: 7, patient: 7",
        "sub-03, run-2",
        "Figure 1. Gain, balance and fit",
        "my_hunch gain, against 1",
    ]
    in_order += ["Every ROI", "The rule", "Groups and covariates", "The published methods", "Regression on the sum"]
    places = [text.index(words) for words in in_order]
    assert places == sorted(places)
    assert "patient 7 26.00 (4.32)" in text
    numbers = [int(number) for number in re.findall(r"<b>Figure (\d+)\.", page.read_text(encoding="utf-8"))]
    assert numbers == list(range(1, len(numbers) + 1))


def test_only_planned_tests_are_not_exploratory_and_the_published_ones_get_no_star(page):
    tables = re.findall(r'<details class="tests".*?</details>', page.read_text(encoding="utf-8"), re.DOTALL)
    by_family = {re.search("<summary>(.*?):", table)[1]: table for table in tables}
    assert [family for family, table in by_family.items() if ">exploratory<" not in table] == ["Planned"]
    assert " *<" in by_family["Planned"]
    for family in (PUBLISHED_TESTS, SYNTHETIC_RULES):
        assert "&lt; 0.001" in by_family[family]
        assert "*" not in by_family[family]
        assert "with corrected p" not in by_family[family]


def test_no_sentence_is_said_again_and_again(page):
    sentences = Counter(re.findall(r"[A-Z][a-z]*(?: [a-z,']+){3,}\.", page_text(page)))
    assert len(sentences) > 15
    assert sentences.most_common(1)[0][1] <= 3


def test_no_table_shows_a_raw_column_or_nan(page):
    assert re.findall(r"\bn_[a-z_]+|\bnan\b", page_text(page)) == []


@pytest.mark.parametrize("width", [1024, 1200])
def test_every_verdict_is_in_view(browser, page, width):
    tab = browser.new_context(offline=True, viewport={"width": width, "height": 900}).new_page()
    tab.goto(page.as_uri())
    frame, verdict = (tab.locator(each).first.bounding_box() for each in (".rois .table", ".rois td:last-child"))
    assert verdict["x"] + verdict["width"] <= frame["x"] + frame["width"] + 0.5


def test_the_report_holds_the_folder_while_it_reads_and_writes(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="not finished"):
        write_report(tmp_path / "mistyped")
    assert list(tmp_path.iterdir()) == []
    monkeypatch.setattr(build, "write_report_under_lease", lambda out, _: list(out.iterdir()))
    assert write_report(tmp_path) == [tmp_path / ".lease"]


def small_figure():
    return new_figure(1, 1).add_subplot().figure


def test_a_figure_that_is_split_is_cited_by_its_first_part(tmp_path):
    parts = in_parts(range(7), most=3)
    assert [list(items) for items in parts] == [[0, 1], [2, 3], [4, 5, 6]]
    figures = [ReportFigure(name, "ROIs", "", partial(small_figure)) for name in ("summary", "rois", "rois", "rois")]
    with drawing(figures, tmp_path, False, 1) as drawn:
        pass
    pages = [page for own in drawn.values() for page in own]
    assert pages[2].title == "ROIs (2 of 3)"
    assert figure_numbers(pages) == {"summary": 1, "rois": 2, "rois_part-1": 2, "rois_part-2": 3, "rois_part-3": 4}


def test_the_rules_figures_have_room_for_long_names(tmp_path):
    design = renamed(paper_design(), awkward)
    rois = pd.DataFrame(product("1234", [awkward("task")], map(awkward, "AB")), columns=["subject", "task", "roi"])
    tables = {"rois": rois.assign(n_voxels=50)} | rule_tables(rois, design, groups=[awkward("x"), awkward("y")])
    tables["covariates"] = pd.DataFrame({"subject": [*"1234"], "covariate": awkward("age"), "value": [1, 2, 3, 5]})
    figures = [
        each for topic in topics(load_results(write_results(tmp_path, tables, design))) for each in topic.figures
    ]
    faults = {each.name: label_faults(each.draw()) for each in figures if each.name != "attention"}
    assert {"summary", "groups", "covariates", "plane", "biases", "predictions"} <= set(faults)
    assert {name: found for name, found in faults.items() if found} == {}


def test_no_figure_is_longer_than_a_page(tmp_path):
    design = paper_design().restricted_to([*paper_design().single_names, "saw_plank", "saw_glass", "glass_plank"])
    tables = made_up_tables(design, n_subjects=2, rois=[f"region_{n}" for n in range(20)], searchlights=20)
    results = load_results(write_results(tmp_path, tables | rule_tables(tables["rois"], design), design))
    figures = [each for topic in topics(results) for each in topic.figures] + quality_figures(results)
    last_parts = {each.stem: each for each in figures if each.stem not in ("attention", "synthetic_by_type")}
    assert len(last_parts) > 15
    heights = {stem: each.draw().get_figheight() for stem, each in last_parts.items()}
    assert {stem: height for stem, height in heights.items() if height > PAGE_HEIGHT} == {}


def test_many_rois_stand_in_one_table_that_sorts(browser, tmp_path):
    names = [f"parcel_{number}" for number in range(60)]
    rois = pd.DataFrame(product("12", ["main"], names), columns=["subject", "task", "roi"])
    tables = {"rois": rois.assign(n_voxels=[25 * (1 + names.index(roi)) for roi in rois.roi])} | rule_tables(
        rois, PERSON
    )
    rule = tables["rule"]
    rule.loc[rule.term == "gain", "value"] = [np.nan, -3, 10, *np.linspace(-1, 2, 57)]
    folder = write_results(tmp_path, tables, PERSON, {"input": {"table": "betas.tsv"}})
    page = browser.new_context(offline=True, viewport={"width": 1280, "height": 900}).new_page()
    page.goto(page_without_drawing(folder).as_uri())

    def sorted_by(heading):
        page.get_by_role("button", name=heading).click()
        return page.locator(".sortable tbody td:first-child").all_inner_texts()

    assert sorted_by("Gain") == [names[2], *names[:2:-1], names[1], names[0]]
    assert sorted_by("Gain") == [names[1], *names[3:], names[2], names[0]]
    assert sorted_by("Voxels") == names[::-1]
    assert sorted_by("ROI") == names
    page.locator("footer").scroll_into_view_if_needed()
    assert page.evaluate("scrollY") > 500
    assert 0 <= page.locator("nav a").first.bounding_box()["y"] < 100


def test_each_parcel_is_painted_with_the_gain_of_its_own_roi(tmp_path):
    numbers = np.array([0, 1, 2, 3, 2], np.float32).reshape(-1, 1, 1)
    write_image(nib.Nifti1Image(numbers, np.eye(4)), path := tmp_path / "atlas.nii.gz")
    write_json({"ROIs": {1: "parc_9", 2: "parc_10", 3: "parc_2"}}, sidecar_of(path))
    rois = pd.DataFrame({"subject": "1", "task": "main", "roi": ["parc_10", "parc_2", "parc_9"]})
    tables = {"rois": rois.assign(n_voxels=1)} | rule_tables(rois, PERSON)
    tables["rule"].loc[tables["rule"].term == "gain", "value"] = [2, np.nan, 1]
    tables["files"] = pd.DataFrame([{"subject": "1", "roi": "parc", "kind": "atlas", "path": path.name}])
    gain = parcel_maps(load_results(write_results(tmp_path, tables, PERSON, space=None)))[0]
    (images,) = gain.draw.args
    np.testing.assert_array_equal(images["parc"].get_fdata().ravel(), [np.nan, 1, 2, np.nan, 2])
