"""The segments of a JPEG file, for what Pillow passes over."""

import re
from collections.abc import Iterator
from typing import NamedTuple

START, END = b"\xff\xd8", b"\xff\xd9"
SCAN, APP0, APP1, APP2, APP13, APP14, COMMENT = 0xDA, 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xFE
XMP = b"http://ns.adobe.com/xap/1.0/\0"
EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
ISO_GAIN_MAP = b"urn:iso:std:iso:ts:21496:-1\0"
PHOTOSHOP = b"Photoshop 3.0\0"
MOST_BYTES = 65533  # in a segment's body
MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
"""What ends a scan's data: neither a stuffed byte, a restart nor padding."""


class Segment(NamedTuple):
    marker: int
    body: bytes
    end: int


def segment_at(data: bytes, at: int) -> Segment:
    end = at + 2 + max(2, int.from_bytes(data[at + 2 : at + 4]))
    return Segment(data[at + 1], data[at + 4 : end], end)


def head_segments(data: bytes, start: int = 0) -> Iterator[Segment]:
    """Up to and with the first scan's, of the picture at `start`. Stray bytes are passed over."""
    at = start + len(START)
    while found := MARKER.search(data, at):
        yield (segment := segment_at(data, found.start()))
        if segment.marker == SCAN:
            return
        at = segment.end


def packed(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body
