"""Check the size that a strip or tile claims, if it is a picture file with a header of its own.

A decoder allocates whatever that header asks for, however small the TIFF's tags say it is.
"""

import math
import struct

from pcacompress.formats.jpeg import segments as jpeg
from pcacompress.formats.jpeg2000.codestream import START as JPEG2000_START
from pcacompress.formats.png.chunks import SIGNATURE as PNG_START
from pcacompress.formats.tiff.coding import Coding

# Writers pad segments and regroup their samples, so only a far larger size is refused.
_MOST_TIMES_LARGER = 4
_ALWAYS_ALLOWED = 1 << 22  # samples
_HEADER_BYTES = 42  # enough for every header that has its size at a fixed place
_JP2_START = b"\0\0\0\x0cjP  "


def check_claimed_size(data: bytes, index: int, coding: Coding) -> None:
    """Refuse a JPEG, JPEG 2000, PNG or WebP segment that is far larger than the tags say."""
    expected = math.prod(coding.segment) * coding.shape[4]
    if math.prod(_claimed_shape(data)) > max(_ALWAYS_ALLOWED, _MOST_TIMES_LARGER * expected):
        kind = "tile" if coding.tiled else "strip"
        raise ValueError(f"{kind} {index} claims to be far larger than its tags say")


def _claimed_shape(data: bytes) -> tuple[int, ...]:
    """The two sides, and the channels if there can be more than four. Empty if it is unknown."""
    if data.startswith(_JP2_START):
        data = data[data.find(JPEG2000_START) :]
    if len(data) < _HEADER_BYTES:
        data = data.ljust(_HEADER_BYTES, b"\0")
    if data.startswith(jpeg.START):
        frame = jpeg.frame_of(jpeg.head_segments(data))
        return struct.unpack_from(">xHHB", frame.body) if frame else ()
    if data.startswith(JPEG2000_START):
        right, bottom, left, top, channels = struct.unpack_from(">4I16xH", data, 8)
        return right - left, bottom - top, channels
    if data.startswith(PNG_START):
        return struct.unpack_from(">2I", data, 16)
    return _webp_sides(data) if data.startswith(b"RIFF") else ()


def _webp_sides(data: bytes) -> tuple[int, int]:
    """The width and the height. Each of WebP's three kinds of first chunk has its own layout."""
    if data[12:16] == b"VP8X":  # 24 bits each, less one
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data[12:16] == b"VP8L":  # 14 bits each, less one
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<2H", data, 26)  # 14 bits each, below two bits of scale
    return width & 0x3FFF, height & 0x3FFF
