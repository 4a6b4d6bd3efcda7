"""Find where an HDF5 dataset's samples lie, from its layout message and its index of chunks.

HDF5 has six kinds of index. The HDF5 File Format Specification describes them under "Data Layout
Message", "Version 1 B-trees" and "Types of Indexes for Dataset Chunks".
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pcacompress.archive.chunks import divided_up
from pcacompress.formats.hdf5.filters import Pipeline
from pcacompress.formats.hdf5.storage import Chunk, Chunked, EntryLayout, Plain, Shape
from pcacompress.formats.hdf5.structure import Cursor, layout_message
from pcacompress.formats.skeleton import Gap

_COMPACT, _CONTIGUOUS = 0, 1  # layout classes; the next is chunked
_SINGLE, _IMPLICIT, _FIXED_ARRAY, _EXTENSIBLE_ARRAY, _BTREE = range(1, 6)  # kinds of index
_EDGES_UNFILTERED = 1  # a flag: chunks at the array's edge skip the filters


@dataclass(frozen=True)
class DatasetProperties:
    """What h5py reports about a dataset."""

    shape: Shape
    max_shape: tuple[int | None, ...]
    """The shape that it may grow to, with None for an unlimited axis."""
    fill: bytes
    pipeline: Pipeline


def locate(
    header: Cursor, properties: DatasetProperties
) -> tuple[Plain | Chunked | None, list[Gap]]:
    """Return a dataset's storage, and the byte ranges whose checksums change if it is rewritten.

    `header` is at the dataset's object header. The storage is None if nothing was written, or if
    the layout is one that we do not know.
    """
    message, checksummed = layout_message(header)
    version = message.number(1)
    header_ranges = [checksummed] if checksummed else []
    # Versions 1 and 2 give the number of axes first, and have five reserved bytes after the class.
    rank = message.number(1) if version < 3 else 0
    kind = message.number(1)
    message.skip(5 if version < 3 else 0)
    if kind == _COMPACT:
        return (Plain(message.position + 2), header_ranges) if version >= 3 else (None, [])
    if kind == _CONTIGUOUS:
        address = message.address()
        return None if address is None else Plain(address), []
    if version <= 3:
        rank = rank or message.number(1)
        root = message.address()
        index = _IndexReader(properties, tuple(message.number(4) for _ in range(rank - 1)))
        if root is not None:
            index.old_btree(message.at(root, b"TREE"))
    else:
        flags, rank, size = message.number(1), message.number(1), message.number(1)
        index = _IndexReader(properties, tuple(message.number(size) for _ in range(rank))[:-1])
        if version > 5 or (flags & _EDGES_UNFILTERED and properties.pipeline):
            return None, []
        index.read(message.number(1), message, header_ranges)
    return index.storage(), index.checksummed if properties.pipeline else []


@dataclass
class _IndexReader:
    """Walks an index, and collects the chunks that it lists."""

    properties: DatasetProperties
    chunk_shape: Shape
    chunks: list[Chunk] = field(default_factory=list)
    checksummed: list[Gap] = field(default_factory=list)
    entry: EntryLayout | None = None

    def __post_init__(self) -> None:
        properties, sides = self.properties, self.chunk_shape
        self.chunk_bytes = math.prod(sides) * len(properties.fill)
        self.grid = [
            divided_up(size, side) for size, side in zip(properties.shape, sides, strict=True)
        ]
        self.max_grid = [
            None if size is None else divided_up(size, side)
            for size, side in zip(properties.max_shape, sides, strict=True)
        ]

    def storage(self) -> Chunked | None:
        if len({chunk.number for chunk in self.chunks}) < len(self.chunks):
            raise ValueError("a chunk is listed twice")
        if not self.chunks:
            return None
        fill, pipeline = self.properties.fill, self.properties.pipeline
        entry = self.entry if pipeline else None
        return Chunked(self.chunk_shape, sorted(self.chunks), fill, pipeline, entry)

    def read(self, kind: int, message: Cursor, header: list[Gap]) -> None:
        """Read one of the five indexes of HDF5 1.10.

        `message` is the rest of the layout message.
        """
        if kind == _SINGLE:
            size = message.superblock.length_bytes
            self.entry = EntryLayout(-size - 4, size)
            self.checksummed = header
            self._add(
                message.skip(size + 4 if self.properties.pipeline else 0), [0] * len(self.grid)
            )
            return
        setting_bytes = {_IMPLICIT: 0, _FIXED_ARRAY: 1, _EXTENSIBLE_ARRAY: 5, _BTREE: 6}[kind]
        if (root := message.skip(setting_bytes).address()) is None:
            return
        if kind == _IMPLICIT:
            self._implicit(root, len(message.file))
        elif kind == _FIXED_ARRAY:
            self._fixed_array(message.at(root, b"FAHD"))
        elif kind == _EXTENSIBLE_ARRAY:
            self._extensible_array(message.at(root, b"EAHD"))
        else:
            self._btree(message.at(root, b"BTHD"))

    def _add(self, cursor: Cursor, place: Sequence[int] | int) -> None:
        """Add the chunk whose address is at the cursor, and leave the cursor where it is.

        `place` is the chunk's position in the grid, or its index in a fixed or extensible array.
        """
        entry = cursor.position
        offset = cursor.address()
        size = self.chunk_bytes
        skipped = 0
        if offset is not None and self.properties.pipeline and self.entry:
            cursor.position = entry + self.entry.size_at
            size, skipped = cursor.number(self.entry.size_bytes), cursor.number(4)
        cursor.position = entry
        if offset is not None and (number := self._number(place)) is not None:
            self.chunks.append(Chunk(offset, size, number, entry, skipped))

    def _number(self, place: Sequence[int] | int) -> int | None:
        """The chunk's number in the grid, in C order. None if it lies outside the array."""
        if isinstance(place, int):  # An unlimited axis varies slowest, wherever it stands.
            rest = place
            indices = dict[int, int]()
            for axis, count in reversed(list(enumerate(self.max_grid))):
                if count is not None:
                    rest, indices[axis] = divmod(rest, count)
            place = [indices.get(axis, rest) for axis in range(len(self.grid))]
        number = 0
        for index, count in zip(place, self.grid, strict=True):
            if index >= count:
                return None
            number = number * count + index
        return number

    def old_btree(self, node: Cursor) -> None:
        """Read a version 1 B-tree, the only index before HDF5 1.10."""
        address_bytes = node.superblock.address_bytes
        key_bytes = 16 + 8 * len(self.grid)
        self.entry = EntryLayout(-key_bytes, 4)
        level = node.skip(1).number(1)
        count = node.number(2)
        node.skip(2 * address_bytes)
        for _ in range(count):
            node.skip(8)
            place = [node.number(8) // side for side in self.chunk_shape]
            node.skip(8)
            if level:
                self.old_btree(node.at(node.address(), b"TREE"))
            else:
                self._add(node, place)
                node.skip(address_bytes)

    def _implicit(self, start: int, file_size: int) -> None:
        """Every chunk exists, and they lie one after the other from `start`."""
        count = math.prod(side or 0 for side in self.max_grid)  # none, with an unlimited axis
        if start + count * self.chunk_bytes > file_size:
            raise EOFError("an array runs past its end")
        for index in range(count):
            if (number := self._number(index)) is not None:
                self.chunks.append(
                    Chunk(start + index * self.chunk_bytes, self.chunk_bytes, number)
                )

    def _set_entry(self, cursor: Cursor, size: int) -> None:
        """Record an entry's layout: an address and then, with filters, a size and a filter mask."""
        address_bytes = cursor.superblock.address_bytes
        if size < address_bytes + (5 if self.properties.pipeline else 0):
            raise ValueError("the index of its chunks is impossible")
        self.entry = EntryLayout(address_bytes, size - address_bytes - 4)
        self.entry_bytes = size

    def _entries(self, cursor: Cursor, indices: range) -> None:
        for index in indices:
            self._add(cursor, index)
            cursor.skip(self.entry_bytes)

    def _data_block(
        self, block: Cursor, start: int, indices: range, page: int, written: str
    ) -> None:
        """Read the entries in one data block of a fixed or extensible array.

        A block of more than `page` entries is cut into pages, each with its own checksum. `written`
        has a "1" for each page that exists.
        """
        if len(indices) <= page:
            self._entries(block, indices)
            self.checksummed.append(block.since(start))
            return
        first = block.position + 4
        for number, bit in enumerate(written[: divided_up(len(indices), page)]):
            if bit == "1":
                start = block.position = first + number * (page * self.entry_bytes + 4)
                self._entries(block, indices[number * page : (number + 1) * page])
                self.checksummed.append(block.since(start))

    def _fixed_array(self, header: Cursor) -> None:
        self._set_entry(header, header.skip(2).number(1))
        page = 1 << header.number(1)
        count = header.length()
        if (start := header.address()) is not None:
            block = header.at(start, b"FADB").skip(2 + header.superblock.address_bytes)
            written = _bits(block, divided_up(count, 8 * page)) if count > page else ""
            self._data_block(block, start, range(count), page, written)

    def _extensible_array(self, header: Cursor) -> None:
        """The first entries are in the index block, and the rest in data blocks of growing size.

        The index block points to the first data blocks, and secondary blocks point to the others.
        """
        self._set_entry(header, header.skip(2).number(1))
        index_bits, first, least, pointers, page_bits = (header.number(1) for _ in range(5))
        if (start := header.skip(6 * header.superblock.length_bytes).address()) is None:
            return
        prefix = 2 + header.superblock.address_bytes
        page = 1 << page_bits
        root = header.at(start, b"EAIB").skip(prefix)
        prefix += (index_bits + 7) // 8
        self._entries(root, range(first))
        for level in range(index_bits - least.bit_length() + 2):
            # From one level to the next, the blocks' size and their number double in turn.
            blocks = 1 << (level // 2)
            size = least << ((level + 1) // 2)
            pages = size // page
            written = ""
            if level < 2 * (pointers.bit_length() - 1):
                parent = root
            elif (address := root.address()) is None:
                first += blocks * size
                continue
            else:
                parent = root.at(address, b"EASB").skip(prefix)
                written = _bits(parent, blocks * divided_up(pages, 8)) if size > page else ""
            for number in range(blocks):
                if (address := parent.address()) is not None:
                    block = root.at(address, b"EADB").skip(prefix)
                    indices = range(first, first + size)
                    self._data_block(block, address, indices, page, written[number * pages :])
                first += size
        self.checksummed.append(root.since(start))

    def _btree(self, header: Cursor) -> None:
        """Read a version 2 B-tree, which HDF5 uses when several axes are unlimited."""
        node_bytes = header.skip(2).number(4)
        record_bytes = header.number(2)
        self._set_entry(header, record_bytes - 8 * len(self.grid))
        depth = header.number(2)
        root = header.skip(2).address()
        count = header.number(2)
        widths = list(
            _count_widths(node_bytes, record_bytes, header.superblock.address_bytes, depth)
        )
        nodes = [(root, count, depth)] if count else []
        for start, count, depth in nodes:
            node = header.at(start, b"BTIN" if depth else b"BTLF").skip(2)
            start = node.position - 6
            for _ in range(count):
                entry = node.position
                node.skip(self.entry_bytes)
                place = [node.number(8) for _ in self.grid]
                self._add(node.skip(entry - node.position), place)
                node.skip(record_bytes)
            for _ in range(count + 1 if depth else 0):
                nodes.append((node.address(), node.number(widths[0]), depth - 1))
                node.skip(widths[depth - 1] if depth > 1 else 0)
            self.checksummed.append(node.since(start))


def _bits(cursor: Cursor, size: int) -> str:
    """Read `size` bytes as a string of "0" and "1", with each byte's highest bit first."""
    return "".join(f"{cursor.number(1):08b}" for _ in range(size))


def _count_widths(node: int, record: int, address: int, depth: int) -> Iterator[int]:
    """How many bytes a node's count of its records takes, for each level from the leaves up.

    `node`, `record` and `address` are the sizes of those things in bytes.
    """
    room = node - 10  # a node's signature, version, type and checksum
    total = room // record
    leaf_width = (total.bit_length() + 7) // 8
    for level in range(min(depth, 64)):
        width = (total.bit_length() + 7) // 8
        yield width
        pointer = address + leaf_width + (width if level else 0)
        most = (room - pointer) // (record + pointer)
        total = (most + 1) * total + most
