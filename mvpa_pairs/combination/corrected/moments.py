"""What one subject adds to the fit of the rule: sums of products over voxels, each between independent runs.

They are small, and linear in the rule's terms, so they can be saved, resampled and pooled over any set of subjects.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from mvpa_pairs.combination.corrected.comparability import (
    calibration_sums,
    has_baseline,
    is_standardised,
    shared_cells,
    timing_ratios,
)
from mvpa_pairs.combination.corrected.folds import FoldSets, RunFolds, fold_sets, mean_of_folds
from mvpa_pairs.combination.corrected.instruments import mixings
from mvpa_pairs.combination.corrected.products import VoxelBlock, by_column, repeating, voxel_blocks
from mvpa_pairs.combination.corrected.terms import HEMISPHERE, RuleModel
from mvpa_pairs.combination.corrected.voxel_noise import LEAST_NOISE
from mvpa_pairs.design import ALL_PAIRS, PairDesign
from mvpa_pairs.patterns import Patterns

_SHARE_OF_NOISE_IN_POWER = 0.25
"""Moments across voxels are divided by the singles' power, with this much of a fold's noise."""
_BY_TYPE = ("across", "across_score", "between_score", "voxel_means", "means", "relative_means", "ceiling")

_Share = Callable[[VoxelBlock], None] | None


@dataclass(frozen=True)
class Moments:
    """One subject's moments, and the `pairs` that they are to be pooled for, among all that were `measured`.

    Each of `sums` is [replicate, ...], as in `FoldSets`. Columns are those of `RuleModel`, and then the response. These
    are [replicate, type, ...], and are summed over the pairs of each type:

    - `across`: [column, column], from the voxels as they are.
    - `between_score`, `across_score`: the same, centred over pairs and over voxels.
    - `voxel_means`: [column], the products of each voxel's mean single with its mean of each column.
    - `means`, `relative_means`: [column] in the data's units and in those of the singles' root mean square.
    - `ceiling`: the pairs' variance that repeats, and all of it.

    `of_singles` and `of_curves` are the `Products` of the instruments with the differences between pairs, in all voxels
    and then in the upper half of each split. They stay apart by single, since other subjects tell how to mix those.
    `trust`, `calibration`, `timing` and `pair_means[pair, column]` complete them.

    With one noisy fold there are only the least-squares `weights` of the parts, and for each pair `own_fits`: its R²,
    what a max would add to its gain, and its hemisphere bias.
    """

    pairs: tuple[str, ...]
    measured: tuple[str, ...]
    n_folds: int
    hemisphere_shares: tuple[float, float]
    """The shares of voxels in the left and in the right hemisphere."""
    separate_runs: bool
    orders_are_related: bool
    has_baseline: bool
    is_standardised: bool
    noise_free: bool
    sums: Mapping[str, np.ndarray]

    @property
    def has_jackknife(self) -> bool:
        return len(self.sums.get("across", ())) > 1

    def model(self, design: PairDesign) -> RuleModel:
        return rule_model(design, self.measured, any(self.hemisphere_shares))


def moments_by_type(subjects: Mapping[Any, Moments], design: PairDesign) -> dict[str, dict[Any, Moments]]:
    """The subjects' moments for all pairs, and then for each type that any was shown. A type has no further types."""
    by_type = {ALL_PAIRS: dict(subjects)}
    for name, pairs in design.pairs_by_type.items():
        by_type[name] = {
            subject: replace(own, pairs=shown)
            for subject, own in subjects.items()
            if own.pairs == own.measured and (shown := tuple(pair for pair in pairs if pair in own.measured))
        }
    return {name: shown for name, shown in by_type.items() if shown}


def measure_moments(
    patterns: Patterns,
    design: PairDesign,
    *,
    jackknife: bool = True,
    noise_free: bool = False,
    share: _Share = None,
) -> Moments:
    """One subject's moments, for the `pairs_shown`, of which there must be one.

    The `jackknife` serves fewer than five subjects, and the test of whether subjects differ. Each block of voxels
    is passed to `share`, while what was learnt of its noise is at hand.
    """
    return _measure(patterns, [patterns], design, jackknife, noise_free, with_splits=True, share=share)[0]


def measure_variants(
    patterns: Patterns, variants: Sequence[Patterns], design: PairDesign, *, jackknife: bool
) -> list[Moments]:
    """`measure_moments` of each variant, which has the singles and the noise of `patterns` but its own true pairs.

    Most of the work does not depend on the pairs' true responses, so a simulated subject can try many rules cheaply.
    The splits of the voxels do, and are left out.
    """
    return _measure(patterns, variants, design, jackknife)


rule_model = lru_cache(maxsize=32)(RuleModel)


def pairs_shown(patterns: Patterns, design: PairDesign) -> tuple[str, ...]:
    present = set(patterns.conditions)
    return tuple(pair for pair, singles in design.pairs.items() if present.issuperset([pair, *singles]))


def _measure(
    patterns: Patterns,
    variants: Sequence[Patterns],
    design: PairDesign,
    jackknife: bool,
    noise_free: bool = False,
    with_splits: bool = False,
    share: _Share = None,
) -> list[Moments]:
    side, pairs = patterns.space.hemispheres, pairs_shown(patterns, design)
    model = rule_model(design, pairs, bool(side.any()))
    runs = RunFolds(patterns, model.singles, pairs)
    if noise_free:
        runs.folds, runs.separate = [list(range(patterns.n_runs))], False
    if len(runs.folds) == 1 and not noise_free:
        means = (mean_of_folds(each.values, runs.columns, runs.used, runs.folds)[0] for each in variants)
        sums = [_least_squares(each, side, model) for each in means]
    else:
        sums = _sums(patterns, variants, model, runs, fold_sets(len(runs.folds), jackknife), with_splits, share)
    moments = Moments(
        pairs,
        pairs,
        len(runs.folds),
        (float(np.mean(side < 0)), float(np.mean(side > 0))),
        runs.separate,
        bool(patterns.scan.orders_are_related),
        has_baseline(patterns, runs),
        not noise_free and is_standardised(patterns, runs),
        noise_free,
        {},
    )
    return [replace(moments, sums=own | {"timing": timing_ratios(patterns, model)[None]}) for own in sums]


def _sums(
    patterns: Patterns,
    variants: Sequence[Patterns],
    model: RuleModel,
    runs: RunFolds,
    sets: FoldSets,
    with_splits: bool,
    share: _Share,
) -> list[dict[str, np.ndarray]]:
    blocks = partial(voxel_blocks, patterns, model, runs, sets)
    halves = np.zeros((len(sets.twos), 0, patterns.n_voxels), bool)
    if with_splits and model.pairs_vary:
        levels = np.concatenate([[block.singles.mean(axis=1), block.pairs.mean(axis=1)] for block in blocks()], axis=2)
        halves = _upper_halves(*(sets.training @ levels))
    totals: list[dict[str, np.ndarray]] = [defaultdict(float) for _ in variants]  # type: ignore[arg-type]
    shared = shared_cells(patterns, runs) & model.pairs_vary
    for block in blocks():
        unit = block.unit
        instruments = block.instruments(halves[:, :, block.voxels]) if model.pairs_vary else None
        if share:
            share(block)
        for variant, total in zip(variants, totals, strict=True):
            pairs = block.pairs if variant is patterns else block.responses(variant)[1]
            for name, sums in _of_block(block, pairs, instruments).items():
                total[name] = total[name] + sums
            if shared.any():
                rows = variant.values[:, :, block.voxels][shared] / unit
                total["shared"] = total["shared"] + block.held_out_products(rows, runs.fold_of_run[shared.nonzero()[0]])
    return [
        _by_term(dict(total), model, sets, patterns.n_voxels, unit)
        | {"calibration": calibration_sums(variant, runs, sets.kept, total.get("shared"))}
        for variant, total in zip(variants, totals, strict=True)
    ]


def _upper_halves(singles: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """bool[set, split, voxel], from each voxel's means [set, voxel] over the singles and over the pairs.

    One half has the larger responses. The other has more response to pairs than is usual at its size of response.
    """
    size = singles + pairs
    size = (size - size.mean(axis=1, keepdims=True)) / size.std(axis=1, keepdims=True).clip(LEAST_NOISE)
    powers = np.stack([np.ones_like(size), size, size**2], axis=2)
    usual = powers @ (np.linalg.pinv(powers.mT @ powers, hermitian=True) @ (powers.mT @ pairs[:, :, None]))
    scores = np.stack([size, (pairs - usual[..., 0]).round(12)], axis=1)
    return scores > np.median(scores, axis=2, keepdims=True)


def _of_block(
    block: VoxelBlock, pairs: np.ndarray, instruments: tuple[np.ndarray, np.ndarray] | None
) -> dict[str, np.ndarray]:
    model, sets, singles = block.model, block.sets, block.with_sides(block.singles)
    centred = model.centred(pairs)
    sums = {
        "single_sums": singles.sum(axis=2, keepdims=True),
        "pair_sums": pairs.sum(axis=2, keepdims=True),
        "curve_sums": block.curve_sums[..., None],
        "of_mean": np.sum(block.singles.mean(axis=0) ** 2),
        "of_fold": np.vdot(block.singles, block.singles) / len(singles),
        "of_folds": centred.swapaxes(0, 1) @ centred.transpose(1, 2, 0),
    }
    sums["across_singles"], sums["across_pairs"] = repeating(singles, block.curves, pairs, sets)
    if instruments is not None:
        whitened, weights = instruments
        sums["of_singles"], sums["of_curves"] = block.between(whitened, centred)
        curves = model.centred(block.curves)
        sums["score_singles"], sums["score_pairs"] = repeating(singles, curves, centred, sets, weights)
        sums["trust"] = np.array([[block.expected.trust, 1]]) * pairs.shape[2]
    return sums


def _by_term(
    total: Mapping[str, np.ndarray], model: RuleModel, sets: FoldSets, n_voxels: int, unit: float
) -> dict[str, np.ndarray]:
    """From the products of features over the whole ROI, to the `sums` of `Moments`."""
    power = max(total["of_mean"] + _SHARE_OF_NOISE_IN_POWER * (total["of_fold"] - total["of_mean"]), LEAST_NOISE)
    across = total["across_singles"] / power, total["across_pairs"] / power
    of_sums = repeating(total["single_sums"], total["curve_sums"], total["pair_sums"], sets)
    centred = across[0] - of_sums[0] / (n_voxels * power), across[1] - of_sums[1] / (n_voxels * power)

    of_folds = sets.kept / sets.kept.sum(axis=1, keepdims=True)
    singles, pairs = (of_folds @ total[name][..., 0] for name in ("single_sums", "pair_sums"))
    means = _columns(model, singles, sets.of_sets @ total["curve_sums"][..., 0], pairs) / n_voxels
    rms = np.sqrt(max(total["of_mean"] / (len(model.singles) * n_voxels), LEAST_NOISE))
    repeats = total["of_folds"][:, *sets.twos.T] @ sets.of_sets.T
    ceiling = np.stack([repeats.T, np.einsum("rf,pfg,rg->rp", of_folds, total["of_folds"], of_folds)], axis=2) / power

    by_type: dict[str, list[np.ndarray]] = {name: [] for name in _BY_TYPE}
    for members in model.members_of_types:
        with_mean_single = model.loadings[0, members].mean(axis=0) @ across[0]
        features = np.split(with_mean_single, np.cumsum([singles.shape[1], len(model.pairs)]), axis=1)
        by_type["across"].append(by_column(across, model.loadings, members))
        by_type["across_score"].append(by_column(centred, model.loadings, members))
        by_type["between_score"].append(
            by_column((total["score_singles"], total["score_pairs"]), model.centred_loadings, members)
            if model.pairs_vary
            else 0 * by_type["across"][-1]
        )
        by_type["voxel_means"].append(_columns(model, *features)[:, members].sum(axis=1))
        by_type["means"].append(means[:, members].sum(axis=1) * unit)
        by_type["relative_means"].append(means[:, members].sum(axis=1) / rms)
        by_type["ceiling"].append(ceiling[:, members].sum(axis=1))
    sums = {name: np.stack(each, axis=1) for name, each in by_type.items()} | {"pair_means": means[:1] * unit}
    return sums | {name: total[name] for name in ("of_singles", "of_curves", "trust") if name in total}


def _columns(model: RuleModel, singles: np.ndarray, curves: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """[replicate, pair, column], from a value [replicate, ...] for each feature."""
    columns = np.concatenate([(model.loadings @ singles.T).T, pairs[..., None]], axis=2)
    columns[..., 1] = curves
    return columns


def sums_for(subjects: Sequence[Moments], design: PairDesign, pairs: Collection[str]) -> list[dict[str, np.ndarray]]:
    """Each subject's mean moments of these pairs, which are whole types.

    `between[replicate, voxels, column, column]` has instruments that know how the other subjects' singles differ.
    """
    alike = defaultdict(list)
    for place, moments in enumerate(subjects):
        alike[moments.model(design)].append(place)
    found: dict[int, dict[str, np.ndarray]] = {}
    for model, places in alike.items():
        chosen = np.array([pair in pairs for pair in model.pairs])
        shares = np.array([chosen[members[0]] for members in model.members_of_types]) / max(chosen.sum(), 1)
        own = [subjects[place].sums for place in places]
        for place, sums, between in zip(places, own, _between(own, model, np.flatnonzero(chosen)), strict=True):
            found[place] = {name: sums[name].swapaxes(1, -1) @ shares for name in _BY_TYPE[3:]}
            found[place] |= {name: sums[name].transpose(0, 2, 3, 1) @ shares for name in _BY_TYPE[:3]}
            found[place] |= {"between": between, "calibration": sums["calibration"]}
    # A subject whose pairs do not vary adds zeros, to each of the sets of voxels that the others have.
    n_sets = max(own["between"].shape[1] for own in found.values())
    for own_sums in found.values():
        if not (between := own_sums["between"]).any():
            own_sums["between"] = np.zeros((len(between), n_sets, *between.shape[2:]))
    return [found[place] for place in range(len(subjects))]


def _between(subjects: Sequence[Mapping[str, np.ndarray]], model: RuleModel, members: np.ndarray) -> list[np.ndarray]:
    if not (model.pairs_vary and len(members)):
        return [np.zeros((len(own["across"]), 1, *own["across"].shape[2:])) for own in subjects]
    n = len(model.singles)
    trust = np.array([own["trust"][0, 0] / own["trust"][0, 1] for own in subjects])
    mixed = [
        (mixing @ own["of_singles"].reshape(-1, n, own["of_singles"].shape[-1])).reshape(own["of_singles"].shape)
        for own, mixing in zip(
            subjects, mixings(np.array([own["of_singles"][0, 0, :n, :n] for own in subjects]), trust), strict=True
        )
    ]
    return [
        by_column((singles, own["of_curves"]), model.centred_loadings, members) / len(members)
        for singles, own in zip(mixed, subjects, strict=True)
    ]


def _least_squares(means: np.ndarray, side: np.ndarray, model: RuleModel) -> dict[str, np.ndarray]:
    """Each pair regressed on its parts across voxels, with no intercept, from `means[single or pair, voxel]`."""
    singles, pairs = np.split(means, [len(model.singles)])
    curves = model.curves(np.abs(singles[model.gaps[:, 0]] - singles[model.gaps[:, 1]]) / 2)
    by_side = model.part_weights[model.of_owner(HEMISPHERE)]
    weights, own_fits = [], []
    for pair, (response, curve) in enumerate(zip(pairs, curves, strict=True)):
        own = model.pair_of_part == pair
        parts = singles[model.single_of_part[own]]
        is_sided = len(by_side) == 1 and side.min() < 0 < side.max() and len(parts) > 1
        sided = by_side[:, own] @ parts * side if is_sided else parts[:0]
        regressors = np.vstack([parts, sided]).T
        fit, _, rank, _ = np.linalg.lstsq(regressors, np.column_stack([response, curve]))
        if not len(set(model.single_of_part[own])) <= rank < len(regressors) or not response.any():
            fit *= np.nan
        r2 = np.sum((regressors @ fit[:, 0]) ** 2) / (response @ response or np.nan)
        weights.append(fit[: len(parts), 0])
        own_fits.append([r2, fit[: len(parts), 1].sum(), fit[-1, 0] if len(sided) else 0])
    return {"weights": np.concatenate(weights)[None], "own_fits": np.array(own_fits)[None]}
