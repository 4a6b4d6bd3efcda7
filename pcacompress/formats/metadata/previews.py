"""Remove the pictures inside a photo's metadata, which would show what a crop has cut away."""

import re
from dataclasses import replace

from pcacompress.formats.jpeg import segments
from pcacompress.formats.metadata import exif, xmp
from pcacompress.picture.metadata import Metadata

_JPEG_START = re.compile(re.escape(segments.START + b"\xff"))


def without_previews(metadata: Metadata) -> Metadata:
    """The metadata without the EXIF thumbnail, and without any other picture that can be found."""
    tags = metadata.exif and exif.without_thumbnail(metadata.exif)
    return replace(
        metadata,
        exif=_with_jpegs_zeroed(tags),
        iptc=_with_jpegs_zeroed(metadata.iptc),
        png_chunks=_with_jpegs_zeroed(metadata.png_chunks),  # the writer makes new checksums
        xmp=metadata.xmp and xmp.without_pictures(metadata.xmp),
    )


def preview_kinds(metadata: Metadata) -> dict[str, str]:
    """Like `Metadata.kinds`, for the previews: their name in messages, if there are any."""
    has_previews = without_previews(metadata) != metadata
    return {"previews": "the previews in its metadata"} if has_previews else {}


def _with_jpegs_zeroed(block: bytes | None) -> bytes | None:
    """Overwrite each whole JPEG in a block. Nothing moves, since that would break maker notes."""
    if not block:
        return block
    zeroed = bytearray(block)
    end = 0
    for match in _JPEG_START.finditer(block):
        start = match.start()
        if start >= end and (picture := segments.whole_picture(block, start)):
            _, end = picture
            zeroed[start:end] = bytes(end - start)
    return bytes(zeroed)
