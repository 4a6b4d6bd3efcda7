"""Recognise discrete pictures: label images, bilevel scans, and palette or pixel art.

Their values are class numbers or palette entries, so even a small change would spoil them. The
tests here look at a seeded sample of pixels and their four neighbours.
"""

import numpy as np

from pcacompress.samples.layout import Mask, Pixels, are_whole
from pcacompress.samples.places import draw_places
from pcacompress.samples.special import SpecialValues

_QUICK_PIXELS, _FULL_PIXELS = 1 << 9, 1 << 13
"""How many pixels the quick first test looks at, and how many the full test does."""
_FEW, _FEW_GREYS, _PALETTE = 16, 64, 256
"""Limits on the number of distinct values. Any picture with up to _FEW is discrete. So are 8-bit
greys with up to _FEW_GREYS: they may be classes in order of brightness, and cost little more when
exact. _PALETTE is the size of a full palette."""
_SPARSE = 4
"""A palette of greys uses less than one in this many of the levels that it spans."""
_JUMP = 0.2
"""Where neighbouring labels differ, they typically differ by more than this share of their range.
Neighbouring measurements differ by less."""
_FLAT, _LONE = 0.45, 0.05
"""In a picture of flat regions, more than _FLAT of all neighbours are equal. Also, at most _LONE of
the pixels on an edge differ from all their neighbours, as pixels do in noise and on smoothed
edges."""
_BEYOND_CHANCE = 2.5
"""A threshold on the share of equal neighbours times the median jump between unequal ones. In
noise, that product is 0.27."""


def is_discrete(
    planes: Pixels, in_colour: bool, special: SpecialValues, hidden: Mask | None = None
) -> bool:
    """Whether (H, W, C) planes are a label image, a bilevel scan, or palette or pixel art.

    With `in_colour`, a pixel's channels together make one value. Otherwise each band is a picture.
    Special values, and pixels where the (H, W) mask `hidden` is set, are ignored.
    """
    if _is_clearly_continuous(_with_neighbours(planes, in_colour, special, hidden, _QUICK_PIXELS)):
        return False
    values = _with_neighbours(planes, in_colour, special, hidden, _FULL_PIXELS)
    bits = values.view(f"u{values.itemsize}").astype(np.uint64)
    # Hash each pixel's channels to one number.
    keys = bits @ np.uint64(0x9E3779B97F4A7C15) ** np.arange(bits.shape[2], dtype=np.uint64)
    count = len(np.unique_counts(keys).counts)  # plain `unique` would import numpy.ma
    equal = keys[1:] == keys[0]
    if count <= _FEW or _is_regions(equal):
        return True
    if (bits != bits[..., :1]).any():  # it has colours other than grey
        return count <= _PALETTE
    greys, is_palette = values[..., 0], count <= min(_PALETTE, keys.shape[1] // _SPARSE)
    if not are_whole(greys):
        return is_palette
    levels = greys.astype(np.float64)
    cut = levels.size // 200  # leave out the highest and the lowest 0.5%
    span = np.ptp(np.sort(levels, None)[cut : levels.size - cut])
    is_few = greys.itemsize == 1 and count <= _FEW_GREYS
    return bool(is_few or (is_palette and span > _SPARSE * count) or _are_labels(levels))


def _is_clearly_continuous(values: Pixels) -> bool:
    """A quick test that settles most measurements, on a few (1 + neighbours, pixels, channels)
    values.

    It passes if there are more distinct values than a palette has, and neighbours are close to each
    other but seldom equal.
    """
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
    """Draw `count` pixels with their neighbours, as (1 + neighbours, pixels, channels) values.

    A pixel is dropped if it or any of its neighbours is hidden or special.
    """
    height, width, channels = planes.shape
    rows, columns, bands = draw_places((height, width, 1 if in_colour else channels), count)
    steps = [(0, 0)]
    if width > 1:
        steps += [(0, 1), (0, -1)]
    if height > 1:
        steps += [(1, 0), (-1, 0)]
    downs, acrosses = np.array(steps).T[..., None]
    around = (rows + downs) % height, (columns + acrosses) % width
    places = around if in_colour else (around[0][..., None], around[1][..., None], bands[:, None])
    values = planes[places]
    is_special = special.among(values)
    if special.mask is not None:
        is_special |= special.mask[places]
    dropped = np.asarray(is_special.any((0, 2)))
    if hidden is not None:
        dropped |= hidden[around].any(0)
    return np.ascontiguousarray(values[:, ~dropped])


def _is_regions(equal: Mask) -> bool:
    """Whether the picture is made of flat regions with hard edges. The (neighbours, pixels) mask
    says which of its neighbours each pixel equals."""
    edges, lone = np.count_nonzero(~equal.all(0)), np.count_nonzero(~equal.any(0))
    return bool(equal.size and equal.mean() > _FLAT and lone <= _LONE * edges)


def _are_labels(levels: Pixels) -> bool:
    """Whether (1 + neighbours, pixels) whole numbers behave like class numbers.

    They do if neighbours jump about in no order, or are equal far more often than in noise. The
    commonest and the highest value are left out of that count, because background and saturation
    are flat in measurements too.
    """
    jumps = np.abs(levels[1:] - levels[0])
    if not jumps.any():
        return False
    distinct, counts = np.unique(levels, return_counts=True)
    inside = (levels != distinct[counts.argmax()]) & (levels != distinct[-1])
    pairs, unequal = jumps[inside[0] & inside[1:]], np.sort(jumps[jumps > 0])
    jump = unequal[len(unequal) // 2]  # `np.median` is far slower where many values are equal
    share = np.count_nonzero(pairs == 0) / (len(pairs) + 1)
    return bool(jump > _JUMP * np.ptp(levels) or (share > _FLAT and share * jump > _BEYOND_CHANCE))
