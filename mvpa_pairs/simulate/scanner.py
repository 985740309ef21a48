"""A subject's true responses as BOLD runs: the HRF, drift, motion, and noise that is correlated in time and space."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from mvpa_pairs.glm.design_matrix import run_design
from mvpa_pairs.glm.regressors import event_responses
from mvpa_pairs.simulate.anatomy import LOCALIZER_CONDITIONS
from mvpa_pairs.simulate.behaviour import (
    LOCALIZER_BLOCKS,
    MOTION_COLUMNS,
    PAPER_BLOCKS,
    BlockDesign,
    Columns,
    draw_fixations,
    draw_motion,
    draw_ratings,
)
from mvpa_pairs.simulate.noise import Noise, variance_of_run_means
from mvpa_pairs.simulate.subject import Subject

LOCALIZER_TASK = "localizer"
HIGH_PASS_S = 128

_NOISE_MEMORY_S = 2.5
_LOG_SD_OF_BASELINE = 0.1
_NUISANCE_SD_PERCENT = 0.15
_LOCALIZER_T_PER_PERCENT = 12
_STEPS_PER_NOISE_SD = 8
_LARGEST_STORED = 32_000
_RESPONSE_TIME_S = 0.6


@dataclass(frozen=True)
class Run:
    """All of a run but its images. `regressors` is [volume, condition of the task], zero for one that is not shown.

    `nuisance` is [volume, drift or motion]. `covariance` is [condition, condition], of the betas at a noise SD of 1.
    """

    task: str
    session: int
    number: int
    events: Columns
    confounds: pd.DataFrame
    fixations: Columns
    regressors: np.ndarray
    nuisance: np.ndarray
    covariance: np.ndarray


class Scanner:
    """One subject's `runs`, with the noise set so that the betas of our GLM have the reliability in the outline."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._timing, self._protocol = subject.outline.timing, subject.study.protocol
        self._rho = float(np.exp(-self._timing.tr_s / _NOISE_MEMORY_S))
        self._smoother = subject.smoother(subject.brain)
        rng = subject.stream("scanner")
        self._baseline = 100 * np.exp(_LOG_SD_OF_BASELINE * self._smoother.noise(1, rng)[:, 0])
        self._baseline *= 100 / self._baseline.mean()
        self._noise_levels = Noise().voxel_levels(self._smoother, rng)
        self._amplitudes: dict[str, np.ndarray] = {}
        self._noise_sd: dict[str, np.ndarray] = {}
        self.runs: list[Run] = []
        for task in subject.outline.tasks:
            self._plan_task(task)
        if subject.outline.localizer_sessions:
            self._plan_localizer()

    def scan(self, run: Run) -> np.ndarray:
        """int16[volume, voxel of the brain mask]."""
        series = self._series(run)
        # Scanner units are arbitrary. These are just fine enough to add no noise to speak of, and so compress well.
        step = max(
            self._noise_sd[run.task].min() / _STEPS_PER_NOISE_SD, max(series.max(), -series.min()) / _LARGEST_STORED
        )
        series /= step
        return np.rint(series, out=series).astype(np.int16)

    def _series(self, run: Run) -> np.ndarray:
        """float32[volume, voxel], with a mean of 100."""
        rng = self._subject.stream("bold", run.task, run.session, run.number)
        n_volumes, n_nuisance = run.nuisance.shape
        series = _autoregressive(self._smoother.noise(n_volumes, rng).T, self._rho)
        series *= self._noise_sd[run.task]
        loadings = _NUISANCE_SD_PERCENT * self._smoother.noise(n_nuisance, rng).T
        courses = np.column_stack([run.regressors, run.nuisance, np.ones(n_volumes)]).astype(np.float32)
        series += courses @ np.vstack([self._amplitudes[run.task], loadings, self._baseline], dtype=np.float32)
        series += np.float32(100 - series.mean(dtype=np.float64))
        return series

    def _plan_task(self, task: str) -> None:
        planned = self._subject.outline.tasks[task]
        blocks = PAPER_BLOCKS._replace(block_s=self._protocol.block_s)
        runs = self._plan_runs(task, planned.sessions, planned.shown, blocks, planned.rated)
        self._amplitudes[task] = self._subject.amplitudes(task)
        self._noise_sd[task] = self._subject.noise_sd(task, [run.covariance for run in runs], self._noise_levels)
        self.runs += [
            replace(run, regressors=gain * run.regressors) for run, gain in zip(runs, planned.gains, strict=True)
        ]

    def _plan_localizer(self) -> None:
        """Localizers are equally good at any reliability, so that the ROIs found are the true regions."""
        sessions = self._subject.outline.localizer_sessions
        shown = pd.DataFrame(True, range(len(sessions)), list(LOCALIZER_CONDITIONS))
        runs = self._plan_runs(LOCALIZER_TASK, sessions, shown, LOCALIZER_BLOCKS, rated=False)
        contrast_sd = np.sqrt(2 * variance_of_run_means([run.covariance for run in runs], shown.to_numpy()))
        self._amplitudes[LOCALIZER_TASK] = self._subject.localizer_amplitudes()
        self._noise_sd[LOCALIZER_TASK] = self._noise_levels / (_LOCALIZER_T_PER_PERCENT * contrast_sd)
        self.runs += runs

    def _plan_runs(
        self, task: str, sessions: Sequence[int], shown: pd.DataFrame, blocks: BlockDesign, rated: bool
    ) -> list[Run]:
        numbers: Counter[int] = Counter()
        earlier: Counter[bytes] = Counter()
        runs, conditions = [], list(shown.columns)
        for session, in_run in zip(sessions, shown.to_numpy(), strict=True):
            numbers[session] += 1
            rng = self._subject.stream("run", task, session, numbers[session])
            names = list(compress(conditions, in_run))
            if self._protocol.order == "random" or task == LOCALIZER_TASK:
                events = blocks.events(blocks.shuffled(names, rng))
            else:
                first = blocks.shuffled(names, self._subject.stream("order", task, *names))
                events = blocks.events(self._protocol.arranged(first, earlier[in_run.tobytes()]))
                earlier[in_run.tobytes()] += 1
            if self._protocol.pair_duration != 1 and task != LOCALIZER_TASK:
                events["response_time"] = (_RESPONSE_TIME_S * self._lasting(events["condition"])).round(6)
            if rated:
                events["rating"] = draw_ratings(events["condition"], self._subject.study.design, rng)
            run_s = events["duration"].sum()
            confounds = draw_motion(int(np.ceil(run_s / self._timing.tr_s)), rng)
            model = self._model(events, confounds, conditions, task)
            runs.append(Run(task, session, numbers[session], events, confounds, draw_fixations(run_s, rng), *model))
        return runs

    def _lasting(self, shown: np.ndarray) -> np.ndarray:
        """[event]: how long the response lasts, as a multiple of the event's duration. NaN in a fixation block."""
        is_pair = [name in self._subject.study.design.pairs for name in shown]
        return np.select([pd.isna(shown), np.array(is_pair)], [np.nan, self._protocol.pair_duration], 1.0)

    def _model(
        self, events: Columns, confounds: pd.DataFrame, conditions: list[str], task: str
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A run's regressors, nuisance and covariance."""
        n_volumes = len(confounds)
        frame_times = self._timing.start_time_s + self._timing.tr_s * np.arange(n_volumes)
        is_stimulus = pd.notna(events["condition"])
        stimuli = {name: values[is_stimulus] for name, values in events.items()}
        motion = confounds.iloc[:, : len(MOTION_COLUMNS)]
        design = run_design(stimuli, frame_times, motion, high_pass_s=HIGH_PASS_S)
        matrix, n_shown = design.matrix.to_numpy(), len(design.conditions)
        to_task = np.equal.outer(np.array(design.conditions), np.array(conditions))
        nuisance = matrix[:, n_shown:]
        nuisance = nuisance[:, np.ptp(nuisance, axis=0) > 0]
        # Least squares: in runs this short, an AR(1) model that is estimated from the residuals does no better.
        estimator = to_task.T @ np.linalg.pinv(matrix)[:n_shown]
        volumes = np.arange(n_volumes)
        autocorrelation = (self._rho**volumes)[np.abs(np.subtract.outer(volumes, volumes))]
        lasting = stimuli["duration"] * (1 if task == LOCALIZER_TASK else self._lasting(stimuli["condition"]))
        columns = pd.Index(design.conditions).get_indexer(stimuli["condition"])
        responses = event_responses(stimuli["onset"], lasting, columns, frame_times, self._protocol.delay_s)
        return responses @ to_task, nuisance / nuisance.std(axis=0), estimator @ autocorrelation @ estimator.T


def _autoregressive(white: np.ndarray, rho: float) -> np.ndarray:
    """AR(1) noise with the variance of `white[volume, voxel]`."""
    noise = np.multiply(white, (1 - rho**2) ** 0.5, order="C")
    noise[0] = white[0]
    for volume in range(1, len(noise)):
        noise[volume] += rho * noise[volume - 1]
    return noise
