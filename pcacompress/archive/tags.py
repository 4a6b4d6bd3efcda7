"""The tagged fields of an archive's header: their tags, and how they are written and read."""

import struct
import zlib
from enum import IntEnum

from pcacompress.entropy.fields import Cursor, varint
from pcacompress.errors import LimitError, damaged, newer
from pcacompress.picture.metadata import MAX_METADATA_BYTES


class Tag(IntEnum):
    """The tag of each field. A reader skips an odd tag that it does not know, and refuses an even
    one, because the samples may depend on it."""

    END = 0
    RANGE = 2
    ALPHA = 4
    SPECIAL_VALUES = 6
    MASKED = 8
    CUBE = 10
    NODATA = 12
    CHECKSUM = 14
    BOOLEAN = 16
    CARRIED = 18
    SCALING = 20
    COMPLEX = 22
    CHUNK = 24
    VARIANT = 26
    QUALITY = 1
    DPI = 3
    ICC = 5
    EXIF = 7
    XMP = 9
    gAMA = 11
    cHRM = 13
    sRGB = 15
    cICP = 17
    PERCENTILE_RANGE = 19
    GUARANTEE = 21
    SCIENCE = 23
    SOURCE = 25
    IPTC = 27
    TEXT = 29
    GAIN_MAP = 31
    CLIP = 33
    mDCV = 35
    cLLI = 37
    PALETTE = 39
    JPEG_SEGMENTS = 41
    PNG_CHUNKS = 43
    CODING = 45
    BAND_BOUNDS = 47


def pack_fields(fields: dict[Tag, bytes | None]) -> list[bytes]:
    """The pieces to join: each field's tag, length and value, and then the end tag.

    A field whose value is None or empty is left out.
    """
    pieces = []
    for tag, value in fields.items():
        if value:
            pieces += [varint(tag), varint(len(value)), value]
    return [*pieces, varint(Tag.END)]


def unpack_fields(cursor: Cursor) -> dict[int, bytes]:
    """Read fields up to the end tag, and return their values by their tags."""
    fields: dict[int, bytes] = {}
    while (tag := cursor.varint()) != Tag.END:
        if tag in fields:
            raise damaged(f"its header holds field {tag} twice")
        if tag % 2 == 0 and tag not in list(Tag):
            raise newer(f"header field {tag}")
        fields[tag] = cursor.take(cursor.varint())
    return fields


def field_numbers(pattern: str, value: bytes) -> tuple[float, ...]:
    """The numbers in a field that must have exactly the layout of this `struct` pattern."""
    if len(value) != struct.calcsize(pattern):
        raise damaged("a header field is missing or has the wrong length")
    return struct.unpack(pattern, value)


def deflate(value: bytes | None) -> bytes | None:
    """Compress a block of metadata as raw deflate. An empty block gives None."""
    if value and len(value) > MAX_METADATA_BYTES:
        raise LimitError(f"a block of metadata is over the limit of {MAX_METADATA_BYTES:,} bytes")
    return zlib.compress(value, level=9, wbits=-15) if value else None


def inflate(value: bytes | None) -> bytes | None:
    """Undo `deflate`, without ever making more than MAX_METADATA_BYTES."""
    if value is None:
        return None
    unpacker = zlib.decompressobj(wbits=-15)
    try:
        plain = unpacker.decompress(value, MAX_METADATA_BYTES + 1)
    except zlib.error as error:
        raise damaged("its metadata cannot be inflated") from error
    if not unpacker.eof:
        raise damaged("its metadata is cut short or too large")
    return plain
