from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mvpa_pairs.decoding._solver import batches
from mvpa_pairs.decoding.searchlight import decode_spheres, searchlight
from mvpa_pairs.decoding.splits import splits_for
from mvpa_pairs.errors import InputError
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from tests.decoding.reference import mask_image, random_patterns, svc_accuracy, without


def test_the_map_is_that_of_a_plain_loop_over_spheres():
    mask = np.zeros((10, 4, 3), dtype=bool)
    mask[:4] = np.random.default_rng(0).random((4, 4, 3)) < 0.7
    mask[9, :2, 0] = True
    patterns = without(random_patterns(7, 3, mask.sum(), mask_img=mask_image(mask, (2, 2, 3))), np.s_[6, 2])
    splits = splits_for(patterns.shown, 5)
    expected = np.full(mask.shape, np.nan)
    expected[mask] = [
        np.mean([svc_accuracy(patterns.within(near), pair, splits) for pair in combinations(patterns.conditions, 2)])
        if near.sum() >= 3
        else np.nan
        for near in cdist(patterns.coordinates_mm, patterns.coordinates_mm) <= 4
    ]
    image = searchlight(patterns, splits=splits, radius_mm=4)
    assert np.isnan(expected[mask]).sum() == 2
    np.testing.assert_allclose(image.get_fdata(), expected, atol=1e-6)
    np.testing.assert_array_equal(image.affine, patterns.mask_img.affine)


def test_a_planted_signal_is_found_where_it_is_and_an_empty_region_scores_half():
    mask_img = mask_image(np.ones((16, 6, 6)))
    values = random_patterns(10, 2, 16 * 36, signal=0).values.reshape(10, 2, 16, 36)
    values[:, 0, :2] += 3 * np.random.default_rng(1).normal(size=(2, 36))
    values[:, :, 12:] = 0
    accuracy = searchlight(Patterns(values.reshape(10, 2, -1), list("ab"), mask_img)).get_fdata()
    assert accuracy[:2].min() > 0.95
    assert accuracy[4:10].mean() == pytest.approx(0.5, abs=0.1)
    assert (accuracy[14:] == 0.5).all()


def test_threads_batches_and_order_do_not_matter_and_progress_reaches_the_end(monkeypatch):
    mask_img = mask_image(np.ones((5, 5, 4)))
    patterns, spheres = random_patterns(9, 6, 100, mask_img=mask_img), Spheres(mask_img, 4)
    expected = decode_spheres(patterns, None, spheres, None)
    monkeypatch.setattr(batches, "_PATTERNS_PER_GROUP", 20)
    monkeypatch.setattr(batches, "plans_for", batches.plans_for.__wrapped__)
    reports = []
    backwards = list(combinations(patterns.conditions[::-1], 2))
    found = decode_spheres(patterns, backwards, spheres, None, n_jobs=2, progress=lambda *done: reports.append(done))
    np.testing.assert_array_equal(found, expected)
    assert reports == sorted(reports)
    assert reports[-1] == (100, 100)


def test_bad_arguments():
    patterns = random_patterns(n_voxels=27, mask_img=mask_image(np.ones((3, 3, 3))))
    with pytest.raises(InputError, match="mask_img"):
        searchlight(random_patterns())
    with pytest.raises(InputError, match="empty"):
        searchlight(patterns, contrasts=[])
    with pytest.raises(InputError, match="8 voxels"):
        decode_spheres(patterns, None, Spheres(mask_image(np.ones((2, 2, 2))), 5), None)
