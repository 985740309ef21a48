"""Mid-thickness meshes: reading and writing them, and where fMRIPrep, FreeSurfer and nilearn keep them."""

import gzip
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from nibabel import freesurfer
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiMetaData

from mvpa_pairs.errors import InputError, in_file
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.io.surfaces.files import hemisphere_of, reading, template_of_size
from mvpa_pairs.io.writing import write_bytes

MeshFiles = Mapping[str, Sequence[Path]]
"""For each hemisphere, the mid-thickness surface, or the white and the pial one that it lies between."""

_DEFORMED = re.compile(r"(?<![a-z])(very_?inflated|inflated|infl|sphere|spherical|flat)(?![a-z])", re.IGNORECASE)


def load_meshes(
    left: str | os.PathLike[str] | None = None, right: str | os.PathLike[str] | None = None
) -> dict[str, Mesh]:
    """Read the mid-thickness meshes that surface data lie on.

    Parameters
    ----------
    left, right : path, optional
        A `.surf.gii`, or a surface in FreeSurfer's own format.

    Returns
    -------
    dict
        The mesh of each hemisphere, for `fit_betas` or `Space.with_meshes`.

    Examples
    --------
    >>> meshes = mp.load_meshes("L.midthickness.surf.gii", "R.midthickness.surf.gii")  # doctest: +SKIP
    >>> placed = mp.Patterns(patterns.values, patterns.conditions, patterns.space.with_meshes(meshes))  # doctest: +SKIP
    """
    return read_meshes({side: [Path(path)] for side, path in (("left", left), ("right", right)) if path})


def read_meshes(files: MeshFiles, n_vertices: Mapping[str, int] | None = None) -> dict[str, Mesh]:
    """Each hemisphere's mesh, halfway between its files if it has two. `n_vertices` are those of the data."""
    meshes = {}
    for side, paths in files.items():
        layers = [_read_mesh(path, side) for path in paths]
        expected = (n_vertices or {}).get(side, len(layers[0]))
        for path, layer in zip(paths, layers, strict=True):
            if len(layer) != expected:
                cause = (
                    f"This mesh has {len(layer):,} vertices, but the data have {expected:,} in the {side} hemisphere."
                )
                raise InputError(cause, path=path, fix="Give [input] mesh the surfaces that the data were sampled to.")
        meshes[side] = Mesh(np.mean([layer.coordinates for layer in layers], axis=0), layers[0].faces)
    if len(meshes) == 2 and meshes["left"].coordinates[:, 0].mean() > meshes["right"].coordinates[:, 0].mean():
        cause = f"It is given as the left hemisphere, but lies to the right of {files['right'][0].name}."
        raise InputError(cause, path=files["left"][0], fix="Check whether the two hemispheres' files were swapped.")
    return meshes


def write_mesh(mesh: Mesh, side: str, path: Path) -> None:
    """Write a .surf.gii."""
    meta = GiftiMetaData(AnatomicalStructurePrimary=f"Cortex{side.title()}", GeometricType="Anatomical")
    points = GiftiDataArray(mesh.coordinates, "NIFTI_INTENT_POINTSET", meta=meta)
    write_bytes(GiftiImage(darrays=[points, GiftiDataArray(mesh.faces, "NIFTI_INTENT_TRIANGLE")]).to_bytes(), path)


def find_meshes(
    space_label: str, subject: str, n_vertices: Mapping[str, int], derivatives: Path, dataset: Path
) -> MeshFiles | None:
    """The first meshes for a subject's data: among fMRIPrep's files, in FreeSurfer's folder, or with nilearn."""
    template = template_of_size(space_label, max(n_vertices.values(), default=0))
    by_side = [
        [
            *_in_derivatives(derivatives / f"sub-{subject}", space_label, side, size),
            *_in_freesurfer(derivatives, dataset, f"sub-{subject}" if space_label == "fsnative" else template, side),
            _with_nilearn(side) if template == "fsaverage5" else [],
        ]
        for side, size in n_vertices.items()
    ]
    for candidate in zip(*by_side, strict=True):
        if all(paths and all(map(os.path.lexists, paths)) for paths in candidate):
            return dict(zip(n_vertices, candidate, strict=True))
    return None


def is_in_own_space(files: MeshFiles, is_per_subject: bool = False) -> bool:
    """Whether meshes lie where one subject's head did, as fMRIPrep's do even when they have fsLR's vertices.

    That holds for any subject's mesh, unless its name or HCP's folder says that it was warped to MNI space.
    """
    return any(
        (is_per_subject or re.search(r"(^|_)sub-", path.name))
        and not ("MNI" in path.name or "MNINonLinear" in path.parts)
        for paths in files.values()
        for path in paths
    )


def shipped_meshes() -> dict[str, Mesh]:
    """The mid-thickness meshes of fsaverage5, from the files that come with nilearn."""
    return read_meshes({side: _with_nilearn(side) for side in ("left", "right")})


def _in_derivatives(home: Path, space_label: str, side: str, n_vertices: int) -> Iterator[list[Path]]:
    def is_ours(path: Path) -> bool:
        entities = dict(part.split("-", 1) for part in path.name.split("_") if "-" in part)
        in_thousands = (f"{n_vertices // 1000}k", f"{round(n_vertices / 1000)}k")
        is_dense_enough = entities.get("den", in_thousands[0]) in in_thousands
        return entities.get("space", "fsnative") == space_label and is_dense_enough

    pattern = f"sub-*_hemi-{side[0].upper()}_*.surf.gii"
    files = sorted(filter(is_ours, (*home.glob(f"anat/{pattern}"), *home.glob(f"ses-*/anat/{pattern}"))))
    for layers in (["midthickness"], ["white", "pial"], ["smoothwm", "pial"]):
        found = [[file for file in files if file.name.endswith(f"_{layer}.surf.gii")] for layer in layers]
        yield [files[0] for files in found] if all(found) else []


def _in_freesurfer(derivatives: Path, dataset: Path, name: str, side: str) -> Iterator[list[Path]]:
    for folder in freesurfer_folders(derivatives, dataset):
        for layers in (["midthickness"], ["white", "pial"]):
            yield [folder / name / "surf" / f"{side[0]}h.{layer}" for layer in layers]


def freesurfer_folders(derivatives: Path, dataset: Path) -> list[Path]:
    # fMRIPrep keeps it inside its output since version 21, and before that beside it.
    homes = (derivatives / "sourcedata", derivatives.parent, dataset / "derivatives", dataset / "sourcedata")
    return [home / "freesurfer" for home in homes]


def _with_nilearn(side: str) -> list[Path]:
    from nilearn.datasets import fetch_surf_fsaverage

    shipped = fetch_surf_fsaverage("fsaverage5")
    return [Path(shipped[f"{layer}_{side}"]) for layer in ("white", "pial")]


def _read_mesh(path: Path, side: str) -> Mesh:
    gifti, kind = None, ""
    with reading(path, "a mesh"):
        if path.name.endswith((".gii", ".gii.gz")):
            content = path.read_bytes()
            gifti = GiftiImage.from_bytes(gzip.decompress(content) if path.suffix == ".gz" else content)
            (points,), (triangles,) = map(gifti.get_arrays_from_intent, ("pointset", "triangle"))
            coordinates, faces, kind = points.data, triangles.data, points.meta.get("GeometricType", "")
        else:
            coordinates, faces = freesurfer.read_geometry(path)
    hemisphere_of(path, gifti, expected=side)
    if deformed := _DEFORMED.search(f"{kind} {path.name}"):
        cause = f"This mesh is marked {deformed[0]!r}, so distances along it are not those in the cortex."
        raise InputError(cause, path=path, fix="Use the mid-thickness surface.")
    with in_file(path):
        return Mesh(coordinates, faces)
