"""What is said and drawn of a study whose rule differs between groups, sessions and types of pair.

Everything is an average, except that the patients' LOC sums after training, and that FFA sums only the near pairs.
"""

import re
from dataclasses import replace

import numpy as np
import pytest

from mvpa_pairs.report.results_text import results_texts
from mvpa_pairs.report.sections.rule import SECTION
from mvpa_pairs.report.text.finding import finding
from mvpa_pairs.sessions import in_session, with_session_column
from tests.report.fitted_study import fitted_study
from tests.report.test_true_sentences import DESIGNS, RULES, Truth, subject

DESIGN, GROUPS, SESSIONS = DESIGNS["types"], ["control", "patient"] * 6, ["pre", "post"]
AVERAGE, SUM, MAX = (Truth(name, *RULES[name]) for name in ("an average", "a sum", "a max"))


def study(truths):
    """`truths` maps (task, session, ROI) to a function from a group to the truth of each type of pair."""
    rng = np.random.default_rng(1)
    places = {
        (in_session(task, session), roi): [subject(DESIGN, truth(group), rng, 40) for group in GROUPS]
        for (task, session, roi), truth in truths.items()
    }
    results = fitted_study(DESIGN, places, {"group": GROUPS})
    results.settings["input"]["sessions"] = SESSIONS
    return replace(results, tables={name: with_session_column(rows) for name, rows in results.tables.items()})


def alike(truth):
    return lambda group: {"all": truth}


@pytest.fixture(scope="module")
def training():
    truths = {("main", session, roi): alike(AVERAGE) for session in SESSIONS for roi in ("V1", "LOC")}
    truths["main", "post", "LOC"] = lambda group: {"all": SUM if group == "patient" else AVERAGE}
    return study(truths | {("main", session, "FFA"): lambda _: {"near": SUM, "other": MAX} for session in SESSIONS})


def plain(text):
    return " ".join(text.split())


def test_each_rule_is_said_of_its_own_places(training):
    said = dict(map(reversed, re.findall(r"In ([^.]*?), the responses [^.]*?with (an? \w+)", plain(finding(training)))))
    assert said == {
        "an average": "V1, in LOC for session pre and for group control in session post",
        "a sum": "LOC for group patient in session post, in FFA for pairs of type near in session pre and for "
        "pairs of type near in session post",
        "a max": "FFA for pairs of type other in session pre and for pairs of type other in session post",
    }


def test_a_difference_between_groups_is_said_of_its_own_session(training):
    assert "the gain differed between groups in LOC (session post)." in plain(finding(training))
    assert "patient vs control, was significantly above 0 in LOC (session post) (" in plain(
        results_texts(training, {})[1]
    )


def test_the_tests_of_some_places_do_not_speak_for_all(training):
    text = plain(results_texts(training, {})[1])
    assert "from 1 in V1 (session pre), V1 (session post) or LOC (session pre) (" in text
    assert "below 2 in V1 (session pre), V1 (session post) and LOC (session pre) (" in text


def test_tasks_are_said_to_differ_within_a_session_and_sessions_not_to_be_compared():
    truths = {(task, session, "LOC"): alike(AVERAGE) for task in "ab" for session in SESSIONS}
    text = plain(results_texts(study(truths | {("b", "post", "LOC"): alike(SUM)}), {})[1])
    assert "of the rule between tasks were significant for the gain, a, session post − b, session post (−" in text


def test_the_plane_and_the_printed_results_show_the_fits_of_the_text(training):
    planted = {"LOC, session post, control": "average", "LOC, session post, patient": "sum"}
    planted |= dict.fromkeys(["V1, session pre", "V1, session post", "LOC, session pre"], "average")
    planted |= {f"FFA, session {each}, near": "sum" for each in SESSIONS}
    planted |= {f"FFA, session {each}, other": "max" for each in SESSIONS}
    corners = {"average": (0.5, 0.5), "sum": (1, 1), "max": (1, 0)}
    (plane,) = (each for topic in SECTION.topics(training) for each in topic.figures if each.name == "plane")
    panels = {plain(ax.get_title("left").replace("\n", ", ")): ax for ax in plane.draw().axes}
    assert panels.keys() == planted.keys()
    for title, ax in panels.items():
        for centre in (ax.collections[-1].get_offsets()[0], ax.patches[0].get_xy().mean(axis=0)):
            np.testing.assert_allclose(centre, corners[planted[title]], atol=0.06)

    rows = re.findall(r"^ *main +(\w+) +(\w+) +(\w+) +(\w+) +(.*)$", repr(training), re.MULTILINE)
    printed = {
        ", ".join([roi, f"session {when}", *{kind, group} - {"all"}]): rule for when, roi, kind, group, rule in rows
    }
    assert printed == planted


def test_an_roi_that_is_only_counted_gets_no_verdict_that_is_true_of_none_of_its_types():
    truths = {("main", "pre", f"V{number}"): alike(AVERAGE) for number in range(6)}
    results = study(truths | {("main", "pre", "FFA"): lambda _: {"near": SUM, "other": MAX}})
    assert "The other ROI, FFA, needed a fit for each type of pair." in finding(results)
