"""Fitting users' names into the room that a figure has for them."""

import math
from collections.abc import Iterable, Sequence
from itertools import takewhile

from mvpa_pairs.report.figures.style import as_label, columns_of

# What one character and one line of a label take, in inches.
CHARACTER = 0.062
LINE = 0.125
SMALL_LINE = 0.088
"""A line in the smaller size, set as close to the next as can be read."""


def distinct_labels(names: Sequence[str], width: int, max_lines: int) -> list[str]:
    """`as_label` of each. Names that shortening would make alike show the place where they differ instead."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(as_label(name, width, max_lines), []).append(name)
    labels = {group[0]: label for label, group in alike.items()}
    room = width * max_lines
    for group in (group for group in alike.values() if len(group) > 1):
        shared = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*group, strict=False)))
        start = max(0, shared - 3)
        for name in group:
            labels[name] = as_label(f"{name[: room // 3]}…{name[start:]}"[: room - 1] + "…", width, max_lines)
    return [labels[name] for name in names]


def joined_label(names: Sequence[str], width: int, lines_each: int = 3) -> str:
    """On one line if they fit, and else each on lines of its own."""
    if columns_of(together := ", ".join(names)) <= width:
        return as_label(together, width)
    return "\n".join(as_label(name, width, lines_each) for name in names)


def spaced_ticks(labels: Sequence[str], inches: float) -> tuple[range, Sequence[str]]:
    """Keep every nth of the labels along an axis, so that they do not overlap in the smaller size.

    Parameters
    ----------
    labels : sequence of str
        One line for each whole number from 0.
    inches : float
        The length that they share.

    Returns
    -------
    range, sequence of str
        The places of the ticks, and their labels.

    Examples
    --------
    >>> spaced_ticks(["a", "b", "c", "d"], 0.2)
    (range(0, 4, 2), ['a', 'c'])
    """
    step = max(1, math.ceil(len(labels) * SMALL_LINE / inches - 0.01))
    return range(0, len(labels), step), labels[::step]


def characters_in(inches: float) -> int:
    return max(4, int(inches / CHARACTER))


def text_width(labels: Iterable[str]) -> float:
    return CHARACTER * max((columns_of(line) for label in labels for line in label.splitlines()), default=0)


def text_height(labels: Iterable[str]) -> float:
    return LINE * max((len(label.splitlines()) for label in labels), default=0)
