"""Decoding the actual pairs after training on pairs that a rule builds from their singles."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import combinations

import pandas as pd

from mvpa_pairs.combination.published.held_out import held_out_weights
from mvpa_pairs.combination.published.synthetic import ACTUAL, WEIGHTED, synthetic_columns
from mvpa_pairs.decoding.noise_normalisation import Residuals
from mvpa_pairs.design import PairDesign
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.stats.comparisons import SIDES, Question, between_tasks
from mvpa_pairs.stats.inference import CHANCE, GroupEffect, against, difference, two_level_anova
from mvpa_pairs.stats.scores import (
    matched_type_accuracy,
    mean_by,
)
from mvpa_pairs.study.analyses.contract import Analysis, RowsOf
from mvpa_pairs.study.analyses.decoding import DecodingSection, decoding_residuals, study_splits
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.study.analyses.searchlight import BEST_CENTRES, SearchlightSection
from mvpa_pairs.tables import IN_ROI, ResultTable

SYNTHETIC = ResultTable("synthetic", (*IN_ROI, "training", "a", "b", "pair_type"), ("accuracy",))

_RULE_ORDER = [WEIGHTED, "average", "max", "min"]
_RIVAL_TRAININGS = [(WEIGHTED, "average"), ("max", "min")]

SYNTHETIC_CHANCE = "Synthetic training against chance"
SYNTHETIC_ACTUAL = "Actual against synthetic training"
SYNTHETIC_RULES = "Synthetic training between rules"
TYPE_ACCURACY = "Accuracy between types of pair"
TRAINING_TYPE = "Training × type of pair"
THREE_WAY = "Task × training × type of pair"


def _in_roi(roi: Roi) -> None:
    if roi.design.pairs:
        decoding, centres = roi.config.own(DecodingSection), roi.kept.get(BEST_CENTRES)
        clusters = None if centres is None else (centres, roi.config.own(SearchlightSection).radius_mm)
        residuals = decoding_residuals(roi)
        roi.run("synthetic", _decode, roi.patterns, roi.design, decoding.scheme, residuals, clusters)


def _decode(
    step: RoiStep,
    patterns: Patterns,
    design: PairDesign,
    decoding: DecodingSection,
    residuals: Residuals | None,
    clusters: tuple[list[int], float] | None,
) -> None:
    """`clusters` has the centres and the radius of the searchlight's best clusters."""
    with step.unless_too_few("synthetic patterns"):
        splits, weights = study_splits(patterns.shown, decoding.splits, decoding.seed), None
        if clusters is not None:
            centres, radius_mm = clusters
            with step.unless_too_few("weighted synthetic patterns"):
                weights = held_out_weights(patterns, design, splits, step.spheres(radius_mm), centres)
        normalise = None if residuals is None else step.normaliser(residuals)
        decoded = synthetic_columns(
            patterns, design, splits, None, normalise, step.n_jobs, weights, decoding.classifier
        )
        step.add(SYNTHETIC, decoded)


def _questions(rows_of: RowsOf, design: PairDesign) -> Iterator[Question]:
    synthetic = rows_of(SYNTHETIC).dropna(subset="accuracy")
    yield from _about_training(synthetic)
    yield from _about_training_by_type(synthetic, design)


def _about_training(synthetic: pd.DataFrame) -> Iterator[Question]:
    scores = mean_by(synthetic, "training", "accuracy")
    rules = _RULE_ORDER + sorted(set(scores.columns) - {ACTUAL, *_RULE_ORDER})
    yield Question(SYNTHETIC_CHANCE, scores, [against(name, CHANCE, "chance") for name in [ACTUAL, *rules]])
    yield Question(SYNTHETIC_ACTUAL, scores, [difference(ACTUAL, rule) for rule in rules])
    yield Question(SYNTHETIC_RULES, scores, [difference(*two) for two in combinations(rules, 2)])


def _about_training_by_type(synthetic: pd.DataFrame, design: PairDesign) -> Iterator[Question]:
    """Types and tasks are taken two at a time, so every effect has a direction and none assumes sphericity."""
    for types in combinations(design.pairs_by_type, 2):
        score = partial(matched_type_accuracy, design=design, types=types)
        scores, by_task = score(synthetic), between_tasks(synthetic, ["training", "a", "b"], score)
        actual = difference((ACTUAL, types[0]), (ACTUAL, types[1]), f"actual training: {' − '.join(types)}")
        yield Question(TYPE_ACCURACY, scores, [actual])
        for trainings in _RIVAL_TRAININGS:
            factors = {"training": trainings, "type": types}
            title = f"{' vs '.join(trainings)}, {' vs '.join(types)}"
            yield Question(TRAINING_TYPE, scores, _titled(title, two_level_anova(factors)))
            three_way = two_level_anova({"task": SIDES, **factors})
            yield Question(THREE_WAY, by_task, _titled(title, three_way))


def _titled(title: str, anova: Mapping[tuple[str, ...], GroupEffect]) -> list[GroupEffect]:
    return [effect._replace(name=f"{effect.name} ({title})") for effect in anova.values()]


ANALYSIS = Analysis(subject_tables=(SYNTHETIC,), in_roi=_in_roi, questions=_questions)
