"""Pages that are one file and work offline. A template extends base.html, and may import parts.html."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from PIL import Image

from mvpa_pairs.io.writing import write_text
from mvpa_pairs.version import __version__

_PIXELS_PER_INCH_ON_SCREEN = 144


@cache
def environment() -> jinja2.Environment:
    """Templates are named by their path in report/templates. Every value is escaped in those that end in .html."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mvpa_pairs.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals.update(
        version=__version__, embedded_image=embedded_image, script=_script, script_hash=_script_hash
    )
    return templates


def write_page(template: str, path: Path, **values: Any) -> Path:
    write_text(environment().get_template(template).render(**values), path)
    return path


def _script(template: str) -> Markup:
    return Markup(environment().get_template(template).render())


def _script_hash(template: str) -> Markup:
    """By which a page allows this script of ours, and no other."""
    return Markup(f"sha256-{base64.b64encode(hashlib.sha256(_script(template).encode()).digest()).decode()}")


def embedded_image(png: Path, description: str) -> Markup:
    """An <img> that holds the file, sized so that text is equally large in every figure."""
    with Image.open(png) as image:
        width, height = (round(size * _PIXELS_PER_INCH_ON_SCREEN / image.info["dpi"][0]) for size in image.size)
    content = base64.b64encode(png.read_bytes()).decode()
    tag = Markup('<img alt="{}" width="{}" height="{}" src="data:image/png;base64,{}">')
    return tag.format(description, width, height, content)
