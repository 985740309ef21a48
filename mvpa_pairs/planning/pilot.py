"""What a pilot's subjects say about the signal and the noise of subjects to come.

Power depends on how the signal lies relative to the noise. The pilot's own mean patterns will not do as the signal, as
they are partly noise. So the signal is drawn afresh, and scaled until it matches the pilot's twice: as it is, and after
the whitening that the fit of the rule applies. Both are measured between independent runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mvpa_pairs.combination.corrected.folds import contrasts, covering_folds, mean_of_folds
from mvpa_pairs.combination.corrected.voxel_noise import LEAST_NOISE, FoldNoise, residual_rows
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.planning.alignment import Alignment, measure_alignment, noise_along_signal, preferences
from mvpa_pairs.planning.cohort import MOST_FACTORS, MOST_VOXELS, Cohort, Voxels
from mvpa_pairs.planning.typical import HAXBY

_MOST_FOLDS = 24
_MOST_RESIDUALS = 240
_LEAST_TELLING_GAIN = 1.1
"""Where whitening does less than this, it cannot show how the signal lies."""
_MOST_LOG_LUCK = 10
_N_PROBES = 50
_N_PARTS = 4
"""The residuals are divided into this many parts, to judge the factors on residuals that did not shape them."""


@dataclass(frozen=True)
class PilotSubject:
    """One subject's ROI, and the signal in it. Each signal is a variance across singles over the noise of one run.

    Attributes
    ----------
    voxels : Voxels
    shown : ndarray
        bool[run, condition]
    raw_signal : float
        With each voxel in units of its own noise.
    whitened_signal : ndarray [single, single]
        The same after whitening, as a covariance.
    whitened_error : float
        The variance of that estimate, summed over its elements.
    whitening_gains : ndarray
        What whitening would multiply a signal by that is independent between voxels, and one that is like noise.
    alignment : Alignment
    """

    voxels: Voxels
    shown: np.ndarray
    raw_signal: float
    whitened_signal: np.ndarray
    whitened_error: float
    whitening_gains: np.ndarray
    alignment: Alignment


def with_pairs_only(design: PairDesign) -> PairDesign:
    """The design without the singles that are part of no pair, which have no say in the rule."""
    if not design.pairs:
        raise NotEstimable("The design has no pairs.")
    if len(design.constituents) < 2:
        raise NotEstimable("The pairs are made of one single, and signal is measured across singles.")
    return design.restricted_to([*design.constituents, *design.pairs])


def thinned(patterns: Patterns) -> Patterns:
    """At most 3,000 voxels, from all over the ROI."""
    return patterns.within(np.isin(np.arange(patterns.n_voxels), _evenly(MOST_VOXELS, patterns.n_voxels)))


def measure_subject(patterns: Patterns, design: PairDesign) -> PilotSubject:
    """From patterns that hold all of the design's conditions."""
    patterns = thinned(patterns)
    columns = patterns.index([*design.single_names, *design.pairs])
    shown, n_singles = patterns.shown[:, columns], len(design.single_names)
    runs = covering_folds(shown, _MOST_FOLDS)
    if len(runs) < 2:
        raise NotEstimable("Measuring the noise takes at least 2 runs of each condition.")
    folds = mean_of_folds(patterns.values, columns, shown, runs).swapaxes(0, 1)
    singles, pairs = np.split(folds, [n_singles])
    # Where a fold holds several runs, this share of one run's noise variance is left in it.
    left = np.mean([1 / shown[members].sum(axis=0) for members in runs], axis=0)

    # Singles and pairs may lie in different runs.
    draws = [
        (contrasts(len(runs)) @ np.tensordot(contrasts(len(kind)), kind, axes=1)).reshape(-1, patterns.n_voxels)
        for kind in ([folds] if len(pairs) == 1 and shown.all() else [singles, pairs])
        if len(kind) > 1
    ]
    sizes = [np.sqrt(np.mean(rows**2)) for rows in draws]
    if min(sizes) <= 1e-6 * np.abs(folds).mean():
        raise NotEstimable("The runs hold the same responses, so there is no noise to measure.")
    rows = np.concatenate([rows / size for rows, size in zip(draws, sizes, strict=True)])
    singles, pairs = singles / sizes[0], pairs / sizes[-1]
    factors, own_sd, smoothness = _noise_factors(rows)
    variance = np.sum(factors**2, axis=0) + own_sd**2

    of_singles, of_pairs = left[:n_singles].mean(), left[n_singles:].mean()
    by_fold = singles.mean(axis=0)
    level = by_fold.mean(axis=0)
    repeating = _repeating(by_fold[None]).sum() / max(level @ level, LEAST_NOISE)
    baseline = by_fold.var(axis=0, ddof=1).sum() / variance.sum() - 1 / n_singles
    residuals = np.concatenate([singles, pairs]) if shown.all() else singles
    residuals = residuals - residuals.mean(axis=0)
    run_variances = np.mean((residuals - residuals.mean(axis=1, keepdims=True)) ** 2 / variance, axis=(0, 2))
    centred = singles - by_fold
    tuning = _repeating(centred) / (n_singles - 1)
    voxels = Voxels(
        factors.astype(np.float32),
        own_sd.astype(np.float32),
        smoothness,
        np.sqrt(run_variances / run_variances.mean()),
        float(sizes[-1] / sizes[0] * np.sqrt(of_singles / of_pairs)) if len(pairs) > 1 else 1.0,
        float(np.sqrt(max(baseline, 0))),
        level * np.sqrt(max(repeating, 0) * of_singles),
        _tuning_sd(tuning, variance, level),
        patterns.space.hemispheres,
    )
    together = folds if shown.all() else folds[:n_singles]
    alignment = measure_alignment(together / sizes[0], n_singles, rows[_evenly(_MOST_RESIDUALS, len(rows))])
    if _is_one_pair(design):
        # Nothing is whitened, and what the singles differ by throughout the ROI is their preference.
        signal = (np.eye(2) - 0.5) * alignment.signal[1] / 2 / np.sum(voxels.tuning_sd**2)
        error, gains = 0.0, np.ones(2)
    else:
        signal, error = _whitened_signal(centred, _noise_of(pairs, level))
        gains = _whitening_gains(voxels, len(pairs), len(runs))
    return PilotSubject(
        voxels,
        patterns.shown[:, patterns.index(design.conditions)],
        float(np.mean(tuning / variance) * of_singles),
        signal * of_singles,
        float(error * of_singles**2),
        gains,
        alignment,
    )


def cohort_like(subjects: Sequence[PilotSubject], design: PairDesign) -> Cohort:
    """Subjects like these, with the runs of the one who has the median amount of data."""
    covariances = np.array([subject.whitened_signal for subject in subjects])
    n_singles = covariances.shape[1]
    whitened = np.trace(covariances, axis1=1, axis2=2) / (n_singles - 1)
    gains = np.array([subject.whitening_gains for subject in subjects])
    raw, share = np.mean([subject.raw_signal for subject in subjects]), HAXBY.share_like_noise
    if_fine, if_coarse = gains.mean(axis=0)
    if raw > 0 and if_fine > _LEAST_TELLING_GAIN * if_coarse:
        share = float(np.clip((if_fine - whitened.mean() / raw) / (if_fine - if_coarse), 0, 1))
    signal = whitened / (gains @ [1 - share, share])
    luck = _luck(signal, [subject.alignment for subject in subjects]) if len(subjects) > 1 else None
    # Raising the negative estimates to zero must not raise the mean.
    signal = signal.clip(0) * max(signal.mean(), 0) / max(signal.clip(0).mean(), LEAST_NOISE)
    shown = sorted((subject.shown for subject in subjects), key=np.sum)[len(subjects) // 2]
    shapes = _shapes(covariances, np.array([subject.whitened_error for subject in subjects]))
    return Cohort(design, _aligned(subjects, _is_one_pair(design)), signal, shapes, share, shown, luck)


def _luck(signal: np.ndarray, alignments: Sequence[Alignment]) -> np.ndarray:
    """`Cohort.luck`, from how the subjects differ. The level counts as far as it stands out of the noise along it."""
    from scipy.special import stdtrit

    tuning, level, noise = (
        each / max(abs(each.mean()), LEAST_NOISE)
        for each in (signal, *np.transpose([[each.signal[0], each.noise[:, 0].sum()] for each in alignments]))
    )
    errors = np.std([tuning, 2 * level - noise], axis=1, ddof=1) / np.sqrt(len(signal))
    of_tuning, of_level = stdtrit(len(signal) - 1, 0.975) * errors
    of_level = np.exp(min(of_level, _MOST_LOG_LUCK))
    return np.array([[max(1 - of_tuning, 0), 1 / of_level], [1 + of_tuning, of_level]])


def _is_one_pair(design: PairDesign) -> bool:
    return len(design.pairs) == 1 and len(design.single_names) == 2


def _aligned(subjects: Sequence[PilotSubject], is_one_pair: bool) -> list[Voxels]:
    """Their voxels, with as much noise along the signal as they have together."""
    alignments = [subject.alignment for subject in subjects]
    along = noise_along_signal(alignments)
    if not is_one_pair:
        return [replace(subject.voxels, along_signal=along[:, :1]) for subject in subjects]
    # Nothing is whitened, so of the remaining noise it only matters how few dimensions it has.
    concentration = np.mean([each.concentration[0] for each in alignments]) - np.sum(along[0] ** 2)
    variances = [subject.voxels.noise_variance for subject in subjects]
    total, n_voxels = np.mean([[each.sum(), len(each)] for each in variances], axis=0)
    baseline = np.mean([subject.voxels.baseline_scale**2 for subject in subjects])
    own_left, baseline_left = (total * np.array([1, baseline]) - along.sum(axis=1)) / max(n_voxels - 2, 1) * n_voxels
    left = max(own_left / total, 0.1)
    excess = max(concentration / left**2 - np.mean([each @ each for each in variances]), 0) * n_voxels / total**2
    # With a negative correlation, those dimensions lie away from the mean response.
    smoothness = -float(np.sqrt(excess / (excess + 2)))
    return [
        replace(
            subject.voxels,
            factors=subject.voxels.factors[:0],
            own_sd=np.sqrt(left * variance).astype(np.float32),
            baseline_scale=float(np.sqrt(max(baseline_left, 0) / (left * total))),
            smoothness=smoothness,
            preference=preference,
            along_signal=along,
        )
        for subject, variance, preference in zip(subjects, variances, preferences(alignments), strict=True)
    ]


def _evenly(most: int, among: int) -> np.ndarray:
    return np.linspace(0, among - 1, min(most, among)).round().astype(int)


def _repeating(responses: np.ndarray) -> np.ndarray:
    """[voxel]: the mean product of two different folds, summed over the rows of `responses[row, fold, voxel]`."""
    n_folds = responses.shape[1]
    return np.sum(responses.sum(axis=1) ** 2 - np.sum(responses**2, axis=1), axis=0) / (n_folds * (n_folds - 1))


def _noise_of(pairs: np.ndarray, level: np.ndarray) -> FoldNoise:
    """As in the fit of the rule, but from `pairs[pair, fold, voxel]` alone, so that it has not seen the singles."""
    by_fold = pairs[: max(_MOST_RESIDUALS // pairs.shape[1], 2)].swapaxes(0, 1)
    return FoldNoise(residual_rows(by_fold), pattern=level[None])


def _whitened_signal(centred: np.ndarray, of_pairs: FoldNoise) -> tuple[np.ndarray, float]:
    """[single, single] over the noise of one fold, and the summed variance of its errors, by a jackknife over folds."""
    n_singles, n_folds, _ = centred.shape
    whitened = of_pairs.whiten(centred[None])[0]
    others = whitened.sum(axis=1, keepdims=True) - whitened
    by_fold = centred.swapaxes(0, 1) @ others.transpose(1, 2, 0) / (n_folds - 1)
    by_fold = (by_fold + by_fold.mT) / 2
    signal = by_fold.mean(axis=0)
    noise = (np.vdot(centred, whitened) / n_folds - signal.trace()) / (n_singles - 1)
    error = 4 * (n_folds - 1) * by_fold.var(axis=0).sum() / (n_folds - 2) ** 2 if n_folds > 2 else np.sum(signal**2)
    return signal / noise, float(error / noise**2)


def _whitening_gains(voxels: Voxels, n_pairs: int, n_folds: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    noise = voxels.noise(n_folds, np.ones(n_pairs, bool), rng)
    of_pairs = _noise_of(noise.swapaxes(0, 1).astype(float), voxels.level)
    fine = of_pairs.precision[0] @ voxels.tuning_sd**2
    fresh = voxels.like_noise(_N_PROBES, rng)[None]
    coarse = fresh * (voxels.tuning_sd / np.sqrt(voxels.noise_variance))
    return np.array([fine * _N_PROBES, np.vdot(coarse, of_pairs.whiten(coarse))]) / np.vdot(
        fresh, of_pairs.whiten(fresh)
    )


def _noise_factors(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The `factors`, `own_sd` and `smoothness` of `Voxels`, from independent `rows[draw, voxel]` of noise.

    A sample's leading components are too strong, and it has none at all beyond its size. A whitening that is learned
    from such noise would work too well, so each component gets the variance that it has in held-out rows. What
    is left of those rows is not independent between voxels either, and the smoothness gives it as few dimensions.
    """
    squares = np.sum(rows**2, axis=0)
    typical = np.median(squares[squares > 0]) / len(rows)
    sd = np.sqrt((squares + 4 * typical) / (len(rows) + 4))
    rows = rows[_evenly(_MOST_RESIDUALS, len(rows))] / sd
    n_factors = min(MOST_FACTORS, len(rows) // 2, rows.shape[1] // 2)
    products, held_out = rows @ rows.T, np.zeros(n_factors)

    cosines: list[float] = []

    def leading(among: np.ndarray) -> np.ndarray:
        """[row, factor]: the weights that make unit components of these rows."""
        values, vectors = np.linalg.eigh(products[np.ix_(among, among)])
        values, vectors = values[::-1][:n_factors], vectors[:, ::-1][:, :n_factors]
        return vectors / np.sqrt(np.where(values > 1e-9 * products.trace(), values, np.inf))

    for part in range(min(_N_PARTS, len(rows)) if n_factors else 0):
        training = np.arange(len(rows)) % _N_PARTS != part
        scores = products[np.ix_(~training, training)] @ leading(training)
        held_out += np.sum(scores**2, axis=0) / len(rows)
        left = products[np.ix_(~training, ~training)] - scores @ scores.T
        lengths = np.sqrt(left.diagonal().clip(LEAST_NOISE))
        cosines.extend((left / np.outer(lengths, lengths))[np.triu_indices(len(left), 1)])
    rest = max(products.trace() / len(rows) - held_out.sum(), LEAST_NOISE) / (rows.shape[1] - n_factors)
    factors = np.sqrt((held_out - rest).clip(0))[:, None] * (leading(np.ones(len(rows), bool)).T @ rows)
    own = (1 - np.sum(factors**2, axis=0)).clip(rest / 4)
    redundancy = max(np.mean(np.square(cosines or 0)) * (rows.shape[1] - n_factors), 1)
    return factors * sd, np.sqrt(own) * sd, float(np.sqrt((redundancy - 1) / (redundancy + 1)))


def _tuning_sd(tuning: np.ndarray, noise: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Each voxel's own estimate of its `tuning` variance is too noisy, so it is predicted from its noise and level."""
    from scipy.optimize import nnls

    predictors = np.column_stack([np.ones_like(noise), 1 / noise, level**2 / noise])
    relative = predictors @ nnls(predictors, tuning / noise)[0]
    return np.sqrt(noise * (relative / relative.mean() if relative.any() else 1))


def _shapes(covariances: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """[subject, single, single]: the covariances at one size, with no more unevenness than repeats between runs."""
    n_subjects, n_singles, _ = covariances.shape
    even = np.eye(n_singles) - 1 / n_singles
    sizes = np.trace(covariances, axis1=1, axis2=2) / (n_singles - 1)
    uneven = covariances - sizes[:, None, None] * even
    mean, own = uneven.mean(axis=0), uneven - uneven.mean(axis=0)

    def without(error: float, part: np.ndarray) -> np.ndarray:
        return part * np.sqrt(max(1 - error / max(np.sum(part**2), LEAST_NOISE), 0))

    uneven = without(errors.mean() / n_subjects, mean) + without(errors.mean() * (n_subjects - 1), own)
    variances, axes = np.linalg.eigh(even + uneven / (sizes.mean() if sizes.mean() > 0 else np.inf))
    variances = variances.clip(0)
    return axes * (variances * (n_singles - 1) / variances.sum(axis=1, keepdims=True))[:, None] @ axes.mT
