"""Run-wise betas on disk: one image a run, with a sidecar that names its volumes."""

import json
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.io.writing import sidecar_of, write_json, write_maps
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.space import grid_of


def write_run_betas(patterns: Patterns, run: int, path: Path) -> list[Path]:
    """Returns the files that were written, of which the first names the image."""
    shown = patterns.shown[run]
    files = write_maps(patterns.space, list(compress(patterns.values[run], shown)), path)
    conditions = list(compress(patterns.conditions, shown))
    description = "One volume for each of Conditions. Voxels that were not analysed are NaN."
    write_json({"Description": description, "Conditions": conditions}, sidecar_of(path))
    return [*files, sidecar_of(path)]


def read_saved_betas(paths: Sequence[Path], meshes: Mapping[str, Mesh] | None = None) -> Patterns:
    from mvpa_pairs.io.images import open_image, stream_volumes

    by_run = [json.loads(sidecar_of(path).read_bytes())["Conditions"] for path in paths]
    conditions = sorted({name for names in by_run for name in names})
    first = open_image(paths[0])
    space = grid_of(first).where(np.isfinite(next(stream_volumes(first))))
    places = space.stored_places
    values = np.full((len(paths), len(conditions), len(places)), np.nan, np.float32)
    for run, (path, names) in enumerate(zip(paths, by_run, strict=True)):
        for name, frame in zip(names, stream_volumes(open_image(path) if run else first), strict=True):
            values[run, conditions.index(name)] = frame.ravel(order="F")[places]
    return Patterns(values, conditions, space.with_meshes(meshes or {}))
