"""Confounds tables from three generations of fMRIPrep."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError, did_you_mean
from mvpa_pairs.io.tabular.cells import Table, column_key
from mvpa_pairs.io.tabular.reader import read_table

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")

# The other names of the first generation (RotX, FramewiseDisplacement) differ only in case and underscores.
_OLD_NAMES = {"trans_x": "X", "trans_y": "Y", "trans_z": "Z"}
_USUAL_COLUMNS = (*MOTION, *_OLD_NAMES.values(), "framewise_displacement")
# fMRIPrep writes as many of these as a run needs, which may be none.
_OPTIONAL_COLUMNS = ("non_steady_state_outlier00", "motion_outlier00", "cosine00", "aroma_motion_01")
_HEAD_RADIUS_MM = 50
_CHOOSE = 'Choose other columns with [glm] confounds, or set it to "none".'


@dataclass(frozen=True)
class Confounds:
    """What a run's confounds table says."""

    regressors: pd.DataFrame
    """[volume, column]"""
    censored: np.ndarray
    """bool[volume]: marked in a column that censors."""
    displacement_mm: np.ndarray | None
    """[volume]: framewise displacement, NaN where it is not known. None if the table says nothing about motion."""
    unsteady: np.ndarray | None = None
    """bool[volume]: not yet in steady state."""
    unmatched: tuple[str, ...] = ()
    """The wildcards to censor by that match no column, and none that fMRIPrep writes only when needed."""

    @property
    def mean_and_max_displacement_mm(self) -> tuple[float, float]:
        """Between volumes in steady state: the bright first ones look like motion. NaN if it is not known."""
        if self.displacement_mm is None or self.unsteady is None:
            return np.nan, np.nan
        is_known = ~(self.unsteady | np.append(True, self.unsteady[:-1]) | np.isnan(self.displacement_mm))
        known = self.displacement_mm[is_known]
        return (float(known.mean()), float(known.max())) if len(known) else (np.nan, np.nan)


def read_confounds(path: Path, columns: Sequence[str], n_volumes: int, censor: Sequence[str] = ()) -> Confounds:
    """Read a run's nuisance regressors, the volumes to censor, and its motion.

    Parameters
    ----------
    path : Path
    columns : sequence of str
        The regressors. Names may hold the wildcards ``*``, ``?`` and ``[0-4]``.
    n_volumes : int
        The length of the run, which the table must share.
    censor : sequence of str
        Columns of 0 and 1, in which 1 marks a volume to leave out. They may hold wildcards too.

    Returns
    -------
    Confounds

    Examples
    --------
    >>> read_confounds(path, ["trans_?", "a_comp_cor_0[0-4]"], 200).regressors.shape  # doctest: +SKIP
    (200, 8)
    """
    table = read_table(path, [*_USUAL_COLUMNS, *columns, *censor])
    if len(table) != n_volumes:
        raise InputError(
            f"It has {len(table)} rows, but the run has {n_volumes} volumes.",
            path=path,
            fix="Use the confounds made with this image. If you removed volumes, remove their rows too.",
        )
    for pattern in _unmatched(table, columns):
        cause = f"No column matches {pattern!r}.{did_you_mean(pattern, table.columns)}"
        raise InputError(cause, path=path, fix=f"{_CHOOSE} Columns that mark single volumes belong in [glm] censor.")
    regressors = {name: _regressor(table, name) for pattern in columns for name in _matching(table, pattern)}
    return Confounds(
        pd.DataFrame(np.reshape([*regressors.values()], (len(regressors), n_volumes)).T, columns=list(regressors)),
        _marked(table, censor),
        _displacement_mm(table),
        _marked(table, ["non_steady_state*"]),
        _unmatched(table, censor),
    )


def has_motion(path: Path) -> bool:
    table = read_table(path, _USUAL_COLUMNS)
    return all(_find(table, name) for name in MOTION)


def _find(table: Table, name: str) -> str | None:
    return table.find(name) or table.find(_OLD_NAMES.get(name, name))


def _matching(table: Table, pattern: str) -> list[str]:
    """The names that a wildcard stands for, in any generation's spelling. A plain name stands for itself."""
    if not set(pattern) & set("*?[") or pattern in table.columns:
        return [pattern]
    names = [*table.columns, *(new for new, old in _OLD_NAMES.items() if old in table.columns)]
    as_written = [name for name in names if fnmatchcase(name, pattern)]
    return as_written or [name for name in names if fnmatchcase(column_key(name), column_key(pattern))]


def _unmatched(table: Table, patterns: Sequence[str]) -> tuple[str, ...]:
    return tuple(
        pattern
        for pattern in patterns
        if not any(fnmatchcase(column_key(name), column_key(pattern)) for name in _OPTIONAL_COLUMNS if "*" in pattern)
        and not _matching(table, pattern)
    )


def _marked(table: Table, patterns: Sequence[str]) -> np.ndarray:
    """bool[volume]. A mark that rests on a difference between volumes may be n/a in the first."""
    marked, fix = np.zeros(len(table), bool), "Give [glm] censor only columns in which 1 marks a volume to leave out."
    for name in (name for pattern in patterns for name in _matching(table, pattern)):
        marks = np.nan_to_num(table.numbers(table.require(name, fix), allow_missing=np.arange(len(table)) == 0))
        table.refuse((marks != 0) & (marks != 1), name, "where 0 or 1 is needed", fix)
        marked |= marks == 1
    return marked


def _regressor(table: Table, name: str) -> np.ndarray:
    """A difference has no value at the first volume, which takes the second's. Any other gap is an error."""
    column = _find(table, name) or table.require(name, _CHOOSE)
    values = table.numbers(column, allow_missing=True)
    missing = np.isnan(values)
    if missing.all():
        raise InputError(f"Column {column!r} is n/a in every row.", path=table.path, fix=_CHOOSE)
    table.refuse(missing & (np.arange(len(values)) > 0), column, "and only the first row may be n/a", _CHOOSE)
    return np.where(missing, values[~missing][0], values)


def _displacement_mm(table: Table) -> np.ndarray | None:
    """fMRIPrep's column, or else the same sum (Power et al. 2012) from translations in mm and rotations in radians."""
    column = table.find("framewise_displacement")
    if column and not np.isnan(stated := table.numbers(column, allow_missing=True)).all():
        return stated
    motion = [table.numbers(column, allow_missing=True) for name in MOTION if (column := _find(table, name))]
    if len(motion) < len(MOTION):
        return None
    steps = np.abs(np.diff(motion, prepend=np.nan))
    return steps[:3].sum(axis=0) + _HEAD_RADIUS_MM * steps[3:].sum(axis=0)
