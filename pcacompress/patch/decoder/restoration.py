"""The restoration filter, which removes ringing and blocking from the decoded planes.

For each 2x2 of pixels, trained linear filters are run on the 6x6 around it. A filter response that
is small compared with the quantiser's step may be noise. A small network, which sees all the
planes, decides how much of each response to subtract.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import SUBBAND_EDGES, Floats
from pcacompress.patch.transform.steps import step_factors

MARGIN = 2
WINDOW = 2 + 2 * MARGIN
SIDE_INPUTS = 4
"""The network's inputs about a cell's patch: its size, and how much of each plane was coded."""
STEP, SIZE, CODED = 0, 1, slice(2, None)
"""The rows of a cell's *side information*: its block's step factor, and then those inputs."""


def cell_side_info(strip: Strip) -> Floats:
    """(1 + SIDE_INPUTS, H / 4, W / 4): each cell's side information."""
    tree = strip.tree
    sizes = strip.model.kinds.sizes[tree.kinds]
    table = np.zeros((1 + SIDE_INPUTS, len(sizes)), np.float32)
    table[STEP] = step_factors(strip.step_deltas)[tree.blocks]
    table[SIZE] = np.log2(sizes) - 3  # 0 for an 8x8 patch
    # The square root of the share of the patch's positions that lie before its end of block.
    table[CODED][: len(strip.ends)] = np.sqrt(np.array(SUBBAND_EDGES)[strip.ends]) / sizes
    return table.take(tree.cover, 1)


def neighbourhoods(planes: Floats) -> Floats:
    """Gather the window around each 2x2 of (planes, rows, runs, width) pixels.

    A *run* is one block's width. The rows and each run have a margin at both ends. Not counting the
    margins, the result has shape (planes, rows / 2, WINDOW^2, runs * width / 2).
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


@dataclass(frozen=True)
class Weights:
    """The filter's weights, cut down to the planes that the picture has and the model corrects."""

    filters: list[Floats]
    """The linear filters of each such plane."""
    hidden: Floats
    gates: Floats
    output: Floats

    @staticmethod
    @lru_cache(8)
    def of(model: Model, planes: int) -> "Weights":
        first, later = (model.floats(f"restore_filters_{name}") for name in ("first", "later"))
        filters = [first, later, later][: planes if len(later) else 1]
        total = sum(map(len, filters))
        hidden = model.floats("restore_hidden")
        # A missing plane's responses are 0, so their smallness is 1. Fold that into the bias.
        bias = hidden[:, -1] + hidden[:, total : -SIDE_INPUTS - 1].sum(1)
        hidden = np.column_stack([hidden[:, :total], hidden[:, -SIDE_INPUTS - 1 : -1], bias])
        return Weights(
            # Each filter must sum to 0 despite rounding, or it would respond to flat areas.
            [plane_filters - plane_filters.mean(1, keepdims=True) for plane_filters in filters],
            hidden,
            model.floats("restore_gates")[:total],
            model.floats("restore_output")[: 4 * len(filters), :total],
        )


def corrections(windows: Floats, side_info: Floats, weights: Weights) -> Floats:
    """Compute what to add to each 2x2, as (rows / 2, 4 * planes, columns / 2).

    The middle axis goes plane by plane, each in reading order. `windows` comes from
    `neighbourhoods`, and `side_info` is (rows / 2, 1 + SIDE_INPUTS, columns / 2).
    """
    _, rows, _, columns = windows.shape
    total = len(weights.gates)
    start = 0
    responses = np.empty((rows, total, columns), np.float32)
    for filters, plane_windows in zip(weights.filters, windows, strict=True):
        np.matmul(filters, plane_windows, out=responses[:, start : start + len(filters)])
        start += len(filters)

    # A response's *smallness* is 1 if it is 0, and falls towards 0 as it outgrows the step.
    inputs = np.empty((rows, total + SIDE_INPUTS + 1, columns), np.float32)
    smallness = inputs[:, :total]
    steps = side_info[:, STEP, None]
    np.abs(responses, out=smallness)
    smallness += steps
    np.divide(steps, smallness, out=smallness)
    responses *= smallness
    inputs[:, total:-1] = side_info[:, SIZE:]
    inputs[:, -1] = 1

    hidden = np.empty((rows, len(weights.hidden) + 1, columns), np.float32)
    np.matmul(weights.hidden, inputs, out=hidden[:, :-1])
    hidden[:, -1] = 1
    responses *= np.matmul(weights.gates, hidden.clip(0, np.inf, out=hidden), out=smallness)
    return weights.output @ responses
