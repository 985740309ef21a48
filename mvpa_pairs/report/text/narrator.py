"""What each analysis needs to put its results into words: the tests that matter, figure numbers, and tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import DisplayTable
from mvpa_pairs.report.shown_rois import MOST_ROIS_SHOWN
from mvpa_pairs.report.text.planned import is_slope
from mvpa_pairs.sessions import task_and_session, task_in_words
from mvpa_pairs.study.summary import leading_rois
from mvpa_pairs.tables import ROIS, STATS
from mvpa_pairs.wording import (
    ALPHA,
    NO_VALUE,
    estimate_and_test,
    extent,
    has_width,
    in_series,
    listed,
    number,
    number_like,
    p_value,
    statistic_of,
)

_PLACE = ["task", "roi"]
_MOST_QUOTED = 3


class Narrator:
    """Sentences and tables for results.md and supplement.md. All are plain text, which is escaped when it is written.

    One task and ROI is reported in full in a sentence. Several get a summary, and a table with the numbers.

    Parameters
    ----------
    results : Results
        The whole study.
    figures : dict of str to int
        The number of each figure in the report.

    Attributes
    ----------
    rois : list of str
        Those that are reported one by one: all, or the leading ones if there are many.
    levels : dict
        The names of the "tasks" and of the "sessions".
    tasks_are : str
        Those of the two that vary, since the tables' `task` holds both.
    is_brief : bool
        Whether there is one ROI, whose numbers stand in sentences and not in tables.

    Examples
    --------
    >>> narrator = Narrator(mp.load_results("results"), {"accuracy": 4})  # doctest: +SKIP
    >>> narrator.see("accuracy")  # doctest: +SKIP
    ' (Figure 4)'
    """

    def __init__(self, results: Results, figures: Mapping[str, int]) -> None:
        self.results, self._figures = results, figures
        places = results[ROIS]
        self.has_tasks = places.task.nunique() > 1
        tasks, sessions = zip(("", ""), *map(task_and_session, places.task.unique()), strict=True)
        self.levels = {"tasks": list(dict.fromkeys(tasks[1:])), "sessions": list(dict.fromkeys(sessions[1:]))}
        self.tasks_are = listed(name for name, own in self.levels.items() if len(own) > 1)
        self.rois = list(places.roi.unique()) if places.roi.nunique() <= MOST_ROIS_SHOWN else leading_rois(results)
        self.is_brief = places.roi.nunique() == 1

    def see(self, *names: str) -> str:
        """A reference in brackets to those of the figures that were drawn, with the parts of any that was split."""
        split = tuple(f"{name}_{entity}-" for name in names for entity in ("task", "part"))
        found = sorted({n for name, n in self._figures.items() if name in names or name.startswith(split)})
        return f" (Figure{'s' * (len(found) > 1)} {listed(found)})" if found else ""

    def place(self, task: str, roi: str) -> str:
        if not roi:
            return task_in_words(task)
        return f"{roi} ({task_in_words(task)})" if self.has_tasks else roi

    def at(self, task: str, roi: str) -> str:
        """Such as " in LOC", or nothing where the study has no other place."""
        return f" in {self.place(task, roi)}" if self.has_tasks or (roi and len(self.rois) > 1) else ""

    def within(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows of the ROIs that are reported one by one, and those that belong to no ROI."""
        return rows[rows.roi.isin([*self.rois, ""])]

    def tests(self, families: str | Sequence[str], **wanted: Any) -> pd.DataFrame:
        """The rows of stats.tsv in these families, in every ROI, that have the `wanted` value in each column."""
        stats = self.results[STATS]
        stats = stats[stats.family.isin([families] if isinstance(families, str) else families)]
        return stats[(stats[list(wanted)] == list(wanted.values())).all(axis=1)]

    def outcome(self, what: str, rows: pd.DataFrame, null: str = "0") -> str:
        """Whether one effect lay above or below its `null`, as a sentence that begins with `what`."""
        rows = rows[rows.p.notna()]
        if rows.empty:
            return ""
        signs = (rows.p_corrected < ALPHA) * rows.statistic.gt(0).map({True: 1, False: -1})
        phrases = {1: "was significantly above", -1: "was significantly below", 0: "did not differ significantly from"}
        if len(rows) == 1:
            (row,) = rows.itertuples()
            return f"{what}{self.at(row.task, row.roi)} {phrases[signs.iloc[0]]} {null} ({self.numbers(row)})."
        shown = number_like(*rows.estimate)
        clauses = [
            f"{phrase} {null} {self._where(rows[signs == sign], rows)}"
            for sign, phrase in phrases.items()
            if (signs == sign).any() and (sign or not signs.any())
        ]
        ends = f"{shown(rows.estimate.min())} to {shown(rows.estimate.max())}"
        return f"{what} {', and '.join(clauses)} ({'overall ' * (signs.nunique() > 1)}range {ends})."

    def significant(self, what: str, rows: pd.DataFrame, name: Callable[[Any], str] | None = None) -> str:
        """The clearest of the tests that `what` names. They are not counted, as several may show one effect."""
        rows = rows[rows.p.notna()]
        if rows.empty:
            return ""
        passed = rows[rows.p_corrected < ALPHA].sort_values("p", kind="stable")
        most, in_full = (1, False) if self.is_brief else (_MOST_QUOTED, True)
        # The effects in one place tend to say the same thing.
        clearest = passed.drop_duplicates(_PLACE) if len(passed.drop_duplicates(_PLACE)) >= most else passed
        quoted = [
            f"{(name or self._effect)(row)} ({self.numbers(row, in_full)})" for row in clearest[:most].itertuples()
        ]
        if len(rows) == 1:
            (row,) = rows.itertuples()
            outcome = "significant" if quoted else "not significant"
            return f"The test {what} was {outcome}: {(name or self._effect)(row)} ({self.numbers(row, in_full)})."
        if not quoted:
            return f"No test {what} was significant."
        return f"The tests {what} were significant for {in_series(quoted)}{', among others' * (len(passed) > most)}."

    def numbers(self, row: Any, in_full: bool = True) -> str:
        return estimate_and_test(row, in_full, is_slope(self.results, row))

    def table_of_tests(
        self, title: str, rows_by_name: Mapping[str, pd.DataFrame], is_main: bool = False
    ) -> list[DisplayTable]:
        """The tests that `outcome` could only summarise. A study of one ROI gets only the main tables."""
        if self.is_brief and not is_main:
            return []
        cells = [
            {
                "ROI": self.place(row.task, row.roi),
                "Measure": name,
                "n": f"{row.n:.0f}",
                "Estimate (95 % CI)": in_cell(row.estimate, row.ci_low, row.ci_high),
                "Test": statistic_of(row),
                "p": p_value(row.p_corrected),
                "d": number(row.effect_size),
            }
            for name, rows in rows_by_name.items()
            if rows.p.count() > 1
            for row in self.within(rows[rows.p.notna()]).itertuples()
        ]
        table = pd.DataFrame(cells)
        if cells and table.Measure.nunique() == 1:
            title, table = f"{title}: {cells[0]['Measure']}", table.drop(columns="Measure")
        return [DisplayTable(title, table)] if cells else []

    def means(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The subjects' mean of each column of `scores`, whose index has task and roi, in the ROIs reported."""
        means = scores.groupby(level=_PLACE, sort=False).mean().dropna(axis=1, how="all").dropna(how="all")
        return means.loc[sorted((place for place in means.index if place[1] in self.rois), key=self._rank)]

    def table_of_means(self, title: str, means: pd.DataFrame) -> list[DisplayTable]:
        """For several ROIs. A sentence can hold the means of one."""
        if self.is_brief or len(means) < 2:
            return []
        shown = number_like(*means.to_numpy().ravel())
        cells = means.map(shown).set_axis([self.place(*place) for place in means.index])
        return [DisplayTable(title, cells.reset_index(names="ROI"))]

    def _rank(self, place: tuple[str, str]) -> tuple[int, int]:
        return list(self.results[ROIS].task.unique()).index(place[0]), self.rois.index(place[1])

    def _where(self, some: pd.DataFrame, rows: pd.DataFrame) -> str:
        task = self.tasks_are.replace("tasks", "task").replace("sessions", "session")
        unit = task if rows.roi.nunique() == 1 else f"ROI and {task}" if rows.task.nunique() > 1 else "ROI"
        places, passed = self.results[ROIS].query("n_voxels > 0"), (some.p_corrected < ALPHA).all()
        # The rows may be a choice among the tests, so they speak only for the places that they have.
        if len(some) == len(places.drop_duplicates(_PLACE)):
            return f"in {'every' if passed else 'any'} {unit}"
        if len(some) > 2 * _MOST_QUOTED:
            return f"in {len(some):,} of {len(rows):,} {'ROIs' if unit == 'ROI' else 'cases'}"
        return f"in {listed(map(self.place, some.task, some.roi), word='and' if passed else 'or')}"

    def _effect(self, row: Any) -> str:
        return row.effect + self.at(row.task, row.roi)


def in_cell(value: float, low: float, high: float, shown: Callable[[float], str] | None = None) -> str:
    """An estimate with its interval, for a table of results.md."""
    if pd.isna(value):
        return NO_VALUE
    shown = shown or number_like(value, low, high)
    return shown(value) + f" ({shown(low)} to {shown(high)})" * has_width(low, high)


def each_mean(means: pd.DataFrame, phrase: str = "{value} for {name}") -> str:
    """Each column's value, or its range over the rows, as a list."""
    shown = number_like(*means.to_numpy().ravel())
    return listed(phrase.format(name=name, value=extent(means[name].dropna(), shown)) for name in means)
