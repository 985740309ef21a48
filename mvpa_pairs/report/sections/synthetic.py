"""Synthetic training in the report."""

from collections.abc import Iterator
from functools import partial

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, Passage
from mvpa_pairs.report.figures.plots import accuracy
from mvpa_pairs.report.sections.parts import ReportSection, Topic, about_accuracies, after_baeck, figures_of
from mvpa_pairs.report.text.narrator import Narrator, each_mean
from mvpa_pairs.stats.scores import mean_by
from mvpa_pairs.study.analyses import synthetic as analysis
from mvpa_pairs.study.analyses.decoding import tested_on_averages

_METHODS = """
## Synthetic patterns

Synthetic pairs were built from their two singles in each run and voxel, before any scaling, as their average, max and
min
({{ cite("MacEvoy & Epstein, 2009", "Baeck et al., 2013") }}).
{% if (tables.synthetic.training == "weighted").any() %}
In {{ listed(tables.synthetic[tables.synthetic.training == "weighted"].roi.unique(), 16) }}, they were also built with
the subject's uncorrected max and min weights in the best clusters.
For each split these weights were fitted anew, on the patterns that the classifier neither trained nor was tested on:
the pairs of the training runs and the singles of the test runs.
{% endif %}
The classifier was trained on the synthetic patterns of each split's training runs, and tested on the actual pairs of
its test runs.
The classifier ignores scale, so the sum and the average are the same in this test.
The rules also differ in how much noise they pass
on, so no conclusion about the rule was drawn from it.
{% if design.pair_types %}
Types of pair were compared on the kinds of contrast that both had.
{% endif %}
"""


def _topics(results: Results) -> list[Topic]:
    show = partial(figures_of, results)
    design = results.design
    synthetic = (
        "The classifier is trained on pairs built from their singles, and tested on the actual pairs. It ignores "
        "scale, which makes the sum and the average the same here. "
        "This cannot rank the rules: the max of two noisy patterns has a better signal-to-noise ratio than their mean, "
        "so it can win where it is not the true rule."
    )
    return about_accuracies(
        results,
        Topic(
            Chapter.PUBLISHED,
            "Synthetic patterns",
            show(
                accuracy.plot_synthetic,
                analysis.SYNTHETIC,
                "Synthetic training",
                f"{synthetic} {after_baeck(7)}",
            ),
            [analysis.SYNTHETIC_CHANCE, analysis.SYNTHETIC_ACTUAL, analysis.SYNTHETIC_RULES],
        ),
        Topic(
            Chapter.PUBLISHED,
            "Synthetic patterns by type",
            show(
                accuracy.plot_synthetic_by_type,
                analysis.SYNTHETIC,
                "Synthetic training by type of pair",
                f"Types are compared on the kinds of contrast that all of them have. {after_baeck(8, 10)}",
                each_task=True,
                per_page=4 if len(design.pair_types) > 3 else 8,
                design=design,
            ),
            [analysis.TYPE_ACCURACY, analysis.TRAINING_TYPE, analysis.THREE_WAY],
        ),
    )


def _results(narrator: Narrator) -> Iterator[Passage]:
    rows = narrator.results[analysis.SYNTHETIC]
    means = narrator.means(mean_by(rows, "training", "accuracy")[rows.training.unique()])
    averaged = ", with test patterns averaged over runs," * tested_on_averages(narrator.results)
    sentences = [
        f"A classifier was trained on actual or synthetic pairs and tested on actual ones{narrator.see('synthetic')}.",
        f"By kind of training, the accuracy{averaged} was {each_mean(means)}.",
        "This does not rank the rules, which pass on different amounts of noise.",
    ]
    tables = narrator.table_of_means("Mean accuracy by kind of training pattern", means)
    yield Passage(Chapter.PUBLISHED, "Synthetic training", sentences if len(means) else [], tables)


SECTION = ReportSection(_topics, _METHODS, results=_results)
