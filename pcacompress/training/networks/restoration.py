"""Train the restoration filter on the errors that the codec really makes in the crops.

It learns from square tiles, so that under a perceptual model each error can be weighted by the step
of its frequency.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor, nn

from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder.finishing import unlapped
from pcacompress.patch.decoder.reconstruction import block_rows
from pcacompress.patch.decoder.restoration import MARGIN, SIDE_INPUTS, WINDOW
from pcacompress.patch.encoder.cells import pooled
from pcacompress.patch.models.model import FINE_UNIT, Model
from pcacompress.patch.shapes import BLOCK, Floats, Indices
from pcacompress.patch.transform import lapping
from pcacompress.training.fixed_point import Arrays, fixed
from pcacompress.training.networks.descent import Dense, descend, matrix, values

WIDTHS = {False: (24, 8, 16), True: (24, 0, 16)}
"""By whether the model is perceptual: the number of filters on the first plane, the number on each
later one, and the width of the hidden layer. To the eye, filtering the colours is not worth its
time."""
TILE = 16
BATCH = 32


@dataclass(frozen=True)
class Examples:
    """Tiles of decoded planes, measured in the picture's step, with their means subtracted."""

    decoded: NDArray[np.float16]
    """(n, 3, TILE + 2 * MARGIN, TILE + 2 * MARGIN)"""
    errors: NDArray[np.float16]
    """(n, 3, TILE, TILE) what the filter should add."""
    side_info: NDArray[np.float16]
    """(n, TILE / 2, TILE / 2, 1 + SIDE_INPUTS)"""
    weights: Floats
    """(n,)"""


def examples(
    strip: Strip, tilt: int, blocks: Floats, count: int, random: np.random.Generator
) -> Examples:
    """Pick `count` tiles from a coded strip. `blocks` are the originals that it was made from."""
    model, rows = strip.model, block_rows(strip, tilt)
    wanted = blocks.reshape(*blocks.shape[:3], BLOCK, BLOCK).swapaxes(2, 3)
    wanted = wanted.reshape(3, BLOCK * len(rows), -1).copy()
    for plane in wanted if model.lapped else ():
        lapping.lap_rows(plane, BLOCK, inverse=True)
        lapping.lap_columns(plane, inverse=True)
    edges = [
        unlapped(*pair, model.lapped) for pair in zip([None, *rows], [*rows, None], strict=True)
    ]
    planes = np.concatenate([planes[:, MARGIN:-MARGIN] for planes, _ in edges], axis=1)
    planes = np.pad(planes, ((0, 0), (MARGIN, MARGIN), (0, 0)), "edge")
    side_info = np.concatenate([side_info for _, side_info in edges], axis=1)
    errors = wanted - planes[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    # Look mostly where the errors are, and weight the examples back to their true shares.
    energy = pooled(np.square(errors).sum(0), TILE).astype(np.float64) + 1e-6
    chances = np.sqrt(energy) + 0.2 * np.sqrt(energy.mean())
    chosen = random.choice(chances.size, count, p=(chances / chances.sum()).ravel())
    weight = chances.mean() / chances.take(chosen)
    # Shift the tiles off the grid of patches, or patch edges would always be at the tiles' edges.
    corners = TILE * np.array(np.divmod(chosen, chances.shape[1])) + 4 * random.integers(
        -2, 2, (2, count)
    )
    top, left = corners.clip(0, np.array(errors.shape[1:])[:, None] - TILE)

    def tiles(of: Floats, side: int, scale: int = 1) -> Floats:
        found = sliding_window_view(of, (side, side), (1, 2))[:, top // scale, left // scale]
        return np.asarray(found.swapaxes(0, 1))

    decoded = tiles(planes, TILE + 2 * MARGIN)
    return Examples(
        (decoded - decoded.mean((2, 3), keepdims=True)).astype(np.float16),
        tiles(errors, TILE).astype(np.float16),
        tiles(side_info.repeat(2, 1).repeat(2, 2), TILE // 2, 2)
        .transpose(0, 2, 3, 1)
        .astype(np.float16),
        (weight / max(4 * energy.mean(), 0.3)).astype(np.float32),
    )


class Network(nn.Module):
    """`restoration.corrections` on tiles. The later planes share their filters."""

    def __init__(self, model: Model, random: np.random.Generator) -> None:
        super().__init__()
        first, later, hidden = WIDTHS[model.perceptual]
        self.total = first + 2 * later
        self.first = matrix(WINDOW**2, first, random)
        self.later = matrix(WINDOW**2, later, random)
        self.output_first = matrix(first, 4, random, 0.05)
        self.output_later = matrix(later, 4, random, 0.05)
        self.hidden = Dense(self.total + SIDE_INPUTS, hidden, random, 0.6)
        self.gates = Dense(hidden, self.total, random, 0.6)
        self._model = model

    def output(self) -> Tensor:
        """(filters, 12) in which each plane's filters correct that plane alone."""
        parts = self.output_first, self.output_later, self.output_later
        return torch.vstack(
            [nn.functional.pad(part, (4 * i, 8 - 4 * i)) for i, part in enumerate(parts)]
        )

    def corrections(self, decoded: Tensor, side_info: Tensor) -> Tensor:
        """The (n, 3, TILE, TILE) corrections, from the fields of `Examples` with the same names."""
        windows = decoded.unfold(2, WINDOW, 2).unfold(3, WINDOW, 2).transpose(0, 1)
        first, *later = windows.reshape(3, -1, WINDOW**2)
        own, shared = (filters - filters.mean(0) for filters in (self.first, self.later))
        responses = torch.hstack([first @ own, *(window @ shared for window in later)])
        steps, others = torch.split(side_info.reshape(-1, 1 + SIDE_INPUTS), [1, SIDE_INPUTS], 1)
        smallness = steps / (steps + responses.abs())
        gates = self.gates(self.hidden(torch.hstack([2 * smallness - 1, others])).relu())
        found: Tensor = (responses * smallness * gates) @ self.output()
        found = found.view(-1, TILE // 2, TILE // 2, 3, 2, 2).permute(0, 3, 1, 4, 2, 5)
        return found.reshape(-1, 3, TILE, TILE)

    def loss(self, found: Examples, rows: Indices) -> Tensor:
        """The weighted squared error that is left after filtering the examples numbered in
        `rows`."""
        decoded, errors, side_info, weights = (
            torch.from_numpy(column.take(rows, 0)).float() for column in vars(found).values()
        )
        left = self.corrections(decoded, side_info) - errors
        if not self._model.perceptual:
            return left.square().sum((1, 2, 3)) @ weights
        cosines = torch.from_numpy(lapping.cosines(TILE))
        steps = torch.from_numpy(self._model.floats(f"steps_{TILE}")).view(3, TILE, TILE)
        local = side_info[..., 0].repeat_interleave(2, 1).repeat_interleave(2, 2)[:, None]
        squares = (cosines @ (left / local) @ cosines.T / steps).square().sum((1, 2, 3))
        return squares @ weights


def fit(parts: list[Examples], model: Model, steps: int, random: np.random.Generator) -> Arrays:
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    # `take` would copy the whole of an array in any other order, at every step.
    found = Examples(*(np.ascontiguousarray(np.concatenate(column)) for column in columns))
    network, count = Network(model, random), len(found.weights)
    descend(network, lambda: network.loss(found, random.integers(count, size=BATCH)), steps, 0.0065)
    # The decoder feeds in the smallness itself, where training used twice that, minus one.
    (hidden, bias), total = network.hidden.arrays(), network.total
    arrays = {
        "filters_first": values(network.first),
        "filters_later": values(network.later),
        "hidden": np.vstack([2 * hidden[:total], hidden[total:], bias - hidden[:total].sum(0)]),
        "gates": np.vstack(network.gates.arrays()),
        "output": values(network.output()),
    }
    return {f"restore_{key}": fixed(value.T, FINE_UNIT, np.int32) for key, value in arrays.items()}
