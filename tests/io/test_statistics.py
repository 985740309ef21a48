"""A file that says that it holds statistics gives no rule, but may be decoded."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from tests.masks.beta_study import AFFINE, CONDITIONS, SHAPE, analyse, config_file, planted_betas, save, write_betas
from tests.masks.surface_files import write_hemispheres, write_table

PAIR = '[pairs]\nboth = ["face", "body"]\n[searchlight]\nrois = []'


def afni_extension(**attributes):
    """With each text in two pieces, as AFNI writes a long one."""
    entries = (
        f'<AFNI_atr\n ni_type="String" ni_dimen="2" atr_name="{name}" >\n "{text[:5]}"\n "{text[5:]}"\n</AFNI_atr>\n'
        for name, text in attributes.items()
    )
    return nib.nifti1.Nifti1Extension("afni", f"<AFNI_attributes>\n{''.join(entries)}</AFNI_attributes>\n".encode())


def problems(folder, **options):
    return "".join(mp.check_study(folder, config_file(folder, "", **options)).problems)


@pytest.mark.parametrize(
    "attributes",
    [
        {"BRICK_LABS": "~".join(f"{name}#0_{kind}" for name in CONDITIONS for kind in ("Coef", "Tstat"))},
        {"BRICK_STATSYM": ";".join(["none", "Ttest(120)"] * 3)},
    ],
)
def test_a_bucket_of_five_dimensions_gives_its_betas_and_not_its_statistics(tmp_path, attributes):
    betas = planted_betas(SHAPE)
    for run, values in enumerate(betas):
        bricks = np.moveaxis(np.repeat(values, 2, axis=0), 0, -1)[:, :, :, None] * np.tile([1, 9], 3)
        save(
            tmp_path / f"{run}.nii",
            bricks,
            edit=lambda image: image.header.extensions.append(afni_extension(**attributes)),
        )
    rows = pd.DataFrame(
        {"run": run, "condition": CONDITIONS[n], "path": f"{run}.nii", "volume_from_0": 2 * n}
        for run, n in np.ndindex(4, 3)
    )
    np.testing.assert_allclose(mp.load_beta_images(write_table(tmp_path, rows)).values, betas.reshape(4, 3, -1))
    table = write_table(tmp_path, rows.assign(volume_from_0=rows.volume_from_0 + 1))
    assert "Sub-brick 1 is" in problems(tmp_path, more=PAIR)
    np.testing.assert_allclose(mp.load_beta_images(table, statistics=True).values, 9 * betas.reshape(4, 3, -1), 1e-6)
    rows.loc[0, "volume_from_0"] = 1
    with pytest.raises(mp.InputError, match="Sub-brick 1 is"):
        mp.load_beta_images(write_table(tmp_path, rows), statistics=True)


def test_a_beta_that_kept_the_labels_of_its_whole_bucket_is_read(tmp_path):
    labels = afni_extension(BRICK_LABS="Full_Fstat~face#0_Coef")
    write_betas(
        tmp_path, write=lambda path, beta: save(path, beta, AFFINE, lambda im: im.header.extensions.append(labels))
    )
    assert not problems(tmp_path, more=PAIR)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("{condition}{run}.nii", "intent_code", 3),
        ("{condition}{run}.nii", "descrip", b"SPM{T_[73.0]} - contrast 1: face"),
        ("{condition}{run}/spmT_0001.nii", "descrip", b""),
        ("{condition}{run}/zstat1.nii.gz", "descrip", b""),
        ("run-{run}_contrast-{condition}_stat-t_statmap.nii", "descrip", b""),
    ],
)
def test_statistics_are_refused_with_pairs_and_decoded_without(tmp_path, name, field, value):
    folder = tmp_path / "data"
    write_betas(
        folder, name, write=lambda path, t: save(path, t, edit=lambda image: image.header.__setitem__(field, value))
    )
    assert "is a statistic and no beta" in problems(folder, more=PAIR)
    assert not problems(folder)
    if field == "intent_code":
        tables = analyse(folder, "").tables
        assert tables["decoding"].accuracy.min() == 1
        assert "statistics" in set(tables["notes"].step)


def test_a_condition_called_t_is_no_statistic(tmp_path):
    write_betas(tmp_path, "{condition}{run}_cond-T_stat-effect_statmap.nii")
    assert not problems(tmp_path, more=PAIR)


def test_statistics_on_a_surface_are_refused(tmp_path):
    def save_t(path, values, side):
        nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(values, "NIFTI_INTENT_TTEST")]).to_filename(path)

    write_hemispheres(tmp_path, planted_betas([40]), save=save_t)
    assert "'t test', which is a statistic" in problems(tmp_path, more=PAIR)


def test_a_column_of_t_values_is_refused(tmp_path):
    rows = [(run, CONDITIONS[n], voxel, t) for (run, n, voxel), t in np.ndenumerate(planted_betas([30]))]
    pd.DataFrame(rows, columns=["run", "condition", "voxel", "t_value"]).to_csv(tmp_path / "voxels.csv", index=False)
    source = 'table = "voxels.csv"\ncolumns = { value = "t_value" }'
    assert "'t_value' is named as a statistic" in problems(tmp_path, more=PAIR, source=source)
    assert not problems(tmp_path, source=source)
    with pytest.raises(mp.InputError, match="statistics=True"):
        mp.load_voxel_table(tmp_path / "voxels.csv", columns={"value": "t_value"})


@pytest.mark.parametrize("name", ["mask.nii", "TT_N27_mask.nii"])
def test_a_mask_on_afnis_talairach_brain_is_refused_for_data_in_mni_space(tmp_path, name):
    def in_talairach(image):
        image.set_sform(image.affine, 3)
        if name == "mask.nii":
            image.header.extensions.append(afni_extension(TEMPLATE_SPACE="TT_N27"))

    write_betas(tmp_path)
    save(tmp_path / name, np.ones((4, 4, 4)), np.diag([2, 2, 2, 1]), in_talairach)
    assert "in TT_N27 space" in problems(tmp_path, more=f'[rois.A]\nmask = "{name}"', space="MNI152NLin2009cAsym")
    assert not problems(tmp_path, more=f'[rois.A]\nmask = "{name}"', space="Talairach")
