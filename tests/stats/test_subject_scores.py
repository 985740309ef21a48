import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats as scipy_stats

from mvpa_pairs.stats.between_subjects import Participants, Predictor
from mvpa_pairs.stats.subject_scores import participant_tests

RNG = np.random.default_rng(0)
SUBJECTS = [f"{number:02}" for number in range(14)]
PEOPLE = pd.DataFrame(
    {"diagnosis": ["patient"] * 5 + ["control"] * 9, "age": RNG.uniform(20, 70, 14), "sex": ["F", "M"] * 7},
    index=SUBJECTS,
)
WIDE = pd.DataFrame(RNG.normal(1, 0.2, (14, 4)), SUBJECTS, pd.MultiIndex.from_product([["a", "b"], ["V1", "LO"]]))
SCORES = (
    WIDE.stack([0, 1])
    .rename_axis(["subject", "task", "roi"])
    .reset_index(name="value")
    .assign(pair_type="all", group="all", term="gain")
)


def test_two_groups_alone_give_welchs_t():
    stats = participant_tests(SCORES, Participants(PEOPLE[["diagnosis"]], "diagnosis"), "Rule")
    row = stats.set_index(["task", "roi"]).loc["a", "V1"]
    patients, controls = WIDE["a", "V1"][:5], WIDE["a", "V1"][5:]
    assert (row.family, row.effect, row.status) == ("Rule between groups", "gain: patient − control", "exploratory")
    assert row.statistic == pytest.approx(scipy_stats.ttest_ind(patients, controls, equal_var=False).statistic)
    # Imbens & Kolesár (2016) give these degrees of freedom in closed form for two groups.
    assert row.df1 == pytest.approx(14**2 * 4 * 8 / (5**2 * 4 + 9**2 * 8))
    pooled_sd = np.sqrt((4 * patients.var() + 8 * controls.var()) / 12)
    assert row.effect_size == pytest.approx((patients.mean() - controls.mean()) / pooled_sd)


def test_groups_and_covariates_are_adjusted_for_each_other():
    stats = participant_tests(SCORES, Participants(PEOPLE, "diagnosis"), "Rule").query("task == 'b' and roi == 'LO'")
    model = smf.ols("gain ~ diagnosis + age + sex", PEOPLE.assign(gain=WIDE["b", "LO"]))
    expected = model.fit(cov_type="HC2")
    names = {"patient − control": "diagnosis[T.patient]", "age, slope": "age", "sex, M − F": "sex[T.M]"}
    rows = stats.set_index("effect").loc[[f"gain: {name}" for name in names]]
    np.testing.assert_allclose(rows.estimate, expected.params[[*names.values()]])
    np.testing.assert_allclose(rows.statistic, expected.tvalues[[*names.values()]])
    others = [smf.ols(f"{y} ~ diagnosis + sex", model.data.frame).fit().resid for y in ("gain", "age")]
    assert rows.effect_size.iloc[1] == pytest.approx(np.corrcoef(others)[0, 1])


def test_a_small_noisy_group_is_not_called_different_too_often():
    model, rng = Participants(PEOPLE, "diagnosis").model(SUBJECTS), np.random.default_rng(1)
    noise = rng.normal(size=(1000, 14)) * np.where(PEOPLE.diagnosis == "patient", 3, 1)
    p = [model.tests(scores, [Predictor("diagnosis", ("patient", "control"))])[0].p for scores in noise]
    assert np.mean(np.less(p, 0.05)) < 0.08
