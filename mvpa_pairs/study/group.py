"""The group level: finished subjects' tables, joined, and each analysis's steps on them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd
import tomli_w

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, Problems
from mvpa_pairs.io.bids.files import is_simulated
from mvpa_pairs.io.results.clearing import clear_group_results
from mvpa_pairs.io.results.folder import GROUP_RECORD, RESOLVED_CONFIG, refuse_changed_subjects, stamp_of
from mvpa_pairs.io.results.tables import join_tables, read_result_table, write_table
from mvpa_pairs.io.writing import write_record, write_text
from mvpa_pairs.provenance import OF_EVERY_STEP, OF_SOME_STEPS, versions
from mvpa_pairs.screening.copies import refuse_copies
from mvpa_pairs.sessions import task_in_words, with_session_column, with_sessions_as_tasks
from mvpa_pairs.study.analyses.catalogue import ANALYSES, SUBJECT_TABLES, TABLES, group_tests
from mvpa_pairs.study.analyses.group_steps import Group, GroupStep
from mvpa_pairs.study.comparisons import participants_of, run_comparisons
from mvpa_pairs.study.participant import SubjectOutcome
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.study.reuse.steps import Digests, Steps
from mvpa_pairs.study.reuse.subject_folder import SubjectFolder
from mvpa_pairs.tables import FORMAT_VERSION, IN_ROI, NOTES, ROIS, RUNS, STATS, Tables


def run_group(folders: Sequence[SubjectFolder], n_jobs: int) -> list[SubjectOutcome]:
    """Write OUT/group from these subjects, and return those that failed or never finished."""
    dataset, out, config = folders[0].dataset, folders[0].out, folders[0].config
    records = {folder.subject: folder.record() for folder in folders}
    finished = [folder for folder in folders if "files" in records[folder.subject]]
    reasons = ((folder, folder.why_stale(records[folder.subject])) for folder in finished)
    Problems(folder.stale_error(reason) for folder, reason in reasons if reason).raise_if_any()
    if not (analysed := [folder.subject for folder in finished if records[folder.subject]["tasks"]]):
        raise InputError(
            "No subject with runs has finished its analysis.", path=out, fix="Run the participant level first."
        )
    participants = participants_of(dataset, config, analysed)
    clear_group_results(out, keep_maps=True)
    tables = {name: table.stack([]) for name, table in TABLES.items()}
    of_subjects = {
        table.name: table.stack(with_sessions_as_tasks(read_result_table(table, each.tables_path)) for each in finished)
        for table in SUBJECT_TABLES
    }
    tables |= of_subjects
    # Within a subject, copies were looked for already.
    runs = tables[RUNS.name].dropna(subset="checksum").drop_duplicates(["subject", "checksum"]).itertuples()
    refuse_copies((f"sub-{row.subject} ({task_in_words(row.task)}, {row.run})", row.checksum) for row in runs)
    space_labels = {records[subject]["space"] for subject in analysed}
    space_label = space_labels.pop() if len(space_labels) == 1 else None
    steps = Steps(out / "group", Digests(out / "group"), lambda step: None)
    group = Group(out, config, analysed, space_label, tables, TABLES, steps, n_jobs, participants)
    failed = _note_unfinished([folder for folder in folders if folder not in finished], records, group)
    for analysis in ANALYSES:
        analysis.in_group(group)
    run_comparisons(group)
    if len(analysed) > 1:
        group.run("tests", {}, _test, dict(tables), config.design)
    steps.discard_unused()
    tables[NOTES.name] = merge_recurring(tables[NOTES.name], tables[ROIS.name])
    for name, rows in tables.items():
        path = out / "group" / f"{name}.tsv"
        if rows is of_subjects.get(name):
            join_tables([folder.tables_path / path.name for folder in finished], path)
        else:
            write_table(with_session_column(rows), path)
    write_text(tomli_w.dumps(config.resolved()), out / RESOLVED_CONFIG)
    record = {
        "format_version": FORMAT_VERSION,
        "subjects": analysed,
        "design": config.design.to_dict(),
        "space": space_label,
        "simulated": is_simulated(dataset),
        "versions": versions((*OF_EVERY_STEP, *OF_SOME_STEPS)),
        "tables": list(tables),
        "stamps": {folder.path.name: stamp_of(records[folder.subject]) for folder in finished},
    }
    refuse_changed_subjects(record, out)
    write_record(record, out / GROUP_RECORD)
    return failed


def _test(step: GroupStep, tables: Tables, design: PairDesign) -> None:
    step.add(STATS, group_tests(tables, design))


def _note_unfinished(folders: Sequence[SubjectFolder], records: dict[str, Any], group: Group) -> list[SubjectOutcome]:
    failed, notes = [], Output()
    for folder in folders:
        if folder.path.exists():
            record = records[folder.subject]
            failure = record.get("failure", "Its analysis was started, and has not finished.")
            failed.append(SubjectOutcome(folder.subject, failure=failure, bad_input=record.get("bad_input", False)))
            notes.note("failed", failure, subject=folder.subject)
        else:
            notes.note("not run", "The participant level has not been run for this subject.", subject=folder.subject)
    group.add(notes)
    return failed


def merge_recurring(notes: pd.DataFrame, rois: pd.DataFrame) -> pd.DataFrame:
    """The notes, with one row for those that are the same in all ROIs, then in all tasks, then in all subjects.

    That row leaves empty the keys in which they differ, and its `count` says how many it stands for. A note that
    holds only for some keeps a row for each, so that no name is lost. `rois` is the table of that name.
    """
    analysed, scope = rois[rois.n_voxels > 0], notes.drop(columns="count")
    for key in reversed(IN_ROI):
        above = list(IN_ROI[: IN_ROI.index(key)])
        places = defaultdict(set)
        for *where, name in analysed[[*above, key]].itertuples(index=False):
            places[tuple(where)].add(name)
        names, parents = scope[key].to_numpy(copy=True), scope[above].to_numpy()
        for rows in scope.groupby([column for column in scope if column != key]).indices.values():
            if set(names[rows]) == places[tuple(parents[rows[0]])]:
                names[rows] = ""
        scope[key] = names
    same = notes.groupby(scope.groupby(list(scope)).ngroup(), sort=False)
    merged = same.first().assign(count=same["count"].sum())
    merged[list(IN_ROI)] = merged[list(IN_ROI)].where(same[list(IN_ROI)].nunique() == 1, "")
    return merged.reset_index(drop=True).reindex(columns=NOTES.columns)
