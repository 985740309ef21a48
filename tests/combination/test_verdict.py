from types import SimpleNamespace

import numpy as np
import pytest
from statsmodels.stats.multivariate import test_mvmean as hotelling_test

from analyses.independent_voxels import IndependentRoi
from mvpa_pairs.combination.corrected.pooling import Pooled
from mvpa_pairs.combination.corrected.pseudo_values import Estimate
from mvpa_pairs.combination.corrected.reason import reason_for
from mvpa_pairs.combination.corrected.region import Plane, ellipse, unrejected
from mvpa_pairs.combination.corrected.rule_fit import fit_rule
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.combination.corrected.verdict import judge
from mvpa_pairs.simulate.paper_design import paper_design

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

PAPER = paper_design()


def verdict_on(high, low, *, bias=0.0, offset=0.0, n=9, half_width=0.03):
    """Of a fit whose terms all have this 95 % interval, and whose region is a disc."""
    values = {"gain": high + low, "asymmetry": high - low, "max_weight": high, "min_weight": low}
    values |= {"position_bias": bias, "offset": offset, "relative_offset": offset}
    pooled = Pooled(n, used=np.arange(n), degrees=1e6, has_asymmetry=True)
    pooled.pairs = list(PAPER.pairs)
    pooled.region = ellipse(np.array([high, low]), np.eye(2) * (1.4 * half_width) ** 2)
    for name, value in values.items():
        pooled.estimates[Term(name)] = Estimate(value, half_width / 1.96, np.full(n, value), "between pairs")
    verdict = judge(pooled)
    return SimpleNamespace(verdict=str(verdict), reason=reason_for(verdict, pooled, PAPER))


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ((0.5, 0.5), "average"),
        ((1.05, 0.95), "sum"),
        ((1, 0.06), "max"),
        ((0, 1), "min"),
        ((0.66, 0.28), "weighted"),
        ((0.75, 0.72), "sub-additive"),
        ((1.3, 1.3), "super-additive"),
        ((0.2, 0.2), "none of the named rules"),
        ((0.3, 0.7), "none of the named rules"),
        ((0.7, -0.3), "none of the named rules"),
    ],
)
def test_each_part_of_the_plane_has_its_name(weights, expected):
    assert verdict_on(*weights).verdict == expected


def test_the_reason_gives_the_numbers_and_speaks_of_voxels():
    reason = verdict_on(1.5, 1.6).reason
    assert "at a gain of 3.10 (95 % CI 3.07 to 3.13)." in reason and "the voxels of 9 subjects" in reason
    assert "describes this subject only" in verdict_on(0.5, 0.5, n=1).reason


def test_a_wide_region_does_not_hide_the_weighted_rules_that_it_holds():
    assert verdict_on(0.6, 0.38, n=1, half_width=0.1).verdict == "average or weighted"
    assert verdict_on(0.75, 0.75, n=1, half_width=0.2).verdict == "average or sum or weighted or sub-additive"
    assert verdict_on(0.5, 0.5, half_width=0.6).verdict == "cannot tell"


def test_an_offset_or_a_bias_is_named_when_its_interval_excludes_zero():
    assert verdict_on(0.5, 0.5, offset=0.3).verdict == "average with an offset"
    assert verdict_on(1, 0, offset=-0.3, bias=0.2).verdict == "max with a position bias and an offset"
    assert (
        "The part at position below weighed more than its partner, by 0.40 (" in verdict_on(0.5, 0.5, bias=-0.4).reason
    )
    assert verdict_on(0.5, 0.5, offset=0.06, bias=0.06, n=1, half_width=0.07).verdict == "average"


def test_the_region_holds_the_rules_whose_residual_moments_pass_hotellings_test():
    rng = np.random.default_rng(0)
    equations = np.array([[1, 0.1, 1], [0.1, 0.5, 0.3]]) + rng.normal(0, 0.15, (9, 2, 3))
    mean = equations.mean(axis=0)
    points = unrejected(mean, (equations - mean) / np.sqrt(9 * 8), 8, Plane())
    rules = Plane().terms(points)
    p = np.array([hotelling_test(equations @ [*rule, -1], [0, 0]).pvalue for rule in rules[::5]])
    assert 0.0499 < p.min() < 0.06
    beyond = rules.mean(axis=0) + 1.2 * (rules[[*rules.argmin(axis=0), *rules.argmax(axis=0)]] - rules.mean(axis=0))
    assert max(hotelling_test(equations @ [*rule, -1], [0, 0]).pvalue for rule in beyond) < 0.05


def test_the_families_come_from_the_region_and_not_from_its_centre():
    assert verdict_on(0.81, 0.69, n=1, half_width=0.05).verdict == "weighted or sub-additive"


def test_from_patterns_to_verdicts():
    rules = {
        "sum": np.add,
        "max": np.maximum,
        "average with a position bias": lambda above, below: 0.3 * above + 0.7 * below,
        "average or sub-additive with an offset": lambda a, b: (a + b) / 2 + 0.45,
    }
    rois = [IndependentRoi(PAPER, "skewed", n_voxels=500, second_gain=1.5, seed=seed) for seed in range(9)]
    assert [fit_rule([roi.patterns(rule) for roi in rois], PAPER).verdict for rule in rules.values()] == list(rules)
