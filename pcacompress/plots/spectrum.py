"""Plot the singular values, and the variance that each rank keeps."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, LogLocator, NullFormatter, PercentFormatter

from pcacompress.measure.spectrum import SHARES, Spectrum
from pcacompress.measure.wording import phrases_for
from pcacompress.plots.figures import (
    CHANNEL_STYLES,
    FAINT_INK,
    FONT_POINTS,
    INK,
    label_axes,
    two_panels,
    write_heading,
)

_MOST_DOTS = 40  # a curve with more points than this is drawn without dots


def spectrum_plot(spectrum: Spectrum, title: str = "Spectrum") -> Figure:
    """Plot the singular values, beside the variance that each rank keeps, as a matplotlib figure.

    Args:
        spectrum: from `singular_spectrum`.
        title: a line for the top of the figure.

    Example:
        >>> import pcacompress
        >>> spectrum = pcacompress.singular_spectrum("small.png")
        >>> pcacompress.spectrum_plot(spectrum).savefig("spectrum.png")
    """
    figure, (value_axes, variance_axes) = two_panels()
    ranks = np.arange(1, spectrum.singular_values.shape[1] + 1)
    for name, singular in zip(spectrum.channels, spectrum.singular_values, strict=True):
        colour, dashes = CHANNEL_STYLES[name]
        style: dict[str, Any] = {
            "color": colour,
            "ls": dashes,
            "lw": 2,
            "marker": "o" if len(ranks) <= _MOST_DOTS else "",
        }
        value_axes.plot(ranks[singular > 0], singular[singular > 0], label=name, **style)
        variance_axes.plot(ranks, spectrum.cumulative_variance(name), **style)
    if spectrum.singular_values.any():
        value_axes.set_yscale("log")
        # Ticks such as 1e6 leave room for the axis label, and avoid matplotlib's slow mathtext.
        value_axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("e+0", "e"))
        value_axes.yaxis.set_minor_formatter(LogFormatter())
    else:
        value_axes.set_yticks([])
        value_axes.text(0.5, 0.5, "all are 0", size=18, ha="center", transform=value_axes.transAxes)
    _mark_shares(variance_axes, spectrum)
    _set_rank_axis(value_axes, "component", "singular value", len(ranks))
    _set_rank_axis(variance_axes, "k, the number of components kept", "variance kept", len(ranks))
    if len(spectrum.channels) > 1:
        value_axes.legend(fontsize=FONT_POINTS, loc="upper right")
    layout = spectrum.layout
    subtitle = (
        f"{layout.width} × {layout.height} pixels, {phrases_for(layout, spectrum.variant).pca}"
    )
    write_heading(figure, title, subtitle)
    return figure


def _mark_shares(axes: Axes, spectrum: Spectrum) -> None:
    together = spectrum.cumulative_variance()
    if len(spectrum.channels) > 1:  # the curve that the markers lie on
        axes.plot(np.arange(1, len(together) + 1), together, color=INK, lw=1)
    for share, marker in zip(SHARES, ("o", "s", "D"), strict=True):  # circle, square, diamond
        k = spectrum.k_for(share)
        axes.axhline(share, color=FAINT_INK, lw=0.8, ls=":")
        axes.plot(k, together[k - 1], marker, color=INK, ms=9, label=f"{share:.0%} needs k = {k}")
    heading = "all channels together" if len(spectrum.channels) > 1 else None
    axes.legend(title=heading, title_fontsize=FONT_POINTS, fontsize=16, loc="lower right")
    axes.set_ylim(max(axes.get_ylim()[0], 0), 1.01)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _set_rank_axis(axes: Axes, x_label: str, y_label: str, full_rank: int) -> None:
    axes.set_xscale("log")
    axes.set_xlim(0.9, max(full_rank, 2) * 1.1)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if full_rank < 2000 else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    label_axes(axes, x_label, y_label)
