"""The ordinary range of a picture, and the no-data marks and extreme values that lie outside it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.samples.holes import Holes, Window
from pcacompress.samples.layout import (
    LARGEST_FLOAT,
    LARGEST_INTEGER,
    SMALLEST_FLOAT,
    Layout,
    Mask,
    Pixels,
)
from pcacompress.system.threads import map_threads, strips

Sorted = NDArray[np.float64]

_DRAWN = 1 << 16
"""Percentiles are taken over this many samples of a larger picture."""
_ORDINARY, _BODY = 0.01, 0.05
"""The share that is cut from each end for the ordinary range, and for the body of the values."""
_FENCE = 16
"""An extreme value lies more than this many widths of the body beyond the body."""
_MARK_SHARE, _MARK_GAP, _MARK_AMONG = 0.005, 0.05, 64
"""An untagged mark is a lowest or highest value with this share of the samples, and this share
of the range between it and the others, which must be at least this many."""
_MOST_MARKS = 4
_EIGHT_BIT_TAILS = (0.0025, 0.005, 0.01, 0.02, 0.04)
"""The range of an 8-bit picture is averaged over these shares cut from each end."""
_FAR, _FAR_SHARE = 64, 0.002
"""It widens to 0 to 255 as this share of samples comes to lie this far from the median, unless they
are only lights in a dim picture."""
_PAPER, _PLAIN = (96, 160), (0.5, 0.8)
"""Over these medians a picture turns into paper, and over these shares of its three commonest values
into a plain ground."""
_VARIED, _VARIED_SHARE = (12, 24), (0.03, 0.15)
"""Over these shares of samples at such distances from the median, it ceases to be dim."""


def survey(
    colour: Pixels,
    nodata: float | None = None,
    mask: Mask | None = None,
    hidden: Mask | None = None,
) -> tuple[Layout, Holes]:
    """Describe (H, W, C) planes, and find their holes.

    `mask` (H, W, C) and `nodata` name holes outright. `hidden` (H, W) pixels set no scale.
    """
    (height, width, channels), dtype = colour.shape, colour.dtype
    whole = Layout(height, width, channels, dtype)
    named = Holes(limits_of(dtype), () if nodata is None else (nodata,), mask)
    values = _draw(colour, named, hidden)
    if dtype == np.uint8:
        layout = replace(whole, ordinary=_eight_bit_range(values))
        return layout, replace(named, fences=None)
    values, marks = _without_marks(values)
    fences = _fences(values, dtype)
    values = values[(values >= fences[0]) & (values <= fences[1])]
    holes = Holes(fences, (*named.marks, *marks), mask)
    low, high, outside = _extent(colour, holes)
    if 0 < max(-low, high) < SMALLEST_FLOAT:  # too small to square, so all are kept as they are
        return replace(whole, high=0), replace(holes, fences=(0, 0))
    ordinary = _middle(values, _ORDINARY)
    layout = replace(
        whole, low=low, high=high, ordinary=None if ordinary == (low, high) else ordinary
    )
    return layout, holes if outside else replace(holes, fences=None)


def limits_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    """What the codecs' arithmetic can take of a type."""
    if dtype.kind == "f":
        largest = min(float(np.finfo(dtype).max), LARGEST_FLOAT)
        return -largest, largest
    return max(np.iinfo(dtype).min, -LARGEST_INTEGER), min(np.iinfo(dtype).max, LARGEST_INTEGER)


def spread_places(count: int) -> NDArray[np.float64]:
    """(2, count) shares of a height and a width. A Fibonacci lattice errs far less than chance."""
    return np.asarray((np.arange(count) + 0.5) * np.array([[1 / count], [0.618034]]) % 1)


def draw_places(shape: tuple[int, ...], count: int) -> tuple[NDArray[np.intp], ...]:
    """Seeded random indices into an array, in its own order; all of them if it is small."""
    size = math.prod(shape)
    places = np.arange(min(size, count))
    if size > count:  # one from each of equal runs, which errs less than a free draw
        places = ((places + np.random.default_rng(0).random(count)) * (size / count)).astype(
            np.intp
        )
    return np.unravel_index(np.minimum(places, size - 1), shape)


def _draw(colour: Pixels, holes: Holes, hidden: Mask | None) -> Sorted:
    places = draw_places(colour.shape, _DRAWN if colour.itemsize > 1 else _DRAWN // 4)
    values = colour[places]
    unwanted = holes.among(values)
    if holes.mask is not None:
        unwanted |= holes.mask[places]
    if hidden is not None:
        unwanted |= hidden[places[:2]]
    return np.sort(values[~unwanted].astype(np.float64))


def _middle(values: Sorted, share: float) -> tuple[float, float] | None:
    """The range without a share at each end. Where that is one value, the others decide."""
    if not len(values) or values[0] == values[-1]:
        return None
    cut = min(math.ceil(share * len(values)), (len(values) - 1) // 4)
    low, high = float(values[cut]), float(values[-1 - cut])
    if low < high:
        return low, high
    others = values[values != low]
    cut = int(share * len(others))
    return min(float(others[cut]), low), max(float(others[-1 - cut]), high)


def _eight_bit_range(values: Sorted) -> tuple[float, float] | None:
    """The range that a dark or flat picture uses, or None for 0 to 255.

    Every test here is gradual, so that pictures which look alike get ranges that are alike.
    """
    if not len(values) or values[0] == values[-1]:
        return None
    median = values[len(values) // 2]
    near = values.clip(median - _FAR, median + _FAR)
    low, high = np.mean([_middle(near, share) or (0, 255) for share in _EIGHT_BIT_TAILS], 0)
    used = high - low
    width = round(used * (255 / used) ** _weight_of_far_values(values, median))
    low = min(max((low + high - width) // 2, 0), 255 - width)
    return None if width == 255 else (float(low), float(low + width))


def _weight_of_far_values(values: Sorted, median: float) -> float:
    """From 0, where they are absent or are lamps in the dark, to 1, where they are the picture."""
    distances = np.abs(values - median)
    far = _ramp(distances, _FAR - 16, _FAR).mean()
    commonest = np.sort(np.bincount(values.astype(np.intp)))[-3:].sum() / len(values)
    # On paper, or on a screen's plain ground, the little that differs is the picture.
    is_paper, is_plain = _ramp(median, *_PAPER), _ramp(commonest, *_PLAIN)
    is_varied = _ramp(_ramp(distances, *_VARIED).mean(), *_VARIED_SHARE)
    return float(_ramp(far, 0, _FAR_SHARE) * max(is_paper, is_plain, is_varied))


def _ramp(values: Sorted | float, start: float, end: float) -> Sorted:
    """0 up to `start`, and 1 from `end` on."""
    return np.asarray(np.interp(values, (start, end), (0, 1)))


def _without_marks(values: Sorted) -> tuple[Sorted, list[float]]:
    marks: list[float] = []
    while len(marks) < _MOST_MARKS and (mark := _mark(values)) is not None:
        marks.append(mark)
        values = values[values != mark]
    return values, marks


def _mark(values: Sorted) -> float | None:
    """The outermost untagged mark, if there is one."""
    common = max(int(_MARK_SHARE * len(values)), 1)
    for ordered in (values, values[::-1]) if len(values) > _MARK_AMONG else ():
        if ordered[0] == ordered[common]:
            rest = values[values != ordered[0]]
            if np.count_nonzero(np.diff(rest)) >= _MARK_AMONG:
                low, high = _middle(rest, _ORDINARY) or (0, 0)
                if np.abs(rest[[0, -1]] - ordered[0]).min() > _MARK_GAP * (high - low):
                    return float(ordered[0])
    return None


def _fences(values: Sorted, dtype: np.dtype[Any]) -> tuple[float, float]:
    lowest, highest = limits_of(dtype)
    if (body := _middle(values, _BODY)) is None:
        return lowest, highest
    reach = _FENCE * (body[1] - body[0])
    return max(body[0] - reach, lowest), min(body[1] + reach, highest)


def _extent(colour: Pixels, holes: Holes) -> tuple[float, float, bool]:
    """The lowest and the highest value that is no hole, and whether any is beyond the fences."""
    assert holes.fences
    lowest, highest = holes.fences

    def of(window: Window) -> tuple[float, float, bool]:
        values = colour[window]
        with np.errstate(invalid="ignore"):
            low, high = float(values.min()), float(values.max())
        outside = not lowest <= low <= high <= highest
        if outside or holes.marks or holes.mask is not None:
            values = values[~holes.find(colour, window)]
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
