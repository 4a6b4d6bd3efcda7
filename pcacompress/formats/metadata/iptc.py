"""Reading and filtering IPTC, the block of captions and keywords in JPEG and TIFF files.

A block is a series of *datasets*, each known by a record and a number. In a JPEG, the block is one
of Photoshop's *resources*.
"""

import struct
from collections.abc import Iterator

from pcacompress.formats.metadata.filter import MetadataFilter
from pcacompress.formats.metadata.private_text import POSITION, decoded, passes

# The number of the resource that holds IPTC.
PHOTOSHOP_RESOURCE = 0x0404
# The resources that need no note: IPTC, its digest, and the dpi.
PLAIN_RESOURCES = {PHOTOSHOP_RESOURCE, 0x0425, 0x03ED}
PHOTOSHOP_OTHERS = "Photoshop's own data, such as paths and layers"
# The datasets that `safe` keeps, and the XMP property that means the same as each.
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
_DATASET_START = 0x1C
_HEAD = struct.Struct(">3BH")  # that byte, the record, the number and the value's length


def datasets(block: bytes) -> Iterator[tuple[tuple[int, int], bytes]]:
    """The (record, number) and the value of each dataset."""
    at = 0
    while len(block) - at >= _HEAD.size and block[at] == _DATASET_START:
        _, record, number, length = _HEAD.unpack_from(block, at)
        at += _HEAD.size
        if length & 0x8000:  # a long value: this says how many bytes give its length
            start = at
            at = at + (length & 0x7FFF)
            length = int.from_bytes(block[start:at])
        yield (record, number), block[at : at + length]
        at += length


def safe_block(block: bytes, photo_filter: MetadataFilter) -> bytes | None:
    """Only the block's keywords, titles, captions, credits and dates. None if it has none."""
    kept = []
    for key, value in datasets(block):
        if key not in XMP_NAMES.keys() | FRAMING | _DATES or len(value) > 0x7FFF:
            photo_filter.left_out.add(POSITION if key in _PLACES else "other IPTC fields")
        elif passes(decoded(value), photo_filter):
            kept.append((key, value))
    if all(key in FRAMING for key, _ in kept):
        return None
    return b"".join(_HEAD.pack(_DATASET_START, *key, len(value)) + value for key, value in kept)


def as_resource(block: bytes, kind: int = PHOTOSHOP_RESOURCE) -> bytes:
    """Wrap a block as a Photoshop resource that has no name."""
    head = struct.pack(">4sH2xI", b"8BIM", kind, len(block))
    return head + block + bytes(len(block) % 2)


def from_resources(data: bytes) -> bytes | None:
    """The IPTC block among Photoshop's resources, or the data itself if it is not wrapped."""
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
