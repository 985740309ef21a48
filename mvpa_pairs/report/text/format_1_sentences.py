"""The rule in a folder of format 1, which has each subject's own weights, and a verdict that is only a sentence."""

from collections.abc import Iterator, Sequence

import pandas as pd

from mvpa_pairs.combination.corrected.pseudo_values import FEWEST_FOR_GROUP
from mvpa_pairs.combination.corrected.terms import MAX_WEIGHT, MIN_WEIGHT
from mvpa_pairs.combination.corrected.verdict import CANNOT_TELL, WEIGHTED
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.constituents import UNCORRECTED, constituent_scores
from mvpa_pairs.report.text.rule_account import ALSO_WEIGHTED
from mvpa_pairs.report.wording import extent, listed, number, span


def format_1_sentences(results: Results, rois: Sequence[str]) -> Iterator[str]:
    """Each verdict as it was saved, with the weights behind it. Where there is none, the uncorrected weights."""
    tables = results.tables
    verdicts = tables["verdict"][(tables["verdict"].pair_type == ALL_PAIRS) & tables["verdict"].roi.isin(rois)]
    if verdicts.empty:
        return
    has_tasks = verdicts.task.nunique() > 1
    own = tables["weights_corrected"][tables["weights_corrected"].pair_type == ALL_PAIRS].dropna(subset="value")
    uncorrected = constituent_scores(tables["constituent_weights"], results.design)
    uncorrected = uncorrected[uncorrected.method == UNCORRECTED]
    for verdict, rows in verdicts.groupby("verdict", sort=False):
        places = list(zip(rows.task, rows.roi, strict=True))
        names = [roi + f" (task {task})" * has_tasks for task, roi in places]
        if verdict == CANNOT_TELL:
            # A few subjects may have corrected weights by luck where the group has none, so those are never quoted.
            named = (name + _of_constituents(uncorrected, place) for name, place in zip(names, places, strict=True))
            yield f"The data could not tell which rule holds in {listed(named)}."
            continue
        by_place = own.merge(rows[["task", "roi"]]).groupby(["term", "task", "roi"]).value
        means, sizes = by_place.mean(), by_place.size()[MAX_WEIGHT]
        in_every_task = len(rows) == verdicts.roi.isin(rows.roi).sum()
        where = listed(rows.roi.unique() if in_every_task else names)
        yield (
            f"The responses to pairs were consistent with the verdict “{verdict}” in {where}: in "
            f"{span(sizes, 'subject')}, the corrected weight of the stronger part was {extent(means[MAX_WEIGHT])}, "
            f"and that of the weaker {extent(means[MIN_WEIGHT])}."
        )
        if few := [name for name, place in zip(names, places, strict=True) if sizes[place] < FEWEST_FOR_GROUP]:
            yield f"In {listed(few)}, this describes those subjects only."
    if (verdicts.verdict == WEIGHTED).any():
        yield ALSO_WEIGHTED
    yield "An earlier release made these results, and did not check how well the rule fits."


def _of_constituents(scores: pd.DataFrame, place: tuple[str, str]) -> str:
    rows = scores[(scores.task == place[0]) & (scores.roi == place[1])]
    means = rows.groupby("constituent", sort=False).value.mean()
    if len(means) != 2:
        return ""
    named = listed(f"{number(mean)} for {name}" for name, mean in means.items())
    return f" (uncorrected weights {named}, n = {rows.subject.nunique()})"
