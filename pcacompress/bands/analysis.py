"""Run PCA on a group of a cube's bands, and round the result to the basis that is stored."""

import math
from dataclasses import dataclass

import numpy as np

from pcacompress.bands.basis import MEAN_UNIT, Basis, Floats
from pcacompress.pca.estimator import PCA, count_for_share
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import Solver
from pcacompress.system.threads import serial_blas, strips

_FITTED_SAMPLES, _FITTED_ROWS = 1 << 23, 8
"""A group with more samples than this is fitted to evenly spaced runs of this many rows."""
MOST_COMPONENTS = 1024
RD_LAMBDA = 0.21
"""The patch codec's rate-distortion lambda: the squared error, in steps, that one bit is worth."""
WEAKEST = 0.04
"""The patch codec keeps next to nothing of a component with less variance, in squared steps."""
_FINEST_EXPONENT = 28
"""Components are stored with at most this many binary places."""


@dataclass(frozen=True)
class Analysis:
    """The PCA of a group of bands, in a cube that has this many `pixels` in each band."""

    bands: slice
    pca: PCA
    pixels: int

    @property
    def rank(self) -> int:
        """How many components are larger than floating-point error."""
        variances = self.pca.explained_variance_
        return max(int(np.count_nonzero(variances > 1e-14 * variances[0])), 1)

    def k_for(self, share: float) -> int:
        """The fewest components that keep this share of the variance."""
        count = count_for_share(self.pca.explained_variance_, self.pca.total_variance_, share)
        return min(count or self.rank, self.rank)

    def dropped(self, k: int) -> float:
        """The variance of a pixel's spectrum beyond the first k components."""
        return max(self.pca.total_variance_ - float(self.pca.explained_variance_[:k].sum()), 0)

    def variance_kept(self, k: int) -> float:
        total = self.pca.total_variance_
        return 1 - self.dropped(k) / total if total else 1.0  # a constant cube loses nothing

    def textbook_ratio(self, k: int) -> float:
        """How many numbers k components and their scores take, as a share of the samples."""
        bands = len(self.pca.mean_)
        return k * (bands + self.pixels) / (bands * self.pixels)

    def basis(self, step: float, k: int | None = None) -> Basis:
        """Round the first k components for storing.

        Without k, keep those that are worth their bytes.
        """
        variances = self.pca.explained_variance_[: k or self.rank] / step**2
        # An error in a component is multiplied by every pixel's score, so the strong components get
        # more binary places.
        exponents = np.rint(np.log2(np.maximum(variances * self.pixels, 1)) / 2)
        # With fewer places than this, a component could round to all zeros.
        least = np.ceil(np.log2(4 * len(self.pca.mean_)) / 2) + 1
        exponents = exponents.clip(least, _FINEST_EXPONENT).astype(np.int32)
        integers = np.rint(np.ldexp(self.pca.components_[: len(variances)], exponents[:, None]))
        if k is None:
            bits = np.log2(1 + 2 * np.abs(integers)).sum(1) + integers.shape[1]
            gains = (variances - WEAKEST) * self.pixels - RD_LAMBDA * bits
            k = int(gains.cumsum().argmax()) + 1
        mean = np.rint(self.pca.mean_ * (MEAN_UNIT / step)).astype(np.int64)
        return Basis(step, mean, integers[:k].astype(np.int64), exponents[:k].astype(np.int64))


def analyse(
    picture: Picture, bands: slice, solver: Solver = "auto", center: bool = True
) -> Analysis:
    spectra = fitted_spectra(picture, bands)
    pca = PCA(min(*spectra.shape, MOST_COMPONENTS), center=center, solver=solver, dtype=np.float64)
    # Use one thread. BLAS's threads gain little at this size, and stall on a busy machine.
    with serial_blas:
        pca.fit(spectra)
    return Analysis(bands, pca, picture.layout.height * picture.layout.width)


def fitted_spectra(picture: Picture, bands: slice) -> Pixels:
    """The (pixels, bands) spectra to fit: all of a small cube's, and a sample of a large one's."""
    height, width, count = picture.colour[..., bands].shape
    runs = strips(height, 1, _FITTED_ROWS)
    stride = math.ceil(height * width * count / _FITTED_SAMPLES)
    if stride == 1:
        runs = [slice(None)]
    chosen = runs[min(stride, len(runs)) // 2 :: stride]
    parts = [Reference.of(picture, (rows, slice(None), bands)).colour for rows in chosen]
    spectra = np.hstack([part.transpose(2, 0, 1).reshape(count, -1) for part in parts]).T
    return spectra[:: max(spectra.size // (2 * _FITTED_SAMPLES), 1)]


def scores_of(samples: Pixels, basis: Basis) -> Floats:
    """The (k, height, width) scores, in steps, of (height, width, bands) samples."""
    flat = samples.transpose(2, 0, 1).reshape(samples.shape[2], -1)
    # Rounded components are not quite orthogonal, so invert them rather than transpose them.
    unmixing = np.linalg.pinv(basis.spectra()).T
    centre = basis.mean[:, None] / MEAN_UNIT
    scores = np.empty((len(unmixing), flat.shape[1]))
    for part in strips(flat.shape[1], len(flat)):
        in_steps = np.divide(flat[:, part], basis.step, dtype=np.float64)
        scores[:, part] = unmixing @ (in_steps - centre)
    return scores.reshape(-1, *samples.shape[:2])
