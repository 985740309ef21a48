"""Simulated subjects with a given signal, whose noise in one run stays the same as runs are added."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mvpa_pairs.compute import kernel
from mvpa_pairs.design import PairDesign
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.simulate.planted import SubjectRule
from mvpa_pairs.space.tables import TableSpace

MOST_VOXELS = 3_000
FEW_VOXELS = 250
MOST_FACTORS = 48


@kernel(_nrt=False)
def _carry_over(rows: np.ndarray, share: float) -> None:
    """Add to each value a share of the one before it. scipy's `lfilter` would take half a second to import."""
    for row in range(len(rows)):
        for place in range(1, rows.shape[1]):
            rows[row, place] += share * rows[row, place - 1]


@dataclass(frozen=True)
class Voxels:
    """One subject's ROI. Responses are in units of a typical voxel's noise, for one single in one run.

    Attributes
    ----------
    factors : ndarray [factor, voxel]
        The noise that voxels share.
    own_sd : ndarray [voxel]
        The rest of the noise.
    smoothness : float
        The correlation of that rest between each voxel and the next.
    run_scales : ndarray [run]
        How much noisier than usual each run was.
    pair_scale, baseline_scale : float
        The noise of a pair, and that which all conditions of a run share, as multiples of a single's.
    level : ndarray [voxel]
        The mean response to the singles.
    tuning_sd : ndarray [voxel]
        How strongly each voxel is tuned. Relative to the noise, its mean square is about 1.
    side : ndarray [voxel]
        −1 in the left hemisphere, +1 in the right, and 0 where that is not known.
    preference : float
        With one pair, the multiple of `level` by which the first single exceeds the second.
    along_signal : ndarray [a condition's own | the run's baseline, direction], optional
        The noise's variance along `level` and, with one pair, along the singles' difference.
    """

    factors: np.ndarray
    own_sd: np.ndarray
    smoothness: float
    run_scales: np.ndarray
    pair_scale: float
    baseline_scale: float
    level: np.ndarray
    tuning_sd: np.ndarray
    side: np.ndarray
    preference: float = 0
    along_signal: np.ndarray | None = None

    @cached_property
    def noise_variance(self) -> np.ndarray:
        return np.sum(self.factors**2, axis=0) + self.own_sd**2

    def few(self) -> "Voxels":
        """A random sample of at most `FEW_VOXELS`."""
        kept = np.sort(np.random.default_rng(0).permutation(len(self.level))[:FEW_VOXELS])
        by_voxel = ("factors", "own_sd", "level", "tuning_sd", "side")
        return replace(self, **{name: getattr(self, name)[..., kept] for name in by_voxel})

    def like_noise(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """[count, voxel]: patterns with the covariance of the noise. A longer draw begins like a shorter one."""
        n_factors, n_voxels = self.factors.shape
        normal = rng.standard_normal((count, n_factors + n_voxels), np.float32)
        fresh = np.sqrt(1 - self.smoothness**2)
        normal[:, n_factors] /= fresh
        own = normal[:, n_factors:] * np.float32(fresh)
        _carry_over(own, np.float32(self.smoothness))
        return normal[:, :n_factors] @ self.factors + own * self.own_sd

    def noise(
        self, n_runs: int, are_pairs: np.ndarray, rng: np.random.Generator, singles: np.ndarray | None = None
    ) -> np.ndarray:
        """[run, condition, voxel]. Along the true `singles[single, voxel]`, it has the variance `along_signal`."""
        of_runs = np.resize(rng.permutation(self.run_scales), n_runs)[:, None, None].astype(np.float32)
        of_pairs, apart = np.where(are_pairs, self.pair_scale, 1), np.random.default_rng(rng.integers(2**63))
        noise = self.like_noise(n_runs * (len(are_pairs) + 1), rng).reshape(n_runs, len(are_pairs) + 1, -1)
        noise *= np.append(of_pairs, self.baseline_scale)[:, None].astype(np.float32)
        if singles is not None and self.along_signal is not None:
            axes = np.linalg.qr(np.transpose([self.level, singles[0] - singles[1]])).Q[:, : self.along_signal.shape[1]]
            own, baseline = np.sqrt(self.along_signal[:, : axes.shape[1]])
            wanted = apart.standard_normal((*noise.shape[:2], len(own))) * [*np.outer(of_pairs, own), baseline]
            noise += ((wanted - noise @ axes) @ axes.T).astype(np.float32)
        return of_runs * (noise[:, :-1] + noise[:, -1:])


@dataclass(frozen=True)
class Cohort:
    """The kind of subjects that a study draws, and the runs that they get.

    Attributes
    ----------
    design : PairDesign
        The singles and the pairs.
    voxels : list of Voxels
        Simulated subjects take these in turn.
    signal_to_noise : ndarray
        For each of `voxels`, the true variance across singles over the noise of one run.
    between_singles : ndarray [subject, single, single]
        The covariance of the singles' patterns about their mean, in the order of `design.single_names`. Its trace is
        one less than their number.
    share_like_noise : float
        The share of the signal that lies across the voxels as the noise does, so that whitening cannot bring it out.
    shown : ndarray
        bool[run, condition], in the order of `design.conditions`.
    luck : ndarray [low | high, tuning | level], optional
        The 95 % interval of the true power of each, as a multiple of what a pilot's few subjects showed.
    """

    design: PairDesign
    voxels: list[Voxels]
    signal_to_noise: np.ndarray
    between_singles: np.ndarray
    share_like_noise: float
    shown: np.ndarray
    luck: np.ndarray | None = None

    @property
    def at_ends_of_luck(self) -> list["Cohort"]:
        return [
            replace(
                self,
                signal_to_noise=tuning * self.signal_to_noise,
                voxels=[replace(each, level=np.sqrt(level) * each.level) for each in self.voxels],
            )
            for tuning, level in (() if self.luck is None else self.luck)
        ]

    def with_few_voxels(self) -> "Cohort":
        return replace(self, voxels=[each.few() for each in self.voxels])

    @property
    def n_voxels(self) -> int:
        return round(np.median([len(each.level) for each in self.voxels]))

    def runs(self, n_runs: int) -> np.ndarray:
        """bool[run, condition] for any number of runs, with each kind of run in its usual proportion."""
        _, kinds, counts = np.unique(self.shown, axis=0, return_inverse=True, return_counts=True)
        earlier = np.tril(kinds[:, None] == kinds, -1).sum(axis=1)
        order = np.argsort((earlier + 0.5) / counts[kinds], kind="stable")
        return self.shown[np.resize(order, n_runs)]

    @cached_property
    def mixing(self) -> np.ndarray:
        """[subject, single, single]: what gives independent patterns the covariance `between_singles`."""
        variances, axes = np.linalg.eigh(self.between_singles)
        return axes * np.sqrt(variances.clip(0))[:, None]


class SimulatedSubject:
    """One simulated subject of a cohort. The same tuning and the same noise can be given any rule."""

    def __init__(self, cohort: Cohort, number: int, shown: np.ndarray, rng: np.random.Generator) -> None:
        self._cohort, design, place = cohort, cohort.design, number % len(cohort.voxels)
        self._voxels, self._mixing = cohort.voxels[place], cohort.mixing[place] * np.sqrt(cohort.signal_to_noise[place])
        self._rule_seed = int(rng.integers(2**63))
        self._singles = self._draw_singles(rng)
        are_pairs = np.array([name in design.pairs for name in design.conditions])
        self._noise = self._voxels.noise(len(shown), are_pairs, rng, self._singles)
        self._noise[~shown] = np.nan

    def patterns(self, rule: SubjectRule, noise: float = 1) -> Patterns:
        """The subject's runs under their own variant of this rule, with this multiple of their noise."""
        design, planted, side = self._cohort.design, rule.planted, self._voxels.side
        rule, rng = rule.drawn(self._rule_seed), np.random.default_rng([self._rule_seed, 1])
        in_pairs = self._singles
        if (kept := planted.position_tolerance) < 1:
            in_pairs = kept * in_pairs + (1 - kept) * self._draw_singles(rng)
        part = dict(zip(design.single_names, in_pairs, strict=True))
        pairs = np.array(
            [rule.response(pair, [part[name] for name in names], side) for pair, names in design.pairs.items()]
        )
        if planted.explained < 1 and len(pairs) > 1:
            own = self._tuning(len(pairs), rng)
            pairs += own * np.sqrt((1 / planted.explained - 1) * pairs.var(axis=0).sum() / own.var(axis=0).sum())
        response = dict(zip([*design.single_names, *design.pairs], [*self._singles, *pairs], strict=True))
        truth = np.array([response[name] for name in design.conditions], np.float32)
        return Patterns(
            truth + (self._noise if noise == 1 else noise * self._noise), design.conditions, Hemispheres(side)
        )

    def _draw_singles(self, rng: np.random.Generator) -> np.ndarray:
        singles = self._voxels.level + self._mixing @ self._tuning(len(self._mixing), rng)
        singles[:2] += np.outer([0.5, -0.5], self._voxels.preference * self._voxels.level)
        return singles

    def _tuning(self, count: int, rng: np.random.Generator) -> np.ndarray:
        voxels, share = self._voxels, self._cohort.share_like_noise
        fine = rng.standard_normal((count, len(voxels.level)))
        coarse = voxels.like_noise(count, rng) / np.sqrt(voxels.noise_variance)
        return (np.sqrt(1 - share) * fine + np.sqrt(share) * coarse) * voxels.tuning_sd


class Hemispheres(TableSpace):
    """Voxels of which only the hemisphere is known."""

    def __init__(self, side: np.ndarray) -> None:
        super().__init__(len(side))
        self._side = side

    @property
    def hemispheres(self) -> np.ndarray:
        return self._side
