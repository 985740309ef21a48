"""The quality of the data: head motion and reliability."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvpa_pairs.report.figures.plots.bars import Bars, draw_bars
from mvpa_pairs.report.figures.plots.panels import checked
from mvpa_pairs.report.figures.style import style


@style()
def plot_motion(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw each subject's mean framewise displacement, with a point for each run.

    Parameters
    ----------
    table : DataFrame
        The results table `runs`.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_motion(results.tables["runs"])  # doctest: +SKIP
    """
    table = checked(table, ["run"], ["mean_fd_mm"])
    runs = table.assign(who=table.subject, subject=table.task + "\t" + table.run, task="")
    return draw_bars(runs, Bars("mean_fd_mm", "Mean displacement (mm)", "who"), ax)


@style()
def plot_reliability(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw each ROI's reliability.

    Parameters
    ----------
    table : DataFrame
        The results table `reliability`.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_reliability(results.tables["reliability"])  # doctest: +SKIP
    """
    return draw_bars(
        checked(table, [], ["reliability"]), Bars("reliability", "Reliability (share of variance)", guides=[1]), ax
    )


@style()
def plot_roi_sizes(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw each ROI's number of voxels.

    Parameters
    ----------
    table : DataFrame
        The results table `rois`.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_roi_sizes(results.tables["rois"])  # doctest: +SKIP
    """
    return draw_bars(checked(table, [], ["n_voxels"]), Bars("n_voxels", "Voxels"), ax)
