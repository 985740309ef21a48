"""Our own TSV files: safe to open in a spreadsheet, and read back exactly."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mvpa_pairs.io.writing import write_bytes, write_text
from mvpa_pairs.sessions import saved_columns
from mvpa_pairs.tables import ResultTable

MISSING = "n/a"

# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
_NEEDS_APOSTROPHE = re.compile(rf"[=+\-@\t\r']|{MISSING}$")


def write_table(table: pd.DataFrame, path: Path) -> None:
    guarded = _with_text(table, _guard)
    as_text = partial(guarded.to_csv, sep="\t", index=False, na_rep=MISSING, lineterminator="\n")
    text = as_text()
    # The csv module leaves a carriage return unquoted, and it would start a new row.
    write_text(as_text(quoting=csv.QUOTE_ALL) if "\r" in text else text, path)


def join_tables(parts: Sequence[Path], path: Path) -> None:
    """Write the rows of several saved tables with one header. Formatting them again would take ten times as long."""
    first, *others = (part.read_bytes() for part in parts)
    write_bytes(b"".join([first, *(each.partition(b"\n")[2] for each in others)]), path)


def read_result_table(table: ResultTable, folder: Path) -> pd.DataFrame:
    """With every saved column, though the file may be older than some."""
    keys, columns = [*table.keys, "session"], saved_columns(table)
    saved = read_saved_table(folder / f"{table.name}.tsv", [*keys, *table.text])
    if list(saved) == columns:
        return saved
    lacking = {column: "" if column in keys else float("nan") for column in columns if column not in saved}
    return saved.assign(**lacking)[[*columns, *(column for column in saved if column not in columns)]]


def read_saved_table(path: Path, text: Iterable[str] = ()) -> pd.DataFrame:
    """The columns in `text` stay text even where they look like numbers: subject 01 is not subject 1."""
    table = pd.read_csv(
        path,
        sep="\t",
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values=[MISSING],
    )
    return _with_text(table, _unguard)


def _with_text(table: pd.DataFrame, change: Callable[[Any], Any]) -> pd.DataFrame:
    """With `change` applied to the header and to each cell of text. Hardly any changes, and most are repeats."""
    changed = table.copy(deep=False)
    for column, dtype in table.dtypes.items():
        if dtype.kind == "O" and any(change(cell) is not cell for cell in set(table[column].tolist())):
            changed[column] = table[column].map(change)
    return changed if all(change(name) is name for name in table) else changed.rename(columns=change)


def _guard(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _NEEDS_APOSTROPHE.match(cell) else cell


def _unguard(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") else cell
