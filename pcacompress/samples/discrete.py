"""Telling pictures whose values are names, which must not change at all, from measurements."""

import numpy as np

from pcacompress.samples.layout import Mask, Pixels, are_whole
from pcacompress.samples.ranges import draw_places

_DRAWN = 1 << 13
_FEW, _PALETTE = 16, 256
_SPARSE = 4
"""A palette of greys uses less than one in this many of the levels that it spans."""
_JUMP = 0.2
"""Neighbouring names differ by over this share of their range; neighbouring measurements less."""
_FLAT, _LONE = 0.45, 0.05
"""In a picture of regions, this share of neighbours are equal, and of the pixels on an edge, under
this share differ from all their neighbours, as smoothed edges and noise do."""


def is_discrete(planes: Pixels, in_colour: bool, hidden: Mask | None = None) -> bool:
    """Whether (H, W, C) planes are a label mask, a bilevel scan, or palette or pixel art.

    With `in_colour`, a pixel's channels make one value; otherwise each band is a picture.
    """
    height, width, channels = planes.shape
    rows, columns, bands = draw_places((height, width, 1 if in_colour else channels), _DRAWN)
    if hidden is not None:
        shown = ~hidden[rows, columns]
        rows, columns, bands = rows[shown], columns[shown], bands[shown]
    downs, acrosses = np.array([[0, 0, 0, 1, -1], [0, 1, -1, 0, 0]])[..., None]
    around = (rows + downs) % height, (columns + acrosses) % width
    values = planes[around] if in_colour else planes[(*around, bands)][..., None]
    bits = values.view(f"u{values.itemsize}").astype(np.uint64)
    names = bits @ np.uint64(0x9E3779B97F4A7C15) ** np.arange(bits.shape[2], dtype=np.uint64)
    count, equal = len(np.unique(names)), names[1:] == names[0]
    if count <= _FEW or _is_regions(equal[[width > 1] * 2 + [height > 1] * 2]):
        return True
    is_grey = bool((bits == bits[..., :1]).all())
    return count <= _PALETTE and (not is_grey or _is_palette(values[..., 0], count))


def _is_regions(equal: Mask) -> bool:
    """From (neighbours, pixels): which neighbours a pixel equals."""
    edges, lone = np.count_nonzero(~equal.all(0)), np.count_nonzero(~equal.any(0))
    return bool(equal.size and equal.mean() > _FLAT and lone <= _LONE * edges)


def _is_palette(greys: Pixels, count: int) -> bool:
    """From (5, pixels) values and their neighbours', of which there are `count` different ones."""
    if not are_whole(greys):
        return count < len(greys[0]) // _SPARSE
    levels = greys.astype(np.float64)
    jumps, cut = np.abs(levels[1:] - levels[0]), levels.size // 200
    span = np.ptp(np.sort(levels, None)[cut : levels.size - cut])
    is_unordered = jumps.any() and np.median(jumps[jumps > 0]) > _JUMP * np.ptp(levels)
    return bool((span > _SPARSE * count and count < greys.shape[1] // _SPARSE) or is_unordered)
