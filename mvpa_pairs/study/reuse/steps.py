"""Steps whose results are kept on disk, and reused while nothing that they depend on changes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from functools import lru_cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any, ParamSpec

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mvpa_pairs.design import PairDesign
from mvpa_pairs.io.image_names import image_files
from mvpa_pairs.io.ledger import file_digest, remove_ours
from mvpa_pairs.io.results.archives import archive_entry, is_archived
from mvpa_pairs.io.results.folder import inside
from mvpa_pairs.io.writing import PARTIAL_PREFIX, file_label, read_record, write_record
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.provenance import source_digest, versions
from mvpa_pairs.space.base import Space
from mvpa_pairs.space.images import frames_of, grid_of, is_image
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.tables import ResultTable, Rows

_CACHE_FOLDER = ".steps"
# Small files are edited by scripts, faster than some file systems' clocks tick.
ALWAYS_READ_BYTES = 1_000_000


def fingerprint(*parts: Any) -> str:
    """A hash of plain values, and of the code and the libraries that all steps use."""
    return hashlib.sha256(json.dumps([source_digest(), versions(), *parts], sort_keys=True).encode()).hexdigest()


def content_of(data: Any) -> Any:
    """Plain values that change whenever these data or settings do."""
    if data is None or isinstance(data, str | int | float):
        return data
    if isinstance(data, Mapping):
        return [[content_of(key), content_of(value)] for key, value in data.items()]
    if isinstance(data, list | tuple):
        return [content_of(item) for item in data]
    if isinstance(data, BaseModel):
        return content_of(data.model_dump(mode="json"))
    if isinstance(data, PairDesign):
        return content_of(data.to_dict())
    if isinstance(data, pd.DataFrame):
        # Row numbers shift whenever other rows come or go.
        rows = pd.util.hash_pandas_object(data, index=any(data.index.names) or data.index.dtype.kind != "i")
        return [content_of(list(data)), content_of(rows.to_numpy())]
    if isinstance(data, pd.Series):
        return content_of(data.to_frame())
    if isinstance(data, Path) and is_archived(data):
        return archive_entry(data)[1:]
    if isinstance(data, Path):
        return [file_digest(file) for file in image_files(data)]
    if isinstance(data, Patterns):
        return [content_of(data.values), data.conditions, content_of(data.space), content_of(data.scan)]
    if isinstance(data, np.ndarray | np.generic):
        return [data.shape, data.dtype.str, hashlib.sha256(np.ascontiguousarray(data).data).hexdigest()]
    if isinstance(data, Space):
        return data.cache_key()
    if is_image(data):
        file = getattr(data, "get_filename", lambda: None)()
        return content_of(Path(file) if file else [grid_of(data), frames_of(data)])
    if isinstance(data, partial):
        return content_of([data.func, data.args, data.keywords])
    if isinstance(data, FunctionType) and "<" not in data.__qualname__:
        return [data.__module__, data.__qualname__]
    if is_dataclass(data):
        return [type(data).__name__, content_of([getattr(data, field.name) for field in fields(data)])]
    raise TypeError(f"There is no cache key for {data!r:.80}.")


def touch_signature(path: Path) -> list[int] | None:
    """Changes when the file is written, or when its name or a link comes to mean another of the same size and date."""
    if not path.exists():
        return None
    status = path.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@lru_cache(maxsize=8)
def _digest_when(path: Path, *touched: int) -> str:
    """One table may hold all of a thousand subjects, each of whom would otherwise read it again."""
    return file_digest(path)


class Digests:
    """Hashes of files' contents. A large one is read again only when the file system says that it was touched."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _CACHE_FOLDER / "digests.json"
        self._known = read_record(self._path)

    def of(self, path: Path) -> str | None:
        if not path.is_file():
            return None
        if path.stat().st_size < ALWAYS_READ_BYTES:
            return file_digest(path)
        signature = touch_signature(path)
        if self._known.get(str(path), [None])[0] != signature:
            self._known[str(path)] = [signature, _digest_when(path, *signature or ())]
        return self._known[str(path)][1]

    def by_name(self, paths: Iterable[Path]) -> list[tuple[str, str | None]]:
        """Without the folders, so that a dataset can be moved."""
        return [(path.name, self.of(path)) for path in paths]

    def unchanged(self, folder: Path, digests: dict[str, str]) -> bool:
        return all(self.of(inside(folder, name)) == digest for name, digest in digests.items())

    def save(self) -> None:
        write_record(self._known, self._path)


class Steps:
    """The steps of one subject or of the group, in a folder that no other process writes meanwhile."""

    def __init__(self, folder: Path, digests: Digests, announce: Callable[[str], None]) -> None:
        self.folder = folder
        self.computed: list[str] = []
        self.outputs: list[Output] = []
        self._digests = digests
        self._announce = announce
        self._used: set[Path] = set()

    def run(self, step: str, where: dict[str, str], depends_on: Any, compute: Callable[[Output], None]) -> Output:
        """The step's output, with the columns in `where` (task, ROI) filled in unless it has them."""
        name = " ".join([step, *where.values()])
        path = self.folder / _CACHE_FOLDER / f"step-{file_label(json.dumps([step, where]))}.json"
        key = fingerprint(depends_on)
        record = read_record(path)
        if record.get("key") != key or not self._digests.unchanged(self.folder, record["files"]):
            self._announce(name)
            self._discard(path)
            compute(made := Output())
            record = self._store(made, key, path)
            self.computed.append(name)
        # Fresh results take the same way through the record as old ones, so both give the same tables.
        tables = {table: pd.DataFrame(where | columns) for table, columns in record["tables"].items() if columns}
        self._used.add(path)
        self.outputs.append(Output(tables, [inside(self.folder, file) for file in record["files"]], record["kept"]))
        return self.outputs[-1]

    def discard_unused(self) -> None:
        """Remove what earlier settings and killed runs left behind."""
        for path in set((self.folder / _CACHE_FOLDER).glob("step-*.json")) - self._used:
            self._discard(path)
        for path in self.folder.rglob(f"{PARTIAL_PREFIX}*"):
            path.unlink()

    def _store(self, output: Output, key: str, path: Path) -> dict[str, Any]:
        files = {file.relative_to(self.folder).as_posix(): self._digests.of(file) for file in output.files}
        tables = {name: {key: own.tolist() for key, own in table.items()} for name, table in output.tables.items()}
        record = {"key": key, "files": files, "tables": tables, "kept": json.loads(json.dumps(output.kept))}
        # Without indents, json is several times faster, and a searchlight's table can have a million numbers.
        write_record(record, path, indent=None)
        return record

    def _discard(self, path: Path) -> None:
        in_use = {file for output in self.outputs for file in output.files}
        made = (inside(self.folder, name) for name in read_record(path).get("files", {}))
        remove_ours(file for file in made if file not in in_use)
        path.unlink(missing_ok=True)


Inputs = ParamSpec("Inputs")


class Step:
    """Where a step puts its results. It gives no access to the config, so a step cannot use what its key lacks."""

    def __init__(self, output: Output, n_jobs: int) -> None:
        self._output, self.n_jobs = output, n_jobs
        self.note, self.unless_too_few = output.note, output.unless_too_few

    def add(self, table: ResultTable, rows: Rows) -> None:
        """Add rows to a table. The subject, task and ROI that the step ran in are filled in."""
        self._output.add(table, rows)

    def keep(self, name: str, plain_value: Any) -> None:
        """Pass a value on to later analyses, which find it in `kept`."""
        self._output.kept[name] = plain_value
