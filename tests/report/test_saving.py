"""Our quicker ways to lay out and sample a figure give what matplotlib's and scipy's own give."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy.ndimage import affine_transform
from scipy.spatial.transform import Rotation

from mvpa_pairs import report
from mvpa_pairs.report.figures.plots.cells import show_cells
from mvpa_pairs.report.figures.plots.slices import Picture, Volume
from mvpa_pairs.report.figures.style import fix_layout, save_figure, style
from tests.report.inspecting import drawn_labels
from tests.report.made_up import made_up_tables


def saved(figure, folder, name):
    return np.asarray(Image.open(save_figure(figure, folder, name)))


@pytest.mark.parametrize("view", [{}, {"xlim": (4.5, -0.5), "ylim": (-0.5, 3.5)}, {"xlim": (0.5, 2.5)}])
def test_cells_have_the_colours_and_places_that_imshow_gives(view, tmp_path):
    values = np.random.default_rng(0).random((4, 5))
    values[1, 2] = np.nan
    ours, theirs = (Figure((1, 1)).add_axes((0.1, 0.2, 0.5, 0.6), xticks=[], yticks=[]) for _ in range(2))
    show_cells(ours, values, clim=(0.1, 0.8))
    theirs.imshow(values, clim=(0.1, 0.8), interpolation="none", aspect="auto")
    for ax in (ours, theirs):
        ax.set(**view)
    np.testing.assert_allclose(saved(ours.figure, tmp_path, "a"), saved(theirs.figure, tmp_path, "b"), atol=1)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (0, 0, 20), (10, -25, 15)])
def test_slices_take_the_nearest_voxel_of_any_grid(degrees):
    affine = np.eye(4)
    affine[:3] = np.c_[Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * (2, 3, 2.5), (3.1, 2.2, 1.3)]
    volume = Volume(np.random.default_rng(0).random((7, 6, 5), np.float32), affine)
    picture = Picture.across(Volume(np.ones((25, 28, 12)), np.eye(4)), 6, 41, 47)
    to_voxels = np.linalg.inv(affine) @ picture.affine
    expected = affine_transform(volume.values, to_voxels, 0, (47, 41, 1), order=0, mode="grid-constant", cval=np.nan)
    assert 0.1 < np.isfinite(expected).mean() < 0.9
    np.testing.assert_array_equal(volume.sampled(picture), expected[..., 0])


@style()
def test_a_fixed_layout_has_its_labels_where_matplotlib_puts_them():
    weights = made_up_tables(n_subjects=2)["weights_corrected"]
    fixed, free = report.plot_plane(weights), report.plot_plane(weights)
    fix_layout(fixed)
    for (text, box), (same_text, same_box) in zip(drawn_labels(fixed), drawn_labels(free), strict=True):
        assert text == same_text
        np.testing.assert_allclose(box.extents, same_box.extents, atol=3)
