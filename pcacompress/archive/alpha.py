"""Compress an alpha plane without loss.

The differences between neighbouring samples are split into byte planes, and go through Zstandard.
"""

import numpy as np

from pcacompress.errors import damaged
from pcacompress.samples.layout import Layout, Pixels

_PREDICTORS = ((), (0,), (0, 1))
"""The axes along which to take differences. Masks do best with no differences, shapes with
differences down the columns, and smooth fades with both."""
_PROBED_PIXELS = 1 << 20
"""The predictor is chosen on about this many pixels, from the middle rows."""
_SMALL_PIXELS = 1 << 18
"""Up to this many pixels, the slow high levels of Zstandard take no noticeable time."""


def pack_alpha(alpha: Pixels) -> bytes:
    """Compress an (H, W) plane of any supported type."""
    bits = alpha.view(f"u{alpha.itemsize}")
    rows = max(2, _PROBED_PIXELS // alpha.shape[1])
    sample = bits[max(0, (len(bits) - rows) // 2) :][:rows]
    predictor = min(range(len(_PREDICTORS)), key=lambda index: len(_pack(sample, index, level=3)))
    return _pack(bits, predictor, level=17 if alpha.size <= _SMALL_PIXELS else 7)


def _pack(bits: Pixels, predictor: int, level: int) -> bytes:
    import imagecodecs

    for axis in _PREDICTORS[predictor]:
        bits = np.diff(bits, axis=axis, prepend=bits.dtype.type(0))
    planes = np.ascontiguousarray(bits, f"<u{bits.itemsize}").reshape(-1, 1).view(np.uint8).T
    return bytes([predictor]) + imagecodecs.zstd_encode(planes.tobytes(), level=level)


def unpack_alpha(packed: bytes, layout: Layout) -> Pixels:
    """Undo `pack_alpha`. The (H, W) plane has the same type as the colour planes."""
    import imagecodecs

    depth = layout.dtype.itemsize
    size = layout.height * layout.width * depth
    if len(packed) < 2 or packed[0] >= len(_PREDICTORS):
        raise damaged("its alpha has an unknown coding")
    try:
        raw = imagecodecs.zstd_decode(packed[1:], out=size)
    except imagecodecs.ZstdError as error:
        raise damaged("its alpha cannot be decompressed") from error
    if len(raw) != size:
        raise damaged("its alpha does not match the picture's size")
    bits = np.frombuffer(raw, np.uint8).reshape(depth, -1).T.copy().view(f"<u{depth}")
    bits = bits.reshape(layout.height, layout.width).astype(f"u{depth}", copy=False)
    for axis in _PREDICTORS[packed[0]]:
        np.cumsum(bits, axis=axis, dtype=bits.dtype, out=bits)
    return bits.view(layout.dtype)
