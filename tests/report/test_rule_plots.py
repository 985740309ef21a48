"""The figures of the rule show each term under its own name."""

import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

import mvpa_pairs as mp
from mvpa_pairs import report
from mvpa_pairs.combination.corrected.region import outline
from mvpa_pairs.report.figures import fonts
from mvpa_pairs.report.figures.style import as_label
from mvpa_pairs.report.figures.term_labels import bias_labels, weight_labels
from mvpa_pairs.report.sections.rule import SECTION
from tests.report.fitted_study import fitted_study, simulated
from tests.report.inspecting import drawn_labels, label_faults, legend

CUED = mp.PairDesign({f"{a}{b}": {"attended": a, "ignored": b} for a in "ABC" for b in "ABC" if a != b})


def estimates(ax, rows):
    """{(row, series): (value, shape)}"""
    marks = [line for line in ax.lines if line.get_marker() != "None"]
    return {
        (rows[round(y)], line.get_label()[1:]): (x, line.get_marker()) for line in marks for x, y in line.get_xydata()
    }


def row_names(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def terms(**by_roi):
    rows = [(roi, term, value) for roi, values in by_roi.items() for term, value in values.items()]
    table = pd.DataFrame(rows, columns=["roi", "term", "value"])
    return table.assign(ci_low=table.value - 0.1, ci_high=table.value + 0.2)


def test_the_summary_puts_each_term_in_its_row_and_panel():
    table = terms(
        LOC={"gain": 2.0, "role_bias": 0.4, "explained": 0.9}, FFA={"gain": 1.1, "role_bias": -0.2, "explained": np.nan}
    )
    published = pd.DataFrame({"roi": "LOC", "term": ["max_weight", "min_weight"] * 2, "value": [0.5, 0.3, 0.7, 0.3]})
    verdicts = pd.DataFrame({"roi": ["FFA", "LOC"], "verdict": ["average", "sum"]})
    figure = report.plot_summary(table, design=CUED, verdicts=verdicts, uncorrected=published)
    gain, balance, fit = ({key: x for key, (x, _) in estimates(ax, row_names(figure)).items()} for ax in figure.axes)
    corrected, uncorrected, bias = legend(figure)
    assert (uncorrected, bias) == ("published method, uncorrected", "attended − ignored")
    assert gain == pytest.approx({("LOC", corrected): 2, ("FFA", corrected): 1.1, ("LOC", uncorrected): 0.9})
    assert balance == {("LOC", bias): 0.4, ("FFA", bias): -0.2}
    assert fit == {("LOC", ""): 0.9}
    assert [text.get_text() for text in figure.axes[2].texts][1:] == ["cannot tell", "sum", "average"]
    intervals = np.array(figure.axes[1].collections[-1].get_segments())[:, :, 0]
    np.testing.assert_allclose(intervals, [[0.3, 0.6], [-0.3, 0]], atol=1e-12)


def test_a_fit_draws_the_figure_that_the_report_has_for_its_data():
    design = mp.PairDesign({"ab": ("a", "b")})
    subjects = simulated(design, (0.7, 0.4))
    [topic, *_] = SECTION.topics(fitted_study(design, {"": subjects}, jackknife=True))
    ours, reports = mp.fit_rule(subjects, design).plot(), topic.figures[0].draw()
    assert sorted(text for text, _ in drawn_labels(ours)) == sorted(text for text, _ in drawn_labels(reports))
    for one, other in zip(ours.axes, reports.axes, strict=True):
        np.testing.assert_allclose(one.lines[0].get_xydata(), other.lines[0].get_xydata())
    assert ours._repr_png_().startswith(b"\x89PNG")


def test_each_figure_of_the_rule_takes_a_fit_as_it_is():
    fit = mp.fit_rule(simulated(CUED, (0.7, 0.4)), CUED)
    for plot in (report.plot_summary, report.plot_biases, report.plot_named_weights, report.plot_attention):
        assert any("ignored" in text for text, _ in drawn_labels(plot(fit)))
    assert report.plot_plane(fit).axes[0].collections[-1].get_offsets()[0].tolist() == pytest.approx(
        fit.terms.value[["max_weight", "min_weight"]].tolist()
    )
    assert "fitted rule" in row_names(report.plot_rule_fits(fit))
    assert len(report.plot_predictions(fit).axes[0].collections[-1].get_offsets()) == len(CUED.pairs)


def test_a_fit_without_an_estimate_says_why_it_cannot_be_drawn():
    fit = mp.fit_rule(simulated(CUED, "sum", n=5, n_voxels=40, reliability=0), CUED)
    with pytest.raises(mp.NotEstimable) as refusal:
        fit.plot()
    assert fit.reason in str(refusal.value)


def test_a_fit_shows_each_type_of_pair_and_a_types_fit_only_itself():
    design = mp.paper_design()
    fit = mp.fit_rule(simulated(design, "sum", n=5, n_voxels=60), design)
    assert row_names(fit.plot()) == ["all pairs", *design.pairs_by_type]
    [(gain, _)] = estimates(fit.by_type["other"].plot().axes[0], [""]).values()
    assert gain == pytest.approx(fit.by_type["other"].terms.value["gain"])


def test_a_sum_of_three_parts_has_a_gain_of_three():
    figure = report.plot_summary(terms(LOC={"gain": 2.0}), design=mp.PairDesign({"desk": ["cup", "book", "clock"]}))
    assert {text.get_text(): text.get_position()[0] for text in figure.axes[0].texts} == {"average": 1, "sum": 3}


def test_a_score_that_is_off_the_scale_becomes_an_arrowhead():
    figure = report.plot_rule_fits(terms(LOC={"explained": 0.9, "explained:sum": -30, "explained:max": 0.5}))
    shown = estimates(figure.axes[0], row_names(figure))
    assert (shown["fitted rule", ""], shown["max", ""], shown["sum", ""][1]) == ((0.9, "o"), (0.5, "o"), "<")
    assert figure.axes[0].get_xlim()[0] > -1


@pytest.mark.parametrize(("first", "second"), [("left", "right"), ("right", "left")])
def test_a_planted_contralateral_bias_is_positive_under_that_name(first, second):
    singles = {f"{what} {where}": (what, where) for what in "ABC" for where in (first, second)}
    pairs = {a + b: (f"{a} {first}", f"{b} {second}") for a in "ABC" for b in "ABC" if a != b}
    design = mp.PairDesign(pairs, singles)
    patterns = mp.simulate_patterns(design, "average", n_runs=4, n_voxels=100, reliability=0.99, bilateral=True)
    values, in_left = patterns.values.copy(), patterns.coordinates_mm[:, 0] < 0
    at = {name: place for place, name in enumerate(patterns.conditions)}
    for pair, parts in pairs.items():
        left, right = (values[:, at[name]] for name in sorted(parts, key=lambda name: singles[name][1]))
        values[:, at[pair]] += 0.2 * np.where(in_left, right - left, left - right)
    fit = mp.fit_rule([mp.Patterns(values, patterns.conditions, patterns.mask_img)], design)
    sign = {"contralateral − ipsilateral": 1, "ipsilateral − contralateral": -1}
    label = bias_labels(fit.terms.index, design)["hemisphere_bias"]
    assert sign[label] * fit.terms.value["hemisphere_bias"] == pytest.approx(0.4, abs=0.1)


def test_of_two_objects_the_one_listed_first_leads():
    names = ["object_bias:body", "object_bias:face"]
    assert bias_labels(names, mp.PairDesign({"person": ["face", "body"]})) == {"object_bias:face": "face − body"}


def test_an_object_and_a_position_of_one_name_stay_apart():
    labels = weight_labels(["object_weight:top", "position_weight:top", "object_weight:cup"])
    assert list(labels.values()) == ["object weight of top", "cup", "position weight of top"]


def test_what_fit_rule_gives_can_be_drawn():
    rule = mp.PlantedRule("sum", attention=2, sigma=0.5)
    fit = mp.fit_rule([mp.simulate_patterns(CUED, rule, n_runs=4, n_voxels=100, seed=seed) for seed in range(5)], CUED)
    attention = report.plot_attention(fit.terms, design=CUED)
    drawn = [estimates(ax, [""])["", ""][0] for ax in attention.axes]
    assert drawn == pytest.approx(list(fit.terms.value[["role_weight:ignored", "attention_beta", "attention_sigma"]]))
    plane = report.plot_plane(fit.terms, region=fit.region)
    np.testing.assert_allclose(plane.axes[0].patches[0].get_xy()[: len(fit.region)], fit.region)
    predictions = report.plot_predictions(fit.responses, unit="%")
    subjects, _ = (dots.get_offsets() for dots in predictions.axes[0].collections)
    np.testing.assert_allclose(subjects, fit.responses[["predicted", "observed"]])
    assert [label_faults(figure) for figure in (attention, plane, predictions)] == [[]] * 3


def test_the_region_covers_no_rule_that_lies_in_a_gap_of_it():
    ticks = np.arange(-0.5, 1.51, 0.025)
    grid = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
    ring_and_island = (abs(np.hypot(*(grid - 0.5).T) - 0.3) < 0.1) | (grid.sum(axis=1) > 1.9)
    region = pd.DataFrame(outline(grid[ring_and_island]), columns=["max_weight", "min_weight"])
    figure = report.plot_plane(pd.DataFrame({"term": ["gain"], "value": 1}), region=region)
    figure.canvas.draw()
    pixels, (ax,) = np.asarray(figure.canvas.buffer_rgba())[::-1], figure.axes
    places = {"hole": (0.5, 0.4), "ring": (0.8, 0.5), "gap": (0.95, 0.8), "island": (1.2, 1.0), "outside": (0.1, -0.1)}
    colours = {name: pixels[tuple(ax.transData.transform(at).astype(int)[::-1])] for name, at in places.items()}
    assert [name for name, (red, _, blue, _) in colours.items() if blue > red] == ["ring", "island"]


def test_the_task_of_data_without_tasks_titles_no_panel():
    table = pd.DataFrame({"task": "main", "roi": "LOC", "accuracy": [0.7]})
    assert "main" not in [text for text, _ in drawn_labels(report.plot_accuracy(table))]
    both = pd.concat([table, table.assign(task="other")])
    assert "main" in [text for text, _ in drawn_labels(report.plot_accuracy(both))]


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("own_axes", [False, True])
def test_a_name_is_drawn_in_any_font_that_has_its_script(own_axes, tmp_path, monkeypatch):
    """The font is new to matplotlib, and has one character of a script that no other font has."""
    letter, pen = "\U0010aaaa", TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((0, 700)), pen.lineTo((500, 700)), pen.closePath()
    font = FontBuilder(1000, isTTF=True)
    font.setupGlyphOrder([".notdef", "letter"])
    font.setupCharacterMap({ord(letter): "letter"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "letter": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (600, 0), "letter": (600, 0)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Made Up", "styleName": "Regular", "psName": "MadeUp"})
    font.setupOS2(), font.setupPost(), font.save(tmp_path / "font.ttf")
    (tmp_path / "broken.ttf").write_text("not a font")
    monkeypatch.setattr(fonts, "font_files", lambda: [str(tmp_path / "broken.ttf"), str(tmp_path / "font.ttf")])
    fonts._font_for.cache_clear()

    table = pd.DataFrame({"task": letter, "roi": letter, "training": [letter], "accuracy": 0.7})
    figure = report.plot_synthetic(table, Figure().subplots() if own_axes else None)
    report.save_figure(figure, tmp_path, "figure")
    assert b"MadeUp" in (tmp_path / "figure.pdf").read_bytes()


def test_wide_characters_take_twice_the_room():
    assert as_label("紡錘状回顔領域", 8).split("\n") == ["紡錘状回", "顔領域"]


def test_the_points_are_own_estimates_if_most_subjects_have_one_and_an_outlier_stays_in_sight():
    pseudo = pd.DataFrame({"subject": list("123"), "roi": "LOC", "term": "gain", "value": [1.9, 2.0, 2.1]})
    own = pd.concat(pseudo.assign(term=name, value=[0.9, 1.05, 4.0]) for name in ("max_weight", "min_weight"))

    def drawn(own):
        figure = report.plot_summary(terms(LOC={"gain": 2.0}), pseudo_values=pseudo, own_estimates=own)
        (ax,) = figure.axes
        points = [x for dots in ax.collections if isinstance(dots, PathCollection) for x, _ in dots.get_offsets()]
        return legend(figure), points, ax.get_xlim()[1]

    key, points, edge = drawn(own)
    assert key == ["subjects' own estimates"] and points == pytest.approx([1.8, 2.1, edge], abs=0.1)
    key, points, _ = drawn(own[own.subject == "1"])
    assert key == ["subjects' pseudo-values"] and points == pytest.approx([1.9, 2.0, 2.1])
