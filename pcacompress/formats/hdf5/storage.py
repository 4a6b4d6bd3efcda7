"""Describe where a variable's samples lie in an HDF5 or a NetCDF file, and read them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pcacompress.archive.chunks import divided_up
from pcacompress.formats.array_io import copy_into
from pcacompress.formats.hdf5.file_bytes import FileBytes
from pcacompress.formats.hdf5.filters import Pipeline, unfilter_chunk
from pcacompress.formats.skeleton import Gap
from pcacompress.samples.layout import Pixels
from pcacompress.system.scratch import release_pages
from pcacompress.system.threads import map_threads

Key = tuple[int | slice, ...]
"""An index into an array: for each axis, an integer or a slice without a step."""
Shape = tuple[int, ...]

# With their padding, the chunks may take this many times the array's size, plus this many bytes.
_PADDING_FACTOR, _PADDING_BYTES = 8, 1 << 28
_TASK_BYTES = 1 << 20  # how many bytes of chunks one thread takes at a time


@dataclass(frozen=True)
class Plain:
    """Samples in C order, not in chunks. In NetCDF 3, other variables' records may lie between."""

    offset: int
    stride: int | None = None
    """The bytes from one record (an index of the first axis) to the next; None if they touch."""

    def ranges(self, shape: Shape, dtype: np.dtype[Any]) -> list[Gap]:
        record = math.prod(shape[1:]) * dtype.itemsize
        if self.stride is None:
            return [(self.offset, shape[0] * record)]
        return [(self.offset + index * self.stride, record) for index in range(shape[0])]

    def read(
        self, file: FileBytes, shape: Shape, dtype: np.dtype[Any], key: Key, out: Pixels
    ) -> None:
        """Copy the part of the array that `key` selects into `out`."""
        strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
        if isinstance(file, memoryview):
            if self.stride:
                strides[0] = self.stride
            stored = np.ndarray(shape, dtype, buffer=file, offset=self.offset, strides=strides)
        else:  # a skeleton is not one buffer, so the ranges are copied out of it
            ranges = self.ranges(shape or (1,), dtype)
            data = b"".join(file[start : start + size] for start, size in ranges)
            stored = np.ndarray(shape, dtype, data)
        copy_into(np.atleast_1d(out), np.atleast_1d(stored[key]))

    def instructions(self) -> dict[str, Any]:
        """This storage, as it appears in a skeleton's restore instructions."""
        return {"offset": self.offset} | ({"stride": self.stride} if self.stride else {})


class Chunk(NamedTuple):
    """Where one chunk lies in the file, and in the array."""

    offset: int
    size: int
    number: int
    """Its place in the grid of chunks that covers the array, in C order."""
    entry: int = 0
    """The offset at which the file's index records the chunk's address."""
    skipped: int = 0
    """HDF5's filter mask: one bit for each filter that the chunk did not go through."""


class EntryLayout(NamedTuple):
    """Where an entry of an index records a filtered chunk's size, relative to its address.

    The four bytes of the filter mask follow the size.
    """

    size_at: int
    size_bytes: int


@dataclass(frozen=True)
class Chunked:
    """Samples in chunks of one shape. A chunk that was never written is not listed."""

    shape: Shape
    chunks: Sequence[Chunk]
    """Sorted by offset."""
    fill: bytes
    """The sample that fills unwritten chunks, and the parts of chunks beyond the array's edge."""
    pipeline: Pipeline = ()
    entry: EntryLayout | None = None

    def grid(self, shape: Shape) -> Shape:
        """The number of chunks along each axis of an array of this shape."""
        return tuple(divided_up(size, side) for size, side in zip(shape, self.shape, strict=True))

    def windows(self, shape: Shape) -> list[tuple[slice, ...]]:
        """The part of the array that each chunk holds."""
        numbers = np.array([chunk.number for chunk in self.chunks], np.int64)
        starts = np.transpose(np.unravel_index(numbers, self.grid(shape))) * self.shape
        stops = np.minimum(starts + self.shape, shape)
        return [
            tuple(map(slice, *ends)) for ends in zip(starts.tolist(), stops.tolist(), strict=True)
        ]

    def is_mostly_padding(self, shape: Shape, dtype: np.dtype[Any]) -> bool:
        """Whether the chunks are far larger than the array, and so too costly to handle."""
        padded = len(self.chunks) * math.prod(self.shape) * dtype.itemsize
        return padded > _PADDING_FACTOR * math.prod(shape) * dtype.itemsize + _PADDING_BYTES

    def tasks(self, dtype: np.dtype[Any]) -> list[range]:
        """The indices of `chunks`, in runs that are long enough to be worth a thread."""
        step = max(_TASK_BYTES // (math.prod(self.shape) * dtype.itemsize), 1)
        indices = range(len(self.chunks))
        return [indices[start : start + step] for start in indices[::step]]

    def ranges(self, shape: Shape, dtype: np.dtype[Any]) -> list[Gap]:
        return [(chunk.offset, chunk.size) for chunk in self.chunks]

    def read(
        self, file: FileBytes, shape: Shape, dtype: np.dtype[Any], key: Key, out: Pixels
    ) -> None:
        """Copy the part of the array that `key` selects into `out`."""
        if len(self.chunks) < math.prod(self.grid(shape)):
            copy_into(out, np.broadcast_to(np.frombuffer(self.fill, dtype), out.shape))
        windows = self.windows(shape)
        size = math.prod(self.shape) * dtype.itemsize

        def read_chunks(indices: range) -> None:
            for index in indices:
                if keys := _overlap(windows[index], key):
                    chunk = self.chunks[index]
                    stored = file[chunk.offset : chunk.offset + chunk.size].tobytes()
                    data = unfilter_chunk(stored, self.pipeline, chunk.skipped, size)
                    in_out, in_chunk = keys
                    out[in_out] = np.frombuffer(data, dtype).reshape(self.shape)[in_chunk]
            release_pages()

        map_threads(read_chunks, self.tasks(dtype))

    def instructions(self) -> dict[str, Any]:
        """This storage, as it appears in a skeleton's restore instructions.

        Rising numbers are stored as differences, which compress far better.
        """
        offsets, sizes, numbers, entries, _ = np.array(self.chunks, np.int64).T
        instructions = {
            "chunk": list(self.shape),
            "fill": self.fill.hex(),
            "numbers": np.diff(numbers, prepend=0).tolist(),
            "skips": (offsets - [0, *(offsets + sizes)[:-1]]).tolist(),
            "sizes": sizes.tolist(),
        }
        if not self.entry:
            return instructions
        entries = np.diff(entries, prepend=0).tolist()
        return instructions | {"filters": self.pipeline, "entry": self.entry, "entries": entries}


def _overlap(window: tuple[slice, ...], key: Key) -> tuple[Key, Key] | None:
    """Where a chunk's window overlaps `key`, as indexes into the result and into the chunk."""
    in_result, in_chunk = list[int | slice](), list[int | slice]()
    for span, wanted in zip(window, key, strict=True):
        if isinstance(wanted, slice):
            first = wanted.start or 0
            start, stop = max(span.start, first), min(span.stop, wanted.stop or span.stop)
            if start >= stop:
                return None
            in_result.append(slice(start - first, stop - first))
            in_chunk.append(slice(start - span.start, stop - span.start))
        elif span.start <= wanted < span.stop:
            in_chunk.append(wanted - span.start)
        else:
            return None
    return tuple(in_result), tuple(in_chunk)
