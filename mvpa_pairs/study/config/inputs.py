"""The [input], [displays] and [exclude] sections of study.toml."""

import math
import re
from functools import cached_property, partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from mvpa_pairs.io.run_names import RUN_ENTITIES, canonical, entities_in
from mvpa_pairs.io.tabular.cells import column_key
from mvpa_pairs.io.text import likeness, plain_code, two_spellings
from mvpa_pairs.study.config.section import Names, Section
from mvpa_pairs.wording import listed

LABEL = "[0-9a-zA-Z+]+"
OWN_LABEL = r"\w[\w+ -]*"
"""A lab's own tables and folders are not bound by BIDS."""

_BETA_SOURCES = ("spm", "images", "table")
_PLACEHOLDERS = ("{subject}", "{task}")


def config_key(entity: str) -> str:
    """The key of [input] that chooses among the labels of a BIDS entity."""
    return {"space": "space", "res": "resolution"}.get(entity, f"entities.{entity}")


def _known_placeholders(known: tuple[str, ...], template: str) -> str:
    if unknown := set(re.findall(r"\{[^{}]*\}", template)) - set(known):
        raise ValueError(f"This path may hold {listed(known)}, but not {min(unknown)}.")
    return template


def _number_as_label(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _as_cells(values: Any) -> Any:
    listed = values if isinstance(values, list) else [values]
    return [str(value).lower() if isinstance(value, bool | int | float) else value for value in listed]


Column = Annotated[str, Field(min_length=1)]
Cells = Annotated[list[str], BeforeValidator(_as_cells), Field(min_length=1)]
"""One value of a column, or a list of them. Numbers, true and false need no quotes."""
PathTemplate = Annotated[str, Field(min_length=1), AfterValidator(partial(_known_placeholders, _PLACEHOLDERS))]
BetasPath = Annotated[
    str, Field(min_length=1), AfterValidator(partial(_known_placeholders, (*_PLACEHOLDERS, "{session}")))
]
Label = Annotated[str, BeforeValidator(_number_as_label)]


class ColumnsSection(Section):
    """Which columns of an image table or a voxel table mean what, where their names do not say so."""

    subject: Names = Field(default_factory=list)
    task: Names = Field(default_factory=list)
    session: Names = Field(default_factory=list)
    run: Names = Field(default_factory=list)
    roi: Names = Field(default_factory=list)
    voxel: Names = Field(default_factory=list)
    condition: Names = Field(default_factory=list)
    trial: Names = Field(default_factory=list)
    value: Names = Field(default_factory=list, max_length=1)
    path: Names = Field(default_factory=list, max_length=1)
    ignore: Names = Field(default_factory=list)


class MeshSection(Section):
    """The mid-thickness surfaces that surface data lie on, from the config's folder."""

    left: PathTemplate
    right: PathTemplate


class InputSection(Section):
    task: Names = Field(default_factory=list)
    sessions: list[Label] = Field(default_factory=list)
    derivatives: str | None = None
    space: str | None = None
    mesh: MeshSection | None = None
    resolution: Label | None = None
    entities: dict[str, Label] = Field(default_factory=dict)
    condition_column: Names = Field(default=["trial_type"], min_length=1)
    baseline: Names = Field(default_factory=list)
    start_time_s: float | Literal["half TR"] | None = None
    repetition_time_s: float | None = Field(default=None, gt=0)
    rating_column: str | None = None
    noise_free: bool = False
    fixations: PathTemplate | None = None
    spm: BetasPath | None = None
    images: BetasPath | None = None
    table: BetasPath | None = None
    columns: ColumnsSection = ColumnsSection()

    @property
    def source(self) -> str:
        """The kind of input: "bold", or the key that names a lab's own betas."""
        return next((key for key in _BETA_SOURCES if getattr(self, key) is not None), "bold")

    @property
    def reads_bold(self) -> bool:
        return self.source == "bold"

    @property
    def choices(self) -> dict[str, str]:
        """The chosen label of each BIDS entity."""
        chosen = {"space": self.space, "res": self.resolution}
        return self.entities | {key: label.removeprefix(f"{key}-") for key, label in chosen.items() if label}

    @field_validator("task")
    @classmethod
    def _each_task_once(cls, tasks: list[str]) -> list[str]:
        if not all(task.strip() for task in tasks):
            raise ValueError("A task needs a name.")
        return list(dict.fromkeys(task.removeprefix("task-") for task in tasks))

    @field_validator("sessions")
    @classmethod
    def _each_session_once(cls, sessions: list[str]) -> list[str]:
        labels = [session.removeprefix("ses-") for session in sessions]
        if not all(labels) or len(set(map(str.casefold, labels))) < len(labels):
            raise ValueError("Each session needs a name of its own.")
        return labels

    @field_validator("start_time_s", mode="before")
    @classmethod
    def _seconds_or_half_tr(cls, value: Any) -> Any:
        if not (value in (None, "half TR") or (type(value) in (int, float) and math.isfinite(value))):
            raise ValueError('Write a number of seconds without quotes, or "half TR".')
        return value

    @field_validator("entities")
    @classmethod
    def _only_variants(cls, entities: dict[str, str]) -> dict[str, str]:
        known = ("acq", "ce", "rec", "dir", "echo", "part", "chunk", "cohort", "den", "desc")
        if unknown := sorted(set(entities) - set(known)):
            raise ValueError(
                f"{unknown[0]!r} is not one of {', '.join(known)}. Space and resolution have keys of their own, "
                "and [exclude] runs leaves out sessions and runs."
            )
        return entities

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = [key for key in _BETA_SOURCES if getattr(self, key) is not None]
        if len(sources) > 1:
            raise ValueError(f"Give only one of {' and '.join(sources)}.")
        if not sources and not self.task:
            raise ValueError('Name the task, as in task = "oneback", or give one of spm, images and table.')
        if sources and "{task}" in getattr(self, sources[0]) and not self.task:
            raise ValueError(f"The path in {sources[0]} holds {{task}}, so task must name the tasks.")
        if sources and "{session}" in getattr(self, sources[0]) and not self.sessions:
            raise ValueError(f"The path in {sources[0]} holds {{session}}, so sessions must name the sessions.")
        if self.columns != ColumnsSection() and sources not in (["images"], ["table"]):
            raise ValueError(
                "columns describes the table that images or table names. For events, use condition_column."
            )
        return self


class ExcludeSection(Section):
    subjects: Names = Field(default_factory=list)
    runs: Names = Field(default_factory=list)
    conditions: Names = Field(default_factory=list)
    max_mean_fd_mm: float | None = Field(default=None, gt=0)
    max_fd_mm: float | None = Field(default=None, gt=0)
    trials: dict[Column, Cells] = Field(default_factory=dict)
    """For each column of the events or of a table of trial-wise betas, the values that mark a trial to leave out."""
    odd_runs: bool = True
    wild_voxels: bool = True

    @field_validator("subjects")
    @classmethod
    def _without_prefix(cls, subjects: list[str]) -> list[str]:
        return [subject.removeprefix("sub-") for subject in subjects]

    @field_validator("runs")
    @classmethod
    def _named_by_entities(cls, runs: list[str]) -> list[str]:
        for run in runs:
            parts = entities_in(run)
            if not all(entity in ("sub", *RUN_ENTITIES) and re.fullmatch(OWN_LABEL, label) for entity, label in parts):
                raise ValueError(f'Name {run!r} as in a file name: "sub-01_run-3", or "sub-01_ses-2_task-action".')
            if len(dict(parts)) < len(parts):
                raise ValueError(f"{run!r} names an entity twice. Write one entry for each run.")
        return runs

    @cached_property
    def run_entities(self) -> dict[str, dict[str, str]]:
        """The entities of each entry of `runs`."""
        return {run: {key: canonical(key, label) for key, label in entities_in(run)} for run in self.runs}

    def runs_of(self, subject: str) -> list[str]:
        """The entries of `runs` that name this subject, or none."""
        return [run for run, entities in self.run_entities.items() if entities.get("sub", subject) == subject]


class DisplaysSection(Section):
    positions: dict[Column, Column]
    """For each position, the column that names its object."""
    attended: Column | None = None
    cues: Literal["objects"] | dict[Column, Cells] | None = None
    """That the cues name objects, or each position's codes. By default, the sidecars or the cues themselves say."""
    by: Column | None = None
    single_fills_all: bool | None = None
    """Whether one object at every position is a single. By default it is, if no object is ever logged alone."""

    @property
    def columns(self) -> list[str]:
        return [*self.positions.values(), *filter(None, [self.attended, self.by])]

    @cached_property
    def cued_positions(self) -> dict[str, str]:
        """The position that each code of `cues` stands for, under the code's `likeness`."""
        table = self.cues if isinstance(self.cues, dict) else {}
        return {likeness(plain_code(code)): position for position, codes in table.items() for code in codes}

    @field_validator("cues", mode="before")
    @classmethod
    def _objects_or_codes(cls, value: Any) -> Any:
        if not (value in (None, "objects") or (isinstance(value, dict) and value)):
            raise ValueError('Write "objects", or the code of each position, as in { left = 1, right = 2 }.')
        return value

    @model_validator(mode="after")
    def _check_cues(self) -> Self:
        if self.cues and not self.attended:
            raise ValueError("cues describes the column of the cues. Name that column with attended.")
        if isinstance(self.cues, dict):
            if unknown := [name for name in self.cues if name not in self.positions]:
                raise ValueError(f"cues names {unknown[0]!r}, which is not one of the positions.")
            if len(self.cued_positions) < sum(map(len, self.cues.values())):
                raise ValueError("cues lists a code twice.")
        return self

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if len(self.positions) < 2:
            raise ValueError('Give two positions or more, as in positions = { left = "left_object", right = "..." }.')
        if len(set(map(column_key, self.columns))) < len(self.columns):
            raise ValueError("Each position needs a column of its own, and so do attended and by.")
        if alike := two_spellings(self.positions):
            raise ValueError(f"The positions {alike[0]!r} and {alike[1]!r} are too alike. Rename one.")
        return self
