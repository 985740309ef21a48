"""Writing an image in the format of its space."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mvpa_pairs.io.deflate import GZIP, deflated
from mvpa_pairs.io.image_names import with_format
from mvpa_pairs.io.writing import atomic, write_bytes
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.space.images import frames_of, grid_of
from mvpa_pairs.space.surfaces import CiftiSpace, SurfaceSpace
from mvpa_pairs.space.volumes import VolumeSpace

_WRITE_BUFFER_BYTES = 2**16


def write_image(image: Image, path: Path, names: Sequence[str] = ()) -> list[Path]:
    """Write an image in the format of its space, and return its files. Their extension replaces that of `path`.

    A volume is a .nii.gz, and CIFTI a .dscalar.nii. A surface is a GIFTI file for each hemisphere, the left first.
    These last two hold the `names` of their maps, which a viewer shows. One map is by default named after its file.
    """
    from mvpa_pairs.io.surfaces.gifti import gifti_bytes

    grid = grid_of(image)
    if isinstance(grid, SurfaceSpace) and (frames := frames_of(image)).ndim == 1:
        names = names or [with_format(path, "").name]
    if isinstance(grid, CiftiSpace):
        files = {with_format(path, ".dscalar.nii"): grid.named_image(frames, names).to_bytes()}
    elif isinstance(grid, SurfaceSpace):
        extension = ".shape.gii" if frames.ndim == 1 else ".func.gii"
        sides = grid.by_hemisphere(frames.reshape(len(grid), -1))
        files = {with_format(path, extension, side): gifti_bytes(maps.T, side, names) for side, maps in sides.items()}
    else:
        files = {with_format(path, ".nii.gz"): nifti_gz_bytes(image)}
    for file, content in files.items():
        write_bytes(content, file)
    return list(files)


def write_maps(space: Space, maps: Sequence[np.ndarray], path: Path, names: Sequence[str] = ()) -> list[Path]:
    """As `write_image`, for maps of float32[voxel]. The places outside the space are NaN."""
    if not isinstance(space, VolumeSpace):
        return write_image(space.to_image(np.transpose(maps)), path, names)
    path = with_format(path, ".nii.gz")
    write_volumes(nifti_header(space, len(maps), np.float32), space, maps, np.nan, path)
    return [path]


def nifti_header(space: VolumeSpace, n_volumes: int, dtype: type) -> Any:
    """The header that nibabel would save with so many volumes."""
    from nibabel import Nifti1Header

    header = Nifti1Header()
    header.set_data_dtype(dtype)
    header.set_data_shape((*space.shape, n_volumes))
    header.set_sform(space.affine, "aligned")
    header.set_qform(space.affine, "unknown")
    return header


def write_volumes(header: Any, space: Space, volumes: Iterable[np.ndarray], outside: float, path: Path) -> None:
    """Write a .nii.gz from each volume's values[voxel]. The whole image is never in memory."""
    header.write_to(start := io.BytesIO())
    frame, places = np.full(len(space.whole), outside, header.get_data_dtype()), space.stored_places

    def frames() -> Iterator[np.ndarray]:
        for values in volumes:
            frame[places] = values
            yield frame

    with atomic(path) as partial, partial.open("wb", buffering=_WRITE_BUFFER_BYTES) as file:
        file.writelines(deflated(chain([start.getvalue()], frames()), GZIP))


def nifti_gz_bytes(image: Image) -> bytes:
    """The content of a volume's .nii.gz."""
    return b"".join(deflated([image.to_bytes()], GZIP))
