"""From the displays in all subjects' events to the design that they make."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import pandas as pd

from mvpa_pairs.design import ALL_PAIRS, MIXED_TYPES, OTHER_PAIRS, PairDesign, PartsOfPair, Single
from mvpa_pairs.errors import InputError, Problems, in_file
from mvpa_pairs.io.bids.folders import bids_subjects
from mvpa_pairs.io.bids.runs import BidsSubject, BoldRun
from mvpa_pairs.io.text import two_spellings
from mvpa_pairs.limits import MAX_CONDITIONS, refuse_over
from mvpa_pairs.study.config.inputs import DisplaysSection
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.sources.conditions import ConditionNames, quoted_names
from mvpa_pairs.study.sources.cues import refuse_uncued_positions, with_meaning_of_cues
from mvpa_pairs.study.sources.displays import ATTENDED, IGNORED, Display, DisplayReader, Row
from mvpa_pairs.study.sources.run_choice import choose_runs

_Singles = Mapping[str, Mapping[Single, str]]
"""For each value of `by`, the name of each single."""


def with_displays(config: StudyConfig, dataset: Path, subjects: Collection[str] = ()) -> StudyConfig:
    """The config with the design that its [displays] give, if it has them, and with how their columns are read.

    Every subject's events are read, so that jobs which analyse one subject each agree on the design. If the job is
    for some `subjects` only, another subject whose events cannot be read counts as not yet scanned. That is safe,
    as saved results hold their design, and are refused or made again if the repaired events change it.
    """
    if config.displays is None or not dataset.is_dir():
        return config
    if not (runs := _runs_with_events(config, dataset)):
        return config  # The subjects' plans say why there are no events.
    reader = DisplayReader(config.displays, ConditionNames(config), config.input.condition_column)
    rows, sidecars = _read_all(reader, runs, subjects or runs)
    with in_file(dataset):
        reader = with_meaning_of_cues(reader, rows, sidecars).with_singles_of(rows)
        first_seen: dict[Display, Path] = {}
        for row, path in rows.items():
            # An excluded single stays for now, so that its pairs go with it as they do in [pairs].
            each = reader.read(row)
            if isinstance(each, Display) and (len(each.parts) == 1 or each.name not in reader.names.excluded):
                first_seen.setdefault(each, path)
        _check_names(first_seen, reader)
        design = _design_of(first_seen, reader.section, config)
        return config.model_copy(update={"displays": reader.section}).with_design(design)


def never_alone(displays: Collection[Display]) -> dict[str, str]:
    """The displays that have a part with no single, each with a description of such a part."""
    singles = _singles(displays)
    return {
        display.name: " at ".join(filter(None, [*part, display.level]))
        for display in displays
        for part in display.parts
        if not _single_for(part, display.level, singles)
    }


def _runs_with_events(config: StudyConfig, dataset: Path) -> dict[str, list[BoldRun]]:
    """By subject, for those who have any."""
    found = {}
    for subject in bids_subjects(dataset, config.input.derivatives):
        if subject not in config.exclude.subjects:
            with suppress(InputError):  # The subject's own plan reports it.
                runs = choose_runs(BidsSubject(dataset, subject, config.input.derivatives), config)
                found[subject] = [run for task in config.input.task for run in runs.get(task, []) if run.events]
    return {subject: runs for subject, runs in found.items() if runs}


def _read_all(
    reader: DisplayReader, runs: Mapping[str, list[BoldRun]], asked_for: Collection[str]
) -> tuple[dict[Row, Path], list[tuple[Path, ...]]]:
    """The distinct rows, each with the first file that has it, and the distinct sets of sidecars."""
    problems, first_seen, sidecars = Problems(), dict[Row, Path](), list[tuple[Path, ...]]()

    @cache  # All subjects may inherit one file.
    def rows_in(path: Path) -> list[Row]:
        return reader.distinct(reader.table(path))[1]

    for subject, of_subject in runs.items():
        found, own_problems = [], problems if subject in asked_for else Problems()
        for path in dict.fromkeys(run.events for run in of_subject if run.events):
            with own_problems.collect():
                found += [(row, path) for row in rows_in(path)]
        if own_problems and subject not in asked_for:
            warning = "The design of [displays] leaves out sub-%s for now, whose events cannot be read."
            logging.getLogger("mvpa_pairs").warning(f"{warning} `mvpa-pairs check` says why.", subject)
            continue
        sidecars += [tuple(run.events_sidecars) for run in of_subject]
        for row, path in found:
            first_seen.setdefault(row, path)
    problems.raise_if_any()
    return first_seen, list(dict.fromkeys(sidecars))


def _singles(displays: Collection[Display]) -> _Singles:
    """Where an object was shown alone both with and without attention, its single is the unattended one."""
    singles: dict[str, dict[Single, str]] = defaultdict(dict)
    for display in sorted((each for each in displays if len(each.parts) == 1), key=lambda each: each.attended is None):
        singles[display.level][display.parts[0]] = display.name
    return dict(singles)


def _single_for(part: Single, level: str, singles: _Singles) -> str:
    """The single at the part's position or else, as when singles are shown at the centre, the object's only one.

    It has the pair's value of `by` or else none, as a single has no separation.
    """
    for candidates in (singles.get(level, {}), singles.get("", {})):
        elsewhere = [name for single, name in candidates.items() if single.object == part.object]
        if part in candidates or len(elsewhere) == 1:
            return candidates.get(part, elsewhere[0])
    return ""


def _design_of(displays: Collection[Display], section: DisplaysSection, config: StudyConfig) -> PairDesign:
    """Displays of one object are the singles, and the others are the pairs."""
    fix = "Check that the columns of [displays] name kinds of object, or merge exemplars under [conditions]."
    refuse_over(MAX_CONDITIONS, len(displays), "displays", fix=fix)
    if lacking := never_alone(displays):
        raise InputError(
            f"These parts of pairs are never shown alone: {quoted_names(sorted(set(lacking.values())))}.",
            fix="If such a name means that nothing was there, list it in [input] baseline. "
            + f"If {section.by!r} does not apply to singles, give them n/a in that column. " * bool(section.by)
            + f"Otherwise leave out {quoted_names(sorted(lacking))} with [exclude] conditions.",
        )
    if not (several := [display for display in displays if len(display.parts) > 1]):
        raise InputError(
            "No events row of the analysed runs has an object at two positions of [displays].",
            fix="Check [input] task and [displays]. A display is one row, with a column for each position.",
        )
    refuse_uncued_positions(displays, section)
    singles = _singles(displays)
    declared = {name: single for of_level in singles.values() for single, name in of_level.items()}
    if _columns_are_roles(section, singles):
        declared = {name: Single(single.object) for name, single in declared.items()}
        pairs = {display.name: _parts_of(display, ATTENDED, singles) for display in several}
    else:
        pairs = {display.name: _parts_of(display, display.attended, singles) for display in several}
    types = _types_of(several, section, config) if section.by else config.pair_types
    orders = {"position_order": list(section.positions), "role_order": [ATTENDED, IGNORED]}
    return PairDesign(pairs, declared, config.factors, types, **orders)


def _columns_are_roles(section: DisplaysSection, singles: _Singles) -> bool:
    """Superimposed objects are logged as the attended one and the other, and have no positions."""
    n_singles = Counter((level, single.object) for level, of_level in singles.items() for single in of_level)
    return ATTENDED in section.positions and not section.attended and max(n_singles.values()) == 1


def _parts_of(display: Display, attended: str | None, singles: _Singles) -> PartsOfPair:
    at = {part.position: _single_for(part, display.level, singles) for part in display.parts}
    if attended not in at:
        return list(at.values())
    cued, ignored = at.pop(attended), list(at.values())
    return {ATTENDED: cued, IGNORED: ignored if ignored[1:] else ignored[0]}


def _types_of(pairs: Collection[Display], section: DisplaysSection, config: StudyConfig) -> dict[str, list[str]]:
    """In the order in which [conditions] names the values of `by`, or else of their size, or else of the alphabet."""
    if config.pair_types:
        raise InputError("[displays] by gives the types of pair, but [pair_types] lists them too.", fix="Keep one.")
    if not (levels := sorted({display.level for display in pairs} - {""})):
        raise InputError(f"Column {section.by!r} is empty in every pair.", fix="Correct [displays] by, or remove it.")
    has_rest = any(not display.level for display in pairs)
    for name in sorted({ALL_PAIRS, MIXED_TYPES, *[OTHER_PAIRS] * has_rest}.intersection(levels)):
        cause = f"Column {section.by!r} has the value {name!r}, which the tables use as a type of pair already."
        raise InputError(cause, fix="Rename it under [conditions].")
    sizes = pd.to_numeric(pd.Series(levels, levels), errors="coerce").sort_values(kind="stable")
    ordered = dict.fromkeys([*(name for name in config.conditions if name in levels), *sizes.index])
    return {level: [display.name for display in pairs if display.level == level] for level in ordered}


def _check_names(first_seen: Mapping[Display, Path], reader: DisplayReader) -> None:
    latest_first = list(reversed(list(first_seen.items())))
    objects = {part.object: path for display, path in latest_first for part in display.parts}
    levels = {display.level: path for display, path in latest_first}
    for what, paths in (("objects", objects), (f"values of {reader.section.by!r}", levels)):
        if alike := two_spellings(sorted(paths)):
            raise InputError(
                f"The events have the {what} {alike[0]!r} and {alike[1]!r}, which may or may not be the same.",
                path=paths[alike[1]],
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
