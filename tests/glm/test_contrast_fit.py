import numpy as np
import pytest
import statsmodels.api as sm
from nilearn.glm import compute_contrast
from nilearn.glm.first_level import run_glm
from scipy import stats

from mvpa_pairs.glm import contrast_fit, fit
from mvpa_pairs.glm.contrast_fit import fit_contrasts
from tests.glm.builders import autoregressive_noise, block_design

CONTRAST = np.array([[1.0, -1.0, 0.0]])


def test_without_autocorrelation_the_fit_is_nilearns(monkeypatch):
    monkeypatch.setattr(fit, "_VALUES_A_BLOCK", 1)
    monkeypatch.setattr(fit, "_MIN_VOXELS_A_BLOCK", 64)
    design = block_design()
    matrix, series = design.matrix.to_numpy(), 100 + autoregressive_noise((150, 70), 0.3, seed=0).T
    ours = fit_contrasts(series, design, "ols", CONTRAST)
    theirs = compute_contrast(*run_glm(series, matrix, "ols"), np.pad(CONTRAST[0], (0, matrix.shape[1] - 3)))
    np.testing.assert_allclose(ours.effects[0], theirs.effect, atol=1e-8)
    np.testing.assert_allclose(ours.variances[0], theirs.variance, rtol=1e-8)
    assert ours.degrees_of_freedom == theirs.dof


def test_whitening_across_gaps_is_generalised_least_squares():
    design = block_design(censored=[0, 20, 21, 22, 24, 50])
    kept = np.flatnonzero(~design.censored)
    matrix, series = design.matrix.to_numpy()[kept], autoregressive_noise((1, 70), 0.6, seed=0)[0, kept]
    model, step = contrast_fit._Model(design, CONTRAST), np.flatnonzero(contrast_fit._COEFFICIENTS == 0.6)[0]
    shift, variance, _ = model.solve(sm.OLS(series, matrix).fit().resid[None], step, np.array([True]))
    gls = sm.GLS(series, matrix, sigma=0.6 ** np.abs(kept[:, None] - kept)).fit()
    theirs = gls.t_test(np.pad(CONTRAST[0], (0, matrix.shape[1] - 3)))
    assert model.to_contrasts @ (series @ model.basis + shift[0]) == pytest.approx(theirs.effect)
    assert variance.item() == pytest.approx(theirs.sd.item() ** 2)


@pytest.mark.parametrize(
    ("rho", "white", "censored"), [(0, 0, []), (0.3, 0, []), (0.6, 0, range(3, 130, 7)), (0.7, 0.5, [])]
)
def test_p_values_hold_in_autocorrelated_noise(rho, white, censored):
    """analyses/localizer_p.py has enough voxels to check p < 1e-4."""
    design = block_design(n_volumes=130, censored=censored)
    noise = np.sqrt(1 - white) * autoregressive_noise((20_000, 130), rho, seed=1)
    noise += np.sqrt(white) * np.random.default_rng(2).normal(size=noise.shape)
    found = fit_contrasts(noise.T[~design.censored], design, "ar1", CONTRAST)
    p = 2 * stats.t.sf(np.abs(found.effects / np.sqrt(found.variances)), found.degrees_of_freedom[0])
    assert 0.001 < np.mean(p < 0.005) < 0.0085


@pytest.mark.filterwarnings("error")
def test_constant_voxels_and_a_contrast_with_no_share():
    found = fit_contrasts(np.zeros((70, 3)), block_design(), "ar1", np.vstack([CONTRAST, np.zeros(3)]))
    assert not found.effects.any() and not found.variances.any()
    assert np.isfinite(found.degrees_of_freedom).all()
