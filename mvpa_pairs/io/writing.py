"""Writing files so that a kill never leaves half of one, and users' names stay text."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mvpa_pairs.io.ledger import make_way

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic(path: Path, spare_edits: bool = True) -> Iterator[Path]:
    """A temporary path with the same suffix, which becomes `path` when the block succeeds.

    In an output folder, a file at `path` that is not as we wrote it is set aside first.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}-{path.name}")
    try:
        yield partial
        if spare_edits:
            make_way(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(content: bytes, path: Path) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(text: str, path: Path) -> None:
    write_bytes(text.encode(), path)


def write_json(content: Any, path: Path) -> None:
    write_text(json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", path)


def write_record(content: Any, path: Path, indent: int | None = 1) -> None:
    """Write one of the JSON records that only we read, and that nobody edits."""
    with atomic(path, spare_edits=False) as partial:
        partial.write_bytes(json.dumps(content, indent=indent).encode())


def read_record(path: Path) -> Any:
    """One of our JSON records. One that is missing or damaged is empty, so that its work is done again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}


def file_label(name: str) -> str:
    """A BIDS label for a user's name. Any other name than a plain one gets a hash, so that two never collide."""
    plain = re.sub("[^0-9a-zA-Z+]", "", name)[:40]
    return name if plain == name and name else plain + hashlib.sha256(name.encode()).hexdigest()[:8]
