"""Each figure shows the numbers that it is given, where its labels say."""

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from mvpa_pairs import InputError, NotEstimable, PairDesign, report
from mvpa_pairs.simulate.paper_design import paper_design
from tests.report.inspecting import bar_heights, error_bars, legend, points
from tests.report.made_up import made_up_tables


@pytest.fixture(scope="module")
def tables():
    return made_up_tables(tasks=("oneback", "action"))


def test_bars_are_means_of_subjects_and_not_of_rows():
    table = pd.DataFrame({"subject": ["1", "1", "1", "2", "3"], "roi": "LOC", "accuracy": [0.5, 0.6, 0.7, 0.9, 0.75]})
    (ax,) = report.plot_accuracy(table).axes
    error = stats.sem([0.6, 0.9, 0.75])
    assert bar_heights(ax) == pytest.approx([0.75])
    assert points(ax)[:, 1] == pytest.approx([0.6, 0.9, 0.75])
    assert error_bars(ax)[0] == pytest.approx([0.75 - error, 0.75 + error])


def test_tasks_are_never_pooled_and_bars_follow_their_labels(tables):
    figure = report.plot_synthetic(tables["synthetic"].sample(frac=1, random_state=0))
    means = tables["synthetic"].groupby(["task", "roi", "training"]).accuracy.mean()
    assert legend(figure) == ["actual", "weighted", "average", "max", "min"]
    assert len(figure.axes) == 2
    for ax in figure.axes:
        rois = [label.get_text() for label in ax.get_xticklabels()]
        expected = [means[ax.get_title("left"), roi, training] for roi in rois for training in legend(figure)]
        assert bar_heights(ax) == pytest.approx(expected)


def test_responses_are_grouped_by_the_factors():
    design = paper_design()
    betas = {
        name: 1 + 2 * (name in design.factors["familiar"]) + 4 * (name in design.factors["action"])
        for name in design.pairs
    } | dict.fromkeys(design.singles, -1)
    figure = report.plot_responses(pd.DataFrame({"condition": betas.keys(), "beta": betas.values()}), design=design)
    assert dict(zip(legend(figure), bar_heights(figure.axes[0]), strict=True)) == {
        "singles": -1,
        "pairs: action, familiar": 7,
        "pairs: action, not familiar": 5,
        "pairs: not action, familiar": 3,
        "pairs: not action, not familiar": 1,
    }


def test_types_of_pair_are_compared_on_like_contrasts():
    design = paper_design()
    rows = [
        ("actual", a, b, design.type_of(a, b), 0.9 if design.kind(a, b) == "disjoint" else 0.6)
        for a, b in design.pair_contrasts()
    ]
    table = pd.DataFrame(rows, columns=["training", "a", "b", "pair_type", "accuracy"])
    assert bar_heights(report.plot_synthetic_by_type(table, design=design).axes[0]) == pytest.approx([0.9, 0.9])


def test_the_matrix_is_symmetric_with_singles_first():
    table = pd.DataFrame({"a": ["ab", "ab", "x"], "b": ["x", "y", "y"], "accuracy": [0.6, 0.7, 0.8]})
    ax = report.plot_accuracy_matrix(table, design=PairDesign({"ab": ("x", "y")})).axes[0]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "y", "ab"]
    expected = [[np.nan, 0.8, 0.6], [0.8, np.nan, 0.7], [0.6, 0.7, np.nan]]
    np.testing.assert_allclose(ax.images[0].get_array().filled(np.nan), expected)


def test_the_plane_puts_each_estimate_under_its_own_name(tables):
    corrected, published = (
        tables[name].query("task == 'action'") for name in ("weights_corrected", "weights_uncorrected")
    )
    corrected = corrected.assign(value=corrected.value.where(corrected.pair_type == "all", 9))
    figure = report.plot_plane(corrected, uncorrected=published)
    colours = {
        name: mpl.colors.to_rgb(mark.get_color())
        for name, mark in zip(legend(figure), figure.legends[0].legend_handles, strict=True)
    }
    for name, centre in (("corrected for noise", (0.66, 0.28)), ("published method, uncorrected", (0.5, 0.1))):
        subjects, mean = (
            marks.get_offsets() for marks in figure.axes[0].collections if tuple(marks.get_fc()[0, :3]) == colours[name]
        )
        assert len(subjects) == 5
        np.testing.assert_allclose(mean[0], subjects.mean(axis=0))
        np.testing.assert_allclose(mean[0], centre, atol=0.05)


def test_the_plane_owns_up_to_what_it_cannot_show():
    table = pd.DataFrame(
        {"subject": ["1", "1", "2", "2"], "term": ["max_weight", "min_weight"] * 2, "value": [0.5, 0.5, 40, -30]}
    )
    (ax,) = report.plot_plane(table.assign(value=np.nan), uncorrected=table).axes
    assert ax.texts[-1].get_text() == "no corrected estimate\n1 off the scale"
    assert ax.get_xlim() == (-1, 2)


def test_one_subjects_weights_come_with_their_own_intervals():
    weights = pd.DataFrame(
        {"value": [0.7, 0.2], "ci_low": [0.6, 0.0], "ci_high": [0.8, 0.4]},
        pd.Index(["max_weight", "min_weight"], name="term"),
    )
    np.testing.assert_allclose(error_bars(report.plot_weights(weights).axes[0]), [[0.6, 0.8], [0, 0.4]])


def test_the_best_clusters_are_on_the_right():
    ranks = np.arange(1, 201)
    clusters = pd.DataFrame({"rank": ranks, "accuracy": 0.7, "sum_r2": 0.4, "sum_intercept": 0, "sum_slope": -ranks})
    slope = report.plot_sum_regression(clusters.sample(frac=1, random_state=0), best=10).axes[2]
    curve = slope.lines[0].get_ydata()
    assert (np.diff(curve) > 0).all()
    assert curve[len(curve) // 2] == pytest.approx(-100.5, abs=1)
    assert points(slope)[:, 1] == pytest.approx([-5.5])


def test_the_order_of_tied_clusters_makes_no_trend():
    clusters = pd.DataFrame({"rank": 1, "accuracy": 1.0, "sum_r2": 0.4, "sum_intercept": 0, "sum_slope": range(101)})
    assert report.plot_sum_regression(clusters).axes[2].lines[0].get_ydata() == pytest.approx(np.full(201, 50))


def test_gaze_is_shown_against_each_subjects_own_fixation():
    table = pd.DataFrame(
        {"subject": ["1", "1", "2", "2"], "stimulus": ["fixation", "pairs"] * 2, "mean_y": [5, 6, -3, -1], "sd_y": 0.5}
    )
    shift, spread = report.plot_gaze(table).axes
    assert (bar_heights(shift), bar_heights(spread)) == ([0, 1.5], [0.5, 0.5])


def test_recovery_counts_every_verdict_once():
    shares = {"sum": 0.4, "sum with an offset": 0.1, "sum or max": 0.2, "average or max": 0.15, "cannot tell": 0.15}
    table = pd.DataFrame({"method": "corrected", "true_rule": "sum", "verdict": [*shares], "share": shares.values()})
    (ax,) = report.plot_recovery(table).axes
    names = [label.get_text().replace("\n", " ") for label in ax.get_xticklabels()]
    shown = {name: value for name, value in zip(names, ax.images[0].get_array()[0], strict=True) if value}
    assert shown == pytest.approx({"sum": 50, "several, with true": 20, "other": 15, "cannot tell": 15})


def constituent_bars(design, weight_of):
    rows = [(pair, weight_of(first), weight_of(second)) for pair, (first, second) in design.pairs.items()]
    table = pd.DataFrame(rows, columns=["pair", "first_weight", "second_weight"])
    figure = report.plot_constituent_weights(table, design=design)
    return dict(zip(legend(figure), bar_heights(figure.axes[0]), strict=True))


def test_the_constituents_of_a_few_pairs_are_kept_apart():
    weight_of = {"face": 0.7, "body": 0.4, "car": 0.1}.get
    assert constituent_bars(PairDesign({"person": ("face", "body")}), weight_of) == {"face": 0.7, "body": 0.4}
    two = constituent_bars(PairDesign({"A": ("face", "body"), "B": ("face", "car")}), weight_of)
    assert two == {"face in A": 0.7, "body in A": 0.4, "face in B": 0.7, "car in B": 0.1}


def test_constituents_are_pooled_by_position_in_whatever_order_they_are_listed():
    paper = paper_design()
    design = PairDesign(paper.pairs | {"saw_plank": paper.pairs["saw_plank"][::-1]}, paper.singles)
    bars = constituent_bars(design, lambda single: 0.3 if single.endswith("above") else 0.7)
    assert bars == pytest.approx({"above": 0.3, "below": 0.7})


@pytest.mark.parametrize("n_tasks", [1, 2])
def test_a_users_axes_is_drawn_into_and_the_rest_is_left_alone(tables, n_tasks):
    figure = Figure(figsize=(8, 3))
    ours, theirs = figure.subplots(1, 2)
    table = tables["decoding"][tables["decoding"].task.isin(["oneback", "action"][:n_tasks])]
    assert report.plot_pair_decoding(table, ours) is figure
    drawn = [ax for ax in figure.axes if ax.collections]
    assert len(drawn) == n_tasks
    assert all(ax.get_position().x1 <= ours.get_position().x1 + 1e-9 for ax in drawn)
    assert not theirs.has_data()
    assert tuple(figure.get_size_inches()) == (8, 3)


@pytest.mark.parametrize("layout", [None, "constrained", "tight", "afterwards"])
def test_a_users_axes_keeps_their_style_and_has_no_legend_on_the_data(tables, layout):
    theirs = {"font.family": "serif", "font.size": 9, "axes.prop_cycle": mpl.cycler(color=["#aa0000", "#00aa00"])}
    with mpl.rc_context(theirs):
        figure = Figure(figsize=(9, 4), layout=None if layout == "afterwards" else layout)
        left, right = figure.subplots(1, 2)
        table = tables["decoding"]
        report.plot_pair_decoding(table[table.task == "oneback"], left)
        report.plot_plane(tables["weights_corrected"].query("task == 'oneback' and roi == roi.iloc[0]"), right)
    if layout == "afterwards":
        figure.tight_layout()
    figure.draw_without_rendering()
    for key in (left.get_legend(), right.get_legend()):
        box = key.get_window_extent()
        assert box.y0 >= 0 and not any(box.overlaps(ax.bbox) for ax in figure.axes if ax.axison)
    labels = [right.xaxis.label, right.texts[0], *right.get_xticklabels(), *right.get_legend().get_texts()]
    assert {(label.get_fontfamily()[0], label.get_fontsize()) for label in labels} == {("serif", 9)}
    mean, key = right.collections[-1], right.get_legend().legend_handles[0]
    assert mpl.colors.to_hex(mean.get_facecolor()) == mpl.colors.to_hex(key.get_color()) == "#aa0000"


def test_the_users_settings_and_table_stay_as_they_were(tables, tmp_path):
    table = tables["gaze"].copy()
    with mpl.rc_context({"font.size": 31, "pdf.fonttype": 3, "text.usetex": True}):
        before = mpl.rcParams.copy()
        report.save_figure(report.plot_gaze(table), tmp_path, "gaze")
        assert mpl.rcParams.copy() == before
    pd.testing.assert_frame_equal(table, tables["gaze"])


def test_a_pdf_has_editable_text_and_a_journal_width(tmp_path):
    figure = report.plot_accuracy(pd.DataFrame({"accuracy": [0.7]}))
    figure.savefig(tmp_path / "own.pdf")
    content = (tmp_path / "own.pdf").read_bytes()
    assert b"/CIDFontType2" in content
    assert b"/Type3" not in content
    assert figure.get_figwidth() * 25.4 == pytest.approx(90)


@pytest.mark.parametrize(
    ("table", "ax", "message"),
    [
        ("decoding.tsv", None, "takes a table"),
        (pd.DataFrame({"beta": [1]}), None, "needs the column 'accuracy'"),
        (pd.DataFrame({"accuracy": ["high"]}), None, "must hold numbers"),
        (pd.DataFrame({"accuracy": [0.7]}), paper_design(), "one matplotlib Axes"),
    ],
)
def test_bad_input_is_named(table, ax, message):
    with pytest.raises(InputError, match=message):
        report.plot_accuracy(table, ax)


def test_a_table_with_nothing_to_show_says_so(tables):
    with pytest.raises(NotEstimable):
        report.plot_single_decoding(tables["decoding"].assign(kind="other"))
