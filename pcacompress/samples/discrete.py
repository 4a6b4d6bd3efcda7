"""Telling pictures whose values are names, which must not change at all, from measurements."""

import numpy as np

from pcacompress.samples.layout import Mask, Pixels, are_whole
from pcacompress.samples.ranges import draw_places
from pcacompress.samples.special import SpecialValues

_GLANCED, _DRAWN = 1 << 9, 1 << 13
_FEW, _FEW_GREYS, _PALETTE = 16, 64, 256
"""So few 8-bit greys may be classes in order of brightness, and cost little more when exact."""
_SPARSE = 4
"""A palette of greys uses less than one in this many of the levels that it spans."""
_JUMP = 0.2
"""Neighbouring names differ by over this share of their range; neighbouring measurements less."""
_FLAT, _LONE = 0.45, 0.05
"""In a picture of regions, this share of neighbours are equal, and of the pixels on an edge, under
this share differ from all their neighbours, as smoothed edges and noise do."""
_BEYOND_CHANCE = 2.5
"""In noise, the share of equal neighbours times the median jump between the others is 0.27."""


def is_discrete(
    planes: Pixels, in_colour: bool, special: SpecialValues, hidden: Mask | None = None
) -> bool:
    """Whether (H, W, C) planes are a label mask, a bilevel scan, or palette or pixel art.

    With `in_colour`, a pixel's channels make one value; otherwise each band is a picture.
    """
    if _is_clearly_continuous(_with_neighbours(planes, in_colour, special, hidden, _GLANCED)):
        return False
    values = _with_neighbours(planes, in_colour, special, hidden, _DRAWN)
    bits = values.view(f"u{values.itemsize}").astype(np.uint64)
    names = bits @ np.uint64(0x9E3779B97F4A7C15) ** np.arange(bits.shape[2], dtype=np.uint64)
    count = len(np.unique_counts(names).counts)  # plain `unique` would import numpy.ma
    equal = names[1:] == names[0]
    if count <= _FEW or _is_regions(equal):
        return True
    if (bits != bits[..., :1]).any():
        return count <= _PALETTE
    greys, is_palette = values[..., 0], count <= min(_PALETTE, names.shape[1] // _SPARSE)
    if not are_whole(greys):
        return is_palette
    levels = greys.astype(np.float64)
    cut = levels.size // 200
    span = np.ptp(np.sort(levels, None)[cut : levels.size - cut])
    is_few = greys.itemsize == 1 and count <= _FEW_GREYS
    return bool(is_few or (is_palette and span > _SPARSE * count) or _are_labels(levels))


def _is_clearly_continuous(values: Pixels) -> bool:
    """From a few (1 + neighbours, pixels, channels): whether there are more values than a palette
    has, and neighbours are near each other but seldom equal. That settles most measurements."""
    levels = values[..., 0].astype(np.float64)
    if len(levels) == 1 or np.count_nonzero(np.diff(np.sort(levels, None))) <= _PALETTE:
        return False
    jumps = np.abs(levels[1:] - levels[0])
    return bool(
        np.mean(jumps == 0) < _FLAT / 2 and np.mean(jumps > _JUMP / 2 * np.ptp(levels)) < 0.25
    )


def _with_neighbours(
    planes: Pixels, in_colour: bool, special: SpecialValues, hidden: Mask | None, count: int
) -> Pixels:
    """(1 + neighbours, pixels, channels) at seeded places that show and have no holes around."""
    height, width, channels = planes.shape
    rows, columns, bands = draw_places((height, width, 1 if in_colour else channels), count)
    steps = [(0, 0)] + [(0, 1), (0, -1)] * (width > 1) + [(1, 0), (-1, 0)] * (height > 1)
    downs, acrosses = np.array(steps).T[..., None]
    around = (rows + downs) % height, (columns + acrosses) % width
    places = around if in_colour else (around[0][..., None], around[1][..., None], bands[:, None])
    values = planes[places]
    unwanted = special.among(values) | (special.mask is not None and special.mask[places])
    spoilt = unwanted.any((0, 2)) | (hidden is not None and hidden[around].any(0))
    return np.ascontiguousarray(values[:, ~spoilt])


def _is_regions(equal: Mask) -> bool:
    """From (neighbours, pixels): which neighbours a pixel equals."""
    edges, lone = np.count_nonzero(~equal.all(0)), np.count_nonzero(~equal.any(0))
    return bool(equal.size and equal.mean() > _FLAT and lone <= _LONE * edges)


def _are_labels(levels: Pixels) -> bool:
    """From (1 + neighbours, pixels) whole numbers: whether they are in no order, or are equal far
    more often than noise would be. Background and saturation, which always are, do not count."""
    jumps = np.abs(levels[1:] - levels[0])
    if not jumps.any():
        return False
    found, counts = np.unique(levels, return_counts=True)
    inside = (levels != found[counts.argmax()]) & (levels != found[-1])
    pairs, jump = jumps[inside[0] & inside[1:]], np.median(jumps[jumps > 0])
    share = np.count_nonzero(pairs == 0) / (len(pairs) + 1)
    return bool(jump > _JUMP * np.ptp(levels) or (share > _FLAT and share * jump > _BEYOND_CHANCE))
