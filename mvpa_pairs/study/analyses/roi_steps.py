"""Running the analyses in all parcels of an atlas, with one cached step, map or file where each would have its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mvpa_pairs.compute import even_shares, map_processes
from mvpa_pairs.io.results.archives import write_archive
from mvpa_pairs.io.writing import file_label
from mvpa_pairs.space.base import Space
from mvpa_pairs.study.analyses.contract import Analysis, Roi, RoiStep
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.study.reuse.steps import Steps
from mvpa_pairs.tables import FILES, join_labelled

_PARCELS_WORTH_A_WORKER = 50


class _Call(NamedTuple):
    key: Any
    compute: Callable[[RoiStep], None]


class _MapPart(NamedTuple):
    space: Space
    values: np.ndarray
    sidecar: dict[str, Any]


@dataclass(frozen=True)
class Parcel(Roi):
    """An ROI of an atlas. Its steps wait until the analysis has asked for those of all parcels."""

    waiting: dict[str, _Call] = field(default_factory=dict)

    def _submit(self, name: str, key: Any, compute: Callable[[RoiStep], None]) -> None:
        self.waiting[name] = _Call(key, compute)


_Asked = Sequence[tuple[Parcel, _Call]]


def analyse_parcels(atlas: str, parcels: Sequence[Parcel], analyses: Iterable[Analysis]) -> None:
    """Run each analysis in the parcels of one atlas in one task. Their maps are saved under the atlas's name."""
    for analysis in analyses:
        calls: dict[str, list[tuple[Parcel, _Call]]] = defaultdict(list)
        for parcel in parcels:
            analysis.in_roi(parcel)
            for name in list(parcel.waiting):
                calls[name].append((parcel, parcel.waiting.pop(name)))
        for name, asked in calls.items():
            keys = [[parcel.name, call.key] for parcel, call in asked]
            where = {"task": parcels[0].task}
            done = parcels[0].steps.run(f"{name} in {atlas},", where, keys, partial(_compute_all, atlas, asked))
            for parcel, _ in asked:
                parcel.kept.update(done.kept[parcel.name])


@dataclass
class _Gathered:
    """What some parcels' steps made, to be saved for the whole atlas."""

    atlas: str
    scratch: Path
    kept: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, list[tuple[dict[str, str], pd.DataFrame]]] = field(default_factory=lambda: defaultdict(list))
    maps: dict[tuple[str, str], list[_MapPart]] = field(default_factory=lambda: defaultdict(list))
    archives: dict[Path, list[Path]] = field(default_factory=lambda: defaultdict(list))


class _ParcelStep(RoiStep):
    def __init__(self, output: Output, parcel: Parcel, gathered: _Gathered) -> None:
        super().__init__(output, parcel)
        self._gathered = gathered

    def save_map(self, values: ArrayLike, kind: str, name: str = "", **sidecar: Any) -> None:
        part = _MapPart(self._roi.patterns.space, np.asarray(values, np.float32), sidecar)
        self._gathered.maps[kind, name].append(part)

    def new_file(self, kind: str, extension: str) -> Path:
        roi, gathered = self._roi, self._gathered
        archive = roi.folder.file(f"{kind.replace('_', '')}.zip", task=roi.task, desc=gathered.atlas)
        file = gathered.scratch / archive.stem / f"{file_label(roi.name)}{extension}"
        file.parent.mkdir(exist_ok=True)
        gathered.archives[archive].append(file)
        self.add(FILES, [{"kind": kind, "path": (archive / file.name).relative_to(self._out).as_posix()}])
        return file


def _compute_all(atlas: str, asked: _Asked, output: Output) -> None:
    with TemporaryDirectory() as scratch:
        shares = list(_compute_shares(partial(_compute, atlas, Path(scratch)), asked))
        for archive, files in _merged(share.archives for share in shares).items():
            write_archive(files, archive)
            output.files.append(archive)
    output.kept = {parcel: kept for share in shares for parcel, kept in share.kept.items()}
    output.tables = {table: join_labelled(parts) for table, parts in _merged(share.rows for share in shares).items()}
    for (kind, name), (first, *others) in _merged(share.maps for share in shares).items():
        order = np.argsort(np.concatenate([part.space.places for part in (first, *others)]))
        values = np.concatenate([part.values for part in (first, *others)])[order]
        image = first.space.union(part.space for part in others).to_image(values)
        RoiStep(output, asked[0][0]).save_image(image, kind, name, atlas, first.sidecar)


def _compute_shares(compute: Callable[[_Asked], _Gathered], asked: _Asked) -> Iterable[_Gathered]:
    """Parcels are too small for threads, so many of them are shared out among processes."""
    n_workers = min(asked[0][0].n_jobs, len(asked) // _PARCELS_WORTH_A_WORKER)
    if n_workers < 2:
        return [compute(asked)]
    # A step never uses the subject's cache, which stays in this process.
    sent = [(replace(parcel, steps=cast(Steps, None), n_jobs=1), call) for parcel, call in asked]
    return map_processes(compute, even_shares(sent, n_workers), n_workers)


def _compute(atlas: str, scratch: Path, asked: _Asked) -> _Gathered:
    gathered = _Gathered(atlas, scratch)
    for parcel, call in asked:
        call.compute(_ParcelStep(own := Output(), parcel, gathered))
        # Those of all parcels together would not fit in memory.
        parcel.normalisers.clear()
        gathered.kept[parcel.name] = own.kept
        for table, part in own.tables.items():
            gathered.rows[table].append(({"roi": parcel.name}, part))
    return gathered


def _merged(shares: Iterable[dict[Any, list[Any]]]) -> dict[Any, list[Any]]:
    merged: dict[Any, list[Any]] = defaultdict(list)
    for share in shares:
        for key, items in share.items():
            merged[key] += items
    return merged
