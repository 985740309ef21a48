"""A table of text cells, whose columns are read as names or as numbers."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError, did_you_mean
from mvpa_pairs.io.tabular.missing_codes import missing_codes
from mvpa_pairs.io.text import clean_name, likeness, plain_code

MISSING = "n/a"

# As names these are valid. Only where a number is due do they mean that there is none.
_NO_NUMBER = {"", MISSING, "na", "nan"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAY_GROUP_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def column_key(name: str) -> str:
    """What is the same in `trial_type`, `Trial Type` and `TrialType`."""
    return "".join(name.split()).replace("_", "").replace("#", "").casefold()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.replace("−", "-")))


def distinct_rows(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Each row's place among the distinct rows, and those. Builds no tuple for each of a million rows."""
    codes = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        of_column, distinct = pd.factorize(column)
        codes = pd.factorize(codes * len(distinct) + of_column)[0]
    firsts = np.flatnonzero(~pd.Index(codes).duplicated())
    return codes, list(zip(*(column[firsts] for column in columns), strict=True))


def _value_key(cell: str) -> str:
    if is_number(cell := clean_name(cell)):
        return str(float(cell.replace("−", "-").replace(",", ".")))
    return "" if likeness(cell) in _NO_NUMBER else likeness(cell)


def _as_text(cells: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    cleaned = ["" if (cell := clean_name(raw)) == MISSING else cell for raw in distinct]
    return np.array(cleaned, dtype=object)[codes]


class Table:
    """`cells[row, column]` as text, with each row's line number in the file."""

    def __init__(self, path: Path, header: list[str], cells: np.ndarray, lines: np.ndarray) -> None:
        self.path = path
        self.lines = lines
        self.columns = [name for name in header if name]
        self._header = header
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for name in self.columns:
            self._by_key[column_key(name)].append(name)
        self._cells = cells

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, places: Sequence[int]) -> "Table":
        return Table(self.path, self._header, self._cells[list(places)], self.lines[list(places)])

    def find(self, name: str) -> str | None:
        """The column with this name, or else the one that differs from it only in case, spaces and underscores."""
        matches = [c for c in self.columns if c == name] or self._by_key[column_key(name)]
        if len(matches) > 1:
            raise InputError(
                f"{len(matches)} columns are called {name!r}.", path=self.path, fix="Rename or remove one."
            )
        return matches[0] if matches else None

    def require(self, name: str, fix: str = "Add the column, or correct its name.") -> str:
        if (found := self.find(name)) is None:
            listed = ", ".join(self.columns[:30]) + (", ..." if len(self.columns) > 30 else "")
            cause = f"There is no column {name!r}.{did_you_mean(name, self.columns)}"
            raise InputError(cause, path=self.path, fix=f"{fix} The columns are: {listed:.600}")
        return found

    def text(self, name: str) -> np.ndarray:
        """str[row], without stray spaces. A missing cell, which is empty or n/a, is ""."""
        return _as_text(self._column(name))

    def first_distinct(self, name: str, most: int) -> set[str]:
        """The `text` of the column's first few distinct cells, without going through a million."""
        found = set()
        for cell in self._column(name):
            found.add(cell)
            if len(found) == most:
                break
        return set(_as_text(np.array(list(found), object)))

    def first_column(self) -> tuple[str, np.ndarray]:
        """Its name, which is often empty above the rows' names, and its `text`."""
        return (self._header[0], _as_text(self._cells[:, 0])) if self._header else ("", np.empty(0, object))

    def codes(self, name: str) -> np.ndarray:
        """str[row]: as `text`, for a column of names, in which 1.0 is 1."""
        places, distinct = pd.factorize(self.text(name))
        return np.array([plain_code(cell) for cell in distinct], dtype=object)[places]

    def joined(self, names: Sequence[str]) -> np.ndarray:
        """str[row]: the cells of several columns joined by "_", or "" where all are missing.

        A missing cell is left off at the end, but stands as n/a before others: (n/a, face) is not (face, n/a).
        """
        if len(names) == 1:
            return self.codes(names[0])
        codes, distinct = distinct_rows([self.codes(name) for name in names])
        labels: dict[str, tuple[str, ...]] = {}
        for cells in distinct:
            length = max((place + 1 for place, cell in enumerate(cells) if cell), default=0)
            label = "_".join(cell or MISSING for cell in cells[:length])
            if labels.setdefault(label, cells) != cells:
                cause = f"{labels[label]} and {cells} in columns {', '.join(names)} would both be called {label!r}."
                raise InputError(cause, path=self.path, fix="Rename one of these values.")
        return np.array(list(labels), dtype=object)[codes]

    def numbers(self, name: str, allow_missing: bool | np.ndarray = False) -> np.ndarray:
        """float[row], with NaN for a missing cell in the rows where that is allowed."""
        cells = self._column(name)
        values = self._plain_numbers(cells)
        if values is None:
            values = self._numbers_as_typed(name, cells)
        self.refuse(np.isinf(values), name, "which is not a finite number", "Correct it.")
        self.refuse(np.isnan(values) & ~np.asarray(allow_missing), name, "where a number is needed", "Fill it in.")
        return values

    def measurements(self, name: str, allow_missing: bool = False) -> np.ndarray:
        """As `numbers`, for a column in which a code for a missing value would pass for a huge value."""
        values = self.numbers(name, allow_missing)
        self.refuse(missing_codes(values), name, "which may stand for a missing value", "If it does, write n/a.")
        return values

    def other_cells(self, *names: str) -> np.ndarray:
        """str[row, column]: the cells of all but these columns, as they are written."""
        named = [self.find(name) for name in names]
        return self._cells[:, [place for place, name in enumerate(self._header) if name and name not in named]]

    def holds(self, name: str, value: str) -> np.ndarray:
        """bool[row]: whether the column has this value. Case does not count, 1.0 is 1, and n/a is any missing cell."""
        places, cells = pd.factorize(self._column(name))
        return np.array([_value_key(cell) == _value_key(value) for cell in cells], bool)[places]

    def refuse(self, wrong: np.ndarray, name: str, why: str, fix: str) -> None:
        """Raise an error that quotes column `name` in the first row that is `wrong`, if there is one."""
        if wrong.any():
            row = wrong.argmax()
            cell = self._column(name)[row].strip()
            more = f" So do {wrong.sum() - 1} more lines." if wrong.sum() > 2 else ""
            cause = f"Line {self.lines[row]} has {f'{cell!r:.80}' if cell else 'nothing'} in column {name!r}, {why}."
            raise InputError(cause + more, path=self.path, fix=fix)

    def _column(self, name: str) -> np.ndarray:
        return self._cells[:, self._header.index(self.require(name))]

    def _plain_numbers(self, cells: np.ndarray) -> np.ndarray | None:
        """The fast way, for a column with nothing but numbers in it, in a table that has no decimal commas."""
        try:
            return None if "_" in "".join(cells) or self._has_decimal_commas else cells.astype(float)
        except ValueError:
            return None

    def _numbers_as_typed(self, name: str, cells: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(cells)
        texts = [cell.strip().replace("−", "-") for cell in distinct]
        texts = ["" if text.casefold() in _NO_NUMBER else text for text in texts]
        invalid = np.array([bool(text) and not _NUMBER.fullmatch(text) for text in texts], dtype=bool)
        self.refuse(invalid[codes], name, "which is not a number", "Write a plain number, or remove the row.")
        mark, other = (",", ".") if self._has_decimal_commas else (".", ",")
        if not any(other in text and not _MAY_GROUP_THOUSANDS.fullmatch(text) for text in texts) or any(
            mark in text for text in texts
        ):
            fix = "Save it with one decimal mark, best a point, and no thousands separator."
            unclear = np.array([other in text for text in texts], dtype=bool)
            self.refuse(unclear[codes], name, f"where {other!r} could mark decimals or thousands", fix)
        return np.array([float(text.replace(",", ".") or "nan") for text in texts])[codes]

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """Whether some number needs a decimal comma, as 0,5 does and 1,500 does not, and none needs a point."""
        sample = self._cells[:1000].ravel().tolist()
        if "," not in "".join(sample):
            return False
        cells = {cell.strip() for cell in sample}
        clear = "".join(cell for cell in cells if _NUMBER.fullmatch(cell) and not _MAY_GROUP_THOUSANDS.fullmatch(cell))
        return "," in clear and "." not in clear
