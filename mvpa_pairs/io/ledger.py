"""Which files of an output folder are ours and unchanged. No other file is ever removed or replaced.

Each folder that we write into keeps a list of the hashes that we wrote under each name. A file in our way whose hash
is not on it holds somebody's work, and is moved into the output's `set-aside` folder.
"""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import Literal, get_args

Purpose = Literal["results", "simulation", "facespace", "power"]
LEDGER = ".mvpa-pairs-files"
SET_ASIDE = "set-aside"
_MARKER = ".mvpa-pairs-{}"
_MARKERS = [_MARKER.format(purpose) for purpose in get_args(Purpose)]
_MOST_NAMED = 5
_telling = ContextVar("telling", default=False)


def marker_of(out: Path, purpose: Purpose) -> Path:
    """The file that says that a folder is our output."""
    return out / _MARKER.format(purpose)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def make_way(path: Path, successor: Path) -> None:
    """Prepare for `successor` to be renamed to `path`. It is listed first, so that a kill leaves it ours."""
    if _output_of(path) is None:
        return
    digest = file_digest(successor)
    if not path.exists():
        enter({path: digest})
        return
    entries, present = _entries(path.parent), file_digest(path)
    if present != digest and (present, path.name) not in entries:
        set_aside(path)
    if (digest, path.name) not in entries:
        enter({path: digest})


def enter(digests: Mapping[Path, str]) -> None:
    """List files as ours. Jobs that share a folder only ever append, so none loses another's lines."""
    for path, digest in digests.items():
        with (path.parent / LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write(f"{digest} {path.name}\n")


def ours_in(folder: Path) -> list[Path]:
    """The files of a folder, but not of those in it, under names that we have written."""
    return [path for name in sorted({name for _, name in _entries(folder)}) if (path := folder / name).is_file()]


def is_ours(path: Path, out: Path) -> bool:
    """Whether the path is, or links to, a file that we wrote into `out`, and so may remove or replace."""
    file = path.resolve()
    return _output_of(file) == out.resolve() and any(name == file.name for _, name in _entries(file.parent))


def remove_ours(paths: Iterable[Path]) -> None:
    """Remove these files. One that is not as we wrote it is set aside."""
    entries: dict[Path, set[tuple[str, str]]] = {}
    for path in paths:
        if path.parent not in entries:
            entries[path.parent] = _entries(path.parent)
        with suppress(FileNotFoundError):  # Another job may be removing the same files.
            if (file_digest(path), path.name) in entries[path.parent]:
                path.unlink()
            else:
                set_aside(path)


def remove_ours_below(top: Path) -> None:
    """Remove all that we wrote in and below a folder, and the folders that this leaves empty."""
    for ledger in sorted(top.rglob(LEDGER), reverse=True):
        if _output_of(ledger) == _output_of(top):
            remove_ours(ours_in(ledger.parent))
            ledger.unlink()
    for folder in sorted((path for path in [top, *top.rglob("*")] if path.is_dir()), reverse=True):
        with suppress(OSError):
            folder.rmdir()


def sort_ledgers(top: Path) -> None:
    """Threads list their files in any order, and the same output should have the same bytes."""
    for ledger in top.rglob(LEDGER):
        if _output_of(ledger) == top.absolute():
            ledger.write_text(
                "".join(sorted(f"{digest} {name}\n" for digest, name in _entries(ledger.parent))), "utf-8"
            )


@contextmanager
def telling_what_is_set_aside(out: Path) -> Iterator[None]:
    """Log a warning that names the files which the block, or its workers, moved out of the way."""
    if _telling.get():
        yield
        return
    before, token = set((out / SET_ASIDE).rglob("*")), _telling.set(True)
    try:
        yield
    finally:
        _telling.reset(token)
        new = {path for path in set((out / SET_ASIDE).rglob("*")) - before if path.is_file()}
        moved = sorted(str(path) for path in new if not any(part[0] == "." for part in path.relative_to(out).parts))
        if more := len(moved[_MOST_NAMED:]):
            moved[_MOST_NAMED:] = [f"and {more} more"]
        if moved:
            logging.getLogger("mvpa_pairs").warning(
                "Files that you may still need were in the way, and were moved to:\n  %s", "\n  ".join(moved)
            )


def _entries(folder: Path) -> set[tuple[str, str]]:
    """Each hash with its name. A name that leads out of the folder is none of ours."""
    try:
        lines = [line.partition(" ") for line in (folder / LEDGER).read_text("utf-8", "replace").splitlines()]
    except (FileNotFoundError, NotADirectoryError):
        return set()
    return {(digest, name) for digest, _, name in lines if name and Path(name).name == name}


def _output_of(path: Path) -> Path | None:
    """The nearest output folder that holds the path."""
    # Every write asks this, and plain strings make it several times quicker than paths do.
    folders = (out for out in path.absolute().parents for marker in _MARKERS if os.access(f"{out}/{marker}", os.F_OK))
    return next(folders, None)


def set_aside(path: Path) -> None:
    """Move a file or a folder out of the way, into its output's `set-aside` folder."""
    out = _output_of(path) or path.absolute().parent
    places = (out / SET_ASIDE / str(number) / path.absolute().relative_to(out) for number in count(1))
    target = next(place for place in places if not place.exists())
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)
