"""The corrected weights, and the weight of each constituent."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvpa_pairs.design import ALL_PAIRS, PairDesign
from mvpa_pairs.report.constituents import constituent_scores
from mvpa_pairs.report.figures.plots.bars import Bars, draw_bars
from mvpa_pairs.report.figures.plots.panels import checked, relabelled
from mvpa_pairs.report.figures.style import style
from mvpa_pairs.stats.scores import TERM_LABELS

_WEIGHTS = {term: TERM_LABELS[term] for term in ("max_weight", "min_weight")}
_INTERVAL = ("ci_low", "ci_high")
_GUIDES = (0.5, 1.0)


@style()
def plot_weights(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw the max and min weights and the position bias that each subject gives alone.

    Parameters
    ----------
    table : DataFrame
        The results table `weights_corrected`, or what `estimate_weights` gives.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_weights(results.tables["weights_corrected"])  # doctest: +SKIP
    """
    table = checked(table, ["term"], ["value", *_INTERVAL])
    if "pair_type" in table:
        table = table[table.pair_type == ALL_PAIRS]
    terms = _WEIGHTS | {"position_bias": TERM_LABELS["position_bias"]}
    bars = Bars("value", "Corrected weight", "roi", "term", list(terms.values()), guides=_GUIDES, interval=_INTERVAL)
    return draw_bars(relabelled(table, "term", terms), bars, ax)


@style()
def plot_weights_by_type(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw the max and min weights that each subject gives alone, for each type of pair.

    Parameters
    ----------
    table : DataFrame
        The results table `weights_corrected`.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_weights_by_type(results.tables["weights_corrected"])  # doctest: +SKIP
    """
    table = checked(table, ["pair_type", "term"], ["value", *_INTERVAL])
    rows = relabelled(table[table.pair_type != ALL_PAIRS], "term", _WEIGHTS)
    bars = Bars(
        "value", "Corrected weight", "roi", "pair_type", panels=["term", "task"], guides=_GUIDES, interval=_INTERVAL
    )
    return draw_bars(rows.sort_values("term", kind="stable"), bars, ax)


@style()
def plot_constituent_weights(
    table: pd.DataFrame, ax: Axes | None = None, *, design: PairDesign | None = None
) -> Figure:
    """Draw the weight of each constituent, from the regression across voxels.

    Parameters
    ----------
    table : DataFrame
        The table `part_weights`, or what `regress_across_voxels` gives.
    ax : Axes, optional
        Where to draw.
    design : PairDesign, optional
        With it, weights are averaged by role if there are roles, and by position or object if there are more than
        three pairs.

    Returns
    -------
    Figure

    Examples
    --------
    >>> plot_constituent_weights(results.tables["part_weights"], design=results.design)  # doctest: +SKIP
    """
    by_part = "single" in getattr(table, "columns", ())
    labels, values = (["pair", "single"], ["weight"]) if by_part else (["pair"], ["first_weight", "second_weight"])
    scores = constituent_scores(checked(table, labels, values), design)
    return draw_bars(
        scores, Bars("value", "Weight", "roi", "constituent", panels=["method", "task"], guides=_GUIDES), ax
    )
