"""Lossless compression for the files that an archive holds as bytes, such as a stored JPEG.

A packed file is one byte that names the compression, the file's size as a varint, and the data.
"""

import re
from contextlib import suppress

from pcacompress.entropy.fields import Buffer, Cursor, varint
from pcacompress.errors import LimitError, damaged, newer
from pcacompress.settings.options import DEFAULT_MAX_SAMPLES

_UNCOMPRESSED, _ZSTANDARD, _JPEG_XL = range(3)
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_JPEG_METADATA = re.compile(rb"\xff[\xe0-\xef\xfe]")  # an application's segment, or a comment
_SMALL_BYTES = 1 << 20  # up to here, the slow levels of Zstandard take no noticeable time
# Zstandard cannot compress by more than this: a run of 128 KiB takes four bytes.
_BEST_RATIO = 1 << 15
_BYTES_PER_SAMPLE = 8  # in the widest type


def pack_file(data: bytes) -> bytes:
    """Compress a file. A JPEG becomes JPEG XL, which saves a fifth; others get Zstandard."""
    if transcoded := _as_jpeg_xl(data):
        coding, packed = _JPEG_XL, transcoded
    else:
        coding = _ZSTANDARD
        packed = _zstandard(data)
    if len(packed) >= len(data):
        coding, packed = _UNCOMPRESSED, data
    return bytes([coding]) + varint(len(data)) + packed


def _zstandard(data: bytes) -> bytes:
    import imagecodecs

    return bytes(imagecodecs.zstd_encode(data, level=15 if len(data) <= _SMALL_BYTES else 5))


def _as_jpeg_xl(data: bytes) -> bytes | None:
    """Recompress a JPEG. None if libjxl refuses it, or does not give it back byte for byte.

    libjxl refuses some metadata, and a trailing clip of over 4 MB. So it gets only the picture, and
    the bytes before and after that get Zstandard.
    """
    import imagecodecs

    if not data.startswith(_JPEG_START + b"\xff"):
        return None
    start = len(_JPEG_START)
    while _JPEG_METADATA.match(data, start):
        start += 2 + int.from_bytes(data[start + 2 : start + 4])
    end = data.find(_JPEG_END, start) + len(_JPEG_END)
    picture = _JPEG_START + data[start:end]
    with suppress(RuntimeError, ValueError):  # CMYK, 12 bits and arithmetic coding, for example
        packed = bytes(imagecodecs.jpegxl_encode_jpeg(picture))
        if imagecodecs.jpegxl_decode_jpeg(packed, numthreads=1) == picture:
            rest = _zstandard(data[:start] + data[end:])
            return varint(start) + varint(len(packed)) + packed + rest
    return None


def _from_jpeg_xl(packed: bytes, size: int) -> bytes:
    import imagecodecs

    cursor = Cursor(packed, "a carried file")
    start = cursor.varint()
    coded = cursor.take(cursor.varint())
    picture = bytes(imagecodecs.jpegxl_decode_jpeg(coded, numthreads=1))[len(_JPEG_START) :]
    rest = bytes(imagecodecs.zstd_decode(cursor.rest(), out=size))
    return rest[:start] + picture + rest[start:]


def unpack_file(packed: Buffer, max_pixels: int | None) -> bytes:
    """Undo `pack_file`."""
    import imagecodecs

    cursor = Cursor(packed, "a carried file")
    coding = cursor.take(1)[0]
    size = cursor.varint()
    data = cursor.rest()
    if coding > _JPEG_XL:
        raise newer(f"coding {coding} for a carried file")
    if size > _BEST_RATIO * len(data):
        raise damaged("a carried file has an impossible size")
    check_file_size(size, max_pixels)
    try:
        if coding == _ZSTANDARD:
            data = bytes(imagecodecs.zstd_decode(data, out=size))
        elif coding == _JPEG_XL:
            data = _from_jpeg_xl(data, size)
    except (RuntimeError, ValueError) as error:
        raise damaged("a carried file cannot be decompressed") from error
    if len(data) != size:
        raise damaged("a carried file has the wrong length")
    return data


def check_file_size(size: int, max_pixels: int | None) -> None:
    """Refuse a file that is larger than the largest array that `max_pixels` allows."""
    max_bytes = _BYTES_PER_SAMPLE * max(max_pixels or DEFAULT_MAX_SAMPLES, _SMALL_BYTES)
    if size > max_bytes:
        raise LimitError(
            f"it holds a file of {size:,} bytes, over the limit of {max_bytes:,}; "
            "raise it with --max-pixels"
        )
