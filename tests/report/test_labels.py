"""No label is cut off, covered, or read as anything but text."""

from itertools import combinations

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvpa_pairs import PairDesign, report
from mvpa_pairs.report.figures.plots.labels import distinct_labels
from mvpa_pairs.report.figures.style import as_label, new_figure
from mvpa_pairs.report.page.chapters import quality_figures, topics
from mvpa_pairs.study.analyses.catalogue import load_results
from tests.report.inspecting import drawn_labels, label_faults
from tests.report.made_up import made_up_tables


def test_the_check_finds_clipped_and_overlapping_labels():
    figure = new_figure()
    for x, y, text in ((0.5, 0.5, "one"), (0.51, 0.5, "two"), (0.99, 0.2, "past the edge"), (0.1, 0.1, "fine")):
        figure.text(x, y, text)
    figure.subplots().set_axis_off()
    assert label_faults(figure) == ["past the edge", ("one", "two")]


def test_every_figure_has_room_for_long_names(awkward_results):
    results = load_results(awkward_results)
    figures = [figure for topic in topics(results) for figure in topic.figures] + quality_figures(results)
    assert len(figures) > 20
    faults = {figure.name: label_faults(figure.draw()) for figure in figures if figure.name != "attention"}
    assert {name: found for name, found in faults.items() if found} == {}


def test_many_rois_conditions_and_subjects_have_room():
    many_rois = pd.DataFrame({"roi": [f"Left region {number}" for number in range(60)], "accuracy": 0.7})
    many_subjects = pd.DataFrame({"subject": [f"{number:03}" for number in range(90)], "run": "1", "mean_fd_mm": 0.1})
    design = PairDesign({f"{a} and {b}": (a, b) for a, b in combinations("ABCDEFGHIJKLMN", 2)})
    tables = made_up_tables(design, n_subjects=1, rois=("LOC",))
    figures = [
        report.plot_accuracy(many_rois),
        report.plot_motion(many_subjects),
        report.plot_accuracy_matrix(tables["decoding"]),
        report.plot_responses(tables["responses"]),
    ]
    assert [label_faults(figure) for figure in figures] == [[]] * len(figures)
    assert set(many_rois.roi) <= {text.replace("\n", " ") for text, _ in drawn_labels(figures[0])}


@pytest.mark.parametrize("name", ["$x^$", r"$\notacommand$", r"5 \$ or 6 $", "_hidden"])
def test_names_are_not_mathematics(name):
    figure = report.plot_synthetic(pd.DataFrame({"task": name, "roi": name, "training": [name], "accuracy": 0.7}))
    assert sum(text.replace("\n", " ").replace(r"\$", "$") == name for text, _ in drawn_labels(figure)) == 3


@given(st.text(max_size=200), st.integers(4, 40), st.integers(1, 4))
def test_a_label_keeps_to_its_room(name, width, max_lines):
    lines = as_label(name, width, max_lines).replace(r"\$", "$").split("\n")
    assert len(lines) <= max_lines
    assert max(map(len, lines)) <= width


def test_names_that_differ_only_in_the_middle_stay_apart():
    names = [f"stimulus_category_{what}_shown_above_the_fixation_point" for what in ("face", "house", "horse")]
    labels = distinct_labels(names, 32, max_lines=1)
    assert [what in label for what, label in zip(("face", "house", "horse"), labels, strict=True)] == [True] * 3
