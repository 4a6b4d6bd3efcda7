"""The restoring filter, which takes ringing and steps out of the decoded planes.

Each 2x2 pixels look at the 6x6 around them through trained linear filters. Responses that
are small beside the quantiser's step may be noise; a small network, which sees all planes,
decides how much of each to take away.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.partition import step_factors
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import EDGES, Floats

MARGIN = 2
WINDOW = 2 + 2 * MARGIN
CLUES = 4
"""For each cell: its patch's size, and the share of slots kept in each of three planes."""


def cell_clues(coefficients: Coefficients) -> Floats:
    """(1 + CLUES, H / 4, W / 4): each cell's step factor, then its clues."""
    tree = coefficients.tree
    sizes = coefficients.model.kinds.sizes[tree.kinds]
    table = np.zeros((1 + CLUES, len(sizes)), np.float32)
    table[0], table[1] = step_factors(coefficients.offsets)[tree.blocks], np.log2(sizes) - 3
    kept = np.sqrt(np.array(EDGES)[coefficients.ranks]) / sizes
    table[2 : 2 + len(kept)] = kept
    return table.take(tree.cover, 1)


def neighbourhoods(planes: Floats) -> Floats:
    """(planes, rows / 2, WINDOW^2, runs * width / 2) from (planes, rows, runs, width) pixels.

    The rows, and each run, come with a margin at both ends.
    """
    count, height, runs, width = planes.shape
    across = width // 2 - MARGIN
    shifted = np.empty((count, height, WINDOW, runs, across), np.float32)
    for parity in (0, 1):
        alternate = np.ascontiguousarray(planes[..., parity::2])
        for shift in range(WINDOW // 2):
            shifted[:, :, 2 * shift + parity] = alternate[..., shift : shift + across]
    # Successive windows overlap in memory, which BLAS does not mind.
    plane, row, column, _, item = shifted.strides
    shape = count, height // 2 - MARGIN, WINDOW * WINDOW, runs * across
    return as_strided(shifted, shape, (plane, 2 * row, column, item), writeable=False)


def corrections(windows: Floats, clues: Floats, model: Model) -> Floats:
    """(rows / 2, 4 * planes, columns / 2) to add to each 2x2, plane by plane in reading order.

    `windows` comes from `neighbourhoods`; `clues` is (rows / 2, 1 + CLUES, columns / 2).
    """
    count, rows, _, columns = windows.shape
    first, later = (
        _zero_sum(model.floats(f"restore_filters_{name}")) for name in ("first", "later")
    )
    total = len(first) + (count - 1) * len(later)
    responses = np.empty((rows, total, columns), np.float32)
    np.matmul(first, windows[0], out=responses[:, : len(first)])
    for plane in range(1, count):
        start = len(first) + (plane - 1) * len(later)
        np.matmul(later, windows[plane], out=responses[:, start : start + len(later)])

    inputs = np.empty((rows, total + CLUES + 1, columns), np.float32)
    smallness, steps = inputs[:, :total], clues[:, :1]
    np.abs(responses, out=smallness)
    smallness += steps
    np.divide(steps, smallness, out=smallness)
    responses *= smallness
    inputs[:, total:-1], inputs[:, -1] = clues[:, 1:], 1

    # A plane that is not there has responses of zero, whose smallness is one.
    weights = model.floats("restore_hidden")
    absent = weights[:, total : -CLUES - 1].sum(1, keepdims=True)
    weights = np.hstack([weights[:, :total], weights[:, -CLUES - 1 : -1], weights[:, -1:] + absent])
    hidden = np.empty((rows, len(weights) + 1, columns), np.float32)
    np.matmul(weights, inputs, out=hidden[:, :-1])
    hidden[:, -1] = 1
    np.clip(hidden, 0, np.inf, out=hidden)
    responses *= np.matmul(model.floats("restore_gates")[:total], hidden, out=smallness)
    return model.floats("restore_output")[: 4 * count, :total] @ responses


def _zero_sum(filters: Floats) -> Floats:
    """Rounding the weights must not let a flat area's brightness through."""
    return np.asarray(filters - filters.mean(1, keepdims=True))
