"""Mean responses, and the two controls: ratings and gaze."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvpa_pairs.design import PairDesign
from mvpa_pairs.report.figures.plots.bars import Bars, draw_bars
from mvpa_pairs.report.figures.plots.panels import checked, relabelled
from mvpa_pairs.report.figures.style import style, with_unit
from mvpa_pairs.stats.controls import FIXATION
from mvpa_pairs.stats.scores import factor_cells


@style()
def plot_responses(
    table: pd.DataFrame, ax: Axes | None = None, *, design: PairDesign | None = None, unit: str = ""
) -> Figure:
    """Draw the mean betas of the singles and of each category of pair (Baeck et al., Figs. 4 and 9).

    Parameters
    ----------
    table : DataFrame
        The results table `responses`.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    design : PairDesign, optional
        It gives the categories. Without it, or without pairs, each condition has a bar.
    unit : str
        That of the betas, for the axis.

    Returns
    -------
    Figure

    Examples
    --------
    >>> plot_responses(results.tables["responses"], design=results.design)  # doctest: +SKIP
    """
    table, order = _by_category(checked(table, ["condition"], ["beta"]), design)
    return draw_bars(table, Bars("beta", with_unit("Mean beta", unit), "roi", "condition", order), ax)


@style()
def plot_ratings(table: pd.DataFrame, ax: Axes | None = None, *, design: PairDesign | None = None) -> Figure:
    """Draw the mean rating of each category of pair.

    Parameters
    ----------
    table : DataFrame
        The results table `ratings`.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    design : PairDesign, optional
        It gives the categories. Without it, each condition has a bar.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_ratings(results.tables["ratings"])  # doctest: +SKIP
    """
    table, order = _by_category(checked(table, ["condition"], ["rating"]), design)
    return draw_bars(table, Bars("rating", "Rating (scale points)", "task", "condition", order, panels=["roi"]), ax)


@style()
def plot_gaze(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw the vertical gaze during each kind of stimulus: its shift from fixation, and its spread.

    Parameters
    ----------
    table : DataFrame
        The results table `gaze`.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_gaze(results.tables["gaze"])  # doctest: +SKIP
    """
    measures = {"mean_y": "Shift from fixation", "sd_y": "Standard deviation"}
    table = checked(table, ["stimulus"], list(measures))
    at_fixation = table.mean_y.where(table.stimulus == FIXATION).groupby([table.subject, table.task]).transform("mean")
    table["mean_y"] -= at_fixation
    rows = table.melt(["subject", "task", "stimulus"], list(measures), "measure", "y")
    bars = Bars("y", "Vertical gaze (tracker's units)", "stimulus", "task", panels=["measure"], same_scale=False)
    return draw_bars(relabelled(rows, "measure", measures), bars, ax)


def _by_category(table: pd.DataFrame, design: PairDesign | None) -> tuple[pd.DataFrame, list[str]]:
    """The table with each condition's category in place of its name, and the categories in order."""
    if design is None or not design.pairs:
        return table, sorted(table.condition.unique())
    groups = factor_cells(design) or design.pairs_by_type
    of_pair = {pair: f"pairs: {name}" for name, pairs in groups.items() for pair in pairs}
    labels = dict.fromkeys(design.constituents, "singles") | (of_pair or dict.fromkeys(design.pairs, "pairs"))
    return relabelled(table, "condition", labels), list(dict.fromkeys(labels.values()))
