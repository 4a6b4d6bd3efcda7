"""The Gaussian blur that SSIM and SSIMULACRA 2 use, done as matrix products for speed."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike, NDArray

Planes = NDArray[np.floating[Any]]

_SIGMA = 1.5
_RUN = 16
"""How many outputs one matrix product gives. It must be at least twice the radius, so that the
inputs of every second run do not overlap."""


def padded_shape(rows: int, columns: int, radius: int) -> tuple[int, int]:
    """The shape of the planes that `blur` needs in order to give at least this many rows and
    columns."""
    row_runs, column_runs = math.ceil(rows / _RUN), math.ceil((columns + 2 * radius) / _RUN)
    return row_runs * _RUN + 2 * radius, column_runs * _RUN


def blur(planes: Planes, radius: int) -> Planes:
    """Blur (n, *padded_shape) planes. Each output is the weighted mean of the window whose top left
    corner is at that place.

    The result has 2 * radius fewer rows, and its last 2 * radius columns mean nothing.
    """
    window = _window(radius, planes.dtype)
    count, height, width = planes.shape
    span = _RUN + 2 * radius
    shape = count, height - 2 * radius, width
    size = shape[1] * width
    down, across = np.empty((count, size + _RUN), planes.dtype), np.empty(shape, planes.dtype)
    down[:, size:] = 0
    runs = sliding_window_view(planes, span, 1)[:, ::_RUN].mT
    np.matmul(window, runs, out=down[:, :size].reshape(count, -1, _RUN, width))
    # To blur across, treat each plane's rows as one long line. The even and the odd runs go
    # separately, because BLAS can then use them without a copy.
    runs = sliding_window_view(down, span, 1)[:, :size:_RUN]
    out = across.reshape(count, -1, _RUN)
    for start in 0, 1:
        np.matmul(runs[:, start::2], window.T, out=out[:, start::2])
    return across


@cache
def _window(radius: int, dtype: DTypeLike) -> Planes:
    """The (_RUN, _RUN + 2 * radius) matrix that blurs a run of pixels, given it and its margins."""
    distances = np.arange(_RUN + 2 * radius) - radius - np.arange(_RUN)[:, None]
    weights = np.exp(-0.5 * (distances / _SIGMA) ** 2) * (np.abs(distances) <= radius)
    return np.asarray(weights / weights.sum(1, keepdims=True), dtype)
