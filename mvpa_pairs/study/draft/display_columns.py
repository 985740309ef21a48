"""[displays], guessed from events whose columns name the object at each position."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations, product
from pathlib import Path

import numpy as np

from mvpa_pairs.io.tabular.cells import Table
from mvpa_pairs.io.text import likeness
from mvpa_pairs.study.config.inputs import DisplaysSection
from mvpa_pairs.study.sources.conditions import BASELINE_NAMES
from mvpa_pairs.study.sources.cues import cues_in_sidecars
from mvpa_pairs.study.sources.displays import ATTENDED, IGNORED

_CUE = re.compile(r"cue|att(end|ention|n)|^target", re.I)
_ATTENDED = re.compile(r"(?<![a-z])(attended|cued)", re.I)
_IGNORED = re.compile(r"un(attended|cued)|ignored", re.I)
_NOT_OBJECTS = re.compile(r"onset|duration|time|resp|button|key|answer|correct|trial|condition|prev|next", re.I)
_SYNONYMS = (
    ("above", "top", "upper", "up"),
    ("left", "l"),
    ("centre", "center", "middle", "central", "mid"),
    ("right", "r"),
    ("below", "bottom", "lower", "down"),
)
_NOTHING = re.compile(r"none|nothing|empty|absent|na|nan|-", re.I)
_MOST_OBJECTS = 100


def placeholders(runs: Sequence[Table], columns: Iterable[str]) -> list[str]:
    """The cells of these columns that seem to mean that nothing was there."""
    cells = {cell for run in runs for column in columns if run.find(column) for cell in run.codes(column)}
    return sorted(cell for cell in cells if _NOTHING.fullmatch(cell) or BASELINE_NAMES.fullmatch(cell))


def cue_columns(run: Table) -> list[str]:
    """The columns whose names suggest a cue."""
    return [column for column in run.columns if _CUE.search(column) and not _NOT_OBJECTS.search(column)]


def guess_displays(runs: Sequence[Table], sidecars: Sequence[Path] = ()) -> DisplaysSection | None:
    """None unless some columns name the same objects, which stand alone in some rows and together in others."""
    if not runs:
        return None
    shared = [column for column in runs[0].columns if all(run.columns.count(column) == 1 for run in runs)]
    cells = {column: np.concatenate([run.codes(column) for run in runs]) for column in shared}
    nothing = ["", *placeholders(runs, shared)]
    values = {column: set(of_column) - set(nothing) for column, of_column in cells.items()}
    candidates = [
        column
        for column, names in values.items()
        if 0 < len(names) <= _MOST_OBJECTS
        and all(re.search(r"[^\W\d]", name) for name in names)
        and not _NOT_OBJECTS.search(column)
    ]

    def hold_singles_and_pairs(columns: Sequence[str], may_fill_all: bool) -> bool:
        shown = np.array([~np.isin(cells[column], nothing) for column in columns])
        are_same = np.all([cells[column] == cells[columns[0]] for column in columns], axis=0) & shown.all(axis=0)
        is_single = shown.sum(axis=0) == 1
        is_single = are_same if may_fill_all and not is_single.any() else is_single
        return bool(is_single.any() and (~is_single & (shown.sum(axis=0) > 1)).any())

    for roles in product(filter(_ATTENDED.search, candidates), filter(_IGNORED.search, candidates)):
        if len(set(roles)) == 2 and values[roles[0]] & values[roles[1]] and hold_singles_and_pairs(roles, True):
            return DisplaysSection(positions={ATTENDED: roles[0], IGNORED: roles[1]})
    candidates = [column for column in candidates if not _CUE.search(column)]
    alike = {column for a, b in combinations(candidates, 2) if values[a] & values[b] for column in (a, b)}
    placed = [column for column in candidates if _synonyms_in(column)]
    columns = placed if len(placed) > 1 else [column for column in candidates if column in alike]
    if not (columns and hold_singles_and_pairs(columns, may_fill_all=len(placed) > 1)):
        return None
    n_shown = np.sum([~np.isin(cells[column], nothing) for column in columns], axis=0)
    # A column that is always filled beside another, as a category is beside its exemplar, is no position.
    if len(placed) < 2 and not all(((n_shown == 1) & ~np.isin(cells[column], nothing)).any() for column in columns):
        return None
    objects = {likeness(name) for column in columns for name in values[column]}
    for cue in filter(_CUE.search, values):
        cues = set(map(likeness, values[cue]))
        positions = _positions(columns, cues)
        section = DisplaysSection(positions=positions, attended=cue)
        if declared := cues_in_sidecars(section, sidecars):
            return section.model_copy(update={"cues": declared})
        if cues & set(map(likeness, positions)):
            return section
        if cues & objects:
            return section.model_copy(update={"cues": "objects"})
    return DisplaysSection(positions=_positions(columns, set()))


def _synonyms_in(column: str) -> list[str]:
    """The names of the one position that the column's name holds, with the name as written first."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)]
    found = [[word, *synonyms] for word in words for synonyms in _SYNONYMS if word in synonyms]
    return found[0] if len(found) == 1 else []


def _positions(columns: list[str], cues: set[str]) -> dict[str, str]:
    """Each column under the name of its position, as the cues spell it if they do."""
    names = [_synonyms_in(column) or [column] for column in columns]
    chosen = [next((name for name in synonyms if name in cues), synonyms[0]) for synonyms in names]
    return dict(zip(chosen if len(set(chosen)) == len(chosen) else columns, columns, strict=True))
