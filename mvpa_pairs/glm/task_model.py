"""The model of all runs of one task: their betas, and what the runs show that betas do not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from mvpa_pairs.compute import map_threads
from mvpa_pairs.design import PairDesign
from mvpa_pairs.glm.delays import DelayEvidence, fit_delayed, orders_are_related
from mvpa_pairs.glm.design_matrix import RunDesign
from mvpa_pairs.glm.fit import fit_run
from mvpa_pairs.glm.regressors import INSTANT_S
from mvpa_pairs.patterns import Scan
from mvpa_pairs.screening.unlike_runs import MOST_STRENGTH_RATIO

_ROWS_OF_NOISE = 1440
"""Over all runs. Half as many whiten the voxels clearly worse, and many more would fill the disk."""
_MOST_BYTES_HELD = 500e6
"""A delay is chosen from all runs before any is fitted. The time series that do not fit in here are read twice."""


@dataclass(frozen=True)
class TaskModel:
    """`design` names the singles and pairs, if there are any. `asked_response` is `[glm] response`."""

    runs: Sequence[RunDesign]
    design: PairDesign | None = None
    noise_model: str = "ar1"
    asked_response: str | None = None
    keeps_noise: bool = True

    @cached_property
    def conditions(self) -> list[str]:
        return sorted({name for run in self.runs for name in run.conditions})

    @cached_property
    def kinds(self) -> dict[str, str]:
        """The conditions that share a regressor while the delay is chosen, so that their differences cannot sway it."""
        if self.design and self.design.conditions:
            return {name: "pair" if name in self.design.pairs else "single" for name in self.design.conditions}
        return dict.fromkeys(self.conditions, "single")

    @cached_property
    def scan(self) -> Scan:
        """What the events alone show."""
        _, durations, labels, answers = map(np.concatenate, zip(*(run.events for run in self.runs), strict=True))
        seconds = pd.DataFrame({"shown": np.where(durations > 0, durations, INSTANT_S), "answered": answers})
        means = seconds.groupby(labels).mean()
        orders = [run.events.conditions[np.argsort(run.events.onsets, kind="stable")] for run in self.runs]
        return Scan(
            durations=means["shown"].to_dict(),
            response_times=means["answered"].dropna().to_dict(),
            orders_are_related=orders_are_related([[name for name in each if name in self.kinds] for each in orders]),
        )

    @property
    def response(self) -> str:
        return self.asked_response or ("fitted" if self.scan.orders_are_related else "canonical")

    def fit(
        self,
        read: Callable[[int], tuple[np.ndarray, RunDesign]],
        n_voxels: int,
        n_threads: int = 1,
        take_residuals: Callable[[int, np.ndarray], None] | None = None,
    ) -> tuple[np.ndarray, Scan]:
        """float32[run, condition, voxel], NaN where a run has no beta, and the scan with its noise.

        `read` gives a run's `series[kept volume, voxel]` and its design, in which more volumes may be censored.
        `take_residuals` gets each run's place and float32[kept volume, voxel], as a brain's are too many to hold.
        """
        held: dict[int, tuple[np.ndarray, RunDesign]] = {}
        n_volumes = np.array([np.sum(~run.censored) for run in self.runs])
        fit = partial(fit_run, noise_model=self.noise_model)
        if self.response == "fitted":
            evidence = DelayEvidence(self.runs, self.kinds, n_voxels)

            def weigh(run: int) -> None:
                evidence.add(*(data := read(run)))
                if 4 * n_voxels * n_volumes[: run + 1].sum() <= _MOST_BYTES_HELD:
                    held[run] = data

            map_threads(weigh, range(len(self.runs)), n_threads)
            fit = partial(fit_delayed, noise_model=self.noise_model, delays=evidence.best())

        n_rows = np.minimum(n_volumes, np.ceil(n_volumes * _ROWS_OF_NOISE / n_volumes.sum()).astype(int))
        noise_runs = np.repeat(np.arange(len(self.runs)), n_rows * self.keeps_noise)
        noise = np.empty((len(noise_runs), n_voxels), np.float16)
        betas = np.empty((len(self.runs), len(self.conditions), n_voxels), np.float32)

        def fit_and_store(run: int) -> None:
            (series, design), planned = held.pop(run) if run in held else read(run), self.runs[run]
            found = fit(series, design, keep_residuals=self.keeps_noise or take_residuals is not None)
            del series
            betas[run] = np.nan
            for name, beta in zip(design.conditions, found.betas, strict=True):
                if design is planned or design.strengths[name] * MOST_STRENGTH_RATIO > planned.strengths[name]:
                    betas[run, self.conditions.index(name)] = beta
            if take_residuals and found.residuals is not None:
                take_residuals(run, found.residuals)
            if self.keeps_noise and found.residuals is not None:
                _condense(found.residuals, into=noise[n_rows[:run].sum() :][: n_rows[run]])

        map_threads(fit_and_store, range(len(self.runs)), n_threads)
        return betas, replace(self.scan, noise=noise, noise_runs=noise_runs) if self.keeps_noise else self.scan


def _condense(residuals: np.ndarray, into: np.ndarray) -> None:
    """Average neighbouring volumes. That keeps the slower noise, which is what reaches the betas."""
    edges = np.arange(len(into) + 1) * len(residuals) // len(into)
    for row, start, stop in zip(into, edges, edges[1:], strict=False):
        row[:] = (residuals[start:stop].mean(axis=0) if stop > start + 1 else residuals[start]).clip(-1e4, 1e4)
