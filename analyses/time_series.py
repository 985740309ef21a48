"""Simulated studies whose rule is planted in real residual time series, and which pass through the package's GLM.

Each run's noise is what is left of one real run of Haxby et al. (2001), started at a random volume, forwards or
backwards, and with a random sign. The planted response is computed here, and shares no code with the GLM.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import mvpa_pairs as mp
from analyses.real_noise import TR_S, Truth, block_responses, haxby, most_responsive, true_responses
from mvpa_pairs.design import PairDesign
from mvpa_pairs.glm.design_matrix import RunDesign
from mvpa_pairs.glm.fit import fit_run
from mvpa_pairs.glm.task_model import TaskModel
from mvpa_pairs.patterns import Patterns

ORDERS = ("random", "one", "reversed", "rotated")
_FIRST_ONSET_S, _SPAN_S = 10.0, 276.0


@dataclass(frozen=True)
class Protocol:
    """How the runs are ordered and timed, and how the true response differs from what the events say."""

    order: str = "random"
    """One of `ORDERS`, or "common" for one order in all subjects."""
    timing: str = "blocks"
    """One block of 12 s for each condition, or "fast": events of 1 s, about 2.5 s apart, with a fifth left blank."""
    late_s: float = 0
    """The mean delay. A late response also varies with an SD of .5 s between subjects, and again between voxels."""
    pairs_logged: float = 1
    """The pairs' logged duration, as a multiple of the singles'."""
    pairs_last: float = 1
    """The same for their true response."""
    pairs_answered: float | None = None
    """The same for a column of response times, if there is one."""


def scanned_study(
    design: PairDesign,
    truths: list[Truth | str],
    protocol: Protocol,
    reliability: float = 0.5,
    n_subjects: int = 16,
    n_runs: int = 8,
    n_voxels: int = 200,
    seed: int = 0,
    *,
    response: str | None = None,
    tuning: str = "objects",
) -> list[list[Patterns]]:
    """[truth][subject]: the GLM's patterns. The truths share their singles and their noise.

    `reliability` is that of the run-averaged singles. `response` is as in [glm].
    """
    voxels, names = most_responsive(n_voxels)[0], np.array(design.conditions)
    is_pair, real = np.isin(names, list(design.pairs)), haxby()
    times = TR_S * np.arange(real.residuals.shape[1])
    logged, lasting = (np.where(is_pair, each, 1) for each in (protocol.pairs_logged, protocol.pairs_last))
    studies: list[list[Patterns]] = [[] for _ in truths]
    for rng in np.random.default_rng(seed).spawn(n_subjects):
        tuning_seed = rng.integers(2**63)
        signal = np.hstack(
            [
                true_responses(np.random.default_rng(tuning_seed), design, each, tuning, voxels, 0 * voxels)
                for each in (Truth(truth) if isinstance(truth, str) else truth for truth in truths)
            ]
        )
        delays = protocol.late_s + bool(protocol.late_s) * 0.5 * (rng.normal() + rng.normal(size=n_voxels))
        delays, of_voxel = np.unique(np.tile(delays.round(1), len(truths)), return_inverse=True)
        designs, responses, noises, made = [], [], [], {}
        order_rng = np.random.default_rng(seed) if protocol.order == "common" else rng
        for source, (shown, onsets, seconds) in zip(
            np.resize(rng.permutation(len(real.residuals)), n_runs),
            _runs(order_rng, protocol, len(names), n_runs),
            strict=True,
        ):
            if (key := shown.tobytes() + onsets.tobytes()) not in made:
                events = {"onset": onsets, "duration": seconds * logged[shown], "condition": names[shown]}
                shapes = _shapes(onsets, seconds * lasting[shown], delays, len(times)) @ np.eye(len(names))[shown]
                made[key] = mp.run_design(events, times), np.einsum("vtc,cv->tv", shapes[of_voxel], signal)
            designs.append(made[key][0])
            responses.append(made[key][1])
            noise = np.roll(real.residuals[source][:: rng.choice([-1, 1]), voxels], rng.integers(len(times)), axis=0)
            noises.append(noise * rng.choice([-1, 1]))
        of_noise = np.array([fit_run(noise, each, "ar1").betas for noise, each in zip(noises, designs, strict=True)])
        wanted = signal[~is_pair, :n_voxels].var(axis=0, ddof=1).sum() * (1 - reliability) / reliability
        scale = np.sqrt(wanted * n_runs / of_noise[:, ~is_pair].var(axis=1, ddof=1).mean(axis=0).sum())
        series = [
            100 + each + scale * np.tile(noise, len(truths)) for each, noise in zip(responses, noises, strict=True)
        ]
        patterns = fit_series(series, designs, design, response)
        if protocol.pairs_answered:
            answered = dict(zip(design.conditions, np.where(is_pair, protocol.pairs_answered, 1.0), strict=True))
            patterns.scan = replace(patterns.scan, response_times=answered)
        for place, subjects in enumerate(studies):
            subjects.append(patterns.within(np.arange(patterns.n_voxels) // n_voxels == place))
    return studies


def from_betas(subjects: list[Patterns]) -> list[Patterns]:
    """As a lab would give them that has only its betas."""
    return [Patterns(each.values, each.conditions) for each in subjects]


def fit_series(
    series: list[np.ndarray], runs: list[RunDesign], design: PairDesign | None, response: str | None
) -> Patterns:
    """As `fit_betas` fits them, for time series that are in memory."""
    model = TaskModel(runs, design, asked_response=response)
    betas, scan = model.fit(lambda run: (series[run], runs[run]), series[0].shape[1])
    return Patterns(betas, model.conditions, scan=scan)


def _runs(rng: np.random.Generator, protocol: Protocol, n_conditions: int, n_runs: int) -> list[tuple]:
    """For each run: the condition and the onset of each event, and a single's duration."""
    n_repeats = 1 if protocol.timing == "blocks" else int(_SPAN_S / 2.5 * 0.8) // n_conditions
    n_blank = 0 if protocol.timing == "blocks" else n_repeats * n_conditions // 4
    slots = np.r_[np.tile(np.arange(n_conditions), n_repeats), np.full(n_blank, -1)]
    onsets = _FIRST_ONSET_S + _SPAN_S / len(slots) * np.arange(len(slots))
    seconds = min(12.0, 0.87 * _SPAN_S / len(slots)) if protocol.timing == "blocks" else 1.0
    first, runs = rng.permutation(slots), []
    for run in range(n_runs):
        order = {
            "random": rng.permutation(slots),
            "reversed": first[:: (-1) ** run],
            "rotated": np.roll(first, -run * n_repeats),
        }.get(protocol.order, first)
        runs.append((order[order >= 0], onsets[order >= 0], seconds))
    return runs


def _shapes(onsets: np.ndarray, durations: np.ndarray, delays: np.ndarray, n_scans: int) -> np.ndarray:
    """[delay, scan, event]"""
    since = TR_S * np.arange(n_scans)[:, None] - onsets - delays[:, None, None]
    return np.interp(since, *_step_response()) - np.interp(since - durations, *_step_response())


@cache
def _step_response() -> tuple[np.ndarray, np.ndarray]:
    seconds = np.arange(0, 50, 0.05)
    return seconds, block_responses(-seconds, 1e3, 1)[0]
