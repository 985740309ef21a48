"""Each [classify.NAME]: several classes, in the conditions that trained the classifier or in others."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field, TypeAdapter, field_validator, model_validator

from mvpa_pairs.decoding.classes import ByClass, checked_classes
from mvpa_pairs.decoding.classification import classify
from mvpa_pairs.decoding.noise_normalisation import Residuals
from mvpa_pairs.decoding.searchlight import classify_spheres
from mvpa_pairs.decoding.splits import Splits, splits_of_test_runs
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.stats.comparisons import Question, between_rois, between_tasks, side_differences
from mvpa_pairs.stats.inference import against
from mvpa_pairs.stats.scores import mean_by
from mvpa_pairs.study.analyses.contract import Analysis, Measure, RowsOf, require_conditions
from mvpa_pairs.study.analyses.decoding import DecodingSection, decoding_residuals, study_splits
from mvpa_pairs.study.analyses.group_maps import MapKind, map_group
from mvpa_pairs.study.analyses.group_steps import Group
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.study.analyses.searchlight import SearchlightSection, require_scores
from mvpa_pairs.study.config.section import FileNames, Names, Section
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.tables import IN_ROI, ResultTable

CLASSIFICATION = ResultTable("classification", (*IN_ROI, "name"), ("accuracy", "chance", "p", "test_runs"))
CONFUSIONS = ResultTable("confusions", (*IN_ROI, "name", "true", "predicted"), ("share",))

ABOVE_CHANCE = "Classification against chance"
BETWEEN_ROIS = "Classification between ROIs"
BETWEEN_TASKS = "Classification between tasks"

_TERM = "classification:{}"
MAPS = MapKind("classification", "group_classification", "group_classification_p_fwe", "classification", np.nan)


class ClassesSection(Section):
    train: Any
    test: Any = None
    searchlight: bool | Names = False
    """Once completed, the ROIs to map. True stands for those of [searchlight], or for all if it has none."""

    @property
    def classes(self) -> tuple[ByClass, ByClass]:
        return checked_classes(self.train, self.test)

    @property
    def conditions(self) -> set[str]:
        return {name for side in self.classes for names in side.values() for name in names}

    @property
    def chance(self) -> float:
        return 1 / len(self.classes[0])

    @property
    def maps(self) -> MapKind:
        return replace(MAPS, null=self.chance)

    @field_validator("searchlight", mode="before")
    @classmethod
    def _check_searchlight(cls, value: Any) -> Any:
        if not isinstance(value, bool | str | list):
            raise InputError(f"It cannot be {value!r:.80}.", fix="Give true, or a list of ROIs.")
        return value

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        checked_classes(self.train, self.test)
        return self


class ClassifySection(Section):
    """Its keys are the user's names."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, ClassesSection] = Field(init=False)

    @classmethod
    def completed(cls, given: Self | None, config: StudyConfig) -> Self | None:
        if not (asking := {name: each for name, each in given or () if each.searchlight is True}) or not given:
            return given
        if config.input.table:
            cause = f"[classify.{min(asking)}] asks for a searchlight, but a table of voxels has no places."
            raise InputError(cause, fix="Remove `searchlight = true`.")
        rois = {"searchlight": config.own(SearchlightSection).rois or config.roi_names}
        return given.model_copy(update={name: each.model_copy(update=rois) for name, each in asking.items()})

    @property
    def searched_rois(self) -> dict[str, list[str]]:
        return {f"{name}.searchlight": each.searchlight for name, each in self if isinstance(each.searchlight, list)}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and not isinstance(values.get("train", {}), dict):
            raise InputError("A classification needs a name.", fix="Write [classify.NAME], such as [classify.objects].")
        return TypeAdapter(FileNames[Any]).validate_python(values)


def _in_plan(plan: SubjectPlan, config: StudyConfig) -> None:
    for name, settings in config.own(ClassifySection):
        with plan.problems.collect():
            require_conditions(settings.conditions, plan, config, f"[classify.{name}]")


def _in_roi(roi: Roi) -> None:
    decoding, searchlight = roi.config.own(DecodingSection), roi.config.own(SearchlightSection)
    for name, settings in roi.config.own(ClassifySection):
        train, test = settings.classes
        inputs = roi.patterns, name, train, test
        roi.run(f"classification {name}", _classify, *inputs, decoding, decoding_residuals(roi))
        if roi.is_among(settings.searchlight or []):
            roi.run(f"classification map {name}", _search, *inputs, decoding.scheme, searchlight.radius_mm)


def _splits(patterns: Patterns, train: ByClass, test: ByClass, decoding: DecodingSection) -> Splits:
    if absent := sorted(set(chain(*train.values(), *test.values())) - set(patterns.conditions)):
        raise NotEstimable(f"It needs {absent[0]!r}, which is not analysed in this task.")
    tested = patterns.shown[:, patterns.index(chain(*test.values()))]
    return splits_of_test_runs(
        tested, patterns.shown, lambda shown: study_splits(shown, decoding.splits, decoding.seed)
    )


def _classify(
    step: RoiStep,
    patterns: Patterns,
    name: str,
    train: ByClass,
    test: ByClass,
    decoding: DecodingSection,
    residuals: Residuals | None,
) -> None:
    with step.unless_too_few(f"classification {name}"):
        splits = _splits(patterns, train, test, decoding)
        if residuals is not None:
            patterns = step.normaliser(residuals)(patterns)
        found = classify(
            patterns, train, test, splits, decoding.classifier, decoding.permutations, decoding.seed, step.n_jobs
        )
        step.add(CLASSIFICATION, [{"name": name} | {key: getattr(found, key) for key in CLASSIFICATION.values}])
        step.add(CONFUSIONS, found.as_rows().assign(name=name))
        if decoding.permutations and np.isnan(found.p):
            reason = "It has no permutation test, since too few runs hold different classes to exchange."
            step.note(f"classification {name}", reason)


def _search(
    step: RoiStep,
    patterns: Patterns,
    name: str,
    train: ByClass,
    test: ByClass,
    decoding: DecodingSection,
    radius_mm: float,
) -> None:
    with step.unless_too_few(f"classification map {name}"):
        spheres, splits = step.spheres(radius_mm), _splits(patterns, train, test, decoding)
        step.save_map(
            require_scores(classify_spheres(patterns, spheres, train, test, splits, decoding.classifier, step.n_jobs)),
            MAPS.subject,
            name,
            Description="Classification accuracy of each sphere, with every class counting equally.",
            RadiusMillimetres=radius_mm,
            Classifier=decoding.classifier,
            Chance=1 / len(train),
            Train=train,
            Test=test,
        )


def _in_group(group: Group) -> None:
    for name, settings in group.config.own(ClassifySection):
        map_group(group, settings.maps, name)


def _terms(config: StudyConfig) -> dict[str, float]:
    return {_TERM.format(name): settings.chance for name, settings in config.own(ClassifySection)}


def _scores(rows_of: RowsOf, design: PairDesign) -> pd.DataFrame:
    rows = rows_of(CLASSIFICATION)
    return rows[list(IN_ROI)].assign(term=rows["name"].map(_TERM.format), value=rows.accuracy)


def _questions(rows_of: RowsOf, design: PairDesign) -> Iterator[Question]:
    rows, score = rows_of(CLASSIFICATION).dropna(subset="accuracy"), partial(mean_by, cells="name", value="accuracy")
    scores, chances = score(rows), rows.groupby("name", sort=False).chance.first().to_dict()
    yield Question(ABOVE_CHANCE, scores, [against(str(name), chance, "chance") for name, chance in chances.items()])
    compared = side_differences(list(scores.columns))
    yield Question(BETWEEN_ROIS, between_rois(scores), compared)
    yield Question(BETWEEN_TASKS, between_tasks(rows, ["name"], score), compared)


ANALYSIS = Analysis(
    settings={"classify": ClassifySection},
    subject_tables=(CLASSIFICATION, CONFUSIONS),
    in_plan=_in_plan,
    in_roi=_in_roi,
    in_group=_in_group,
    questions=_questions,
    measure=Measure("Classification", _terms, _scores),
)
