"""The noise of each band of a cube, which the minimum noise fraction transform divides by."""

import numpy as np

from pcacompress.pca.solvers import Matrix
from pcacompress.samples.layout import Pixels
from pcacompress.system.threads import map_threads, strips

_RIDGE = 1e-10  # keeps the inverse finite where one band is a copy of another
_ROUNDING_NOISE = 12**-0.5


def band_noise(spectra: Pixels) -> Matrix:
    """(bands,) standard deviations above 0, from (bands, pixels) samples.

    A band's noise is what a linear regression on all the other bands cannot explain (Roger and
    Arnold, 1996). Differences between neighbouring pixels would count fine detail as noise too.
    """
    mean = spectra.mean(axis=1, dtype=np.float64, keepdims=True)
    varies = spectra.min(axis=1) < spectra.max(axis=1)
    if not varies.any():
        return np.ones(len(spectra))

    def scatter(pixels: slice) -> Matrix:
        centred = spectra[:, pixels] - mean
        return np.asarray(centred @ centred.T)

    parts = strips(spectra.shape[1], len(spectra), max(1 << 20, 16 * len(spectra) ** 2))
    covariance = np.sum(map_threads(scatter, parts), axis=0) / spectra.shape[1]
    deviations = np.where(varies, np.sqrt(covariance.diagonal()), 0)
    units = np.where(deviations > 0, deviations, np.inf)
    correlation = covariance / units / units[:, None] + _RIDGE * np.eye(len(spectra))
    noise = deviations / np.sqrt(np.linalg.inv(correlation).diagonal())
    if spectra.dtype.kind != "f":
        return np.maximum(noise, _ROUNDING_NOISE)
    return np.where(noise > 0, noise, noise.max() or 1)
