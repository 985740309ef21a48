"""Decoding in the report."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, DisplayTable, Passage
from mvpa_pairs.report.figures.plots import accuracy
from mvpa_pairs.report.figures.plots.matrices import matrices_per_page
from mvpa_pairs.report.sections.parts import (
    ReportSection,
    Topic,
    about_accuracies,
    after_baeck,
    figures_of,
    has_one_cell,
)
from mvpa_pairs.report.text.narrator import Narrator, each_mean
from mvpa_pairs.stats.scores import ALL_CONTRASTS, KEYS, KIND_LABELS, PAIR_CONTRASTS
from mvpa_pairs.study.analyses import decoding as analysis
from mvpa_pairs.study.analyses.decoding import GENERALIZATION, PERMUTATIONS
from mvpa_pairs.study.analyses.responses import RESPONSES
from mvpa_pairs.wording import (
    ALPHA,
    extent,
    number,
    p_equals,
    p_value,
    percent,
    span,
)

_METHODS = """
## Decoding

Every two conditions were decoded in each ROI,
{% if settings.decoding.splits is string %}
with leave-one-run-out cross-validation.
{% else %}
by split halves ({{ cite("Baeck et al., 2013") }}).
{% endif %}
{% if settings.decoding.noise_normalisation %}
For decoding in whole ROIs, patterns were first whitened by the covariance of the model's residuals
({{ cite("Walther et al., 2016") }}),
with shrinkage ({{ cite("Ledoit & Wolf, 2004") }}). No searchlight or regression used these whitened patterns.
{% endif %}
{% if settings.decoding.classifier == "svm" %}
Each run's pattern of each condition was standardised across voxels.
{% endif %}
{% if settings.decoding.splits is string %}
Each run was left out once for testing.
{% if kinds_of_run %}
Where conditions never shared a run, one run of each kind was left out at a time.
{% endif %}
{% else %}
The runs were split at random into a training half and a test half {{ count(settings.decoding.splits, "time") }},
with no split repeated. Where fewer splits were possible, all of them were used.
{% if odd_runs %}
Where the number of runs was odd, the training half had one run more.
{% endif %}
{% if kinds_of_run %}
Runs that held different conditions were split separately.
{% endif %}
{% endif %}
{% if settings.decoding.classifier == "svm" %}
A linear support vector machine (with hinge loss, C = 1 and an unpenalised bias, as in LIBSVM;
{{ cite("Chang & Lin, 2011") }})
was trained on one pattern for each run and condition of the training runs, and tested on each condition's
{% else %}
A correlation classifier (after {{ cite("Haxby et al., 2001") }}) chose the condition whose mean training pattern
correlated best (Pearson) with the test pattern. No mean over conditions was subtracted.
It was tested on each condition's
{% endif %}
{% if averaged %}
mean pattern over the test runs, which gives higher accuracies than testing on single runs.
{% else %}
pattern in the test run.
{% endif %}
Chance was 0.5.
{% if tables.generalization | length %}
To test generalisation, it was trained on two singles and tested on the same two objects at another position, or on the
same two positions of another object, in both directions.
{% endif %}
{% if tables.permutations | length %}
Each subject's accuracies were tested, one-sided, by exchanging the two labels within random sets of runs
{{ count(settings.decoding.permutations, "time") }}, or in every possible way where there were fewer.
To correct for the number of contrasts, each accuracy was compared with the highest of each permutation
({{ cite("Nichols & Holmes, 2002") }}).
{% endif %}
{% if tables.prevalence | length %}
A t-test of accuracy against chance shows only that some people have an effect, so its prevalence was also inferred
by the minimum statistic ({{ cite("Allefeld et al., 2016") }}).
Each subject's mean accuracy over a kind of contrast entered as its rank among that subject's own permutations.
This gave a one-sided 95 % lower bound on the share of the population with an effect, and a test of whether that share
is over a half.
{% endif %}
"""


def _topics(results: Results) -> list[Topic]:
    show = partial(figures_of, results)
    matrix = "The mean over subjects. " * (len(results.subjects) > 1) + "Chance is 0.5."
    matrix += " Names are skipped where there is no room for all." * (results[RESPONSES].condition.nunique() > 40)
    overall = show(
        accuracy.plot_accuracy, analysis.DECODING, "Mean accuracy over all contrasts", "Bars start at chance."
    )
    return about_accuracies(
        results,
        Topic(
            Chapter.DECODING,
            "Decoding",
            [
                *([] if has_one_cell(results) else overall),
                *show(
                    accuracy.plot_accuracy_matrix,
                    analysis.DECODING,
                    "Accuracy of each contrast",
                    matrix,
                    each_task=True,
                    per_page=matrices_per_page(results[RESPONSES].condition.unique()),
                    design=results.design,
                ),
            ],
            [analysis.ABOVE_CHANCE, analysis.ROI_ACCURACY, analysis.TASK_ACCURACY],
            [permutation_table(results[PERMUTATIONS]), _prevalence_table(results[analysis.PREVALENCE])],
        ),
        Topic(
            Chapter.DECODING,
            "Decoding singles",
            show(
                accuracy.plot_single_decoding,
                analysis.DECODING,
                "Identity and position of singles",
                after_baeck(2),
                generalization=results[GENERALIZATION],
            ),
            [analysis.IDENTITY_POSITION],
        ),
        Topic(
            Chapter.DECODING,
            "Decoding pairs",
            show(
                accuracy.plot_pair_decoding,
                analysis.DECODING,
                "Pairs, by what they have in common",
                after_baeck(3),
            ),
            [analysis.PAIR_KINDS],
        ),
    )


def _prevalence_table(rows: pd.DataFrame) -> DisplayTable:
    numbers = {
        "n": [f"{n:.0f}" for n in rows.n],
        f"Own p ≤ {ALPHA}": [f"{n:.0f}" for n in rows.n_significant],
        # Rounded down, since a lower bound must stay one.
        "Share, at least": [number(share // 0.01 / 100) for share in rows.prevalence_low],
        "p, nobody": list(map(p_value, rows.p_global)),
        "p, at most half": list(map(p_value, rows.p_majority)),
        "Holm p, at most half": [p_value(p) + " *" * (p < ALPHA) for p in rows.p_majority_corrected],
    }
    title = (
        "Prevalence: the share of the population whose accuracy is above chance, as a 95 % lower bound. "
        "The t-tests below show only that some people have an effect."
    )
    cells = pd.DataFrame({"Task": rows.task, "ROI": rows.roi, "Contrasts": rows.kind, **numbers})
    return DisplayTable(title, cells, tuple(numbers))


def _facts(results: Results) -> dict[str, Any]:
    kinds = [np.unique(shown, axis=0, return_counts=True)[1] for shown in analysis.runs_shown(results)]
    return {
        "averaged": analysis.tested_on_averages(results),
        "odd_runs": any((n_runs % 2).any() for n_runs in kinds),
        "kinds_of_run": any(len(n_runs) > 1 for n_runs in kinds),
    }


def _results(narrator: Narrator) -> Iterator[Passage]:
    decoded = narrator.results[analysis.DECODING]
    means = narrator.means(decoded.groupby(KEYS)[["accuracy"]].mean())
    tests = {
        name: narrator.tests(analysis.ABOVE_CHANCE, measure=kind)
        for kind, name in ((ALL_CONTRASTS, "mean accuracy"), (PAIR_CONTRASTS, "accuracy between pairs"))
    }
    if narrator.is_brief:
        del tests["accuracy between pairs"]
    is_tested = tests["mean accuracy"].p.notna().any()
    averaged = f" {analysis.AVERAGED}, which raises accuracies." * analysis.tested_on_averages(narrator.results)
    sentences = [f"Every two conditions were decoded{narrator.see('accuracy', 'accuracy_matrix')}.{averaged}"]
    if is_tested:
        sentences += [narrator.outcome(f"The {name}", rows, "chance") for name, rows in tests.items()]
    elif len(means):
        sentences.append(f"The mean accuracy was {each_mean(means, '{value}')}, where chance is 0.5.")
    sentences += _on_prevalence(narrator, is_tested)
    tables = (
        narrator.table_of_tests("Decoding", tests, True) if is_tested else narrator.table_of_means("Decoding", means)
    )
    yield Passage(Chapter.DECODING, "Decoding", sentences, tables)

    position = narrator.tests(analysis.IDENTITY_POSITION, first=KIND_LABELS["position"])
    what = "accuracy for position minus that for identity"
    sentences = [
        narrator.outcome(f"For singles{narrator.see('single_decoding')}, the {what}", position),
        narrator.significant("of accuracy between ROIs", narrator.tests(analysis.ROI_ACCURACY)),
        narrator.significant("of accuracy between tasks", narrator.tests(analysis.TASK_ACCURACY)),
    ]
    yield Passage(Chapter.DECODING, "Decoding", sentences, narrator.table_of_tests("Singles", {what: position}))


def _on_prevalence(narrator: Narrator, is_tested: bool) -> Iterator[str]:
    """Of the mean over all contrasts."""
    results = narrator.results
    group, own = (
        narrator.within(rows[rows.kind == ALL_CONTRASTS])
        for rows in (results[analysis.PREVALENCE], results[analysis.MEAN_PERMUTATIONS])
    )
    if len(group):
        # Rounded down, since a lower bound must stay one.
        bound = extent(group.prevalence_low // 0.01 / 100, percent)
        majority = p_equals(group.p_majority_corrected.iloc[0])
        if len(group) > 1:
            majority = f"significant in {(group.p_majority_corrected < ALPHA).sum()} of {len(group)} cases"
        yield (
            f"By their own permutation tests, {extent(group.n_significant, '{:.0f}'.format)} of "
            f"{span(group.n, 'subject')} were above chance. The share of the population with an effect was at least "
            f"{bound} (95 % lower bound; test of a majority, {majority})."
        )
    elif len(own) == 1:
        yield f"The subject's permutation test of it gave {p_equals(own.p.iloc[0])}."
    elif len(own):
        passed = (own.p < ALPHA).sum()
        yield f"Its permutation test gave an uncorrected p below {ALPHA} in {passed} of {len(own)} cases."
    elif is_tested:
        yield "A test against chance can show that some people have an effect, but not that most do."


SECTION = ReportSection(_topics, _METHODS, _facts, _results)


def permutation_table(permutations: pd.DataFrame) -> DisplayTable:
    """How many of its contrasts each subject decodes above chance."""
    by_roi = permutations.assign(
        passes=permutations.p < ALPHA, passes_corrected=permutations.p_corrected < ALPHA
    ).groupby(KEYS, sort=False)
    columns = {
        "Contrasts": by_roi.size(),
        f"p < {ALPHA}": by_roi.passes.sum(),
        f"Corrected p < {ALPHA}": by_roi.passes_corrected.sum(),
    }
    cells = pd.DataFrame(columns).reset_index(names=["Task", "ROI", "Subject"])
    return DisplayTable(
        "Permutation tests of each subject (each contrast is in permutations.tsv)", cells, tuple(columns)
    )
