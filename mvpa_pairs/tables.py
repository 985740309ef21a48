"""How a results table is declared, and the tables that belong to no one analysis."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

FORMAT_VERSION = 3
IN_ROI = ("subject", "task", "roi")
IN_TASK = ("subject", "task")

Columns: TypeAlias = Mapping[str, Any]
"""Lists or arrays of one length, by name. To make a DataFrame of them can take longer than to analyse a parcel."""
Rows: TypeAlias = pd.DataFrame | Columns | list[dict[str, Any]]
Tables = Mapping[str, pd.DataFrame]
"""A study's tables, by the stems of their files."""


@dataclass(frozen=True)
class ResultTable:
    """One table of a results folder. Writing, reading and checking it all follow from this declaration.

    Attributes
    ----------
    name
        The stem of its file.
    keys
        The columns of text that tell its rows apart. A key that does not apply to a row is empty.
    values
        The columns of numbers, the main one first.
    text
        Further columns of text.
    """

    name: str
    keys: tuple[str, ...]
    values: tuple[str, ...] = ()
    text: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return [*self.keys, *self.values, *self.text]

    def checked(self, rows: Rows) -> pd.DataFrame:
        """The rows as a DataFrame. A column that is not declared is a mistake in our code, and raises KeyError."""
        table, declared = pd.DataFrame(rows), self.columns
        if unknown := [column for column in table.columns.tolist() if column not in declared]:
            raise KeyError(f"The table {self.name} has no column {unknown[0]!r}. It declares {self.columns}.")
        return table

    def stack(self, parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
        """One table with all of the declared columns, from any number of parts."""
        if not (filled := [part for part in parts if len(part)]):
            return pd.DataFrame(columns=self.columns)
        table = self.checked(pd.concat(filled, ignore_index=True)).reindex(columns=self.columns)
        for key in self.keys:
            table[key] = pd.Series(table[key].to_numpy(object, na_value=""), dtype=object)
        return table


def join_labelled(parts: Iterable[tuple[Mapping[str, str], Rows]]) -> Columns:
    """One table from many, each with the labels of all its rows. A column that a part lacks is NaN in its rows."""
    joined, n_before = dict[str, list[Any]](), 0
    for labels, rows in parts:
        if isinstance(rows, list):
            rows = {name: [row.get(name, np.nan) for row in rows] for row in rows for name in row}
        columns = {str(name): own.tolist() if hasattr(own, "tolist") else own for name, own in rows.items()}
        n_rows = max(map(len, columns.values()), default=0)
        for name, column in ({key: [label] * n_rows for key, label in labels.items()} | columns).items():
            values = joined.setdefault(name, [])
            values += [np.nan] * (n_before - len(values))
            values += column
        n_before += n_rows
    return {name: values + [np.nan] * (n_before - len(values)) for name, values in joined.items()}


ROIS = ResultTable("rois", IN_ROI, ("n_voxels", "n_outside_view", "n_outside_brain", "n_without_data", "n_wild"))
RUNS = ResultTable(
    "runs",
    (*IN_TASK, "run"),
    ("n_volumes", "n_censored", "mean_fd_mm", "max_fd_mm", "max_vif", "signal", "agreement", "used"),
    text=("checksum", "response"),
)
RUN_CONDITIONS = ResultTable("run_conditions", (*IN_TASK, "run", "condition"))
TRIALS = ResultTable("trials", (*IN_TASK, "run", "condition"), ("n_trials", "n_excluded"))
NOTES = ResultTable("notes", (*IN_ROI, "step"), ("count",), text=("reason",))
ODD_RUNS_STEP = "odd runs"
"""The step of the notes that name a run which is unlike the others."""
FILES = ResultTable("files", (*IN_ROI, "kind", "name"), text=("path",))
STATS = ResultTable(
    "stats",
    ("family", "test", "task", "roi", "effect"),
    ("n", "estimate", "ci_low", "ci_high", "statistic", "df1", "df2", "p", "p_corrected", "effect_size", "against"),
    text=("status", "term", "pair_type", "group", "covariate", "measure", "between", "first", "second"),
)
PLANNED, EXPLORATORY = "planned", "exploratory"
"""The status of a test."""
GROUPS = ResultTable("groups", ("subject", "group"))
COVARIATES = ResultTable("covariates", ("subject", "covariate"), ("value",), text=("level",))
OF_EARLIER_FORMATS = (ResultTable("constituent_weights", (*IN_ROI, "pair")),)
"""Tables that are no longer written, and open where a folder holds them."""


UNFINISHED_STEPS = ("failed", "not run")


ONLY_TASK = "main"
