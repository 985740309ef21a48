import numpy as np
import pytest
from nibabel import Nifti1Image
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols
from scipy import ndimage, stats

from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.space.images import as_space
from mvpa_pairs.stats.group_maps import correct_map, group_accuracy_map


def images(accuracy):
    return [Nifti1Image(np.float32(row).reshape(-1, 1, 1), np.eye(4)) for row in accuracy]


def maps(accuracy, **options):
    return [image.get_fdata().ravel() for image in group_accuracy_map(images(accuracy), **options)]


def enhanced_by_labelling(t):
    step, total = max(t.max(), 0) / 100, np.zeros(t.shape)
    for height in step * np.arange(1, 101):
        labels = ndimage.label(t >= height - 1e-12)[0]
        total += (labels > 0) * np.sqrt(np.bincount(labels.ravel()))[labels] * height**2 * step
    return total


@pytest.mark.parametrize(("n_permutations", "tolerance"), [(128, 1e-6), (127, 0.12)])
def test_p_matches_the_exact_distribution_of_the_largest_enhanced_t(n_permutations, tolerance):
    accuracy = np.random.default_rng(0).normal(np.linspace(0.48, 0.65, 12), 0.05, (7, 12))
    accuracy[0, 8:] = np.nan
    mean, p = maps(accuracy, n_permutations=n_permutations)
    above = np.nan_to_num(accuracy - 0.5)
    signs = 1 - 2 * np.indices([2] * 7).reshape(7, -1, 1)
    t = stats.ttest_1samp(signs * above[:, None], 0).statistic
    enhanced = np.array([enhanced_by_labelling(each) for each in t])
    np.testing.assert_allclose(p, (enhanced.max(axis=1)[:, None] >= enhanced[0]).mean(axis=0), atol=tolerance)
    np.testing.assert_allclose(mean, np.nanmean(accuracy, axis=0), rtol=1e-6)
    assert p.min() < 0.05


@pytest.mark.parametrize("n_subjects", [2, 3, 4])
def test_perfect_accuracy_gets_the_smallest_p_that_so_few_subjects_allow(n_subjects):
    _, p = maps(np.tile([1.0, 0.5, 0.0], (n_subjects, 1)))
    np.testing.assert_allclose(p, [2 * 0.5**n_subjects, 1, 1])


def test_only_voxels_that_half_of_the_subjects_have_are_mapped():
    accuracy = np.where(np.arange(6)[:, None] < [2, 3, 6], 0.8, np.nan)
    for values in maps(accuracy, n_permutations=10):
        assert np.isnan(values).tolist() == [True, False, False]


def test_the_result_depends_on_the_seed_and_not_on_the_workers():
    accuracy = np.random.default_rng(0).uniform(0.4, 0.7, (10, 20))
    p = [maps(accuracy, n_permutations=500, seed=seed, n_jobs=n)[1] for seed, n in [(0, 1), (0, 2), (1, 1)]]
    assert np.array_equal(p[0], p[1])
    assert not np.array_equal(p[0], p[2])


@pytest.mark.parametrize(
    ("accuracy", "error", "cause"),
    [
        ([[0.6]], NotEstimable, "two subjects"),
        ([[0.6], [0.6, 0.6]], NotEstimable, "grids"),
        ([[0.6, np.nan], [np.nan, 0.6]], NotEstimable, "half of the subjects"),
        ([[60], [70]], InputError, "between 0 and 1"),
    ],
)
def test_maps_that_cannot_be_tested(accuracy, error, cause):
    with pytest.raises(error, match=cause):
        maps(accuracy)


@pytest.mark.parametrize("seed", range(3))
def test_the_enhanced_statistic_is_that_of_nilearn_times_the_step(seed):
    rng = np.random.default_rng(seed)
    mask = Nifti1Image(np.uint8(rng.random((9, 8, 7)) < 0.8), np.diag([2.0, 2, 5, 1]))
    space = as_space(mask)
    effects = ndimage.gaussian_filter(rng.normal(0.05, 1, (12, *mask.shape)), (0, 1, 1, 1))[:, space.mask]
    options = {"model_intercept": False, "n_perm": 0, "two_sided_test": False, "masker": NiftiMasker(mask).fit()}
    peer = permuted_ols(np.ones((12, 1)), effects, tfce=True, **options)
    ours = correct_map(space, effects, n_permutations=1)
    np.testing.assert_allclose(ours.t, peer["t"][0], atol=1e-4)
    np.testing.assert_allclose(ours.enhanced, peer["tfce"][0] * peer["t"].max() / 100, rtol=1e-4)


def test_the_clusters_are_the_planted_patches_with_the_strongest_first():
    space = as_space(Nifti1Image(np.ones((12, 6, 6), np.uint8), np.diag([-2.0, 2, 2, 1])))
    planted = np.zeros(space.shape)
    planted[1:3, 1:3, 1:3], planted[6:10, 1:4, 1:4] = 2, 2
    planted[2, 2, 1], planted[7, 2, 3] = 5, 5
    effects = planted.ravel() + np.random.default_rng(0).normal(size=(8, len(space)))
    # Two subjects mirror each other's noise, so that nothing but the planted patches has a mean.
    effects = np.vstack([effects, 2 * planted.ravel() - effects])
    clusters = correct_map(space, effects).clusters(effects.mean(axis=0))
    np.testing.assert_allclose(
        clusters[["n_voxels", "value", "x_mm", "y_mm", "z_mm"]], [[36, 5, -14, 4, 6], [8, 5, -4, 4, 2]]
    )
    assert (clusters.p < 0.01).all()
    assert correct_map(space, -effects).clusters(effects.mean(axis=0)).empty
