"""The one style of every figure: colours, column widths, labels and saving."""

import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from io import BytesIO
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
from matplotlib.artist import getp
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import Collection
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.rcsetup import cycler

from mvpa_pairs.io.writing import atomic
from mvpa_pairs.report.figures.fonts import cover_scripts, usual_fonts

# Journal columns of 90, 140 and 190 mm, in inches.
ONE_COLUMN = 90 / 25.4
COLUMN_AND_A_HALF = 140 / 25.4
TWO_COLUMNS = 190 / 25.4
PAGE_HEIGHT = 240 / 25.4

# Okabe and Ito's colours, which stay apart under each common kind of colour blindness. Their yellow is too faint.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILION = "#D55E00"
SKY = "#56B4E9"
PURPLE = "#CC79A7"
GREY = "#8C8C8C"
INK = "#222222"
COLOURS = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, GREY)
SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"

FONT_PT = 7
DPI = 200
_NOTEBOOK_DPI = 130

_P = ParamSpec("_P")
_T = TypeVar("_T")


class style:
    """Draw in the package's style, and leave the user's settings as they were.

    It is used as `with style():` or as `@style()`. A figure that such a function returns gets the fonts that it needs.
    A function that is given an Axes draws in the user's style instead.
    """

    def __enter__(self) -> None:
        # Each setting that is given is checked anew, and most hold already.
        self._context = mpl.rc_context({key: own for key, own in _settings().items() if mpl.rcParams[key] != own})
        self._context.__enter__()

    def __exit__(self, *raised: Any) -> None:
        self._context.__exit__(*raised)

    def __call__(self, draw: Callable[_P, _T]) -> Callable[_P, _T]:
        @wraps(draw)
        def styled(*args: _P.args, **kwargs: _P.kwargs) -> _T:
            ax = next((each for each in (*args, *kwargs.values()) if isinstance(each, Axes)), None)
            with style() if ax is None else _users_style(ax.figure.figure):
                if isinstance(result := draw(*args, **kwargs), Figure):
                    cover_scripts(result)
                return result

        return styled


@contextmanager
def _users_style(figure: Figure) -> Iterator[None]:
    """What the block adds to the figure has the user's fonts, and their colours in the order of ours."""
    before = set(figure.findobj())
    # Our labels are plain text, which LaTeX would cut off at a per cent sign.
    with mpl.rc_context({"text.usetex": False, "text.parse_math": True, "axes.formatter.useoffset": False}):
        yield
    cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color", [])
    theirs = dict(zip(map(to_rgb, (INK, *COLOURS[:-1])), (mpl.rcParams["text.color"], *cycle), strict=False))

    def swapped(colours: Any) -> list[Any]:
        return [(*to_rgb(theirs.get(tuple(rgb), rgb)), alpha) for *rgb, alpha in to_rgba_array(colours).tolist()]

    for artist in set(figure.findobj()) - before:
        if isinstance(artist, Line2D):
            parts = ("color", "markerfacecolor", "markeredgecolor")
            artist.set(**{part: own[0] for part in parts if (own := swapped(getp(artist, part)))})
        elif isinstance(artist, Patch):
            artist.set(facecolor=swapped(artist.get_facecolor())[0], edgecolor=swapped(artist.get_edgecolor())[0])
        elif isinstance(artist, Collection) and artist.get_array() is None:
            artist.set(facecolor=swapped(artist.get_facecolor()), edgecolor=swapped(artist.get_edgecolor()))


def enlargement() -> float:
    """How many times as large as ours the text is, in the style that is being drawn in."""
    return float(mpl.rcParams["font.size"] / FONT_PT)


def small_pt() -> float:
    """The size of lesser labels."""
    return (FONT_PT - 1) * enlargement()


class StyledFigure(Figure):
    """A figure that keeps its editable text wherever it is saved from."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with style():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        """A notebook shows figures by itself only once pyplot has drawn one."""
        self.savefig(picture := BytesIO(), format="png", dpi=_NOTEBOOK_DPI)
        return picture.getvalue()


@style()
def new_figure(width: float = ONE_COLUMN, height: float = 2.4) -> Figure:
    """An empty figure of this size in inches. It needs no screen, and pyplot does not keep it alive."""
    figure = StyledFigure(figsize=(width, height), dpi=DPI, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def as_label(name: object, width: int = 40, max_lines: int = 3) -> str:
    """A user's name as figure text: wrapped at `width` characters, and never read as mathematics.

    A name that is too long loses its middle, since names that are alike tend to differ at an end.
    """
    text = " ".join(str(name).split())
    if (spread := columns_of(text)) > width:
        width = max(1, width * len(text) // spread)
    lines = _wrap(text, width)
    if len(lines) > max_lines:
        room = width * max_lines - 1
        short = text if len(text) <= room + 1 else f"{text[: room - room // 2]}…{text[len(text) - room // 2 :]}"
        lines = [short[start : start + width] for start in range(0, len(short), width)]
    return "\n".join(lines).replace("$", r"\$")


def columns_of(text: str) -> int:
    """Its width in Latin letters. A Chinese, Japanese or Korean character takes two."""
    return len(text) + (not text.isascii() and sum(unicodedata.east_asian_width(each) in "WF" for each in text))


def with_unit(label: str, unit: str) -> str:
    return f"{label} ({unit})" if unit else label


def mark_simulated(figure: Figure) -> None:
    """Write "Simulated data" above a figure, so that it still says so when it is copied into a talk.

    Parameters
    ----------
    figure : Figure
        Any matplotlib figure. It is changed in place.

    Examples
    --------
    >>> mark_simulated(figure)  # doctest: +SKIP
    """
    with style():
        figure.suptitle("Simulated data", x=0.995, ha="right", fontsize=FONT_PT - 1, color=VERMILION)


@style()
def save_figure(figure: Figure, folder: Path, name: str, *, spare_edits: bool = False) -> Path:
    """Write a figure as a PDF with editable text, and as a PNG.

    Parameters
    ----------
    figure : Figure
        Any matplotlib figure.
    folder : path
        Where the two files go.
    name : str
        Their name, without an extension.
    spare_edits : bool
        Whether an edited file of that name in an output folder is set aside, and not overwritten.

    Returns
    -------
    Path
        The PNG.

    Examples
    --------
    >>> save_figure(figure, "figures", "accuracy")  # doctest: +SKIP
    """
    engine = figure.get_layout_engine()
    if engine is not None:
        # Laid out once for both files. Saving would otherwise draw each of them twice.
        engine.execute(figure)
    figure.set_layout_engine(None)
    try:
        with atomic(Path(folder) / f"{name}.pdf", spare_edits) as partial:
            figure.savefig(partial, dpi=DPI, metadata={"CreationDate": None})
        with atomic(png := Path(folder) / f"{name}.png", spare_edits) as partial:
            figure.savefig(partial, dpi=DPI, pil_kwargs={"compress_level": 3})
    finally:
        figure.set_layout_engine(engine)
    return png


def _wrap(text: str, width: int) -> list[str]:
    # textwrap breaks after hyphens only, so underscores pass for hyphens while it measures.
    lines, start = [], 0
    for line in textwrap.wrap(text.replace("_", "-"), width, drop_whitespace=False):
        lines.append(text[start : start + len(line)].strip())
        start += len(line)
    return [line for line in lines if line]


@cache
def _settings() -> dict[Any, Any]:
    sizes = ("font.size", "axes.labelsize", "xtick.labelsize", "ytick.labelsize", "legend.fontsize")
    inked = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
    drawing = (
        "axes",
        "figure",
        "font",
        "grid",
        "image",
        "legend",
        "lines",
        "patch",
        "savefig",
        "text",
        "xtick",
        "ytick",
    )
    return {
        **{key: value for key, value in mpl.rcParamsDefault.items() if key.split(".")[0] in drawing},
        **dict.fromkeys(sizes, FONT_PT),
        **dict.fromkeys(inked, INK),
        **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.6),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size", "xtick.major.pad", "ytick.major.pad"), 2.5),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
        # Matplotlib looks up every family each time that it measures a text, so only those that need more get more.
        "font.family": usual_fonts()[:1],
        # Fitting each letter to the pixels is slow, and does not show at our resolution.
        "text.hinting": "no_hinting",
        "axes.titlesize": FONT_PT + 1,
        "axes.titlelocation": "left",
        # A fixed place spares matplotlib from measuring every label to find one.
        "axes.titley": 1.0,
        "axes.titlepad": 4,
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.formatter.useoffset": False,
        "figure.titlesize": FONT_PT + 1,
        "figure.labelsize": FONT_PT,
        "legend.handlelength": 1.2,
        "legend.handletextpad": 0.5,
        "legend.columnspacing": 1.4,
        "lines.linewidth": 1.1,
        "lines.markersize": 3.5,
        "image.cmap": SEQUENTIAL,
        "pdf.fonttype": 42,
        "ps.fonttype": 42,
        "svg.fonttype": "none",
    }


@style()
def fix_layout(figure: Figure) -> None:
    """Give every panel and label its final place. The figure must not be resized or added to afterwards.

    Matplotlib would measure each tick's label several times for every file, to place the axis label beside them.

    Parameters
    ----------
    figure : Figure
        It is changed in place.

    Examples
    --------
    >>> fix_layout(figure)  # doctest: +SKIP
    """
    # A key of colours finds its own place while it is drawn.
    panels = [ax for ax in figure.axes if ax.axison and ax.get_axes_locator() is None]
    axes = [axis for ax in panels for axis in (ax.xaxis, ax.yaxis)]
    for ax in panels:
        ax.spines[:].set_in_layout(False)
    for axis in axes:
        if not axis.get_label_text():
            axis.set_label_coords(0, 0)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    for axis in axes:
        if axis.get_label_text():
            _fix_label(axis)
        # A factor such as 1e6 is placed beyond the labels too.
        if not axis.get_offset_text().get_text():
            for tick in axis.majorTicks:
                tick.label1.set_in_layout(False)


def _fix_label(axis: Axis) -> None:
    axis.axes.apply_aspect()
    axis.get_tightbbox()
    in_pixels = axis.label.get_transform().transform(axis.label.get_position())
    axis.set_label_coords(*axis.axes.transAxes.inverted().transform(in_pixels))
