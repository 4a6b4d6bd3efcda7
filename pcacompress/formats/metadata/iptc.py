"""IPTC's records, as JPEG and TIFF files hold them. Pillow reads them, but cannot write them."""

import struct
from collections.abc import Iterator

from pcacompress.formats.metadata.filter import MetadataFilter
from pcacompress.formats.metadata.words import POSITION, decoded, passes

PHOTOSHOP_RESOURCE = 0x0404
PLAIN_RESOURCES = {PHOTOSHOP_RESOURCE, 0x0425, 0x03ED}  # with its digest, and the dpi
PHOTOSHOP_OTHERS = "Photoshop's own data, such as paths and layers"
XMP_NAMES = {
    (2, 5): "dc:title",
    (2, 25): "dc:subject",
    (2, 80): "dc:creator",
    (2, 105): "photoshop:Headline",
    (2, 110): "photoshop:Credit",
    (2, 116): "dc:rights",
    (2, 120): "dc:description",
}
FRAMING = {(1, 0), (1, 90), (2, 0)}  # versions, and the character set
DATE, TIME = (2, 55), (2, 60)
_DATES = {DATE, TIME, (2, 62), (2, 63)}
_PLACES = {(2, number) for number in (26, 27, 90, 92, 95, 100, 101)}
_HEAD = struct.Struct(">3BH")


def datasets(block: bytes) -> Iterator[tuple[tuple[int, int], bytes]]:
    """Each one's record and number, and its value."""
    at = 0
    while len(block) - at >= _HEAD.size and block[at] == 0x1C:
        _, record, number, length = _HEAD.unpack_from(block, at)
        at += _HEAD.size
        if length & 0x8000:  # the length of its length
            start, at = at, at + (length & 0x7FFF)
            length = int.from_bytes(block[start:at])
        yield (record, number), block[at : at + length]
        at += length


def safe_block(block: bytes, policy: MetadataFilter) -> bytes | None:
    """Only keywords, titles, captions, credits and dates."""
    kept = []
    for key, value in datasets(block):
        if key not in XMP_NAMES.keys() | FRAMING | _DATES or len(value) > 0x7FFF:
            policy.caught.add(POSITION if key in _PLACES else "other IPTC fields")
        elif passes(decoded(value), policy):
            kept.append((key, value))
    if all(key in FRAMING for key, _ in kept):
        return None
    return b"".join(_HEAD.pack(0x1C, *key, len(value)) + value for key, value in kept)


def as_resource(block: bytes, kind: int = PHOTOSHOP_RESOURCE) -> bytes:
    """Wrapped as Photoshop does, with no name."""
    head = struct.pack(">4sH2xI", b"8BIM", kind, len(block))
    return head + block + bytes(len(block) % 2)


def from_resources(data: bytes) -> bytes | None:
    """The reverse, among any other resources. Bare records stay as they are."""
    if not data.startswith(b"8BIM"):
        return data
    return next((body for kind, body in resources(data) if kind == PHOTOSHOP_RESOURCE), None)


def resources(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and the body of each of Photoshop's resources."""
    at = 0
    while data.startswith(b"8BIM", at):
        kind = int.from_bytes(data[at + 4 : at + 6])
        at += 12 + (int.from_bytes(data[at + 6 : at + 7]) & ~1)  # past its name and its length
        length = int.from_bytes(data[at - 4 : at])
        yield kind, data[at : at + length]
        at += length + length % 2
