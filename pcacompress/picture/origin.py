"""What an archive remembers of its source file. It holds no name and no path."""

from dataclasses import dataclass
from io import BufferedIOBase
from typing import BinaryIO, cast

DIGEST_BYTES = 8
# Archives number the formats from 1 in this order, so a new one goes last.
SOURCE_SUFFIXES = {
    "JPEG": ".jpg",
    "PNG": ".png",
    "WebP": ".webp",
    "AVIF": ".avif",
    "HEIC": ".heic",
    "TIFF": ".tif",
    "BMP": ".bmp",
    "GIF": ".gif",
    "PNM": ".pnm",
    "JPEG 2000": ".jp2",
    "NumPy": ".npy",
    "FITS": ".fits",
}


@dataclass(frozen=True)
class Origin:
    """`digest` is empty for one frame of a file, most of which was never read."""

    format: str
    digest: bytes = b""


def digest_of(stream: BinaryIO) -> bytes:
    """The start of the whole file's SHA-256."""
    import hashlib

    stream.seek(0)
    return hashlib.file_digest(cast(BufferedIOBase, stream), "sha256").digest()[:DIGEST_BYTES]
