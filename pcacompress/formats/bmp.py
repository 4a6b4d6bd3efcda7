"""Reading and writing BMP files.

Pixels that are stored as bit fields are unpacked here, because Pillow knows few of their layouts
and imagecodecs cuts them to 8 bits.
"""

import struct
from collections.abc import Iterator

import numpy as np

from pcacompress.formats.frames import pick_frame
from pcacompress.formats.metadata.filter import AFTER_PICTURE
from pcacompress.formats.palette import with_palette
from pcacompress.formats.pillow import from_pillow, select_frame, write_pillow
from pcacompress.formats.reader_results import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.limits import check_pixel_limit
from pcacompress.settings.options import ReadSettings

# Offsets in the file.
_HEADER_AT, _MASKS_AT, _COLOUR_SPACE_AT, _PROFILE_AT = 14, 54, 70, 126
# The size of the header tells its version.
_OLDEST_HEADER = 12
_ALPHA_HEADER = 56  # the first with a mask for alpha
_OS2_HEADER = 64
_COLOUR_HEADER = 108  # the first with a colour space
_NEWEST_HEADER = 124
# Values of the compression field.
_RUN_LENGTH, _BIT_FIELDS, _ALPHA_BIT_FIELDS = (1, 2), 3, 6
# The masks of red, green and blue in a 16-bit file that gives none.
_FIVE_BITS_EACH = (0x7C00, 0x3E0, 0x1F)


def read_bmp(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.BmpImagePlugin import BmpImageFile

    data = file.content()
    header_size, bits, compression = struct.unpack_from("<I10xHI", data.ljust(34), _HEADER_AT)
    masks: tuple[int, ...] = ()
    has_bit_fields = compression in (_BIT_FIELDS, _ALPHA_BIT_FIELDS)
    if has_bit_fields and header_size not in (_OLDEST_HEADER, _OS2_HEADER):
        has_alpha = header_size >= _ALPHA_HEADER or compression == _ALPHA_BIT_FIELDS
        masks = struct.unpack_from("<4I" if has_alpha else "<3I", data, _MASKS_AT)
    elif header_size != _OLDEST_HEADER and bits == 16:
        masks = _FIVE_BITS_EACH
    if bits in (16, 32) and masks and all(masks[:3]):
        raw = _from_bit_fields(data, bits, [mask for mask in masks if mask], settings)
    else:
        file.stream.seek(0)
        image = select_frame(BmpImageFile(file.stream), settings)
        raw = from_pillow(image)
        raw = with_palette(raw, image, settings) if image.mode == "P" else raw
    if header_size == _OLDEST_HEADER:
        return raw
    raw = _with_colour_space(raw, data, header_size)
    return raw.with_left_out(set(_unread_parts(data, header_size, raw, sum(masks))))


def _with_colour_space(raw: Raw, data: bytes, header_size: int) -> Raw:
    """Add an embedded profile, or record that a colour space of another kind is left out."""
    space = (
        data[_COLOUR_SPACE_AT : _COLOUR_SPACE_AT + 4][::-1]
        if header_size >= _COLOUR_HEADER
        else b""
    )
    # "MBED" means an embedded profile, and four zeros mean that the header gives the primaries.
    if space == b"MBED" and header_size == _NEWEST_HEADER:
        start, size = struct.unpack_from("<2I", data, _PROFILE_AT)
        return raw.with_metadata(icc=data[_HEADER_AT + start :][:size] or None)
    if space == bytes(4) and any(data[_COLOUR_SPACE_AT : _HEADER_AT + _COLOUR_HEADER]):
        return raw.with_left_out({"its primaries and gamma"})
    return raw.with_left_out({"a link to a colour profile"} if space == b"LINK" else set())


def _unread_parts(data: bytes, header_size: int, raw: Raw, mask: int) -> Iterator[str]:
    """Name what the file holds beside its headers, palette, pixels and profile.

    `mask` has the bits of a pixel that were read, or is 0 if the file has no bit fields.
    """
    start, width, height, bits, compression, size = struct.unpack_from("<I4x2i2xH2I", data, 10)
    if compression not in _RUN_LENGTH:
        size = _row_bytes(width, bits) * abs(height)
    if bits == 32 and len(data) >= start + size:
        read_bits = mask or 0xFFFFFF  # without bit fields, the colour is in the low 24 bits
        spare = np.frombuffer(data, "<u4", size // 4, start) & (0xFFFFFFFF & ~read_bits)
        if spare.min() != spare.max():  # one value throughout is only a filler
            yield "the spare bits of its pixels, which may be alpha"
    tables = 4 << bits if bits <= 8 else 16  # the palette, or the bit fields
    rest = data[_HEADER_AT + header_size + tables : start] + data[start + size :]
    if any(rest.replace(raw.metadata.icc or b"", b"", 1)):
        yield AFTER_PICTURE


def _from_bit_fields(data: bytes, bits: int, masks: list[int], settings: ReadSettings) -> Raw:
    """Unpack the channel under each mask, scaled to 8 bits, or to 16 if any is deeper than 8."""
    start, width, height, across, down = struct.unpack_from("<I4x2i12x2i", data, 10)
    if width < 1 or not height:
        raise ValueError("it has no pixels")
    check_pixel_limit(width, abs(height), settings.max_pixels)
    pick_frame(1, settings.frame)  # refuses any frame but 0
    strides = _row_bytes(width, bits), bits // 8
    words = np.ndarray(
        (abs(height), width), f"<u{bits // 8}", buffer=data, offset=start, strides=strides
    )
    dtype = np.uint8 if max(mask.bit_count() for mask in masks) <= 8 else np.uint16
    pixels = np.empty((*words.shape, len(masks)), dtype)
    for channel, mask in enumerate(masks):
        pixels[..., channel] = np.rint((words & mask) * (np.iinfo(dtype).max / mask))
    if len(masks) == 4 and not pixels[..., 3].any():  # many programs declare alpha and leave it 0
        pixels = pixels[..., :3]
    metadata = Metadata(dpi=(across * 0.0254, down * 0.0254))  # from pixels per metre
    raw = Raw(pixels[::-1] if height > 0 else pixels, metadata)
    depth = 8 * pixels.itemsize
    is_scaled = any(mask.bit_count() != depth for mask in masks[: pixels.shape[2]])
    return raw.with_conversion(f"its samples were scaled to {depth} bits") if is_scaled else raw


def _row_bytes(width: int, bits: int) -> int:
    """Each row is padded to a multiple of four bytes."""
    return (width * bits + 31) // 32 * 4


def write_bmp(picture: Picture) -> bytes:
    return write_pillow("BMP", picture)
