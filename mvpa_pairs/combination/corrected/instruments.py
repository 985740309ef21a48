"""What some folds of runs expect of the singles, and what stands in for |h| in two held-out folds.

Noise inflates |h|, half the absolute gap between two singles, but not the product of two folds' h. So |h| gives way to
the quadratic that fits it best where h is likely to lie. Mistakes in the prior then cancel to first order, which is why
one Gaussian serves for skewed and heavy-tailed tuning too. A linear rule comes out right whatever the prior.
"""

import numpy as np

from mvpa_pairs.combination.corrected.voxel_noise import LEAST_NOISE, FoldNoise
from mvpa_pairs.compute import kernel

_SCALES = np.array([0.2, 1, 3, 10, 30])
"""A voxel's signal variance as a multiple of what its profile suggests, from faint to dominant."""
_EM_STEPS = 15
_LARGEST_DEVIANCE = 80
_LEAST_SIGNAL_TO_NOISE = 0.05
_EVEN_SHARE = 0.2
"""So much of the signal is expected in proportion to each voxel's noise, whatever the profile says."""
_HALF_CLEANED_AT = 0.2
"""Cleaning also removes any tuning that voxels share as they share noise. So it is halved at this signal-to-noise
ratio, and fades beyond it. More cleaning is a little more precise, but misreads a max where the tuning is smooth."""
_LEAST_KEPT = 0.1
"""No voxel is expected to keep less of its noise than this through the cleaning."""
_WIDENING = 2
"""The quadratic is fitted over this many times the variance left in h. Real singles differ more than one Gaussian
expects, as when one object drives every voxel more, and a narrower fit then overstates the asymmetry."""
_CLEAR_PREFERENCE = 2
"""A preference of the whole ROI counts as far as its square exceeds this many times its noise."""
_ISOTROPIC_SHARE = 0.05
"""However the other subjects' singles differ, this much of the prior allows every way."""


class Expectations:
    """The posterior of each voxel's centred singles, from the means `training[set, single, voxel]` of some folds.

    `left[set, voxel]` is the variance of the noise in those means. `fresh` is a draw of that noise which the whitener
    has not seen. It gives only a few numbers, such as how much of it the cleaning leaves, so it may come from the
    held-out folds. `side[voxel]` is the hemisphere.
    """

    def __init__(
        self, training: np.ndarray, left: np.ndarray, fresh: np.ndarray, noise: FoldNoise, side: np.ndarray
    ) -> None:
        level, degrees = training.mean(axis=1), max(training.shape[1] - 1, 1)
        self.raw = training - level[:, None]
        fresh = fresh - fresh.mean(axis=1, keepdims=True)
        preferred = _preferences(self.raw, level, side, fresh, noise)
        tuning = self.raw - preferred
        signal_to_noise = np.mean(_squares(tuning) / degrees / left - 1, axis=1, keepdims=True).clip(0)
        self.rawness = 1 - 1 / (1 + signal_to_noise / _HALF_CLEANED_AT)
        tuning = noise.cleaned(tuning, self.rawness)
        left = _left_by_cleaning(left, fresh, noise, self.rawness)
        signal = _signal_profile(_squares(tuning) / degrees, left, level)
        prior = signal * _likely_scale(_squares(tuning), signal, left, degrees)
        trust = prior / (prior + left)
        self.singles = preferred + tuning * trust[:, None]
        """[set, single, voxel]"""
        self.trust_by_voxel = trust
        self.trust = float(np.average(trust, weights=prior / left))
        """How much of the training means is believed, in the voxels that count."""
        self._variance = trust * left / 2

    def sizes(self, gaps: np.ndarray) -> np.ndarray:
        """[set, gap, voxel]: the expected |h| of the singles `gaps[gap, 2]`."""
        sizes = np.empty((len(self.singles), len(gaps), self.singles.shape[2]))
        _fill_sizes(sizes, self.singles, _WIDENING * self._variance, gaps)
        return sizes

    def stand_ins(self, gaps: np.ndarray, singles: np.ndarray, twos: np.ndarray, widen: bool = True) -> np.ndarray:
        """[3, set, gap, voxel]: what stands in for |h| in the folds `twos[set]` of `singles[fold, single, voxel]`.

        It is the mean of the first two parts, each of which is linear in one of the folds, plus the third, which holds
        their product and is near zero on average. The wider quadratic helps differences only: its mean is too high.
        """
        parts = np.empty((3, len(self.singles), len(gaps), self.singles.shape[2]))
        _fill_stand_ins(parts, self.singles, self._variance, _WIDENING if widen else 1, gaps, singles, twos)
        return parts


def mixings(second_moments: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """[subject, single, single]: what turns expected singles into those of a prior that knows how the singles differ.

    Each subject's prior is the mean of the others' cross-validated `second_moments[subject, single, single]`. It is
    drawn towards the isotropic one as far as those subjects disagree.
    """
    n, n_singles, _ = second_moments.shape
    if n < 3 or n_singles < 3:
        return np.broadcast_to(np.eye(n_singles), second_moments.shape)
    isotropic = np.eye(n_singles) - 1 / n_singles
    size = np.trace(second_moments, axis1=1, axis2=2) / (n_singles - 1)
    shape = (second_moments + second_moments.mT) / 2 - size[:, None, None] * isotropic
    squares = np.sum(shape**2, axis=(1, 2))
    size, shape, squares, trust = ((each.sum(axis=0) - each) / (n - 1) for each in (size, shape, squares, trust))
    seen = np.sum(shape**2, axis=(1, 2))
    real = np.clip(1 - (squares - seen) / (n - 2) / np.where(seen > 0, seen, 1), 0, 1 - _ISOTROPIC_SHARE)
    strengths, ways = np.linalg.eigh(shape * (real / np.where(size > 0, size, np.inf))[:, None, None])
    strengths = (1 + strengths).clip(_ISOTROPIC_SHARE, n_singles)
    return ways * (strengths / (1 + (strengths - 1) * trust[:, None]))[:, None] @ ways.mT


def _preferences(
    raw: np.ndarray, level: np.ndarray, side: np.ndarray, fresh: np.ndarray, noise: FoldNoise
) -> np.ndarray:
    """[set, single, voxel]: the prior's mean, which is how much more a whole ROI or hemisphere responds to each single.

    That follows the voxels' mean `level`, and decides which part is the stronger. The cleaning would take it for noise.
    """
    shapes = np.stack([level, level * side] if side.min() < 0 < side.max() else [level], axis=1)
    whitened = noise.whiten(shapes)
    products = whitened @ shapes.mT
    ridge = 1e-6 * products[:, :1, :1] + LEAST_NOISE
    to_sizes = np.linalg.solve(products + ridge * np.eye(shapes.shape[1]), whitened).mT
    sizes, of_noise = raw @ to_sizes, _CLEAR_PREFERENCE * np.mean((fresh @ to_sizes) ** 2, axis=(0, 1))
    return sizes * (1 - of_noise / np.mean(sizes**2, axis=1, keepdims=True).clip(LEAST_NOISE)).clip(0) @ shapes


def _left_by_cleaning(left: np.ndarray, fresh: np.ndarray, noise: FoldNoise, rawness: np.ndarray) -> np.ndarray:
    kept = np.clip(1 / ((1 + noise.ridge) * noise.precision * noise.variance), _LEAST_KEPT, 1)
    shape = left * (kept + rawness**2 * (1 - kept))
    before = np.sum(_squares(fresh) / left, axis=1, keepdims=True)
    after = np.sum(_squares(noise.cleaned(fresh, rawness)) / shape, axis=1, keepdims=True)
    return shape * (after + LEAST_NOISE) / (before + LEAST_NOISE)


def _squares(singles: np.ndarray) -> np.ndarray:
    return np.einsum("tsv,tsv->tv", singles, singles)


def _signal_profile(variance: np.ndarray, left: np.ndarray, level: np.ndarray) -> np.ndarray:
    """[set, voxel]: the signal in the singles' `variance`, which may follow the noise, be even, or follow the level."""
    from scipy.optimize import nnls

    excess, profiles = variance / left - 1, np.stack([np.ones_like(left), 1 / left, level**2 / left], axis=2)
    profiles /= profiles.mean(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    fitted = np.array([each @ nnls(each, own)[0] for each, own in zip(profiles, excess, strict=True)])
    mean = fitted.mean(axis=1, keepdims=True)
    return ((1 - _EVEN_SHARE) * fitted + np.maximum(_EVEN_SHARE * mean, _LEAST_SIGNAL_TO_NOISE - mean)) * left


def _likely_scale(squares: np.ndarray, signal: np.ndarray, noise: np.ndarray, degrees: int) -> np.ndarray:
    """[set, voxel]: the one multiple of `signal` that shrinks a voxel's singles as much as a mixture of scales does."""
    # Any scale gives valid instruments, and single precision is several times faster.
    variance = np.add(_SCALES[:, None, None] * signal, noise, dtype=np.float32)
    likelihood = _likelihood(squares.astype(np.float32), variance, degrees)
    # The share of voxels at each scale, by EM. So few numbers can be fitted to all sets together without harm.
    sample = likelihood[:, :: 1 + len(squares) // 3].reshape(len(_SCALES), -1).astype(float)
    shares = np.ones(len(_SCALES))
    for _ in range(_EM_STEPS):
        shares *= sample @ (1 / (shares @ sample)) / sample.shape[1]
    # No scale is ruled out.
    shares += 1e-4
    weighted, total = np.array([shares * _SCALES, shares]) @ (likelihood / variance).reshape(len(shares), -1)
    return (weighted / total).reshape(squares.shape)


def _likelihood(squares: np.ndarray, variance: np.ndarray, degrees: int) -> np.ndarray:
    """[scale, ...]: how well each `variance[scale, ...]` explains a sum of squared singles. The best gets 1."""
    deviance = degrees * np.log(variance) + squares / variance
    return np.exp(np.maximum(deviance.min(axis=0) - deviance, -_LARGEST_DEVIANCE) / 2)


@kernel(fastmath=True, error_model="numpy")
def _fill_sizes(sizes: np.ndarray, expected: np.ndarray, variance: np.ndarray, gaps: np.ndarray) -> None:
    for training in range(len(variance)):
        spread = np.sqrt(variance[training])
        precision = 1 / spread
        for gap in range(len(gaps)):
            size, first, second = (
                sizes[training, gap],
                expected[training, gaps[gap, 0]],
                expected[training, gaps[gap, 1]],
            )
            for voxel in range(len(size)):
                h = abs(first[voxel] - second[voxel]) / 2
                tails, density = _normal_tail(h * precision[voxel])
                size[voxel] = (1 - tails) * h + 2 * density * spread[voxel]


@kernel(fastmath=True, error_model="numpy")
def _fill_stand_ins(
    parts: np.ndarray,
    expected: np.ndarray,
    variance: np.ndarray,
    widening: int,
    gaps: np.ndarray,
    singles: np.ndarray,
    twos: np.ndarray,
) -> None:
    for training in range(len(variance)):
        spread = np.sqrt(widening * variance[training])
        precision, f, g = 1 / spread, twos[training, 0], twos[training, 1]
        for gap in range(len(gaps)):
            a, b = gaps[gap, 0], gaps[gap, 1]
            of_f, of_g, of_both = parts[0, training, gap], parts[1, training, gap], parts[2, training, gap]
            first, second = expected[training, a], expected[training, b]
            a_f, b_f, a_g, b_g = singles[f, a], singles[f, b], singles[g, a], singles[g, b]
            for voxel in range(len(of_f)):
                h = (first[voxel] - second[voxel]) / 2
                h_f, h_g = (a_f[voxel] - b_f[voxel]) / 2, (a_g[voxel] - b_g[voxel]) / 2
                tails, density = _normal_tail(abs(h) * precision[voxel])
                slope, usual = np.copysign(1 - tails, h), spread[voxel] / widening
                of_f[voxel] = slope * h_f + density * (spread[voxel] + usual)
                of_g[voxel] = slope * h_g + density * (spread[voxel] + usual)
                of_both[voxel] = density * (precision[voxel] * (h_f - h) * (h_g - h) - usual)


@kernel(fastmath=True, error_model="numpy", inline="always")
def _normal_tail(z: float) -> tuple[float, float]:
    """Twice the standard normal's tail beyond z ≥ 0, and its density there.

    Abramowitz & Stegun 26.2.19 (error under 1.5e-7) and its derivative, which vectorise where erf and exp do not.
    """
    c1, c2, c3, c4, c5, c6 = 0.049867347, 0.0211410061, 0.0032776263, 0.0000380036, 0.0000488906, 0.000005383
    z = min(z, 12.0)
    root = 1 / (1 + z * (c1 + z * (c2 + z * (c3 + z * (c4 + z * (c5 + z * c6))))))
    square = root * root
    fourth = square * square
    tails = (fourth * fourth) * (fourth * fourth)
    return tails, 8 * tails * root * (c1 + z * (2 * c2 + z * (3 * c3 + z * (4 * c4 + z * (5 * c5 + z * 6 * c6)))))
