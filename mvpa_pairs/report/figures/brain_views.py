"""The report's brain figures. Subjects are pooled only where they are known to share a space."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mvpa_pairs.combination.corrected.terms import EXPLAINED, GAIN
from mvpa_pairs.io.image_names import sidecar_of
from mvpa_pairs.io.images.reading import open_image, stream_volumes
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.io.results.patterns import parcel_names
from mvpa_pairs.io.surfaces.files import FSAVERAGE_VERTICES
from mvpa_pairs.io.surfaces.meshes import shipped_meshes
from mvpa_pairs.report.constituents import names_of_maps
from mvpa_pairs.report.figures.drawing import ReportFigure, file_name
from mvpa_pairs.report.figures.paging import in_parts
from mvpa_pairs.report.figures.plots.accuracy import ACCURACY
from mvpa_pairs.report.figures.plots.brain import drawable_image, mni_template, plot_maps, plot_parcels, plot_rois
from mvpa_pairs.report.figures.style import with_unit
from mvpa_pairs.rois.search_regions import is_mni, is_template_mesh
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.space.images import frames_of, grid_of, same_grid, values_in
from mvpa_pairs.space.surfaces import SurfaceSpace
from mvpa_pairs.study.analyses.decoding import AVERAGED, DECODING, tested_on_averages
from mvpa_pairs.study.analyses.gain_map import GAIN_KINDS, GAIN_TESTS
from mvpa_pairs.study.analyses.group_maps import MapKind
from mvpa_pairs.study.analyses.rule import RULE, of_everything
from mvpa_pairs.study.summary import PLACE, mean_by_roi
from mvpa_pairs.tables import FILES, ROIS, RUN_CONDITIONS
from mvpa_pairs.wording import ALPHA

if TYPE_CHECKING:
    Background: TypeAlias = Image | Mapping[str, Image]

_PICTURES_PER_PAGE = 32
_MAPS_PER_PAGE = 4
_NO_VALUE = "A parcel whose signal is too weak is blank."


def rois(results: Results) -> list[ReportFigure]:
    masks = _files(results, "mask").drop_duplicates(["subject", "roi"])
    views = _views(results, masks)
    caption = "Colour counts the subjects whose ROI has the voxel." * (len(views) < len(masks))
    figures = []
    for shown in in_parts(list(views), _PICTURES_PER_PAGE):
        images = {view: [_drawable(results, row) for row in views[view].itertuples()] for view in shown}
        background = _background(results, {view: views[view] for view in shown})
        figures.append(
            ReportFigure("rois", "The ROIs on the brain", caption, partial(plot_rois, images, background=background))
        )
    return figures


def parcel_maps(results: Results) -> list[ReportFigure]:
    """The gain, the fit and the accuracy of each atlas's ROIs, painted on one subject's parcels."""
    atlases = _files(results, "atlas").drop_duplicates("roi")
    if atlases.empty:
        return []
    rule, sum_gain = of_everything(results[RULE]), min(map(len, results.design.pairs.values()), default=2)
    gain, explained = (rule[rule.term == term].set_index(PLACE).value for term in (GAIN, EXPLAINED))
    averaged = f" {AVERAGED}." * tested_on_averages(results)
    measures = [
        ("gain", "Gain", gain, (0.5, sum_gain + 0.5), f"An average gives 1 and a sum {sum_gain}. {_NO_VALUE}"),
        ("fit", "Share explained", explained, (0, 1), "The noise ceiling is 1."),
        (
            "accuracy",
            ACCURACY,
            mean_by_roi(results[DECODING], "accuracy"),
            None,
            f"The mean over all contrasts.{averaged}",
        ),
    ]
    figures = []
    for name, label, values, limits, caption in measures:
        known = values.astype(float).dropna()
        views = {
            _place(results, row.roi, task): (atlases[atlases.roi == row.roi], known[task])
            for task in known.index.unique("task")
            for row in atlases.itertuples()
        }
        for shown in in_parts(list(views), _MAPS_PER_PAGE):
            images = {view: _painted(results, next(views[view][0].itertuples()), views[view][1]) for view in shown}
            background = _background(results, {view: views[view][0] for view in shown})
            draw = partial(plot_maps, images, label=label, background=background, limits=limits)
            figures.append(ReportFigure(f"parcel_{name}", f"The {name} in each parcel", caption, draw))
    return figures


def _painted(results: Results, atlas: Any, values: pd.Series) -> Image:
    """Each parcel of a saved atlas, filled with the value that has its ROI's name."""
    image, names = _drawable(results, atlas), parcel_names(results.path(atlas))
    grid, by_number = grid_of(image), np.r_[np.nan, values.reindex(names)].astype(np.float32)
    return drawable_image(grid, by_number[np.nan_to_num(values_in(grid, image)).astype(int)])


def atlases(results: Results) -> list[ReportFigure]:
    """One subject stands for all, whose parcels differ only as their atlases and brains do."""
    rows = _files(results, "atlas").drop_duplicates("roi")
    if rows.empty:
        return []
    views = {f"{row.roi.item()}, sub-{row.subject.item()}": row for _, row in rows.groupby("roi", sort=False)}
    images = {name: _drawable(results, next(row.itertuples())) for name, row in views.items()}
    draw = partial(plot_parcels, images, background=_background(results, views))
    caption = "Each patch of colour is an ROI."
    return [ReportFigure("atlases", "The ROIs of each atlas", caption, draw)]


def searchlights(
    results: Results, kind: MapKind, label: str, measure: str, unit: str = "", only: str | None = None
) -> list[ReportFigure]:
    """For each name that maps of this kind have, or `only` one: the group's in each task, and then the subjects'."""
    radius = results.settings["searchlight"]["radius_mm"]
    caption = f"{measure} in the {radius:g} mm sphere around each voxel. With no effect it is {kind.null:.3g}."
    figures = []
    for name, maps in _files(results, kind.subject).groupby("name", sort=False):
        if only not in (None, name):
            continue
        entity, title = ({"label": name}, f"{label}, {name}") if name else ({}, label)
        means, tested = (files[files["name"] == name] for files in (_files(results, k) for k in (kind.mean, kind.p)))
        for task, rows in means.groupby("task", sort=False):
            whole = file_name(kind.subject, task=task, **entity), _place(results, f"{title}: group map", task)
            for shown in in_parts(list(rows.roi), _PICTURES_PER_PAGE // 2):
                own = [part[(part.task == task) & part.roi.isin(shown)] for part in (rows, tested)]
                mean, p = ({row.roi: _drawable(results, row) for row in part.itertuples()} for part in own)
                draw = partial(
                    plot_maps, mean, label=with_unit(label, unit), background=_background(results, {}), p_values=p
                )
                counts = "; ".join(
                    f"{_count_significant(open_image(results.path(row)))} in {row.roi}" for row in own[1].itertuples()
                )
                passed = (
                    f" The voxels with p < {ALPHA}, corrected for the family-wise error in their ROI, are {counts}."
                )
                figures.append(ReportFigure(*whole, caption + passed, draw))
        for (task, roi), rows in maps.groupby(["task", "roi"], sort=False):
            name_of_all = file_name(f"{kind.subject}_subjects", task=task, roi=roi, **entity)
            whole = name_of_all, _place(results, f"{title}: each subject in {roi}", task)
            for shown in in_parts(list(rows.subject), _PICTURES_PER_PAGE):
                views = {f"sub-{subject}": rows[rows.subject == subject] for subject in shown}
                images = {view: _drawable(results, next(row.itertuples())) for view, row in views.items()}
                draw = partial(plot_maps, images, label=with_unit(label, unit), background=_background(results, views))
                figures.append(ReportFigure(*whole, "" if len(means) else caption, draw, len(means) > 0))
    return figures


def gain_maps(results: Results) -> list[ReportFigure]:
    """For each task, the group's gain in all searched ROIs together, the ends of its interval, and where it passes."""
    files, shown, pairs = results[FILES], results[RUN_CONDITIONS], results.design.pairs
    titles = dict(zip(GAIN_KINDS, ("Gain", "Lower limit", "Upper limit"), strict=True))
    tests = dict(zip(GAIN_TESTS.values(), ("Above an average", "Below a sum"), strict=True))
    figures, radius = [], results.settings["searchlight"]["radius_mm"]
    for task, rows in files[files.kind.isin([*titles, *tests])].groupby("task", sort=False):
        by_kind = {kind: [_drawable(results, row) for row in own.itertuples()] for kind, own in rows.groupby("kind")}
        images = {title: _overlaid(by_kind[kind]) for kind, title in titles.items()}
        passed = {
            f"{title}: FWE p < {ALPHA}": _overlaid(list(map(_where_passed, by_kind[GAIN_KINDS[0]], by_kind[kind])))
            for kind, title in tests.items()
            if kind in by_kind
        }
        sum_gain = min(len(pairs[name]) for name in shown.condition[shown.task == task].unique() if name in pairs)
        caption = (
            f"The corrected gain in the {radius:g} mm sphere around each voxel, and the limits of its 95 % interval. "
            f"An average gives 1 and a sum {sum_gain}. Spheres whose signal is too weak are blank."
        ) + " It is drawn again where it passes a test that is corrected for the number of spheres." * bool(passed)
        limits = (0.5, sum_gain + 0.5)
        draw = partial(plot_maps, images | passed, label="Gain", background=_background(results, {}), limits=limits)
        title = _place(results, "The gain in every sphere", task)
        figures.append(ReportFigure(file_name("gain_map", task=task), title, caption, draw))
    return figures


def _where_passed(image: Image, p: Image) -> Image:
    grid = grid_of(image)
    return drawable_image(grid, np.where(values_in(grid, p) < ALPHA, values_in(grid, image), np.nan))


def _overlaid(images: Sequence[Image]) -> Image:
    """Maps of one task, which share a grid. Where several have a value, the first is shown."""
    grid = grid_of(images[0])
    values = reduce(
        lambda top, under: np.where(np.isnan(top), under, top), (values_in(grid, image) for image in images)
    )
    return drawable_image(grid, values)


def constituent_map_figures(results: Results) -> list[ReportFigure]:
    figures, names = [], list(dict.fromkeys(names_of_maps(results.design).values()))
    for task, files in _files(results, "constituent_weights").groupby("task", sort=False):
        every = _views(results, files)
        pooled = " Subjects are averaged where at least half of them have the voxel." * (len(every) < len(files))
        caption = f"The uncorrected weights in the sphere around each voxel.{pooled}"
        most = max(1, _PICTURES_PER_PAGE // len(names))
        whole = file_name("constituent_maps", task=task), _place(results, "Constituent maps", task)
        for shown, own in product(in_parts(list(every), most), in_parts(names, _PICTURES_PER_PAGE)):
            views = {view: every[view] for view in shown}
            paths = {view: [results.path(row) for row in rows.itertuples()] for view, rows in views.items()}
            grids = {view: _grid(results, next(rows.itertuples())) for view, rows in views.items()}
            named = {key: name for key, name in names_of_maps(results.design).items() if name in own}
            draw = partial(_draw_weight_maps, paths, grids, named, _background(results, views), results.space)
            figures.append(ReportFigure(*whole, caption, draw))
    return figures


def _draw_weight_maps(
    paths: Mapping[str, Sequence[Path]],
    grids: Mapping[str, Space],
    names: Mapping[tuple[str, str], str],
    background: Background,
    space_label: str | None,
) -> Figure:
    """`paths` has the subjects' files for each picture. These are on one grid. Only the maps in `names` are drawn."""
    images, backgrounds = {}, {}
    for view, files in paths.items():
        grid = grids[view]
        by_subject = (each for path in files for each in _means(_named_volumes(path, names), fewest=1).items())
        for name, mean in _means(by_subject, fewest=len(files) / 2).items():
            images[f"{view}: {name}"] = _on_a_mesh(drawable_image(grid, grid.from_frame(mean)), space_label)
            backgrounds[f"{view}: {name}"] = background.get(view) if isinstance(background, Mapping) else None
    shown_on = backgrounds if isinstance(background, Mapping) else background
    return plot_maps(images, label="Weight, uncorrected", background=shown_on)


def _named_volumes(path: Path, names: Mapping[tuple[str, str], str]) -> Iterator[tuple[str, np.ndarray]]:
    volumes = json.loads(sidecar_of(path).read_bytes())["Volumes"]
    for (pair, term), volume in zip(volumes, stream_volumes(open_image(path)), strict=True):
        if (pair, term) in names:
            yield names[pair, term], volume


def _means(volumes: Iterable[tuple[str, np.ndarray]], fewest: float) -> dict[str, np.ndarray]:
    """The mean of the volumes of each name, in the voxels where at least `fewest` of them have a value."""
    sums: dict[str, np.ndarray] = {}
    for name, volume in volumes:
        known = np.isfinite(volume)
        total, n_known = sums.setdefault(name, np.zeros((2, *volume.shape), np.float32))
        total[known] += volume[known]
        n_known += known
    return {name: total / np.where(n >= fewest, n, np.float32(np.nan)) for name, (total, n) in sums.items()}


def _files(results: Results, kind: str) -> pd.DataFrame:
    files = results[FILES]
    return files[files.kind == kind]


def _grid(results: Results, row: Any) -> Space:
    grid = grid_of(open_image(results.path(row)))
    return grid.with_meshes(results.meshes(row.subject)) if grid.mesh_sizes else grid


def _drawable(results: Results, row: Any) -> Image:
    image = open_image(results.path(row))
    if not (grid := grid_of(image)).mesh_sizes:
        return image
    return _on_a_mesh(drawable_image(grid.with_meshes(results.meshes(row.subject)), frames_of(image)), results.space)


def _on_a_mesh(image: Image, space_label: str | None) -> Image:
    """Finer fsaverage meshes begin with the vertices of fsaverage5, whose mesh stands in where the study has none."""
    grid = grid_of(image)
    if (
        grid.meshes
        or not isinstance(grid, SurfaceSpace)
        or space_label not in ("fsaverage", "fsaverage6", "fsaverage7")
        or min(grid.mesh_sizes.values()) < FSAVERAGE_VERTICES["fsaverage5"]
    ):
        return image
    meshes = shipped_meshes()
    values = {side: each[: len(meshes[side])] for side, each in grid.by_hemisphere(frames_of(image)).items()}
    coarse = SurfaceSpace.of_sizes({side: len(each) for side, each in values.items()}).with_meshes(meshes)
    return drawable_image(coarse, np.concatenate([values[side] for side in coarse.mesh_sizes]))


def _views(results: Results, files: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The files that go into each picture: an ROI's subjects together where they can be, and else apart."""
    one_space = (
        is_mni(results.space)
        or is_template_mesh(results.space)
        or len(results.subjects) == 1
        or len(_files(results, "group_accuracy"))
    )
    views = {}
    for roi, rows in files.groupby("roi", sort=False):
        images = [open_image(results.path(row)) for row in rows.itertuples()]
        if one_space and all(same_grid(image, images[0]) for image in images):
            views[str(roi)] = rows
        else:
            views |= {f"{roi}, sub-{subject}": row for subject, row in rows.groupby("subject", sort=False)}
    return views


def _background(results: Results, views: Mapping[str, pd.DataFrame]) -> Background:
    """The template, or else the brain mask of each picture's first subject. The cortex is its own background."""
    if results.on_surface:
        return {}
    if is_mni(results.space):
        return mni_template()
    brains = {row.subject: row for row in _files(results, "brain_mask").itertuples()}
    subjects = {name: rows.subject.iloc[0] for name, rows in views.items()}
    return {name: results.image(brains[subject]) for name, subject in subjects.items() if subject in brains}


def _place(results: Results, name: str, task: str) -> str:
    """The name, with the task if the study has several."""
    return f"{name}, {task}" if results[ROIS].task.nunique() > 1 else name


def about_anatomy(results: Results) -> str:
    """What the brain figures are drawn on, if there are any."""
    if not results[FILES].kind.isin(["mask", "atlas"]).any():
        return ""
    if results.on_surface:
        has_subcortex = _files(results, "betas").path.str.endswith(".nii").any()
        return "Maps are on the inflated cortex, with sulci in darker grey." + " Any subcortex is not drawn." * bool(
            has_subcortex
        )
    if is_mni(results.space):
        return "Maps are on the MNI152 template, with coordinates in mm."
    return "The data are not known to be in MNI space: sides and coordinates are those of the images' headers."


def _count_significant(p: Image) -> str:
    values = frames_of(p)
    return f"{(values < ALPHA).sum():,} of {np.isfinite(values).sum():,}"
