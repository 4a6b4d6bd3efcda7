"""Writing a PNG file."""

import io
import struct
import zlib

from pcacompress.formats.palette import indexed_image
from pcacompress.formats.png.chunks import (
    SIGNATURE,
    XMP_KEY,
    chunks,
    is_carried,
    png_chunk,
    text_chunk,
)
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata

_PNG_IHDR_END = 33  # the offset after the header chunk, where the metadata goes


def write_png(picture: Picture) -> bytes:
    """An 8-bit or 16-bit PNG with the picture's profile, gamma, EXIF, XMP, text and dpi."""
    png = _pixels_only(picture)
    metadata = picture.metadata
    ancillary = [png_chunk(name, body) for name, body in _metadata_chunks(metadata).items()]
    if metadata.xmp:
        ancillary.append(text_chunk(XMP_KEY, metadata.xmp))
    ancillary += [text_chunk(key, text.encode()) for key, text in metadata.text.items()]
    # An archive could hold any bytes here, so chunks that could change the picture are dropped.
    carried = chunks(SIGNATURE + (metadata.png_chunks or b""))
    ancillary += [png_chunk(chunk.name, chunk.body) for chunk in carried if is_carried(chunk.name)]
    return b"".join([png[:_PNG_IHDR_END], *ancillary, memoryview(png)[_PNG_IHDR_END:]])


def _pixels_only(picture: Picture) -> bytes:
    import imagecodecs

    if image := indexed_image(picture):
        stream = io.BytesIO()
        image.save(stream, "PNG")
        return stream.getvalue()
    # Run-length deflate is seven times as fast as Pillow's default, for files 6% larger.
    strategy = imagecodecs.PNG.STRATEGY.RLE
    paeth = imagecodecs.PNG.FILTER.PAETH
    return bytes(
        imagecodecs.png_encode(picture.to_array(), level=1, strategy=strategy, filter=paeth)
    )


def _metadata_chunks(metadata: Metadata) -> dict[bytes, bytes]:
    bodies = {name.encode(): body for name, body in metadata.png_colour.items()}
    if metadata.icc:
        bodies[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.dpi:
        bodies[b"pHYs"] = struct.pack(">IIB", *(round(dpi / 0.0254) for dpi in metadata.dpi), 1)
    if metadata.exif:
        bodies[b"eXIf"] = metadata.exif
    return bodies
