"""Train the context model, which predicts each unit's flags and the sizes of its levels."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from pcacompress.patch.bitstream import contexts
from pcacompress.patch.bitstream.coefficients import Subband
from pcacompress.patch.encoder.projection import Projection
from pcacompress.patch.encoder.quantiser import Quantiser, quantise
from pcacompress.patch.shapes import SUBBAND_EDGES, SUBBANDS, Bytes, Floats, Indices, Mask
from pcacompress.training.corpus import share_of
from pcacompress.training.fixed_point import HIDDEN_UNIT, Arrays, exact_layer, exact_output
from pcacompress.training.frequencies import CountingChannel
from pcacompress.training.networks.descent import Dense, descend, rectify

HIDDEN = 24
INPUT_UNIT = 32
"""Training divides the input bytes by this."""
BATCH = 512
PASSES = 10
"""No example is used more often than this, on average."""
RARE_SUBBANDS = 11
"""Only large patches reach the subbands from this one on, so more of their examples are kept."""
MOST_POSITIONS = 16
"""From a wider subband, this many evenly spaced scan positions are kept as examples."""
STRONGEST_PULL = 12
"""A cap on one magnitude's gradient, without which one outlier would outweigh a whole batch."""


@dataclass(frozen=True)
class Examples:
    """Examples for one subband of one plane, one row for each unit.

    The hints and magnitudes are 0 for a unit that does not have the subband.
    """

    inputs: Bytes
    kept: Mask
    hints: NDArray[np.float16]
    """(rows, HINTS, positions)"""
    magnitudes: Floats


def examples(projection: Projection, random: np.random.Generator) -> list[dict[int, Examples]]:
    """For each plane, some examples of each subband that the strip's units reach."""
    quantiser, planes, share = Quantiser(projection, projection.header), [], share_of(projection)
    found = quantiser.coefficients
    for _ in projection.unquantised:
        levels, rows = quantise(quantiser.unquantised(), found), {}
        for subband in found.predict(levels):
            rows[subband.index] = _some(
                subband, np.abs(found.in_subband(levels, subband)), share, random
            )
        planes.append(rows)
        found.exchange(CountingChannel(), levels)
    return planes


def _some(
    subband: Subband, magnitudes: Floats, share: float, random: np.random.Generator
) -> Examples:
    """Take a random share of a subband's units as examples."""
    share = share if subband.index < RARE_SUBBANDS else share**0.5
    rows = np.flatnonzero(random.random(len(subband.asked)) < share)
    kept, sources = subband.kept[rows], (np.cumsum(subband.kept) - 1)[rows]
    width = magnitudes.shape[1]
    stride = max(width // MOST_POSITIONS, 1)
    positions = slice(random.integers(stride), None, stride)
    hints = np.zeros((len(rows), contexts.HINTS, width // stride), np.float16)
    hints[kept] = subband.hints[:, sources[kept], positions].swapaxes(0, 1)
    chosen = np.zeros((len(rows), width // stride), np.float32)
    chosen[kept] = magnitudes[sources[kept], positions]
    return Examples(subband.inputs[rows], kept, hints, chosen)


def _joined(parts: list[Examples]) -> Examples:
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Examples(*(np.concatenate(column) for column in columns))


class Network(nn.Module):
    """One subband's `contexts.predict` and `contexts.scales`, without fixed point or rounding."""

    def __init__(self, random: np.random.Generator) -> None:
        super().__init__()
        self.hidden = Dense(contexts.INPUTS, HIDDEN, random, 0.5)
        self.output = Dense(HIDDEN, contexts.OUTPUTS, random, 0.05)

    def loss(self, found: Examples, rows: Indices, width: int) -> Tensor:
        """The cost in nats of the flags and the magnitudes, if half of each magnitude is
        geometric."""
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
    """Train a network for each subband.

    Each starts from the last, so rare ones need few examples.
    """
    networks = [Network(random)]
    for subband in range(SUBBANDS):
        networks.append(deepcopy(networks[-1]))
        if parts := [part[subband] for part in found if subband in part]:
            _fit_subband(
                networks[-1],
                _joined(parts),
                SUBBAND_EDGES[subband + 1] - SUBBAND_EDGES[subband],
                steps,
                random,
            )
    return networks[1:]


def _fit_subband(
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
    """The model's arrays, from a network for each plane and subband."""
    weights, bias = _stacked([[network.hidden for network in plane] for plane in planes])
    # The codec feeds in the bytes themselves, where training scaled and centred them.
    bias = (bias - 0.5 * weights.sum(2)) * HIDDEN_UNIT
    hidden = exact_layer("context_hidden", weights * (HIDDEN_UNIT / INPUT_UNIT), bias, 255)
    outputs = _stacked([[network.output for network in plane] for plane in planes])
    return hidden | exact_output("context_output", *outputs)


def _stacked(layers: list[list[Dense]]) -> tuple[Floats, Floats]:
    weights, bias = ([[layer.arrays()[part] for layer in row] for row in layers] for part in (0, 1))
    return np.array(weights), np.array(bias)
