from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.files_read import recording_reads
from mvpa_pairs.io.images.placement import Placement
from mvpa_pairs.space.images import as_space, grid_of
from mvpa_pairs.study.loading import parse_config
from mvpa_pairs.study.rois.masks import check_roi_inputs, define_rois
from tests.glm.builders import as_image, block_design, bold_values, save, save_run

AFFINE = nib.affines.from_matvec(np.diag([-8.0, 8, 8]), [64, -94, -32])
X, Y, Z = np.meshgrid(np.arange(64, -65, -8), np.arange(-94, -10, 8), np.arange(-32, 60, 8), indexing="ij")
BRAIN = Z > -30
GRID = as_space(as_image(BRAIN, AFFINE))
CATEGORIES = ["faces", "objects", "scrambled objects"]
MNI = "MNI152NLin2009cAsym"

FACE_PATCH = (abs(X) == 40) & np.isin(Y, [-54, -46]) & (Z == -16)
POSTERIOR = (abs(X) == 40) & np.isin(Y, [-78, -70]) & np.isin(Z, [-16, -8])
ANTERIOR = (abs(X) == 40) & np.isin(Y, [-62, -54, -46]) & np.isin(Z, [-16, -8])
ELSEWHERE = (X == 0) & (Z == 24)


@pytest.fixture(scope="module")
def localizer(tmp_path_factory):
    objects = 30.0 * (POSTERIOR | ANTERIOR | ELSEWHERE)
    amplitudes = {"faces": objects + FACE_PATCH * (100 + X + Y / 2), "objects": objects, "scrambled objects": 0.0 * X}
    folder, designs = tmp_path_factory.mktemp("localizer"), [block_design(CATEGORIES, seed) for seed in range(2)]
    return [
        save_run(folder, str(seed), design, bold_values(design, amplitudes, noise=2, seed=seed), BRAIN, AFFINE)
        for seed, design in enumerate(designs)
    ]


def config_with(rois, folder, source=None):
    localizer = {"task": "localizer", "smoothing_fwhm_mm": 0, "p": 1e-6}
    return parse_config(
        {"input": source or {"task": "main"}, "localizer": None if source else localizer, "rois": rois}, folder
    )


def in_space(label):
    return Placement(Path("bold.nii"), label)


def masks_of(rois, folder, runs=(), grid=GRID):
    config = config_with(rois, folder)
    check_roi_inputs(config, "01", grid, in_space(MNI), CATEGORIES)
    return {name: mask.mask for name, mask in define_rois(config, "01", grid, runs).masks.items()}


def assert_masks(masks, expected):
    assert list(masks) == list(expected)
    for name, mask in expected.items():
        np.testing.assert_array_equal(masks[name], mask & BRAIN, err_msg=name)


def test_the_papers_rois_are_the_planted_regions(localizer, tmp_path):
    objects = {"contrast": "objects - scrambled objects", "exclude": "faces - objects"}
    rois = {
        "LOC": {"union": ["pLOC", "aLOC"]},
        "pLOC": objects | {"within": "lateral_occipital"},
        "aLOC": objects | {"within": "fusiform"},
        "IPS": objects | {"within": "intraparietal"},
        "FFA": {"contrast": "faces - objects", "within": "fusiform"},
        "left FFA": {"union": "FFA", "hemisphere": "left"},
        "peak": {"contrast": "faces - objects", "n_voxels": 2},
        "left peak": {"contrast": "faces - objects", "n_voxels": 9, "exclude": "peak"},
    }
    expected = {
        "LOC": (POSTERIOR | ANTERIOR) & ~FACE_PATCH,
        "pLOC": POSTERIOR,
        "aLOC": ANTERIOR & ~FACE_PATCH,
        "IPS": False,
        "FFA": FACE_PATCH,
        "left FFA": FACE_PATCH & (X < 0),
        "peak": FACE_PATCH & (X > 0),
        "left peak": FACE_PATCH & (X < 0),
    }
    assert_masks(masks_of(rois, tmp_path, localizer), expected)


def test_the_localizer_may_be_on_another_grid(localizer, tmp_path):
    config = config_with({"FFA": {"contrast": "faces - objects"}}, tmp_path)
    found = define_rois(config, "01", as_space(GRID.mask_img.slicer[::-1, 2:]), localizer)
    np.testing.assert_array_equal(found.masks["FFA"].mask, FACE_PATCH[::-1, 2:])
    assert found.t_maps["faces - objects"].shape == found.masks["FFA"].shape


def test_with_no_rois_there_is_the_brain(tmp_path):
    assert_masks(masks_of({}, tmp_path), {"brain": BRAIN})


def test_rois_from_files(tmp_path):
    save(tmp_path / "masks/sub-01.nii.gz", ANTERIOR[::-1, ::-1], GRID.mask_img.slicer[::-1, ::-1].affine)
    save(tmp_path / "sub-01_atlas.nii", (7 * ANTERIOR).astype(np.int16), AFFINE)
    save(tmp_path / "atlas.nii", (7 * ANTERIOR + 8 * POSTERIOR + 9 * ELSEWHERE).astype(np.int16), AFFINE)
    save(tmp_path / "t.nii", np.where(ELSEWHERE, np.nan, (X + Y / 100 + Z / 10_000) * (Y < -40)), AFFINE)
    save(tmp_path / "probability.nii", 0.9 * POSTERIOR + 0.1 * ANTERIOR, AFFINE)
    save(tmp_path / "empty.nii", BRAIN & False, AFFINE)
    rois = {
        "own": ({"mask": "masks/sub-{subject}.nii.gz"}, ANTERIOR),
        "labels": ({"mask": "atlas.nii", "labels": [7, 9]}, ANTERIOR | ELSEWHERE),
        "both": ({"mask": "atlas.nii", "labels": [7, 9], "within": "masks/sub-{subject}.nii.gz"}, ANTERIOR),
        "lacking": ({"mask": "sub-{subject}_atlas.nii", "labels": 8}, False),
        "t": ({"t_map": "t.nii", "threshold": 50}, (X > 50) & (Y < -40)),
        "top": (
            {"t_map": "t.nii", "n_voxels": 2, "within": "atlas.nii", "labels": 8},
            POSTERIOR & (X > 0) & (Y == -70),
        ),
        "negative": ({"t_map": "t.nii", "n_voxels": 5, "hemisphere": "left"}, False),
        "likely": ({"mask": "probability.nii", "threshold": 0.5}, POSTERIOR),
        "empty": ({"mask": "empty.nii"}, False),
    }
    sections = {name: section for name, (section, _) in rois.items()}
    assert_masks(masks_of(sections, tmp_path), {name: mask for name, (_, mask) in rois.items()})
    read = []
    with recording_reads(read):
        check_roi_inputs(config_with(sections, tmp_path), "01", GRID, in_space(MNI), [])
    assert sorted(read) == sorted(tmp_path.rglob("*.nii*"))


def test_a_masks_voxels_outside_the_brain_are_counted(tmp_path):
    save(tmp_path / "column.nii", (X == 0) & (Y < -80), AFFINE)
    found = define_rois(config_with({"column": {"mask": "column.nii"}}, tmp_path), "01", GRID, [])
    assert found.lost == {"column": {"n_outside_view": 0, "n_outside_brain": 2}}


def test_all_problems_are_listed_at_once(tmp_path):
    save(tmp_path / "atlas.nii", (7 * ANTERIOR).astype(np.int16), AFFINE)
    save(tmp_path / "probability.nii", 0.9 * POSTERIOR + 0.1 * ANTERIOR, AFFINE)
    save(tmp_path / "far.nii", ANTERIOR, AFFINE + 500 * np.eye(4, k=3))
    rois = {
        "missing": ({"mask": "sub-{subject}.nii"}, "sub-01.nii: There is no such file"),
        "far": ({"mask": "far.nii"}, "misses the data"),
        "label": ({"mask": "atlas.nii", "labels": 8}, "atlas.nii: The atlas has no label 8"),
        "graded": ({"mask": "probability.nii"}, "holds fractions"),
        "blurred": ({"mask": "probability.nii", "labels": 1}, "whole numbers"),
        "typo": ({"contrast": "face - objects"}, "Did you mean 'faces'?"),
        "slip": ({"mask": "atlas.nii", "exclude": "gradd"}, "Did you mean 'graded'?"),
        "native": ({"contrast": "faces", "within": "fusiform"}, "in MNI space, but the data are in space 'T1w'"),
    }
    config = config_with({name: section for name, (section, _) in rois.items()}, tmp_path)
    with pytest.raises(InputError) as raised:
        check_roi_inputs(config, "01", GRID, in_space("T1w"), CATEGORIES)
    for name, (_, cause) in rois.items():
        assert any(each.about.startswith(f"[rois.{name}]") and cause in str(each) for each in raised.value.problems), (
            name
        )


def test_betas_from_elsewhere_need_their_space_named(tmp_path):
    save(tmp_path / "t.nii", 5.0 * ANTERIOR, AFFINE)
    from_file, spm = {"FFA": {"t_map": "t.nii", "threshold": 3, "within": "fusiform"}}, {"spm": "sub-{subject}"}
    check_roi_inputs(config_with(from_file, tmp_path, spm), "01", GRID, in_space("IXI549Space"), [])
    with pytest.raises(InputError, match="do not say which space"):
        check_roi_inputs(config_with(from_file, tmp_path, spm), "01", GRID, in_space(None), [])


def test_a_subject_without_localizer_runs_is_named(tmp_path):
    with pytest.raises(InputError, match="Subject 01 has no usable run of the localizer"):
        check_roi_inputs(config_with({"FFA": {"contrast": "faces"}}, tmp_path), "01", GRID, in_space(MNI), [])


def test_hemisphere_needs_the_midline_near_x_0(tmp_path):
    config = config_with({"right": {"contrast": "faces", "hemisphere": "right"}}, tmp_path)
    check_roi_inputs(config, "01", GRID, in_space("T1w"), CATEGORIES)
    with pytest.raises(InputError, match="far from the middle"):
        check_roi_inputs(config, "01", grid_of(as_image(BRAIN, np.diag([8, 8, 8, 1]))), in_space("T1w"), CATEGORIES)


@pytest.mark.parametrize(
    ("rois", "message"),
    [
        ({"A": {}}, "exactly one of"),
        ({"A": {"mask": "a.nii", "contrast": "a"}}, "has contrast and mask"),
        ({"A": {"mask": "a.nii", "n_voxels": 5}}, "needs a contrast or a t_map"),
        ({"A": {"t_map": "a.nii"}}, "needs a threshold"),
        ({"A": {"contrast": "a", "threshold": 3}}, "threshold applies to"),
        ({"A": {"t_map": "a.nii", "threshold": 3, "within": "fusiform", "labels": 3}}, "values of an atlas"),
        ({"A": {"mask": "a.nii", "within": "fusiforn"}}, "Did you mean 'fusiform'"),
        ({"A": {"mask": "sub-{sub}.nii"}}, "but not {sub}"),
        ({"LOC": {"mask": "a.nii"}, "B": {"union": ["loc"]}}, "Did you mean 'LOC'"),
        ({"A": {"union": ["B"]}, "B": {"mask": "a.nii", "exclude": "A"}}, "in a circle: A → B → A"),
        ({"A": {"contrast": "a - b"}}, r"there is no \[localizer\]"),
    ],
)
def test_the_config_is_refused_before_any_file_is_read(rois, message, tmp_path):
    with pytest.raises(InputError, match=message):
        parse_config({"input": {"task": "main"}, "rois": rois}, tmp_path)
