"""Where a user's files are, and which were read: recorded as they are opened, so that no second list can miss one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_recordings: ContextVar[tuple[dict[Path, None], ...]] = ContextVar("recordings", default=())


def user_path(start: Path, template: str, **labels: str) -> Path:
    """A path of the config. It starts from `start` or from ~, and `labels` fill its placeholders, such as {subject}."""
    filled = re.sub(r"\{(\w+)\}", lambda found: labels.get(found[1], found[0]), template)
    return start / os.path.expanduser(filled)  # noqa: PTH111, as pathlib fails on a file such as ~old.nii.


@contextmanager
def recording_reads(into: list[Path]) -> Iterator[None]:
    """Add each file that the block reads to the list `into`, once, in the order of reading. Blocks may nest."""
    read = dict.fromkeys(into)
    token = _recordings.set((*_recordings.get(), read))
    try:
        yield
    finally:
        _recordings.reset(token)
        into[:] = read


def record_read(path: Path) -> None:
    """`require_file` calls this for every reader. Call it for a file that a library opens by itself."""
    for read in _recordings.get():
        read[path] = None
