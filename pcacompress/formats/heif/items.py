"""The items of a HEIC or AVIF file: its pictures, their tiles, and its blocks of metadata."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pcacompress.formats.boxes import Box, boxes, find_box

PICTURE_TYPES = {b"hvc1", b"av01", b"avc1", b"jpeg", b"grid", b"iovl", b"iden", b"tmap"}
XMP_TYPE = b"application/rdf+xml"
_MOST_EXTENTS = 1 << 20


@dataclass
class Item:
    type: bytes
    type_at: int
    content_type: bytes
    """Of a "mime" item, with any encoding after a zero byte."""
    extents: list[slice] = field(default_factory=list)
    properties: list[Box] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)
    """The numbers of other items, by how this one refers to them."""

    def content(self, data: bytes) -> bytes:
        return b"".join(data[extent] for extent in self.extents)

    @property
    def is_xmp(self) -> bool:
        return self.type == b"mime" and self.content_type == XMP_TYPE


@dataclass(frozen=True)
class Items:
    """What the file's meta box says. An animation may have none."""

    by_number: dict[int, Item] = field(default_factory=dict)
    primary: int = 0
    meta: Box | None = None
    """Its body starts after the version."""
    has_stereo_pair: bool = False

    def property(self, number: int, kind: bytes) -> Box | None:
        held = self.by_number[number].properties if number in self.by_number else ()
        return next((box for box in held if box.kind == kind), None)


class _Fields:
    """Reads the whole numbers in a box that starts with a version and flags."""

    def __init__(self, data: bytes, box: Box, has_version: bool = True) -> None:
        self.data, self.at, self.end = data, box.body, box.end
        self.version, self.flags = (self.next(1), self.next(3)) if has_version else (0, 0)

    def next(self, size: int) -> int:
        self.at += size
        if self.at > self.end:
            raise ValueError("one of its boxes is too short")
        return int.from_bytes(self.data[self.at - size : self.at])

    def number(self, wide_from: int) -> int:
        """An item's number or a count of items, which has four bytes from some version on."""
        return self.next(4 if self.version >= wide_from else 2)

    def boxes(self) -> Iterator[Box]:
        return boxes(self.data, self.at, self.end)


def read_items(data: bytes) -> Items:
    """Raises ValueError or LookupError for tables that make no sense."""
    if not (meta := find_box(data, b"meta")):
        return Items()
    meta = meta._replace(body=meta.body + 4)
    tables = {box.kind: box for box in boxes(data, meta.body, meta.end)}
    if b"iinf" not in tables:
        return Items(meta=meta)
    items = dict(_entries(_Fields(data, tables[b"iinf"])))
    _add_extents(items, _Fields(data, tables[b"iloc"]), tables.get(b"idat"))
    if b"iprp" in tables:
        _add_properties(items, data, tables[b"iprp"])
    if b"iref" in tables:
        _add_references(items, _Fields(data, tables[b"iref"]))
    primary = _Fields(data, tables[b"pitm"]).number(1) if b"pitm" in tables else 0
    return Items(items, primary, meta, bool(find_box(data, b"grpl", b"ster", within=meta)))


def _entries(table: _Fields) -> Iterator[tuple[int, Item]]:
    table.number(1)
    for box in table.boxes():
        entry = _Fields(table.data, box)
        if box.kind == b"infe" and entry.version >= 2:
            number, at = entry.number(3), entry.at + 2
            content_type = table.data[at + 4 : box.end].partition(b"\0")[2].rstrip(b"\0")
            yield number, Item(table.data[at : at + 4], at, content_type)


def _add_extents(items: dict[int, Item], table: _Fields, own_data: Box | None) -> None:
    offset_size, length_size = divmod(table.next(1), 16)
    base_size, index_size = divmod(table.next(1), 16)
    room, extents = 2 * len(table.data), 0  # items may overlap, but must not fill the memory
    for _ in range(table.number(2)):
        item, method = items.get(table.number(2)), table.next(2) & 15 if table.version else 0
        is_elsewhere, base = table.next(2), table.next(base_size)
        if is_elsewhere or method > 1 or (method and not own_data):
            raise ValueError("one of its items lies in another file or item")
        first, last = (own_data.body, own_data.end) if method and own_data else (0, len(table.data))
        for _ in range(table.next(2)):
            table.next(index_size if table.version else 0)
            start = min(first + base + table.next(offset_size), last)
            end = min(start + (table.next(length_size) or last), last)
            room, extents = room - (end - start), extents + 1
            if room < 0 or extents > _MOST_EXTENTS:
                raise ValueError("its items are larger than the file")
            if item:
                item.extents.append(slice(start, end))


def _add_properties(items: dict[int, Item], data: bytes, holder: Box) -> None:
    listed = find_box(data, b"ipco", within=holder)
    properties = dict(enumerate(boxes(data, listed.body, listed.end) if listed else (), 1))
    for box in boxes(data, holder.body, holder.end):
        if box.kind == b"ipma":
            table = _Fields(data, box)
            size, mask = (2, 0x7FFF) if table.flags & 1 else (1, 0x7F)  # less the "essential" bit
            for _ in range(table.next(4)):
                item = items.get(table.number(1))
                indices = [table.next(size) & mask for _ in range(table.next(1))]
                if item:
                    item.properties += [properties[at] for at in indices if at in properties]


def _add_references(items: dict[int, Item], table: _Fields) -> None:
    size = 4 if table.version else 2
    for box in table.boxes():
        entry = _Fields(table.data, box, has_version=False)
        if item := items.get(entry.next(size)):
            targets = [entry.next(size) for _ in range(entry.next(2))]
            item.references.setdefault(box.kind, []).extend(targets)
