"""Write a new JPEG 2000 file, or restore one from its skeleton. Both are coded without loss."""

import struct
from typing import Any, BinaryIO

import numpy as np

from pcacompress.errors import damaged
from pcacompress.formats.boxes import find_box, packed_box
from pcacompress.formats.jpeg2000.codestream import COMMENT, EXACT_DEPTHS, encode_samples
from pcacompress.formats.jpeg2000.container import (
    CODESTREAM,
    GREY,
    SIGNATURE,
    SRGB,
    metadata_boxes,
)
from pcacompress.formats.jpeg2000.read import ARRAY_NAME
from pcacompress.formats.restore import Decoder
from pcacompress.formats.skeleton import Skeleton
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels

_FILE_TYPE = packed_box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
_WAVELET_CODING = 7  # the only kind of compression that a JP2 header can name


def write_jpeg2000(picture: Picture) -> bytes:
    samples = np.atleast_3d(picture.to_array())
    bits = 8 * samples.itemsize
    colours = picture.layout.channels
    icc = picture.metadata.icc
    space = b"\2\0\0" + icc if icc else struct.pack(">B2xI", 1, GREY if colours == 1 else SRGB)
    header = packed_box(b"ihdr", struct.pack(">2IH2B2x", *samples.shape, bits - 1, _WAVELET_CODING))
    header += packed_box(b"colr", space)
    if picture.alpha is not None:  # each channel's number, its type and its colour
        channels = [(number, 0, number + 1) for number in range(colours)]
        channels.append((colours, 1, 0))  # type 1 is alpha, and colour 0 means the whole picture
        header += packed_box(
            b"cdef", len(channels).to_bytes(2) + np.array(channels, ">u2").tobytes()
        )
    boxes = [SIGNATURE, _FILE_TYPE, packed_box(b"jp2h", header), metadata_boxes(picture.metadata)]
    return b"".join([*boxes, packed_box(CODESTREAM, encode_samples(samples, bits))])


def restore_jpeg2000(skeleton: Skeleton, decoded: Decoder, stream: BinaryIO) -> None:
    """The restore instructions give the depth in bits and, for a picture, its channels' order."""
    data = skeleton.data
    bits = skeleton.instructions.get("bits")
    if not isinstance(bits, int) or bits not in EXACT_DEPTHS:
        raise damaged("its JPEG 2000 depth is impossible")
    samples = _components(decoded(ARRAY_NAME), bits, skeleton.instructions.get("order"))
    if not data.startswith(SIGNATURE):
        stream.write(encode_samples(samples, bits, _checked_comments(data)))
        return
    box, header = find_box(data, CODESTREAM), find_box(data, b"jp2h", b"ihdr")
    size = struct.pack(">2I", *samples.shape[:2])
    if not box or not header or not data.startswith(size, header.body):
        raise damaged("its picture does not fit its JPEG 2000 header")
    codestream = encode_samples(samples, bits, _checked_comments(data[box.body : box.end]))
    stream.writelines([data[: box.start], packed_box(CODESTREAM, codestream), data[box.end :]])


def _components(picture: Picture, bits: int, order: Any) -> Pixels:
    """The samples as (H, W, C) in the codestream's order. Lossy ones are clipped to `bits`."""
    samples = np.atleast_3d(picture.to_array())
    kind = samples.dtype.kind
    numbers = list(range(samples.shape[2]))
    size = np.min_scalar_type(2**bits - 1).itemsize
    is_order = isinstance(order, list) and sorted(order, key=str) == numbers
    if kind not in "iu" or samples.itemsize != size or samples.ndim > 3 or (order and not is_order):
        raise damaged("its samples do not fit its JPEG 2000 header")
    if order and order != numbers:
        samples = samples[..., np.argsort(order)]
    lowest = -(1 << (bits - 1)) if kind == "i" else 0
    return samples.clip(lowest, lowest + (1 << bits) - 1) if picture.loss else samples


def _checked_comments(segments: bytes) -> bytes:
    """Allow only comment segments. Any other kind would change how the codestream is decoded."""
    at = 0
    while segments.startswith(COMMENT, at):
        at += 2 + int.from_bytes(segments[at + 2 : at + 4])
    if at != len(segments):
        raise damaged("its JPEG 2000 comments cannot be read")
    return segments
