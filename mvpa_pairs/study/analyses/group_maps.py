"""The kinds of searchlight map that are tested across subjects, and that test as a step."""

from dataclasses import dataclass
from pathlib import Path

from mvpa_pairs.io.images.reading import read_volume
from mvpa_pairs.stats.group_maps import group_map
from mvpa_pairs.study.analyses.decoding import DecodingSection
from mvpa_pairs.study.analyses.group_steps import Group, GroupStep


@dataclass(frozen=True)
class MapKind:
    """What one measure's maps are called in files.tsv, where `name` tells several of a kind apart.

    Attributes
    ----------
    subject, mean, p
        The `kind` of a subject's map, of the group's mean, and of its corrected p.
    stats
        The `stat` in the file names of those last two.
    null
        The measure's value where there is no effect.
    """

    subject: str
    mean: str
    p: str
    stats: tuple[str, str]
    null: float


def map_group(group: Group, kind: MapKind, name: str = "") -> None:
    """In each task and ROI, average the subjects' maps of this kind and name, and test them against the null."""
    for where, paths in group.files(kind.subject, name) if len(group.subjects) > 1 else []:
        step = " ".join(filter(None, [kind.mean.replace("_", " "), "map", name]))
        files = [kind.mean, kind.p], kind.stats
        group.run(
            step, where, _test, list(paths.values()), kind.null, group.config.own(DecodingSection).seed, name, *files
        )


def _test(
    step: GroupStep, paths: list[Path], null: float, seed: int, name: str, kinds: list[str], stats: tuple[str, str]
) -> None:
    with step.unless_too_few(f"group map {name}".strip()):
        step.require_template()
        images = group_map([read_volume(path) for path in paths], null, seed=seed, n_jobs=step.n_jobs)
        for image, kind, stat in zip(images, kinds, stats, strict=True):
            step.save_map(image, kind, stat, name)
