"""Predict a picture's size and PSNR at any step, from a small sample, to aim a search."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.header import EXPONENT_UNIT, FINEST, PayloadHeader
from pcacompress.patch.encoder.sampling import PATCHES, patches
from pcacompress.patch.models.model import CONSTANT_UNIT
from pcacompress.patch.transform import squares
from pcacompress.patch.transform.steps import frequency_steps
from pcacompress.samples.layout import Layout, Pixels

SIDE = 16
"""The side of the sample's patches."""


class RateConstants(NamedTuple):
    """The constants, fitted by training, of the curves that give one coefficient's bits and error.

    A knee is the energy, in squared steps, at about which coefficients begin to be kept.
    """

    bits: float
    bits_knee: float
    error: float
    error_knee: float
    least_bytes: float


@dataclass(frozen=True)
class EnergyHistogram:
    """A histogram of the energy in a picture's cosine coordinates."""

    energies: NDArray[np.float64]
    """The energy at the middle of each bin, as a squared share of the whole range."""
    shares: NDArray[np.float64]
    """The share of the coordinates that fall in each bin."""
    size: int
    """How many numbers the picture holds."""

    @classmethod
    def of(cls, pixels: Pixels, layout: Layout, header: PayloadHeader) -> "EnergyHistogram":
        logarithms = np.log2(_energies(pixels, layout, header) + 2.0**-50)
        counts, edges = np.histogram(logarithms, 240, (-50, 10))
        return cls(np.exp2(edges[:-1] + 0.125), counts / counts.sum(), pixels.size)

    def predict(
        self, step_exponents: NDArray[np.float64], constants: RateConstants
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The payload's log bytes, and the PSNR over the whole range, at each of (n,) steps."""
        squared_steps = np.exp2(-2 * step_exponents / EXPONENT_UNIT)
        relative = self.energies / squared_steps[:, None]
        bits = constants.bits / 2 * np.log2(1 + (relative / constants.bits_knee) ** 2)
        errors = constants.error * relative / np.hypot(relative, constants.error_knee)
        size = constants.least_bytes + bits @ self.shares * self.size / 8
        return np.log(size), -10 * np.log10(squared_steps * (errors @ self.shares))


@dataclass(frozen=True)
class Curves:
    """The size and PSNR that are expected at each step exponent. Both rise with the exponent."""

    step_exponents: NDArray[np.float64]
    log_bytes: NDArray[np.float64]
    psnr: NDArray[np.float64]


def curves(pixels: Pixels, layout: Layout, header: PayloadHeader) -> Curves:
    """Predict the curves for (H, W, C) pixels, with the header's model and colours."""
    constants = RateConstants(*header.model.arrays["rate_model"] / CONSTANT_UNIT)
    axis = np.linspace(0, FINEST, 81)
    return Curves(axis, *EnergyHistogram.of(pixels, layout, header).predict(axis, constants))


def _energies(pixels: Pixels, layout: Layout, header: PayloadHeader) -> NDArray[np.float64]:
    """The squared cosine coordinates of sample patches, as squared shares of the whole range."""
    colours = replace(header, step_exponent=0).colour_space
    planes = colours.to_planes(patches(pixels, SIDE).reshape(PATCHES, SIDE * SIDE, -1), layout)
    planes -= colours.to_planes(np.full_like(pixels[:1, :1], layout.low), layout)
    spectra = squares.to_spectra(planes, SIDE)
    for plane, plane_spectra in enumerate(spectra):
        plane_spectra /= frequency_steps(SIDE, plane, header.tilt, header.model)
    return np.square(spectra, dtype=np.float64).ravel()
