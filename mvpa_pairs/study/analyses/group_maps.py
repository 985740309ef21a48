"""The one test of every map across subjects, and its tables. Other analyses ask for it through `map_group`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mvpa_pairs.io.images.reading import read_volume
from mvpa_pairs.io.surfaces.meshes import MeshFiles, read_meshes
from mvpa_pairs.space.base import COORDINATES
from mvpa_pairs.stats.group_maps import CLUSTER_P, MapTest, correct_map, shared_voxels
from mvpa_pairs.study.analyses.contract import Analysis
from mvpa_pairs.study.analyses.decoding import DecodingSection
from mvpa_pairs.study.analyses.group_steps import Group, GroupStep
from mvpa_pairs.tables import ResultTable

_OF_MAP = ("task", "roi", "measure", "name")
MAP_TESTS = ResultTable("map_tests", _OF_MAP, ("n_passed", "n_voxels", "p", "against", "n", "n_flips"))
MAP_CLUSTERS = ResultTable(
    "map_clusters", _OF_MAP, ("n_voxels", "p", "value", *COORDINATES, "vertex"), text=("structure",)
)


@dataclass(frozen=True)
class MapKind:
    """What one measure's maps are called in files.tsv, where `name` tells several of a kind apart.

    Attributes
    ----------
    subject, mean, p
        The `kind` of a subject's map, of the group's mean, and of its corrected p.
    measure
        What the maps hold, in lower-case words. It goes into the tables and into the names of the group's files.
    null
        The measure's value where there is no effect.
    """

    subject: str
    mean: str
    p: str
    measure: str
    null: float


def map_group(group: Group, kind: MapKind, name: str = "") -> None:
    """In each task and ROI, average the subjects' maps of this kind and name, and test them against the null."""
    for where, paths in group.files(kind.subject, name) if len(group.subjects) > 1 else []:
        step = " ".join(filter(None, [kind.mean.replace("_", " "), "map", name]))
        group.run(step, where, _test, list(paths.values()), group.meshes, kind, name, seed_of_flips(group))


def seed_of_flips(group: Group) -> int:
    return group.config.own(DecodingSection).seed


def _test(step: GroupStep, paths: list[Path], meshes: MeshFiles, kind: MapKind, name: str, seed: int) -> None:
    with step.unless_too_few(f"group map {name}".strip()):
        step.require_template()
        space, values = shared_voxels([read_volume(path) for path in paths], read_meshes(meshes))
        mean, tested = np.nanmean(values, axis=0), correct_map(space, values - kind.null, seed=seed, n_jobs=step.n_jobs)
        step.save_map(space.to_image(mean), kind.mean, kind.measure, name)
        save_test(step, tested, mean, kind.null, kind.p, kind.measure, name)


def save_test(
    step: GroupStep, tested: MapTest, values: np.ndarray, against: float, kind: str, measure: str, name: str = ""
) -> None:
    """Write the map of p as this `kind` of file, and its rows. `values[voxel]` is the group's map of the measure."""
    step.save_map(tested.space.to_image(tested.p), kind, f"{measure} p FWE", name)
    keys, p = {"measure": measure, "name": name}, tested.p[np.isfinite(tested.p)]
    summary = np.sum(p < CLUSTER_P), len(p), p.min(), against, tested.n_subjects, tested.n_flips
    step.add(MAP_TESTS, [keys | dict(zip(MAP_TESTS.values, summary, strict=True))])
    step.add(MAP_CLUSTERS, tested.clusters(values).assign(**keys))


ANALYSIS = Analysis(group_tables=(MAP_TESTS, MAP_CLUSTERS))
