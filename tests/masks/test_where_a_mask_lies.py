import shutil

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from nibabel.testing import data_path

import mvpa_pairs as mp
from mvpa_pairs.errors import InputError
from mvpa_pairs.io.betas.circular_t_maps import refuse_circular_t_maps
from mvpa_pairs.io.images.placement import Placement, may_be_one_space
from mvpa_pairs.rois.atlas import LabelMap
from mvpa_pairs.rois.midline import midline_of
from mvpa_pairs.space.images import as_space
from mvpa_pairs.space.volumes import VolumeSpace
from mvpa_pairs.study.loading import load_config, parse_config
from mvpa_pairs.study.rois.masks import define_rois
from mvpa_pairs.study.subjects import plan_subject
from tests.masks.beta_study import (
    AFFINE,
    INDEX,
    RIGHT_PATCH,
    SHAPE,
    analyse,
    config_file,
    mean_responses,
    save,
    write_betas,
)

MNI = "MNI152NLin2009cAsym"
MIRROR = from_matvec(np.diag([-1, 1, 1]))
FINER = AFFINE @ from_matvec(np.eye(3) / 2, [-0.25] * 3)
FINE_PATCH = np.kron(RIGHT_PATCH, np.ones((2, 2, 2)))


def no_orientation(image):
    image.set_sform(None, 0)
    image.set_qform(None, 0)


def mirrored_qform(image):
    image.set_qform(MIRROR @ image.affine, 1)


def mni_code(image):
    image.set_sform(image.affine, 4)


def voxels_of(folder, keys, subject="01", **options):
    """bool[x, y, z] of the ROI with these keys, after the checks that come before a run."""
    config = load_config(config_file(folder, f"[rois.A]\n{keys}", **options))
    plan = plan_subject(folder, config, subject)
    brain = plan.tasks[0].images.grid
    return define_rois(config, subject, brain, [], space_label=plan.space).masks["A"].mask


@pytest.fixture
def study(tmp_path):
    write_betas(tmp_path / "data")
    return tmp_path / "data"


@pytest.mark.parametrize(("edit", "why"), [(no_orientation, "no orientation"), (mirrored_qform, "mirror images")])
@pytest.mark.parametrize(
    "keys", ['mask = "m.nii"', 't_map = "m.nii"\nthreshold = 0', 'mask = "ok.nii"\nwithin = "m.nii"']
)
def test_a_file_whose_left_and_right_are_in_doubt_is_refused(study, edit, why, keys):
    save(study / "ok.nii", np.ones(SHAPE))
    save(study / "m.nii", RIGHT_PATCH, edit=edit)
    with pytest.raises(InputError, match=rf"m\.nii: Its left and right are in doubt.*{why}"):
        voxels_of(study, keys)
    save(study / "m.nii", RIGHT_PATCH, edit=lambda image: image.set_qform(image.affine, 1))
    np.testing.assert_array_equal(voxels_of(study, keys), RIGHT_PATCH)


def test_an_analyze_mask_needs_spms_matrix(study):
    nib.Spm2AnalyzeImage(RIGHT_PATCH.astype(np.uint8), AFFINE).to_filename(study / "m.img")
    np.testing.assert_array_equal(voxels_of(study, 'mask = "m.img"'), RIGHT_PATCH)
    (study / "m.mat").unlink()
    with pytest.raises(InputError, match="Analyze format has no orientation"):
        voxels_of(study, 'mask = "m.img"')


@pytest.mark.parametrize("edit", [no_orientation, mirrored_qform])
def test_data_in_doubt_take_only_masks_that_match_voxel_by_voxel(tmp_path, edit):
    write_betas(tmp_path, write=lambda path, values: save(path, values, edit=edit))
    save(tmp_path / "twin.nii", RIGHT_PATCH, edit=edit)
    save(tmp_path / "fine.nii", FINE_PATCH, FINER)
    np.testing.assert_array_equal(voxels_of(tmp_path, 'mask = "twin.nii"'), RIGHT_PATCH)
    for keys in ('mask = "fine.nii"', 'mask = "twin.nii"\nhemisphere = "right"'):
        with pytest.raises(InputError, match=r"body1\.nii: Its left and right are in doubt"):
            voxels_of(tmp_path, keys)


@pytest.mark.parametrize(
    ("name", "edit", "space", "is_refused"),
    [
        (f"FFA_space-{MNI}_mask.nii", None, "T1w", True),
        ("FFA_space-T1w_mask.nii", None, MNI, True),
        ("FFA_space-T1w_mask.nii", None, "boldref", True),
        ("tpl-MNI152NLin6Asym_FFA.nii", None, "T1w", True),
        ("FFA_FSLMNI152_2mm.nii", None, "T1w", True),
        ("FFA_native.nii", None, MNI, True),
        ("FFA.nii", mni_code, "T1w", True),
        ("FFA.nii", mni_code, MNI, False),
        ("FFA.nii", mni_code, None, False),
        ("FFA_MNI_to_T1w.nii", None, "T1w", False),
        ("FFA_space-MNI152NLin6Asym.nii", None, MNI, False),
        ("FFA_space-anat.nii", None, "T1w", False),
        ("alternative_omnibus.nii", None, MNI, False),
    ],
)
def test_a_mask_in_another_space_is_refused(study, name, edit, space, is_refused):
    save(study / name, FINE_PATCH, FINER, edit)
    if is_refused:
        with pytest.raises(InputError, match=f"{name}: By its name or header .* the data are in {space} space"):
            voxels_of(study, f'mask = "{name}"', space=space)
    else:
        np.testing.assert_array_equal(voxels_of(study, f'mask = "{name}"', space=space), RIGHT_PATCH)


def test_the_datas_own_grid_outweighs_a_header_but_not_a_name(study):
    for name in ("warped.nii", f"space-{MNI}_mask.nii"):
        save(study / name, RIGHT_PATCH, edit=mni_code)
    np.testing.assert_array_equal(voxels_of(study, 'mask = "warped.nii"', space="T1w"), RIGHT_PATCH)
    with pytest.raises(InputError, match="T1w space"):
        voxels_of(study, f'mask = "space-{MNI}_mask.nii"', space="T1w")


def test_the_names_of_betas_say_their_space(tmp_path):
    write_betas(tmp_path, "space-T1w_{condition}{run}.nii")
    save(tmp_path / "FFA_space-MNI.nii", RIGHT_PATCH)
    with pytest.raises(InputError, match="in MNI space, but the data are in T1w space"):
        voxels_of(tmp_path, 'mask = "FFA_space-MNI.nii"')
    with pytest.raises(InputError, match=r"in T1w space, but \[input\] space says MNI"):
        voxels_of(tmp_path, 'mask = "FFA_space-MNI.nii"', space="MNI")


def test_one_subjects_mask_is_not_anothers(tmp_path):
    write_betas(tmp_path, subjects=("01", "02"))
    for name in ("sub-01/V1.nii", "sub-02/V1.nii", "V1.nii"):
        save(tmp_path / name, FINE_PATCH, FINER)
    for name in ("sub-01/V1.nii", "V1.nii"):
        with pytest.raises(InputError, match="each subject's data are in their own space"):
            voxels_of(tmp_path, f'mask = "{name}"', "02", space="T1w")
        np.testing.assert_array_equal(voxels_of(tmp_path, f'mask = "{name}"', "02", space=MNI), RIGHT_PATCH)
    np.testing.assert_array_equal(voxels_of(tmp_path, 'mask = "sub-{subject}/V1.nii"', "02", space="T1w"), RIGHT_PATCH)


def test_bold_in_its_own_space_refuses_a_template_mask(tmp_path, real_data):
    dataset = shutil.copytree(real_data / "haxby", tmp_path / "haxby", copy_function=shutil.copyfile)
    shutil.copyfile(real_data / "haxby/masks/slice.nii.gz", tmp_path / "slice_space-MNI.nii.gz")
    config = load_config(dataset / "study.toml")
    (subject,) = (path.name[4:] for path in dataset.glob("sub-*"))
    assert plan_subject(dataset, config, subject).tasks
    values = config.resolved() | {"rois": {"A": {"mask": "slice_space-MNI.nii.gz"}}, "searchlight": {}}
    for bold in list(dataset.rglob("*_bold.nii.gz")):
        bold.rename(bold.with_name(bold.name.replace("_desc-", "_space-T1w_desc-")))
    with pytest.raises(InputError, match="in MNI space, but the data are in T1w space"):
        plan_subject(dataset, parse_config(values, tmp_path), subject)


def test_which_labels_can_mean_one_space():
    same = [("T1w", "fsnative"), ("native", "boldref"), ("template", MNI), (None, "T1w"), ("MNIInfant", "mniinfant")]
    other = [("template", "native"), ("MNIInfant", MNI), ("Talairach", MNI), ("none", "T1w")]
    assert [may_be_one_space(*two) for two in same + other] == [True] * 5 + [False] * 4


def test_afnis_header_says_the_space():
    paths = [data_path / "example4d+orig.HEAD", data_path / "scaled+tlrc.HEAD"]
    assert [Placement.of(path, nib.load(path)).space for path in paths] == ["native", "template"]


PERCENT = np.round(100 * np.exp(-np.sum((np.moveaxis(INDEX, 0, -1) - [3.4, 3.7, 2.6]) ** 2, axis=-1) / 5))


@pytest.mark.parametrize("values", [PERCENT, np.round(PERCENT / 10), np.round(2.55 * PERCENT)])
def test_whole_numbers_that_fade_out_need_a_threshold(study, values):
    save(study / "LOC.nii", values)
    save(study / "all.nii", np.ones(SHAPE))
    for keys in ('mask = "LOC.nii"', 'mask = "all.nii"\nwithin = "LOC.nii"'):
        with pytest.raises(InputError, match="with a threshold"):
            voxels_of(study, keys)
    np.testing.assert_array_equal(voxels_of(study, 'mask = "LOC.nii"\nthreshold = 5'), values > 5)


def test_atlases_and_thresholded_maps_are_masks(real_data):
    atlas = nib.load(next(real_data.glob("surfaces/*2mm.nii.gz"))).get_fdata(dtype=np.float32)
    for values in (atlas, atlas * (atlas < 6), PERCENT * (PERCENT > 30), RIGHT_PATCH * (1.0 + INDEX[2] % 2)):
        assert not LabelMap(values).is_graded


def test_an_roi_mostly_outside_a_slab_has_each_loss_counted(tmp_path):
    study = tmp_path / "data"
    betas = write_betas(study, brain=INDEX[0] < 7)["01"]
    column = np.zeros((16, 16, 60))
    column[4:, 4:8] = 1
    save(study / "column.nii", column, FINER)
    save(study / "t.nii", 5 * column, FINER)
    rois = '[rois.A]\nmask = "column.nii"\n[rois.B]\nt_map = "t.nii"\nthreshold = 3\nhemisphere = "left"'
    results = analyse(study, rois)
    counts = results.tables["rois"].set_index("roi")[
        ["n_voxels", "n_outside_view", "n_outside_brain", "n_without_data"]
    ]
    assert counts.to_numpy().tolist() == [[5 * 2 * 6, 6 * 2 * 24, 2 * 6, 0], [2 * 2 * 6, 2 * 2 * 24, 0, 0]]
    assert (
        "60 voxels were analysed, and 300 were lost: 288 outside the data's field of view, 12 outside the brain."
        in list(results.tables["notes"].reason)
    )
    np.testing.assert_allclose(
        mean_responses(results).loc["A"], betas[:, :, 2:7, 2:4].mean(axis=(0, 2, 3, 4)), rtol=1e-5
    )


def test_a_search_region_outside_a_slab_is_counted(tmp_path):
    save(tmp_path / "t.nii", np.full((70, 70, 60), 5), from_matvec(2 * np.eye(3), [-70, -110, -40]))
    rois = {"A": {"t_map": "t.nii", "threshold": 3, "within": "fusiform"}}
    config = parse_config({"input": {"images": "betas.tsv"}, "rois": rois}, tmp_path)
    whole, slab = (
        define_rois(config, "01", VolumeSpace((70, 70, 30), from_matvec(2 * np.eye(3), [-70, -110, z])), [], 1, MNI)
        for z in (-40, -12)
    )
    assert whole.lost["A"]["n_outside_view"] == 0
    assert slab.lost["A"]["n_outside_view"] == len(whole.masks["A"]) - len(slab.masks["A"]) > 2 * len(slab.masks["A"])


def register(study, matrix_of_run):
    for run in range(1, 5):
        (study / f"sub-01/run{run}.feat/reg").mkdir(exist_ok=True)
        np.savetxt(study / f"sub-01/run{run}.feat/reg/example_func2standard.mat", matrix_of_run(run))


def test_first_level_feat_images_are_refused_unless_they_were_aligned(tmp_path):
    betas = write_betas(tmp_path, "run{run}.feat/stats/cope_{condition}.nii.gz")["01"]
    save(tmp_path / "m.nii", RIGHT_PATCH)
    with pytest.raises(InputError, match="reg_standard"):
        mp.load_beta_images(tmp_path / "betas.tsv")
    np.testing.assert_array_equal(voxels_of(tmp_path, 'mask = "m.nii"', space="T1w"), RIGHT_PATCH)
    register(tmp_path, lambda run: from_matvec(np.eye(3), [run, 0, 0]))
    with pytest.raises(InputError, match="each in the space of its own run"):
        voxels_of(tmp_path, 'mask = "m.nii"', space=MNI)
    register(tmp_path, lambda run: np.eye(4))
    np.testing.assert_array_equal(mp.load_beta_images(tmp_path / "betas.tsv").values, betas.reshape(4, 3, -1))
    write_betas(tmp_path, "run{run}.feat/reg_standard/stats/cope_{condition}.nii.gz")
    register(tmp_path, lambda run: from_matvec(np.eye(3), [run, 0, 0]))
    np.testing.assert_array_equal(mp.load_beta_images(tmp_path / "betas.tsv").values, betas.reshape(4, 3, -1))


def test_a_t_map_of_an_analysed_feat_run_is_refused(tmp_path):
    write_betas(tmp_path, "run{run}.feat/reg_standard/stats/cope_{condition}.nii.gz")
    for folder in ("run1.feat", "localizer.feat"):
        save(tmp_path / f"sub-01/{folder}/reg_standard/stats/zstat1.nii.gz", 5 * RIGHT_PATCH)
    keys = 't_map = "sub-01/{}/reg_standard/stats/zstat1.nii.gz"\nthreshold = 3'
    np.testing.assert_array_equal(voxels_of(tmp_path, keys.format("localizer.feat")), RIGHT_PATCH)
    with pytest.raises(InputError, match="biases the weights"):
        voxels_of(tmp_path, keys.format("run1.feat"))


def test_an_spm_t_map_of_analysed_betas_is_refused(real_data):
    folder = real_data / "spm/two_runs"
    with pytest.raises(InputError, match=r"spmT_0001\.nii: Its contrast uses beta_0003, which is analysed"):
        refuse_circular_t_maps([folder / "spmT_0001.nii"], [folder / "beta_0003.nii"])
    # The contrast gives the fifth column no weight.
    refuse_circular_t_maps([folder / "spmT_0001.nii"], [folder / "beta_0005.nii"])


@pytest.fixture(scope="module")
def template_brain():
    from mvpa_pairs.report.figures.plots.brain import mni_template

    image = mni_template().slicer[::3, ::3, ::3]
    return nib.Nifti1Image((image.get_fdata() > 40).astype(np.uint8), image.affine)


@pytest.mark.parametrize(("shift", "angles"), [((12, 20, -15), (0, 0, 0)), ((-6, 10, 30), (0.12, -0.08, 0.3))])
def test_hemisphere_follows_the_midline_of_a_head_that_lies_askew(template_brain, tmp_path, shift, angles):
    moved = from_matvec(euler2mat(*angles), shift) @ template_brain.affine
    brain = as_space(nib.Nifti1Image(template_brain.get_fdata(), moved))
    brain.mask_img.to_filename(tmp_path / "brain.nii")
    rois = {"left": {"mask": "brain.nii", "hemisphere": "left"}}
    config = parse_config({"input": {"images": "betas.tsv"}, "rois": rois}, tmp_path)
    found = brain.inside(define_rois(config, "01", brain, [], space_label="T1w").masks["left"])
    x = apply_affine(template_brain.affine, np.argwhere(brain.mask))[:, 0]
    assert np.abs(x[found != (x < 0)]).max(initial=0) <= 1
    assert np.abs(x[(brain.hemispheres < 0) != (x < 0)]).max() > 10


def test_an_aligned_brain_or_a_part_of_one_keeps_x_0(template_brain):
    brain = as_space(template_brain)
    assert midline_of(brain) is None
    assert midline_of(brain.subset(brain.coordinates_mm[:, 0] > -20)) is None
    assert midline_of(brain.subset(brain.coordinates_mm[:, 0] > -45)) is None


def test_a_table_of_voxels_counts_its_losses_too(tmp_path):
    (folder := tmp_path / "data").mkdir()
    rows = ["FFA,1,2", "FFA,2,1", "FFA,4,4.5", "FFA,,3", "EBA,,1"]
    (folder / "voxels.csv").write_text("\n".join(["roi,face,body", *rows]))
    counts = analyse(folder, "", source='table = "voxels.csv"').tables["rois"].set_index("roi")
    assert counts[["n_voxels", "n_without_data"]].T.to_dict("list") == {"EBA": [0, 1], "FFA": [3, 1]}


def test_a_brain_mask_on_another_grid_needs_its_orientation(tmp_path, real_data):
    dataset = shutil.copytree(real_data / "haxby", tmp_path / "haxby", copy_function=shutil.copyfile)
    bold = next(dataset.rglob("*preproc_bold.nii.gz"))
    save(bold.with_name(bold.name.replace("preproc_bold", "brain_mask")), np.ones((9, 9, 9)), edit=no_orientation)
    with pytest.raises(InputError, match=r"brain_mask\.nii\.gz: Its left and right are in doubt"):
        plan_subject(dataset, load_config(dataset / "study.toml"), bold.name.split("_")[0][4:])


def test_an_occipital_slab_is_enough_to_find_the_midline(template_brain):
    slab = as_space(
        nib.Nifti1Image(template_brain.get_fdata(), from_matvec(np.eye(3), [9, 0, 0]) @ template_brain.affine)
    )
    offset, *slopes = midline_of(slab.subset(slab.coordinates_mm[:, 1] < -80))
    assert offset + np.dot(slopes, [-90, 0]) == pytest.approx(9, abs=1)
