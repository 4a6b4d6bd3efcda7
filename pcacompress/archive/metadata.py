"""Convert a picture's `Metadata` to and from the fields of an archive's header."""

import json
import math
import struct
from typing import Any

import numpy as np

from pcacompress.archive.carried import pack_carried, unpack_carried
from pcacompress.archive.tags import Tag, deflate, field_numbers, inflate
from pcacompress.errors import damaged
from pcacompress.picture.metadata import PNG_COLOUR_CHUNKS, Clip, Metadata
from pcacompress.picture.origin import Origin
from pcacompress.picture.scaling import Scaling
from pcacompress.settings.formats import BY_NUMBER, FORMATS


def pack_metadata(metadata: Metadata) -> dict[Tag, bytes | None]:
    """The value of each field. It is None or empty where there is nothing to write."""
    clip, origin, scaling = metadata.clip, metadata.origin, metadata.scaling
    return {
        Tag.DPI: struct.pack("<2f", *metadata.dpi) if metadata.dpi else None,
        Tag.ICC: deflate(metadata.icc),
        Tag.EXIF: deflate(metadata.exif),
        Tag.XMP: deflate(metadata.xmp),
        **{Tag[name]: body for name, body in metadata.png_colour.items()},
        Tag.NODATA: (metadata.nodata or "").encode(),
        Tag.SCIENCE: _pack_object(metadata.science),
        Tag.SOURCE: _pack_origin(origin) if origin else None,
        Tag.IPTC: deflate(metadata.iptc),
        Tag.TEXT: _pack_object(dict(metadata.text)),
        Tag.PALETTE: deflate(metadata.palette),
        Tag.JPEG_SEGMENTS: deflate(metadata.jpeg_segments),
        Tag.PNG_CHUNKS: deflate(metadata.png_chunks),
        Tag.CODING: metadata.coding,
        Tag.BAND_BOUNDS: deflate((metadata.band_bounds or "").encode()),
        Tag.SCALING: _pack_scaling(scaling) if scaling else None,
        Tag.COMPLEX: b"\1" if metadata.is_complex else None,
        Tag.CARRIED: pack_carried(metadata.carried) if metadata.carried else None,
        Tag.GAIN_MAP: metadata.gain_map,
        Tag.CLIP: struct.pack("<q", clip.still_at) + clip.data if clip else None,
    }


def _pack_object(value: object) -> bytes | None:
    """Deflated JSON, or None for an empty object."""
    return deflate(json.dumps(value, separators=(",", ":")).encode()) if value else None


def _pack_origin(origin: Origin) -> bytes:
    return bytes([FORMATS[origin.format].number]) + origin.digest


def _pack_scaling(scaling: Scaling) -> bytes:
    return struct.pack("<2dB", scaling.scale, scaling.offset, scaling.dtype.itemsize)


def unpack_metadata(fields: dict[int, bytes]) -> Metadata:
    """Undo `pack_metadata`, and refuse values that it could not have written."""
    dpi = None
    if Tag.DPI in fields:
        across, down = field_numbers("<2f", fields[Tag.DPI])
        if not (0 < across < math.inf and 0 < down < math.inf):
            raise damaged("its dpi is impossible")
        dpi = across, down
    text = _unpack_object(fields.get(Tag.TEXT), "text")
    clip = fields.get(Tag.CLIP)
    if not all(isinstance(value, str) for value in text.values()):
        raise damaged("its text is not text")
    source = fields.get(Tag.SOURCE, b"")
    source_format = BY_NUMBER.get(source[0]) if source else None
    return Metadata(
        palette=inflate(fields.get(Tag.PALETTE)),
        icc=inflate(fields.get(Tag.ICC)),
        exif=inflate(fields.get(Tag.EXIF)),
        xmp=inflate(fields.get(Tag.XMP)),
        dpi=dpi,
        png_colour={name: fields[Tag[name]] for name in PNG_COLOUR_CHUNKS if Tag[name] in fields},
        nodata=fields.get(Tag.NODATA, b"").decode(errors="replace") or None,
        science=_unpack_object(fields.get(Tag.SCIENCE), "scientific metadata"),
        iptc=inflate(fields.get(Tag.IPTC)),
        text=text,
        gain_map=fields.get(Tag.GAIN_MAP),
        clip=Clip(clip[8:], int(field_numbers("<q", clip[:8])[0])) if clip else None,
        origin=Origin(source_format.name, source[1:]) if source_format else None,
        jpeg_segments=inflate(fields.get(Tag.JPEG_SEGMENTS)),
        png_chunks=inflate(fields.get(Tag.PNG_CHUNKS)),
        coding=fields.get(Tag.CODING),
        band_bounds=(inflate(fields.get(Tag.BAND_BOUNDS)) or b"").decode(errors="replace") or None,
        scaling=_unpack_scaling(fields[Tag.SCALING]) if Tag.SCALING in fields else None,
        is_complex=Tag.COMPLEX in fields,
        carried=unpack_carried(fields[Tag.CARRIED]) if Tag.CARRIED in fields else None,
    )


def _unpack_scaling(value: bytes) -> Scaling:
    scale, offset, size = field_numbers("<2dB", value)
    if not (scale and math.isfinite(scale) and math.isfinite(offset) and size in (4, 8)):
        raise damaged("its scaling is impossible")
    return Scaling(scale, offset, np.dtype(f"f{size}"))


def _unpack_object(packed: bytes | None, name: str) -> dict[str, Any]:
    text = inflate(packed)
    try:
        value = json.loads(text or b"{}")
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise damaged(f"its {name} is not a JSON object")
    return value
