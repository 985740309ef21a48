"""Files that say that they hold test statistics. These can be decoded, but the rule needs betas."""

import re
from collections.abc import Sequence
from pathlib import Path

import nibabel as nib
from nibabel.nifti1 import intent_codes

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.images.afni import afni_text
from mvpa_pairs.io.images.reading import n_volumes
from mvpa_pairs.io.surfaces.gifti import read_gifti_header
from mvpa_pairs.space.base import Image

STATISTICS_NOTE = "The values are test statistics, and not betas, so every response and distance is in their unit."

# As SPM, FSL and BIDS name them.
_IN_NAME = re.compile(
    r"(?<![a-z])(spm[tf](?=_\d)|([tzf]|zf)stat|[tz]map|varcope|stat-([tzfp]|variance))(?![a-z])", re.I
)
_COLUMN = re.compile(r"[tz][-_ .]?(stat(istic)?|score|val(ue)?)?s?", re.I)
_STATISTICAL_INTENTS = range(2, 25)


def statistic_in_image(path: Path, image: Image, volume: int) -> str | None:
    """A sentence on what shows that this volume is a statistic, if anything does."""
    labels, kinds = afni_text(image, "BRICK_LABS").split("~"), afni_text(image, "BRICK_STATSYM").split(";")
    # A program that takes volumes out of an AFNI bucket may pass on the labels of them all.
    if len(labels) == n_volumes(image) and re.search(r"_(Tstat|Fstat|Zscr|R\^2)$", labels[volume]):
        return f"Sub-brick {volume} is {labels[volume]!r}, which is a statistic and no beta."
    if len(kinds) == n_volumes(image) and kinds[volume] not in ("", "none"):
        return f"Sub-brick {volume} is marked {kinds[volume]!r}, which is a statistic and no beta."
    header, intent = getattr(image, "header", None), 0
    if isinstance(header, nib.AnalyzeHeader) and (described := re.match(rb"SPM\{[TF]", header["descrip"].item())):
        return f"Its header calls it {described[0].decode()}}}, which is a statistic and no beta."
    if isinstance(header, nib.Nifti1Header):
        intent = int(header["intent_code"])
    elif path.suffix == ".gii" and n_volumes(image) == 1:
        intent = intent_codes.code.get(read_gifti_header(path).intent, 0)
    if intent in _STATISTICAL_INTENTS:
        return f"The intent in its header is {intent_codes.label[intent]!r}, which is a statistic and no beta."
    if named := _IN_NAME.search(path.name):
        return f"Its name has {named[0]!r}, which is a statistic and no beta."
    return None


def statistic_in_column(name: str, is_a_condition: bool) -> str | None:
    """The same for the column of a table of voxels. A condition may well be called T."""
    if _IN_NAME.search(name) or (not is_a_condition and _COLUMN.fullmatch(name)):
        return f"Its column {name!r} is named as a statistic, and not as a beta."
    return None


def are_statistics(findings: Sequence[tuple[Path, str | None]], allowed: bool, to_allow: str) -> bool:
    """Whether all the values are statistics. Refuses them among betas, and where they are not `allowed`.

    A statistic is a beta over its error, which differs between conditions, so it gives another rule than the betas.
    """
    found = [(path, cause) for path, cause in findings if cause]
    if found and not (allowed and len(found) == len(findings)):
        fix = "Give the betas: SPM's beta or con images, FSL's pe or cope, or AFNI's sub-bricks that end in _Coef."
        if len(found) == len(findings):
            fix += f" Statistics give a wrong rule. To use them for decoding and distances alone, {to_allow}."
        raise InputError(found[0][1], path=found[0][0], fix=fix)
    return bool(found)
