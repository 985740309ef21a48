"""The results folder: its records, and reading it back."""

from __future__ import annotations

import hashlib
import json
import textwrap
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, did_you_mean, first_few
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.io.results.patterns import SCAN, read_numbered_rois, read_saved_betas
from mvpa_pairs.io.results.tables import read_result_table
from mvpa_pairs.io.run_names import subject_label
from mvpa_pairs.io.writing import read_record
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.screening.run_screening import leave_out
from mvpa_pairs.sessions import in_session, task_in_words, with_session_column, with_sessions_as_tasks
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.space.images import as_space
from mvpa_pairs.tables import FILES, FORMAT_VERSION, OF_EARLIER_FORMATS, RUN_CONDITIONS, ResultTable

SUBJECT_RECORD = "record.json"
GROUP_RECORD = "group/record.json"
RESOLVED_CONFIG = "study.resolved.toml"

_MOST_PRINTED = 12


@dataclass(frozen=True)
class Results:
    """An analysed study. `load_results` opens one, and `print(results)` says what it holds.

    Parameters
    ----------
    folder : Path
        The results folder.
    tables : dict
        Each table as a pandas.DataFrame, under its file's name without ".tsv". It is empty if its step did not run.
    design : PairDesign
        The singles and pairs that were analysed.
    settings : dict
        The contents of study.resolved.toml.
    simulated : bool
        Whether the data came from the simulator.
    versions : dict
        The versions of the libraries that computed the results.
    subjects : list of str
        The subjects' labels, without "sub-".
    space : str or None
        The label of the data's space, where it is known.
    format_version : int
        The format of the folder.

    Examples
    --------
    >>> results = mp.load_results("results")  # doctest: +SKIP
    >>> results.tables["rule"].query("term == 'gain'")  # doctest: +SKIP
    """

    folder: Path
    tables: dict[str, pd.DataFrame]
    design: PairDesign
    settings: dict[str, Any]
    simulated: bool
    versions: dict[str, str]
    subjects: list[str]
    space: str | None
    format_version: int = FORMAT_VERSION
    _meshes: dict[str, dict[str, Mesh]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __getitem__(self, table: ResultTable) -> pd.DataFrame:
        """The table as it was analysed, where each session is a task of its own."""
        return with_sessions_as_tasks(self.tables[table.name])

    def __repr__(self) -> str:
        from mvpa_pairs.study.summary import shown_fits

        rois, verdicts = self.tables["rois"], self.tables["verdict"].query("pair_type == 'all'")
        lines = [
            f"Results in {self.folder}{' (simulated data)' if self.simulated else ''}",
            f"Subjects: {first_few(self.subjects, _MOST_PRINTED)}",
            f"Tasks: {first_few(list(rois.task.unique()), _MOST_PRINTED)}",
            f"ROIs: {first_few(list(rois.roi.unique()), _MOST_PRINTED)}",
        ]
        if sessions := self.settings["input"].get("sessions"):
            lines.append(f"Sessions: {first_few(sessions, _MOST_PRINTED)}")
        if self.design.pairs:
            lines.append(f"Pairs: {first_few(list(self.design.pairs))}")
        if len(verdicts):
            # Format 1 has no table of the rule by which to choose.
            verdicts = with_session_column(shown_fits(self)) if len(self.tables["rule"]) else verdicts
            types = ["pair_type"] * bool((verdicts.pair_type != "all").any())
            columns = ["task", *["session"] * bool(sessions), "roi", *types, "group", "verdict"]
            listed = verdicts[columns].to_string(index=False, max_rows=_MOST_PRINTED)
            lines += ["", listed, *filter(None, verdicts.assumption.dropna().unique())]
        filled = ", ".join(sorted(name for name, table in self.tables.items() if len(table)))
        return "\n".join([*lines, "", textwrap.fill(f"In .tables: {filled}", 100, subsequent_indent="  ")])

    @property
    def on_surface(self) -> bool:
        """Whether the voxels are vertices of the cortex, with or without CIFTI's subcortex."""
        return bool(self[FILES].path.str.endswith((".gii", ".dscalar.nii")).any())

    def path(self, row: Any) -> Path:
        """Find a saved file.

        Parameters
        ----------
        row : row of a table
            A row of the table `files`, as `itertuples` gives it.

        Returns
        -------
        Path
            The file that the row names.
        """
        return inside(self.folder, row.path)

    def image(self, row: Any) -> Image:
        """Open a saved map or mask.

        Parameters
        ----------
        row : row of a table
            A row of the table `files`, as `itertuples` gives it.

        Returns
        -------
        image
            The image that the row names. A surface has both hemispheres, and its mesh.
        """
        from mvpa_pairs.io.images.reading import load_image

        return load_image(self.path(row), partial(self.meshes, row.subject))

    def meshes(self, subject: str = "") -> dict[str, Mesh]:
        """Open the meshes that a subject's surface data lie on.

        Parameters
        ----------
        subject : str
            The subject's label. By default, the first subject's meshes stand for the group's.

        Returns
        -------
        dict
            The mesh of each hemisphere. It is empty for a study in a volume.
        """
        rows = self[FILES].query("kind == 'mesh'")
        if rows.empty:
            return {}
        from mvpa_pairs.io.surfaces.meshes import read_meshes

        subject = subject_label(subject) if subject else rows.subject.iloc[0]
        if subject not in self._meshes:
            # Only the last subject's are kept, as those of a large study would fill the memory.
            self._meshes.clear()
            ours = rows[rows.subject == subject].itertuples()
            self._meshes[subject] = read_meshes({row.name: [self.path(row)] for row in ours})
        return self._meshes[subject]

    def patterns(self, subject: str, task: str, roi: str | None = None, session: str = "") -> Patterns:
        """Read a subject's betas as they were analysed, without the runs, betas and voxels that were left out.

        Parameters
        ----------
        subject, task : str
            Their labels, such as "01" and "oneback".
        roi : str, optional
            The name of an ROI. By default, the voxels of all ROIs are read together.
        session : str, optional
            Needed where `[input] sessions` keeps them apart.

        Returns
        -------
        Patterns
            The betas, with their `Scan`.
        """
        files, cells = (rows[rows.subject == subject_label(subject)] for rows in (self[FILES], self[RUN_CONDITIONS]))
        task, sessions = in_session(task, session), self.settings["input"].get("sessions")
        betas = files[(files.kind == "betas") & (files.task == task)]
        if betas.empty:
            fix = f"Give session= one of {first_few(sessions)}." if sessions and session not in sessions else None
            cause = f"No betas are saved for subject {subject!r} in {task_in_words(task)}."
            raise InputError(cause, path=self.folder, fix=fix)
        analysed = set(cells.loc[cells.task == task, ["run", "condition"]].itertuples(index=False, name=None))
        paths, conditions = [self.path(row) for row in betas.itertuples()], sorted({name for _, name in analysed})
        scan = next(map(self.path, files[(files.kind == SCAN) & (files.task == task)].itertuples()), None)
        saved = read_saved_betas(paths, self.meshes(subject), conditions, scan)
        used = np.array([[(run, name) in analysed for name in saved.conditions] for run in betas["name"]])
        # BOLD tasks share their masks, which name no task. Betas from elsewhere have masks for each task.
        spaces, atlases = dict[str, Space](), dict[str, list[str]]()
        for row in files[files.task.isin(["", task])].itertuples():
            if row.kind == "atlas":
                spaces |= (numbered := read_numbered_rois(self.path(row), saved.space))
                atlases[row.roi] = list(numbered)
            elif row.kind == "mask":
                spaces[row.roi] = saved.space.subset(saved.space.inside(as_space(self.image(row))))
        if roi is not None and roi not in {*spaces, *atlases}:
            hint = did_you_mean(roi, [*spaces, *atlases])
            raise InputError(f"Subject {subject!r} has no ROI {roi!r}.{hint}", path=self.folder)
        wanted = [spaces[name] for name in (spaces if roi is None else atlases.get(roi, [roi])) if len(spaces[name])]
        if not wanted:
            raise InputError(f"The ROI {roi!r} is empty in subject {subject!r}.", path=self.folder)
        drop_wild = self.settings["exclude"].get("wild_voxels", False)
        first, *others = (leave_out(saved.within(space), used, drop_wild)[0].space for space in wanted)
        return leave_out(saved.within(first.union(others)), used, drop_wild=False)[0]


def read_results(folder: Path, declared: Collection[ResultTable]) -> Results:
    """The finished results in a folder of any format. A table that did not exist when they were made has no rows."""
    known = [*declared, *OF_EARLIER_FORMATS]
    try:
        record = json.loads((folder / GROUP_RECORD).read_bytes())
        refuse_newer_format(record, folder)
        refuse_changed_subjects(record, folder)
        settings = tomllib.loads((folder / RESOLVED_CONFIG).read_text(encoding="utf-8"))
        # Format 1 does not list its tables.
        held = record.get("tables") or [path.stem for path in (folder / "group").glob("*.tsv")]
        tables = {table.name: with_session_column(table.stack([])) for table in declared}
        tables |= {each.name: read_result_table(each, folder / "group") for each in known if each.name in held}
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            f"These are not finished results: {Path(error.filename).name} is missing.",
            path=folder,
            fix="Run `mvpa-pairs run DATASET OUT --config FILE` to its end.",
        ) from None
    design = PairDesign(**record["design"])
    return Results(
        folder,
        tables,
        design,
        settings,
        record["simulated"],
        record["versions"],
        record["subjects"],
        record["space"],
        record["format_version"],
    )


def stamp_of(subject_record: dict[str, Any]) -> str:
    """A hash of all of a subject's results, whose record lists the hash of each file."""
    return hashlib.sha256(json.dumps(subject_record.get("files"), sort_keys=True).encode()).hexdigest()


def refuse_changed_subjects(group_record: dict[str, Any], folder: Path) -> None:
    """The group's tables count only while they agree with the subjects' files. A copy may lack those altogether."""
    for name, stamp in group_record.get("stamps", {}).items():
        subject = inside(folder, name)
        if subject.exists() and stamp_of(read_record(subject / SUBJECT_RECORD)) != stamp:
            raise InputError(
                f"These are not finished results: {name} was analysed again after the group level read it.",
                path=folder,
                fix="Run the group level again once every participant job has ended.",
            )


def refuse_newer_format(record: dict[str, Any], folder: Path) -> None:
    if (version := record.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
        raise InputError(
            f"These results have format {version}, and this release reads up to {FORMAT_VERSION}.",
            path=folder,
            fix="Upgrade mvpa-pairs.",
        )


def inside(folder: Path, relative: str) -> Path:
    """A path that a saved file names. Results get passed around, so it may not lead out of its folder."""
    if Path(relative).anchor or ".." in Path(relative).parts:
        raise InputError(f"A saved path, {relative!r}, leads out of the folder.", path=folder)
    return folder / relative
