"""Training the search's estimate of a patch's cost on what patches really came to."""

import numpy as np

from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.partition import unit_steps
from pcacompress.patch.bitstream.streams import FLAGS, Symbols
from pcacompress.patch.encoder import costs, quantiser
from pcacompress.patch.encoder.plan import Plan
from pcacompress.patch.encoder.trellis import RATE_UNIT
from pcacompress.patch.models.model import FINE_UNIT, Model
from pcacompress.patch.models.network import OUTPUT_UNIT
from pcacompress.patch.shapes import CHAIN, SIZES, Bytes, Floats, Mask
from pcacompress.training.networks import descent as learning
from pcacompress.training.networks.descent import Arrays, Weights

HIDDEN = 24
BATCH = 512
OUTPUT_GAIN = 8
Examples = dict[int, tuple[Floats, Floats]]


class _Meter:
    """A channel that notes what each magnitude and its sign cost."""

    def __init__(self, model: Model) -> None:
        rates = model.floats("rates", RATE_UNIT)
        self._rates = rates.reshape(-1, rates.shape[2])
        self.bits: list[Floats] = []

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols:
        if contexts[0] >= FLAGS:
            top = self._rates.shape[1] - 1
            beyond = 2 * np.log2(np.maximum(symbols / top, 1))
            self.bits.append(
                self._rates[contexts - FLAGS, np.minimum(symbols, top)] + beyond + (symbols > 0)
            )
        return symbols

    def exchange_bits(self, bits: Mask) -> Mask:
        return bits


def examples(plan: Plan, model: Model) -> Examples:
    """For each size, the band sums and the true costs of the first plane's patches."""
    tree, meter = plan.tree, _Meter(model)
    slots = (
        plan.slots[0].reshape(-1, CHAIN) / unit_steps(tree, plan.offsets)[tree.owners, None]
    ).ravel()
    found = Coefficients(tree, plan.offsets, plan.frame.fineness, 1, model)
    quantiser.quantise(slots, 0, found)
    errors = np.square(slots - found.levels[0]).reshape(-1, CHAIN).sum(1)
    bits = np.bincount(tree.owners, errors).astype(np.float32) / quantiser.BIT_PRICE
    for band in found.traverse(0, meter):
        odds = band.odds / OUTPUT_UNIT
        bits[band.asked] += (np.logaddexp(0, odds) - odds * band.kept) / np.log(2)
        if meter.bits:
            bits[band.asked[band.kept]] += (
                np.sum(meter.bits, 0).reshape(len(band.scales), -1).sum(1)
            )
            meter.bits.clear()
    return {
        level.size: (
            costs.band_sums(tree.patches(slots, level), level.size),
            bits[tree.leaf_units[level.size]],
        )
        for level in tree.levels[-len(SIZES) :]
    }


def untrained(size: int) -> Arrays:
    """A rule of thumb: kept coefficients cost more the further down the basis they lie."""
    bands = costs.band_members(size).shape[1]
    linear = np.r_[np.ones(bands), 0.5 + 0.15 * np.arange(bands)]
    random = np.random.default_rng(0)
    weights = learning.dense("hidden", 2 * bands, HIDDEN, random, 0) | learning.dense(
        "output", HIDDEN, 1, random, 0
    )
    return _export(weights, linear, size)


def fit(sums: Floats, bits: Floats, size: int, steps: int, random: np.random.Generator) -> Arrays:
    """A straight line through the examples, then a network for what that misses."""
    if len(bits) < 20 * sums.shape[1]:
        return untrained(size)
    weight = 1 / (bits + 10)  # A cost's scatter grows with the cost.
    root = np.sqrt(weight)
    linear = np.linalg.lstsq(sums * root[:, None], bits * root, rcond=1e-4)[0]
    missed, inputs = bits - sums @ linear, np.float32(0.5) * (costs.softened(sums) - 1)
    weights = learning.dense("hidden", sums.shape[1], HIDDEN, random, 1)
    weights |= learning.dense("output", HIDDEN, 1, random, 0.1)

    def gradients() -> Weights:
        rows = random.integers(len(bits), size=BATCH)
        hidden = np.maximum(learning.forward(weights, "hidden", inputs[rows]), 0)
        errors = OUTPUT_GAIN * learning.forward(weights, "output", hidden) - missed[rows, None]
        errors *= weight[rows, None]
        inner = learning.backward(weights, "output", errors) * (hidden > 0)
        return learning.layer_gradients("output", hidden, errors) | learning.layer_gradients(
            "hidden", inputs[rows], inner
        )

    learning.descend(weights, gradients, steps, 0.01)
    return _export(weights, linear, size)


def _export(weights: Weights, linear: Floats, size: int) -> Arrays:
    matrix = weights["hidden_weights"]
    arrays = {
        f"linear_{size}": linear,
        f"hidden_{size}_weights": matrix / 2,
        f"hidden_{size}_bias": weights["hidden_bias"] - matrix.sum(0) / 2,
        f"output_{size}_weights": OUTPUT_GAIN * weights["output_weights"],
        f"output_{size}_bias": OUTPUT_GAIN * weights["output_bias"],
    }
    return {
        f"estimate_{key}": learning.fixed(value, FINE_UNIT, np.int32)
        for key, value in arrays.items()
    }
