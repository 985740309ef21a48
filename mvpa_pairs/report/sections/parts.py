"""What a section of the report is made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.display_tables import DisplayTable
from mvpa_pairs.report.exhibits import Exhibit, file_name
from mvpa_pairs.report.narrator import Narrator
from mvpa_pairs.report.paging import in_parts, rows_with
from mvpa_pairs.tables import ResultTable

SUMMARY_ROWS = 20
"""How many rows of the summary figure a page has room for."""


class Chapter(IntEnum):
    """The parts of the page, in order."""

    RULE = 0
    PARTICIPANTS = 1
    DECODING = 2
    CONTROLS = 3
    PUBLISHED = 4


@dataclass(frozen=True)
class Topic:
    """A heading of the page, with its figures, the families of tests that belong under it, and further tables."""

    chapter: Chapter
    title: str
    exhibits: Sequence[Exhibit]
    families: Sequence[str] = ()
    tables: Sequence[DisplayTable] = ()
    note: str = ""
    """A sentence that holds for everything under the heading."""


@dataclass(frozen=True)
class Passage:
    """A paragraph of results.md in plain text, and its tables. Neighbours with one title share a heading."""

    chapter: Chapter
    title: str
    sentences: Sequence[str]
    """Empty ones are skipped, and so is a passage that has no others. The first may not begin with a user's name."""
    tables: Sequence[DisplayTable] = ()


@dataclass(frozen=True)
class ReportSection:
    """One analysis in the report.

    Attributes
    ----------
    topics
        Its parts of the page.
    methods
        A Jinja template for methods.md, used where the analysis has left rows in a table. It sees `results`, `tables`,
        `settings`, `design`, `cite`, `count`, `listed` and `span`. The lines of a paragraph are joined.
    facts
        Further values for that template.
    results
        Its paragraphs of results.md. By default it has none.
    """

    topics: Callable[[Results], list[Topic]]
    methods: str
    facts: Callable[[Results], dict[str, Any]] = lambda results: {}
    results: Callable[[Narrator], Iterable[Passage]] = lambda narrator: ()


def figures_of(
    results: Results,
    plot: Callable[..., Figure],
    table: ResultTable | pd.DataFrame,
    title: str,
    caption: str,
    each_task: bool = False,
    *,
    name: str = "",
    per_page: int = 16,
    **options: Any,
) -> list[Exhibit]:
    """A figure of a table, or one for each of its tasks. Without a `name`, the file is named after the function.

    `per_page` is how many ROIs the figure has room for, counting each once in every task. Past that it is split, and
    so are the tables among the `options`.
    """
    rows = table if isinstance(table, pd.DataFrame) else results.tables[table.name]
    name = name or plot.__name__.removeprefix("plot_")
    cells = rows.reindex(columns=["task", "roi"], fill_value="").drop_duplicates()
    figures = [(name, title, cells)] if len(cells) else []
    if cells.task.nunique() > 1 and (each_task or len(cells) > per_page):
        figures = [(file_name(name, task=t), f"{title}, {t}", own) for t, own in cells.groupby("task", sort=False)]
    exhibits = []
    for task_name, task_title, own in figures:
        for rois in in_parts(list(own.roi.unique()), per_page):
            kept = partial(
                _rows_in, tasks=own.task.unique(), rois=rois, name_tasks=results.tables["rois"].task.nunique() > 1
            )
            draw = partial(plot, kept(rows), **{key: kept(value) for key, value in options.items()})
            exhibits.append(Exhibit(task_name, task_title, caption, draw))
    return exhibits


def _rows_in(table: Any, tasks: Sequence[str], rois: Sequence[str], name_tasks: bool) -> Any:
    if not isinstance(table, pd.DataFrame):
        return table
    table = rows_with(table, task=tasks, roi=rois)
    return table if name_tasks or "task" not in table else table.assign(task="")


def response_unit(results: Results) -> str:
    """Our own GLM scales each run to its mean. Betas from elsewhere keep their unit."""
    return "% signal change" if results.tables["runs"].n_volumes.notna().any() else "units of the input"


def has_one_cell(results: Results) -> bool:
    """Whether there is one subject, task and ROI, so that a bar for each ROI would stand alone."""
    return len(results.tables["rois"]) == 1


def after_baeck(*numbers: int) -> str:
    return f"After Fig{'s' * (len(numbers) > 1)}. {' and '.join(map(str, numbers))} of Baeck et al. (2013)."
