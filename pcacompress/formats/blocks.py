"""Moving a large array to or from a file a block at a time, so that it is never held twice."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.stack import Stack
from pcacompress.system.threads import strips

BLOCK_SAMPLES = 1 << 20


def blocks(shape: tuple[int, ...]) -> Iterator[tuple[int | slice, ...]]:
    """Keys that cut an array into consecutive runs, in C order, of at most BLOCK_SAMPLES."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= BLOCK_SAMPLES)
    runs = strips(shape[axis], math.prod(shape[axis + 1 :]), BLOCK_SAMPLES)
    return ((*outer, run) for outer in np.ndindex(shape[:axis]) for run in runs)


def block_bytes(array: Pixels, byteorder: Literal["<", ">"]) -> Iterator[bytes]:
    """The array's samples in C order, whatever its strides."""
    stored = array.dtype.newbyteorder(byteorder)
    return (np.ascontiguousarray(array[key], stored).tobytes() for key in blocks(array.shape))


def empty_array(shape: tuple[int, ...], axes: str | None, dtype: np.dtype[Any]) -> Pixels:
    """An unfilled array in native byte order, laid out so that a stack's planes are a view."""
    dtype = dtype.newbyteorder("=")
    if not axes:
        return np.empty(shape, dtype)
    stack = Stack(shape, axes)
    return stack.array(Layout(*stack.planes_shape, dtype, stack=stack).empty())
