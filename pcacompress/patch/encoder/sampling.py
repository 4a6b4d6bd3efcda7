"""Take small, repeatable samples of a picture, for estimates that do not need all of it."""

import numpy as np
from numpy.typing import NDArray

from pcacompress.samples.layout import Pixels
from pcacompress.samples.places import spread_places

SAMPLES = 6000
PATCHES = 400


def differences(pixels: Pixels, apart: int) -> NDArray[np.float64]:
    """(2, n, channels) differences from random pixels to those `apart` pixels below and to the
    right."""
    height, width = pixels.shape[:2]
    count = min(SAMPLES, height * width)
    rows, columns = np.random.default_rng(0).integers([[height], [width]], size=(2, count))
    here = pixels[rows, columns].astype(np.float64)
    below = pixels[np.minimum(rows + apart, height - 1), columns]
    beside = pixels[rows, np.minimum(columns + apart, width - 1)]
    return np.stack([below - here, beside - here])


def patches(pixels: Pixels, side: int) -> Pixels:
    """(PATCHES, side, side, channels) evenly spread patches.

    A tiny picture is padded to fit them.
    """
    height, width = pixels.shape[:2]
    room = [[max(height - side, 0) + 1], [max(width - side, 0) + 1]]
    top, left = (spread_places(PATCHES) * room).astype(np.intp)[..., None] + np.arange(side)
    rows, columns = np.minimum(top, height - 1), np.minimum(left, width - 1)
    return np.asarray(pixels[rows[:, :, None], columns[:, None]])
