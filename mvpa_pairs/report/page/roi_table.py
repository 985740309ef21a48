"""Every ROI's main numbers in one table, and the verdicts."""

import pandas as pd

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.combination.corrected.verdict import CANNOT_TELL
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import DisplayTable
from mvpa_pairs.report.figures.term_labels import leading_biases
from mvpa_pairs.report.wording import NO_VALUE, number
from mvpa_pairs.study.analyses.rule import of_everything
from mvpa_pairs.study.summary import PLACE, mean_by_roi

_WEIGHTS = {terms.MAX_WEIGHT: "Max weight", terms.MIN_WEIGHT: "Min weight"}


def roi_table(results: Results) -> DisplayTable:
    """A row for each task and ROI, without the columns that the study has no values for."""
    tables = results.tables
    subjects = tables["rois"].groupby(PLACE, sort=False).size()
    verdicts = of_everything(tables["verdict"]).set_index(PLACE).verdict
    numbers = {
        "n": subjects.astype(str),
        "Voxels": mean_by_roi(tables["rois"], "n_voxels").map("{:,.0f}".format),
        "Reliability": mean_by_roi(tables["reliability"], "reliability").dropna().map(number),
        "Accuracy": mean_by_roi(tables["decoding"], "accuracy").dropna().map(number),
        **(_pooled_terms(results) if len(tables["rule"]) else _mean_weights(results, verdicts)),
    }
    columns = {
        name: cells.reindex(subjects.index) for name, cells in (numbers | {"Verdict": verdicts}).items() if len(cells)
    }
    cells = pd.DataFrame(columns).fillna(NO_VALUE).reset_index(names=["Task", "ROI"])
    title = "Measures with no interval are means over subjects." * (len(results.subjects) > 1)
    title += " Brackets hold 95 % intervals." * ("Gain" in cells)
    title += " The weights are not corrected for noise." * bool((tables["rule"].fit == terms.UNCORRECTED).any())
    return DisplayTable(title, cells if cells.Task.nunique() > 1 else cells.drop(columns="Task"), tuple(numbers))


def _pooled_terms(results: Results) -> dict[str, pd.Series]:
    """The terms of the summary figure."""
    rows = of_everything(results.tables["rule"]).dropna(subset="value").set_index(PLACE)
    biases = leading_biases(rows, results.design, of_everything(results.tables["verdict"]))
    headings = {terms.GAIN: "Gain", **biases, terms.EXPLAINED: "Explained"}
    intervals = [
        number(value) + f"\n[{number(low)}, {number(high)}]" * bool(pd.notna(low))
        for value, low, high in zip(rows.value, rows.ci_low, rows.ci_high, strict=True)
    ]
    cells = pd.Series(intervals, rows.index, dtype=object)
    return {heading: cells[(rows.term == name).to_numpy()] for name, heading in headings.items()}


def _mean_weights(results: Results, verdicts: pd.Series) -> dict[str, pd.Series]:
    """Results of format 1 have only the subjects' own weights, which mean little where there was no verdict."""
    rows = results.tables["weights_corrected"]
    rows = rows[rows.pair_type == ALL_PAIRS]
    told = verdicts.index[verdicts != CANNOT_TELL]
    means = {heading: mean_by_roi(rows[rows.term == name], "value").dropna() for name, heading in _WEIGHTS.items()}
    return {heading: mean[mean.index.isin(told)].map(number) for heading, mean in means.items()}
