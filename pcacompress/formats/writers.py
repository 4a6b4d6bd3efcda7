"""The bytes of a file in each format that holds only pictures."""

import io
import struct
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from pcacompress.formats.boxes import JPEG2000_BLOCKS, boxes, packed_box
from pcacompress.formats.metadata import profiles
from pcacompress.formats.palette import indexed_png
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


def write_jpeg2000(picture: Picture) -> bytes:
    import imagecodecs

    data = bytes(imagecodecs.jpeg2k_encode(picture.to_array(), codecformat="jp2", planar=False))
    header, icc = next(box for box in boxes(data) if box.kind == b"jp2h"), picture.metadata.icc
    parts = [
        packed_box(b"colr", b"\2\0\0" + icc) if icc and kind == b"colr" else data[start:end]
        for kind, start, _, end in boxes(data, header.body, header.end)
    ]
    blocks = {name: getattr(picture.metadata, kind) for name, kind in JPEG2000_BLOCKS.items()}
    after = [packed_box(b"uuid", name + block) for name, block in blocks.items() if block]
    new_header = packed_box(b"jp2h", b"".join(parts))
    return b"".join([data[: header.start], new_header, *after, data[header.end :]])


def write_pnm(picture: Picture) -> bytes:
    layout = picture.layout
    magic, white = "P5" if layout.channels == 1 else "P6", np.iinfo(layout.dtype).max
    header = f"{magic}\n{layout.width} {layout.height}\n{white}\n".encode()
    return header + picture.colour.astype(layout.dtype.newbyteorder(">"), copy=False).tobytes()


def write_heic(picture: Picture, quality: int) -> bytes:
    import pillow_heif

    stream, picture = io.BytesIO(), _with_rgb_profile(picture)
    options = picture.metadata.pillow_options()
    frames = pillow_heif.from_pillow(Image.fromarray(picture.to_array()))
    frames.save(stream, quality=quality, chroma=444, **options)
    return stream.getvalue()


def write_as_rgb(name: str, picture: Picture, **options: Any) -> bytes:
    """For a format in which grey is three equal channels."""
    return write_pillow(name, _with_rgb_profile(picture), **options)


def _with_rgb_profile(picture: Picture) -> Picture:
    """Viewers ignore a grey profile on RGB pixels, or refuse the file."""
    icc = picture.metadata.icc
    if not icc or not profiles.is_grey(icc) or picture.layout.channels != 1:
        return picture
    return replace(
        picture,
        colour=picture.colour.repeat(3, axis=2),
        layout=replace(picture.layout, channels=3),
        metadata=replace(picture.metadata, icc=profiles.as_rgb(icc)),
    )


def write_pillow(name: str, picture: Picture, **options: Any) -> bytes:
    options |= picture.metadata.pillow_options()
    stream = io.BytesIO()
    Image.fromarray(picture.to_array()).save(stream, name, **options)
    return stream.getvalue()
