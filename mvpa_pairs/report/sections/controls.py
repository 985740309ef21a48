"""Ratings and gaze in the report."""

from collections.abc import Iterator
from functools import partial

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, Passage
from mvpa_pairs.report.figures.plots import responses
from mvpa_pairs.report.sections.parts import ReportSection, Topic, figures_of
from mvpa_pairs.report.text.narrator import Narrator
from mvpa_pairs.study.analyses import controls as analysis

_METHODS = """
## Controls

{% if tables.ratings | length %}
Ratings were read from the events' column {{ settings.input.rating_column }}, and averaged within each condition.
{% endif %}
{% if tables.gaze | length %}
Vertical gaze was corrected for linear drift in each run, fitted within kinds of stimulus. Its mean and standard
deviation in each block were weighted by the
duration of each fixation, and averaged over the blocks of a kind of stimulus and then over runs, which were aligned at
fixation.
{% endif %}
"""


def _topics(results: Results) -> list[Topic]:
    show = partial(figures_of, results)
    design = results.design
    gaze = "In the eye tracker's unit, corrected for drift and weighted by each fixation's duration."
    return [
        Topic(
            Chapter.CONTROLS,
            "Ratings",
            show(responses.plot_ratings, analysis.RATINGS, "Ratings", "", design=design),
            [analysis.RATINGS_BY_TYPE],
        ),
        Topic(
            Chapter.CONTROLS,
            "Gaze",
            show(responses.plot_gaze, analysis.GAZE, "Vertical gaze", gaze),
            [analysis.GAZE_SHIFT],
        ),
    ]


def _results(narrator: Narrator) -> Iterator[Passage]:
    sentences = [
        narrator.significant(f"of the ratings{narrator.see('ratings')}", narrator.tests(analysis.RATINGS_BY_TYPE)),
        narrator.significant(f"of gaze against fixation{narrator.see('gaze')}", narrator.tests(analysis.GAZE_SHIFT)),
    ]
    yield Passage(Chapter.CONTROLS, "Controls", sentences)


SECTION = ReportSection(_topics, _METHODS, results=_results)
