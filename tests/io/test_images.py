import gzip
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from nilearn.image import resample_to_img

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.images import reading as images
from mvpa_pairs.io.images.reading import open_image, read_mask_on_grid, read_volume, stream_volumes
from mvpa_pairs.space.images import grid_of
from tests.glm.builders import AFFINE, BRAIN, as_image, save

GRID = grid_of(as_image(BRAIN))
VALUES = np.random.default_rng(0).uniform(1, 200, (6, 5, 4, 30)).astype(np.float32)
CONTENT = nib.Nifti1Image(VALUES, AFFINE).to_bytes()
COMPRESSED = gzip.compress(CONTENT, mtime=0)


def read_all(path):
    return np.stack([volume.copy() for volume in stream_volumes(open_image(path))], axis=-1)


def header_of(shape, dtype=np.float32, **fields):
    header = nib.Nifti1Header()
    header.set_data_shape(shape), header.set_data_dtype(dtype), header.set_sform(AFFINE)
    for name, value in ({"vox_offset": 352} | fields).items():
        header[name] = value
    return header.binaryblock + bytes(4)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "f4", "f8"])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    ("kind", "name"), [(nib.Nifti1Image, "a.nii.gz"), (nib.Nifti2Image, "a.nii"), (nib.Nifti1Pair, "a.hdr")]
)
def test_any_type_byte_order_and_scale_factor_reads_as_in_nibabel(tmp_path, dtype, byte_order, kind, name):
    image = kind(VALUES, AFFINE, kind.header_class(endianness=byte_order))
    image.set_data_dtype(dtype)
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"moves the voxels back"))
    image.to_filename(tmp_path / name)
    np.testing.assert_allclose(read_all(tmp_path / name), nib.load(tmp_path / name).get_fdata(), atol=1e-4)
    np.testing.assert_allclose(read_all(tmp_path / name), VALUES, atol=0.5)


def test_floats_with_a_scale_factor(tmp_path):
    (tmp_path / "a.nii").write_bytes(header_of(VALUES.shape, scl_slope=2, scl_inter=-5) + CONTENT[352:])
    np.testing.assert_allclose(read_all(tmp_path / "a.nii"), 2 * VALUES - 5)


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(CONTENT[:5000]) + gzip.compress(CONTENT[5000:]),
        COMPRESSED + bytes(9),
        gzip.compress(CONTENT + b"x"),
    ],
    ids=["in parts", "padded", "with a tail"],
)
def test_unusual_but_whole_gzip_files(tmp_path, content):
    (tmp_path / "a.nii.gz").write_bytes(content)
    np.testing.assert_array_equal(read_all(tmp_path / "a.nii.gz"), VALUES)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.nii.gz", b"", "is empty"),
        ("a.nii.gz", b"/annex/objects/MD5E-s1--0.nii.gz\n", "datalad get"),
        ("a.nii.gz", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.nii", b"<html>Not found</html>", "not NIfTI"),
        ("a.nii.gz", CONTENT, "not NIfTI"),
        ("a.func.gii", b"<?xml", "not GIFTI"),
        ("a.nii", CONTENT[:-1], "more than the file holds"),
        ("a.nii.gz", COMPRESSED[:-2000], "truncated"),
        ("a.nii.gz", COMPRESSED[:20], "truncated"),
        ("a.nii.gz", gzip.compress(CONTENT[:-4]), "more than the file holds"),
        ("a.nii.gz", gzip.compress(header_of([30_000] * 4)), "more than the file holds"),
        ("a.nii", header_of((2, 2)) + bytes(99), "3D or 4D"),
        ("a.nii", header_of((2, 2, 2, 2, 3)) + bytes(999), "3D or 4D"),
        ("a.nii", header_of((2, 2, 2), np.complex64) + bytes(99), "not real numbers"),
        ("a.nii", header_of((2, 2, 2), srow_x=0) + bytes(99), "affine"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_files_are_refused_on_opening(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as raised:
        open_image(tmp_path / name)
    assert str(raised.value).startswith(str(tmp_path / name))


def test_files_that_are_not_there(tmp_path):
    (tmp_path / "link.nii.gz").symlink_to("../.git/annex/objects/key.nii.gz")
    (tmp_path / "folder.nii").mkdir()
    nib.Nifti1Pair(VALUES, AFFINE).to_filename(tmp_path / "half.hdr")
    (tmp_path / "half.img").unlink()
    messages = {
        "link.nii.gz": "datalad get",
        "folder.nii": "a folder",
        "no.nii": "no such file",
        "half.hdr": "half.img",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            open_image(tmp_path / name)


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.integers(10, len(COMPRESSED) - 1), bit=st.integers(0, 7))
def test_a_flipped_bit_never_gives_other_values(tmp_path, place, bit):
    damaged = bytearray(COMPRESSED)
    damaged[place] ^= 1 << bit
    (tmp_path / "a.nii.gz").write_bytes(damaged)
    try:
        np.testing.assert_array_equal(read_all(tmp_path / "a.nii.gz"), VALUES)
    except InputError as error:
        assert "a.nii.gz" in str(error)


def test_an_image_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "memory_limit", lambda: VALUES.nbytes)
    with pytest.raises(InputError, match="over the memory limit"):
        open_image(save(tmp_path / "a.nii.gz", VALUES))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's address space")
def test_a_small_file_that_inflates_past_a_memory_cap_is_refused(tmp_path):
    path = tmp_path / "a.nii.gz"
    path.write_bytes(gzip.compress(header_of((100, 100, 100, 1000))) + gzip.compress(bytes(4_000_000)) * 1000)
    code = "import sys; from mvpa_pairs.io.images.reading import open_image; open_image(sys.argv[1])"
    capped = [
        "sh",
        "-c",
        'ulimit -v 2000000 && OPENBLAS_NUM_THREADS=1 exec "$@"',
        "sh",
        sys.executable,
        "-c",
        code,
        path,
    ]
    assert "over the memory limit of 2.0 GB" in subprocess.run(capped, capture_output=True, text=True).stderr


def test_read_volume_takes_one_volume_only(tmp_path):
    np.testing.assert_array_equal(read_volume(save(tmp_path / "a.nii", VALUES[..., :1])).get_fdata(), VALUES[..., 0])
    with pytest.raises(InputError, match="has 30"):
        read_volume(save(tmp_path / "b.nii", VALUES))


def test_a_mask_on_another_grid_is_resampled_as_by_nilearn(tmp_path):
    affine = nib.affines.from_matvec(1.3 * nib.eulerangles.euler2mat(0.2, 0.1, 3), [-20.1, 20.2, 20.3])
    mask = np.random.default_rng(0).random((35, 35, 35)) < 0.5
    ours = read_mask_on_grid(save(tmp_path / "a.nii", np.where(mask, 3, np.nan), affine), GRID)
    theirs = resample_to_img(as_image(mask, affine), as_image(BRAIN), "nearest", copy_header=True, force_resample=True)
    assert 0.4 < ours.mask.mean() < 0.6
    assert np.mean(ours.mask == theirs.get_fdata()) > 0.99


def test_resampling_does_not_depend_on_orientation_where_centres_fall_on_borders(tmp_path):
    fine = as_image(
        np.random.default_rng(0).random((30, 30, 30)) < 0.5, nib.affines.from_matvec(np.eye(3), [-12.5] * 3)
    )
    fine.to_filename(tmp_path / "a.nii")
    fine.as_reoriented([[1, -1], [0, -1], [2, 1]]).to_filename(tmp_path / "b.nii")
    first, second = (read_mask_on_grid(tmp_path / name, GRID).mask for name in ("a.nii", "b.nii"))
    np.testing.assert_array_equal(first, second)


def test_a_mask_may_be_empty_but_may_not_miss_the_data(tmp_path):
    far = AFFINE + 500 * np.eye(4, k=3)
    assert not read_mask_on_grid(save(tmp_path / "a.nii", BRAIN & False), GRID).mask.any()
    with pytest.raises(InputError, match=r"b\.nii: The image misses the data"):
        read_mask_on_grid(save(tmp_path / "b.nii", BRAIN, far), GRID)


def test_a_mask_that_lost_its_affine_is_not_resampled_to_the_wrong_place(tmp_path):
    for affine in (np.eye(4), None):
        with pytest.raises(InputError, match="without its affine"):
            read_mask_on_grid(save(tmp_path / "a.nii", BRAIN, affine), GRID)
