import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats as scipy_stats
from statsmodels.stats.anova import AnovaRM, anova_lm
from statsmodels.stats.multitest import multipletests

from mvpa_pairs.stats.between_subjects import Participants
from mvpa_pairs.stats.planned import Comparison, planned_tests

RNG = np.random.default_rng(0)
SUBJECTS = [f"{number:02}" for number in range(15)]
PEOPLE = pd.DataFrame(
    {"diagnosis": ["patient"] * 6 + ["control"] * 9, "age": RNG.uniform(20, 70, 15), "site": list("xyz") * 5},
    index=SUBJECTS,
)
DIAGNOSIS = Participants(PEOPLE[["diagnosis"]], "diagnosis")
ROIS = ["V1", "V4", "LO"]
CELLS = pd.MultiIndex.from_product([["a", "b"], ROIS])
WIDE = pd.DataFrame(RNG.normal(1, [0.1, 0.2, 0.5] * 2, (15, 6)), SUBJECTS, CELLS)
SCORES = (
    WIDE.stack([0, 1])
    .rename_axis(["subject", "task", "roi"])
    .reset_index(name="value")
    .assign(pair_type="all", group="all", term="gain")
)


def one_test(participants=None, scores=SCORES, **levels):
    stats, cells = planned_tests(scores, {"it": Comparison(["gain"], **{"task": ["a"]} | levels)}, participants)
    return stats.iloc[0], cells


def test_planned_tests_equal_scipy_and_are_corrected_among_themselves():
    comparisons = {
        "sum": Comparison(["gain"], ["a"], ["V1"], against=2),
        "rois": Comparison(["gain"], ["a"], ["V1", "LO"], group=["control"]),
        "interaction": Comparison(["gain"], ["b", "a"], ["V1", "LO"]),
        "patients": Comparison(["gain"], ["a"], ["V1", "LO"], group=["control", "patient"]),
        "trend": Comparison(["gain"], ["a"], {"V1": -3, "V4": 1, "LO": 2}),
        "mean": Comparison(["gain"], {"a": 0.5, "b": 0.5}, ["V4"], against=1),
        "no data": Comparison(["asymmetry"], ["a"], ["V1"], group=["control", "patient"]),
    }
    stats, _ = planned_tests(SCORES, comparisons, DIAGNOSIS)
    gap = {task: WIDE[task, "V1"] - WIDE[task, "LO"] for task in "ab"}
    expected = [
        scipy_stats.ttest_1samp(WIDE["a", "V1"], 2),
        scipy_stats.ttest_1samp(gap["a"][6:], 0),
        scipy_stats.ttest_rel(gap["b"], gap["a"]),
        scipy_stats.ttest_ind(gap["a"][6:], gap["a"][:6], equal_var=False),
        trend := scipy_stats.ttest_1samp(WIDE["a"] @ [-3, 1, 2], 0),
        scipy_stats.ttest_1samp((WIDE["a", "V4"] + WIDE["b", "V4"]) / 2, 1),
    ]
    assert stats.effect.tolist() == list(comparisons)
    np.testing.assert_allclose(stats.statistic[:6], [test.statistic for test in expected])
    np.testing.assert_allclose(
        stats.loc[4, ["ci_low", "ci_high", "p"]].tolist(), [*trend.confidence_interval(), trend[1]]
    )
    np.testing.assert_allclose(stats.p_corrected[:6], multipletests([*stats.p[:6], 1], method="holm")[1][:6])
    assert (stats.n.iloc[-1], np.isnan(stats.p_corrected.iloc[-1])) == (0, True)


def test_groups_are_compared_on_the_scores_that_were_pooled_within_them():
    own = SCORES.assign(group=SCORES.subject.map(PEOPLE.diagnosis))
    own["value"] += own.group == "patient"
    both, scores = pd.concat([SCORES, own]), WIDE["a", "V1"]
    assert one_test(DIAGNOSIS, both, roi=["V1"])[0].estimate == pytest.approx(scores.mean())
    between, _ = one_test(DIAGNOSIS, both, roi=["V1"], group=["patient", "control"])
    assert between.estimate == pytest.approx(1 + scores[:6].mean() - scores[6:].mean())


@pytest.mark.parametrize("seed", range(5))
def test_the_estimate_is_the_weighted_sum_of_the_cells_in_the_order_given(seed):
    rng = np.random.default_rng(seed)
    levels = {"task": ["a", "b"], "roi": ROIS, "group": list("xyz")}
    weights = {key: {str(name): rng.normal() for name in rng.permutation(names)} for key, names in levels.items()}
    row, cells = one_test(Participants(PEOPLE, "site"), SCORES.drop(index=rng.choice(90, 2)), **weights)
    assert all(list(cells[key].unique()) == list(weights[key]) for key in levels)
    np.testing.assert_allclose(cells.weight, np.prod([cells[key].map(weights[key]) for key in levels], axis=0))
    assert row.estimate == pytest.approx(cells.weight @ cells.value)


def test_the_means_of_groups_are_adjusted_as_statsmodels_predicts_them():
    _, cells = one_test(Participants(PEOPLE, "diagnosis"), roi=["LO"], group=["patient", "control"])
    fit = smf.ols("gain ~ diagnosis + age + site", PEOPLE.assign(gain=WIDE["a", "LO"])).fit()
    assert cells.value.tolist() == pytest.approx([fit.predict(PEOPLE.assign(diagnosis=g)).mean() for g in cells.group])
    assert cells.n.tolist() == [6, 9]


def test_a_subject_who_lacks_a_cell_with_no_weight_stays_in_the_test():
    scores = SCORES.query("not (subject == '03' and roi == 'V4')")
    row, cells = one_test(scores=scores, roi={"V1": -1, "V4": 0, "LO": 1})
    assert (row.n, cells.n.tolist()) == (15, [15, 14, 15])
    assert one_test(scores=scores, roi=ROIS)[0].n == 14


@pytest.mark.parametrize("tasks", [["a"], ["a", "b"]])
def test_three_levels_give_the_f_of_an_anova_with_the_epsilon_of_greenhouse_and_geisser(tasks):
    row, _ = one_test(task=tasks, roi=ROIS)
    within = ["task", "roi"][-len(tasks) :]
    anova = AnovaRM(SCORES[SCORES.task.isin(tasks)], "value", "subject", within).fit().anova_table
    centre = np.eye(3) - 1 / 3
    spectrum = np.linalg.eigvalsh(centre @ (WIDE["a"] - (WIDE["b"] if "b" in tasks else 0)).cov().to_numpy() @ centre)
    epsilon = spectrum.sum() ** 2 / (2 * np.square(spectrum).sum())
    assert [row.statistic, row.df1, row.df2] == pytest.approx([anova["F Value"].iloc[-1], 2 * epsilon, 28 * epsilon])
    assert np.isnan(row.estimate)


def test_three_groups_of_one_size_give_the_f_of_an_anova():
    row, _ = one_test(Participants(PEOPLE[["site"]], "site"), roi=["V1", "LO"], group=list("xyz"))
    anova = anova_lm(smf.ols("gap ~ site", PEOPLE.assign(gap=WIDE["a", "V1"] - WIDE["a", "LO"])).fit())
    assert [row.statistic, row.df2] == pytest.approx([anova.F["site"], 12])
    assert row.effect_size == pytest.approx(anova.sum_sq["site"] / anova.sum_sq.sum())


@pytest.mark.parametrize("n_cells", [1, 4])
def test_the_f_test_keeps_its_level_where_a_small_group_and_one_cell_are_noisy(n_cells):
    people = pd.DataFrame({"group": np.repeat(list("xyz"), [6, 12, 12])})
    model, rng = Participants(people, "group").model(people.index), np.random.default_rng(1)
    means = np.array([model.adjusted_mean("group", name) for name in "xyz"])
    noise = rng.normal(size=(2000, 30, n_cells)) * np.where(people.group == "x", 3, 1)[:, None]
    noise[:, :, 0] *= 3
    within = np.diff(np.eye(n_cells), axis=0) if n_cells > 1 else np.ones((1, 1))
    p = [model.f_test(scores, within, np.diff(means, axis=0)).p for scores in noise]
    assert 0.02 < np.mean(np.less(p, 0.05)) < 0.08
