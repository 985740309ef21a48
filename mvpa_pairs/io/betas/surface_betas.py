"""Beta images on a surface: a CIFTI file, or a GIFTI or MGH file for each hemisphere."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.gifti import GiftiImage, GiftiMetaData

from mvpa_pairs.errors import InputError, Problems
from mvpa_pairs.io.images.reading import open_image
from mvpa_pairs.io.surfaces.files import (
    hemisphere_of,
    is_cifti,
    is_surface_file,
    read_surface_file,
    reading,
    require_same_meshes,
)
from mvpa_pairs.io.surfaces.gifti import read_gifti_header, stream_gifti
from mvpa_pairs.space.base import Image, UnreadImage
from mvpa_pairs.space.surfaces import SurfaceSpace

_SIDES = {"l": "left", "lh": "left", "left": "left", "r": "right", "rh": "right", "right": "right"}
_CIFTI_PLACES = re.compile(rb"<(?:Volume|BrainModel)\b.*</(?:Volume|BrainModel)>", re.DOTALL)


def hemisphere_of_beta(path: Path, stated: str = "") -> str | None:
    """The side of a file that holds one hemisphere, and None for any other. `stated` is what the table says."""
    if is_cifti(path) or not is_surface_file(path):
        return None
    if path.suffix in (".annot", ".label") or path.name.endswith(".label.gii"):
        raise InputError("It holds labels, and no betas.", path=path, fix="Give it to an ROI as its mask.")
    if stated and stated.casefold() not in _SIDES:
        raise InputError(f"Its hemisphere is given as {stated!r}.", path=path, fix="Write left or right, or L or R.")
    gifti = None
    if path.suffix == ".gii":
        with reading(path, "GIFTI"):
            gifti = GiftiImage(meta=GiftiMetaData(read_gifti_header(path).meta))
    return hemisphere_of(path, gifti, _SIDES.get(stated.casefold()))


def open_hemispheres(sides: Mapping[Path, str]) -> dict[Path, UnreadImage]:
    """Open files of one hemisphere each on the grid of both. A file's frames are 0 in the other hemisphere."""
    shapes = {path: _shape(path, side) for path, side in sides.items()}
    # The odd one out is blamed, though it may be the first.
    commonest = Counter((sides[path], n_vertices) for path, (n_vertices, _) in shapes.items()).most_common()
    grid, problems = SurfaceSpace.of_sizes(dict(size for size, _ in reversed(commonest))), Problems()
    for path, (n_vertices, _) in shapes.items():
        with problems.collect():
            require_same_meshes({sides[path]: n_vertices}, grid, path)
    problems.raise_if_any()
    starts = {"left": 0, "right": grid.mesh_sizes.get("left", 0)}
    return {
        path: UnreadImage(grid, n_maps, partial(_hemisphere_frames, path, sides[path], starts[sides[path]], len(grid)))
        for path, (_, n_maps) in shapes.items()
    }


def open_cifti_beta(path: Path, known: dict[bytes, Image]) -> Image:
    """Open a CIFTI file. Parsing its places takes 0.2 s, and is skipped if a `known` file spells them the same."""
    with reading(path, "CIFTI"), path.open("rb") as file:
        header = nib.Nifti2Header.from_fileobj(file, check=False)
        places = b"".join(found for part in header.extensions for found in _CIFTI_PLACES.findall(part.content))
    shape = header.get_data_shape()[4:]
    if places not in known or shape[1:] != (len(known[places].grid),):
        known[places] = open_image(path)
        return known[places]
    return UnreadImage(known[places].grid, shape[0], partial(_cifti_maps, path, header))


def _cifti_maps(path: Path, header: nib.Nifti2Header) -> Iterator[np.ndarray]:
    with reading(path, "CIFTI"), path.open("rb") as file:
        yield from header.data_from_fileobj(file).astype(np.float32).reshape(header.get_data_shape()[4:])


def _shape(path: Path, side: str) -> tuple[int, int]:
    """The numbers of vertices and of maps."""
    if path.suffix == ".gii":
        with reading(path, "GIFTI"):
            return read_gifti_header(path)[:2]
    n_maps, n_vertices = read_surface_file(path, side).values.shape
    return n_vertices, n_maps


def _hemisphere_frames(path: Path, side: str, start: int, n_places: int) -> Iterator[np.ndarray]:
    with reading(path, "GIFTI or MGH"):
        maps = stream_gifti(path, read_gifti_header(path)) if path.suffix == ".gii" else None
        for values in maps or read_surface_file(path, side).values:
            frame = np.zeros(n_places, np.float32)
            frame[start : start + len(values)] = values
            yield frame
