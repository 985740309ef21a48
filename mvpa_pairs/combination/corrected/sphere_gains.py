"""The group's corrected gain in the sphere around each voxel: where the brain sums, and where it averages."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mvpa_pairs.combination.corrected.comparability import (
    mean_timing,
    timing_ratios,
    timing_readings,
)
from mvpa_pairs.combination.corrected.moments import pairs_shown, rule_model
from mvpa_pairs.combination.corrected.pseudo_values import is_strong
from mvpa_pairs.combination.corrected.region import squared_radius
from mvpa_pairs.combination.corrected.voxel_equations import VoxelEquations, inverse_with_ridge
from mvpa_pairs.compute import one_blas_thread
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import NotEstimable, require_type
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.stats.group_maps import MAP_PERMUTATIONS, MapTest, correct_map

GAIN_MARGIN = 0.1
"""How far beyond a rule's gain a map is tested. Products of noise are skewed, and sign flips take them for symmetric:
with no margin, one study of a true average in ten had a cluster above it."""


class GainMap(NamedTuple):
    """Three images, which are NaN where the data cannot tell.

    Parameters
    ----------
    gain : image
        1 where the parts average, and their number where they add.
    ci_low, ci_high : images
        The gain's 95 % interval in each sphere, with no correction for the number of spheres.

    Examples
    --------
    >>> mp.gain_map(subjects, design).gain.to_filename("gain.nii.gz")  # doctest: +SKIP
    """

    gain: Image
    ci_low: Image
    ci_high: Image


@dataclass(frozen=True)
class PooledSpheres:
    """The group's gain in the voxels that enough subjects have, and what each subject adds to it."""

    space: Space
    gain: np.ndarray
    """[voxel], NaN where the signal is too weak to report it."""
    half_width: np.ndarray
    responses: np.ndarray
    signals: np.ndarray
    """[subject, voxel], with the other terms partialled out. The sum of the `responses` over theirs is the gain."""

    @property
    def maps(self) -> GainMap:
        return GainMap(*map(self.space.to_image, (self.gain, self.gain - self.half_width, self.gain + self.half_width)))

    def test(self, gain: float, above: bool, n_permutations: int, seed: int, n_jobs: int) -> MapTest:
        """Where the true gain is above this one, or else below it."""
        # Weak spheres are flipped too. The check of a sphere's signal would pick those whose noise favours a low gain.
        excess = self.responses - gain * self.signals
        tested = correct_map(self.space, excess if above else -excess, n_permutations, seed, n_jobs)
        return replace(tested, p=np.where(np.isnan(self.gain), np.nan, tested.p))


def gain_map(subjects: Sequence[Patterns], design: PairDesign, radius_mm: float = 5) -> GainMap:
    """Map the gain of `fit_rule` over the brain, for subjects who share a template.

    Parameters
    ----------
    subjects : list of Patterns
        At least two, on one grid, each with the same pairs in at least three runs. Their masks may differ.
    design : PairDesign
        The pairs and their parts.
    radius_mm : float
        The radius of the spheres, or of the discs on a surface.

    Returns
    -------
    GainMap
        The gain and its 95 % interval, where at least half of the subjects have the voxel.

    Examples
    --------
    >>> gain, low, high = mp.gain_map(subjects, design, radius_mm=6)  # doctest: +SKIP
    """
    return _pooled(subjects, design, radius_mm).maps


def gain_p_maps(
    subjects: Sequence[Patterns],
    design: PairDesign,
    radius_mm: float = 5,
    n_permutations: int = MAP_PERMUTATIONS,
    seed: int = 0,
    n_jobs: int = 1,
) -> tuple[Image, Image]:
    """Test where the gain of `gain_map` is above an average, and where it is below a sum, each by more than 0.1.

    Parameters
    ----------
    subjects, design, radius_mm
        As for `gain_map`.
    n_permutations, seed, n_jobs
        As for `group_accuracy_map`.

    Returns
    -------
    above_average, below_sum : images
        One-sided p values, corrected for the family-wise error by threshold-free cluster enhancement and sign flips.
        They are NaN where there is no gain, and `below_sum` is all NaN if the singles were shown elsewhere.

    Examples
    --------
    >>> above_average, below_sum = mp.gain_p_maps(subjects, design, radius_mm=6)  # doctest: +SKIP
    """
    pooled = _pooled(subjects, design, radius_mm)
    p = np.full((2, len(pooled.space)), np.nan)
    tests = tested_gains(design, pairs_shown(subjects[0], design), [own_timing(each, design) for each in subjects])
    for row, (gain, above) in zip(p, tests, strict=False):
        row[:] = pooled.test(gain, above, n_permutations, seed, n_jobs).p
    return pooled.space.to_image(p[0]), pooled.space.to_image(p[1])


def own_timing(patterns: Patterns, design: PairDesign) -> list[float | None]:
    """The pairs' duration and response time as multiples of the singles', or None where that is not known."""
    ratios = timing_ratios(patterns, rule_model(design, pairs_shown(patterns, design)))
    return [None if np.isnan(each) else each for each in mean_timing(ratios)]


def tested_gains(
    design: PairDesign, pairs: Sequence[str], timings: Sequence[Sequence[float | None]]
) -> list[tuple[float, bool]]:
    """For the test against an average, and then that against a sum: the gain, and whether to look above it.

    As in the verdict, a rule is excluded only if every reading of the subjects' `own_timing` excludes it.
    """
    factors = [1, *timing_readings(*mean_timing(np.array(timings, float))).values()]
    # A gain that is only a lower bound cannot be shown to fall short of a sum's.
    below_sum = (
        [] if design.singles_displaced else [((len(design.pairs[pairs[0]]) - GAIN_MARGIN) / max(factors), False)]
    )
    return [((1 + GAIN_MARGIN) / min(factors), True), *below_sum]


def _pooled(subjects: Sequence[Patterns], design: PairDesign, radius_mm: float) -> PooledSpheres:
    require_type(design, PairDesign)
    for patterns in subjects:
        require_type(patterns, Patterns)
        patterns.index([*design.constituents, *design.pairs])
    with one_blas_thread():
        own = [VoxelEquations(each, design).in_spheres(Spheres(each.space, radius_mm)) for each in subjects]
        return pool_spheres([each.space for each in subjects], own.__getitem__)


def pool_spheres(spaces: Sequence[Space], read: Callable[[int], np.ndarray]) -> PooledSpheres:
    """The map from each subject's space and `VoxelEquations.in_spheres`, which are read in turn as they are large."""
    if len(spaces) < 2:
        raise NotEstimable("A group map needs at least two subjects.")
    if not all(spaces[0].same_grid(space) for space in spaces):
        raise NotEstimable("The subjects' data are on different grids, so their voxels cannot be compared.")
    union = spaces[0].union(spaces[1:])

    def subjects() -> Iterable[tuple[np.ndarray, np.ndarray]]:
        for subject, space in enumerate(spaces):
            equations = read(subject)
            n_unknowns = int(np.sqrt(equations.shape[1]))
            yield union.inside(space), equations.reshape(len(space), n_unknowns, -1)

    n, total = np.zeros(len(union)), np.zeros(0)
    for inside, equations in subjects():
        total = total if total.size else np.zeros((len(union), *equations.shape[1:]))
        total[inside] += equations
        n += inside
    inverse = inverse_with_ridge(total[..., :-1])
    solution = (inverse @ total[..., -1:])[..., 0]

    # For each subject: what it adds to the gain's residual, to the check of the gain's strength, and to the signal.
    shares = np.full((3, len(spaces), len(union)), np.nan, np.float32)
    to_residual = np.column_stack([-solution, np.ones(len(union))])
    for subject, (inside, equations) in enumerate(subjects()):
        of_gain = np.einsum("ve,vec->vc", inverse[inside, 0], equations)
        shares[:, subject, inside] = (of_gain * to_residual[inside]).sum(axis=1), of_gain[:, 0], equations[:, 0, 0]
    shared = n >= max(2, len(spaces) / 2)
    shares, n, gain = shares[..., shared], n[shared], solution[shared, 0]
    sums, errors = np.nansum(shares, axis=1), np.nanstd(shares, axis=1, dtype=float, ddof=1) * np.sqrt(n)
    reported = (sums[1] > 0.99) & is_strong(sums[1:], errors[1:]).all(axis=0)
    # The inverse has divided by the pooled signal, whose sign is that of the noise where there is none.
    residuals, signals = shares[:2] * np.sign(inverse[shared, 0, 0])
    half_width = np.sqrt(squared_radius(1, n - 1)) * errors[0]
    known = np.where(reported, gain, np.nan)
    return PooledSpheres(union.subset(shared), known, half_width, residuals + gain * signals, signals)
