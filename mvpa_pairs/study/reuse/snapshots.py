"""Telling in milliseconds that nothing in some folders has changed, so that a whole command can be skipped.

This only ever saves time. Where it finds a change, or cannot tell, the cached steps decide by content.
"""

import os
import site
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from mvpa_pairs.io.files_read import user_path
from mvpa_pairs.io.ledger import file_digest
from mvpa_pairs.io.surfaces.meshes import freesurfer_folders
from mvpa_pairs.io.writing import read_record, write_record
from mvpa_pairs.provenance import OF_FIGURES, OF_SOME_STEPS, OF_TEXTS, report_digest, versions
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.reuse.steps import ALWAYS_READ_BYTES, content_of, fingerprint, touch_signature

_RECORD = ".last-command.json"
# Past this many files, looking at them all takes longer than it can save.
_MOST_FILES = 50_000
# Some file systems' clocks tick so slowly that a small file can be written twice under one time.
_TICK_NS = 2_000_000_000

Snapshot = dict[str, Any]


class LastRun:
    """The last run of a whole study into a folder, which need not be repeated while nothing that it read is touched."""

    def __init__(self, dataset: Path, out: Path, config: StudyConfig, report: bool) -> None:
        tools = [report_digest(), versions((*OF_SOME_STEPS, *OF_FIGURES, *OF_TEXTS))]
        self._key = fingerprint(
            tools, content_of([config.resolved(), str(config.folder), str(dataset), str(out), report])
        )
        self._out, self._searched, self._inputs = out, [dataset], list[Snapshot]()
        derivatives = user_path(dataset, config.input.derivatives or "derivatives")
        for place in [derivatives, *freesurfer_folders(derivatives, dataset)]:
            if not _is_among(place, self._searched):
                self._searched.append(place)

    def outcome(self) -> Any:
        """What was remembered, if it still holds. Otherwise the input's state is noted, before any of it is read."""
        if earlier := recall(self._out, self._key):
            return earlier["outcome"]
        self._inputs = [snapshot(self._searched, without=[self._out])]
        return None

    def watch(self, files: Sequence[tuple[list[Path], list[Path]]]) -> None:
        """Note the state of the ROIs' files, given all of each subject's files and those of its ROIs."""
        self._inputs.append(snapshot(sorted({path for _, of_rois in files for path in of_rois})))
        # A new run that appears in any other folder would go unnoticed. The libraries' files go by their versions.
        known = [*self._searched, *map(Path, site.getsitepackages())]
        if not all(_is_among(path, known) for every, of_rois in files for path in set(every) - set(of_rois)):
            self._key = ""

    def remember(self, outcome: Any) -> None:
        if self._key:
            remember(self._out, self._key, self._inputs, outcome)


def _is_among(path: Path, places: list[Path]) -> bool:
    return any(map(Path(os.path.normpath(path)).is_relative_to, map(os.path.normpath, places)))


def snapshot(paths: Iterable[Path], without: Iterable[Path] = ()) -> Snapshot:
    """The state of these files, and of all in these folders."""
    asked = {"paths": list(map(str, paths)), "without": list(map(str, without)), "since": time.time_ns() - _TICK_NS}
    return asked | {"files": _states(asked)}


def remember(out: Path, key: str, inputs: Iterable[Snapshot], outcome: Any = None) -> None:
    """Record that the command with this key has just made `out` from `inputs`, which were taken before it read them."""
    write_record({"key": key, "snapshots": [*inputs, snapshot([out])], "outcome": outcome}, out / _RECORD)


def recall(out: Path, key: str) -> dict[str, Any] | None:
    """What was remembered, if the command is the same and neither its input nor its output has been touched."""
    record = read_record(out / _RECORD)
    if record.get("key") != key:
        return None
    return (
        record
        if all(each["files"] is not None and _states(each) == each["files"] for each in record["snapshots"])
        else None
    )


def _states(asked: Snapshot) -> dict[str, list[Any]] | None:
    files = list(islice(_files(asked["paths"], set(asked["without"])), _MOST_FILES))
    if len(files) == _MOST_FILES:
        return None
    try:
        return {path: _state(path, asked["since"]) for path in files}
    except OSError:
        return None


def _files(paths: list[str], without: set[str]) -> Iterator[str]:
    """Folders count too, since an empty one can be a subject."""
    for path in paths:
        yield path
        for folder, folders, files in os.walk(path, followlinks=True):
            folders[:] = [name for name in folders if name != ".git" and f"{folder}{os.sep}{name}" not in without]
            yield from (f"{folder}{os.sep}{name}" for name in [*folders, *files] if name != _RECORD)


def _state(name: str, since: int) -> list[Any]:
    if not (path := Path(name)).is_file() or (signature := touch_signature(path)) is None:
        return [path.exists()]
    size, *times = signature[-3:]
    return [*signature, file_digest(path) if max(times) > since and size < ALWAYS_READ_BYTES else None]
