"""Store a (planes, height, width) mask as run lengths, and the exact samples at the places that it
marks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.entropy.fields import Cursor, varint
from pcacompress.entropy.numbers import pack_integers, pack_numbers, unpack_integers, unpack_numbers
from pcacompress.errors import damaged

Mask = NDArray[np.bool_]

# The axes along which a mask is compared with itself before its runs are counted. Specks need
# none, shapes gain from the row above, and a border that all bands share from the plane before.
_PREDICTORS = ((), (1,), (0,), (0, 1))
_PROBED_RUNS = 1024


def pack_mask(mask: Mask) -> bytes:
    """The lengths of the mask's runs, after whichever predictor makes them cheapest."""
    if not mask.any():
        return varint(0)
    tried = {0: _edges(mask, ())}
    middles = (tried[0][::2] + tried[0][1::2] - 1) // 2
    middles = middles[:: math.ceil(len(middles) / _PROBED_RUNS)]
    # An axis is worth trying only if the runs go on along it.
    strides = mask[0].size, mask.shape[2]
    goes_on = [mask.take(middles[middles >= n] - n).sum() > len(middles) / 4 for n in strides]
    for predictor, axes in enumerate(_PREDICTORS):
        if axes and all(goes_on[axis] for axis in axes):
            tried[predictor] = _edges(mask, axes)
    # A slanted edge leaves as many runs as it had, but runs that are far more alike.
    few = [n for n, edges in tried.items() if len(edges) <= 3 * min(map(len, tried.values()))]
    return min((_pack_runs(tried[predictor], predictor) for predictor in few), key=len)


def _edges(mask: Mask, axes: tuple[int, ...]) -> NDArray[np.intp]:
    """The flat places where the mask changes, once each line is XORed with the one before along
    `axes`."""
    for axis in axes:
        before, mask = mask, mask.copy()
        mask.swapaxes(0, axis)[1:] ^= before.swapaxes(0, axis)[:-1]
    flat, changes = mask.reshape(-1), np.empty(mask.size + 1, np.bool_)
    changes[0], changes[-1] = flat[0], flat[-1]
    np.not_equal(flat[1:], flat[:-1], out=changes[1:-1])
    return np.flatnonzero(changes)


def _pack_runs(edges: NDArray[np.intp], predictor: int) -> bytes:
    lengths = np.diff(edges, prepend=0)
    head = varint(len(edges) // 2) + bytes([predictor])
    return head + pack_integers(lengths[::2]) + pack_integers(lengths[1::2])


def unpack_mask(cursor: Cursor, shape: tuple[int, int, int]) -> Mask | None:
    """Undo `pack_mask`. None if nothing is set."""
    count, size = cursor.varint(), shape[0] * shape[1] * shape[2]
    if not count:
        return None
    (predictor,) = cursor.take(1)
    if predictor >= len(_PREDICTORS) or 2 * count > size + 1:
        raise damaged("a mask is impossible")
    lengths = np.zeros(2 * count + 1, np.int64)
    lengths[:-1:2], lengths[1::2] = unpack_integers(cursor, count), unpack_integers(cursor, count)
    if lengths.min() < 0 or lengths.max() > size or lengths.sum() > size:
        raise damaged("a mask does not fit the picture")
    lengths[-1] = size - lengths.sum()
    mask: Mask = (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(shape)
    for axis in _PREDICTORS[predictor]:
        lines = np.moveaxis(mask, axis, 0)
        if lines[0].size < len(lines):
            np.bitwise_xor.accumulate(lines, out=lines)
        else:  # `accumulate` would go across the memory, a hundred times as slowly
            for line in range(1, len(lines)):
                lines[line] ^= lines[line - 1]
    return mask


def pack_scattered(planes: NDArray[Any], mask: Mask) -> bytes:
    """The samples of `planes` that `mask` picks, bit for bit, and their places."""
    return pack_mask(mask) + pack_numbers(planes[mask], patterned=True)


def paste_scattered(cursor: Cursor, planes: NDArray[Any]) -> int:
    """Put what `pack_scattered` kept back into `planes`, and return how many samples it was."""
    count, height, width = planes.shape
    if (mask := unpack_mask(cursor, (count, height, width))) is None:
        return 0
    planes[mask] = values = unpack_numbers(cursor, int(np.count_nonzero(mask)), planes.dtype)
    return len(values)
