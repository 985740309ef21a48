"""Exploratory tests on named scores of each subject, between groups and along covariates.

The scores are a long table with the columns subject, task, roi, pair_type, group, term and value. `group` says whom a
score was pooled with. It is "all" for everyone, and a score that needs no pooling has only those rows.
"""

import pandas as pd

from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.stats.between_subjects import EVERYONE, LINEAR_MODEL, Participants, SubjectModel
from mvpa_pairs.stats.group_table import as_exploratory

BETWEEN_GROUPS = "{} between groups"
WITH_COVARIATES = "{} and covariates"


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
    of_all_pairs = within_groups(scores[scores["pair_type"] == ALL_PAIRS], participants).dropna(subset="value")
    for (task, roi, term), own in of_all_pairs.groupby(["task", "roi", "term"], sort=False):
        if (subjects := tuple(own["subject"])) not in models:
            models[subjects] = participants.model(subjects)
        outcomes = models[subjects].tests(own["value"].to_numpy(float), predictors)
        for (column, levels), outcome in zip(predictors, outcomes, strict=True):
            if outcome is None:
                continue
            row = {"test": LINEAR_MODEL, "task": task, "roi": roi, "term": term, "pair_type": ALL_PAIRS, "against": 0}
            if column == participants.group:
                row |= {"family": BETWEEN_GROUPS.format(measure), "group": " vs ".join(levels)}
                row["effect"] = f"{term}: {' − '.join(levels)}"
            else:
                row |= {"family": WITH_COVARIATES.format(measure), "group": EVERYONE, "covariate": column}
                row["effect"] = f"{term}: {column}, {' − '.join(levels) or 'slope'}"
            between = "group" if column == participants.group else "covariate" * bool(levels)
            tested = {"measure": term, "between": between} | dict(zip(("first", "second"), levels, strict=False))
            rows.append(row | tested | outcome._asdict())
    return as_exploratory(pd.DataFrame(rows)).sort_values(["family", "task", "roi"], kind="stable", ignore_index=True)


def within_groups(scores: pd.DataFrame, participants: Participants) -> pd.DataFrame:
    """One row for each subject's score: as pooled within the subject's group, if that term is pooled at all."""
    own = scores["group"] != EVERYONE
    if participants.group is None:
        return scores[~own]
    return scores[own | ~scores["term"].isin(scores.loc[own, "term"].unique())]
