"""Place re-encoded segments in a TIFF that is being restored, and correct the file's offsets.

A compressed segment seldom has its old length. `MovingLayout` shifts the rest of the file to fit,
and `FixedLayout` is for files in which nothing may move.
"""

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
from pcacompress.formats.tiff.slots import Page, Slot, worst_length
from pcacompress.formats.tiff.structure import SEGMENT_TAGS, Structure

# A cloud-optimised GeoTIFF may wrap each tile in a leader and a trailer. Its ghost header says so.
_HAS_LEADERS = b"BLOCK_LEADER=SIZE_AS_UINT4"
_LEADER_BYTES = 4  # the trailer is as long
_RUNS_TO_TRY = 16  # how many free runs `FixedLayout` tries for each segment


def widen_tables(structure: Structure, pages: Iterable[Page]) -> None:
    """Change 16-bit tables of offsets and lengths to 32 bits, since new values may not fit."""
    sizes = {
        page.directory.offset: page.coding.size((*page.coding.segment, page.coding.shape[4]))
        for page in pages
        if page.directory and page.coding.is_compressed
    }
    for directory in structure.directories if sizes else ():
        may_outgrow = worst_length(sizes.get(directory.offset, 0)) >= 1 << 16
        narrow = {*SEGMENT_TAGS, *(SEGMENT_TAGS.values() if may_outgrow else ())}
        for index, entry in enumerate(directory.entries):
            if entry.code in narrow and entry.kind == DATATYPE.SHORT:
                numbers = structure.numbers(entry)
                directory.entries[index] = structure.with_numbers(entry, numbers, DATATYPE.LONG)


class _Layout:
    """Writes the restored file. Call `put` for each slot in the file's order, and then `finish`.

    If every segment has its old length, then every byte of the skeleton stays as it was.
    """

    def __init__(self, structure: Structure, stream: BinaryIO) -> None:
        self.structure, self.stream = structure, stream
        self.placed: dict[int, Gap] = {}
        """Each compressed segment's new offset and length, by its old offset."""

    def moved(self, offset: int) -> int:
        """The new offset of the skeleton's byte at this old offset."""
        return offset

    def _place(self, slot: Slot, offset: int, data: bytes) -> None:
        if slot.page.coding.is_compressed:
            if not self.structure.is_big and offset + len(data) >= 1 << 32:
                raise ImageError(
                    "it would be larger than 4 GB, the limit for a TIFF that is not BigTIFF"
                )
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
        """Write the segments' new offsets and lengths into every directory."""
        structure = self.structure
        changes = []
        for directory in structure.directories:
            for tables in directory.segment_tags():
                with suppress(ValueError):  # a damaged table, in a page that was not cut out
                    offsets, lengths = map(structure.numbers, tables)
                    new = [self._new_range(*old) for old in zip(offsets, lengths, strict=True)]
                    changes += [(directory, tables[n], [run[n] for run in new]) for n in (0, 1)]
        # Write only after every table has been read, since pages may share a table.
        for directory, entry, numbers in changes:
            changed = structure.with_numbers(entry, numbers)
            directory.entries[directory.entries.index(entry)] = changed

    def _new_range(self, offset: int, length: int) -> Gap:
        return self.placed.get(offset, (self.moved(offset), length)) if length else (offset, 0)


class MovingLayout(_Layout):
    """Keeps the file's order, and shifts whatever follows a segment when its length changes."""

    def __init__(self, structure: Structure, stream: BinaryIO) -> None:
        super().__init__(structure, stream)
        self._has_leaders = any(
            _HAS_LEADERS in structure.read(*run) for run in ghost_header(structure)
        )
        self._gap_ends = {start + length for start, length in structure.gaps}
        # Bytes from the old offset _ends[n] onwards have moved by _shifts[n].
        self._ends = [0]
        self._shifts = [0]

    def moved(self, offset: int) -> int:
        return offset + self._shifts[bisect.bisect_right(self._ends, offset) - 1]

    def put(self, slot: Slot, data: bytes) -> None:
        offset, end = slot.offset + self._shifts[-1], slot.offset + slot.length
        shift = offset + len(data) - end
        if self._has_leaders and self._update_leader(slot, data):
            padding = 0
        else:  # directories and values start on even offsets
            padding = shift % 2 if end in self._gap_ends else 0
        self._place(slot, offset, data)
        if shift + padding != self._shifts[-1]:
            self._ends.append(end)
            self._shifts.append(shift + padding)

    def _update_leader(self, slot: Slot, data: bytes) -> bool:
        """Update a tile's leader (its length) and trailer (its last bytes).

        False if it has none.
        """
        leader_at = slot.offset - _LEADER_BYTES
        with suppress(ValueError):
            if self.structure.read(leader_at, _LEADER_BYTES) == struct.pack("<I", slot.length):
                trailer = data[-_LEADER_BYTES:].ljust(_LEADER_BYTES, b"\0")
                self.structure.write(slot.offset + slot.length, trailer)
                self.structure.write(leader_at, struct.pack("<I", len(data)))
                return True
        return False


class FixedLayout(_Layout):
    """Moves nothing but compressed segments, for a file with offsets that we cannot correct.

    The new segments fill the space that the old ones had. Those that do not fit go at the end.
    """

    def __init__(self, structure: Structure, slots: Sequence[Slot], stream: BinaryIO) -> None:
        super().__init__(structure, stream)
        self._free_runs: deque[list[int]] = deque()  # the start and the end of each free run
        for slot in slots:
            if slot.page.coding.is_compressed:
                start = slot.offset
                if self._free_runs and self._free_runs[-1][1] == start:  # join the two runs
                    start = self._free_runs.pop()[0]
                self._free_runs.append([start, slot.offset + slot.length])
        is_last = self._free_runs and self._free_runs[-1][1] == structure.size
        self._end = self._free_runs.pop()[0] if is_last else structure.size

    def put(self, slot: Slot, data: bytes) -> None:
        offset = self._allocate(len(data)) if slot.page.coding.is_compressed else slot.offset
        self._place(slot, offset, data)

    def _allocate(self, length: int) -> int:
        """An offset for so many bytes: in one of the next few free runs, or else at the end."""
        for _ in range(min(len(self._free_runs), _RUNS_TO_TRY)):
            start, end = self._free_runs[0]
            if end - start >= length:
                self._free_runs[0] = [start + length, end]
                return start
            self._free_runs.rotate(-1)
        self._end += length
        return self._end - length
