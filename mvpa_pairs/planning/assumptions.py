"""The record of what a forecast simulated, from which its paragraph and its settings file are written."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from mvpa_pairs.combination.rules import NAMED_RULES, WeightedRule
from mvpa_pairs.planning.cohort import Cohort
from mvpa_pairs.planning.questions import Questions, SoughtEffect


@dataclass(frozen=True)
class PilotFacts:
    roi: str | None = None
    task: str | None = None
    simulated: bool = False
    n_subjects: int = 0
    n_runs: int = 0


@dataclass(frozen=True)
class Assumptions:
    """`reliability` is that of one run, and `weights` are the max and min weights of a rule that has no name."""

    rules: tuple[str, ...]
    weights: tuple[float, float] | None
    effect: SoughtEffect | None
    subject_sd: dict[str, float]
    n_singles: int
    n_pairs: int
    n_voxels: int
    reliability: float
    pilot: PilotFacts | None
    seed: int
    out_of_reach: tuple[str, ...]

    @classmethod
    def of(cls, cohort: Cohort, questions: Questions, pilot: PilotFacts | None, seed: int) -> Self:
        planted, signal = questions.truth.planted, float(cohort.signal_to_noise.mean())
        has_weights = isinstance(planted.rule, WeightedRule) and planted.rule not in NAMED_RULES.values()
        return cls(
            questions.names,
            (planted.rule.max_weight, planted.rule.min_weight) if has_weights else None,
            questions.effect,
            dict(planted.subject_sd),
            len(cohort.design.single_names),
            len(cohort.design.pairs),
            cohort.n_voxels,
            signal / (1 + signal),
            pilot and replace(pilot, n_subjects=len(cohort.voxels), n_runs=len(cohort.shown)),
            int(seed),
            questions.out_of_reach,
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
