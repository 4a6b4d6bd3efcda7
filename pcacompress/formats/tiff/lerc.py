"""Decode and encode LERC segments in the way that libtiff does.

LERC has a mask of valid pixels. libtiff uses it for NaN, and for alpha that is only 0 or 255.
"""

import imagecodecs
import numpy as np

from pcacompress.formats.tiff.coding import Coding
from pcacompress.samples.layout import Pixels

_VERSION = 4  # the newest that libtiff reads
_WRAPPERS = {0: None, 1: "deflate", 2: "zstd"}


def decode(data: bytes, coding: Coding) -> bytes:
    """The segment's samples as bytes, with the mask turned back into NaN or alpha."""
    values, valid = imagecodecs.lerc_decode(data, masks=True)
    samples, height = coding.shape[4], values.shape[0]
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
    valid, planar = None, False
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        values, valid = np.where(missing, 0, values), ~missing[..., 0]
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
