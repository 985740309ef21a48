"""One subject's equations of the rule in each voxel, which are summed over spheres to make a map.

They are those of an ROI, weighted by each voxel's noise but not whitened, which would take a covariance for every
sphere.
"""

import numpy as np

from mvpa_pairs.combination.corrected.comparability import calibration_sums, has_baseline, is_standardised
from mvpa_pairs.combination.corrected.folds import FEWEST_TO_HOLD_OUT_TWO, RunFolds, fold_sets
from mvpa_pairs.combination.corrected.moments import pairs_shown, rule_model
from mvpa_pairs.combination.corrected.products import VoxelBlock, voxel_blocks
from mvpa_pairs.combination.corrected.pseudo_values import is_strong
from mvpa_pairs.combination.corrected.terms import OBJECT, identify
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.sphere_blocks import sphere_blocks
from mvpa_pairs.searchlights.spheres import Spheres

MOST_OBJECTS_IN_SPHERES = 6
"""With more objects than this, a sphere's few voxels cannot give each a bias."""

_RIDGE = 1e-7


class VoxelEquations:
    """Raises NotEstimable if the data can give no map.

    Most of the work is in the blocks of voxels. Whoever has all of them anyway can `add` them, in their order.
    """

    def __init__(self, patterns: Patterns, design: PairDesign) -> None:
        if not (pairs := pairs_shown(patterns, design)):
            raise NotEstimable("No pair is shown together with its singles.")
        self._patterns, self._model = patterns, (model := rule_model(design, pairs))
        self._runs = runs = RunFolds(patterns, model.singles, pairs)
        if len(runs.folds) < FEWEST_TO_HOLD_OUT_TWO:
            raise NotEstimable(f"A map of the corrected gain takes {FEWEST_TO_HOLD_OUT_TWO} runs of each condition.")
        if len(set(model.sizes)) > 1:
            raise NotEstimable("Pairs with different numbers of parts have no one gain to map.")
        has_many_objects = len(design.object_names) > MOST_OBJECTS_IN_SPHERES
        self._known = known = identify(model, tuple(~(model.of_owner(OBJECT) & has_many_objects)))
        if is_standardised(patterns, runs) or (known.across_rows[0].any() and not has_baseline(patterns, runs)):
            raise NotEstimable(
                "The patterns were standardised or have lost their baseline, so they cannot give the gain."
            )
        self._sets = fold_sets(len(runs.folds), False)
        in_pair_runs, in_single_runs = calibration_sums(patterns, runs, self._sets.kept)[0, 0]
        self._to_singles_runs = in_single_runs / in_pair_runs if min(in_pair_runs, in_single_runs) > 0 else 1
        self._by_block: list[np.ndarray] = []

    def add(self, block: VoxelBlock) -> None:
        # The asymmetry, if there is one, is the second unknown and the second equation.
        known, (columns, between, across) = self._known, self._known.loadings
        singles, responses = (np.tensordot(self._sets.held, each, axes=1) for each in (block.singles, block.pairs))
        regressors = np.concatenate([_by_voxel(columns, singles), self._to_singles_runs * responses.T[:, None]], axis=1)
        instruments = _by_voxel(between, block.expected.singles if known.curved else block.training)
        if known.curved:
            regressors[:, 1], instruments[:, 1] = block.curves.T, self._model.centred(block.expected_curves).T
        instruments /= block.variance.T[:, None, None]
        if across.any():
            instruments += _by_voxel(across, block.training)
        instruments, regressors = (each.reshape(*each.shape[:2], -1) for each in (instruments, regressors))
        # Each fold's product with the others shows how strong one subject's signal is.
        centred = block.singles - block.singles.mean(axis=1, keepdims=True)
        repeated = np.einsum("fsv,fsv->vf", centred, centred.sum(axis=0) - centred)
        equations = (instruments @ regressors.mT).reshape(len(repeated), -1)
        self._by_block.append(np.hstack([equations, repeated], dtype=np.float32))

    def in_spheres(self, spheres: Spheres) -> np.ndarray:
        """[sphere, equation × (unknown, then the response)], with the gain as the first unknown."""
        return self._summed(spheres)[0]

    def own_weights(self, spheres: Spheres) -> np.ndarray:
        """[sphere, part]: what the subject's own rule weighs each part of each pair. NaN where the singles are weak."""
        (equations, repeated), basis, n = self._summed(spheres), self._known.basis, len(self._runs.folds)
        equations = equations.reshape(len(spheres), len(basis.T), -1)
        coefficients = (inverse_with_ridge(equations[..., :-1]) @ equations[..., -1:])[..., 0] @ basis.T
        # The jackknife's error of the mean product is about twice the folds' standard error.
        error = 2 * repeated.std(axis=1, ddof=1) / np.sqrt(n) * (n - 1) / (n - 2)
        weights = self._model.weights_of_parts(coefficients)
        return np.where(is_strong(repeated.mean(axis=1), error)[:, None], weights, np.nan)

    def _summed(self, spheres: Spheres) -> tuple[np.ndarray, np.ndarray]:
        for voxels in () if self._by_block else voxel_blocks(self._patterns, self._model, self._runs, self._sets):
            self.add(voxels)
        by_voxel, n_folds = np.vstack(self._by_block), len(self._runs.folds)
        sums = np.empty_like(by_voxel)
        for block in sphere_blocks(spheres):
            sums[block.centres] = block.sum(by_voxel[block.voxels])
        return sums[:, :-n_folds], sums[:, -n_folds:]


def _by_voxel(loadings: np.ndarray, singles: np.ndarray) -> np.ndarray:
    """[voxel, term, pair, set], from `loadings[term, pair, single]` and `singles[set, single, voxel]`."""
    by_voxel = np.ascontiguousarray(singles.T)
    return (loadings.reshape(-1, loadings.shape[2]) @ by_voxel).reshape(len(by_voxel), *loadings.shape[:2], -1)


def inverse_with_ridge(square: np.ndarray) -> np.ndarray:
    """Of [sphere, equation, unknown], with a ridge that lets a sphere without signal pass."""
    ridge = _RIDGE * np.abs(square).max(axis=2, keepdims=True)
    return np.linalg.inv(square + np.where(ridge > 0, ridge, 1) * np.eye(square.shape[1]))
