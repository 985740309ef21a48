import nibabel as nib
import numpy as np
import pytest
from nilearn.masking import apply_mask

import mvpa_pairs as mp
from mvpa_pairs.patterns import packed


@pytest.fixture
def masked():
    rng = np.random.default_rng(0)
    mask = nib.Nifti1Image((rng.random((4, 5, 6)) < 0.5).astype(np.uint8), np.diag([-2.0, 3, 4, 1]))
    return mp.Patterns(rng.normal(size=(3, 2, int(mask.get_fdata().sum()))), ["a", "b"], mask)


def test_voxels_are_in_the_order_of_nilearn(masked):
    image = masked.to_image(masked.values[0, 0], outside=0)
    np.testing.assert_allclose(apply_mask(image, masked.mask_img), masked.values[0, 0], rtol=1e-6)
    np.testing.assert_array_equal(masked.coordinates_mm, np.argwhere(masked.mask) * [-2, 3, 4])


def test_within_keeps_values_with_their_places(masked):
    roi = np.zeros((4, 5, 6), np.uint8)
    roi[2:] = 1
    inside = masked.within(nib.Nifti1Image(roi, masked.mask_img.affine))
    kept = masked.coordinates_mm[:, 0] <= -4
    np.testing.assert_array_equal(inside.values, masked.values[:, :, kept])
    np.testing.assert_array_equal(inside.coordinates_mm, masked.coordinates_mm[kept])
    with pytest.raises(mp.InputError, match="another grid"):
        masked.within(nib.Nifti1Image(roi, np.eye(4)))


def test_the_mean_uses_the_runs_that_showed_the_condition():
    patterns = mp.Patterns([[[1, 2], [5, 6]], [[3, 4], [np.nan, np.nan]]], ["a", "b"])
    assert patterns.shown.tolist() == [[True, True], [True, False]]
    assert patterns.mean_over_runs().tolist() == [[2, 3], [5, 6]]
    assert patterns.select(["b", "a"]).mean_over_runs().tolist() == [[5, 6], [2, 3]]


@pytest.mark.parametrize(
    ("values", "conditions", "cause"),
    [
        (np.zeros((2, 3)), "ab", "run, condition, voxel"),
        (np.zeros((2, 3, 4)), "ab", "2 conditions are named"),
        (np.zeros((2, 2, 4)), "aa", "named twice"),
        ([[[1, np.nan]]], "a", "NaN or infinite voxels"),
        ([[[np.inf, np.inf]]], "a", "NaN or infinite voxels"),
        ([[[np.nan, np.nan]]], "a", "NaN in every run"),
        (np.zeros((501, 1, 1)), "a", "limit of 500 runs"),
        (np.zeros((1, 1001, 1)), range(1001), "limit of 1,000 conditions"),
    ],
)
def test_bad_values_are_refused(values, conditions, cause):
    with pytest.raises(mp.InputError, match=cause):
        mp.Patterns(values, list(conditions))


def test_a_masked_array_is_read_as_missing_and_not_by_its_hidden_values():
    values = np.ma.masked_array([[[1, 2]], [[99, 99]]], mask=[[[0, 0]], [[1, 1]]])
    assert mp.Patterns(values, ["a"]).mean_over_runs().tolist() == [[1, 2]]


def test_an_unknown_condition_gets_a_suggestion():
    with pytest.raises(mp.InputError, match="Did you mean 'bottle'"):
        mp.Patterns(np.zeros((1, 1, 1)), ["bottle"]).select(["botle"])


def test_names_and_masks_of_the_wrong_type_are_never_guessed_at():
    patterns = mp.Patterns(np.arange(3.0).reshape(1, 3, 1), ["a", "b", "ab"])
    assert patterns.select("ab").values.item() == 2
    with pytest.raises(mp.InputError, match="no order"):
        mp.Patterns(patterns.values, {"a", "b", "c"})
    with pytest.raises(mp.InputError, match="nibabel"):
        mp.Patterns(patterns.values, patterns.conditions, "mask.nii.gz")
    with pytest.raises(mp.InputError, match="mask image"):
        patterns.within("mask.nii.gz")


@pytest.mark.parametrize("seed", range(5))
def test_packing_gives_what_indexing_gives_in_the_same_memory(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(4, 5, 30))
    chosen = [np.append(rng.random(size - 1) < 0.6, True) for size in values.shape]
    expected, result = values[np.ix_(*chosen)], packed(values, *chosen)
    np.testing.assert_array_equal(result, expected)
    assert np.shares_memory(result, values)
