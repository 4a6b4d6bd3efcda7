"""The CDF 9/7 wavelet transform of JPEG 2000, down to a single low coefficient.

Each level splits the top left part of a plane into a low and a high half, down and then across.
"""

import math

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.workspace import MARGIN, aligned_zeros
from pcacompress.system.compiler import compiled, inlined, not_inlined
from pcacompress.system.lanes import LANES, interleave, load, separate_pairs, store, where

_LIFTS = np.array([-1.586134342, -0.05298011854, 0.8829110762, 0.4435068522])
_GAIN = 1.149604398
"""The low half is multiplied by this and the high half divided, which nearly keeps the energy."""


def transform(flat: Numbers, shape: tuple[int, ...], inverse: bool) -> None:
    """In place, for (planes, height, width) numbers that lie flat with spare lanes."""
    count, height, width = shape
    pitch = 2 * MARGIN + math.ceil(width / 2 / LANES) * LANES
    halves = aligned_zeros((2, height, pitch), flat.dtype)
    _transform(flat, count, width, inverse, halves)


@compiled
def _transform(flat: Numbers, count: int, width: int, inverse: bool, halves: Numbers) -> None:
    """`halves` holds a level's even columns and its odd ones, each row between two margins."""
    height, levels = halves.shape[1], 0
    while 1 << levels < max(height, width):
        levels += 1
    for plane in range(count):
        for turn in range(levels):
            level = levels - 1 - turn if inverse else turn
            down, across = -(-height >> level), -(-width >> level)  # rounded up
            corner = plane * height * width
            if inverse:
                _move_halves(flat, corner, width, halves, down, across, inverse)
                _lift(halves, down, across, inverse)
            for y in range(down):
                for x in range(0, across, 2 * LANES):
                    at = corner + y * width + x
                    if inverse:
                        first, second = interleave(
                            load(halves, (0, y, MARGIN + x // 2)),
                            load(halves, (1, y, MARGIN + x // 2)),
                        )
                        _store_some(flat, at, first, across - x)
                        _store_some(flat, at + LANES, second, across - x - LANES)
                    else:
                        first, second = separate_pairs(
                            load(flat, at), load(flat, min(at + LANES, len(flat) - LANES))
                        )
                        store(halves, (0, y, MARGIN + x // 2), first)
                        store(halves, (1, y, MARGIN + x // 2), second)
            if not inverse:
                _lift(halves, down, across, inverse)
                _move_halves(flat, corner, width, halves, down, across, inverse)


@inlined
def _store_some(flat: Numbers, at: int, values: Numbers, count: int) -> None:
    if count > 0:
        store(flat, at, where(count, values, load(flat, at)))


@not_inlined
def _move_halves(
    flat: Numbers, corner: int, width: int, halves: Numbers, down: int, across: int, inverse: bool
) -> None:
    """Between `halves` and the four quarters of a level in the plane, with their gains."""
    for y in range(down):
        for odd in range(2):
            at = corner + (y // 2 + y % 2 * ((down + 1) // 2)) * width + odd * ((across + 1) // 2)
            gain = 1.0 if down == 1 else 1 / _GAIN if y % 2 else _GAIN
            gain *= 1.0 if across == 1 else 1 / _GAIN if odd else _GAIN
            count = (across + 1 - odd) // 2
            for x in range(0, count, LANES):
                if inverse:
                    store(halves, (odd, y, MARGIN + x), load(flat, at + x) * (1 / gain))
                else:
                    _store_some(flat, at + x, load(halves, (odd, y, MARGIN + x)) * gain, count - x)


@not_inlined
def _lift(halves: Numbers, down: int, across: int, inverse: bool) -> None:
    """Four times down and four times across, add to every other sample a share of its two
    neighbours. At an edge, the neighbour that is there counts twice."""
    for turn in range(8):
        step = 7 - turn if inverse else turn
        share, odd = -_LIFTS[step % 4] if inverse else _LIFTS[step % 4], 1 - step % 2
        if step < 4:
            for y in range(odd, down if down > 1 else 0, 2):
                up, below = abs(y - 1), y + 1 if y + 1 < down else y - 1
                for half in range(2):
                    for x in range(MARGIN, MARGIN + (across + 1) // 2, LANES):
                        pair = load(halves, (half, up, x)) + load(halves, (half, below, x))
                        store(halves, (half, y, x), load(halves, (half, y, x)) + pair * share)
        elif across > 1:
            end = MARGIN + (across + odd) // 2
            for y in range(down):
                halves[1 - odd, y, MARGIN - 1] = halves[1 - odd, y, MARGIN]
                halves[1 - odd, y, end] = halves[1 - odd, y, end - 1]
            for y in range(down):
                for x in range(MARGIN, MARGIN + (across + 1 - odd) // 2, LANES):
                    pair = load(halves, (1 - odd, y, x - 1 + odd)) + load(
                        halves, (1 - odd, y, x + odd)
                    )
                    store(halves, (odd, y, x), load(halves, (odd, y, x)) + pair * share)
