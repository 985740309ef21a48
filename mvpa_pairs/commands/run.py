"""`mvpa-pairs run`: a dataset and its config to tables, figures and a report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from mvpa_pairs.compute import usable_cores
from mvpa_pairs.errors import InputError
from mvpa_pairs.io.ledger import telling_what_is_set_aside
from mvpa_pairs.io.results.access import refuse_own_output
from mvpa_pairs.study.loading import ConfigSource, as_config
from mvpa_pairs.study.parallel import workers
from mvpa_pairs.study.participant import SubjectOutcome
from mvpa_pairs.study.reuse.snapshots import LastRun
from mvpa_pairs.study.run import (
    StageProgress,
    StudyRun,
)

_MOST_WARNINGS = 5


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
    study, cores = as_config(config), usable_cores(n_jobs)
    if level not in (None, "participant", "group"):
        raise InputError(f"There is no level {level!r}.", fix="Give participant or group, or neither for both.")
    dataset, out = Path(dataset).absolute(), Path(out).absolute()
    page = out / "report.html" if report else None
    if isinstance(config, str | PathLike):
        refuse_own_output([Path(config)], out)

    last = None if level or participants else LastRun(dataset, out, study, report)
    if last and (earlier := last.outcome()):
        subjects, warnings = earlier
        return StudyOutcome(out, list(map(SubjectOutcome, subjects)), True, page, warnings)

    run = StudyRun(dataset, out, study, level, participants, cores, progress)
    with telling_what_is_set_aside(out):
        if level != "group":
            with workers(cores, scheduler) as pool:
                planned = run.plan_participants(pool)
                if last:
                    last.watch([(each.files, each.roi_files) for each in planned])
                run.analyse_participants(planned, pool)
        if has_group := run.is_ready_for_group():
            with run.writing_group(importing="mvpa_pairs.report.build" if report else None):
                if report:
                    from mvpa_pairs.report.build import write_report_under_lease

                    write_report_under_lease(out, cores)

    outcome = StudyOutcome(out, list(run.outcomes.values()), has_group, page if has_group else None, run.warnings())
    if last and not outcome.failures:
        last.remember([list(run.outcomes), outcome.warnings])
    return outcome
