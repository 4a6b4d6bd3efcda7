"""The ordinary codecs that this package is measured against, at their good settings for PSNR."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from pcacompress.images.read import read_picture
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import ReadSettings

_FIRST_QUALITY = 70
_USUAL_SLOPE = 0.03  # of log bytes against quality


@dataclass(frozen=True)
class Peer:
    """A codec that Pillow writes, on (H, W, 1 or 3) planes of uint8."""

    name: str
    options: Mapping[str, Any]
    longest_side: int
    lowest_quality: int = 0

    def encode(self, pixels: Pixels, quality: int) -> bytes:
        """The whole file, without metadata."""
        stream = io.BytesIO()
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image.save(stream, self.name, quality=quality, **self.options)
        return stream.getvalue()

    def decode(self, data: bytes, like: Pixels) -> Pixels:
        """Planes with the shape of `like`. WebP has no grey, so it answers grey with RGB."""
        planes = read_picture(data, ReadSettings(max_pixels=like.size)).colour
        if planes.shape == like.shape:
            return planes
        return np.asarray(Image.fromarray(planes).convert("L"))[..., None]

    def to_size(self, pixels: Pixels, most: int) -> tuple[int, bytes]:
        """The highest quality that fits in `most` bytes, or else the lowest, and its file."""
        low, high = self.lowest_quality, 100
        quality, best = _FIRST_QUALITY, None
        seen: list[tuple[int, float]] = []
        while True:
            data = self.encode(pixels, quality)
            if len(data) <= most:
                best, low = (quality, data), quality + 1
            else:
                high = quality - 1
            if low > high:
                return best or (quality, data)
            seen.append((quality, math.log(len(data) / max(most, 1))))
            quality = min(max(_next_quality(seen, (low + high) // 2), low), high)


def _next_quality(seen: list[tuple[int, float]], middle: int) -> int:
    """Follow the slope of (quality, log excess) pairs, as AVIF is too slow for plain halving."""
    (before, was), (latest, excess) = seen[-2:] if len(seen) > 1 else seen * 2
    slope = (excess - was) / (latest - before) if latest != before else _USUAL_SLOPE
    if slope <= 0 and abs(excess) < _USUAL_SLOPE:  # neighbouring qualities can give one file
        slope = _USUAL_SLOPE
    return math.floor(latest - excess / slope) if slope > 0 and len(seen) < 6 else middle


JPEG = Peer("JPEG", {"optimize": True}, 65500, lowest_quality=1)
JPEG_444 = Peer("JPEG", {"optimize": True, "subsampling": "4:4:4"}, 65500, lowest_quality=1)
WEBP = Peer("WebP", {"method": 6}, 16383)
AVIF = Peer("AVIF", {"speed": 6, "subsampling": "4:4:4", "advanced": {"tune": "psnr"}}, 32768)
