"""Group means, the rows of stats.tsv and the permutation tests, as a reader sees them."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.report.contents import DisplayTable
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.stats.planned import PLANNED_FAMILY
from mvpa_pairs.tables import PLANNED
from mvpa_pairs.wording import ALPHA, NO_VALUE, count, number, p_value, with_interval


def family_tables(stats: pd.DataFrame, unstarred: Collection[str], slopes: Collection[str]) -> dict[str, DisplayTable]:
    """The exploratory tests. The families in `unstarred` get no mark of significance.

    `slopes` are the covariates that are numbers, whose effect size is a partial r.
    """
    families = stats[stats.family != PLANNED_FAMILY].groupby("family", sort=False)
    return {str(family): _family_table(str(family), rows, family not in unstarred, slopes) for family, rows in families}


def planned_table(stats: pd.DataFrame, slopes: Collection[str]) -> DisplayTable | None:
    """The planned tests, each under the user's name for it and with what it tests."""
    if (rows := stats[stats.family == PLANNED_FAMILY]).empty:
        return None
    table = _family_table("Planned", rows, True, slopes)
    cells = table.cells.drop(columns="Effect")
    cells.insert(0, "Name", list(rows.effect))
    cells.insert(1, "Tests", [_what_is_tested(row) for row in rows.itertuples()])
    return replace(table, cells=cells, longest_unfolded=len(rows))


def _what_is_tested(row: Any) -> str:
    scope = [row.pair_type] * (row.pair_type != ALL_PAIRS) + [row.group] * (row.group != EVERYONE)
    along = [f"along {row.covariate}"] if pd.notna(row.covariate) and row.covariate else []
    return ", ".join([row.term, *scope, *along, *[f"against {row.against:g}"] * bool(row.against)])


def _family_table(family: str, rows: pd.DataFrame, starred: bool, slopes: Collection[str]) -> DisplayTable:
    cells = pd.DataFrame([_cells(row, starred, slopes) for row in rows.itertuples()])
    cells = cells.loc[:, (cells != "").any()]
    passed = int((rows.p_corrected < ALPHA).sum())
    title = f"{family}: {count(len(rows), 'test')}" + f", {passed} with corrected p < {ALPHA}" * starred
    numbers = ("n", "Estimate [95 % CI]", "Statistic", "p", "Holm p", "Effect size")
    return DisplayTable(title, cells, numbers, longest_unfolded=0)


def _cells(row: Any, starred: bool, slopes: Collection[str]) -> dict[str, str]:
    is_anova = pd.notna(row.df2)
    statistic = f"F({row.df1:.4g}, {row.df2:.4g})" if is_anova else f"t({row.df1:.4g})"
    tested = pd.notna(row.p)
    is_slope = row.covariate in slopes
    return {
        "Task": row.task,
        "ROI": row.roi,
        "Effect": row.effect,
        "n": f"{row.n:.0f}",
        "Estimate [95 % CI]": with_interval(row.estimate, row.ci_low, row.ci_high),
        "Statistic": f"{statistic} = {number(row.statistic)}"
        if tested
        else "no variance"
        if pd.notna(row.estimate) or (row.n > 1 and row.status != PLANNED)
        else "too few values",
        "p": p_value(row.p),
        "Holm p": p_value(row.p_corrected) + (" *" if starred and row.p_corrected < ALPHA else ""),
        "Effect size": f"{'ηp²' if is_anova else 'r' if is_slope else 'd'} = {number(row.effect_size)}"
        if tested
        else NO_VALUE,
    }
