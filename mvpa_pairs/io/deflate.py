"""Quick compression, in which the same content always gives the same bytes."""

from collections.abc import Iterable, Iterator

import numpy as np
from isal import isal_zlib

GZIP, ZLIB = 16 + isal_zlib.MAX_WBITS, isal_zlib.MAX_WBITS
_OPENING_BYTES = 8


def deflated(parts: Iterable[bytes | np.ndarray], container: int) -> Iterator[bytes]:
    """The pieces of one GZIP or ZLIB stream that holds all `parts`. A part may be overwritten by the next."""
    packer, remaining = isal_zlib.compressobj(1, wbits=container), iter(parts)
    first = memoryview(next(remaining)).cast("B")  # type: ignore[arg-type]
    # ISA-L's fast loop hashes a memory address at the first byte of a stream, which now and then changes a match.
    # A few bytes that are flushed by themselves never reach that loop.
    yield packer.compress(first[:_OPENING_BYTES]) + packer.flush(isal_zlib.Z_SYNC_FLUSH)
    yield packer.compress(first[_OPENING_BYTES:])
    yield from map(packer.compress, remaining)
    yield packer.flush()
