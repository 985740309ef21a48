"""A planned comparison in words, from its section of the config and its row of stats.tsv."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mvpa_pairs.combination.corrected.fitted_rule import gain_name, term_name, type_in_words
from mvpa_pairs.combination.corrected.terms import Term, term_names
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.text.fitted_rules import fitted_rules
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.stats.planned import F_TEST, FACTORS, Levels, sum_of_weights
from mvpa_pairs.tables import COVARIATES, PLANNED, ROIS, STATS
from mvpa_pairs.wording import ALPHA, estimate_and_test, listed

FACTOR_NAMES = {
    "term": "measure",
    "roi": "ROI",
    "task": "task",
    "session": "session",
    "pair_type": "type of pair",
    "group": "group",
}
_AT_ONE_LEVEL = {
    "roi": "in {}",
    "task": "in task {}",
    "session": "in session {}",
    "pair_type": "for {}",
    "group": "in group {}",
}


def planned_rows(results: Results) -> list[Any]:
    """The rows of stats.tsv that were planned, in the user's order."""
    stats = results[STATS]
    rows = {row.effect: row for row in stats[stats.status == PLANNED].itertuples()}
    return [rows[name] for name in results.settings.get("planned", {}) if name in rows]


def planned_sentence(results: Results, row: Any, in_full: bool = True) -> str:
    """What was tested and how it came out. `in_full` adds the statistic and the effect size."""
    what, is_significant = _tested(results, row), row.p_corrected < ALPHA
    if pd.isna(row.p):
        return f"The planned comparison {row.effect}, of {what}, could not be tested in these data."
    if row.test == F_TEST:
        outcome = "was significant" if is_significant else "was not significant"
    elif is_significant:
        outcome = f"was significantly {'above' if row.estimate > row.against else 'below'} {as_written(row.against)}"
    else:
        outcome = f"did not differ significantly from {as_written(row.against)}"
    numbers = estimate_and_test(row, in_full, is_slope(results, row))
    return f"In the planned comparison {row.effect}, {what} {outcome} ({numbers})."


def planned_assumptions(results: Results) -> list[str]:
    """What the fits take on trust whose terms the planned comparisons test."""
    planned = results.settings.get("planned", {}).values()
    of_rule = [each for each in planned if set(each["term"]) & set(term_names(results.design))]
    fits = [
        fit
        for fit in fitted_rules(results)
        if any(
            fit.roi in (each["roi"] or [fit.roi])
            and fit.group in (each.get("group") or [EVERYONE])
            and fit.pair_type in (each.get("pair_type") or [ALL_PAIRS])
            for each in of_rule
        )
    ]
    return list(dict.fromkeys(fit.assumption for fit in fits if fit.assumption))


def is_slope(results: Results, row: Any) -> bool:
    """Whether a row of stats.tsv tests a covariate of numbers."""
    rows = results[COVARIATES]
    return bool(rows.value[rows.covariate == row.covariate].notna().any())


def varied_factors(results: Results, row: Any) -> dict[str, Levels]:
    """The factors of which a test names several levels, or weighs one."""
    planned = results.settings["planned"][row.effect]
    named = {key: planned.get(key, []) for key in FACTORS}
    return {key: levels for key, levels in named.items() if len(levels) > 1 or isinstance(levels, Mapping)}


def fixed_levels(results: Results, row: Any) -> dict[str, str]:
    """Where a test stays, without what goes without saying: the only task, all pairs and everyone."""
    task, session = task_and_session(row.task)
    has_tasks = len({task_and_session(name)[0] for name in results[ROIS].task.unique()}) > 1
    levels = {"roi": row.roi, "task": task * has_tasks, "session": session}
    levels |= {"pair_type": row.pair_type * (row.pair_type != ALL_PAIRS), "group": row.group * (row.group != EVERYONE)}
    return {key: name for key, name in levels.items() if name and key not in varied_factors(results, row)}


def level_name(factor: str, name: str) -> str:
    """A level as it stands among others. One that is a number says what it is of, as in "session 2"."""
    if factor == "term":
        return term_name(Term.named(name)).removeprefix("the ")
    return name if any(map(str.isalpha, name)) else f"{FACTOR_NAMES[factor].removesuffix(' of pair')} {name}"


def as_written(value: float) -> str:
    """A number of the config, with a real minus sign."""
    return f"{value:zg}".replace("-", "−")


def covariate_effect(results: Results, covariate: str) -> str:
    """What the estimate for a covariate is: a slope, or the difference between its two levels."""
    rows = results[COVARIATES]
    levels = sorted(set(rows.level[rows.covariate == covariate].dropna()) - {""}, reverse=True)
    return f"the effect of {covariate} ({' − '.join(levels)})" if levels else f"the effect of one unit of {covariate}"


def _tested(results: Results, row: Any) -> str:
    planned, varied = results.settings["planned"][row.effect], varied_factors(results, row)
    terms = varied.pop("term", planned["term"])
    if isinstance(terms, Mapping):
        what = f"the score ({_formula('term', terms)})"
    else:
        gain = gain_name(results.design, planned.get("pair_type", ()))
        names = [term_name(Term.named(name), gain) for name in terms]
        what = " minus ".join(names) if len(names) < 3 else f"the difference between {listed(names)}"
    for key, name in fixed_levels(results, row).items():
        what += " " + _AT_ONE_LEVEL[key].format(type_in_words(name) if key == "pair_type" else name)

    means = {key: levels for key, levels in varied.items() if _is_plain_mean(levels)}
    contrasts = {key: levels for key, levels in varied.items() if key not in means}
    formulas = [_formula(key, levels) for key, levels in contrasts.items()]
    factors = [f"{FACTOR_NAMES[key]} ({formula})" for key, formula in zip(contrasts, formulas, strict=True)]
    what += "".join(f" averaged over {listed(level_name(key, name) for name in means[key])}" for key in means)
    if any(map(sum_of_weights, contrasts.values())):
        what = f"the weighted sum over {listed(factors)} of {what}"
    elif len(contrasts) > 1:
        what = f"the interaction of {listed(factors)} on {what}"
    elif any(isinstance(levels, Mapping) for levels in contrasts.values()):
        what = f"the contrast of {what} ({formulas[0]})"
    elif any(len(levels) > 2 for levels in contrasts.values()):
        what = f"the effect of {factors[0]} on {what}"
    elif contrasts:
        what = f"the difference in {what} ({formulas[0]})"
    return f"{covariate_effect(results, planned['covariate'])} on {what}" if planned.get("covariate") else what


def _is_plain_mean(levels: Levels) -> bool:
    weights = levels.values() if isinstance(levels, Mapping) else ()
    return len(weights) > 1 and all(math.isclose(weight * len(weights), 1) for weight in weights)


def _formula(factor: str, levels: Levels) -> str:
    """Such as "post − pre", "−0.5 × low + 0.5 × high" or, for an F test, "V1, V2 and V4"."""
    names = [level_name(factor, name) for name in levels]
    if not isinstance(levels, Mapping):
        return " − ".join(names) if len(names) == 2 else listed(names)
    parts = [
        ("−" if weight < 0 else "+", name if abs(weight) == 1 else f"{abs(weight):g} × {name}")
        for name, weight in zip(names, levels.values(), strict=True)
        if weight
    ]
    (sign, first), *others = parts
    return " ".join([sign.strip("+") + first, *map(" ".join, others)])
