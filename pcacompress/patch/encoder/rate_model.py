"""A forecast of size and error at any step, from a sample of the picture, to aim a search."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.frame import COLOUR_UNIT, FINEST, STEPS_PER_OCTAVE
from pcacompress.patch.transform import squares
from pcacompress.samples.layout import Layout, Pixels

SIDE = 16
PATCHES = 400
# Fitted to what the codec does with the training pictures.
BITS, BITS_KNEE = 0.65, 0.23
ERROR, ERROR_KNEE = 0.21, 0.15
LEAST_BYTES = 60


@dataclass(frozen=True)
class Forecast:
    """Curves over `fineness`; both only rise."""

    fineness: NDArray[np.float64]
    log_bytes: NDArray[np.float64]
    psnr: NDArray[np.float64]


def energies(pixels: Pixels, layout: Layout, colours: NDArray[np.int8]) -> NDArray[np.float64]:
    """Squared cosine coordinates of seeded sample patches, as shares of the value range."""
    height, width, _ = pixels.shape
    room = [[max(height - SIDE, 0) + 1], [max(width - SIDE, 0) + 1]]
    # Evenly spread places, as in a Fibonacci lattice, err far less than random ones.
    spread = (np.arange(PATCHES) + 0.5) * np.array([[1 / PATCHES], [0.618034]]) % 1
    top, left = (spread * room).astype(np.intp)[..., None] + np.arange(SIDE)
    patches = pixels[np.minimum(top, height - 1)[:, :, None], np.minimum(left, width - 1)[:, None]]
    shares = (patches.astype(np.float64) - layout.low) / layout.span @ (colours / COLOUR_UNIT)
    planes = np.moveaxis(shares, 3, 0).astype(np.float32).reshape(-1, SIDE * SIDE)
    return np.square(squares.to_spectra(planes, SIDE), dtype=np.float64).ravel()


def forecast(pixels: Pixels, layout: Layout, colours: NDArray[np.int8]) -> Forecast:
    counts, edges = np.histogram(
        np.log2(energies(pixels, layout, colours) + 2.0**-50), 240, (-50, 10)
    )
    shares, energy = counts / counts.sum(), np.exp2(edges[:-1] + 0.125)
    fineness = np.linspace(0, FINEST, 81)
    squared_steps = np.exp2(-2 * fineness / STEPS_PER_OCTAVE)
    relative = energy / squared_steps[:, None]
    bits = BITS / 2 * np.log2(1 + (relative / BITS_KNEE) ** 2) @ shares
    error = squared_steps * (ERROR * relative / np.hypot(relative, ERROR_KNEE) @ shares)
    return Forecast(fineness, np.log(LEAST_BYTES + bits * pixels.size / 8), -10 * np.log10(error))
