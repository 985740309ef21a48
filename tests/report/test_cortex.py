import numpy as np
import pytest
from matplotlib.colors import to_rgb

from mvpa_pairs import report
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.io.surfaces.meshes import shipped_meshes
from mvpa_pairs.report.figures.brain_views import _on_a_mesh
from mvpa_pairs.report.figures.plots.cortex import InflatedHemisphere
from mvpa_pairs.report.figures.style import BLUE
from mvpa_pairs.space.images import frames_of, grid_of
from mvpa_pairs.space.surfaces import SurfaceSpace
from tests.report.inspecting import label_faults

BARE = SurfaceSpace.of_sizes({"left": 10242, "right": 10242})
GRID = BARE.with_meshes(shipped_meshes())


def near(place_mm):
    return (np.linalg.norm(GRID.coordinates_mm - place_mm, axis=1) < 12) & (GRID.hemispheres == np.sign(place_mm[0]))


def pixels_by_view(figure, is_wanted):
    """How many wanted pixels stand above each caption."""
    ax = figure.axes[0]
    rows, columns = np.nonzero(is_wanted(np.asarray(ax.images[0].get_array(), int)))
    captions = [text for text in ax.texts if text.get_text().startswith(("Left", "Right"))]
    x, y = np.transpose([text.get_position() for text in captions])
    nearest = np.argmin(np.where(y > rows[:, None], np.hypot(x - columns[:, None], y - rows[:, None]), np.inf), axis=1)
    return [(text.get_text(), int(np.sum(nearest == place))) for place, text in enumerate(captions)]


@pytest.mark.parametrize(
    ("place_mm", "view"),
    [((48, -72, 4), "Right lateral"), ((-38, -45, -20), "Left ventral"), ((-5, 25, 35), "Left medial")],
)
def test_an_roi_shows_in_the_view_that_faces_it(place_mm, view):
    figure = report.plot_rois({"patch": GRID.subset(near(place_mm)).mask_img})
    counts = dict(
        pixels_by_view(figure, lambda pixels: (pixels == np.round(np.multiply(to_rgb(BLUE), 255))).all(axis=2))
    )
    assert max(counts, key=counts.get) == view
    assert not any(count for name, count in counts.items() if name.split()[0] != view.split()[0])
    assert not label_faults(figure)


@pytest.mark.parametrize(("side", "front"), [("left", -1), ("right", 1)])
def test_a_lateral_view_is_no_mirror_image_and_has_no_holes(side, front):
    from scipy.ndimage import binary_fill_holes

    mesh = shipped_meshes()[side]
    view = InflatedHemisphere.of(side, mesh).view("lateral", 240, 160)
    rows, columns = np.nonzero(shown := view.vertex >= 0)
    _, y, z = mesh.coordinates[view.vertex[shown]].T
    assert front * np.corrcoef(columns, y)[0, 1] > 0.95
    assert np.corrcoef(rows, z)[0, 1] < -0.9
    assert binary_fill_holes(shown).sum() == shown.sum()


def test_only_significant_vertices_are_drawn_again():
    left, right = near((-48, -72, 4)), near((48, -72, 4))
    accuracy = GRID.to_image(np.where(left | right, 0.8, np.nan))
    figure = report.plot_maps(accuracy, p_values=GRID.to_image(np.where(right, 0.01, 0.5)))
    coloured = [name for name, count in pixels_by_view(figure, lambda pixels: np.ptp(pixels, axis=2) > 20) if count]
    assert (coloured.count("Left lateral"), coloured.count("Right lateral")) == (1, 2)


def test_without_a_mesh_only_fsaverage_can_be_drawn():
    fine = SurfaceSpace.of_sizes({"left": 40962, "right": 40962})
    image = fine.to_image(np.arange(len(fine)))
    with pytest.raises(NotEstimable):
        report.plot_maps(_on_a_mesh(image, "fsnative"))
    coarse = _on_a_mesh(image, "fsaverage6")
    assert grid_of(coarse).meshes
    np.testing.assert_array_equal(frames_of(coarse), np.r_[:10242, 40962 : 40962 + 10242])
