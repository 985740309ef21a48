"""No figure is longer than a page, however much of anything a study has, and dividing one loses nothing."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest

from mvpa_pairs import report
from mvpa_pairs.combination.corrected.terms import ROLE, WEIGHT_OF, Term
from mvpa_pairs.report.figures.paging import pages_of
from mvpa_pairs.report.figures.style import PAGE_HEIGHT
from mvpa_pairs.report.sections.parts import _marked
from tests.report.inspecting import bar_heights, label_faults
from tests.report.made_up import awkward, blob


def named(stem, n):
    return [f"{stem}{number:03}" for number in range(n)]


def crossed(*numbers, **levels):
    table = pd.DataFrame(product(*levels.values()), columns=list(levels))
    return table.assign(**{name: np.random.default_rng(0).random(len(table)) for name in numbers})


def estimates(**levels):
    return crossed("value", "ci_low", "ci_high", **levels)


def pages(plot, data, **options):
    figures = list(pages_of(partial(plot, data, **options)))
    assert max(figure.get_figheight() for figure in figures) <= PAGE_HEIGHT
    return figures


def texts(figures):
    axes = [ax for figure in figures for ax in figure.axes]
    labels = [text.get_text() for ax in axes for text in (*ax.get_yticklabels(), *ax.texts, ax.xaxis.label)]
    return " ".join([*labels, *(ax.get_title("left") for ax in axes)])


@pytest.mark.parametrize(("n_conditions", "n_rois"), [(1000, 1), (100, 2), (8, 5)])
def test_every_condition_keeps_its_bar(n_conditions, n_rois):
    table = crossed("beta", roi=named("roi", n_rois), condition=named("stimulus", n_conditions))
    figures = pages(report.plot_responses, table)
    assert [top for figure in figures for ax in figure.axes for top in bar_heights(ax)] == pytest.approx(table.beta)
    betas = table.set_index(["roi", "condition"]).beta
    for ax in figures[-1].axes:
        tops = np.take(bar_heights(ax), ax.get_xticks())
        assert tops == pytest.approx([betas[ax.get_title("left"), name.get_text()] for name in ax.get_xticklabels()])
    assert label_faults(figures[-1]) == []


def test_the_bars_of_one_roi_fit_with_long_names():
    singles = [awkward(name) for name in named("object", 90)]
    table = crossed("weight", "weight_corrected", roi=[awkward("roi")], task=[awkward("task")], single=singles)
    (figure,) = pages(report.plot_constituent_weights, table.assign(pair=table.single))
    assert label_faults(figure) == []


@pytest.mark.parametrize("column", ["task", "roi", "pair_type", "group"])
def test_rows_go_on_over_pages(column):
    table = estimates(term=["gain"], **{column: named("name", 60)})
    figures = pages(report.plot_summary, table, pseudo_values=table)
    assert len(figures) == 2
    assert all(texts(figures).count(name) == 1 for name in table[column])


def test_terms_covariates_models_and_maps_go_on_over_pages():
    matrix = pd.DataFrame([[0, 1, 2], [1, 0, 1], [2, 1, 0]], [*"abc"], [*"abc"])
    terms = [str(Term(WEIGHT_OF[ROLE], name)) for name in named("name", 60)]
    for n, plot, data in (
        (60, report.plot_named_weights, estimates(term=terms)),
        (26, report.plot_covariates, crossed("score", "value", covariate=named("name", 26), group="xy")),
        (25, report.plot_model_rdms, dict.fromkeys(named("name", 25), matrix)),
        (60, report.plot_maps, dict.fromkeys(named("name", 60), blob((5, 5, 5), 1.0))),
    ):
        figures = pages(_marked, partial(plot, data))
        assert len(figures) > 1
        assert {name for name in texts(figures).split() if name.startswith("name")} == set(named("name", n))
