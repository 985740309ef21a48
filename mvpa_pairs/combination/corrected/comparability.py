"""Whether a subject's singles and pairs are on one scale: their runs' gain, their timing and their baseline."""

import numpy as np

from mvpa_pairs.combination.corrected.folds import RunFolds
from mvpa_pairs.combination.corrected.terms import EQUAL_DURATIONS, RESPONSE_TIMES, RuleModel
from mvpa_pairs.combination.corrected.voxel_noise import LEAST_NOISE
from mvpa_pairs.patterns import Patterns

LEAST_TIMING_DIFFERENCE = 0.05

_NEAR_ZERO = 0.05
"""Of the mean that noise alone would give."""
_SAME_SIZE = 2e-3


def shared_cells(patterns: Patterns, runs: RunFolds) -> np.ndarray:
    """bool[run, condition]: the measurements of the conditions that separate runs of singles and pairs both show."""
    times_shown = np.array([runs.of_pairs, runs.of_singles], int) @ patterns.shown
    return patterns.shown & (times_shown.min(axis=0) > 1) & (runs.of_pairs | runs.of_singles)[:, None] & runs.separate


def calibration_sums(
    patterns: Patterns, runs: RunFolds, kept: np.ndarray, whitened: np.ndarray | None = None
) -> np.ndarray:
    """[replicate, responses | differences, pairs' runs | singles' runs]: the shared conditions times other runs'.

    A mean response hardly changes when the runs are out of register, but the differences between conditions fade as
    the tuning does. They come from `whitened[cell, cell]`, the products of the `shared_cells` with the same as
    instruments, of which only those from the singles' runs are used.
    """
    sums, shown = np.zeros((len(kept), 2, 2)), shared_cells(patterns, runs)
    if not shown.any():
        return sums
    (run, condition), rows = np.nonzero(shown), patterns.values[shown].astype(float)
    shared, fold = np.unique(condition), runs.fold_of_run[run]
    apart = np.array([run[:, None] != run, fold[:, None] != fold])
    products = np.array([raw := rows @ rows.T, 0 * raw if whitened is None else whitened])
    # Each subject counts by the size of its own products.
    products /= np.sqrt(np.mean(products**2, axis=(1, 2), keepdims=True)).clip(LEAST_NOISE) * len(shared)
    cells = np.array([runs.of_pairs, runs.of_singles])[:, None, run] & (condition == shared[:, None])
    for row, folds in zip(sums, kept, strict=True):
        left = cells & folds[fold]
        left = np.where((left.sum(axis=2) > 1).all(axis=0)[:, None], left, cells).reshape(-1, len(run)).astype(float)
        means = (left @ (products * apart) @ left.T / (left @ apart @ left.T).clip(1)).reshape(2, 2, len(shared), 2, -1)
        same = np.trace(means, axis1=2, axis2=4)
        row[:] = same[0].sum(axis=1), (same[1] - means[1].sum(axis=(1, 3)) / len(shared))[:, 1]
    return sums


def timing_ratios(patterns: Patterns, model: RuleModel) -> np.ndarray:
    """[pair, duration | response time]: each pair's over the mean of its parts', or NaN where that is not known."""
    ratios = []
    for seconds in (patterns.scan.durations, patterns.scan.response_times):
        singles, pairs = (
            np.array([seconds.get(name) or np.nan for name in each]) for each in (model.singles, model.pairs)
        )
        ratios.append(pairs * model.sizes / np.bincount(model.pair_of_part, singles[model.single_of_part]))
    return np.column_stack(ratios)


def mean_timing(ratios: np.ndarray) -> tuple[float, float]:
    """Of rows such as those of `timing_ratios`, over the ones that are known."""
    logged, answered = (float(np.nanmean(each)) if np.isfinite(each).any() else np.nan for each in ratios.T)
    return logged, answered


def timing_readings(logged: float, answered: float) -> dict[str, float]:
    """What the gain is multiplied by under each reading of the timing that changes it."""
    # A beta is the response for each second that the events log.
    readings = {EQUAL_DURATIONS: logged, RESPONSE_TIMES: np.nan_to_num(logged, nan=1) / answered}
    return {name: each for name, each in readings.items() if abs(np.log(each)) > np.log1p(LEAST_TIMING_DIFFERENCE)}


def has_baseline(patterns: Patterns, runs: RunFolds) -> bool:
    """False if each voxel's mean over all conditions, or over those of the rule, was removed."""
    values, size = patterns.values, np.linalg.norm(patterns.values[runs.used[:, 0], runs.columns[0]], axis=1).mean()
    of_rule = np.bincount(runs.columns, minlength=values.shape[1]) > 0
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
