"""WebP files."""

import io
from dataclasses import replace
from typing import BinaryIO

from pcacompress.formats.pillow import (
    from_pillow,
    select,
    with_rgb_profile,
    write_pillow,
)
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.settings.options import ReadSettings


def read_webp(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.WebPImagePlugin import WebPImageFile

    raw = from_pillow(select(WebPImageFile(file.stream), settings))
    return replace(raw, lossy=is_lossy_webp(file.stream))


def is_lossy_webp(stream: BinaryIO | None) -> bool:
    """By its first frame's chunk. Once Pillow has let go of the file, it is taken to be lossy."""
    if stream is None or stream.closed:
        return True
    stream.seek(12)
    while len(head := stream.read(8)) == 8 and head[:4] not in (b"VP8 ", b"VP8L"):
        length = int.from_bytes(head[4:], "little")
        stream.seek(16 if head[:4] == b"ANMF" else length + length % 2, io.SEEK_CUR)
    return head[:4] != b"VP8L"


def write_webp(picture: Picture) -> bytes:
    picture = with_rgb_profile(picture)
    return write_pillow("WEBP", picture, lossless=True, exact=True, method=1, quality=25)
