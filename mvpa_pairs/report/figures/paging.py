"""Sharing out a figure that is longer than a page among several."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import pandas as pd
from matplotlib.figure import Figure

from mvpa_pairs.compute import even_shares
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.report.figures.style import PAGE_HEIGHT

_Item = TypeVar("_Item")

# A table is divided by the first of these that has several values.
_DIVIDING_COLUMNS = ("task", "roi", "covariate", "pair_type", "group", "term")


def in_parts(items: Sequence[_Item], most: int) -> list[Sequence[_Item]]:
    """Divide items evenly among as few figures as will hold them.

    Parameters
    ----------
    items : sequence
        What the figures show.
    most : int
        How many of them a page has room for.

    Returns
    -------
    list of sequence

    Examples
    --------
    >>> in_parts("abcdefg", most=3)
    ['ab', 'cd', 'efg']
    """
    return even_shares(items, math.ceil(len(items) / most))


def pages_of(draw: Callable[[], Figure]) -> Iterator[Figure]:
    """Draw a figure or, if it turns out longer than a page, as many figures of its parts as are needed.

    Parameters
    ----------
    draw : functools.partial
        Its first argument is what is divided: a table, a dict, or another such function. Tables among its keywords
        are divided along with a table.

    Yields
    ------
    Figure
        One for each part that has something to show.

    Examples
    --------
    >>> figures = list(pages_of(partial(plot_responses, responses)))  # doctest: +SKIP
    """
    try:
        figure = draw()
    except NotEstimable:
        return
    share = PAGE_HEIGHT / figure.get_figheight()
    if share >= 1 or len(parts := _divided(draw, share)) < 2:
        yield figure
        return
    for part in parts:
        yield from pages_of(part)


def rows_with(table: Any, **wanted: Sequence[str]) -> Any:
    """Keep the rows that have these values, in those of the columns that the table has.

    Parameters
    ----------
    table : DataFrame
        Anything else is returned as it is.
    **wanted : sequence of str
        The values to keep, by column.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> len(rows_with(pd.DataFrame({"roi": ["LOC", "FFA"]}), roi=["LOC"], task=["oneback"]))
    1
    """
    for column, values in wanted.items():
        if isinstance(table, pd.DataFrame) and column in table:
            table = table[table[column].isin(values)]
    return table


def _divided(draw: Any, share: float) -> list[Callable[[], Figure]]:
    """Functions that each draw at most about this share of the data."""

    def parts(items: list[Any]) -> list[Sequence[Any]]:
        return in_parts(items, max(1, int(share * len(items))))

    def of(data: Any, **wanted: Sequence[str]) -> Callable[[], Figure]:
        options = {key: rows_with(value, **wanted) for key, value in draw.keywords.items()}
        return partial(draw.func, rows_with(data, **wanted), *others, **options)

    whole, *others = draw.args
    if isinstance(whole, partial):
        return [of(part) for part in _divided(whole, share)]
    if isinstance(whole, Mapping):
        return [of(dict(part)) for part in parts(list(whole.items()))]
    for column in _DIVIDING_COLUMNS:
        if column in whole and len(values := list(whole[column].unique())) > 1:
            return [of(whole, **{column: part}) for part in parts(values)]
    return []
