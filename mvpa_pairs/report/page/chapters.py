"""What the report shows, in order: the topics of each analysis that ran, and the figures of data quality."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter
from mvpa_pairs.report.figures import brain_views
from mvpa_pairs.report.figures.drawing import ReportFigure
from mvpa_pairs.report.figures.paging import in_parts
from mvpa_pairs.report.figures.plots import data_quality
from mvpa_pairs.report.sections.catalogue import sections_that_ran
from mvpa_pairs.report.sections.participants import participant_topics
from mvpa_pairs.report.sections.parts import Topic, figures_of, has_one_cell
from mvpa_pairs.study.analyses.responses import RELIABILITY
from mvpa_pairs.tables import ROIS, RUNS

_TITLES = {
    Chapter.RULE: "The rule",
    Chapter.PARTICIPANTS: "Groups and covariates",
    Chapter.DECODING: "Decoding and similarity",
    Chapter.CONTROLS: "Responses and controls",
    Chapter.PUBLISHED: "The published methods",
}
_ABOUT_PUBLISHED = (
    "These analyses follow Baeck et al. (2013) and Kliger & Yovel (2020), so that this study can be compared with "
    "those papers. Noise in the singles biases their uncorrected weights, and can make a sum read as an average. "
    "No conclusion is drawn from this part, so its tests get no stars."
)
# Some of them need no correction, and so stand in other parts of the page.
_PAPER_FIGURES = {
    "single_decoding": "2",
    "pair_decoding": "3",
    "responses": "4 and 9",
    "sum_regression": "5",
    "weighted_regression": "6",
    "synthetic": "7",
    "synthetic_by_type": "8 and 10",
}


@dataclass(frozen=True)
class ShownChapter:
    """A part of the page. Its `notes` hold for all of it, or for several of its topics."""

    anchor: str
    title: str
    topics: list[Topic]
    notes: list[str]
    paper_figures: Mapping[str, str] = field(default_factory=dict)


def topics(results: Results) -> list[Topic]:
    found = [topic for section in sections_that_ran(results) for topic in section.topics(results)]
    return sorted([*found, *participant_topics(results)], key=lambda topic: topic.chapter)


def chapters(contents: Sequence[Topic], families: Collection[str]) -> list[ShownChapter]:
    """The topics that have something to show, given the families that were tested."""
    shown: dict[Chapter, list[Topic]] = {}
    for topic in contents:
        tests = [family for family in topic.families if family in families]
        if topic.figures or tests or any(len(table.cells) for table in topic.tables):
            shown.setdefault(topic.chapter, []).append(replace(topic, families=tests))
    parts = []
    for chapter, own in shown.items():
        shared = [note for note, n in Counter(topic.note for topic in own).items() if note and n > 1]
        notes = [_ABOUT_PUBLISHED] * (chapter == Chapter.PUBLISHED) + shared
        after_paper = _PAPER_FIGURES if chapter == Chapter.PUBLISHED else {}
        parts.append(ShownChapter(chapter.name.lower(), _TITLES[chapter], own, notes, after_paper))
    placed = {family for topic in contents for family in topic.families}
    if others := [family for family in families if family not in placed]:
        parts.append(ShownChapter("other-tests", "Other tests", [Topic(Chapter.CONTROLS, "", [], others)], []))
    return parts


def quality_figures(results: Results) -> list[ReportFigure]:
    reliability = (
        f"The share of true variance among the run-averaged {'singles' if results.design.pairs else 'conditions'}."
    )
    # The other columns change with the ROIs, and would have the figure drawn again.
    runs = results[RUNS][["subject", "task", "run", "mean_fd_mm"]]
    motion = "Mean framewise displacement. Here the points are runs."
    by_roi = [
        *figures_of(results, data_quality.plot_roi_sizes, ROIS, "ROI sizes", ""),
        *figures_of(results, data_quality.plot_reliability, RELIABILITY, "Reliability", reliability),
    ]
    return [
        *brain_views.rois(results),
        *brain_views.atlases(results),
        *([] if has_one_cell(results) else by_roi),
        *(
            ReportFigure(
                "motion", "Head motion", motion, partial(data_quality.plot_motion, runs[runs.subject.isin(subjects)])
            )
            for subjects in in_parts(list(runs.subject.unique()), 32)
        ),
    ]
