"""What a section of the report is made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, DisplayTable, Passage
from mvpa_pairs.report.figures.drawing import ReportFigure, file_name
from mvpa_pairs.report.figures.paging import in_parts, rows_with
from mvpa_pairs.report.figures.style import FONT_PT, GREY, style
from mvpa_pairs.report.text.narrator import Narrator
from mvpa_pairs.study.analyses.decoding import AVERAGED, tested_on_averages
from mvpa_pairs.tables import ROIS, RUNS, ResultTable

SUMMARY_ROWS = 20
"""How many rows of the summary figure a page has room for."""


@dataclass(frozen=True)
class Topic:
    """A heading of the page, with its figures, the families of tests that belong under it, and further tables."""

    chapter: Chapter
    title: str
    figures: Sequence[ReportFigure]
    families: Sequence[str] = ()
    tables: Sequence[DisplayTable] = ()
    note: str = ""
    """A sentence that holds for everything under the heading."""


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
) -> list[ReportFigure]:
    """A figure of a table, or one for each of its tasks. Without a `name`, the file is named after the function.

    `per_page` is how many ROIs the figure has room for, counting each once in every task. Past that it is split, and
    so are the tables among the `options`.
    """
    rows = table if isinstance(table, pd.DataFrame) else results[table]
    name = name or plot.__name__.removeprefix("plot_")
    cells = rows.reindex(columns=["task", "roi"], fill_value="").drop_duplicates()
    by_task = [(name, title, cells)] if len(cells) else []
    if cells.task.nunique() > 1 and (each_task or len(cells) > per_page):
        by_task = [(file_name(name, task=t), f"{title}, {t}", own) for t, own in cells.groupby("task", sort=False)]
    figures = []
    for task_name, task_title, own in by_task:
        for rois in in_parts(list(own.roi.unique()), per_page):
            kept = partial(_rows_in, tasks=own.task.unique(), rois=rois, name_tasks=results[ROIS].task.nunique() > 1)
            draw = partial(plot, kept(rows), **{key: kept(value) for key, value in options.items()})
            figures.append(ReportFigure(task_name, task_title, caption, draw))
    return figures


def _rows_in(table: Any, tasks: Sequence[str], rois: Sequence[str], name_tasks: bool) -> Any:
    if not isinstance(table, pd.DataFrame):
        return table
    table = rows_with(table, task=tasks, roi=rois)
    return table if name_tasks or "task" not in table else table.assign(task="")


def response_unit(results: Results) -> str:
    """Our own GLM scales each run to its mean. Betas from elsewhere keep their unit."""
    return "% signal change" if results[RUNS].n_volumes.notna().any() else "units of the input"


def has_one_cell(results: Results) -> bool:
    """Whether there is one subject, task and ROI, so that a bar for each ROI would stand alone."""
    return len(results[ROIS]) == 1


def after_baeck(*numbers: int) -> str:
    return f"After Fig{'s' * (len(numbers) > 1)}. {' and '.join(map(str, numbers))} of Baeck et al. (2013)."


def about_accuracies(results: Results, *topics: Topic) -> list[Topic]:
    """The topics, with that said under their headings and in their figures, if it is so."""
    if not tested_on_averages(results):
        return list(topics)
    return [
        replace(
            topic,
            note=f"{AVERAGED}, which gives higher accuracies than testing on single runs.",
            figures=[replace(each, draw=partial(_marked, each.draw)) for each in topic.figures],
        )
        for topic in topics
    ]


@style()
def _marked(draw: Callable[[], Figure]) -> Figure:
    figure = draw()
    # The layout keeps a line free for a title, which the mark of simulated data shares.
    figure.suptitle(" ", fontsize=FONT_PT - 1)
    figure.text(0.005, 1 - 0.04 / figure.get_figheight(), AVERAGED, va="top", fontsize=FONT_PT - 1, color=GREY)
    return figure
