"""The robustness of the rule in the report: one figure and two sentences, about the fits that the report opens with."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import pandas as pd

from mvpa_pairs.combination.corrected.terms import EXPLAINED, GAIN, UNCORRECTED
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, Passage
from mvpa_pairs.report.figures.drawing import ReportFigure
from mvpa_pairs.report.figures.plots.robustness import OUTLIER_P, plot_robustness
from mvpa_pairs.report.figures.term_labels import leading_biases
from mvpa_pairs.report.sections.parts import ReportSection, Topic
from mvpa_pairs.report.text.narrator import Narrator
from mvpa_pairs.study.analyses.robustness import BY_SIZE, LEFT_OUT, ROI_SIZES, SHARES
from mvpa_pairs.study.analyses.rule import RULE, VERDICT
from mvpa_pairs.study.summary import FIT, PLACE, WHOLE, leading_rois, shown_fits
from mvpa_pairs.tables import GROUPS, ROIS
from mvpa_pairs.wording import count, extent, in_series, listed, number, percent

_MOST_FITS, _MOST_BIASES = 6, 2

_METHODS = """
## Robustness

{% if tables.leave_one_out | length %}
In {{ listed(tables.leave_one_out.roi.unique(), 8) }}, the rule was fitted anew without each subject in
turn{{ " whose pseudo-value of a main term was among the most extreme" if only_extremes }}.
A subject's share of the weight was what the pooled gain would rise by if that subject's own gain rose by 1.
{% endif %}
{% for roi, sizes in resized.items() %}
The rule of {{ roi }} was also fitted to at most the {{ listed(sizes) }} voxels with the highest t.
{% endfor %}
"""


@dataclass(frozen=True)
class _Shown:
    """The tables' rows for the leading fits, each with the fit's name as `row`, and the terms that are shown."""

    fits: pd.DataFrame
    rule: pd.DataFrame
    left_out: pd.DataFrame
    shares: pd.DataFrame
    sizes: pd.DataFrame
    labels: dict[str, str]

    @classmethod
    def of(cls, results: Results) -> Self:
        tried = pd.concat([results[table][FIT] for table in (LEFT_OUT, BY_SIZE)]).drop_duplicates()
        fits = shown_fits(results)[[*FIT, "verdict"]].merge(tried)
        ranks = {roi: rank for rank, roi in enumerate(leading_rois(results))}
        fits = fits.sort_values("roi", key=lambda rois: rois.map(ranks), kind="stable")[:_MOST_FITS]
        several = ["roi", *["task"] * (results[ROIS].task.nunique() > 1)]
        names = fits[[*several, *WHOLE]].replace({key: {whole: ""} for key, whole in WHOLE.items()})
        fits = fits.assign(row=[", ".join(filter(None, each)) for each in names.to_numpy()])
        keys = fits[[*FIT, "row"]]
        rule = keys.merge(results[RULE].dropna(subset="value"))
        biases = list(leading_biases(rule, results.design, results[VERDICT]).items())[:_MOST_BIASES]
        gain = "Uncorrected gain" if (rule["fit"] == UNCORRECTED).any() else "Gain"
        labels = {GAIN: gain, **dict(biases), EXPLAINED: "Share explained"}
        left_out = keys.merge(results[LEFT_OUT]).merge(rule[["row", "term"]])
        return cls(fits, rule, left_out, keys.merge(results[SHARES]), keys.merge(_with_sizes(results)), labels)


def _with_sizes(results: Results) -> pd.DataFrame:
    """The gain at each size, the ROI's own among them, with the mean number of voxels that the fit's subjects had."""
    others, own = results[BY_SIZE], results[ROIS]
    gains = pd.concat([others, results[RULE].merge(others[FIT].drop_duplicates()).assign(size="")])
    sizes = pd.concat([results[ROI_SIZES], own[own.n_voxels > 0].assign(size="")])
    sizes = pd.concat([sizes.assign(group=WHOLE["group"]), sizes.merge(results[GROUPS])])
    means = sizes.astype({"n_voxels": float}).groupby([*PLACE, "group", "size"], as_index=False).n_voxels.mean()
    # Where too few voxels pass, several sizes are one and the same ROI.
    return gains[gains.term == GAIN].merge(means).drop_duplicates([*FIT, "n_voxels"]).sort_values("n_voxels")


def _topics(results: Results) -> list[Topic]:
    if (shown := _Shown.of(results)).rule.empty:
        return []
    caption = []
    if len(shown.left_out):
        caption.append(
            "Each dot is the result without one subject. An orange one stands apart from the others (Grubbs's test, "
            f"p < {OUTLIER_P}). The bars are the subjects' shares of the pooled gain, which are larger where the "
            "singles give more signal. The dotted line is an equal share, and an orange bar is over twice that."
        )
    if len(shown.sizes):
        caption.append("The last panel gives the gain and its 95 % interval against the subjects' mean ROI size.")
    tables = {name: getattr(shown, name) for name in ("left_out", "shares", "sizes", "labels")}
    figure = ReportFigure("robustness", "Robustness", " ".join(caption), partial(plot_robustness, shown.rule, **tables))
    return [Topic(Chapter.RULE, "Robustness", [figure])]


def _about_subjects(shown: _Shown, figure: str) -> str:
    if (rows := shown.left_out.dropna(subset="value")).empty:
        return ""
    several, ranges = len(shown.fits) > 1, []
    for term, label in shown.labels.items():
        if len(own := rows[rows.term == term]):
            widest = _widest(own)
            name = f"the {label.lower()}" if term in (GAIN, EXPLAINED) else label
            ranges.append(f"{extent(own.value[own.row == widest])} for {name}" + f" ({widest})" * several)
    refits = shown.left_out.drop_duplicates(["row", "subject"]).merge(shown.fits, on="row", suffixes=("", "_all"))
    changed = int((refits.verdict != refits.verdict_all).sum())
    which = f"widest ranges among {count(len(shown.fits), 'fit')}" if several else "estimates"
    clauses = [
        f"With one subject left out{figure}, the {which} were {listed(ranges)}",
        f"the verdict changed in {changed} of {count(len(refits), 'case')}" if changed else "no verdict changed",
    ]
    if len(shown.shares):
        clauses.append(f"the largest share of the weight in one subject was {percent(shown.shares.share.max())}")
    return f"{in_series(clauses)}."


def _about_sizes(shown: _Shown, figure: str) -> str:
    if (rows := shown.sizes.dropna(subset="value").groupby("row").filter(lambda own: len(own) > 1)).empty:
        return ""
    own = rows[rows.row == (widest := _widest(rows))]
    where = f" in {widest}" * (len(shown.fits) > 1) + ", where it varied most" * (rows.row.nunique() > 1)
    sizes = listed(f"{size:,.0f}" for size in own.n_voxels)
    gains = f"the {shown.labels[GAIN].lower()} was {listed(map(number, own.value))}"
    return f"With a mean of {sizes} voxels{figure}, {gains}{where}."


def _widest(rows: pd.DataFrame) -> str:
    by_fit = rows.groupby("row", sort=False).value
    return str((by_fit.max() - by_fit.min()).idxmax())


def _results(narrator: Narrator) -> Iterator[Passage]:
    shown, figure = _Shown.of(narrator.results), narrator.see("robustness")
    first = _about_subjects(shown, figure)
    yield Passage(Chapter.RULE, "Robustness", [first, _about_sizes(shown, "" if first else figure)])


def _facts(results: Results) -> dict[str, object]:
    tried = results[LEFT_OUT].drop_duplicates(["subject", *FIT])
    resized = results[BY_SIZE].groupby("roi", sort=False)["size"].unique()
    return {"only_extremes": len(tried) < len(results[SHARES]), "resized": resized.to_dict()}


SECTION = ReportSection(_topics, _METHODS, _facts, _results)
