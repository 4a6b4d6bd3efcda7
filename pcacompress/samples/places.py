"""Choose places in a picture: a sample of them, or windows that cover it piece by piece."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pcacompress.samples.layout import Pixels
from pcacompress.samples.special import Window
from pcacompress.system.threads import strips

_LEAST_DRAWN, _MOST_DRAWN, _DRAWN_SHARE = 1 << 14, 1 << 16, 64
"""Percentiles are estimated from one sample in _DRAWN_SHARE, but the count stays within these
limits."""


def spread_places(count: int) -> NDArray[np.float64]:
    """(2, count) evenly spread places, as shares of a height and of a width.

    They form a Fibonacci lattice, which gives far better estimates than random places do.
    """
    return np.asarray((np.arange(count) + 0.5) * np.array([[1 / count], [0.618034]]) % 1)


@lru_cache(16)
def draw_places(shape: tuple[int, ...], count: int) -> tuple[NDArray[np.intp], ...]:
    """Draw `count` seeded random places in an array, or all its places if it has no more.

    The result has an array of indices for each axis, in C order. It is cached and shared between
    callers, so it is read-only.
    """
    size = math.prod(shape)
    places = np.arange(min(size, count))
    if size > count:  # one place from each of `count` equal runs, which errs less than a free draw
        offsets = np.random.default_rng(0).random(count)
        places = ((places + offsets) * (size / count)).astype(np.intp)
    indices = tuple(map(np.array, np.unravel_index(np.minimum(places, size - 1), shape)))
    for along in indices:
        along.flags.writeable = False
    return indices


def draw_in_memory_order(colour: Pixels) -> tuple[NDArray[np.intp], ...]:
    """`sample_count` places in (H, W, C) planes, in the order that is quickest to read them in."""
    count = sample_count(colour)
    return (
        _by_band(colour.shape, count)
        if _is_band_major(colour)
        else draw_places(colour.shape, count)
    )


@lru_cache(16)
def _by_band(shape: tuple[int, ...], count: int) -> tuple[NDArray[np.intp], ...]:
    places = draw_places(shape, count)
    order = places[2].astype(np.uint16).argsort(kind="stable")  # narrow, for NumPy's radix sort
    return tuple(along[order] for along in places)


def _is_band_major(colour: Pixels) -> bool:
    """Whether (H, W, C) planes lie in memory one band after another."""
    return colour.shape[2] > 1 and colour.strides[2] > colour.strides[0]


def sample_count(colour: Pixels) -> int:
    """How many samples to draw, to learn how the values are distributed."""
    share = colour.size // _DRAWN_SHARE if colour.itemsize > 1 else 0
    return min(max(share, _LEAST_DRAWN), _MOST_DRAWN)


def odd_stride(length: int, count: int) -> int:
    """A stride that picks roughly `count` of `length` items. It is odd, so that it does not keep to
    the even columns of a picture."""
    return length // count | 1


def windows(colour: Pixels, size: int = 1 << 21) -> list[Window]:
    """Cut (H, W, C) planes into pieces of about `size` samples that each lie together in memory."""
    height, width, channels = colour.shape
    if _is_band_major(colour):
        return [
            (rows, slice(None), bands)
            for bands in strips(channels, height * width, size)
            for rows in strips(height, width, size)
        ]
    return [(rows, slice(None), slice(None)) for rows in strips(height, width * channels, size)]
