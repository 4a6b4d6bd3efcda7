"""Putting arrays back into an HDF5 or a NetCDF file, without the HDF5 library.

The plan gives every offset, so nothing in the skeleton is followed. A filtered chunk may change
its size, and then its entry in the file's index and that index's checksum are changed to match.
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
from pcacompress.formats.blocks import block_bytes
from pcacompress.formats.hdf5.filters import MOST_FILTERS, filter_chunk
from pcacompress.formats.hdf5.storage import Chunk, Chunked, EntryLayout, Plain
from pcacompress.formats.hdf5.structure import SUPERBLOCK_BYTES, Superblock
from pcacompress.formats.restore import Decoder
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.samples.layout import Pixels
from pcacompress.system.scratch import release_pages
from pcacompress.system.threads import map_threads, thread_count

_BYTES_AT_ONCE = 1 << 26


def restore_hdf5(skeleton: Skeleton, decoded: Decoder, stream: BinaryIO) -> None:
    """Write the source file to an empty stream."""
    plan = skeleton.plan
    skeleton.write(stream)
    try:
        file = _Output(stream, skeleton.size, plan.get("superblock"))
        filtered = (own for own in plan["arrays"].values() if "entry" in own)
        file.old_places = dict(place for own in filtered for place in _places(own))
        for name, own in plan["arrays"].items():
            array, dtype = _checked_array(decoded(name).values(), own)
            if "chunk" in own:
                _put_chunks(file, array, dtype, _chunked(own, array, skeleton.size))
            else:
                _put_plain(file, array, dtype, Plain(own["offset"], own.get("stride")))
        file.finish(plan.get("checksums", []))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise damaged("its arrays do not fit the outline of its source file") from error


class _Output:
    """The file, and the room in it that filtered chunks have left."""

    def __init__(self, stream: BinaryIO, size: int, superblock: int | None) -> None:
        self.stream, self.first_size, self.size = stream, size, size
        self.old_places = dict[int, int]()  # of filtered chunks to come: the size by the offset
        self.spare: list[tuple[int, int]] = []  # the size and the offset of each, in that order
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
        """Where a filtered chunk is to go. While all have their old sizes they stay where they
        were, so the file is the very same. After that, all their room is shared out again."""
        if self.old_places.get(old_offset) == size:
            del self.old_places[old_offset]
            return old_offset
        if self.old_places:
            self.spare, self.old_places = sorted(_merged(self.old_places)), {}
        found = bisect_left(self.spare, (size, 0))
        if found == len(self.spare):
            self.size += size
            return self.size - size
        room, offset = self.spare.pop(found)
        insort(self.spare, (room - size, offset + size))
        return offset

    def finish(self, checksummed: Sequence[Sequence[int]]) -> None:
        """Record the new end of the file, and renew the checksums of these ranges."""
        block = self.superblock
        if block and self.size > self.first_size:
            width = block.address_bytes
            base = int.from_bytes(self.read(block.end_at - 2 * width, width), "little")
            self.write_number(block.end_at, self.size + base - block.start, width)
            checksummed = [*checksummed, block.checksummed] if block.checksummed else checksummed
        if sum(abs(size) for _, size in checksummed) > self.size:
            raise ValueError("checksummed ranges overlap")
        for offset, size in checksummed:
            checksum = imagecodecs.h5checksum_lookup3(self.read(offset, size))
            self.write_number(offset + size, checksum, 4)
        self.stream.seek(0, io.SEEK_END)


def _merged(places: Mapping[int, int]) -> list[tuple[int, int]]:
    """The size and the offset of each run of places that touch."""
    runs = list[tuple[int, int]]()
    for offset, size in sorted(places.items()):
        if runs and sum(runs[-1]) == offset:
            size, offset = runs[-1][0] + size, runs.pop()[1]
        runs.append((size, offset))
    return runs


def _checked_array(values: Pixels, plan: Mapping[str, Any]) -> tuple[Pixels, np.dtype[Any]]:
    """The array in its shape, and the type that the file stores."""
    order: Literal["<", ">"] = ">" if plan.get("big_endian") else "<"
    if math.prod(_whole(plan["shape"], 1)) != values.size or len(plan["shape"]) < 2:
        raise ValueError("another shape")
    return values.reshape(plan["shape"]), values.dtype.newbyteorder(order)


def _whole(numbers: Sequence[Any], least: int = -(2**62)) -> list[int]:
    if not all(type(number) is int and least <= number < 2**62 for number in numbers):
        raise ValueError("not whole numbers")
    return list(numbers)


def _put_plain(file: _Output, array: Pixels, dtype: np.dtype[Any], storage: Plain) -> None:
    parts = [array] if storage.stride is None else array
    for part, (offset, size) in zip(parts, storage.ranges(array.shape, dtype), strict=True):
        order: Literal["<", ">"] = ">" if dtype.str[0] == ">" else "<"
        file.seek(offset, size).writelines(block_bytes(part, order))


def _places(plan: Mapping[str, Any]) -> list[Gap]:
    """The offset and the size that each chunk had in the source."""
    sizes = _whole(plan["sizes"], 0)
    ends = accumulate(map(sum, zip(_whole(plan["skips"], 0), sizes, strict=True)))
    return [(end - size, size) for end, size in zip(ends, sizes, strict=True)]


def _chunked(plan: Mapping[str, Any], array: Pixels, file_size: int) -> Chunked:
    """Undo `Chunked.plan`."""
    places, numbers = _places(plan), accumulate(_whole(plan["numbers"]))
    entries = accumulate(_whole(plan.get("entries", [0] * len(places))))
    columns = zip(places, numbers, entries, strict=True)
    storage = Chunked(
        tuple(_whole(plan["chunk"], 1)),
        [Chunk(*place, number, entry) for place, number, entry in columns],
        bytes.fromhex(plan["fill"]),
        [(number, _whole(settings, 0)) for number, settings in plan.get("filters", [])],
        EntryLayout(*_whole(plan["entry"])) if "entry" in plan else None,
    )
    if (
        sum(storage.chunks[-1][:2]) > file_size
        or len(storage.pipeline) > MOST_FILTERS
        or len(storage.fill) != array.itemsize
        or storage.is_mostly_padding(array.shape, array.dtype)
    ):
        raise ValueError("impossible chunks")
    return storage


def _stored_chunks(
    array: Pixels, dtype: np.dtype[Any], storage: Chunked
) -> Iterator[tuple[bytes, int]]:
    """What `filter_chunk` gives for each, with only a few in memory at a time."""
    windows, tasks = storage.windows(array.shape), storage.tasks(dtype)

    def make(index: int) -> tuple[bytes, int]:
        samples = array[windows[index]].astype(dtype, order="C")
        if samples.shape != storage.shape:
            inside, samples = samples, np.full(storage.shape, np.frombuffer(storage.fill, dtype))
            samples[tuple(map(slice, inside.shape))] = inside
        return filter_chunk(samples.tobytes(), storage.pipeline)

    def make_some(task: range) -> list[tuple[bytes, int]]:
        made = list(map(make, task))
        release_pages()
        return made

    task_bytes = len(tasks[0]) * math.prod(storage.shape) * dtype.itemsize
    step = min(max(_BYTES_AT_ONCE // task_bytes, 1), 8 * thread_count())
    for start in range(0, len(tasks), step):
        for made in map_threads(make_some, tasks[start : start + step]):
            yield from made


def _put_chunks(file: _Output, array: Pixels, dtype: np.dtype[Any], storage: Chunked) -> None:
    made = _stored_chunks(array, dtype, storage)
    for chunk, (data, skipped) in zip(storage.chunks, made, strict=True):
        if storage.entry:
            offset = file.place(chunk.offset, len(data))
            chunk = chunk._replace(offset=offset, size=len(data), skipped=skipped)
            _write_entry(file, chunk, storage.entry)
        elif len(data) != chunk.size:
            raise ValueError("a chunk has another size")
        file.write(chunk.offset, data)


def _write_entry(file: _Output, chunk: Chunk, layout: EntryLayout) -> None:
    if not (block := file.superblock):
        raise ValueError("only HDF5 has an index of chunks")
    size_at = chunk.entry + layout.size_at
    file.write_number(chunk.entry, chunk.offset - block.start, block.address_bytes)
    file.write_number(size_at, chunk.size, layout.size_bytes)
    file.write_number(size_at + layout.size_bytes, chunk.skipped, 4)
