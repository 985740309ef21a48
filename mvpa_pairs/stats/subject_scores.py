"""Tests on named scores of each subject: between groups, along covariates, and as the user planned them.

The scores are a long table with the columns subject, task, roi, pair_type, group, term and value. `group` says whom a
score was pooled with. It is "all" for everyone, and a score that needs no pooling has only those rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.stats.between_subjects import EVERYONE, LINEAR_MODEL, Participants, Predictor, SubjectModel
from mvpa_pairs.stats.group_table import as_stats
from mvpa_pairs.stats.inference import ONE_SAMPLE, PAIRED, GroupEffect, Outcome, holm
from mvpa_pairs.tables import EXPLORATORY, PLANNED

PLANNED_FAMILY = "Planned"
BETWEEN_GROUPS = "{} between groups"
WITH_COVARIATES = "{} and covariates"

_WITHIN_SUBJECT = ("term", "task", "roi", "pair_type")


class Comparison(NamedTuple):
    """A planned test. Each list holds one name, or two for the first minus the second."""

    term: Sequence[str]
    task: Sequence[str]
    roi: Sequence[str]
    pair_type: Sequence[str] = (ALL_PAIRS,)
    group: Sequence[str] = (EVERYONE,)
    covariate: str | None = None
    against: float = 0.0


def participant_tests(scores: pd.DataFrame, participants: Participants, measure: str) -> pd.DataFrame:
    """Test each score of all pairs between every two groups, and along each covariate.

    Parameters
    ----------
    scores : DataFrame
        As this module describes.
    participants : Participants
        The subjects' groups and covariates, which all enter one model.
    measure : str
        What the scores are, such as "Accuracy". It names the families.

    Returns
    -------
    DataFrame
        Rows of stats.tsv. `p_corrected` is Holm's, within a family and task.

    Examples
    --------
    >>> participant_tests(scores, Participants(table, group="diagnosis"), "Accuracy")  # doctest: +SKIP
    """
    predictors = [each for column in participants.table for each in participants.predictors(str(column))]
    models: dict[tuple[str, ...], SubjectModel] = {}
    rows = []
    of_all_pairs = _within_groups(scores[scores["pair_type"] == ALL_PAIRS], participants).dropna(subset="value")
    for (task, roi, term), own in of_all_pairs.groupby(["task", "roi", "term"], sort=False):
        if (subjects := tuple(own["subject"])) not in models:
            models[subjects] = participants.model(subjects)
        outcomes = models[subjects].tests(own["value"].to_numpy(float), predictors)
        for (column, levels), outcome in zip(predictors, outcomes, strict=True):
            if outcome is None:
                continue
            row = {"test": LINEAR_MODEL, "task": task, "roi": roi, "term": term, "pair_type": ALL_PAIRS, "against": 0}
            if column == participants.group:
                row |= {"family": BETWEEN_GROUPS.format(measure), "group": _versus(levels)}
                row["effect"] = f"{term}: {' − '.join(levels)}"
            else:
                row |= {"family": WITH_COVARIATES.format(measure), "group": EVERYONE, "covariate": column}
                row["effect"] = f"{term}: {column}, {' − '.join(levels) or 'slope'}"
            between = "group" if column == participants.group else "covariate" * bool(levels)
            tested = {"measure": term, "between": between} | dict(zip(("first", "second"), levels, strict=False))
            rows.append(row | tested | outcome._asdict())
    stats = as_stats(pd.DataFrame(rows), EXPLORATORY).sort_values(
        ["family", "task", "roi"], kind="stable", ignore_index=True
    )
    return stats.assign(p_corrected=stats.groupby(["family", "task"])["p"].transform(lambda p: holm(p.to_numpy())))


def planned_tests(
    scores: pd.DataFrame, comparisons: Mapping[str, Comparison], participants: Participants | None = None
) -> pd.DataFrame:
    """Run the tests that were decided on beforehand, and correct them among themselves.

    Parameters
    ----------
    scores : DataFrame
        As this module describes.
    comparisons : dict of str to Comparison
        The tests, by name.
    participants : Participants, optional
        Needed where a comparison names a group or a covariate.

    Returns
    -------
    DataFrame
        One row of stats.tsv for each comparison, in their order. One that the data do not allow has no p. It still
        counts in Holm's correction, since it was planned.

    Examples
    --------
    >>> planned_tests(scores, {"faces": Comparison(["gain"], ["main"], ["FFA", "EBA"])})  # doctest: +SKIP
    """
    rows = []
    for name, comparison in comparisons.items():
        test, outcome = _planned_test(scores, comparison, participants)
        labels = {key: _versus(getattr(comparison, key)) for key in (*_WITHIN_SUBJECT, "group")}
        labels |= {"family": PLANNED_FAMILY, "effect": name, "test": test, "covariate": comparison.covariate or ""}
        rows.append(labels | {"against": comparison.against, "measure": labels["term"]} | outcome._asdict())
    stats = as_stats(pd.DataFrame(rows), PLANNED)
    return stats.assign(p_corrected=np.where(stats["p"].isna(), np.nan, holm(stats["p"].fillna(1).to_numpy())))


def _planned_test(scores: pd.DataFrame, planned: Comparison, participants: Participants | None) -> tuple[str, Outcome]:
    if participants is None or (list(planned.group) == [EVERYONE] and not planned.covariate):
        scores = scores[scores["group"] == EVERYONE]
    else:
        scores = _within_groups(scores, participants)
        if len(planned.group) == 1 and planned.group[0] != EVERYONE:
            scores = scores[scores["subject"].isin(participants.groups.get(planned.group[0], []))]
    signs, cells = zip(*_cells(scores, planned), strict=True)
    complete = pd.concat(cells, axis=1).dropna()
    if participants is not None and (planned.covariate or len(planned.group) == 2):
        predictor = Predictor(str(participants.group), tuple(planned.group))
        predictors = participants.predictors(planned.covariate) if planned.covariate else [predictor]
        outcomes = participants.model(list(complete.index)).tests(complete.to_numpy(float) @ signs, predictors)
        return LINEAR_MODEL, next(filter(None, outcomes), Outcome(len(complete)))
    effect = GroupEffect("", PAIRED if len(signs) > 1 else ONE_SAMPLE, cells, signs, planned.against)
    return effect.test, effect.outcome(complete.to_numpy(float)) if len(complete) > 1 else Outcome(len(complete))


def _cells(scores: pd.DataFrame, planned: Comparison) -> Iterator[tuple[int, pd.Series]]:
    """Each cell's sign in the difference, or in the difference of differences, and its subjects' scores."""
    for cell in product(*(zip(getattr(planned, key), (1, -1), strict=False) for key in _WITHIN_SUBJECT)):
        names, signs = zip(*cell, strict=True)
        inside = (scores[list(_WITHIN_SUBJECT)] == list(names)).all(axis=1)
        yield prod(signs), scores[inside].set_index("subject")["value"]


def _within_groups(scores: pd.DataFrame, participants: Participants) -> pd.DataFrame:
    """One row for each subject's score: as pooled within the subject's group, if that term is pooled at all."""
    own = scores["group"] != EVERYONE
    if participants.group is None:
        return scores[~own]
    return scores[own | ~scores["term"].isin(scores.loc[own, "term"].unique())]


def _versus(names: Sequence[str]) -> str:
    return " vs ".join(names)
