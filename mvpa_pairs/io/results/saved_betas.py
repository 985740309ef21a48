"""Run-wise betas on disk: one image a run, with a sidecar that names its volumes."""

import json
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.io.writing import sidecar_of, write_json, write_maps
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.space import Space, grid_of


def write_run_betas(patterns: Patterns, run: int, path: Path, voxels: Space | None = None) -> list[Path]:
    """Returns the files that were written, of which the first names the image. Only `voxels` are saved, if given."""
    shown, space = patterns.shown[run], patterns.space
    maps = list(compress(patterns.values[run], shown))
    if voxels is not None and not (keep := space.inside(voxels)).all():
        space, maps = space.subset(keep), [each[keep] for each in maps]
    files = write_maps(space, maps, path)
    conditions = list(compress(patterns.conditions, shown))
    description = "One volume for each of Conditions. Voxels that were not analysed are NaN."
    write_json({"Description": description, "Conditions": conditions}, sidecar_of(path))
    return [*files, sidecar_of(path)]


def read_saved_betas(
    paths: Sequence[Path], meshes: Mapping[str, Mesh] | None = None, conditions: Sequence[str] | None = None
) -> Patterns:
    """One run from each image: these `conditions` in this order, or else all that were saved, sorted."""
    from mvpa_pairs.io.images import open_image, stream_volumes

    by_run = [json.loads(sidecar_of(path).read_bytes())["Conditions"] for path in paths]
    conditions = conditions or sorted({name for names in by_run for name in names})
    first = open_image(paths[0])
    space = grid_of(first).where(np.isfinite(next(stream_volumes(first))))
    places = space.stored_places
    values = np.full((len(paths), len(conditions), len(places)), np.nan, np.float32)
    for run, (path, names) in enumerate(zip(paths, by_run, strict=True)):
        for name, frame in zip(names, stream_volumes(open_image(path) if run else first), strict=True):
            if name in conditions:
                values[run, conditions.index(name)] = frame.ravel(order="F").take(places)
    return Patterns(values, conditions, space.with_meshes(meshes or {}))
