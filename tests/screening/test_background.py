"""Screening judges the brain, and not the faint noise around it."""

import numpy as np
import pytest

from mvpa_pairs.screening.run_screening import screen_runs
from mvpa_pairs.screening.spoilt_betas import wild_voxels


def unmasked(n_runs, n_brain, noise=0.5, seed=0):
    """The brain is the first of 2,000 voxels."""
    rng = np.random.default_rng(seed)
    values = 0.005 * rng.normal(size=(n_runs, 3, 2000))
    values[:, :, :n_brain] = rng.normal(1, 0.7, (3, n_brain)) + noise * rng.normal(size=(n_runs, 3, n_brain))
    return values


def wild(values):
    return np.flatnonzero(wild_voxels(values, np.ones(values.shape[:2], bool))).tolist()


@pytest.mark.parametrize("n_runs", [1, 2, 6])
@pytest.mark.parametrize("n_brain", [160, 400, 520, 900])
def test_the_brain_is_kept_and_its_wild_voxels_are_not(n_runs, n_brain):
    values = unmasked(n_runs, n_brain)
    assert wild(values) == []
    values[:, :, [3, 7]] *= 1000
    assert wild(values) == [3, 7]


@pytest.mark.parametrize("n_runs", [1, 6])
@pytest.mark.parametrize("is_scaled_tissue", [False, True])
def test_a_wide_rim_of_wild_voxels_is_not_taken_for_the_brain(n_runs, is_scaled_tissue):
    values = unmasked(n_runs, 2000, noise=2)
    values[:, :, :300] = 5000 * (
        values[:, :, :300] if is_scaled_tissue else np.random.default_rng(1).normal(size=(n_runs, 3, 300))
    )
    assert wild(values) == list(range(300))


def test_a_run_is_judged_by_its_brain():
    values = unmasked(6, 400)
    values[1, :, 400:] *= 8
    values[4, :, :400] *= 25
    assert np.flatnonzero(screen_runs(values).odd_size.any(axis=1)).tolist() == [4]
