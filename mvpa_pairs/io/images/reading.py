"""Reading images: the header first, with every refusal, then the voxels one volume at a time."""

import math
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import psutil
from isal import igzip
from isal.igzip_lib import IsalError
from nibabel import Nifti1Image
from nibabel.affines import voxel_sizes

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.io.files_read import record_read
from mvpa_pairs.io.image_names import image_files
from mvpa_pairs.io.surfaces.files import is_cifti
from mvpa_pairs.io.surfaces.series import open_cifti, open_gifti
from mvpa_pairs.io.text import require_file
from mvpa_pairs.space.base import Image, Space, UnreadImage
from mvpa_pairs.space.images import as_space, frames_of, grid_of, values_in
from mvpa_pairs.space.volumes import VolumeSpace

SUFFIXES = (".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz", ".mgz", ".mgh", ".head", ".brik", ".brik.gz")
_MAX_DEFLATE_RATIO = 1032
_WORKING_VOLUMES = 8
_VALUES_A_READ = 2**17
_COPY_AGAIN = "Copy or download the file again."
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# Version 2 of cgroups names no controller.
_MEMORY_LIMIT_OF_CONTROLLER = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def open_image(path: str | os.PathLike[str]) -> Image:
    """The image, with only its header read. A GIFTI file of one hemisphere brings the other's with it."""
    path = Path(path)
    with _read_errors(path):
        for file in image_files(path):
            _check_has_content(file)
        if is_cifti(path) or path.suffix == ".gii":
            surface = open_cifti(path) if is_cifti(path) else open_gifti(path)
            _check_memory(len(surface.grid), surface.n_frames, path)
            return surface
        image = _load_header(path)
        for part in image.file_map.values():  # A .hdr comes with its .img, and perhaps with SPM's .mat.
            record_read(Path(part.filename))
        _check_header(image, path)
        _check_size(image, path)
    return image


def load_image(path: Path, meshes: Callable[[], Mapping[str, Mesh]]) -> Image:
    """One of our saved images, as nibabel or nilearn would hold it. Only a surface calls for its `meshes`."""
    image = open_image(path)
    return image.grid.with_meshes(meshes()).to_image(frames_of(image)) if isinstance(image, UnreadImage) else image


def n_volumes(image: Image) -> int:
    return image.n_frames if isinstance(image, UnreadImage) else math.prod(map(int, image.shape[3:]))


def stream_volumes(image: Image) -> Iterator[np.ndarray]:
    """Each float32 frame of an opened image, a volume's in Fortran order. The next one may overwrite it."""
    return image.read() if isinstance(image, UnreadImage) else _stream_voxels(image)


def _stream_voxels(image: Nifti1Image) -> Iterator[np.ndarray]:
    stored, path, shape = image.dataobj, _data_file(image), image.shape[:3]
    size, length = math.prod(shape), n_volumes(image)
    # Small volumes are read several at once, as the calls would cost more than the work.
    buffer = np.empty((min(max(_VALUES_A_READ // size, 1), length), size), stored.dtype)
    floats = buffer if buffer.dtype == np.float32 else np.empty(buffer.shape, np.float32)
    with _read_errors(path), igzip.open(path) if _is_gzipped(path) else path.open("rb") as file:
        file.seek(stored.offset)
        for start in range(0, length, len(buffer)):
            read, volumes = buffer[: length - start], floats[: length - start]
            if file.readinto(read.view(np.uint8).data) < read.nbytes:
                raise EOFError("it ends early")
            with np.errstate(over="ignore", invalid="ignore"):
                np.copyto(volumes, read)
                if stored.slope != 1 or stored.inter != 0:
                    volumes *= np.float32(stored.slope)
                    volumes += np.float32(stored.inter)
                # AFNI scales each volume by its own factor.
                if getattr(stored, "scaling", None) is not None:
                    volumes *= np.asarray(stored.scaling[start : start + len(read)], np.float32)[:, None]
            yield from (volume.reshape(shape, order="F") for volume in volumes)
        # gzip compares its checksum only at the end.
        file.read(2**20)


def read_volume(path: str | os.PathLike[str]) -> Image:
    """A file of one volume or map, as an image of float32."""
    image = _open_one_volume(path)
    if isinstance(image, UnreadImage):
        return image
    (volume,) = stream_volumes(image)
    return Nifti1Image(volume, image.affine)


def read_mask_on_grid(path: str | os.PathLike[str], grid: Space) -> Space:
    """The voxels of `grid` where the file is neither zero nor NaN."""
    image = _open_one_volume(path)
    if grid.same_grid(grid_of(image)):
        (frame,) = stream_volumes(image)
        return grid.subset(grid.from_frame(np.abs(frame) > 0))
    return grid.subset(np.abs(onto_grid(read_volume(path), grid, path)) > 0)


def _open_one_volume(path: str | os.PathLike[str]) -> Image:
    image = open_image(path)
    if n_volumes(image) != 1:
        raise InputError(f"One volume is needed, but the image has {n_volumes(image)}.", path=path, fix="Split it.")
    return image


def onto_grid(volume: Nifti1Image, grid: Space, path: str | os.PathLike[str]) -> np.ndarray:
    """[voxel of `grid`]: the nearest value of the volume that was read from `path`. It must not miss the grid."""
    if not isinstance(grid, VolumeSpace):
        cause = f"It is a volume, but the data are {grid.describe_grid()}."
        raise InputError(cause, path=path, fix="Use a file that was made for the data's mesh.")
    is_unit_grid, grid_is_too = (np.allclose(voxel_sizes(each.affine), 1) for each in (volume, grid))
    if volume.shape == grid.shape and is_unit_grid and not grid_is_too:
        raise InputError(
            "The image has the data's shape, but voxels of 1 mm: it seems to have been saved without its affine.",
            path=path,
            fix="Save it again with the affine of the image that it was made from.",
        )
    source = grid_of(volume)
    resampled = source.resample(values_in(source, volume), grid)
    if not np.nan_to_num(resampled).any() and len(filled := as_space(volume)) and not grid.in_view(filled).any():
        raise InputError(
            "The image misses the data: it does not overlap their field of view.",
            path=path,
            fix="Check that it is in the same space as the data, and of the same subject.",
        )
    return resampled


@cache
def memory_limit() -> int:
    """The bytes that this process may use: the machine's, or less in a job, a container or under `ulimit -v`."""
    limits = [psutil.virtual_memory().total]
    with suppress(AttributeError):  # Only Linux and FreeBSD have rlimit.
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    for file in _cgroup_limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return min(limit for limit in limits if limit > 0)


def _cgroup_limit_files() -> Iterator[Path]:
    """Of this process's cgroup and of all above it: SLURM sets the limit on the job, whose steps lie below."""
    for line in _OWN_CGROUPS.read_text().splitlines() if os.access(_OWN_CGROUPS, os.R_OK) else ():
        _, controller, group = line.split(":", 2)
        if name := _MEMORY_LIMIT_OF_CONTROLLER.get(controller):
            own = Path(group.lstrip("/"))
            yield from (_CGROUPS / controller / folder / name for folder in (own, *own.parents))


@contextmanager
def _read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError("The image does not fit in memory.", path=path, fix="Give the job more memory.") from None
    except (PermissionError, FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"The file cannot be opened: {error.strerror}.", path=error.filename or path) from None
    except (OSError, EOFError, zlib.error, IsalError) as error:  # type: ignore[misc]
        raise InputError(f"The file is truncated or corrupt ({error}).", path=path, fix=_COPY_AGAIN) from None


def _check_has_content(path: Path) -> None:
    require_file(path)
    fetch = "If git-annex or DataLad keeps the dataset, fetch the file with `datalad get`."
    with path.open("rb") as file:
        start = file.read(200)
    if not start:
        raise InputError("The file is empty.", path=path, fix=f"{_COPY_AGAIN} {fetch}")
    if b"annex/objects/" in start:
        raise InputError("The file is a git-annex pointer with no content.", path=path, fix=fetch)
    if start.startswith(b"version https://git-lfs"):
        raise InputError("The file is a Git LFS pointer with no content.", path=path, fix="Run `git lfs pull`.")


def _load_header(path: Path) -> Any:
    if not path.name.lower().endswith(SUFFIXES):
        raise InputError("This is not a NIfTI, MGH or AFNI image.", path=path, fix="Convert it to .nii or .nii.gz.")
    try:
        return nib.load(path)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # nibabel meets a damaged header with errors of many types.
        raise InputError(
            f"The file is truncated or corrupt, or is not NIfTI ({error}).", path=path, fix=_COPY_AGAIN
        ) from None


def _check_header(image: Any, path: Path) -> None:
    if not isinstance(image, nib.spatialimages.SpatialImage):
        raise InputError(
            "The file holds CIFTI data, but its name does not say so.",
            path=path,
            fix="End its name in .dtseries.nii or .dscalar.nii.",
        )
    if len(image.shape) < 3 or min(image.shape) < 1 or sum(size > 1 for size in image.shape[3:]) > 1:
        raise InputError(f"The image must be 3D or 4D, but its shape is {image.shape}.", path=path)
    if image.get_data_dtype().kind not in "iuf":
        raise InputError(f"The voxels are not real numbers, but {image.get_data_dtype()}.", path=path)
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine[:3, :3]) < 3:
        raise InputError("The header's affine gives the voxels no size or place.", path=path, fix="Repair its sform.")


def _check_size(image: Nifti1Image, path: Path) -> None:
    shape = [int(size) for size in image.shape]
    promise = f"The header promises {' × '.join(map(str, shape))} values"
    data_file = _data_file(image)
    if data_file != path:
        _check_has_content(data_file)
    promised = int(image.dataobj.offset) + math.prod(shape) * image.dataobj.dtype.itemsize
    too_short = InputError(
        f"{promise} ({promised:,} bytes), which is more than the file holds: it is truncated or corrupt.",
        path=data_file,
        fix=_COPY_AGAIN,
    )
    if promised > data_file.stat().st_size * (_MAX_DEFLATE_RATIO if _is_gzipped(data_file) else 1):
        raise too_short
    _check_memory(math.prod(shape[:3]), math.prod(shape[3:]), path)
    if _is_gzipped(data_file) and not _inflates_to(promised, data_file):
        raise too_short


def _check_memory(n_places: int, n_frames: int, path: Path) -> None:
    needed = 4 * n_places * (n_frames + _WORKING_VOLUMES)
    if needed > (limit := memory_limit()):
        raise InputError(
            f"The header promises {n_frames:,} volumes of {n_places:,} values, which need {needed / 1e9:,.1f} GB. "
            f"That is over the memory limit of {limit / 1e9:,.1f} GB.",
            path=path,
            fix="Give the job more memory, or use images of a lower resolution.",
        )


def _inflates_to(n_bytes: int, path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        if int.from_bytes(file.read(), "little") == n_bytes % 2**32:
            return True
    # gzip's own count disagrees, but it covers only the last part of a file that was compressed in parts.
    with igzip.open(path) as inflated:
        return inflated.seek(n_bytes) == n_bytes


def _data_file(image: Nifti1Image) -> Path:
    return Path(image.dataobj.file_like)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".mgz")
