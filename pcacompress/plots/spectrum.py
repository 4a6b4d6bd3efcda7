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
    figure, (values, shares) = two_panels()
    ranks = np.arange(1, spectrum.singular_values.shape[1] + 1)
    for name, singular in zip(spectrum.channels, spectrum.singular_values, strict=True):
        colour, dashes = CHANNEL_STYLES[name]
        style: dict[str, Any] = {
            "color": colour,
            "ls": dashes,
            "lw": 2,
            "marker": "o" if len(ranks) <= _MOST_DOTS else "",
        }
        values.plot(ranks[singular > 0], singular[singular > 0], label=name, **style)
        shares.plot(ranks, spectrum.cumulative_variance(name), **style)
    if spectrum.singular_values.any():
        values.set_yscale("log")
        # Plain numbers leave room for the label, and need no slow parsing as mathematics.
        values.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("e+0", "e"))
        values.yaxis.set_minor_formatter(LogFormatter())
    else:
        values.set_yticks([])
        values.text(0.5, 0.5, "all are 0", size=18, ha="center", transform=values.transAxes)
    _mark_shares(shares, spectrum)
    _label(values, "component", "singular value", len(ranks))
    _label(shares, "k, the components kept", "variance kept", len(ranks))
    if len(spectrum.channels) > 1:
        values.legend(fontsize=FONT_POINTS, loc="upper right")
    layout = spectrum.layout
    subtitle = (
        f"{layout.width} × {layout.height} pixels, {phrases_for(layout, spectrum.variant).pca}"
    )
    write_heading(figure, title, subtitle)
    return figure


def _mark_shares(axes: Axes, spectrum: Spectrum) -> None:
    together = spectrum.cumulative_variance()
    for share, marker in zip(SHARES, "osD", strict=True):
        k = spectrum.k_for(share)
        axes.axhline(share, color=FAINT_INK, lw=0.8, ls=":")
        axes.plot(k, together[k - 1], marker, color=INK, ms=9, label=f"{share:.0%} needs k = {k}")
    heading = "all channels together" if len(spectrum.channels) > 1 else None
    axes.legend(title=heading, title_fontsize=FONT_POINTS, fontsize=16, loc="lower right")
    axes.set_ylim(max(axes.get_ylim()[0], 0), 1.01)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _label(axes: Axes, across: str, up: str, count: int) -> None:
    axes.set_xscale("log")
    axes.set_xlim(0.9, max(count, 2) * 1.1)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if count < 2000 else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    label_axes(axes, across, up)
