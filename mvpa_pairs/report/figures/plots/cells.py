"""Images whose cells keep their sharp edges: matrices, and mosaics of slices."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.image import AxesImage
from matplotlib.transforms import Affine2D, Bbox
from PIL import Image


def show_cells(ax: Axes, values: np.ndarray, aspect: Any = "auto", **colours: Any) -> AxesImage:
    """As `imshow` with no interpolation, but quicker to draw.

    Parameters
    ----------
    ax : Axes
        Where to draw.
    values : ndarray
        [row, column] of numbers, or [row, column, RGB] of bytes.
    aspect : {"auto", "equal"}
        Whether the cells fill the Axes, or are square.
    **colours
        The `cmap` and `clim` for numbers.

    Returns
    -------
    AxesImage

    Examples
    --------
    >>> image = show_cells(ax, np.eye(3), clim=(0, 1))  # doctest: +SKIP
    """
    image = _Cells(ax, interpolation="none", origin="upper", **colours)
    image.set_data(values)
    image.set_clip_path(ax.patch)
    image.set_extent(image.get_extent())
    ax.set_aspect(aspect)
    return ax.add_image(image)


class _Cells(AxesImage):
    """Matplotlib would work out every pixel's colour in floating point. Here each pixel copies that of its cell."""

    def make_image(self, renderer: RendererBase, magnification: float = 1.0, unsampled: bool = False) -> Any:
        values = self.get_array()
        assert values is not None
        coloured = np.asarray(values) if values.ndim == 3 else self.to_rgba(values, bytes=True)
        colours = np.asarray(Image.fromarray(coloured).convert("RGBA"))[::-1]
        place = self.get_window_extent(renderer)
        if unsampled:
            scale = Affine2D().scale(place.width / colours.shape[1], place.height / len(colours))
            return colours, place.x0, place.y0, scale
        if (seen := Bbox.intersection(place, self.axes.bbox)) is None:
            return None, 0, 0, None
        left, bottom, right, top = (round(edge * magnification) for edge in seen.extents)
        rows = _cells_at((np.arange(bottom, top) + 0.5) / magnification, place.intervaly, len(colours))
        columns = _cells_at((np.arange(left, right) + 0.5) / magnification, place.intervalx, colours.shape[1])
        pixels = colours.view(np.uint32)[rows, :, 0].take(columns, axis=1)[..., None].view(np.uint8)
        return pixels if pixels.size else None, left / magnification, bottom / magnification, None


def _cells_at(pixels: np.ndarray, ends: np.ndarray, n_cells: int) -> np.ndarray:
    return ((pixels - ends[0]) / (ends[1] - ends[0]) * n_cells).astype(int).clip(0, n_cells - 1)
