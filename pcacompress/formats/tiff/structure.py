"""Read and edit a TIFF's directories and tags, byte for byte as they lie in the file.

tifffile can say what tags mean, but it cannot remove one, or open a file that lacks its pixels.
"""

import bisect
import itertools
import struct
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from PIL.ExifTags import IFD, Base
from tifffile import DATATYPE

from pcacompress.formats.skeleton import Gap, Skeleton

LARGEST_CLASSIC = 2**32 - 2**27
"""The bytes of pixels that fit in a TIFF that is not BigTIFF, leaving room for everything else."""
SEGMENT_TAGS = {324: 325, 273: 279, 513: 514}
"""From the tag for offsets to the tag for lengths: of tiles, strips, and an old-style JPEG."""
_DIRECTORY_TAGS = {Base.SubIFDs, IFD.Exif, IFD.GPSInfo, IFD.Interop}
# By TIFF's number for a data type: the bytes in one value, and the `struct` code of an integer.
_TYPE_BYTES = dict(enumerate([0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8]))
_INTEGERS = {1: "B", 3: "H", 4: "I", 9: "I", 13: "I", 16: "Q", 17: "Q", 18: "Q"}


class Entry(NamedTuple):
    """One tag of a directory."""

    code: int
    kind: int
    """TIFF's number for the data type."""
    length: int
    """The number of values."""
    field: int
    """The value itself if it fits here, and otherwise its offset."""

    @property
    def size(self) -> int:
        """The bytes that its values take."""
        return self.length * _TYPE_BYTES.get(self.kind, 0)

    @property
    def leads_to_directories(self) -> bool:
        return self.code in _DIRECTORY_TAGS or self.kind in (DATATYPE.IFD, DATATYPE.IFD8)


@dataclass
class Directory:
    """An image file directory (IFD): the tags of a page, or EXIF or GPS tags. Tags may repeat."""

    offset: int
    entries: list[Entry]
    link: int
    """The offset of the next directory in its chain, or 0."""
    group: int
    """The tag that leads to it, or 0 in the main chain."""

    @property
    def is_page(self) -> bool:
        return self.group in (0, Base.SubIFDs)

    def find(self, code: int) -> Entry | None:
        return next((entry for entry in self.entries if entry.code == code), None)

    def segment_tags(self) -> list[tuple[Entry, Entry]]:
        """The pairs of entries that hold its segments' offsets and lengths."""
        pairs = [(self.find(code), self.find(partner)) for code, partner in SEGMENT_TAGS.items()]
        return [(offsets, lengths) for offsets, lengths in pairs if offsets and lengths]


class Structure:
    """An editable copy of a TIFF's skeleton, with its directories parsed.

    Offsets are those of the whole file. Reading or writing in a gap, or past the end, raises
    ValueError.
    """

    def __init__(self, skeleton: Skeleton) -> None:
        self.data = bytearray(skeleton.data)
        self.gaps = skeleton.gaps
        self._ends = [start + length for start, length in self.gaps]
        self._cut_bytes = [0, *itertools.accumulate(length for _, length in self.gaps)]
        head = self.read(0, 4)
        self.order: Literal["<", ">"] = "<" if head[:2] == b"II" else ">"
        self.is_big = b"+" in head  # BigTIFF's version number is 43, the code of "+"
        self._word = "Q" if self.is_big else "I"
        self._word_size = struct.calcsize("=" + self._word)
        self._count_format = struct.Struct(self.order + ("Q" if self.is_big else "H"))
        self._entry_format = struct.Struct(f"{self.order}HH2{self._word}")
        self._offset_format = struct.Struct(self.order + self._word)
        self.directories = self.walk()

    @property
    def size(self) -> int:
        return len(self.data) + self._cut_bytes[-1]

    def _span(self, offset: int, size: int) -> slice:
        """Where a range of the whole file lies in `data`."""
        passed = bisect.bisect_right(self._ends, offset)  # the number of gaps before it
        limit = self.gaps[passed][0] if passed < len(self.gaps) else self.size
        if offset < 0 or offset + size > limit:
            raise ValueError("a tag points outside the file, or among its pixels")
        start = offset - self._cut_bytes[passed]
        return slice(start, start + size)

    def read(self, offset: int, size: int) -> bytes:
        return bytes(self.data[self._span(offset, size)])

    def write(self, offset: int, data: bytes) -> None:
        self.data[self._span(offset, len(data))] = data

    def skeleton(self) -> Skeleton:
        return Skeleton(bytes(self.data), self.gaps)

    def walk(self) -> list[Directory]:
        """Every directory that can be reached and read, with the main chain first."""
        by_offset: dict[int, Directory] = {}
        waiting = deque([(self._first_offset(), 0)])
        budget = len(self.data)
        while waiting:
            offset, group = waiting.popleft()
            if (
                not offset
                or offset in by_offset
                or not (directory := self._directory(offset, group))
            ):
                continue
            by_offset[offset] = directory
            if directory.is_page:
                waiting.appendleft((directory.link, group))
            tables = [entry for entry in directory.entries if entry.leads_to_directories]
            for entry in tables:
                with suppress(ValueError):
                    waiting.extend((child, entry.code) for child in self.numbers(entry))
            tables += [entry for entry in directory.entries if entry.code in SEGMENT_TAGS]
            budget -= len(directory.entries) + sum(entry.length for entry in tables)
            if budget < 0:  # a small file must not cause a huge amount of work
                raise ValueError("its directories overlap")
        return list(by_offset.values())

    def _first_offset(self) -> int:
        return int(self._offset_format.unpack(self.read(self._word_size, self._word_size))[0])

    def _directory(self, offset: int, group: int) -> Directory | None:
        try:
            (count,) = self._count_format.unpack(self.read(offset, self._count_format.size))
            table = self.read(offset + self._count_format.size, count * self._entry_format.size)
        except ValueError:
            return None
        link = 0
        with suppress(ValueError):  # some files end before their last link
            end = offset + self._count_format.size + len(table)
            (link,) = self._offset_format.unpack(self.read(end, self._word_size))
        return Directory(
            offset, list(map(Entry._make, self._entry_format.iter_unpack(table))), link, group
        )

    def is_inline(self, entry: Entry) -> bool:
        return entry.size <= self._word_size

    def value(self, entry: Entry) -> bytes:
        if self.is_inline(entry):
            return self._offset_format.pack(entry.field)[: entry.size]
        return self.read(entry.field, entry.size)

    def numbers(self, entry: Entry) -> tuple[int, ...]:
        if entry.kind not in _INTEGERS:
            raise ValueError(f"tag {entry.code} does not hold whole numbers")
        value = self.value(entry)
        return struct.unpack(f"{self.order}{entry.length}{_INTEGERS[entry.kind]}", value)

    def with_value(self, entry: Entry, value: bytes) -> Entry:
        """Return the entry with a new value. A long value is appended, and the old bytes stay."""
        entry = entry._replace(length=len(value) // _TYPE_BYTES[entry.kind])
        if self.is_inline(entry):
            return entry._replace(
                field=self._offset_format.unpack(value.ljust(self._word_size, b"\0"))[0]
            )
        self.data += bytes(self.size % 2) + value  # a value starts at an even offset
        return entry._replace(field=self.size - len(value))

    def with_numbers(self, entry: Entry, numbers: Sequence[int], kind: int = 0) -> Entry:
        """Return the entry with new numbers.

        They overwrite the old ones, unless `kind` is given.
        """
        value = struct.pack(f"{self.order}{len(numbers)}{_INTEGERS[kind or entry.kind]}", *numbers)
        if kind or self.is_inline(entry):
            return self.with_value(entry._replace(kind=kind or entry.kind), value)
        self.write(entry.field, value)
        return entry

    def save(self, directory: Directory) -> None:
        """Write a directory back. It may have lost entries, but not gained any."""
        table = self._count_format.pack(len(directory.entries))
        table += b"".join(self._entry_format.pack(*entry) for entry in directory.entries)
        self.write(directory.offset, table)
        with suppress(ValueError):  # some files end before their last link
            self.write(directory.offset + len(table), self._offset_format.pack(directory.link))

    def move(self, moved: Callable[[int], int]) -> None:
        """Update the offset of every directory and value. `moved` maps old offsets to new ones."""
        known = {directory.offset for directory in self.directories}
        self.write(self._word_size, self._offset_format.pack(moved(self._first_offset())))
        for directory in self.directories:
            for index, entry in enumerate(directory.entries):
                if entry.leads_to_directories:
                    with suppress(ValueError):
                        entry = self.with_numbers(entry, list(map(moved, self.numbers(entry))))
                if not self.is_inline(entry) and entry.field < self.size:
                    entry = entry._replace(field=moved(entry.field))
                directory.entries[index] = entry
            directory.link = moved(directory.link) if directory.link in known else 0
            self.save(directory)

    def unused(self, also_used: Iterable[Gap]) -> list[Gap]:
        """The byte ranges that no directory, value or segment takes up, nor `also_used`."""
        taken = [(0, 2 * self._word_size), *self.gaps, *also_used]
        for directory in self.walk():
            table = len(directory.entries) * self._entry_format.size
            taken.append((directory.offset, self._count_format.size + table + self._word_size))
            taken += [
                (entry.field, entry.size)
                for entry in directory.entries
                if not self.is_inline(entry)
            ]
            for offsets, lengths in directory.segment_tags():
                taken += zip(self.numbers(offsets), self.numbers(lengths), strict=False)
        runs = []
        position = 0
        in_file = [(start, length) for start, length in taken if start < self.size]
        for start, length in sorted([*in_file, (self.size, 0)]):
            if start > position:
                runs.append((position, start - position))
            position = max(position, start + length)
        return runs
