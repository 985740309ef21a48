"""Which of a study's many ROIs the report's figures and tests show."""

from dataclasses import replace

import pandas as pd

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.stats.comparisons import OTHER_ROIS
from mvpa_pairs.study.analyses.responses import RELIABILITY
from mvpa_pairs.study.summary import leading_rois
from mvpa_pairs.tables import FILES, ROIS

# Past this, bars cannot be read, and take minutes to draw.
MOST_ROIS_SHOWN = 16
# Of more than that, the maps and the table give the overview, so the figures need only show examples.
_SHOWN_OF_MANY = 8


def with_shown_rois(results: Results) -> Results:
    """The results without the rows of all but the main and the most reliable ROIs, if there are many.

    ROIs that have a mask of their own are always shown. The pairs play no part in the choice.
    """
    files, sizes = results[FILES], results[ROIS]
    many = sizes[~sizes.roi.isin(files.roi[files.kind == "mask"])].groupby("roi", sort=False).n_voxels.mean()
    if len(many) <= MOST_ROIS_SHOWN:
        return results
    measures = {
        "main": many.index.isin(leading_rois(results)),
        "named": many.index.isin(results.settings["searchlight"]["rois"]),
        "reliability": results[RELIABILITY].groupby("roi").reliability.mean().reindex(many.index),
        "size": many,
    }
    ranked = pd.DataFrame(measures).sort_values(list(measures), ascending=False, kind="stable")
    hidden = {name for roi in ranked.index[_SHOWN_OF_MANY:] for name in (roi, f"{roi} vs {OTHER_ROIS}")}
    tables = {
        name: table[~table.roi.isin(hidden)] if "roi" in table else table for name, table in results.tables.items()
    }
    return replace(results, tables=tables)
