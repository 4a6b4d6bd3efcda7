"""Visual masking: estimate how much errors show in each block, and choose its step delta.

An error hides where the picture already varies at the same scale. *Visibility* is the weight of a
squared error, so a block's step is inversely proportional to the square root of its mean
visibility. *Grain* is the variance inside a cell, and *shape* the variance among cells. Variances
are in squared 255ths of the percentile range.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.encoder.cells import Cells, pooled, smoothed
from pcacompress.patch.shapes import BLOCK, CELL, Floats, Indices
from pcacompress.patch.transform.steps import DELTAS_PER_OCTAVE, LARGEST_DELTA

SIDE = 2 * CELL
"""Visibility is worked out for squares of this size."""

# These constants come from a search, on the training pictures, for the smallest files at equal
# SSIMULACRA 2 and Butteraugli. Among the sets that scored alike, this one keeps the most skin
# texture. A knee is the variance at which masking sets in. Beyond it, visibility falls as the given
# power.
SHAPE_KNEE, SHAPE_POWER = 27.0, 0.33
GRAIN_KNEE, GRAIN_POWER = 100.0, 0.77
GRAIN_HIDES_SHAPE, SHAPE_HIDES_GRAIN, WIDE_SHARE = 0.04, 0.156, 0.27
"""How much grain masks coarse errors, how much shape masks fine ones,
and the weight of a wide area."""
TEXTURE_KNEE, TEXTURE_BONUS = 3.0, 5.0
"""Fine texture on a smooth background, such as skin, gets a bonus, because its loss is noticed."""
GRAIN_SHARE = 0.6
"""The weight of fine errors in the step. Coarse errors have the rest."""
DARKNESS = 0.215 / 128
"""Errors show more in the dark, by this many octaves for each 255th of the range."""
KEEP_WITHIN = 0.7
"""Changing the step delta costs bits, so a block keeps the previous one if that is this near."""


@dataclass(frozen=True)
class Masking:
    """A picture's step deltas, and the local variances that they were worked out from."""

    step_deltas: Floats
    """(block rows, block columns) unrounded, with a mean of 0."""
    variances: list[Floats]
    """Five grids with an entry for each SIDE x SIDE square: lightness at three scales,
    and two colours."""

    @classmethod
    def of(cls, cells: Cells) -> "Masking":
        """Estimate the masking from cells that were measured in a perceptual model's colours."""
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
        colours = [_variance(grid, 2) for grid in halved[1:]]
        if not colours:  # a grey picture
            colours = [np.zeros_like(wide)] * 2
        return cls(deltas - deltas.mean(), [pooled(grain, 2), pooled(near, 2), wide, *colours])

    def rounded(self) -> Indices:
        """Round the step deltas to whole numbers, changing them as seldom as KEEP_WITHIN allows."""
        deltas = []
        latest = 0
        for wanted in self.step_deltas.clip(-LARGEST_DELTA, LARGEST_DELTA).ravel().tolist():
            latest = round(wanted) if abs(wanted - latest) > KEEP_WITHIN else latest
            deltas.append(latest)
        return np.array(deltas, np.intp).reshape(self.step_deltas.shape)


def _coarse_visibility(grain: Floats, near: Floats, wide: Floats) -> Floats:
    """The visibility of errors several pixels across.

    The arguments are the variances inside cells, among nearby cells, and over a wider area.
    """
    hiding = near + GRAIN_HIDES_SHAPE * grain
    seen = pooled(np.asarray((1 + hiding / SHAPE_KNEE) ** -SHAPE_POWER, np.float32), 2)
    return np.asarray(seen + WIDE_SHARE * (1 + wide / SHAPE_KNEE) ** -SHAPE_POWER, np.float32)


def _fine_visibility(grain: Floats, near: Floats) -> Floats:
    """The visibility of errors a pixel or two across."""
    hiding = grain + SHAPE_HIDES_GRAIN * near
    texture = 1 + TEXTURE_BONUS * np.square(grain / (hiding + TEXTURE_KNEE))
    return pooled(np.asarray(texture * (1 + hiding / GRAIN_KNEE) ** -GRAIN_POWER, np.float32), 2)


def _variance(grid: Floats, rounds: int) -> Floats:
    """The local variance of a grid, weighted as `smoothed` weights it."""
    return np.maximum(smoothed(np.square(grid), rounds) - np.square(smoothed(grid, rounds)), 0)
