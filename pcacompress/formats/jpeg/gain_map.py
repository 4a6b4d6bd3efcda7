"""An HDR gain map: a small JPEG that says how much brighter than white each place may be shown."""

import io
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from PIL import Image

from pcacompress.formats.jpeg import segments
from pcacompress.formats.jpeg.segments import APP0, APP1, APP2, APP14, ISO_GAIN_MAP, XMP, Segment
from pcacompress.formats.metadata import xmp
from pcacompress.samples.layout import Pixels, check_pixel_limit

APPLE_KIND = "urn:com:apple:photo:2020:aux:hdrgainmap"
ADOBE_SIGN = b"ns.adobe.com/hdr-gain-map/"
_SIGNS = re.compile(b"|".join([b"GainMapMax", ISO_GAIN_MAP, APPLE_KIND.encode(), b"HDRGainMap"]))
_OWN_PROPERTIES = ("hdrgm:", "HDRGainMap:", "apdi:")
_QUALITY = 95


def is_gain_map(head: list[Segment]) -> bool:
    return any(marker in (APP1, APP2) and _SIGNS.search(body) for marker, body, _ in head)


def bare(data: bytes) -> bytes:
    """With only what it takes to apply it: it may have the photo's EXIF, position and all."""
    head, parts = list(segments.head_segments(data)), [segments.START]
    for marker, body, _ in head:
        if marker == APP1 and body.startswith(XMP):
            with suppress(ValueError):
                own = xmp.without(body[len(XMP) :], lambda key: not key.startswith(_OWN_PROPERTIES))
                parts += [segments.packed(APP1, XMP + own)] if own else []
        elif marker <= APP0 or marker == APP14 or body.startswith((ISO_GAIN_MAP, b"ICC_PROFILE")):
            parts.append(segments.packed(marker, body))
    return b"".join([*parts, data[head[-1].end :]])


def turned(data: bytes, turn: Callable[[Pixels], Pixels], max_pixels: int | None) -> bytes:
    """Turned as its photo was, which takes coding it again."""
    from PIL.JpegImagePlugin import JpegImageFile

    image = JpegImageFile(io.BytesIO(data))
    check_pixel_limit(*image.size, max_pixels)
    own = [one for one in segments.head_segments(data) if one.marker in (APP1, APP2)]
    return _coded(turn(np.asarray(image)), b"".join(segments.packed(*one[:2]) for one in own))


def from_apple(pixels: Pixels) -> bytes:
    """The map of a HEIC file, as an iPhone puts it in a JPEG."""
    properties = {"apdi:AuxiliaryImageType": APPLE_KIND, "HDRGainMap:HDRGainMapVersion": "65536"}
    description = xmp.description({name: [("", value)] for name, value in properties.items()})
    return _coded(pixels, segments.packed(APP1, XMP + xmp.with_first(None, description)))


def _coded(pixels: Pixels, extra: bytes) -> bytes:
    stream, planes = io.BytesIO(), np.atleast_3d(pixels)
    image = Image.fromarray(planes[..., 0] if planes.shape[2] == 1 else planes)
    image.save(stream, "JPEG", quality=_QUALITY, subsampling="4:4:4", optimize=True, extra=extra)
    return stream.getvalue()
