"""Applying a metadata policy to a JPEG file, without touching its compressed pixels.

What must go is overwritten where it lies. So the offsets in MPF, XMP and makers' trailers still
hold, and the zeros cost an archive nothing.
"""

import hashlib
from collections.abc import Callable, Sequence

from pcacompress.formats.jpeg import segments, trailer
from pcacompress.formats.jpeg.segments import EXTENDED_XMP, XMP, Segment
from pcacompress.formats.metadata import ifd
from pcacompress.formats.metadata.filter import AFTER_PICTURE, UNUSED_SPACE, MetadataFilter
from pcacompress.formats.metadata.scrub import (
    NoRoomError,
    Scrubbed,
    fitted,
    scrub_embedded,
    scrub_exif,
    scrub_iptc,
    scrub_xmp,
)
from pcacompress.formats.metadata.words import FREE_FORM
from pcacompress.picture.metadata import METADATA_NAMES
from pcacompress.settings.options import MetadataPolicy

_JFIF_BYTES, _ADOBE_BYTES = 12, 12  # JFIF's are followed by the size of a thumbnail
_GUID_BYTES = 32
_PIECE_AT = len(EXTENDED_XMP) + _GUID_BYTES + 8  # after the whole's length and the piece's offset
_MPF_UNIQUE_IDS = 0xB003
# Apple's curve for a gain map, and the layout of a stereo pair.
_FOR_OTHER_PARTS = (b"AROT\0\0", b"_JPSJPS_")


def scrub_jpeg(data: bytes, policy: MetadataPolicy) -> Scrubbed:
    """None if the picture has no end marker, since anything might then follow its last pixel."""
    if not (picture := segments.whole_picture(data)):
        return None
    (parts, end), record = picture, MetadataFilter(bare=policy == "none")
    try:
        scrubbed = _scrubbed_picture(data[:end], parts, record)
    except NoRoomError:
        return None
    if record.bare and any(data[end:]):
        record.caught.add(AFTER_PICTURE)
        return scrubbed, record.notes()
    return scrubbed + scrubbed_trailer(data[end:], record), record.notes()


def scrubbed_trailer(data: bytes, policy: MetadataFilter) -> bytes:
    """With each part that is recognised scrubbed in its turn, and zeros everywhere else."""
    kept, unknown = bytearray(len(data)), bytearray(data)
    for kind, start, end in trailer.parts(data, 0):
        part = data[start:end]
        scrubbed = part if kind in ("depth", "label") else scrub_embedded(part, policy)
        kept[start:end] = scrubbed or bytes(len(part))
        unknown[start:end] = bytes(len(part))
    if unknown.count(0) < len(unknown):
        policy.caught.add(AFTER_PICTURE)
    return bytes(kept)


def _scrubbed_picture(data: bytes, parts: Sequence[Segment], policy: MetadataFilter) -> bytes:
    bodies = {part: _scrubbed_body(part, policy) for part in parts}
    _scrub_joined(bodies, segments.PHOTOSHOP, len(segments.PHOTOSHOP), scrub_iptc, policy)
    _scrub_extended_xmp(bodies, policy)
    result, previous = bytearray(data), Segment(0, b"", len(segments.START))
    for part, body in bodies.items():
        stray = data[previous.end : part.start].rstrip(b"\xff")
        if previous.marker != segments.SCAN and any(stray):
            policy.caught.add(UNUSED_SPACE)
            result[previous.end : previous.end + len(stray)] = bytes(len(stray))
        if body is None:
            result[part.start + 1] = segments.APP15  # of zeros, which every reader skips
        result[part.start + 4 : part.end] = fitted(body or b"", len(part.body))
        previous = part
    if previous.marker != segments.SCAN and data[previous.end : -2].strip(b"\0\xff"):
        policy.caught.add(UNUSED_SPACE)
        result[previous.end : -2] = bytes(len(data) - 2 - previous.end)
    return bytes(result)


def _scrubbed_body(segment: Segment, policy: MetadataFilter) -> bytes | None:
    """None if the segment must go. Blocks that span several segments are left for later."""
    body = segment.body
    if segment.holds(segments.EXIF):
        return scrub_exif(body, policy)
    if segment.holds(XMP):
        packet = scrub_xmp(body[len(XMP) :], policy)
        return packet and fitted(XMP + packet, len(body), b" ")
    if segment.holds(segments.JFIF) and body[_JFIF_BYTES:].lstrip(b"\0") not in (b"", b"AMPF"):
        policy.caught.add("the thumbnail")
        return body[:_JFIF_BYTES]
    if segment.holds(segments.ADOBE) and any(body[_ADOBE_BYTES:]):
        policy.caught.add(UNUSED_SPACE)
        return body[:_ADOBE_BYTES]
    if policy.bare and (segment.holds(segments.MPF) or segment.holds(segments.ISO_GAIN_MAP)):
        policy.caught.add(AFTER_PICTURE)
        return None
    if segment.holds(segments.MPF):
        return _without_unique_ids(body, policy)
    if segment.marker == segments.COMMENT and any(body):
        policy.caught.add(FREE_FORM)
        return None
    if segment.is_makers_own and (policy.bare or not body.startswith(_FOR_OTHER_PARTS)):
        policy.caught.add(METADATA_NAMES["jpeg_segments"])
        return None
    return body


def _without_unique_ids(body: bytes, policy: MetadataFilter) -> bytes | None:
    """An MPF index may list an ID for each picture, which cameras make from their serial number."""
    try:
        ids = ifd.Reader.for_tiff(body[len(segments.MPF) :]).first()[0].get(_MPF_UNIQUE_IDS)
    except ValueError:
        policy.damaged.add("MPF index")
        return None
    if not ids or len(ids.value) <= 4 or not any(ids.value):
        return body
    policy.caught.add("the tags of its other pictures")
    return body.replace(ids.value, bytes(len(ids.value)))


def _scrub_joined(
    bodies: dict[Segment, bytes | None],
    name: bytes,
    piece_at: int,
    scrub: Callable[[bytes, MetadataFilter], bytes | None],
    policy: MetadataFilter,
) -> bytes | None:
    """Scrub a block that goes on over several segments. Returns it if it stays, but has changed."""
    pieces = [part for part in bodies if part.holds(name)]
    if name == EXTENDED_XMP:
        pieces.sort(key=lambda part: part.body[:piece_at])
    block = b"".join(part.body[piece_at:] for part in pieces)
    if (kept := block and scrub(block, policy)) == block:
        return None
    kept, at = kept and fitted(kept, len(block), b" " if name == EXTENDED_XMP else b"\0"), 0
    for part in pieces:
        size = len(part.body[piece_at:])
        bodies[part] = kept and part.body[:piece_at] + kept[at : at + size]
        at += size
    return kept


def _scrub_extended_xmp(bodies: dict[Segment, bytes | None], policy: MetadataFilter) -> None:
    """Its pieces and the first packet name it by its MD5 digest, which has to follow a change."""
    if kept := _scrub_joined(bodies, EXTENDED_XMP, _PIECE_AT, scrub_xmp, policy):
        first = next(part for part in bodies if part.holds(EXTENDED_XMP))
        old = first.body[len(EXTENDED_XMP) :][:_GUID_BYTES]
        new = hashlib.md5(kept, usedforsecurity=False).hexdigest().upper().encode()
        for part, body in bodies.items():
            if body and (part.holds(XMP) or part.holds(EXTENDED_XMP)):
                bodies[part] = body.replace(old, new[: len(old)])
