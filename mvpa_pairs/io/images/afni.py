"""The attributes that AFNI gives an image: in its .HEAD, or in extension 4 of a NIfTI header."""

import re

import nibabel as nib
from nibabel.brikhead import AFNIHeader

from mvpa_pairs.space.base import Image

_EXTENSION_CODE = 4


def afni_text(image: Image, attribute: str) -> str:
    """An attribute such as TEMPLATE_SPACE, or "" if the image lacks it."""
    header = getattr(image, "header", None)
    if isinstance(header, AFNIHeader):
        return str(header.info.get(attribute, ""))
    extensions = header.extensions if isinstance(header, nib.Nifti1Header) else []
    text = b"".join(part.content for part in extensions if part.get_code() == _EXTENSION_CODE).decode("latin-1")
    found = re.search(rf'atr_name="{attribute}"[^>]*>([^<]*)', text)
    # A long text comes in several quoted pieces.
    return "".join(re.findall(r'"([^"]*)"', found[1])) if found else ""
