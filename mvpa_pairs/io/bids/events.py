"""Events files: when each condition was on the screen."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError, Problems
from mvpa_pairs.io.tabular.cells import Table, column_key
from mvpa_pairs.io.tabular.reader import read_table


def load_events(
    path: str | PathLike[str],
    condition_column: str | Sequence[str] = "trial_type",
    rating_column: str | None = None,
    needs_duration: Callable[[str], bool] = lambda condition: True,
) -> pd.DataFrame:
    """Read a BIDS events file.

    Parameters
    ----------
    path : path
        The file.
    condition_column : str or list of str
        The column that names the conditions. Several are joined by "_".
    rating_column : str, optional
        A column of numbers to keep as `rating`, if the file has it.
    needs_duration : callable, optional
        Whether a condition must have a duration. One that need not, such as a button press, gets 0 where it has none.

    Returns
    -------
    DataFrame
        A row an event, in the order of time: onset, duration, condition, and response_time if the file has it. Rows
        with no condition or no onset are left out, and `.attrs["n_skipped"]` counts them. So does
        `.attrs["n_placeholders"]` for rows of height 0. If the file has further columns, `details` holds each row's
        cells, from which `run_design` tells repeated rows from trials that overlap.

    Examples
    --------
    >>> mp.load_events("sub-01_task-view_run-1_events.tsv", ["object", "position"])  # doctest: +SKIP
    """
    columns = [condition_column] if isinstance(condition_column, str) else list(condition_column)
    return events_of(*events_table(Path(path), columns), rating_column, needs_duration)


def events_table(path: Path, condition_columns: list[str]) -> tuple[Table, np.ndarray]:
    """An events file, and the condition of each of its rows."""
    table = read_table(path, ["onset", "duration", *condition_columns])
    _require_columns(table, condition_columns)
    condition = table.joined(condition_columns)
    if (condition == "").all():
        raise InputError(f"No row has a condition in {', '.join(condition_columns)}.", path=path, fix=_NAME_THE_COLUMN)
    return table, condition


def events_of(
    table: Table,
    condition: np.ndarray,
    rating_column: str | None,
    needs_duration: Callable[[str], bool],
    excluded: np.ndarray | None = None,
) -> pd.DataFrame:
    """As `load_events`, from a table and the condition of each of its rows. `excluded`, bool[row], becomes a column."""
    _require_columns(table, [])
    skipped = condition == ""
    # BIDS allows an onset of n/a, as for a response that was never given.
    onsets = table.numbers("onset", allow_missing=True)
    skipped |= np.isnan(onsets)
    if skipped.all():
        raise InputError("No event has an onset.", path=table.path, fix="Give seconds from the first stored volume.")
    may_lack = skipped | np.isin(condition, [name for name in set(condition) if not needs_duration(name)])
    events = {
        "onset": onsets,
        "duration": np.nan_to_num(table.numbers("duration", allow_missing=may_lack)),
        "condition": condition,
    }
    table.refuse(events["duration"] < 0, "duration", "which is negative", "Give seconds, or 0 for an instant.")
    if rating_column and table.find(rating_column):
        events["rating"] = table.measurements(rating_column, allow_missing=True)
    if excluded is not None:
        events["excluded"] = excluded
    if (cells := table.other_cells("onset", "duration")).shape[1] > 1:
        events["details"] = np.fromiter(map(tuple, cells), object, len(cells))
    if column := table.find("response_time"):
        events["response_time"] = _any_numbers(table, column)
    placeholders = ~skipped & _placeholders(table, condition, events["onset"], events["duration"])
    rows = np.flatnonzero(~skipped & ~placeholders)
    rows = rows[np.argsort(events["onset"][rows], kind="stable")]
    frame = pd.DataFrame({name: values[rows] for name, values in events.items()}, copy=False)
    frame.attrs["n_skipped"] = int(skipped.sum())
    frame.attrs["n_placeholders"] = int(placeholders.sum())
    return frame


_NAME_THE_COLUMN = "Name the column that holds the conditions, with condition_column in the config."


def _placeholders(table: Table, condition: np.ndarray, onsets: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """bool[row]: events of height 0, which stand in for a condition that a run lacks, as FSL's "0 0 0" does.

    A modulator that is 0 in some of a condition's trials marks no placeholder.
    """
    if not (column := table.find("modulation") or table.find("amplitude") or table.find("weight")):
        return np.zeros(len(table), bool)
    is_zero = _any_numbers(table, column) == 0
    is_alone = ~pd.Series(condition).duplicated(keep=False).to_numpy()
    return is_zero & (((onsets == 0) & (durations == 0)) | (is_alone & (column_key(column) == "modulation")))


def _any_numbers(table: Table, column: str) -> np.ndarray:
    """float[row], NaN for a word such as "miss". The config does not name this column, so it refuses no file."""
    return np.asarray(pd.to_numeric([cell.replace(",", ".") for cell in table.text(column)], errors="coerce"), float)


def _require_columns(table: Table, condition_columns: list[str]) -> None:
    table.require("onset", "BIDS events need a header row with onset and duration, in seconds.")
    problems = Problems()
    with problems.collect():
        table.require("duration", "Add it, in seconds. 0 is an instant.")
    for name in condition_columns:
        with problems.collect():
            table.require(name, _NAME_THE_COLUMN)
    problems.raise_if_any()
