"""Whether a subject's singles and pairs are on one scale: their runs' gain, their timing and their baseline."""

import numpy as np

from mvpa_pairs.combination.corrected.folds import RunFolds
from mvpa_pairs.combination.corrected.terms import RuleModel
from mvpa_pairs.patterns import Patterns

_NEAR_ZERO = 0.05
"""Of the mean that noise alone would give."""
_SAME_SIZE = 2e-3


def calibration_sums(patterns: Patterns, runs: RunFolds, kept: np.ndarray) -> np.ndarray:
    """[replicate, responses | differences, pairs' runs | singles' runs]: of the conditions that both kinds show.

    Each is the product with independent runs. A mean response hardly changes when the runs are out of register. The
    differences between conditions fade as the tuning does, so they are multiplied with the singles' runs only.
    """
    sums, kinds = np.zeros((len(kept), 2, 2)), np.array([runs.of_pairs, runs.of_singles])
    shared = np.flatnonzero((kinds.astype(int) @ patterns.shown).min(axis=0) > 1)
    if not (runs.separate and len(shared)):
        return sums
    fold_of = np.zeros(patterns.n_runs, int)
    for fold, members in enumerate(runs.folds):
        fold_of[members] = fold
    shown = patterns.shown[:, shared] & (runs.of_pairs | runs.of_singles)[:, None]
    rows = patterns.values[:, shared][shown].astype(float)
    run, condition = np.nonzero(shown)
    products, apart = rows @ rows.T, run[:, None] != run
    power = np.diag(products).mean() * len(shared) or 1
    cells = kinds[:, None, run] & (condition == np.arange(len(shared))[:, None])
    for row, folds in zip(sums, kept, strict=True):
        left = cells & folds[fold_of[run]]
        left = np.where((left.sum(axis=2) > 1).all(axis=0)[:, None], left, cells).reshape(-1, len(run)).astype(float)
        means = (left @ (products * apart) @ left.T / (left @ apart @ left.T)).reshape(2, len(shared), 2, -1)
        same = np.trace(means, axis1=1, axis2=3)
        row[:] = same.sum(axis=1), (same - means.sum(axis=(1, 3)) / len(shared))[:, 1]
    return sums / power


def timing_ratios(patterns: Patterns, model: RuleModel) -> np.ndarray:
    """[pair, duration | response time]: each pair's over the mean of its parts', or NaN where that is not known."""
    ratios = []
    for seconds in (patterns.scan.durations, patterns.scan.response_times):
        singles, pairs = (
            np.array([seconds.get(name) or np.nan for name in each]) for each in (model.singles, model.pairs)
        )
        ratios.append(pairs * model.sizes / np.bincount(model.pair_of_part, singles[model.single_of_part]))
    return np.column_stack(ratios)


def has_baseline(patterns: Patterns, runs: RunFolds) -> bool:
    """False if each voxel's mean over all conditions, or over those of the rule, was removed."""
    values, size = patterns.values, np.linalg.norm(patterns.values[runs.used[:, 0], runs.columns[0]], axis=1).mean()
    of_rule = np.isin(np.arange(values.shape[1]), runs.columns)
    for chosen in (patterns.shown, patterns.shown & of_rule):
        total = values.sum(axis=(0, 1), where=chosen[:, :, None], dtype=float)
        if np.linalg.norm(total) < _NEAR_ZERO * size * np.sqrt(chosen.sum()):
            return False
    return True


def is_standardised(patterns: Patterns, runs: RunFolds) -> bool:
    """Whether every pattern was scaled to one size, or to one spread across voxels, which erases the gain."""
    run, column = np.nonzero(runs.used)
    some = slice(None, None, 1 + len(run) // 40)
    rows = patterns.values[run[some], runs.columns[column[some]]]
    sizes = rows.std(axis=1), np.linalg.norm(rows, axis=1)
    differ = np.ptp(rows, axis=0).max() > 10 * _SAME_SIZE * np.abs(rows).max()
    return len(rows) > 2 and bool(differ) and any(np.ptp(each) < _SAME_SIZE * each.mean() for each in sizes)
