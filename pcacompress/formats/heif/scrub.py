"""Applying a metadata policy to a HEIC or AVIF file, without touching its compressed pixels.

What must go is overwritten where it lies, so that every offset in the file still holds.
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

_TABLES = {b"hdlr", b"dinf", b"pitm", b"iinf", b"iloc", b"iref", b"iprp", b"grpl", b"ipro"}
_BESIDE_TABLES = {b"idat", b"uuid", b"xml ", b"bxml", b"free", b"skip"}
_TRAILERS = {b"mpvd", b"sefd"}  # a clip, and Samsung's blocks
# How the UUIDs start under which Apple gives the geometry of a stereo pair's two cameras.
_GEOMETRY = tuple(map(bytes.fromhex, ("22cc04c7d6d94e07", "4363e9145b7d4aab", "de22508536cb4365")))
_LATEST_EXIF_START = 14  # after its offset and the whole head of a JPEG segment, as Xiaomi has it
_UNKNOWN_TYPE = b"skip"  # readers pass over an item whose type they do not know


def scrub_heif(data: bytes, policy: MetadataPolicy) -> Scrubbed:
    """None for a file with tracks, or under `none` for one with other pictures to remove."""
    record = MetadataFilter(bare=policy == "none")
    try:
        items = read_items(data)
        if find_box(data, b"moov") or not items.meta:
            return None
        if record.bare and other_pictures(items, data):
            return None
        result = _scrubbed_boxes(data, items, items.meta, record)
        _blank_properties(data, items.meta, result, record)
        for item in items.by_number.values():
            _scrub_item(item, data, result, record)
    except (ValueError, LookupError, NoRoomError):
        return None
    return bytes(result), record.notes()


def _scrubbed_boxes(data: bytes, items: Items, meta: Box, policy: MetadataFilter) -> bytearray:
    """The file with zeros in place of its items, of unknown boxes and of all unused space."""
    result = bytearray(data)
    for item in items.by_number.values():
        for extent in item.extents:
            result[extent] = bytes(extent.stop - extent.start)
    tables = list(_all_boxes(data, meta.body, meta.end))
    if any(box.kind not in _TABLES | _BESIDE_TABLES and box.body < box.end for box in tables):
        raise ValueError("its pictures may need a table that is damaged or unknown")
    for box in [*_all_boxes(data, 0, len(data)), *tables]:
        body = bytes(result[box.body : box.end])
        if box.kind in _TRAILERS and not policy.bare:
            result[box.body : box.end] = scrubbed_trailer(body, policy)
        elif box.kind in {b"ftyp", *_TABLES} or box.start == meta.start or not body.strip(b"\0"):
            continue
        elif box.kind in (b"mdat", b"idat", b"free", b"skip", b""):
            policy.caught.add(UNUSED_SPACE)
            result[box.body : box.end] = bytes(len(body))
        else:
            policy.caught.add("motion clip" if box.kind == b"mpvd" else MAKERS_DATA)
            blank_box(result, box)
    return result


def _blank_properties(data: bytes, meta: Box, result: bytearray, policy: MetadataFilter) -> None:
    """An item's properties may include a user's own text, and a maker's boxes."""
    listed = find_box(data, b"iprp", b"ipco", within=meta)
    for box in boxes(data, listed.body, listed.end) if listed else ():
        is_geometry = data.startswith(_GEOMETRY, box.body)
        if box.kind == b"udes" or (box.kind == b"uuid" and not is_geometry):
            policy.caught.add(MAKERS_DATA)
            blank_box(result, box)


def _all_boxes(data: bytes, start: int, end: int) -> Iterator[Box]:
    """Whatever follows the last box counts as one more, of no kind."""
    for box in boxes(data, start, end):
        yield box
        start = box.end
    yield Box(b"", start, start, end)


def _scrub_item(item: Item, data: bytes, result: bytearray, policy: MetadataFilter) -> None:
    content = item.content(data)
    kept = _scrubbed_content(item, content, policy)
    if kept is None:
        result[item.type_at : item.type_at + 4] = _UNKNOWN_TYPE
    if kept:
        kept, at = fitted(kept, len(content), b" " if item.is_xmp else b"\0"), 0
        for extent in item.extents:
            result[extent] = kept[at : (at := at + extent.stop - extent.start)]


def _scrubbed_content(item: Item, content: bytes, policy: MetadataFilter) -> bytes | None:
    """None if the item must go."""
    if item.type == b"jpeg" or item.content_type == b"image/jpeg":
        if kept := scrub_embedded(content, policy):
            return kept
        raise ValueError("one of its pictures cannot be scrubbed")
    if item.type in PICTURE_TYPES or not content.strip(b"\0"):
        return content
    if item.type == b"Exif":
        start = 4 + int.from_bytes(content[:4])  # of the TIFF header
        if start > min(len(content), _LATEST_EXIF_START):
            raise ValueError("something unknown lies before its EXIF")
        tags = scrub_exif(content[start:], policy)
        return tags and content[:start] + tags
    if item.is_xmp:
        return scrub_xmp(content, policy)
    policy.caught.add(MAKERS_DATA)
    return None
