import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvpa_pairs.decoding._solver import side_by_side, smo, svm
from mvpa_pairs.decoding._solver.batches import TEST_A, TEST_B, TRAIN_A, TRAIN_B
from mvpa_pairs.decoding.classifiers import SVM
from mvpa_pairs.decoding.splits import split_halves
from tests.decoding.reference import standardised, svc_decisions

ROLES = (TRAIN_A, TRAIN_B, TEST_A, TEST_B)


def problems(n_runs, n_voxels, signal=0.0, common=0.0, unused=0, n_regions=17, n_splits=2, seed=0):
    """Standardised patterns [region, slot, voxel] with noise that voxels share, and roles [split, slot]."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_regions, 2, n_runs, n_voxels))
    values += np.roll(values, 1, axis=3) + signal * rng.normal(size=(n_regions, 2, 1, n_voxels))
    values += common * rng.normal(size=n_voxels)
    splits = split_halves(n_runs, n_splits, seed)
    roles = np.hstack([np.where(splits, TRAIN_A, TEST_A), np.where(splits, TRAIN_B, TEST_B)]).astype(np.int16)
    for split in roles:
        split[np.flatnonzero(split == TRAIN_A)[:unused]] = 0
    return standardised(values.reshape(n_regions, -1, n_voxels)), roles


def arguments(values, roles):
    return values @ values.mT, np.arange(values.shape[1])[None], roles


def signs(values, roles):
    return np.sign(svm.decision_values(*arguments(values, roles), svm.FOR_SIGNS))


def by_smo(values, roles):
    decisions = np.full((len(values), 1, len(roles), 2), np.nan, np.float32)
    smo.finish(*arguments(values, roles), decisions, smo.MAX_STEPS)
    return decisions


def by_svc(values, roles):
    return np.array([[[svc_decisions(*(x[split == role] for role in ROLES)) for split in roles]] for x in values])


@pytest.mark.parametrize("signal", [0, 0.5, 3])
@pytest.mark.parametrize(
    ("n_runs", "n_voxels"), [(2, 3), (3, 81), (5, 7), (16, 3), (16, 19), (16, 81), (11, 2000), (32, 19), (50, 81)]
)
def test_decisions_are_those_of_svc(n_runs, n_voxels, signal):
    values, roles = problems(n_runs, n_voxels, signal)
    expected = by_svc(values, roles)
    for decisions in (svm.decision_values(*arguments(values, roles)), by_smo(values, roles)):
        np.testing.assert_allclose(decisions, expected, atol=2e-3)
        np.testing.assert_array_equal(np.sign(decisions), np.sign(expected))
    np.testing.assert_array_equal(signs(values, roles), np.sign(expected))


@pytest.mark.parametrize("unused", [0, 3])
@pytest.mark.parametrize("common", [0, 10, 100, 10_000])
def test_a_strong_common_pattern_and_unbalanced_training(common, unused):
    """The stronger the pattern, the more coefficients are at C, until none is free and the bias is a convention."""
    values, roles = problems(12, 40, signal=0.5, common=common, unused=unused)
    decisions, expected = svm.decision_values(*arguments(values, roles)), by_svc(values, roles)
    np.testing.assert_allclose(decisions, expected, atol=1e-3 * np.abs(expected).max())
    np.testing.assert_array_equal(np.sign(decisions), np.sign(expected))
    np.testing.assert_array_equal(signs(values, roles), np.sign(expected))


@pytest.mark.parametrize("signal", [0, 1, 4])
@pytest.mark.parametrize(("n_runs", "n_voxels"), [(6, 4), (12, 7), (16, 19), (16, 81), (24, 7), (40, 33)])
def test_stopping_early_changes_no_sign(n_runs, n_voxels, signal):
    values, roles = problems(n_runs, n_voxels, signal, n_regions=40, n_splits=60)
    np.testing.assert_array_equal(signs(values, roles), np.sign(by_smo(values, roles)))


@pytest.mark.parametrize("n_voxels", [7, 81])
def test_training_sets_of_all_sizes_up_to_all_runs_but_one(n_voxels):
    values, _ = problems(13, n_voxels, signal=0.3, n_regions=6)
    splits = np.vstack([~np.eye(13, dtype=bool), np.tri(12, 13, dtype=bool)])
    roles = np.hstack([np.where(splits, TRAIN_A, TEST_A), np.where(splits, TRAIN_B, TEST_B)]).astype(np.int16)
    np.testing.assert_array_equal(signs(values, roles), np.sign(by_svc(values, roles)))


@pytest.mark.parametrize(("n_runs", "n_voxels"), [(150, 10), (500, 600)])
def test_hundreds_of_runs(n_runs, n_voxels):
    values, roles = problems(n_runs, n_voxels, signal=0.3, n_regions=1, n_splits=1)
    np.testing.assert_allclose(svm.decision_values(*arguments(values, roles)), by_svc(values, roles), atol=2e-3)


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        # Two free support vectors, at 3 and -1: w = 1/2, and the boundary is at 1.
        ([3, 5, -1, -2, 2, 0.5], [0.5, -0.25]),
        # All four at C: w = .1 + .3 + .1 + .2 = .7. Any bias from -.86 to .79 is optimal, and the middle is -.035.
        ([0.1, 0.3, -0.1, -0.2, 1, 0], [0.665, -0.035]),
        # A test pattern on the boundary.
        ([3, 5, -1, -2, 1, 0], [0, -0.5]),
    ],
)
def test_decisions_worked_out_on_paper(points, expected):
    values = np.array(points, dtype=float).reshape(1, -1, 1)
    roles = np.array([[TRAIN_A, TRAIN_A, TRAIN_B, TRAIN_B, TEST_A, TEST_B]], dtype=np.int16)
    for decisions in (svm.decision_values(*arguments(values, roles)), by_smo(values, roles)):
        np.testing.assert_allclose(decisions.ravel(), expected, rtol=1e-3, atol=0)


def test_a_decision_of_zero_counts_half():
    values = np.array([3.0, -1, 1, 0]).reshape(1, -1, 1)
    assert SVM.accuracies(*arguments(values, np.array([ROLES], dtype=np.int16))) == 0.75


@given(st.integers(2, 14), st.integers(2, 12), st.sampled_from([1, 2, 4, 100]), st.integers(0, 10**6))
def test_both_stages_agree_on_duplicate_and_constant_patterns(n_runs, n_voxels, n_distinct, seed):
    values, roles = problems(n_runs, n_voxels, n_regions=40, n_splits=5, seed=seed)
    values[:, 0] = 0
    values = values[:, np.random.default_rng(seed).integers(min(n_distinct, 2 * n_runs), size=2 * n_runs)]
    decisions, exact = svm.decision_values(*arguments(values, roles)), by_smo(values, roles)
    np.testing.assert_array_equal(np.sign(decisions), np.sign(exact))
    np.testing.assert_array_equal(signs(values, roles), np.sign(exact))
    np.testing.assert_allclose(decisions[:2], by_svc(values[:2], roles), atol=2e-3)


@pytest.mark.parametrize(("n_runs", "n_voxels"), [(16, 81), (16, 19), (32, 81), (7, 5)])
def test_the_fast_stage_settles_nearly_every_problem(n_runs, n_voxels):
    values, roles = problems(n_runs, n_voxels, signal=0.2, n_regions=32, n_splits=30)
    assert np.isnan(side_by_side.solve_most(*arguments(values, roles), svm.FOR_VALUES)).mean() < 0.01


@pytest.mark.parametrize(("n_runs", "n_voxels"), [(64, 40), (160, 81)])
def test_the_lanes_settle_problems_with_more_patterns_than_voxels(n_runs, n_voxels):
    values, roles = problems(n_runs, n_voxels, signal=0.1)
    decisions = side_by_side.solve_most(*arguments(values, roles), svm.FOR_SIGNS)
    is_settled = ~np.isnan(decisions)
    assert is_settled.mean() > 0.9
    np.testing.assert_array_equal(np.sign(decisions[is_settled]), np.sign(by_svc(values, roles)[is_settled]))


@pytest.mark.parametrize("tolerance", [svm.FOR_VALUES, svm.FOR_SIGNS])
def test_a_problem_does_not_depend_on_those_beside_it(tolerance):
    values, roles = problems(16, 19, n_splits=20)
    together = svm.decision_values(*arguments(values, roles), tolerance)
    np.testing.assert_array_equal(svm.decision_values(*arguments(values[:6:-1], roles), tolerance), together[:6:-1])
    few = svm.decision_values(*arguments(values[:2], roles))
    np.testing.assert_allclose(few, svm.decision_values(*arguments(values, roles))[:2], atol=1e-3)
    np.testing.assert_array_equal(signs(values[:2], roles), np.sign(together[:2]))


def test_contrasts_that_skip_descent_are_right_whatever_is_beside_them():
    (hard, roles), (easy, _) = (problems(52, 60, signal, n_regions=6, n_splits=12) for signal in (0, 3))
    alone, mixed = (svm.decision_values(*arguments(each, roles)) for each in (hard, np.vstack([hard, easy])))
    np.testing.assert_array_equal(mixed[:6], alone)
    np.testing.assert_allclose(alone[:2], by_svc(hard[:2], roles), atol=2e-3)


def test_failing_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(smo, "MAX_STEPS", 3)
    with pytest.raises(ArithmeticError, match="did not converge"):
        svm.decision_values(*arguments(*problems(400, 20, n_regions=1)))
