"""Decode and encode one segment (a strip or a tile) of a TIFF page.

The common compressions are decoded here, because tifffile pads a truncated segment with zeros and
ignores LERC's mask. The rare ones are left to tifffile.
"""

import io
from typing import Literal

import imagecodecs
import numpy as np
from PIL import Image
from PIL.ExifTags import Base
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR, TIFF, TiffFrame, TiffPage

from pcacompress.formats.tiff import lerc
from pcacompress.formats.tiff.claimed_size import check_claimed_size
from pcacompress.formats.tiff.coding import Coding
from pcacompress.samples.layout import Pixels

ByteOrder = Literal["<", ">"]

_MAY_BE_LOSSY = {
    compression
    for compression in COMPRESSION
    if "JPEG" in compression.name or "JP2" in compression.name
}
WEBP = (COMPRESSION.WEBP, COMPRESSION.WEBP_DEPRECATED)
BYTE_COMPRESSIONS = (
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.LZMA),
    *(COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.PIXTIFF),
    *(COMPRESSION.ZSTD, COMPRESSION.ZSTD_DEPRECATED),
)
"""Lossless compressions that work on plain bytes, whatever the samples' type."""
_FAX = {2: "tiff_ccitt", 3: "group3", 4: "group4"}  # as Pillow names them


def _has_plain_samples(coding: Coding, order: ByteOrder) -> bool:
    """Whether this module can turn its samples into bytes, and back."""
    fills_its_type = coding.bits == 8 * coding.type.itemsize or coding.is_complex_integer
    if coding.predictor == PREDICTOR.HORIZONTAL:
        return fills_its_type and coding.bits <= 64 and (coding.type.kind != "c" or order == "<")
    if coding.predictor == PREDICTOR.FLOATINGPOINT:
        return fills_its_type and coding.type.kind == "f"
    return coding.predictor == PREDICTOR.NONE and (fills_its_type or coding.is_packed)


def is_decoded_here(coding: Coding, order: ByteOrder) -> bool:
    """Whether `decode` handles this coding itself, rather than through tifffile."""
    is_common = coding.compression in (*BYTE_COMPRESSIONS, COMPRESSION.LERC)
    return is_common and _has_plain_samples(coding, order)


def can_encode(coding: Coding, order: ByteOrder) -> bool:
    """Whether `encode` can write this coding, and without loss."""
    if coding.compression in BYTE_COMPRESSIONS:
        return _has_plain_samples(coding, order)
    is_simple = coding.segment[0] == 1 and coding.predictor == PREDICTOR.NONE
    if coding.compression in _FAX:
        return is_simple and coding.bits == coding.shape[4] == 1
    is_simple &= coding.bits == 8 * coding.type.itemsize and coding.fill_order == 1
    if coding.compression == COMPRESSION.LERC:
        return is_simple and (order == "<" or coding.bits == 8)
    return is_simple and coding.compression in (*WEBP, COMPRESSION.PNG)


def may_be_lossy(keyframe: TiffPage) -> bool:
    """Whether the page's compression can lose detail. For WebP, the first chunk says whether."""
    if keyframe.compression in WEBP:
        keyframe.parent.filehandle.seek(max(keyframe.dataoffsets) + 12)
        return keyframe.parent.filehandle.read(4) != b"VP8L"
    return keyframe.compression in _MAY_BE_LOSSY


def decode(data: bytes, index: int, page: TiffFrame, keyframe: TiffPage, coding: Coding) -> Pixels:
    """Decode segment `index` to (depth, height, width, samples). A tile may keep its padding."""
    order = keyframe.parent.byteorder
    if is_decoded_here(coding, order):
        shape = coding.stored_shape(index)
        data = _decompressed(data, coding, coding.size((*coding.segment, shape[3])))
        return _from_bytes(data, _actual_shape(len(data), index, coding), coding, order)
    check_claimed_size(data, index, coding)
    if (
        coding.compression == COMPRESSION.JPEG
        and not keyframe.jpegheader
        and b"\xff\xd9" not in data
    ):
        raise EOFError(f"the JPEG in strip or tile {index} has no end")
    if coding.compression == COMPRESSION.JPEG and _has_unconverted_bands(data, keyframe):
        space = {1: "GRAYSCALE", 3: "RGB", 4: "CMYK"}.get(coding.shape[4], "UNKNOWN")
        bands = imagecodecs.jpeg_decode(
            data, tables=page.jpegtables, colorspace=space, outcolorspace=space
        )
        return np.atleast_3d(bands)[None]
    segment = keyframe.decode(
        data, index, jpegtables=page.jpegtables, jpegheader=keyframe.jpegheader
    )[0]
    assert segment is not None
    return segment


def _has_unconverted_bands(data: bytes, keyframe: TiffPage) -> bool:
    """Whether a JPEG's components are the bands themselves.

    Left to itself, libjpeg would take any three components for YCbCr and convert them.
    """
    is_colour = keyframe.photometric != PHOTOMETRIC.MINISBLACK or data[6:10] == b"JFIF"
    return keyframe.samplesperpixel > 1 and (keyframe.planarconfig == 2 or not is_colour)


def _decompressed(data: bytes, coding: Coding, max_bytes: int) -> bytes:
    if coding.fill_order == 2:  # each byte has its lowest bit first
        data = bytes(imagecodecs.bitorder_decode(data))
    if coding.compression == COMPRESSION.LERC:
        return lerc.decode(data, coding, max_bytes)
    if coding.compression == COMPRESSION.NONE:
        return data
    return bytes(TIFF.DECOMPRESSORS[coding.compression](data, out=max_bytes))


def _actual_shape(size: int, index: int, coding: Coding) -> tuple[int, ...]:
    """The shape of a segment that decompressed to `size` bytes. Some writers do not pad tiles."""
    stored = coding.stored_shape(index)
    if size >= coding.size(stored):
        return stored
    inner = coding.inner_shape(index)
    for shape in inner, (*inner[:2], *stored[2:]):
        if size == coding.size(shape):
            return shape
    raise EOFError(f"{'tile' if coding.tiled else 'strip'} {index} lacks some of its pixels")


def _from_bytes(data: bytes, shape: tuple[int, ...], coding: Coding, order: ByteOrder) -> Pixels:
    data = data[: coding.size(shape)]
    if coding.is_packed:
        row_samples = shape[2] * shape[3]
        unpacked = imagecodecs.packints_decode(data, coding.type, coding.bits, runlen=row_samples)
        return unpacked.reshape(shape)
    if coding.predictor == PREDICTOR.FLOATINGPOINT:
        return imagecodecs.floatpred_decode(np.frombuffer(data, coding.type).reshape(shape), axis=2)
    stored = _stored_type(coding)
    values: Pixels
    if coding.predictor == PREDICTOR.HORIZONTAL:  # differences of unsigned words, for any type
        steps = np.frombuffer(data, f"{order}u{coding.bits // 8}").reshape(shape)
        values = imagecodecs.delta_decode(steps.astype(f"u{steps.itemsize}"), axis=2).view(stored)
    else:
        values = np.frombuffer(data, order + stored)
    if coding.is_complex_integer:
        values = values.astype(f"f{coding.bits // 8}").view(coding.type)
    return values.reshape(shape)


def _stored_type(coding: Coding) -> str:
    """The NumPy type of the numbers in the file, without a byte order."""
    return f"i{coding.bits // 16}" if coding.is_complex_integer else coding.type.str[1:]


def encode(part: Pixels, coding: Coding, order: ByteOrder) -> bytes:
    """Encode a segment from its (depth, height, width, samples). An edge tile is padded."""
    shape = (*coding.segment, coding.shape[4]) if coding.tiled else part.shape
    if part.shape != shape:
        part = np.pad(
            part, [(0, full_size - size) for full_size, size in zip(shape, part.shape, strict=True)]
        )
    part = np.ascontiguousarray(part)
    if coding.compression == COMPRESSION.LERC:
        return lerc.encode(part[0], coding)
    if coding.compression in WEBP:
        return bytes(imagecodecs.webp_encode(part[0], lossless=True))
    if coding.compression == COMPRESSION.PNG:
        return bytes(imagecodecs.png_encode(part[0]))
    data = _compressed(_to_bytes(part, coding, order), shape, coding)
    return bytes(imagecodecs.bitorder_encode(data)) if coding.fill_order == 2 else data


def _to_bytes(part: Pixels, coding: Coding, order: ByteOrder) -> bytes:
    if coding.is_packed:
        return _packed(part, coding.bits)
    if coding.predictor == PREDICTOR.FLOATINGPOINT:
        return imagecodecs.floatpred_encode(part, axis=2).tobytes()
    if coding.is_complex_integer:
        limits = np.iinfo(_stored_type(coding))
        part = np.rint(part.view(part.real.dtype)).clip(limits.min, limits.max).astype(limits.dtype)
    if coding.predictor == PREDICTOR.HORIZONTAL:
        part = imagecodecs.delta_encode(part.view(f"u{coding.bits // 8}"), axis=2)
    return part.astype(part.dtype.newbyteorder(order), copy=False).tobytes()


def _packed(part: Pixels, bits: int) -> bytes:
    """Pack samples into `bits` bits each. They are clipped, since lossy coding may overshoot."""
    values = np.minimum(part, 2**bits - 1).astype(part.dtype.newbyteorder(">"))
    if bits > 1:
        values = np.unpackbits(values[..., None].view(np.uint8), axis=-1)[..., -bits:]
    return np.packbits(values.reshape(part.shape[0] * part.shape[1], -1), axis=1).tobytes()


def _compressed(data: bytes, shape: tuple[int, ...], coding: Coding) -> bytes:
    if coding.compression == COMPRESSION.NONE:
        return data
    if coding.compression in _FAX:
        return _fax(Image.frombytes("1", (shape[2], shape[1]), data), _FAX[coding.compression])
    if coding.compression == COMPRESSION.PACKBITS:  # no run may cross the end of a row
        rows = np.frombuffer(data, np.uint8).reshape(shape[0] * shape[1], -1)
        return bytes(imagecodecs.packbits_encode(rows, axis=-1))
    return bytes(TIFF.COMPRESSORS[coding.compression](data))


def _fax(image: Image.Image, compression: str) -> bytes:
    """imagecodecs has no fax encoder, so Pillow writes a TIFF of one strip, and we take that."""
    from PIL.TiffImagePlugin import TiffImageFile

    stream = io.BytesIO()
    image.save(stream, "TIFF", compression=compression, tiffinfo={Base.RowsPerStrip: image.height})
    stream.seek(0)
    tags = TiffImageFile(stream).tag_v2
    stream.seek(tags[Base.StripOffsets][0])
    return stream.read(tags[Base.StripByteCounts][0])
