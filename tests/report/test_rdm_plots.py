"""The figures of distances show the numbers that they are given."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from mvpa_pairs.report.figures.plots.rdms import plot_mds, plot_model_fits, plot_model_rdms, plot_rdms
from mvpa_pairs.similarity.distances import crossnobis
from mvpa_pairs.similarity.model_fits import compare_models
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.simulate.voxels import simulate_patterns
from tests.report.inspecting import bar_heights, label_faults, points
from tests.similarity.test_models import MODELS, POINTS, TRUE, group


def test_matrices_hold_the_mean_distances_and_the_scaled_models():
    distances = group()
    shown = plot_rdms(distances).axes[0].images[0].get_array()
    assert shown[1, 4] == shown[4, 1] == pytest.approx(distances.query("a == 'b' and b == 'e'").distance.mean())
    np.testing.assert_allclose(plot_model_rdms(MODELS).axes[0].images[0].get_array(), TRUE / TRUE.max(axis=None))


def test_the_map_keeps_distances_that_fit_in_a_plane():
    (ax,) = plot_mds(group(1).assign(distance=pdist(POINTS, "sqeuclidean"))).axes
    np.testing.assert_allclose(pdist(points(ax)), pdist(POINTS))
    assert {text.get_text(): text.xy for text in ax.texts}["d"] == pytest.approx(points(ax)[3])


def test_names_on_a_crowded_map_do_not_collide():
    design = paper_design()
    assert not label_faults(plot_mds(crossnobis(simulate_patterns(design, "average", n_voxels=50)), design=design))


def test_each_model_stands_under_its_own_ceiling():
    fits = compare_models(group(), MODELS)
    means = fits.groupby("model", sort=False).mean(numeric_only=True)
    (ax,) = plot_model_fits(fits).axes
    assert bar_heights(ax) == pytest.approx(list(means.correlation))
    bands = [path.vertices[:2, 1] for path in ax.collections[1].get_paths()]
    np.testing.assert_allclose(bands, means[["ceiling_low", "ceiling_high"]])
