"""Compressing a carried file so that every byte of it comes back."""

from contextlib import suppress

from pcacompress.entropy.fields import Buffer, Cursor, varint
from pcacompress.errors import LimitError, damaged, newer
from pcacompress.settings.options import DEFAULT_MAX_SAMPLES

_PLAIN, _ZSTANDARD, _JPEG_XL = range(3)
_SMALL_BYTES = 1 << 20  # up to here, the slow levels of Zstandard take no noticeable time
_BEST_RATIO = 1 << 15  # Zstandard's: a run of 128 KiB takes four bytes
_BYTES_PER_SAMPLE = 8


def pack_file(data: bytes) -> bytes:
    """A JPEG becomes JPEG XL, which is about a fifth smaller. Other files get Zstandard."""
    import imagecodecs

    if transcoded := _as_jpeg_xl(data):
        coding, packed = _JPEG_XL, transcoded
    else:
        level = 15 if len(data) <= _SMALL_BYTES else 5
        coding, packed = _ZSTANDARD, bytes(imagecodecs.zstd_encode(data, level=level))
    if len(packed) >= len(data):
        coding, packed = _PLAIN, data
    return bytes([coding]) + varint(len(data)) + packed


def _as_jpeg_xl(data: bytes) -> bytes | None:
    """None unless it is a JPEG that libjxl takes, and gives back byte for byte."""
    import imagecodecs

    if data.startswith(b"\xff\xd8\xff"):
        with suppress(RuntimeError, ValueError):  # CMYK, 12 bits and arithmetic coding, for example
            packed = bytes(imagecodecs.jpegxl_encode_jpeg(data))
            if imagecodecs.jpegxl_decode_jpeg(packed) == data:
                return packed
    return None


def unpack_file(packed: Buffer, max_pixels: int | None) -> bytes:
    """Undo `pack_file`."""
    import imagecodecs

    cursor = Cursor(packed, "a carried file")
    coding, size, data = cursor.take(1)[0], cursor.varint(), cursor.rest()
    if coding > _JPEG_XL:
        raise newer(f"coding {coding} for a carried file")
    if size > _BEST_RATIO * len(data):
        raise damaged("a carried file has an impossible size")
    check_file_size(size, max_pixels)
    try:
        if coding == _ZSTANDARD:
            data = bytes(imagecodecs.zstd_decode(data, out=size))
        elif coding == _JPEG_XL:
            data = bytes(imagecodecs.jpegxl_decode_jpeg(data))
    except (RuntimeError, ValueError) as error:
        raise damaged("a carried file cannot be decompressed") from error
    if len(data) != size:
        raise damaged("a carried file has the wrong length")
    return data


def check_file_size(size: int, max_pixels: int | None) -> None:
    """Refuse a file that is larger than the largest array allowed could be."""
    most = _BYTES_PER_SAMPLE * max(max_pixels or DEFAULT_MAX_SAMPLES, _SMALL_BYTES)
    if size > most:
        raise LimitError(
            f"it holds a file of {size:,} bytes, over the limit of {most:,}; "
            "raise it with --max-pixels"
        )
