"""Reading Apple's variant of PNG, which is found in iOS apps and starts with a CgBI chunk.

Its pixels have blue first, are premultiplied by their alpha, and are deflated with no zlib header.
"""

import struct
import zlib
from dataclasses import replace

from pcacompress.formats.pillow import PREMULTIPLIED
from pcacompress.formats.png.chunks import SIGNATURE, chunks, png_chunk
from pcacompress.formats.reader_results import Raw, unpremultiplied
from pcacompress.samples.limits import check_pixel_limit

_RGB, _RGBA = 2, 6


def is_apple_png(data: bytes) -> bool:
    return data.startswith(b"CgBI", len(SIGNATURE) + 4)


def standard_png(data: bytes, max_pixels: int | None) -> bytes:
    """The same samples in a file that libpng reads. Pass its pixels to `in_standard_order`."""
    parts = list(chunks(data))[1:]
    width, height, bits, colour_type = struct.unpack_from(">2I2B", parts[0].body)
    if bits != 8 or colour_type not in (_RGB, _RGBA):
        raise ValueError("Apple's variant of PNG is read only in 8-bit colour")
    check_pixel_limit(width, height, max_pixels)
    packed = b"".join(chunk.body for chunk in parts if chunk.name == b"IDAT")
    max_bytes = (
        4 * width + 2
    ) * height + 64  # each row starts with a byte, also in interlaced passes
    rows = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, max_bytes)
    others = [chunk.as_stored for chunk in parts if chunk.name not in (b"IDAT", b"IEND")]
    pixels = png_chunk(b"IDAT", zlib.compress(rows, 0))
    return b"".join([SIGNATURE, *others, pixels, png_chunk(b"IEND", b""), data[parts[-1].end :]])


def in_standard_order(raw: Raw) -> Raw:
    """Put red first, and divide the colour by the alpha."""
    pixels = raw.pixels[..., [2, 1, 0, 3][: raw.pixels.shape[2]]]
    if pixels.shape[2] == 3 or pixels[..., 3].min() == 255:
        return replace(raw, pixels=pixels)
    return replace(raw, pixels=unpremultiplied(pixels, 255)).with_conversion(PREMULTIPLIED)
