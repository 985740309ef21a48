"""A model RDM, as a square table with names or as a list of distances."""

from os import PathLike
from pathlib import Path

import pandas as pd

from mvpa_pairs.errors import InputError, in_file
from mvpa_pairs.io.tabular.cells import Table
from mvpa_pairs.io.tabular.reader import read_table
from mvpa_pairs.io.text import two_spellings
from mvpa_pairs.limits import MAX_CONDITIONS, refuse_over
from mvpa_pairs.similarity.model_rdms import checked_model

_LIST_COLUMNS = ("a", "b", "distance")


def load_model_rdm(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a model of the distances between conditions from a CSV, TSV or xlsx file.

    The table is square, with the conditions' names along the top. Its rows are in the same order, or else are named in
    the first column. One triangle is enough. It may instead list distances in columns `a`, `b` and `distance`. An empty
    cell predicts nothing.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    pandas.DataFrame
        Symmetric, with the conditions in alphabetical order as its index and columns.

    Examples
    --------
    >>> models = {"animacy": mp.load_model_rdm("models/animacy.tsv")}  # doctest: +SKIP
    """
    table = read_table(Path(path), _LIST_COLUMNS, may_name_rows=True)
    model = _from_list(table) if all(table.find(name) for name in _LIST_COLUMNS) else _from_square(table)
    with in_file(path):
        return checked_model(model)


def _from_square(table: Table) -> pd.DataFrame:
    refuse_over(MAX_CONDITIONS, len(table), "rows", path=table.path, fix="A list needs the columns a, b and distance.")
    corner, rows = table.first_column()
    columns = table.columns[bool(corner) :]
    # As in every table, a column's name may differ in case and spaces from what is asked for.
    as_in_rows = {column: name for name in rows if name and (column := table.find(name)) in columns}
    if corner and not as_in_rows and len(table) == len(table.columns):
        return pd.DataFrame({name: table.numbers(name, allow_missing=True) for name in table.columns}, table.columns)
    if not as_in_rows:
        raise InputError(
            "No name along the top of the model is also in its first column.",
            path=table.path,
            fix="Name the conditions in both places, or list the distances in columns a, b and distance.",
        )
    if (rows == "").any():
        cause = f"Line {table.lines[(rows == '').argmax()]} has no condition's name in its first cell."
        raise InputError(cause, path=table.path, fix="Fill it in.")
    values = {name: table.numbers(name, allow_missing=True) for name in columns}
    return pd.DataFrame(values, index=rows).rename(columns=as_in_rows)


def _from_list(table: Table) -> pd.DataFrame:
    rows = pd.DataFrame({side: table.text(side) for side in "ab"})
    for side in "ab":
        table.refuse(rows[side].to_numpy() == "", side, "where a condition is needed", "Fill it in.")
    table.refuse(rows.duplicated().to_numpy(), "b", "and an earlier line has the same a and b", "Keep one of them.")
    names = sorted({*rows.a, *rows.b})
    refuse_over(MAX_CONDITIONS, len(names), "conditions", path=table.path)
    if spellings := two_spellings(names):
        cause = f"A condition is {spellings[0]!r} in some rows and {spellings[1]!r} in others."
        raise InputError(cause, path=table.path, fix="Spell it one way.")
    rows["distance"] = table.numbers("distance", allow_missing=True)
    return rows.pivot(index="a", columns="b", values="distance").reindex(index=names, columns=names)
