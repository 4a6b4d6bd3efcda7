"""Measure each 4x4 cell of a picture, for masking.py and faint_strokes.py to share.

The small filters on grids that both of those use are here too.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.bitstream.header import PayloadHeader
from pcacompress.patch.shapes import CELL, Floats, whole_blocks
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import map_threads, strips


@dataclass(frozen=True)
class Cells:
    """Statistics of each cell of the padded picture, as (planes, rows, columns) grids."""

    means: Floats
    """In 255ths of the percentile range."""
    highs: Floats
    lows: Floats
    """The highest and the lowest of the cell's four 2x2 means, which have half the noise of pixels.
    They are in 255ths of the whole range, so that a dark picture's rounding is not magnified."""
    grain: Floats
    """(rows, columns) the variance of the first plane inside the cell, in the units of `means`."""

    @classmethod
    def of(cls, pixels: Pixels, layout: Layout, header: PayloadHeader) -> "Cells":
        """Measure (H, W, C) pixels, in the colour space that the header gives."""
        rows, columns = (whole_blocks(side) // CELL for side in pixels.shape[:2])
        means, highs, lows = np.empty((3, layout.channels, rows, columns), np.float32)
        grain = np.empty_like(means[0])
        colours = header.colour_space
        step = np.float32(255 * header.step)
        unit = step * np.float32(layout.span / layout.percentile_span)

        def measure(part: slice) -> None:
            strip = pixels[min(CELL * part.start, len(pixels) - 1) : CELL * part.stop]
            padding = (
                CELL * (part.stop - part.start) - len(strip),
                CELL * columns - strip.shape[1],
                0,
            )
            if any(padding):
                strip = np.pad(strip, [(0, more) for more in padding], "edge")
            planes = colours.to_planes(strip, layout)
            sums = halved(planes, np.add)
            means[:, part] = unit / 16 * halved(sums, np.add)
            highs[:, part] = step / 4 * halved(sums, np.maximum)
            lows[:, part] = step / 4 * halved(sums, np.minimum)
            grain[part] = unit**2 * pooled(np.square(planes[0]), CELL) - np.square(means[0, part])

        map_threads(measure, strips(rows, CELL**2 * columns, 1 << 16))
        return cls(means, highs, lows, np.maximum(grain, 0))


def halved(grids: Floats, combine: np.ufunc) -> Floats:
    """Combine each 2x2 of the last two axes, whose lengths are even."""
    down = combine(grids[..., ::2, :], grids[..., 1::2, :])
    return np.asarray(combine(down[..., ::2], down[..., 1::2]))


def pooled(grids: Floats, side: int) -> Floats:
    """Average each side x side square of the last two axes. `side` must divide their lengths."""
    *others, rows, columns = grids.shape
    ones = np.full(side, 1 / side, np.float32)
    down = ones @ grids.reshape(-1, side, columns)
    return np.asarray((down.reshape(-1, side) @ ones).reshape(*others, rows // side, -1))


def smoothed(grid: Floats, rounds: int) -> Floats:
    """A binomial blur whose variance is half of `rounds`."""
    grid = edged(grid, rounds)
    for _ in range(2 * rounds):
        grid = grid[1:] + grid[:-1]
        grid = grid[:, 1:] + grid[:, :-1]
    return grid * np.float32(16.0**-rounds)


def edged(grid: Floats, margin: int = 1) -> Floats:
    """Pad a grid by repeating its edges. On a small grid, `np.pad` takes several times as long."""
    out = np.empty([side + 2 * margin for side in grid.shape], np.float32)
    inner = out[margin:-margin]
    inner[:, :margin] = grid[:, :1]
    inner[:, margin:-margin] = grid
    inner[:, -margin:] = grid[:, -1:]
    out[:margin], out[-margin:] = inner[0], inner[-1]
    return out
