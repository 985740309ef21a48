"""What the names, headers and folders of beta images tell about how they were made."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.images.placement import Placement, may_be_one_space


def common_placement(betas: Sequence[Placement], space_label: str | None = None) -> Placement:
    """Where a subject's beta images lie. Refuses those that share a grid, but not a space.

    Parameters
    ----------
    betas : list of Placement
        One for each file.
    space_label : str, optional
        The space that the user says they are in.

    Returns
    -------
    Placement
    """
    named = space_label or next((beta.named for beta in betas if beta.named), None)
    for beta in betas:
        if not may_be_one_space(beta.named, named):
            source = "[input] space says" if space_label else "other betas are in"
            fix = "List only betas that are in one space, and name that space in [input] space."
            raise InputError(f"By its name it is in {beta.named} space, but {source} {named}.", path=beta.path, fix=fix)
    _refuse_unaligned_feat(betas, is_declared=named is not None)
    return replace(next((beta for beta in betas if beta.sides_in_doubt), betas[0]), named=named)


def _feat_folder(path: Path) -> Path | None:
    """The first-level FEAT folder whose stats/ holds the file. Higher levels work in standard space."""
    folder = path.parent.parent
    is_first_level = folder.suffix == ".feat" and folder.parent.suffix != ".gfeat"
    return folder if path.parent.name == "stats" and is_first_level else None


def _refuse_unaligned_feat(betas: Sequence[Placement], is_declared: bool) -> None:
    """FEAT leaves each run's stats in the space of that run's own middle volume, unless its input was aligned."""
    folders = {folder: beta for beta in betas if (folder := _feat_folder(beta.path))}
    if len(folders) < 2:
        return
    matrices = [folder / "reg/example_func2standard.mat" for folder in folders]
    registrations = {matrix.read_bytes() for matrix in matrices if matrix.is_file()}
    if all(matrix.is_file() for matrix in matrices) and len(registrations) == 1:
        return
    # An input in standard space passes its header on. Without a registration, only the user can know.
    if all(beta.hinted for beta in folders.values()) or (is_declared and not registrations):
        return
    raise InputError(
        "These are first-level FEAT images, each in the space of its own run, so a voxel is another place in each.",
        path=next(iter(folders.values())).path,
        fix="Run featregapply on each .feat folder, and list the images in reg_standard/stats. "
        "If the runs were aligned before FEAT, as fMRIPrep's are, name their space in [input] space.",
    )
