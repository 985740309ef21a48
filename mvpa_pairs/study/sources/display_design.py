"""From events columns that say what stood where, to conditions and to the design that they make."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvpa_pairs.design import PairDesign, PartsOfPair, Single
from mvpa_pairs.errors import InputError, Problems, in_file
from mvpa_pairs.io.bids.folders import bids_subjects
from mvpa_pairs.io.bids.runs import BidsSubject
from mvpa_pairs.io.tabular.cells import Table, distinct_rows
from mvpa_pairs.io.tabular.reader import read_table
from mvpa_pairs.io.text import likeness, two_spellings
from mvpa_pairs.limits import MAX_CONDITIONS, refuse_over
from mvpa_pairs.study.config.inputs import DisplaysSection
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.sources.conditions import ConditionNames, quoted_names
from mvpa_pairs.study.sources.run_choice import choose_runs

ATTENDED, IGNORED = "attended", "ignored"


class Display(NamedTuple):
    """What was on the screen. `attended` is the position of the cued part, and `other_cue` a cue that picks no part."""

    parts: tuple[Single, ...]
    attended: str | None = None
    other_cue: str = ""

    @property
    def name(self) -> str:
        """Such as cup_above, cup_above+key_below, cup_above_attended+key_below or cup_above+key_below_cue_both."""
        parts = (f"{what}_{where}" + f"_{ATTENDED}" * (where == self.attended) for what, where in self.parts)
        return "+".join(parts) + (f"_cue_{self.other_cue}" if self.other_cue else "")


@dataclass(frozen=True)
class DisplayReader:
    """Reads the rows of an events file. The config's `names` merge objects, and say which cells mean nothing."""

    section: DisplaysSection
    names: ConditionNames
    condition_columns: list[str]

    def table(self, path: Path) -> Table:
        return read_table(path, ["onset", "duration", *self.section.columns])

    def rows(self, table: Table) -> list[Display | str]:
        """Each row's display. A row that has none, or whose condition is left out, keeps its condition's name."""
        for column in self.section.columns:
            table.require(column, "Correct its name in [displays], or add the column with n/a where nothing applies.")
        cues = table.codes(self.section.attended) if self.section.attended else np.full(len(table), "", object)
        objects = [table.codes(column) for column in self.section.positions.values()]
        codes, distinct = distinct_rows([self.kinds(table), cues, *objects])
        read = [self._row(kind, cue, cells) for kind, cue, *cells in distinct]
        return [read[code] for code in codes]

    def conditions(self, table: Table) -> np.ndarray:
        """str[row], which is empty for a row that names nothing."""
        return np.array([row if isinstance(row, str) else row.name for row in self.rows(table)], object)

    def known_cells(self, table: Table) -> set[str]:
        """The objects and cues in the table that the config names."""
        cells = {self.names.respell(cell) for column in self.section.columns for cell in set(table.codes(column))}
        return cells & self.names.known

    def kinds_merged(self, table: Table) -> list[str]:
        """The usual conditions that share a display, as a stimulus and the response to it may."""
        kinds_of = defaultdict(set)
        for row, kind in zip(self.rows(table), self.kinds(table), strict=True):
            if isinstance(row, Display):
                kinds_of[row].add(kind)
        return sorted({kind for kinds in kinds_of.values() if len(kinds) > 1 for kind in kinds})

    def kinds(self, table: Table) -> np.ndarray:
        """str[row]: the usual condition column, which the events need not have."""
        if all(map(table.find, self.condition_columns)):
            return table.joined(self.condition_columns)
        return np.full(len(table), "", object)

    def _row(self, kind: str, cue: str, cells: list[str]) -> Display | str:
        names = self.names
        if names.rename(kind) in names.baseline | names.excluded:
            return kind
        placed = zip(map(names.rename, cells), self.section.positions, strict=True)
        parts = tuple(Single(what, where) for what, where in placed if what and what not in names.baseline)
        if not parts:
            return next(filter(None, cells), kind)
        cue = "" if names.rename(cue) in names.baseline else names.rename(cue)
        field = "position" if likeness(cue) in map(likeness, self.section.positions) else "object"
        cued = [part for part in parts if likeness(getattr(part, field)) == likeness(cue)]
        if len(cued) == 1:
            return Display(parts, cued[0].position)
        return Display(parts, other_cue=cue if len(parts) > 1 else "")


def with_displays(config: StudyConfig, dataset: Path, subjects: Collection[str] = ()) -> StudyConfig:
    """The config with the design that its [displays] give, if it has them.

    Every subject's events are read, so that jobs which analyse one subject each agree on the design. If the job is
    for some `subjects` only, another subject whose events cannot be read counts as not yet scanned. That is safe,
    as saved results hold their design, and are refused or made again if the repaired events change it.
    """
    if config.displays is None or not dataset.is_dir():
        return config
    reader, problems = DisplayReader(config.displays, ConditionNames(config), config.input.condition_column), Problems()
    first_seen: dict[Display, Path] = {}

    @cache  # All subjects may inherit one file.
    def displays_in(path: Path) -> list[Display]:
        return [row for row in dict.fromkeys(reader.rows(reader.table(path))) if isinstance(row, Display)]

    if not (paths := _events_files(config, dataset)):
        return config  # The subjects' plans say why there are no events.
    asked_for = subjects or paths
    for subject, of_subject in paths.items():
        found, own_problems = [], problems if subject in asked_for else Problems()
        for path in of_subject:
            with own_problems.collect():
                found += [(display, path) for display in displays_in(path)]
        if own_problems and subject not in asked_for:
            warning = "The design of [displays] leaves out sub-%s for now, whose events cannot be read."
            logging.getLogger("mvpa_pairs").warning(f"{warning} `mvpa-pairs check` says why.", subject)
            continue
        for display, path in found:
            first_seen.setdefault(display, path)
    problems.raise_if_any()
    with in_file(dataset):
        # An excluded single stays for now, so that its pairs go with it as they do in [pairs].
        excluded = reader.names.excluded
        kept = {each: path for each, path in first_seen.items() if len(each.parts) == 1 or each.name not in excluded}
        _check_names(kept, reader)
        return config.with_design(_design_of(kept, config.displays, config))


def never_alone(displays: Collection[Display]) -> dict[str, Single]:
    """The displays that have a part with no single, each with such a part."""
    singles = _singles(displays)
    return {display.name: part for display in displays for part in display.parts if not _single_for(part, singles)}


def _singles(displays: Collection[Display]) -> dict[Single, str]:
    """Where an object was shown alone both with and without attention, its single is the unattended one."""
    alone = sorted((each for each in displays if len(each.parts) == 1), key=lambda each: each.attended is None)
    return {display.parts[0]: display.name for display in alone}


def _design_of(displays: Collection[Display], section: DisplaysSection, config: StudyConfig) -> PairDesign:
    """Displays of one object are the singles, and the others are the pairs."""
    fix = "Check that the columns of [displays] name kinds of object, or merge exemplars under [conditions]."
    refuse_over(MAX_CONDITIONS, len(displays), "displays", fix=fix)
    singles = _singles(displays)
    if lacking := never_alone(displays):
        parts = quoted_names(dict.fromkeys(f"{what} at {where}" for what, where in sorted(lacking.values())))
        raise InputError(
            f"These parts of pairs are never shown alone: {parts}.",
            fix="If such a name means that nothing was there, list it in [input] baseline. "
            f"Otherwise leave out {quoted_names(sorted(lacking))} with [exclude] conditions.",
        )
    pairs = {display.name: _parts_of(display, singles) for display in displays if len(display.parts) > 1}
    if not pairs:
        raise InputError(
            "No events row of the analysed runs has an object at two positions of [displays].",
            fix="Check [input] task and [displays]. A display is one row, with a column for each position.",
        )
    _check_cues(displays, section)
    declared = {name: single for single, name in singles.items()}
    orders = {"position_order": list(section.positions), "role_order": [ATTENDED, IGNORED]}
    return PairDesign(pairs, declared, config.factors, config.pair_types, **orders)


def _parts_of(display: Display, singles: Mapping[Single, str]) -> PartsOfPair:
    at = {part.position: _single_for(part, singles) for part in display.parts}
    if display.attended is None:
        return list(at.values())
    attended, ignored = at.pop(display.attended), list(at.values())
    return {ATTENDED: attended, IGNORED: ignored if ignored[1:] else ignored[0]}


def _single_for(part: Single, singles: Mapping[Single, str]) -> str:
    """The single at the part's position or else, as when singles are shown at the centre, the object's only one."""
    elsewhere = [name for single, name in singles.items() if single.object == part.object]
    return singles.get(part, elsewhere[0] if len(elsewhere) == 1 else "")


def _events_files(config: StudyConfig, dataset: Path) -> dict[str, list[Path]]:
    """By subject, for those who have any."""
    paths = {}
    for subject in bids_subjects(dataset, config.input.derivatives):
        if subject not in config.exclude.subjects:
            with suppress(InputError):  # The subject's own plan reports it.
                runs = choose_runs(BidsSubject(dataset, subject, config.input.derivatives), config)
                if found := [run.events for task in config.input.task for run in runs.get(task, []) if run.events]:
                    paths[subject] = list(dict.fromkeys(found))
    return paths


def _check_names(first_seen: Mapping[Display, Path], reader: DisplayReader) -> None:
    objects = {part.object: path for display, path in reversed(list(first_seen.items())) for part in display.parts}
    if alike := two_spellings(sorted(objects)):
        raise InputError(
            f"The events have the objects {alike[0]!r} and {alike[1]!r}, which may or may not be the same.",
            path=objects[alike[1]],
            fix="If they are, merge them under [conditions]. If not, rename both there.",
        )
    by_name: dict[str, Display] = {}
    for display, path in first_seen.items():
        if by_name.setdefault(display.name, display) != display:
            cause = f"Two different displays would both be called {display.name!r}."
            raise InputError(cause, path=path, fix="Rename an object under [conditions], or a position in [displays].")
        if display.name in reader.names.new_names:
            cause = f"[conditions] renames the display {display.name!r}."
            raise InputError(cause, fix="With [displays], it renames objects and cues. Displays are named after those.")


def _check_cues(displays: Collection[Display], section: DisplaysSection) -> None:
    """A cue such as "both" is fine, but one that means a part under another name would erase attention."""
    pairs = [display for display in displays if len(display.parts) > 1]
    others = sorted({display.other_cue for display in pairs} - {""})
    cued = {display.attended for display in pairs} - {None}
    never_cued = {part.position for display in pairs for part in display.parts} - cued
    if section.attended and (not cued or (others and never_cued)):
        held = f"It holds {quoted_names(others)}." if others else "It is empty in every pair."
        raise InputError(
            f"Column {section.attended!r} never cues the part at {quoted_names(sorted(map(str, never_cued)))}. {held}",
            fix="A cue names a position or an object. Rename the positions, or the cues under [conditions]. "
            "If a cue means that no part is cued, list it in [input] baseline.",
        )
