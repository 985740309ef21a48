from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.cli import main
from mvpa_pairs.combination.corrected.pooling import pool
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.planning.pilot import cohort_like, measure_subject
from mvpa_pairs.planning.study_batches import StudyBatch, moments_for, share_interval
from mvpa_pairs.planning.typical import typical_cohort
from mvpa_pairs.report.text.grant_paragraph import grant_paragraph
from mvpa_pairs.simulate.planted import SubjectRule

FOUR = mp.PairDesign({a + b: (a, b) for a, b in combinations("abcd", 2)})
CUED = mp.PairDesign({a + b: {"attended": a, "ignored": b} for a, b in ["ab", "ba", "ac", "ca", "bc", "cb"]})
ONE_PAIR = mp.PairDesign({"person": ("face", "body")})
CONFIG = '[input]\ntask = "t"\n[pairs]\n' + "".join(f'{a}{b} = ["{a}", "{b}"]\n' for a, b in combinations("abcd", 2))


def simulated_pilot(n_subjects=8, **settings):
    settings = {"n_runs": 6, "n_voxels": 60, "reliability": 0.6} | settings
    return [mp.simulate_patterns(FOUR, seed=seed, **settings) for seed in range(n_subjects)]


def simulated_from(cohort, n_runs, count=30):
    rule = SubjectRule.of("average", cohort.design)
    return [subject.patterns(rule) for subject in StudyBatch(0, 0, count).subjects(cohort, cohort.runs(n_runs))]


def mean_reliability(subjects):
    return np.mean([mp.reliability(patterns, FOUR.single_names) for patterns in subjects])


@pytest.mark.parametrize("separate", [False, True])
def test_simulated_subjects_have_the_pilots_reliability_and_gain_from_runs_as_spearman_and_brown_say(separate):
    n_runs = 12 if separate else 6
    pilot = simulated_pilot(12, n_runs=n_runs, n_voxels=150, separate_runs=separate)
    cohort, real = cohort_like([measure_subject(each, FOUR) for each in pilot], FOUR), mean_reliability(pilot)
    assert mean_reliability(simulated_from(cohort, n_runs)) == pytest.approx(real, abs=0.05)
    assert mean_reliability(simulated_from(cohort, 2 * n_runs)) == pytest.approx(2 * real / (1 + real), abs=0.05)


def test_without_a_pilot_the_reliability_is_that_of_one_run():
    cohort = typical_cohort(FOUR, np.ones((1, 10), bool), 200, 0.1)
    assert mean_reliability(simulated_from(cohort, 9, 60)) == pytest.approx(0.5, abs=0.04)


def test_fewer_runs_keep_both_kinds_of_run_although_the_pilot_had_them_in_turn():
    shown = np.repeat([np.isin(FOUR.conditions, names) for names in (FOUR.single_names, list(FOUR.pairs))], [4, 8], 0)
    runs = typical_cohort(FOUR, shown, 5, 0.1).runs(6)
    assert runs[:, FOUR.conditions.index("a")].sum() == 2
    assert runs[:, FOUR.conditions.index("ab")].sum() == 4


def test_more_runs_and_subjects_help_and_the_units_of_the_pilot_do_not_matter():
    pilot, sizes = simulated_pilot(reliability=0.7), {"subjects": [6, 20], "runs": [3, 16], "n_simulated": 40}
    table = mp.power(FOUR, pilot, **sizes)
    share = table.set_index(["subjects", "runs"]).names_rule
    assert share[6, 3] < 0.2 < 0.8 < share[20, 16]
    assert ((table.names_rule_low <= table.names_rule) & (table.names_rule <= table.names_rule_high)).all()
    rescaled = [mp.Patterns(each.values * 2.0**-20, each.conditions, each.space) for each in pilot]
    pd.testing.assert_frame_equal(mp.power(FOUR, rescaled, **sizes), table)


@pytest.mark.parametrize(("between", "noncentrality"), [(None, 3.0), ("rois", 3 / 2**0.5), ("groups", 3 / 2**0.5)])
def test_where_only_subjects_vary_the_power_is_that_of_a_t_test(between, noncentrality):
    from scipy import stats

    options = {"term": "role_bias", "effect": 0.2, "between": between, "subject_sd": {"role_bias": 0.2}}
    row = mp.power(CUED, subjects=9, runs=2, reliability=0.99, n_voxels=100, n_simulated=200, **options).iloc[0]
    degrees = 16 if between == "groups" else 8
    assert (
        row.finds_effect_low < stats.nct.sf(stats.t.isf(0.025, degrees), degrees, noncentrality) < row.finds_effect_high
    )


@pytest.mark.parametrize(
    ("rule", "name"),
    [((0.8, 0.3), "weighted"), ((1, 1), "sum"), (np.maximum, "max"), (mp.PlantedRule("sum", explained=0.5), "sum")],
)
def test_a_rule_that_is_given_by_its_workings_is_to_be_called_by_its_name(rule, name):
    table = mp.power(FOUR, rule=rule, subjects=5, runs=3, n_voxels=50, n_simulated=10)
    assert table.attrs["assumptions"].rules == (name,)


def test_subjects_are_simulated_to_differ_as_the_pilots_do():
    def assumed_sd(gains):
        settings = {"n_runs": 6, "n_voxels": 100, "reliability": 0.95}
        pilot = [mp.simulate_patterns(FOUR, (gain / 2, gain / 2), seed=s, **settings) for s, gain in enumerate(gains)]
        return mp.power(FOUR, pilot, subjects=5, runs=3, n_simulated=10).attrs["assumptions"].subject_sd

    gains = np.linspace(1, 2, 16)
    assert assumed_sd(gains) == pytest.approx({"gain": gains.std(ddof=1)}, abs=0.08)
    assert assumed_sd(np.ones(8)) == {}


def one_pair_subjects(count, seed):
    """Faces lead throughout the ROI, and most of the noise, and each run's baseline, move all voxels together."""
    rng, subjects = np.random.default_rng(seed), []
    for _ in range(count):
        face, body = rng.normal([[1.6], [1]], 0.5, (2, 120))
        shared = rng.normal(size=(6, 4, 5)) @ np.abs(rng.normal(0, 0.35, (5, 120))) + rng.normal(0, 0.7, (6, 4, 120))
        noise = shared[:, :3] + shared[:, 3:]
        subjects.append(mp.Patterns(np.array([face, body, (face + body) / 2]) + noise, ["face", "body", "person"]))
    return subjects


def test_with_one_pair_simulated_subjects_scatter_as_real_ones_do():
    def scatter(subjects):
        estimates = pool([moments_for(12, each, ONE_PAIR) for each in subjects], ONE_PAIR).estimates
        return np.array([estimates[Term.named(name)].by_subject.std() for name in ("gain", "object_bias:face")])

    cohort = cohort_like([measure_subject(each, ONE_PAIR) for each in one_pair_subjects(40, 1)], ONE_PAIR)
    assert scatter(simulated_from(cohort, 6, 150)) / scatter(one_pair_subjects(150, 0)) == pytest.approx(1.05, abs=0.2)


def test_the_paragraph_covers_the_luck_of_a_small_pilot_and_leaves_out_what_one_pair_cannot_show():
    options = {"subjects": 8, "runs": 6, "term": "object_bias:face", "effect": 0.4, "n_simulated": 100, "n_jobs": 1}
    few, many = (mp.power(ONE_PAIR, one_pair_subjects(count, 2), **options) for count in (3, 40))
    assert (few.finds_effect_high - few.finds_effect_low).item() > (
        many.finds_effect_high - many.finds_effect_low
    ).item() + 0.1
    paragraph = grant_paragraph(few, few.attrs["assumptions"])
    assert "told a sum from an average" in paragraph and "in so few subjects" in paragraph
    assert "named the true rule" not in paragraph


def test_a_large_roi_is_simulated_whole_only_where_a_few_voxels_fall_short(monkeypatch):
    for module in ("cohort", "forecast"):
        monkeypatch.setattr(f"mvpa_pairs.planning.{module}.FEW_VOXELS", 20)
    table = mp.power(ONE_PAIR, subjects=6, runs=[2, 40], n_voxels=100, reliability=0.1, n_simulated=200, n_jobs=1)
    assert table.n_voxels.tolist() == [100, 20] and table.tells_sum_from_average[1] >= 0.95
    assert "20 of the voxels were enough" in grant_paragraph(table, table.attrs["assumptions"])


def test_a_pilot_of_pure_noise_promises_nothing():
    table = mp.power(FOUR, simulated_pilot(reliability=0), subjects=10, runs=6, n_simulated=40)
    assert table.names_rule.item() == 0
    assert table.tells_sum_from_average.item() <= 0.1


def test_the_interval_covers_a_known_share_when_studies_share_their_subjects():
    from scipy import stats

    rng, covered = np.random.default_rng(0), []
    for seed in range(300):
        subjects = rng.standard_normal(100)
        count = int(np.sum(subjects[StudyBatch(seed, 0, 100).studies(16, 50)].mean(axis=1) * 4 < 0.5))
        low, high = share_interval(count, 50, 16, 100)
        covered.append(low < stats.norm.cdf(0.5) < high)
    assert 0.92 < np.mean(covered) < 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": [0]}, "subjects is 0"),
        ({"runs": []}, "0 numbers of runs"),
        ({"rule": "avarage"}, "Did you mean 'average'"),
        ({"term": "gain"}, "both its term and its size"),
        ({"term": "gain", "effect": 0.1}, "must be a difference"),
        ({"term": "role_bias", "effect": 0.1}, "Unknown term"),
        ({"reliability": 40}, "reliability is 40"),
        ({"roi": "LOC"}, "no results folder"),
        ({"pilot": simulated_pilot(2), "reliability": 0.1}, "A pilot gives"),
        ({"pilot": simulated_pilot(2, n_runs=1)}, "at least 2 runs"),
        ({"pilot": [each.select("a") for each in simulated_pilot(2)]}, "is missing"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(mp.InputError, match=message):
        mp.power(FOUR, **options)


def test_the_command_writes_its_files_and_spares_the_users(tmp_path, capsys):
    (config := tmp_path / "study.toml").write_text(CONFIG)
    out, sizes = (
        tmp_path / "out",
        ["--subjects", "6", "8", "--runs", "4", "--voxels", "30", "--simulated", "16", "--n-jobs", "1"],
    )
    assert main(["power", str(tmp_path), "--config", str(config), *sizes]) == 2
    assert main(["power", str(out), "--config", str(config), *sizes]) == 0
    assert list(pd.read_csv(out / "power.tsv", sep="\t").subjects) == [6, 8]
    paragraph = (out / "power.md").read_text(encoding="utf-8")
    assert "no size that we tried reached 80%" in paragraph
    assert paragraph in capsys.readouterr().out
    (out / "power.md").write_text("My own words.")
    assert main(["power", str(out), "--config", str(config), *sizes]) == 0
    assert (out / "set-aside/1/power.md").read_text() == "My own words."
    assert (out / "power.pdf").exists()
