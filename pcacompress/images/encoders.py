"""The bytes of a file in each format that holds only pictures."""

import io
import struct
import zlib
from typing import Any

import numpy as np
from PIL import Image

from pcacompress.images.picture import Metadata, Picture

_PNG_IHDR_END = 33


def write_png(picture: Picture) -> bytes:
    """An 8-bit or 16-bit PNG with the picture's profile, gamma, EXIF, XMP and dpi."""
    import imagecodecs

    # Run-length deflate is seven times as fast as Pillow's default, for files 6% larger.
    png = imagecodecs.png_encode(
        picture.to_array(),
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.PAETH,
    )
    chunks = [
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        for name, body in _png_chunks(picture.metadata).items()
    ]
    return b"".join([png[:_PNG_IHDR_END], *chunks, memoryview(png)[_PNG_IHDR_END:]])


def _png_chunks(metadata: Metadata) -> dict[bytes, bytes]:
    chunks = {name.encode(): body for name, body in metadata.png_colour.items()}
    if metadata.icc:
        chunks[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.dpi:
        chunks[b"pHYs"] = struct.pack(">IIB", *(round(dpi / 0.0254) for dpi in metadata.dpi), 1)
    if metadata.exif:
        chunks[b"eXIf"] = metadata.exif
    if metadata.xmp:
        chunks[b"iTXt"] = b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp
    return chunks


def write_jpeg2000(picture: Picture) -> bytes:
    import imagecodecs

    return bytes(imagecodecs.jpeg2k_encode(picture.to_array(), codecformat="jp2", planar=False))


def write_pnm(picture: Picture) -> bytes:
    layout = picture.layout
    magic, white = "P5" if layout.channels == 1 else "P6", np.iinfo(layout.dtype).max
    header = f"{magic}\n{layout.width} {layout.height}\n{white}\n".encode()
    return header + picture.colour.astype(layout.dtype.newbyteorder(">"), copy=False).tobytes()


def write_pillow(name: str, picture: Picture, **options: Any) -> bytes:
    options |= picture.metadata.pillow_options()
    stream = io.BytesIO()
    Image.fromarray(picture.to_array()).save(stream, name, **options)
    return stream.getvalue()
