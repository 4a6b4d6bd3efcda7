"""The restoration filter, learnt from what the codec really does to the crops."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import pad

from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder.finishing import unlapped
from pcacompress.patch.decoder.reconstruction import block_rows
from pcacompress.patch.decoder.restoration import MARGIN, SIDE_INPUTS, WINDOW
from pcacompress.patch.models.model import FINE_UNIT
from pcacompress.patch.shapes import BLOCK, Floats
from pcacompress.patch.transform import lapping
from pcacompress.training.fixed_point import Arrays, fixed
from pcacompress.training.networks.descent import Dense, descend, matrix, values

FIRST, LATER, HIDDEN = 24, 8, 16
"""Filters on the first plane and on each later one, and the width of the network."""
TOTAL = FIRST + 2 * LATER
BATCH = 1024
_COLUMNS = [WINDOW**2] * 3 + [SIDE_INPUTS, 12, 1]


def examples(
    strip: Strip, blocks: Floats, count: int, random: np.random.Generator
) -> NDArray[np.float16]:
    """Rows of three windows, the side inputs, the twelve errors and a weight, in local steps.

    `blocks` are those that the strip was made from.
    """
    model, rows = strip.coefficients.model, block_rows(strip)
    wanted = (
        blocks.reshape(*blocks.shape[:3], BLOCK, BLOCK)
        .swapaxes(2, 3)
        .reshape(3, BLOCK * len(rows), -1)
        .copy()
    )
    if model.lapped:
        for plane in wanted:
            lapping.lap_rows(plane, BLOCK, inverse=True)
            lapping.lap_columns(plane, inverse=True)
    edges = [
        unlapped(*pair, model.lapped) for pair in zip([None, *rows], [*rows, None], strict=True)
    ]
    planes = np.concatenate([planes[:, MARGIN:-MARGIN] for planes, _ in edges], axis=1)
    side_info = np.concatenate([side_info for _, side_info in edges], axis=1)
    errors = wanted - planes[:, :, MARGIN:-MARGIN]
    errors = errors.reshape(3, -1, 2, errors.shape[2] // 2, 2).transpose(1, 3, 0, 2, 4)
    # Look mostly where the errors are, and weight the examples back to their true shares.
    energy = np.square(errors).sum((2, 3, 4)).astype(np.float64) + 1e-6
    chances = np.sqrt(_spread(energy)) + 0.1 * np.sqrt(energy.mean())
    chosen = random.choice(chances.size, count, p=(chances / chances.sum()).ravel())
    top, left = np.divmod(chosen, chances.shape[1])
    padded = np.pad(planes, ((0, 0), (MARGIN, MARGIN), (0, 0)), "edge")
    windows = sliding_window_view(padded, (WINDOW, WINDOW), (1, 2))[:, 2 * top, 2 * left]
    windows = windows - windows.mean((2, 3), keepdims=True)
    steps, *others = side_info[:, top // 2, left // 2, None]
    weight = steps**2 * chances.mean() / chances.take(chosen)[:, None] / max(energy.mean(), 0.3)
    columns = (
        windows.swapaxes(0, 1).reshape(count, -1) / steps,
        *others,
        errors[top, left].reshape(count, -1) / steps,
        weight,
    )
    return np.hstack(columns).astype(np.float16)


def _spread(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean over each 8x8, so that the chances say little about one example's own error."""
    rows, columns = values.shape
    means = values.reshape(rows // 8, 8, columns // 8, 8).mean((1, 3))
    return np.asarray(means.repeat(8, 0).repeat(8, 1))


class Network(nn.Module):
    """`restoration.corrections`, with examples as rows. The later planes share their filters."""

    def __init__(self, random: np.random.Generator) -> None:
        super().__init__()
        self.first = matrix(WINDOW**2, FIRST, random)
        self.later = matrix(WINDOW**2, LATER, random)
        self.output_first = matrix(FIRST, 4, random, 0.05)
        self.output_later = matrix(LATER, 4, random, 0.05)
        self.hidden = Dense(TOTAL + SIDE_INPUTS, HIDDEN, random, 0.6)
        self.gates = Dense(HIDDEN, TOTAL, random, 0.6)

    def output(self) -> Tensor:
        """(TOTAL, 12) in which each plane's filters correct that plane alone."""
        parts = self.output_first, self.output_later, self.output_later
        return torch.vstack([pad(part, (4 * i, 8 - 4 * i)) for i, part in enumerate(parts)])

    def loss(self, batch: NDArray[np.float16]) -> Tensor:
        """The weighted squared error that the filter leaves in rows of `examples`."""
        columns = torch.split(torch.from_numpy(batch).float(), _COLUMNS, 1)
        first, *later, side_info, wanted, weight = columns
        responses = torch.hstack([first @ self.first, *(window @ self.later for window in later)])
        smallness = (1 + responses.abs()).reciprocal()
        gates = self.gates(self.hidden(torch.hstack([2 * smallness - 1, side_info])).relu())
        errors: Tensor = (responses * smallness * gates) @ self.output() - wanted
        return (errors * errors * weight).sum()


def fit(rows: NDArray[np.float16], steps: int, random: np.random.Generator) -> Arrays:
    network = Network(random)

    def loss() -> Tensor:
        return network.loss(rows.take(random.integers(len(rows), size=BATCH), 0))

    descend(network, loss, steps, 0.0065)
    # The decoder feeds in the smallness itself, where training used twice that less one.
    hidden, bias = network.hidden.arrays()
    arrays = {
        "filters_first": values(network.first),
        "filters_later": values(network.later),
        "hidden": np.vstack([2 * hidden[:TOTAL], hidden[TOTAL:], bias - hidden[:TOTAL].sum(0)]),
        "gates": np.vstack(network.gates.arrays()),
        "output": values(network.output()),
    }
    return {f"restore_{key}": fixed(value.T, FINE_UNIT, np.int32) for key, value in arrays.items()}
