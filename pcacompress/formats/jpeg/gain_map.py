"""Recognising, cleaning and rotating HDR gain maps.

A gain map is a small JPEG that says how much brighter each part of a photo may be shown.
"""

import io
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from PIL import Image

from pcacompress.formats.jpeg import segments
from pcacompress.formats.jpeg.segments import APP0, APP1, APP2, APP14, ISO_GAIN_MAP, XMP, Segment
from pcacompress.formats.metadata import xmp
from pcacompress.samples.layout import Pixels
from pcacompress.samples.limits import check_pixel_limit

APPLE_KIND = "urn:com:apple:photo:2020:aux:hdrgainmap"
ADOBE_NAMESPACE = b"ns.adobe.com/hdr-gain-map/"
_SIGNATURES = re.compile(
    b"|".join([b"GainMapMax", ISO_GAIN_MAP, APPLE_KIND.encode(), b"HDRGainMap"])
)
# The prefixes of the XMP properties that say how to apply a gain map.
_MAP_PROPERTIES = ("hdrgm:", "HDRGainMap:", "apdi:")
_QUALITY = 95


def is_gain_map(head: list[Segment]) -> bool:
    """Whether a JPEG that starts with these segments is a gain map."""
    return any(marker in (APP1, APP2) and _SIGNATURES.search(body) for marker, body, _ in head)


def without_other_metadata(data: bytes) -> bytes:
    """The gain map with only what is needed to apply it.

    It may otherwise have a copy of the photo's EXIF, with the GPS position.
    """
    head = list(segments.head_segments(data))
    parts = [segments.START]
    for marker, body, _ in head:
        if marker == APP1 and body.startswith(XMP):
            with suppress(ValueError):
                packet = body[len(XMP) :]
                if kept := xmp.without(packet, lambda key: not key.startswith(_MAP_PROPERTIES)):
                    parts.append(segments.packed(APP1, XMP + kept))
        elif marker <= APP0 or marker == APP14 or body.startswith((ISO_GAIN_MAP, b"ICC_PROFILE")):
            parts.append(segments.packed(marker, body))
    return b"".join([*parts, data[head[-1].end :]])


def turned(data: bytes, turn: Callable[[Pixels], Pixels], max_pixels: int | None) -> bytes:
    """The gain map turned in the same way as its photo. That means coding it again."""
    from PIL.JpegImagePlugin import JpegImageFile

    image = JpegImageFile(io.BytesIO(data))
    check_pixel_limit(*image.size, max_pixels)
    head = segments.head_segments(data)
    metadata = [segments.packed(marker, body) for marker, body, _ in head if marker in (APP1, APP2)]
    return _as_jpeg(turn(np.asarray(image)), b"".join(metadata))


def from_apple(pixels: Pixels) -> bytes:
    """Code the gain map of a HEIC file as a JPEG, with the XMP that an iPhone would give it."""
    properties = {"apdi:AuxiliaryImageType": APPLE_KIND, "HDRGainMap:HDRGainMapVersion": "65536"}
    description = xmp.description({name: [("", value)] for name, value in properties.items()})
    return _as_jpeg(pixels, segments.packed(APP1, XMP + xmp.with_first(None, description)))


def _as_jpeg(pixels: Pixels, extra: bytes) -> bytes:
    stream = io.BytesIO()
    planes = np.atleast_3d(pixels)
    image = Image.fromarray(planes[..., 0] if planes.shape[2] == 1 else planes)
    image.save(stream, "JPEG", quality=_QUALITY, subsampling="4:4:4", optimize=True, extra=extra)
    return stream.getvalue()
