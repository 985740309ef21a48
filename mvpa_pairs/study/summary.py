"""Each ROI at a glance, for the terminal and the report alike."""

from itertools import combinations

import pandas as pd

from mvpa_pairs.combination.corrected.terms import GAIN
from mvpa_pairs.combination.corrected.verdict import BIAS_MARGIN
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.sessions import with_session_column
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.stats.subject_scores import BETWEEN_GROUPS
from mvpa_pairs.study.analyses import rule
from mvpa_pairs.study.analyses.decoding import DECODING
from mvpa_pairs.study.analyses.responses import RELIABILITY
from mvpa_pairs.tables import GROUPS, ROIS, STATS
from mvpa_pairs.wording import ALPHA

PLACE = ["task", "roi"]
WHOLE = {"pair_type": ALL_PAIRS, "group": EVERYONE}
"""The keys of a fit besides its place, with the values that they have in the fit for all pairs and all subjects."""
FIT = [*PLACE, *WHOLE]
MOST_LEADING_ROIS = 6

_MOST_LEADING_FITS = 8


def leading_rois(results: Results) -> list[str]:
    """The few ROIs that the report opens with. No outcome plays a part in the choice.

    Those of the planned comparisons come first, then the config's own in its order, and then those named for a
    searchlight. The rest are ranked by the reliability of the singles, the number of subjects, and size.

    Parameters
    ----------
    results : Results
        The whole study, with all of its ROIs.

    Returns
    -------
    list of str
        At most six, and fewer where there are several tasks.

    Examples
    --------
    >>> leading_rois(mp.load_results("results"))  # doctest: +SKIP
    ['LOC', 'FFA']
    """
    settings, sizes = results.settings, results[ROIS]
    sizes = sizes[sizes.n_voxels > 0]
    by_roi = sizes.groupby("roi", sort=False)
    measures = pd.DataFrame({"subjects": by_roi.subject.nunique(), "size": by_roi.n_voxels.median()})
    measures.insert(0, "reliability", results[RELIABILITY].groupby("roi").reliability.mean())
    ranked = measures.astype(float).sort_values(list(measures), ascending=False, kind="stable").index
    planned = [roi for comparison in settings.get("planned", {}).values() for roi in comparison["roi"]]
    wanted = dict.fromkeys([*planned, *settings.get("rois", {}), *settings["searchlight"]["rois"], *ranked])
    room = min(MOST_LEADING_ROIS, max(1, _MOST_LEADING_FITS // max(1, sizes.task.nunique())))
    return [roi for roi in wanted if roi in ranked][:room]


def mean_by_roi(table: pd.DataFrame, column: str) -> pd.Series:
    """For each task and ROI, the mean over subjects of each subject's mean."""
    return table[column].astype(float).groupby([table[key] for key in (*PLACE, "subject")]).mean().groupby(PLACE).mean()


def rule_differences(results: Results) -> pd.DataFrame:
    """The exploratory tests in stats.tsv that compare one term of the rule between places, types of pair or groups."""
    stats = results[STATS]
    families = [*rule.CORRECTED_FAMILIES, *rule.NO_RUNS_FAMILIES, BETWEEN_GROUPS.format(rule.MEASURE)]
    is_of_term = stats.measure.notna() & (stats.measure != "")
    return stats[stats.family.isin(families) & stats.between.isin(FIT) & stats.p_corrected.notna() & is_of_term]


def shown_fits(results: Results) -> pd.DataFrame:
    """The rows of verdict.tsv that stand for each ROI, wherever its rule is quoted.

    A fit to types of pair or to groups that disagree may be true of none of them, so theirs take its place.
    """
    verdicts = results[rule.VERDICT]
    places = pd.MultiIndex.from_frame(verdicts[PLACE])
    is_shown = pd.Series(True, verdicts.index)
    for key, whole in WHOLE.items():
        is_shown &= (verdicts[key] != whole) == places.isin(_places_that_disagree(results, key))
    return verdicts[is_shown]


def _places_that_disagree(results: Results, key: str) -> set[tuple[str, ...]]:
    """Where the types of pair, or the groups, differ in a test, in their gains' intervals or in all of their rules."""
    terms, verdicts, tests = results[rule.RULE], results[rule.VERDICT], rule_differences(results)
    found = set(tests.loc[(tests.between == key) & (tests.p_corrected < ALPHA), PLACE].itertuples(index=False))
    is_level = pd.concat([(verdicts[name] == whole) != (name == key) for name, whole in WHOLE.items()], axis=1)
    levels = verdicts[is_level.all(axis=1)].merge(terms.loc[terms.term == GAIN, [*FIT, "ci_low", "ci_high"]], "left")
    sizes_differ = key == "pair_type" and len(set(map(len, results.design.pairs.values()))) > 1
    for place, own in levels.groupby(PLACE):
        allowed = [set(names.split(rule.LIST_SEPARATOR)) for names in own.rules.dropna() if names]
        gains_differ = own.ci_high.min() + BIAS_MARGIN < own.ci_low.max()
        if sizes_differ or gains_differ or any(not a & b for a, b in combinations(allowed, 2)):
            found.add(place)
    return found


def roi_summary(results: Results) -> pd.DataFrame:
    """A row for each of `shown_fits`, or else each ROI: the `n` subjects who have it, their means, and the verdict."""
    sizes, members = results[ROIS], results[GROUPS].groupby("group").subject
    measures = {
        "n_voxels": sizes[sizes.n_voxels > 0],
        "reliability": results[RELIABILITY],
        "accuracy": results[DECODING],
    }
    by_group = []
    for group, subjects in [(EVERYONE, sizes.subject), *members]:
        has_roi = (sizes.n_voxels > 0) & sizes.subject.isin(subjects)
        means = {name: mean_by_roi(rows[rows.subject.isin(subjects)], name) for name, rows in measures.items()}
        counts = pd.DataFrame({"n": has_roi.groupby([sizes[key] for key in PLACE], sort=False).sum()})
        by_group.append(counts.assign(**means, group=group).reset_index())
    rows = sizes[PLACE].drop_duplicates().merge(shown_fits(results)[[*FIT, "verdict"]], "left")
    return rows.fillna(WHOLE).merge(pd.concat(by_group)).set_index(FIT)


def fit_names(summary: pd.DataFrame) -> pd.DataFrame:
    """The keys of `roi_summary` under their headings. Sessions, types and groups have a column only if shown."""
    keys = with_session_column(summary.index.to_frame())
    keys = keys.drop(columns=[key for key, whole in (WHOLE | {"session": ""}).items() if (keys[key] == whole).all()])
    return keys.rename(columns=lambda key: {"roi": "ROI", "pair_type": "Pairs"}.get(key, key.capitalize()))
