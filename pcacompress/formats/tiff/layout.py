"""Laying new segments among a TIFF's directories, and correcting the offsets that lead to them."""

import bisect
import struct
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import BinaryIO

from tifffile import DATATYPE

from pcacompress.errors import ImageError
from pcacompress.formats.skeleton import Gap
from pcacompress.formats.tiff.codes import ghost_header
from pcacompress.formats.tiff.plan import Page, Slot, worst_length
from pcacompress.formats.tiff.structure import SEGMENT_TAGS, Structure

_FRAMED = b"BLOCK_LEADER=SIZE_AS_UINT4"
_FRAME = 4  # bytes before and after each tile of a cloud-optimised GeoTIFF


def widen_tables(structure: Structure, pages: Iterable[Page]) -> None:
    """Writers use 16 bits for offsets and lengths where they can; new ones may need more."""
    sizes = {
        page.directory.offset: page.coding.size((*page.coding.segment, page.coding.shape[4]))
        for page in pages
        if page.directory and page.coding.compression != 1
    }
    for directory in structure.directories if sizes else ():
        may_outgrow = worst_length(sizes.get(directory.offset, 0)) >= 1 << 16
        narrow = {*SEGMENT_TAGS, *(SEGMENT_TAGS.values() if may_outgrow else ())}
        for index, entry in enumerate(directory.entries):
            if entry.code in narrow and entry.kind == DATATYPE.SHORT:
                numbers = structure.numbers(entry)
                directory.entries[index] = structure.with_numbers(entry, numbers, DATATYPE.LONG)


class _Layout:
    """Call `put` for each slot in the file's order, and then `finish`.

    A segment of its old length in a file where nothing has moved leaves every byte as it was.
    """

    def __init__(self, structure: Structure, stream: BinaryIO) -> None:
        self.structure, self.stream = structure, stream
        self.placed: dict[int, Gap] = {}
        """Each compressed segment's new offset and length, by its old offset."""

    def moved(self, offset: int) -> int:
        """Where a byte of the skeleton goes."""
        return offset

    def _place(self, slot: Slot, offset: int, data: bytes) -> None:
        if slot.page.coding.compression != 1:
            if not self.structure.is_big and offset + len(data) >= 1 << 32:
                raise ImageError("it would be over the 4 GB that its kind of TIFF can hold")
            self.placed[slot.offset] = offset, len(data)
        self.stream.seek(offset)
        self.stream.write(data)

    def finish(self) -> None:
        if self.placed:
            self._correct_tables()
            self.structure.move(self.moved)
        for offset, piece in self.structure.skeleton().pieces():
            self.stream.seek(self.moved(offset))
            self.stream.write(piece)

    def _correct_tables(self) -> None:
        structure, changes = self.structure, []
        for directory in structure.directories:
            for tables in directory.segment_tags():
                with suppress(ValueError):  # damaged, in a page that is only carried
                    offsets, lengths = map(structure.numbers, tables)
                    new = [self._placed(*old) for old in zip(offsets, lengths, strict=True)]
                    changes += [(directory, tables[n], [run[n] for run in new]) for n in (0, 1)]
        for directory, entry, numbers in changes:  # only now, since pages may share a table
            changed = structure.with_numbers(entry, numbers)
            directory.entries[directory.entries.index(entry)] = changed

    def _placed(self, offset: int, length: int) -> Gap:
        return self.placed.get(offset, (self.moved(offset), length)) if length else (offset, 0)


class MovingLayout(_Layout):
    """Everything keeps its order, and what follows a segment moves up to it."""

    def __init__(self, structure: Structure, stream: BinaryIO) -> None:
        super().__init__(structure, stream)
        self._is_framed = any(_FRAMED in structure.read(*run) for run in ghost_header(structure))
        self._gap_ends = {start + length for start, length in structure.gaps}
        self._ends, self._shifts = [0], [0]

    def moved(self, offset: int) -> int:
        return offset + self._shifts[bisect.bisect_right(self._ends, offset) - 1]

    def put(self, slot: Slot, data: bytes) -> None:
        offset, end = slot.offset + self._shifts[-1], slot.offset + slot.length
        shift = offset + len(data) - end
        if self._is_framed and self._reframe(slot, data):
            padding = 0
        else:  # directories and values start on even offsets
            padding = shift % 2 if end in self._gap_ends else 0
        self._place(slot, offset, data)
        if shift + padding != self._shifts[-1]:
            self._ends.append(end)
            self._shifts.append(shift + padding)

    def _reframe(self, slot: Slot, data: bytes) -> bool:
        """A cloud-optimised tile has its length before it, and its last bytes again after it."""
        with suppress(ValueError):
            if self.structure.read(slot.offset - _FRAME, _FRAME) == struct.pack("<I", slot.length):
                self.structure.write(slot.offset + slot.length, data[-_FRAME:].ljust(_FRAME, b"\0"))
                self.structure.write(slot.offset - _FRAME, struct.pack("<I", len(data)))
                return True
        return False


class FixedLayout(_Layout):
    """For a file with offsets that we cannot correct. Nothing else moves: compressed segments fill
    the room that such segments had, and those that do not fit go at the end."""

    def __init__(self, structure: Structure, slots: Sequence[Slot], stream: BinaryIO) -> None:
        super().__init__(structure, stream)
        self._room: deque[list[int]] = deque()  # the start and the end of each free run
        for slot in slots:
            if slot.page.coding.compression != 1:
                start = (
                    self._room.pop()[0]
                    if self._room and self._room[-1][1] == slot.offset
                    else slot.offset
                )
                self._room.append([start, slot.offset + slot.length])
        is_last = self._room and self._room[-1][1] == structure.size
        self._end = self._room.pop()[0] if is_last else structure.size

    def put(self, slot: Slot, data: bytes) -> None:
        is_bare = slot.page.coding.compression == 1
        self._place(slot, slot.offset if is_bare else self._take(len(data)), data)

    def _take(self, length: int) -> int:
        """The first of the next few free runs that is long enough, or else the end."""
        for _ in range(min(len(self._room), 16)):
            run = self._room[0]
            if run[1] - run[0] >= length:
                run[0] += length
                return run[0] - length
            self._room.rotate(-1)
        self._end += length
        return self._end - length
