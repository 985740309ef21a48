"""Crossnobis distances in each ROI and sphere, and their comparison with model RDMs."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from mvpa_pairs.decoding.noise_normalisation import Residuals
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import in_file
from mvpa_pairs.io.files_read import user_path
from mvpa_pairs.io.tabular.model_table import load_model_rdm
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.similarity.distances import crossnobis, mean_distance_in_spheres
from mvpa_pairs.similarity.model_fits import fit_models, fit_models_in_spheres
from mvpa_pairs.similarity.model_rdms import Models, checked_distances, distance_list
from mvpa_pairs.stats.comparisons import Question, between_rois, between_tasks, side_differences
from mvpa_pairs.stats.inference import against, difference
from mvpa_pairs.stats.scores import mean_by
from mvpa_pairs.study.analyses.contract import Analysis, Measure, RowsOf, require_conditions
from mvpa_pairs.study.analyses.decoding import DecodingSection
from mvpa_pairs.study.analyses.group_maps import MapKind, map_group
from mvpa_pairs.study.analyses.group_steps import Group, GroupStep
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.study.analyses.searchlight import SearchlightSection
from mvpa_pairs.study.config.section import FileNames, Names, Section
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.tables import IN_ROI, ResultTable

DISTANCES = ResultTable("distances", (*IN_ROI, "a", "b"), ("distance",))
MODEL_RDMS = ResultTable("model_rdms", ("model", "a", "b"), ("distance",))
MODEL_FITS = ResultTable(
    "model_fits", (*IN_ROI, "model"), ("correlation", "ceiling_low", "ceiling_high", "n_distances")
)

DISTANCE_MAPS = MapKind("distance", "group_distance", "group_distance_p_fwe", "distance", 0)
MODEL_MAPS = MapKind("model_fit", "group_model_fit", "group_model_fit_p_fwe", "model fit", 0)

ABOVE_ZERO = "Distances against zero"
MODELS_ABOVE_ZERO = "Model fits against zero"
BELOW_CEILING = "Model fits against the noise ceiling"
BETWEEN_MODELS = "Model fits between models"
ROI_FITS = "Model fits between ROIs"
TASK_FITS = "Model fits between tasks"

_MEAN_DISTANCE = "mean distance"
_DISTANCE_TERM, _MODEL_TERM = "distance", "model_fit:{}"


class RsaSection(Section):
    models: FileNames[str] = Field(default_factory=dict)
    noise_normalisation: bool | None = None
    """By default, as in [decoding]."""
    searchlight_rois: Names | None = None
    """By default, those of [searchlight]."""

    @classmethod
    def completed(cls, given: Self | None, config: StudyConfig) -> Self | None:
        defaults = {
            "noise_normalisation": config.own(DecodingSection).noise_normalisation,
            "searchlight_rois": config.own(SearchlightSection).rois,
        }
        return given and given.model_copy(update=defaults | given.model_dump(exclude_none=True))

    @property
    def needs_residuals(self) -> bool:
        return bool(self.noise_normalisation)

    @property
    def searched_rois(self) -> dict[str, list[str]]:
        return {"searchlight_rois": self.searchlight_rois or []}


def _model_paths(config: StudyConfig) -> dict[str, Path]:
    return {name: user_path(config.folder, path) for name, path in config.own(RsaSection).models.items()}


def _read(paths: dict[str, Path]) -> Models:
    return {name: load_model_rdm(path) for name, path in paths.items()}


def _in_plan(plan: SubjectPlan, config: StudyConfig) -> None:
    for name, path in _model_paths(config).items():
        with plan.problems.collect(), in_file(path):
            require_conditions(load_model_rdm(path).index, plan, config, f"The model {name!r}")


def _in_roi(roi: Roi) -> None:
    config = roi.config
    if (settings := config.section(RsaSection)) is None:
        return
    residuals = roi.residuals if settings.noise_normalisation else None
    roi.run("distances", _measure, roi.patterns, residuals)
    if roi.is_among(settings.searchlight_rois or []):
        roi.run(
            "distance searchlight",
            _search,
            roi.patterns,
            config.own(SearchlightSection).radius_mm,
            _model_paths(config),
        )


def _measure(step: RoiStep, patterns: Patterns, residuals: Residuals | None) -> None:
    with step.unless_too_few("distances"):
        step.add(DISTANCES, crossnobis(patterns if residuals is None else step.normaliser(residuals)(patterns)))


def _search(step: RoiStep, patterns: Patterns, radius_mm: float, paths: dict[str, Path]) -> None:
    with step.unless_too_few("distance searchlight"):
        spheres = step.spheres(radius_mm)

        def save(values: np.ndarray, kind: MapKind, name: str, measure: str) -> None:
            sidecar = {"Description": f"{measure} in each sphere.", "RadiusMillimetres": radius_mm}
            step.save_map(values, kind.subject, name, **sidecar)

        save(mean_distance_in_spheres(patterns, spheres, step.n_jobs), DISTANCE_MAPS, "", "Mean crossnobis distance")
        if paths:
            fits = fit_models_in_spheres(patterns, _read(paths), spheres, step.n_jobs).dropna(axis=1, how="all")
            for name in fits:
                save(fits[name].to_numpy(), MODEL_MAPS, name, f"Correlation of the distances with the model {name}")


def _in_group(group: Group) -> None:
    paths, distances = _model_paths(group.config), group.tables[DISTANCES.name]
    if paths and len(distances):
        group.run("model fits", {}, _fit, distances, paths)
    map_group(group, DISTANCE_MAPS)
    for name in paths:
        map_group(group, MODEL_MAPS, name)


def _fit(step: GroupStep, distances: pd.DataFrame, paths: dict[str, Path]) -> None:
    models = _read(paths)
    for name, model in models.items():
        step.add(MODEL_RDMS, distance_list(model).assign(model=name))
    fits = fit_models(checked_distances(distances), models)
    step.add(MODEL_FITS, fits)
    for (task, name), rows in fits.groupby(["task", "model"], sort=False):
        if rows.correlation.isna().all():
            reason = f"The model {name!r} predicts fewer than three of this task's distances, or the same for all."
            step.note("model fits", reason, task=task)


def _questions(rows_of: RowsOf, design: PairDesign) -> Iterator[Question]:
    means = mean_by(rows_of(DISTANCES).assign(cell=_MEAN_DISTANCE), "cell", "distance")
    yield Question(ABOVE_ZERO, means, [against(_MEAN_DISTANCE, 0)])

    fits = rows_of(MODEL_FITS).dropna(subset="correlation")
    scores, models = _correlations(fits), list(fits.model.unique())
    yield Question(MODELS_ABOVE_ZERO, scores, [against(model, 0) for model in models])
    gaps = _correlations(fits.assign(correlation=fits.correlation - fits.ceiling_low))
    to_ceiling = [against(model, 0)._replace(name=f"{model} − lower bound") for model in models]
    yield Question(BELOW_CEILING, gaps, to_ceiling)
    # Correlations over different distances are not comparable. Each set of distances has a ceiling of its own.
    ceilings = mean_by(fits, "model", "ceiling_high") if len(fits) else pd.DataFrame()
    for first, second in combinations(models, 2):
        alike = np.isclose(ceilings[first], ceilings[second], rtol=0, atol=1e-9)
        yield Question(BETWEEN_MODELS, scores[alike], [difference(first, second)])
    yield Question(ROI_FITS, between_rois(scores), side_differences(models))
    yield Question(TASK_FITS, between_tasks(fits, ["model", "n_distances"], _correlations), side_differences(models))


def _correlations(fits: pd.DataFrame) -> pd.DataFrame:
    return mean_by(fits, "model", "correlation")


def _terms(config: StudyConfig) -> dict[str, float]:
    if config.section(RsaSection) is None:
        return {}
    return dict.fromkeys([_DISTANCE_TERM, *map(_MODEL_TERM.format, _model_paths(config))], 0.0)


def _scores(rows_of: RowsOf, design: PairDesign) -> pd.DataFrame:
    distances, fits = rows_of(DISTANCES), rows_of(MODEL_FITS)
    rows = [
        distances.assign(term=_DISTANCE_TERM, value=distances.distance),
        fits.assign(term=fits.model.map(_MODEL_TERM.format), value=fits.correlation),
    ]
    return pd.concat(rows).groupby([*IN_ROI, "term"], as_index=False)["value"].mean()


ANALYSIS = Analysis(
    settings={"rsa": RsaSection},
    subject_tables=(DISTANCES,),
    group_tables=(MODEL_RDMS, MODEL_FITS),
    in_plan=_in_plan,
    in_roi=_in_roi,
    in_group=_in_group,
    questions=_questions,
    measure=Measure("Representational similarity", _terms, _scores),
)
