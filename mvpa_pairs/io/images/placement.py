"""What a file's name and header say about where its values lie, and refusing files that lie elsewhere than the data."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.brikhead import AFNIHeader

from mvpa_pairs.errors import InputError
from mvpa_pairs.rois.search_regions import is_mni
from mvpa_pairs.space.base import Image

_ANATOMICAL = {"t1w", "t2w", "t1", "anat", "highres", "fsnative"}
_FUNCTIONAL = {"none", "func", "bold", "boldref", "sbref", "run", "epi"}
_ANY_NATIVE = {"native", "orig", "individual", "scanner", "subject"}
_NATIVE = _ANATOMICAL | _FUNCTIONAL | _ANY_NATIVE
# AFNI calls every template tlrc, and some programs give MNI images the header code of Talairach.
_ANY_TEMPLATE = {"template", "standard", "std", "tlrc"}
_SPACE_OF_CODE = {3: "template", 4: "MNI"}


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
        For a mask on a surface, "fsaverage" or "fsLR" if its name says so. Their finest meshes have the same size.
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
            return cls(path, named)
        return cls(path, named, _space_in_header(image) or _space_in_words(path), _doubt_about_sides(image))

    @classmethod
    def on_surface(cls, path: Path) -> Placement:
        """For a mask on a surface, whose number of vertices says more than the space in its name can."""
        return cls(path, mesh=_mesh_family(path.name))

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
    if labels <= _NATIVE:
        return not (labels & _ANATOMICAL and labels & _FUNCTIONAL)
    return len(labels) == 1 or bool(labels & _ANY_TEMPLATE and not labels & _NATIVE)


def require_placed_as(file: Placement, data: Placement, same_grid: bool) -> None:
    """Refuse a mask or t-map that is in another space than the data, or whose left and right are in doubt.

    A file on exactly the data's grid was most likely made from them, which outweighs a hint, though not a name.
    """
    ours, theirs = (file.named, data.named) if same_grid else (file.space, data.space)
    if file.mesh and data.named and _mesh_family(data.named) not in (None, file.mesh):
        ours, theirs = file.mesh, data.named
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


def _mesh_family(text: str) -> str | None:
    return "fsLR" if re.search("fs(average)?_?LR", text) else "fsaverage" if "fsaverage" in text else None


def _space_in_header(image: Image) -> str | None:
    header = image.header
    if isinstance(header, AFNIHeader):
        space = str(header.info.get("TEMPLATE_SPACE", ""))
        return "MNI" if space.startswith("MNI") else {"": None, "ORIG": "native"}.get(space, "template")
    if isinstance(header, nib.Nifti1Header):
        return _SPACE_OF_CODE.get(int(header["sform_code"] or header["qform_code"]))
    return None


def _space_in_words(path: Path) -> str | None:
    """A name with words for both kinds of space, as in FFA_MNI_to_T1w, says nothing."""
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
