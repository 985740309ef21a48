"""Reading back what a figure or a page shows."""

import html
import re
from itertools import combinations
from unittest import mock

import numpy as np
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.text import Text


def drawn_labels(figure):
    """(text, box) of each label that reaches the canvas."""
    drawn = []

    def record(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn.append((text.get_text(), text.get_window_extent(renderer).frozen()))

    with mock.patch.object(Text, "draw", record):
        figure.draw_without_rendering()
    return drawn


def label_faults(figure):
    """The labels that are cut off by the figure's edge, or that run into each other."""
    labels = drawn_labels(figure)
    assert labels
    edge = figure.bbox.padded(1)
    clipped = [text for text, box in labels if not (edge.contains(*box.min) and edge.contains(*box.max))]
    inner = [(text, *box.padded(-1).extents) for text, box in labels]
    return clipped + [
        (a[0], b[0]) for a, b in combinations(inner, 2) if a[1] < b[3] and b[1] < a[3] and a[2] < b[4] and b[2] < a[4]
    ]


def bar_heights(ax):
    """From left to right."""
    corners = sorted((path.vertices[1] for path in ax.collections[0].get_paths()), key=lambda corner: corner[0])
    return [corner[1] for corner in corners]


def error_bars(ax):
    segments = sorted((line for line in _only(ax, LineCollection).get_segments() if len(line)), key=lambda s: s[0, 0])
    return np.array(segments)[:, :, 1]


def points(ax):
    return np.concatenate([each.get_offsets().data for each in ax.collections if isinstance(each, PathCollection)])


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def page_text(page):
    markup = re.sub(r"<style>.*?</style>|<[^>]*>", " ", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(markup).split())


def _only(ax, kind):
    (collection,) = (each for each in ax.collections if isinstance(each, kind))
    return collection
