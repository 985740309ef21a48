"""Products over some voxels, between folds of runs whose noise is independent.

Every regressor of a pair is a weighted sum of the singles, apart from two features of its own: its curve, which is
half the absolute gap between its parts, and its response. One pair's own features never meet another's, so the products
grow as pairs × singles. They are kept in two arrays:

- `of_singles[..., single, feature]`: with the singles, then each pair's curve, and then each pair's response.
- `of_pairs[..., curve | response, pair, feature]`: with the singles, and then with that pair's curve and response.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mvpa_pairs.combination.corrected.folds import FoldSets, RunFolds, mean_of_folds
from mvpa_pairs.combination.corrected.instruments import Expectations
from mvpa_pairs.combination.corrected.terms import RuleModel
from mvpa_pairs.combination.corrected.voxel_noise import LEAST_NOISE, FoldNoise, residual_rows
from mvpa_pairs.compute import even_shares
from mvpa_pairs.patterns import Patterns

Products = tuple[np.ndarray, np.ndarray]

_BLOCK_VOXELS = (250, 500)
_BLOCK_VALUES = 25_000
"""A large ROI is whitened in blocks of about this many conditions × voxels, which bounds time and memory."""
_MOST_RESIDUALS = 300
_NOISE_IN_SCALE = 0.25
"""Products are divided by the singles' power plus this much of a fold's noise. Subjects with more signal then count for
more, but none can outweigh the rest."""


def voxel_blocks(patterns: Patterns, model: RuleModel, runs: RunFolds, sets: FoldSets) -> Iterator["VoxelBlock"]:
    """They are made one at a time, since all of a whole brain's would not fit in memory."""
    most = min(max(_BLOCK_VALUES // len(runs.columns), _BLOCK_VOXELS[0]), _BLOCK_VOXELS[1])
    # Any rough size serves to bring the responses near 1.
    unit = float(np.abs(patterns.values[runs.used[:, 0], runs.columns[0]]).mean()) or 1.0
    sides = patterns.space.hemispheres
    for voxels in even_shares(range(patterns.n_voxels), -(-patterns.n_voxels // most)):
        yield VoxelBlock(patterns, slice(voxels[0], voxels[-1] + 1), sides, unit, model, runs, sets)


class VoxelBlock:
    """Some voxels of a subject, with what each training set knows of them. Arrays are in multiples of `unit`."""

    def __init__(
        self,
        patterns: Patterns,
        voxels: slice,
        sides: np.ndarray,
        unit: float,
        model: RuleModel,
        runs: RunFolds,
        sets: FoldSets,
    ) -> None:
        self.voxels, self.unit, self.model, self.runs, self.sets = voxels, unit, model, runs, sets
        self._patterns, self._side = patterns, sides[voxels]
        self.has_stand_ins = sets.n_held == 2 and model.gaps_vary
        self.singles, self.pairs = self.responses(patterns)

    def responses(self, patterns: Patterns, folds: list[list[int]] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The singles and the pairs, each as [fold, condition, voxel]."""
        runs, n_singles = self.runs, len(self.model.singles)
        means = mean_of_folds(patterns.values[:, :, self.voxels], runs.columns, runs.used, folds or runs.folds)
        return means[:, :n_singles] / self.unit, means[:, n_singles:] / self.unit

    @cached_property
    def training(self) -> np.ndarray:
        """[set, single, voxel]"""
        return np.tensordot(self.sets.training, self.singles, axes=1)

    def with_sides(self, singles: np.ndarray) -> np.ndarray:
        """The singles `[..., single, voxel]` and, if the model has them, the same times the voxel's hemisphere."""
        if not self.model.sided:
            return singles
        return np.concatenate([singles, singles * self._side], axis=-2)

    @cached_property
    def _residuals(self) -> tuple[np.ndarray, int]:
        """[set, row, voxel], and how many of the first rows are the singles'. The pairs' may be from other runs."""
        sets, n_columns, n_folds = self.sets, len(self.runs.columns), len(self.runs.folds)
        step = -(-n_columns * max(sets.n_training - 1, 1) // _MOST_RESIDUALS)
        few = (each[:, :: min(step, max(each.shape[1] // 4, 1))] for each in (self.singles, self.pairs))
        rows = [[residual_rows(each, sets.among_training)] for each in few]
        most_parts = 1 + (_MOST_RESIDUALS // n_columns - sets.n_training + 1) // n_folds
        if most_parts > 1 and 1 < n_folds < len(self.runs.used):
            parts, of_parts = self.runs.within_folds(most_parts)
            for own, each in zip(rows, self.responses(self._patterns, parts), strict=True):
                own.append(residual_rows(each, of_parts[None]).repeat(len(sets.twos), axis=0))
        return np.concatenate(rows[0] + rows[1], axis=1), sum(each.shape[1] for each in rows[0])

    @cached_property
    def noise(self) -> FoldNoise:
        series = self._patterns.scan.noise if len(self.singles) > 1 else None
        series = None if series is None else series[:, self.voxels]
        pattern = self.training.mean(axis=1) if len(self.singles) > 1 else 0 * self.training[:, 0]
        return FoldNoise(self._residuals[0], series, pattern)

    @cached_property
    def variance(self) -> np.ndarray:
        """[set, voxel]: of the noise in one fold's singles."""
        (rows, n_of_singles), shape = self._residuals, self.noise.variance
        rows = rows[:, :n_of_singles]
        if not rows.size:
            # One training run cannot show its own noise. So few numbers can come from all folds without harm.
            rows = residual_rows(self.singles)
        squares = np.einsum("trv,trv->tv", rows, rows) / max(rows.shape[1], 1)
        return (shape * np.mean(squares / shape, axis=1, keepdims=True)).clip(LEAST_NOISE)

    @cached_property
    def expected(self) -> Expectations:
        first, second = self.singles[self.sets.twos.T]
        n = self.sets.n_training
        return Expectations(self.training, self.variance / n, (first - second) / np.sqrt(2 * n), self.noise, self._side)

    @cached_property
    def stand_ins(self) -> np.ndarray:
        """[3, set, pair, voxel]: the parts of each pair's curve in the held-out folds, as in `Expectations`.

        A fit with no asymmetry needs only a generous idea of it, to know what a max would add to its gain. That idea is
        exact where there is no noise.
        """
        model = self.model
        if self.has_stand_ins:
            return model.curves(self.expected.stand_ins(model.gaps, self.singles, self.sets.twos))
        mean = self.singles.mean(axis=0)
        curves = model.curves(np.abs(mean[model.gaps[:, 0]] - mean[model.gaps[:, 1]]) / 2)
        return np.broadcast_to([[curves], [curves], [0 * curves]], (3, len(self.sets.twos), *curves.shape))

    @cached_property
    def curves(self) -> np.ndarray:
        """[set, pair, voxel]: the whole of the `stand_ins`."""
        return np.tensordot([0.5, 0.5, 1], self.stand_ins, axes=1)

    @cached_property
    def curve_sums(self) -> np.ndarray:
        """[set, pair]: over the voxels."""
        if not self.has_stand_ins:
            return self.curves.sum(axis=2)
        parts = self.expected.stand_ins(self.model.gaps, self.singles, self.sets.twos, widen=False)
        return self.model.curves(np.tensordot([0.5, 0.5, 1], parts.sum(axis=3, keepdims=True), axes=1))[..., 0]

    @cached_property
    def expected_curves(self) -> np.ndarray:
        return self.model.curves(self.expected.sizes(self.model.gaps)) if self.has_stand_ins else self.curves

    def instruments(self, upper_halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The whitened instruments [set, voxels, single or curve, voxel], and the voxels' weights [set, voxel].

        The first are of all voxels, and the others of each of `upper_halves[set, split, voxel]`.
        """
        expected, noise = self.expected, self.noise
        features = np.concatenate(
            [self.with_sides(expected.singles), self.model.centred(self.expected_curves)], axis=1, dtype=np.float32
        )
        chosen = np.concatenate([np.ones((len(features), 1, features.shape[2]), bool), upper_halves], axis=1)
        whitened = noise.whiten(features[:, None] * chosen[:, :, None])
        n_singles, n_voxels = expected.raw.shape[1:]
        power = np.einsum("tsv,tsv->t", whitened[:, 0, :n_singles], expected.raw) / (n_singles - 1) / n_voxels
        # The whitener's scale is arbitrary where one run trains.
        unit = np.mean(self.variance / noise.variance, axis=1)
        scale = self._patterns.n_voxels * (power.clip(0) + _NOISE_IN_SCALE * unit)
        whitened /= scale[:, None, None, None]
        return whitened, 1 / (scale[:, None] * noise.variance)

    def held_out_products(self, rows: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """[row, row]: each of `rows[row, voxel]` while its fold is held out, times each as a training instrument."""
        sets, expected = self.sets, self.expected
        cleaned = self.noise.cleaned(np.broadcast_to(rows, (len(sets.twos), *rows.shape)), expected.rawness)
        products = rows @ self.noise.whiten(cleaned * expected.trust_by_voxel[:, None]).mT
        counts = (sets.held[:, folds, None] > 0) & (sets.training[:, None, folds] > 0)
        return np.sum(products * counts, axis=0) / counts.sum(axis=0).clip(1)

    def between(self, instruments: np.ndarray, pairs: np.ndarray) -> Products:
        """[replicate, voxels, ...]: the `instruments` times the held-out folds, with centred `pairs[fold]`."""
        sets, singles, stand_ins = self.sets, self.with_sides(self.singles), self._centred_stand_ins
        of_singles, of_curves = np.split(instruments, [n_singles := singles.shape[1]], axis=2)
        of_singles = np.ascontiguousarray(of_singles)
        by_pair, n_pairs = of_curves.transpose(0, 2, 1, 3), pairs.shape[1]
        top, side = [], []
        for folds, curves in zip(sets.twos.T[: sets.n_held], stand_ins, strict=False):
            held, responses = singles[folds], pairs[folds]
            with_singles = _products(instruments, held)
            own = [_products(of_singles, each) for each in (curves, responses)]
            top.append(np.concatenate([with_singles[:, :, :n_singles], *own], axis=3))
            own = [(by_pair @ each[..., None]).swapaxes(1, 2) for each in (curves, responses)]
            side.append(np.concatenate([with_singles[:, :, n_singles:], *own], axis=3))
        first, second = (np.tensordot(sets.of_held, each, axes=([2, 1], [0, 1])) for each in (top, side))
        of_both = _products(of_singles, stand_ins[2]), (by_pair @ stand_ins[2][..., None])[..., 0].mT
        first[..., n_singles : n_singles + n_pairs] += np.tensordot(sets.of_sets, of_both[0], axes=1)
        second[..., n_singles] += np.tensordot(sets.of_sets, of_both[1], axes=1)
        return first, second[:, :, None]

    @cached_property
    def _centred_stand_ins(self) -> np.ndarray:
        return self.model.centred(self.stand_ins)


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of `left[set, voxels, feature, voxel]` and `right[set, feature, voxel]`."""
    return (left.reshape(len(left), -1, left.shape[3]) @ right.mT).reshape(*left.shape[:3], -1)


def repeating(
    singles: np.ndarray, curves: np.ndarray, pairs: np.ndarray, sets: FoldSets, weights: np.ndarray | None = None
) -> Products:
    """[replicate, ...]: the products of `singles[fold]`, `curves[set]` and `pairs[fold]` that noise does not inflate.

    A set's `weights[set, voxel]` have not seen its two folds, or noise would pass for misfit.
    """
    (n_folds, n_singles, n_voxels), (n_sets, n_pairs, _) = singles.shape, curves.shape
    first, second = sets.twos.T
    if weights is None:
        with_singles, with_pairs = (singles[:, None] @ each.mT for each in (singles, pairs))
        linear = np.concatenate([with_singles, with_pairs], axis=3)
        linear, weighted = (linear[first, second] + linear[second, first]) / 2, curves
        own = (pairs.swapaxes(0, 1) @ pairs.transpose(1, 2, 0))[:, first, second].T
    else:
        both = np.concatenate([singles, pairs], axis=1)
        left, right, weighted = both[first] * weights[:, None], both[second], curves * weights[:, None]
        linear = (left[:, :n_singles] @ right.mT + right[:, :n_singles] @ left.mT) / 2
        own = np.einsum("tpv,tpv->tp", left[:, n_singles:], right[:, n_singles:])
    linear, own = np.tensordot(sets.of_sets, linear, axes=1), sets.of_sets @ own

    by_singles = (weighted.reshape(-1, n_voxels) @ singles.reshape(-1, n_voxels).T).reshape(
        n_sets, n_pairs, n_folds, -1
    )
    by_singles = np.tensordot(sets.with_training, by_singles, axes=([1, 2], [0, 2]))
    by_pair = weighted.swapaxes(0, 1)
    by_response = np.tensordot(sets.with_training, by_pair @ pairs.transpose(1, 2, 0), axes=([1, 2], [1, 2]))
    by_curve = np.tensordot(sets.apart, by_pair @ curves.transpose(1, 2, 0), axes=([1, 2], [1, 2]))
    of_singles = np.concatenate([linear[..., :n_singles], by_singles.mT, linear[..., n_singles:]], axis=2)
    of_own = np.moveaxis(np.array([[by_curve, by_response], [by_response, own]]), (0, 1), (1, 3))
    with_singles = np.stack([by_singles, linear[..., n_singles:].mT], axis=1)
    return of_singles, np.concatenate([with_singles, of_own], axis=3)


def by_column(products: Products, loadings: np.ndarray, members: np.ndarray) -> np.ndarray:
    """[..., column, column]: summed over the pairs at these places, with `loadings[column, pair, single]`.

    The columns are the model's, and then the response.
    """
    of_singles, of_pairs = products
    n_columns, n_pairs, n_singles = loadings.shape
    own, of_pairs = loadings[:, members], of_pairs[..., members, :]
    flat, batch = own.reshape(n_columns, -1), of_singles.shape[:-2]
    sums = np.zeros((*batch, n_columns + 1, n_columns + 1))
    curve_and_response = [1, n_columns]
    rows = curve_and_response[: of_pairs.shape[-3]]
    linear = own.reshape(-1, n_singles) @ of_singles[..., :n_singles]
    sums[..., :-1, :-1] = linear.reshape(*batch, n_columns, -1) @ flat.T
    with_own = of_singles[..., n_singles:].mT.reshape(*batch, 2, n_pairs, n_singles)[..., members, :]
    sums[..., :-1, curve_and_response] += flat @ with_own.reshape(*batch, 2, -1).mT
    sums[..., rows, :-1] += of_pairs[..., :n_singles].reshape(*batch, len(rows), -1) @ flat.T
    sums[..., np.array(rows)[:, None], curve_and_response] += of_pairs[..., n_singles:].sum(axis=-2)
    return sums
