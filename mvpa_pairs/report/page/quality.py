"""The quality checks of each subject, and all that was left out."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from PIL import Image

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.io.results.tables import read_saved_table
from mvpa_pairs.report.contents import DisplayTable
from mvpa_pairs.report.figures.style import DIVERGING
from mvpa_pairs.sessions import with_session_column, with_sessions_as_tasks
from mvpa_pairs.stats.scores import KEYS
from mvpa_pairs.study.analyses.responses import RELIABILITY
from mvpa_pairs.tables import FILES, NOTES, ODD_RUNS_STEP, ROIS, RUN_CONDITIONS, RUNS, UNFINISHED_STEPS
from mvpa_pairs.wording import count, listed, number

_ODD_RUNS_NAMED = 2
_Columns = dict[str, np.ndarray]

_HEADINGS = {
    "subject": "Subject",
    "task": "Task",
    "session": "Session",
    "roi": "ROI",
    "run": "Run",
    "response": "Response",
    "step": "Step",
    "reason": "Reason",
}
# Each with its number of decimals.
_MEASURES = {
    "n_runs": ("Runs", 0),
    "n_volumes": ("Volumes", 0),
    "n_censored": ("Censored", 0),
    "mean_fd_mm": ("Mean FD (mm)", 2),
    "max_fd_mm": ("Max FD (mm)", 2),
    "max_vif": ("Max VIF", 1),
    "signal": ("Signal", 2),
    "agreement": ("Agreement", 2),
    "n_voxels": ("Voxels", 0),
    "n_outside_view": ("Lost outside the view", 0),
    "n_outside_brain": ("Lost outside the brain", 0),
    "n_without_data": ("Lost without data", 0),
    "n_wild": ("Lost to wild values", 0),
    "reliability": ("Reliability", 2),
    "noise_ceiling": ("Noise ceiling", 2),
    "n_notes": ("Notes", 0),
}


@dataclass(frozen=True)
class DesignPicture:
    """A run's design matrix and its regressors' correlations, as PNGs in base64 with a pixel for each value."""

    task: str
    run: str
    path: str
    regressors: list[str]
    matrix: str
    correlations: str


@dataclass(frozen=True)
class SubjectChecks:
    subject: str
    tables: list[DisplayTable]
    designs: list[DesignPicture]


@dataclass(frozen=True)
class QualityChecks:
    unfinished: DisplayTable
    odd_runs: str
    """Sentences that name the runs which disagree with the others, if any do."""
    overview: DisplayTable
    left_out: DisplayTable
    subjects: list[SubjectChecks]


def quality_checks(results: Results) -> QualityChecks:
    notes = results[NOTES].drop(columns="count").fillna("").drop_duplicates()
    unfinished = notes.step.isin(UNFINISHED_STEPS)
    tables = {name: with_sessions_as_tasks(table) for name, table in results.tables.items()}
    tables[NOTES.name] = notes[~unfinished]
    reliability = tables[RELIABILITY.name].astype(dict.fromkeys(KEYS, str))
    runs = tables[RUNS.name]
    tables |= {
        "rois": tables[ROIS.name].merge(reliability, how="left", on=KEYS),
        "runs": runs.drop(columns=["checksum", "used"]).assign(Remark=np.where(runs.used == 0, "left out", "")),
    }
    parts = {name: _by_subject(tables[name], results.subjects) for name in ("rois", "runs", "run_conditions")}
    own = {subject: {name: rows[subject] for name, rows in parts.items()} for subject in results.subjects}
    designs = _design_pictures(results)
    return QualityChecks(
        unfinished=_table("Subjects without results", notes.loc[unfinished, ["subject", "step", "reason"]]),
        odd_runs=_odd_runs(results),
        overview=_overview(results.subjects, tables),
        left_out=_left_out(pd.concat([_exclusions(results), notes[~unfinished]])),
        subjects=[_subject_checks(subject, rows, designs[subject]) for subject, rows in own.items()],
    )


def _by_subject(table: pd.DataFrame, subjects: Sequence[str]) -> dict[str, _Columns]:
    """Plain arrays, since a study has many subjects, and each step of pandas costs much more than their few rows."""
    columns = {str(name): values.to_numpy() for name, values in table.items() if name != "subject"}
    rows = table.groupby("subject").indices
    return {each: {name: values[rows.get(each, [])] for name, values in columns.items()} for each in subjects}


def _overview(subjects: Sequence[str], tables: dict[str, pd.DataFrame]) -> DisplayTable:
    def n_distinct(name: str, *columns: str) -> pd.Series:
        return tables[name].drop_duplicates(["subject", *columns]).subject.value_counts().reindex(subjects).fillna(0)

    runs = tables[RUNS.name].groupby("subject")
    measures = {
        "n_runs": n_distinct("run_conditions", "task", "run"),
        **runs[["n_volumes", "n_censored"]].sum(min_count=1),
        "mean_fd_mm": runs.mean_fd_mm.mean(),
        **runs[["max_fd_mm", "max_vif"]].max(),
        "n_notes": n_distinct("notes", "step", "reason"),
    }
    return _table("Each subject at a glance", pd.DataFrame(measures, index=subjects).reset_index(names="subject"))


def _exclusions(results: Results) -> pd.DataFrame:
    excluded = results.settings["exclude"]
    keys = [key for key in ("subjects", "runs", "conditions") if excluded[key]]
    return pd.DataFrame(
        [{"step": f"[exclude] {key}", "reason": f"The config leaves out {listed(excluded[key])}."} for key in keys]
    )


def _odd_runs(results: Results) -> str:
    notes = results[NOTES]
    odd = notes[notes.step == ODD_RUNS_STEP]
    with_task = results[ROIS].task.nunique() > 1
    named = [
        f"sub-{row.subject}, {f'{row.task}, ' * with_task}{row.reason}" for row in odd[:_ODD_RUNS_NAMED].itertuples()
    ]
    if len(rest := odd[_ODD_RUNS_NAMED:]):
        named.append(f"There are more in {listed((f'sub-{subject}' for subject in rest.subject.unique()), 10)}.")
    return " ".join(named)


def _left_out(notes: pd.DataFrame) -> DisplayTable:
    """Rows are joined along subjects, tasks or ROIs in turn, so that each combination in a row is a true one."""
    notes = with_session_column(notes.fillna(""))
    places = ["subject", "task", *["session"] * bool(notes.session.any()), "roi"]
    rows = notes[["step", *places, "reason"]].drop_duplicates()
    for place in reversed(places):
        others = [column for column in rows if column != place]
        rows = rows.groupby(others, sort=False, as_index=False)[[place]].agg(lambda names: tuple(sorted(names)))[
            list(rows)
        ]
    cells = {place: [listed(list(filter(None, names)), 30) for names in rows[place]] for place in places}
    return _table("Left out, dropped or noted", rows.assign(**cells))


def _subject_checks(subject: str, tables: dict[str, _Columns], designs: list[DesignPicture]) -> SubjectChecks:
    own = [
        _table("ROIs", tables[ROIS.name]),
        _table("Runs", tables[RUNS.name]),
        _table("Which runs held which conditions", _like_runs(tables[RUN_CONDITIONS.name])),
    ]
    return SubjectChecks(subject, own, designs)


def _design_pictures(results: Results) -> dict[str, list[DesignPicture]]:
    """For each subject, the run of each task whose regressors overlap the most."""
    files, runs = results[FILES], results[RUNS]
    paths = {(row.subject, row.task, str(row.name)): row for row in files[files.kind == "design_matrix"].itertuples()}
    worst = runs.sort_values("max_vif", ascending=False, kind="stable").drop_duplicates(["subject", "task"])
    pictures: dict[str, list[DesignPicture]] = {subject: [] for subject in results.subjects}
    for run in worst.sort_index()[["subject", "task", "run"]].itertuples(index=False, name=None):
        if run in paths and run[0] in pictures:
            pictures[run[0]].append(_design_picture(results, paths[run]))
    return pictures


def _like_runs(shown: _Columns) -> _Columns:
    """A row for each set of runs that held the same conditions."""
    by_task: dict[str, dict[str, set[str]]] = {}
    for task, run, condition in zip(shown["task"], shown["run"], shown["condition"], strict=True):
        by_task.setdefault(task, {}).setdefault(run, set()).add(condition)
    rows = []
    for task, held in by_task.items():
        every = frozenset().union(*held.values())
        for conditions in dict.fromkeys(map(frozenset, held.values())):
            runs = [run for run in held if held[run] == conditions]
            rows.append((task, ", ".join(runs), _describe(conditions, every)))
    return dict(zip(("task", "run", "Conditions"), np.array(rows, object).T, strict=False))


def _describe(conditions: frozenset[str], every: frozenset[str]) -> str:
    if conditions == every:
        return f"all {count(len(every), 'condition')}"
    lacking = every - conditions
    return f"all but {listed(sorted(lacking))}" if len(lacking) < len(conditions) / 2 else listed(sorted(conditions))


def _design_picture(results: Results, row: Any) -> DesignPicture:
    table = read_saved_table(results.path(row))
    values = table.to_numpy(float)
    spread = np.ptp(values, axis=0)
    scaled = np.divide(values - values.min(axis=0), spread, out=np.ones_like(values), where=spread > 0)
    correlations = pd.DataFrame(values).corr().fillna(0).to_numpy()
    pictures = _png(scaled, "Greys"), _png((correlations + 1) / 2, DIVERGING)
    return DesignPicture(row.task, str(row.name), row.path, list(table.columns), *pictures)


def _png(values: np.ndarray, colours: str) -> str:
    Image.fromarray(mpl.colormaps[colours](values, bytes=True)[..., :3]).save(buffer := io.BytesIO(), "png")
    return base64.b64encode(buffer.getvalue()).decode()


def _table(title: str, rows: pd.DataFrame | _Columns) -> DisplayTable:
    """With headings and rounded numbers, and without the columns that are empty."""
    cells = {}
    for column, values in rows.items():
        if column in _MEASURES and pd.notna(values).any():
            heading, decimals = _MEASURES[column]
            cells[heading] = [number(value, decimals) for value in values]
        elif column not in _MEASURES and any(texts := ["" if pd.isna(value) else value for value in values]):
            cells[_HEADINGS.get(column, column)] = texts
    return DisplayTable(title, pd.DataFrame(cells, dtype=object), tuple(heading for heading, _ in _MEASURES.values()))
