"""Files that hold values on a cortical mesh: GIFTI, CIFTI, and FreeSurfer's .annot, .label and .mgz."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.cifti2 import Cifti2Image, LabelAxis
from nibabel.gifti import GiftiImage

from mvpa_pairs.errors import InputError, in_file
from mvpa_pairs.io.text import read_text, require_file
from mvpa_pairs.rois.atlas import is_background
from mvpa_pairs.space.base import Space
from mvpa_pairs.space.surfaces import CiftiSpace, SurfaceSpace

FSAVERAGE_VERTICES = {"fsaverage": 163_842, **{f"fsaverage{order}": 10 * 4**order + 2 for order in range(3, 8)}}

_TEMPLATE_VERTICES = {*FSAVERAGE_VERTICES.values(), 32_492, 59_292}
_ARRAY_SUFFIXES = (".mgz", ".mgh", ".nii", ".nii.gz")
_GIFTI_STRUCTURES = ("CortexLeft", "CortexRight")
_SWAPPED = "Check whether the two hemispheres' files were swapped."
_CIFTI_NAME = r"\.([dp](tseries|scalar|label|conn)|dpconn|pdconn)\.nii$"
# From the surest to the least sure: "lh" may also be a left hand, in a name that has a hemi entity.
_SIDE_IN_FILE_NAME = (r"hemi-([LR])(?![a-z0-9])", r"(?<![a-z0-9])([lr])h(?![a-z0-9])", r"(?:^|\.)([LR])\.")
_SIDE_IN_LABEL_NAME = r"(?:^|_)([LR])H?[_.-]"


@dataclass(frozen=True)
class SurfaceFile:
    """The maps of one file.

    Attributes
    ----------
    path : Path
    values : float32[map, place]
    grid : SurfaceSpace
        The vertex of each value, or its voxel in CIFTI's subcortex.
    label_names : list of dict
        For each map of a label file, the name of each number. Empty for any other file.
    lists_vertices : bool
        Whether the file names its vertices one by one. All others are then NaN.
    """

    path: Path
    values: np.ndarray
    grid: SurfaceSpace
    label_names: Sequence[dict[int, str]] = ()
    lists_vertices: bool = False


def template_of_size(space_label: str, n_vertices: int) -> str:
    """FreeSurfer's name for a mesh. BIDS calls all of its sizes fsaverage, and tells them apart by `den`."""
    sized = (name for name, size in FSAVERAGE_VERTICES.items() if size == n_vertices)
    return next(sized, space_label) if space_label == "fsaverage" else space_label


def require_same_meshes(mesh_sizes: Mapping[str, int], data: Space, path: Path) -> None:
    """Refuse the file at `path` unless its meshes have as many vertices as the data's."""
    for side, n_vertices in mesh_sizes.items():
        if n_vertices != (needed := data.mesh_sizes.get(side, n_vertices)):
            raise InputError(
                f"It has {n_vertices:,} vertices in the {side} hemisphere, but the data have {needed:,}.",
                path=path,
                fix="Use the file that was made for the data's mesh, or resample it to that mesh.",
            )


def is_surface_file(path: Path) -> bool:
    """Whether a file holds values on a mesh. An .mgz or a NIfTI does if they all lie along one of its three axes."""
    name = path.name.lower()
    if not name.endswith(_ARRAY_SUFFIXES) or is_cifti(path):
        return name.endswith((".gii", ".gii.gz", ".annot", ".label")) or is_cifti(path)
    with suppress(InputError), reading(path, "an image"):  # The reader of volumes says best what is wrong with it.
        shape = nib.load(path).shape[:3]
        return len(shape) == 3 and sum(size > 1 for size in shape) == 1
    return False


def is_cifti(path: Path) -> bool:
    """Whether a file's name is that of a CIFTI file."""
    return re.search(_CIFTI_NAME, path.name.lower()) is not None


def read_surface_file(path: Path, hemisphere: str | None = None, data: Space | None = None) -> SurfaceFile:
    """Read any file of values on a mesh.

    Parameters
    ----------
    path : Path
    hemisphere : {"left", "right"}, optional
        The hemisphere that the user says it is for. A file that says otherwise is refused.
    data : Space, optional
        The data's grid. A FreeSurfer .label needs them, as it does not say how many vertices its mesh has.

    Returns
    -------
    SurfaceFile
    """
    if is_cifti(path):
        return _read_cifti(path, hemisphere)
    name, gifti = path.name.lower(), None
    names: list[dict[int, str]] = []
    if name.endswith(".label"):
        side = hemisphere_of(path, expected=hemisphere)
        values = _read_label(path, side, data)
        return SurfaceFile(path, values, SurfaceSpace.of_sizes({side: values.shape[1]}), lists_vertices=True)
    if name.endswith(".annot"):
        values, names = _read_annot(path)
    elif name.endswith(_ARRAY_SUFFIXES):
        with reading(path, "MGH or NIfTI"):
            stored = np.asarray(nib.load(path).dataobj, np.float32)
        values = stored.reshape(max(stored.shape[:3]), -1).T
    else:
        with reading(path, "GIFTI"):
            gifti = GiftiImage.from_filename(path)
        values, names = _gifti_maps(gifti, path)
    side = hemisphere_of(path, gifti, hemisphere, names[0].values() if names else ())
    return SurfaceFile(path, values, SurfaceSpace.of_sizes({side: values.shape[1]}), names)


def load_cifti(path: Path) -> Cifti2Image:
    """A dense CIFTI file, with its values still on disk."""
    with reading(path, "CIFTI"):
        # nibabel's own loader refuses a voxel size of 0, which means nothing in CIFTI, and which atlases have.
        with path.open("rb") as file:
            nifti = nib.Nifti2Header.from_fileobj(file, check=False)
        (header,) = (part.get_content() for part in nifti.extensions if part.get_code() == 32)
        kinds = [header.get_index_map(axis).indices_map_to_data_type for axis in (0, 1)]
    if "CIFTI_INDEX_TYPE_PARCELS" in kinds:
        raise InputError(
            "It holds one value for each parcel, and a pattern needs one for each vertex.",
            path=path,
            fix="Use the dense file that it was made from (.dtseries.nii or .dscalar.nii), with the atlas as a mask.",
        )
    if kinds[0] == "CIFTI_INDEX_TYPE_BRAIN_MODELS":
        raise InputError("It holds connections between vertices, not maps.", path=path, fix="Use a .dscalar.nii.")
    values = ArrayProxy(path, nifti).reshape(nifti.get_data_shape()[4:])
    return Cifti2Image(values, header, file_map=Cifti2Image.filespec_to_file_map(path))


def hemisphere_of(
    path: Path, gifti: GiftiImage | None = None, expected: str | None = None, label_names: Iterable[str] = ()
) -> str:
    """The side, "left" or "right", on which the user and the file's name, header and labels must agree."""
    structures = [part.meta.get("AnatomicalStructurePrimary") for part in (gifti, *gifti.darrays[:1])] if gifti else []
    in_header = [structure.removeprefix("Cortex") for structure in structures if structure in _GIFTI_STRUCTURES]
    in_name = next(filter(None, (re.findall(form, path.name, re.IGNORECASE) for form in _SIDE_IN_FILE_NAME)), [])
    in_labels = [re.search(_SIDE_IN_LABEL_NAME, name) for name in label_names if not is_background(name)]
    claims = {
        "its header": _one_side(in_header),
        "its name": _one_side(in_name),
        "the names of its labels": _one_side([found[1] if found else "" for found in in_labels]),
    }
    side, source = expected, "It is given as"
    for witness, claimed in claims.items():
        if side and claimed and claimed != side:
            raise InputError(
                f"{source} the {side} hemisphere, but by {witness} it is for the {claimed}.",
                path=path,
                fix=_SWAPPED,
            )
        if claimed and not side:
            side, source = claimed, f"By {witness} it is for"
    if side is None:
        raise InputError(
            "Nothing says which hemisphere it is for.",
            path=path,
            fix='Write mask = { left = "…", right = "…" }, or give a table of images a column hemisphere.',
        )
    return side


def _one_side(words: Iterable[str]) -> str | None:
    initials = {word[:1].lower() for word in words}
    return {"l": "left", "r": "right"}.get(initials.pop()) if len(initials) == 1 else None


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Refuse a file that is missing, or that the block cannot read as `kind`."""
    require_file(path)
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # nibabel meets a damaged file with errors of many types.
        cause = f"The file is truncated or corrupt, or is not {kind} ({error})."
        raise InputError(cause, path=path, fix="Copy or download the file again.") from None


def _read_cifti(path: Path, hemisphere: str | None) -> SurfaceFile:
    image = load_cifti(path)
    with in_file(path):
        grid = CiftiSpace.of_map(image.header.get_index_map(1))
    with reading(path, "CIFTI"):
        values, maps = np.asarray(image.dataobj).astype(np.float32), image.header.get_axis(0)
    if hemisphere and hemisphere not in grid.mesh_sizes:
        cause = f"It is given as the {hemisphere} hemisphere, but has no vertex there."
        raise InputError(cause, path=path, fix=_SWAPPED)
    if not isinstance(maps, LabelAxis):
        return SurfaceFile(path, values, grid)
    tables = [{key: row[0] for key, row in table.items()} for table in maps.label]
    return SurfaceFile(path, values, grid, list(map(_read_labels, values, tables)))


def _read_labels(values: np.ndarray, table: Mapping[int, str]) -> dict[int, str]:
    """The names of a map's labels. Its values become NaN where a negative number stands for no label.

    Only in such a map is 0 free to be a region, as when FreeSurfer converts an annotation.
    """
    unlabelled = (values < 0) & ~np.isin(values, [key for key, name in table.items() if name])
    values[unlabelled] = np.nan
    return {key: name for key, name in table.items() if name and (key or unlabelled.any() or is_background(name))}


def _gifti_maps(gifti: GiftiImage, path: Path) -> tuple[np.ndarray, list[dict[int, str]]]:
    if not gifti.darrays or gifti.get_arrays_from_intent("pointset"):
        raise InputError("It holds a mesh, or nothing, but no values.", path=path, fix="Use a .func.gii or .label.gii.")
    arrays = [array.data for array in gifti.darrays]
    if len({len(array) for array in arrays}) > 1 or gifti.get_arrays_from_intent("node index"):
        cause = "It does not hold one value for each vertex of the mesh."
        raise InputError(cause, path=path, fix="Save it with all vertices, as AFNI's ConvertDset -pad_to_node does.")
    values = np.column_stack(arrays).T.astype(np.float32)
    table = {int(label.key): getattr(label, "label", None) or "" for label in gifti.labeltable.labels}
    # Some programs write a table with the one entry 0 into every file.
    if table.keys() <= {0} and not gifti.get_arrays_from_intent("label"):
        return values, []
    return values, [_read_labels(each, table) for each in values]


def _read_annot(path: Path) -> tuple[np.ndarray, list[dict[int, str]]]:
    with reading(path, "a FreeSurfer annotation"):
        colours, table, names = nib.freesurfer.read_annot(path, orig_ids=True)
        # Where the table skips numbers, nibabel leaves their rows empty, but closes the gaps among the names.
        filled = np.flatnonzero(table.any(axis=1))
        numbers = range(len(table)) if len(names) == len(table) else [0] * (len(names) - len(filled)) + list(filled)
        named = {int(number): name.decode(errors="replace") for number, name in zip(numbers, names, strict=True)}
    values = np.full(len(colours), np.nan, np.float32)
    for number in reversed(named):
        values[(colours == table[number, 4]) & (colours != 0)] = number
    return values[None], [{number: name for number, name in named.items() if number or not is_background(name)}]


def _read_label(path: Path, hemisphere: str, data: Space | None) -> np.ndarray:
    if data is None:
        raise InputError("A .label lists vertices, and holds no betas.", path=path, fix="Use it as an ROI's mask.")
    comment, _, body = read_text(path).partition("\n")
    try:
        count, *rows = (line.split() for line in body.splitlines() if line.strip())
        vertices, listed = np.array([row[0] for row in rows], int), np.array([row[-1] for row in rows], np.float32)
        is_whole = [str(len(rows))] == count and all(len(row) == 5 for row in rows)
    except (ValueError, OverflowError):
        is_whole = False
    if not is_whole:
        cause = "This is no whole FreeSurfer label: a comment, a count, and that many rows of five numbers."
        raise InputError(cause, path=path, fix="Save it again from FreeSurfer.")
    if (vertices < 0).any():
        raise InputError("It was drawn in a volume, and names no vertices.", path=path, fix="Draw it on the surface.")
    n_vertices = data.mesh_sizes.get(hemisphere, vertices.max(initial=0) + 1)
    fix = "Bring it onto the data's mesh with mri_label2label."
    if vertices.max(initial=0) >= n_vertices:
        cause = f"It names vertex {vertices.max():,}, but the data have {n_vertices:,} vertices in that hemisphere."
        raise InputError(cause, path=path, fix=fix)
    if hemisphere in data.mesh_sizes and (drawn_on := _other_mesh(path, comment, n_vertices)):
        cause = f"It was drawn on {drawn_on}, whose mesh is not the data's, with its {n_vertices:,} vertices."
        raise InputError(cause, path=path, fix=f"{fix} If it is there already, put that space- into its name.")
    values = np.full((1, n_vertices), np.nan, np.float32)
    # A label that has no values to give has 0 in every row.
    values[0, vertices] = listed if listed.any() else 1
    return values


def _other_mesh(path: Path, comment: str, n_vertices: int) -> str | None:
    """The subject or template that a label was drawn on, if a mesh of this size cannot be theirs."""
    # Scripts copy the first line from other labels, so the space in a file's name outweighs it.
    in_name = re.search(r"(?:^|[_.])space-([a-zA-Z0-9]+)", path.name)
    if not (drawn_on := in_name or re.search(r"from subject ([^\s=]+)(\s|$)", comment)):
        return None
    if size := FSAVERAGE_VERTICES.get(drawn_on[1]):
        # The first vertices of each fsaverage mesh are those of the coarser ones.
        return None if n_vertices in FSAVERAGE_VERTICES.values() and n_vertices <= size else drawn_on[1]
    return drawn_on[1] if n_vertices in _TEMPLATE_VERTICES and not in_name else None
