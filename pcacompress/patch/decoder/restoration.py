"""The restoration filter, which takes ringing and steps out of the decoded planes.

Each 2x2 pixels look at the 6x6 around them through trained linear filters. Responses that
are small beside the quantiser's step may be noise; a small network, which sees all planes,
decides how much of each to take away.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import EDGES, Floats
from pcacompress.patch.transform.steps import step_factors

MARGIN = 2
WINDOW = 2 + 2 * MARGIN
SIDE_INPUTS = 4
"""What the network is told of a cell's patch: its size, and how much of each plane is coded."""
STEP, SIZE, CODED = 0, 1, slice(2, None)
"""The rows of a cell's side information: its step factor, and then those inputs."""


def cell_side_info(strip: Strip) -> Floats:
    """(1 + SIDE_INPUTS, H / 4, W / 4): each cell's side information."""
    tree = strip.tree
    sizes = strip.model.kinds.sizes[tree.kinds]
    table = np.zeros((1 + SIDE_INPUTS, len(sizes)), np.float32)
    table[STEP] = step_factors(strip.step_deltas)[tree.blocks]
    table[SIZE] = np.log2(sizes) - 3
    # The root of the share of the patch's positions that lie before its end of block.
    table[CODED][: len(strip.ends)] = np.sqrt(np.array(EDGES)[strip.ends]) / sizes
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


@dataclass(frozen=True)
class Weights:
    """A model's filter, cut down to the planes that a picture has and that it corrects."""

    filters: list[Floats]
    """For each such plane."""
    hidden: Floats
    gates: Floats
    output: Floats

    @staticmethod
    @lru_cache(8)
    def of(model: Model, planes: int) -> "Weights":
        first, later = (model.floats(f"restore_filters_{name}") for name in ("first", "later"))
        filters = [first, later, later][: planes if len(later) else 1]
        total, hidden = sum(map(len, filters)), model.floats("restore_hidden")
        # A plane that is not there has responses of zero, whose smallness is one.
        bias = hidden[:, -1] + hidden[:, total : -SIDE_INPUTS - 1].sum(1)
        hidden = np.column_stack([hidden[:, :total], hidden[:, -SIDE_INPUTS - 1 : -1], bias])
        return Weights(
            # Rounding the weights must not let a flat area's brightness through.
            [own - own.mean(1, keepdims=True) for own in filters],
            hidden,
            model.floats("restore_gates")[:total],
            model.floats("restore_output")[: 4 * len(filters), :total],
        )


def corrections(windows: Floats, side_info: Floats, weights: Weights) -> Floats:
    """(rows / 2, 4 * planes, columns / 2) to add to each 2x2, plane by plane in reading order.

    `windows` comes from `neighbourhoods`; `side_info` is (rows / 2, 1 + SIDE_INPUTS, columns / 2).
    """
    (_, rows, _, columns), total, start = windows.shape, len(weights.gates), 0
    responses = np.empty((rows, total, columns), np.float32)
    for filters, own in zip(weights.filters, windows, strict=True):
        np.matmul(filters, own, out=responses[:, start : (start := start + len(filters))])

    # A response's smallness runs from 1, where it is nothing beside the step, down to 0.
    inputs = np.empty((rows, total + SIDE_INPUTS + 1, columns), np.float32)
    smallness, steps = inputs[:, :total], side_info[:, STEP, None]
    np.abs(responses, out=smallness)
    smallness += steps
    np.divide(steps, smallness, out=smallness)
    responses *= smallness
    inputs[:, total:-1], inputs[:, -1] = side_info[:, SIZE:], 1

    hidden = np.empty((rows, len(weights.hidden) + 1, columns), np.float32)
    np.matmul(weights.hidden, inputs, out=hidden[:, :-1])
    hidden[:, -1] = 1
    responses *= np.matmul(weights.gates, hidden.clip(0, np.inf, out=hidden), out=smallness)
    return weights.output @ responses
