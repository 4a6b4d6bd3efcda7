"""The quality scale: from a number between 1 and 100 to the format's step exponent, and back."""

import math

import numpy as np

from pcacompress.patch.bitstream.frame import EXPONENT_UNIT, FINEST
from pcacompress.samples.layout import Layout

_QUALITIES = (1, 25, 50, 75, 90, 100)
_OCTAVES = (0.0, 2.4, 3.35, 4.2, 5.7, 8.2)
"""At each of these qualities, the step is the ordinary range halved this many times."""


def _grey_octaves(channels: int) -> float:
    """Brightness is the root of three times as long in three channels as in one."""
    return math.log2(3 / channels) / 2


def _extra_octaves(layout: Layout) -> float:
    """Quality goes by the ordinary range, and the format's step by the whole one."""
    return math.log2(layout.span / layout.peak) + _grey_octaves(layout.channels)


def step_share(quality: float, channels: int) -> float:
    """The step, as a share of the ordinary range."""
    return float(2 ** -(np.interp(quality, _QUALITIES, _OCTAVES) + _grey_octaves(channels)))


def step_exponent_of(quality: float, layout: Layout) -> int:
    octaves = math.log2(layout.span / layout.peak / step_share(quality, layout.channels))
    return min(max(round(octaves * EXPONENT_UNIT), 0), FINEST)


def quality_of(step_exponent: int, layout: Layout) -> float:
    """Undo `step_exponent_of`; steps beyond the scale count as its ends."""
    octaves = step_exponent / EXPONENT_UNIT - _extra_octaves(layout)
    return float(np.interp(octaves, _OCTAVES, _QUALITIES))
