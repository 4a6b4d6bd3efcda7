"""The ordinary range of a picture, and the no-data marks and extreme values that lie outside it."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.samples.eight_bit_range import eight_bit_range
from pcacompress.samples.layout import (
    LARGEST_FLOAT,
    LARGEST_INTEGER,
    SMALLEST_FLOAT,
    Layout,
    Mask,
    Pixels,
)
from pcacompress.samples.percentiles import Sorted, middle
from pcacompress.samples.special import SpecialValues, Window
from pcacompress.system.threads import map_threads, strips

_LEAST_DRAWN, _MOST_DRAWN, _DRAWN_SHARE = 1 << 14, 1 << 16, 64
"""Percentiles are taken over one sample in 64, within these limits."""
_PERCENTILE_TAIL, _BODY = 0.01, 0.05
"""The share that is cut from each end for the ordinary range, and for the body of the values."""
_FENCE = 16
"""An extreme value lies more than this many widths of the body beyond the body."""
_SENTINEL_SHARE, _SENTINEL_GAP, _SENTINEL_AMONG = 0.005, 0.05, 64
"""An untagged mark is a lowest or highest value with this share of the samples, and this share
of the range between it and the others, which must be at least this many."""
_MOST_SENTINELS = 4


def survey(
    colour: Pixels,
    nodata: float | None = None,
    mask: Mask | None = None,
    hidden: Mask | None = None,
) -> tuple[Layout, SpecialValues]:
    """Describe (H, W, C) planes, and find their holes.

    `mask` (H, W, C) and `nodata` name holes outright. `hidden` (H, W) pixels set no scale.
    """
    (height, width, channels), dtype = colour.shape, colour.dtype
    whole = Layout(height, width, channels, dtype)
    named = SpecialValues(limits_of(dtype), () if nodata is None else (nodata,), mask)
    values = _draw(colour, named, hidden)
    if dtype == np.uint8:
        layout = replace(whole, percentile_range=eight_bit_range(values))
        return layout, replace(named, fences=None)
    values, sentinels = _without_sentinels(values)
    fences = _fences(values, dtype)
    values = values[(values >= fences[0]) & (values <= fences[1])]
    special = SpecialValues(fences, (*named.sentinels, *sentinels), mask)
    low, high, outside = _extent(colour, special)
    if 0 < max(-low, high) < SMALLEST_FLOAT:  # too small to square, so all are kept as they are
        return replace(whole, high=0), replace(special, fences=(0, 0))
    percentile_range = middle(values, _PERCENTILE_TAIL)
    layout = replace(
        whole,
        low=low,
        high=high,
        percentile_range=None if percentile_range == (low, high) else percentile_range,
    )
    return layout, special if outside else replace(special, fences=None)


def limits_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    """What the codecs' arithmetic can take of a type."""
    if dtype.kind == "f":
        largest = min(float(np.finfo(dtype).max), LARGEST_FLOAT)
        return -largest, largest
    return max(np.iinfo(dtype).min, -LARGEST_INTEGER), min(np.iinfo(dtype).max, LARGEST_INTEGER)


def spread_places(count: int) -> NDArray[np.float64]:
    """(2, count) shares of a height and a width. A Fibonacci lattice errs far less than chance."""
    return np.asarray((np.arange(count) + 0.5) * np.array([[1 / count], [0.618034]]) % 1)


@lru_cache(16)
def draw_places(shape: tuple[int, ...], count: int) -> tuple[NDArray[np.intp], ...]:
    """Seeded random indices into an array, in its own order; all of them if it is small.

    They are shared between callers, and so are read-only.
    """
    size = math.prod(shape)
    places = np.arange(min(size, count))
    if size > count:  # one from each of equal runs, which errs less than a free draw
        places = ((places + np.random.default_rng(0).random(count)) * (size / count)).astype(
            np.intp
        )
    indices = tuple(map(np.array, np.unravel_index(np.minimum(places, size - 1), shape)))
    for along in indices:
        along.flags.writeable = False
    return indices


def sample_count(colour: Pixels) -> int:
    """How many samples to draw, to learn how the values are distributed."""
    share = colour.size // _DRAWN_SHARE if colour.itemsize > 1 else 0
    return min(max(share, _LEAST_DRAWN), _MOST_DRAWN)


def _draw(colour: Pixels, special: SpecialValues, hidden: Mask | None) -> Sorted:
    places = draw_places(colour.shape, sample_count(colour))
    values = colour[places]
    unwanted = special.among(values)
    if special.mask is not None:
        unwanted |= special.mask[places]
    if hidden is not None:
        unwanted |= hidden[places[:2]]
    return np.sort(values[~unwanted], kind="stable" if colour.itemsize < 3 else None).astype(
        np.float64
    )


def _without_sentinels(values: Sorted) -> tuple[Sorted, list[float]]:
    sentinels: list[float] = []
    while len(sentinels) < _MOST_SENTINELS and (sentinel := _sentinel(values)) is not None:
        sentinels.append(sentinel)
        values = values[values != sentinel]
    return values, sentinels


def _sentinel(values: Sorted) -> float | None:
    """The outermost untagged mark, if there is one."""
    if len(values) <= _SENTINEL_AMONG:
        return None
    common = max(int(_SENTINEL_SHARE * len(values)), 1)
    lowest, highest = _fences(values, values.dtype)
    for ordered in values, values[::-1]:
        if ordered[0] == ordered[1] and not lowest <= ordered[0] <= highest:
            return float(ordered[0])  # An extreme value that repeats is no part of a tail.
        if ordered[0] == ordered[common]:
            rest = values[values != ordered[0]]
            if np.count_nonzero(np.diff(rest)) >= _SENTINEL_AMONG:
                low, high = middle(rest, _PERCENTILE_TAIL) or (0, 0)
                if np.abs(rest[[0, -1]] - ordered[0]).min() > _SENTINEL_GAP * (high - low):
                    return float(ordered[0])
    return None


def _fences(values: Sorted, dtype: np.dtype[Any]) -> tuple[float, float]:
    lowest, highest = limits_of(dtype)
    if (body := middle(values, _BODY)) is None:
        return lowest, highest
    reach = _FENCE * (body[1] - body[0])
    return max(body[0] - reach, lowest), min(body[1] + reach, highest)


def _extent(colour: Pixels, special: SpecialValues) -> tuple[float, float, bool]:
    """The lowest and the highest value that is no hole, and whether any is beyond the fences."""
    assert special.fences
    lowest, highest = special.fences

    def of(window: Window) -> tuple[float, float, bool]:
        values = colour[window]
        with np.errstate(invalid="ignore"):
            low, high = float(values.min()), float(values.max())
        outside = not lowest <= low <= high <= highest
        if outside or special.sentinels or special.mask is not None:
            values = values[~special.find(colour, window)]
            low, high = (values.min(), values.max()) if values.size else (math.inf, -math.inf)
        return float(low), float(high), outside

    lows, highs, outside = zip(*map_threads(of, windows(colour)), strict=True)
    return (min(lows), max(highs), any(outside)) if min(lows) < math.inf else (0, 0, any(outside))


def windows(colour: Pixels, size: int = 1 << 21) -> list[Window]:
    """Cut (H, W, C) planes into pieces of about `size` samples that each lie together in memory."""
    height, width, channels = colour.shape
    if channels > 1 and colour.strides[2] > colour.strides[0]:
        return [
            (rows, slice(None), bands)
            for bands in strips(channels, height * width, size)
            for rows in strips(height, width, size)
        ]
    return [(rows, slice(None), slice(None)) for rows in strips(height, width * channels, size)]
