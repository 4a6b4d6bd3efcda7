"""Find the percentile range of some sorted samples, which sets the scale of a picture's quality.

For 8-bit pictures the range is usually 0 to 255, and is narrower only if they are dark or flat.
"""

import math

import numpy as np
from numpy.typing import NDArray

Sorted = NDArray[np.float64]
"""Samples in rising order."""

_EIGHT_BIT_TAILS = (0.005, 0.01, 0.02, 0.04)
"""An 8-bit picture's range is the mean of the ranges left by cutting these shares from each end."""
_NEAR = 64
"""That mean reaches at most this many levels from the median."""
_FAR, _FAR_SHARE = (48, 80), 0.002
"""The range then widens towards 0 to 255, as the furthest _FAR_SHARE of the samples go from the
first of these distances from the median to the second. Lamps in a dim picture do not widen it."""
_PAPER, _PLAIN = (96, 160), (0.5, 0.8)
"""Each pair is the start and the end of a gradual test. The picture counts as paper by its median,
and as having a plain background by the share of its three commonest values."""
_VARIED, _VARIED_SHARE = (12, 24), (0.03, 0.15)
"""A sample counts as varied by its distance from the median, and a picture by its share of such
samples. A varied picture is not a dim one with lamps."""


def trimmed_range(values: Sorted, share: float) -> tuple[float, float] | None:
    """The range of the values once `share` of them is cut from each end, or None if all are equal.

    If that would leave a single value, the share is cut from the other values instead.
    """
    if not len(values) or values[0] == values[-1]:
        return None
    cut = min(math.ceil(share * len(values)), (len(values) - 1) // 4)
    low, high = float(values[cut]), float(values[-1 - cut])
    if low < high:
        return low, high
    others = values[values != low]
    cut = int(share * len(others))
    return min(float(others[cut]), low), max(float(others[-1 - cut]), high)


def eight_bit_range(values: Sorted) -> tuple[float, float] | None:
    """The range that a dark or flat 8-bit picture uses, or None for 0 to 255.

    Every test here is gradual, so that pictures which look alike get ranges that are alike.
    """
    if not len(values) or values[0] == values[-1]:
        return None
    median = values[len(values) // 2]
    near = values.clip(median - _NEAR, median + _NEAR)
    low, high = np.mean([trimmed_range(near, share) or (0, 255) for share in _EIGHT_BIT_TAILS], 0)
    used = high - low
    width = round(used * (255 / used) ** _weight_of_far_values(values, median))
    low = min(max((low + high - width) // 2, 0), 255 - width)
    return None if width == 255 else (float(low), float(low + width))


def _weight_of_far_values(values: Sorted, median: float) -> float:
    """How much the values far from the median matter, from 0 to 1. It is 0 if there are none or
    they are only lamps in the dark, and 1 if they are the subject of the picture."""
    distances = np.abs(values - median)
    furthest = np.sort(distances)[-math.ceil(_FAR_SHARE * len(values)) :]
    commonest = np.sort(np.bincount(values.astype(np.intp)))[-3:].sum() / len(values)
    # On paper, or on a screen's plain background, the few samples that differ are what matters.
    is_paper, is_plain = _ramp(median, *_PAPER), _ramp(commonest, *_PLAIN)
    is_varied = _ramp(_ramp(distances, *_VARIED).mean(), *_VARIED_SHARE)
    return float(_ramp(furthest, *_FAR).mean() * max(is_paper, is_plain, is_varied))


def _ramp(values: Sorted | float, start: float, end: float) -> Sorted:
    """0 up to `start`, rising in a straight line to 1 at `end`, and 1 from there on."""
    return np.asarray(np.interp(values, (start, end), (0, 1)))
