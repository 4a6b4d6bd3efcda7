"""Writing a PNG."""

import struct
import zlib

from pcacompress.formats.png.palette import indexed_png
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata

_PNG_IHDR_END = 33


def write_png(picture: Picture) -> bytes:
    """An 8-bit or 16-bit PNG with the picture's profile, gamma, EXIF, XMP, text and dpi."""
    import imagecodecs

    # Run-length deflate is seven times as fast as Pillow's default, for files 6% larger.
    png = indexed_png(picture) or imagecodecs.png_encode(
        picture.to_array(),
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.PAETH,
    )
    chunks = [png_chunk(name, body) for name, body in _png_chunks(picture.metadata).items()]
    chunks += [_png_text(key, text) for key, text in picture.metadata.text.items()]
    return b"".join([png[:_PNG_IHDR_END], *chunks, memoryview(png)[_PNG_IHDR_END:]])


def png_chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def _png_text(key: str, text: str) -> bytes:
    """As tEXt where that will do, since some programs read no other kind."""
    label = key.encode("latin-1", "replace")[:79]
    if text.isascii():
        return png_chunk(b"tEXt", label + b"\0" + text.encode())
    return png_chunk(b"iTXt", label + bytes(5) + text.encode())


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
