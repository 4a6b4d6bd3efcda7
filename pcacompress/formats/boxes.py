"""Reading and writing boxes, the nested records of MP4, HEIC, AVIF and JPEG 2000 files."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A box's kind is four letters. Apple's tags in a video have a number instead.
_KIND = re.compile(rb"[\w \xa9-]{4}|\0\0.[^\0]", re.DOTALL)
# The UUIDs of the boxes in which JPEG 2000 holds these fields of `Metadata`.
JPEG2000_BLOCKS = {
    b"JpgTiffExif->JP2": "exif",
    bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): "xmp",
    bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38"): "iptc",
}


class Box(NamedTuple):
    """A box's kind, and the offsets in the file of its start, its body and its end."""

    kind: bytes
    start: int
    body: int
    end: int


def boxes(data: bytes, start: int = 0, end: int | None = None) -> Iterator[Box]:
    """The boxes that follow one another from `start`, up to `end` or to bytes that are no box."""
    end = len(data) if end is None else end
    while start + 8 <= end and _KIND.fullmatch(kind := data[start + 4 : start + 8]):
        size, body = int.from_bytes(data[start : start + 4]), start + 8
        if size == 0:  # the box runs to the end
            size = end - start
        elif size == 1:  # a 64-bit size follows
            size, body = int.from_bytes(data[body : body + 8]), body + 8
        if body > min(start + size, end):
            return
        yield Box(kind, start, body, min(start + size, end))
        start += size


def blank_box(data: bytearray, box: Box) -> None:
    """Turn a box into free space of the same size, so that every offset in the file still holds."""
    data[box.start + 4 : box.start + 8] = b"free"
    data[box.body : box.end] = bytes(box.end - box.body)


def packed_box(kind: bytes, body: bytes) -> bytes:
    return (8 + len(body)).to_bytes(4) + kind + body


def find_box(data: bytes, *path: bytes, within: Box | None = None) -> Box | None:
    """Follow a path of kinds down through nested boxes, taking the first box of each kind."""
    for kind in path:
        inside = boxes(data, within.body, within.end) if within else boxes(data)
        if not (within := next((box for box in inside if box.kind == kind), None)):
            break
    return within
