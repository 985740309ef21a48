"""Scores of two ROIs or two tasks, set side by side for a within-subject test."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from mvpa_pairs.sessions import in_session, task_and_session
from mvpa_pairs.stats.inference import PAIRED, GroupEffect, difference, two_level_anova
from mvpa_pairs.stats.scores import KEYS, in_every

# Past this, the comparisons of every two ROIs are too many to read or to survive the correction.
MAX_ROIS_COMPARED_IN_TWOS = 8
OTHER_ROIS = "the other ROIs"

SIDES = (0, 1)


class Question(NamedTuple):
    """Effects to test in each task and ROI of `scores`. An effect whose cells are not there is not tested."""

    family: str
    """Within one task, the tests of a family are corrected together."""
    scores: pd.DataFrame
    effects: Sequence[GroupEffect]


def side_differences(measures: Sequence[str]) -> list[GroupEffect]:
    """Each measure on the first side minus the same on the second."""
    return [difference((SIDES[0], each), (SIDES[1], each), each)._replace(measure=each) for each in measures]


def interaction(first: str, second: str) -> GroupEffect:
    """Whether the difference between two cells differs between the two sides of a comparison."""
    effect = two_level_anova({"side": SIDES, "cell": (first, second)})["side", "cell"]
    return effect._replace(name=f"{first} − {second}", test=PAIRED)


def between_rois(scores: pd.DataFrame) -> pd.DataFrame:
    """Columns (side, cell), with "A vs B" as the ROI: every two ROIs or, if they are many, each and the rest's mean."""
    rois = sorted(scores.index.unique("roi"))
    if len(rois) <= MAX_ROIS_COMPARED_IN_TWOS:
        return _side_by_side("roi", dict.fromkeys(combinations(rois, 2), scores))
    by_subject = scores.groupby(level=["task", "subject"])
    n_others = by_subject.transform("count") - 1
    rest = (by_subject.transform("sum") - scores) / n_others.where(n_others > 0)
    both = pd.concat([scores, rest], axis=1, keys=SIDES).rename(index=f"{{}} vs {OTHER_ROIS}".format, level="roi")
    return _with_sides(both, "roi", [(roi, OTHER_ROIS) for roi in rois])


def between_tasks(table: pd.DataFrame, items: list[str], score: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    """Columns (side, cell), with "A vs B" as the task, scored on the `items` that a subject has in both tasks.

    Tasks are compared within each session.
    """
    sessions = {name: task_and_session(name)[1] for name in sorted(table["task"].unique())}
    twos = [(first, second) for first, second in combinations(sessions, 2) if sessions[first] == sessions[second]]
    return _side_by_side("task", {two: score(in_every(table, "task", two, ["roi", "subject", *items])) for two in twos})


def _side_by_side(level: str, by_two: Mapping[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    sides = {
        _versus(*two): pd.concat([scores.xs(name, level=level) for name in two], axis=1, keys=SIDES)
        for two, scores in by_two.items()
        if not scores.empty
    }
    return _with_sides(pd.concat(sides, names=[level]).reorder_levels(KEYS), level, by_two) if sides else pd.DataFrame()


def _versus(first: str, second: str) -> str:
    (first, session), (second, _) = map(task_and_session, (first, second))
    return in_session(f"{first} vs {second}", session)


def _with_sides(scores: pd.DataFrame, level: str, twos: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """With the two names behind each "A vs B", so that nobody has to read them out of it."""
    scores.attrs = {"between": level, "sides": {_versus(*two): two for two in twos}}
    return scores
