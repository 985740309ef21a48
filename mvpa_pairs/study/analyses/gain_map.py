"""The group's corrected gain in every sphere of the searchlight."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mvpa_pairs.combination.corrected.moments import pairs_shown
from mvpa_pairs.combination.corrected.sphere_gains import own_timing, pool_spheres, tested_gains
from mvpa_pairs.combination.corrected.voxel_equations import VoxelEquations
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.io.image_names import sidecar_of
from mvpa_pairs.io.images.reading import open_image, stream_volumes
from mvpa_pairs.io.surfaces.meshes import MeshFiles, read_meshes
from mvpa_pairs.io.writing import read_record
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.space.images import grid_of
from mvpa_pairs.stats.group_maps import MAP_PERMUTATIONS
from mvpa_pairs.study.analyses.contract import Analysis
from mvpa_pairs.study.analyses.group_maps import save_test, seed_of_flips
from mvpa_pairs.study.analyses.group_steps import Group, GroupStep, is_template
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.study.analyses.searchlight import SearchlightSection, has_searchlight
from mvpa_pairs.tables import ResultTable

GAIN_KINDS = ("group_gain", "group_gain_low", "group_gain_high")
"""In files.tsv: the gain, and the ends of its interval."""
GAIN_TESTS = {"gain above average": "group_above_average_p_fwe", "gain below sum": "group_below_sum_p_fwe"}
"""Each test's measure in map_tests.tsv, and the kind of its map of p."""

GAIN_SPHERES = ResultTable("gain_spheres", ("task", "roi"), ("n_spheres", "n_above_average", "n_below_sum", "n"))

_STATS = ("gain", "gain low", "gain high")
_MOMENTS = "gain_moments"
_STEP = "gain map"


def _in_roi(roi: Roi) -> None:
    if roi.design.pairs and has_searchlight(roi) and is_template(roi.space_label):
        roi.run("gain moments", _measure, roi.patterns, roi.config.design, roi.config.own(SearchlightSection).radius_mm)


def _measure(step: RoiStep, patterns: Patterns, design: PairDesign, radius_mm: float) -> None:
    with step.unless_too_few(_STEP):
        step.save_map(
            step.once(VoxelEquations, patterns, design).in_spheres(step.spheres(radius_mm)),
            _MOMENTS,
            Description="Sums of products in each sphere, from which the group level solves the gain.",
            Pairs=list(pairs_shown(patterns, design)),
            TimingRatios=own_timing(patterns, design),
            RadiusMillimetres=radius_mm,
        )


def _in_group(group: Group) -> None:
    for where, paths in group.files(_MOMENTS) if len(group.subjects) > 1 else []:
        records = {subject: read_record(sidecar_of(path)) for subject, path in paths.items()}
        pairs = {subject: record.get("Pairs") for subject, record in records.items()}
        timings = [record["TimingRatios"] for record in records.values()]
        group.run(_STEP, where, _pool, paths, pairs, timings, group.config.design, group.meshes, seed_of_flips(group))


def _pool(
    step: GroupStep,
    paths: Mapping[str, Path],
    pairs: Mapping[str, list[str]],
    timings: list[list[float | None]],
    design: PairDesign,
    meshes: MeshFiles,
    seed: int,
) -> None:
    commonest = max(pairs.values(), key=list(pairs.values()).count)
    if others := [subject for subject in paths if pairs[subject] != commonest]:
        step.note(_STEP, f"These subjects were shown other pairs than the rest, and are left out: {', '.join(others)}.")

    images = [open_image(path) for subject, path in paths.items() if subject not in others]
    on_meshes = read_meshes(meshes)
    spaces = [grid_of(image).with_meshes(on_meshes).where(np.isfinite(next(stream_volumes(image)))) for image in images]

    def read(subject: int) -> np.ndarray:
        return np.column_stack([spaces[subject].from_frame(frame) for frame in stream_volumes(images[subject])])

    with step.unless_too_few(_STEP):
        pooled, sum_gain = pool_spheres(spaces, read), len(design.pairs[commonest[0]])
        gain, low, high = pooled.gain, pooled.gain - pooled.half_width, pooled.gain + pooled.half_width
        if np.isnan(gain).all():
            raise NotEstimable("In no sphere do the singles repeat clearly enough across subjects to give a gain.")
        for image, kind, stat in zip(pooled.maps, GAIN_KINDS, _STATS, strict=True):
            step.save_map(image, kind, stat)
        counts = np.isfinite(gain).sum(), np.sum(low > 1), np.sum(high < sum_gain), len(images)
        step.add(GAIN_SPHERES, [dict(zip(GAIN_SPHERES.values, counts, strict=True))])
        tests = tested_gains(design, commonest, timings)
        for (measure, kind), (against, above) in zip(GAIN_TESTS.items(), tests, strict=False):
            save_test(
                step, pooled.test(against, above, MAP_PERMUTATIONS, seed, step.n_jobs), gain, against, kind, measure
            )


ANALYSIS = Analysis(group_tables=(GAIN_SPHERES,), in_roi=_in_roi, in_group=_in_group)
