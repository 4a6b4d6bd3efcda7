"""The binary header that every archive starts with, as docs/format.md specifies it.

This module has the header's fixed part and the fields that describe the samples. The other fields
are in `metadata.py`.
"""

import math
import struct
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from pcacompress.archive.chunks import MOST_CHUNK_SAMPLES, ChunkGrid
from pcacompress.archive.guarantee import Guarantee
from pcacompress.archive.metadata import pack_metadata, unpack_metadata
from pcacompress.archive.tags import Tag, field_numbers, pack_fields, unpack_fields
from pcacompress.entropy.fields import Buffer, Cursor, varint
from pcacompress.errors import damaged, newer
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.cube import MOST_AXES, Cube
from pcacompress.samples.layout import DTYPES, Layout, range_fault
from pcacompress.settings.methods import BY_PAYLOAD, METHODS, Kind, Method
from pcacompress.settings.options import PLAIN, Colour, Variant

CONTAINER_VERSION = 1
"""The version of the header's own syntax. Each payload's syntax has a separate number, which is in
the table of methods."""


@dataclass(frozen=True)
class Header:
    """Everything in an archive except the method's own data."""

    method: Method
    layout: Layout
    metadata: Metadata = field(default_factory=Metadata)
    alpha: bytes | None = None  # as `pack_alpha` returns it
    quality: float | None = None  # for information only; kept to two decimals
    special: bytes | None = None  # as `pack_special` returns it
    masked: bytes | None = None  # as `pack_masked` returns it
    guarantee: Guarantee | None = None
    checksum: bytes | None = None  # of all the samples, if they are exact
    is_boolean: bool = False  # 0 and 255 stand for False and True
    chunk: tuple[int, ...] | None = None  # the shape of a chunk, if the array is in chunks
    variant: Variant = PLAIN  # of row PCA

    @property
    def grid(self) -> ChunkGrid:
        """How the array is cut into chunks. An array that is not cut counts as one chunk."""
        return ChunkGrid(self.layout.array_shape, self.chunk or self.layout.array_shape)

    @property
    def has_alpha(self) -> bool:
        carried = self.metadata.carried
        return self.alpha is not None or bool(carried and carried.has_alpha)

    @property
    def error_scale(self) -> float:
        """The largest error in a physical or complex value, if each stored sample is off by 1."""
        scale = abs(self.metadata.scaling.scale) if self.metadata.scaling else 1
        return scale * math.sqrt(2) if self.metadata.is_complex else scale

    @property
    def stated_guarantee(self) -> Guarantee | None:
        """The guarantee in the units of the values that `decode` returns."""
        if not (stored := self.guarantee):
            return None
        scale = self.error_scale
        return replace(stored, bound=stored.bound * scale, tightest=stored.tightest * scale)


def pack_header(header: Header) -> bytes:
    """The header's bytes. A codec's payload may follow them directly."""
    layout = header.layout
    parts = [
        bytes([CONTAINER_VERSION, METHODS[header.method].payloads[-1]]),
        varint(layout.width) + varint(layout.height),
        bytes([1 if layout.cube else layout.channels, DTYPES.index(layout.dtype)]),
    ]
    return b"".join(parts + pack_fields(_sample_fields(header) | pack_metadata(header.metadata)))


def _sample_fields(header: Header) -> dict[Tag, bytes | None]:
    layout = header.layout
    cube = header.layout.cube
    guarantee = header.guarantee
    has_range = layout.dtype != np.uint8
    percentiles = layout.percentile_range
    return {
        Tag.RANGE: struct.pack("<2d", layout.low, layout.high) if has_range else None,
        Tag.PERCENTILE_RANGE: struct.pack("<2d", *percentiles) if percentiles else None,
        Tag.CUBE: _pack_cube(cube) if cube else None,
        Tag.QUALITY: struct.pack("<H", round(header.quality * 100)) if header.quality else None,
        Tag.GUARANTEE: guarantee.pack() if guarantee else None,
        Tag.CHECKSUM: header.checksum,
        Tag.BOOLEAN: b"\1" if header.is_boolean else None,
        Tag.CHUNK: b"".join(map(varint, header.chunk or ())),
        Tag.VARIANT: None if header.variant == PLAIN else _pack_variant(header.variant),
        Tag.ALPHA: header.alpha,
        Tag.SPECIAL_VALUES: header.special,
        Tag.MASKED: header.masked,
    }


def _pack_variant(variant: Variant) -> bytes:
    return bytes([get_args(Colour).index(variant.colour), variant.mnf]) + varint(variant.block or 0)


def _pack_cube(cube: Cube) -> bytes:
    pairs = zip(cube.axes, cube.shape, strict=True)
    return b"".join(letter.encode() + varint(size) for letter, size in pairs)


def unpack_header(data: Buffer) -> tuple[Header, memoryview]:
    """The checked header, and the payload that follows it."""
    cursor = Cursor(data, "its header")
    version, payload_number = cursor.take(2)
    if version == 0:
        raise damaged("its format version is 0")
    if version > CONTAINER_VERSION:
        raise newer(f"format version {version}")
    if payload_number not in BY_PAYLOAD:
        raise newer(f"method {payload_number}")
    width, height = cursor.varint(), cursor.varint()
    channels, dtype = cursor.take(2)
    if not width or not height or channels not in (1, 3) or dtype >= len(DTYPES):
        raise damaged("its header declares an impossible picture")
    fields = unpack_fields(cursor)
    method = BY_PAYLOAD[payload_number]
    layout = _unpack_layout(height, width, channels, DTYPES[dtype], fields)
    variant = _unpack_variant(fields[Tag.VARIANT], layout) if Tag.VARIANT in fields else PLAIN
    kinds = (Kind.CUBE,) if variant.mnf else method.kinds
    if layout.kind not in kinds or (variant != PLAIN and method.name != "rows"):
        raise damaged(f"{method.title} does not code what its header declares")
    quality = None
    if Tag.QUALITY in fields:
        (hundredths,) = field_numbers("<H", fields[Tag.QUALITY])
        quality = hundredths / 100
    header = Header(
        method.name,
        layout,
        unpack_metadata(fields),
        alpha=fields.get(Tag.ALPHA),
        quality=quality,
        special=fields.get(Tag.SPECIAL_VALUES),
        masked=fields.get(Tag.MASKED),
        guarantee=Guarantee.unpack(fields[Tag.GUARANTEE]) if Tag.GUARANTEE in fields else None,
        checksum=fields.get(Tag.CHECKSUM),
        is_boolean=Tag.BOOLEAN in fields and layout.dtype == np.uint8,
        chunk=_unpack_chunk_shape(fields[Tag.CHUNK], layout) if Tag.CHUNK in fields else None,
        variant=variant,
    )
    _check_fields_agree(header)
    return header, cursor.view(cursor.left)


def _check_fields_agree(header: Header) -> None:
    layout = header.layout
    is_pairs = layout.cube and layout.cube.shape[-1] == 2 and layout.cube.axes[-1] not in "YX"
    if header.metadata.is_complex and not (is_pairs and layout.dtype in (np.float32, np.float64)):
        raise damaged("its samples cannot be complex")
    if header.guarantee and header.guarantee.exact and not (header.checksum or header.chunk):
        raise damaged("it claims to be exact, but has no checksum")
    if header.chunk and (header.method != "bounded" or header.alpha or header.masked):
        raise damaged("it cannot be in chunks")


def _unpack_layout(
    height: int, width: int, channels: int, dtype: np.dtype[Any], fields: dict[int, bytes]
) -> Layout:
    low, high = (
        (0.0, 255.0) if dtype == np.uint8 else field_numbers("<2d", fields.get(Tag.RANGE, b""))
    )
    if fault := range_fault(dtype, low, high):
        raise damaged(f"its header declares {fault}")
    percentile_range = cube = None
    if Tag.PERCENTILE_RANGE in fields:
        black, white = field_numbers("<2d", fields[Tag.PERCENTILE_RANGE])
        if not low <= black < white <= high:
            raise damaged("its percentile range is impossible")
        percentile_range = black, white
    if Tag.CUBE in fields:
        cube = _unpack_cube(fields[Tag.CUBE])
        if cube.planes_shape[:2] != (height, width) or channels != 1 or Tag.ALPHA in fields:
            raise damaged("its axes do not fit its size")
        channels = cube.planes_shape[2]
    return Layout(height, width, channels, dtype, low, high, percentile_range, cube)


def _unpack_chunk_shape(field_bytes: bytes, layout: Layout) -> tuple[int, ...]:
    cursor = Cursor(field_bytes, "its header")
    chunk = tuple(cursor.varint() for _ in layout.array_shape)
    fits = all(0 < part <= size for part, size in zip(chunk, layout.array_shape, strict=True))
    if cursor.left or not fits or math.prod(chunk) > MOST_CHUNK_SAMPLES:
        raise damaged("its chunks have an impossible shape")
    return chunk


def _unpack_variant(field_bytes: bytes, layout: Layout) -> Variant:
    cursor = Cursor(field_bytes, "its header")
    colours = get_args(Colour)
    colour, mnf = cursor.take(2)
    block = cursor.varint()
    if cursor.left or colour >= len(colours) or mnf > 1:
        raise newer("a variant of row PCA")
    too_large = block > min(layout.height, layout.width)
    if too_large or (colour and layout.channels != 3) or (mnf and (block or colour)):
        raise damaged("its variant of row PCA does not fit the picture")
    return Variant(block or None, colours[colour], bool(mnf))


def _unpack_cube(field_bytes: bytes) -> Cube:
    cursor = Cursor(field_bytes, "its header")
    axes = ""
    shape = list[int]()
    while cursor.left and len(shape) <= MOST_AXES:
        axes += cursor.take(1).decode("latin-1")
        shape.append(cursor.varint())
    is_named = axes.isascii() and axes.isalpha() and axes.count("Y") == axes.count("X") == 1
    if not is_named or len(shape) > MOST_AXES or 0 in shape:
        raise damaged("its axes are impossible")
    return Cube(tuple(shape), axes)
