"""JPEG, WebP, AVIF and JPEG XL at their good settings: the *peers* that `compare` measures."""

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
from pcacompress.samples.places import spread_places
from pcacompress.search import MarginModel, bracket_search, size_margin
from pcacompress.settings.options import ReadSettings
from pcacompress.system.threads import thread_count

_FIRST_QUALITY = 70
_BY_QUALITY = MarginModel.linear(-0.03)  # One more point of quality takes about 3% more bytes.
_TILE, _TILES = 128, 6  # A sample is a mosaic of 6x6 tiles, each 128 pixels square.
_SEAMS = 1.15  # The edges between a sample's tiles multiply its size by about this much.
_DRAFT_AIM = 0.993  # An estimate from drafts is rough, so it aims at this share of the size.
_SLOW_SLACK, _QUICK_SLACK = 0.03, 0.001
"""With a large picture, the margin in log bytes that is near enough for a slow or a quick codec."""
_TO_TEN_BITS = np.rint(np.linspace(0, 1023, 256)).astype(np.uint16)
_TO_EIGHT_BITS = np.rint(np.linspace(0, 255, 1024)).astype(np.uint8)


@dataclass(frozen=True)
class Peer:
    """A codec that Pillow writes. Its pixels are uint8 arrays of shape (H, W, 1 or 3)."""

    name: str
    options: Mapping[str, Any]
    longest_side: int
    lowest_quality: int = 0
    highest_quality: int = 100
    # Options for a quick file that guides the search. Only slow codecs have them.
    draft: Mapping[str, Any] | None = None

    def encode(self, pixels: Pixels, quality: int) -> bytes:
        """The bytes of a complete file, without metadata."""
        stream = io.BytesIO()
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image.save(stream, self.name, quality=quality, **self.options)
        return stream.getvalue()

    def decode(self, data: bytes, like: Pixels) -> Pixels:
        """Decode to the shape of `like`. WebP has no grey mode, so its RGB is converted back."""
        planes = read_picture(data, ReadSettings(max_pixels=like.size)).colour
        if planes.shape == like.shape:
            return planes
        return np.asarray(Image.fromarray(planes).convert("L"))[..., None]

    def to_size(self, pixels: Pixels, most: int) -> tuple[int, bytes]:
        """Find the highest quality that fits in `most` bytes, or else the lowest, and its file.

        For a large picture, the search is steered by a small sample of it, which is quick to
        encode. A slow codec then stops at the first file within 3% of the size.
        """
        encode = partial(self.encode, pixels)
        sample = _sample(pixels)
        if sample is None:
            return self._search(encode, most, _FIRST_QUALITY)
        encode_sample = cache(partial(self.encode, sample))
        quality, sample_most = self._estimate(pixels, sample, most)

        def margin_at(tried: float) -> float:
            return size_margin(len(encode_sample(int(tried))), sample_most)

        def quality_at(margin: float) -> int:
            nonlocal quality
            quality, _ = self._search(encode_sample, sample_most / math.exp(margin), quality)
            return quality

        slack = _SLOW_SLACK if self.draft else _QUICK_SLACK
        return self._search(encode, most, quality_at(0), MarginModel(margin_at, quality_at), slack)

    def _estimate(self, pixels: Pixels, sample: Pixels, most: int) -> tuple[int, float]:
        """Guess the quality at which the picture takes `most` bytes, and the sample's size then."""
        sample_most = most * sample.size / pixels.size
        if not self.draft:
            return _FIRST_QUALITY, sample_most
        draft = replace(self, options={**self.options, **self.draft}).encode
        quality, data = self._search(partial(draft, sample), sample_most * _SEAMS, _FIRST_QUALITY)
        return quality, _DRAFT_AIM * most * len(data) / len(draft(pixels, quality))

    def _search(
        self,
        encode: Callable[[int], bytes],
        most: float,
        start: int,
        model: MarginModel = _BY_QUALITY,
        slack: float = 0,
    ) -> tuple[int, bytes]:
        """Search for the highest quality at which `encode` gives at most `most` bytes."""

        def attempt(quality: float) -> tuple[tuple[int, bytes], float]:
            data = encode(int(quality))
            return (int(quality), data), size_margin(len(data), most)

        return bracket_search(
            attempt,
            model,
            start=start,
            safe=self.lowest_quality,
            risky=self.highest_quality,
            slack=slack,
            aim=0,
            whole=True,
            enough_trials=math.inf,
        )


class JpegXl(Peer):
    """JPEG XL goes through `imagecodecs`, because Pillow does not write it."""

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
"""AVIF's settings for each tuning. At 10 bits, libavif picks `tune=iq` by itself, and quality 100
would be lossless. Only Pillow can ask for `tune=psnr`. The other peers have a single tuning, which
for JPEG XL is perceptual."""
