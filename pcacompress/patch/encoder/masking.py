"""Masking: how much an error shows in each part of a picture, and the step deltas that follow.

An error hides where the picture already varies at the same scale. *Visibility* is what a squared
error counts for, so a block's step goes as one over the root of its mean visibility. Variances are
in squared 255ths of the ordinary range.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.bitstream.frame import Frame
from pcacompress.patch.shapes import BLOCK, CELL, Floats, Indices, whole_blocks
from pcacompress.patch.transform.steps import DELTAS_PER_OCTAVE, LARGEST_DELTA
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import map_threads, strips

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
    def of(cls, pixels: Pixels, layout: Layout, frame: Frame) -> "Masking":
        """For (H, W, C) pixels, under a perceptual model."""
        means, grain = _cells(pixels, layout, frame)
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


def _cells(pixels: Pixels, layout: Layout, frame: Frame) -> tuple[Floats, Floats]:
    """Each cell's (planes, rows, columns) means, and the variance of lightness inside it."""
    rows, columns = (whole_blocks(side) // CELL for side in pixels.shape[:2])
    means = np.empty((layout.channels, rows, columns), np.float32)
    grain, colours = np.empty_like(means[0]), frame.colour_space
    unit = np.float32(255 * frame.step * layout.span / layout.ordinary_span)

    def measure(part: slice) -> None:
        own = pixels[min(CELL * part.start, len(pixels) - 1) : CELL * part.stop]
        padding = CELL * (part.stop - part.start) - len(own), CELL * columns - own.shape[1], 0
        if any(padding):
            own = np.pad(own, [(0, more) for more in padding], "edge")
        planes = colours.to_planes(own, layout)
        means[:, part] = unit * pooled(planes, CELL)
        grain[part] = unit**2 * pooled(np.square(planes[0]), CELL) - np.square(means[0, part])

    map_threads(measure, strips(rows, CELL**2 * columns, 1 << 16))
    return means, np.maximum(grain, 0)


def pooled(grids: Floats, side: int) -> Floats:
    """The means of the squares of the last two axes, which `side` divides."""
    *others, rows, columns = grids.shape
    ones = np.full(side, 1 / side, np.float32)
    down = ones @ grids.reshape(-1, side, columns)
    return np.asarray((down.reshape(-1, side) @ ones).reshape(*others, rows // side, -1))


def _smoothed(grid: Floats, rounds: int) -> Floats:
    """A binomial blur whose variance is half of `rounds`."""
    grid = np.pad(grid, rounds, "edge")
    for _ in range(2 * rounds):
        grid = grid[1:] + grid[:-1]
        grid = grid[:, 1:] + grid[:, :-1]
    return grid * np.float32(16.0**-rounds)


def _variance(grid: Floats, rounds: int) -> Floats:
    return np.maximum(_smoothed(np.square(grid), rounds) - np.square(_smoothed(grid, rounds)), 0)
