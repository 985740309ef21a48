import re
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.masking import apply_mask

import mvpa_pairs as mp
from mvpa_pairs.space.images import as_space, values_in

AFFINE = nib.affines.from_matvec(np.diag([-2.0, 3, 4]), [4, 0, 0])
MAY_KNOW_THE_KIND = ("space/", "geometry/", "io/", "report/figures/")
KNOWS_THE_KIND = r"Nifti1Image|Cifti2Image|SurfaceImage|\.affine\b|\.dataobj\b|isinstance\(.*\w(Space|Image)\b"


def random_mask(seed):
    inside = np.random.default_rng(seed).random((5, 4, 3)) < 0.5
    return nib.Nifti1Image(inside.astype(np.uint8), AFFINE)


def test_only_the_space_the_readers_and_writers_and_the_plots_know_the_kind_of_space():
    package = Path(mp.__file__).parent
    found = [
        f"{name}: {line.strip()}"
        for path in package.rglob("*.py")
        if not (name := path.relative_to(package).as_posix()).startswith(MAY_KNOW_THE_KIND)
        for line in path.read_text(encoding="utf-8").splitlines()
        if re.search(KNOWS_THE_KIND, line)
    ]
    assert found == []


@given(st.integers(0, 1000))
def test_subsets_images_and_unions_keep_each_value_at_its_place(seed):
    first, second = random_mask(seed), random_mask(seed + 1)
    space, values = as_space(first), np.random.default_rng(seed).normal(size=(5, 4, 3, 2)).astype(np.float32)
    image = nib.Nifti1Image(values, AFFINE)
    np.testing.assert_array_equal(values_in(space, image), apply_mask(image, first).T)
    both = space.subset(space.inside(as_space(second)))
    in_both = (first.get_fdata() * second.get_fdata()) > 0
    expected = np.where(in_both[..., None], values, np.nan)
    np.testing.assert_array_equal(both.to_image(values_in(both, image)).get_fdata(), expected)
    np.testing.assert_array_equal(space.union([as_space(second)]).mask, first.get_fdata() + second.get_fdata() > 0)


def test_x_below_zero_is_left_and_the_midline_is_neither_however_the_header_is_rounded():
    patterns = mp.Patterns(np.ones((1, 1, 5)), "a", nib.Nifti1Image(np.ones((5, 1, 1)), AFFINE + 1e-6))
    assert patterns.space.hemispheres.tolist() == [1, 1, 0, -1, -1]
    assert patterns.space.hemispheres.dtype == np.int8


def test_a_bare_table_has_subsets_but_no_places():
    patterns = mp.Patterns(np.ones((1, 1, 3)), "a").within(np.array([True, False, True]))
    assert patterns.mask_img is None and patterns.space.hemispheres.tolist() == [0, 0]
    for needs_places in (lambda: patterns.coordinates_mm, lambda: patterns.to_image([1, 2])):
        with pytest.raises(mp.InputError, match="mask_img"):
            needs_places()


def test_the_cache_key_follows_the_voxels_and_the_affine():
    mask = random_mask(0)
    key, moved = as_space(mask).cache_key(), nib.Nifti1Image(mask.get_fdata(), AFFINE + np.eye(4, k=3))
    assert key == as_space(random_mask(0)).cache_key()
    assert key not in (as_space(random_mask(1)).cache_key(), as_space(moved).cache_key())


def test_a_measure_over_the_sparse_view_sees_each_spheres_voxels():
    space = as_space(random_mask(0))
    spheres, places = mp.Spheres(space, 4), space.coordinates_mm
    near = np.linalg.norm(places[:, None] - places, axis=2) <= 4
    np.testing.assert_array_equal(spheres.map(lambda some: spheres.membership(some).toarray(), 7, n_jobs=2), near)
