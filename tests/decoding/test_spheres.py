import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel import Nifti1Image
from scipy.spatial.distance import cdist

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.reach import OUTSIDE
from mvpa_pairs.searchlights.spheres import Spheres
from tests.decoding.reference import mask_image


@pytest.mark.parametrize(("voxel_mm", "radius_mm", "size"), [(2, 5, 81), (3, 5, 19), (2, 8, 257), (2.4, 4.8, 33)])
def test_the_radius_is_in_millimetres_and_inclusive(voxel_mm, radius_mm, size):
    spheres = Spheres(mask_image(np.ones((9, 9, 9)), [float(np.float32(voxel_mm))] * 3), radius_mm)
    assert spheres.sizes.max() == spheres.full_size == size


@given(st.integers(0, 1000), st.floats(0.5, 30))
def test_members_sums_and_medians_on_oblique_grids(seed, radius_mm):
    rng = np.random.default_rng(seed)
    mask = rng.random((7, 6, 5)) < 0.6
    affine = np.diag([-2, 2.5, 4, 1])
    affine[:3] += 0.5 * rng.normal(size=(3, 4))
    spheres = Spheres(Nifti1Image(mask.astype(np.uint8), affine), radius_mm)
    places = np.argwhere(mask) @ affine[:3, :3].T
    near = cdist(places, places) <= radius_mm + 1e-4

    members = spheres.members(slice(None))
    assert [set(row) - {OUTSIDE} for row in members] == [set(np.flatnonzero(row)) for row in near]
    np.testing.assert_array_equal(members[:, 0], np.arange(len(spheres)))
    np.testing.assert_array_equal(spheres.sizes, near.sum(axis=1))
    values = rng.normal(size=(len(places), 3))
    np.testing.assert_allclose(spheres.sum(values), near @ values, atol=1e-12)
    values[::3, 1] = values[:, 2] = np.nan
    frame = pd.DataFrame(values, columns=["whole", "gaps", "empty"])
    np.testing.assert_allclose(spheres.median(frame, n_jobs=2), [frame[row].median() for row in near])


@pytest.mark.parametrize("radius_mm", [0, -1, 31, np.nan, np.inf, "5", None])
def test_a_bad_radius(radius_mm):
    with pytest.raises(InputError, match="radius"):
        Spheres(mask_image(np.ones((3, 3, 3))), radius_mm)


def test_an_empty_mask_a_missing_affine_and_values_of_other_voxels():
    with pytest.raises(InputError, match="no voxel"):
        Spheres(mask_image(np.zeros((3, 3, 3))), 5)
    with pytest.raises(InputError, match="affine"):
        Spheres(Nifti1Image(np.ones((3, 3, 3)), None), 5)
    with pytest.raises(InputError, match="27 voxels"):
        Spheres(mask_image(np.ones((3, 3, 3))), 5).sum(np.ones(26))
