"""What was on the screen in each row of an events file, by the columns that [displays] names."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvpa_pairs.design import Single
from mvpa_pairs.io.tabular.cells import Table, distinct_rows
from mvpa_pairs.io.tabular.reader import read_table
from mvpa_pairs.io.text import likeness
from mvpa_pairs.study.config.inputs import DisplaysSection
from mvpa_pairs.study.sources.conditions import ConditionNames

ATTENDED, IGNORED = "attended", "ignored"


class Row(NamedTuple):
    """The cells of a row as they are written: its usual condition, its cue, its value of `by`, and its objects."""

    kind: str
    cue: str
    level: str
    objects: tuple[str, ...]


class Display(NamedTuple):
    """What was on the screen. `attended` is the position of the cued part, and `other_cue` a cue that picks no part."""

    parts: tuple[Single, ...]
    attended: str | None = None
    other_cue: str = ""
    level: str = ""
    """Its value in the column `by`."""

    @property
    def name(self) -> str:
        """Such as cup_above, cup_above_attended+key_below, cup_above+key_below_cue_both or cup_above_at_low."""
        parts = "+".join(
            f"{what}_{where or 'alone'}" + f"_{ATTENDED}" * (where is not None and where == self.attended)
            for what, where in self.parts
        )
        return parts + f"_cue_{self.other_cue}" * bool(self.other_cue) + f"_at_{self.level}" * bool(self.level)


@dataclass(frozen=True)
class DisplayReader:
    """Reads the rows of an events file. The config's `names` merge objects, and say which cells mean nothing."""

    section: DisplaysSection
    names: ConditionNames
    condition_columns: list[str]

    def table(self, path: Path) -> Table:
        return read_table(path, ["onset", "duration", *self.section.columns])

    def distinct(self, table: Table) -> tuple[np.ndarray, list[Row]]:
        """Each row's place among the table's distinct rows, and those."""
        section, empty = self.section, np.full(len(table), "", object)
        for column in section.columns:
            table.require(column, "Correct its name in [displays], or add the column with n/a where nothing applies.")
        # The events need not have the usual condition column.
        kinds = table.joined(self.condition_columns) if all(map(table.find, self.condition_columns)) else empty
        columns = [section.attended, section.by, *section.positions.values()]
        places, rows = distinct_rows([kinds, *(table.codes(column) if column else empty for column in columns)])
        return places, [Row(kind, cue, level, tuple(objects)) for kind, cue, level, *objects in rows]

    def conditions(self, table: Table) -> np.ndarray:
        """str[row], which is empty for a row that names nothing."""
        places, rows = self.distinct(table)
        return np.array([read if isinstance(read, str) else read.name for read in map(self.read, rows)], object)[places]

    def known_cells(self, table: Table) -> set[str]:
        """The objects and cues in the table that the config names."""
        cells = {self.names.respell(cell) for column in self.section.columns for cell in set(table.codes(column))}
        return cells & self.names.known

    def kinds_merged(self, table: Table) -> list[str]:
        """The usual conditions that share a display, as a stimulus and the response to it may."""
        kinds_of = defaultdict(set)
        for row in self.distinct(table)[1]:
            if isinstance(display := self.read(row), Display):
                kinds_of[display].add(row.kind)
        return sorted({kind for kinds in kinds_of.values() if len(kinds) > 1 for kind in kinds})

    def parts(self, row: Row) -> tuple[Single, ...]:
        """The objects in a row. None count if its usual condition is the baseline or is excluded."""
        names = self.names
        if names.rename(row.kind) in names.baseline | names.excluded:
            return ()
        placed = zip(map(names.rename, row.objects), self.section.positions, strict=True)
        return tuple(Single(what, where) for what, where in placed if what and what not in names.baseline)

    def cue(self, row: Row) -> str:
        """Under its new name, or empty if it means that nothing was cued."""
        return "" if (cue := self.names.rename(row.cue)) in self.names.baseline else cue

    def read(self, row: Row) -> Display | str:
        """The row's display. A row that has none, or whose condition is left out, keeps its condition's name."""
        names, parts = self.names, self.parts(row)
        if not parts:
            is_left_out = names.rename(row.kind) in names.baseline | names.excluded
            return row.kind if is_left_out else next(filter(None, row.objects), row.kind)
        level = names.rename(row.level)
        if self.section.single_fills_all and self._fill_all(parts):
            return Display((Single(parts[0].object),), level=level)
        if len(cued := self._cued(row, parts)) == 1:
            return Display(parts, cued[0].position, level=level)
        return Display(parts, other_cue=self.cue(row) if len(parts) > 1 else "", level=level)

    def with_singles_of(self, rows: Collection[Row]) -> "DisplayReader":
        """The reader for a study with these rows. Some programs log a single by writing it in every column."""
        shown = [parts for parts in map(self.parts, rows) if parts]
        if self.section.single_fills_all is None and all(len(parts) > 1 for parts in shown):
            return self.with_settings(single_fills_all=True) if any(map(self._fill_all, shown)) else self
        return self

    def with_settings(self, **keys: object) -> "DisplayReader":
        return replace(self, section=DisplaysSection.model_validate(self.section.model_dump() | keys))

    def _fill_all(self, parts: tuple[Single, ...]) -> bool:
        return len(parts) == len(self.section.positions) and len({part.object for part in parts}) == 1

    def _cued(self, row: Row, parts: tuple[Single, ...]) -> list[Single]:
        section, cue = self.section, likeness(self.cue(row))
        if isinstance(section.cues, dict):
            return [part for part in parts if part.position == section.cued_positions.get(likeness(row.cue))]
        field = "position" if not section.cues and cue in map(likeness, section.positions) else "object"
        return [part for part in parts if likeness(getattr(part, field)) == cue]
