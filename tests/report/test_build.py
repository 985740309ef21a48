"""The whole report: of awkward names, of real data, and of a small simulated design, in a real browser."""

import shutil
from html.parser import HTMLParser
from itertools import combinations
from urllib.parse import unquote

import pandas as pd
import pytest

from mvpa_pairs import PairDesign
from mvpa_pairs.commands.run import run_study
from mvpa_pairs.commands.simulate import simulate_dataset
from mvpa_pairs.report import write_report
from mvpa_pairs.report.figures import drawing
from mvpa_pairs.report.page.chapters import topics
from mvpa_pairs.study.analyses.catalogue import load_results
from mvpa_pairs.study.analyses.rule import NO_RUNS_FAMILIES
from tests.report.inspecting import page_text
from tests.report.made_up import awkward, made_up_tables, write_results
from tests.stats.families import Family


@pytest.fixture(scope="module")
def awkward_page(awkward_results):
    return write_report(awkward_results)


@pytest.fixture(scope="module")
def haxby_page(real_data, tmp_path_factory):
    dataset = real_data / "haxby"
    return run_study(dataset, tmp_path_factory.mktemp("haxby"), dataset / "study.toml", n_jobs=1).report


@pytest.fixture(scope="module")
def kliger_page(real_data, tmp_path_factory):
    (table,) = (real_data / "kliger_yovel").glob("*.csv")
    config = {"input": {"table": table.name}, "pairs": {"person_PSC": ["face_PSC", "body_PSC"]}}
    return run_study(table.parent, tmp_path_factory.mktemp("kliger"), config, n_jobs=1).report


@pytest.fixture(scope="module")
def three_objects_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three_objects")
    design = PairDesign({f"{a}_{b}": (a, b) for a, b in combinations(["cup", "key", "shoe"], 2)})
    simulate_dataset(
        folder / "data", design=design, rule="sum", subjects=2, runs=6, tasks=["oneback"], reliability=0.98, n_jobs=1
    )
    config = {
        "input": {"task": "oneback", "baseline": "fixation"},
        "localizer": {"task": "localizer"},
        "rois": {"pLOC": {"contrast": "objects - scrambled", "within": "lateral_occipital"}},
        "pairs": design.to_dict()["pairs"],
        "decoding": {"splits": 4},
    }
    return run_study(folder / "data", folder / "results", config, n_jobs=1).report


def figures_of(page):
    return {path.stem.split("_task-")[0] for path in (page.parent / "figures").glob("*.png")}


class Elements(HTMLParser):
    """A page's tags, its links, and the number of rows in its tables of tests."""

    def __init__(self, page):
        super().__init__()
        self.tags, self.links, self.n_tests, self._among_tests = set(), [], 0, False
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "details":
            self._among_tests = ("class", "tests") in attrs
        elif tag == "a":
            self.links.append(unquote(dict(attrs)["href"]))
        elif self._among_tests and tag in ("tr", "thead"):
            self.n_tests += 1 if tag == "tr" else -1

    def handle_endtag(self, tag):
        self._among_tests &= tag != "details"


@pytest.mark.parametrize("study", ["awkward_page", "haxby_page", "kliger_page", "three_objects_page"])
def test_the_page_works_offline_in_a_browser(study, browser, request, tmp_path):
    alone = shutil.copy(request.getfixturevalue(study), tmp_path / "report.html")
    page = browser.new_context(offline=True, viewport={"width": 1280, "height": 900}).new_page()
    complaints = []
    for event in ("console", "pageerror", "requestfailed", "dialog"):
        page.on(event, lambda what: complaints.append(what))
    page.goto(alone.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(folded => folded.open = true)")
    widths = page.evaluate("Promise.all([...document.images].map(each => each.decode().then(() => each.naturalWidth)))")
    assert len(widths) >= 3
    assert all(widths)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    assert page.evaluate("[...document.links].every(link => !link.hash || document.querySelector(link.hash))")
    assert page.locator("figure").first.bounding_box()["y"] < 900
    assert complaints == []


def test_every_figure_and_every_test_is_on_the_page(awkward_page):
    elements, folder = Elements(awkward_page), awkward_page.parent
    assert elements.n_tests == len(load_results(folder).tables["stats"])
    assert all((folder / link).exists() for link in elements.links if not link.startswith("#"))
    drawn = {f"figures/{path.name}" for path in (folder / "figures").glob("[!.]*")}
    assert drawn == {link for link in elements.links if link.startswith("figures/")}
    assert figures_of(awkward_page) == {
        *("single_decoding", "pair_decoding", "responses", "sum_regression", "weighted_regression", "synthetic"),
        *("synthetic_by_type", "plane", "weights", "weights_by_type", "recovery", "constituent_weights"),
        *("constituent_maps", "accuracy", "accuracy_matrix", "searchlight", "searchlight_subjects", "ratings"),
        *("gaze", "rois", "roi_sizes", "reliability", "motion", "summary", "biases", "rule_fits", "predictions"),
    }


def test_names_stay_text_and_nothing_is_hidden(awkward_page):
    text = page_text(awkward_page)
    assert "script" not in Elements(awkward_page).tags
    assert [path.name for path in awkward_page.parent.parent.iterdir()] == ["results"]
    opening = text[: text.index("Crosses are the named rules")]
    for stated in ("Simulated data.", "No results for 1 subject: 99", "a weighting towards", awkward("LOC")):
        assert stated in opening
    for stated in (awkward("The disk was full."), "run-4 moved too much.", "describes voxels", "the average the same"):
        assert stated in text


def test_haxby_has_no_pairs_and_no_tests(haxby_page):
    text = page_text(haxby_page)
    accuracy = load_results(haxby_page.parent).tables["decoding"].accuracy.mean()
    assert f"no rule was estimated. In 1 subject, mean decoding accuracy was {accuracy:.2f} in slice" in text
    assert "there are no group tests" in text
    assert "imulat" not in text
    assert figures_of(haxby_page) == {"accuracy_matrix", "searchlight_subjects", "responses", "rois", "motion"}


def test_kliger_and_yovel_get_their_published_weights(kliger_page):
    text = page_text(kliger_page)
    assert "the weights are uncorrected" in text
    assert "FFA_Right 13 0.739" in text
    assert "EBA_Right 15 0.134" in text
    assert figures_of(kliger_page) == {
        *("summary", "summary_of_all", "biases", "weights", "constituent_weights", "responses", "roi_sizes"),
        "robustness",
    }


def test_three_objects_without_positions(three_objects_page):
    assert "In pLOC, the responses to pairs were consistent with a sum" in page_text(three_objects_page)
    assert {"plane", "synthetic", "sum_regression"} <= figures_of(three_objects_page)
    assert not {"single_decoding", "synthetic_by_type", "weighted_regression"} & figures_of(three_objects_page)
    assert "position bias" not in (three_objects_page.parent / "methods.md").read_text(encoding="utf-8")


def test_every_family_of_tests_stands_with_its_figure(awkward_results):
    placed = [family for topic in topics(load_results(awkward_results)) for family in topic.families]
    measures = ("Rule", "Accuracy", "Classification", "Representational similarity")
    of_participants = [f"{measure} {test}" for measure in measures for test in ("between groups", "and covariates")]
    assert sorted(placed) == sorted([*Family, *NO_RUNS_FAMILIES, *of_participants])


@pytest.fixture(scope="module")
def few_tables():
    tables = made_up_tables(n_subjects=2, rois=("LOC",))
    return {name: tables[name] for name in ("rois", "gaze")}


def test_a_rerun_removes_our_stale_figures_and_keeps_the_users(few_tables, tmp_path):
    assert figures_of(write_report(write_results(tmp_path, few_tables))) == {"gaze", "roi_sizes"}
    for name in ("mine.png", ".partial-1234-gaze.png"):
        (tmp_path / "figures" / name).touch()
    write_report(write_results(tmp_path, few_tables | {"gaze": pd.DataFrame()}))
    assert {path.name for path in (tmp_path / "figures").glob("*.p*")} == {"mine.png", "roi_sizes.pdf", "roi_sizes.png"}


def test_workers_draw_the_same_bytes_and_only_simulated_figures_say_so(few_tables, tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "_FIGURES_WORTH_A_WORKER", 1)
    one, two, real = (
        write_report(write_results(tmp_path / name, few_tables, simulated=name != "real"), n_jobs).parent
        for name, n_jobs in (("one", 1), ("two", 2), ("real", 1))
    )
    for name in ("report.html", "figures/gaze.pdf"):
        assert (one / name).read_bytes() == (two / name).read_bytes()
    assert (one / "figures/gaze.png").read_bytes() != (real / "figures/gaze.png").read_bytes()
