"""Many simulated studies from few simulated subjects, and how far the shares that they give can be trusted.

A subject costs several times as much as a study's verdict, so each batch of subjects serves many studies. No study
holds a subject twice, which leaves every share unbiased.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.combination.corrected.moments import Moments, measure_variants
from mvpa_pairs.combination.corrected.pseudo_values import FEWEST_FOR_GROUP
from mvpa_pairs.design import PairDesign
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.planning.cohort import Cohort, SimulatedSubject

_Z_95 = 1.96


class StudyBatch(NamedTuple):
    """One of a forecast's independent sets of subjects. They are the same subjects for any number of runs."""

    seed: int
    number: int
    size: int

    def subjects(self, cohort: Cohort, shown: np.ndarray, stream: int = 0) -> Iterator[SimulatedSubject]:
        for place in range(self.number * self.size, (self.number + 1) * self.size):
            yield SimulatedSubject(cohort, place, shown, np.random.default_rng([self.seed, 0, stream, place]))

    def studies(self, n_subjects: int, count: int) -> list[list[int]]:
        """The subjects of each study. Only a study that is larger than the batch has to repeat some."""
        rng = np.random.default_rng([self.seed, 1, self.number, n_subjects])
        return [rng.choice(self.size, n_subjects, replace=n_subjects > self.size).tolist() for _ in range(count)]


def moments_for(n_subjects: int, patterns: Patterns, design: PairDesign) -> Moments:
    """What a study of this many subjects, or of more, needs of each."""
    return moments_of_variants(n_subjects, patterns, [patterns], design)[0]


def moments_of_variants(
    n_subjects: int, patterns: Patterns, variants: Sequence[Patterns], design: PairDesign
) -> list[Moments]:
    """As `moments_for`, for one subject under several rules that leave its singles as they are."""
    return measure_variants(patterns, variants, design, jackknife=n_subjects < FEWEST_FOR_GROUP)


def share_interval(
    count: int, n_studies: int, n_subjects: int, n_simulated: int, luck: ArrayLike = 0
) -> tuple[float, float]:
    """The 95 % interval of `count` in `n_studies`, each of `n_subjects` among `n_simulated`.

    An outcome turns on a statistic that is near normal across studies. The luck of the simulated subjects shifts it by
    √(n_subjects / n_simulated) of its SD, so that error is added on the probit scale to the binomial one. So is
    the `luck` of a pilot, which is how far it could lower and raise the share on that scale.
    """
    from scipy.special import betaincinv, ndtr, ndtri

    share = (count + 0.5) / (n_studies + 1)
    centre, binomial = ndtri(share), ndtri(betaincinv(count + 0.5, n_studies - count + 0.5, [0.025, 0.975]))
    monte_carlo = np.hypot(binomial - centre, _Z_95 * np.sqrt(n_subjects / n_simulated))
    low, high = ndtr(centre + [-1, 1] * np.hypot(monte_carlo, luck))
    return float(low) * (count > 0), float(high) if count < n_studies else 1.0
