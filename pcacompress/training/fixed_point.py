"""Convert trained floats to the integer arrays that a model stores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.models.network import HIDDEN_TOP, OUTPUT_UNIT, WEIGHT_UNIT
from pcacompress.patch.shapes import Floats

Arrays = dict[str, NDArray[Any]]

HIDDEN_UNIT = 64
"""A hidden value of HIDDEN_UNIT in an exact network stands for 1.0."""


def fixed(
    values: NDArray[Any], unit: float, dtype: type[np.integer[Any]] = np.int16
) -> NDArray[Any]:
    """Multiply by `unit` and round to integers, clipping at the limits of `dtype`."""
    limits = np.iinfo(dtype)
    return np.asarray(np.rint(values * unit).clip(limits.min, limits.max), dtype, order="C")


def exact_layer(name: str, matrix: Floats, bias: Floats, largest_input: int) -> Arrays:
    """Convert a layer to the integer arrays of an exact layer.

    Any output whose sums could pass 2^24 is scaled down. A half is added to the bias, so that when
    the codec rounds down, it gets the nearest whole number.
    """
    reach = WEIGHT_UNIT * (largest_input * np.abs(matrix).sum(-2) + np.abs(bias) + 1)
    shrink = np.minimum(0.99 * 2**24 / reach, 1)
    return {
        f"{name}_weights": fixed(matrix * shrink[..., None, :], WEIGHT_UNIT, np.int32),
        f"{name}_bias": fixed(bias * shrink + 0.5, WEIGHT_UNIT, np.int32),
    }


def exact_output(name: str, matrix: Floats, bias: Floats) -> Arrays:
    """Convert an output layer that was trained without HIDDEN_UNIT and OUTPUT_UNIT to an exact
    one."""
    return exact_layer(name, matrix * (OUTPUT_UNIT / HIDDEN_UNIT), bias * OUTPUT_UNIT, HIDDEN_TOP)
