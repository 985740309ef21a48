"""Many small points in a few colours."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike


def scatter_by_colour(ax: Axes, x: ArrayLike, y: ArrayLike, colours: ArrayLike, **look: Any) -> None:
    """Draw points without an edge. Those of one colour share one stamp, where a mixture is drawn point by point.

    Parameters
    ----------
    ax : Axes
        Where to draw.
    x, y, colours : array
        The place of each point, and the name of its colour.
    **look
        Passed to `Axes.scatter`.

    Examples
    --------
    >>> scatter_by_colour(ax, [0, 1], [2, 3], ["red", "blue"], s=5)  # doctest: +SKIP
    """
    x, y, colours = np.asarray(x), np.asarray(y), np.asarray(colours)
    for colour in dict.fromkeys(colours.tolist()):
        ax.scatter(x[colours == colour], y[colours == colour], color=colour, lw=0, **look)
