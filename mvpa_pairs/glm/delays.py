"""How early or late each voxel responds.

A response that is not the canonical one leaves an error in each beta that depends on the neighbouring events. Where
the runs' orders are related, that error repeats from run to run, and passes for a difference between conditions.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations, groupby
from threading import Lock

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mvpa_pairs.glm.design_matrix import RunDesign, unexplained
from mvpa_pairs.glm.fit import RunFit, alike, fit_run, fitting_blocks
from mvpa_pairs.glm.regressors import DELAYS_S

_LEAST_MATCH = 0.8
"""Two orders are related if this share of their places agree, so that a missed or an added trial does not hide it."""
_MOST_RUNS_COMPARED = 48
_N_FRESH = 200
_STANDARD_ERRORS = 3


class DelayEvidence:
    """What the runs so far say about each voxel's delay, in a model with one size of response for each kind of event.

    `kinds` names the kind of a condition, such as "pair". One that it lacks is a kind of its own.
    """

    def __init__(self, designs: Sequence[RunDesign], kinds: Mapping[str, str], n_voxels: int) -> None:
        self._kinds = {name: kinds.get(name, name) for design in designs for name in design.modelled}
        self._names = sorted(set(self._kinds.values()))
        self._gram = np.zeros((len(DELAYS_S), len(self._names), len(self._names)))
        self._products = np.zeros((len(DELAYS_S), len(self._names), n_voxels))
        self._lock = Lock()

    def add(self, series: np.ndarray, design: RunDesign) -> None:
        """Take in one run's `series[kept volume, voxel]`."""
        kept, names = ~design.censored, design.modelled
        of_kind = np.array([[self._kinds[name] == kind for kind in self._names] for name in names], float)
        responses = design.delayed_responses[:, kept] @ of_kind
        columns = unexplained(np.hstack(responses), design.matrix.to_numpy()[kept, len(names) :])
        by_delay = columns.T.reshape(*self._products.shape[:2], -1)
        for block in fitting_blocks(*series.shape):
            products = columns.T.astype(np.float32) @ (series[:, block] - series[0, block])
            with self._lock:
                self._products[..., block] += products.reshape(*by_delay.shape[:2], -1)
        with self._lock:
            self._gram += by_delay @ by_delay.mT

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
    """Whether runs repeat, reverse or rotate each other's order of conditions, and more closely than by chance."""
    names = sorted({name for order in orders for name in order})
    codes = {name: code for code, name in enumerate(names)}
    # A cue or a rest between all blocks would make half of the places agree in any two orders.
    between = {name for name in names if len(names) > 2 and all(_alternates(name, order) for order in orders)}
    orders = [[name for name in order if name not in between] for order in orders]
    # A block counts once, however many trials it has. But blocks of only two conditions would then always alternate.
    blocks = [[name for name, _ in groupby(order)] if len(set(order)) > 2 else order for order in orders]
    runs = [np.array([codes[name] for name in order]) for order in blocks if len(set(order)) > 1][:_MOST_RUNS_COMPARED]
    if len(runs) < 2 or all(run.tolist() in (runs[0].tolist(), runs[0][::-1].tolist()) for run in runs):
        return len(runs) > 1
    twos = np.array(list(combinations(range(len(runs)), 2)))
    matches = np.array([_match(runs[first], runs[second]) for first, second in twos])
    if 2 * len(np.unique(twos[matches >= _LEAST_MATCH])) < len(runs):
        return False
    # A few blocks can be put in so few orders that any two may match.
    rng = np.random.default_rng(0)
    chance = np.array([_match(*(_fresh(runs[run], rng) for run in two)) for two in np.resize(twos, (_N_FRESH, 2))])
    return bool(matches.mean() > chance.mean() + _STANDARD_ERRORS * chance.std() / np.sqrt(len(twos)))


def _alternates(name: str, order: Sequence[str]) -> bool:
    blocks = [each for each, _ in groupby(order)]
    return len(blocks) > 4 and {name} in (set(blocks[::2]), set(blocks[1::2]))


def _fresh(order: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order like this one. Where conditions recur but never follow themselves, they do not here either."""
    names = np.unique(order)
    if len(names) in (2, len(order)):
        return rng.permutation(order)
    return rng.permutation(names)[rng.integers(1, len(names), len(order)).cumsum() % len(names)]


def _match(first: np.ndarray, second: np.ndarray) -> float:
    """The largest share of places at which two orders agree, with one of them turned round or started elsewhere."""
    short, long = sorted((first, second), key=len)
    shifts = (sliding_window_view(np.tile(each, 2)[:-1], len(short)) for each in (long, long[::-1]))
    return max((each == short).mean(axis=1).max() for each in shifts) if 2 * len(short) > len(long) else 0
