import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nilearn.image import smooth_img
from nilearn.surface import SurfaceImage

import mvpa_pairs as mp
from mvpa_pairs.geometry.reach import OUTSIDE
from mvpa_pairs.searchlights.sphere_blocks import sphere_blocks
from mvpa_pairs.space.images import as_space, frames_of, grid_of
from mvpa_pairs.stats.group_maps import correct_map
from tests.decoding.reference import random_patterns
from tests.surfaces.sheets import MESHES, N_LEFT, N_VERTICES, cifti_image, geodesic_distances, surface_image

DISTANCES = geodesic_distances()
CORTEX = surface_image(np.ones(N_VERTICES, bool))


@pytest.fixture
def grayordinates():
    return as_space(cifti_image(np.ones((1, N_VERTICES - 16 + 54)))).with_meshes(as_space(CORTEX).meshes)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.floats(0.5, 30), st.sampled_from([0.1, 0.6, 1]))
def test_spheres_hold_what_is_near_along_the_mesh_even_across_a_gap_in_the_mask(seed, radius_mm, share):
    inside = np.random.default_rng(seed).random(N_VERTICES) < share
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mvpa_pairs.geometry.mesh._CENTRES_A_PATCH", 20)
        spheres = mp.Spheres(surface_image(inside), radius_mm)
    np.testing.assert_array_equal(spheres.membership().toarray(), DISTANCES[np.ix_(inside, inside)] <= radius_mm + 1e-4)
    np.testing.assert_array_equal(spheres.members(slice(None))[:, 0], np.arange(inside.sum()))


def test_the_searchlight_is_a_plain_loop_over_geodesic_neighbourhoods():
    inside = np.arange(N_VERTICES) % N_LEFT < 40
    patterns, splits = random_patterns(6, 3, inside.sum(), mask_img=surface_image(inside)), mp.split_halves(6, 4)
    image = mp.searchlight(patterns, splits=splits, radius_mm=5)
    bare = mp.Patterns(patterns.values, patterns.conditions)
    loop = [mp.decode(bare.within(near), splits=splits).accuracy.mean() for near in DISTANCES[inside][:, inside] <= 5]
    assert isinstance(image, SurfaceImage)
    np.testing.assert_allclose(frames_of(image)[inside], loop, atol=1e-6)
    assert np.isnan(frames_of(image)[~inside]).all()


def test_a_signal_on_one_bank_of_a_sulcus_is_not_decoded_on_the_other():
    rng, places = np.random.default_rng(0), as_space(CORTEX).coordinates_mm
    planted, opposite = ((np.abs(places[:, 0] - x) < 1) & (places[:, 2] > 10) for x in (-30, -28))
    noise = rng.normal(size=(12, 2, N_VERTICES))
    with_signal, without = (
        frames_of(mp.searchlight(mp.Patterns(values, "ab", CORTEX), splits=mp.split_halves(12, 10), radius_mm=6))
        for values in (noise + 3 * planted * rng.normal(size=(2, N_VERTICES)), noise)
    )
    assert np.linalg.norm(places[opposite][:, None] - places[planted], axis=2).min(axis=1).max() < 3
    assert with_signal[planted].min() > 0.95
    np.testing.assert_array_equal(with_signal[opposite], without[opposite])


@pytest.mark.parametrize("fwhm_mm", [0, 1, 4, 9])
@pytest.mark.parametrize("share", [0.02, 1])
def test_smoothing_is_nilearns_for_any_vertices(fwhm_mm, share):
    rng, brain = np.random.default_rng(0), as_space(CORTEX)
    frames, wanted = rng.normal(size=(N_VERTICES, 20)).astype(np.float32), rng.random(N_VERTICES) < share
    ours = np.empty((20, wanted.sum()), np.float32)
    brain.subset(wanted).sampler(fwhm_mm, brain).fill(ours, frames.T)
    np.testing.assert_allclose(ours.T, frames_of(smooth_img(surface_image(frames), fwhm_mm or None))[wanted], atol=1e-5)


def test_smoothing_mixes_no_structures_and_takes_nothing_from_outside_the_brain(grayordinates):
    names = grayordinates.brain_models.name
    levels = np.unique(names, return_inverse=True)[1].astype(np.float32) + 1
    in_brain = np.arange(len(levels)) % 7 > 0
    brain = grayordinates.subset(in_brain)
    np.testing.assert_allclose(brain.sampler(6, brain)(np.where(in_brain, levels, 99)), levels[in_brain], rtol=1e-5)


def test_subcortical_spheres_are_round_and_stay_in_their_structure(grayordinates):
    axis, members = grayordinates.brain_models, mp.Spheres(grayordinates, 3).members(slice(None))
    places = nib.affines.apply_affine(axis.affine, axis.voxel)
    np.testing.assert_array_equal(grayordinates.coordinates_mm[-54:], places[-54:])
    for centre in np.flatnonzero(axis.volume_mask):
        near = (np.linalg.norm(places - places[centre], axis=1) <= 3) & (axis.name == axis.name[centre])
        assert set(members[centre]) - {OUTSIDE} == set(np.flatnonzero(near))
    np.testing.assert_array_equal(grayordinates.hemispheres, np.where(np.char.endswith(axis.name, "LEFT"), -1, 1))


def test_a_cifti_mask_keeps_its_mesh_and_its_vertices(grayordinates):
    space = as_space(grayordinates.subset(np.arange(len(grayordinates)) < 3).mask_img)
    np.testing.assert_array_equal(space.coordinates_mm, MESHES["left"].coordinates[8:11])


def test_real_grayordinates_survive_an_image(real_data, tmp_path):
    real = nib.load(real_data / "surfaces/ones.dscalar.nii")
    space = as_space(real)
    space.to_image(np.arange(len(space))).to_filename(tmp_path / "a.dscalar.nii")
    saved = nib.load(tmp_path / "a.dscalar.nii")
    assert saved.header.get_axis(1) == real.header.get_axis(1)
    np.testing.assert_array_equal(saved.get_fdata()[0], np.arange(len(space)))
    with pytest.raises(mp.InputError, match="needs the mesh"):
        mp.Spheres(real, 5)


def test_masks_of_another_kind_or_size_are_refused(grayordinates):
    patterns = mp.Patterns(np.ones((1, 1, N_VERTICES)), "a", CORTEX)
    left = SurfaceImage({"left": MESHES["left"]}, {"left": np.ones(N_LEFT)})
    for mask in (left, grayordinates, nib.Nifti1Image(np.ones((N_VERTICES, 1, 1)), np.eye(4))):
        with pytest.raises(mp.InputError, match="against 192 left vertices and 160 right vertices"):
            patterns.within(mask)
    assert grid_of(left).hemispheres.tolist() == [-1] * N_LEFT


def test_clusters_follow_the_mesh_and_do_not_cross_a_sulcus():
    # The two banks' outer rows are 2 mm apart in space, and at the far ends of the sheet.
    banks = np.isin(np.arange(N_VERTICES), [*range(16), *range(N_LEFT - 8, N_LEFT), *range(N_LEFT, N_LEFT + 24)])
    effects = banks * np.arange(1, 9)[:, None]
    tested = correct_map(as_space(CORTEX), effects)
    clusters = tested.clusters(effects.mean(axis=0))
    assert clusters.n_voxels.tolist() == [24, 16, 8]
    assert clusters.structure.tolist() == ["cortex_right", "cortex_left", "cortex_left"]
    assert clusters.vertex.tolist() == [0, 0, N_LEFT - 8]
    assert tested.enhanced[0] == pytest.approx(np.sqrt(16) * tested.t[0] ** 3 / 3, rel=0.02)
    p = mp.group_map([surface_image(np.float32(each)) for each in effects], 0)[1]
    np.testing.assert_allclose(frames_of(p), tested.p)


def test_without_a_mesh_only_the_voxels_of_one_structure_form_clusters():
    grid = grid_of(cifti_image(np.ones((1, N_VERTICES - 16 + 54))))
    sizes = correct_map(grid, np.ones((6, len(grid)))).clusters(np.ones(len(grid))).n_voxels
    assert sizes.tolist() == [27, 27] + [1] * (N_VERTICES - 16)


def test_sums_in_blocks_are_those_over_the_neighbourhoods(monkeypatch):
    monkeypatch.setattr("mvpa_pairs.searchlights.sphere_blocks._MEMBERS_A_BLOCK", 500)
    values, sums = np.random.default_rng(0).normal(size=(N_VERTICES, 2)), np.zeros((N_VERTICES, 2))
    blocks = list(sphere_blocks(mp.Spheres(CORTEX, 5)))
    for block in blocks:
        sums[block.centres] += block.sum(values[block.voxels])
    assert max(len(block.voxels) for block in blocks) < N_VERTICES / 2
    np.testing.assert_allclose(sums, (DISTANCES <= 5) @ values, atol=1e-12)
