"""Reading and writing image file directories: the lists of tags in EXIF and MPF.

Values stay bytes, so a tag is written exactly as it was read. Pillow would change their types.
"""

import struct
from collections.abc import Mapping
from typing import NamedTuple

# The types that a field can have, by TIFF's numbers.
BYTE, ASCII, SHORT, LONG, UNDEFINED, SIGNED_RATIONAL, UTF8 = 1, 2, 3, 4, 7, 10, 129
TIFF_HEADERS = b"II*\0", b"MM\0*"
# The size of one value of each type.
_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), 1)) | {UTF8: 1}
_ENTRY_BYTES = 12


class Field(NamedTuple):
    type: int
    number: int
    """How many values it has."""
    value: bytes


Directory = Mapping[int, "Field | Directory"]


class Reader:
    """Reads the directories of one block, whose offsets count from its start."""

    def __init__(self, block: bytes, order: str) -> None:
        self.block, self.order = block, order
        self.unread = bytearray(block)
        """The block with zeros wherever something has been read."""
        self.is_whole = True
        """Every field that was met could be read."""
        self._room = 2 * len(block)  # values may overlap, but must not fill the memory

    @classmethod
    def for_tiff(cls, block: bytes) -> "Reader":
        """A reader for a block that starts with a TIFF header. Raises ValueError for any other."""
        if len(block) < 8 or not block.startswith(TIFF_HEADERS):
            raise ValueError("it has no TIFF header")
        reader = cls(block, "<" if block.startswith(b"II") else ">")
        reader.take(0, 4)  # marks the header as read
        return reader

    def take(self, start: int, size: int) -> bytes:
        """Read some bytes, and mark them as read."""
        if start + size > len(self.block) or size > self._room:
            raise ValueError("a value lies outside its block")
        self._room -= size
        self.unread[start : start + size] = bytes(size)
        return self.block[start : start + size]

    def integer(self, data: bytes) -> int:
        return int.from_bytes(data, "little" if self.order == "<" else "big")

    def integers(self, field: Field | None) -> list[int]:
        """The values of a field of unsigned integers. A missing field has none."""
        if not field:
            return []
        size = _TYPE_BYTES[field.type]
        return [
            self.integer(field.value[at : at + size]) for at in range(0, len(field.value), size)
        ]

    def first(self) -> tuple[dict[int, Field], bool]:
        """The directory that the TIFF header leads to, and whether another follows it."""
        link = self.first_link()
        return self.directory(self.integer(self.block[4:8])), any(self.block[link : link + 4])

    def first_link(self) -> int:
        """Where the first directory ends, in the four bytes that give the offset of the next."""
        start = self.integer(self.take(4, 4))
        return start + 2 + _ENTRY_BYTES * self.integer(self.take(start, 2))

    def directory(self, start: int) -> dict[int, Field]:
        """The fields at `start`, by their tags. A damaged field is skipped, and the others are
        read."""
        fields = {}
        for index in range(self.integer(self.block[start : start + 2])):
            try:
                entry = self.take(start + 2 + _ENTRY_BYTES * index, _ENTRY_BYTES)
                tag, kind, number, offset = struct.unpack(f"{self.order}HHII", entry)
                size = _TYPE_BYTES[kind] * number
                value = entry[8 : 8 + size] if size <= 4 else self.take(offset, size)
                if tag in fields:  # the first of the two is lost
                    self.is_whole = False
                fields[tag] = Field(kind, number, value)
            except (ValueError, KeyError):
                self.is_whole = False
        self.unread[start : start + 2] = bytes(len(self.block[start : start + 2]))
        return fields

    def below(self, fields: Mapping[int, Field], tag: int) -> dict[int, Field]:
        """The directory to which a tag points. Empty if `fields` lacks that tag."""
        return self.directory(self.integer(fields[tag].value)) if tag in fields else {}


def packed(directory: Directory, order: str, start: int) -> bytes:
    """The bytes of a directory that will lie at `start`, with its values and subdirectories."""
    entries = []
    values = b""
    end = start + 2 + _ENTRY_BYTES * len(directory) + 4
    for tag, field in sorted(directory.items()):
        values += bytes(len(values) % 2)  # each value starts at an even offset
        offset = struct.pack(f"{order}I", end + len(values))
        if not isinstance(field, Field):
            values += packed(field, order, end + len(values))
            field = Field(LONG, 1, offset)
        values += field.value if len(field.value) > 4 else b""
        inline = field.value if len(field.value) <= 4 else offset
        entries.append(struct.pack(f"{order}HHI4s", tag, field.type, field.number, inline))
    return struct.pack(f"{order}H", len(entries)) + b"".join(entries) + bytes(4) + values
