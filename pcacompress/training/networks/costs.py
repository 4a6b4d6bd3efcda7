"""Train the encoder's estimate of a patch's cost, on the real costs of coded patches."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pcacompress.patch.bitstream.channel import FLAGS, Symbols
from pcacompress.patch.bitstream.header import PayloadHeader
from pcacompress.patch.encoder import costs
from pcacompress.patch.encoder.projection import Projection
from pcacompress.patch.encoder.quantiser import Quantiser, quantise
from pcacompress.patch.encoder.trellis import RATE_UNIT
from pcacompress.patch.models.model import FINE_UNIT, Model
from pcacompress.patch.models.network import OUTPUT_UNIT
from pcacompress.patch.shapes import CHAIN, SIZES, Bytes, Floats, Mask
from pcacompress.training.fixed_point import Arrays, fixed
from pcacompress.training.networks.descent import Dense, descend

HIDDEN = 24
BATCH = 512
OUTPUT_GAIN = 8
"""The network's output is multiplied by this to give bits."""
Examples = dict[int, tuple[Floats, Floats]]
"""For each size: the patches' subband sums, and their real costs."""


class _CostChannel:
    """A channel that records the bits that each magnitude and its sign cost."""

    def __init__(self, model: Model) -> None:
        rates = model.floats("rates", RATE_UNIT)
        self._rates = rates.reshape(-1, rates.shape[2])
        # For each subband and each step along its chains, the bits of every chain.
        self.subbands: list[list[Floats]] = []

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols:
        if contexts[0] < FLAGS:  # A subband begins with its flags.
            self.subbands.append([])
        else:
            top = self._rates.shape[1] - 1
            bits = self._rates[contexts - FLAGS, np.minimum(symbols, top)]
            self.subbands[-1].append(
                bits + 2 * np.log2(np.maximum(symbols / top, 1)) + (symbols > 0)
            )
        return symbols

    def exchange_bits(self, bits: Mask) -> Mask:
        return bits


def examples(projection: Projection, header: PayloadHeader) -> Examples:
    """Quantise a projection at the header's step,
    and measure the costs of the first plane's patches."""
    tree, quantiser, meter = (
        projection.tree,
        Quantiser(projection, header),
        _CostChannel(header.model),
    )
    found, unquantised = quantiser.coefficients, quantiser.unquantised()
    levels = quantise(unquantised.copy(), found)
    errors = np.square(unquantised - levels).reshape(-1, CHAIN).sum(1)
    bits = np.bincount(tree.owners, errors).astype(np.float32) / costs.RD_LAMBDA
    subbands = list(found.predict(levels))
    found.exchange(meter, levels)
    for subband, metered in zip(subbands, meter.subbands, strict=True):
        logits = subband.logits / OUTPUT_UNIT
        bits[subband.asked] += (np.logaddexp(0, logits) - logits * subband.kept) / np.log(2)
        if metered:
            bits[subband.units] += np.sum(metered, 0).reshape(len(subband.units), -1).sum(1)
    return {
        depth.size: (
            costs.subband_sums(tree.patches(unquantised, depth), depth.size),
            bits[tree.leaf_units[depth.size]],
        )
        for depth in tree.depths[-len(SIZES) :]
    }


class Network(nn.Module):
    """The nonlinear part of `costs.estimate`."""

    def __init__(self, inputs: int, random: np.random.Generator, gain: float) -> None:
        super().__init__()
        self.hidden = Dense(inputs, HIDDEN, random, gain)
        self.output = Dense(HIDDEN, 1, random, 0.1 * gain)

    def loss(self, softened: Floats, wanted: Floats, weight: Floats) -> Tensor:
        """The weighted squared error, in bits."""
        hidden = self.hidden((torch.from_numpy(softened) - 1) / 2).relu()
        errors: Tensor = OUTPUT_GAIN * self.output(hidden)[:, 0] - torch.from_numpy(wanted)
        return errors.square() @ torch.from_numpy(weight)


def untrained(size: int) -> Arrays:
    """A rule of thumb to start from: a kept coefficient costs more the later its scan position
    is."""
    subbands = costs.subband_members(size).shape[1]
    linear = np.r_[np.ones(subbands), 0.5 + 0.15 * np.arange(subbands)]
    return _export(Network(2 * subbands, np.random.default_rng(0), 0), linear, size)


def fit(sums: Floats, bits: Floats, size: int, steps: int, random: np.random.Generator) -> Arrays:
    """Fit a linear model to the examples, and then a network to what that misses."""
    if len(bits) < 20 * sums.shape[1]:
        return untrained(size)
    weight = np.reciprocal(bits + 10)  # A cost's scatter grows with the cost.
    root = np.sqrt(weight)
    linear = np.linalg.lstsq(sums * root[:, None], bits * root, rcond=1e-4)[0]
    missed, softened = bits - sums @ linear, costs.softened(sums)
    network = Network(sums.shape[1], random, 1)

    def loss() -> Tensor:
        rows = random.integers(len(bits), size=BATCH)
        return network.loss(softened[rows], missed[rows], weight[rows])

    descend(network, loss, steps, 0.013)
    return _export(network, linear, size)


def _export(network: Network, linear: Floats, size: int) -> Arrays:
    hidden, hidden_bias = network.hidden.arrays()
    output, output_bias = network.output.arrays()
    # The encoder feeds in the softened sums themselves, where training scaled and centred them.
    arrays: dict[str, NDArray[Any]] = {
        f"linear_{size}": linear,
        f"hidden_{size}_weights": hidden / 2,
        f"hidden_{size}_bias": hidden_bias - hidden.sum(0) / 2,
        f"output_{size}_weights": OUTPUT_GAIN * output,
        f"output_{size}_bias": OUTPUT_GAIN * output_bias,
    }
    return {f"estimate_{key}": fixed(value, FINE_UNIT, np.int32) for key, value in arrays.items()}
