"""Tables of fixations, from an eye tracker."""

from pathlib import Path

import numpy as np
import pandas as pd

from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.io.tabular.labelled_table import LabelledTable

_COLUMNS = ("onset", "duration", "y")


class FixationTable(LabelledTable):
    """A row a fixation: run, onset and duration in seconds on the clock of the events, and its height y."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, [], None, _COLUMNS)
        self._fixations = {name: self.table.numbers(name) for name in ("onset", "duration")}
        self._fixations["y"] = self.table.measurements("y", allow_missing=True)
        self.table.refuse(self._fixations["duration"] < 0, "duration", "which is negative", "Correct it.")

    def by_run(self, subject: str, task: str) -> dict[RunName, pd.DataFrame]:
        """Each run's onset, duration and y, without the fixations in which the tracker lost the eye."""
        rows = self.rows(subject, task)
        if not len(rows):
            return {}
        runs, run_of_row = self.runs(rows)
        seen = ~np.isnan(self._fixations["y"][rows])
        of_runs = (rows[seen & (run_of_row == place)] for place in range(len(runs)))
        return {
            run: pd.DataFrame({name: values[of_run] for name, values in self._fixations.items()})
            for run, of_run in zip(runs, of_runs, strict=True)
        }
