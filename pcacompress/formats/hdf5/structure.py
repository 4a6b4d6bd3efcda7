"""The superblock and the object headers of an HDF5 file, as its specification lays them out.

h5py does not say where a file records the address and the size of each chunk. A restorer that
knows those places can do without the HDF5 library, which is not safe on untrusted files.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pcacompress.formats.hdf5.file_bytes import FileBytes
from pcacompress.formats.skeleton import Gap

SIGNATURE = b"\x89HDF\r\n\x1a\n"
SUPERBLOCK_BYTES = 64
"""Enough to hold all that `Superblock` reads."""
_CONTINUATION, _LAYOUT, _ATTRIBUTE = 0x10, 0x08, 0x0C
_VARIABLE_LENGTH = 9


@dataclass(frozen=True)
class Superblock:
    """Positions are offsets in the file. Addresses count from `start`, after any user block."""

    start: int
    address_bytes: int
    length_bytes: int
    end_at: int
    """Where it records the end of the file. Its base address lies two addresses before that."""
    checksummed: Gap | None

    @classmethod
    def parse(cls, head: bytes, start: int) -> "Superblock":
        if not head.startswith(SIGNATURE) or len(head) < SUPERBLOCK_BYTES:
            raise ValueError("it has no superblock")
        version = head[8]
        address, length = head[9:11] if version >= 2 else head[13:15]
        if version > 3 or not {address, length} <= {2, 4, 8}:
            raise ValueError("its superblock is of an unknown kind")
        end_at = start + (24, 28, 12, 12)[version] + 2 * address
        checksummed = (start, 12 + 4 * address) if version >= 2 else None
        return cls(start, address, length, end_at, checksummed)

    @classmethod
    def find(cls, file: FileBytes) -> "Superblock":
        start = 0
        while start < len(file) and file[start : start + 8].tobytes() != SIGNATURE:
            start = 2 * start or 512
        return cls.parse(file[start : start + SUPERBLOCK_BYTES].tobytes(), start)


@dataclass
class Cursor:
    """Reads little-endian fields from a position in the file."""

    file: FileBytes
    superblock: Superblock
    position: int
    visited: set[int] = field(default_factory=set)

    def number(self, size: int) -> int:
        start, self.position = self.position, self.position + size
        if self.position > len(self.file):
            raise EOFError("a structure runs past its end")
        return int.from_bytes(self.file[start : self.position], "little")

    def length(self) -> int:
        return self.number(self.superblock.length_bytes)

    def address(self) -> int | None:
        """As an offset in the file, or None for HDF5's undefined address."""
        size = self.superblock.address_bytes
        value = self.number(size)
        return None if value == 256**size - 1 else value + self.superblock.start

    def skip(self, count: int) -> "Cursor":
        self.position += count
        return self

    def at(self, position: int | None, signature: bytes = b"") -> "Cursor":
        """A cursor past the signature of another structure. None is visited twice, so a damaged
        file cannot lead in a circle."""
        if position is None or position in self.visited:
            raise ValueError("its structures do not form a tree")
        if bytes(self.file[position : position + len(signature)]) != signature:
            raise ValueError(f"a {signature.decode()} structure is missing")
        self.visited.add(position)
        return Cursor(self.file, self.superblock, position + len(signature), self.visited)

    def since(self, start: int) -> Gap:
        return start, self.position - start


def layout_message(header: Cursor) -> tuple[Cursor, Gap | None]:
    """From a dataset's object header: the message that says how it is stored, and the bytes
    around that message which a checksum covers, if the file has checksums."""
    for kind, message, _, checksummed in _messages(header):
        if kind == _LAYOUT:
            return message, checksummed
    raise ValueError("a dataset does not say how it is stored")


def check_lengths(header: Cursor) -> None:
    """Refuse an object's attribute whose string or list is longer than the file. The library would
    allocate it first. Only the oldest form of attribute has no checksum to show such damage."""
    for kind, message, end, _ in _messages(header):
        if kind == _ATTRIBUTE and message.number(2) == 1:
            name, datatype, space = ((message.number(2) + 7) // 8 * 8 for _ in range(3))
            if message.skip(name).number(1) & 15 == _VARIABLE_LENGTH:
                size = 8 + header.superblock.address_bytes  # a length, then a place in a heap
                message.skip(datatype - 1 + space)
                for _ in range((end - message.position) // size):
                    if message.number(4) > len(header.file):
                        raise ValueError("an attribute is longer than the file")
                    message.skip(size - 4)


def _messages(header: Cursor) -> Iterator[tuple[int, Cursor, int, Gap | None]]:
    """Each one's type, its start, its end, and the checksummed bytes that it lies in."""
    start = header.position
    is_new = bytes(header.file[start : start + 4]) == b"OHDR"
    if is_new:
        flags = header.skip(5).number(1)
        header.skip((16 if flags & 0x20 else 0) + (4 if flags & 0x10 else 0))
        size, kind_bytes, rest = header.number(1 << (flags & 3)), 1, 3 if flags & 4 else 1
    else:
        size, kind_bytes, rest = header.skip(8).number(4), 2, 4
        header.skip(4)
    parts = [(header, start, header.position + size)]
    for cursor, start, end in parts:
        while cursor.position + kind_bytes + 2 + rest <= end:
            kind, size = cursor.number(kind_bytes), cursor.number(2)
            message = Cursor(cursor.file, cursor.superblock, cursor.position + rest, cursor.visited)
            cursor.skip(rest + size)
            if kind != _CONTINUATION:
                yield kind, message, cursor.position, (start, end - start) if is_new else None
            elif (address := message.address()) is not None:
                more = cursor.at(address, b"OCHK" if is_new else b"")
                parts.append((more, address, address + message.length() - (4 if is_new else 0)))
