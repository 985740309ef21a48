"""A planned comparison in words, from its section of the config and its row of stats.tsv."""

from typing import Any

import pandas as pd

from mvpa_pairs.combination.corrected.terms import Term, term_names
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.text.fitted_rules import fitted_rules
from mvpa_pairs.report.text.rule_account import term_name
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.tables import COVARIATES, PLANNED, ROIS, STATS
from mvpa_pairs.wording import ALPHA, estimate_and_test, number


def planned_rows(results: Results) -> list[Any]:
    """The rows of stats.tsv that were planned, in the user's order."""
    stats = results[STATS]
    rows = {row.effect: row for row in stats[stats.status == PLANNED].itertuples()}
    return [rows[name] for name in results.settings.get("planned", {}) if name in rows]


def planned_sentence(results: Results, row: Any, in_full: bool = True) -> str:
    """What was tested and how it came out. `in_full` adds the statistic and the effect size."""
    what = _tested(results, row)
    if pd.isna(row.p):
        return f"The planned comparison {row.effect}, of {what}, could not be tested in these data."
    side = "above" if row.estimate > row.against else "below"
    outcome = f"was significantly {side}" if row.p_corrected < ALPHA else "did not differ significantly from"
    null = number(row.against).rstrip("0").rstrip(".")
    numbers = estimate_and_test(row, in_full, is_slope(results, row))
    return f"In the planned comparison {row.effect}, {what} {outcome} {null} ({numbers})."


def planned_assumptions(results: Results) -> list[str]:
    """What the fits take on trust whose terms the planned comparisons test."""
    planned = results.settings.get("planned", {}).values()
    of_rule = [each for each in planned if set(each["term"]) & set(term_names(results.design))]
    fits = [
        fit
        for fit in fitted_rules(results)
        if any(
            fit.roi in (each["roi"] or [fit.roi]) and fit.group in (each.get("group") or [EVERYONE]) for each in of_rule
        )
    ]
    return list(dict.fromkeys(fit.assumption for fit in fits if fit.assumption and fit.pair_type == ALL_PAIRS))


def is_slope(results: Results, row: Any) -> bool:
    """Whether a row of stats.tsv tests a covariate of numbers."""
    rows = results[COVARIATES]
    return bool(rows.value[rows.covariate == row.covariate].notna().any())


def _covariate_effect(results: Results, covariate: str) -> str:
    """What the estimate for a covariate is: a slope, or the difference between its two levels."""
    rows = results[COVARIATES]
    levels = sorted(set(rows.level[rows.covariate == covariate].dropna()) - {""}, reverse=True)
    return f"the effect of {covariate} ({' − '.join(levels)})" if levels else f"the effect of one unit of {covariate}"


def _tested(results: Results, row: Any) -> str:
    planned = results.settings["planned"][row.effect]
    what = " minus ".join(term_name(Term.named(name)) for name in planned["term"])
    has_tasks = results[ROIS].task.nunique() > 1
    places, differences = [], []
    for key, phrase, is_plain in (
        ("roi", "in {}", False),
        ("task", "in task {}", not has_tasks),
        ("pair_type", "for pairs of type {}", row.pair_type == ALL_PAIRS),
        ("group", "in group {}", row.group == EVERYONE),
    ):
        if len(planned.get(key, ())) == 2:
            differences.append(" − ".join(planned[key]))
        elif not is_plain:
            places.append(phrase.format(getattr(row, key)))
    what = " ".join([what, *places])
    if differences:
        what = f"the difference{' of differences' * (len(differences) > 1)} in {what} ({'; '.join(differences)})"
    return f"{_covariate_effect(results, planned['covariate'])} on {what}" if planned.get("covariate") else what
