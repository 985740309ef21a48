"""Laying a figure of the report out for good, so that drawing it measures no text again."""

from matplotlib.axis import Axis
from matplotlib.figure import Figure

from mvpa_pairs.report.style import style


@style()
def fix_layout(figure: Figure) -> None:
    """Give every panel and label its final place. The figure must not be resized or added to afterwards.

    Matplotlib would measure each tick's label several times for every file, to place the axis label beside them.

    Parameters
    ----------
    figure : Figure
        It is changed in place.

    Examples
    --------
    >>> fix_layout(figure)  # doctest: +SKIP
    """
    # A key of colours finds its own place while it is drawn.
    panels = [ax for ax in figure.axes if ax.axison and ax.get_axes_locator() is None]
    axes = [axis for ax in panels for axis in (ax.xaxis, ax.yaxis)]
    for ax in panels:
        ax.spines[:].set_in_layout(False)
    for axis in axes:
        if not axis.get_label_text():
            axis.set_label_coords(0, 0)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    for axis in axes:
        if axis.get_label_text():
            _fix_label(axis)
        # A factor such as 1e6 is placed beyond the labels too.
        if not axis.get_offset_text().get_text():
            for tick in axis.majorTicks:
                tick.label1.set_in_layout(False)


def _fix_label(axis: Axis) -> None:
    axis.axes.apply_aspect()
    axis.get_tightbbox()
    in_pixels = axis.label.get_transform().transform(axis.label.get_position())
    axis.set_label_coords(*axis.axes.transAxes.inverted().transform(in_pixels))
