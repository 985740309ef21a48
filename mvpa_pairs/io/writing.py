"""Writing files so that a kill never leaves half of one, and users' names stay text."""

import hashlib
import io
import json
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mvpa_pairs.io.deflate import GZIP, deflated
from mvpa_pairs.io.image_names import with_format
from mvpa_pairs.io.results.ledger import make_way
from mvpa_pairs.space import CiftiSpace, Image, Space, SurfaceSpace, VolumeSpace, frames_of, grid_of

PARTIAL_PREFIX = ".partial-"
_WRITE_BUFFER_BYTES = 2**16


@contextmanager
def atomic(path: Path, spare_edits: bool = True) -> Iterator[Path]:
    """A temporary path with the same suffix, which becomes `path` when the block succeeds.

    In an output folder, a file at `path` that is not as we wrote it is set aside first.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}-{path.name}")
    try:
        yield partial
        if spare_edits:
            make_way(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(content: bytes, path: Path) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(text: str, path: Path) -> None:
    write_bytes(text.encode(), path)


def write_json(content: Any, path: Path) -> None:
    write_text(json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", path)


def write_record(content: Any, path: Path, indent: int | None = 1) -> None:
    """Write one of the JSON records that only we read, and that nobody edits."""
    with atomic(path, spare_edits=False) as partial:
        partial.write_bytes(json.dumps(content, indent=indent).encode())


def read_record(path: Path) -> Any:
    """One of our JSON records. One that is missing or damaged is empty, so that its work is done again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}


def write_image(image: Image, path: Path) -> list[Path]:
    """Write an image in the format of its space, and return its files. Their extension replaces that of `path`.

    A volume is a .nii.gz, and CIFTI a .dscalar.nii. A surface is a GIFTI file for each hemisphere, the left first.
    """
    from mvpa_pairs.io.gifti_arrays import gifti_bytes

    grid = grid_of(image)
    if isinstance(grid, CiftiSpace):
        files = {with_format(path, ".dscalar.nii"): image.to_bytes()}
    elif isinstance(grid, SurfaceSpace):
        frames = frames_of(image)
        extension = ".shape.gii" if frames.ndim == 1 else ".func.gii"
        sides = grid.by_hemisphere(frames.reshape(len(grid), -1))
        files = {with_format(path, extension, side): gifti_bytes(maps.T, side) for side, maps in sides.items()}
    else:
        files = {with_format(path, ".nii.gz"): nifti_gz_bytes(image)}
    for file, content in files.items():
        write_bytes(content, file)
    return list(files)


def write_maps(space: Space, maps: Sequence[np.ndarray], path: Path) -> list[Path]:
    """As `write_image`, for maps of float32[voxel]. The places outside the space are NaN."""
    if not isinstance(space, VolumeSpace):
        return write_image(space.to_image(np.transpose(maps)), path)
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


def file_label(name: str) -> str:
    """A BIDS label for a user's name. Any other name than a plain one gets a hash, so that two never collide."""
    plain = re.sub("[^0-9a-zA-Z+]", "", name)[:40]
    return name if plain == name and name else plain + hashlib.sha256(name.encode()).hexdigest()[:8]


def sidecar_of(image: Path) -> Path:
    """The JSON file of one of our images. Both hemispheres share it."""
    return with_format(image, ".json")
