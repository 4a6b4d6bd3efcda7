"""Gradient descent for the model's small networks, with gradients written out by hand."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.models.network import HIDDEN_TOP, OUTPUT_UNIT, WEIGHT_UNIT
from pcacompress.patch.shapes import Floats

Weights = dict[str, Floats]
Arrays = dict[str, NDArray[Any]]

DECAY = 0.03
LARGEST_SPREAD = 256
"""A matrix with more rows than this is turned on its columns' side only."""

HIDDEN_UNIT = 64
"""A hidden value of HIDDEN_UNIT in an exact network stands for 1.0."""


class _Moments:
    """Adam's averages for one matrix, kept along the principal axes of its gradients.

    This is SOAP (Vyas et al., 2024). The inputs here are strongly correlated, and it gets
    several times as far as plain Adam in the same number of steps.
    """

    def __init__(self, gradient: Floats) -> None:
        self.mean, self.square = np.zeros_like(gradient), np.zeros_like(gradient)
        self.spreads = [np.zeros((n, n), np.float32) for n in gradient.shape if n <= LARGEST_SPREAD]
        self.steps = 0

    def direction(self, gradient: Floats) -> Floats:
        both = len(self.spreads) == 2
        if self.steps % 4 == 0:
            for spread, side in zip(self.spreads[::-1], (gradient.T, gradient), strict=False):
                spread += 0.06 * (side @ side.T - spread)
        if self.steps % 48 == 0:
            self.axes = [np.linalg.eigh(spread)[1] for spread in self.spreads]
        self.steps += 1
        self.mean += 0.07 * (gradient - self.mean)
        turned = np.stack([gradient, self.mean]) @ self.axes[-1]
        now, mean = self.axes[0].T @ turned if both else turned
        self.square += 0.02 * (now * now - self.square)
        scale = np.sqrt(self.square / (1 - 0.98**self.steps)) + 1e-12
        # Just after the axes turn, the scale along one of them can be far too small.
        step = np.clip(mean / scale, -1, 1) @ self.axes[-1].T
        return np.asarray(self.axes[0] @ step if both else step)


def descend(weights: Weights, gradients: Callable[[], Weights], steps: int, rate: float) -> None:
    """Improve `weights` in place. The rate warms up briefly and then falls to zero."""
    moments = {key: _Moments(np.atleast_2d(value)) for key, value in weights.items()}
    for step in range(steps):
        pace = rate * min((step + 1) / 30, 1, 1.3 * (1 - step / steps))
        for key, gradient in gradients().items():
            direction = moments[key].direction(np.atleast_2d(gradient))
            weights[key] -= pace * (direction.reshape(gradient.shape) + DECAY * weights[key])


def matrix(inputs: int, outputs: int, random: np.random.Generator, gain: float = 1) -> Floats:
    """Fresh weights."""
    return random.standard_normal((inputs, outputs), np.float32) * np.float32(gain / inputs**0.5)


def dense(
    name: str, inputs: int, outputs: int, random: np.random.Generator, gain: float
) -> Weights:
    """A fresh layer."""
    weights = matrix(inputs, outputs, random, gain)
    return {f"{name}_weights": weights, f"{name}_bias": np.zeros(outputs, np.float32)}


def forward(weights: Weights, name: str, inputs: Floats) -> Floats:
    outputs = inputs @ weights[f"{name}_weights"]
    outputs += weights[f"{name}_bias"]
    return outputs


def layer_gradients(name: str, inputs: Floats, errors: Floats) -> Weights:
    return {
        f"{name}_weights": inputs.T @ errors,
        f"{name}_bias": np.ones(len(errors), np.float32) @ errors,
    }


def backward(weights: Weights, name: str, errors: Floats) -> Floats:
    """The errors of a layer's inputs from those of its outputs."""
    return errors @ weights[f"{name}_weights"].T


def rectify(sums: Floats) -> Floats:
    """The activation of the exact networks, before rounding."""
    return np.clip(sums, 0, HIDDEN_TOP / HIDDEN_UNIT, out=sums)


def sigmoid(odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * odds))


def fixed(
    values: NDArray[Any], unit: float, dtype: type[np.integer[Any]] = np.int16
) -> NDArray[Any]:
    """Fixed-point numbers, saturating."""
    limits = np.iinfo(dtype)
    return np.asarray(np.rint(values * unit).clip(limits.min, limits.max), dtype, order="C")


def exact_layer(name: str, matrix: Floats, bias: Floats, largest_input: int) -> Arrays:
    """The integer arrays of an exact layer. An output whose sums could pass 2^24 is shrunk.

    Half is added to the bias so that the floor that follows rounds to nearest.
    """
    reach = WEIGHT_UNIT * (largest_input * np.abs(matrix).sum(-2) + np.abs(bias) + 1)
    shrink = np.minimum(0.99 * 2**24 / reach, 1)
    return {
        f"{name}_weights": fixed(matrix * shrink[..., None, :], WEIGHT_UNIT),
        f"{name}_bias": fixed(bias * shrink + 0.5, WEIGHT_UNIT, np.int32),
    }


def exact_output(name: str, matrix: Floats, bias: Floats) -> Arrays:
    """An exact output layer from one trained on hidden values and outputs in natural units."""
    return exact_layer(name, matrix * (OUTPUT_UNIT / HIDDEN_UNIT), bias * OUTPUT_UNIT, HIDDEN_TOP)
