"""The small files of an atlas's many ROIs, kept in one .zip. A path such as all.zip/one.npz names one of them."""

import struct
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from mvpa_pairs.io.writing import atomic

# A member's header ends with the lengths of its name and of its extra field, which come before its content.
_MEMBER_HEADER = struct.Struct("<26x2H")


def write_archive(members: Iterable[tuple[str, bytes]], path: Path) -> None:
    """Store these names and contents uncompressed. The same members give the same bytes."""
    with atomic(path) as partial, ZipFile(partial, "w") as archive:
        for name, content in members:
            archive.writestr(ZipInfo(name), content)


def is_archived(path: Path) -> bool:
    """Whether the path leads into an archive."""
    return path.parent.suffix == ".zip" and path.parent.is_file()


def read_saved_bytes(path: Path) -> bytes:
    """The content of one of our files, be it in an archive or not."""
    if not is_archived(path):
        return path.read_bytes()
    offset, size, _ = archive_entry(path)
    with path.parent.open("rb") as file:
        file.seek(offset)
        file.seek(sum(_MEMBER_HEADER.unpack(file.read(_MEMBER_HEADER.size))), 1)
        return file.read(size)


def archive_entry(path: Path) -> tuple[int, int, int]:
    """A member's offset, size and checksum."""
    status = path.parent.stat()
    return _entries(path.parent, status.st_ino, status.st_ctime_ns)[path.name]


@lru_cache(maxsize=4096)
def _entries(path: Path, *version: int) -> dict[str, tuple[int, int, int]]:
    """The group level reads every subject's archive once for each ROI, and its list takes longer than a member."""
    with ZipFile(path) as archive:
        return {each.filename: (each.header_offset, each.file_size, each.CRC) for each in archive.infolist()}
