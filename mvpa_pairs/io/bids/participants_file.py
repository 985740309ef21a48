"""participants.tsv: each subject's group and covariates."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError, Problems, did_you_mean
from mvpa_pairs.io.bids.column_sidecars import declared_about, levels_in
from mvpa_pairs.io.run_names import subject_label
from mvpa_pairs.io.tabular.cells import Table, column_key, is_number
from mvpa_pairs.io.tabular.missing_codes import NINES, missing_codes
from mvpa_pairs.io.tabular.reader import read_table
from mvpa_pairs.io.text import two_spellings

PARTICIPANTS_FILE = "participants.tsv"

_ID = "participant_id"
_FILL_IN = "Fill it in, or leave the subject out with [exclude] subjects."
# BIDS says n/a, but R and spreadsheets write these. As a level, they would make a group of the missing values.
_NO_VALUE = {"", "n/a", "na", "nan", "#n/a", "null", "?", "-", "."}
_NO_LEVEL = re.compile(r"[-−]9{2,}|9{3,}")
# BIDS lets each of these words be written out or as its first letter, in upper or lower case.
_BIDS_WORDS = {"sex": ("male", "female", "other"), "handedness": ("left", "right", "ambidextrous")}


def read_participants(
    path: Path,
    subjects: Sequence[str],
    group: str | None,
    covariates: Sequence[str],
    categorical: Collection[str] = (),
    continuous: Collection[str] = (),
) -> pd.DataFrame:
    """A row for each of `subjects`, with the column `group` as text, and each covariate as numbers or as text.

    A covariate is what `categorical` or `continuous` says, or else what the sidecar says, or else what its cells allow.
    Other subjects' rows are not looked at.
    """
    columns = [*([group] if group else []), *covariates]
    if not path.exists() and not path.is_symlink():
        fix = f"Write it, with the columns {', '.join([_ID, *columns])}."
        raise InputError("[participants] needs this file, which does not exist.", path=path, fix=fix)
    table = read_table(path, [_ID, *columns])
    problems = Problems()
    for column in (_ID, *columns):
        with problems.collect():
            table.require(column, "Correct the name in [participants], or add the column.")
    problems.raise_if_any()
    table = table.rows(_rows_of(subjects, table))
    sidecars = [sidecar] if (sidecar := path.with_suffix(".json")).exists() or sidecar.is_symlink() else []
    declared = {column: declared_about(column, sidecars) for column in columns}
    values = {}
    for column in columns:
        with problems.collect():
            about = declared[column]
            _refuse_lacking(table, column, subjects, [cell.casefold() in _NO_VALUE for cell in table.text(column)])
            if column in (group, *categorical) or (column not in continuous and _has_levels(table, column, about)):
                values[column] = _levels(table, column, subjects)
            else:
                values[column] = _amounts(table, column, about)
    problems.raise_if_any()
    return pd.DataFrame(values, index=pd.Index(subjects, name="subject"))


def _rows_of(subjects: Sequence[str], table: Table) -> list[int]:
    labels = [subject_label(cell) for cell in table.text(_ID)]
    problems = Problems()
    for subject in subjects:
        if subject not in labels:
            hint = did_you_mean(f"sub-{subject}", [f"sub-{label}" for label in labels if label not in subjects])
            fix = "Add it, with the label as the data spell it, or leave the subject out with [exclude] subjects."
            problems.add(InputError(f"There is no row for sub-{subject}.{hint}", path=table.path, fix=fix))
        elif labels.count(subject) > 1:
            cause = f"There are {labels.count(subject)} rows for sub-{subject}."
            problems.add(InputError(cause, path=table.path, fix="Keep one row for each subject."))
    problems.raise_if_any()
    return [labels.index(subject) for subject in subjects]


def _refuse_lacking(table: Table, column: str, subjects: Sequence[str], lacks: Sequence[bool]) -> None:
    if lacking := [f"sub-{who}" for who, is_lacking in zip(subjects, lacks, strict=True) if is_lacking]:
        cause = f"Column {column!r} has no value for {', '.join(lacking):.300}."
        raise InputError(cause, path=table.path, fix=_FILL_IN)


def _has_levels(table: Table, column: str, about: dict[str, Any]) -> bool:
    """Whether a covariate's values are the names of levels. Refuses numbers that may as well be amounts."""
    cells = table.codes(column)
    distinct, levels = set(cells), set(levels_in(about))
    if distinct <= levels or not any(map(is_number, distinct)):
        return True
    values = _amounts(table, column, about)
    # With two values, a slope and a difference between levels are the same test.
    are_shared_codes = 2 < len(distinct) <= len(cells) / 2 and (values % 1 == 0).all()
    if distinct & levels:
        why = f"its sidecar lists only some of them as Levels, and not {min(distinct - levels)}"
    elif are_shared_codes and not about.get("Units") and column_key(column) != "age":
        why = f"it has only {len(distinct)} different whole numbers"
    else:
        return False
    cause = f"The numbers in column {column!r} may be amounts, or the codes of levels: {why}."
    fix = f'Under [participants], write categorical = ["{column}"], or continuous = ["{column}"] to fit a slope.'
    raise InputError(cause, path=table.path, fix=fix)


def _amounts(table: Table, column: str, about: dict[str, Any]) -> np.ndarray:
    fix = f'Write a plain number. If the values are levels, write categorical = ["{column}"] under [participants].'
    table.refuse(np.array([not is_number(cell) for cell in table.text(column)]), column, "which is not a number", fix)
    values = table.numbers(column)
    limits = {"Minimum": 0} if column_key(column) == "age" else {}
    limits |= {key: about[key] for key in ("Minimum", "Maximum") if type(about.get(key)) in (int, float)}
    outside = (values < limits.get("Minimum", -np.inf)) | (values > limits.get("Maximum", np.inf))
    table.refuse(outside, column, "which is outside the column's range", _FILL_IN)
    is_vouched_for = np.where(values < 0, "Minimum" in limits, "Maximum" in limits)
    fix = f"{_FILL_IN} If it is a true value, give the column a Minimum and a Maximum in participants.json."
    suspect = missing_codes(values, [99, *NINES]) & ~is_vouched_for
    table.refuse(suspect, column, "which may stand for a missing value", fix)
    return values


def _levels(table: Table, column: str, subjects: Sequence[str]) -> np.ndarray:
    cells = table.codes(column)
    _refuse_lacking(table, column, subjects, [bool(_NO_LEVEL.fullmatch(cell)) for cell in cells])
    alike = two_spellings(cells)
    for name, words in _BIDS_WORDS.items():
        word_of = {spelling: word for word in words for spelling in (word, word[0])}
        if all(cell.casefold() in word_of for cell in cells):
            first: dict[str, str] = {}
            merged = np.array([first.setdefault(word_of[cell.casefold()], cell) for cell in cells], object)
            if column_key(column) == name:
                return merged
            alike = next(((one, other) for one, other in zip(merged, cells, strict=True) if one != other), None)
    if alike:
        cause = f"Column {column!r} has both {alike[0]!r} and {alike[1]!r}, which may or may not be the same."
        raise InputError(cause, path=table.path, fix="Spell each value in one way.")
    return cells
