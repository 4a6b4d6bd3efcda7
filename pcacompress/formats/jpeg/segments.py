"""Splitting a JPEG file into its segments, including those that Pillow skips.

A segment is a marker, a length and a body. The *frame* segment gives the picture's size, and a
*scan* segment is followed by coded pixels.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

START, END = b"\xff\xd8", b"\xff\xd9"
SCAN = 0xDA
COMMENT = 0xFE
APP0, APP1, APP2, APP13, APP14, APP15 = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xEF
# How the body of each standard application segment begins.
XMP = b"http://ns.adobe.com/xap/1.0/\0"
EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
ISO_GAIN_MAP = b"urn:iso:std:iso:ts:21496:-1\0"
PHOTOSHOP = b"Photoshop 3.0\0"
JFIF = b"JFIF\0"
EXIF = b"Exif\0\0"
ICC = b"ICC_PROFILE\0"
MPF = b"MPF\0"
ADOBE = b"Adobe"
# The markers of the frame segments that libjpeg reads, and of tables and other settings.
FRAMES = {0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xCB}
TABLES = {0xC4, 0xCC, 0xDB, 0xDC, 0xDD}
# The standard kinds of application segment, by marker.
_STANDARD = {
    APP0: (JFIF,),
    APP1: (EXIF, XMP, EXTENDED_XMP),
    APP2: (ICC, MPF, ISO_GAIN_MAP),
    APP13: (PHOTOSHOP,),
    APP14: (ADOBE,),
}
MOST_BYTES = 65533  # in a segment's body
MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
"""Finds the next marker. A stuffed zero, a restart marker and padding do not count."""


class Segment(NamedTuple):
    """A segment's marker and body, and the offset in the file where it ends."""

    marker: int
    body: bytes
    end: int

    @property
    def start(self) -> int:
        """Where its marker lies."""
        return self.end - len(self.body) - 4

    def holds(self, name: bytes) -> bool:
        """Whether it is the standard kind of segment whose body starts with this name."""
        return name in _STANDARD.get(self.marker, ()) and self.body.startswith(name)

    @property
    def is_makers_own(self) -> bool:
        """Whether it is an application segment of a non-standard kind, and not just padding."""
        is_standard = self.body.startswith(_STANDARD.get(self.marker, ()))
        return APP0 <= self.marker <= APP15 and not is_standard and any(self.body)


def segment_at(data: bytes, at: int) -> Segment:
    end = at + 2 + max(2, int.from_bytes(data[at + 2 : at + 4]))
    return Segment(data[at + 1], data[at + 4 : end], end)


def head_segments(data: bytes, start: int = 0) -> Iterator[Segment]:
    """The segments of the picture at `start`, up to and including its first scan.

    Stray bytes between them are skipped.
    """
    at = start + len(START)
    while match := MARKER.search(data, at):
        segment = segment_at(data, match.start())
        yield segment
        if segment.marker == SCAN:
            return
        at = segment.end


def whole_picture(data: bytes, start: int = 0) -> tuple[list[Segment], int] | None:
    """Every segment of the picture at `start`, and its end. None if it has no proper end."""
    parts = list[Segment]()
    at = start + len(START)
    while match := MARKER.search(data, at):
        if match[0] == END:
            markers = {part.marker for part in parts}
            return (parts, match.end()) if SCAN in markers and markers & FRAMES else None
        segment = segment_at(data, match.start())
        parts.append(segment)
        is_metadata = APP0 <= segment.marker <= APP15 or segment.marker == COMMENT
        if not is_metadata and segment.marker not in {*FRAMES, *TABLES, SCAN}:
            break
        at = segment.end
    return None


def frame_of(parts: Iterable[Segment]) -> Segment | None:
    """The segment that gives the depth, the size and the channels."""
    return next((segment for segment in parts if segment.marker in FRAMES), None)


def makers_own(parts: Iterable[Segment]) -> bytes:
    """The non-standard application segments, packed end to end."""
    return b"".join(packed(part.marker, part.body) for part in parts if part.is_makers_own)


def packed(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body
