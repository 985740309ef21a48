"""A weight for each constituent of a pair, in each ROI and in every sphere."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

from mvpa_pairs.combination.corrected.subject_weights import MOST_PAIRS_APART
from mvpa_pairs.combination.corrected.voxel_equations import VoxelEquations
from mvpa_pairs.combination.published.across_voxels import (
    PART_VALUES,
    columns_by_part,
    weights_beside,
    weights_in_spheres,
)
from mvpa_pairs.combination.published.regression import unfitted_models
from mvpa_pairs.design import PairDesign, Part
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.stats.comparisons import Question
from mvpa_pairs.stats.inference import ONE_SAMPLE, GroupEffect, difference
from mvpa_pairs.stats.scores import mean_by, unless_in_a_minority
from mvpa_pairs.study.analyses.contract import Analysis, RowsOf
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.study.analyses.rule import OWN_PART_WEIGHTS
from mvpa_pairs.study.analyses.searchlight import SearchlightSection, has_searchlight
from mvpa_pairs.tables import IN_ROI, ResultTable

PART_WEIGHTS = ResultTable("part_weights", (*IN_ROI, "pair", *Part._fields), tuple(PART_VALUES))


CORRECTED_TESTS = "Corrected weights of the constituents"
UNCORRECTED_TESTS = "Uncorrected weights of the constituents"


def _in_roi(roi: Roi) -> None:
    if roi.design.pairs:
        roi.run("constituents", _regress, roi.patterns, roi.design, roi.kept.get(OWN_PART_WEIGHTS, {}))
        if has_searchlight(roi):
            roi.run("constituent maps", _map, roi.patterns, roi.design, roi.config.own(SearchlightSection).radius_mm)


def _regress(step: RoiStep, patterns: Patterns, design: PairDesign, corrected: dict[str, list[float]]) -> None:
    with step.unless_too_few("constituent weights"):
        parts = columns_by_part(weights_beside(corrected, patterns, design), design)
        keys = list(zip(*(parts[key] for key in ("pair", *Part._fields)), strict=True))
        firsts = sorted(set(map(keys.index, keys)))
        step.add(PART_WEIGHTS, {name: [column[row] for row in firsts] for name, column in parts.items()})


def _map(step: RoiStep, patterns: Patterns, design: PairDesign, radius_mm: float) -> None:
    with step.unless_too_few("constituent maps"):
        maps, volumes = weights_in_spheres(
            patterns, design, step.spheres(radius_mm), partial(step.once, VoxelEquations)
        )
        step.save_map(maps, "constituent_weights", Volumes=volumes, RadiusMillimetres=radius_mm)


def _questions(rows_of: RowsOf, design: PairDesign) -> Iterator[Question]:
    """The roles' weights, as in White et al. (2019), and in a small design each pair's, as in Kliger & Yovel (2020)."""
    weights = unless_in_a_minority(rows_of(PART_WEIGHTS), ["pair", "single"], ["weight_corrected"])
    two_parts = all(len(singles) == 2 for singles in design.pairs.values())
    is_small = unfitted_models(design) if two_parts else len(design.pairs) <= MOST_PAIRS_APART
    for family, column in ((CORRECTED_TESTS, "weight_corrected"), (UNCORRECTED_TESTS, "weight")):
        by_role = [difference(*two) for two in combinations(design.role_names, 2)]
        yield Question(family, mean_by(weights, "role", column), by_role)
        for pair in design.pairs if is_small else []:
            singles, share = design.pairs[pair], 1 / len(design.pairs[pair])
            effects = [difference(a, b, f"{pair}: {a} − {b}") for a, b in combinations(singles, 2)]
            for null in sorted({share, 1}):
                name = f"{pair}: mean weight against {null:.3g}"
                effects.append(GroupEffect(name, ONE_SAMPLE, singles, [share] * len(singles), null))
            yield Question(family, mean_by(weights[weights["pair"] == pair], "single", column), effects)


ANALYSIS = Analysis(subject_tables=(PART_WEIGHTS,), in_roi=_in_roi, questions=_questions)
