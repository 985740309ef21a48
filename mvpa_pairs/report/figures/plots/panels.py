"""Checking the table that a figure is given, and splitting it into panels."""

from collections.abc import Sequence

import pandas as pd

from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.sessions import with_sessions_as_tasks
from mvpa_pairs.stats.scores import KEYS
from mvpa_pairs.study.summary import WHOLE
from mvpa_pairs.tables import ONLY_TASK

Panel = tuple[tuple[str, ...], pd.DataFrame]
"""The names in a panel's title, and its rows."""


def checked(table: pd.DataFrame, labels: Sequence[str], numbers: Sequence[str]) -> pd.DataFrame:
    """A copy with these columns as text and as numbers. One subject's table needs no subject, task or roi."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"A figure takes a table, not a {type(table).__name__}.", fix="Pass a pandas DataFrame.")
    table = with_sessions_as_tasks(table.reset_index(drop=table.index.name is None or table.index.name in table))
    if missing := [column for column in (*labels, *numbers) if column not in table]:
        raise InputError(
            f"This figure needs the column {missing[0]!r}, and the table has {', '.join(map(str, table.columns))}.",
            fix="Pass the results table that the function's description names.",
        )
    for column in (*KEYS, *labels):
        table[column] = table[column].fillna("").astype(str) if column in table else ""
    for column in numbers:
        try:
            table[column] = table[column].astype(float)
        except (TypeError, ValueError):
            raise InputError(f"Column {column!r} must hold numbers.") from None
    return table


def with_fit_keys(table: pd.DataFrame, labels: Sequence[str], numbers: Sequence[str]) -> pd.DataFrame:
    """As `checked`. A row that names no type of pair, or no group, is of all of them."""
    table = checked(table, labels, numbers)
    for key, whole in WHOLE.items():
        table[key] = table[key].fillna("").replace("", whole) if key in table else whole
    return table


def drawable(table: pd.DataFrame, value: str) -> pd.DataFrame:
    """The rows that have a value."""
    rows = table[table[value].notna()]
    if rows.empty:
        raise NotEstimable("The table has nothing that this figure shows.")
    return rows


def split(table: pd.DataFrame, by: Sequence[str]) -> list[Panel]:
    """A panel for each combination of these columns, in the table's order."""
    # Data that come without tasks are given one, whose name means nothing to the user.
    unsaid = "task" if "task" in by and set(table["task"]) == {ONLY_TASK} else ""
    return [
        (tuple(name for key, name in zip(by, names, strict=True) if name and key != unsaid), rows)
        for names, rows in table.groupby(list(by), sort=False)
    ]


def relabelled(table: pd.DataFrame, column: str, labels: dict[str, str]) -> pd.DataFrame:
    """The rows whose `column` has a label, with the label in its place."""
    rows = table[table[column].isin(labels)]
    return rows.assign(**{column: rows[column].map(labels)})
