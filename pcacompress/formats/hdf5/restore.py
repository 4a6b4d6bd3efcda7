"""Restore an HDF5 or a NetCDF file from its skeleton, without the HDF5 library.

The restore instructions give every offset, so no pointer in the skeleton is followed. A filtered
chunk may come out at a new size. Then its entry in the file's index is updated, and so is the
checksum of that index.
"""

import io
import math
from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, BinaryIO, Literal

import imagecodecs
import numpy as np

from pcacompress.errors import damaged
from pcacompress.formats.array_io import block_bytes
from pcacompress.formats.hdf5.filters import MOST_FILTERS, filter_chunk
from pcacompress.formats.hdf5.storage import Chunk, Chunked, EntryLayout, Plain
from pcacompress.formats.hdf5.structure import SUPERBLOCK_BYTES, Superblock
from pcacompress.formats.restore import Decoder
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.samples.layout import Pixels
from pcacompress.system.scratch import release_pages
from pcacompress.system.threads import map_threads, thread_count

_BYTES_AT_ONCE = 1 << 26  # how many bytes of chunks are filtered in one batch


def restore_hdf5(skeleton: Skeleton, decoded: Decoder, stream: BinaryIO) -> None:
    """Write the source file to an empty stream."""
    instructions = skeleton.instructions
    skeleton.write(stream)
    try:
        file = _Output(stream, skeleton.size, instructions.get("superblock"))
        filtered = (layout for layout in instructions["arrays"].values() if "entry" in layout)
        file.old_ranges = dict(run for layout in filtered for run in _chunk_ranges(layout))
        for name, layout in instructions["arrays"].items():
            array, dtype = _checked_array(decoded(name).values(), layout)
            if "chunk" in layout:
                _put_chunks(file, array, dtype, _checked_storage(layout, array, skeleton.size))
            else:
                _put_plain(file, array, dtype, Plain(layout["offset"], layout.get("stride")))
        file.finish(instructions.get("checksums", []))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise damaged("its arrays do not fit the skeleton of its source file") from error


class _Output:
    """The file being restored, and the free space in it where filtered chunks used to be."""

    def __init__(self, stream: BinaryIO, size: int, superblock: int | None) -> None:
        self.stream, self.original_size, self.size = stream, size, size
        self.old_ranges = dict[int, int]()
        """The old size of each filtered chunk that is still to be written, by its old offset."""
        self.free_runs: list[tuple[int, int]] = []
        """The (size, offset) of each run of free space, sorted."""
        self.superblock = None
        if superblock is not None:
            self.superblock = Superblock.parse(self.read(superblock, SUPERBLOCK_BYTES), superblock)

    def seek(self, offset: int, size: int) -> BinaryIO:
        if not 0 <= offset <= offset + size <= self.size:
            raise ValueError("outside the file")
        self.stream.seek(offset)
        return self.stream

    def read(self, offset: int, size: int) -> bytes:
        return self.seek(offset, size).read(size)

    def write(self, offset: int, data: bytes) -> None:
        self.seek(offset, len(data)).write(data)

    def write_number(self, offset: int, value: int, size: int) -> None:
        if not 0 < size <= 8:
            raise ValueError("no field has this size")
        self.write(offset, value.to_bytes(size, "little"))

    def place(self, old_offset: int, size: int) -> int:
        """Choose the offset for a filtered chunk of `size` bytes.

        As long as the chunks keep their old sizes, they keep their offsets, so the file is
        identical. Once one differs, the space of all the remaining chunks is pooled. Each then
        takes the smallest run that it fits in, or goes at the end.
        """
        if self.old_ranges.get(old_offset) == size:
            del self.old_ranges[old_offset]
            return old_offset
        if self.old_ranges:
            self.free_runs = sorted(_joined_runs(self.old_ranges))
            self.old_ranges = {}
        index = bisect_left(self.free_runs, (size, 0))
        if index == len(self.free_runs):
            self.size += size
            return self.size - size
        room, offset = self.free_runs.pop(index)
        insort(self.free_runs, (room - size, offset + size))
        return offset

    def finish(self, checksummed: Sequence[Sequence[int]]) -> None:
        """Record the new end of the file, and recompute the checksum after each of these ranges."""
        superblock = self.superblock
        if superblock and self.size > self.original_size:
            width = superblock.address_bytes
            base = int.from_bytes(self.read(superblock.end_at - 2 * width, width), "little")
            self.write_number(superblock.end_at, self.size + base - superblock.start, width)
            if superblock.checksummed:
                checksummed = [*checksummed, superblock.checksummed]
        if sum(abs(size) for _, size in checksummed) > self.size:
            raise ValueError("checksummed ranges overlap")
        for offset, size in checksummed:
            checksum = imagecodecs.h5checksum_lookup3(self.read(offset, size))
            self.write_number(offset + size, checksum, 4)
        self.stream.seek(0, io.SEEK_END)


def _joined_runs(ranges: Mapping[int, int]) -> list[tuple[int, int]]:
    """Join the ranges that touch. Takes sizes by offset, and returns (size, offset) pairs."""
    runs = list[tuple[int, int]]()
    for offset, size in sorted(ranges.items()):
        if runs and sum(runs[-1]) == offset:  # the last run ends where this one starts
            last_size, offset = runs.pop()
            size += last_size
        runs.append((size, offset))
    return runs


def _checked_array(values: Pixels, instructions: Mapping[str, Any]) -> tuple[Pixels, np.dtype[Any]]:
    """The array in the shape that the file has, and its type in the file's byte order."""
    order: Literal["<", ">"] = ">" if instructions.get("big_endian") else "<"
    shape = _checked_integers(instructions["shape"], 1)
    if math.prod(shape) != values.size or len(shape) < 2:
        raise ValueError("another shape")
    return values.reshape(shape), values.dtype.newbyteorder(order)


def _checked_integers(numbers: Sequence[Any], least: int = -(2**62)) -> list[int]:
    if not all(type(number) is int and least <= number < 2**62 for number in numbers):
        raise ValueError("not whole numbers")
    return list(numbers)


def _put_plain(file: _Output, array: Pixels, dtype: np.dtype[Any], storage: Plain) -> None:
    parts = [array] if storage.stride is None else array
    for part, (offset, size) in zip(parts, storage.ranges(array.shape, dtype), strict=True):
        order: Literal["<", ">"] = ">" if dtype.str[0] == ">" else "<"
        file.seek(offset, size).writelines(block_bytes(part, order))


def _chunk_ranges(instructions: Mapping[str, Any]) -> list[Gap]:
    """The (offset, size) that each chunk had in the source."""
    sizes = _checked_integers(instructions["sizes"], 0)
    skips = _checked_integers(instructions["skips"], 0)
    ends = accumulate(skip + size for skip, size in zip(skips, sizes, strict=True))
    return [(end - size, size) for end, size in zip(ends, sizes, strict=True)]


def _checked_storage(instructions: Mapping[str, Any], array: Pixels, file_size: int) -> Chunked:
    """Undo `Chunked.instructions`, and refuse chunks that cannot be right."""
    ranges = _chunk_ranges(instructions)
    numbers = accumulate(_checked_integers(instructions["numbers"]))
    entries = accumulate(_checked_integers(instructions.get("entries", [0] * len(ranges))))
    columns = zip(ranges, numbers, entries, strict=True)
    storage = Chunked(
        tuple(_checked_integers(instructions["chunk"], 1)),
        [Chunk(*run, number, entry) for run, number, entry in columns],
        bytes.fromhex(instructions["fill"]),
        [
            (number, _checked_integers(settings, 0))
            for number, settings in instructions.get("filters", [])
        ],
        EntryLayout(*_checked_integers(instructions["entry"])) if "entry" in instructions else None,
    )
    last = storage.chunks[-1]
    if (
        last.offset + last.size > file_size
        or len(storage.pipeline) > MOST_FILTERS
        or len(storage.fill) != array.itemsize
        or storage.is_mostly_padding(array.shape, array.dtype)
    ):
        raise ValueError("impossible chunks")
    return storage


def _stored_chunks(
    array: Pixels, dtype: np.dtype[Any], storage: Chunked
) -> Iterator[tuple[bytes, int]]:
    """Yield each chunk's filtered bytes and filter mask, with only a few in memory at a time."""
    windows = storage.windows(array.shape)
    tasks = storage.tasks(dtype)

    def filtered(index: int) -> tuple[bytes, int]:
        samples = array[windows[index]].astype(dtype, order="C")
        if samples.shape != storage.shape:
            inside = samples
            samples = np.full(storage.shape, np.frombuffer(storage.fill, dtype))
            samples[tuple(map(slice, inside.shape))] = inside
        return filter_chunk(samples.tobytes(), storage.pipeline)

    def filter_task(task: range) -> list[tuple[bytes, int]]:
        batch = list(map(filtered, task))
        release_pages()
        return batch

    task_bytes = len(tasks[0]) * math.prod(storage.shape) * dtype.itemsize
    step = min(max(_BYTES_AT_ONCE // task_bytes, 1), 8 * thread_count())
    for start in range(0, len(tasks), step):
        for batch in map_threads(filter_task, tasks[start : start + step]):
            yield from batch


def _put_chunks(file: _Output, array: Pixels, dtype: np.dtype[Any], storage: Chunked) -> None:
    filtered_chunks = _stored_chunks(array, dtype, storage)
    for chunk, (data, skipped) in zip(storage.chunks, filtered_chunks, strict=True):
        if storage.entry:
            offset = file.place(chunk.offset, len(data))
            chunk = chunk._replace(offset=offset, size=len(data), skipped=skipped)
            _write_entry(file, chunk, storage.entry)
        elif len(data) != chunk.size:
            raise ValueError("a chunk has another size")
        file.write(chunk.offset, data)


def _write_entry(file: _Output, chunk: Chunk, layout: EntryLayout) -> None:
    if not (superblock := file.superblock):
        raise ValueError("only HDF5 has an index of chunks")
    size_at = chunk.entry + layout.size_at
    file.write_number(chunk.entry, chunk.offset - superblock.start, superblock.address_bytes)
    file.write_number(size_at, chunk.size, layout.size_bytes)
    file.write_number(size_at + layout.size_bytes, chunk.skipped, 4)
