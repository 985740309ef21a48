"""The searchlight and the published regressions in the report."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, Passage
from mvpa_pairs.report.figures import brain_views
from mvpa_pairs.report.figures.plots import cluster_ranks
from mvpa_pairs.report.sections.parts import (
    ReportSection,
    Topic,
    about_accuracies,
    after_baeck,
    figures_of,
    response_unit,
)
from mvpa_pairs.report.text.narrator import Narrator, each_mean
from mvpa_pairs.stats.scores import MAX_WEIGHT, TERM_LABELS, mean_by
from mvpa_pairs.study.analyses import searchlight as analysis
from mvpa_pairs.study.analyses.searchlight import CLUSTERS
from mvpa_pairs.tables import FILES, RUN_CONDITIONS
from mvpa_pairs.wording import listed

_METHODS = """
## Searchlight

In {{ listed(tables.clusters.roi.unique(), 16) }}, each voxel was the centre of a cluster of all ROI voxels within
{{ "%g" % settings.searchlight.radius_mm }} mm ({{ cite("Kriegeskorte et al., 2006") }}).
A cluster of at least 3 voxels was scored by its mean accuracy over all contrasts between
{% if searchlight_without_pairs %}
pairs (between conditions, in a task with fewer than two pairs),
{% else %}
{{ "pairs" if design.pairs | length > 1 else "conditions" }},
{% endif %}
decoded as above.
{% for name in named_maps %}
The map {{ name }} was the mean accuracy over
{{ listed(settings.searchlight.maps[name] | map("join", " against ") | list) }}.
{% endfor %}

{% if sum_model or weighted_model %}
The published regressions ({{ cite("MacEvoy & Epstein, 2009", "Baeck et al., 2013") }}) were fitted in each voxel,
across the pairs,
on unstandardised responses averaged over runs. The response to a pair was regressed, with an intercept,
{% if sum_model %}
on the sum of the responses to its two singles{{ ", and in a second model" if weighted_model else "." }}
{% endif %}
{% if weighted_model %}
on the stronger (max) and the weaker (min) of the responses to its two singles.
{% endif %}
A cluster's value was the median over its voxels, and a subject's value the mean over the
{{ count(settings.searchlight.best_clusters, "best cluster") }} by accuracy, together with any that tied with the last.
Noise in the singles biases these estimates, so they are reported as uncorrected.

{% endif %}
"""


def _topics(results: Results) -> list[Topic]:
    show = partial(figures_of, results)
    best = results.settings["searchlight"]["best_clusters"]
    by_rank = (
        f"The published method, uncorrected for noise. Each cluster's median fit, as a moving mean of "
        f"{cluster_ranks.SMOOTHING_CLUSTERS} clusters from the worst at decoding to the best"
    )
    maps = brain_views.searchlights(
        results, analysis.ACCURACY_MAPS, "Accuracy", "Mean share of correct decisions", "share correct"
    )
    return [
        Topic(
            Chapter.PUBLISHED,
            "Regressions in clusters",
            [
                figure
                for plot, model, number in (
                    (cluster_ranks.plot_sum_regression, "the sum of the singles", 5),
                    (cluster_ranks.plot_weighted_regression, "the stronger and the weaker single", 6),
                )
                for figure in show(
                    plot,
                    analysis.CLUSTERS,
                    f"Regression on {model}",
                    f"{by_rank}. {after_baeck(number)}",
                    True,
                    per_page=5,
                    best=best,
                    unit=response_unit(results),
                )
            ],
            [analysis.PUBLISHED_TESTS, analysis.ROI_UNCORRECTED, analysis.TASK_UNCORRECTED],
            note="The weighted model contains the sum model, so its R² is the higher of the two whatever the rule.",
        ),
        *about_accuracies(results, Topic(Chapter.DECODING, "Searchlight", maps)),
    ]


def _facts(results: Results) -> dict[str, Any]:
    clusters, shown, pairs = results[CLUSTERS], results[RUN_CONDITIONS], list(results.design.pairs)
    files = results[FILES]
    n_pairs = shown[shown.condition.isin(pairs)].groupby("task").condition.nunique()
    return {
        "searchlight_without_pairs": len(pairs) > 1 and any(n_pairs.get(task, 0) < 2 for task in set(clusters.task)),
        "sum_model": clusters.sum_slope.notna().any(),
        "weighted_model": clusters.max_weight.notna().any(),
        "named_maps": [name for name in files["name"][files.kind == analysis.ACCURACY_MAPS.subject].unique() if name],
    }


def _results(narrator: Narrator) -> Iterator[Passage]:
    if maps := narrator.see(analysis.ACCURACY_MAPS.subject, f"{analysis.ACCURACY_MAPS.subject}_subjects"):
        yield Passage(Chapter.DECODING, "Decoding", [f"A searchlight mapped the accuracy{maps}."])
    fits = narrator.results[analysis.WEIGHTS_UNCORRECTED]
    if fits.empty:
        return
    means = narrator.means(mean_by(fits, "term", "value"))
    weights, r2 = (
        means.filter(items=names).rename(columns=TERM_LABELS)
        for names in (["sum_slope", "max_weight", "min_weight"], ["sum_r2", "weighted_r2"])
    )
    slope = narrator.tests(analysis.PUBLISHED_TESTS, measure=TERM_LABELS["sum_slope"])
    gap = narrator.tests(analysis.PUBLISHED_TESTS, first=MAX_WEIGHT)
    tests = {"slope, against 0.5": slope, "max − min": gap}
    searched = f" of {listed(means.index.unique('roi'))}" * (not narrator.is_brief)
    figures = narrator.see("sum_regression", "weighted_regression")
    sentences = [
        f"In the best clusters{searched}{figures}, {each_mean(weights, 'the {name} was {value}')}."
        * bool(len(weights)),
    ]
    if not narrator.is_brief:
        sentences += [
            narrator.outcome("The slope", slope, "0.5"),
            narrator.outcome("The max minus the min weight", gap),
        ]
    if r2.shape[1] == 2:
        sentences.append(
            f"The R² was {each_mean(r2.set_axis(['sum', 'weighted'], axis=1), '{value} for the {name} model')}, "
            "which has one more parameter and so cannot fit worse."
        )
    yield Passage(Chapter.PUBLISHED, "Regressions", sentences, narrator.table_of_tests("Published regressions", tests))


SECTION = ReportSection(_topics, _METHODS, _facts, _results)
