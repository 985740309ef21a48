"""Each ROI's mean responses, and how reliable its patterns are."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from mvpa_pairs.combination.reliability import noise_ceiling, reliability
from mvpa_pairs.design import PairDesign
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.stats.comparisons import Question, between_rois, between_tasks, interaction
from mvpa_pairs.stats.inference import difference, two_level_anova
from mvpa_pairs.stats.scores import (
    cell_label,
    factor_cells,
    factor_levels,
    mean_of_groups,
    pairs_and_singles,
)
from mvpa_pairs.study.analyses.contract import Analysis, RowsOf
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.tables import IN_ROI, ResultTable

RESPONSES = ResultTable("responses", (*IN_ROI, "condition"), ("beta",))
RELIABILITY = ResultTable("reliability", IN_ROI, ("reliability", "noise_ceiling"))

PAIRS_SINGLES = "Pairs against singles"
FACTORS = "Factors of the mean response"
ROI_RESPONSE = "Pairs against singles, between ROIs"
TASK_RESPONSE = "Pairs against singles, between tasks"


def _in_roi(roi: Roi) -> None:
    roi.run("responses", _describe, roi.patterns, roi.design)


def _describe(step: RoiStep, patterns: Patterns, design: PairDesign) -> None:
    means = np.nanmean(patterns.values.mean(axis=2, dtype=np.float64), axis=0)
    step.add(RESPONSES, {"condition": patterns.conditions, "beta": means})
    row = {}
    with step.unless_too_few("reliability"):
        row["reliability"] = reliability(patterns, design.constituents or patterns.conditions)
        if design.pairs:
            with step.unless_too_few("noise ceiling"):
                row["noise_ceiling"] = noise_ceiling(patterns, design)
        step.add(RELIABILITY, [row])


def _questions(rows_of: RowsOf, design: PairDesign) -> Iterator[Question]:
    responses = rows_of(RESPONSES).dropna(subset="beta")
    scores = pairs_and_singles(responses, design)
    yield Question(PAIRS_SINGLES, scores, [difference("pairs", "singles")])
    for _, in_task in responses.groupby("task"):
        yield from _about_factors(in_task, design.restricted_to([*design.single_names, *in_task["condition"].unique()]))
    yield Question(ROI_RESPONSE, between_rois(scores), [interaction("pairs", "singles")])
    by_task = between_tasks(responses, ["condition"], partial(pairs_and_singles, design=design))
    yield Question(TASK_RESPONSE, by_task, [interaction("pairs", "singles")])


def _about_factors(responses: pd.DataFrame, design: PairDesign) -> Iterator[Question]:
    """The factorial ANOVA or, where some combination of levels has no pair, each factor on its own."""
    levels, cells = factor_levels(design), factor_cells(design)
    if len(cells) == 2 ** len(levels):
        anova = two_level_anova(levels).values()
        effects = [effect._replace(cells=[cell_label(cell) for cell in effect.cells]) for effect in anova]
        yield Question(FACTORS, mean_of_groups(responses, cells, "beta"), effects)
        return
    for factor, (has, lacks) in levels.items():
        groups = {has: design.factors[factor], lacks: sorted(set(design.pairs) - set(design.factors[factor]))}
        effect = difference(has, lacks, f"{has} − {lacks} (other factors ignored)")
        yield Question(FACTORS, mean_of_groups(responses, groups, "beta"), [effect])


ANALYSIS = Analysis(subject_tables=(RESPONSES, RELIABILITY), in_roi=_in_roi, questions=_questions)
