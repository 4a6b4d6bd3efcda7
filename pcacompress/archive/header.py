"""The binary header that every archive carries, as docs/format.md specifies it."""

import math
import struct
import zlib
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from pcacompress.entropy.fields import Cursor, varint
from pcacompress.errors import ArchiveError, LimitError, damaged
from pcacompress.images.picture import PNG_COLOUR_CHUNKS, Metadata
from pcacompress.samples.layout import DTYPES, Layout, range_fault
from pcacompress.settings.options import Method

FORMAT_VERSION = 1
MAX_METADATA_BYTES = 1 << 25  # for each of the profile, EXIF and XMP
_METHODS: tuple[Method, ...] = ("rows", "patch")


class _Tag(IntEnum):
    """A reader skips an odd tag that it does not know, and must refuse an even one."""

    END = 0
    RANGE = 2
    ALPHA = 4
    QUALITY = 1
    DPI = 3
    ICC = 5
    EXIF = 7
    XMP = 9
    gAMA = 11
    cHRM = 13
    sRGB = 15
    cICP = 17


@dataclass(frozen=True)
class Header:
    """Everything in an archive but the codec's own data."""

    method: Method
    layout: Layout
    metadata: Metadata = field(default_factory=Metadata)
    alpha: bytes | None = None  # as `pack_alpha` returns it
    quality: float | None = None  # for information only; kept to two decimals


def pack_header(header: Header) -> bytes:
    """The header's bytes. A codec's payload may follow them directly."""
    layout = header.layout
    parts = [
        bytes([FORMAT_VERSION, _METHODS.index(header.method)]),
        varint(layout.width) + varint(layout.height),
        bytes([layout.channels, DTYPES.index(layout.dtype)]),
    ]
    for tag, value in _fields(header).items():
        if value:
            parts += [varint(tag), varint(len(value)), value]
    return b"".join([*parts, varint(_Tag.END)])


def _fields(header: Header) -> dict[_Tag, bytes | None]:
    layout, metadata = header.layout, header.metadata
    deep = layout.dtype != np.uint8
    return {
        _Tag.RANGE: struct.pack("<2d", layout.low, layout.high) if deep else None,
        _Tag.QUALITY: struct.pack("<H", round(header.quality * 100)) if header.quality else None,
        _Tag.DPI: struct.pack("<2f", *metadata.dpi) if metadata.dpi else None,
        _Tag.ICC: _deflate(metadata.icc),
        _Tag.EXIF: _deflate(metadata.exif),
        _Tag.XMP: _deflate(metadata.xmp),
        **{_Tag[name]: body for name, body in metadata.png_colour.items()},
        _Tag.ALPHA: header.alpha,
    }


def unpack_header(data: bytes) -> tuple[Header, bytes]:
    """The checked header, and the payload that follows it."""
    cursor = Cursor(data, "its header")
    version, method = cursor.take(2)
    if version == 0:
        raise damaged("its format version is 0")
    if version > FORMAT_VERSION:
        raise _newer(f"format version {version}")
    if method >= len(_METHODS):
        raise _newer(f"method {method}")
    width, height = cursor.varint(), cursor.varint()
    channels, dtype = cursor.take(2)
    if not width or not height or channels not in (1, 3) or dtype >= len(DTYPES):
        raise damaged("its header declares an impossible picture")
    fields = _read_fields(cursor)
    low, high = _numbers("<2d", fields.get(_Tag.RANGE, b"")) if dtype else (0.0, 255.0)
    if fault := range_fault(DTYPES[dtype], low, high):
        raise damaged(f"its header declares {fault}")
    layout = Layout(height, width, channels, DTYPES[dtype], low, high)
    quality = _numbers("<H", fields[_Tag.QUALITY])[0] / 100 if _Tag.QUALITY in fields else None
    header = Header(_METHODS[method], layout, _metadata(fields), fields.get(_Tag.ALPHA), quality)
    return header, cursor.rest()


def _metadata(fields: dict[int, bytes]) -> Metadata:
    dpi = None
    if _Tag.DPI in fields:
        across, down = _numbers("<2f", fields[_Tag.DPI])
        if not (0 < across < math.inf and 0 < down < math.inf):
            raise damaged("its dpi is impossible")
        dpi = across, down
    return Metadata(
        icc=_inflate(fields.get(_Tag.ICC)),
        exif=_inflate(fields.get(_Tag.EXIF)),
        xmp=_inflate(fields.get(_Tag.XMP)),
        dpi=dpi,
        png_colour={name: fields[_Tag[name]] for name in PNG_COLOUR_CHUNKS if _Tag[name] in fields},
    )


def _read_fields(cursor: Cursor) -> dict[int, bytes]:
    fields: dict[int, bytes] = {}
    while (tag := cursor.varint()) != _Tag.END:
        if tag in fields:
            raise damaged(f"its header holds field {tag} twice")
        if tag % 2 == 0 and tag not in list(_Tag):
            raise _newer(f"header field {tag}")
        fields[tag] = cursor.take(cursor.varint())
    return fields


def _numbers(pattern: str, value: bytes) -> tuple[float, ...]:
    if len(value) != struct.calcsize(pattern):
        raise damaged("a header field is missing or has the wrong length")
    return struct.unpack(pattern, value)


def _deflate(value: bytes | None) -> bytes | None:
    if value and len(value) > MAX_METADATA_BYTES:
        raise LimitError(f"a block of metadata is over the limit of {MAX_METADATA_BYTES:,} bytes")
    return zlib.compress(value, level=9, wbits=-15) if value else None


def _inflate(value: bytes | None) -> bytes | None:
    if value is None:
        return None
    unpacker = zlib.decompressobj(wbits=-15)
    try:
        plain = unpacker.decompress(value, MAX_METADATA_BYTES + 1)
    except zlib.error as error:
        raise damaged("its metadata cannot be inflated") from error
    if not unpacker.eof:
        raise damaged("its metadata is cut short or too large")
    return plain


def _newer(feature: str) -> ArchiveError:
    return ArchiveError(f"the archive uses {feature}, from a newer release; upgrade pcacompress")
