"""Tables of voxel values: long, or with a column for each condition."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError, in_file
from mvpa_pairs.io.betas.export_faults import refuse_copied_runs, refuse_empty_patterns
from mvpa_pairs.io.betas.merging import shares_of_mean
from mvpa_pairs.io.betas.statistics import are_statistics, statistic_in_column
from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.io.tabular.labelled_table import Columns, LabelledTable
from mvpa_pairs.limits import MAX_CONDITIONS, refuse_over
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.screening.run_screening import without_spoilt
from mvpa_pairs.screening.unlike_runs import refuse_failed_masks

ONLY_ROI = "all"
"""The name of the ROI in a table that has no ROI column."""

_FRACTION = re.compile(r"[-+−]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_DECIMAL = re.compile(r"[-+−]?\d*[.,]\d+")
_INTEGER = re.compile(r"[-+−]?\d+([.,]0*)?")
_MOST_CELLS_PER_VALUE = 50


@dataclass(frozen=True)
class VoxelValues:
    """One subject's and task's values. NaN is a value that the table does not have."""

    runs: list[RunName]
    conditions: list[str]
    rois: dict[str, np.ndarray]
    """values[run, condition, voxel] of each ROI."""
    voxels: dict[str, pd.Index]
    """The labels of each ROI's voxels."""
    n_trials: np.ndarray
    """[run, condition]: how many trials each value is the mean of. 1 if the table does not say."""
    blank_runs: list[RunName] = field(default_factory=list)
    """Runs that have rows, but no value in any."""

    @property
    def shown(self) -> np.ndarray:
        """bool[run, condition]"""
        return np.any([~np.isnan(values).all(axis=2) for values in self.rois.values()], axis=0)

    def select(self, runs: list[RunName], conditions: list[str]) -> "VoxelValues":
        places = np.ix_([self.runs.index(run) for run in runs], [self.conditions.index(name) for name in conditions])
        rois = {roi: values[places] for roi, values in self.rois.items()}
        return VoxelValues(runs, conditions, rois, self.voxels, self.n_trials[places])

    def patterns(self, path: Path, new_names: Mapping[str, str] | None = None) -> dict[str, Patterns]:
        """Of the voxels that have every value. Conditions that get the same new name are averaged."""
        names = np.array([(new_names or {}).get(name, name) for name in self.conditions], dtype=object)
        conditions, shown = sorted(set(names)), self.shown
        shares = np.array([shares_of_mean(names, of_run) for of_run in self.n_trials * shown])
        weights = (names == np.array(conditions, dtype=object)[:, None]) * shares[:, None, :]
        weights[~weights.any(axis=2)] = np.nan
        everywhere = np.concatenate(list(self.rois.values()), axis=2)
        by_run = [_has_data(everywhere[[run]], shown[[run]]) for run in range(len(self.runs))]
        everywhere = everywhere[:, :, ~np.isnan(everywhere[shown]).any(axis=0)]
        for refuse in (refuse_empty_patterns, refuse_copied_runs):
            refuse(everywhere, [run.label for run in self.runs], self.conditions, path)
        if np.all(by_run, axis=0).any():
            with in_file(path):
                refuse_failed_masks(by_run, [run.label for run in self.runs])
        complete = {roi: values[:, :, _has_data(values, shown)] for roi, values in self.rois.items()}
        if not any(values.size for values in complete.values()):
            raise self._no_complete_voxel(path)
        return {roi: Patterns(weights @ np.nan_to_num(each), conditions) for roi, each in complete.items() if each.size}

    def _no_complete_voxel(self, path: Path) -> InputError:
        """One mistyped name is enough: it makes a condition or a run that all other voxels lack."""
        counts = np.sum([(~np.isnan(values)).sum(axis=2) for values in self.rois.values()], axis=0)
        cause = "No voxel has a value in every run and condition."
        for run, condition in np.argwhere((counts > 0) & (2 * counts < counts.max(initial=0)))[:1]:
            cause += (
                f" In {self.runs[run].label}, {self.conditions[condition]!r} has a value for {counts[run, condition]}"
                f" of {counts.max()} voxels."
            )
        fix = "Spell each run and condition one way, and give a voxel the same label in all of its rows."
        return InputError(cause, path=path, fix=fix)


def stack_runs(parts: Sequence[VoxelValues]) -> VoxelValues:
    """The runs of all `parts` together, with their voxels matched by label."""
    runs = sorted({run for part in parts for run in part.runs})
    conditions = sorted({name for part in parts for name in part.conditions})
    voxels = {
        roi: pd.Index(sorted({label for part in parts for label in part.voxels.get(roi, [])}))
        for roi in sorted({roi for part in parts for roi in part.rois})
    }
    n_trials = np.zeros((len(runs), len(conditions)), int)
    rois = {roi: np.full((*n_trials.shape, len(labels)), np.nan) for roi, labels in voxels.items()}
    for part in parts:
        places = [*map(runs.index, part.runs)], [*map(conditions.index, part.conditions)]
        n_trials[np.ix_(*places)] = part.n_trials
        for roi, values in part.rois.items():
            rois[roi][np.ix_(*places, voxels[roi].get_indexer(part.voxels[roi]))] = values
    return VoxelValues(runs, conditions, rois, voxels, n_trials, [run for part in parts for run in part.blank_runs])


def _has_data(values: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """bool[voxel]. Outside its mask, a program writes NaN, or 0 for all of a run's conditions."""
    blank_runs = ((values == 0) | ~shown[:, :, None]).all(axis=1) & (shown.sum(axis=1) > 1)[:, None]
    return ~np.isnan(values[shown]).any(axis=0) & ~blank_runs.any(axis=0)


def load_voxel_table(
    path: str | os.PathLike[str],
    subject: str | None = None,
    task: str | None = None,
    columns: Columns | None = None,
    screen: bool = True,
    statistics: bool = False,
) -> dict[str, Patterns]:
    """Read one subject's patterns in each ROI from a CSV, TSV or xlsx file.

    Parameters
    ----------
    path : path
        A long table, or one with a column for each condition. A table with no runs gives one run. If a long table has a
        column trial, the trials of each run and condition are averaged.
    subject, task : str, optional
        Needed where the table has several.
    columns : dict, optional
        The columns whose names are not the usual ones, as in {"subject": "participant", "ignore": ["age"]}.
    screen : bool
        Whether to leave out, with a warning, wild voxels and runs that are plainly unlike the others.
    statistics : bool
        Whether to accept columns that are named as t or z values. These can be decoded, but give a wrong rule.

    Returns
    -------
    dict of str to Patterns
        By ROI. Voxels that lack a value, or are 0 throughout a run, are dropped.

    Examples
    --------
    >>> mp.load_voxel_table("voxels.csv", subject="01")["FFA"]  # doctest: +SKIP
    """
    table = VoxelTable(Path(path), columns)
    values = table.values(table.only_rows(subject, task))
    are_statistics(table.statistics(values.conditions), statistics, "pass statistics=True")
    rois = values.patterns(table.path)
    return dict(zip(rois, without_spoilt(list(rois.values())), strict=True)) if screen else rois


class VoxelTable(LabelledTable):
    """`conditions` are names that are known to be conditions, as the config's are."""

    def __init__(self, path: Path, named: Columns | None, conditions: Collection[str] = ()) -> None:
        super().__init__(path, ["roi", "hemisphere", "voxel", "condition", "trial", "value"], named, conditions)
        self.columns["roi"] += self.columns.pop("hemisphere")
        # Coordinates name the voxels where no index does. Beside an index they are not conditions.
        coordinates = self._coordinates(conditions)
        self.columns["voxel"] = self.columns["voxel"] or coordinates[:3]
        self.columns["ignore"] = [*self.columns.get("ignore", []), *coordinates]
        self._is_long = bool(self.columns["condition"] or self.columns["value"])
        if self._is_long:
            self.require("condition")
            value_columns = {"": self.require("value")[0]}
        else:
            self.columns["trial"] = []
            value_columns = self._condition_columns(conditions)
        # Only a voxel's label, never the order of the rows, says that two rows are of the same voxel.
        if self._is_long or self.columns["run"] or self.columns["session"]:
            self.require("voxel")
        if not (self._is_long and self.columns["subject"]):
            self._refuse_unknown_groups(value_columns.values())
        self._names = list(value_columns)
        self._values = np.column_stack([self.table.numbers(name, True) for name in value_columns.values()])

    def statistics(self, conditions: Collection[str]) -> list[tuple[Path, str | None]]:
        """For each column with these conditions' values, the file and what shows that it holds a statistic."""
        columns = self.columns["value"] if self._is_long else conditions
        return [(self.path, statistic_in_column(name, not self._is_long)) for name in columns]

    def values(self, rows: np.ndarray) -> VoxelValues:
        runs, run = self.runs(rows)
        if self._is_long:
            codes, names = pd.factorize(self.labels("condition")[rows], sort=True)
            condition, conditions = codes[:, None], list(names)
            refuse_over(MAX_CONDITIONS, len(conditions), "conditions", path=self.path)
        else:
            condition, conditions = np.tile(np.arange(len(self._names)), (len(rows), 1)), self._names
        roi, rois = pd.factorize(self.labels("roi")[rows], sort=True)
        shape = len(runs), len(conditions)
        found = VoxelValues(runs, conditions, {}, {}, np.ones(shape, int))
        if self.columns["trial"]:
            trials = pd.Series(self.labels("trial")[rows]).mask(np.isnan(self._values[rows, 0]))
            counts = trials.groupby(np.ravel_multi_index((run, condition[:, 0]), shape)).nunique()
            found.n_trials.flat[counts.index.to_numpy()] = counts.to_numpy()
        for place, name in enumerate(rois):
            ours, name = roi == place, name or ONLY_ROI
            found.rois[name], found.voxels[name] = self._array(rows[ours], run[ours], condition[ours], shape)
        shown = found.shown
        if not shown.any():
            raise InputError(f"The rows from line {self.table.lines[rows[0]]} have no values.", path=self.path)
        filled = found.select(
            [runs[place] for place in np.flatnonzero(shown.any(axis=1))],
            [conditions[place] for place in np.flatnonzero(shown.any(axis=0))],
        )
        return replace(filled, blank_runs=[run for run in runs if run not in filled.runs])

    def _array(
        self, rows: np.ndarray, run: np.ndarray, condition: np.ndarray, shape: tuple[int, int]
    ) -> tuple[np.ndarray, pd.Index]:
        """[run, condition, voxel] from the rows of one ROI, and the voxels' labels."""
        voxel, labels = pd.factorize(self.labels("voxel")[rows] if self.columns["voxel"] else rows, sort=True)
        full_shape = (*shape, voxel.max() + 1)
        cell = np.ravel_multi_index((run, condition[:, 0], voxel), full_shape)
        trial = pd.factorize(self.labels("trial")[rows])[0] if self.columns["trial"] else 0
        if lines := self.repeated(rows, cell + trial * np.prod(full_shape)):
            cause = f"{lines} have the same subject, task, ROI, run, condition and voxel."
            fix = "Name the column that tells them apart in [input.columns]. To average trials, add a column trial."
            raise InputError(cause, path=self.path, fix=fix)
        if np.prod(full_shape) > _MOST_CELLS_PER_VALUE * condition.size + 1_000_000:
            cause = f"The labels in {', '.join(self.columns['voxel'])} do not recur in the runs and conditions."
            raise InputError(cause, path=self.path, fix="Give a voxel the same label in all of its rows.")
        values = np.full(full_shape, np.nan)
        if self.columns["trial"]:
            means = pd.Series(self._values[rows, 0]).groupby(cell).mean()
            values.flat[means.index.to_numpy()] = means.to_numpy()
        else:
            values[run[:, None], condition, voxel[:, None]] = self._values[rows]
        return values, pd.Index(labels)

    def _coordinates(self, conditions: Collection[str]) -> list[str]:
        """The columns of each whole set of three axes."""
        sets = ([name for axis in axes if (name := self.table.find(axis))] for axes in ("xyz", "ijk"))
        return [name for found in sets if len(found) == 3 and not set(found) & set(conditions) for name in found]

    def _condition_columns(self, known: Collection[str]) -> dict[str, str]:
        """Each condition's column: those that are known, and any other that holds measurements."""
        spare = self._spare_columns()
        refuse_over(
            MAX_CONDITIONS, len(spare), "conditions", path=self.path, fix="Give each voxel a row, not a column."
        )
        named = {column: name for name in sorted(known) if (column := self.table.find(name))}
        named |= {name: name for name in known if name in spare}
        columns = [name for name in spare if name in named or self._holds_measurements(name)]
        columns = columns or [name for name in spare if self._mostly(name, _INTEGER)]
        if not columns:
            fix = "Give each condition a column of numbers, or have the columns condition and value."
            raise InputError(f"No column holds values: {', '.join(self.table.columns):.300}", path=self.path, fix=fix)
        return dict(sorted((named.get(column, column), column) for column in columns))

    def _holds_measurements(self, name: str) -> bool:
        """Labels may be written 1.0 too, but they repeat, or count the rows."""
        if self._mostly(name, _FRACTION):
            return True
        cells = self.table.text(name)
        return self._mostly(name, _DECIMAL) and len(set(cells)) > len(cells) / 2 and not self._counts_rows(name)

    def _counts_rows(self, name: str) -> bool:
        cells = self.table.text(name)
        return all(map(_INTEGER.fullmatch, cells)) and bool((np.diff(self.table.numbers(name)) > 0).all())

    def _mostly(self, name: str, pattern: re.Pattern[str]) -> bool:
        cells = self.table.first_distinct(name, 200) - {""}
        return sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells) / 2

    def _spare_columns(self) -> list[str]:
        taken = {name for names in self.columns.values() for name in names}
        return [name for name in self.table.columns if name not in taken]

    def _refuse_unknown_groups(self, value_columns: Collection[str]) -> None:
        """A column that splits an ROI's rows may be the subject or the run, whose rows must not pass for voxels."""
        for name in (name for name in self._spare_columns() if name not in value_columns):
            groups = [self.labels(role) for role in ("subject", "task", "session", "run", "roi", "condition", "trial")]
            cells = pd.Series(self.table.text(name))
            if cells.groupby(groups).nunique().max() > 1 and not self._counts_rows(name):
                raise InputError(
                    f"It is not clear what column {name!r} means.",
                    path=self.path,
                    fix=f'Under [input.columns], give it a role, as in run = "{name}", or write ignore = ["{name}"]. '
                    "If it is a condition, name it in [singles] or [pairs].",
                )
