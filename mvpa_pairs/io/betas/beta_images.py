"""Betas that are stored as images, and the table that lists them."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError, Problems, in_file
from mvpa_pairs.glm.delays import orders_are_related
from mvpa_pairs.io.betas.export_faults import refuse_copied_runs
from mvpa_pairs.io.betas.merging import shares_of_mean
from mvpa_pairs.io.betas.origins import common_placement
from mvpa_pairs.io.betas.statistics import are_statistics, statistic_in_image
from mvpa_pairs.io.betas.surface_betas import hemisphere_of_beta, open_cifti_beta, open_hemispheres
from mvpa_pairs.io.images.placement import Placement
from mvpa_pairs.io.images.reading import n_volumes, open_image, stream_volumes
from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.io.surfaces.files import is_cifti, is_surface_file
from mvpa_pairs.io.tabular.labelled_table import Columns, LabelledTable
from mvpa_pairs.limits import MAX_CONDITIONS, refuse_over
from mvpa_pairs.patterns import Patterns, Scan
from mvpa_pairs.screening.run_screening import without_spoilt
from mvpa_pairs.screening.unlike_runs import refuse_failed_masks
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.space.images import grid_of


@dataclass(frozen=True)
class BetaImage:
    run: RunName
    condition: str
    path: Path
    volume: int | None = None
    """Counted from 0, in a 4D image."""
    hemisphere: str | None = None
    """For a file that holds half of a beta."""
    weight: float = 1
    """What brings it to the unit of the others."""
    is_modulator: bool = False
    """It adds to its condition's beta, and is not one more to average."""
    is_usable: bool = True
    remark: str = ""
    """Why it is not usable, or how it was corrected."""
    onsets_s: tuple[float, ...] = ()
    duration_s: float = 0
    """Those of its events and their mean length, if the model says."""


def load_beta_images(
    table: str | os.PathLike[str],
    subject: str | None = None,
    task: str | None = None,
    columns: Columns | None = None,
    screen: bool = True,
    statistics: bool = False,
) -> Patterns:
    """Read one subject's betas from a table of subject, run, condition and path.

    Parameters
    ----------
    table : path
        Its paths start from its folder. They name NIfTI, MGH, AFNI or CIFTI images, or a GIFTI or MGH file for each
        hemisphere. With a column trial, the trials of each run and condition are averaged.
    subject, task : str, optional
        Needed if the table has several.
    columns : dict, optional
        The columns whose names are not the usual ones, as in {"subject": "participant"}.
    screen : bool
        Whether to leave out, with a warning, wild voxels and runs that are plainly unlike the others.
    statistics : bool
        Whether to accept files that say that they hold t or z values. These can be decoded, but give a wrong rule.

    Returns
    -------
    Patterns
        In the voxels or vertices that have a value in every image.

    Examples
    --------
    >>> mp.load_beta_images("betas.tsv", subject="01").conditions  # doctest: +SKIP
    ['body', 'face', 'person']
    """
    listing = read_image_table(Path(table), columns)
    images = OpenedBetas(listed_images(listing, listing.only_rows(subject, task)))
    common_placement(images.placements)
    are_statistics(images.statistics, statistics, "pass statistics=True")
    patterns = images.read()[0]
    return without_spoilt([patterns])[0] if screen else patterns


def read_image_table(path: Path, columns: Columns | None) -> LabelledTable:
    listing = LabelledTable(path, ["condition", "trial", "hemisphere", "path"], columns)
    for role in ("condition", "path"):
        listing.require(role)
    return listing


def listed_images(listing: LabelledTable, rows: np.ndarray, dataset: Path | None = None) -> list[BetaImage]:
    """The images of these rows. A relative path starts from the table's folder, or else from the dataset."""
    runs, run_of_row = listing.runs(rows)
    conditions, volumes = listing.labels("condition")[rows], _volumes(listing, rows)
    folders = [listing.path.parent, *([dataset] if dataset else [])]
    paths = [_locate(name.replace("\\", "/"), folders) for name in listing.labels("path")[rows]]
    if lines := listing.repeated(rows, [(os.path.normpath(p), v or 0) for p, v in zip(paths, volumes, strict=True)]):
        fix = "List each once. For 4D images, add a column volume_from_0 or volume_from_1."
        raise InputError(f"{lines} name the same image.", path=listing.path, fix=fix)
    cells = list(zip(run_of_row, conditions, listing.labels("trial")[rows], strict=True))
    sides = _hemispheres(listing, rows, paths, cells)
    if lines := listing.repeated(rows, list(zip(cells, sides, strict=True))):
        fix = "Name the column that tells them apart in [input.columns]. To average single trials, add a column trial."
        raise InputError(f"{lines} have the same subject, task, run and condition.", path=listing.path, fix=fix)
    return list(map(BetaImage, [runs[run] for run in run_of_row], conditions, paths, volumes, sides))


class OpenedBetas:
    """One subject's beta images, whose headers were read and found to share one `grid`."""

    def __init__(self, betas: Sequence[BetaImage]) -> None:
        refuse_over(MAX_CONDITIONS, len({beta.condition for beta in betas}), "conditions", path=betas[0].path.parent)
        self._betas = betas
        sides = {beta.path: beta.hemisphere for beta in betas if beta.hemisphere}
        self._images: dict[Path, Image] = {**open_hemispheres(sides)}
        self._cifti_grids: dict[bytes, Image] = {}
        problems = Problems()
        for beta in betas:
            with problems.collect():
                self._open(beta)
        problems.raise_if_any()

    @property
    def grid(self) -> Space:
        return grid_of(next(iter(self._images.values())))

    @property
    def placements(self) -> list[Placement]:
        return [Placement.of(path, image) for path, image in self._images.items()]

    @property
    def statistics(self) -> list[tuple[Path, str | None]]:
        """Each beta's file, with what shows that it is a statistic instead."""
        return [(b.path, statistic_in_image(b.path, self._images[b.path], b.volume or 0)) for b in self._betas]

    def read(self, baseline: Collection[str] = ()) -> tuple[Patterns, int]:
        """The patterns, and the number of voxels that were dropped because only some runs have them."""
        betas = self._betas
        conditions = sorted({beta.condition for beta in betas})
        by_run = defaultdict(list)
        for beta in sorted(betas, key=lambda beta: (beta.path, beta.volume or 0)):
            by_run[beta.run].append(beta)
        with closing(_VolumeReader(self._images)) as reader:
            runs = [_read_run(by_run[run], reader, self.grid.shape) for run in sorted(by_run)]
        masks = [valid for valid, _, _ in runs]
        mask = np.all(masks, axis=0)
        if not mask.any():
            cause = "No voxel has a value in every beta image."
            raise InputError(cause, path=betas[0].path.parent, fix="Look for an image that is empty, and leave it out.")
        with in_file(betas[0].path.parent):
            refuse_failed_masks(masks, [run.label for run in sorted(by_run)])
        # Memory is taken only as it is filled, so the betas are never held twice.
        values = np.empty((len(runs), len(conditions), mask.sum()), dtype=np.float32)
        for of_run in values:
            valid, shown, means = runs.pop(0)
            of_run[:] = np.nan
            keep = mask[valid]
            for condition, mean in zip(shown, means, strict=True):
                of_run[conditions.index(condition)] = mean[keep]
        refuse_copied_runs(values, [run.label for run in sorted(by_run)], conditions, betas[0].path.parent)
        n_dropped = int(np.any(masks, axis=0).sum() - mask.sum())
        return Patterns(values, conditions, self.grid.where(mask), self._scan(baseline)), n_dropped

    def _scan(self, baseline: Collection[str]) -> Scan:
        """As in BOLD, the baseline has no events."""
        timed = [beta for beta in self._betas if not beta.is_modulator and beta.condition not in baseline]
        rows = [(onset, beta.run.label, beta.condition, beta.duration_s) for beta in timed for onset in beta.onsets_s]
        events = pd.DataFrame(sorted(rows), columns=["onset", "run", "condition", "duration"])
        return Scan(
            durations=events.groupby("condition").duration.mean().to_dict(),
            orders_are_related=orders_are_related([list(order) for _, order in events.groupby("run").condition]),
        )

    def _open(self, beta: BetaImage) -> None:
        if beta.path not in self._images:
            opener = partial(open_cifti_beta, known=self._cifti_grids) if is_cifti(beta.path) else open_image
            self._images[beta.path] = opener(beta.path)
        _check_volume(beta, self._images[beta.path])
        if not self.grid.same_grid(grid := grid_of(self._images[beta.path])):
            cause = f"It is on another grid than {next(iter(self._images))}: {grid.compare_grid(self.grid)}"
            raise InputError(cause, path=beta.path, fix="Bring all of a subject's betas into one space.")


class _VolumeReader:
    """Reads on from where it stopped. A compressed 4D image would otherwise be inflated once for each volume."""

    def __init__(self, images: Mapping[Path, Image]) -> None:
        self._images = images
        self._path, self._next = Path(), 0
        self._volumes: Iterator[np.ndarray] = iter(())

    def read(self, path: Path, volume: int) -> np.ndarray:
        """The next call may overwrite it."""
        if path != self._path or volume < self._next - 1:
            self.close()
            self._path, self._next, self._volumes = path, 0, stream_volumes(self._images[path])
        while self._next <= volume:
            self._last, self._next = next(self._volumes), self._next + 1
        return self._last

    def close(self) -> None:
        """Damage may show only at a file's end."""
        deque(self._volumes, maxlen=0)


def _read_run(
    betas: list[BetaImage], reader: _VolumeReader, shape: tuple[int, ...]
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """bool[x, y, z] of the voxels that the run has, its conditions, and their means[condition, voxel]."""
    # Most of an image is outside the brain, so totals are kept only for the places that some beta has a value in.
    shown = list(dict.fromkeys(beta.condition for beta in betas))
    totals, places = np.zeros((len(shown), 0), np.float32), np.empty(0, np.intp)
    is_listed, is_finite = np.zeros(math.prod(shape), bool), np.ones(math.prod(shape), bool)
    # Each hemisphere has a mean of its own.
    names = [f"{beta.hemisphere} {beta.condition}" for beta in betas]
    shares = shares_of_mean(names, [len(beta.onsets_s) or 1 for beta in betas], [beta.is_modulator for beta in betas])
    for beta, share in zip(betas, shares, strict=True):
        volume = reader.read(beta.path, beta.volume or 0).ravel(order="F")
        has_value = np.abs(volume) > 0
        if not (beta.is_modulator or has_value.any()):
            fix = "Remove its row: the run did not show this condition."
            raise InputError(f"The beta of {beta.condition!r} is empty in every voxel.", path=beta.path, fix=fix)
        places = np.append(places, np.flatnonzero(has_value & ~is_listed))
        is_listed |= has_value
        is_finite &= np.isfinite(volume)
        if (room := totals.shape[1]) < len(places):
            totals = np.pad(totals, [(0, 0), (0, len(places) - room + room // 20)])
        totals[shown.index(beta.condition), : len(places)] += np.float32(share * beta.weight) * volume.take(places)
    # Outside the brain, SPM writes NaN. FSL, AFNI and nilearn write 0.
    usable = np.flatnonzero(totals.any(axis=0) & np.isfinite(totals).all(axis=0))
    numbers = np.full(math.prod(shape), -1)
    numbers[places[usable]] = usable
    numbers = np.where(is_finite, numbers, -1).reshape(shape, order="F")
    order = numbers[valid := numbers >= 0]
    for total in totals:
        total[: len(order)] = total[order]
    return valid, shown, totals[:, : len(order)]


def _check_volume(beta: BetaImage, image: Image) -> None:
    if beta.volume is None and n_volumes(image) > 1:
        fix = "Say which is the beta, in a column volume_from_0 or volume_from_1 of the table."
        raise InputError(f"It has {n_volumes(image)} volumes.", path=beta.path, fix=fix)
    if (beta.volume or 0) >= n_volumes(image):
        cause = f"The table asks for a volume past its last one. It has {n_volumes(image)}."
        raise InputError(cause, path=beta.path, fix="Check whether the table counts volumes from 0 or from 1.")


def _hemispheres(listing: LabelledTable, rows: np.ndarray, paths: list[Path], cells: list[Any]) -> list[str | None]:
    """The side of each row whose file holds one hemisphere. If any beta has both sides, then each must."""
    side_of = cache(hemisphere_of_beta)
    on_a_surface = any(map(is_surface_file, paths[:1]))
    if not on_a_surface and len({path.suffix for path in paths}) == 1:
        # Their headers need not be read twice. One that is not a volume is refused for its grid.
        return [None] * len(paths)
    stated = listing.labels("hemisphere")[rows] if on_a_surface else [""] * len(rows)
    sides = [side_of(path, word) for path, word in zip(paths, stated, strict=True)]
    if len(set(sides)) > 1 and None in sides:
        cause = "Some of the files hold one hemisphere's surface, and this one does not."
        raise InputError(cause, path=paths[sides.index(None)], fix="List betas of one kind.")
    listed = set(zip(cells, sides, strict=True))
    for path, cell in zip(paths, cells, strict=True) if len(set(sides)) > 1 else ():
        if lacking := [side for side in ("left", "right") if (cell, side) not in listed]:
            cause = f"The table has no row for the {lacking[0]} hemisphere of this beta."
            raise InputError(cause, path=path, fix="List each beta in both hemispheres, or all of them in one.")
    return sides


def _volumes(listing: LabelledTable, rows: np.ndarray) -> list[int | None]:
    """AFNI, FSL and Python count from 0 and MATLAB from 1, so the column's name has to say which."""
    table = listing.table
    if table.find("volume"):
        fix = "Call it volume_from_0 or volume_from_1."
        raise InputError("Column 'volume' could count from 0 or from 1.", path=table.path, fix=fix)
    for first in (0, 1):
        if name := table.find(f"volume_from_{first}"):
            volumes = table.numbers(name, allow_missing=True) - first
            table.refuse((volumes < 0) | (volumes % 1 > 0), name, "which is no volume's number", "Correct it.")
            return [None if np.isnan(volume) else int(volume) for volume in volumes[rows]]
    return [None] * len(rows)


def _locate(name: str, folders: list[Path]) -> Path:
    return next((folder / name for folder in folders if os.path.lexists(folder / name)), folders[0] / name)
