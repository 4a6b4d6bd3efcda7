"""The range by which an 8-bit picture's quality is scaled, which is narrower if it is dark."""

import math

import numpy as np

from pcacompress.samples.percentiles import Sorted, middle

_EIGHT_BIT_TAILS = (0.005, 0.01, 0.02, 0.04)
"""The range of an 8-bit picture is averaged over these shares cut from each end."""
_NEAR = 64
"""It reaches no further than this from the median."""
_FAR, _FAR_SHARE = (48, 80), 0.002
"""It widens to 0 to 255 as this share of samples moves out over these distances from the median,
unless they are only lights in a dim picture."""
_PAPER, _PLAIN = (96, 160), (0.5, 0.8)
"""Over these medians a picture turns into paper, and over these shares of its three commonest
values into a plain ground."""
_VARIED, _VARIED_SHARE = (12, 24), (0.03, 0.15)
"""Over these shares of samples at such distances from the median, it ceases to be dim."""


def eight_bit_range(values: Sorted) -> tuple[float, float] | None:
    """The range that a dark or flat picture uses, or None for 0 to 255.

    Every test here is gradual, so that pictures which look alike get ranges that are alike.
    """
    if not len(values) or values[0] == values[-1]:
        return None
    median = values[len(values) // 2]
    near = values.clip(median - _NEAR, median + _NEAR)
    low, high = np.mean([middle(near, share) or (0, 255) for share in _EIGHT_BIT_TAILS], 0)
    used = high - low
    width = round(used * (255 / used) ** _weight_of_far_values(values, median))
    low = min(max((low + high - width) // 2, 0), 255 - width)
    return None if width == 255 else (float(low), float(low + width))


def _weight_of_far_values(values: Sorted, median: float) -> float:
    """From 0, where they are absent or are lamps in the dark, to 1, where they are the picture."""
    distances = np.abs(values - median)
    furthest = np.sort(distances)[-math.ceil(_FAR_SHARE * len(values)) :]
    commonest = np.sort(np.bincount(values.astype(np.intp)))[-3:].sum() / len(values)
    # On paper, or on a screen's plain ground, the little that differs is the picture.
    is_paper, is_plain = _ramp(median, *_PAPER), _ramp(commonest, *_PLAIN)
    is_varied = _ramp(_ramp(distances, *_VARIED).mean(), *_VARIED_SHARE)
    return float(_ramp(furthest, *_FAR).mean() * max(is_paper, is_plain, is_varied))


def _ramp(values: Sorted | float, start: float, end: float) -> Sorted:
    """0 up to `start`, and 1 from `end` on."""
    return np.asarray(np.interp(values, (start, end), (0, 1)))
