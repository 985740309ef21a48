"""The two controls that need no voxels: ratings of the pairs, and where the eyes were."""

from collections.abc import Iterator
from itertools import combinations, product

import pandas as pd

from mvpa_pairs.design import PairDesign
from mvpa_pairs.stats.comparisons import Question
from mvpa_pairs.stats.controls import FIXATION, gaze_by_stimulus, mean_ratings
from mvpa_pairs.stats.inference import ANOVA, GroupEffect, difference
from mvpa_pairs.stats.scores import (
    factor_cells,
    mean_by,
    mean_of_groups,
)
from mvpa_pairs.study.analyses.contract import Analysis, RowsOf
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import TaskPlan
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.tables import IN_TASK, ResultTable

RATINGS = ResultTable("ratings", (*IN_TASK, "condition"), ("rating",))
GAZE = ResultTable("gaze", (*IN_TASK, "stimulus"), ("mean_y", "sd_y"))

RATINGS_BY_TYPE = "Ratings by type of pair"
GAZE_SHIFT = "Gaze against fixation"


def _in_task(output: Output, task: TaskPlan, config: StudyConfig) -> None:
    if rated := [events for events in task.events if "rating" in events]:
        output.add(RATINGS, mean_ratings(rated))
    if tracked := [run for run in zip(task.events, task.fixations, strict=False) if run[1] is not None]:
        with output.unless_too_few("gaze"):
            output.add(GAZE, gaze_by_stimulus(tracked, config.design, config.input.baseline))


def _questions(rows_of: RowsOf, design: PairDesign) -> Iterator[Question]:
    yield from _about_ratings(rows_of(RATINGS).dropna(subset="rating"), design)
    yield from _about_gaze(rows_of(GAZE))


def _about_ratings(ratings: pd.DataFrame, design: PairDesign) -> Iterator[Question]:
    """The combinations of factor levels, as in the paper, and the types of pair where those group the pairs anew."""
    groupings = {"combinations of factors": factor_cells(design)}
    if sorted(design.pairs_by_type.values()) != sorted(factor_cells(design).values()):
        groupings["types of pair"] = design.pairs_by_type
    for (name, groups), (_, in_task) in product(groupings.items(), iter(ratings.groupby("task"))):
        scores = mean_of_groups(in_task, groups, "rating")
        rated = [group for group in groups if group in scores]
        overall = [GroupEffect(f"all {name}", ANOVA, rated, None)] if len(rated) > 2 else []
        yield Question(RATINGS_BY_TYPE, scores, overall + [difference(*two) for two in combinations(rated, 2)])


def _about_gaze(gaze: pd.DataFrame) -> Iterator[Question]:
    for column, measure in (("mean_y", "mean gaze height"), ("sd_y", "SD of gaze height")):
        scores = mean_by(gaze, "stimulus", column)
        stimuli = [stimulus for stimulus in scores.columns if stimulus != FIXATION]
        effects = [difference(stimulus, FIXATION, f"{measure}: {stimulus} − {FIXATION}") for stimulus in stimuli]
        yield Question(GAZE_SHIFT, scores, effects)


ANALYSIS = Analysis(subject_tables=(RATINGS, GAZE), in_task=_in_task, questions=_questions)
