"""The survey of a BIDS dataset: its preprocessed folder, its variants and its events."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.bids.files import IMAGE, TSV, BidsFile
from mvpa_pairs.io.bids.folders import (
    bids_subjects,
    outputs_beside,
    pipelines_with_bold,
    raw_files,
)
from mvpa_pairs.io.bids.runs import GRID_ENTITIES, NO_LABEL, BidsSubject, BoldRun, matching, open_choices
from mvpa_pairs.io.bids.timing import Timing, read_timing
from mvpa_pairs.io.images.reading import open_image
from mvpa_pairs.io.surfaces.meshes import find_meshes, is_in_own_space
from mvpa_pairs.io.tabular.cells import Table, column_key
from mvpa_pairs.io.tabular.reader import read_table
from mvpa_pairs.space.images import grid_of
from mvpa_pairs.study.config.inputs import DisplaysSection, config_key
from mvpa_pairs.study.draft.display_columns import cue_columns, guess_displays, placeholders
from mvpa_pairs.study.draft.survey import MOST_SUBJECTS, Survey
from mvpa_pairs.study.loading import parse_config
from mvpa_pairs.study.sources.conditions import ConditionNames
from mvpa_pairs.study.sources.displays import ATTENDED, Display, DisplayReader, Row
from mvpa_pairs.study.sources.run_choice import best_label, refuse_unaligned

_MOST_CONDITIONS = 200
_FILLED = 0.98
_NOT_CONDITIONS = re.compile("onset|duration|time|^rt$|resp|button|key|correct|acc|trial(no|num)|rating")


def from_dataset(folder: Path, dataset: Path) -> str:
    """A folder that was given from the working folder, or else from the dataset, as the config names it."""
    if not folder.is_dir() and not (folder := dataset / folder).is_dir():
        raise InputError("There is no such folder of preprocessed data.", path=folder, fix="Correct --derivatives.")
    return Path(os.path.relpath(folder.resolve(), dataset.resolve())).as_posix()


def survey_beside(dataset: Path) -> Survey | None:
    """Of the one folder next to a raw dataset that has preprocessed runs of its subjects."""
    subjects = bids_subjects(dataset, None)[:MOST_SUBJECTS]
    found = {
        files.root.resolve(): name
        for name in (outputs_beside(dataset) if subjects else [])
        for subject in subjects
        for files in pipelines_with_bold(dataset, subject, name)
        if _tasks_in(files.all("bold", IMAGE)) & _tasks_in(raw_files(dataset, subject).all("events", TSV))
    }
    if len(found) > 1:
        cause = f"Several folders beside it hold preprocessed BOLD: {', '.join(found.values())}."
        raise InputError(cause, path=dataset, fix="Choose one with --derivatives FOLDER.")
    if survey := survey_bold(dataset, *found.values()) if found else None:
        survey.remarks["derivatives"] = "CHECK: found beside the dataset. It must have been made from it."
    return survey


def _tasks_in(files: list[BidsFile]) -> set[str]:
    return {file.entities["task"] for file in files if "task" in file.entities}


def survey_bold(dataset: Path, named: str | None) -> Survey | None:
    subjects = bids_subjects(dataset, named)
    found = ((subject, pipelines_with_bold(dataset, subject, named)) for subject in subjects)
    sample = dict(islice(((subject, pipelines) for subject, pipelines in found if pipelines), MOST_SUBJECTS))
    if not sample:
        return None
    roots = (files.root for each in sample.values() for files in each)
    pipelines = Counter(named or root.relative_to(dataset).as_posix() for root in roots)
    derivatives = max(pipelines, key=lambda name: ("fmriprep" in name, pipelines[name]))
    survey = Survey({"derivatives": derivatives}, n_subjects=len(subjects))
    if others := sorted(set(pipelines) - {derivatives}):
        survey.remarks["derivatives"] = f"There is also {', '.join(others)}."
    files = [BidsSubject(dataset, subject, derivatives) for subject in sample]
    variants = [images for each in files for task in each.tasks for images in each.variants([task]).values()]
    choices = _choose_variants(variants, survey)
    by_task: dict[str, dict[str, list[BoldRun]]] = defaultdict(dict)
    for subject in files:
        for task in subject.tasks:
            by_task[task][subject.subject] = runs = list(_chosen_runs(subject, task, choices))
            survey.timings.setdefault(task, set()).update(_readable_timings(runs, subject.by_fmriprep))
        refuse_unaligned(subject, [run.bold for runs in by_task.values() for run in runs.get(subject.subject, [])])
    for task, by_subject in by_task.items():
        _survey_events(survey, task, by_subject)
    if not survey.tasks:
        fix = "Name the raw dataset, whose events files have a column such as trial_type, and add --derivatives FOLDER."
        raise InputError("No preprocessed run has events with a condition.", path=dataset, fix=fix)
    run = next(iter(survey.first_runs.values())).bold
    subject = next(each for each in files if each.subject == run.entities["sub"])
    if run.is_surface:
        _survey_mesh(survey, run, subject, dataset)
    return survey


def _survey_mesh(survey: Survey, run: BidsFile, subject: BidsSubject, dataset: Path) -> None:
    try:
        sizes = grid_of(open_image(run.path)).mesh_sizes
    except InputError:  # `check` reports it.
        return
    files = find_meshes(run.entities.get("space", ""), subject.subject, sizes, subject.home.parent, dataset)
    survey.lacks_mesh, survey.has_own_mesh = not files, is_in_own_space(files or {})


def _chosen_runs(subject: BidsSubject, task: str, choices: dict[str, str]) -> Iterator[BoldRun]:
    for name, variants in subject.variants([task]).items():
        with suppress(InputError):  # `check` reports a run that lacks the chosen variant.
            yield from (subject.run(name, image) for image in matching(variants, choices))


def _readable_timings(runs: list[BoldRun], by_fmriprep: bool) -> Iterator[Timing]:
    for run in runs:
        with suppress(InputError):
            yield read_timing(run, by_fmriprep)


def _choose_variants(runs: list[list[BidsFile]], survey: Survey) -> dict[str, str]:
    """Decide one entity at a time, as the choice of a space often settles the resolution and the echo too."""
    choices: dict[str, str] = {}
    runs = [_without_further_processing(images) for images in runs]
    while undecided := open_choices(runs):
        entity, labels = next(iter(undecided.items()))
        label = best_label([image for images in runs for image in images], entity, labels)
        runs = [[image for image in images if image.entities.get(entity, NO_LABEL) == label] for images in runs]
        key = config_key(entity)
        choices[entity] = survey.input[key] = label
        doubt = "" if entity in GRID_ENTITIES or label == NO_LABEL else "CHECK: "
        survey.remarks[key] = f"{doubt}There is also {', '.join(other for other in labels if other != label)}."
    return choices


def _without_further_processing(images: list[BidsFile]) -> list[BidsFile]:
    """fMRIPrep's plain output, if a run has it: its volumes have desc-preproc, and its surfaces no desc."""
    plain = [image for image in images if image.entities.get("desc") == "preproc"]
    surfaces = [image for image in images if image.is_surface and "desc" not in image.entities]
    return plain + surfaces if plain else images


def _survey_events(survey: Survey, task: str, runs: dict[str, list[BoldRun]]) -> None:
    tables = {subject: list(_readable_events(of_subject)) for subject, of_subject in runs.items()}
    first = next((of_subject for of_subject in tables.values() if of_subject), [])
    first_run = next((run for of_subject in runs.values() for run in of_subject), None)
    displays = guess_displays(first, first_run.events_sidecars if first_run else [])
    if not (first_run and (columns := ["trial_type"] if displays else _condition_columns(first))):
        return
    survey.condition_columns[task] = column = columns[0]
    survey.first_runs[task] = first_run
    survey.framing[task] = _framing(first, column)
    if columns[1:]:
        survey.remarks.setdefault("condition_column", f"Others: {', '.join(columns[1:6])}. A list joins several.")
    if rating := first[0].find("rating"):
        survey.input["rating_column"] = rating
    names_in = _display_names(survey, task, displays, tables) if displays else partial(_names, column=column)
    survey.tasks[task] = {
        subject: list(map(names_in, of_subject)) for subject, of_subject in tables.items() if of_subject
    }


def _display_names(
    survey: Survey, task: str, section: DisplaysSection, tables: dict[str, list[Table]]
) -> Callable[[Table], set[str]]:
    """Note the task's displays in the survey, and return what gives the conditions of one of its runs."""
    runs = [table for of_subject in tables.values() for table in of_subject]
    nothing = placeholders(runs, [*section.positions.values(), "trial_type"])
    config = parse_config({"input": {"task": task, "baseline": nothing}}, Path())
    reader = DisplayReader(section, ConditionNames(config), config.input.condition_column)
    rows: dict[Table, list[Row]] = {table: [] for table in runs}
    for table in runs:
        with suppress(InputError):  # `check` reports a run that lacks a column.
            rows[table] = reader.distinct(table)[1]
    reader = reader.with_singles_of({row for of_run in rows.values() for row in of_run})
    read = {table: set(map(reader.read, rows[table])) for table in runs}
    survey.displays[task] = reader.section
    survey.placeholders.update(nothing)
    survey.shown[task] = {each for of_run in read.values() for each in of_run if isinstance(each, Display)}
    if not (section.attended or ATTENDED in section.positions):
        survey.unread_cues = cue_columns(runs[0])
    return lambda table: {each if isinstance(each, str) else each.name for each in read[table]} - {""}


def _framing(runs: list[Table], column: str) -> set[str]:
    """Where rows fill the runs, the rest is among them, whatever its code. It is what only opens or closes a run."""
    outer, inner = set[str](), set[str]()
    for table in runs:
        try:
            onsets, durations, names = table.numbers("onset"), table.numbers("duration"), table.codes(column)
        except InputError:
            return set()
        if not len(table) or durations.sum() < _FILLED * (onsets + durations).max():
            return set()
        in_order = names[np.argsort(onsets, kind="stable")]
        outer.update(in_order[[0, -1]])
        inner.update(in_order[1:-1])
    return outer - inner - {""}


def _readable_events(runs: list[BoldRun]) -> Iterator[Table]:
    """Resting runs often have an empty events file. `check` reports those of the tasks that are analysed."""
    for path in (run.events for run in runs if run.events):
        with suppress(InputError):
            yield read_table(path, ["onset", "duration"])


def _condition_columns(runs: list[Table]) -> list[str]:
    """The columns that could name conditions, the likeliest first: those whose values recur in other runs."""
    scores = {}
    for column in runs[0].columns if runs else []:
        is_usual = column_key(column) in ("trialtype", "condition")
        n_runs = Counter(name for table in runs for name in _names(table, column))
        if (1 if is_usual else 2) <= len(n_runs) <= _MOST_CONDITIONS and not _NOT_CONDITIONS.search(column_key(column)):
            recurring = sum(count >= min(2, len(runs)) for count in n_runs.values())
            is_text = any(re.search(r"[^\W\d]", name) for name in n_runs)
            scores[column] = (recurring > 1, is_usual, recurring > len(n_runs) / 2, len(n_runs) > 2, is_text)
    return sorted(scores, key=lambda column: scores[column], reverse=True)


def _names(table: Table, column: str) -> set[str]:
    return set(table.codes(column)) - {""} if table.find(column) else set()
