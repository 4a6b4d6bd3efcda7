"""Parse the superblock and the object headers of an HDF5 file, by its specification.

h5py does not say where a file records the address and the size of each chunk. We find those places
when encoding, so that the restorer does not need the HDF5 library, which is not safe on untrusted
files.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pcacompress.formats.hdf5.file_bytes import FileBytes
from pcacompress.formats.skeleton import Gap

SIGNATURE = b"\x89HDF\r\n\x1a\n"
SUPERBLOCK_BYTES = 64
"""How many bytes `Superblock.parse` needs."""
_CONTINUATION, _LAYOUT, _ATTRIBUTE = 0x10, 0x08, 0x0C  # types of header message
_VARIABLE_LENGTH = 9  # a class of data type


@dataclass(frozen=True)
class Superblock:
    """The file's main header.

    HDF5's addresses count from `start`, which is after any user block.
    """

    start: int
    address_bytes: int
    length_bytes: int
    end_at: int
    """The offset of its end-of-file address. Its base address lies two addresses before that."""
    checksummed: Gap | None
    """The bytes that its checksum covers, if it has one."""

    @classmethod
    def parse(cls, head: bytes, start: int) -> "Superblock":
        if not head.startswith(SIGNATURE) or len(head) < SUPERBLOCK_BYTES:
            raise ValueError("it has no superblock")
        version = head[8]
        address, length = head[9:11] if version >= 2 else head[13:15]
        if version > 3 or not {address, length} <= {2, 4, 8}:
            raise ValueError("its superblock is of an unknown kind")
        base_at = (24, 28, 12, 12)[version]  # the offset of the base address, by version
        end_at = start + base_at + 2 * address
        checksummed = (start, 12 + 4 * address) if version >= 2 else None
        return cls(start, address, length, end_at, checksummed)

    @classmethod
    def find(cls, file: FileBytes) -> "Superblock":
        """Look at the offsets 0, 512, 1024, 2048 and so on, as HDF5 does."""
        start = 0
        while start < len(file) and file[start : start + 8].tobytes() != SIGNATURE:
            start = max(2 * start, 512)
        return cls.parse(file[start : start + SUPERBLOCK_BYTES].tobytes(), start)


@dataclass
class Cursor:
    """Reads little-endian fields from a position in the file."""

    file: FileBytes
    superblock: Superblock
    position: int
    visited: set[int] = field(default_factory=set)

    def number(self, size: int) -> int:
        start = self.position
        self.position = self.position + size
        if self.position > len(self.file):
            raise EOFError("a structure runs past its end")
        return int.from_bytes(self.file[start : self.position], "little")

    def length(self) -> int:
        return self.number(self.superblock.length_bytes)

    def address(self) -> int | None:
        """Read an address, and return it as an offset in the file; None if it is undefined."""
        size = self.superblock.address_bytes
        address = self.number(size)
        return None if address == 256**size - 1 else address + self.superblock.start

    def skip(self, count: int) -> "Cursor":
        self.position += count
        return self

    def at(self, position: int | None, signature: bytes = b"") -> "Cursor":
        """A new cursor at `position`, just past the signature that must be there.

        No position may be visited twice, so a damaged file cannot send us round in a circle.
        """
        if position is None or position in self.visited:
            raise ValueError("its structures do not form a tree")
        if bytes(self.file[position : position + len(signature)]) != signature:
            raise ValueError(f"a {signature.decode()} structure is missing")
        self.visited.add(position)
        return Cursor(self.file, self.superblock, position + len(signature), self.visited)

    def since(self, start: int) -> Gap:
        """The range from `start` to the cursor."""
        return start, self.position - start


def layout_message(header: Cursor) -> tuple[Cursor, Gap | None]:
    """Find the message in a dataset's object header that says how the dataset is stored.

    Also returns the range around it that a checksum covers, if the file has checksums.
    """
    for kind, message, _, checksummed in _messages(header):
        if kind == _LAYOUT:
            return message, checksummed
    raise ValueError("a dataset does not say how it is stored")


def check_lengths(header: Cursor) -> None:
    """Refuse an attribute whose string or list claims to be longer than the file.

    The library would allocate that much before reading. Only version 1 attributes are checked,
    because later ones have a checksum that shows such damage.
    """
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
    """Yield each message as (type, cursor at its start, end, checksummed range)."""
    start = header.position
    is_version_2 = bytes(header.file[start : start + 4]) == b"OHDR"
    if is_version_2:
        flags = header.skip(5).number(1)
        header.skip((16 if flags & 0x20 else 0) + (4 if flags & 0x10 else 0))  # optional fields
        size = header.number(1 << (flags & 3))
        kind_bytes = 1
        flag_bytes = 3 if flags & 4 else 1
    else:
        size = header.skip(8).number(4)
        kind_bytes = 2
        flag_bytes = 4
        header.skip(4)
    parts = [(header, start, header.position + size)]
    for cursor, start, end in parts:  # the list grows with each continuation message
        while cursor.position + kind_bytes + 2 + flag_bytes <= end:
            kind, size = cursor.number(kind_bytes), cursor.number(2)
            message = Cursor(
                cursor.file, cursor.superblock, cursor.position + flag_bytes, cursor.visited
            )
            cursor.skip(flag_bytes + size)
            if kind != _CONTINUATION:
                yield kind, message, cursor.position, (start, end - start) if is_version_2 else None
            elif (address := message.address()) is not None:
                more = cursor.at(address, b"OCHK" if is_version_2 else b"")
                parts.append(
                    (more, address, address + message.length() - (4 if is_version_2 else 0))
                )
