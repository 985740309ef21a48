"""From a results folder to figures/, the texts and report.html."""

import re
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvpa_pairs import wording
from mvpa_pairs.errors import InputError
from mvpa_pairs.io.ledger import marker_of, remove_ours, telling_what_is_set_aside
from mvpa_pairs.io.results.access import sole_access
from mvpa_pairs.io.results.folder import RESOLVED_CONFIG, Results
from mvpa_pairs.report.contents import Chapter
from mvpa_pairs.report.figures.brain_views import about_anatomy, parcel_maps
from mvpa_pairs.report.figures.drawing import ReportFigure, collecting_afterwards, drawing, figure_numbers
from mvpa_pairs.report.methods import write_methods
from mvpa_pairs.report.page.chapters import chapters, quality_figures, topics
from mvpa_pairs.report.page.html import write_page
from mvpa_pairs.report.page.quality import quality_checks
from mvpa_pairs.report.page.roi_table import roi_table
from mvpa_pairs.report.page.tables import family_tables, planned_table
from mvpa_pairs.report.results_text import write_results_text
from mvpa_pairs.report.sections.parts import Topic
from mvpa_pairs.report.sections.planned import planned_figures
from mvpa_pairs.report.shown_rois import with_shown_rois
from mvpa_pairs.report.text.finding import finding
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.study.analyses.catalogue import load_results
from mvpa_pairs.study.analyses.decoding import AVERAGED, tested_on_averages
from mvpa_pairs.study.analyses.rule import RULE
from mvpa_pairs.tables import COVARIATES, FORMAT_VERSION, GROUPS, ONLY_TASK, ROIS, STATS

# The page opens with the first of these that the study has.
_OPENING_WITH_RULE = ("summary", "plane", "reliability", "responses")
_OPENING_WITHOUT = ("accuracy_matrix", "responses")
_TEXTS = {name: f"{name}.md" for name in ("results", "supplement", "methods")}
_LINKS = _TEXTS | {"settings": RESOLVED_CONFIG, "tables": "group/"}


def write_report(out: str | PathLike[str], n_jobs: int = 1) -> Path:
    """Draw every figure and write the texts and the page, from the saved results alone.

    It waits for any other job that is writing the group's results or the report.

    Parameters
    ----------
    out : path
        A finished results folder. One of format 2 keeps its methods.md, which describes the release that made it.
    n_jobs : int
        The number of processes that draw, or -1 for all cores.

    Returns
    -------
    Path
        The page, report.html.

    Examples
    --------
    >>> mp.report.write_report("results")  # doctest: +SKIP
    """
    # A lease would create a folder whose name was mistyped.
    with sole_access(Path(out)) if Path(out).is_dir() else nullcontext():
        return write_report_under_lease(Path(out), n_jobs)


@collecting_afterwards()
def write_report_under_lease(out: Path, n_jobs: int) -> Path:
    """`write_report` for a run, which has sole access to the folder already."""
    results = _in_order_of_config(load_results(out))
    if results.format_version == 1:
        cause = "These results are of format 1, whose verdicts came from an earlier method, and cannot be drawn again."
        raise InputError(cause, path=results.folder, fix="Run the study again, with `mvpa-pairs run`.")
    marker_of(results.folder, "results").touch()
    with telling_what_is_set_aside(results.folder):
        return _write(results, n_jobs)


def _write(whole: Results, n_jobs: int) -> Path:
    results = with_shown_rois(whole)
    page = results.folder / "report.html"
    remove_ours([page])
    contents, maps, checks = topics(results), parcel_maps(whole), quality_figures(results)
    cell_means = planned_figures(whole)
    figures = [*cell_means, *maps, *(figure for topic in contents for figure in topic.figures), *checks]
    with drawing(figures, results.folder / "figures", results.simulated, n_jobs) as pages:
        if whole.format_version == FORMAT_VERSION:
            write_methods(whole, results.folder / "methods.md")
        texts = _texts_of_page(whole, results, contents)
    pngs = {each.name: png for own in pages.values() for each, png in own.items()}
    drawn = [each for own in pages.values() for each in own]
    wanted = _OPENING_WITH_RULE if len(whole[RULE]) else _OPENING_WITHOUT
    opening = [each for stem in wanted for each in drawn if each.stem == stem][:1]
    numbers = figure_numbers([*opening, *(each for each in drawn if each not in opening)])
    write_results_text(whole, results.folder / "results.md", numbers, results.folder / "supplement.md")

    def later(own: Iterable[ReportFigure]) -> list[ReportFigure]:
        return [each for figure in own for each in pages[figure] if each not in opening]

    return write_page(
        "report.html",
        page,
        results=results,
        links={name: path for name, path in _LINKS.items() if (results.folder / path).exists()},
        opening=opening,
        cell_means=later(cell_means),
        parcel_maps=later(maps),
        chapters=chapters([replace(topic, figures=later(topic.figures)) for topic in contents], texts["tests"]),
        pngs=pngs,
        numbers=numbers,
        quality_figures=later(checks),
        wording=wording,
        **texts,
    )


def _texts_of_page(whole: Results, results: Results, contents: Sequence[Topic]) -> dict[str, Any]:
    """Those of its values that need no figure."""
    slopes = set(whole[COVARIATES].dropna(subset="value").covariate)
    published = [family for topic in contents if topic.chapter == Chapter.PUBLISHED for family in topic.families]
    return {
        "facts": _facts(whole),
        "finding": finding(whole),
        "planned": planned_table(whole[STATS], slopes),
        "n_rois": whole[ROIS].roi.nunique(),
        "n_shown": results[ROIS].roi.nunique(),
        "rois": (rois := roi_table(whole)),
        "sortable": rois.folded,
        "accuracy_note": f"{AVERAGED}." * tested_on_averages(whole),
        "anatomy": about_anatomy(results),
        "tests": family_tables(results[STATS], published, slopes),
        "quality": quality_checks(results),
    }


def _facts(results: Results) -> list[str]:
    """The study's size, for the line under the title."""
    rois, sizes = results[ROIS], results[GROUPS].group.value_counts().sort_index()
    groups = f" ({', '.join(f'{name}: {n}' for name, n in sizes.items())})" * bool(len(sizes))
    names = map(task_and_session, rois.task.unique())
    tasks, sessions = (dict.fromkeys(filter(None, each)) for each in zip(*names, strict=True))
    facts = [
        wording.count(len(results.subjects), "subject") + groups,
        wording.listed([task for task in tasks if task != ONLY_TASK], 6),
        f"session{'s' * (len(sessions) > 1)} {wording.listed(sessions, 6)}" * bool(sessions),
        wording.count(rois.roi.nunique(), "ROI"),
    ]
    return list(filter(None, facts))


def _by_its_numbers(name: str) -> tuple[str, str]:
    """A key that sorts parcel_2 before parcel_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name


def _ranked(names: pd.Series, order: Sequence[str]) -> np.ndarray:
    """The place of each name in that order. Others come last."""
    codes, distinct = names.factorize(use_na_sentinel=False)
    places = {name: place for place, name in enumerate(order)}
    return np.array([places.get(name, len(order)) for name in distinct], int)[codes]


def _in_order_of_config(results: Results) -> Results:
    """Tasks, sessions and ROIs in the order that the user listed them, so that all figures and tables agree."""
    named, rois = results.settings["input"], results.tables[ROIS.name]
    listed = {"task": named.get("task", []), "session": named.get("sessions", [])}
    listed["roi"] = list(results.settings.get("rois", {}))
    found = {key: sorted(set(rois.get(key, [])), key=_by_its_numbers) for key in listed}
    orders = {key: list(dict.fromkeys([*names, *found[key]])) for key, names in listed.items()}

    def ordered(table: pd.DataFrame) -> pd.DataFrame:
        places = [_ranked(table[key], names) for key, names in reversed(orders.items()) if key in table]
        return table.take(np.lexsort(places)).reset_index(drop=True) if places and len(table) else table

    return replace(results, tables={name: ordered(table) for name, table in results.tables.items()})
