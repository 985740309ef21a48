"""How often each method names each rule, in studies simulated like the user's."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mvpa_pairs.combination.corrected.verdict import CANNOT_TELL, IN_PART
from mvpa_pairs.combination.rules import NAMED_RULES
from mvpa_pairs.report.figures.plots.cells import show_cells
from mvpa_pairs.report.figures.plots.grid import Grid
from mvpa_pairs.report.figures.plots.labels import (
    LINE,
    joined_label,
)
from mvpa_pairs.report.figures.plots.panels import checked, drawable, split
from mvpa_pairs.report.figures.style import COLUMN_AND_A_HALF, INK, VERMILION, as_label, small_pt, style

_SEVERAL, _OTHER = "several, with true", "other"
_METHODS = {"corrected": "corrected for noise", "uncorrected": "published method, uncorrected"}
_ROW_INCHES = 0.135


@style()
def plot_recovery(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """The percentage of simulated studies with each verdict under each true rule.

    Parameters
    ----------
    table : DataFrame
        The table `recovery`, or that of `recovery_matrix`.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = plot_recovery(mp.load_results("results").tables["recovery"])  # doctest: +SKIP
    """
    table = drawable(checked(table, ["method", "true_rule", "verdict"], ["share"]), "share")
    rules = list(table.true_rule.unique())
    verdicts = [*dict.fromkeys([*rules, *NAMED_RULES]), _SEVERAL, _OTHER, CANNOT_TELL]
    named = [_column(verdict, rule, verdicts) for verdict, rule in zip(table.verdict, table.true_rule, strict=True)]
    table = table.assign(verdict=named, method=table.method.replace(_METHODS))
    blocks = split(table, ["roi", "task"])
    methods = list(table.method.unique())

    grid = Grid(len(methods), len(methods), COLUMN_AND_A_HALF, len(blocks) * len(rules) * _ROW_INCHES + 9 * LINE, ax)
    for panel, method in zip(grid.axes, methods, strict=True):
        shares = [_shares(rows[rows.method == method], rules, verdicts) for _, rows in blocks]
        _draw_shares(panel, 100 * np.concatenate(shares), len(rules))
        panel.set_xticks(range(len(verdicts)), [as_label(name, 12) for name in verdicts], rotation=90)
        rows = [as_label(rule, 14, max_lines=1) for rule in rules] * len(blocks) if grid.starts_row(panel) else []
        panel.set_yticks(range(len(rows)), rows)
        panel.set(xlabel="Verdict (% of simulated studies)", ylabel="True rule" if rows else "")
        grid.title(panel, [method], margin=0.4)
    for block, (title, _) in enumerate(blocks):
        middle = (block + 0.5) * len(rules) - 0.5
        panel.text(len(verdicts) - 0.3, middle, joined_label(title, 16, max(1, len(rules) // 2)), va="center")
    return grid.figure


def _column(verdict: str, true_rule: str, columns: list[str]) -> str:
    rules = verdict.removesuffix(f", {IN_PART}").split(" with ")[0].split(" or ")
    if len(rules) > 1:
        return _SEVERAL if true_rule in rules else _OTHER
    return rules[0] if rules[0] in columns else _OTHER


def _shares(rows: pd.DataFrame, rules: list[str], verdicts: list[str]) -> np.ndarray:
    shares = rows.groupby(["true_rule", "verdict"]).share.sum().unstack()
    return shares.reindex(index=rules, columns=verdicts).to_numpy(float, na_value=0)


def _draw_shares(ax: Axes, percent: np.ndarray, n_rules: int) -> None:
    show_cells(ax, percent, cmap="Blues", clim=(0, 100))
    for row, column in np.argwhere(percent >= 0.5):
        colour = "white" if percent[row, column] > 55 else INK
        text = f"{percent[row, column]:.0f}"
        ax.text(column, row, text, color=colour, ha="center", va="center_baseline", size=small_pt(), in_layout=False)
    right = [Rectangle((row % n_rules - 0.5, row - 0.5), 1, 1) for row in range(len(percent))]
    ax.add_collection(PatchCollection(right, fc="none", ec=VERMILION, lw=0.7, clip_on=False, zorder=3), autolim=False)
    ax.hlines(np.arange(n_rules, len(percent), n_rules) - 0.5, -0.5, percent.shape[1] - 0.5, color=INK, lw=0.6)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(True)
