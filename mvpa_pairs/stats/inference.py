"""Within-subject tests on scores[subject, cell]: t tests, repeated-measures ANOVA, and Holm's correction."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

CHANCE = 0.5

ONE_SAMPLE = "one-sample t"
PAIRED = "paired t"
ANOVA = "repeated-measures ANOVA"

# Scores that differ between subjects by less than this share of their size differ only by rounding.
_ROUNDING = 1e-10


class Outcome(NamedTuple):
    n: int
    estimate: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    statistic: float = np.nan
    df1: float = np.nan
    df2: float = np.nan
    p: float = np.nan
    effect_size: float = np.nan


class GroupEffect(NamedTuple):
    """A weighted sum of a subject's cells, tested against `null`. With no `weights`, whether the cells differ."""

    name: str
    test: str
    cells: Sequence[Any]
    weights: Sequence[float] | None
    null: float = 0.0
    measure: str = ""
    """The score that is tested, if it is one."""
    sides: tuple[str, ...] = ()
    """What the score is compared between, such as "pair_type", and then the first and the second of those."""

    def outcome(self, scores: np.ndarray) -> Outcome:
        """The test on scores[subject, cell], for two or more subjects. With no variance between them, p is NaN."""
        if self.weights is None:
            return _one_way_anova(scores)
        outcome = _t_test(scores @ np.asarray(self.weights), self.null, np.abs(scores).max())
        return _as_f_test(outcome) if self.test == ANOVA else outcome


def against(cell: str, null: float, null_name: str | None = None) -> GroupEffect:
    return GroupEffect(f"{cell} against {null_name or format(null, 'g')}", ONE_SAMPLE, [cell], [1.0], null, cell)


def difference(first: Hashable, second: Hashable, name: str | None = None) -> GroupEffect:
    sides = ("score", first, second) if isinstance(first, str) and isinstance(second, str) else ()
    return GroupEffect(name or f"{first} − {second}", PAIRED, [first, second], [1.0, -1.0], sides=sides)


def two_level_anova(factors: Mapping[str, Sequence[Hashable]]) -> dict[tuple[str, ...], GroupEffect]:
    """Every main effect and interaction, by its factors. The cells are tuples of one level of each factor.

    An estimate is the first level minus the second, or a difference of such differences, averaged over the rest.
    """
    cells = list(product(*factors.values()))
    signs = [dict(zip(factors, cell, strict=True)) for cell in product((1, -1), repeat=len(factors))]
    return {
        named: GroupEffect(
            " × ".join(named),
            ANOVA,
            cells,
            [prod(sign[factor] for factor in named) / 2 ** (len(factors) - order) for sign in signs],
        )
        for order in range(1, len(factors) + 1)
        for named in combinations(factors, order)
    }


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment of one family. A NaN is no test, and does not count."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def varies(spread: float, size: float) -> bool:
    """Whether a spread is more than the rounding of scores of this size."""
    return spread > _ROUNDING * size


def _t_test(values: np.ndarray, null: float, size: float) -> Outcome:
    """Two-sided, with the mean's 95 % interval and Cohen's d."""
    from scipy.special import stdtr, stdtrit

    n, mean, sd = len(values), values.mean(), values.std(ddof=1)
    if not varies(sd, size):
        return Outcome(n, mean if abs(mean) > _ROUNDING * size else 0.0)
    d = (mean - null) / sd
    t = d * np.sqrt(n)
    margin = stdtrit(n - 1, 0.975) * sd / np.sqrt(n)
    return Outcome(n, mean, mean - margin, mean + margin, t, n - 1, p=2 * stdtr(n - 1, -abs(t)), effect_size=d)


def _as_f_test(t_test: Outcome) -> Outcome:
    """An ANOVA's effect with one degree of freedom is the squared t of its contrast."""
    if np.isnan(t_test.p):
        return t_test
    f = t_test.statistic**2
    return t_test._replace(statistic=f, df1=1, df2=t_test.df1, effect_size=f / (f + t_test.df1))


def _one_way_anova(scores: np.ndarray) -> Outcome:
    from scipy.special import fdtrc

    n, n_cells = scores.shape
    within = scores - scores.mean(axis=1, keepdims=True)
    residuals = within - within.mean(axis=0)
    if not varies(residuals.std(), np.abs(scores).max()):
        return Outcome(n)
    effect, error = n * np.square(within.mean(axis=0)).sum(), np.square(residuals).sum()
    df1, df2 = n_cells - 1, (n_cells - 1) * (n - 1)
    f = (effect / df1) / (error / df2)
    return Outcome(n, statistic=f, df1=df1, df2=df2, p=fdtrc(df1, df2, f), effect_size=effect / (effect + error))
