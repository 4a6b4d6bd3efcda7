"""Convert a quality from 1 to 100 to the format's step exponent, and back.

Under the perceptual tuning, equal qualities should look equally good in every picture. So each
picture gets a *quality offset*: how much finer or coarser than usual its step must be. That comes
from a linear regression, which training fits to SSIMULACRA 2.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.header import EXPONENT_UNIT, FINEST
from pcacompress.patch.encoder.masking import SIDE, Masking
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, Floats
from pcacompress.patch.transform.steps import DELTAS_PER_OCTAVE
from pcacompress.samples.layout import Layout

_QUALITIES = (1, 25, 50, 75, 90, 100)
_OCTAVES = (0.0, 2.4, 3.35, 4.2, 5.7, 8.2)
"""Under the PSNR tuning, each quality's step is the percentile range halved this many times."""
_PERCEPTUAL_OCTAVES = (1.5, 4.35, 5.33, 6.13, 7.1, 9.0)
"""The same under the perceptual tuning, for the lowest frequencies of a usual picture's
lightness."""

_OFFSET_SQUARES = 6500
"""The quality offset is estimated from at most this many squares of the picture."""
_LARGEST_OFFSET = 0.8
"""The largest quality offset, in octaves. It needs a limit, because a small object on a plain
background scores well however coarsely it is coded."""
_KNEES = np.array([40, 10_000], np.float32)[:, None, None, None]
"""Two variances at which masking may set in, in squared 255ths of the range: early, and never."""
_NOISE = np.array([0.3, 3], np.float32)[:, None, None]
"""Two guesses at the variance that quantising can take away, in squared steps."""


@dataclass(frozen=True)
class QualityScale:
    """The step that each quality gives for one picture."""

    octaves: NDArray[np.float64]
    """At each of _QUALITIES, the step is the picture's *whole* range halved this many times."""

    @classmethod
    def for_psnr(cls, layout: Layout) -> "QualityScale":
        return cls(np.add(_OCTAVES, _grey_octaves(layout.channels) + _range_octaves(layout)))

    @classmethod
    def for_perceptual(cls, layout: Layout, masking: Masking, model: Model) -> "QualityScale":
        usual = np.array(_PERCEPTUAL_OCTAVES)
        # The lowest and highest qualities get no offset: the regression was not fitted that far.
        adjusted = usual + np.pad(_quality_offsets(masking, usual[1:-1], model), 1)
        # Whatever the regression says, keep at least half of the usual gap between two qualities.
        return cls(np.maximum.accumulate(adjusted - usual / 2) + usual / 2 + _range_octaves(layout))

    def step_exponent(self, quality: float) -> int:
        octaves = float(np.interp(quality, _QUALITIES, self.octaves))
        return min(max(round(octaves * EXPONENT_UNIT), 0), FINEST)

    def quality(self, step_exponent: int) -> float:
        """The quality of a step. Steps beyond the scale give 1 or 100."""
        return float(np.interp(step_exponent / EXPONENT_UNIT, self.octaves, _QUALITIES))


def _grey_octaves(channels: int) -> float:
    """Grey needs a finer step, because three channels make brightness sqrt(3) times as large."""
    return math.log2(3 / channels) / 2


def _range_octaves(layout: Layout) -> float:
    """How many octaves the whole range (the format's) exceeds the percentile range (quality's)."""
    return math.log2(layout.span / layout.percentile_span)


def step_share(quality: float, channels: int) -> float:
    """The step when tuning for PSNR, as a share of the percentile range."""
    return float(2 ** -(np.interp(quality, _QUALITIES, _OCTAVES) + _grey_octaves(channels)))


def offset_features(masking: Masking, octaves: float) -> Floats:
    """The inputs of the quality offset, at a step of the percentile range halved `octaves` times.

    They measure how much of each square's variance that step would lose, compared with the variance
    that is there to hide the loss.
    """
    count = masking.variances[0].size
    chosen = np.arange(min(_OFFSET_SQUARES, count))
    if count > _OFFSET_SQUARES:
        # Multiples of the golden ratio spread evenly, and never fall into step with the rows.
        chosen = (chosen * 0.618034 % 1 * count).astype(np.intp)
    variances = np.stack([grid.take(chosen) for grid in masking.variances])
    rows, columns = np.divmod(chosen, masking.variances[0].shape[1])
    deltas = masking.step_deltas[rows * SIDE // BLOCK, columns * SIDE // BLOCK]
    squared_steps = np.square(255 * np.exp2(deltas / DELTAS_PER_OCTAVE - float(octaves)))
    noise = _NOISE * squared_steps
    lost = variances * noise / (variances + noise) / (variances + _KNEES)
    norms = lost.mean(-1), np.square(np.square(lost, dtype=np.float64)).mean(-1) ** 0.25
    floors = 0.02 * noise.mean(-1) / (noise.mean(-1) + _KNEES[..., 0])
    logarithms = np.log2(np.array(norms) + floors).ravel()
    return np.asarray(np.r_[logarithms, octaves, octaves**2 / 10, 1], np.float32)


def _quality_offsets(
    masking: Masking, octaves: NDArray[np.float64], model: Model
) -> NDArray[np.float64]:
    """How many octaves finer than each of the (n,) usual steps this picture's step should be."""
    features = np.array([offset_features(masking, usual) for usual in octaves])
    offsets = features @ model.floats("look")  # the regression's weights
    return np.asarray(offsets.clip(-_LARGEST_OFFSET, _LARGEST_OFFSET), np.float64)
