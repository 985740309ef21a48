"""Linear models of one score for each subject, with the subjects' groups and covariates as predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from mvpa_pairs.stats.inference import Outcome, varies

EVERYONE = "all"
LINEAR_MODEL = "linear model"


class Predictor(NamedTuple):
    """What a test is about: a numeric column's slope, or the difference between two levels of a column of text."""

    column: str
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Participants:
    """The subjects' groups and covariates.

    Parameters
    ----------
    table : DataFrame
        Indexed by subject. Every column other than `group` is a covariate, of numbers or of text.
    group : str, optional
        The column that names each subject's group.

    Examples
    --------
    >>> table = pd.DataFrame({"diagnosis": ["patient", "control"], "age": [31.0, 28.0]}, index=["01", "02"])
    >>> Participants(table, group="diagnosis").groups
    {'control': ['02'], 'patient': ['01']}
    """

    table: pd.DataFrame
    group: str | None = None

    @property
    def groups(self) -> dict[str, list[str]]:
        """The subjects of each group."""
        if self.group is None:
            return {}
        return {str(name): list(rows.index) for name, rows in self.table.groupby(self.group)}

    @property
    def covariates(self) -> list[str]:
        return [column for column in self.table if column != self.group]

    def is_numeric(self, column: str) -> bool:
        return pd.api.types.is_numeric_dtype(self.table[column])

    def cache_key(self) -> list:
        return [self.group, self.table.to_dict("split")]

    def predictors(self, column: str) -> list[Predictor]:
        """A slope, or every two levels, with the later one in the alphabet first: patient − control."""
        if self.is_numeric(column):
            return [Predictor(column)]
        return [Predictor(column, (b, a)) for a, b in combinations(sorted(set(self.table[column])), 2)]

    def model(self, subjects: Sequence[str]) -> "SubjectModel":
        return SubjectModel(self.table.loc[list(subjects)])


class SubjectModel:
    """An intercept and every column of `table`, so that each effect is adjusted for the others.

    Patients are often noisier than controls, and groups are often unequal in size. So standard errors allow for unequal
    variances (HC2), with the degrees of freedom of Bell and McCaffrey (2002). For two groups alone, t is Welch's,
    and with no columns it is that of one sample.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        columns: dict[tuple[str, str | None], np.ndarray] = {("", None): np.ones(len(table))}
        self._levels: dict[str, list[str]] = {}
        self._sd: dict[str, float] = {}
        for name in map(str, table):
            values = table[name].to_numpy()
            if not pd.api.types.is_numeric_dtype(table[name]):
                self._levels[name] = sorted(set(values))
                columns |= {(name, level): values == level for level in self._levels[name][1:]}
            elif len(set(values)) > 1:
                self._sd[name] = values.std()
                columns[name, None] = (values - values.mean()) / self._sd[name]
        self._columns = list(columns)
        self.matrix = np.column_stack(list(columns.values())).astype(float)

    @cached_property
    def is_identified(self) -> bool:
        """Whether no column follows from the others, and no subject alone decides an effect."""
        n_subjects, n_columns = self.matrix.shape
        full_rank = n_subjects > n_columns and np.linalg.matrix_rank(self.matrix, tol=1e-8) == n_columns
        return bool(full_rank and np.diag(self._residual_maker).min() > 1e-8)

    def tests(self, scores: np.ndarray, predictors: Sequence[Predictor]) -> list[Outcome | None]:
        """Each predictor's test on scores[subject], or None where these subjects do not allow it."""
        contrasts = [self.contrast(each) if self.is_identified else None for each in predictors]
        return [None if each is None else self.t_test(scores[:, None], np.ones(1), each) for each in contrasts]

    def contrast(self, predictor: Predictor) -> np.ndarray | None:
        """The weights of the model's columns that give a slope or a difference. None if these subjects have none."""
        name, levels = predictor
        if not levels:
            return self._indicator(name, None) / self._sd[name] if name in self._sd else None
        if not set(levels) <= set(self._levels[name]):
            return None
        return self._indicator(name, levels[0]) - self._indicator(name, levels[1])

    def adjusted_mean(self, name: str, level: str) -> np.ndarray | None:
        """The weights that give one level's mean, with the other columns at their means."""
        if level not in self._levels[name]:
            return None
        is_own = [column == name for column, _ in self._columns]
        return np.where(is_own, self._indicator(name, level), self.matrix.mean(axis=0))

    def t_test(self, scores: np.ndarray, within: np.ndarray, between: np.ndarray, null: float = 0.0) -> Outcome:
        """One contrast of the model's columns, on one weighted sum of scores[subject, cell]."""
        from scipy.special import stdtr, stdtrit

        values, of_subjects = scores @ within, between @ self._estimator
        estimate, residuals = float(of_subjects @ values), self._residual_maker @ values
        shares = of_subjects**2 / np.diag(self._residual_maker)
        error = np.sqrt(shares @ residuals**2)
        size = np.abs(scores).max() * np.abs(within).max() * np.abs(of_subjects).sum()
        if not varies(error, size):
            return Outcome(len(values), estimate if varies(abs(estimate), size) else 0.0)
        t, degrees = (estimate - null) / error, self._degrees_of_freedom(shares)
        margin = stdtrit(degrees, 0.975) * error
        effect = (estimate - null) / np.sqrt(residuals @ residuals / self._residual_degrees)
        if all(name in self._sd for (name, _), weight in zip(self._columns, between, strict=True) if weight):
            # The size of a slope is its partial correlation.
            plain_t = effect / np.linalg.norm(of_subjects)
            effect = plain_t / np.sqrt(plain_t**2 + self._residual_degrees)
        interval, p = (estimate - margin, estimate + margin), 2 * stdtr(degrees, -abs(t))
        return Outcome(len(values), estimate, *interval, t, degrees, np.nan, p, effect)

    def f_test(self, scores: np.ndarray, within: np.ndarray, between: np.ndarray) -> Outcome:
        """Whether any of several contrasts, the rows of `within` by the rows of `between`, differs from 0.

        F is that of an ANOVA, with the variances of `t_test`. Its degrees of freedom are corrected for cells and groups
        that differ in their variance (Box, 1954), which within one group is the correction of Greenhouse and Geisser.
        """
        from scipy.special import fdtrc

        values, of_subjects = scores @ np.linalg.qr(within.T)[0], np.linalg.qr((between @ self._estimator).T)[0]
        residuals = self._residual_maker @ values
        if not varies(residuals.std(), np.abs(scores).max()):
            return Outcome(len(values))
        scaled = of_subjects / np.sqrt(np.diag(self._residual_maker))[:, None]
        shares = np.square(scaled).sum(axis=1)
        parts = np.einsum("sb,sw->sbw", scaled, residuals).reshape(len(values), -1)
        effect = np.square(of_subjects.T @ values).sum()
        f, df1 = effect / np.square(parts).sum(), _n_directions(parts)
        df2 = self._degrees_of_freedom(shares) * _n_directions(np.sqrt(shares)[:, None] * residuals)
        size = effect / (effect + np.square(residuals).sum())
        return Outcome(len(values), statistic=f, df1=df1, df2=df2, p=fdtrc(df1, df2, f), effect_size=size)

    @property
    def _residual_degrees(self) -> int:
        return len(self.matrix) - len(self._columns)

    @cached_property
    def _estimator(self) -> np.ndarray:
        return np.linalg.pinv(self.matrix)

    @cached_property
    def _residual_maker(self) -> np.ndarray:
        return np.eye(len(self.matrix)) - self.matrix @ self._estimator

    def _indicator(self, name: str, level: str | None) -> np.ndarray:
        return np.array([column == (name, level) for column in self._columns], float)

    def _degrees_of_freedom(self, shares: np.ndarray) -> float:
        """Satterthwaite's under equal variances, for the sum of the subjects' squared residuals with these weights."""
        residuals = self._residual_maker
        return round(float((shares @ np.diag(residuals)) ** 2 / (shares @ residuals**2 @ shares)), 9)


def _n_directions(parts: np.ndarray) -> float:
    """How many directions of equal variance the rows' scatter is worth."""
    scatter = parts.T @ parts
    return float(np.trace(scatter) ** 2 / np.square(scatter).sum())
