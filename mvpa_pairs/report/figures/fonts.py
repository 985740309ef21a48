"""Finding a font on this machine for the characters that the usual ones lack."""

from collections.abc import Iterator
from functools import cache

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


@cache
def usual_fonts() -> list[str]:
    """Liberation Sans has Arial's measures. DejaVu Sans comes with matplotlib, and has the most characters."""
    installed = set(font_manager.get_font_names())
    return [*[name for name in ("Arial", "Liberation Sans") if name in installed][:1], "DejaVu Sans"]


@cache
def font_files() -> list[str]:
    """Asked afresh of the system, since matplotlib's own list is as old as its first use. Plain faces come first."""
    return sorted(font_manager.findSystemFonts(), key=lambda path: ("sans" not in path.lower(), len(path), path))


def cover_scripts(figure: Figure) -> None:
    """Give each text that needs them further fonts to fall back on."""
    for text in _texts(figure):
        if not text.get_text().isascii():
            further = filter(None, map(_font_for, text.get_text()))
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *further])))


def _texts(figure: Figure) -> Iterator[Text]:
    """`findobj` would also make every minor tick, which is slow."""
    for artist in figure.get_children():
        for part in artist.get_children() if isinstance(artist, Axes) else [artist]:
            if isinstance(part, Axis):
                yield from (part.label, *(tick.label1 for tick in part.majorTicks))
            else:
                yield from part.findobj(Text)


@cache
def _font_for(character: str) -> str | None:
    """None if no font has it."""
    for name in usual_fonts():
        if character.isascii() or _has(font_manager.findfont(name), character):
            return name
    for path in font_files():
        if _has(path, character):
            font_manager.fontManager.addfont(path)
            return FT2Font(path).family_name
    return None


def _has(path: str, character: str) -> bool:
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return False
    # Fonts of fixed bitmaps, such as coloured emoji, cannot be drawn at our sizes.
    return font.scalable and font.get_char_index(ord(character)) > 0
