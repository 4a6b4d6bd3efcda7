"""Plot the rate-distortion curves of a set of pictures."""

import math

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from pcacompress.measure.data_set import DataSetSweep
from pcacompress.plots.figures import FONT_POINTS, INK, label_axes, two_panels, write_heading
from pcacompress.system.forks import fork_guard
from pcacompress.system.text import count_text

_MOST_LABELS = 6  # how many points of the mean curve may be labelled with their k


@fork_guard()
def rate_distortion_plot(sweep: DataSetSweep, title: str = "Rate and distortion") -> Figure:
    """Plot PSNR and SSIM against bits per pixel, for each picture and for their mean.

    Args:
        sweep: from `sweep_many`.
        title: a line for the top of the figure.

    Example:
        >>> import pcacompress
        >>> sweep = pcacompress.sweep_many("photos", pcacompress.SweepSettings(ranks=[2, 8]))
        >>> pcacompress.rate_distortion_plot(sweep).savefig("curve.png")
    """
    figure, panels = two_panels()
    for axes, name, label in zip(panels, ("psnr", "ssim"), ("PSNR (dB)", "SSIM"), strict=True):
        for number, rows in enumerate(sweep.pictures):
            points = [(row.bits_per_pixel, getattr(row, name)) for row in rows]
            legend = None if number else "each picture"
            axes.plot(*zip(*points, strict=True), ".-", color="#bbbbbb", lw=1, ms=2, label=legend)
        mean = [(point.bits_per_pixel, getattr(point, name)) for point in sweep.mean]
        if mean:
            legend = f"mean of {sweep.averaged} at each k"
            axes.plot(*zip(*mean, strict=True), "o-", color=INK, lw=2.5, ms=5, label=legend)
        stride = max(1, math.ceil(len(mean) / _MOST_LABELS))
        for index in range(len(mean) - 1, -1, -stride):
            text = f"k = {sweep.mean[index].k}"
            place = mean[index]
            axes.annotate(text, place, (-6, 6), textcoords="offset points", ha="right", size=12)
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        label_axes(axes, "bits per pixel", label)
    panels[0].legend(fontsize=FONT_POINTS, loc="upper left")
    pictures = count_text(len(sweep.pictures), "picture")
    write_heading(figure, title, f"{pictures}; PCA variant: {sweep.variant}")
    return figure
