import numpy as np
import pytest

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.betas.beta_images import load_beta_images
from tests.io.bids_builder import AFFINE, SHAPE, write, write_image

VOLUMES = np.random.default_rng(0).normal(size=(5, *SHAPE)).astype(np.float32)
FLAT = VOLUMES.reshape(5, -1)


@pytest.fixture
def folder(tmp_path):
    for place, volume in enumerate(VOLUMES):
        write_image(tmp_path / "betas" / f"{place}.nii.gz", volume)
    write_image(tmp_path / "all.nii.gz", np.moveaxis(VOLUMES, 0, -1))
    return tmp_path


def test_runs_sort_as_numbers_and_trials_are_averaged(folder):
    rows = ["sub-01,10,b,betas/0.nii.gz", r"sub-01,2,b,betas\1.nii.gz", "01,run-02,a,betas/2.nii.gz"]
    rows += ["01,2,a,betas/3.nii.gz", "1,1,a,betas/4.nii.gz"]
    numbered = [f"{trial},{row}" for trial, row in enumerate(rows)]
    table = write(folder / "betas.csv", "\n".join(["Trial,Subject,Run,Condition,Path", *numbered]))
    patterns = load_beta_images(table, subject="01")
    assert patterns.conditions == ["a", "b"]
    np.testing.assert_allclose(patterns.values, [[(FLAT[2] + FLAT[3]) / 2, FLAT[1]], [FLAT[0] * np.nan, FLAT[0]]])
    with pytest.raises(InputError, match=r"(?s)more than one subject.*01, 1"):
        load_beta_images(table)


@pytest.mark.parametrize("first", [0, 1])
def test_volumes_of_a_4d_image(folder, first):
    text = f"stimulus,path,volume_from_{first}\na,all.nii.gz,{3 + first}\nb,all.nii.gz,{1 + first}\n"
    patterns = load_beta_images(write(folder / "betas.csv", text), columns={"condition": "stimulus"})
    np.testing.assert_array_equal(patterns.values, [FLAT[[3, 1]]])


def test_voxels_that_a_run_lacks_are_dropped(folder):
    for place, outside in ((0, 0), (1, np.nan)):
        write_image(folder / f"{place}.nii", np.where(np.arange(24) == place, outside, FLAT[place]).reshape(SHAPE))
    patterns = load_beta_images(write(folder / "betas.csv", "run,condition,path\n1,a,0.nii\n2,a,1.nii\n"))
    np.testing.assert_array_equal(patterns.values[:, 0], FLAT[:2, 2:])
    np.testing.assert_array_equal(np.flatnonzero(~patterns.mask), [0, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("condition,path\na,all.nii.gz", "5 volumes"),
        ("condition,path,volume\na,all.nii.gz,1", "from 0 or from 1"),
        ("condition,path,volume_from_0\na,all.nii.gz,5", "past its last"),
        ("condition,path,volume_from_1\na,all.nii.gz,0", "no volume's number"),
        ("run,condition,path\n1,a,betas/0.nii.gz\n2,a,betas/0.nii.gz", "Lines 2 and 3 name the same image"),
        ("condition,path\na,betas/0.nii.gz\nb,shifted.nii", "another grid"),
        ("condition,path\na,betas/0.nii.gz\nb,zeros.nii", "'b' is empty"),
        ("condition,path\na,x.nii\nb,y.nii", r"(?s)x\.nii.*y\.nii"),
        ("condition,where\na,x.nii", "No column is called path"),
        ("subject,condition,path\n1,a,x.nii\n,b,y.nii", "Line 3 has nothing in column 'subject'"),
        (
            "scan,condition,path\n1,a,betas/0.nii.gz\n2,a,betas/1.nii.gz",
            "Lines 2 and 3 have the same subject, task, run and condition",
        ),
    ],
)
def test_refusals(folder, text, message):
    write_image(folder / "shifted.nii", VOLUMES[0], AFFINE + np.eye(4, k=3))
    write_image(folder / "zeros.nii", np.zeros(SHAPE))
    with pytest.raises(InputError, match=message):
        load_beta_images(write(folder / "betas.csv", text))


def test_betas_that_are_zero_in_different_voxels_keep_their_places(tmp_path):
    sparse = np.where(np.random.default_rng(1).random(FLAT.shape) < 0.3, FLAT, 0)
    write_image(tmp_path / "all.nii.gz", np.moveaxis(sparse.reshape(VOLUMES.shape), 0, -1))
    rows = [f"{trial},{name},all.nii.gz,{trial}" for trial, name in enumerate("babab")]
    table = write(tmp_path / "betas.csv", "\n".join(["trial,condition,path,volume_from_0", *rows]))
    patterns, has_data = load_beta_images(table, screen=False), sparse.any(axis=0)
    np.testing.assert_array_equal(patterns.mask.ravel(), has_data)
    expected = np.array([sparse[1::2].mean(axis=0), sparse[::2].mean(axis=0)])
    np.testing.assert_allclose(patterns.values[0], expected[:, has_data], rtol=1e-6)
