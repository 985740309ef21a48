"""The names of an image's files: one for a volume or CIFTI, and one for each hemisphere for GIFTI."""

import os
import re
from pathlib import Path

_HEMISPHERE = re.compile(r"(?<=hemi-)[LR](?=[_.])")
_EXTENSION = re.compile(r"\.(nii\.gz|(shape|func)\.gii|(dscalar|dtseries)\.nii)$")
# BIDS puts hemi before these entities, and all entities before the suffix.
_AFTER_HEMISPHERE = re.compile(r"_(?=(space|desc|label|contrast|stat)-|[^_]*$)|$")


def hemisphere_files(path: Path) -> dict[str, Path]:
    """The "left" and the "right" file that a GIFTI name with hemi-L or hemi-R stands for. Empty for another name."""
    if not path.name.endswith(".gii") or not _HEMISPHERE.search(path.name):
        return {}
    return {side: path.with_name(_HEMISPHERE.sub(side[0].upper(), path.name)) for side in ("left", "right")}


def image_files(path: Path) -> list[Path]:
    """The files of the image at `path`: with one hemisphere's GIFTI comes the other's, if it is there."""
    return [file for file in hemisphere_files(path).values() if file == path or os.path.lexists(file)] or [path]


def with_format(path: Path, extension: str, side: str | None = None) -> Path:
    """The name of one of our images with this extension, in place of its own, for one hemisphere or both."""
    stem = re.sub(r"_hemi-[LR](?=_|$)", "", _EXTENSION.sub("", path.name))
    if side:
        stem = _AFTER_HEMISPHERE.sub(rf"_hemi-{side[0].upper()}\g<0>", stem, count=1)
    return path.with_name(stem + extension)


def sidecar_of(image: Path) -> Path:
    """The JSON file of one of our images. Both hemispheres share it."""
    return with_format(image, ".json")
