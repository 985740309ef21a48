import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats
from statsmodels.stats.multitest import multipletests

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError
from mvpa_pairs.io.results.tables import read_saved_table, write_table
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.study.analyses.catalogue import group_tests
from mvpa_pairs.tables import STATS
from tests.stats.families import Family
from tests.stats.reference import Reference
from tests.stats.studies import five_objects, random_tables, three_objects

PAPER = paper_design()


def with_gaps(tables):
    """Subject 00 lacks an ROI, 01 a task, and 02 the weights of one type of pair."""
    kept = {}
    for name, table in tables.items():
        lacks_roi = (table["subject"] == "00") & (table.get("roi") == "V1")
        kept[name] = table[~lacks_roi & ~((table["subject"] == "01") & (table["task"] == "action"))].copy()
    weights = kept["pseudo_values"]
    weights.loc[(weights["subject"] == "02") & (weights["pair_type"] == "other"), "value"] = np.nan
    return kept


@pytest.fixture(scope="module")
def paper_tables():
    return with_gaps(random_tables(PAPER))


@pytest.fixture(scope="module")
def paper_stats(paper_tables):
    return group_tests(paper_tables, PAPER)


def assert_equals_the_libraries(stats, tables, design):
    reference = Reference(tables, design)
    assert len(stats) > 0
    assert not stats.duplicated(["family", "task", "roi", "effect"]).any()
    for row in stats.itertuples():
        expected = reference.expected(row)
        assert {column: getattr(row, column) for column in expected} == pytest.approx(expected, rel=1e-7), row
    for _, family in stats.groupby(["family", "task"]):
        np.testing.assert_allclose(family["p_corrected"], multipletests(family["p"], method="holm")[1])


def test_every_row_of_the_papers_design_equals_scipy_or_statsmodels(paper_stats, paper_tables):
    assert list(paper_stats.columns) == STATS.columns
    assert list(paper_stats["family"].unique()) == [family for family in Family if "constituents" not in family]
    assert_equals_the_libraries(paper_stats, paper_tables, PAPER)


@pytest.mark.parametrize(
    ("design", "options"),
    [
        (three_objects(), {"tasks": ["a", "b", "c"], "rois": ["V1"]}),
        (five_objects(), {"tasks": ["a"], "rois": ["V1"]}),
        (PairDesign({"person": ("face", "body")}), {"tasks": ["a"], "rois": ["FFA", "FBA", "EBA"]}),
        (PairDesign(), {"conditions": ["cat", "face", "house"]}),
    ],
    ids=["three objects", "three factors and types", "one pair", "no pairs"],
)
def test_every_row_of_other_designs_equals_scipy_or_statsmodels(design, options):
    tables = random_tables(design, **options)
    assert_equals_the_libraries(group_tests(tables, design), tables, design)


@pytest.mark.parametrize(
    ("family", "effects"),
    [
        (Family.IDENTITY_POSITION, ["position − identity", "position across objects − identity across positions"]),
        (Family.PAIR_KINDS, ["shared object (other position) − shared object (same position)"]),
        (Family.PAIR_KINDS, ["no shared object − shared object (other position)"]),
        (Family.CHANCE, ["swapped objects against chance", "identity across positions against chance"]),
        (Family.FACTORS, ["action", "familiar", "action × familiar"]),
        (Family.UNCORRECTED, ["slope of the sum model against 0.5", "R² of the weighted model − R² of the sum model"]),
        (Family.UNCORRECTED, ["intercept of the sum model against 0", "intercept of the weighted model against 0"]),
        (Family.CORRECTED, ["max weight − min weight", "min weight against 0", "offset against 0"]),
        (Family.SYNTHETIC_ACTUAL, ["actual − weighted", "actual − average", "actual − max", "actual − min"]),
        (Family.SYNTHETIC_RULES, ["weighted − average", "weighted − max", "average − max", "average − min"]),
        (Family.TRAINING_TYPE, ["training × type (max vs min, familiar_action vs other)"]),
        (Family.TRAINING_TYPE, ["training (weighted vs average, familiar_action vs other)"]),
        (Family.THREE_WAY, ["task × training × type (max vs min, familiar_action vs other)"]),
        (Family.RATINGS, ["all combinations of factors", "action, familiar − action, not familiar"]),
    ],
)
def test_the_papers_questions_are_asked(paper_stats, family, effects):
    assert set(effects) <= set(paper_stats.loc[paper_stats["family"] == family, "effect"])


def test_a_single_pair_is_tested_through_its_constituents():
    design = PairDesign({"person": ("face", "body")})
    weights = random_tables(design, tasks=["a"], rois=["FFA"])["part_weights"]
    stats = group_tests({"part_weights": weights.assign(weight_corrected=np.nan)}, design)
    assert set(stats["family"]) == {Family.CONSTITUENTS_UNCORRECTED}
    assert stats["effect"].tolist() == ["person: face − body", *(f"person: mean weight against {w}" for w in (0.5, 1))]


def test_a_pair_of_one_part_has_its_weight_tested_once():
    design = PairDesign({"together": ["in_turn"]})
    weights = random_tables(design, tasks=["a"], rois=["FFA"])["part_weights"]
    stats = group_tests({"part_weights": weights.assign(weight_corrected=np.nan)}, design)
    assert stats["effect"].tolist() == ["together: mean weight against 1"]
    assert stats["p_corrected"].equals(stats["p"])


def test_a_subject_drops_out_only_where_data_are_lacking(paper_stats):
    def n(family, task, roi):
        return set(paper_stats.query("family == @family and task == @task and roi == @roi")["n"])

    assert n(Family.CHANCE, "oneback", "LO") == n(Family.CORRECTED, "oneback", "LO") == {6}
    assert n(Family.CHANCE, "oneback", "V1") == n(Family.CHANCE, "action", "LO") == {5}
    assert n(Family.TYPE_WEIGHTS, "oneback", "LO") == n(Family.ROI_ACCURACY, "oneback", "LO vs V1") == {5}
    assert n(Family.TASK_ACCURACY, "action vs oneback", "V1") == {4}


@pytest.mark.parametrize(("n_without", "tested"), [(2, True), (3, False)])
def test_corrected_weights_need_more_than_half_of_the_subjects(n_without, tested):
    design = PairDesign({"person": ("face", "body")})
    weights = random_tables(design, tasks=["a"], rois=["V1"])["part_weights"]
    weights.loc[weights["subject"].astype(int) < n_without, "weight_corrected"] = np.nan
    families = set(group_tests({"part_weights": weights}, design)["family"])
    assert families == {Family.CONSTITUENTS_UNCORRECTED, *[Family.CONSTITUENTS] * tested}


def test_types_are_compared_on_the_kinds_that_both_have():
    synthetic = random_tables(PAPER, tasks=["a"], rois=["V1"])["synthetic"]
    is_easy = np.array([PAPER.kind(a, b) == "disjoint" for a, b in zip(synthetic["a"], synthetic["b"], strict=True)])
    synthetic["accuracy"] = np.where(is_easy, 0.9, 0.6) + synthetic["subject"].astype(int) / 100
    stats = group_tests({"synthetic": synthetic}, PAPER)
    assert stats.loc[stats["family"] == Family.TYPE_ACCURACY, "estimate"].tolist() == [0]


def test_tasks_are_compared_on_the_contrasts_that_both_have():
    decoding = random_tables(PAPER, rois=["V1"])["decoding"]
    has_single = ~(decoding["a"].isin(list(PAPER.pairs)) & decoding["b"].isin(list(PAPER.pairs)))
    decoding["accuracy"] = np.where(has_single, 0.9, 0.6)
    stats = group_tests({"decoding": decoding[~has_single | (decoding["task"] == "oneback")]}, PAPER)
    between = stats[stats["family"] == Family.TASK_ACCURACY].set_index("effect")["estimate"]
    assert between["all contrasts"] == 0
    assert "identity" not in between


def test_many_rois_are_each_compared_with_the_rest():
    rois = [f"r{i}" for i in range(12)]
    decoding = random_tables(PairDesign(), tasks=["a"], rois=rois, conditions=["x", "y"])["decoding"].iloc[1:]
    stats = group_tests({"decoding": decoding}, PairDesign())
    between = stats[stats["family"] == Family.ROI_ACCURACY].set_index("roi")
    wide = decoding.pivot(index="subject", columns="roi", values="accuracy")
    assert len(between) == len(rois)
    for roi in rois:
        expected = scipy_stats.ttest_rel(wide[roi], wide.drop(columns=roi).mean(axis=1), nan_policy="omit")
        assert between.loc[f"{roi} vs the other ROIs", "p"] == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("accuracy", [1.0, 0.7])
def test_no_variance_gives_an_estimate_and_no_test(accuracy):
    tables = random_tables(PAPER, tasks=["a"])
    for name in ("decoding", "generalization", "synthetic"):
        tables[name].loc[tables[name]["roi"] == "V1", "accuracy"] = accuracy
    stats = group_tests({name: tables[name] for name in ("decoding", "generalization", "synthetic")}, PAPER)
    flat = stats[stats["roi"] == "V1"]
    assert flat[["ci_low", "statistic", "p", "p_corrected", "effect_size"]].isna().all(axis=None)
    np.testing.assert_allclose(flat["estimate"], np.where(flat["test"] == "one-sample t", accuracy, 0))
    others = stats[(stats["family"] == Family.CHANCE) & (stats["roi"] == "LO")]
    np.testing.assert_allclose(others["p_corrected"], multipletests(others["p"], method="holm")[1])


def test_equal_ratings_from_everyone_give_no_test():
    ratings = random_tables(PAPER, tasks=["a"])["ratings"]
    ratings["rating"] = ratings["condition"].str.len() / 7
    stats = group_tests({"ratings": ratings}, PAPER)
    assert len(stats) == 8
    assert stats["p"].isna().all()


@pytest.mark.parametrize("tables", [{}, {"decoding": pd.DataFrame()}, random_tables(PAPER, n_subjects=1)])
def test_no_tables_or_one_subject_give_no_tests(tables):
    stats = group_tests(tables, PAPER)
    assert stats.empty
    assert list(stats.columns) == STATS.columns


def test_saving_and_shuffling_the_rows_changes_nothing(paper_tables, paper_stats, tmp_path):
    for name, table in paper_tables.items():
        write_table(table.sample(frac=1, random_state=0), tmp_path / name)
    again = group_tests({name: read_saved_table(tmp_path / name, ["subject"]) for name in paper_tables}, PAPER)
    pd.testing.assert_frame_equal(again, paper_stats)


def test_an_roi_or_task_that_has_only_some_tables_is_no_trouble(paper_tables):
    tables = dict(paper_tables)
    tables["synthetic"] = tables["synthetic"].query("training != 'weighted' or roi == 'LO'")
    tables["pseudo_values"] = tables["pseudo_values"].query("task == 'action' or pair_type == 'all'")
    tables["weights_uncorrected"] = tables["weights_uncorrected"].query("task == 'action' and roi == 'LO'")
    stats = group_tests(tables, PAPER)
    assert set(stats.loc[stats["effect"].str.contains("weighted"), "roi"]) == {"LO"}
    assert set(stats.loc[stats["family"] == Family.TYPE_WEIGHTS, "task"]) == {"action"}
    assert not stats["family"].isin([Family.TASK_UNCORRECTED, Family.ROI_UNCORRECTED]).any()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: table.drop(columns="beta"), "no column 'beta'"),
        (lambda table: table.assign(beta="high"), "numbers"),
        (lambda table: table.assign(beta=np.inf), "infinite"),
        (lambda table: table.assign(roi=None), "empty label"),
        (lambda table: pd.concat([table, table]), "two rows"),
    ],
)
def test_a_bad_table_is_refused(paper_tables, spoil, cause):
    with pytest.raises(InputError, match=cause):
        group_tests({"responses": spoil(paper_tables["responses"])}, PAPER)


def test_own_weights_do_not_pass_for_a_test_of_the_rule():
    own = pd.DataFrame({"subject": ["01", "02"], "pair_type": "all", "term": "max_weight", "value": [0.5, 0.6]})
    with pytest.raises(InputError, match="pseudo_values"):
        group_tests({"weights_corrected": own}, paper_design())
