"""Decoding every two conditions in each ROI, with generalisation, permutation tests and prevalence."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator, model_validator

from mvpa_pairs.decoding.arguments import cached_by_value, checked_contrasts
from mvpa_pairs.decoding.classifiers import ClassifierName
from mvpa_pairs.decoding.noise_normalisation import Residuals
from mvpa_pairs.decoding.permutations import permute
from mvpa_pairs.decoding.roi import cross_decode, generalize
from mvpa_pairs.decoding.splits import LEAVE_ONE_RUN_OUT, averages_test_runs, leave_one_run_out, splits_for
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.limits import MAX_PERMUTATIONS, MAX_SPLITS, refuse_over
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.stats.comparisons import Question, between_rois, between_tasks, interaction, side_differences
from mvpa_pairs.stats.inference import CHANCE, against, difference, holm
from mvpa_pairs.stats.minimum_statistic import Prevalence, prevalence
from mvpa_pairs.stats.scores import (
    ALL_CONTRASTS,
    KIND_LABELS,
    PAIR_CONTRASTS,
    accuracy_by_kind,
    contrasts_by_kind,
)
from mvpa_pairs.study.analyses.contract import Analysis, Measure, RowsOf
from mvpa_pairs.study.analyses.group_steps import Group, GroupStep
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.study.config.section import Section
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.tables import IN_ROI, IN_TASK, RUN_CONDITIONS, ResultTable

DECODING = ResultTable("decoding", (*IN_ROI, "a", "b", "kind"), ("accuracy",))
GENERALIZATION = ResultTable(
    "generalization", (*IN_ROI, "train_a", "train_b", "test_a", "test_b", "kind"), ("accuracy",)
)
PERMUTATIONS = ResultTable("permutations", (*IN_ROI, "a", "b"), ("accuracy", "p", "p_corrected"))
MEAN_PERMUTATIONS = ResultTable("mean_permutations", (*IN_ROI, "kind"), ("accuracy", "p"))
PREVALENCE = ResultTable(
    "prevalence",
    ("task", "roi", "kind"),
    ("prevalence_low", "n", "n_significant", "p_weakest", "p_global", "p_majority", "p_majority_corrected"),
)

AVERAGED = "Test patterns were averaged over runs"

_POSITION_AND_IDENTITY = [("position", "identity"), ("position_across_identity", "identity_across_position")]
_PAIR_KINDS = ["disjoint", "shared_other_position", "shared_same_position", "swapped"]
_TERMS = {ALL_CONTRASTS: "accuracy", PAIR_CONTRASTS: "accuracy:pairs"}
_TERMS |= {label: f"accuracy:{kind}" for kind, label in KIND_LABELS.items()}

ABOVE_CHANCE = "Accuracy against chance"
IDENTITY_POSITION = "Position against identity"
PAIR_KINDS = "Kinds of pair contrast"
ROI_ACCURACY = "Accuracy between ROIs"
TASK_ACCURACY = "Accuracy between tasks"


class DecodingSection(Section):
    classifier: ClassifierName = "svm"
    splits: int | str = 100
    seed: int = Field(default=0, ge=0, lt=2**32)
    permutations: int = Field(default=0, ge=0)
    noise_normalisation: bool = False

    @classmethod
    def completed(cls, given: Self | None, config: StudyConfig) -> Self:
        return given or cls()

    @property
    def needs_residuals(self) -> bool:
        return self.noise_normalisation

    @property
    def scheme(self) -> Self:
        """Only the classifier and the splits, for steps that a change in the other settings need not repeat."""
        return self.model_copy(update={"permutations": 0, "noise_normalisation": False})

    @field_validator("splits", mode="before")
    @classmethod
    def _check_splits(cls, splits: Any) -> Any:
        if splits != LEAVE_ONE_RUN_OUT:
            if type(splits) is not int or splits < 1:
                fix = f'Give a number of random halves, such as 100, or "{LEAVE_ONE_RUN_OUT}".'
                raise InputError(f"It cannot be {splits!r:.80}.", fix=fix)
            refuse_over(MAX_SPLITS, splits, "splits")
        return splits

    @model_validator(mode="after")
    def _refuse_over_limits(self) -> Self:
        refuse_over(MAX_PERMUTATIONS, self.permutations, "permutations")
        return self


@cached_by_value
def study_splits(shown: np.ndarray, splits: int | str, seed: int) -> np.ndarray:
    """The splits that every classifier of a study uses, for runs that showed bool[run, condition]."""
    if len(shown) < 2:
        raise NotEstimable("Decoding needs at least two runs, and the input has no separate runs.")
    return leave_one_run_out(shown) if isinstance(splits, str) else splits_for(shown, splits, seed)


def runs_shown(results: Results) -> Iterator[np.ndarray]:
    """bool[run, condition] for each subject and task that has several runs."""
    for _, rows in results[RUN_CONDITIONS].groupby(list(IN_TASK)):
        runs, conditions = (pd.factorize(rows[key])[0] for key in ("run", "condition"))
        shown = np.zeros((runs.max() + 1, conditions.max() + 1), dtype=bool)
        shown[runs, conditions] = True
        if len(shown) > 1:
            yield shown


def tested_on_averages(results: Results) -> bool:
    """Whether any of the study's accuracies comes from a test pattern that was a mean over several runs."""
    splits, seed = (results.settings["decoding"][key] for key in ("splits", "seed"))
    return any(averages_test_runs(study_splits(shown, splits, seed), shown) for shown in runs_shown(results))


def decoding_residuals(roi: Roi) -> Residuals | None:
    """The residuals that whiten the ROI's patterns for a classifier. Other analyses may have asked for them alone."""
    return roi.residuals if roi.config.own(DecodingSection).noise_normalisation else None


def _in_roi(roi: Roi) -> None:
    roi.run("decoding", _decode, roi.patterns, roi.design, roi.config.own(DecodingSection), decoding_residuals(roi))


def _decode(
    step: RoiStep, patterns: Patterns, design: PairDesign, settings: DecodingSection, residuals: Residuals | None
) -> None:
    with step.unless_too_few("decoding"):
        splits = study_splits(patterns.shown, settings.splits, settings.seed)
        if residuals is not None:
            patterns = step.normaliser(residuals)(patterns)
        contrasts = checked_contrasts(patterns, None)
        accuracy = cross_decode(patterns, patterns, contrasts, None, splits, step.n_jobs, settings.classifier)
        firsts, seconds = zip(*contrasts, strict=True)
        decoded = {"a": firsts, "b": seconds, "kind": list(map(design.kind, firsts, seconds)), "accuracy": accuracy}
        step.add(DECODING, decoded)
        if design.generalizations():
            step.add(GENERALIZATION, generalize(patterns, design, splits, step.n_jobs, settings.classifier))
        if settings.permutations:
            kinds = contrasts_by_kind(pd.DataFrame(decoded), design)
            tests, of_means = permute(
                patterns, None, splits, settings.permutations, settings.seed, step.n_jobs, settings.classifier, kinds
            )
            step.add(PERMUTATIONS, tests)
            step.add(MEAN_PERMUTATIONS, of_means.reset_index(names="kind"))


def _in_group(group: Group) -> None:
    if len(tests := group.tables[MEAN_PERMUTATIONS.name]) and len(group.subjects) > 1:
        group.run("prevalence", {}, _infer_prevalence, tests)


def _infer_prevalence(step: GroupStep, tests: pd.DataFrame) -> None:
    by_kind = tests.groupby(list(PREVALENCE.keys), sort=False).p
    rows = [(*where, *prevalence(p.to_numpy(dtype=float))) for where, p in by_kind if len(p) > 1]
    table = pd.DataFrame(rows, columns=[*PREVALENCE.keys, *Prevalence._fields])
    corrected = table.groupby("task").p_majority.transform(lambda p: holm(p.to_numpy(dtype=float)))
    step.add(PREVALENCE, table.assign(p_majority_corrected=corrected))


def _contrasts(rows_of: RowsOf) -> pd.DataFrame:
    return pd.concat([rows_of(DECODING), rows_of(GENERALIZATION)], ignore_index=True).dropna(subset="accuracy")


def _terms(config: StudyConfig) -> dict[str, float]:
    design = config.design
    kinds = {design.kind(*contrast) for contrast in design.contrasts()} | {
        each.kind for each in design.generalizations()
    }
    labels = [ALL_CONTRASTS, *[PAIR_CONTRASTS] * (len(design.pairs) > 1)]
    labels += [label for kind, label in KIND_LABELS.items() if kind in kinds]
    return {_TERMS[label]: CHANCE for label in labels}


def _scores(rows_of: RowsOf, design: PairDesign) -> pd.DataFrame:
    by_kind = accuracy_by_kind(_contrasts(rows_of), design).rename(columns=_TERMS)
    return by_kind.melt(var_name="term", ignore_index=False).reset_index()


def _questions(rows_of: RowsOf, design: PairDesign) -> Iterator[Question]:
    contrasts = _contrasts(rows_of)
    scores = accuracy_by_kind(contrasts, design)
    kinds = list(scores.columns)
    yield Question(ABOVE_CHANCE, scores, [against(kind, CHANCE, "chance") for kind in kinds])
    for family, compared in (
        (IDENTITY_POSITION, _POSITION_AND_IDENTITY),
        (PAIR_KINDS, list(combinations(_PAIR_KINDS, 2))),
    ):
        yield Question(family, scores, [difference(KIND_LABELS[a], KIND_LABELS[b]) for a, b in compared])

    # A preference for position in one ROI and none in another is not yet a difference between the two.
    preferences = [interaction(KIND_LABELS[a], KIND_LABELS[b]) for a, b in _POSITION_AND_IDENTITY]
    yield Question(ROI_ACCURACY, between_rois(scores), side_differences(kinds) + preferences)
    items = ["a", "b", "train_a", "train_b", "test_a", "test_b"]
    by_task = between_tasks(contrasts, items, partial(accuracy_by_kind, design=design))
    yield Question(TASK_ACCURACY, by_task, side_differences(kinds))


ANALYSIS = Analysis(
    settings={"decoding": DecodingSection},
    subject_tables=(DECODING, GENERALIZATION, PERMUTATIONS, MEAN_PERMUTATIONS),
    group_tables=(PREVALENCE,),
    in_roi=_in_roi,
    in_group=_in_group,
    questions=_questions,
    measure=Measure("Accuracy", _terms, _scores),
)
