import gzip
import zlib

import numpy as np
import pytest

from mvpa_pairs.io.deflate import GZIP, ZLIB, deflated
from mvpa_pairs.io.images.writing import write_maps
from mvpa_pairs.space.volumes import VolumeSpace


@pytest.mark.parametrize("sizes", [[0], [3], [8, 0, 5], [100_000, 7]])
def test_pythons_own_zlib_reads_what_was_deflated(sizes):
    parts = [np.random.default_rng(size).integers(4, size=size, dtype=np.uint8).tobytes() for size in sizes]
    assert gzip.decompress(b"".join(deflated(parts, GZIP))) == b"".join(parts)
    assert zlib.decompress(b"".join(deflated(parts, ZLIB))) == b"".join(parts)


@pytest.mark.parametrize("n_maps", [1, 3])
def test_streamed_maps_are_the_file_that_nibabel_makes(tmp_path, n_maps):
    rng = np.random.default_rng(0)
    affine = np.array([[-2, 0.3, 0, 10], [0.1, 2.5, 0.2, -7], [0, -0.4, 3, 4], [0, 0, 0, 1]])
    space = VolumeSpace((4, 5, 6), affine).where(rng.random((4, 5, 6)) < 0.5)
    maps = rng.normal(size=(n_maps, len(space))).astype(np.float32)
    (path,) = write_maps(space, list(maps), tmp_path / "maps.nii.gz")
    assert gzip.decompress(path.read_bytes()) == space.to_image(maps.T).to_bytes()
