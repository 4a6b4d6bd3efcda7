"""Decode and encode LERC segments in the way that libtiff does.

LERC has a mask of valid pixels. libtiff uses it for NaN, and for alpha that is only 0 or 255.
"""

from typing import Any

import imagecodecs
import numpy as np

from pcacompress.formats.tiff.coding import Coding
from pcacompress.samples.layout import Pixels

_VERSION = 4  # the newest that libtiff reads
_WRAPPERS = {0: None, 1: "deflate", 2: "zstd"}
_ZSTD_START, _DEFLATE_START = b"\x28\xb5\x2f\xfd", b"\x78"
_HEADER_ROOM = 1 << 16  # bytes that LERC may add to even the smallest segment


def decode(data: bytes, coding: Coding, max_bytes: int) -> bytes:
    """The segment's samples as bytes, with the mask turned back into NaN or alpha.

    Raises ValueError if its own header claims far more than `max_bytes` of samples.
    """
    # Without a buffer to fill, each decoder would allocate whatever the data claim to need.
    room = 2 * max_bytes + _HEADER_ROOM
    if data.startswith(_ZSTD_START):
        data = bytes(imagecodecs.zstd_decode(data, out=room))
    elif data.startswith(_DEFLATE_START):
        data = bytes(imagecodecs.zlib_decode(data, out=room))
    buffer: Any = bytearray(room)  # the annotations allow only an array of the exact shape
    try:
        values, valid = imagecodecs.lerc_decode(data, masks=True, out=buffer)
    except ValueError as error:
        raise ValueError("a strip or tile claims to be far larger than its tags say") from error
    samples = coding.shape[4]
    height = values.shape[0]
    if valid is not None and valid.ndim == 3:  # each band has a mask of its own
        return np.moveaxis(np.where(valid, values, np.nan), 0, 2).tobytes()
    values = values.reshape(height, values.shape[1], -1)
    if valid is None:
        valid = np.ones(values.shape[:2], bool)
    values[~valid] = np.nan if values.dtype.kind == "f" else 0
    if coding.has_alpha and values.shape[2] == samples - 1:
        values = np.dstack([values, valid * np.uint8(255)])
    return bytes(values.tobytes())


def encode(values: Pixels, coding: Coding) -> bytes:
    """Compress (H, W, C) samples without loss. NaN goes into the mask."""
    valid = None
    planar = False
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        values = np.where(missing, 0, values)
        valid = ~missing[..., 0]
        planar = bool((missing != missing[..., :1]).any())  # each band needs a mask of its own
        if planar:
            values, valid = np.moveaxis(values, 2, 0), np.moveaxis(~missing, 2, 0)
    return bytes(
        imagecodecs.lerc_encode(
            np.ascontiguousarray(values),
            level=0,
            masks=None if valid is None else np.ascontiguousarray(valid),
            version=_VERSION,
            planar=planar,
            compression=_WRAPPERS[coding.lerc_wrapper],  # type: ignore[arg-type]
        )
    )
