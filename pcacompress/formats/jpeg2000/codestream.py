"""Parse the marker segments of a JPEG 2000 codestream, and decode or encode its samples."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pcacompress.samples.layout import Pixels
from pcacompress.system.threads import thread_count

START = b"\xff\x4f\xff\x51"
"""The markers SOC and SIZ."""
COMMENT = b"\xff\x64"
EXACT_DEPTHS = range(4, 24)
"""The depths that OpenJPEG codes exactly. It overflows with more bits, and also with fewer."""
MOST_COMPONENTS = 4095  # imagecodecs codes no more

_CODING_STYLE, _TILE_PART, _TILE_DATA = b"\xff\x52", b"\xff\x90", b"\xff\x93"
_WAVELET_AT = 13  # an offset in the coding style; 0 there means the irreversible 9/7 wavelet
_COMMENT_TEXT_AT = 6  # the offset of the text in a comment segment
# Encoders sign their work with these comments. They would be wrong in a new codestream.
_ENCODERS_COMMENTS = (
    *(b"Created by OpenJPEG", b"Created by Grok", b"Creator: JasPer"),
    *(b"Kakadu-", b"Kdu-Layer-Info", b"OpenJPH"),
)


@dataclass(frozen=True)
class Codestream:
    """A codestream's bytes, and what its headers say. `data` may run past its end."""

    data: bytes
    shape: tuple[int, int, int]
    """Height, width and components."""
    depths: tuple[int, ...]
    """The bits in each component."""
    is_signed: bool
    has_mixed_depths: bool
    is_subsampled: bool
    is_irreversible: bool
    comments: tuple[slice, ...]
    """Where its comment segments lie in `data`, leaving out the encoder's signature."""

    @property
    def bits(self) -> int:
        return max(self.depths)

    @property
    def comment_text(self) -> bytes:
        texts = (self.data[where][_COMMENT_TEXT_AT:].strip(b" \0") for where in self.comments)
        return b"\n".join(texts)

    def with_comments_blanked(self) -> bytes:
        """The codestream with spaces for its comments. Other segments depend on their lengths."""
        data = bytearray(self.data)
        for where in self.comments:
            start = where.start + _COMMENT_TEXT_AT
            data[start : where.stop] = b" " * (where.stop - start)
        return bytes(data)


def parse_codestream(data: bytes) -> Codestream:
    if not data.startswith(START):
        raise ValueError("it has no codestream")
    right, bottom, left, top, *tiling, count = struct.unpack_from(">8IH", data, 8)
    components = list(struct.iter_unpack("3B", data[42 : 42 + 3 * count]))
    depths = [depth for depth, _, _ in components]  # one less than the bits, and 0x80 if signed
    segments = list(_segments(data))
    _check_tiles(data, segments, (right, bottom), tiling)
    styles = [data[where] for where in segments if data.startswith(_CODING_STYLE, where.start)]
    return Codestream(
        data,
        (bottom - top, right - left, count),
        tuple((depth & 0x7F) + 1 for depth in depths),
        is_signed=max(depths) > 0x7F,
        has_mixed_depths=len(set(depths)) > 1,
        is_subsampled=any((across, down) != (1, 1) for _, across, down in components),
        is_irreversible=any(style[_WAVELET_AT] == 0 for style in styles),
        comments=tuple(where for where in segments if _is_user_comment(data[where])),
    )


def _segments(data: bytes) -> Iterator[slice]:
    """Yield where each marker segment lies, in the main header and in every tile part's header."""
    at, part_end = 2, 0
    while data[at : at + 1] == b"\xff" and at + 4 <= len(data):
        if data.startswith(_TILE_DATA, at):
            if part_end <= at:  # the last tile part need not give its length
                return
            at = part_end
            continue
        if data.startswith(_TILE_PART, at):
            part_end = at + int.from_bytes(data[at + 6 : at + 10])
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        yield slice(at, min(end, len(data)))
        at = end


def _check_tiles(
    data: bytes, segments: list[slice], end: tuple[int, int], tiling: list[int]
) -> None:
    """Refuse missing tiles. OpenJPEG would allocate every tile claimed, and fill them with 0."""
    width, height, left, top = tiling
    expected = math.ceil((end[0] - left) / width) * math.ceil((end[1] - top) / height)
    parts = (data[where] for where in segments if data.startswith(_TILE_PART, where.start))
    present = len({part[4:6] for part in parts})  # these two bytes are the tile's number
    if present < expected:
        raise ValueError(f"it has {present:,} of its {expected:,} tiles")


def _is_user_comment(segment: bytes) -> bool:
    text = segment[_COMMENT_TEXT_AT:].strip(b" \0")
    return segment.startswith(COMMENT) and bool(text) and not text.startswith(_ENCODERS_COMMENTS)


def decode_samples(data: bytes) -> Pixels:
    """Decode to (H, W, C).

    A bare codestream gives its samples as stored. A whole file has its palette applied, and its YCC
    converted to RGB.
    """
    import imagecodecs

    return np.atleast_3d(imagecodecs.jpeg2k_decode(data, planar=False, numthreads=thread_count()))


def encode_samples(samples: Pixels, bits: int, comments: bytes = b"") -> bytes:
    """Encode (H, W, C) integers without loss, as one tile. `comments` are whole segments."""
    import imagecodecs

    data = bytes(
        imagecodecs.jpeg2k_encode(
            samples, codecformat="j2k", planar=False, bitspersample=bits, numthreads=thread_count()
        )
    )
    after_size = next(_segments(data)).stop
    return b"".join([data[:after_size], comments, data[after_size:]])
