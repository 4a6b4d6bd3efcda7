"""A large measurement, which is coded in chunks and so is never prepared as a whole."""

import math
from dataclasses import replace

import numpy as np

from pcacompress.archive import chunks
from pcacompress.formats.arrays import check_shape
from pcacompress.formats.blocks import loaded
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.prepare import as_real, from_raw, is_measurement
from pcacompress.formats.raw import Raw
from pcacompress.picture import LargeArray, Picture
from pcacompress.samples.cube import Cube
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
    cube = Cube(pixels.shape, axes)
    height, width, bands = cube.planes_shape
    # Odd steps meet every colour of a sensor's mosaic.
    share = height * width / max(_SAMPLED // bands, _LEAST_PIXELS)
    down = min(math.ceil(math.sqrt(share)), height) | 1
    steps = {"Y": down, "X": math.ceil(share / down) | 1}
    key = tuple(slice(None, None, steps.get(letter)) for letter in axes)
    missing = None if raw.missing is None else loaded(raw.missing[key])
    picture = from_raw(replace(raw, pixels=loaded(pixels[key]), missing=missing), settings, keys)
    layout = replace(picture.layout, height=height, width=width, cube=cube if raw.axes else None)
    return replace(
        picture, layout=layout, whole=LargeArray(pixels, raw.missing), is_discrete=raw.indexed
    )
