"""A source file with the bytes of its arrays cut out, so that they can be put back later."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal

from pcacompress.entropy.fields import Cursor, varint
from pcacompress.errors import damaged
from pcacompress.formats.array_io import block_bytes
from pcacompress.picture.packing import check_file_size
from pcacompress.samples.layout import Pixels

Gap = tuple[int, int]
"""A range that was cut out: its offset in the whole file, and its length."""


@dataclass(frozen=True)
class Skeleton:
    """`data` is the file without its `gaps`, which are in order and do not touch."""

    data: bytes = field(repr=False)
    gaps: tuple[Gap, ...] = ()
    instructions: Mapping[str, Any] = field(default_factory=dict)
    """The restore instructions: what the format's restorer needs to know, in types that JSON can
    hold. They come back from an archive, so the restorer must check them first."""

    @classmethod
    def cut(
        cls, stream: BinaryIO, ranges: Iterable[Gap], instructions: Mapping[str, Any]
    ) -> "Skeleton":
        """Read a file without the (offset, length) ranges, which may touch and be in any order."""
        gaps: list[Gap] = []
        for start, length in sorted((int(start), int(length)) for start, length in ranges):
            if gaps and start <= sum(gaps[-1]):  # it touches the last gap, so the two are joined
                last_start, last_length = gaps[-1]
                gaps[-1] = last_start, max(last_length, start + length - last_start)
            elif length:
                gaps.append((start, length))
        parts = []
        position = 0
        for start, length in gaps:
            stream.seek(position)
            parts.append(stream.read(start - position))
            position = start + length
        stream.seek(position)
        return cls(b"".join([*parts, stream.read()]), tuple(gaps), instructions)

    @property
    def size(self) -> int:
        """The size of the whole file, in bytes."""
        return len(self.data) + sum(length for _, length in self.gaps)

    def pieces(self) -> Iterator[tuple[int, bytes]]:
        """The runs of bytes before, between and after the gaps, each with its offset."""
        position = data_offset = 0
        for start, length in (*self.gaps, (self.size, 0)):
            yield position, self.data[data_offset : data_offset + start - position]
            data_offset = data_offset + start - position
            position = start + length

    def write(self, stream: BinaryIO) -> None:
        """Write the whole file to an empty stream, with zeros in the gaps."""
        for offset, piece in self.pieces():
            stream.seek(offset)
            stream.write(piece)
        if stream.seek(0, io.SEEK_END) < self.size:
            stream.seek(self.size - 1)
            stream.write(b"\0")

    def put(self, stream: BinaryIO, offset: int, array: Pixels, order: Literal["<", ">"]) -> None:
        """Write an array's samples in C order into the gap that `offset` lies in."""
        if not any(start <= offset <= start + size - array.nbytes for start, size in self.gaps):
            raise damaged("an array does not fit its place in the source file")
        stream.seek(offset)
        stream.writelines(block_bytes(array, order))

    def to_bytes(self) -> bytes:
        """The skeleton as an archive holds it; see docs/skeleton-format.md."""
        instructions = json.dumps(self.instructions, separators=(",", ":")).encode()
        numbers = [len(self.gaps)]
        position = 0
        for start, length in self.gaps:
            numbers += [start - position, length]
            position = start + length
        return b"".join([*map(varint, numbers), varint(len(instructions)), instructions, self.data])

    @classmethod
    def from_bytes(cls, data: bytes, max_pixels: int | None) -> "Skeleton":
        cursor = Cursor(data, "its source file")
        gaps = list[Gap]()
        position = 0
        for _ in range(cursor.varint()):
            gaps.append((position + cursor.varint(), cursor.varint()))
            position = sum(gaps[-1])
        try:
            instructions = json.loads(cursor.take(cursor.varint()))
        except (ValueError, RecursionError):
            instructions = None
        skeleton = cls(cursor.rest(), tuple(gaps), instructions)
        if not isinstance(instructions, dict) or position > skeleton.size:
            raise damaged("the recorded layout of its source file is invalid")
        check_file_size(skeleton.size, max_pixels)
        return skeleton
