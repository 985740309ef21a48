"""A results folder as the pilot of a forecast."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, did_you_mean, first_few
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.io.results.patterns import ROI_PATTERNS, read_roi_patterns
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.planning.assumptions import PilotFacts
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.tables import FILES, ROIS, RUN_CONDITIONS


def read_pilot(
    results: Results, design: PairDesign | None, roi: str | None, task: str | None, main_rois: Sequence[str]
) -> tuple[dict[str, Patterns], PairDesign, PilotFacts]:
    """Each subject's betas in one task and ROI, the part of the design that the task shows, and where they are from."""
    folder = results.folder
    design = results.design if design is None else design
    sizes, shown = results[ROIS], results[RUN_CONDITIONS]
    sizes = sizes[(sizes.n_voxels > 0) & sizes.task.isin(shown.task[shown.condition.isin(design.pairs)])]
    if sizes.empty:
        raise InputError("No ROI of the pilot has responses to the design's pairs.", path=folder)
    # Of a task's sessions, the first stands for the study to come.
    tasks = sizes.task.map(lambda name: task_and_session(name)[0])
    task = sizes.task[tasks == _chosen("task", task, tasks, folder)].iloc[0]
    roi = _chosen("roi", roi, sizes.roi[sizes.task == task], folder, main_rois)
    subjects = sizes.subject[(sizes.task == task) & (sizes.roi == roi)]
    pilot = {subject: _patterns(results, subject, task, roi) for subject in subjects}
    # A task may show a part of the study's design. A pair that no task showed is for the forecast to refuse.
    of_other_tasks = set(shown.condition) - set(shown.condition[shown.task == task])
    return (
        pilot,
        design.restricted_to(set(design.conditions) - of_other_tasks),
        PilotFacts(roi, task, results.simulated),
    )


def _patterns(results: Results, subject: str, task: str, roi: str) -> Patterns:
    """Folders of earlier formats may have only the images of their betas."""
    files = results[FILES]
    own = (files.kind == ROI_PATTERNS) & (files.subject == subject) & (files.task == task) & (files.roi == roi)
    row = next(files[own].itertuples(), None)
    if row is None and not (files.kind == "betas").any():
        cause = "These results hold no responses of single voxels."
        raise InputError(cause, path=results.folder, fix="Run the study again with this release, which saves them.")
    return read_roi_patterns(results.path(row)) if row else results.patterns(subject, task, roi)


def _chosen(option: str, name: str | None, column: pd.Series, folder: Path, preferred: Sequence[str] = ()) -> str:
    names = list(column.unique())
    if name is None:
        return next(each for each in [*preferred, *names] if each in names)
    if name in names:
        return name
    what = "ROI" if option == "roi" else option
    cause = f"no {what} {name!r} with pairs.{did_you_mean(name, names)}"
    raise InputError(f"The pilot has {cause}", path=folder, fix=f"Give --{option} with one of {first_few(names, 12)}.")
