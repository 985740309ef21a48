"""What a file's name and header say about where its values lie, and refusing files that lie elsewhere than the data."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.images.afni import afni_text
from mvpa_pairs.rois.search_regions import is_mni
from mvpa_pairs.space.base import Image

_ANATOMICAL = {"t1w", "t2w", "t1", "anat", "highres", "fsnative"}
_FUNCTIONAL = {"none", "func", "bold", "boldref", "sbref", "run", "epi"}
_ANY_NATIVE = {"native", "orig", "individual", "scanner", "subject"}
_NATIVE = _ANATOMICAL | _FUNCTIONAL | _ANY_NATIVE
# AFNI calls every template tlrc, and some programs give MNI images the header code of Talairach.
_ANY_TEMPLATE = {"template", "standard", "std", "tlrc"}
_TALAIRACH = {"talairach", "tt_n27", "ttn27"}
_SPACE_OF_CODE = {3: "template", 4: "MNI"}
_MESHES = {
    "fsLR": "fs(average)?_?LR",
    "fsaverage": "fsaverage",
    "onavg": "onavg",
    "civet": "(?i)civet",
    "fsnative": "^fsnative$",
}


@dataclass(frozen=True)
class Placement:
    """Where a file says that it lies.

    Attributes
    ----------
    path : Path
    named : str or None
        The space label that the user gave, or the name's entity `space` or `tpl`.
    hinted : str or None
        The space that the header or a word in the name points to. Programs often pass these on unchanged.
    sides_in_doubt : str or None
        Why the header does not settle left and right, as a clause.
    mesh : str or None
        On a surface, the kind of mesh that its name gives. Templates such as fsaverage and fsLR share some sizes.
    """

    path: Path
    named: str | None = None
    hinted: str | None = None
    sides_in_doubt: str | None = None
    mesh: str | None = None

    @classmethod
    def of(cls, path: Path, image: Image = None, named: str | None = None) -> Placement:
        """From a file's name, and from the header of its `image` if it is a volume."""
        entity = re.search(r"(?:^|_)space-([a-zA-Z0-9]+)", path.name) or re.match(r"tpl-([a-zA-Z0-9]+)", path.name)
        named = named or (entity[1] if entity else None)
        if not isinstance(image, nib.spatialimages.SpatialImage):
            return cls(path, named, mesh=_mesh_family(named, path))
        return cls(path, named, _space_hinted_at(path, image), _doubt_about_sides(image))

    @classmethod
    def on_surface(cls, path: Path) -> Placement:
        """For a mask on a surface, which lies where its mesh does, whatever volume its name refers to."""
        return cls(path, mesh=cls.of(path).mesh)

    @property
    def space(self) -> str | None:
        return self.named or self.hinted

    @property
    def subject(self) -> str | None:
        """Whose file it is, by its name or that of one of the two folders above it."""
        return [None, *re.findall(r"(?:^|[/_])sub-([a-zA-Z0-9]+)", "/".join(self.path.parts[-3:]))][-1]


def is_native(space: str | None) -> bool:
    """Whether a space label names a subject's own space."""
    return (space or "").casefold() in _NATIVE


def may_be_one_space(first: str | None, second: str | None) -> bool:
    """Whether two labels can mean the same coordinates. The adult MNI templates count as one."""
    if not first or not second or (is_mni(first) and is_mni(second)):
        return True
    labels = {first.casefold(), second.casefold()}
    if labels <= _TALAIRACH:
        return True
    if labels <= _NATIVE:
        return not (labels & _ANATOMICAL and labels & _FUNCTIONAL)
    return len(labels) == 1 or bool(labels & _ANY_TEMPLATE and not labels & _NATIVE)


def require_placed_as(file: Placement, data: Placement, same_grid: bool) -> None:
    """Refuse a mask or t-map that is in another space than the data, or whose left and right are in doubt.

    A file on exactly the data's grid was most likely made from them, which outweighs a hint, though not a name.
    """
    ours, theirs = (file.named, data.named) if same_grid else (file.space, data.space)
    if file.mesh and (mesh := _mesh_family(data.named, data.path)) not in (None, "fsnative", file.mesh):
        ours, theirs = file.mesh, mesh
    if not may_be_one_space(ours, theirs):
        raise InputError(
            f"By its name or header it is in {ours} space, but the data are in {theirs} space.",
            path=file.path,
            fix="Warp it into the data's space, as with antsApplyTransforms, or analyse data in its space. "
            f"If it is there already, put space-{theirs} into its name.",
        )
    # Two files with one grid and one fault match voxel by voxel, whichever side is which.
    if file.sides_in_doubt and not (same_grid and data.sides_in_doubt):
        raise _unknown_sides(file, "It could select the wrong hemisphere.")
    if not same_grid:
        require_known_sides(data, f"{file.path.name} is on another grid, and could select the wrong hemisphere.")


def require_known_sides(data: Placement, consequence: str) -> None:
    """Refuse data whose header leaves left and right in doubt."""
    if data.sides_in_doubt:
        raise _unknown_sides(data, consequence)


def _unknown_sides(file: Placement, consequence: str) -> InputError:
    return InputError(
        f"Its left and right are in doubt, as {file.sides_in_doubt}. {consequence}",
        path=file.path,
        fix="Save it as NIfTI with the right orientation in both sform and qform, as fslcpgeom or fslorient can.",
    )


def _mesh_family(space: str | None, path: Path) -> str | None:
    """By the label of the space, or else by a word in the file's name. A CIFTI file may name its subcortex's space."""
    for text in (space or "", path.name):
        if found := [family for family, pattern in _MESHES.items() if re.search(pattern, text)]:
            return found[0]
    return None


def _space_hinted_at(path: Path, image: Image) -> str | None:
    in_header, in_words = _space_in_header(image), _space_in_words(path)
    return in_words if in_header is None or (in_header == "template" and in_words == "TT_N27") else in_header


def _space_in_header(image: Image) -> str | None:
    header = image.header
    if space := afni_text(image, "TEMPLATE_SPACE"):
        return "MNI" if space.startswith("MNI") else {"ORIG": "native", "TLRC": "template"}.get(space, space)
    if isinstance(header, nib.Nifti1Header):
        return _SPACE_OF_CODE.get(int(header["sform_code"] or header["qform_code"]))
    return None


def _space_in_words(path: Path) -> str | None:
    """A name with words for both kinds of space, as in FFA_MNI_to_T1w, says nothing."""
    if "TT_N27" in path.name and "MNI" not in path.name:
        return "TT_N27"
    says_mni = re.search(r"MNI|(?<![a-z])mni(?![a-z])", path.name) is not None
    if says_mni:
        return None if re.search("native|t1w|anat|func|subj|warp", path.name, re.IGNORECASE) else "MNI"
    return "native" if re.search(r"(?<![a-z])native(?![a-z])", path.name, re.IGNORECASE) else None


def _doubt_about_sides(image: Image) -> str | None:
    header = image.header
    if isinstance(header, nib.Nifti1Header):
        if not header["sform_code"] and not header["qform_code"]:
            return "its header has no orientation (sform_code and qform_code are 0)"
        # The qform's handedness is the sign of pixdim[0].
        is_mirrored = (header["pixdim"][0] < 0) != (np.linalg.det(header.get_sform()[:3, :3]) < 0)
        if header["sform_code"] and header["qform_code"] and is_mirrored:
            return "the sform and the qform in its header are mirror images"
    elif isinstance(header, nib.AnalyzeHeader):
        matrix = image.file_map.get("mat")
        if not (matrix and Path(matrix.filename).is_file()):
            return "the Analyze format has no orientation"
    return None
