"""`mvpa-pairs run`: a dataset and its config to tables, figures and a report."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

from mvpa_pairs.compute import usable_cores, workers_importing
from mvpa_pairs.errors import InputError, Problems
from mvpa_pairs.io.ledger import telling_what_is_set_aside
from mvpa_pairs.io.results.access import sole_access
from mvpa_pairs.io.results.clearing import retire_group_results
from mvpa_pairs.io.results.folder import GROUP_RECORD, refuse_newer_format
from mvpa_pairs.io.surfaces.meshes import places_of_meshes
from mvpa_pairs.io.writing import read_record
from mvpa_pairs.provenance import report_digest
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.group import run_group
from mvpa_pairs.study.loading import ConfigSource, as_config
from mvpa_pairs.study.parallel import workers, workers_compiling
from mvpa_pairs.study.participant import Readiness, SubjectOutcome
from mvpa_pairs.study.reuse.snapshots import recall, remember, snapshot
from mvpa_pairs.study.reuse.steps import content_of, fingerprint
from mvpa_pairs.study.reuse.subject_folder import SubjectFolder
from mvpa_pairs.study.run import (
    StageProgress,
    check_participants,
    prepare_results_folder,
    refuse_changed_input,
    run_participants,
    warnings_of,
)
from mvpa_pairs.study.sources.display_design import with_displays
from mvpa_pairs.study.subjects import (
    find_subjects,
    list_subjects,
    subject_labels,
)

_MOST_WARNINGS = 5
# A report seldom has figures enough for more workers.
_MOST_DRAWING = 4


@dataclass(frozen=True)
class StudyOutcome:
    """What `run_study` did. `print` gives its failures, its warnings and where the results are.

    Parameters
    ----------
    out : Path
        The results folder, which `load_results` opens.
    subjects : list of SubjectOutcome
        For each `subject`, the steps that were `computed` and not reused, and its `failure` if it had one.
    has_group : bool
        Whether the group level ran.
    report : Path or None
        The report, if it was written.
    warnings : list of str
        They name runs that are unlike the others, or whose timing may be wrong.

    Examples
    --------
    >>> print(mp.run_study("dataset", "results", "study.toml"))  # doctest: +SKIP
    """

    out: Path
    subjects: list[SubjectOutcome]
    has_group: bool
    report: Path | None
    warnings: list[str]

    def __repr__(self) -> str:
        return "\n".join([*self.complaints, self.summary])

    @property
    def complaints(self) -> list[str]:
        """The first few warnings and all failures, as the command line prints them."""
        lines = [f"Warning: {warning}" for warning in self.warnings[:_MOST_WARNINGS]]
        if len(self.warnings) > _MOST_WARNINGS:
            lines.append(f"{len(self.warnings)} such warnings in all. Each subject's tables/notes.tsv lists them.")
        return lines + [f"sub-{subject} failed: {failure}" for subject, failure in self.failures.items()]

    @property
    def summary(self) -> str:
        """How many subjects were analysed, and where the results are."""
        finished = [subject for subject in self.subjects if not subject.failure]
        analysed = sum(bool(subject.computed) for subject in finished)
        lines = [f"Subjects: {analysed} analysed, {len(finished) - analysed} reused, {len(self.failures)} failed."]
        if self.has_group:
            lines.append(f"Tables: {self.out / 'group'}")
        elif finished:
            lines += [f"Their files: {self.out}", "Run the group level to bring the tables and the report up to date."]
        if self.has_group and self.report:
            lines += [f"Figures: {self.out / 'figures'}", f"Report: {self.report}"]
        return "\n".join(lines)

    @property
    def failures(self) -> dict[str, str]:
        """Why each subject that failed did so."""
        return {outcome.subject: outcome.failure for outcome in self.subjects if outcome.failure}


def run_study(
    dataset: str | PathLike[str],
    out: str | PathLike[str],
    config: ConfigSource,
    level: Literal["participant", "group"] | None = None,
    participants: Sequence[str] | None = None,
    n_jobs: int = -1,
    scheduler: str | None = None,
    report: bool = True,
    progress: StageProgress = lambda stage, done, total, detail: None,
) -> StudyOutcome:
    """Analyse a study, reusing what is already in its results folder.

    Bad input raises InputError before any long work. A subject that fails later does not stop the others.

    Parameters
    ----------
    dataset, out : path
        The dataset's folder, and the results folder.
    config : path or dict
        study.toml, or a dict of the same shape.
    level : {"participant", "group"}, optional
        By default both levels run.
    participants : list of str, optional
        The subjects to analyse. The group keeps the others that `out` holds, unless `level` is "group".
    n_jobs : int
        The cores to use. -1 is all that this job was given.
    scheduler : str, optional
        The address of a Dask scheduler that runs the subjects.
    report : bool
        Whether to write the figures, the texts and the page.
    progress : callable, optional
        Called with a stage's name, the amount done, the total, and what is under way.

    Returns
    -------
    StudyOutcome
        Its `failures` say why each subject that failed did so, and its `report` is the page's path.

    Examples
    --------
    >>> mp.run_study("dataset", "results", "study.toml").failures  # doctest: +SKIP
    {}
    """
    study = as_config(config)
    cores = usable_cores(n_jobs)
    if level not in (None, "participant", "group"):
        raise InputError(f"There is no level {level!r}.", fix="Give participant or group, or neither for both.")
    dataset, out = Path(dataset).absolute(), Path(out).absolute()
    run_levels = partial(_run_levels, dataset, out, study, level, participants, cores, scheduler, report, progress)
    if level or participants:
        return run_levels(lambda findings: None)

    key = fingerprint(report_digest(), content_of([study, str(study.folder), str(dataset), str(out), report]))
    if earlier := recall(out, key):
        subjects, warnings = earlier["outcome"]
        reused = [SubjectOutcome(subject) for subject in subjects]
        return StudyOutcome(out, reused, True, out / "report.html" if report else None, warnings)
    searched = _places_searched(dataset, study)
    inputs, data_files = [snapshot(searched, without=[out])], set[Path]()

    def watch(findings: list[Readiness]) -> None:
        inputs.append(snapshot(sorted({path for each in findings for path in each.roi_files})))
        data_files.update(path for each in findings for path in set(each.files) - set(each.roi_files))

    outcome = run_levels(watch)
    # A new run that appears in any other folder would go unnoticed.
    if not outcome.failures and all(_is_among(path, searched) for path in data_files):
        remember(out, key, inputs, [[each.subject for each in outcome.subjects], outcome.warnings])
    return outcome


def _places_searched(dataset: Path, study: StudyConfig) -> list[Path]:
    """The dataset, and those places outside it where runs and meshes are looked for."""
    derivatives = dataset / (study.input.derivatives or "derivatives")
    places = [dataset]
    for place in [derivatives, *places_of_meshes(derivatives, dataset)]:
        if not _is_among(place, places):
            places.append(place)
    return places


def _is_among(path: Path, places: list[Path]) -> bool:
    return any(map(Path(os.path.normpath(path)).is_relative_to, map(os.path.normpath, places)))


def _run_levels(
    dataset: Path,
    out: Path,
    study: StudyConfig,
    level: str | None,
    participants: Sequence[str] | None,
    cores: int,
    scheduler: str | None,
    report: bool,
    progress: StageProgress,
    when_planned: Callable[[list[Readiness]], None],
) -> StudyOutcome:
    earlier = read_record(out / GROUP_RECORD)
    refuse_newer_format(earlier, out)
    study = with_displays(study, dataset, subject_labels(participants))
    folder_of = partial(SubjectFolder, dataset, out, study)
    asked_for = group = [folder_of(subject) for subject in list_subjects(dataset, study, participants)]
    if level is None and participants:
        everyone = map(folder_of, find_subjects(dataset, study, None, Problems()))
        group = [folder for folder in everyone if folder in asked_for or folder.path.is_dir()]
    if level == "group" and not any(folder.path.is_dir() for folder in group):
        raise InputError("No subject has been analysed here yet.", path=out, fix="Run the participant level first.")
    to_analyse = [] if level == "group" else asked_for
    outcomes = {folder.subject: SubjectOutcome(folder.subject) for folder in group}
    with telling_what_is_set_aside(out):
        if to_analyse:
            with workers(cores, scheduler) as pool:
                n_new = 0 if scheduler or any(folder.path.is_dir() for folder in to_analyse) else len(to_analyse)
                with workers_compiling(min(cores, n_new)):
                    when_planned(findings := check_participants(to_analyse, pool, progress))
                due = [finding for finding in findings if finding.why_due]
                prepare_results_folder(out)
                if any(each.folder.subject in earlier.get("subjects", []) for each in due):
                    retire_group_results(out, keep_maps=level is None)
                outcomes |= run_participants(due, len(to_analyse), pool, progress)
        if level == "participant" or all(outcome.failure for outcome in outcomes.values()):
            if level is None:
                retire_group_results(out, keep_maps=False)
            return StudyOutcome(out, list(outcomes.values()), False, None, warnings_of(group))
        if unchecked := [folder for folder in group if folder not in to_analyse and "files" in folder.record()]:
            with workers(cores) as pool:
                refuse_changed_input(unchecked, pool, progress)
        failed, page = _run_group_level(group, cores, report, progress)
    outcomes |= {each.subject: each for each in failed if not outcomes[each.subject].failure}
    return StudyOutcome(out, list(outcomes.values()), True, page, warnings_of(group))


def _run_group_level(
    folders: list[SubjectFolder], cores: int, report: bool, progress: StageProgress
) -> tuple[list[SubjectOutcome], Path | None]:
    """The subjects that did not finish, and the report's page."""
    out, page = folders[0].out, None
    prepare_results_folder(out)
    with sole_access(out):
        progress("Group", 0, 2, "statistics")
        n_drawing = min(cores, _MOST_DRAWING) if report and not (out / "figures").exists() else 0
        with workers_importing("mvpa_pairs.report.build", n_drawing):
            failed = run_group(folders, cores)
        progress("Group", 1, 2, "figures and report")
        if report:
            from mvpa_pairs.report.build import write_report

            page = write_report(out, cores)
        progress("Group", 2, 2, "")
    return failed, page
