"""One simulated subject: a brain, its regions, and their true responses in each task."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.facespace.models import Model
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.simulate.anatomy import LOCALIZER_CONDITIONS, areas_for, brain_mask, place_regions
from mvpa_pairs.simulate.choices import PairRules, PlantedRule
from mvpa_pairs.simulate.noise import Noise, noise_sd_for, variance_of_run_means
from mvpa_pairs.simulate.outline import StudyOutline, SubjectOutline, random_stream
from mvpa_pairs.simulate.planted import SubjectRule
from mvpa_pairs.simulate.population import draw_population
from mvpa_pairs.simulate.smoothing import SMOOTHNESS_MM, Smoother
from mvpa_pairs.simulate.truth import exact_terms, noiseless_weights
from mvpa_pairs.space.base import Image


class Subject:
    """`brain` is bool[x, y, z], and `regions[name]` is bool[voxel of the brain mask].

    Amplitudes are in percent of a run's mean, and zero outside the regions. The singles are the same in every task.
    """

    def __init__(
        self, outline: SubjectOutline, study: StudyOutline, rules: PairRules, model: Model, level: str, seed: int
    ) -> None:
        self.outline, self.study, self._level, self._seed = outline, study, level, seed
        self._areas = areas_for(study.regions)
        rng = self.stream("anatomy")
        volumes = place_regions(outline.n_voxels, self._areas, study.grid, rng)
        self.brain = brain_mask(np.any(list(volumes.values()), axis=0), study.grid, study.whole_brain, rng)
        self.regions = {name: volume[self.brain] for name, volume in volumes.items() if volume.any()}
        self._responses: dict[str, dict[str, np.ndarray]] = {task: {} for task in outline.tasks}
        self._rules: dict[tuple[str, str], dict[str, SubjectRule]] = {}
        for name in self.regions:
            tuning, smoother = self._areas[name].tuning, self.smoother(volumes[name])
            left = study.grid.space.where(volumes[name]).coordinates_mm[:, 0] < 0
            population = draw_population(
                study.design, model, tuning, smoother, self.stream("tuning", name), left, study.stronger
            )
            for task, planned in outline.tasks.items():
                self._rules[task, name] = population.rules(rules, task, name)
                responses = population.responses(self._rules[task, name], level)
                self._responses[task][name] = responses if planned.reliability[name] else np.zeros_like(responses)

    def stream(self, *labels: str | int) -> np.random.Generator:
        return random_stream(self._seed, self.outline.label, *labels)

    def smoother(self, mask: np.ndarray) -> Smoother:
        return Smoother(self.study.grid.space.where(mask), SMOOTHNESS_MM)

    def mask_img(self, roi: str | None = None) -> Image:
        """The brain, or a region or union."""
        mask = self.brain.copy()
        if roi is not None:
            mask[self.brain] = sum(self.regions.get(part, False) for part in self.study.rois[roi])
        return self.study.grid.space.where(mask).mask_img

    def amplitudes(self, task: str) -> np.ndarray:
        """[condition, voxel of the brain mask], in the order of `design.conditions`."""
        return self._on_brain(self._responses[task], len(self.study.design.conditions))

    def localizer_amplitudes(self) -> np.ndarray:
        """[condition, voxel of the brain mask], in the order of `LOCALIZER_CONDITIONS`."""
        profiles = {
            name: np.array([[area.localizer[shown]] for shown in LOCALIZER_CONDITIONS])
            for name, area in self._areas.items()
        }
        return self._on_brain(profiles, len(LOCALIZER_CONDITIONS))

    def noise_sd(self, task: str, covariances: list[np.ndarray], levels: np.ndarray) -> np.ndarray:
        """[voxel of the brain mask]: the noise that gives each region its reliability in this task.

        `covariances[run]` is [condition, condition], of the run's betas at a noise SD of 1. `levels` are relative.
        """
        planned = self.outline.tasks[task]
        singles = planned.singles(self.study.design)
        of_singles = [covariance[np.ix_(singles, singles)] for covariance in covariances]
        unit_variance = variance_of_run_means(of_singles, planned.shown.to_numpy()[:, singles])
        sd = np.full(len(levels), np.nan)
        for name, inside in self.regions.items():
            truth = self._responses[task][name][singles]
            sd[inside] = noise_sd_for(planned.reliability[name], truth, levels[inside], unit_variance)
        return np.where(np.isnan(sd), levels * np.nanmedian(sd / levels), sd)

    def patterns(self, task: str) -> Patterns:
        """Run-wise betas in the brain mask, drawn directly and not through BOLD."""
        shown = self.outline.tasks[task].shown.to_numpy()
        noise, smoother, rng = Noise(), self.smoother(self.brain), self.stream("patterns", task)
        sd = self.noise_sd(task, [noise.covariance(shown.shape[1])] * len(shown), noise.voxel_levels(smoother, rng))
        values = noise.draw(len(shown), shown.shape[1], smoother, rng)
        values *= sd
        values += self.amplitudes(task)
        values[~shown] = np.nan
        ever = shown.any(axis=0)
        return Patterns(values[:, ever], np.array(self.study.design.conditions)[ever], self.mask_img())

    @property
    def departs_from_plain_rule(self) -> bool:
        """Whether the max and min weights leave out some of the truth."""
        rules = [rule for of_pairs in self._rules.values() for rule in of_pairs.values()]
        many_parts = any(len(singles) > 2 for singles in self.study.design.pairs.values())
        return many_parts or any(rule.planted != PlantedRule(rule.planted.rule) for rule in rules)

    def true_weights(self) -> Iterator[dict[str, Any]]:
        """A row for each task, ROI and type of pair. A weight is NaN where nothing responds."""
        design = self.study.design
        groups = {ALL_PAIRS: list(design.pairs)} | design.pairs_by_type if design.pairs else {}
        for task, responses in self._responses.items():
            for roi, parts in self.study.rois.items():
                if not (present := [part for part in parts if part in responses]):
                    continue
                truth = np.hstack([responses[part] for part in present])
                for pair_type, pairs in groups.items():
                    planted = exact_terms((pair, self._rules[task, part][pair]) for part in present for pair in pairs)
                    exact = planted if self._level == "voxels" and truth.any() else None
                    row = {"subject": self.outline.label, "task": task, "roi": roi, "pair_type": pair_type}
                    yield row | (exact or noiseless_weights(truth, design, pairs)) | {"exact": exact is not None}

    def _on_brain(self, by_region: dict[str, np.ndarray], n_conditions: int) -> np.ndarray:
        values = np.zeros((n_conditions, self.brain.sum()), np.float32)
        for name, inside in self.regions.items():
            values[:, inside] = by_region[name]
        return values
