"""Small neural networks whose float32 arithmetic is exact, so every machine gets the same answer.

Inputs are whole numbers from 0 to 255, and weights are multiples of 1 / WEIGHT_UNIT. Training
bounds the weights so that no partial sum needs more than float32's 24 bits. The order in which BLAS
adds them up then makes no difference.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.shapes import Floats

WEIGHT_UNIT = 256
HIDDEN_TOP = 1023
"""The largest value of a hidden neuron."""
OUTPUT_UNIT = 64
"""An output of OUTPUT_UNIT stands for 1.0."""


@dataclass(frozen=True)
class Layer:
    """Weights (inputs, outputs) and a bias (outputs,)."""

    weights: Floats
    bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        outputs = inputs @ self.weights
        outputs += self.bias
        return outputs


def activate(sums: Floats) -> Floats:
    """Clip to between 0 and HIDDEN_TOP and round down, in place."""
    return np.floor(np.clip(sums, 0, HIDDEN_TOP, out=sums), out=sums)


@dataclass(frozen=True)
class Network:
    """An exact network with one hidden layer."""

    hidden: Layer
    output: Layer

    def __call__(self, inputs: Floats) -> Floats:
        """Map (n, inputs) whole numbers to (n, outputs) whole numbers."""
        outputs = self.output(activate(self.hidden(inputs)))
        return np.floor(outputs, out=outputs)


def logarithm(counts: Floats, out: Floats | None = None) -> Floats:
    """About 16 log2(1 + counts), at most 255. It is read from a float32's bits, so it is exact."""
    values = np.add(counts, np.float32(1), out=out)
    bits = values.view(np.int32)
    bits >>= 19  # Keep the exponent, whose bias is 127, and four bits of the mantissa.
    bits.clip(0, 127 * 16 + 255, out=bits)
    return np.subtract(bits, 127 * 16, out=values, casting="unsafe")
