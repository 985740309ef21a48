"""Decoding where each split trains on its own weighted sum of two sets of patterns.

Dot products are linear in the patterns. So the voxels are read once, and each split's Gram matrix is mixed from that of
the two sets and the test patterns.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from mvpa_pairs.compute import kernel, map_threads
from mvpa_pairs.decoding._solver.batches import grouped_contrasts, plans_for
from mvpa_pairs.decoding._solver.gram import centred, products_and_sums
from mvpa_pairs.decoding.classifiers import Classifier
from mvpa_pairs.decoding.roi import voxel_stretches
from mvpa_pairs.decoding.splits import Splits
from mvpa_pairs.patterns import Patterns

Ingredients = Callable[[np.ndarray, slice], list[np.ndarray]]
"""Gives the two sets as values[run, condition, voxel], for the conditions at some places and a stretch of voxels."""

_PRODUCTS_AT_ONCE = 500_000


def decode_mixtures(
    classifier: Classifier,
    ingredients: Ingredients,
    built: np.ndarray,
    tested: Patterns,
    splits: Splits,
    weights: np.ndarray,
    n_jobs: int,
) -> np.ndarray:
    """[split, contrast] for every two conditions, with NaN where a split lacks `weights[split, 2]` or runs.

    `built[run, condition]` says which patterns the two sets have.
    """
    contrasts = np.column_stack(np.triu_indices(len(tested.conditions), 1))
    accuracy = np.full((len(splits), len(contrasts)), np.nan)
    # With their training runs first, splits that have the same gaps share one plan, and are solved side by side.
    run_orders = np.argsort(~splits, axis=1, kind="stable")
    shown = np.where(splits[:, :, None], built, tested.shown)[np.arange(len(splits))[:, None], run_orders]
    by_gaps = defaultdict(list)
    for split in np.flatnonzero(~np.isnan(weights).any(axis=1)).tolist():
        by_gaps[splits[split].sum(), shown[split].tobytes()].append(split)

    def score(members: np.ndarray, conditions: np.ndarray, gram: _MixedGram, alike: list[int]) -> None:
        training, is_shown = np.sort(splits[alike[0]])[::-1], shown[alike[0]]
        is_usable = is_shown[training].any(axis=0) & is_shown[~training].any(axis=0)
        if not len(members := members[is_usable[contrasts[members]].all(axis=1)]):
            return
        for plan in plans_for(tuple(tested.conditions), is_shown, np.tile(contrasts[members], 2), training[None]):
            rows = run_orders[alike][:, plan.runs] * len(conditions) + np.searchsorted(conditions, plan.conditions)
            grams = gram.mixed(rows, training[plan.runs], weights[alike], classifier.standardises)
            for layout in plan.layouts:
                scores = classifier.accuracies(grams, layout.rows, layout.roles)
                accuracy[np.ix_(alike, members[layout.contrasts])] = scores

    for members in grouped_contrasts(contrasts, tested.n_runs):
        conditions = np.unique(contrasts[members])
        step = max(1, _PRODUCTS_AT_ONCE // (tested.n_runs * len(conditions)) ** 2)
        shares = [alike[start : start + step] for alike in by_gaps.values() for start in range(0, len(alike), step)]
        map_threads(partial(score, members, conditions, _MixedGram(ingredients, tested, conditions)), shares, n_jobs)
    return accuracy


class _MixedGram:
    """The products of some conditions' patterns in the two sets and then in the test patterns, run by run."""

    def __init__(self, ingredients: Ingredients, tested: Patterns, conditions: np.ndarray) -> None:
        def block(voxels: slice) -> np.ndarray:
            values = np.concatenate([*ingredients(conditions, voxels), tested.values[:, conditions, voxels]])
            values[np.isnan(values[:, :, 0])] = 0
            return values.reshape(-1, values.shape[2]).T[None]

        self._n_voxels, self._n_rows = tested.n_voxels, tested.n_runs * len(conditions)
        (self._products,), (self._sums,) = products_and_sums(map(block, voxel_stretches(tested.n_voxels)))

    def mixed(self, rows: np.ndarray, is_trained: np.ndarray, weights: np.ndarray, scaled: bool) -> np.ndarray:
        """[split, row, row], centred. `rows[split, row]` numbers the patterns as they are within one set."""
        sources = rows[:, :, None] + self._n_rows * np.where(is_trained[:, None], [0, 1], 2)
        shares = np.where(is_trained[:, None], weights[:, None], [1.0, 0.0])
        products = np.empty((*rows.shape, rows.shape[1]))
        _mix(products, self._products, sources, shares, np.empty(len(self._products)))
        return centred(products, (self._sums[sources] * shares).sum(axis=2), self._n_voxels, scaled)


@kernel(_nrt=False)
def _mix(mixed: np.ndarray, products: np.ndarray, sources: np.ndarray, shares: np.ndarray, row: np.ndarray) -> None:
    for split in range(len(mixed)):
        source, share = sources[split], shares[split]
        for i in range(len(source)):
            first, second = products[source[i, 0]], products[source[i, 1]]
            for k in range(len(row)):
                row[k] = share[i, 0] * first[k] + share[i, 1] * second[k]
            for j in range(len(source)):
                mixed[split, i, j] = share[j, 0] * row[source[j, 0]] + share[j, 1] * row[source[j, 1]]
