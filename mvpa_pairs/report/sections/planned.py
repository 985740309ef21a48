"""The planned tests in the report and in results.md, each with the cells that it compares."""

from functools import partial
from typing import Any

import pandas as pd

from mvpa_pairs.combination.corrected.fitted_rule import gain_name
from mvpa_pairs.combination.corrected.terms import GAIN
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, DisplayTable, Passage
from mvpa_pairs.report.figures.drawing import ReportFigure
from mvpa_pairs.report.figures.plots.cell_means import CellMeans, plot_cell_means
from mvpa_pairs.report.text.fitted_rules import rule_account
from mvpa_pairs.report.text.narrator import Narrator, in_cell
from mvpa_pairs.report.text.planned import (
    FACTOR_NAMES,
    as_written,
    covariate_effect,
    fixed_levels,
    level_name,
    planned_assumptions,
    planned_rows,
    planned_sentence,
    varied_factors,
)
from mvpa_pairs.sessions import with_session_column
from mvpa_pairs.stats.planned import PLANNED_CELLS
from mvpa_pairs.study.summary import leading_rois
from mvpa_pairs.tables import COVARIATES

_FIGURE = "planned"
# Of factors with as many levels, the first of these lies along the x axis. Groups do only if nothing else varies.
_ALONG_X = ("session", "pair_type", "roi", "task", "term")


def planned_figures(results: Results) -> list[ReportFigure]:
    """One figure, with a panel for each test that has several cells."""
    panels, by = {}, results.settings.get("displays", {}).get("by")
    factor_names = FACTOR_NAMES | ({"pair_type": by} if by else {})
    for row, cells in _cells_of_tests(results):
        varied = varied_factors(results, row)
        along = max((key for key in _ALONG_X if key in varied), key=lambda key: len(varied[key]), default="group")
        levels = _names(cells, [along]) if along == "term" else cells[along]
        shown = cells.assign(level=levels, series=_names(cells, [key for key in varied if key != along]))
        place = ", ".join(level_name(*level) for level in fixed_levels(results, row).items())
        factor, measure = _capitalised(factor_names[along]), _capitalised(_measure(results, row))
        panels[row.effect] = CellMeans(shown[["level", "series", "value", "ci_low", "ci_high"]], factor, measure, place)
    caption = (
        f"{_about_cells(results)}. The intervals include the variation between subjects, so two that overlap do "
        "not rule out a difference within subjects."
    )
    figure = ReportFigure(_FIGURE, "The cells of the planned comparisons", caption, partial(plot_cell_means, panels))
    return [figure] if panels else []


def planned_passages(narrator: Narrator) -> list[Passage]:
    """A sentence for each test, and one table of their cells."""
    results = narrator.results
    sentences = [planned_sentence(results, row) for row in planned_rows(results)]
    if not sentences:
        return []
    if see := narrator.see(_FIGURE):
        sentences.append(f"The means that were compared are plotted{see}.")
    rows = [
        {
            "Comparison": row.effect,
            "Measure": " in ".join(filter(None, [_measure(results, row), fixed_levels(results, row).get("roi")])),
            "Cell": name,
            "n": f"{cell.n:.0f}",
            "Weight": "" if pd.isna(cell.weight) else as_written(cell.weight),
            "Mean (95 % CI)": in_cell(cell.value, cell.ci_low, cell.ci_high),
        }
        for row, cells in _cells_of_tests(results)
        for name, cell in zip(_names(cells, list(varied_factors(results, row))), cells.itertuples(), strict=True)
    ]
    table = pd.DataFrame(rows)
    tables = [DisplayTable(_about_cells(results), table.loc[:, (table != "").any()])] if rows else []
    assumed = planned_assumptions(results)
    stated = {fit.assumption for fit in rule_account(results, leading_rois(results)).fits}
    if stated.intersection(assumed):
        sentences.append("The assumptions that are stated with the rule below apply here too.")
    sentences += [each for each in assumed if each not in stated]
    return [Passage(Chapter.RULE, "Planned comparisons", sentences, tables, is_main=True)]


def _cells_of_tests(results: Results) -> list[tuple[Any, pd.DataFrame]]:
    """Each test that has several cells, with those in the order of its levels. Sessions keep that of [input]."""
    cells, order = with_session_column(results[PLANNED_CELLS]), results.settings["input"].get("sessions", [])
    cells = cells.assign(when=cells.session.map({name: place for place, name in enumerate(order)}))
    by_test = dict(iter(cells.sort_values(["when", "cell"]).groupby("name")))
    return [(row, by_test[row.effect]) for row in planned_rows(results) if len(by_test.get(row.effect, ())) > 1]


def _names(cells: pd.DataFrame, factors: list[str]) -> list[str]:
    return [", ".join(map(level_name, factors, levels)) for levels in cells[factors].to_numpy()]


def _measure(results: Results, row: Any) -> str:
    name = "value" if "term" in varied_factors(results, row) else level_name("term", row.term)
    if name == GAIN:
        name = gain_name(results.design, results.settings["planned"][row.effect].get("pair_type", ()))
    covariate = results.settings["planned"][row.effect].get("covariate")
    return f"{covariate_effect(results, covariate).removeprefix('the ')} on {name}" if covariate else name


def _about_cells(results: Results) -> str:
    planned = [results.settings["planned"][row.effect] for row, _ in _cells_of_tests(results)]
    effects = ", or the covariate's effect in it," * any(each.get("covariate") for each in planned)
    is_adjusted = len(results[COVARIATES]) > 0 and any(len(each["group"]) > 1 for each in planned)
    adjusted = ". The means of groups are adjusted for the covariates" * is_adjusted
    return f"The mean of each cell{effects} over the subjects who entered the test, with its 95 % interval{adjusted}"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
