"""The quality scale: from a number between 1 and 100 to the format's step exponent, and back."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.frame import EXPONENT_UNIT, FINEST
from pcacompress.patch.encoder import look
from pcacompress.patch.encoder.masking import Masking
from pcacompress.patch.models.model import Model
from pcacompress.samples.layout import Layout

_QUALITIES = (1, 25, 50, 75, 90, 100)
_OCTAVES = (0.0, 2.4, 3.35, 4.2, 5.7, 8.2)
"""At each of these qualities, the step is the ordinary range halved this many times."""
_PERCEPTUAL_OCTAVES = (1.5, 4.35, 5.33, 6.13, 7.1, 9.0)
"""The same for a usual picture's lowest frequencies of lightness."""


@dataclass(frozen=True)
class Scale:
    """One picture's scale."""

    octaves: NDArray[np.float64]
    """How many times its *whole* range is halved at each of _QUALITIES."""

    @classmethod
    def for_psnr(cls, layout: Layout) -> "Scale":
        return cls(np.add(_OCTAVES, _grey_octaves(layout.channels) + _range_octaves(layout)))

    @classmethod
    def for_look(cls, layout: Layout, masking: Masking, model: Model) -> "Scale":
        usual = np.array(_PERCEPTUAL_OCTAVES)
        # The scale's ends lie beyond the scores that the look was fitted to.
        own = usual + np.pad(look.finer_by(masking, usual[1:-1], model), 1)
        # Whatever the regression says, a higher quality has a finer step.
        return cls(np.maximum.accumulate(own - usual / 2) + usual / 2 + _range_octaves(layout))

    def step_exponent(self, quality: float) -> int:
        octaves = float(np.interp(quality, _QUALITIES, self.octaves))
        return min(max(round(octaves * EXPONENT_UNIT), 0), FINEST)

    def quality(self, step_exponent: int) -> float:
        """Steps beyond the scale count as its ends."""
        return float(np.interp(step_exponent / EXPONENT_UNIT, self.octaves, _QUALITIES))


def _grey_octaves(channels: int) -> float:
    """Brightness is the root of three times as long in three channels as in one."""
    return math.log2(3 / channels) / 2


def _range_octaves(layout: Layout) -> float:
    """Quality goes by the ordinary range, and the format's step by the whole one."""
    return math.log2(layout.span / layout.percentile_span)


def step_share(quality: float, channels: int) -> float:
    """The step when tuning for PSNR, as a share of the ordinary range."""
    return float(2 ** -(np.interp(quality, _QUALITIES, _OCTAVES) + _grey_octaves(channels)))
