"""Slices through many images, or views of their cortex, side by side, with one key of colours."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgb
from matplotlib.figure import Figure

from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.report.figures.plots.cells import show_cells
from mvpa_pairs.report.figures.plots.cortex import CortexView, telling_views
from mvpa_pairs.report.figures.plots.grid import Grid, available_width, column_width
from mvpa_pairs.report.figures.plots.labels import (
    LINE,
    characters_in,
    distinct_labels,
    text_height,
)
from mvpa_pairs.report.figures.plots.slices import Picture, Volume, anatomy_in, cuts_through
from mvpa_pairs.report.figures.style import BLUE, DPI, SEQUENTIAL, TWO_COLUMNS, as_label, small_pt
from mvpa_pairs.space.base import Image
from mvpa_pairs.space.images import frames_of, grid_of, is_image
from mvpa_pairs.space.surfaces import SurfaceSpace
from mvpa_pairs.wording import ALPHA

if TYPE_CHECKING:
    Images = Mapping[str, Image]

_ColourOf = Callable[[np.ndarray], np.ndarray]

_KEY_INCHES = 0.7
_GAP_PIXELS = 20
_NARROWEST_SLICE_INCHES = 0.8
_CORTEX_HEIGHT = 0.68
_SIDES = {0: ("L", "R"), 1: ("P", "A")}


@dataclass(frozen=True)
class _Slice:
    """`values` and `shade` are [row, column]. `sample` gives these pixels of another Volume, or of values by side."""

    sample: Callable[[Any], np.ndarray]
    values: np.ndarray
    shade: np.ndarray
    caption: str


@dataclass(frozen=True)
class _Layout:
    """Each image is a block of `n_cuts` slices of `width` by `height` pixels, and `across` blocks make a row."""

    figure_width: float
    n_cuts: int
    across: int
    width: int
    height: int

    @classmethod
    def of(cls, n_images: int, n_cuts: int, shape: float, has_key: bool, ax: Axes | None) -> _Layout:
        """With up to `n_cuts` slices for each image, whose height is `shape` times their width."""
        key = _KEY_INCHES if has_key else 0.1
        fitting = max(1, int((available_width(TWO_COLUMNS, ax) - key) / _NARROWEST_SLICE_INCHES))
        n_cuts = min(fitting, n_cuts)
        across = min(n_images, min(fitting, 6 if n_images <= 24 else 8) // n_cuts)
        figure_width = column_width(across * n_cuts * 1.1 + key)
        width = max(20, int((DPI * (available_width(figure_width, ax) - key) / across - _GAP_PIXELS) / n_cuts))
        return cls(figure_width, n_cuts, across, width, max(20, round(width * min(1.3, shape))))


def draw_mosaic(
    images: Images,
    ax: Axes | None,
    background: Image | Images | None,
    p_values: Image | Images | None,
    label: str | None,
    limits: tuple[float, float] | None,
    whole_numbers: bool = False,
    are_parcels: bool = False,
) -> Figure:
    if not images:
        raise NotEstimable("There is no image to draw.")
    n_blocks = len(images) * (1 if p_values is None else 2)
    first = next(iter(images.values()))
    on_cortex = is_image(first) and isinstance(grid_of(first), SurfaceSpace)
    if on_cortex:
        n_views = len(grid_of(first).mesh_sizes) * (3 if n_blocks <= 6 else 1)
        layout = _Layout.of(n_blocks, n_views, _CORTEX_HEIGHT, bool(label), ax)
        cuts = {name: _views(image, layout) for name, image in images.items()}
    else:
        layout, cuts = _slices(images, background, n_blocks, bool(label), ax)
    blocks = {}
    for name in images:
        blocks[name] = cuts[name]
        if (p_image := _image_for(name, p_values)) is not None:
            p = _by_side(p_image) if on_cortex else Volume.of(p_image)
            blocks[f"{name}: FWE p < {ALPHA}".removeprefix(": ")] = [_passing(cut, p) for cut in cuts[name]]
    scale, passed = _scale(list(blocks.values()), limits)
    colours = ScalarMappable(scale, SEQUENTIAL)
    colour_of = _parcel_colours if are_parcels else colours.to_rgba if label else None
    grid = _draw_blocks(blocks, layout, colour_of, ax)
    if label:
        grid.colour_bar(colours, as_label(label), whole_numbers, passed)
    return grid.figure


def _slices(
    images: Images, background: Image | Images | None, n_blocks: int, has_key: bool, ax: Axes | None
) -> tuple[_Layout, dict[str, list[_Slice]]]:
    """The more images there are, the fewer slices each gets."""
    shared = None if isinstance(background, Mapping) else _anatomy_for("", background)
    name, image = next(iter(images.items()))
    data = Volume.of(image)
    n_cuts = min(data.values.shape[data.cut_axis], 6 if n_blocks <= 3 else 3 if n_blocks <= 8 else 1)
    width_mm, height_mm = (shared or _anatomy_for(name, background) or data).plane_mm
    layout = _Layout.of(n_blocks, n_cuts, height_mm / width_mm, has_key, ax)
    cuts = {
        name: _cut(Volume.of(each), shared or _anatomy_for(name, background), layout) for name, each in images.items()
    }
    return layout, cuts


def _views(image: Image, layout: _Layout) -> list[_Slice]:
    values, meshes = _by_side(image), grid_of(image).meshes
    if not values or values.keys() - meshes.keys():
        raise NotEstimable("A figure of the cortex needs its mesh, as a nilearn SurfaceImage has it.")
    slices = []
    for (side, name), view in telling_views(values, meshes, layout.n_cuts, layout.width, layout.height).items():
        sample = partial(_in_view, view, side)
        slices.append(_Slice(sample, sample(values), view.shade, f"{side.title()} {name}"))
    return slices


def _in_view(view: CortexView, side: str, values: Mapping[str, np.ndarray]) -> np.ndarray:
    return view.sampled(values[side])


def _by_side(image: Image) -> dict[str, np.ndarray]:
    grid, frames = grid_of(image), frames_of(image)
    if not isinstance(grid, SurfaceSpace) or frames.ndim > 1:
        raise InputError("A figure of the cortex takes images of one map on a surface.")
    return grid.by_hemisphere(frames.astype(np.float32))


def _parcel_colours(numbers: np.ndarray) -> np.ndarray:
    """Parcels with neighbouring numbers tend to be neighbours, so their colours lie far apart. Grey is anatomy."""
    return np.array([colour for colour in colormaps["tab20"](range(20)) if np.ptp(colour[:3])])[
        numbers.astype(int) * 7 % 18
    ]


def _draw_blocks(
    blocks: Mapping[str, list[_Slice]], layout: _Layout, colours: _ColourOf | None, ax: Axes | None
) -> Grid:
    """All slices go into one picture, since an Axes for each would take far longer to draw."""
    width, height = layout.width, layout.height
    titles = distinct_labels(list(blocks), characters_in(layout.n_cuts * width / DPI / 1.15 - 0.05), max_lines=4)
    header = round(DPI * (1.15 * text_height(titles) + 0.03))
    block_width, block_height = layout.n_cuts * width + _GAP_PIXELS, header + height + round(1.6 * DPI * LINE)
    canvas = np.full(
        (math.ceil(len(blocks) / layout.across) * block_height, layout.across * block_width, 3), 255, np.uint8
    )
    grid = Grid(1, 1, layout.figure_width, len(canvas) / DPI + 0.1, ax)
    (ax,) = grid.axes
    for place, (title, cuts) in enumerate(zip(titles, blocks.values(), strict=True)):
        left, top = place % layout.across * block_width, place // layout.across * block_height + header
        ax.text(left, top - 4, title, va="bottom", size=rcParams["axes.titlesize"])
        for x, cut in zip(range(left, canvas.shape[1], width), cuts, strict=False):
            canvas[top : top + height, x : x + width] = _paint(cut, colours)
            ax.text(x + width / 2, top + height + 4, cut.caption, ha="center", va="top", size=small_pt())
    show_cells(ax, canvas, "equal")
    ax.set_axis_off()
    return grid


def _anatomy_for(name: str, background: Image | Images | None) -> Volume | None:
    image = _image_for(name, background)
    return None if image is None else anatomy_in(image)


def _image_for(name: str, images: Image | Images | None) -> Image | None:
    return images.get(name) if isinstance(images, Mapping) else images


def _cut(data: Volume, anatomy: Volume | None, layout: _Layout) -> list[_Slice]:
    """Without anatomy, the field of view stands in for it."""
    anatomy = anatomy or Volume(np.ones(data.values.shape, np.uint8), data.affine)
    # A single slice is shown in its own plane, whatever the background.
    frame = data if 1 in data.values.shape and 1 not in anatomy.values.shape else anatomy
    slices = []
    for cut in cuts_through(data, frame, layout.n_cuts):
        picture = Picture.across(frame, cut, layout.width, layout.height)
        tissue = anatomy.sampled(picture) / (anatomy.highest or 1)
        shade = np.where(tissue > 0.1, 0.4 + 0.5 * tissue, 1)
        depth = round(picture.centre_mm[frame.cut_axis])
        first, last = _SIDES[frame.plane_axes[0]]
        caption = f"{first}   {'xyz'[frame.cut_axis]} = {depth}   {last}".replace("-", "−")
        slices.append(_Slice(partial(Volume.sampled, picture=picture), data.sampled(picture), shade, caption))
    return slices


def _passing(cut: _Slice, p: Any) -> _Slice:
    return replace(cut, values=np.where(cut.sample(p) < ALPHA, cut.values, np.nan))


def _scale(blocks: Sequence[Sequence[_Slice]], limits: tuple[float, float] | None) -> tuple[Normalize, str]:
    """A scale for all but wild values, and the ends of its key that values pass."""
    values = np.concatenate([cut.values[np.isfinite(cut.values)] for cuts in blocks for cut in cuts])
    lowest, low, high, highest = np.quantile(values, [0, 0.02, 0.98, 1]) if len(values) else (0, 0, 1, 1)
    reach = high - low or np.inf
    low, high = limits or (max(lowest, low - reach), min(highest, high + reach))
    passed = ("neither", "min", "max", "both")[int(lowest < low) + 2 * int(highest > high)]
    return Normalize(low if low < high else high - 0.1, high), passed


def _paint(cut: _Slice, colours: _ColourOf | None) -> np.ndarray:
    """[row, column, RGB]. Without a scale, all values get one colour."""
    picture = np.dstack([_as_bytes(cut.shade)] * 3)
    shown = np.isfinite(cut.values)
    picture[shown] = _as_bytes(colours(cut.values[shown])[:, :3] if colours else np.array(to_rgb(BLUE)))
    picture[:, [0, -1]] = 255
    return picture


def _as_bytes(shares: np.ndarray) -> np.ndarray:
    return (255 * shares).round().astype(np.uint8)
