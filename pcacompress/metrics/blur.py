"""The Gaussian window of the similarity measures, as matrix products."""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike, NDArray

Planes = NDArray[np.floating[Any]]

_SIGMA = 1.5
_RUN = 16  # outputs to a product; no fewer than the two margins, so that alternate runs lie apart


def padded_shape(rows: int, columns: int, radius: int) -> tuple[int, int]:
    """The shape that `blur` takes, to give at least this many rows and columns."""
    return -(-rows // _RUN) * _RUN + 2 * radius, -(-(columns + 2 * radius) // _RUN) * _RUN


def blur(planes: Planes, radius: int) -> Planes:
    """The mean of the window whose top left is at each place in (n, *padded_shape) planes.

    The result has 2 * radius fewer rows, and its last 2 * radius columns mean nothing.
    """
    window, (count, height, width) = _window(radius, planes.dtype), planes.shape
    span, shape = _RUN + 2 * radius, (count, height - 2 * radius, width)
    size = shape[1] * width
    down, across = np.empty((count, size + _RUN), planes.dtype), np.empty(shape, planes.dtype)
    down[:, size:] = 0
    runs = sliding_window_view(planes, span, 1)[:, ::_RUN].mT
    np.matmul(window, runs, out=down[:, :size].reshape(count, -1, _RUN, width))
    # A plane's rows are taken as one long line. BLAS needs no copy of runs that do not overlap.
    runs, out = sliding_window_view(down, span, 1)[:, :size:_RUN], across.reshape(count, -1, _RUN)
    for start in 0, 1:
        np.matmul(runs[:, start::2], window.T, out=out[:, start::2])
    return across


@cache
def _window(radius: int, dtype: DTypeLike) -> Planes:
    """(_RUN, _RUN + 2 * radius) the blur of a run of pixels, from it and its margins."""
    distances = np.arange(_RUN + 2 * radius) - radius - np.arange(_RUN)[:, None]
    weights = np.exp(-0.5 * (distances / _SIGMA) ** 2) * (np.abs(distances) <= radius)
    return np.asarray(weights / weights.sum(1, keepdims=True), dtype)
