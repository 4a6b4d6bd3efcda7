"""Decoding and encoding one strip or tile.

The common codings are decoded here, since tifffile pads a segment that is cut short and ignores
LERC's mask. The rare ones are left to it.
"""

import io
from typing import Literal

import imagecodecs
import numpy as np
from PIL import Image
from PIL.ExifTags import Base
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR, TIFF, TiffFrame, TiffPage

from pcacompress.formats.tiff import lerc
from pcacompress.formats.tiff.coding import Coding
from pcacompress.samples.layout import Pixels

ByteOrder = Literal["<", ">"]

_MAY_BE_LOSSY = {
    compression
    for compression in COMPRESSION
    if "JPEG" in compression.name or "JP2" in compression.name
}
WEBP = (COMPRESSION.WEBP, COMPRESSION.WEBP_DEPRECATED)
OF_BYTES = (
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.LZMA),
    *(COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.PIXTIFF),
    *(COMPRESSION.ZSTD, COMPRESSION.ZSTD_DEPRECATED),
)
"""The compressions that know nothing of samples, and lose nothing."""
_FAX = {2: "tiff_ccitt", 3: "group3", 4: "group4"}  # as Pillow names them


def _has_plain_samples(coding: Coding, order: ByteOrder) -> bool:
    """Whether this module can turn its samples into bytes, and back."""
    is_whole = coding.bits == 8 * coding.type.itemsize or coding.is_complex_integer
    if coding.predictor == PREDICTOR.HORIZONTAL:
        return is_whole and coding.bits <= 64 and (coding.type.kind != "c" or order == "<")
    if coding.predictor == PREDICTOR.FLOATINGPOINT:
        return is_whole and coding.type.kind == "f"
    return coding.predictor == PREDICTOR.NONE and (is_whole or coding.is_packed)


def is_decoded_here(coding: Coding, order: ByteOrder) -> bool:
    return coding.compression in (*OF_BYTES, COMPRESSION.LERC) and _has_plain_samples(coding, order)


def can_encode(coding: Coding, order: ByteOrder) -> bool:
    """Whether `encode` can write this coding, and without loss."""
    if coding.compression in OF_BYTES:
        return _has_plain_samples(coding, order)
    is_flat = coding.segment[0] == 1 and coding.predictor == PREDICTOR.NONE
    if coding.compression in _FAX:
        return is_flat and coding.bits == coding.shape[4] == 1
    is_flat &= coding.bits == 8 * coding.type.itemsize and coding.fill_order == 1
    if coding.compression == COMPRESSION.LERC:
        return is_flat and (order == "<" or coding.bits == 8)
    return is_flat and coding.compression in (*WEBP, COMPRESSION.PNG)


def may_be_lossy(key: TiffPage) -> bool:
    """Whether its compression is of a kind that loses detail. WebP's first chunk says which."""
    if key.compression in WEBP:
        key.parent.filehandle.seek(max(key.dataoffsets) + 12)
        return key.parent.filehandle.read(4) != b"VP8L"
    return key.compression in _MAY_BE_LOSSY


def decode(data: bytes, index: int, page: TiffFrame, key: TiffPage, coding: Coding) -> Pixels:
    """As (depth, height, width, samples), perhaps with a tile's padding."""
    order = key.parent.byteorder
    if is_decoded_here(coding, order):
        shape = coding.stored_shape(index)
        data = _decompressed(data, coding, coding.size((*coding.segment, shape[3])))
        return _from_bytes(data, _held_shape(len(data), index, coding), coding, order)
    if coding.compression == COMPRESSION.JPEG and not key.jpegheader and b"\xff\xd9" not in data:
        raise EOFError(f"the JPEG in strip or tile {index} has no end")
    if coding.compression == COMPRESSION.JPEG and _is_bare_bands(data, key):
        space = {1: "GRAYSCALE", 3: "RGB", 4: "CMYK"}.get(coding.shape[4], "UNKNOWN")
        bands = imagecodecs.jpeg_decode(
            data, tables=page.jpegtables, colorspace=space, outcolorspace=space
        )
        return np.atleast_3d(bands)[None]
    segment = key.decode(data, index, jpegtables=page.jpegtables, jpegheader=key.jpegheader)[0]
    assert segment is not None
    return segment


def _is_bare_bands(data: bytes, key: TiffPage) -> bool:
    """Whether a JPEG's components are the samples. libjpeg would take any three for YCbCr."""
    is_colour = key.photometric != PHOTOMETRIC.MINISBLACK or data[6:10] == b"JFIF"
    return key.samplesperpixel > 1 and (key.planarconfig == 2 or not is_colour)


def _decompressed(data: bytes, coding: Coding, most: int) -> bytes:
    if coding.fill_order == 2:
        data = bytes(imagecodecs.bitorder_decode(data))
    if coding.compression == COMPRESSION.LERC:
        return lerc.decode(data, coding)
    if coding.compression == COMPRESSION.NONE:
        return data
    return bytes(TIFF.DECOMPRESSORS[coding.compression](data, out=most))


def _held_shape(size: int, index: int, coding: Coding) -> tuple[int, ...]:
    """The shape of a segment of so many bytes. Some writers do not pad a tile at the edge."""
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
        row = shape[2] * shape[3]
        unpacked = imagecodecs.packints_decode(data, coding.type, coding.bits, runlen=row)
        return unpacked.reshape(shape)
    if coding.predictor == PREDICTOR.FLOATINGPOINT:
        return imagecodecs.floatpred_decode(np.frombuffer(data, coding.type).reshape(shape), axis=2)
    stored = _stored_type(coding)
    values: Pixels
    if coding.predictor == PREDICTOR.HORIZONTAL:  # it works on the bits, whatever their type
        steps = np.frombuffer(data, f"{order}u{coding.bits // 8}").reshape(shape)
        values = imagecodecs.delta_decode(steps.astype(f"u{steps.itemsize}"), axis=2).view(stored)
    else:
        values = np.frombuffer(data, order + stored)
    if coding.is_complex_integer:
        values = values.astype(f"f{coding.bits // 8}").view(coding.type)
    return values.reshape(shape)


def _stored_type(coding: Coding) -> str:
    """Of the numbers in the file, without a byte order."""
    return f"i{coding.bits // 16}" if coding.is_complex_integer else coding.type.str[1:]


def encode(part: Pixels, coding: Coding, order: ByteOrder) -> bytes:
    """The bytes of a segment, from the (depth, height, width, samples) that it covers."""
    shape = (*coding.segment, coding.shape[4]) if coding.tiled else part.shape
    if part.shape != shape:
        part = np.pad(
            part, [(0, whole - own) for whole, own in zip(shape, part.shape, strict=True)]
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
    """Lossy coding may have left a value too large for its bits, which becomes the largest."""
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
    """imagecodecs has no fax encoder, so this is the one strip of a TIFF that Pillow writes."""
    from PIL.TiffImagePlugin import TiffImageFile

    stream = io.BytesIO()
    image.save(stream, "TIFF", compression=compression, tiffinfo={Base.RowsPerStrip: image.height})
    stream.seek(0)
    tags = TiffImageFile(stream).tag_v2
    stream.seek(tags[Base.StripOffsets][0])
    return stream.read(tags[Base.StripByteCounts][0])
