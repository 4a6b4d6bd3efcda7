"""Find a picture's range and percentile range, and the special values that lie outside them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from pcacompress.samples.layout import (
    LARGEST_FLOAT,
    LARGEST_INTEGER,
    SMALLEST_FLOAT,
    Layout,
    Mask,
    Pixels,
)
from pcacompress.samples.percentiles import Sorted, eight_bit_range, trimmed_range
from pcacompress.samples.places import draw_in_memory_order, windows
from pcacompress.samples.special import SpecialValues, Window
from pcacompress.system.threads import map_threads

_PERCENTILE_TAIL, _BODY = 0.01, 0.05
"""The shares cut from each end for the percentile range, and for the *body* of the values."""
_FENCE = 16
"""An outlier lies more than this many widths of the body beyond the body."""
_SENTINEL_SHARE, _SENTINEL_GAP, _SENTINEL_AMONG = 0.005, 0.05, 64
"""The lowest or the highest value is taken for an undeclared sentinel if three things hold. It has
_SENTINEL_SHARE of the samples, it lies _SENTINEL_GAP of the others' range away from them, and those
others have at least _SENTINEL_AMONG distinct values."""
_MOST_SENTINELS = 4


def survey(
    colour: Pixels,
    nodata: float | None = None,
    mask: Mask | None = None,
    hidden: Mask | None = None,
) -> tuple[Layout, SpecialValues]:
    """Describe (H, W, C) planes, and find their special values.

    Samples that equal `nodata`, or where the (H, W, C) `mask` is set, are always special. Pixels
    where the (H, W) mask `hidden` is set do not count towards the percentile range.
    """
    (height, width, channels), dtype = colour.shape, colour.dtype
    layout = Layout(height, width, channels, dtype)
    named = SpecialValues(limits_of(dtype), () if nodata is None else (nodata,), mask)
    values = _draw(colour, named, hidden)
    if dtype == np.uint8:
        layout = replace(layout, percentile_range=eight_bit_range(values))
        return layout, replace(named, fences=None)
    values, sentinels = _without_sentinels(values)
    fences = _fences(values, dtype)
    values = values[(values >= fences[0]) & (values <= fences[1])]
    special = SpecialValues(fences, (*named.sentinels, *sentinels), mask)
    low, high, outside = _extent(colour, special)
    if 0 < max(-low, high) < SMALLEST_FLOAT:  # too small to square, so all are kept as they are
        return replace(layout, high=0), replace(special, fences=(0, 0))
    percentile_range = trimmed_range(values, _PERCENTILE_TAIL)
    layout = replace(
        layout,
        low=low,
        high=high,
        percentile_range=None if percentile_range == (low, high) else percentile_range,
    )
    return layout, special if outside else replace(special, fences=None)


def limits_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    """The lowest and the highest value of a type that the methods' arithmetic can handle."""
    if dtype.kind == "f":
        largest = min(float(np.finfo(dtype).max), LARGEST_FLOAT)
        return -largest, largest
    return max(np.iinfo(dtype).min, -LARGEST_INTEGER), min(np.iinfo(dtype).max, LARGEST_INTEGER)


def _draw(colour: Pixels, special: SpecialValues, hidden: Mask | None) -> Sorted:
    """A sorted sample of the values that are neither special nor hidden."""
    places = draw_in_memory_order(colour)
    values = colour[places]
    unwanted = special.among(values)
    if special.mask is not None:
        unwanted |= special.mask[places]
    if hidden is not None:
        unwanted |= hidden[places[:2]]
    # For narrow integers, NumPy's stable sort is a quick radix sort.
    ordered = np.sort(values[~unwanted], kind="stable" if colour.itemsize < 3 else None)
    return ordered.astype(np.float64)


def _without_sentinels(values: Sorted) -> tuple[Sorted, list[float]]:
    """Split sorted values into the ordinary ones, and a list of undeclared sentinel values."""
    sentinels: list[float] = []
    while len(sentinels) < _MOST_SENTINELS and (sentinel := _sentinel(values)) is not None:
        sentinels.append(sentinel)
        values = values[values != sentinel]
    return values, sentinels


def _sentinel(values: Sorted) -> float | None:
    """The lowest or the highest value, if it looks like an undeclared sentinel."""
    if len(values) <= _SENTINEL_AMONG:
        return None
    common = max(int(_SENTINEL_SHARE * len(values)), 1)
    lowest, highest = _fences(values, values.dtype)
    for ordered in values, values[::-1]:
        if ordered[0] == ordered[1] and not lowest <= ordered[0] <= highest:
            return float(ordered[0])  # An outlier that repeats exactly is not there by chance.
        if ordered[0] == ordered[common]:
            rest = values[values != ordered[0]]
            if np.count_nonzero(np.diff(rest)) >= _SENTINEL_AMONG:
                low, high = trimmed_range(rest, _PERCENTILE_TAIL) or (0, 0)
                if np.abs(rest[[0, -1]] - ordered[0]).min() > _SENTINEL_GAP * (high - low):
                    return float(ordered[0])
    return None


def _fences(values: Sorted, dtype: np.dtype[Any]) -> tuple[float, float]:
    """The lowest and the highest value that would not count as an outlier."""
    lowest, highest = limits_of(dtype)
    if (body := trimmed_range(values, _BODY)) is None:
        return lowest, highest
    reach = _FENCE * (body[1] - body[0])
    return max(body[0] - reach, lowest), min(body[1] + reach, highest)


def _extent(colour: Pixels, special: SpecialValues) -> tuple[float, float, bool]:
    """The lowest and the highest value that is not special, and whether any is beyond the
    fences."""
    assert special.fences
    lowest, highest = special.fences

    def of_window(window: Window) -> tuple[float, float, bool]:
        values = colour[window]
        with np.errstate(invalid="ignore"):
            low, high = float(values.min()), float(values.max())
        outside = not lowest <= low <= high <= highest
        if outside or special.sentinels or special.mask is not None:
            values = values[~special.find(colour, window)]
            low, high = (values.min(), values.max()) if values.size else (math.inf, -math.inf)
        return float(low), float(high), outside

    lows, highs, outside = zip(*map_threads(of_window, windows(colour)), strict=True)
    return (min(lows), max(highs), any(outside)) if min(lows) < math.inf else (0, 0, any(outside))
