"""How early or late each voxel responds.

A response that is not the canonical one leaves an error in each beta that depends on the neighbouring events. Where
the runs' orders are related, that error repeats from run to run, and passes for a difference between conditions.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, groupby

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mvpa_pairs.glm.design_matrix import RunDesign, unexplained
from mvpa_pairs.glm.fit import RunFit, alike, fit_run
from mvpa_pairs.glm.regressors import DELAYS_S

_CHANCE_LEVEL = 0.01
_LEAST_MATCH = 0.8
"""Two orders are related if this share of their places agree, so that a missed or an added trial does not hide it."""


class DelayEvidence:
    """What the runs so far say about each voxel's delay, in a model with one size of response for each kind of event.

    `kinds` names the kind of a condition, such as "pair". One that it lacks is a kind of its own.
    """

    def __init__(self, designs: Sequence[RunDesign], kinds: Mapping[str, str], n_voxels: int) -> None:
        self._kinds = {name: kinds.get(name, name) for design in designs for name in design.modelled}
        self._names = sorted(set(self._kinds.values()))
        self._gram = np.zeros((len(DELAYS_S), len(self._names), len(self._names)))
        self._products = np.zeros((len(DELAYS_S), len(self._names), n_voxels), np.float32)

    def add(self, design: RunDesign, series: np.ndarray) -> None:
        """Take in one run's `series[kept volume, voxel]`."""
        kept, names = ~design.censored, design.modelled
        of_kind = np.array([[self._kinds[name] == kind for kind in self._names] for name in names], float)
        responses = design.delayed_responses[:, kept] @ of_kind
        columns = unexplained(np.hstack(responses), design.matrix.to_numpy()[kept, len(names) :])
        by_delay = columns.T.reshape(*self._products.shape[:2], -1)
        self._gram += by_delay @ by_delay.mT
        self._products += (columns.T.astype(np.float32) @ (series - series[0])).reshape(self._products.shape)

    def best(self) -> np.ndarray:
        """int[voxel]: the place in `DELAYS_S` that leaves the least residual over all runs."""
        explained = [
            np.einsum("kv,kv->v", np.linalg.pinv(gram, hermitian=True) @ products, products)
            for gram, products in zip(self._gram, self._products, strict=True)
        ]
        return np.argmax(np.nan_to_num(explained), axis=0)


def fit_delayed(
    series: np.ndarray, design: RunDesign, noise_model: str, delays: np.ndarray, keep_residuals: bool = False
) -> RunFit:
    """`fit_run`, with each voxel's response delayed by its place in `DELAYS_S`."""
    betas = np.empty((len(design.conditions), series.shape[1]), np.float32)
    residuals = np.empty(series.shape, np.float32) if keep_residuals else None
    for voxels in alike(delays):
        fit = fit_run(series.take(voxels, axis=1), design.delayed(delays[voxels[0]]), noise_model, keep_residuals)
        betas[:, voxels] = fit.betas
        if residuals is not None:
            residuals[:, voxels] = fit.residuals
    return RunFit(betas, residuals)


def orders_are_related(orders: Sequence[Sequence[str]]) -> bool:
    """Whether runs repeat, reverse or rotate each other's order of conditions, and more often than by chance."""
    from scipy.special import bdtrc, gammaln

    codes = {name: code for code, name in enumerate({name for order in orders for name in order})}
    runs = [np.array([codes[name] for name, _ in groupby(order)]) for order in orders]
    runs = [run for run in runs if len(run) > 1]
    if len(runs) < 2 or all(np.array_equal(run, runs[0]) for run in runs):
        return len(runs) > 1
    related = [(a, b) for a, b in combinations(range(len(runs)), 2) if _match(runs[a], runs[b]) >= _LEAST_MATCH]
    # A few blocks can be put in so few orders that any two may be related.
    counts = np.bincount(typical := sorted(runs, key=len)[len(runs) // 2])
    chance = min(1, 2 * len(typical) * np.exp(gammaln(counts + 1).sum() - gammaln(len(typical) + 1)))
    by_chance = bdtrc(len(related) - 1, math.comb(len(runs), 2), chance) > _CHANCE_LEVEL
    return 2 * len(np.unique(related)) >= len(runs) and not by_chance


def _match(first: np.ndarray, second: np.ndarray) -> float:
    """The largest share of places at which two orders agree, with one of them turned round or started elsewhere."""
    short, long = sorted((first, second), key=len)
    shifts = (sliding_window_view(np.tile(each, 2)[:-1], len(short)) for each in (long, long[::-1]))
    return max((each == short).mean(axis=1).max() for each in shifts) if 2 * len(short) > len(long) else 0
