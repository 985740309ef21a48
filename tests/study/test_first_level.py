from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.glm.design_matrix import run_design
from mvpa_pairs.space.images import as_space
from mvpa_pairs.study.config.glm_settings import GlmSection
from mvpa_pairs.study.first_level import RunModel, common_brain_mask, common_grid, fit_betas, fit_runs, localizer_t_maps
from tests.glm.builders import AFFINE, BRAIN, SHAPE, as_image, block_design, bold_values, nilearn_model, save, save_run

OLS = GlmSection(noise_model="ols")
SMOOTHED = GlmSection(noise_model="ols", smoothing_fwhm_mm=6)
EVERYWHERE = as_space(as_image(np.ones(SHAPE)))


@pytest.fixture
def runs(tmp_path):
    designs = [block_design(seed=1), block_design(seed=2, censored=[0, 1])]
    return [save_run(tmp_path, f"run-{i}", design, bold_values(design, seed=i)) for i, design in enumerate(designs)]


def with_residuals(runs, voxels, settings):
    by_run = {}
    fitted = fit_runs(runs, voxels, settings, by_run.__setitem__)
    return fitted, np.vstack([by_run[run] for run in range(len(runs))])[:, fitted.usable]


def beta_volume(runs, settings=OLS, voxels=EVERYWHERE):
    """[x, y, z, condition] of the first run."""
    patterns = fit_runs(runs, voxels, settings).patterns
    return patterns.to_image(patterns.values[0].T).get_fdata()


def test_haxby_betas_are_the_expected_ones(real_data):
    haxby, runs = real_data / "haxby", []
    for number in range(1, 13):
        name = f"sub-1/func/sub-1_task-objectviewing_run-{number:02}"
        events = pd.read_csv(haxby / f"{name}_events.tsv", sep="\t").rename(columns={"trial_type": "condition"})
        stem = haxby / "derivatives/preproc" / name
        motion = pd.read_csv(f"{stem}_desc-confounds_timeseries.tsv", sep="\t").filter(regex="^(trans|rot)_[xyz]$")
        design = run_design(events, 2.5 * np.arange(len(motion)), motion, np.zeros(len(motion), bool), 128)
        bold, mask = (stem.with_name(f"{stem.name}_desc-{end}.nii.gz") for end in ("preproc_bold", "brain_mask"))
        runs.append(RunModel(str(number), bold, mask, design))
    fitted = fit_runs(runs, nib.load(haxby / "masks/slice.nii.gz"), OLS)
    np.testing.assert_allclose(fitted.patterns.values, np.load(haxby / "expected/betas.npy"), rtol=0, atol=1e-4)


@pytest.mark.parametrize("noise_model", ["ols", "ar1"])
@pytest.mark.parametrize("fwhm", [0, 5])
def test_betas_are_nilearns(runs, noise_model, fwhm):
    settings = GlmSection(noise_model=noise_model, smoothing_fwhm_mm=fwhm)
    roi = as_image(BRAIN & (np.random.default_rng(0).random(SHAPE) < 0.2))
    ours, model = fit_runs(runs, roi, settings).patterns, nilearn_model(runs, roi, settings)
    for run, (labels, results) in enumerate(zip(model.labels_, model.results_, strict=True)):
        for label, result in results.items():
            np.testing.assert_allclose(ours.values[run][:, labels == label], result.theta[:3], atol=1e-4)


def test_t_maps_and_their_threshold_are_nilearns_in_white_noise(runs):
    settings = GlmSection(noise_model="ols", smoothing_fwhm_mm=4)
    ours = localizer_t_maps(runs, {"test": {"a": 1, "b": -0.5, "c": -0.5}}, settings, EVERYWHERE)["test"]
    theirs = nilearn_model(runs, as_image(BRAIN), settings).compute_contrast(["a - (b + c) / 2"] * 2, output_type="all")
    t, p = ours.image.get_fdata(), theirs["p_value"].get_fdata()[BRAIN]
    np.testing.assert_allclose(t[BRAIN], theirs["stat"].get_fdata()[BRAIN], atol=1e-3)
    np.testing.assert_allclose(stats.t.sf(theirs["stat"].get_fdata()[BRAIN], ours.degrees_of_freedom), p, atol=1e-6)
    assert 0 < np.sum(p < 1e-4) < len(p)
    np.testing.assert_array_equal(t[BRAIN] > ours.threshold(1e-4), p < 1e-4)
    assert np.isnan(t[~BRAIN]).all()


def test_a_localizer_run_that_lacks_a_condition_is_left_out_of_that_contrast(runs, tmp_path):
    design = block_design("ac", seed=3)
    aborted = save_run(tmp_path, "aborted", design, bold_values(design, seed=3))
    contrasts = {"a - b": {"a": 1, "b": -1}, "a - c": {"a": 1, "c": -1}}
    without, with_it = (localizer_t_maps(each, contrasts, OLS, EVERYWHERE) for each in (runs, [*runs, aborted]))
    np.testing.assert_allclose(with_it["a - b"].image.get_fdata(), without["a - b"].image.get_fdata())
    assert with_it["a - b"].degrees_of_freedom == without["a - b"].degrees_of_freedom
    assert with_it["a - c"].degrees_of_freedom > without["a - c"].degrees_of_freedom


def test_conditions_in_separate_localizer_runs_give_a_t_distribution_under_the_null(tmp_path):
    runs = []
    for seed, name in enumerate("aab"):
        design = block_design(name, seed)
        values = bold_values(design, {name: np.full(SHAPE, 20.0)}, noise=0)
        runs.append(
            save_run(tmp_path, str(seed), design, values + np.random.default_rng(seed).normal(0, 5, values.shape))
        )
    t_map = localizer_t_maps(runs, {"a - b": {"a": 1, "b": -1}}, OLS, EVERYWHERE)["a - b"]
    assert stats.kstest(t_map.image.get_fdata()[BRAIN], stats.t(t_map.degrees_of_freedom).cdf).pvalue > 0.05


def test_betas_are_percent_of_the_brains_mean_whatever_the_gain_and_the_censored_volumes(tmp_path):
    design = block_design(censored=[0, 1])
    values = bold_values(design, {"a": np.full(SHAPE, 10.0), "b": np.full(SHAPE, -10.0), "c": np.zeros(SHAPE)}, noise=0)
    values[~BRAIN] = 5000
    values[..., 0], values[..., 1] = 9000, np.nan
    betas = beta_volume([save_run(tmp_path, "run", design, 3.7 * values)])
    np.testing.assert_allclose(betas[BRAIN], np.tile([1, -1, 0], (BRAIN.sum(), 1)), atol=1e-3)


def test_conditions_that_a_run_did_not_show_are_nan(runs, tmp_path):
    design = block_design("db")
    patterns = fit_runs([*runs, save_run(tmp_path, "other", design, bold_values(design))], EVERYWHERE, OLS).patterns
    assert patterns.conditions == list("abcd")
    assert patterns.shown.tolist() == [[1, 1, 1, 0], [1, 1, 1, 0], [0, 1, 0, 1]]


@pytest.mark.parametrize("settings", [GlmSection(), SMOOTHED])
def test_bad_voxels_are_dropped_from_every_run_and_counted(runs, settings):
    clean, clean_residuals = with_residuals(runs, as_image(BRAIN), settings)
    values, brain = nib.load(runs[1].bold).get_fdata(), BRAIN.copy()
    values[2, 2, 2], values[3, 3, 3, 40], values[4, 4, 4, 9], values[5, 5, 5] = np.nan, np.nan, np.inf, 1000
    brain[6, 6, 6] = False
    save(runs[1].bold, values), save(runs[1].brain_mask, brain)
    fitted, residuals = with_residuals(runs, as_image(BRAIN), settings)
    assert fitted.n_dropped == 5
    assert np.argwhere(BRAIN & ~fitted.patterns.mask).tolist() == [[i] * 3 for i in range(2, 7)]
    kept = fitted.patterns.mask[BRAIN]
    np.testing.assert_allclose(fitted.patterns.values[0], clean.patterns.values[0][:, kept], atol=1e-3)
    np.testing.assert_allclose(residuals[:70], clean_residuals[:70, kept], atol=1e-3)


@pytest.mark.parametrize("volumes", [slice(None), slice(0, 1), slice(10, 14)])
def test_smoothing_carries_no_nan_voxel_into_its_neighbours(tmp_path, volumes):
    design = block_design()
    values = bold_values(design, dict.fromkeys("abc", np.full(SHAPE, 10.0)), noise=0)
    clean = beta_volume([save_run(tmp_path, "clean", design, values)], SMOOTHED)
    values[4, 4, 4, volumes], clean[4, 4, 4] = np.nan, np.nan
    np.testing.assert_allclose(beta_volume([save_run(tmp_path, "holed", design, values)], SMOOTHED), clean, atol=1e-3)


def test_a_background_of_nan_is_smoothed_like_one_of_zeros(tmp_path):
    design = block_design()
    runs = [
        save_run(tmp_path, str(fill), design, np.where(BRAIN[..., None], bold_values(design), fill))
        for fill in (0, np.nan)
    ]
    np.testing.assert_array_equal(beta_volume(runs[:1], SMOOTHED), beta_volume(runs[1:], SMOOTHED))


def test_a_voxels_beta_does_not_depend_on_the_other_voxels_or_on_threads(runs):
    roi = np.zeros(SHAPE, bool)
    roi[[1, 7], 3, 2] = True
    whole = fit_runs(runs, EVERYWHERE, SMOOTHED).patterns
    np.testing.assert_allclose(
        fit_runs(runs, as_image(roi), SMOOTHED).patterns.values, whole.within(as_image(roi)).values, atol=1e-4
    )
    np.testing.assert_array_equal(fit_runs(runs, EVERYWHERE, SMOOTHED, n_jobs=2).patterns.values, whole.values)


def test_orientation_does_not_matter(runs, tmp_path):
    turn = np.array([[2, -1], [0, 1], [1, -1]])
    turned = nib.load(runs[0].bold).as_reoriented(turn)
    turned.to_filename(tmp_path / "turned.nii")
    everywhere = EVERYWHERE.mask_img.as_reoriented(turn)
    betas = beta_volume([replace(runs[0], bold=tmp_path / "turned.nii")], SMOOTHED, everywhere)
    np.testing.assert_allclose(betas, nib.apply_orientation(beta_volume(runs[:1], SMOOTHED), turn), atol=1e-4)


def test_residuals_are_those_of_least_squares(runs):
    residuals = with_residuals(runs, EVERYWHERE, OLS)[1]
    series = nib.load(runs[1].bold).get_fdata()[BRAIN].T[2:]
    series, matrix = series * 100 / series.mean(), runs[1].design.matrix.to_numpy()[2:]
    np.testing.assert_allclose(residuals[70:], series - matrix @ np.linalg.lstsq(matrix, series)[0], atol=1e-4)


def test_without_brain_masks_the_dim_background_stays_out_of_the_mean(runs, tmp_path):
    values = nib.load(runs[0].bold).get_fdata()
    values[~BRAIN] /= 50
    unmasked = [save_run(tmp_path, "bare", runs[0].design, values, brain=None)]
    np.testing.assert_array_equal(common_brain_mask(unmasked).mask, BRAIN)
    np.testing.assert_allclose(beta_volume(unmasked), beta_volume(runs[:1]), atol=1e-5)


@pytest.mark.parametrize("brain", [BRAIN, None])
def test_demeaned_images_are_refused(runs, tmp_path, brain):
    values = nib.load(runs[0].bold).get_fdata()
    run = save_run(tmp_path, "demeaned", runs[0].design, values - values.mean(axis=3, keepdims=True), brain)
    with pytest.raises(InputError, match=r"demeaned_bold(?s:.*)not demeaned"):
        fit_runs([run], EVERYWHERE, OLS)


@pytest.mark.parametrize("fill", [0, np.nan])
@pytest.mark.parametrize("censor_spoilt", [True, False])
def test_a_blank_volume_is_fitted_as_if_it_were_marked(runs, fill, censor_spoilt):
    marked = replace(runs[0], design=block_design(seed=1, censored=[0, 30]), brain_mask=None)
    expected, values = beta_volume([marked], SMOOTHED), nib.load(runs[0].bold).get_fdata()
    values[..., [0, 30]] = fill
    save(runs[0].bold, values)
    settings = SMOOTHED.model_copy(update={"censor_spoilt": censor_spoilt})
    np.testing.assert_array_equal(beta_volume([replace(runs[0], brain_mask=None)], settings), expected)


def test_runs_on_other_grids_are_all_named(runs, tmp_path):
    design, values = runs[0].design, bold_values(runs[0].design)
    shifted = save_run(tmp_path, "shifted", design, values, affine=AFFINE + np.eye(4, k=3))
    rounded = save_run(tmp_path, "rounded", design, values, affine=AFFINE + 1e-5 * np.eye(4, k=3))
    cropped, short = (
        save_run(tmp_path, name, design, v) for name, v in [("cropped", values[1:]), ("short", values[..., 1:])]
    )
    with pytest.raises(InputError) as raised:
        common_grid([runs[0], shifted, rounded, cropped, short])
    message = str(raised.value)
    assert "shifted_bold.nii.gz: This run is on another grid than run-0_bold.nii.gz" in message
    assert "8 × 8 × 7 voxels of 2 × 2.5 × 3 mm in RAS order, against 9 × 8 × 7" in message
    assert "69 volumes" in message
    assert "rounded" not in message


def test_from_python_the_defaults_are_the_configs_and_bad_arguments_are_named(runs):
    np.testing.assert_array_equal(fit_betas(runs).values, fit_runs(runs, EVERYWHERE, GlmSection()).patterns.values)
    with pytest.raises(InputError, match=r"noise_model: .*'ar1' or 'ols'"):
        fit_betas(runs, noise_model="ar2")
    with pytest.raises(InputError, match="mask is on another grid"):
        fit_betas(runs, as_image(BRAIN[1:]))


def test_no_voxels_to_fit(runs):
    with pytest.raises(NotEstimable, match="inside the brain mask"):
        fit_runs(runs, as_image(~BRAIN), OLS)
    save(runs[1].brain_mask, ~BRAIN)
    with pytest.raises(InputError, match=r"run-1_mask.*shares no voxel"):
        fit_runs(runs, EVERYWHERE, OLS)
