"""The boxes of which MP4, HEIC, AVIF and JPEG 2000 files are made."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_KIND = re.compile(rb"[\w \xa9-]{4}|\0\0.[^\0]", re.DOTALL)  # Apple's tags go by number
# The names of the uuid boxes in which JPEG 2000 holds these fields of `Metadata`.
JPEG2000_BLOCKS = {
    b"JpgTiffExif->JP2": "exif",
    bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): "xmp",
    bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38"): "iptc",
}


class Box(NamedTuple):
    kind: bytes
    start: int
    body: int
    end: int


def boxes(data: bytes, start: int = 0, end: int | None = None) -> Iterator[Box]:
    """Those that follow each other from `start`, as far as they make sense."""
    end = len(data) if end is None else end
    while start + 8 <= end and _KIND.fullmatch(kind := data[start + 4 : start + 8]):
        size, body = int.from_bytes(data[start : start + 4]) or end - start, start + 8
        if size == 1:
            size, body = int.from_bytes(data[body : body + 8]), body + 8
        if not body <= min(start + size, end):
            return
        yield Box(kind, start, body, min(start + size, end))
        start += size


def blank_box(data: bytearray, box: Box) -> None:
    """Turn it into free space of the same size, so that every offset in the file still holds."""
    data[box.start + 4 : box.start + 8] = b"free"
    data[box.body : box.end] = bytes(box.end - box.body)


def packed_box(kind: bytes, body: bytes) -> bytes:
    return (8 + len(body)).to_bytes(4) + kind + body


def find_box(data: bytes, *path: bytes, within: Box | None = None) -> Box | None:
    """The first at the end of a path of kinds."""
    for kind in path:
        inside = boxes(data, within.body, within.end) if within else boxes(data)
        if not (within := next((box for box in inside if box.kind == kind), None)):
            break
    return within
