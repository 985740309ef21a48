"""Simulated `Patterns`: true responses from face space, plus noise of a stated reliability."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, require_whole
from mvpa_pairs.facespace.models import Model
from mvpa_pairs.limits import MAX_RUNS
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.simulate.choices import (
    PairRules,
    RuleChoice,
    SeparateRuns,
    as_model,
    check_number,
    check_seed,
    checked_design,
    checked_shown,
    one_of,
    run_layout,
)
from mvpa_pairs.simulate.noise import Noise, noise_sd_for, variance_of_run_means
from mvpa_pairs.simulate.population import LEVELS, Tuning, draw_population
from mvpa_pairs.simulate.smoothing import SMOOTHNESS_MM, compact_roi

_MAX_VALUES = 500_000_000


class SimulatedRoi:
    """One subject's ROI, with truth and noise kept apart, so that the same voxels and noise can be given any rule.

    Parameters
    ----------
    design, n_runs, n_voxels, reliability, model, shown
        As for `simulate_patterns`.
    separate_runs, stronger, bilateral, smoothness_mm
        As for `simulate_patterns`.
    voxel_mm : float
        The side of a voxel.
    tuning : Tuning
        How selective the voxels are, and how strongly they respond.
    noise : Noise
        How the noise is spread over voxels and conditions.
    seed : int
        The same seed gives the same voxels and noise.

    Attributes
    ----------
    singles : ndarray [single, voxel]
        The true responses, in the order of `design.single_names`.
    noise : ndarray [run, condition, voxel]
        In the order of `design.conditions`, and NaN where a run did not show the condition.
    run_gains : ndarray [run]
        What the true responses are multiplied by in each run.

    Examples
    --------
    >>> roi = mp.SimulatedRoi(n_voxels=50)
    >>> by_rule = {rule: roi.patterns(rule) for rule in ("average", "sum")}
    """

    def __init__(
        self,
        design: PairDesign | None = None,
        *,
        n_runs: int = 16,
        n_voxels: int = 500,
        reliability: float = 0.8,
        model: str | Model = "exemplar",
        shown: ArrayLike | None = None,
        separate_runs: bool | SeparateRuns = False,
        stronger: Mapping[str, float] | None = None,
        bilateral: bool = False,
        smoothness_mm: float = SMOOTHNESS_MM,
        voxel_mm: float = 2.0,
        tuning: Tuning = Tuning(),  # noqa: B008
        noise: Noise = Noise(),  # noqa: B008
        seed: int = 0,
    ) -> None:
        self.design = design = checked_design(design)
        self.shown, self.run_gains = _runs(design, shown, n_runs, separate_runs)
        _check_numbers(self.shown.size, n_voxels, reliability, smoothness_mm, voxel_mm, tuning, noise)
        check_seed(seed)
        self.space, smoother = compact_roi(n_voxels, voxel_mm, smoothness_mm, bool(bilateral))
        left = self.space.coordinates_mm[:, 0] < 0
        rng = np.random.default_rng(seed)
        tuning = tuning if reliability else tuning._replace(mean_response=0)
        self._population = draw_population(design, as_model(model), tuning, smoother, rng, left, stronger)
        self.singles = self._population.singles

        singles_shown = self.shown[:, np.isin(design.conditions, design.single_names)]
        unit_variance = variance_of_run_means([noise.covariance(len(self.singles))] * len(self.shown), singles_shown)
        self.noise_sd = noise_sd_for(reliability, self.singles, noise.voxel_levels(smoother, rng), unit_variance)
        self.noise = noise.draw(len(self.shown), len(design.conditions), smoother, rng)
        self.noise *= self.noise_sd.astype(np.float32)
        self.noise[~self.shown] = np.nan

    def truth(self, rule: RuleChoice = "average", level: str = "voxels") -> np.ndarray:
        """Give the responses without noise.

        Parameters
        ----------
        rule, level
            As for `simulate_patterns`.

        Returns
        -------
        ndarray [condition, voxel]
            In the order of `design.conditions`.
        """
        rules = self._population.rules(PairRules(rule, self.design))
        return self._population.responses(rules, one_of("level", level, LEVELS))

    def patterns(self, rule: RuleChoice = "average", level: str = "voxels") -> Patterns:
        """Give the responses as they would be measured, with each run's gain and noise.

        Parameters
        ----------
        rule, level
            As for `simulate_patterns`.

        Returns
        -------
        Patterns
            The noise is the same for every rule.
        """
        truth = self.truth(rule, level)
        in_runs = truth if (self.run_gains == 1).all() else self.run_gains[:, None, None] * truth
        return Patterns(in_runs + self.noise, self.design.conditions, self.space)


def simulate_patterns(
    design: PairDesign | None = None,
    rule: RuleChoice = "average",
    *,
    n_runs: int = 16,
    n_voxels: int = 500,
    reliability: float = 0.8,
    model: str | Model = "exemplar",
    level: str = "voxels",
    shown: ArrayLike | None = None,
    separate_runs: bool | SeparateRuns = False,
    stronger: Mapping[str, float] | None = None,
    bilateral: bool = False,
    smoothness_mm: float = SMOOTHNESS_MM,
    seed: int = 0,
) -> Patterns:
    """Simulate one subject's ROI of 2 mm voxels, whose pairs follow a rule.

    Parameters
    ----------
    design : PairDesign, optional
        By default, that of Baeck et al. (2013).
    rule : str, (float, float), callable, PlantedRule or dict
        A rule's name, its max and min weights, a function of the parts, or a dict of these by type of pair.
    n_runs, n_voxels : int
        The size of the data.
    reliability : float
        The share of true variance in the run-averaged singles. At 0 every true response is zero.
    model : str or Model
        The face-space model that tunes the nodes.
    level : {"voxels", "nodes"}
        Where the rule holds.
    shown : array of bool [run, condition], optional
        Which of `design.conditions` each run shows. It replaces `n_runs`.
    separate_runs : bool or SeparateRuns
        Whether singles and pairs are shown in alternate runs.
    stronger : dict, optional
        A factor on the response to an object, a position or "contralateral" singles, alone and in pairs.
    bilateral : bool
        Whether half of the ROI lies in the left hemisphere. Otherwise all of it lies in the right.
    smoothness_mm : float
        The FWHM of both tuning and noise.
    seed : int
        Each seed is another subject.

    Returns
    -------
    Patterns

    See Also
    --------
    SimulatedRoi : Takes more settings, and gives the truth and the noise apart.

    Examples
    --------
    >>> mp.simulate_patterns(rule="max", n_runs=8, n_voxels=100).values.shape
    (8, 20, 100)
    """
    roi = SimulatedRoi(
        design,
        n_runs=n_runs,
        n_voxels=n_voxels,
        reliability=reliability,
        model=model,
        shown=shown,
        separate_runs=separate_runs,
        stronger=stronger,
        bilateral=bilateral,
        smoothness_mm=smoothness_mm,
        seed=seed,
    )
    return roi.patterns(rule, level)


def _runs(
    design: PairDesign, shown: ArrayLike | None, n_runs: int, separate_runs: bool | SeparateRuns
) -> tuple[np.ndarray, np.ndarray]:
    if shown is None:
        require_whole("n_runs", n_runs, 2 if separate_runs else 1, MAX_RUNS)
        return run_layout(design, n_runs, separate_runs)
    if separate_runs:
        raise InputError("Both shown and separate_runs say what each run shows.", fix="Give one or the other.")
    table = checked_shown(design, shown)
    return table, np.ones(len(table))


def _check_numbers(
    n_patterns: int,
    n_voxels: int,
    reliability: float,
    smoothness_mm: float,
    voxel_mm: float,
    tuning: Tuning,
    noise: Noise,
) -> None:
    require_whole("n_voxels", n_voxels, 1, _MAX_VALUES // max(n_patterns, 100))
    check_number("reliability", reliability, 0, 1)
    check_number("smoothness_mm", smoothness_mm, 0, 30)
    check_number("voxel_mm", voxel_mm, 0.5, 10)
    check_number("selectivity", tuning.selectivity, 0, 10)
    check_number("position_gain", tuning.position_gain, 0, 10)
    check_number("mean_response", tuning.mean_response, 0.001, 1000)
    check_number("The spread of the noise", noise.spread, 0, 3)
    check_number("The shared noise", noise.shared, 0, 0.99)
