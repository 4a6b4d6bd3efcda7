"""The context model: for each plane and band, whether a unit has the band, and how large."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from pcacompress.patch.bitstream import contexts
from pcacompress.patch.bitstream.coefficients import Band
from pcacompress.patch.encoder.plan import Plan
from pcacompress.patch.encoder.quantiser import Quantiser, quantise
from pcacompress.patch.shapes import BANDS, EDGES, Bytes, Floats, Indices, Mask
from pcacompress.training.corpus import share_of
from pcacompress.training.fixed_point import HIDDEN_UNIT, Arrays, exact_layer, exact_output
from pcacompress.training.frequencies import Tally
from pcacompress.training.networks.descent import Dense, descend, rectify

HIDDEN = 24
INPUT_UNIT = 32
BATCH = 512
PASSES = 10
"""No example is used more often than this, on average."""
RARE_BANDS = 11
"""Only large patches reach this band, so more of its rows are kept."""
MOST_POSITIONS = 16
"""Of a wider band, this many evenly spaced scan positions are kept as examples."""
STRONGEST_PULL = 12
"""A magnitude pulls its scale up no harder than this, or one outlier would undo a whole batch."""


@dataclass(frozen=True)
class Examples:
    """Rows for one band of one plane. Hints and magnitudes are zero where it is not kept."""

    inputs: Bytes
    kept: Mask
    hints: NDArray[np.float16]
    """(rows, HINTS, positions)"""
    magnitudes: Floats


def examples(plan: Plan, random: np.random.Generator) -> list[dict[int, Examples]]:
    """For each plane, some rows of each band that the plan reaches."""
    quantiser, planes, share = Quantiser(plan, plan.frame), [], share_of(plan)
    found = quantiser.coefficients
    for _ in plan.unquantised:
        levels, rows = quantise(quantiser.unquantised(), found), {}
        for band in found.predict(levels):
            rows[band.index] = _some(band, np.abs(found.in_band(levels, band)), share, random)
        planes.append(rows)
        found.exchange(Tally(), levels)
    return planes


def _some(band: Band, magnitudes: Floats, share: float, random: np.random.Generator) -> Examples:
    """A random share of a band's rows."""
    share = share if band.index < RARE_BANDS else share**0.5
    rows = np.flatnonzero(random.random(len(band.asked)) < share)
    kept, sources = band.kept[rows], (np.cumsum(band.kept) - 1)[rows]
    width = magnitudes.shape[1]
    stride = max(width // MOST_POSITIONS, 1)
    positions = slice(random.integers(stride), None, stride)
    hints = np.zeros((len(rows), contexts.HINTS, width // stride), np.float16)
    hints[kept] = band.hints[:, sources[kept], positions].swapaxes(0, 1)
    chosen = np.zeros((len(rows), width // stride), np.float32)
    chosen[kept] = magnitudes[sources[kept], positions]
    return Examples(band.inputs[rows], kept, hints, chosen)


def _joined(parts: list[Examples]) -> Examples:
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Examples(*(np.concatenate(column) for column in columns))


class Network(nn.Module):
    """`contexts.predict` and `contexts.scales` for one band, in natural units and unrounded."""

    def __init__(self, random: np.random.Generator) -> None:
        super().__init__()
        self.hidden = Dense(contexts.INPUTS, HIDDEN, random, 0.5)
        self.output = Dense(HIDDEN, contexts.OUTPUTS, random, 0.05)

    def loss(self, found: Examples, rows: Indices, width: int) -> Tensor:
        """The nats for the flags, and for half-magnitudes that are geometrically distributed."""
        inputs = torch.from_numpy(found.inputs[rows]) / INPUT_UNIT - 0.5
        hints = torch.from_numpy(found.hints[rows]).float() / contexts.HINT_UNIT
        kept = torch.from_numpy(found.kept[rows]).float()
        halves = torch.from_numpy(found.magnitudes[rows]) / 2
        outputs = self.output(rectify(self.hidden(inputs)))
        moves = (outputs[:, contexts.GAINS, None] * hints).sum(1)
        scales = outputs[:, contexts.SCALE, None] + moves
        halves = halves.minimum(STRONGEST_PULL + (STRONGEST_PULL + 1) * scales.detach().exp())
        nats: Tensor = (halves + 1) * softplus(scales) - halves * scales
        flags = binary_cross_entropy_with_logits(outputs[:, contexts.LOGIT], kept, reduction="sum")
        return flags + kept @ nats.mean(1) * width


def fit_plane(
    found: list[dict[int, Examples]], steps: int, random: np.random.Generator
) -> list[Network]:
    """One network per band. Each starts from the one before, so rare bands need few examples."""
    networks = [Network(random)]
    for band in range(BANDS):
        networks.append(deepcopy(networks[-1]))
        if parts := [part[band] for part in found if band in part]:
            _fit_band(networks[-1], _joined(parts), EDGES[band + 1] - EDGES[band], steps, random)
    return networks[1:]


def _fit_band(
    network: Network, found: Examples, width: int, steps: int, random: np.random.Generator
) -> None:
    count = len(found.kept)
    descend(
        network,
        lambda: network.loss(found, random.integers(count, size=BATCH), width),
        min(steps, PASSES * count // BATCH),
        0.01 if count > 20_000 else 0.004,
    )


def export(planes: list[list[Network]]) -> Arrays:
    """From a network for each plane and band."""
    weights, bias = _stacked([[network.hidden for network in plane] for plane in planes])
    # The codec feeds in the bytes themselves, where training scaled and centred them.
    bias = (bias - 0.5 * weights.sum(2)) * HIDDEN_UNIT
    hidden = exact_layer("context_hidden", weights * (HIDDEN_UNIT / INPUT_UNIT), bias, 255)
    outputs = _stacked([[network.output for network in plane] for plane in planes])
    return hidden | exact_output("context_output", *outputs)


def _stacked(layers: list[list[Dense]]) -> tuple[Floats, Floats]:
    weights, bias = ([[layer.arrays()[part] for layer in row] for row in layers] for part in (0, 1))
    return np.array(weights), np.array(bias)
