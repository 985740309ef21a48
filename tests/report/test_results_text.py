"""results.md holds the tables' numbers and no others, in the order and with the caveats that a journal expects."""

import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from mvpa_pairs.design import PairDesign
from mvpa_pairs.report.methods import write_methods
from mvpa_pairs.report.results_text import results_texts
from mvpa_pairs.simulate.choices import PlantedRule, SeparateRuns
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.study.analyses.catalogue import TABLES, group_tests, load_results
from tests.report.fitted_study import fitted_study, simulated
from tests.report.made_up import awkward, made_up_tables
from tests.report.numbers_in_text import untraced_numbers

SIX = PairDesign({a + b: (a, b) for a, b in combinations("abcd", 2)})
CUED = PairDesign({a + b: {"attended": a, "ignored": b} for a, b in ("ab", "ba")})
PLANNED = {
    "averaging": {"term": ["gain"], "roi": ["LOC"], "against": 1},
    "top": {"term": ["position_bias"], "roi": ["LOC"]},
}
FIGURES = {"summary": 1, "accuracy": 2, "rdms_task-a": 3, "rdms_task-b": 4, "rdms": 3, "synthetic": 5}


def both_texts(results, figures=FIGURES):
    return "\n".join(results_texts(results, figures))


def with_every_analysis(results):
    """The fitted rule, beside made-up rows of the other analyses and real tests of those."""
    design, rng = results.design, np.random.default_rng(0)
    places = results.tables["rois"][["subject", "task", "roi"]]
    made_up = made_up_tables(design, len(results.subjects), places.task.unique(), list(places.roi.unique()))
    tables = {
        name: rows.assign(subject=(rows.subject.astype(int) - 1).map("{:02}".format))
        for name, rows in made_up.items()
        if "subject" in rows and len(rows) and results.tables[name].empty and name != "weights_corrected"
    }
    distances = tables["decoding"].assign(distance=lambda rows: rows.accuracy / 30).drop(columns=["kind", "accuracy"])
    fits = places.merge(pd.DataFrame({"model": ["shape", "use"], "correlation": [0.5, 0.1]}), how="cross")
    fits.correlation += rng.normal(0, 0.1, len(fits))
    cells = places[["task", "roi"]].drop_duplicates()
    prevalence = {"n": len(results.subjects), "n_significant": 7, "prevalence_low": 0.578, "p_majority_corrected": 0.02}
    further = {
        "distances": distances,
        "model_fits": fits.assign(ceiling_low=0.55, ceiling_high=0.7, n_distances=190),
        "prevalence": cells.assign(kind="all contrasts", **prevalence),
        "gain_spheres": cells.assign(n_spheres=1234, n_above_average=41, n_below_sum=1177),
    }
    tables |= {name: TABLES[name].stack([rows]) for name, rows in further.items()}
    stats = TABLES["stats"].stack([results.tables["stats"], group_tests(tables, design)])
    return replace(results, tables=results.tables | tables | {"stats": stats})


@pytest.fixture(scope="module")
def subjects():
    return simulated(paper_design(), PlantedRule((0.66, 0.28), position_bias=0.3), n=10, n_voxels=80)


@pytest.fixture(scope="module")
def one_roi(subjects):
    return with_every_analysis(fitted_study(paper_design(), {"LOC": subjects}, planned=PLANNED))


@pytest.fixture(scope="module")
def several(subjects):
    summing = simulated(paper_design(), "sum", n=10, n_voxels=80)
    places = {("a", awkward("LOC")): subjects, ("a", "FFA"): summing, ("b", awkward("LOC")): summing}
    participants = {"group": [awkward("patient"), "control"] * 5, "age": np.arange(10.0) ** 1.5}
    return with_every_analysis(fitted_study(paper_design(), places, participants))


def test_every_number_is_in_the_tables(one_roi, several, awkward_results):
    stored = Path(__file__).parents[1] / "io" / "format_2" / "results"
    for results in (one_roi, several, load_results(awkward_results), load_results(stored)):
        assert untraced_numbers(both_texts(results), results) == []


def test_a_wrong_number_would_be_noticed(one_roi):
    text = both_texts(one_roi)
    numbers = list(re.finditer(r"\d\.\d\d", text))
    assert len(numbers) > 60
    changed = text
    for found in reversed(numbers):
        changed = f"{changed[: found.start()]}{float(found[0]) + 0.13:.2f}{changed[found.end() :]}"
    assert len(untraced_numbers(changed, one_roi)) > text.count("t(") >= 10
    # Each of these numbers is somewhere in the tables, but not beside its neighbours.
    first, second = (found[0] for found in list(re.finditer(r"t\(9\) = \S+,", text))[:2])
    assert untraced_numbers(text.replace(first, second, 1), one_roi)


def test_the_results_hold_the_planned_tests_and_the_rule_and_the_supplement_all_else(one_roi):
    main, rest = results_texts(one_roi, FIGURES)
    assert re.findall("^#+ (.*)", main, re.M) == ["Results", "Planned comparisons", "The rule"]
    assert re.findall("^#+ (.*)", rest, re.M) == [
        *("Supplementary results", "The rule", "Map of the gain", "Decoding", "Representational similarity"),
        *("Responses", "Controls"),
        *("The published methods", "Constituent weights", "Regressions", "Synthetic training"),
    ]
    assert "averaging, the gain in LOC did not differ significantly from 1 (" in main
    assert "top, the position bias in LOC was significantly above 0 (0.3" in main
    assert "planned comparison" not in rest and "exploratory" in rest.split("##")[0]
    assert all("The data are simulated" in text.split("##")[0] for text in (main, rest))
    assert "Test patterns were averaged over runs" in rest
    assert "7 of 10 subjects were above chance" in rest and "at least 57 %" in rest


def test_no_finding_is_counted_as_several(several):
    text = both_texts(several)
    assert "The tests of the rule between ROIs were significant for the" in text
    assert not re.search(r"\d tests|the m(ax|in) weight in", text)


def test_with_no_rule_the_results_hold_the_decoding(one_roi):
    no_rule = {name: one_roi.tables[name][:0] for name in ("rule", "verdict")}
    main, rest = results_texts(replace(one_roi, tables=one_roi.tables | no_rule), FIGURES)
    assert "## Decoding" in main and "Holm-corrected within" in main and "## Decoding" not in rest


def test_a_gain_that_differs_from_2_is_called_a_sum_only_with_a_word_of_the_margin():
    planned = {"adding": {"term": ["gain"], "roi": ["LOC"], "against": 2}}
    results = fitted_study(SIX, {"LOC": simulated(SIX, (0.95, 0.95), reliability=0.995)}, planned=planned)
    text = results_texts(results, {})[0]
    assert "was significantly below 2" in text and "consistent with a sum," in text
    assert "excluded exactly 2, but the difference was within the margin" in text


def test_the_published_methods_rank_no_rules_and_test_no_nested_r2(one_roi):
    passages = both_texts(one_roi).split("## The published methods")[1]
    (about_r2,) = [sentence for sentence in passages.split(". ") if "R²" in sentence]
    for text in (about_r2.split("\n")[0], passages.split("### Synthetic training")[1]):
        assert not re.search(r"significan|p [<=]|t\(|better|best", text)


def test_only_figures_that_were_drawn_and_tables_that_follow_are_cited(several):
    assert re.findall(r"Figures? (\d[\d, and]*)\)", both_texts(several)) == ["1", "2", "3 and 4", "5"]
    for text, series in zip(results_texts(several, FIGURES), ("", "S"), strict=True):
        cited = [n for found in re.findall(r"See Tables? (.*)", text) for n in re.findall(r"S?\d+", found)]
        assert cited == re.findall(r"\*\*Table (S?\d+)", text) == [f"{series}{n + 1}" for n in range(len(cited))]


def test_the_gain_of_a_sum_is_given_for_the_number_of_parts():
    design = PairDesign({"".join(three): three for three in combinations("abcd", 3)})
    text = both_texts(fitted_study(design, {"LOC": simulated(design, "sum")}), {})
    assert "1 for an average and 3 for a sum" in text
    assert "did not differ significantly from 3" in text


def test_the_gain_of_a_few_subjects_has_their_own_interval_and_no_test_across_them():
    text = both_texts(fitted_study(SIX, {"LOC": simulated(SIX, "sum", n=2)}), {})
    assert "95 % CI" in text and "describes these subjects only" in text
    assert "t(1)" not in text


def test_names_stay_text(several):
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(both_texts(several))
    inline = [token for block in blocks for token in block.children or []]
    assert {token.type for token in inline} == {"text", "strong_open", "strong_close"}
    assert not {"html_block", "bullet_list_open", "blockquote_open"} & {block.type for block in blocks}
    for name in (f"{awkward('LOC')} (task a)", f"{awkward('LOC')} (task b)"):
        assert name in [token.content for token in inline]


def test_400_parcels_stay_readable():
    results = fitted_study(SIX, {"sums": simulated(SIX, "sum"), "averages": simulated(SIX, "average")})
    copies = pd.DataFrame({"roi": ["sums"] * 300 + ["averages"] * 100, "parcel": [f"atlas_{n}" for n in range(400)]})
    tables = {
        name: rows.merge(copies).assign(roi=lambda rows: rows.parcel)[rows.columns] if "roi" in rows else rows
        for name, rows in results.tables.items()
    }
    results = replace(results, tables=tables)
    text = both_texts(results)
    assert untraced_numbers(text, results) == []
    assert len(set(re.findall(r"atlas_\d+", text))) == 6
    assert "Of the 394 other ROIs, 294 allowed a sum alone and 100 allowed an average alone." in text
    assert len(results_texts(results, FIGURES)[0].split()) < 700


def test_a_gain_that_is_a_lower_bound_is_not_tested_against_a_sum():
    design = PairDesign(SIX.pairs, {name: (name, "centre") for name in "abcd"})
    planned = {"adding": {"term": ["gain"], "roi": ["LOC"], "against": 1}}
    subjects = simulated(design, PlantedRule("sum", position_tolerance=0.5))
    main, rest = results_texts(fitted_study(design, {"LOC": subjects}, planned=planned), {})
    planned, rule = main.split("## The rule")
    assert "assumptions that are stated with the rule below apply here" in planned
    assert "the gain is a lower bound" in rule
    assert "significantly from 1" in rest and not re.search("(from|below) 2", rest)


@pytest.mark.parametrize(
    ("design", "settings", "stated", "absent"),
    [
        (SIX, {}, ["s·|a − b|/2", "θ = M⁻¹m", "whitened by", "t intervals"], "across voxels|separate runs|attention"),
        (SIX, {"n": 2}, ["jackknife over the folds, and describe those subjects"], "t intervals"),
        (SIX, {"n_runs": 8, "separate_runs": True}, ["shared no condition"], "divided out"),
        (SIX, {"n_runs": 8, "separate_runs": SeparateRuns(0.8, ["ab"])}, ["showed (ab) was divided"], "shared no"),
        (CUED, {}, ["not identify came from the regression across voxels", "Doostani"], r"s·\|"),
        (
            PairDesign({"abc": ["a", "b", "c"], "abd": ["a", "b", "d"]}),
            {},
            ["k for a sum", "of 3 parts"],
            "2 for a sum",
        ),
    ],
)
def test_the_methods_give_the_estimator_as_it_was_used(design, settings, stated, absent, tmp_path):
    write_methods(fitted_study(design, {"LOC": simulated(design, "sum", **settings)}), tmp_path / "methods.md")
    text = (tmp_path / "methods.md").read_text(encoding="utf-8")
    assert [phrase for phrase in stated if phrase not in text] == []
    assert not re.search(absent, text.split("## References")[0])


def test_the_methods_give_groups_and_planned_tests_only_where_they_ran(one_roi, several, tmp_path):
    texts = []
    for results in (one_roi, several):
        settings = results.settings | {"rsa": {}, "input": results.settings["input"] | {"rating_column": "rating"}}
        write_methods(replace(results, settings=settings), tmp_path / "methods.md")
        texts.append((tmp_path / "methods.md").read_text(encoding="utf-8"))
    for phrase, where in (("2 comparisons as planned: averaging and top", 0), ("HC2", 1), ("control (n = 5) and", 1)):
        assert [phrase in text for text in texts] == [where == 0, where == 1]
