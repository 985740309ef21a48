"""What one subject adds to the fit of the rule: sums of products over voxels, each between independent runs.

They are small, and linear in the rule's terms, so they can be saved, resampled and pooled over any set of subjects.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from mvpa_pairs.combination.corrected.folds import RunFolds, covering_folds, mean_of_folds
from mvpa_pairs.combination.corrected.instruments import SinglesPrior, fold_sets
from mvpa_pairs.combination.corrected.terms import HEMISPHERE, RuleModel
from mvpa_pairs.combination.corrected.voxel_noise import LEAST_NOISE, VoxelNoise, residuals_of, voxel_weight
from mvpa_pairs.design import ALL_PAIRS, PairDesign
from mvpa_pairs.patterns import Patterns

FEWEST_FOLDS_FOR_ASYMMETRY = 3
FEWEST_FOLDS_FOR_JACKKNIFE = 4

_BLOCK_VOXELS = (300, 1_000)
_BLOCK_VALUES = 50_000
"""A large ROI is whitened in blocks of about this many features × voxels, which bounds time and memory."""
_MOST_RESIDUALS = 200
_SHARE_OF_NOISE_IN_SCALE = 0.25
"""Moments are divided by the singles' power plus this much of a fold's noise. Subjects with more signal then count for
more, but none can outweigh the rest."""


@dataclass(frozen=True)
class Moments:
    """One subject's moments for one set of pairs.

    Each of `sums` is [replicate, ...]. Replicate 0 has all folds, and replicate 1 + f, if it is there, lacks fold f.
    Columns are those of `RuleModel`.

    - `between`, `across`: [instrument, column], from differences between pairs and from the voxels as they are.
    - `between_score`, `across_score`: [column, column], centred over pairs and over voxels.
    - `voxel_means`: [column], the products of each voxel's mean single with its mean of each column.
    - `means`, `relative_means`: [column] in the data's units and in those of the singles' root mean square.
    - `pair_means`: [pair, column].
    - `ceiling`: the pairs' variance that repeats, and all of it.
    - `calibration`: the response to shared conditions in the pairs' runs, and in the singles'.

    With one fold there are only the least-squares `weights` of the parts, and for each pair `own_fits`: its R², what a
    max would add to its gain, and its hemisphere bias.
    """

    pairs: tuple[str, ...]
    n_folds: int
    separate_runs: bool
    hemisphere_shares: tuple[float, float]
    """The shares of voxels in the left and in the right hemisphere."""
    sums: Mapping[str, np.ndarray]


def measure_moments(
    patterns: Patterns, design: PairDesign, *, by_type: bool = False, jackknife: bool = True
) -> dict[str, Moments]:
    """One subject's moments, for all of the design's pairs that it was shown and, if `by_type`, for each type.

    Without the `jackknife` this is several times faster. It serves fewer than five subjects, and the test of whether
    subjects differ.
    """
    return measure_variants(patterns, [patterns], design, by_type=by_type, jackknife=jackknife)[0]


def measure_variants(
    patterns: Patterns, variants: Sequence[Patterns], design: PairDesign, *, by_type: bool = False, jackknife: bool
) -> list[dict[str, Moments]]:
    """`measure_moments` of each variant, which has the singles and the noise of `patterns` but its own true pairs.

    Most of the work does not depend on the pairs' true responses, so a simulated subject can try many rules cheaply.
    """
    if not (pairs := pairs_shown(patterns, design)):
        return [{} for _ in variants]
    side = patterns.space.hemispheres
    model = rule_model(design, pairs, bool(side.any()))
    runs = RunFolds(patterns, model.singles, pairs)
    groups = {ALL_PAIRS: list(pairs)} | (design.pairs_by_type if by_type else {})
    members = {name: places for name, group in groups.items() if len(places := np.flatnonzero(np.isin(pairs, group)))}

    sums = []
    if len(runs.folds) == 1:
        for variant in variants:
            means = mean_of_folds(variant.values, runs.columns, runs.used, runs.folds)[0]
            sums.append({name: _least_squares(means, side, model, places) for name, places in members.items()})
    else:
        kept = np.ones((1, len(runs.folds)))
        if jackknife and len(runs.folds) >= FEWEST_FOLDS_FOR_JACKKNIFE:
            kept = np.vstack([kept, 1 - np.eye(len(runs.folds))])
        for variant, products in zip(variants, _products(patterns, variants, side, model, runs, kept), strict=True):
            calibration = {"calibration": calibration_sums(variant, runs, kept)}
            sums.append({name: _by_term(products, model, places) | calibration for name, places in members.items()})
    layout = len(runs.folds), runs.separate, (float(np.mean(side < 0)), float(np.mean(side > 0)))
    return [
        {name: Moments(tuple(pairs[place] for place in places), *layout, own[name]) for name, places in members.items()}
        for own in sums
    ]


rule_model = lru_cache(maxsize=16)(RuleModel)


def pairs_shown(patterns: Patterns, design: PairDesign) -> tuple[str, ...]:
    present = set(patterns.conditions)
    return tuple(pair for pair, singles in design.pairs.items() if present.issuperset([pair, *singles]))


def typical_size(patterns: Patterns, runs: RunFolds) -> float:
    """Any rough size serves to bring the responses near 1."""
    return float(np.abs(patterns.values[runs.used[:, 0], runs.columns[0]]).mean()) or 1.0


def voxel_blocks(
    patterns: Patterns, model: RuleModel, runs: RunFolds
) -> Iterator[tuple[slice, np.ndarray, VoxelNoise]]:
    """For each block of voxels, `folds[single or pair, fold, voxel]` of about unit size, and the noise of its pairs."""
    pair_columns, pairs_used = runs.columns[len(model.singles) :], runs.used[:, len(model.singles) :]
    noise_folds = covering_folds(pairs_used, max(_MOST_RESIDUALS // len(pair_columns), 2))
    unit, most = typical_size(patterns, runs), np.clip(_BLOCK_VALUES // model.loadings.shape[2], *_BLOCK_VOXELS)
    edges = np.linspace(0, patterns.n_voxels, -(-patterns.n_voxels // most) + 1).astype(int)
    for voxels in map(slice, edges[:-1], edges[1:]):
        values = patterns.values[:, :, voxels]
        folds = mean_of_folds(values, runs.columns, runs.used, runs.folds).swapaxes(0, 1) / unit
        yield (
            voxels,
            folds,
            VoxelNoise(mean_of_folds(values, pair_columns, pairs_used, noise_folds).swapaxes(0, 1) / unit),
        )


def with_sides(singles: np.ndarray, side: np.ndarray, model: RuleModel) -> list[np.ndarray]:
    """The model's linear features, from `singles[single, ..., voxel]`."""
    return [singles, singles * side] if model.sided else [singles]


def _products(
    patterns: Patterns,
    variants: Sequence[Patterns],
    side: np.ndarray,
    model: RuleModel,
    runs: RunFolds,
    kept: np.ndarray,
) -> list[dict[str, np.ndarray]]:
    """For each variant, the products of the model's features as [replicate, ...], summed over the ROI and scaled."""
    unit, of_pairs = typical_size(patterns, runs), slice(len(model.singles), None)
    totals: list[dict[str, np.ndarray]] = [{} for _ in variants]
    for voxels, folds, noise in voxel_blocks(patterns, model, runs):
        block = _Block(folds, noise, side[voxels], model, kept)
        for variant, total in zip(variants, totals, strict=True):
            pairs = folds[of_pairs]
            if variant is not patterns:
                values, used = variant.values[:, :, voxels], runs.used[:, of_pairs]
                pairs = mean_of_folds(values, runs.columns[of_pairs], used, runs.folds).swapaxes(0, 1) / unit
            for name, sums in block.products(pairs).items():
                total[name] = total.get(name, 0) + sums
    return [_scaled(total, model, kept, patterns.n_voxels, unit) for total in totals]


def _scaled(
    total: dict[str, np.ndarray], model: RuleModel, kept: np.ndarray, n_voxels: int, unit: float
) -> dict[str, np.ndarray]:
    def scaled(name: str, power: str) -> np.ndarray:
        return total[name] / max(total[power], LEAST_NOISE)

    sums, n_kept = kept @ total["fold_sums"].T, kept.sum(axis=1)[:, None]
    means = sums / n_kept / n_voxels
    means[:, _gap_features(model)] = total["gap_sums"] / n_voxels
    within_folds = (kept[:, None] * total["fold_sums"]) @ total["fold_sums"].T
    of_means = (sums[:, :, None] * sums[:, None] - within_folds) / (n_kept * (n_kept - 1) * n_voxels)[:, None]
    total["across_score"] = total["across"] - of_means
    return {
        "between": scaled("between", "whitened_power"),
        "between_score": scaled("between_score", "weighted_power"),
        **{name: scaled(name, "power") for name in ("across", "across_score", "of_run_means")},
        "means": means * unit,
        "relative_means": means / np.sqrt(max(total["mean_power"] / (len(model.singles) * n_voxels), LEAST_NOISE)),
    }


class _Block:
    """The products of features in some voxels, from `folds[single or pair, fold, voxel]`.

    `kept[replicate, fold]` has ones for the folds of each replicate. A jackknife replicate has instruments of its own,
    but keeps the stand-ins and the voxels' weights of the whole, on which one training fold has no effect to first
    order. Of the pairs, only the noise is used until `products` is called.
    """

    def __init__(
        self, folds: np.ndarray, noise: VoxelNoise, side: np.ndarray, model: RuleModel, kept: np.ndarray
    ) -> None:
        self.model, self.noise, self.kept, self.gaps = model, noise, kept, _gap_features(model)
        self.singles, pairs = np.split(folds, [len(model.singles)])
        self.n_folds = folds.shape[1]
        self.twos, self.held_out = fold_sets(self.n_folds, 2)
        self.sets = (kept @ self.held_out.T == 2) / (kept.sum(axis=1) * (kept.sum(axis=1) - 1) / 2)[:, None]
        """[replicate, set]: the share of each two held-out folds."""
        self.of_pairs = slice(-len(pairs), None)
        self.linear = np.concatenate([*with_sides(self.singles, side, model), pairs])
        """[feature, fold, voxel]: all but the gaps."""
        self.is_linear = np.ones(model.loadings.shape[2], bool)
        self.is_linear[self.gaps] = False
        self.whiten = noise.whitener(1 / noise.weight)
        self.whitened = self.whiten(self.linear)
        self.own_pairs, self.own_whitened = pairs, self.whitened[self.of_pairs].copy()
        self.weights = self._score_weights(pairs)

        centred = self.singles - self.singles.mean(axis=0)
        whitened = self.whitened[: len(centred)] - self.whitened[: len(centred)].mean(axis=0)
        self.of_singles = {
            "mean_power": np.sum(self.singles.mean(axis=1) ** 2),
            "power": _power(self.singles, self.singles),
            "whitened_power": _power(centred, whitened),
            "weighted_power": _power(centred, centred * noise.weight / noise.typical),
        }
        self.has_stand_ins = self.n_folds >= FEWEST_FOLDS_FOR_ASYMMETRY and model.gaps_vary
        if self.has_stand_ins:
            self._prepare_stand_ins(side)

    def products(self, pairs: np.ndarray) -> dict[str, np.ndarray]:
        """`pairs[pair, fold, voxel]` may differ from the block's own, by the same amount in every fold."""
        kept, sets, (first, second) = self.kept, self.sets, self.twos.T
        self.linear[self.of_pairs] = pairs
        self.whitened[self.of_pairs] = self.own_whitened + self.whiten(pairs[:, :1] - self.own_pairs[:, :1])
        sums = {"across": np.zeros((len(kept), len(self.is_linear), len(self.is_linear)))}
        sums |= {name: np.zeros_like(sums["across"]) for name in ("between", "between_score")}
        linear = np.ix_(np.arange(len(kept)), self.is_linear, self.is_linear)
        by_fold = self.linear.swapaxes(0, 1)

        def over_sets(left: Iterable[np.ndarray], right: np.ndarray) -> np.ndarray:
            products = np.array([each @ right[fold].T for each, fold in zip(left, second, strict=True)])
            return np.tensordot(sets, products + products.mT, axes=1) / 2

        sums["across"][linear] = over_sets((by_fold[fold] for fold in first), by_fold)
        weighted = (by_fold[fold] * weight for fold, weight in zip(first, self.weights, strict=True))
        sums["between_score"][linear] = over_sets(weighted, by_fold)
        if self.has_stand_ins:
            self._add_stand_ins(sums)
        else:
            sums["between"][linear] = over_sets((by_fold[fold] for fold in first), self.whitened.swapaxes(0, 1))
            if len(kept) > 1:
                whole, for_jackknife = sums["between"][0].copy(), self._whitened_for_jackknife().swapaxes(0, 1)
                sums["between"][linear] = over_sets((by_fold[fold] for fold in first), for_jackknife)
                sums["between"][0] = whole
            self._add_rough_gaps(sums)

        pair_means = (kept / kept.sum(axis=1, keepdims=True) @ pairs).swapaxes(0, 1)
        fold_sums = np.zeros((len(self.is_linear), self.n_folds))
        fold_sums[self.is_linear] = self.linear.sum(axis=2)
        return sums | self.of_singles | {"fold_sums": fold_sums, "of_run_means": pair_means @ pair_means.mT}

    def _whitened_for_jackknife(self) -> np.ndarray:
        """With the pairs' residuals as large as fresh noise would be, or the intervals would be too narrow."""
        whitened, hidden = self.whitened.copy(), self.noise.hidden_share(self.whiten, self.n_folds)
        pairs = whitened[self.of_pairs]
        pairs += residuals_of(pairs) * (hidden / (1 - hidden))
        return whitened

    def _add_rough_gaps(self, sums: dict[str, np.ndarray]) -> None:
        """A fit with no asymmetry needs only a generous idea of |h|, to know what a max would add to its gain."""
        mean = self.singles.mean(axis=1)
        gaps = np.abs(mean[self.model.gaps[:, 0]] - mean[self.model.gaps[:, 1]]) / 2
        for name, features in (("across", self.linear), ("between", self.whitened)):
            sums[name][:, self.is_linear, self.gaps] = features.mean(axis=1) @ gaps.T
        sums["gap_sums"] = np.tile(gaps.sum(axis=1), (len(sums["across"]), 1))

    def _prepare_stand_ins(self, side: np.ndarray) -> None:
        """The instruments, and the products of the stand-ins in which the pairs have no part."""
        prior, model, sets = SinglesPrior(self.singles, self.noise), self.model, self.sets
        expected = prior.expectations(2, model.gaps)
        self.stand_ins = prior.stand_ins(expected, model.gaps)
        self.weighted_stand_ins = self.stand_ins * self.weights
        # Only the differences between pairs gain from the wider quadratic. Its mean is too high.
        self.of_singles["gap_sums"] = sets @ prior.stand_ins(expected, model.gaps, widening=1).sum(axis=2).T

        whitened = self.whiten(self.stand_ins).transpose(1, 2, 0)
        set_of = {tuple(two): place for place, two in enumerate(self.twos)}
        self.between_gaps = np.zeros((len(sets), self.gaps.stop, len(model.gaps)))
        self.instruments = np.zeros((len(sets), self.n_folds, self.gaps.stop, whitened.shape[1]))
        """[replicate, fold, feature, voxel]: summed over the training sets that have not seen the fold."""
        for n_left_out in (2, 3) if len(sets) > 1 else (2,):
            expected = expected if n_left_out == 2 else prior.expectations(3, model.gaps)
            instruments = np.concatenate([*with_sides(expected.singles, side, model), expected.gaps])
            # Every set of a replicate has the same share, and so has every replicate of the jackknife.
            instruments *= sets[n_left_out - 2].max()
            for place, left_out in enumerate(fold_sets(self.n_folds, n_left_out)[0].tolist()):
                for f, g in combinations(left_out, 2):
                    replicate, rows = 0 if n_left_out == 2 else 1 + sum(left_out) - f - g, instruments[:, place]
                    self.between_gaps[replicate] += rows @ whitened[set_of[f, g]]
                    self.instruments[replicate, f] += rows
                    self.instruments[replicate, g] += rows

        apart = self.held_out @ self.held_out.T == 0
        shares_of_both = (apart * np.outer(shares, shares) for shares in sets)
        self.gap_scores = [
            _dot(self.weighted_stand_ins, both / (both.sum() or 1) @ self.stand_ins) for both in shares_of_both
        ]

    def _add_stand_ins(self, sums: dict[str, np.ndarray]) -> None:
        gaps, linear = self.gaps, self.is_linear
        for_jackknife = self._whitened_for_jackknife() if len(self.kept) > 1 else self.whitened
        for replicate, folds in enumerate(self.kept):
            responses = for_jackknife if replicate else self.whitened
            by_fold = (self.instruments[replicate, fold] @ responses[:, fold].T for fold in np.flatnonzero(folds))
            sums["between"][replicate][: gaps.stop, linear] = sum(by_fold) / 2
        sums["between"][:, : gaps.stop, gaps] = self.between_gaps

        for replicate, (folds, shares) in enumerate(zip(self.kept, self.sets, strict=True)):
            to_training = (folds - self.held_out).T * shares / (folds.sum() - 2)
            sums["across"][replicate, linear, gaps] = _dot(self.linear, to_training @ self.stand_ins)
            score = sums["between_score"][replicate]
            score[linear, gaps] = _dot(self.linear, to_training @ self.weighted_stand_ins)
            score[gaps, linear] = score[linear, gaps].T
            score[gaps, gaps] = self.gap_scores[replicate]

    def _score_weights(self, pairs: np.ndarray) -> np.ndarray:
        """[set, voxel]: less for noisy voxels. Judged from the held-out folds too, noise would pass for misfit."""
        residuals = np.concatenate([residuals_of(self.singles), residuals_of(pairs)])
        products = np.einsum("cfv,cgv->fgv", residuals, residuals).reshape(self.n_folds**2, -1)
        training, n_training = 1 - self.held_out, max(self.n_folds - 2, 1)
        centring = training[:, :, None] * (np.eye(self.n_folds) - training[:, None] / n_training)
        squares = centring.reshape(len(training), -1) @ products
        degrees = (n_training - 1) * (len(residuals) - 2)
        typical = max(np.mean(squares * self.noise.weight) / max(degrees, 1), LEAST_NOISE)
        return voxel_weight(squares / typical, degrees) / self.noise.typical


def _gap_features(model: RuleModel) -> slice:
    end = model.loadings.shape[2] - len(model.pairs)
    return slice(end - len(model.gaps), end)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left.reshape(len(left), -1) @ right.reshape(len(right), -1).T


def _power(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    of_mean, of_fold = np.vdot(left.mean(axis=1), right.mean(axis=1)), np.vdot(left, right) / left.shape[1]
    return of_mean + _SHARE_OF_NOISE_IN_SCALE * (of_fold - of_mean)


def _by_term(products: Mapping[str, np.ndarray], model: RuleModel, members: np.ndarray) -> dict[str, np.ndarray]:
    """The moments of the pairs at these places, from the products of features."""
    plain, centred = model.loadings[:, members], model.centred(members)

    def of_columns(name: str, loadings: np.ndarray) -> np.ndarray:
        rows = loadings.reshape(-1, loadings.shape[2])
        return np.array([_dot((rows @ each).reshape(loadings.shape), loadings) for each in products[name]]) / len(
            members
        )

    mean, n_pairs = plain.mean(axis=1), len(model.pairs)
    contrasts = centred[-1, :, -n_pairs:]
    variances = [products["across"][:, -n_pairs:, -n_pairs:], products["of_run_means"]]
    return {
        "between": of_columns("between", centred)[:, :-2],
        "across": of_columns("across", plain)[:, :-2],
        "between_score": of_columns("between_score", centred),
        "across_score": of_columns("across_score", plain),
        "voxel_means": mean[0] @ products["across"] @ mean.T,
        "means": products["means"] @ mean.T,
        "relative_means": products["relative_means"] @ mean.T,
        "pair_means": (plain @ products["means"][0]).T[None],
        "ceiling": np.einsum("krpq,pq->rk", variances, contrasts.T @ contrasts) / len(members),
    }


def calibration_sums(patterns: Patterns, runs: RunFolds, kept: np.ndarray) -> np.ndarray:
    """[replicate, 2]: the shared conditions in the pairs' runs and in the singles', times the other runs' response."""
    sums, power = np.zeros((len(kept), 2)), 0.0
    fold_of = {run: fold for fold, members in enumerate(runs.folds) for run in members}
    kinds = np.array([runs.of_pairs, runs.of_singles])
    for condition in np.flatnonzero((kinds.astype(int) @ patterns.shown).min(axis=0) > 1) if runs.separate else []:
        showing = np.flatnonzero(patterns.shown[:, condition] & kinds.any(axis=0))
        responses = patterns.values[showing, condition].astype(float)
        products = responses @ responses.T
        power += np.diag(products).mean()
        np.fill_diagonal(products, 0)
        for row, folds in zip(sums, kept, strict=True):
            left = kinds[:, showing] & (folds[[fold_of[run] for run in showing.tolist()]] > 0)
            left = (left if left.sum(axis=1).min() > 1 else kinds[:, showing]).astype(float)
            counts = left.sum(axis=1)
            row += (left @ products @ left.T / (np.outer(counts, counts) - np.diag(counts))).sum(axis=0)
    return sums / (power or 1)


def _least_squares(means: np.ndarray, side: np.ndarray, model: RuleModel, members: np.ndarray) -> dict[str, np.ndarray]:
    """Each pair regressed on its parts across voxels, with no intercept, from `means[single or pair, voxel]`."""
    singles, pairs = np.split(means, [len(model.singles)])
    gaps = np.abs(singles[model.gaps[:, 0]] - singles[model.gaps[:, 1]]) / 2
    by_side = model.part_weights[:-1][model.of_owner(HEMISPHERE)]
    weights, own_fits = [], []
    for pair in members:
        own = model.pair_of_part == pair
        parts = singles[model.single_of_part[own]]
        sided = by_side[:, own] @ parts * side if len(by_side) == 1 and side.min() < 0 < side.max() else parts[:0]
        regressors = np.vstack([parts, sided]).T
        responses = np.column_stack([pairs[pair], model.loadings[1, pair, _gap_features(model)] @ gaps])
        fit, _, rank, _ = np.linalg.lstsq(regressors, responses)
        if not len(set(model.single_of_part[own])) <= rank < len(regressors) or not pairs[pair].any():
            fit *= np.nan
        r2 = np.sum((regressors @ fit[:, 0]) ** 2) / (pairs[pair] @ pairs[pair] or np.nan)
        weights.append(fit[: len(parts), 0])
        own_fits.append([r2, fit[: len(parts), 1].sum(), fit[-1, 0] if len(sided) else 0])
    return {"weights": np.concatenate(weights)[None], "own_fits": np.array(own_fits)[None]}
