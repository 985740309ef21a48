"""Encoding a figure's pixels as a PNG file."""

import struct

import numpy as np
from isal import isal_zlib

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_BITS, _RGBA, _PER_METRE = 8, 6, 1


def png_bytes(pixels: np.ndarray, dpi: float) -> bytes:
    """Encode an image without loss.

    Pillow tries every filter on every row. It takes ten times as long, and a figure's file is hardly smaller for it.

    Parameters
    ----------
    pixels : ndarray of uint8
        [row, column, RGBA], from the top left.
    dpi : float
        Pixels per inch, by which programs size the image.

    Returns
    -------
    bytes
        The file's content.

    Examples
    --------
    >>> png_bytes(np.zeros((2, 3, 4), np.uint8), 200)[1:4]
    b'PNG'
    """
    height, width, _ = pixels.shape
    # Each row starts with the number of its filter, and 0 is none.
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))
    chunks = {
        b"IHDR": struct.pack(">IIBB3x", width, height, _BITS, _RGBA),
        b"pHYs": struct.pack(">IIB", *[round(dpi / 0.0254)] * 2, _PER_METRE),
        b"IDAT": isal_zlib.compress(rows.data, 2),
        b"IEND": b"",
    }
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(content)) + kind + content + struct.pack(">I", isal_zlib.crc32(kind + content))
        for kind, content in chunks.items()
    )
