"""Reading uncompressed samples from a file, a block at a time."""

import math
from typing import Any, BinaryIO

import numpy as np

from pcacompress.formats.blocks import blocks
from pcacompress.samples.layout import Pixels
from pcacompress.system.threads import strips

_MOST_BYTES = 1 << 23  # in one read
_LEAST_SEEK = 1 << 14  # bytes; reading through a shorter gap is quicker than seeking


def read_samples(stream: BinaryIO, offset: int, dtype: np.dtype[Any], target: Pixels) -> None:
    """Fill `target`, whatever its strides, with the samples that lie at `offset` in C order."""
    stream.seek(offset)
    for key in blocks(target.shape):
        block = target[key]
        block[...] = np.frombuffer(stream.read(block.nbytes), dtype).reshape(block.shape)


def read_part(
    stream: BinaryIO,
    offset: int,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    key: tuple[int | slice, ...],
) -> Pixels:
    """Read `array[key]` of the C-order array at `offset`, in native byte order.

    For each axis, `key` has either one index or a slice of the whole axis.
    """
    kept = [size for size, index in zip(shape, key, strict=True) if isinstance(index, slice)]
    part = np.empty(kept, dtype.newbyteorder("="))
    step = math.prod(shape[1:]) * dtype.itemsize
    if len(kept) == len(shape):
        read_samples(stream, offset, dtype, part)
    elif isinstance(key[0], int):
        return read_part(stream, offset + key[0] * step, dtype, shape[1:], key[1:])
    elif step > _MOST_BYTES or (step > _LEAST_SEEK and isinstance(key[1], int)):
        for row in range(shape[0]):
            part[row] = read_part(stream, offset + row * step, dtype, shape[1:], key[1:])
    else:
        stream.seek(offset)
        for rows in strips(shape[0], step, _MOST_BYTES):
            block = np.frombuffer(stream.read(len(part[rows]) * step), dtype)
            part[rows] = block.reshape(-1, *shape[1:])[key]
    return part
