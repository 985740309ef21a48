"""The tests that were decided on beforehand. Each is a contrast of cells within subjects, in a model between them.

The scores are those of `subject_scores`.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.sessions import in_session
from mvpa_pairs.stats.between_subjects import EVERYONE, LINEAR_MODEL, Participants, SubjectModel
from mvpa_pairs.stats.group_table import as_stats
from mvpa_pairs.stats.inference import ONE_SAMPLE, PAIRED, Outcome, holm
from mvpa_pairs.stats.subject_scores import within_groups
from mvpa_pairs.tables import PLANNED, ResultTable

PLANNED_FAMILY = "Planned"
F_TEST = "F test with corrected degrees of freedom"

WITHIN_SUBJECT = ("term", "roi", "task", "session", "pair_type")
FACTORS = (*WITHIN_SUBJECT, "group")
PLANNED_CELLS = ResultTable(
    "planned_cells",
    ("name", "term", "task", "roi", "pair_type", "group"),
    ("value", "ci_low", "ci_high", "weight", "n", "cell"),
)

Levels = Sequence[str] | Mapping[str, float]
"""One name, two for the first minus the second, more for whether they differ at all, or each name's weight."""


class Comparison(NamedTuple):
    """A planned test. Where several factors have several levels, their weights multiply, as in an interaction."""

    term: Levels
    task: Levels
    roi: Levels
    pair_type: Levels = (ALL_PAIRS,)
    group: Levels = (EVERYONE,)
    session: Levels = ("",)
    covariate: str | None = None
    against: float = 0.0


def weights_of(levels: Levels) -> np.ndarray:
    """float[contrast, level]. Only a list of three or more has several contrasts, which span all its differences."""
    if isinstance(levels, Mapping):
        return np.array([list(levels.values())], float)
    return -np.diff(np.eye(len(levels)), axis=0) if len(levels) > 1 else np.ones((1, 1))


def sum_of_weights(levels: Levels) -> float:
    """0 for a difference, a trend or an F test, and 1 for one level or a mean."""
    weights = weights_of(levels)[0]
    return 0.0 if abs(weights.sum()) < 1e-9 * abs(weights).max() else float(weights.sum())


def planned_tests(
    scores: pd.DataFrame, comparisons: Mapping[str, Comparison], participants: Participants | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Run the tests that were decided on beforehand, and correct them among themselves.

    Parameters
    ----------
    scores : DataFrame
        As `subject_scores` describes.
    comparisons : dict of str to Comparison
        The tests, by name.
    participants : Participants, optional
        Needed where a comparison names a group or a covariate.

    Returns
    -------
    stats : DataFrame
        One row of stats.tsv for each comparison, in their order. One that the data do not allow has no p. It still
        counts in Holm's correction, since it was planned.
    cells : DataFrame
        The rows of planned_cells.tsv. A test's estimate is the sum of its cells' `value` times their `weight`.

    Examples
    --------
    >>> planned_tests(scores, {"faces": Comparison(["gain"], ["main"], ["FFA", "EBA"])})  # doctest: +SKIP
    """
    rows, cells = [], []
    for name, planned in comparisons.items():
        test, outcome, own_cells = _planned_test(scores, planned, participants)
        labels = _keys({key: _label(getattr(planned, key)) for key in FACTORS})
        labels |= {"family": PLANNED_FAMILY, "effect": name, "test": test, "covariate": planned.covariate or ""}
        rows.append(labels | {"against": planned.against, "measure": labels["term"]} | outcome._asdict())
        cells += [{"name": name, "cell": number} | cell for number, cell in enumerate(own_cells, 1)]
    stats = as_stats(pd.DataFrame(rows), PLANNED)
    corrected = np.where(stats["p"].isna(), np.nan, holm(stats["p"].fillna(1).to_numpy()))
    return stats.assign(p_corrected=corrected), PLANNED_CELLS.stack([pd.DataFrame(cells)])


def _planned_test(
    scores: pd.DataFrame, planned: Comparison, participants: Participants | None
) -> tuple[str, Outcome, list[dict[str, Any]]]:
    factors = [getattr(planned, key) for key in WITHIN_SUBJECT]
    cells = [_keys(dict(zip(WITHIN_SUBJECT, names, strict=True))) for names in product(*factors)]
    within, between = reduce(np.kron, map(weights_of, factors)), weights_of(planned.group)
    is_f_test, counts = len(within) * len(between) > 1, within.any(axis=0)
    modelled = participants if planned.covariate or len(planned.group) > 1 else None
    test = F_TEST if is_f_test else LINEAR_MODEL if modelled else PAIRED if counts.sum() > 1 else ONE_SAMPLE

    values = _cell_scores(_of_groups(scores, planned, participants), cells)
    values = values[values.loc[:, counts].notna().all(axis=1)]
    model, groups = _model(values.index, planned, modelled)
    if model is None:
        return test, Outcome(len(values)), []
    complete = values.loc[:, counts].to_numpy(float)
    if is_f_test:
        outcome = model.f_test(complete, within[:, counts], between @ groups)
    else:
        outcome = model.t_test(complete, within[0, counts], between[0] @ groups, planned.against)

    described = []
    for (group, name), (place, cell) in product(enumerate(planned.group), enumerate(cells)):
        # A subject may lack a cell whose weight is 0.
        known = values[place].dropna()
        own, means = (model, groups) if len(known) == len(values) else _model(known.index, planned, modelled)
        found = own.t_test(known.to_numpy(float)[:, None], np.ones(1), means[group]) if own else Outcome(0)
        n = known.index.isin(modelled.groups.get(name, known.index)).sum() if modelled else len(known)
        weight = np.nan if is_f_test else between[0, group] * within[0, place] + 0.0
        numbers = {"value": found.estimate, "ci_low": found.ci_low, "ci_high": found.ci_high, "weight": weight, "n": n}
        described.append(cell | {"group": name} | numbers)
    return test, outcome, described


def _of_groups(scores: pd.DataFrame, planned: Comparison, participants: Participants | None) -> pd.DataFrame:
    """The scores of the subjects who enter the model. Several groups are compared in the model of everyone."""
    if participants is None or (list(planned.group) == [EVERYONE] and not planned.covariate):
        return scores[scores["group"] == EVERYONE]
    scores, (first, *others) = within_groups(scores, participants), planned.group
    return scores if others or first == EVERYONE else scores[scores["subject"].isin(participants.groups.get(first, []))]


def _cell_scores(scores: pd.DataFrame, cells: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    """float[subject, cell]"""
    keys = list(cells[0])
    for key in keys:
        scores = scores[scores[key].isin({cell[key] for cell in cells})]
    found = {names: rows.set_index("subject")["value"] for names, rows in scores.groupby(keys)}
    columns = [found.get(tuple(cell.values()), pd.Series(dtype=float)) for cell in cells]
    return pd.concat(columns, axis=1, ignore_index=True)


def _model(
    subjects: pd.Index, planned: Comparison, participants: Participants | None
) -> tuple[SubjectModel | None, np.ndarray]:
    """The model of these subjects, if they allow it, and for each named group the contrast that gives its value."""
    model = participants.model(list(subjects)) if participants else SubjectModel(pd.DataFrame(index=subjects))
    if not model.is_identified:
        return None, np.empty(0)
    if participants and planned.covariate:
        contrasts = [model.contrast(*participants.predictors(planned.covariate))]
    elif participants:
        contrasts = [model.adjusted_mean(str(participants.group), name) for name in planned.group]
    else:
        contrasts = [np.ones(1)]
    return (None, np.empty(0)) if any(each is None for each in contrasts) else (model, np.array(contrasts))


def _keys(levels: Mapping[str, str]) -> dict[str, str]:
    """As the tables have them, where a session goes with its task."""
    task = in_session(levels["task"], levels["session"])
    return {key: name for key, name in levels.items() if key != "session"} | {"task": task}


def _label(levels: Levels) -> str:
    if isinstance(levels, Mapping):
        return ", ".join(f"{name} ({weight:g})" for name, weight in levels.items())
    return " vs ".join(levels)
