"""What the page and the texts are both made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import pandas as pd

from mvpa_pairs.sessions import with_session_column
from mvpa_pairs.tables import ONLY_TASK


@dataclass(frozen=True)
class DisplayTable:
    """Cells that are ready to show. The columns in `numbers` are set to the right."""

    title: str
    cells: pd.DataFrame
    numbers: tuple[str, ...] = ()
    longest_unfolded: int = 12

    @property
    def folded(self) -> bool:
        return len(self.cells) > self.longest_unfolded

    @property
    def shown_cells(self) -> pd.DataFrame:
        """With a column for the tasks and one for the sessions, each only where the data have them."""
        if "Task" not in self.cells:
            return self.cells
        cells = with_session_column(self.cells.rename(columns={"Task": "task"}))
        unused = [key for key, plain in (("task", ONLY_TASK), ("session", "")) if set(cells[key]) <= {plain, ""}]
        return cells.drop(columns=unused).rename(columns={"task": "Task", "session": "Session"})


class Chapter(IntEnum):
    """The parts of the page, in order."""

    RULE = 0
    PARTICIPANTS = 1
    DECODING = 2
    CONTROLS = 3
    PUBLISHED = 4


@dataclass(frozen=True)
class Passage:
    """A paragraph in plain text, and its tables. Neighbours with one title share a heading."""

    chapter: Chapter
    title: str
    sentences: Sequence[str]
    """Empty ones are skipped, and so is a passage that has no others. The first may not begin with a user's name."""
    tables: Sequence[DisplayTable] = ()
    is_main: bool = False
    """Whether it stands in results.md. All others go to supplement.md."""
