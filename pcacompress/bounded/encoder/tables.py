"""Replace a block's values by indices into a table, where few of the values in their range occur.

That is so for data that was rescaled, or unpacked from fewer bits.
"""

import math

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.samples.layout import Mask
from pcacompress.samples.places import odd_stride
from pcacompress.system.compiler import compiled

_DRAWN, _MOST_LEVELS = 1 << 13, 1 << 18
_SPARSE = 1.4
"""A table is used if the common values are on average this far apart."""
_ENTRY_BITS = 1.5
"""What an entry of the table costs, beyond the bits of the usual gap between entries."""
_OWN_SHARE, _USES = 0.6, 32
"""Each band gets its own part of the table if it has less than this share of the values in its
range, and uses each so many times."""


def tabulate(whole: Numbers, masked: Mask | None = None) -> tuple[Numbers, Numbers] | None:
    """A table and (bands, height, width) indices into it, or None if the integers are cheaper as
    they are."""
    sample = np.s_[:: odd_stride(whole.size, _DRAWN)]
    drawn = whole.ravel()[sample]
    drawn = drawn if masked is None else drawn[~masked.ravel()[sample]]
    drawn = np.sort(drawn.astype(np.promote_types(drawn.dtype, np.uint16)))  # bytes sort slowly
    common = drawn[len(drawn) // 4 : len(drawn) - len(drawn) // 4]
    if not (gaps := np.count_nonzero(common[1:] != common[:-1])):
        return None
    span = int(common[-1]) - int(common[0])
    if span < _SPARSE * gaps or gaps > 0.95 * len(common) or not (ranked := rank(whole)):
        return None
    spacing = span / np.ptp(ranked[0].searchsorted(common[[0, -1]]))
    table_bits = len(ranked[0]) * (np.log2(spacing) + _ENTRY_BITS)
    if spacing < _SPARSE or table_bits > whole.size * np.log2(spacing):
        return None
    return _by_band(whole, ranked[1]) or ranked


def _by_band(whole: Numbers, indices: Numbers) -> tuple[Numbers, Numbers] | None:
    """A table with a part for each band, or None unless the bands were rounded to different
    grids."""
    if len(whole) == 1:
        return None
    shares = []
    for band in indices[:: math.ceil(len(indices) / 6)]:  # Six bands are enough to tell.
        counts = np.bincount(band.ravel()[:: odd_stride(band.size, 4 * _DRAWN)])
        low, high = counts.cumsum().searchsorted([counts.sum() // 4, counts.sum() * 3 // 4])
        used = np.count_nonzero(counts[low : high + 1])
        shares.append(used / (high + 1 - low) if counts.sum() > 2 * _USES * used else 1)
    if np.mean(shares) > _OWN_SHARE:
        return None
    parts = [ranked for band in whole if (ranked := rank(band))]
    starts = np.cumsum([0, *(len(table) for table, _ in parts[:-1])], dtype=np.int32)
    tables, own_indices = zip(*parts, strict=True)
    return np.concatenate(tables), np.array(own_indices) + starts[:, None, None]


def rank(whole: Numbers) -> tuple[Numbers, Numbers] | None:
    """The different integers in order, and each sample's int32 index among them. None if they are
    too many."""
    most = min(_MOST_LEVELS, whole.size, 1 << 8 * whole.itemsize)
    slots, seen = np.zeros(2 << most.bit_length(), np.int32), np.empty(most, whole.dtype)
    indices, flat = np.empty(whole.shape, np.int32), whole.ravel().view()
    flat.flags.writeable = False
    if (count := _index_values(flat, slots, seen, indices.ravel())) < 0:
        return None
    order = seen[:count].argsort()
    places = np.empty(count, np.int32)
    places[order] = np.arange(count)
    return seen[order], places.take(indices, mode="clip")


@compiled
def _index_values(values: Numbers, slots: Numbers, seen: Numbers, indices: Numbers) -> int:
    """List the different values in `seen`, in the order in which they first occur, and fill
    `indices`.

    `slots` is a hash table of their places plus one. Return their count, or -1 if `seen` is full.
    """
    count = 0
    for place in range(len(values)):
        value = values[place]
        mixed = np.int64(value) ^ np.int64(value) >> 29
        slot = mixed * 0x1E3779B97F4A7C15 >> 32 & len(slots) - 1
        while slots[slot] and seen[np.uint64(slots[slot] - 1)] != value:
            slot = slot + 1 & len(slots) - 1
        if not slots[slot]:
            if count == len(seen):
                return -1
            seen[count], slots[slot] = value, count + 1
            count += 1
        indices[place] = slots[slot] - 1
    return count
