"""Training the networks that predict each band: whether it is there, and how large."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch import contexts
from pcacompress.patch.coefficients import Band
from pcacompress.patch.shapes import BANDS, EDGES, Bytes, Floats, Mask
from pcacompress.training import learning
from pcacompress.training.learning import Arrays, Weights

HIDDEN = 24
OUTPUTS = 2 + contexts.HINTS
INPUT_UNIT = 32
BATCH = 512
MOST_SLOTS = 16
"""Of a wider band, this many evenly spaced slots are kept as examples."""


@dataclass(frozen=True)
class Examples:
    """Rows for one band of one plane. Hints and magnitudes are zero where it is not kept."""

    inputs: Bytes
    kept: Mask
    hints: NDArray[np.float16]
    magnitudes: Floats


def examples(band: Band, share: float, random: np.random.Generator) -> Examples:
    """A random share of a band's rows."""
    rows = np.flatnonzero(random.random(len(band.asked)) < share)
    kept, sources = band.kept[rows], (np.cumsum(band.kept) - 1)[rows]
    width = band.magnitudes.shape[1]
    stride = max(width // MOST_SLOTS, 1)
    slots = slice(random.integers(stride), None, stride)
    hints = np.zeros((len(rows), contexts.HINTS, width // stride), np.float16)
    hints[kept] = band.hints[:, sources[kept], slots].swapaxes(0, 1)
    magnitudes = np.zeros((len(rows), width // stride), np.float32)
    magnitudes[kept] = band.magnitudes[sources[kept], slots]
    return Examples(band.inputs[rows], kept, hints, magnitudes)


def joined(parts: list[Examples]) -> Examples:
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Examples(*(np.concatenate(column) for column in columns))


def untrained(random: np.random.Generator) -> Weights:
    hidden = learning.dense("hidden", contexts.INPUTS, HIDDEN, random, 0.5)
    return hidden | learning.dense("output", HIDDEN, OUTPUTS, random, 0.05)


def _gradients(weights: Weights, found: Examples, rows: NDArray[np.intp], width: int) -> Weights:
    """Of the bits for the flag and for geometrically distributed half-magnitudes."""
    inputs = found.inputs[rows] * np.float32(1 / INPUT_UNIT) - np.float32(0.5)
    hidden = learning.rectify(learning.forward(weights, "hidden", inputs))
    outputs = learning.forward(weights, "output", hidden)
    kept, halves = found.kept[rows], found.magnitudes[rows] / 2
    hints = found.hints[rows].astype(np.float32) / contexts.HINT_UNIT
    scales = outputs[:, 1:2] + np.einsum("nh,nhw->nw", outputs[:, 2:], hints)
    pulls = ((halves + 1) * learning.sigmoid(scales) - halves).clip(-12, None)
    pulls *= kept[:, None] * np.float32(width / halves.shape[1])
    errors = np.column_stack(
        [
            learning.sigmoid(outputs[:, 0]) - kept,
            pulls.sum(1),
            np.einsum("nw,nhw->nh", pulls, hints),
        ]
    )
    inner = learning.backward(weights, "output", errors) * (hidden > 0)
    return learning.layer_gradients("output", hidden, errors) | learning.layer_gradients(
        "hidden", inputs, inner
    )


def fit_plane(
    found: dict[int, Examples], start: Weights, steps: int, random: np.random.Generator
) -> list[Weights]:
    """One network per band. Each starts from the one before, so rare bands need few examples."""
    networks, weights = [], start
    for band in range(BANDS):
        weights = {key: value.copy() for key, value in weights.items()}
        if band in found and (count := len(found[band].kept)):
            width = EDGES[band + 1] - EDGES[band]
            learning.descend(
                weights,
                lambda: _gradients(weights, found[band], random.integers(count, size=BATCH), width),  # noqa: B023
                min(steps, 10 * count // BATCH),
                0.008 if count > 20_000 else 0.003,
            )
        networks.append(weights)
    return networks


def export(planes: list[list[Weights]]) -> Arrays:
    stacked = {
        key: np.array([[net[key] for net in plane] for plane in planes]) for key in planes[0][0]
    }
    matrix = stacked["hidden_weights"]
    bias = (stacked["hidden_bias"] - 0.5 * matrix.sum(2)) * learning.HIDDEN_UNIT
    return learning.exact_layer(
        "context_hidden", matrix * (learning.HIDDEN_UNIT / INPUT_UNIT), bias, 255
    ) | learning.exact_output("context_output", stacked["output_weights"], stacked["output_bias"])
