"""Moving a large array to or from a file a block at a time, so that it is never held twice."""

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
_MAPPED_BYTES = 1 << 25  # of a file that one step of a copy may reach across


def blocks(shape: tuple[int, ...]) -> Iterator[tuple[int | slice, ...]]:
    """Keys that cut an array into consecutive runs, in C order, of at most BLOCK_SAMPLES."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= BLOCK_SAMPLES)
    runs = strips(shape[axis], math.prod(shape[axis + 1 :]), BLOCK_SAMPLES)
    for outer in np.ndindex(shape[:axis]):
        for run in runs:
            yield *outer, run
            scratch.release_pages()


def block_bytes(array: Pixels, byteorder: Literal["<", ">"]) -> Iterator[bytes]:
    """The array's samples in C order, whatever its strides."""
    stored = array.dtype.newbyteorder(byteorder)
    return (np.ascontiguousarray(array[key], stored).tobytes() for key in blocks(array.shape))


def copy_into(target: Pixels, source: Pixels) -> None:
    """`target[...] = source`, in steps that each touch little of an array that lies in a file."""
    reaches = [
        (size - 1) * max(abs(one), abs(other))
        for size, one, other in zip(source.shape, source.strides, target.strides, strict=True)
    ]
    if max(reaches) <= _MAPPED_BYTES:
        target[...] = source
        scratch.release_pages()
        return
    axis = reaches.index(max(reaches))
    for part in strips(source.shape[axis], reaches[axis] // source.shape[axis], _MAPPED_BYTES // 2):
        key = (*[slice(None)] * axis, part)
        copy_into(target[key], source[key])


def loaded(part: Pixels) -> Pixels:
    """A copy in memory, in native byte order, of part of an array that may lie in a file."""
    copy = np.empty_like(part, part.dtype.newbyteorder("="), subok=False)
    copy_into(copy, part)
    return copy


def empty_array(shape: tuple[int, ...], axes: str | None, dtype: np.dtype[Any]) -> Pixels:
    """An unfilled array in native byte order, laid out so that a stack's planes are a view.

    A large one may lie in a scratch file; see `system.scratch`.
    """
    dtype = dtype.newbyteorder("=")
    runs_of_bands = (axes or "").replace("Y", " ").replace("X", " ").split()
    if not axes or len(runs_of_bands) < 2:
        return scratch.large_array(shape, dtype)
    cube = Cube(shape, axes)
    height, width, bands = cube.planes_shape
    return cube.array(scratch.large_array((bands, height, width), dtype).transpose(1, 2, 0))


def mapped_array(
    stream: BinaryIO, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Pixels | None:
    """A read-only view of samples that lie in C order in a file, in the file's byte order.

    None if they are few enough to be read, or if the stream is not a plain file.
    """
    size = math.prod(shape) * dtype.itemsize
    if size <= scratch.LARGE_BYTES or not isinstance(stream, io.BufferedReader):
        return None
    data = scratch.mapped_bytes(stream.fileno())[offset : offset + size]
    if len(data) < size:
        raise EOFError("its values run past its end")
    return data.view(dtype).reshape(shape)


def file_bytes(stream: BinaryIO) -> Pixels:
    """The file's bytes, which are read only where they are used."""
    if isinstance(stream, io.BytesIO):
        return np.frombuffer(stream.getvalue(), np.uint8)
    return scratch.mapped_bytes(stream.fileno())
