"""BMP files. Pillow knows few layouts of bit fields, and imagecodecs cuts them to 8 bits."""

import struct
from collections.abc import Iterator

import numpy as np

from pcacompress.formats.frames import pick_frame
from pcacompress.formats.metadata.filter import AFTER_PICTURE
from pcacompress.formats.palette import with_palette
from pcacompress.formats.pillow import from_pillow, select, write_pillow
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import check_pixel_limit
from pcacompress.settings.options import ReadSettings

_HEADER_AT, _MASKS_AT, _SPACE_AT, _PROFILE_AT = 14, 54, 70, 126
_OLDEST_HEADER, _COLOUR_HEADER, _NEWEST_HEADER = 12, 108, 124
_RUN_LENGTH, _FIELDS, _ALPHA_FIELDS = (1, 2), 3, 6
_FIVE_BITS_EACH = (0x7C00, 0x3E0, 0x1F)


def read_bmp(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.BmpImagePlugin import BmpImageFile

    data = file.content()
    header, bits, compression = struct.unpack_from("<I10xHI", data.ljust(34), _HEADER_AT)
    masks: tuple[int, ...] = ()
    if header not in (_OLDEST_HEADER, 64) and compression in (_FIELDS, _ALPHA_FIELDS):
        has_alpha = header >= 56 or compression == _ALPHA_FIELDS
        masks = struct.unpack_from(f"<{3 + has_alpha}I", data, _MASKS_AT)
    elif header != _OLDEST_HEADER and bits == 16:
        masks = _FIVE_BITS_EACH
    if bits in (16, 32) and masks and all(masks[:3]):
        raw = _from_fields(data, bits, [mask for mask in masks if mask], settings)
    else:
        file.stream.seek(0)
        image = select(BmpImageFile(file.stream), settings)
        raw = from_pillow(image)
        raw = with_palette(raw, image, settings) if image.mode == "P" else raw
    if header == _OLDEST_HEADER:
        return raw
    raw = _with_colour_space(raw, data, header)
    return raw.lacking(set(_unread(data, header, raw, sum(masks))))


def _with_colour_space(raw: Raw, data: bytes, header: int) -> Raw:
    space = data[_SPACE_AT : _SPACE_AT + 4][::-1] if header >= _COLOUR_HEADER else b""
    if space == b"MBED" and header == _NEWEST_HEADER:
        start, size = struct.unpack_from("<2I", data, _PROFILE_AT)
        return raw.having(icc=data[_HEADER_AT + start :][:size] or None)
    if space == bytes(4) and any(data[_SPACE_AT : _HEADER_AT + _COLOUR_HEADER]):
        return raw.lacking({"its primaries and gamma"})
    return raw.lacking({"a link to a colour profile"} if space == b"LINK" else set())


def _unread(data: bytes, header: int, raw: Raw, mask: int) -> Iterator[str]:
    """What the file holds beside its headers, palette, pixels and profile."""
    start, width, height, bits, compression, size = struct.unpack_from("<I4x2i2xH2I", data, 10)
    if compression not in _RUN_LENGTH:
        size = (width * bits + 31) // 32 * 4 * abs(height)
    if bits == 32 and len(data) >= start + size:
        spare = np.frombuffer(data, "<u4", size // 4, start) & (~(mask or 0xFFFFFF) & 0xFFFFFFFF)
        if spare.min() != spare.max():  # one value throughout is only a filler
            yield "the spare bits of its pixels, which may be alpha"
    tables = 4 << bits if bits <= 8 else 16  # the palette, or the bit fields
    rest = data[_HEADER_AT + header + tables : start] + data[start + size :]
    if any(rest.replace(raw.metadata.icc or b"", b"", 1)):
        yield AFTER_PICTURE


def _from_fields(data: bytes, bits: int, masks: list[int], settings: ReadSettings) -> Raw:
    start, width, height, across, down = struct.unpack_from("<I4x2i12x2i", data, 10)
    if width < 1 or not height:
        raise ValueError("it has no pixels")
    check_pixel_limit(width, abs(height), settings.max_pixels)
    pick_frame(1, settings.frame)
    strides = (width * bits + 31) // 32 * 4, bits // 8
    words = np.ndarray((abs(height), width), f"<u{bits // 8}", data, start, strides)
    dtype = np.uint8 if max(mask.bit_count() for mask in masks) <= 8 else np.uint16
    pixels = np.empty((*words.shape, len(masks)), dtype)
    for channel, mask in enumerate(masks):
        pixels[..., channel] = np.rint((words & mask) * (np.iinfo(dtype).max / mask))
    if len(masks) == 4 and not pixels[..., 3].any():  # declared and never filled, as is common
        pixels = pixels[..., :3]
    metadata = Metadata(dpi=(across * 0.0254, down * 0.0254))
    raw, depth = Raw(pixels[::-1] if height > 0 else pixels, metadata), 8 * pixels.itemsize
    is_scaled = any(mask.bit_count() != depth for mask in masks[: pixels.shape[2]])
    return raw.converted(f"its samples were scaled to {depth} bits") if is_scaled else raw


def write_bmp(picture: Picture) -> bytes:
    return write_pillow("BMP", picture)
