"""A seeded sample of how neighbouring pixels differ, for choices that need no more than that."""

import numpy as np
from numpy.typing import NDArray

from pcacompress.samples.layout import Pixels

SAMPLES = 6000


def differences(pixels: Pixels, apart: int) -> NDArray[np.float64]:
    """(2, n, channels) differences to the pixels `apart` below and right."""
    height, width = pixels.shape[:2]
    count = min(SAMPLES, height * width)
    rows, columns = np.random.default_rng(0).integers([[height], [width]], size=(2, count))
    here = pixels[rows, columns].astype(np.float64)
    below = pixels[np.minimum(rows + apart, height - 1), columns]
    beside = pixels[rows, np.minimum(columns + apart, width - 1)]
    return np.stack([below - here, beside - here])
