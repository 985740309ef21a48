"""The one place where a user's CSV, TSV or xlsx file becomes a table."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.tabular.cells import Table, column_key
from mvpa_pairs.io.text import clean_name, read_bytes, read_text

_SEPARATORS = ("\t", ";", ",", "|", " ")
_TOP_ROWS = 50


def read_table(path: Path, expected: Iterable[str] = (), may_name_rows: bool = False, only_top: bool = False) -> Table:
    """The rows under the header, without blank rows and comments.

    The header is the row near the top with the most of the `expected` column names, or else the first full row.
    If a table `may_name_rows`, its header may lack a cell above those names, as R writes it.
    With `only_top`, all but the first rows may be left out: they show what kind of table it is.
    """
    keys = {column_key(name) for name in expected}
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path.suffix} files cannot be read.", path=path, fix="Save it as .xlsx or CSV.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _table(path, _sheet_cells(path, keys))
    cells = _text_cells(path, keys, may_name_rows, _TOP_ROWS if only_top else None)
    filled = cells.to_numpy() != "" if may_name_rows else None
    if filled is not None and filled[0, 0] and filled[0].sum() + 1 == filled.any(axis=0).sum():
        cells.iloc[0] = ["", *cells.iloc[0, :-1]]
    return _table(path, cells)


def _fit_as_header(cells: Sequence[str], keys: set[str]) -> tuple[int, int]:
    """The number of expected names, then of words."""
    # One pass over the whole row: a table of confounds can have a thousand columns.
    matches = len(keys.intersection(column_key("\0".join(cells)).split("\0")))
    return matches, sum(bool(re.search(r"[^\W\d_]{2}", cell)) for cell in cells) if matches else 0


def _find_header(rows: Sequence[Sequence[str]], keys: set[str]) -> tuple[tuple[int, int], int]:
    """How well the best row fits as a header, and its place."""
    fits = [_fit_as_header(row, keys) for row in rows]
    if not any(matches for matches, _ in fits):
        # Names such as 1 or A look like data, so go by how full the rows are.
        fits = [(0, sum(bool(cell.strip()) for cell in row)) for row in rows]
        fullest = max(fits, default=(0, 0))
        # An index column may have no name.
        enough = (0, max(fullest[1] - 1, min(fullest[1], 2)))
        return fullest, next((place for place, fit in enumerate(fits) if fit >= enough), 0)
    return max(fits), fits.index(max(fits))


def _text_cells(path: Path, keys: set[str], is_matrix: bool, n_rows: int | None) -> pd.DataFrame:
    """The cells from the header down, indexed by line number."""
    text = read_text(path)
    if not text or text.isspace():
        raise InputError("The file is empty.", path=path, fix="Restore it, or leave out what it belongs to.")
    top = text.split("\n", _TOP_ROWS)[:_TOP_ROWS]
    try:
        separator, start, width = _layout(top, keys, is_matrix)
        cells = pd.read_csv(
            io.BytesIO(text[sum(len(line) + 1 for line in top[:start]) :].encode()),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(width),
            nrows=n_rows,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pd.errors.ParserError, csv.Error) as error:
        if long_row := re.search(r"in line (\d+)", str(error)):
            raise _too_many_cells(path, start + int(long_row[1])) from None
        raise InputError('A quotation mark (") is never closed.', path=path, fix="Close it, or remove it.") from None
    cells.index = range(start + 1, start + 1 + len(cells))
    if '"' in text:
        _refuse_swallowed_rows(path, cells, separator)
    return cells


def _layout(top: list[str], keys: set[str], is_matrix: bool) -> tuple[str, int, int]:
    """The separator, the place of the header, and the greatest number of cells in a row."""
    layouts: list[tuple[tuple[int, bool, int], str, int, list[list[str]]]] = []
    for separator in (s for s in _SEPARATORS if s == "\t" or any(s in line for line in top)):
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in top]
        (matches, size), start = _find_header(rows, keys)
        # Titles have spaces too, so spaces separate only where the column names say so, or nothing else could.
        if separator != " " or matches > 1 or (is_matrix and not any(layout[0][1] for layout in layouts)):
            layouts.append(((matches, len(rows[start]) > 1, size if matches else 0), separator, start, rows))
    _, separator, start, rows = max(layouts, key=lambda layout: layout[0])
    return separator, start, max(1, *map(len, rows[start:]))


def _refuse_swallowed_rows(path: Path, cells: pd.DataFrame, separator: str) -> None:
    """A stray quotation mark makes one cell of every row up to the next one."""
    for column in cells:
        for cell in cells[column].unique():
            if "\n" in cell and cell.count(separator) >= max(1, cells.shape[1] - 1) and separator != " ":
                line = cells.index[cells[column] == cell][0]
                cause = f'Line {line} opens a quotation mark (") that runs on into the next rows.'
                raise InputError(cause, path=path, fix="Close it, or remove it.")


def _sheet_cells(path: Path, keys: set[str]) -> pd.DataFrame:
    """The cells of the one sheet that holds the table, from the header down, indexed by row number."""
    content = io.BytesIO(read_bytes(path))
    try:
        sheets = pd.read_excel(content, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (zipfile.BadZipFile, KeyError, OSError, ValueError, SyntaxError):
        raise InputError("This is not a readable .xlsx file.", path=path, fix="Save it again, or as CSV.") from None
    # Error cells such as #DIV/0! arrive as NaN, and must not pass for missing values.
    texts = {name: sheet.fillna("#ERROR").map(str).astype(object) for name, sheet in sheets.items() if len(sheet) > 1}
    if not texts:
        raise InputError("The workbook is empty.", path=path, fix="Restore it.")
    headers = {name: _find_header(sheet.head(_TOP_ROWS).to_numpy().tolist(), keys) for name, sheet in texts.items()}
    most = max(fit[0] for fit, _ in headers.values())
    name, *rivals = (name for name, (fit, _) in headers.items() if fit[0] >= min(most, 2))
    if rivals:
        cause = f"Sheets {name!r} and {rivals[0]!r} both look like the table."
        raise InputError(cause, path=path, fix="Put all rows on one sheet, and remove the other.")
    return texts[name].set_axis(texts[name].index + 1).iloc[headers[name][1] :]


def _table(path: Path, cells: pd.DataFrame) -> Table:
    values = cells.to_numpy()
    header = [clean_name(cell) for cell in values[0]]
    header[0] = header[0].removeprefix("# ")
    values, lines = values[1:], cells.index.to_numpy()[1:]
    keep = ~_blank_or_comment(values)
    values, lines = values[keep], lines[keep]
    width = max((place + 1 for place, name in enumerate(header) if name), default=0)
    for unnamed in values[:, width:].T:
        if filled := [row for row, cell in enumerate(unnamed) if cell.strip()]:
            raise _too_many_cells(path, lines[filled[0]])
    return Table(path, header[:width], values[:, :width], lines)


def _blank_or_comment(values: np.ndarray) -> np.ndarray:
    """bool[row]: rows with nothing in them, or only a remark that starts with #."""
    codes, firsts = pd.factorize(values[:, 0])
    skip = np.array([first.strip()[:1] in ("", "#") for first in firsts], dtype=bool)[codes]
    for row in np.flatnonzero(skip):
        is_comment = values[row, 0].lstrip().startswith("# ") and not re.search(r"\d", values[row, -1])
        skip[row] = is_comment or not "".join(values[row, 1:]).strip()
    return skip


def _too_many_cells(path: Path, line: int) -> InputError:
    return InputError(
        f"Line {line} has more cells than the header has names.",
        path=path,
        fix="Name every column, and put cells that hold the separator, such as 1,5, in quotes.",
    )
