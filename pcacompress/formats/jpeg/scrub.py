"""Removing private metadata from a JPEG file, without touching its compressed pixels.

What must go is overwritten with zeros in place. So the offsets in MPF, XMP and makers' trailers
still hold, and the zeros cost an archive nothing.
"""

import hashlib
from collections.abc import Callable, Sequence

from pcacompress.formats.jpeg import segments, trailer
from pcacompress.formats.jpeg.segments import EXTENDED_XMP, XMP, Segment
from pcacompress.formats.metadata import ifd
from pcacompress.formats.metadata.filter import AFTER_PICTURE, UNUSED_SPACE, MetadataFilter
from pcacompress.formats.metadata.private_text import FREE_FORM
from pcacompress.formats.metadata.scrub import (
    NoRoomError,
    Scrubbed,
    fitted,
    scrub_embedded,
    scrub_exif,
    scrub_iptc,
    scrub_xmp,
)
from pcacompress.picture.metadata import METADATA_NAMES
from pcacompress.settings.options import MetadataPolicy

# The standard fields of these two segments. In JFIF, a thumbnail's size and pixels follow them.
_JFIF_BYTES, _ADOBE_BYTES = 12, 12
_GUID_BYTES = 32
# In a segment of extended XMP, the text follows the GUID, the total length and the piece's offset.
_PIECE_AT = len(EXTENDED_XMP) + _GUID_BYTES + 8
_MPF_UNIQUE_IDS = 0xB003
# Makers' segments that `safe` keeps: Apple's curve for a gain map, and a stereo pair's layout.
_FOR_OTHER_PARTS = (b"AROT\0\0", b"_JPSJPS_")


def scrub_jpeg(data: bytes, policy: MetadataPolicy) -> Scrubbed:
    """The scrubbed file, or None if it has no end marker: anything might then follow its pixels."""
    if not (picture := segments.whole_picture(data)):
        return None
    parts, end = picture
    photo_filter = MetadataFilter(strips_all=policy == "none")
    try:
        scrubbed = _scrubbed_picture(data[:end], parts, photo_filter)
    except NoRoomError:
        return None
    if photo_filter.strips_all and any(data[end:]):
        photo_filter.left_out.add(AFTER_PICTURE)
        return scrubbed, photo_filter.notes()
    return scrubbed + scrubbed_trailer(data[end:], photo_filter), photo_filter.notes()


def scrubbed_trailer(data: bytes, photo_filter: MetadataFilter) -> bytes:
    """The data after a picture, with each recognised part scrubbed and zeros everywhere else."""
    kept, unknown = bytearray(len(data)), bytearray(data)
    for kind, start, end in trailer.parts(data, 0):
        part = data[start:end]
        scrubbed = part if kind in ("depth", "label") else scrub_embedded(part, photo_filter)
        kept[start:end] = scrubbed or bytes(len(part))
        unknown[start:end] = bytes(len(part))
    if unknown.count(0) < len(unknown):
        photo_filter.left_out.add(AFTER_PICTURE)
    return bytes(kept)


def _scrubbed_picture(data: bytes, parts: Sequence[Segment], photo_filter: MetadataFilter) -> bytes:
    """One picture with its segments scrubbed, and zeros in any stray bytes between them."""
    bodies = {part: _scrubbed_body(part, photo_filter) for part in parts}
    _scrub_joined(bodies, segments.PHOTOSHOP, len(segments.PHOTOSHOP), scrub_iptc, photo_filter)
    _scrub_extended_xmp(bodies, photo_filter)
    scrubbed = bytearray(data)
    previous = Segment(0, b"", len(segments.START))
    for part, body in bodies.items():
        stray = data[previous.end : part.start].rstrip(b"\xff")
        if previous.marker != segments.SCAN and any(stray):
            photo_filter.left_out.add(UNUSED_SPACE)
            scrubbed[previous.end : previous.end + len(stray)] = bytes(len(stray))
        if body is None:
            scrubbed[part.start + 1] = segments.APP15  # full of zeros; every reader skips it
        scrubbed[part.start + 4 : part.end] = fitted(body or b"", len(part.body))
        previous = part
    if previous.marker != segments.SCAN and data[previous.end : -2].strip(b"\0\xff"):
        photo_filter.left_out.add(UNUSED_SPACE)
        scrubbed[previous.end : -2] = bytes(len(data) - 2 - previous.end)
    return bytes(scrubbed)


def _scrubbed_body(segment: Segment, photo_filter: MetadataFilter) -> bytes | None:
    """What stays of a segment, or None. Blocks that span several segments are scrubbed later."""
    body = segment.body
    if segment.holds(segments.EXIF):
        return scrub_exif(body, photo_filter)
    if segment.holds(XMP):
        packet = scrub_xmp(body[len(XMP) :], photo_filter)
        return fitted(XMP + packet, len(body), b" ") if packet else None
    if segment.holds(segments.JFIF) and body[_JFIF_BYTES:].lstrip(b"\0") not in (b"", b"AMPF"):
        photo_filter.left_out.add("the thumbnail")
        return body[:_JFIF_BYTES]
    if segment.holds(segments.ADOBE) and any(body[_ADOBE_BYTES:]):
        photo_filter.left_out.add(UNUSED_SPACE)
        return body[:_ADOBE_BYTES]
    is_about_other_pictures = segment.holds(segments.MPF) or segment.holds(segments.ISO_GAIN_MAP)
    if photo_filter.strips_all and is_about_other_pictures:
        photo_filter.left_out.add(AFTER_PICTURE)
        return None
    if segment.holds(segments.MPF):
        return _without_unique_ids(body, photo_filter)
    if segment.marker == segments.COMMENT and any(body):
        photo_filter.left_out.add(FREE_FORM)
        return None
    if segment.is_makers_own and (photo_filter.strips_all or not body.startswith(_FOR_OTHER_PARTS)):
        photo_filter.left_out.add(METADATA_NAMES["jpeg_segments"])
        return None
    return body


def _without_unique_ids(body: bytes, photo_filter: MetadataFilter) -> bytes | None:
    """Blank the pictures' IDs in an MPF index, since cameras make them from their serial number."""
    try:
        ids = ifd.Reader.for_tiff(body[len(segments.MPF) :]).first()[0].get(_MPF_UNIQUE_IDS)
    except ValueError:
        photo_filter.damaged.add("MPF index")
        return None
    if not ids or len(ids.value) <= 4 or not any(ids.value):
        return body
    photo_filter.left_out.add("the tags of its other pictures")
    return body.replace(ids.value, bytes(len(ids.value)))


def _scrub_joined(
    bodies: dict[Segment, bytes | None],
    name: bytes,
    piece_at: int,
    scrub: Callable[[bytes, MetadataFilter], bytes | None],
    photo_filter: MetadataFilter,
) -> bytes | None:
    """Scrub a block that spans the segments with this name, and update their `bodies`.

    Returns the new block if it changed and some of it stays, and otherwise None.
    """
    pieces = [part for part in bodies if part.holds(name)]
    if name == EXTENDED_XMP:
        pieces.sort(key=lambda part: part.body[:piece_at])
    block = b"".join(part.body[piece_at:] for part in pieces)
    kept = scrub(block, photo_filter) if block else block
    if kept == block:
        return None
    if kept:
        kept = fitted(kept, len(block), b" " if name == EXTENDED_XMP else b"\0")
    at = 0
    for part in pieces:
        size = len(part.body[piece_at:])
        bodies[part] = part.body[:piece_at] + kept[at : at + size] if kept else None
        at += size
    return kept


def _scrub_extended_xmp(bodies: dict[Segment, bytes | None], photo_filter: MetadataFilter) -> None:
    """Scrub extended XMP, and update the MD5 digest by which its segments refer to it."""
    if kept := _scrub_joined(bodies, EXTENDED_XMP, _PIECE_AT, scrub_xmp, photo_filter):
        first = next(part for part in bodies if part.holds(EXTENDED_XMP))
        old = first.body[len(EXTENDED_XMP) :][:_GUID_BYTES]
        new = hashlib.md5(kept, usedforsecurity=False).hexdigest().upper().encode()
        for part, body in bodies.items():
            if body and (part.holds(XMP) or part.holds(EXTENDED_XMP)):
                bodies[part] = body.replace(old, new[: len(old)])
