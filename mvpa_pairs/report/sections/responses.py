"""Mean responses in the report."""

from collections.abc import Iterator
from functools import partial

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, Passage
from mvpa_pairs.report.figures.plots import responses
from mvpa_pairs.report.sections.parts import ReportSection, Topic, after_baeck, figures_of, response_unit
from mvpa_pairs.report.text.narrator import Narrator, each_mean
from mvpa_pairs.study.analyses import responses as analysis

_METHODS = """
{% if tables.reliability | length %}
## Reliability

An ROI's reliability was the share of the variance between {{ "singles" if design.pairs else "conditions" }}, in each
voxel's run-averaged responses, that was not noise. The noise was estimated from the differences between runs.
{% if tables.reliability.noise_ceiling.notna().any() %}
Its noise ceiling was the same share for the pairs.
{% endif %}

{% endif %}
"""


def _topics(results: Results) -> list[Topic]:
    show = partial(figures_of, results)
    design = results.design
    means = f"Betas averaged over voxels and runs. {after_baeck(4, 9) if design.pairs else ''}"
    return [
        Topic(
            Chapter.CONTROLS,
            "Mean responses",
            show(
                responses.plot_responses,
                analysis.RESPONSES,
                "Mean responses",
                means,
                design=design,
                unit=response_unit(results),
            ),
            [analysis.PAIRS_SINGLES, analysis.FACTORS, analysis.ROI_RESPONSE, analysis.TASK_RESPONSE],
        ),
    ]


def _results(narrator: Narrator) -> Iterator[Passage]:
    results, tests = narrator.results, narrator.tests(analysis.PAIRS_SINGLES)
    reliability = narrator.means(results[analysis.RELIABILITY].set_index(["task", "roi"])[["reliability"]])
    what = "The mean response to pairs minus that to singles"
    whose = "singles" if results.design.pairs else "conditions"
    sentences = [
        narrator.outcome(f"{what}{narrator.see('responses')}, in {response_unit(results)},", tests),
        narrator.significant("of the pairs' factors", narrator.tests(analysis.FACTORS)),
    ]
    if len(reliability):
        values = each_mean(reliability, "{value}")
        sentences.append(f"The mean reliability of the responses to the {whose} was {values}.")
    tables = narrator.table_of_tests("Mean responses", {"pairs − singles": tests})
    yield Passage(Chapter.CONTROLS, "Responses", sentences, tables)


SECTION = ReportSection(_topics, _METHODS, results=_results)
