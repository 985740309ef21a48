"""Whether the cues of [displays] name positions or objects. The same code can stand for either."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.bids.column_sidecars import declared_about, levels_in
from mvpa_pairs.io.text import likeness
from mvpa_pairs.study.config.inputs import DisplaysSection
from mvpa_pairs.study.sources.conditions import quoted_names
from mvpa_pairs.study.sources.displays import Display, DisplayReader, Row

Cues = str | dict[str, list[str]] | None
"""As the key `cues` of [displays]."""


def with_meaning_of_cues(
    reader: DisplayReader, rows: Mapping[Row, Path], sidecars: Collection[Sequence[Path]]
) -> DisplayReader:
    """The reader for a study with these rows, whose runs have these sets of sidecars."""
    section = reader.section
    if section.cues or not section.attended:
        return reader
    declared = [(cues, of_run[-1]) for of_run in sidecars if (cues := cues_in_sidecars(section, of_run))]
    for cues, path in declared:
        if cues != declared[0][0]:
            cause = f"It and {declared[0][1]} give the codes of column {section.attended!r} different meanings."
            raise InputError(cause, path=path, fix="Write the position itself in that column.")
    if declared:
        return reader.with_settings(cues=declared[0][0])
    _refuse_unclear(reader, rows)
    return reader


def cues_in_sidecars(section: DisplaysSection, sidecars: Sequence[Path]) -> Cues:
    """What the `Levels` of the cues say: each is described as a position, or as the same code is among the objects."""
    levels = levels_in(declared_about(section.attended or "", sidecars))
    by_position = {
        position: codes
        for position in section.positions
        if (codes := sorted(code for code, text in levels.items() if likeness(text) == likeness(position)))
    }
    of_objects = (levels_in(declared_about(column, sidecars)).items() for column in section.positions.values())
    shared = {code for objects in of_objects for code, text in objects & levels.items() if text}
    return by_position or ("objects" if len(shared) > 1 else None)


def refuse_uncued_positions(displays: Collection[Display], section: DisplaysSection) -> None:
    """A cue such as "both" is fine, but one that means a part under another name would erase attention."""
    pairs = [display for display in displays if len(display.parts) > 1]
    others = sorted({display.other_cue for display in pairs} - {""})
    cued = {display.attended for display in pairs} - {None}
    never_cued = {part.position for display in pairs for part in display.parts} - cued
    if section.attended and (not cued or (others and never_cued)):
        held = f"It holds {quoted_names(others)}." if others else "It is empty in every pair."
        raise InputError(
            f"Column {section.attended!r} never cues the part at {quoted_names(sorted(map(str, never_cued)))}. {held}",
            fix=f"A cue names a position or an object. {_give_codes(section)} "
            "If a cue means that no part is cued, list it in [input] baseline.",
        )


def _refuse_unclear(reader: DisplayReader, rows: Mapping[Row, Path]) -> None:
    """Cues that share names with the objects are read as objects only if no other reading fits them all."""
    section = reader.section
    shown = {row: {likeness(part.object) for part in reader.parts(row)} for row in rows}
    objects = set().union(*shown.values())
    named = {row: cue for row in rows if len(shown[row]) > 1 and (cue := likeness(reader.cue(row))) in objects}
    cues = set(named.values())
    for row, cue in named.items():
        if cue in map(likeness, section.positions):
            why = "which is both a position and an object"
        elif cue not in shown[row]:
            why = "which is an object that its row does not show"
        elif len(cues) <= len(section.positions) and all(map(str.isdecimal, cues)):
            why = "which may stand for a position or for an object"
        else:
            continue
        raise InputError(
            f"Column {section.attended!r} has the cue {row.cue!r}, {why}.",
            path=rows[row],
            fix=f'{_give_codes(section)} If the cues do name objects, write cues = "objects" there.',
        )


def _give_codes(section: DisplaysSection) -> str:
    codes = ", ".join(f"{position} = {code}" for code, position in enumerate(section.positions, 1))
    return f"If the cues are codes for positions, give them under [displays], as in cues = {{ {codes} }}."
