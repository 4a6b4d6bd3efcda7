"""Train the palette layer's two networks: one predicts indices, and the other blends edges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from pcacompress.patch.bitstream.index_map import ShearedMap
from pcacompress.patch.encoder.flat_colours import index_map
from pcacompress.patch.models.network import OUTPUT_UNIT
from pcacompress.patch.shapes import Bytes, Floats, Mask
from pcacompress.patch.transform.palette import CLASS_WIDTH, SIDE, STRAIGHT, edges
from pcacompress.training.fixed_point import HIDDEN_UNIT, Arrays, exact_layer, exact_output
from pcacompress.training.networks.descent import Dense, descend, rectify

HIDDEN = 48
BATCH = 512
MOST_ROWS = 6000
"""The most examples from one crop. Otherwise crops of text would outweigh all the others."""
BLEND_ERROR = 30
"""An edge pixel further than this from every blend of its two colours is not used as an example."""


@dataclass(frozen=True)
class Examples:
    """A network's inputs, and the outputs that it should give."""

    alike: Mask
    wanted: Floats


def examples(pixels: Bytes, random: np.random.Generator) -> tuple[Examples, Examples]:
    """Examples for the network of indices and for that of edges.

    Only mostly flat crops give any.
    """
    found = index_map(pixels) or (pixels[0, :1], np.zeros(pixels.shape[:2], np.uint8))
    indices, covers = (
        _some(parts, random) for parts in (_of_indices(found[1]), _of_edges(pixels, *found))
    )
    return indices, covers


def _of_indices(indices: Bytes) -> list[Examples]:
    sheared = ShearedMap.of(indices)
    sheared.close_exceptions()
    return [
        Examples(found.alike > 0, (sheared.indices[found.places] != found.usual).astype(np.float32))
        for _, found in map(sheared.choices, sheared.runs(1 << 20))
    ]


def _of_edges(pixels: Bytes, colours: Bytes, indices: Bytes) -> list[Examples]:
    wide = colours.astype(np.float32)
    parts = [Examples(np.zeros((0, SIDE**2), np.bool_), np.zeros(0, np.float32))]
    for found in edges(indices):
        across = wide[found.beyond] - wide[found.own]
        moved = pixels.reshape(indices.size, -1)[found.places] - wide[found.own]
        covers = (np.vecdot(moved, across) / np.vecdot(across, across)).clip(0, 0.5)
        counts = np.linalg.norm(moved - covers[:, None] * across, axis=1) < BLEND_ERROR
        counts[found.are_straight()] = False
        parts.append(Examples(found.alike[counts] > 0, 2 * covers[counts]))
    return parts


def _joined(parts: Sequence[Examples]) -> Examples:
    return Examples(np.vstack([p.alike for p in parts]), np.concatenate([p.wanted for p in parts]))


def _some(parts: list[Examples], random: np.random.Generator) -> Examples:
    found = _joined(parts)
    rows = random.permutation(len(found.wanted))[:MOST_ROWS]
    return Examples(found.alike[rows], found.wanted[rows])


def fit_indices(parts: Sequence[Examples], steps: int, random: np.random.Generator) -> Arrays:
    return _fit("indices", parts, binary_cross_entropy_with_logits, OUTPUT_UNIT, steps, random)


def fit_edges(parts: Sequence[Examples], steps: int, random: np.random.Generator) -> Arrays:
    return _fit("edges", parts, mse_loss, STRAIGHT * CLASS_WIDTH, steps, random)


def _fit(
    name: str,
    parts: Sequence[Examples],
    misfit: Callable[[Tensor, Tensor], Tensor],
    unit: int,
    steps: int,
    random: np.random.Generator,
) -> Arrays:
    """Train an exact network, in whose output `unit` stands for 1.0."""
    found = _joined(parts)
    hidden, output = Dense(found.alike.shape[1], HIDDEN, random, 1), Dense(HIDDEN, 1, random, 0.1)

    def loss() -> Tensor:
        rows = random.integers(len(found.wanted), size=BATCH)
        inputs = 2.0 * torch.from_numpy(found.alike[rows]) - 1
        return misfit(output(rectify(hidden(inputs)))[:, 0], torch.from_numpy(found.wanted[rows]))

    descend(nn.ModuleList([hidden, output]), loss, steps if len(found.wanted) else 0, 0.01)
    # The codec feeds in 0 and 1, where training had -1 and 1.
    (weights, bias), (last, last_bias), gain = hidden.arrays(), output.arrays(), unit / OUTPUT_UNIT
    first = 2 * HIDDEN_UNIT * weights, HIDDEN_UNIT * (bias - weights.sum(0))
    return exact_layer(f"{name}_hidden", *first, 1) | exact_output(
        f"{name}_output", gain * last, gain * last_bias
    )
