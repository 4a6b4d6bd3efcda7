"""The scratch arrays of a scan, and the names of their planes and lines.

The loops work on *lanes*, 32 numbers at once; see system/lanes.py. An array with *spare lanes* has
32 more numbers at its end, so that the last load or store may run over.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.model import REACH_OF_TAPS, TAP_COUNT
from pcacompress.system.compiler import inlined
from pcacompress.system.lanes import LANES

_CACHE_LINE = 64
MARGIN = 16
"""The spare places before each row. The row before may use the first half of them."""

# The planes. A block of one plane has only the first.
# Planes 0 and 1 take turns to hold the residuals of the present plane and of the one before.
BASES, MEAN = 2, 3  # the present base, and the running mean of the chain's planes
SIZES, SIZES_OF_3 = 4, 5  # the magnitudes of the present symbols, and their sums in threes across
RECENT = 6  # the magnitudes in the plane before, summed over 3x3
GUIDE, SMOOTH = 7, 8  # running means over the planes, of the magnitudes and of RECENT

# The lines. The first are the features from which the size of a symbol is predicted.
LEVEL = 0  # the recent mean size
ABOVE, NEAR, FAR = 1, 2, 3  # sizes in the row above, and their running means over more rows
ACTIVITY, BRIGHTNESS = 4, 5  # of the values above: edges are hard, and shot noise grows with light
BEFORE, PLACE, AROUND = 6, 7, 8  # RECENT, GUIDE and SMOOTH, at the scale of this plane
FEATURES = 9
EXPECTED, SYMBOLS = 9, 10
TRUST, SURPRISE = 11, 12  # while the weights learn from a row
PARTIAL = 13  # the prediction without its left taps, and then the decoded residuals
TARGETS = 14  # the encoder's true residuals
LEFT_WEIGHTS = 15  # three lines
_LINES = 18

# The rows of `learnt`, and the columns of its last row.
WEIGHTS, GAINS, COSTS, SUMS = range(4)
COUNT, OWN_SUM, RECENT_SUM, SMOOTH_SUM, PLANE_SUM, ROWS, UPDATES = range(7)


class Workspace(NamedTuple):
    """A scan's scratch arrays. Rows are padded to whole lanes, and have margins that repeat their
    edges."""

    height: int
    width: int
    pitch: int
    """The distance from one row to the next in `planes`."""
    size: int
    """The distance from one plane to the next in `planes`."""
    planes: Numbers
    """The planes named above, end to end, so that a tap is a single offset. `row_start` finds a
    row."""
    lines: Numbers
    """(lines, pitch + LANES) the lines named above, for the present row. Column x is at MARGIN +
    x."""
    contexts: Numbers
    """(pitch,) uint8 contexts of the present row. They are 0 where it is masked, and after its
    end."""
    offsets: Numbers
    """(TAP_COUNT,) int64 offsets of those taps that have a weight in the present plane."""
    weights: Numbers
    """(2, TAP_COUNT) their weights, and their activity weights."""
    learnt: Numbers
    """(4, FEATURES) float64: what the contexts have learnt so far."""


def new_workspace(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Workspace:
    count, height, width = shape
    pitch = math.ceil(width / LANES) * LANES + MARGIN
    size = (height + 2 * REACH_OF_TAPS) * pitch + 2 * LANES
    return Workspace(
        height,
        width,
        pitch,
        size,
        aligned_zeros((size * (SMOOTH + 1 if count > 1 else 1),), dtype),
        aligned_zeros((_LINES, pitch + LANES), dtype),
        np.zeros(pitch, np.uint8),
        np.zeros(TAP_COUNT, np.int64),
        np.zeros((2, TAP_COUNT), dtype),
        np.zeros((4, FEATURES)),
    )


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Numbers:
    """An unfilled array that starts on a cache line. Lanes that cross a line are slower."""
    count = math.prod(shape)
    room = np.empty(count + _CACHE_LINE, dtype)
    skipped = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[skipped : skipped + count].reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Numbers:
    zeros = aligned_empty(shape, dtype)
    zeros.fill(0)
    return zeros


def with_spare_lanes(shape: tuple[int, ...], dtype: Any) -> tuple[Numbers, Numbers]:
    """A new unfilled array, viewed twice: flat with room for lanes that run past its end, and in
    its own shape."""
    flat = np.empty(math.prod(shape) + LANES, dtype)
    flat[-LANES:] = 0
    return flat, flat[:-LANES].reshape(shape)


@inlined
def row_start(work: Workspace, plane: int, y: int) -> int:
    return plane * work.size + (y + REACH_OF_TAPS) * work.pitch + MARGIN
