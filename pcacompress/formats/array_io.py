"""Reading and writing large arrays a block at a time, so that none is held twice."""

import io
import math
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal

import numpy as np

from pcacompress.samples.cube import Cube
from pcacompress.samples.layout import Pixels
from pcacompress.system import scratch
from pcacompress.system.threads import strips

BLOCK_SAMPLES = 1 << 20
# One step of a copy may touch a range of this many bytes in a mapped file.
_MAPPED_BYTES = 1 << 25
_MOST_BYTES = 1 << 23  # in one read
_LEAST_SEEK = 1 << 14  # bytes; reading through a shorter gap is quicker than seeking


def blocks(shape: tuple[int, ...]) -> Iterator[tuple[int | slice, ...]]:
    """Indices that cut an array, in C order, into blocks of at most BLOCK_SAMPLES."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= BLOCK_SAMPLES)
    runs = strips(shape[axis], math.prod(shape[axis + 1 :]), BLOCK_SAMPLES)
    for outer in np.ndindex(shape[:axis]):
        for run in runs:
            yield *outer, run
            scratch.release_pages()


def block_bytes(array: Pixels, byteorder: Literal["<", ">"]) -> Iterator[bytes]:
    """The bytes of the array's samples in C order, a block at a time, whatever its strides."""
    stored = array.dtype.newbyteorder(byteorder)
    return (np.ascontiguousarray(array[key], stored).tobytes() for key in blocks(array.shape))


def copy_into(target: Pixels, source: Pixels) -> None:
    """Do `target[...] = source` in steps, so that little of a mapped file is in memory at once."""
    spans = [
        (size - 1) * max(abs(source_stride), abs(target_stride))
        for size, source_stride, target_stride in zip(
            source.shape, source.strides, target.strides, strict=True
        )
    ]
    if max(spans) <= _MAPPED_BYTES:
        target[...] = source
        scratch.release_pages()
        return
    axis = spans.index(max(spans))
    for part in strips(source.shape[axis], spans[axis] // source.shape[axis], _MAPPED_BYTES // 2):
        key = (*[slice(None)] * axis, part)
        copy_into(target[key], source[key])


def loaded(part: Pixels) -> Pixels:
    """Copy part of an array, which may be mapped from a file, into memory in native byte order."""
    copy = np.empty_like(part, part.dtype.newbyteorder("="), subok=False)
    copy_into(copy, part)
    return copy


def empty_array(shape: tuple[int, ...], axes: str | None, dtype: np.dtype[Any]) -> Pixels:
    """An unfilled array in native byte order, laid out so that `Cube.planes` needs no copy.

    A large array may lie in a scratch file; see system/scratch.py.
    """
    dtype = dtype.newbyteorder("=")
    # NumPy's usual layout will do, unless Y or X lies between two axes of bands.
    runs_of_bands = (axes or "").replace("Y", " ").replace("X", " ").split()
    if not axes or len(runs_of_bands) < 2:
        return scratch.large_array(shape, dtype)
    cube = Cube(shape, axes)
    height, width, bands = cube.planes_shape
    return cube.array(scratch.large_array((bands, height, width), dtype).transpose(1, 2, 0))


def mapped_array(
    stream: BinaryIO, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Pixels | None:
    """Map samples that lie in C order in a file, read-only and in the file's byte order.

    Returns None if the array is small enough to read, or if the stream is not a plain file.
    """
    size = math.prod(shape) * dtype.itemsize
    if size <= scratch.LARGE_BYTES or not isinstance(stream, io.BufferedReader):
        return None
    data = scratch.mapped_bytes(stream.fileno())[offset : offset + size]
    if len(data) < size:
        raise EOFError("its values run past its end")
    return data.view(dtype).reshape(shape)


def file_bytes(stream: BinaryIO) -> Pixels:
    """The whole file as an array of uint8. A file on disk is mapped, not read."""
    if isinstance(stream, io.BytesIO):
        return np.frombuffer(stream.getvalue(), np.uint8)
    return scratch.mapped_bytes(stream.fileno())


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
    stride = math.prod(shape[1:]) * dtype.itemsize
    if len(kept) == len(shape):
        read_samples(stream, offset, dtype, part)
    elif isinstance(key[0], int):
        return read_part(stream, offset + key[0] * stride, dtype, shape[1:], key[1:])
    elif stride > _MOST_BYTES or (stride > _LEAST_SEEK and isinstance(key[1], int)):
        # Much would be read in vain, so seek to each index of the first axis separately.
        for number in range(shape[0]):
            part[number] = read_part(stream, offset + number * stride, dtype, shape[1:], key[1:])
    else:
        stream.seek(offset)
        for indices in strips(shape[0], stride, _MOST_BYTES):
            block = np.frombuffer(stream.read(len(part[indices]) * stride), dtype)
            part[indices] = block.reshape(-1, *shape[1:])[key]
    return part
