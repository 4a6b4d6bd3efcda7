"""The binary header that every archive carries, as docs/format.md specifies it."""

import json
import math
import struct
import zlib
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, get_args

import numpy as np

from pcacompress.archive.carried import pack_carried, unpack_carried
from pcacompress.archive.chunks import MOST_CHUNK_SAMPLES, ChunkGrid
from pcacompress.archive.guarantee import Guarantee
from pcacompress.entropy.fields import Buffer, Cursor, varint
from pcacompress.errors import LimitError, damaged, newer
from pcacompress.picture.metadata import MAX_METADATA_BYTES as MAX_METADATA_BYTES
from pcacompress.picture.metadata import PNG_COLOUR_CHUNKS, Clip, Metadata
from pcacompress.picture.origin import Origin
from pcacompress.picture.scaling import Scaling
from pcacompress.samples.cube import MOST_AXES, Cube
from pcacompress.samples.layout import DTYPES, Layout, range_fault
from pcacompress.settings.formats import BY_NUMBER, FORMATS
from pcacompress.settings.methods import BY_PAYLOAD, METHODS, Kind, Method
from pcacompress.settings.options import PLAIN, Colour, Variant

CONTAINER_VERSION = 1
"""Of the header itself. Each payload's syntax has a number of its own, in the table of methods."""


class _Tag(IntEnum):
    """A reader skips an odd tag that it does not know, and must refuse an even one."""

    END = 0
    RANGE = 2
    ALPHA = 4
    SPECIAL_VALUES = 6
    MASKED = 8
    CUBE = 10
    NODATA = 12
    CHECKSUM = 14
    BOOLEAN = 16
    CARRIED = 18
    SCALING = 20
    COMPLEX = 22
    CHUNK = 24
    VARIANT = 26
    QUALITY = 1
    DPI = 3
    ICC = 5
    EXIF = 7
    XMP = 9
    gAMA = 11
    cHRM = 13
    sRGB = 15
    cICP = 17
    PERCENTILE_RANGE = 19
    GUARANTEE = 21
    SCIENCE = 23
    SOURCE = 25
    IPTC = 27
    TEXT = 29
    GAIN_MAP = 31
    CLIP = 33
    PALETTE = 39
    mDCV = 35
    cLLI = 37
    JPEG_SEGMENTS = 41
    PNG_CHUNKS = 43
    CODING = 45


@dataclass(frozen=True)
class Header:
    """Everything in an archive but the codec's own data."""

    method: Method
    layout: Layout
    metadata: Metadata = field(default_factory=Metadata)
    alpha: bytes | None = None  # as `pack_alpha` returns it
    quality: float | None = None  # for information only; kept to two decimals
    special: bytes | None = None  # as `pack_holes` returns them
    masked: bytes | None = None  # as `pack_masked` returns it
    guarantee: Guarantee | None = None
    checksum: bytes | None = None  # of all the samples, if they are exact
    is_boolean: bool = False
    chunk: tuple[int, ...] | None = None  # the shape of its chunks, if they hold the samples
    variant: Variant = PLAIN  # of row PCA

    @property
    def grid(self) -> ChunkGrid:
        """An archive that is not in chunks counts as one."""
        return ChunkGrid(self.layout.array_shape, self.chunk or self.layout.array_shape)

    @property
    def has_alpha(self) -> bool:
        carried = self.metadata.carried
        return self.alpha is not None or bool(carried and carried.has_alpha)

    @property
    def error_scale(self) -> float:
        """The most that a physical or a complex value can err when its stored samples err by 1."""
        scale = abs(self.metadata.scaling.scale) if self.metadata.scaling else 1
        return scale * math.sqrt(2) if self.metadata.is_complex else scale

    @property
    def stated_guarantee(self) -> Guarantee | None:
        """The guarantee in the units of the values that `decode` returns."""
        own, scale = self.guarantee, self.error_scale
        return own and replace(own, bound=own.bound * scale, tightest=own.tightest * scale)


def pack_header(header: Header) -> bytes:
    """The header's bytes. A codec's payload may follow them directly."""
    layout = header.layout
    parts = [
        bytes([CONTAINER_VERSION, METHODS[header.method].payloads[-1]]),
        varint(layout.width) + varint(layout.height),
        bytes([1 if layout.cube else layout.channels, DTYPES.index(layout.dtype)]),
    ]
    for tag, value in (_sample_fields(header) | _metadata_fields(header.metadata)).items():
        if value:
            parts += [varint(tag), varint(len(value)), value]
    return b"".join([*parts, varint(_Tag.END)])


def _sample_fields(header: Header) -> dict[_Tag, bytes | None]:
    layout, cube, promise = header.layout, header.layout.cube, header.guarantee
    deep = layout.dtype != np.uint8
    return {
        _Tag.RANGE: struct.pack("<2d", layout.low, layout.high) if deep else None,
        _Tag.PERCENTILE_RANGE: struct.pack("<2d", *layout.percentile_range)
        if layout.percentile_range
        else None,
        _Tag.CUBE: _pack_cube(cube) if cube else None,
        _Tag.QUALITY: struct.pack("<H", round(header.quality * 100)) if header.quality else None,
        _Tag.GUARANTEE: promise.pack() if promise else None,
        _Tag.CHECKSUM: header.checksum,
        _Tag.BOOLEAN: b"\1" * header.is_boolean,
        _Tag.CHUNK: b"".join(map(varint, header.chunk or ())),
        _Tag.VARIANT: None if header.variant == PLAIN else _pack_variant(header.variant),
        _Tag.ALPHA: header.alpha,
        _Tag.SPECIAL_VALUES: header.special,
        _Tag.MASKED: header.masked,
    }


def _metadata_fields(metadata: Metadata) -> dict[_Tag, bytes | None]:
    clip, origin, scaling = metadata.clip, metadata.origin, metadata.scaling
    return {
        _Tag.DPI: struct.pack("<2f", *metadata.dpi) if metadata.dpi else None,
        _Tag.ICC: _deflate(metadata.icc),
        _Tag.EXIF: _deflate(metadata.exif),
        _Tag.XMP: _deflate(metadata.xmp),
        **{_Tag[name]: body for name, body in metadata.png_colour.items()},
        _Tag.NODATA: (metadata.nodata or "").encode(),
        _Tag.SCIENCE: _pack_object(metadata.science),
        _Tag.SOURCE: _pack_origin(origin) if origin else None,
        _Tag.IPTC: _deflate(metadata.iptc),
        _Tag.TEXT: _pack_object(dict(metadata.text)),
        _Tag.PALETTE: _deflate(metadata.palette),
        _Tag.JPEG_SEGMENTS: _deflate(metadata.jpeg_segments),
        _Tag.PNG_CHUNKS: _deflate(metadata.png_chunks),
        _Tag.CODING: metadata.coding,
        _Tag.SCALING: _pack_scaling(scaling) if scaling else None,
        _Tag.COMPLEX: b"\1" if metadata.is_complex else None,
        _Tag.CARRIED: pack_carried(metadata.carried) if metadata.carried else None,
        _Tag.GAIN_MAP: metadata.gain_map,
        _Tag.CLIP: struct.pack("<q", clip.still_at) + clip.data if clip else None,
    }


def _pack_object(value: object) -> bytes | None:
    return _deflate(json.dumps(value, separators=(",", ":")).encode()) if value else None


def _pack_origin(origin: Origin) -> bytes:
    return bytes([FORMATS[origin.format].number]) + origin.digest


def _pack_scaling(scaling: Scaling) -> bytes:
    return struct.pack("<2dB", scaling.scale, scaling.offset, scaling.dtype.itemsize)


def _pack_variant(variant: Variant) -> bytes:
    return bytes([get_args(Colour).index(variant.colour), variant.mnf]) + varint(variant.block or 0)


def _pack_cube(cube: Cube) -> bytes:
    pairs = zip(cube.axes, cube.shape, strict=True)
    return b"".join(letter.encode() + varint(size) for letter, size in pairs)


def unpack_header(data: Buffer) -> tuple[Header, memoryview]:
    """The checked header, and the payload that follows it."""
    cursor = Cursor(data, "its header")
    version, payload = cursor.take(2)
    if version == 0:
        raise damaged("its format version is 0")
    if version > CONTAINER_VERSION:
        raise newer(f"format version {version}")
    if payload not in BY_PAYLOAD:
        raise newer(f"method {payload}")
    width, height = cursor.varint(), cursor.varint()
    channels, dtype = cursor.take(2)
    if not width or not height or channels not in (1, 3) or dtype >= len(DTYPES):
        raise damaged("its header declares an impossible picture")
    fields, method = _read_fields(cursor), BY_PAYLOAD[payload]
    layout = _layout(height, width, channels, DTYPES[dtype], fields)
    variant = _variant(fields[_Tag.VARIANT], layout) if _Tag.VARIANT in fields else PLAIN
    kinds = (Kind.CUBE,) if variant.mnf else method.kinds
    if layout.kind not in kinds or (variant != PLAIN and method.name != "rows"):
        raise damaged(f"{method.title} does not code what its header declares")
    header = Header(
        method.name,
        layout,
        _metadata(fields),
        alpha=fields.get(_Tag.ALPHA),
        quality=_numbers("<H", fields[_Tag.QUALITY])[0] / 100 if _Tag.QUALITY in fields else None,
        special=fields.get(_Tag.SPECIAL_VALUES),
        masked=fields.get(_Tag.MASKED),
        guarantee=Guarantee.unpack(fields[_Tag.GUARANTEE]) if _Tag.GUARANTEE in fields else None,
        checksum=fields.get(_Tag.CHECKSUM),
        is_boolean=_Tag.BOOLEAN in fields and layout.dtype == np.uint8,
        chunk=_chunk(fields[_Tag.CHUNK], layout) if _Tag.CHUNK in fields else None,
        variant=variant,
    )
    is_pairs = layout.cube and layout.cube.shape[-1] == 2 and layout.cube.axes[-1] not in "YX"
    if header.metadata.is_complex and not (is_pairs and layout.dtype in (np.float32, np.float64)):
        raise damaged("its samples cannot be complex")
    if header.guarantee and header.guarantee.exact and not (header.checksum or header.chunk):
        raise damaged("it claims to be exact, but has no checksum")
    if header.chunk and (method.name != "bounded" or header.alpha or header.masked):
        raise damaged("it cannot be in chunks")
    return header, cursor.view(cursor.left)


def _layout(
    height: int, width: int, channels: int, dtype: np.dtype[Any], fields: dict[int, bytes]
) -> Layout:
    low, high = (0.0, 255.0) if dtype == np.uint8 else _numbers("<2d", fields.get(_Tag.RANGE, b""))
    if fault := range_fault(dtype, low, high):
        raise damaged(f"its header declares {fault}")
    percentile_range = cube = None
    if _Tag.PERCENTILE_RANGE in fields:
        black, white = _numbers("<2d", fields[_Tag.PERCENTILE_RANGE])
        if not low <= black < white <= high:
            raise damaged("its ordinary range is impossible")
        percentile_range = black, white
    if _Tag.CUBE in fields:
        cube = _cube(fields[_Tag.CUBE])
        if cube.planes_shape[:2] != (height, width) or channels != 1 or _Tag.ALPHA in fields:
            raise damaged("its axes do not fit its size")
        channels = cube.planes_shape[2]
    return Layout(height, width, channels, dtype, low, high, percentile_range, cube)


def _chunk(value: bytes, layout: Layout) -> tuple[int, ...]:
    cursor = Cursor(value, "its header")
    chunk = tuple(cursor.varint() for _ in layout.array_shape)
    fits = all(0 < part <= size for part, size in zip(chunk, layout.array_shape, strict=True))
    if cursor.left or not fits or math.prod(chunk) > MOST_CHUNK_SAMPLES:
        raise damaged("its chunks have an impossible shape")
    return chunk


def _variant(value: bytes, layout: Layout) -> Variant:
    cursor, colours = Cursor(value, "its header"), get_args(Colour)
    (colour, mnf), block = cursor.take(2), cursor.varint()
    if cursor.left or colour >= len(colours) or mnf > 1:
        raise newer("a variant of row PCA")
    too_large = block > min(layout.height, layout.width)
    if too_large or (colour and layout.channels != 3) or (mnf and (block or colour)):
        raise damaged("its variant of row PCA does not fit the picture")
    return Variant(block or None, colours[colour], bool(mnf))


def _cube(value: bytes) -> Cube:
    cursor, axes, shape = Cursor(value, "its header"), "", list[int]()
    while cursor.left and len(shape) <= MOST_AXES:
        axes += cursor.take(1).decode("latin-1")
        shape.append(cursor.varint())
    is_named = axes.isascii() and axes.isalpha() and axes.count("Y") == axes.count("X") == 1
    if not is_named or len(shape) > MOST_AXES or 0 in shape:
        raise damaged("its axes are impossible")
    return Cube(tuple(shape), axes)


def _metadata(fields: dict[int, bytes]) -> Metadata:
    dpi = None
    if _Tag.DPI in fields:
        across, down = _numbers("<2f", fields[_Tag.DPI])
        if not (0 < across < math.inf and 0 < down < math.inf):
            raise damaged("its dpi is impossible")
        dpi = across, down
    text, clip = _object(fields.get(_Tag.TEXT), "text"), fields.get(_Tag.CLIP)
    if not all(isinstance(value, str) for value in text.values()):
        raise damaged("its text is not text")
    source = fields.get(_Tag.SOURCE) or bytes(1)
    source_format = BY_NUMBER.get(source[0])
    return Metadata(
        palette=_inflate(fields.get(_Tag.PALETTE)),
        icc=_inflate(fields.get(_Tag.ICC)),
        exif=_inflate(fields.get(_Tag.EXIF)),
        xmp=_inflate(fields.get(_Tag.XMP)),
        dpi=dpi,
        png_colour={name: fields[_Tag[name]] for name in PNG_COLOUR_CHUNKS if _Tag[name] in fields},
        nodata=fields.get(_Tag.NODATA, b"").decode(errors="replace") or None,
        science=_object(fields.get(_Tag.SCIENCE), "scientific metadata"),
        iptc=_inflate(fields.get(_Tag.IPTC)),
        text=text,
        gain_map=fields.get(_Tag.GAIN_MAP),
        clip=Clip(clip[8:], int(_numbers("<q", clip[:8])[0])) if clip else None,
        origin=Origin(source_format.name, source[1:]) if source_format else None,
        jpeg_segments=_inflate(fields.get(_Tag.JPEG_SEGMENTS)),
        png_chunks=_inflate(fields.get(_Tag.PNG_CHUNKS)),
        coding=fields.get(_Tag.CODING),
        scaling=_scaling(fields[_Tag.SCALING]) if _Tag.SCALING in fields else None,
        is_complex=_Tag.COMPLEX in fields,
        carried=unpack_carried(fields[_Tag.CARRIED]) if _Tag.CARRIED in fields else None,
    )


def _scaling(value: bytes) -> Scaling:
    scale, offset, size = _numbers("<2dB", value)
    if not (scale and math.isfinite(scale) and math.isfinite(offset) and size in (4, 8)):
        raise damaged("its scaling is impossible")
    return Scaling(scale, offset, np.dtype(f"f{size}"))


def _object(packed: bytes | None, name: str) -> dict[str, Any]:
    text = _inflate(packed)
    try:
        value = json.loads(text or b"{}")
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise damaged(f"its {name} is not a JSON object")
    return value


def _read_fields(cursor: Cursor) -> dict[int, bytes]:
    fields: dict[int, bytes] = {}
    while (tag := cursor.varint()) != _Tag.END:
        if tag in fields:
            raise damaged(f"its header holds field {tag} twice")
        if tag % 2 == 0 and tag not in list(_Tag):
            raise newer(f"header field {tag}")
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
