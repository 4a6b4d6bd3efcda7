"""Lossless codecs from other libraries, which win on blocks such as drawings and label images."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcacompress.entropy.fields import Cursor
from pcacompress.entropy.numbers import pack_numbers, unpack_numbers
from pcacompress.errors import damaged
from pcacompress.samples.layout import Pixels

_WEBP_SIDE = 16383


@dataclass(frozen=True)
class Library:
    """A codec for (bands, height, width) samples. An image codec takes only small whole numbers."""

    name: str
    encode: Callable[[Pixels], bytes]
    decode_into: Callable[[bytes, Pixels], None]
    levels: int | None = None
    """How many different values an image codec can store. None for a codec that takes any
    samples."""
    longest_side: int = 1 << 30

    def decode(self, data: bytes, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Pixels:
        out = np.empty(shape, dtype)
        try:
            self.decode_into(data, out)
        except (RuntimeError, ValueError) as error:  # imagecodecs' own are RuntimeErrors
            raise damaged(f"a block of {self.name} cannot be decoded") from error
        return out


def _codecs() -> Any:
    import imagecodecs

    return imagecodecs


def _as_image(planes: Pixels) -> Pixels:
    """View three bands as an RGB image, and any other number as a grey one, band below band."""
    return planes.transpose(1, 2, 0) if len(planes) == 3 else planes.reshape(-1, planes.shape[2])


def _jpegxl_encode(planes: Pixels) -> bytes:
    image = np.ascontiguousarray(_as_image(planes))
    return bytes(
        _codecs().jpegxl_encode(image, lossless=True, effort=7, planar=False, numthreads=1)
    )


def _jpegxl_decode(data: bytes, out: Pixels) -> None:
    image = _as_image(out)
    image[...] = _codecs().jpegxl_decode(data, numthreads=1, out=np.empty(image.shape, out.dtype))


def _palette_encode(planes: Pixels) -> bytes:
    """A palette and an image of indices, or no bytes unless there are three bands and 256 colours
    or fewer."""
    if len(planes) != 3:
        return b""
    colours = planes[2].astype(np.int32) << 16 | planes[1].astype(np.int32) << 8 | planes[0]
    ordered = np.sort(colours, None)
    palette = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    if len(palette) > 256:
        return b""
    indices = np.searchsorted(palette, colours).astype(np.uint8)
    listed: bytes = palette.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3].tobytes()
    return bytes([len(palette) - 1]) + listed + _jpegxl_encode(indices[None])


def _palette_decode(data: bytes, out: Pixels) -> None:
    cursor, indices = Cursor(data, "a block"), np.empty((1, *out.shape[1:]), np.uint8)
    palette = np.frombuffer(cursor.take(3 * (cursor.take(1)[0] + 1)), np.uint8).reshape(-1, 3)
    _jpegxl_decode(cursor.rest(), indices)
    out[...] = palette.T.take(indices[0], 1, mode="clip")


def _webp_encode(planes: Pixels) -> bytes:
    image = np.atleast_3d(_as_image(planes))
    rgb = np.broadcast_to(image, (*image.shape[:2], 3)).copy()
    return bytes(_codecs().webp_encode(rgb, level=80, lossless=True, method=4, numthreads=1))


def _webp_decode(data: bytes, out: Pixels) -> None:
    image = np.atleast_3d(_as_image(out))
    rgb = np.empty((*image.shape[:2], 3), np.uint8)
    image[...] = _codecs().webp_decode(data, hasalpha=False, out=rgb)[..., : image.shape[2]]


def _zstd_encode(planes: Pixels) -> bytes:
    pixels = planes.transpose(1, 2, 0) if len(planes) == 3 else planes
    raw = pixels.astype(planes.dtype.newbyteorder("<"), copy=False).tobytes()
    return bytes(_codecs().zstd_encode(raw, level=15))


def _zstd_decode(data: bytes, out: Pixels) -> None:
    pixels = out.transpose(1, 2, 0) if len(out) == 3 else out
    raw = _codecs().zstd_decode(data, out=out.nbytes)
    pixels[...] = np.frombuffer(raw, out.dtype.newbyteorder("<")).reshape(pixels.shape)


def _pcodec_decode(data: bytes, out: Pixels) -> None:
    out.reshape(-1)[:] = unpack_numbers(Cursor(data, "a block"), out.size, out.dtype)


PYRAMID, PCODEC, SCANNED = 0, 4, 6
"""A block names its codec by a number that never changes. PYRAMID and SCANNED are this package's
own."""
LIBRARIES = {
    1: Library("JPEG XL", _jpegxl_encode, _jpegxl_decode, 1 << 16),
    2: Library("WebP", _webp_encode, _webp_decode, 1 << 8, _WEBP_SIDE),
    3: Library("Zstandard", _zstd_encode, _zstd_decode),
    PCODEC: Library(
        "pcodec", lambda planes: pack_numbers(planes.ravel(), patterned=True), _pcodec_decode
    ),
    5: Library("palette JPEG XL", _palette_encode, _palette_decode, 1 << 8),
}
