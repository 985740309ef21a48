"""Every ROI's main numbers in one table, and the verdicts."""

import pandas as pd

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.combination.corrected.fitted_rule import gain_name
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import DisplayTable
from mvpa_pairs.report.figures.term_labels import leading_biases
from mvpa_pairs.study.analyses.rule import RULE, VERDICT
from mvpa_pairs.study.summary import FIT, fit_names, roi_summary
from mvpa_pairs.wording import NO_VALUE, has_width, number


def roi_table(results: Results) -> DisplayTable:
    """A row for each of `roi_summary`, without the columns that the study has no values for."""
    summary = roi_summary(results)
    numbers = {
        "n": summary.n.astype(str),
        "Voxels": summary.n_voxels.dropna().map("{:,.0f}".format),
        "Reliability": summary.reliability.dropna().map(number),
        "Accuracy": summary.accuracy.dropna().map(number),
        **_pooled_terms(results, summary.index.to_frame(index=False)),
    }
    every = numbers | {"Verdict": summary.verdict.dropna()}
    columns = {name: cells.reindex(summary.index) for name, cells in every.items() if len(cells)}
    cells = fit_names(summary).assign(**columns).fillna(NO_VALUE).reset_index(drop=True)
    title = "Measures with no interval are means over the n subjects who have the ROI." * (len(results.subjects) > 1)
    title += " Brackets hold 95 % intervals." * any(
        "\n[" in cell for name in numbers if name in cells for cell in cells[name]
    )
    title += " The weights are not corrected for noise." * bool((results[RULE].fit == terms.UNCORRECTED).any())
    return DisplayTable(title, cells if cells.Task.nunique() > 1 else cells.drop(columns="Task"), tuple(numbers))


def _pooled_terms(results: Results, fits: pd.DataFrame) -> dict[str, pd.Series]:
    """The terms of the summary figure."""
    rows = results[RULE].merge(fits).dropna(subset="value").set_index(FIT)
    biases = leading_biases(rows, results.design, results[VERDICT].merge(fits))
    headings = {terms.GAIN: gain_name(results.design).capitalize(), **biases, terms.EXPLAINED: "Explained"}
    intervals = [
        number(value) + f"\n[{number(low)}, {number(high)}]" * has_width(low, high)
        for value, low, high in zip(rows.value, rows.ci_low, rows.ci_high, strict=True)
    ]
    cells = pd.Series(intervals, rows.index, dtype=object)
    return {heading: cells[(rows.term == name).to_numpy()] for name, heading in headings.items()}
