"""The recovery matrix in the report."""

from functools import partial

import numpy as np

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter
from mvpa_pairs.report.figures.plots import recovery_shares
from mvpa_pairs.report.sections.parts import ReportSection, Topic, figures_of
from mvpa_pairs.study.analyses import recovery as analysis

_METHODS = """
## What this study could tell

To show what a study like this one can tell, studies were simulated under each rule
({{ listed(tables.recovery.true_rule.unique()) }}) for {{ listed(tables.recovery.roi.unique(), 8) }},
with this design and number of subjects.
Each simulated subject had the noise covariance of one real subject's run-to-run residuals, and fresh patterns whose
cross-validated signal matched that subject's, before and after whitening. All followed the rule alike.
Up to {{ tables.recovery.n_studies.max() | int }} studies were simulated under each rule,
and fewer where the outcome was clear sooner.
The uncorrected weights were there the median over all voxels, with no ranking of clusters.
"""


def _topics(results: Results) -> list[Topic]:
    show = partial(figures_of, results)
    table = results[analysis.RECOVERY]
    right = table[table.verdict == table.true_rule]
    reach = np.maximum(right.ci_high - right.share, right.share - right.ci_low).dropna()
    recovered = (
        "Studies with this study's design, number of subjects and noise, "
        "under each rule. Outlined cells are the right verdict, and “several, with true” names the true rule among "
        "others. “Other” includes “none of the named rules”. Biases and offsets are ignored. The uncorrected weights "
        "are here the median over all voxels, with no ranking of clusters."
    )
    if len(reach):
        recovered += (
            f" The outlined shares have a Monte Carlo error of up to {100 * reach.max():.0f} points (95 % interval)."
        )
    return [
        Topic(
            Chapter.RULE,
            "Recovery",
            show(
                recovery_shares.plot_recovery,
                analysis.RECOVERY,
                "Recovery of each rule",
                recovered,
                each_task=True,
                per_page=8,
            ),
        ),
    ]


SECTION = ReportSection(_topics, _METHODS)
