"""[participants] and [planned]: how the subjects differ, and which tests were decided on beforehand."""

import math
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from mvpa_pairs.io.tabular.cells import column_key
from mvpa_pairs.stats.planned import FACTORS, sum_of_weights
from mvpa_pairs.study.config.section import Names, Section

_MOST_CELLS = 1000


def _names_or_weights(value: Any) -> list[str] | dict[str, float]:
    if isinstance(value, dict):
        if not all(type(weight) in (int, float) and math.isfinite(weight) for weight in value.values()):
            raise ValueError('Give each name a number, and quote a name with a point, as in { "0.5" = -1, "2" = 1 }.')
        if not any(value.values()):
            raise ValueError("At least one weight must differ from 0.")
        return value
    names = value if isinstance(value, list) else [value]
    if not all(type(name) in (str, int) for name in names):
        raise ValueError("Give a name in quotes, a list of names, or a table of weights such as { a = 1, b = -1 }.")
    if len(set(map(str, names))) < len(names):
        raise ValueError("A name is given twice.")
    return list(map(str, names))


NamesOrWeights = Annotated[list[str] | dict[str, float], BeforeValidator(_names_or_weights)]


class ParticipantsSection(Section):
    group: str | None = Field(default=None, min_length=1)
    covariates: Names = Field(default_factory=list)
    categorical: Names = Field(default_factory=list)
    continuous: Names = Field(default_factory=list)

    @model_validator(mode="after")
    def _each_column_once(self) -> Self:
        columns = [*filter(None, [self.group]), *self.covariates]
        if not columns:
            raise ValueError('Name a column of participants.tsv, as in group = "diagnosis" or covariates = ["age"].')
        if len(set(map(column_key, columns))) < len(columns):
            raise ValueError("A column is named twice.")
        for name in [*self.categorical, *self.continuous]:
            if name not in self.covariates:
                raise ValueError(f"categorical and continuous describe covariates. Add {name!r} to covariates too.")
            if name in self.categorical and name in self.continuous:
                raise ValueError(f"{name!r} is both categorical and continuous.")
        return self


class PlannedSection(Section):
    term: NamesOrWeights
    roi: NamesOrWeights = Field(default_factory=list)
    task: NamesOrWeights = Field(default_factory=list)
    session: NamesOrWeights = Field(default_factory=list)
    pair_type: NamesOrWeights = Field(default_factory=list)
    group: NamesOrWeights = Field(default_factory=list)
    covariate: str | None = None
    against: float | None = None

    @property
    def total_weight(self) -> float:
        """The sum of the weights of all cells. It is 0 for a difference of any kind, and for a covariate's effect."""
        return 0.0 if self.covariate else math.prod(sum_of_weights(getattr(self, key)) for key in FACTORS)

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if not self.term:
            raise ValueError('Name what is tested, as in term = "gain".')
        if math.prod(len(getattr(self, key)) or 1 for key in FACTORS) > _MOST_CELLS:
            raise ValueError(f"A test may have {_MOST_CELLS:,} cells at most. Name fewer levels.")
        if self.covariate is not None and len(self.group) > 1:
            raise ValueError("Test a covariate or a difference between groups. Each is adjusted for the other.")
        if self.against is not None and not self.total_weight:
            raise ValueError("A difference, and the effect of a covariate, are tested against 0. Remove against.")
        if self.against is None and self.total_weight and not math.isclose(self.total_weight, 1):
            raise ValueError(
                f"The weights sum to {self.total_weight:.6g}. Those of a trend or a difference must sum to 0, as -1, 0 "
                "and 1 do, and those of a mean to 1. For any other sum, give the value to test it against."
            )
        return self
