"""The participant and the group level of one run of a study."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mvpa_pairs.errors import Problems
from mvpa_pairs.io.ledger import SET_ASIDE
from mvpa_pairs.io.results.access import claim_folder
from mvpa_pairs.io.results.tables import read_result_table
from mvpa_pairs.io.writing import write_json, write_text
from mvpa_pairs.study.parallel import Workers
from mvpa_pairs.study.participant import Readiness, SubjectOutcome, readiness, record_failure, run_subject
from mvpa_pairs.study.reuse.subject_folder import SubjectFolder
from mvpa_pairs.study.subjects import (
    no_runs_left,
    refuse_unmatched,
)
from mvpa_pairs.tables import NOTES, ODD_RUNS_STEP
from mvpa_pairs.version import __version__

StageProgress = Callable[[str, int, int, str], None]
"""Called with a stage's name, the amount done, the total, and what is under way."""


_KILLED = "Its worker was killed, most likely for lack of memory. Run it again with fewer jobs."


# BIDS has no names yet for statistical maps, tables or reports, so only masks are left for its validator.
_BIDSIGNORE = (
    *("/group", "/figures", "/report.html", "/*.md", "/study.resolved.toml", f"/{SET_ASIDE}", "tables", "record.json"),
    *("/sub-*/*/*", "!*_mask.nii.gz", "!*_mask.json", "!*_dseg.nii.gz", "!*_dseg.json"),
)


def _check_input(folders: list[SubjectFolder], pool: Workers, progress: StageProgress) -> list[Readiness]:
    """Plan each subject. Raises one InputError with the problems of them all."""

    findings = {}
    # Where subjects have results, the workers may not be needed at all.
    look = pool.map_here_at_first if all(folder.path.is_dir() for folder in folders) else pool.map
    progress("Checking input", 0, len(folders), "")
    for folder, finding in look(readiness, folders, if_killed=Readiness):
        findings[folder.subject] = finding
        progress("Checking input", len(findings), len(folders), "")
    in_order, problems = [findings[folder.subject] for folder in folders], Problems()
    for error in filter(None, (finding.error for finding in in_order)):
        problems.add(error)
    problems.raise_if_any()
    return in_order


def check_participants(folders: list[SubjectFolder], pool: Workers, progress: StageProgress) -> list[Readiness]:

    findings = _check_input(folders, pool, progress)
    if not any(finding.has_runs for finding in findings):
        raise no_runs_left(folders[0].dataset)
    planned = {each.folder.subject: each.unmatched for each in findings if each.has_runs}
    refuse_unmatched(folders[0].dataset, folders[0].config, planned)
    return findings


def refuse_changed_input(finished: list[SubjectFolder], pool: Workers, progress: StageProgress) -> None:
    problems = Problems()
    for finding in _check_input(finished, pool, progress):
        if finding.why_due:
            problems.add(finding.folder.stale_error(finding.why_due))
    problems.raise_if_any()


def run_participants(
    due: list[Readiness], n_subjects: int, pool: Workers, progress: StageProgress
) -> dict[str, SubjectOutcome]:

    outcomes: dict[str, SubjectOutcome] = {}

    def announce(step: str = "") -> None:
        progress("Subjects", n_subjects - len(due) + len(outcomes), n_subjects, step)

    analyse = partial(run_subject, n_jobs=pool.threads_each(len(due)))
    if pool.in_this_process(len(due)):
        analyse = partial(analyse, announce=announce)
    announce()
    for _, outcome in pool.map(analyse, due, if_killed=lambda ready: record_failure(ready.folder, _KILLED)):
        outcomes[outcome.subject] = outcome
        announce()
    return outcomes


def warnings_of(folders: list[SubjectFolder]) -> list[str]:

    notes = (read_result_table(NOTES, folder.tables_path) for folder in folders if "files" in folder.record())
    rows = (row for table in notes for row in table[table.step.isin(["timing", ODD_RUNS_STEP])].itertuples())
    return [f"sub-{row.subject}, task {row.task}, {row.reason}" for row in rows]


def prepare_results_folder(out: Path) -> None:
    claim_folder(out, "results")
    description = {
        "Name": "mvpa-pairs results",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "mvpa-pairs", "Version": __version__}],
    }
    write_json(description, out / "dataset_description.json")
    write_text("\n".join(_BIDSIGNORE) + "\n", out / ".bidsignore")
