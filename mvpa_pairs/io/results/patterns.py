"""A subject's patterns on disk: the betas of each run, the numbered ROIs that cut them, and an ROI's own copy."""

import json
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.io.image_names import sidecar_of
from mvpa_pairs.io.images.writing import write_maps
from mvpa_pairs.io.results.archives import read_saved_bytes
from mvpa_pairs.io.writing import atomic, write_json
from mvpa_pairs.patterns import Patterns, Scan
from mvpa_pairs.planning.cohort import Hemispheres
from mvpa_pairs.rois.selection import voxels_by_label
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.space.images import grid_of

SCAN = "scan"
"""Its kind in files.tsv."""


def write_run_betas(patterns: Patterns, run: int, path: Path, voxels: Space | None = None) -> list[Path]:
    """Returns the files that were written, of which the first names the image. Only `voxels` are saved, if given."""
    shown, space = patterns.shown[run], patterns.space
    maps = list(compress(patterns.values[run], shown))
    if voxels is not None and not (keep := space.inside(voxels)).all():
        space, maps = space.subset(keep), [each[keep] for each in maps]
    conditions = list(compress(patterns.conditions, shown))
    files = write_maps(space, maps, path, conditions)
    description = "One volume for each of Conditions. Voxels that were not analysed are NaN."
    write_json({"Description": description, "Conditions": conditions}, sidecar_of(path))
    return [*files, sidecar_of(path)]


def write_scan(scan: Scan, path: Path) -> list[Path]:
    """Returns the files that were written: none if nothing is known, or the JSON file and maybe the noise beside it."""
    if scan.noise is None and not scan.durations:
        return []
    facts = {name: getattr(scan, name) for name in ("durations", "response_times", "orders_are_related")}
    if scan.noise is None:
        write_json(facts, path)
        return [path]
    write_json(facts | {"rows_of_noise": np.bincount(scan.noise_runs).tolist()}, path)
    with atomic(path.with_suffix(".npy")) as partial:
        np.save(partial, scan.noise)
    return [path, path.with_suffix(".npy")]


def read_scan(path: Path) -> Scan:
    """The noise stays on disk until an ROI's voxels are taken from it."""
    facts = json.loads(path.read_bytes())
    if not (n_rows := facts.pop("rows_of_noise", None)):
        return Scan(**facts)
    noise = np.load(path.with_suffix(".npy"), mmap_mode="r")
    return Scan(noise, noise_runs=np.repeat(np.arange(len(n_rows)), n_rows), **facts)


def read_saved_betas(
    paths: Sequence[Path],
    meshes: Mapping[str, Mesh] | None = None,
    conditions: Sequence[str] | None = None,
    scan: Path | None = None,
) -> Patterns:
    """One run from each image: these `conditions` in this order, or else all that were saved, sorted."""
    from mvpa_pairs.io.images.reading import open_image, stream_volumes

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
    return Patterns(values, conditions, space.with_meshes(meshes or {}), read_scan(scan) if scan else None)


def numbered_rois(rois: Mapping[str, Space], brain: Space) -> tuple[Image, dict[str, Any]]:
    """The image and the sidecar of some ROIs of `brain`. One that overlaps others goes into a further map."""
    maps = [np.zeros(len(brain), np.float32)]
    for number, roi in enumerate(rois.values(), 1):
        voxels = np.searchsorted(brain.places, roi.places)
        if all(each[voxels].any() for each in maps):
            maps.append(np.zeros_like(maps[0]))
        next(each for each in maps if not each[voxels].any())[voxels] = number
    sidecar = {"Description": "ROIs gives the name of each number.", "ROIs": dict(enumerate(rois, 1))}
    return brain.to_image(np.transpose(maps) if maps[1:] else maps[0], outside=0), sidecar


def parcel_names(path: Path) -> list[str]:
    """The ROIs of a saved atlas, in the order of their numbers, which start at 1."""
    return list(json.loads(sidecar_of(path).read_bytes())["ROIs"].values())


def read_numbered_rois(path: Path, space: Space) -> dict[str, Space]:
    """Each saved ROI's part of `space`."""
    from mvpa_pairs.io.images.reading import open_image, stream_volumes

    names = parcel_names(path)
    maps = [space.from_frame(frame).astype(int) for frame in stream_volumes(open_image(path))]
    by_map = [voxels_by_label(numbers - 1, len(names)) for numbers in maps]
    return {name: space.subset(max(parts, key=len)) for name, *parts in zip(names, *by_map, strict=True)}


ROI_PATTERNS = "roi_patterns"
"""Their kind in files.tsv."""


def packed_roi_patterns(patterns: Patterns) -> bytes:
    """As an .npz. Of the voxels' places, only their hemisphere is kept."""
    values, conditions = patterns.values.astype(np.float32), np.array(patterns.conditions)
    np.savez(packed := BytesIO(), values=values, conditions=conditions, hemispheres=patterns.space.hemispheres)
    return packed.getvalue()


def read_roi_patterns(path: Path) -> Patterns:
    with np.load(BytesIO(read_saved_bytes(path))) as saved:
        return Patterns(saved["values"], saved["conditions"], Hemispheres(saved["hemispheres"]))
