"""Running the analyses in ROIs. Those that share their files, as an atlas's do, share each cached step too."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.compute import even_shares, map_processes, workers_for
from mvpa_pairs.decoding.noise_normalisation import Normaliser, Residuals, noise_normaliser
from mvpa_pairs.design import PairDesign
from mvpa_pairs.io.images.writing import write_image, write_maps
from mvpa_pairs.io.results.archives import write_archive
from mvpa_pairs.io.writing import file_label, write_bytes
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from mvpa_pairs.space.base import Space
from mvpa_pairs.study.config.rois import section_of
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.study.reuse.steps import Inputs, Step, Steps, content_of, fingerprint
from mvpa_pairs.study.reuse.subject_folder import SubjectFolder
from mvpa_pairs.tables import FILES, NOTES, ResultTable, Rows, join_labelled

Result = TypeVar("Result")


class _Call(NamedTuple):
    inputs: tuple[Any, ...]
    compute: Callable[[RoiStep], None]


class _MapPart(NamedTuple):
    space: Space
    values: np.ndarray
    sidecar: dict[str, Any]


@dataclass(frozen=True)
class Roi:
    """One subject's data in one task and ROI."""

    task: str
    name: str
    patterns: Patterns
    residuals: Residuals | None
    design: PairDesign
    """The part of the study's design that this task shows."""
    space_label: str | None
    """The BIDS label of the space that the data are in."""
    folder: SubjectFolder
    resized: dict[int, Patterns] = field(default_factory=dict)
    """Its patterns at each further size that its `n_voxels` lists."""
    kept: dict[str, Any] = field(default_factory=dict)
    """What earlier steps have passed on."""
    calls: dict[str, _Call] = field(default_factory=dict)
    normalisers: dict[int, Normaliser] = field(default_factory=dict)
    remembered: dict[Any, Any] = field(default_factory=dict)

    @property
    def config(self) -> StudyConfig:
        return self.folder.config

    def is_among(self, names: Collection[str]) -> bool:
        """Whether this ROI is named, by its own name or by its atlas's."""
        return self.name in names or section_of(self.name, self.config.rois) in names

    def run(
        self,
        name: str,
        compute: Callable[Concatenate[RoiStep, Inputs], None],
        *inputs: Inputs.args,
        **named: Inputs.kwargs,
    ) -> None:
        """Have `compute(step, *inputs)` called once `in_roi` has returned, unless it has run on equal inputs before."""
        self.calls[name] = _Call((*inputs, named), lambda step: compute(step, *inputs, **named))


@dataclass
class _Gathered:
    """What one step made in some of the ROIs that are saved under one `name`."""

    name: str
    kept: dict[str, Any] = field(default_factory=dict)
    rows: dict[ResultTable, list[tuple[str, Rows]]] = field(default_factory=lambda: defaultdict(list))
    maps: dict[tuple[str, str], list[_MapPart]] = field(default_factory=lambda: defaultdict(list))
    members: dict[Path, list[tuple[str, bytes]]] = field(default_factory=lambda: defaultdict(list))
    """For each file, the names and contents that go into it if it is an archive."""


class RoiStep(Step):
    def __init__(self, output: Output, roi: Roi, gathered: _Gathered, n_jobs: int) -> None:
        super().__init__(output, n_jobs)
        self._roi, self._gathered = roi, gathered

    def normaliser(self, residuals: Residuals) -> Normaliser:
        """`noise_normaliser` of the ROI's residuals. It can take most of a minute, so the ROI's steps share it."""
        if id(residuals) not in self._roi.normalisers:
            self._roi.normalisers[id(residuals)] = noise_normaliser(residuals)
        return self._roi.normalisers[id(residuals)]

    def once(self, function: Callable[..., Result], *inputs: Hashable) -> Result:
        """`function(*inputs)`, which the ROI's steps share. It is kept for every parcel, so it must be small."""
        if (function, inputs) not in self._roi.remembered:
            self._roi.remembered[function, inputs] = function(*inputs)
        return self._roi.remembered[function, inputs]

    def spheres(self, radius_mm: float) -> Spheres:
        return self.once(Spheres, self._roi.patterns.space, radius_mm)

    def add(self, table: ResultTable, rows: Rows) -> None:
        self._gathered.rows[table].append((self._roi.name, rows))

    def save_map(self, values: ArrayLike, kind: str, name: str = "", **sidecar: Any) -> None:
        """Write `values[voxel]` or `values[voxel, map]` as an image in the subject's folder, listed in files.tsv.

        `name` tells several maps of one kind apart.
        """
        part = _MapPart(self._roi.patterns.space, np.asarray(values, np.float32), sidecar)
        self._gathered.maps[kind, name].append(part)

    def save_file(self, content: bytes, kind: str, extension: str) -> None:
        """Write a file that the group level finds by its kind. Those of an atlas's parcels go into one archive."""
        roi, is_alone = self._roi, self._gathered.name == self._roi.name
        suffix = kind.replace("_", "") + (extension if is_alone else ".zip")
        path = roi.folder.file(suffix, task=roi.task, desc=self._gathered.name)
        members = self._gathered.members[path]
        if is_alone:
            write_bytes(content, path)
        else:
            path /= f"{file_label(roi.name)}{extension}"
            members.append((path.name, content))
        self.add(FILES, [{"kind": kind, "path": path.relative_to(roi.folder.out).as_posix()}])


_Asked = Sequence[tuple[Roi, _Call]]


def analyse_rois(
    saved_as: str, rois: Sequence[Roi], analyses: Iterable[Callable[[Roi], None]], steps: Steps, n_jobs: int
) -> None:
    """Run each analysis in some ROIs of one task, whose files are named after `saved_as`."""
    hashed: dict[int, tuple[Any, Any]] = {}

    def key_of(data: Any) -> Any:
        """The voxels go into nearly every step and the design into every ROI, and each is hashed once."""
        if id(data) not in hashed:
            hashed[id(data)] = data, fingerprint(content_of(data))
        return hashed[id(data)][1]

    for in_roi in analyses:
        calls: dict[str, list[tuple[Roi, _Call]]] = defaultdict(list)
        for roi in rois:
            in_roi(roi)
            for name in list(roi.calls):
                calls[name].append((roi, roi.calls.pop(name)))
        for name, asked in calls.items():
            keys = [[roi.name, roi.space_label, *map(key_of, call.inputs)] for roi, call in asked]
            where = {"task": rois[0].task, "roi": saved_as}
            done = steps.run(name, where, keys, partial(_compute_and_save, saved_as, asked, n_jobs))
            for roi, _ in asked:
                roi.kept.update(done.kept[roi.name])


def _compute_and_save(saved_as: str, asked: _Asked, n_jobs: int, output: Output) -> None:
    # Many ROIs are each too small for threads, so they are shared out among processes.
    n_workers = workers_for(len(asked), n_jobs)
    shares = list(
        map_processes(partial(_compute, saved_as, n_jobs // n_workers), even_shares(asked, n_workers), n_workers)
    )
    for file, members in _merged(share.members for share in shares).items():
        if members:
            write_archive(members, file)
        output.files.append(file)
    output.kept = {roi: kept for share in shares for roi, kept in share.kept.items()}
    for table, parts in _merged(share.rows for share in shares).items():
        output.add(table, join_labelled(({"roi": name}, rows) for name, rows in parts))
    roi = asked[0][0]
    for (kind, name), parts in _merged(share.maps for share in shares).items():
        # Where ROIs overlap, the map has the first one's values.
        _, order = np.unique(np.concatenate([part.space.places for part in parts]), return_index=True)
        values = np.concatenate([part.values for part in parts])[order]
        space, sidecar = parts[0].space.union(part.space for part in parts[1:]), parts[0].sidecar
        suffix = f"{kind.replace('_', '')}.nii.gz"
        path = roi.folder.file(suffix, task=roi.task, space=roi.space_label, label=name, desc=saved_as)
        names = [", ".join(volume) for volume in sidecar.get("Volumes", ())]
        files = (
            write_maps(space, list(values.T), path, names)
            if values.ndim > 1
            else write_image(space.to_image(values), path)
        )
        output.list_image(files, roi.folder.out, sidecar, kind=kind, name=name, roi=saved_as)


def _compute(saved_as: str, n_jobs: int, asked: _Asked) -> _Gathered:
    gathered = _Gathered(saved_as)
    for roi, call in asked:
        call.compute(RoiStep(own := Output(), roi, gathered, n_jobs))
        if len(asked) > 1:  # Those of all together would not fit in memory.
            roi.normalisers.clear()
        gathered.kept[roi.name] = own.kept
        if NOTES.name in own.tables:
            gathered.rows[NOTES].append((roi.name, own.tables[NOTES.name]))
    return gathered


def _merged(shares: Iterable[dict[Any, list[Any]]]) -> dict[Any, list[Any]]:
    merged: dict[Any, list[Any]] = defaultdict(list)
    for share in shares:
        for key, items in share.items():
            merged[key] += items
    return merged
