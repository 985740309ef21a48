"""The searchlight, the published regressions in its clusters, and the group's accuracy map."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from mvpa_pairs.combination.published.clusters import cluster_columns, is_among_best, mean_fits
from mvpa_pairs.combination.published.regression import REGRESSION_TERMS, unfitted_models, voxel_fits
from mvpa_pairs.decoding.arguments import Contrasts
from mvpa_pairs.decoding.searchlight import decode_spheres
from mvpa_pairs.decoding.splits import averages_test_runs
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.limits import MAX_RADIUS_MM, refuse_over
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from mvpa_pairs.space.base import COORDINATES
from mvpa_pairs.stats.comparisons import Question, between_rois, between_tasks, side_differences
from mvpa_pairs.stats.inference import CHANCE, against, difference
from mvpa_pairs.stats.scores import (
    MAX_WEIGHT,
    MIN_WEIGHT,
    TERM_LABELS,
    WEIGHT_CELLS,
    weight_scores,
)
from mvpa_pairs.study.analyses.contract import Analysis, RowsOf, require_conditions
from mvpa_pairs.study.analyses.decoding import DecodingSection, study_splits
from mvpa_pairs.study.analyses.group_maps import MapKind, map_group
from mvpa_pairs.study.analyses.group_steps import Group
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.study.config.section import FileNames, Names, Section
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.tables import IN_ROI, Columns, ResultTable

CLUSTERS = ResultTable("clusters", IN_ROI, ("rank", "accuracy", *REGRESSION_TERMS, *COORDINATES))
WEIGHTS_UNCORRECTED = ResultTable("weights_uncorrected", (*IN_ROI, "term"), ("value",))
ACCURACY_MAPS = MapKind("searchlight", "group_accuracy", "group_p_fwe", "accuracy", CHANCE)
BEST_CENTRES = "best_centres"
"""Kept for later steps: the voxel at the centre of each of the best clusters."""

PUBLISHED_TESTS = "Uncorrected weights"
ROI_UNCORRECTED = "Uncorrected weights between ROIs"
TASK_UNCORRECTED = "Uncorrected weights between tasks"


class SearchlightSection(Section):
    rois: Names | None = None
    radius_mm: float = Field(default=5.0, gt=0)
    best_clusters: int = Field(default=20, ge=1)
    maps: FileNames[list[list[str]]] = Field(default_factory=dict)

    @classmethod
    def completed(cls, given: Self | None, config: StudyConfig) -> Self:
        """Unless ROIs are named, it takes in all: the published weights of a study with pairs need it."""
        if given and given.rois is not None:
            return given
        rois = config.roi_names if given or config.pairs or config.displays else []
        return (given or cls()).model_copy(update={"rois": rois})

    @property
    def searched_rois(self) -> dict[str, list[str]]:
        return {"rois": self.rois or []}

    @field_validator("maps", mode="before")
    @classmethod
    def _check_contrasts(cls, maps: Any) -> Any:
        for name, contrasts in maps.items() if isinstance(maps, dict) else []:
            listed = contrasts if isinstance(contrasts, list) else []
            sides = [frozenset(map(str, two)) for two in listed if isinstance(two, list) and len(two) == 2]
            if not listed or len({two for two in sides if len(two) == 2}) < len(listed):
                cause = f"{name!r} must list contrasts, each once and each of two different conditions."
                raise InputError(cause, fix='Write, say, faces = [["face", "house"], ["face", "tool"]].')
        return maps

    @field_validator("radius_mm")
    @classmethod
    def _refuse_over_limit(cls, radius_mm: float) -> float:
        refuse_over(MAX_RADIUS_MM, radius_mm, "mm")
        return radius_mm


def has_searchlight(roi: Roi) -> bool:
    """Whether [searchlight] takes in this ROI."""
    return roi.is_among(roi.config.own(SearchlightSection).rois or [])


def _in_plan(plan: SubjectPlan, config: StudyConfig) -> None:
    for name, contrasts in config.own(SearchlightSection).maps.items():
        with plan.problems.collect():
            require_conditions(chain(*contrasts), plan, config, f"[searchlight.maps] {name}")


def _in_roi(roi: Roi) -> None:
    if has_searchlight(roi):
        settings, decoding = roi.config.own(SearchlightSection), roi.config.own(DecodingSection).scheme
        roi.run("searchlight", _search, roi.patterns, roi.design, decoding, settings.radius_mm, settings.best_clusters)
        for name, contrasts in settings.maps.items():
            inputs = roi.patterns, name, contrasts, decoding, settings.radius_mm
            roi.run(f"searchlight map {name}", _search_named, *inputs)


def _search(
    step: RoiStep, patterns: Patterns, design: PairDesign, decoding: DecodingSection, radius_mm: float, best: int
) -> None:
    with step.unless_too_few("searchlight"):
        spheres, accuracy = _map_accuracy(step, patterns, "", design.pair_contrasts() or None, decoding, radius_mm)
        clusters = cluster_columns(accuracy, _voxelwise_fits(step, patterns, design), spheres, step.n_jobs)
        centres = clusters.pop("voxel")
        places = patterns.space.stated_coordinates_mm[centres]
        step.add(CLUSTERS, clusters | dict(zip(COORDINATES, places.T, strict=True)))
        step.keep(BEST_CENTRES, centres[is_among_best(clusters["rank"], best)].tolist())
        if fits := {term: value for term, value in mean_fits(clusters, best).items() if not np.isnan(value)}:
            step.add(WEIGHTS_UNCORRECTED, {"term": list(fits), "value": list(fits.values())})


def _search_named(
    step: RoiStep,
    patterns: Patterns,
    name: str,
    contrasts: list[list[str]],
    decoding: DecodingSection,
    radius_mm: float,
) -> None:
    with step.unless_too_few(f"searchlight map {name}"):
        if absent := sorted(set(chain(*contrasts)) - set(patterns.conditions)):
            raise NotEstimable(f"The map needs {absent[0]!r}, which is not analysed in this task.")
        _map_accuracy(step, patterns, name, contrasts, decoding, radius_mm)


def _map_accuracy(
    step: RoiStep,
    patterns: Patterns,
    name: str,
    contrasts: Contrasts | None,
    decoding: DecodingSection,
    radius_mm: float,
) -> tuple[Spheres, np.ndarray]:
    spheres, training = step.spheres(radius_mm), study_splits(patterns.shown, decoding.splits, decoding.seed)
    accuracy = require_scores(
        decode_spheres(patterns, contrasts, spheres, training, step.n_jobs, None, decoding.classifier)
    )
    sidecar = {
        "Description": "Mean decoding accuracy of each cluster.",
        "RadiusMillimetres": radius_mm,
        "Classifier": decoding.classifier,
        "TestPatternsAveragedOverRuns": averages_test_runs(training, patterns.shown),
        **({"Contrasts": contrasts} if name else {}),
    }
    step.save_map(accuracy, ACCURACY_MAPS.subject, name, **sidecar)
    return spheres, accuracy


def require_scores(scores: pd.Series) -> np.ndarray:
    if np.isnan(accuracy := scores.to_numpy()).all():
        raise NotEstimable("No cluster has the 3 voxels that a score needs: the ROI or the radius is too small.")
    return accuracy


def _voxelwise_fits(step: RoiStep, patterns: Patterns, design: PairDesign) -> Columns:
    fits = {}
    if design.pairs:
        with step.unless_too_few("regression"):
            fits = voxel_fits(patterns, design)
            for reason in unfitted_models(design):
                step.note("regression", reason)
    return fits


def _in_group(group: Group) -> None:
    for name in ("", *group.config.own(SearchlightSection).maps):
        map_group(group, ACCURACY_MAPS, name)


def _questions(rows_of: RowsOf, design: PairDesign) -> Iterator[Question]:
    weights = rows_of(WEIGHTS_UNCORRECTED).dropna(subset="value")
    scores = weight_scores(weights)
    effects = [
        against(TERM_LABELS["sum_slope"], 0.5),
        against(TERM_LABELS["sum_intercept"], 0),
        difference(MAX_WEIGHT, MIN_WEIGHT),
        against(MIN_WEIGHT, 0),
        against(TERM_LABELS["weighted_intercept"], 0),
        difference(TERM_LABELS["weighted_r2"], TERM_LABELS["sum_r2"]),
    ]
    compared = side_differences([TERM_LABELS["sum_slope"], *WEIGHT_CELLS])
    yield Question(PUBLISHED_TESTS, scores, effects)
    yield Question(ROI_UNCORRECTED, between_rois(scores), compared)
    yield Question(TASK_UNCORRECTED, between_tasks(weights, [], weight_scores), compared)


ANALYSIS = Analysis(
    settings={"searchlight": SearchlightSection},
    subject_tables=(CLUSTERS, WEIGHTS_UNCORRECTED),
    in_plan=_in_plan,
    in_roi=_in_roi,
    in_group=_in_group,
    questions=_questions,
)
