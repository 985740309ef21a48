import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.cifti2 import BrainModelAxis

import mvpa_pairs as mp
from mvpa_pairs.errors import InputError
from tests.masks.beta_study import AFFINE, CONDITIONS, SHAPE, analyse, planted_betas, save, write_betas
from tests.masks.surface_files import (
    save_annot,
    save_dscalar,
    save_gifti,
    save_mgz,
    write_hemispheres,
    write_table,
)
from tests.test_docs import blocks

BETAS = planted_betas((100,))
PLACES = BrainModelAxis.from_surface(np.arange(50), 50, "CortexLeft") + BrainModelAxis.from_surface(
    np.arange(50), 50, "CortexRight"
)


def write_dscalars(folder):
    folder.mkdir(exist_ok=True)
    for run, betas in enumerate(BETAS):
        save_dscalar(folder / f"run{run}.dscalar.nii", betas, PLACES)
    rows = [
        {
            "subject": "01",
            "run": run + 1,
            "condition": CONDITIONS[n],
            "path": f"run{run}.dscalar.nii",
            "volume_from_0": n,
        }
        for run, n in np.ndindex(4, 3)
    ]
    return write_table(folder, rows)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("{condition}{run}_hemi-{S}.func.gii", lambda path, values, side: save_gifti(path, values)),
        ("{condition}{run}{s}.shape.gii", save_gifti),
        ("{s}h.{condition}{run}.mgz", save_mgz),
    ],
)
def test_a_file_for_each_hemisphere(tmp_path, name, save):
    betas = np.where(np.arange(100) == 7, 0, BETAS)
    rows = write_hemispheres(tmp_path, betas, name, save, n_left=45)
    patterns = mp.load_beta_images(write_table(tmp_path, rows[::-1]))
    np.testing.assert_array_equal(patterns.values, np.delete(BETAS, 7, axis=2))
    assert patterns.space.hemispheres.tolist() == [-1] * 44 + [1] * 55
    np.testing.assert_array_equal(mp.load_beta_images(write_table(tmp_path, rows[12:])).values, BETAS[..., 45:])


def test_a_column_names_the_hemisphere_and_trials_are_averaged(tmp_path):
    rows = []
    for number, (side, half) in enumerate({"R": BETAS[..., 50:], "lh": BETAS[..., :50]}.items()):
        save_mgz(tmp_path / f"{number}.mgz", half.reshape(12, 50))
        rows += [
            {"run": run // 2, "trial": run, "condition": CONDITIONS[n], "hemi": side, "path": f"{number}.mgz"}
            | {"volume_from_0": 3 * run + n}
            for run, n in np.ndindex(4, 3)
        ]
    found = mp.load_beta_images(write_table(tmp_path, rows)).values
    np.testing.assert_allclose(found, BETAS.reshape(2, 2, 3, 100).mean(axis=1), rtol=1e-6)
    with pytest.raises(InputError, match=r"0\.mgz: Nothing says which hemisphere"):
        mp.load_beta_images(write_table(tmp_path, pd.DataFrame(rows).drop(columns="hemi")))


def test_cifti(tmp_path):
    table = write_dscalars(tmp_path)
    np.testing.assert_array_equal(mp.load_beta_images(table).values, BETAS)
    save_dscalar(tmp_path / "run2.dscalar.nii", BETAS[2, :, 1:], PLACES[1:])
    with pytest.raises(InputError, match=r"run2\.dscalar\.nii: It is on another grid.*49 of 50 left vertices"):
        mp.load_beta_images(table)


@pytest.mark.parametrize(
    ("values", "side", "message"),
    [
        (np.ones(49), "left", "It has 49 vertices in the left hemisphere, but the data have 50"),
        (np.ones(50), "right", "By its header it is for the right hemisphere, but by its name it is for the left"),
    ],
)
def test_a_beta_for_another_mesh_or_side_is_refused_by_name(tmp_path, values, side, message):
    write_hemispheres(tmp_path, BETAS)
    save_gifti(tmp_path / "body1_hemi-L.func.gii", values, side)
    with pytest.raises(InputError, match=rf"body1_hemi-L\.func\.gii: {message}"):
        mp.load_beta_images(tmp_path / "betas.tsv")


def test_a_row_for_the_wrong_side_or_with_no_other_half_is_refused(tmp_path):
    rows = write_hemispheres(tmp_path, BETAS)
    with pytest.raises(InputError, match=r"face4_hemi-L\.func\.gii: The table has no row for the right hemisphere"):
        mp.load_beta_images(write_table(tmp_path, rows[:-1]))
    with pytest.raises(InputError, match=r"body1_hemi-L\.func\.gii: It is given as the right hemisphere"):
        mp.load_beta_images(write_table(tmp_path, pd.DataFrame(rows).assign(hemisphere=["R"] * 12 + ["L"] * 12)))


def test_volumes_as_mgz(tmp_path):
    def write(path, values):
        path.parent.mkdir(exist_ok=True)
        nib.MGHImage(values, AFFINE).to_filename(path)

    betas = write_betas(tmp_path, "{condition}{run}.mgz", write=write)["01"]
    patterns = mp.load_beta_images(tmp_path / "betas.tsv")
    np.testing.assert_array_equal(patterns.values, betas.reshape(4, 3, -1))
    np.testing.assert_allclose(patterns.mask_img.affine, AFFINE)


def write_afni(stem, bricks, labels):
    """A bucket of 16-bit sub-bricks, each with its own scale, in AFNI's LPS coordinates."""
    scales = np.abs(bricks).max(axis=(1, 2, 3)) / 32000
    attributes = {
        "DATASET_RANK": [3, len(bricks)],
        "DATASET_DIMENSIONS": list(SHAPE),
        "BRICK_TYPES": [1] * len(bricks),
        "DELTA": [-3.0, -3.0, 3.0],
        "IJK_TO_DICOM_REAL": (AFFINE[:3] * [[-1], [-1], [1]]).ravel().tolist(),
        "BRICK_FLOAT_FACS": scales.tolist(),
        "BYTEORDER_STRING": "LSB_FIRST",
        "TEMPLATE_SPACE": "MNI",
        "BRICK_LABS": "~".join(labels),
    }
    blocks = []
    for name, value in attributes.items():
        kind = {str: "string", int: "integer", float: "float"}[type(value[0])]
        text = f"'{value}~" if kind == "string" else " ".join(map(str, value))
        blocks.append(f"type = {kind}-attribute\nname = {name}\ncount = {len(value) + (kind == 'string')}\n{text}\n")
    stem.with_suffix(".HEAD").write_text("\n" + "\n".join(blocks))
    stored = (bricks / scales[:, None, None, None]).round().astype("<i2")
    stem.with_suffix(".BRIK").write_bytes(b"".join(brick.tobytes(order="F") for brick in stored))


def test_afnis_buckets(tmp_path):
    betas = planted_betas(SHAPE)
    labels = [f"{name}#0_{kind}" for name in CONDITIONS for kind in ("Coef", "Tstat")]
    for run, values in enumerate(betas):
        write_afni(
            tmp_path / f"run{run}+tlrc", np.repeat(values, 2, axis=0) * np.tile([1, 9], 3)[:, None, None, None], labels
        )
    rows = pd.DataFrame(
        {"run": run, "condition": CONDITIONS[n], "path": f"run{run}+tlrc.HEAD", "volume_from_0": 2 * n}
        for run, n in np.ndindex(4, 3)
    )
    patterns = mp.load_beta_images(write_table(tmp_path, rows))
    np.testing.assert_allclose(patterns.values, betas.reshape(4, 3, -1), atol=2e-4)
    np.testing.assert_allclose(patterns.mask_img.affine, AFFINE)
    with pytest.raises(InputError, match="Sub-brick 1 is 'body#0_Tstat', which is a statistic"):
        mp.load_beta_images(write_table(tmp_path, rows.assign(volume_from_0=rows.volume_from_0 + 1)))


def test_the_same_betas_as_a_table_and_as_surfaces_give_the_same_roi_results(tmp_path):
    design = '[pairs]\nboth = ["face", "body"]\n[searchlight]\nrois = []'
    label = np.arange(100) % 3
    (tmp_path / "table").mkdir()
    rows = [
        ("01", run + 1, CONDITIONS[n], f"V{label[vertex]}", vertex, float(BETAS[run, n, vertex]))
        for run, n, vertex in np.ndindex(BETAS.shape)
        if label[vertex]
    ]
    table = pd.DataFrame(rows, columns=["subject", "run", "condition", "roi", "vertex", "beta"])
    table.to_csv(tmp_path / "table/voxels.tsv", sep="\t", index=False)
    expected = analyse(tmp_path / "table", "", more=design, source='table = "voxels.tsv"').tables

    write_hemispheres(tmp_path / "gifti", BETAS)
    write_dscalars(tmp_path / "cifti")
    save_annot(tmp_path / "lh.atlas.annot", label[:50], ["unknown", "V1", "V2"])
    save_annot(tmp_path / "rh.atlas.annot", label[50:], ["unknown", "V1", "V2"])
    mask = 'mask = { left = "../lh.atlas.annot", right = "../rh.atlas.annot" }'
    rois = f'[rois.V1]\n{mask}\nlabels = "V1"\n[rois.V2]\n{mask}\nlabels = 2'
    for kind in ("gifti", "cifti"):
        found = analyse(tmp_path / kind, rois, more=design).tables
        for name in ("responses", "reliability", "decoding", "part_weights"):
            assert len(expected[name])
            pd.testing.assert_frame_equal(found[name], expected[name], atol=1e-5, obj=f"{name} from {kind}")


def test_the_manuals_export_of_glmsingles_output(tmp_path):
    (code,) = (block for block in blocks("inputs.md", "python") if "export_glmsingle" in block)
    exec(code, namespace := {})
    betas, order = planted_betas(SHAPE, n_runs=2), [[2, 0, 1, 0], [1, 2, 0]]
    trials = np.stack([betas[run, condition] for run in (0, 1) for condition in order[run]], axis=-1)
    trials[..., [1, 3]] += np.float32([1, -1])
    np.save(tmp_path / "TYPED_FITHRF_GLMDENOISE_RR.npy", {"betasmd": trials})
    np.save(tmp_path / "DESIGNINFO.npy", {"stimorder": order[0] + order[1], "numtrialrun": [4, 3]})
    save(tmp_path / "bold.nii", np.ones(SHAPE))
    namespace["export_glmsingle"](tmp_path, CONDITIONS, tmp_path / "bold.nii")
    np.testing.assert_allclose(mp.load_beta_images(tmp_path / "betas.tsv").values, betas.reshape(2, 3, -1), atol=1e-6)
