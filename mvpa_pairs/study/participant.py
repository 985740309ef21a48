"""The participant level: one subject, from input files to tables."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress, groupby
from pathlib import Path

import pandas as pd

from mvpa_pairs.compute import one_blas_thread
from mvpa_pairs.errors import InputError
from mvpa_pairs.io.results.access import refuse_own_output, sole_access
from mvpa_pairs.io.results.tables import write_table
from mvpa_pairs.sessions import with_session_column
from mvpa_pairs.study.analyses.catalogue import ANALYSES, SUBJECT_TABLES, TABLES
from mvpa_pairs.study.analyses.roi_steps import Roi, analyse_rois
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan, TaskPlan, Unmatched
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.study.reuse.steps import Digests, Steps, touch_signature
from mvpa_pairs.study.reuse.subject_folder import SubjectFolder
from mvpa_pairs.study.sources.measurement import Measurement
from mvpa_pairs.study.subjects import plan_subject, source_of
from mvpa_pairs.tables import ROIS


@dataclass(frozen=True)
class SubjectOutcome:
    subject: str
    computed: list[str] = field(default_factory=list)
    """The steps that could not be reused."""
    failure: str | None = None
    bad_input: bool = False


@dataclass(frozen=True)
class Readiness:
    """What a look at a subject's input and results found."""

    folder: SubjectFolder
    why_due: str | None = "It has not been analysed."
    has_runs: bool = True
    error: InputError | None = None
    plan: SubjectPlan | None = None
    """Kept only for a subject who is due."""
    touched: list[list[int] | None] = field(default_factory=list)
    """When each of the plan's files had last been changed."""
    unmatched: Unmatched = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    roi_files: list[Path] = field(default_factory=list)


def readiness(folder: SubjectFolder) -> Readiness:
    """Plan the subject, to see whether it must be analysed and all that is wrong with its input. Reads no voxels."""
    try:
        plan = plan_subject(folder.dataset, folder.config, folder.subject)
        refuse_own_output(plan.files, folder.out)
        touched = list(map(touch_signature, plan.files))
        why_due = folder.why_stale(folder.record(), plan)
    except InputError as error:
        return Readiness(folder, error=error)
    return Readiness(
        folder,
        why_due,
        bool(plan.tasks),
        plan=plan if why_due else None,
        touched=touched,
        unmatched=plan.unmatched,
        files=plan.files,
        roi_files=plan.roi_files,
    )


def run_subject(
    ready: Readiness, n_jobs: int = 1, announce: Callable[[str], None] = lambda step: None
) -> SubjectOutcome:
    """Analyse one subject. A failure is recorded and returned, so that the others go on."""
    folder = ready.folder
    try:
        folder.path.mkdir(exist_ok=True)
        with sole_access(folder.path), one_blas_thread():
            return SubjectOutcome(folder.subject, _analyse(ready, n_jobs, announce))
    except InputError as error:
        return record_failure(folder, str(error), bad_input=True)
    except Exception as error:
        return record_failure(folder, f"{type(error).__name__}: {error}", details=traceback.format_exc())


def record_failure(folder: SubjectFolder, failure: str, bad_input: bool = False, details: str = "") -> SubjectOutcome:
    try:
        folder.write_record(failure=failure, bad_input=bad_input, details=details)
    except OSError:
        # The disk may be what failed. Without a record the subject counts as unfinished.
        folder.record_path.unlink(missing_ok=True)
    return SubjectOutcome(folder.subject, failure=failure, bad_input=bad_input)


def _analyse(ready: Readiness, n_jobs: int, announce: Callable[[str], None]) -> list[str]:
    folder, plan = ready.folder, ready.plan
    folder.mark_unfinished()
    # A subject can wait hours for its turn, and a plan of files that were edited meanwhile must not pass for theirs.
    if plan is None or list(map(touch_signature, plan.files)) != ready.touched:
        plan = plan_subject(folder.dataset, folder.config, folder.subject)
    digests = Digests(folder.path)
    # Taken before any voxel is read, so that a file edited during the run is noticed by the next one.
    inputs = folder.inputs_fingerprint(plan, digests)
    steps = Steps(folder.path, digests, announce)
    overview, used_runs, designs = Output(), {}, cache(folder.config.design.restricted_to)
    for note in plan.notes:
        overview.note(note.step, note.reason, task=note.task)
    measured = source_of(folder.dataset, folder.config).patterns(
        Measurement(folder, plan, steps, digests, overview, n_jobs)
    )
    for (task, saved_as), together in groupby(measured, key=lambda data: (data.task, data.shares or data.roi)):
        sizes, rois = [], []
        for data in together:
            used_runs[task] = data.run_labels
            sizes.append({"roi": data.roi, "n_voxels": data.patterns.n_voxels if data.patterns else 0, **data.lost})
            if data.patterns is not None:
                design = designs(tuple(data.patterns.conditions))
                rois.append(
                    Roi(task, data.roi, data.patterns, data.residuals, design, plan.space, folder, data.resized)
                )
        analyse_rois(saved_as, rois, [analysis.in_roi for analysis in ANALYSES], steps, n_jobs)
        _count_voxels(overview, pd.DataFrame(sizes), task=task, roi=saved_as)
    for planned in plan.tasks:
        _analyse_events(overview, planned, used_runs.get(planned.task, planned.run_labels), folder.config)
    steps.discard_unused()
    files = [file for output in steps.outputs for file in output.files]
    for table in SUBJECT_TABLES:
        parts = [output.tables[table.name] for output in [overview, *steps.outputs] if table.name in output.tables]
        files.append(folder.tables_path / f"{table.name}.tsv")
        write_table(with_session_column(table.stack(parts).assign(subject=folder.subject)), files[-1])
    written = {file.relative_to(folder.path).as_posix(): digests.of(file) for file in files}
    digests.save()
    folder.write_record(inputs=inputs, tasks=[task.task for task in plan.tasks], space=plan.space, files=written)
    return steps.computed


def _analyse_events(overview: Output, task: TaskPlan, used_runs: list[str], config: StudyConfig) -> None:
    """Add the tables that need no voxels. A run that screening left out may have another run's events."""
    used = [label in used_runs for label in task.run_labels]
    events, fixations = list(compress(task.events, used)), list(compress(task.fixations, used))
    output = Output()
    for analysis in ANALYSES:
        analysis.in_task(output, replace(task, events=events, fixations=fixations), config)
    for name, rows in output.tables.items():
        overview.add(TABLES[name], rows.assign(task=task.task))


_REASONS = {
    "n_outside_view": "outside the data's field of view",
    "n_outside_brain": "outside the brain",
    "n_without_data": "without usable data",
    "n_wild": "with betas of an absurd size",
}


def _count_voxels(output: Output, sizes: pd.DataFrame, **where: str) -> None:
    """Add the rows of some ROIs to rois.tsv, and note their losses. Those that share their files share one note."""
    output.add(ROIS, sizes.assign(task=where["task"]))
    if (lost := sizes.reindex(columns=list(_REASONS)).sum()).any():
        reasons = ", ".join(f"{int(lost[key]):,} {reason}" for key, reason in _REASONS.items() if lost[key])
        kept = f"{sizes.n_voxels.sum():,} voxels were analysed, and {int(lost.sum()):,} were lost"
        output.note("voxels", f"{kept}: {reasons}.", **where)
    if (n_empty := (sizes.n_voxels == 0).sum()) and len(sizes) > 1:
        output.note("ROI", f"{n_empty} of the {len(sizes)} parcels are empty, and were left out.", **where)
    elif n_empty:
        output.note("ROI", "The ROI is empty in this subject, and was left out.", **where)
