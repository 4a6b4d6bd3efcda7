"""Training the networks that predict each band: whether it is there, and how large."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream import contexts
from pcacompress.patch.bitstream.coefficients import Band, Coefficients
from pcacompress.patch.encoder.plan import Plan, quantise_plan
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BANDS, EDGES, Bytes, Floats, Mask
from pcacompress.training.corpus import share_of
from pcacompress.training.networks import descent as learning
from pcacompress.training.networks.descent import Arrays, Weights

HIDDEN = 24
OUTPUTS = 2 + contexts.HINTS
INPUT_UNIT = 32
BATCH = 512
PASSES = 10
"""No example is used more often than this, on average."""
RARE_BANDS = 11
"""Only large patches reach this band, so more of its rows are kept."""
MOST_SLOTS = 16
"""Of a wider band, this many evenly spaced slots are kept as examples."""


@dataclass(frozen=True)
class Examples:
    """Rows for one band of one plane. Hints and magnitudes are zero where it is not kept."""

    inputs: Bytes
    kept: Mask
    hints: NDArray[np.float16]
    magnitudes: Floats


def examples(plan: Plan, model: Model, random: np.random.Generator) -> list[dict[int, Examples]]:
    """For each plane, some rows of each band that the plan reaches."""
    planes, share = [], share_of(plan)

    def take(coefficients: Coefficients, plane: int) -> None:
        bands = coefficients.traverse(plane, None)
        planes.append(
            {
                band.index: _some(band, share if band.index < RARE_BANDS else share**0.5, random)
                for band in bands
            }
        )

    quantise_plan(plan, plan.frame, model, take)
    return planes


def _some(band: Band, share: float, random: np.random.Generator) -> Examples:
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


def _joined(parts: list[Examples]) -> Examples:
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
    found: list[dict[int, Examples]], steps: int, random: np.random.Generator
) -> list[Weights]:
    """One network per band. Each starts from the one before, so rare bands need few examples."""
    networks = [untrained(random)]
    for band in range(BANDS):
        networks.append({key: value.copy() for key, value in networks[-1].items()})
        if parts := [part[band] for part in found if band in part]:
            _fit_band(networks[-1], _joined(parts), EDGES[band + 1] - EDGES[band], steps, random)
    return networks[1:]


def _fit_band(
    weights: Weights, found: Examples, width: int, steps: int, random: np.random.Generator
) -> None:
    count = len(found.kept)
    learning.descend(
        weights,
        lambda: _gradients(weights, found, random.integers(count, size=BATCH), width),
        min(steps, PASSES * count // BATCH),
        0.008 if count > 20_000 else 0.003,
    )


def export(planes: list[list[Weights]]) -> Arrays:
    stacked = {
        key: np.array([[net[key] for net in plane] for plane in planes]) for key in planes[0][0]
    }
    matrix = stacked["hidden_weights"]
    bias = (stacked["hidden_bias"] - 0.5 * matrix.sum(2)) * learning.HIDDEN_UNIT
    return learning.exact_layer(
        "context_hidden", matrix * (learning.HIDDEN_UNIT / INPUT_UNIT), bias, 255
    ) | learning.exact_output("context_output", stacked["output_weights"], stacked["output_bias"])
