"""A figure of the report before it is drawn, and drawing many of them."""

import gc
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from mvpa_pairs.compute import start_tasks, worker_processes, workers_for
from mvpa_pairs.io.results.clearing import remove_figures
from mvpa_pairs.io.writing import file_label, read_record, write_bytes, write_record
from mvpa_pairs.provenance import OF_FIGURES, report_digest, versions
from mvpa_pairs.report.figures.fonts import font_files
from mvpa_pairs.report.figures.paging import pages_of
from mvpa_pairs.report.figures.style import fix_layout, mark_simulated, save_figure
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.study.reuse.steps import content_of, fingerprint

_STORE = ".store"
_FORMATS = ("pdf", "png")
# A worker spends as long on its imports as on this many figures.
_FIGURES_WORTH_A_WORKER = 10


@dataclass(frozen=True)
class ReportFigure:
    """`draw` raises NotEstimable where the study has nothing to show.

    It is a `partial` of a module's function, so that it can be sent to a worker process, and its arguments are all
    that the figure depends on. `pages_of` divides it if it is too long. Figures of one name are parts of one figure,
    and are numbered once they are drawn.
    """

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]
    folded: bool = False

    @property
    def stem(self) -> str:
        """The name without the task, ROI or part that it is of."""
        return re.sub(r"_[a-z]+-.*", "", self.name)


def file_name(stem: str, **entities: str) -> str:
    task, session = task_and_session(entities.get("task", ""))
    entities = {"task": task, "ses": session} | entities | {"task": task} if session else entities
    return "_".join([stem, *(f"{key}-{file_label(name)}" for key, name in entities.items())])


def figure_numbers(figures: Iterable[ReportFigure]) -> dict[str, int]:
    """The number of each figure that was drawn, given in the page's order. A stem stands for its first figure."""
    numbers: dict[str, int] = {}
    for number, each in enumerate(figures, 1):
        numbers[each.name] = number
        numbers.setdefault(each.stem, number)
    return numbers


@contextmanager
def drawing(
    figures: Sequence[ReportFigure], folder: Path, simulated: bool, n_jobs: int
) -> Iterator[dict[ReportFigure, dict[ReportFigure, Path]]]:
    """Replace the figures of an earlier report. Workers draw, during the block, those whose data or code have changed.

    When the block ends, the dict has each figure's pages under their final names and titles, each with its PNG. A
    figure that has nothing to show has no pages.
    """
    drawn: dict[ReportFigure, dict[ReportFigure, Path]] = {each: {} for each in figures}
    store = folder.absolute() / _STORE
    tools = [report_digest(), versions(OF_FIGURES), font_files()]
    keys = {each: fingerprint(tools, simulated, content_of(each.draw)) for each in figures}
    due = {key: each for each, key in keys.items() if _stored_pages(store, key) is None}
    finished = set(keys.values()) - set(due)
    for path in store.glob("*"):
        if path.stem.partition("-")[0] not in finished:
            path.unlink()
    # Processes, since matplotlib's settings are shared between threads.
    with worker_processes():
        n_workers = workers_for(len(due), n_jobs, _FIGURES_WORTH_A_WORKER)
        started = start_tasks([partial(_draw, each, store, key, simulated) for key, each in due.items()], n_workers)
        yield drawn
        list(started)
    remove_figures(folder)
    pages = [(each, stem) for each, key in keys.items() for stem in _stored_pages(store, key) or []]
    for (each, stem), page in zip(pages, _numbered([each for each, _ in pages]), strict=True):
        for suffix in _FORMATS:
            write_bytes((store / f"{stem}.{suffix}").read_bytes(), folder / f"{page.name}.{suffix}")
        drawn[each][page] = folder / f"{page.name}.png"


def _stored_pages(store: Path, key: str) -> list[str] | None:
    """The stems of a figure's files, or None unless all are there."""
    stems: list[str] | None = read_record(store / f"{key}.json").get("pages")
    return stems if all((store / f"{stem}.{suffix}").exists() for stem in stems or [] for suffix in _FORMATS) else None


def _numbered(pages: Sequence[ReportFigure]) -> Iterator[ReportFigure]:
    n_parts, so_far = Counter(page.name for page in pages), Counter[str]()
    for page in pages:
        so_far[page.name] += 1
        part, of = so_far[page.name], n_parts[page.name]
        name, title = file_name(page.name, part=str(part)), f"{page.title} ({part} of {of})"
        yield replace(page, name=name, title=title) if of > 1 else page


@contextmanager
def collecting_afterwards() -> Iterator[None]:
    """Search for garbage only when the block ends, and then only among what is new.

    A figure is a web of cycles. While it grows, Python would search it and all else again and again, and would then
    take it for long-lived and keep its pixels.

    Examples
    --------
    >>> with collecting_afterwards():
    ...     gc.isenabled()
    False
    """
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(0)
        if was_collecting:
            gc.enable()


@collecting_afterwards()
def _draw(each: ReportFigure, store: Path, key: str, simulated: bool) -> None:
    stems: list[str] = []
    for figure in pages_of(each.draw):
        if simulated:
            mark_simulated(figure)
        fix_layout(figure)
        stems.append(save_figure(figure, store, f"{key}-{len(stems)}").stem)
    write_record({"pages": stems}, store / f"{key}.json")
