"""The ordinary codecs that this package is measured against, at their good settings."""

import io
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image

from pcacompress.formats.read import read_picture
from pcacompress.samples.layout import Pixels
from pcacompress.samples.ranges import spread_places
from pcacompress.settings.options import ReadSettings
from pcacompress.system.threads import thread_count

_FIRST_QUALITY = 70
_USUAL_SLOPE = 0.03  # of log bytes against quality
_TILE, _TILES = 128, 6  # the side of a sample's tiles, and how many it has each way
_SEAMS = 1.15  # about what the edges between its tiles add to its bytes
_NEAR, _AIM = 0.97, 0.993  # shares of the size: a slow codec's file that will do, and its goal
_TO_TEN_BITS = np.rint(np.linspace(0, 1023, 256)).astype(np.uint16)
_TO_EIGHT_BITS = np.rint(np.linspace(0, 255, 1024)).astype(np.uint8)


@dataclass(frozen=True)
class Peer:
    """A codec that Pillow writes, on (H, W, 1 or 3) planes of uint8."""

    name: str
    options: Mapping[str, Any]
    longest_side: int
    lowest_quality: int = 0
    highest_quality: int = 100
    draft: Mapping[str, Any] | None = None  # options for a quick file, which only guides the search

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
        """The highest quality that fits in `most` bytes, or else the lowest, and its file.

        For a large picture, a sample of it says which quality that is. The ratio of the whole to
        the sample comes from a draft of each, and is then corrected by every real file. A codec
        that is slow enough to need drafts stops at the first file within 3% of the size.
        """
        whole, sample = cache(partial(self.encode, pixels)), _sample(pixels)
        low, high, best = self.lowest_quality, self.highest_quality, None
        if sample is None:
            return _highest(whole, most, low, high)
        part, ratio = cache(partial(self.encode, sample)), pixels.size / sample.size
        quality = _FIRST_QUALITY
        if self.draft:
            quick = replace(self, options={**self.options, **self.draft}).encode
            quality, data = _highest(partial(quick, sample), most / ratio * _SEAMS, low, high)
            ratio = len(quick(pixels, quality)) / len(data) / _AIM
        while True:
            quality = _highest(part, most / ratio, best or low, high, quality)[0]
            size = len(whole(quality))
            is_near = self.draft and _NEAR * most <= size <= most
            if is_near or quality == best or (size > most and quality == low):
                return quality, whole(quality)
            ratio = size / len(part(quality))
            best, high = (quality, high) if size <= most else (best, quality - 1)


class JpegXl(Peer):
    """Pillow does not write it, so `imagecodecs` does."""

    def encode(self, pixels: Pixels, quality: int) -> bytes:
        import imagecodecs

        image = np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        options = {"level": quality, "numthreads": thread_count(), **self.options}
        return bytes(imagecodecs.jpegxl_encode(image, **options))

    def decode(self, data: bytes, like: Pixels) -> Pixels:
        import imagecodecs

        return np.reshape(imagecodecs.jpegxl_decode(data, numthreads=thread_count()), like.shape)


class TenBitAvif(Peer):
    """AVIF is smaller at 10 bits than at 8, even for 8-bit pictures. Pillow writes only 8."""

    def encode(self, pixels: Pixels, quality: int) -> bytes:
        import imagecodecs

        # Grey goes in as RGB, because older versions ignore the quality of a single channel.
        image = _TO_TEN_BITS.take(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
        options = {"bitspersample": 10, "numthreads": thread_count(), **self.options}
        options["pixelformat"] = "yuv400" if pixels.shape[2] == 1 else "yuv444"
        return bytes(imagecodecs.avif_encode(image, quality, **options))

    def decode(self, data: bytes, like: Pixels) -> Pixels:
        import imagecodecs

        image = imagecodecs.avif_decode(data, numthreads=thread_count())
        return np.reshape(_TO_EIGHT_BITS.take(image), like.shape)


def _sample(pixels: Pixels) -> Pixels | None:
    """A mosaic of evenly spread tiles, if the picture is large enough for that to save time."""
    rows, columns = pixels.shape[0] // _TILE, pixels.shape[1] // _TILE
    if rows * columns < 3 * _TILES**2:
        return None
    top, left = spread_places(_TILES**2)
    tiles = pixels[: rows * _TILE, : columns * _TILE].reshape(rows, _TILE, columns, _TILE, -1)
    chosen = tiles[(top * rows).astype(int), :, (left * columns).astype(int)]
    mosaic = chosen.reshape(_TILES, _TILES, _TILE, -1).swapaxes(1, 2)
    return np.asarray(mosaic.reshape(_TILES * _TILE, _TILES * _TILE, -1))


def _highest(
    encode: Callable[[int], bytes], most: float, low: int, high: int, first: int = _FIRST_QUALITY
) -> tuple[int, bytes]:
    """The highest quality from `low` to `high` that fits, or else `low`, and its file."""
    quality, best = first, None
    seen: list[tuple[int, float]] = []
    while True:
        quality = min(max(quality, low), high)
        data = encode(quality)
        if len(data) <= most:
            best, low = (quality, data), quality + 1
        else:
            high = quality - 1
        if low > high:
            return best or (quality, data)
        seen.append((quality, math.log(len(data) / max(most, 1))))
        quality = _next_quality(seen, (low + high) // 2)


def _next_quality(seen: list[tuple[int, float]], middle: int) -> int:
    """Follow the slope of (quality, log excess) pairs, as AVIF is too slow for plain halving."""
    (before, was), (latest, excess) = seen[-2:] if len(seen) > 1 else seen * 2
    slope = (excess - was) / (latest - before) if latest != before else _USUAL_SLOPE
    if slope <= 0 and abs(excess) < _USUAL_SLOPE:  # neighbouring qualities can give one file
        slope = _USUAL_SLOPE
    return math.floor(latest - excess / slope) if slope > 0 and len(seen) < 6 else middle


JPEG = Peer("JPEG", {"optimize": True}, 65500, lowest_quality=1)
JPEG_444 = Peer("JPEG", {"optimize": True, "subsampling": "4:4:4"}, 65500, lowest_quality=1)
WEBP = Peer("WebP", {"method": 6}, 16383, draft={"method": 2})
JPEG_XL = JpegXl(
    "JPEG XL", {"effort": 7, "lossless": False}, 1 << 30, lowest_quality=1, draft={"effort": 5}
)
AVIF = {
    "perceptual": TenBitAvif("AVIF", {"speed": 6}, 32768, highest_quality=99, draft={"speed": 9}),
    "psnr": Peer(
        "AVIF",
        {"speed": 6, "subsampling": "4:4:4", "advanced": {"tune": "psnr"}},
        32768,
        draft={"speed": 9},
    ),
}
"""By tuning. At 10 bits libavif picks `tune=iq` itself, and quality 100 would be lossless. Only
Pillow can ask for `tune=psnr`. The others have one tuning, which for JPEG XL is perceptual."""
