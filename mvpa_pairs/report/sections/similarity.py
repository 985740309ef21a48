"""Distances and model RDMs in the report."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, Passage
from mvpa_pairs.report.figures import brain_views
from mvpa_pairs.report.figures.drawing import ReportFigure
from mvpa_pairs.report.figures.paging import in_parts
from mvpa_pairs.report.figures.plots import rdms
from mvpa_pairs.report.figures.plots.matrices import matrices_per_page
from mvpa_pairs.report.sections.parts import ReportSection, Topic, figures_of
from mvpa_pairs.report.text.narrator import Narrator, each_mean
from mvpa_pairs.similarity.model_rdms import distance_matrix
from mvpa_pairs.stats.scores import KEYS, mean_by
from mvpa_pairs.study.analyses import similarity as analysis
from mvpa_pairs.study.analyses.decoding import runs_shown
from mvpa_pairs.tables import FILES

# Past this, a panel for each ROI makes a figure that nobody can read.
_MOST_ROIS_DRAWN = 12

_METHODS = """
## Representational similarity

In each ROI, the cross-validated squared {{ "Mahalanobis (crossnobis)" if normalised else "Euclidean" }} distance was
computed between every two conditions ({{ cite("Walther et al., 2016") }}):
their difference in one run was multiplied by their difference in another, and averaged over voxels and over every two
runs that showed both. Its expected value is zero where two conditions do not differ.
{% if conditions_apart %}
For conditions that shared fewer than two runs, the products between different runs were averaged over all runs of each.
{% endif %}
{% if normalised %}
The patterns were first whitened by the covariance of the model's residuals, with shrinkage
({{ cite("Ledoit & Wolf, 2004") }}).
{% else %}
The patterns were neither standardised nor noise-normalised.
{% endif %}
The distances were drawn in two dimensions by classical multidimensional scaling.
{% if tables.model_fits | length %}
Each subject's distances were compared with {{ count(tables.model_fits.model.nunique(), "model") }}
({{ listed(tables.model_fits.model.unique()) }}) by Pearson's correlation, over the distances that the model predicted.
{% if tables.model_fits.ceiling_low.notna().any() %}
The lower bound of the noise ceiling was each subject's correlation with the mean standardised distances of the other
subjects, and the upper bound the same with that subject included ({{ cite("Nili et al., 2014") }}).
The tests of the correlations generalise over subjects, and not over conditions.
{% endif %}
{% endif %}
{% if mapped_rois %}
In {{ listed(mapped_rois, 16) }}, the mean distance
{{ "and each model's correlation were" if tables.model_fits | length else "was" }} also computed
within {{ "%g" % settings.searchlight.radius_mm }} mm
of every voxel ({{ cite("Kriegeskorte et al., 2006") }}), without noise normalisation.
{% endif %}
"""


def _topics(results: Results) -> list[Topic]:
    return [
        Topic(Chapter.DECODING, "Distances", _distance_figures(results), [analysis.ABOVE_ZERO]),
        Topic(
            Chapter.DECODING,
            "Models of the distances",
            _model_figures(results),
            [
                analysis.MODELS_ABOVE_ZERO,
                analysis.BELOW_CEILING,
                analysis.BETWEEN_MODELS,
                analysis.ROI_FITS,
                analysis.TASK_FITS,
            ],
        ),
    ]


def _distance_figures(results: Results) -> list[ReportFigure]:
    distances = results[analysis.DISTANCES]
    rois = distances.roi.unique()
    drawn = distances[distances.roi.isin(rois[:_MOST_ROIS_DRAWN])]
    which = " The mean over subjects." * (len(results.subjects) > 1)
    which += f" These are the first {_MOST_ROIS_DRAWN} of {len(rois)} ROIs." * (len(rois) > _MOST_ROIS_DRAWN)
    matrices = "Cross-validated squared distances. Conditions that do not differ scatter around zero."
    plane = (
        "Classical multidimensional scaling, with each dimension's share of the variance. Each panel has its own "
        "scale, so noise also fills one. A name is left out where there is no room for it."
    )
    per_page = matrices_per_page({*distances.a.unique(), *distances.b.unique()})
    show = partial(figures_of, results, each_task=True, design=results.design)
    return [
        *show(rdms.plot_rdms, drawn, "Distances between conditions", matrices + which, per_page=per_page),
        *show(rdms.plot_mds, drawn, "The conditions in two dimensions", plane + which, per_page=4),
        *brain_views.searchlights(results, analysis.DISTANCE_MAPS, "Distance", "Mean crossnobis distance"),
    ]


def _model_figures(results: Results) -> list[ReportFigure]:
    predicted = results[analysis.MODEL_RDMS]
    models = {str(name): distance_matrix(rows) for name, rows in predicted.groupby("model", sort=False)}
    ceiling = (
        "The grey band is the noise ceiling, where the true model would be expected."
        if len(results.subjects) > 1
        else "A noise ceiling needs several subjects."
    )
    per_page = matrices_per_page({name for matrix in models.values() for name in matrix.index})
    draws = [
        partial(rdms.plot_model_rdms, dict(part), design=results.design)
        for part in in_parts(list(models.items()), per_page)
    ]
    predictions = "What each model predicts. It says nothing of a blank cell."
    fits = f"Pearson's correlation with the distances. {ceiling}"
    return [
        *(ReportFigure("model_rdms", "The models", predictions, draw) for draw in draws),
        *figures_of(results, rdms.plot_model_fits, analysis.MODEL_FITS, "Fit of each model", fits),
        *brain_views.searchlights(results, analysis.MODEL_MAPS, "Correlation", "The model's fit to the distances"),
    ]


def _facts(results: Results) -> dict[str, Any]:
    files, settings = results[FILES], results.settings
    return {
        "normalised": settings["rsa"].get("noise_normalisation", settings["decoding"]["noise_normalisation"]),
        "conditions_apart": any((shown.T.astype(int) @ shown < 2).any() for shown in runs_shown(results)),
        "mapped_rois": list(files.roi[files.kind == analysis.DISTANCE_MAPS.subject].unique()),
    }


def _results(narrator: Narrator) -> Iterator[Passage]:
    results, passage = narrator.results, partial(Passage, Chapter.DECODING, "Representational similarity")
    what = f"The mean cross-validated distance between conditions{narrator.see('rdms', 'mds')}"
    if (tests := narrator.tests(analysis.ABOVE_ZERO)).p.notna().any():
        yield passage([narrator.outcome(what, tests)], narrator.table_of_tests("Distances", {"mean": tests}))
    elif len(means := narrator.means(results[analysis.DISTANCES].groupby(KEYS)[["distance"]].mean())):
        yield passage([f"{what} was {each_mean(means, '{value}')}."], narrator.table_of_means("Distances", means))

    fits = results[analysis.MODEL_FITS].dropna(subset="correlation")
    if fits.empty:
        return
    by_model = {model: narrator.tests(analysis.MODELS_ABOVE_ZERO, measure=model) for model in fits.model.unique()}
    opening = f"Models were fitted to the distances{narrator.see('model_fits')}."
    if not any(rows.p.notna().any() for rows in by_model.values()):
        means = narrator.means(mean_by(fits, "model", "correlation"))
        yield passage([opening, f"The correlation was {each_mean(means)}."], narrator.table_of_means("Models", means))
        return
    ceiling = narrator.tests(analysis.BELOW_CEILING)
    sentences = [
        opening,
        *(narrator.outcome(f"The correlation with {model}", rows) for model, rows in by_model.items()),
        narrator.significant("against the lower bound of the noise ceiling", ceiling),
        narrator.significant("between models", narrator.tests(analysis.BETWEEN_MODELS)),
        narrator.significant("of the models between ROIs", narrator.tests(analysis.ROI_FITS)),
        narrator.significant("of the models between tasks", narrator.tests(analysis.TASK_FITS)),
    ]
    yield passage(sentences, narrator.table_of_tests("Correlation with a model", by_model))


SECTION = ReportSection(_topics, _METHODS, _facts, _results)
