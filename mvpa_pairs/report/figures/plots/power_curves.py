"""How the chance of an answer grows with subjects and runs."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mvpa_pairs.planning.questions import ENOUGH, FINDS_EFFECT, NAMES_RULE, TELLS_SUM
from mvpa_pairs.report.figures.plots.grid import Grid
from mvpa_pairs.report.figures.plots.panels import checked
from mvpa_pairs.report.figures.style import COLUMN_AND_A_HALF, GREY, SEQUENTIAL, TWO_COLUMNS, style

_TITLES = {
    NAMES_RULE: "Names the rule alone",
    TELLS_SUM: "Tells a sum from an average",
    FINDS_EFFECT: "Finds the effect",
}


@style()
def plot_power(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """The percentage of simulated studies that answer each question, with 95 % intervals.

    Parameters
    ----------
    table : DataFrame
        From `power`, or its power.tsv.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = plot_power(mp.power(subjects=[12, 16], runs=[8, 12]))  # doctest: +SKIP
    """
    outcomes = [name for name in _TITLES if name != FINDS_EFFECT or name in table]
    table = checked(
        table, [], ["subjects", "runs", *(name + end for name in outcomes for end in ("", "_low", "_high"))]
    )
    sizes, by_runs = np.unique(table.subjects), table.sort_values("subjects").groupby("runs")
    colours = colormaps[SEQUENTIAL](np.linspace(0.8, 0, len(by_runs)))
    shifts = (np.arange(len(by_runs)) - (len(by_runs) - 1) / 2) / len(by_runs) * min(np.diff(sizes), default=1) / 6
    grid = Grid(len(outcomes), len(outcomes), TWO_COLUMNS if outcomes[2:] else COLUMN_AND_A_HALF, 2.2, ax)
    for panel, name in zip(grid.axes, outcomes, strict=True):
        panel.axhline(100 * ENOUGH, color=GREY, lw=0.6, ls="--")
        for (_, rows), colour, shift in zip(by_runs, colours, shifts, strict=True):
            share, low, high = (100 * rows[name + end] for end in ("", "_low", "_high"))
            panel.plot(rows.subjects + shift, share, "o-", color=colour, ms=3, lw=1, clip_on=False)
            panel.vlines(rows.subjects + shift, low, high, color=colour, lw=0.8)
        panel.set(xticks=sizes, xlabel="Subjects", ylim=(-2, 102))
        panel.set_ylabel("Simulated studies (%)" if grid.starts_row(panel) else "")
        grid.title(panel, [_TITLES[name]])
    keys = (Line2D([], [], color=colour, marker="o", ms=3, lw=1) for colour in colours)
    grid.legend(dict(zip((f"{runs:g} run{'s' * (runs != 1)}" for runs in by_runs.groups), keys, strict=True)))
    return grid.figure
