"""Small curves without axes, along the edge of a tile. Lengths are in pixels from the top left."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pcacompress.pca.solvers import Matrix
from pcacompress.plots.figures import CHANNEL_STYLES, DPI

Pair = tuple[int, int]

_MOST_DOTS = 24


def draw_curves(
    figure: Figure, curves: Matrix, channels: tuple[str, ...], corner: Pair, along: Pair, up: Pair
) -> None:
    """Fit (1 or 3, n) curves, and their line of zero, in the box that `along` and `up` span."""
    low, high = min(float(curves.min()), 0), max(float(curves.max()), 0)
    size, count = figure.get_size_inches() * DPI, curves.shape[1]

    def draw(places: Matrix, values: Matrix, **style: Any) -> None:
        heights = (values - low) / (high - low or 1)
        x, y = ((corner + np.outer(places, along) + np.outer(heights, up)) / size).T
        figure.add_artist(Line2D(x, 1 - y, **style))

    draw(np.array([0.0, 1.0]), np.zeros(2), color="#bbbbbb", lw=0.8)
    places, marker = (np.arange(count) + 0.5) / count, "o" * (count <= _MOST_DOTS)
    for name, curve in zip(channels, curves, strict=True):
        draw(places, curve, color=CHANNEL_STYLES[name][0], lw=1.1, marker=marker, ms=3)
