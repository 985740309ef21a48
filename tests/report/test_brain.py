"""A voxel appears where it is in the head, however its image is stored."""

import pickle
import sys
from dataclasses import replace
from unittest import mock

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from mvpa_pairs import InputError, report
from mvpa_pairs.report.figures.brain_views import constituent_map_figures, rois
from mvpa_pairs.study.analyses.catalogue import load_results
from tests.report.inspecting import label_faults
from tests.report.made_up import AFFINE, blob


def coloured(figure):
    """bool[row, column] of the picture: the pixels that are not grey."""
    return np.ptp(np.asarray(figure.axes[0].images[0].get_array()), axis=2) > 0


def captions(figure):
    return [" ".join(text.get_text().split()) for text in figure.axes[0].texts if "=" in text.get_text()]


def one_voxel(where_mm, value=0.8):
    values = np.full((20, 24, 18), np.nan, np.float32)
    values[tuple(nib.affines.apply_affine(np.linalg.inv(AFFINE), where_mm).round().astype(int))] = value
    return nib.Nifti1Image(values, AFFINE)


@pytest.mark.parametrize("turn", [[[0, 1], [1, 1], [2, 1]], [[0, -1], [1, -1], [2, 1]], [[2, 1], [0, -1], [1, -1]]])
@pytest.mark.parametrize("on_template", [False, True])
def test_right_is_right_and_the_back_is_down(turn, on_template):
    image = one_voxel((44, -68, -8)).as_reoriented(np.array(turn))
    figure = report.plot_maps(image, background=report.mni_template() if on_template else None)
    picture = np.asarray(figure.axes[0].images[0].get_array())
    head = np.argwhere((picture < 255).any(axis=2))
    down, right = (np.argwhere(coloured(figure)).mean(axis=0) - head.min(axis=0)) / np.ptp(head, axis=0)
    assert captions(figure) == ["L z = −8 R"]
    assert 0.75 < right < 0.85
    assert 0.72 < down < 0.85


def test_a_worker_draws_on_the_template_without_nilearn(monkeypatch):
    template, image = report.mni_template(), one_voxel((44, -68, -8))
    monkeypatch.setitem(sys.modules, "nilearn.datasets", None)
    sent = report.plot_maps(image, background=pickle.loads(pickle.dumps(template)))
    copy = nib.Nifti1Image(np.asarray(template.dataobj), template.affine)
    expected = report.plot_maps(image, background=copy)
    np.testing.assert_array_equal(*(figure.axes[0].images[0].get_array() for figure in (sent, expected)))


@pytest.mark.parametrize(("shape", "caption"), [((8, 6, 1), "L z = 0 R"), ((1, 8, 6), "P x = 0 A")])
def test_a_single_slice_is_shown_in_its_own_plane(shape, caption):
    figure = report.plot_maps(nib.Nifti1Image(np.random.default_rng(0).random(shape), np.eye(4)))
    height, width = np.ptp(np.argwhere(coloured(figure)), axis=0)
    assert captions(figure) == [caption]
    assert width / height == pytest.approx(8 / 6, abs=0.02)


@pytest.mark.parametrize(("p", "passes"), [(0.049, True), (0.051, False)])
def test_a_second_row_has_only_the_significant_voxels(p, passes):
    figure = report.plot_maps(one_voxel((44, -68, -8)), p_values=one_voxel((44, -68, -8), p))
    unthresholded, thresholded = np.array_split(coloured(figure), 2)
    assert unthresholded.any()
    assert thresholded.sum() == unthresholded.sum() * passes


def test_rois_count_their_subjects_and_may_be_empty():
    figure = report.plot_rois({"LOC": [blob((5, 5, 7)), blob((6, 5, 7)), blob((99, 0, 0))], "none": blob((99, 0, 0))})
    picture = np.asarray(figure.axes[0].images[0].get_array())
    assert figure.axes[1].get_ylim() == (1, 3)
    assert len(np.unique(picture[coloured(figure)], axis=0)) == 2


def test_constituent_maps_average_the_planted_weights(awkward_results):
    (figure,) = constituent_map_figures(load_results(awkward_results))
    with mock.patch("mvpa_pairs.report.figures.brain_views.plot_maps") as plot:
        figure.draw()
    (images,) = plot.call_args.args
    means = {name.split()[-1]: np.nanmean(image.dataobj) for name, image in images.items()}
    assert means == pytest.approx({"above": 0.7, "below": 0.3}, abs=0.02)


def test_subjects_in_their_own_spaces_are_not_pooled_and_stand_on_their_own_brains(awkward_results):
    results = load_results(awkward_results)
    files = results.tables["files"].query("subject != ''")
    brains = files[files.kind == "mask"].drop_duplicates("subject").assign(kind="brain_mask")
    (figure,) = rois(replace(results, space="T1w", tables={"files": pd.concat([files, brains])}))
    (masks,) = figure.draw.args
    assert [len(group) for group in masks.values()] == [1] * 8
    assert figure.draw.keywords["background"].keys() == masks.keys()
    assert label_faults(figure.draw()) == []


def test_what_is_not_a_volume_is_refused():
    with pytest.raises(InputError, match="takes images"):
        report.plot_maps("map.nii.gz")
    with pytest.raises(InputError, match="3D"):
        report.plot_maps(nib.Nifti1Image(np.ones((2, 2, 2, 2)), np.eye(4)))
    with pytest.raises(InputError, match="different grids"):
        report.plot_rois({"LOC": [blob((5, 5, 7)), blob((5, 5, 7), shape=(9, 9, 9))]})
