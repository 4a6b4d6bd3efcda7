"""A large measurement, which is coded in chunks and so is never prepared as a whole."""

import math
from dataclasses import replace

import numpy as np

from pcacompress.formats.arrays import check_shape
from pcacompress.formats.blocks import copy_into
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.prepare import as_real, from_raw, is_measurement
from pcacompress.formats.raw import Raw
from pcacompress.picture import Picture
from pcacompress.samples import chunks
from pcacompress.samples.stack import Stack
from pcacompress.settings.options import ReadSettings

_SAMPLED, _LEAST_PIXELS = 1 << 20, 64


def is_large(raw: Raw) -> bool:
    """Whether it is to be cut into chunks. Photos, and arrays with a mask or alpha, are not."""
    pixels = raw.pixels
    is_data = is_measurement(raw) or (pixels.dtype != np.uint8 and not raw.lossy)
    is_plain = raw.axes or (raw.orientation == 1 and pixels.shape[2:] in ((), (3,)))
    return bool(pixels.size > chunks.CHUNKED_FROM and is_data and is_plain) and not hasattr(
        pixels, "mask"
    )


def from_large(raw: Raw, settings: ReadSettings, keys: KeyFilter) -> Picture:
    """A picture whose planes are only a sample of the array, which is in its `whole`."""
    raw = as_real(raw)
    pixels, axes = raw.pixels, raw.axes or "YXS"[: raw.pixels.ndim]
    check_shape(pixels.shape, raw.axes, settings.max_pixels)
    stack = Stack(pixels.shape, axes)
    height, width, bands = stack.planes_shape
    # Odd steps meet every colour of a sensor's mosaic.
    share = height * width / max(_SAMPLED // bands, _LEAST_PIXELS)
    down = min(math.ceil(math.sqrt(share)), height) | 1
    steps = {"Y": down, "X": math.ceil(share / down) | 1}
    spread = pixels[tuple(slice(None, None, steps.get(letter)) for letter in axes)]
    sample = np.empty_like(spread, subok=False)
    copy_into(sample, spread)
    picture = from_raw(replace(raw, pixels=sample), settings, keys)
    layout = replace(picture.layout, height=height, width=width, stack=stack if raw.axes else None)
    return replace(picture, layout=layout, whole=pixels, is_discrete=raw.indexed)
