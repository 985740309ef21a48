"""Each ROI at a glance, for the terminal and the report alike."""

import pandas as pd

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.study.analyses.decoding import DECODING
from mvpa_pairs.study.analyses.responses import RELIABILITY
from mvpa_pairs.study.analyses.rule import VERDICT, of_everything
from mvpa_pairs.tables import ROIS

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


PLACE = ["task", "roi"]


def mean_by_roi(table: pd.DataFrame, column: str) -> pd.Series:
    """For each task and ROI, the mean over subjects of each subject's mean."""
    return table[column].astype(float).groupby([table[key] for key in (*PLACE, "subject")]).mean().groupby(PLACE).mean()


def roi_summary(results: Results) -> pd.DataFrame:
    """A row for each task and ROI: the `n` subjects who have it, their means, and the verdict on them all."""
    sizes = results[ROIS]
    summary = pd.DataFrame({"n": (sizes.n_voxels > 0).groupby([sizes[key] for key in PLACE], sort=False).sum()})
    return summary.assign(
        n_voxels=mean_by_roi(sizes[sizes.n_voxels > 0], "n_voxels"),
        reliability=mean_by_roi(results[RELIABILITY], "reliability"),
        accuracy=mean_by_roi(results[DECODING], "accuracy"),
        verdict=of_everything(results[VERDICT]).set_index(PLACE).verdict,
    )
