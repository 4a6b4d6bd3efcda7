"""Where an array's samples lie in a file, and reading them from there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pcacompress.formats.blocks import copy_into
from pcacompress.formats.hdf5.file_bytes import FileBytes
from pcacompress.formats.hdf5.filters import Pipeline, unfilter_chunk
from pcacompress.formats.skeleton import Gap
from pcacompress.samples.layout import Pixels
from pcacompress.system.scratch import release_pages
from pcacompress.system.threads import map_threads

Key = tuple[int | slice, ...]
"""For each axis, one index or a range without a step."""
Shape = tuple[int, ...]

_SPARE_BYTES, _SPARE_FACTOR = 1 << 28, 8
_TASK_BYTES = 1 << 20


@dataclass(frozen=True)
class Plain:
    """Samples in C order. In NetCDF 3, the records of other variables may lie between."""

    offset: int
    stride: int | None = None
    """From one index of the first axis to the next, in bytes, if there is anything between."""

    def ranges(self, shape: Shape, dtype: np.dtype[Any]) -> list[Gap]:
        record = math.prod(shape[1:]) * dtype.itemsize
        if self.stride is None:
            return [(self.offset, shape[0] * record)]
        return [(self.offset + index * self.stride, record) for index in range(shape[0])]

    def read(
        self, file: FileBytes, shape: Shape, dtype: np.dtype[Any], key: Key, out: Pixels
    ) -> None:
        strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
        if isinstance(file, memoryview):
            strides[:1] = [self.stride] if self.stride else strides[:1]
            stored = np.ndarray(shape, dtype, file, self.offset, strides)
        else:  # a view across a skeleton's gaps would have to hold them
            ranges = self.ranges(shape or (1,), dtype)
            data = b"".join(file[start : start + size] for start, size in ranges)
            stored = np.ndarray(shape, dtype, data)
        copy_into(np.atleast_1d(out), np.atleast_1d(stored[key]))

    def plan(self) -> dict[str, Any]:
        return {"offset": self.offset} | ({"stride": self.stride} if self.stride else {})


class Chunk(NamedTuple):
    offset: int
    size: int
    number: int
    """Its place in the grid of chunks that covers the array, in C order."""
    entry: int = 0
    """Where the file's index holds its address."""
    skipped: int = 0
    """A bit for each filter that it did not go through."""


class EntryLayout(NamedTuple):
    """Where an index holds a filtered chunk's size, counted from where it holds the address. The
    four bytes of its filter mask follow the size."""

    size_at: int
    size_bytes: int


@dataclass(frozen=True)
class Chunked:
    """Samples in chunks of one shape. A chunk that was never written is not listed."""

    shape: Shape
    chunks: Sequence[Chunk]
    """In the order of their offsets."""
    fill: bytes
    """The sample that stands in unwritten chunks, and in a chunk beyond the array's edge."""
    pipeline: Pipeline = ()
    entry: EntryLayout | None = None

    def grid(self, shape: Shape) -> Shape:
        return tuple(-(-size // side) for size, side in zip(shape, self.shape, strict=True))

    def windows(self, shape: Shape) -> list[tuple[slice, ...]]:
        """The part of the array that each chunk holds."""
        numbers = np.array([chunk.number for chunk in self.chunks], np.int64)
        starts = np.transpose(np.unravel_index(numbers, self.grid(shape))) * self.shape
        stops = np.minimum(starts + self.shape, shape)
        return [
            tuple(map(slice, *ends)) for ends in zip(starts.tolist(), stops.tolist(), strict=True)
        ]

    def is_mostly_padding(self, shape: Shape, dtype: np.dtype[Any]) -> bool:
        """Whether its chunks take far more memory and time than the array that they hold."""
        padded = len(self.chunks) * math.prod(self.shape) * dtype.itemsize
        return padded > _SPARE_FACTOR * math.prod(shape) * dtype.itemsize + _SPARE_BYTES

    def tasks(self, dtype: np.dtype[Any]) -> list[range]:
        """The indices of `chunks`, in runs that are long enough to be worth a thread."""
        step = max(_TASK_BYTES // (math.prod(self.shape) * dtype.itemsize), 1)
        every = range(len(self.chunks))
        return [every[start : start + step] for start in every[::step]]

    def ranges(self, shape: Shape, dtype: np.dtype[Any]) -> list[Gap]:
        return [(chunk.offset, chunk.size) for chunk in self.chunks]

    def read(
        self, file: FileBytes, shape: Shape, dtype: np.dtype[Any], key: Key, out: Pixels
    ) -> None:
        if len(self.chunks) < math.prod(self.grid(shape)):
            copy_into(out, np.broadcast_to(np.frombuffer(self.fill, dtype), out.shape))
        windows, size = self.windows(shape), math.prod(self.shape) * dtype.itemsize

        def read_some(indices: range) -> None:
            for index in indices:
                if keys := _overlap(windows[index], key):
                    chunk = self.chunks[index]
                    stored = file[chunk.offset : chunk.offset + chunk.size].tobytes()
                    data = unfilter_chunk(stored, self.pipeline, chunk.skipped, size)
                    out[keys[0]] = np.frombuffer(data, dtype).reshape(self.shape)[keys[1]]
            release_pages()

        map_threads(read_some, self.tasks(dtype))

    def plan(self) -> dict[str, Any]:
        """Columns of numbers are stored as differences, which compress far better."""
        offsets, sizes, numbers, entries, _ = np.array(self.chunks, np.int64).T
        plan = {
            "chunk": list(self.shape),
            "fill": self.fill.hex(),
            "numbers": np.diff(numbers, prepend=0).tolist(),
            "skips": (offsets - [0, *(offsets + sizes)[:-1]]).tolist(),
            "sizes": sizes.tolist(),
        }
        if not self.entry:
            return plan
        entries = np.diff(entries, prepend=0).tolist()
        return plan | {"filters": self.pipeline, "entry": self.entry, "entries": entries}


def _overlap(window: tuple[slice, ...], key: Key) -> tuple[Key, Key] | None:
    """What a chunk's window has in common with `key`: in what that cuts out, and in the chunk."""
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
