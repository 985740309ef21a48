"""The classifications in the report."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, DisplayTable, Passage
from mvpa_pairs.report.figures import brain_views
from mvpa_pairs.report.figures.drawing import file_name
from mvpa_pairs.report.figures.plots.confusions import plot_classification, plot_confusions
from mvpa_pairs.report.figures.plots.matrices import matrices_per_page
from mvpa_pairs.report.sections.parts import ReportSection, Topic, figures_of, has_one_cell
from mvpa_pairs.report.text.narrator import Narrator, each_mean
from mvpa_pairs.stats.scores import KEYS
from mvpa_pairs.study.analyses import classification as analysis
from mvpa_pairs.study.analyses.classification import CLASSIFICATION, CONFUSIONS, ClassesSection
from mvpa_pairs.study.analyses.decoding import AVERAGED
from mvpa_pairs.tables import FILES
from mvpa_pairs.wording import ALPHA, listed, number, p_equals, p_value

_METHODS = """
## Classification

{% for name, (train, test) in described.items() %}
The classification “{{ name }}” was trained on {{ train }}{{ ", and tested on " ~ test if test else "" }}.
{% endfor %}
The classifier and the cross-validation were those of the decoding. Only runs that held a test condition were divided,
any others always trained, and no run served both training and testing in one split.
{% if settings.decoding.classifier == "svm" and tables.classification.chance.min() < 0.5 %}
A machine was trained for every two classes, and the class with the most votes was predicted. As in LIBSVM, a tied vote
went to the first class in sorted order.
{% endif %}
Accuracy was the mean over the classes of the share that was classified correctly, so chance was one over their number.
{% if tables.classification.p.notna().any() %}
Each subject's accuracy was tested, one-sided, by permuting the test conditions within each run
{{ count(settings.decoding.permutations, "time") }}.
{% if transfers %}
Where these were not the training conditions, the training conditions' own leave-one-run-out accuracy was tested in the
same way, and the larger p was taken.
{% endif %}
{% endif %}
{% if mapped | length %}
In {{ listed(mapped.roi.unique(), 16) }}, the accuracy of {{ listed(mapped["name"].unique()) }} was also mapped, in the
sphere of {{ "%g" % settings.searchlight.radius_mm }} mm around each voxel ({{ cite("Kriegeskorte et al., 2006") }}).
{% endif %}
"""


def _each(results: Results) -> Iterator[tuple[str, ClassesSection, pd.DataFrame]]:
    """The classifications that gave results, with their settings and rows."""
    for name, rows in results[CLASSIFICATION].groupby("name", sort=False):
        yield str(name), ClassesSection(**results.settings["classify"][name]), rows


def _in_words(classes: dict[str, list[str]]) -> str:
    return listed(name if own == [name] else f"{name} ({', '.join(own)})" for name, own in classes.items())


def _on_averages(rows: pd.DataFrame) -> str:
    return f"{AVERAGED}, which raises accuracies." * bool(rows.test_runs.max() > 1)


def _topics(results: Results) -> list[Topic]:
    figures, confusions = [], results[CONFUSIONS]
    for name, settings, rows in _each(results):
        chance = f"Chance is {number(settings.chance, 3)}. {_on_averages(rows)}".strip()
        figures += figures_of(
            results,
            plot_confusions,
            confusions[confusions["name"] == name],
            f"Confusions, {name}",
            "Each row adds up to 1. " + "The mean over subjects. " * (rows.subject.nunique() > 1) + chance,
            each_task=True,
            name=file_name("confusions", label=name),
            per_page=matrices_per_page(settings.classes[0]),
        )
        if not has_one_cell(results):
            title, label = f"Classification accuracy, {name}", file_name("classification_accuracy", label=name)
            figures += figures_of(
                results, plot_classification, rows, title, f"Bars start at chance. {chance}", name=label
            )
        measure = "The share that is classified correctly"
        figures += brain_views.searchlights(results, settings.maps, "Accuracy", measure, "share correct", only=name)
    families = [analysis.ABOVE_CHANCE, analysis.BETWEEN_ROIS, analysis.BETWEEN_TASKS]
    return [Topic(Chapter.DECODING, "Classification", figures, families, [_permutation_table(results[CLASSIFICATION])])]


def _permutation_table(rows: pd.DataFrame) -> DisplayTable:
    rows = rows[rows.p.notna()]
    names = {"Classification": rows["name"], "Task": rows.task, "ROI": rows.roi, "Subject": rows.subject}
    numbers = {"Accuracy": rows.accuracy.map(number), "p": rows.p.map(p_value)}
    return DisplayTable("Permutation tests of each subject, uncorrected", pd.DataFrame(names | numbers), tuple(numbers))


def _facts(results: Results) -> dict[str, Any]:
    sides = {name: (settings.classes, rows.p.notna().any()) for name, settings, rows in _each(results)}
    return {
        "described": {
            name: (_in_words(train), "" if test == train else _in_words(test))
            for name, ((train, test), _) in sides.items()
        },
        "transfers": any(
            has_p and set().union(*train.values()) != set().union(*test.values())
            for (train, test), has_p in sides.values()
        ),
        "mapped": results[FILES][results[FILES].kind == analysis.MAPS.subject],
    }


def _results(narrator: Narrator) -> Iterator[Passage]:
    for name, settings, rows in _each(narrator.results):
        train, test = settings.classes
        others = ", and was tested on other conditions than it was trained on" * (test != train)
        figures = narrator.see(*(file_name(each, label=name) for each in ("confusions", "classification_accuracy")))
        sentences = [
            f"The classification “{name}” had {len(train)} classes{others}{figures}.",
            f"Chance was {number(settings.chance, 3)}.",
            _on_averages(rows),
        ]
        tests = narrator.tests(analysis.ABOVE_CHANCE, measure=name)
        means = narrator.means(rows.set_index(KEYS)[["accuracy"]])
        if tests.p.notna().any():
            sentences.append(narrator.outcome("Its accuracy", tests, "chance"))
            tables = narrator.table_of_tests("Classification", {name: tests}, True)
        else:
            sentences += [f"Its accuracy was {each_mean(means, '{value}')}."] if len(means) else []
            tables = narrator.table_of_means(f"Classification: {name}", means)
        sentences += [
            _on_permutations(rows.p.dropna()),
            narrator.significant("of its accuracy between ROIs", narrator.tests(analysis.BETWEEN_ROIS, measure=name)),
            narrator.significant("of its accuracy between tasks", narrator.tests(analysis.BETWEEN_TASKS, measure=name)),
        ]
        yield Passage(Chapter.DECODING, "Classification", sentences, tables)


def _on_permutations(p: pd.Series) -> str:
    if len(p) < 2:
        return f"The subject's permutation test gave {p_equals(p.iloc[0])}." if len(p) else ""
    passed = f"{(p < ALPHA).sum():,} of {len(p):,} cases"
    return f"Permutation tests within subjects gave an uncorrected p below {ALPHA} in {passed}."


SECTION = ReportSection(_topics, _METHODS, _facts, _results)
