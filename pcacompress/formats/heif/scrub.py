"""Removing private metadata from a HEIC or AVIF file, without touching its compressed pixels.

What must go is overwritten in place, so that every offset in the file still holds.
"""

from collections.abc import Iterator

from pcacompress.formats.boxes import Box, blank_box, boxes, find_box
from pcacompress.formats.heif.container import MAKERS_DATA, other_pictures
from pcacompress.formats.heif.items import PICTURE_TYPES, Item, Items, read_items
from pcacompress.formats.jpeg.scrub import scrubbed_trailer
from pcacompress.formats.metadata.filter import UNUSED_SPACE, MetadataFilter
from pcacompress.formats.metadata.scrub import (
    NoRoomError,
    Scrubbed,
    fitted,
    scrub_embedded,
    scrub_exif,
    scrub_xmp,
)
from pcacompress.settings.options import MetadataPolicy

# The boxes in the meta box that describe its items, and the others that may safely be there.
_TABLES = {b"hdlr", b"dinf", b"pitm", b"iinf", b"iloc", b"iref", b"iprp", b"grpl", b"ipro"}
_BESIDE_TABLES = {b"idat", b"uuid", b"xml ", b"bxml", b"free", b"skip"}
_TRAILERS = {b"mpvd", b"sefd"}  # a clip, and Samsung's blocks
# The first bytes of the UUIDs under which Apple describes the two cameras of a stereo pair.
_GEOMETRY = tuple(map(bytes.fromhex, ("22cc04c7d6d94e07", "4363e9145b7d4aab", "de22508536cb4365")))
# EXIF follows a four-byte offset. Xiaomi puts the head of a JPEG segment in between.
_LATEST_EXIF_START = 14
_UNKNOWN_TYPE = b"skip"  # readers pass over an item whose type they do not know


def scrub_heif(data: bytes, policy: MetadataPolicy) -> Scrubbed:
    """The scrubbed file, or None if it is damaged or has video tracks.

    Also None if the policy is `none` and the file has other pictures, which cannot be cut out.
    """
    photo_filter = MetadataFilter(strips_all=policy == "none")
    try:
        items = read_items(data)
        if find_box(data, b"moov") or not items.meta:
            return None
        if photo_filter.strips_all and other_pictures(items, data):
            return None
        scrubbed = _scrubbed_boxes(data, items, items.meta, photo_filter)
        _blank_properties(data, items.meta, scrubbed, photo_filter)
        for item in items.by_number.values():
            _scrub_item(item, data, scrubbed, photo_filter)
    except (ValueError, LookupError, NoRoomError):
        return None
    return bytes(scrubbed), photo_filter.notes()


def _scrubbed_boxes(
    data: bytes, items: Items, meta: Box, photo_filter: MetadataFilter
) -> bytearray:
    """A copy with zeros in place of all items, unknown boxes and unused space.

    `_scrub_item` then writes back what each item may keep.
    """
    scrubbed = bytearray(data)
    for item in items.by_number.values():
        for extent in item.extents:
            scrubbed[extent] = bytes(extent.stop - extent.start)
    tables = list(_all_boxes(data, meta.body, meta.end))
    if any(box.kind not in _TABLES | _BESIDE_TABLES and box.body < box.end for box in tables):
        raise ValueError("its pictures may need a table that is damaged or unknown")
    for box in [*_all_boxes(data, 0, len(data)), *tables]:
        body = bytes(scrubbed[box.body : box.end])
        if box.kind in _TRAILERS and not photo_filter.strips_all:
            scrubbed[box.body : box.end] = scrubbed_trailer(body, photo_filter)
        elif box.kind in {b"ftyp", *_TABLES} or box.start == meta.start or not body.strip(b"\0"):
            continue
        elif box.kind in (b"mdat", b"idat", b"free", b"skip", b""):
            photo_filter.left_out.add(UNUSED_SPACE)
            scrubbed[box.body : box.end] = bytes(len(body))
        else:
            photo_filter.left_out.add("motion clip" if box.kind == b"mpvd" else MAKERS_DATA)
            blank_box(scrubbed, box)
    return scrubbed


def _blank_properties(
    data: bytes, meta: Box, scrubbed: bytearray, photo_filter: MetadataFilter
) -> None:
    """Blank those properties of items that hold a user's own text or a maker's data."""
    listed = find_box(data, b"iprp", b"ipco", within=meta)
    for box in boxes(data, listed.body, listed.end) if listed else ():
        is_geometry = data.startswith(_GEOMETRY, box.body)
        if box.kind == b"udes" or (box.kind == b"uuid" and not is_geometry):
            photo_filter.left_out.add(MAKERS_DATA)
            blank_box(scrubbed, box)


def _all_boxes(data: bytes, start: int, end: int) -> Iterator[Box]:
    """The boxes in a range, and then any bytes after the last as a box whose kind is empty."""
    for box in boxes(data, start, end):
        yield box
        start = box.end
    yield Box(b"", start, start, end)


def _scrub_item(item: Item, data: bytes, scrubbed: bytearray, photo_filter: MetadataFilter) -> None:
    """Write into `scrubbed` what the policy keeps of an item, padded to its old length."""
    content = item.content(data)
    kept = _scrubbed_content(item, content, photo_filter)
    if kept is None:
        scrubbed[item.type_at : item.type_at + 4] = _UNKNOWN_TYPE
    if kept:
        kept = fitted(kept, len(content), b" " if item.is_xmp else b"\0")
        at = 0
        for extent in item.extents:
            length = extent.stop - extent.start
            scrubbed[extent] = kept[at : at + length]
            at += length


def _scrubbed_content(item: Item, content: bytes, photo_filter: MetadataFilter) -> bytes | None:
    """What the policy keeps of an item's data. None if the whole item must go."""
    if item.type == b"jpeg" or item.content_type == b"image/jpeg":
        if kept := scrub_embedded(content, photo_filter):
            return kept
        raise ValueError("one of its pictures cannot be scrubbed")
    if item.type in PICTURE_TYPES or not content.strip(b"\0"):
        return content
    if item.type == b"Exif":
        start = 4 + int.from_bytes(content[:4])  # of the TIFF header
        if start > min(len(content), _LATEST_EXIF_START):
            raise ValueError("something unknown lies before its EXIF")
        tags = scrub_exif(content[start:], photo_filter)
        return tags and content[:start] + tags
    if item.is_xmp:
        return scrub_xmp(content, photo_filter)
    photo_filter.left_out.add(MAKERS_DATA)
    return None
