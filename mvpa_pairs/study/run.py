"""The participant and the group level of one run of a study."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from mvpa_pairs.compute import workers_importing
from mvpa_pairs.errors import InputError, Problems
from mvpa_pairs.io.ledger import SET_ASIDE, set_aside
from mvpa_pairs.io.results.access import claim_folder, sole_access
from mvpa_pairs.io.results.clearing import clear_group_results
from mvpa_pairs.io.results.folder import GROUP_RECORD, SUBJECT_RECORD, refuse_newer_format
from mvpa_pairs.io.results.tables import read_result_table
from mvpa_pairs.io.writing import read_record, write_json, write_text
from mvpa_pairs.sessions import in_session, task_in_words
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.group import run_group
from mvpa_pairs.study.parallel import Workers, workers, workers_compiling
from mvpa_pairs.study.participant import Readiness, SubjectOutcome, readiness, record_failure, run_subject
from mvpa_pairs.study.reuse.subject_folder import SubjectFolder
from mvpa_pairs.study.sources.display_design import with_displays
from mvpa_pairs.study.subjects import (
    find_subjects,
    list_subjects,
    no_runs_left,
    refuse_unmatched,
    source_of,
    subject_labels,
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


# A report seldom has figures enough for more workers.
_MOST_DRAWING = 4


class StudyRun:
    """One command's work on a results folder. `run_study` calls these methods in their order."""

    def __init__(
        self,
        dataset: Path,
        out: Path,
        config: StudyConfig,
        level: str | None,
        participants: Sequence[str] | None,
        cores: int,
        progress: StageProgress,
    ) -> None:
        """Choose the subjects to analyse, and those of the group."""
        self._out, self._level, self._cores, self._progress = out, level, cores, progress
        self._is_everyone = not participants
        refuse_newer_format(read_record(out / GROUP_RECORD), out)
        config = with_displays(config, dataset, subject_labels(participants))
        folder_of = partial(SubjectFolder, dataset, out, config)
        asked_for = self._group = list(map(folder_of, list_subjects(dataset, config, participants)))
        if level is None and participants:
            everyone = map(folder_of, find_subjects(dataset, config, None, Problems()))
            self._group = [folder for folder in everyone if folder in asked_for or folder.path.is_dir()]
        if level == "group" and not any(folder.path.is_dir() for folder in self._group):
            raise InputError("No subject has been analysed here yet.", path=out, fix="Run the participant level first.")
        self._to_analyse = [] if level == "group" else asked_for
        self.outcomes = {folder.subject: SubjectOutcome(folder.subject) for folder in self._group}

    def plan_participants(self, pool: Workers) -> list[Readiness]:
        """Find all that is wrong with the input, before any long work. Meanwhile, idle workers compile."""
        folders = self._to_analyse
        n_new = 0 if pool.remote or any(folder.path.is_dir() for folder in folders) else len(folders)
        with workers_compiling(min(self._cores, n_new)):
            planned = self._plan(folders, pool)
            if not any(each.has_runs for each in planned):
                raise no_runs_left(folders[0].dataset)
            unmatched = {each.folder.subject: each.unmatched for each in planned if each.has_runs}
            refuse_unmatched(folders[0].dataset, folders[0].config, unmatched)
        return planned

    def analyse_participants(self, planned: list[Readiness], pool: Workers) -> None:
        """Those who are due. The group's results go first if they describe any of them."""
        due, n_done = [each for each in planned if each.why_due], 0
        _prepare_results_folder(self._out)
        if due:
            # A group job that is under way finishes first, or it would go on to report on tables that are gone.
            with sole_access(self._out):
                described = read_record(self._out / GROUP_RECORD).get("subjects", [])
                if any(each.folder.subject in described for each in due):
                    clear_group_results(self._out, keep_maps=self._level is None)

        def announce(step: str = "") -> None:
            self._progress("Subjects", len(planned) - len(due) + n_done, len(planned), step)

        analyse = partial(run_subject, n_jobs=pool.threads_each(len(due)))
        if pool.in_this_process(len(due)):
            analyse = partial(analyse, announce=announce)
        announce()
        for _, outcome in pool.map(analyse, due, if_killed=lambda ready: record_failure(ready.folder, _KILLED)):
            self.outcomes[outcome.subject], n_done = outcome, n_done + 1
            announce()

    def is_ready_for_group(self) -> bool:
        """Whether the group level is to run. It refuses subjects of earlier commands whose input has changed since."""
        if self._level == "participant":
            return False
        if all(outcome.failure for outcome in self.outcomes.values()):
            clear_group_results(self._out, keep_maps=False)
            return False
        if earlier := [each for each in self._group if each not in self._to_analyse and "files" in each.record()]:
            with workers(self._cores) as pool:
                stale = [each.folder.stale_error(each.why_due) for each in self._plan(earlier, pool) if each.why_due]
            Problems(stale).raise_if_any()
        return True

    @contextmanager
    def writing_group(self, importing: str | None) -> Iterator[None]:
        """Write the group's tables, and keep other jobs away until the block has drawn from them.

        Meanwhile, idle workers import the module that the block will need.
        """
        _prepare_results_folder(self._out)
        with sole_access(self._out):
            self._progress("Group", 0, 2, "statistics")
            if self._is_everyone:
                self._set_aside_former_subjects()
            n_drawing = min(self._cores, _MOST_DRAWING) if importing and not (self._out / "figures").exists() else 0
            with workers_importing(importing or "", n_drawing):
                failed = run_group(self._group, self._cores)
            self.outcomes |= {each.subject: each for each in failed if not self.outcomes[each.subject].failure}
            self._progress("Group", 1, 2, "figures and report")
            yield
            self._progress("Group", 2, 2, "")

    def warnings(self) -> list[str]:
        """The notes on runs that are unlike the others, or whose timing may be wrong."""
        notes = (read_result_table(NOTES, each.tables_path) for each in self._group if "files" in each.record())
        rows = (row for table in notes for row in table[table.step.isin(["timing", ODD_RUNS_STEP])].itertuples())
        return [f"sub-{row.subject}, {task_in_words(in_session(row.task, row.session))}, {row.reason}" for row in rows]

    def _set_aside_former_subjects(self) -> None:
        """The results of a subject who was renamed, or taken out of the dataset, would pass for one more subject's."""
        dataset, config = self._group[0].dataset, self._group[0].config
        analysed = {record.parent for record in self._out.glob(f"sub-*/{SUBJECT_RECORD}")}
        if others := analysed - {folder.path for folder in self._group}:
            present = [*source_of(dataset, config).subjects(), *config.exclude.subjects]
            folders = [
                path for each in present if (path := SubjectFolder(dataset, self._out, config, each).path).exists()
            ]
            for path in sorted(others):
                if not any(map(path.samefile, folders)):
                    set_aside(path)

    def _plan(self, folders: list[SubjectFolder], pool: Workers) -> list[Readiness]:
        """Raises one InputError with the problems of them all."""
        found = {}
        # Where subjects have results, the workers may not be needed at all.
        look = pool.map_here_at_first if all(folder.path.is_dir() for folder in folders) else pool.map
        self._progress("Checking input", 0, len(folders), "")
        for folder, ready in look(readiness, folders, if_killed=Readiness):
            found[folder.subject] = ready
            self._progress("Checking input", len(found), len(folders), "")
        in_order = [found[folder.subject] for folder in folders]
        Problems(each.error for each in in_order if each.error).raise_if_any()
        return in_order


def _prepare_results_folder(out: Path) -> None:
    claim_folder(out, "results")
    description = {
        "Name": "mvpa-pairs results",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "mvpa-pairs", "Version": __version__}],
    }
    write_json(description, out / "dataset_description.json")
    write_text("\n".join(_BIDSIGNORE) + "\n", out / ".bidsignore")
