"""Parsing the items of a HEIC or AVIF file: its pictures, their tiles, and its EXIF and XMP.

The file's meta box lists them in several tables, which ISO/IEC 14496-12 defines.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pcacompress.formats.boxes import Box, boxes, find_box

PICTURE_TYPES = {b"hvc1", b"av01", b"avc1", b"jpeg", b"grid", b"iovl", b"iden", b"tmap"}
XMP_TYPE = b"application/rdf+xml"
_MOST_EXTENTS = 1 << 20


@dataclass
class Item:
    """One item. `extents` are the ranges of the file that hold its data."""

    type: bytes
    type_at: int
    """The offset of its type in the file."""
    content_type: bytes
    """The MIME type of a "mime" item. Any encoding follows it, after a zero byte."""
    extents: list[slice] = field(default_factory=list)
    properties: list[Box] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)
    """The numbers of the items that it refers to, by the kind of reference."""

    def content(self, data: bytes) -> bytes:
        return b"".join(data[extent] for extent in self.extents)

    @property
    def is_xmp(self) -> bool:
        return self.type == b"mime" and self.content_type == XMP_TYPE


@dataclass(frozen=True)
class Items:
    """All the items of a file. An animation may have no meta box, and so no items."""

    by_number: dict[int, Item] = field(default_factory=dict)
    primary: int = 0
    meta: Box | None = None
    """The meta box, with its `body` moved past the version and flags."""
    has_stereo_pair: bool = False

    def property(self, number: int, kind: bytes) -> Box | None:
        held = self.by_number[number].properties if number in self.by_number else ()
        return next((box for box in held if box.kind == kind), None)


class _BoxReader:
    """Reads big-endian integers one after another from a box, after its version and flags."""

    def __init__(self, data: bytes, box: Box, has_version: bool = True) -> None:
        self.data = data
        self.at = box.body
        self.end = box.end
        self.version, self.flags = (self.next(1), self.next(3)) if has_version else (0, 0)

    def next(self, size: int) -> int:
        self.at += size
        if self.at > self.end:
            raise ValueError("one of its boxes is too short")
        return int.from_bytes(self.data[self.at - size : self.at])

    def number(self, wide_from: int) -> int:
        """An item's number or a count of items: two bytes, or four from version `wide_from` on."""
        return self.next(4 if self.version >= wide_from else 2)

    def boxes(self) -> Iterator[Box]:
        return boxes(self.data, self.at, self.end)


def read_items(data: bytes) -> Items:
    """Parse the meta box. Raises ValueError or LookupError if a table is damaged."""
    if not (meta := find_box(data, b"meta")):
        return Items()
    meta = meta._replace(body=meta.body + 4)
    tables = {box.kind: box for box in boxes(data, meta.body, meta.end)}
    if b"iinf" not in tables:
        return Items(meta=meta)
    items = dict(_entries(_BoxReader(data, tables[b"iinf"])))
    _add_extents(items, _BoxReader(data, tables[b"iloc"]), tables.get(b"idat"))
    if b"iprp" in tables:
        _add_properties(items, data, tables[b"iprp"])
    if b"iref" in tables:
        _add_references(items, _BoxReader(data, tables[b"iref"]))
    primary = _BoxReader(data, tables[b"pitm"]).number(wide_from=1) if b"pitm" in tables else 0
    return Items(items, primary, meta, bool(find_box(data, b"grpl", b"ster", within=meta)))


def _entries(table: _BoxReader) -> Iterator[tuple[int, Item]]:
    """The number and the type of each item, from the iinf box."""
    table.number(wide_from=1)  # skip the count of entries
    for box in table.boxes():
        entry = _BoxReader(table.data, box)
        if box.kind == b"infe" and entry.version >= 2:
            number = entry.number(wide_from=3)
            at = entry.at + 2
            content_type = table.data[at + 4 : box.end].partition(b"\0")[2].rstrip(b"\0")
            yield number, Item(table.data[at : at + 4], at, content_type)


def _add_extents(items: dict[int, Item], table: _BoxReader, idat: Box | None) -> None:
    """Give each item its ranges, from the iloc box. They lie in the file or in its idat box."""
    offset_size, length_size = divmod(table.next(1), 16)
    base_size, index_size = divmod(table.next(1), 16)
    room = 2 * len(table.data)  # items may overlap, but must not fill the memory
    extents = 0
    for _ in range(table.number(wide_from=2)):
        item = items.get(table.number(wide_from=2))
        method = table.next(2) & 15 if table.version else 0  # 0: in the file; 1: in idat
        is_elsewhere, base = table.next(2), table.next(base_size)
        if is_elsewhere or method > 1 or (method and not idat):
            raise ValueError("one of its items lies in another file or item")
        first, last = (idat.body, idat.end) if method and idat else (0, len(table.data))
        for _ in range(table.next(2)):
            table.next(index_size if table.version else 0)  # skip the extent's index
            start = min(first + base + table.next(offset_size), last)
            length = table.next(length_size)
            end = min(start + length, last) if length else last  # 0 means all the rest
            room = room - (end - start)
            extents = extents + 1
            if room < 0 or extents > _MOST_EXTENTS:
                raise ValueError("its items are larger than the file")
            if item:
                item.extents.append(slice(start, end))


def _add_properties(items: dict[int, Item], data: bytes, holder: Box) -> None:
    """Give each item its properties. The ipco box lists them, and ipma says whose they are."""
    listed = find_box(data, b"ipco", within=holder)
    properties = dict(enumerate(boxes(data, listed.body, listed.end) if listed else (), 1))
    for box in boxes(data, holder.body, holder.end):
        if box.kind == b"ipma":
            table = _BoxReader(data, box)
            size, mask = (2, 0x7FFF) if table.flags & 1 else (1, 0x7F)  # less the "essential" bit
            for _ in range(table.next(4)):
                item = items.get(table.number(wide_from=1))
                indices = [table.next(size) & mask for _ in range(table.next(1))]
                if item:
                    item.properties += [properties[at] for at in indices if at in properties]


def _add_references(items: dict[int, Item], table: _BoxReader) -> None:
    size = 4 if table.version else 2
    for box in table.boxes():
        entry = _BoxReader(table.data, box, has_version=False)
        if item := items.get(entry.next(size)):
            targets = [entry.next(size) for _ in range(entry.next(2))]
            item.references.setdefault(box.kind, []).extend(targets)
