"""The outline of a study to simulate: who was scanned, on what, and how well."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, require_whole
from mvpa_pairs.limits import MAX_RUNS
from mvpa_pairs.simulate.anatomy import AREAS, HeadGrid, SurfaceGrid
from mvpa_pairs.simulate.behaviour import Protocol
from mvpa_pairs.simulate.choices import SeparateRuns, check_number, checked_design, one_of, run_layout

PAPER_TASKS = ("oneback", "action")
COARSE_VOXEL_MM = 3.5
"""About the largest at which a 5 mm cluster still has 19 voxels."""

VOXEL_RANGE_MM = (1.5, 5.0)

_MAX_SUBJECTS = 1_000
_PAPER_VOXEL_MM = 2
_ACTION_RUNS_PER_ONEBACK_RUN = 10 / 16
_LOCALIZER_SESSIONS = (1, 1, 2, 2)
_SIZE_RANGE = (0.85, 1.15)


@dataclass(frozen=True)
class ScanTiming:
    """The paper's, with slices corrected to the middle of the TR."""

    tr_s: float = 3.0
    start_time_s: float = 1.5


_VARIED_TIMINGS = (ScanTiming(), ScanTiming(2.0, 0.0), ScanTiming(2.5, 0.6), ScanTiming(1.5, 0.75))


@dataclass(frozen=True)
class TaskOutline:
    """`shown` is bool[run, condition of the design], `sessions` has each run's, and `reliability` each region's.

    `run_gains` multiply the true responses of each run, if the runs differ.
    """

    shown: pd.DataFrame
    sessions: Sequence[int]
    reliability: dict[str, float]
    rated: bool = False
    run_gains: Sequence[float] = ()

    @property
    def gains(self) -> np.ndarray:
        return np.array(self.run_gains or [1.0] * len(self.sessions), np.float32)

    def singles(self, design: PairDesign) -> np.ndarray:
        """bool[condition]: those that reliability is measured across. Without two singles, all that are shown."""
        ever_shown = self.shown.any().to_numpy()
        singles = ever_shown & self.shown.columns.isin(design.single_names)
        return singles if singles.sum() > 1 else ever_shown


@dataclass(frozen=True)
class SubjectOutline:
    label: str
    n_voxels: dict[str, int]
    tasks: dict[str, TaskOutline]
    timing: ScanTiming
    localizer_sessions: Sequence[int] = ()


@dataclass(frozen=True)
class StudyOutline:
    """`unions` are ROIs made of other regions. `settings` are the sections of study.toml that go with the outline."""

    design: PairDesign
    subjects: list[SubjectOutline]
    unions: dict[str, list[str]]
    grid: HeadGrid | SurfaceGrid
    whole_brain: bool
    settings: dict[str, Any]
    stronger: Mapping[str, float] = field(default_factory=dict)
    protocol: Protocol = field(default_factory=Protocol)

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(task for subject in self.subjects for task in subject.tasks))

    @property
    def regions(self) -> list[str]:
        return list(self.subjects[0].n_voxels)

    @property
    def rois(self) -> dict[str, list[str]]:
        """Every region and union, with the regions that it is made of."""
        return {name: [name] for name in self.regions} | self.unions

    @property
    def follows_paper(self) -> bool:
        """Whether there are localizers and gaze. A matched study has neither: its ROIs are masks of the exact size."""
        return bool(self.subjects[0].localizer_sessions)


def random_stream(seed: int, *labels: str | int) -> np.random.Generator:
    """Numbers that depend on the seed and these labels alone, whatever else is simulated, and in whatever order."""
    return np.random.default_rng([seed, *(zlib.crc32(str(label).encode()) for label in labels)])


class Scope(NamedTuple):
    """How much of the paper's study to simulate."""

    design: PairDesign | None = None
    subjects: int = 9
    runs: int = 16
    reliability: float = 0.8
    tasks: Sequence[str] = PAPER_TASKS
    separate_runs: bool | SeparateRuns = False
    vary_timing: bool = False


def paper_outline(scope: Scope, voxel_mm: float, whole_brain: bool | None, seed: int) -> StudyOutline:
    """The study of Baeck et al. (2013): one-back runs and localizers in two sessions, the action task in a third."""
    design = checked_design(scope.design)
    _check(scope, voxel_mm)
    names = [scope.tasks] if isinstance(scope.tasks, str) else scope.tasks
    tasks = {task: _paper_task(one_of("task", task, PAPER_TASKS), design, scope) for task in names}
    labels = [f"{number:02}" for number in range(1, scope.subjects + 1)]
    subjects = [
        SubjectOutline(
            label,
            _region_sizes(voxel_mm, random_stream(seed, label, "sizes")),
            tasks,
            _VARIED_TIMINGS[place % len(_VARIED_TIMINGS)] if scope.vary_timing else ScanTiming(),
            _LOCALIZER_SESSIONS if scope.runs >= 8 else _LOCALIZER_SESSIONS[::2],
        )
        for place, label in enumerate(labels)
    ]
    whole = voxel_mm <= _PAPER_VOXEL_MM if whole_brain is None else whole_brain
    settings = design.to_dict() | {"searchlight": {"rois": ["LOC"], "radius_mm": 5}}
    return StudyOutline(design, subjects, {"LOC": ["pLOC", "aLOC"]}, HeadGrid(voxel_mm, whole), whole, settings)


def _check(scope: Scope, voxel_mm: float) -> None:
    require_whole("subjects", scope.subjects, 1, _MAX_SUBJECTS)
    require_whole("runs", scope.runs, _fewest_runs(scope.separate_runs), MAX_RUNS)
    check_number("reliability", scope.reliability, 0, 1)
    check_number("voxel_mm", voxel_mm, *VOXEL_RANGE_MM)
    if not scope.tasks:
        raise InputError("No task is named.", fix=f"Use {', '.join(PAPER_TASKS)}.")


def _fewest_runs(separate_runs: bool | SeparateRuns) -> int:
    """The analysis needs every condition in two runs."""
    return 4 if separate_runs else 2


def _paper_task(task: str, design: PairDesign, scope: Scope) -> TaskOutline:
    runs, separate_runs = scope.runs, scope.separate_runs
    if task == "action":
        # In a short study both tasks keep enough runs for the corrected weights.
        sessions = [3] * max(round(runs * _ACTION_RUNS_PER_ONEBACK_RUN), min(runs, 2 * _fewest_runs(separate_runs)))
    else:
        sessions = [1] * (runs - runs // 2) + [2] * (runs // 2)
    shown, gains = run_layout(design, len(sessions), separate_runs)
    return TaskOutline(
        pd.DataFrame(shown, columns=design.conditions),
        sessions,
        dict.fromkeys(AREAS, float(scope.reliability)),
        rated=task == "action" and bool(design.pairs),
        run_gains=gains.tolist(),
    )


def _region_sizes(voxel_mm: float, rng: np.random.Generator) -> dict[str, int]:
    return {name: round(area.volume_mm3 * rng.uniform(*_SIZE_RANGE) / voxel_mm**3) for name, area in AREAS.items()}
