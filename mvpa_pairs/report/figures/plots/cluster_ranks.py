"""The published regressions as a function of how well a searchlight cluster decodes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mvpa_pairs.combination.published.clusters import best_cluster_fits
from mvpa_pairs.report.figures.plots.grid import Grid
from mvpa_pairs.report.figures.plots.labels import (
    LINE,
)
from mvpa_pairs.report.figures.plots.panels import checked, drawable, split
from mvpa_pairs.report.figures.style import GREY, INK, ORANGE, TWO_COLUMNS, as_label, style, with_unit

SMOOTHING_CLUSTERS = 20

_PERCENTILES = np.linspace(0, 100, 201)
_BEST_AT = 107
_GUIDES = {"sum_intercept": 0, "weighted_intercept": 0, "sum_slope": 0.5, "max_weight": 0.5, "min_weight": 0.5}


@style()
def plot_sum_regression(table: pd.DataFrame, ax: Axes | None = None, *, best: int = 20, unit: str = "") -> Figure:
    """Draw the fit of pair = intercept + slope · (a + b) by the clusters' rank (Baeck et al., Fig. 5).

    Parameters
    ----------
    table : DataFrame
        The results table `clusters`.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    best : int
        How many of each subject's best clusters are averaged.
    unit : str
        That of the betas, and so of the intercept.

    Returns
    -------
    Figure

    Examples
    --------
    >>> plot_sum_regression(results.tables["clusters"])  # doctest: +SKIP
    """
    terms = {"sum_r2": "R²", "sum_intercept": with_unit("Intercept", unit), "sum_slope": "Slope"}
    return _draw_ranks(table, terms, best, ax)


@style()
def plot_weighted_regression(table: pd.DataFrame, ax: Axes | None = None, *, best: int = 20, unit: str = "") -> Figure:
    """Draw the fit of the max and min weights by the clusters' rank (Baeck et al., Fig. 6).

    Parameters
    ----------
    table, ax, best, unit
        As for `plot_sum_regression`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> plot_weighted_regression(results.tables["clusters"])  # doctest: +SKIP
    """
    terms = {"weighted_r2": "R²", "weighted_intercept": with_unit("Intercept", unit)}
    return _draw_ranks(table, terms | {"max_weight": "Max weight", "min_weight": "Min weight"}, best, ax)


def _draw_ranks(table: pd.DataFrame, terms: dict[str, str], best: int, ax: Axes | None) -> Figure:
    table = drawable(checked(table, [], ["rank", "accuracy", *terms]), list(terms)[-1])
    panels = split(table, ["roi", "task"])
    grid = Grid(len(panels) * len(terms), len(terms), TWO_COLUMNS, 1.4, ax)
    grid.grow(2 * LINE)
    for row, (title, clusters) in enumerate(panels):
        clusters = clusters.sort_values("rank")
        # Clusters that tie are averaged, or their order in the brain would pass for a trend.
        untied = clusters.groupby(["subject", "rank"])[list(terms)].transform("mean")
        curves = np.array([_smoothed(rows) for _, rows in untied.groupby(clusters.subject)])
        fits = pd.DataFrame([best_cluster_fits(rows, best) for _, rows in clusters.groupby("subject")])
        axes = grid.axes[row * len(terms) :]
        for place, (term, label) in enumerate(terms.items()):
            _draw_term(axes[place], curves[:, place], fits[term], _GUIDES.get(term))
            axes[place].set_xlabel("Accuracy rank (percentile)" if grid.ends_column(axes[place]) else "")
            axes[place].set_ylabel(as_label(f"{label}, uncorrected", 22))
        grid.title(axes[0], title)
        _share_scale([panel for panel, term in zip(axes, terms, strict=False) if term.endswith("_weight")])
    grid.legend(
        {
            "mean": Line2D([], [], color=INK),
            "each subject": Line2D([], [], color=ORANGE, lw=0.6),
            f"each subject's {best} best clusters": Line2D([], [], color=ORANGE, ls="", marker="s", ms=2.5),
        }
    )
    return grid.figure


def _share_scale(axes: list[Axes]) -> None:
    limits = [limit for ax in axes for limit in ax.get_ylim()]
    for ax in axes:
        ax.set_ylim(min(limits), max(limits))


def _smoothed(best_first: pd.DataFrame) -> list[np.ndarray]:
    """[term, percentile]: a moving mean on a scale that subjects share, though their ROIs differ in size."""
    means = best_first.iloc[::-1].rolling(SMOOTHING_CLUSTERS, center=True, min_periods=1).mean()
    return [np.interp(_PERCENTILES, np.linspace(0, 100, len(means)), term) for term in means.to_numpy().T]


def _draw_term(ax: Axes, curves: np.ndarray, best: pd.Series, guide: float | None) -> None:
    lines = [np.column_stack([_PERCENTILES, curve]) for curve in curves]
    ax.add_collection(LineCollection(lines, color=ORANGE, lw=0.4, alpha=0.6 if len(lines) <= 25 else 0.2))
    ax.plot(_PERCENTILES, pd.DataFrame(curves).mean(), color=INK)
    ax.scatter(np.full(len(best), _BEST_AT), best, 6, marker="s", color=ORANGE, alpha=0.6, lw=0)
    ax.plot([_BEST_AT - 3, _BEST_AT + 3], [best.mean()] * 2, color=INK)
    if guide is not None:
        ax.axhline(guide, color=GREY, lw=0.5, ls=":", zorder=0)
    ax.set_xlim(0, _BEST_AT + 5)
    ax.set_xticks([0, 50, _BEST_AT], ["worst", "50", "best"])
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
