"""Time series and saved maps on a surface, as GIFTI or CIFTI: the headers first, then one frame at a time."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.gifti import GiftiImage, GiftiMetaData

from mvpa_pairs.errors import InputError, in_file
from mvpa_pairs.io.image_names import hemisphere_files, image_files
from mvpa_pairs.io.surfaces.files import FSAVERAGE_VERTICES, hemisphere_of, load_cifti, reading, template_of_size
from mvpa_pairs.io.surfaces.gifti import GiftiHeader, read_gifti_header, stream_gifti
from mvpa_pairs.space.base import Space, UnreadImage
from mvpa_pairs.space.surfaces import CiftiSpace, SurfaceSpace

_FRAMES_A_BLOCK = 16


def open_gifti(path: Path) -> UnreadImage:
    """The maps of one hemisphere's file, joined with those of the other hemisphere's."""
    files: dict[str, tuple[Path, GiftiHeader]] = {}
    for file in image_files(path):
        with reading(file, "GIFTI"):
            header = read_gifti_header(file)
        files[hemisphere_of(file, GiftiImage(meta=GiftiMetaData(header.meta)))] = file, header
    (first, first_header), *others = files.values()
    for file, header in others:
        if header.n_maps != first_header.n_maps:
            cause = f"It has {header.n_maps} volumes, but {first.name} has {first_header.n_maps}."
            raise InputError(cause, path=file, fix="Use the two hemispheres of one run.")
    grid = SurfaceSpace.of_sizes({side: header.n_vertices for side, (_, header) in files.items()})
    return UnreadImage(grid, first_header.n_maps, partial(_gifti_frames, files))


def open_cifti(path: Path) -> UnreadImage:
    """The maps or volumes of a dense CIFTI file."""
    image = load_cifti(path)
    with in_file(path):
        grid = CiftiSpace.of_map(image.header.get_index_map(1))
    stored, maps = image.dataobj, image.header.get_index_map(0)
    n_bytes = stored.offset + math.prod(stored.shape) * stored.dtype.itemsize
    if stored.shape[1:] != (len(grid),) or path.stat().st_size < n_bytes:
        cause = "It holds other values than its header promises: it is truncated or corrupt."
        raise InputError(cause, path=path, fix="Copy or download the file again.")
    in_seconds = str(maps.series_unit).upper() == "SECOND"
    repetition_s = maps.series_step * 10.0**maps.series_exponent if in_seconds else math.nan
    return UnreadImage(grid, stored.shape[0], partial(_cifti_frames, path, stored), repetition_s)


def check_surface_run(path: Path, grid: Space, space_label: str | None) -> None:
    """Refuse a run that lacks a hemisphere, or has other vertices than the template in its name."""
    files, label = hemisphere_files(path), space_label or ""
    for side, file in files.items():
        if side not in grid.mesh_sizes:
            fix = "Restore it, or leave the run out with [exclude] runs."
            raise InputError(f"The {side} hemisphere of this run is missing.", path=file, fix=fix)
    for side, size in grid.mesh_sizes.items():
        expected = FSAVERAGE_VERTICES.get(template_of_size(label, size) if "_den-" in path.name else label)
        if expected and size != expected:
            cause = f"It has {size:,} vertices in the {side} hemisphere, but {space_label} has {expected:,}."
            raise InputError(cause, path=files.get(side, path), fix="Correct the space in its name, or resample it.")


def _gifti_frames(files: Mapping[str, tuple[Path, GiftiHeader]]) -> Iterator[np.ndarray]:
    def maps(path: Path, header: GiftiHeader) -> Iterator[np.ndarray]:
        with reading(path, "GIFTI"):
            yield from stream_gifti(path, header)

    for hemispheres in zip(*(maps(*file) for file in files.values()), strict=True):
        yield np.concatenate(hemispheres, dtype=np.float32)


def _cifti_frames(path: Path, stored: ArrayProxy) -> Iterator[np.ndarray]:
    # CIFTI stores one place's whole time series after another's, so no frame can be read alone.
    with reading(path, "CIFTI"):
        values = np.asanyarray(stored)
    for start in range(0, len(values), _FRAMES_A_BLOCK):
        yield from np.array(values[start : start + _FRAMES_A_BLOCK].copy(order="K"), np.float32, order="C")
