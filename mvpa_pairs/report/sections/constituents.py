"""The constituents' weights in the report."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.design import PairDesign
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.constituents import UNCORRECTED, constituent_scores
from mvpa_pairs.report.contents import Chapter, DisplayTable, Passage
from mvpa_pairs.report.figures import brain_views
from mvpa_pairs.report.figures.plots import weight_bars
from mvpa_pairs.report.sections.parts import ReportSection, Topic, figures_of
from mvpa_pairs.report.text.narrator import Narrator, each_mean
from mvpa_pairs.stats.scores import mean_by
from mvpa_pairs.study.analyses import constituents as analysis
from mvpa_pairs.study.analyses.rule import RULE
from mvpa_pairs.wording import NO_VALUE, number

_METHODS = """
{% set is_the_rule = (tables.rule.fit == "uncorrected").any() %}
{% set mapped = (tables.files.kind == "constituent_weights").any() %}
{% if mapped or not is_the_rule %}
## Constituent weights

The run-averaged response to each pair was regressed on the responses to its singles across an ROI's voxels, without
an intercept
({{ cite("Kliger & Yovel, 2020") }}).
{% if tables.part_weights.weight_corrected.notna().any() %}
These weights are uncorrected for noise. The corrected weights beside them are those of the rule above, fitted to each
subject alone.
{% else %}
These weights are uncorrected for noise.
{% endif %}
{% if mapped %}
The same was done in the {{ "%g" % settings.searchlight.radius_mm }} mm sphere around each voxel of
{{ listed(tables.files[tables.files.kind == "constituent_weights"].roi.unique(), 16) }}.
{% endif %}
{% endif %}
"""


def _topics(results: Results) -> list[Topic]:
    show = partial(figures_of, results)
    design = results.design
    table = analysis.PART_WEIGHTS
    constituents = (
        "Each pair is regressed on its singles across voxels. With roles, or more than three pairs, the weights are "
        "averaged over the pairs. Noise in the singles biases the uncorrected weights."
    )
    return [
        Topic(
            Chapter.PUBLISHED,
            "Constituent weights",
            [
                *show(
                    weight_bars.plot_constituent_weights,
                    table,
                    "Weight of each constituent",
                    constituents,
                    design=design,
                ),
                *brain_views.constituent_map_figures(results),
            ],
            [analysis.CORRECTED_TESTS, analysis.UNCORRECTED_TESTS],
            [constituent_weights_table(results[table], design)],
        ),
    ]


def _results(narrator: Narrator) -> Iterator[Passage]:
    results = narrator.results
    scores = constituent_scores(results[analysis.PART_WEIGHTS], results.design)
    scores = scores[scores.method == UNCORRECTED]
    # With no runs, these are the weights that the rule's own part reports.
    if scores.empty or (results[RULE].fit == terms.UNCORRECTED).any():
        return
    means = narrator.means(mean_by(scores, "constituent", "value")[scores.constituent.unique()])
    opening = f"Each pair was regressed on its parts across voxels{narrator.see('constituent_weights')}."
    weights = f"The uncorrected weight was {each_mean(means)}." if len(means) else ""
    tables = narrator.table_of_means("Mean uncorrected weights", means)
    yield Passage(Chapter.PUBLISHED, "Constituent weights", [opening, weights], tables)


SECTION = ReportSection(_topics, _METHODS, results=_results)


def constituent_weights_table(weights: pd.DataFrame, design: PairDesign) -> DisplayTable:
    """A column for each constituent and method: its mean and standard error over subjects, or one subject's value."""
    rows = constituent_scores(weights, design)
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for (task, roi, method, name), own in rows.groupby(["task", "roi", "method", "constituent"], sort=False):
        text = number(own.value.mean(), 3) + f" ± {number(own.value.sem(), 3)}" * (len(own) > 1)
        row = cells.setdefault((task, roi), {"Task": task, "ROI": roi, "n": str(len(own))})
        row[f"{name}, {method}"] = text + f" (n = {len(own)})" * (str(len(own)) != row["n"])
    legend = "mean ± standard error" if rows.subject.nunique() > 1 else "the one subject's values"
    table = pd.DataFrame(cells.values()).fillna(NO_VALUE)
    return DisplayTable(f"Constituent weights: {legend}", table, tuple(table.columns[2:]))
