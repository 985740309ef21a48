"""Betas and voxels of an absurd size. Everything here takes `values[run, condition, voxel]` with NaN for not shown."""

import numpy as np

FEWEST_VOXELS = 20
"""With fewer, a pattern's size or shape can be odd by chance."""

_MOST_SIZE_RATIO = 5
_EMPTY_RATIO = 1e-3
_WILD_NOISE_RATIO = 10
_WILD_SIZE_RATIO = 3
_WILD_RATIO_WITHOUT_RUNS = 30
_BRAIN_SIZE_RATIO = 5
_LEAST_BRAIN_SHARE = 0.05
_BRAIN_STANDARD_ERRORS = 4
_MOST_SAMPLED = 4000


def foreground(values: np.ndarray) -> np.ndarray:
    """bool[voxel]: the brain, where betas were fitted without a mask and most are faint noise. Otherwise all voxels.

    The brain is far larger than the rest, as wild voxels are. But it is many voxels, whose betas keep their sign from
    run to run more than the rest do. Medians and signs are used so that a spoilt run has little say.
    """
    shown, everything = ~np.isnan(values[:, :, 0]), np.ones(values.shape[2], bool)
    sizes = np.median(np.abs(values[shown]), axis=0)
    large = sizes > _BRAIN_SIZE_RATIO * np.median(sizes)
    if large.sum() < max(FEWEST_VOXELS, _LEAST_BRAIN_SHARE * len(large)):
        return everything
    # Without runs, the conditions stand in for them.
    signs = np.nansum(np.sign(values), axis=0 if shown.sum(axis=0).max() > 1 else 1)
    steadiness = np.square(signs).sum(axis=0)
    error = steadiness.std() * np.sqrt(1 / large.sum() + 1 / (~large).sum())
    return (
        large if steadiness[large].mean() - steadiness[~large].mean() > _BRAIN_STANDARD_ERRORS * error else everything
    )


def pattern_sizes(values: np.ndarray) -> np.ndarray:
    """[run, condition]: the median absolute beta, which a few wild voxels do not move."""
    return np.median(np.abs(values), axis=2)


def odd_sizes(sizes: np.ndarray) -> np.ndarray:
    """bool[run, condition]: the patterns that are in another unit than in most runs, or hold only rounding error."""
    shown = ~np.isnan(sizes)
    usual = np.nanmedian(sizes, axis=0)
    judged = shown & (shown.sum(axis=0) >= 3) & (usual > 0)
    if not judged.any():
        return judged
    own, expected = (np.where(judged, each, 0).sum(axis=1) for each in (sizes, usual))
    odd_runs = (own > _MOST_SIZE_RATIO * expected) | (own < expected / _MOST_SIZE_RATIO)
    # A condition that an ROI does not respond to has sizes near 0, whose ratios mean little.
    too_large = (sizes > _MOST_SIZE_RATIO * usual) & (sizes > 2 * usual.max())
    whole_runs = shown & (odd_runs & (judged.sum(axis=1) > 1))[:, None]
    return whole_runs | (judged & (too_large | (sizes < _EMPTY_RATIO * usual)))


def wild_voxels(values: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """bool[voxel]: those that would outweigh all others in a regression, judged by the `usable[run, condition]`."""
    counts = usable.sum(axis=0)
    squares, noise = np.zeros((2, values.shape[2]))
    for condition in np.flatnonzero(counts):
        betas = values[usable[:, condition], condition].astype(np.float64)
        squares += np.einsum("rv,rv->v", betas, betas)
        betas -= betas.mean(axis=0)
        noise += np.einsum("rv,rv->v", betas, betas)
    size, noise = np.sqrt(squares), np.sqrt(noise)
    wild = _stand_out(size, noise, slice(None))
    if wild.any():
        sample = np.arange(0, len(wild), -(-len(wild) // _MOST_SAMPLED))
        if not (in_brain := foreground(np.where(usable[:, :, None], values[:, :, sample], np.nan))).all():
            return _stand_out(size, noise, sample[in_brain])
    return wild


def _stand_out(size: np.ndarray, noise: np.ndarray, among: np.ndarray | slice) -> np.ndarray:
    usual_size, usual_noise = np.quantile([size[among], noise[among]], 0.75, axis=1)
    if usual_noise > 0:
        return (noise > _WILD_NOISE_RATIO * usual_noise) & (size > _WILD_SIZE_RATIO * usual_size)
    return (size > _WILD_RATIO_WITHOUT_RUNS * usual_size) & (usual_size > 0)
