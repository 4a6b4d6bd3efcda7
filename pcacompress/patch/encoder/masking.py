"""Masking: how much an error shows in each part of a picture, and the step deltas that follow.

An error hides where the picture already varies at the same scale. *Visibility* is what a squared
error counts for, so a block's step goes as one over the root of its mean visibility. Variances are
in squared 255ths of the ordinary range.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.encoder.cells import Cells, pooled, smoothed
from pcacompress.patch.shapes import BLOCK, CELL, Floats, Indices
from pcacompress.patch.transform.steps import DELTAS_PER_OCTAVE, LARGEST_DELTA

SIDE = 2 * CELL
"""Visibility is worked out for squares of this size."""

# These come from a search, on the training pictures, for the smallest files at equal SSIMULACRA 2
# and Butteraugli. Among those that scored alike, these keep the most skin texture.
# A knee is the variance at which masking sets in; beyond it, it follows a power.
SHAPE_KNEE, SHAPE_POWER = 27.0, 0.33
GRAIN_KNEE, GRAIN_POWER = 100.0, 0.77
GRAIN_HIDES_SHAPE, SHAPE_HIDES_GRAIN, WIDE_SHARE = 0.04, 0.156, 0.27
TEXTURE_KNEE, TEXTURE_BONUS = 3.0, 5.0
"""Fine texture on a smooth ground, such as skin, is missed more than it hides."""
GRAIN_SHARE = 0.6
"""How far the step goes by what shows of fine errors, and not of coarse ones."""
DARKNESS = 0.215 / 128
"""Errors show more in the dark, by this many octaves for each 255th of the range."""
KEEP_WITHIN = 0.7
"""Each change of step delta costs bits, so a block keeps the one before if that is this near."""


@dataclass(frozen=True)
class Masking:
    """Grids with one entry for each SIDE x SIDE square of the padded picture."""

    step_deltas: Floats
    """(block rows, block columns) unrounded, and 0 in a usual part of this picture."""
    variances: list[Floats]
    """Of lightness at three scales, and of the two colours."""

    @classmethod
    def of(cls, cells: Cells) -> "Masking":
        """From cells in the colours of a perceptual model."""
        means, grain = cells.means, cells.grain
        halved = pooled(means, 2)
        near, wide = _variance(means[0], 3), _variance(halved[0], 4)
        coarse, fine = (
            np.log2(pooled(seen, BLOCK // SIDE))
            for seen in (_coarse_visibility(grain, near, wide), _fine_visibility(grain, near))
        )
        octaves = coarse + GRAIN_SHARE * (fine - coarse)
        octaves -= DARKNESS * pooled(halved[0], BLOCK // SIDE)
        deltas = octaves * np.float32(-DELTAS_PER_OCTAVE / 2)
        colours = [_variance(grid, 2) for grid in halved[1:]] or [0 * wide] * 2
        return cls(deltas - deltas.mean(), [pooled(grain, 2), pooled(near, 2), wide, *colours])

    def rounded(self) -> Indices:
        """Whole step deltas, for the format."""
        found, latest = [], 0
        for wanted in self.step_deltas.clip(-LARGEST_DELTA, LARGEST_DELTA).ravel().tolist():
            latest = round(wanted) if abs(wanted - latest) > KEEP_WITHIN else latest
            found.append(latest)
        return np.array(found, np.intp).reshape(self.step_deltas.shape)


def _coarse_visibility(grain: Floats, near: Floats, wide: Floats) -> Floats:
    """Of errors several pixels across, from the variances inside cells, among them, and wider."""
    hiding = near + GRAIN_HIDES_SHAPE * grain
    seen = pooled(np.asarray((1 + hiding / SHAPE_KNEE) ** -SHAPE_POWER, np.float32), 2)
    return np.asarray(seen + WIDE_SHARE * (1 + wide / SHAPE_KNEE) ** -SHAPE_POWER, np.float32)


def _fine_visibility(grain: Floats, near: Floats) -> Floats:
    """Of errors a pixel or two across."""
    hiding = grain + SHAPE_HIDES_GRAIN * near
    texture = 1 + TEXTURE_BONUS * np.square(grain / (hiding + TEXTURE_KNEE))
    return pooled(np.asarray(texture * (1 + hiding / GRAIN_KNEE) ** -GRAIN_POWER, np.float32), 2)


def _variance(grid: Floats, rounds: int) -> Floats:
    return np.maximum(smoothed(np.square(grid), rounds) - np.square(smoothed(grid, rounds)), 0)
