"""All the singular values of each channel, and the rank that a share of the variance needs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import OptionError
from pcacompress.images.read import ImageSource, read_picture
from pcacompress.images.reference import Reference
from pcacompress.pca.estimator import count_for_share
from pcacompress.pca.solvers import scatter_matrix
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.options import ReadSettings, check_size
from pcacompress.system.forks import undivided
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_in_turn, map_threads

SHARES = (0.90, 0.95, 0.99)
_MOST_PIXELS_AT_ONCE = 1 << 24  # a channel takes 8 bytes a pixel, and its scatter up to 16 more


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The spectrum that row or band PCA truncates. Values lost in rounding are given as 0."""

    layout: Layout
    channels: tuple[str, ...]  # "grey"; or "red", "green" and "blue"; or a cube's "bands"
    singular_values: NDArray[np.float64]  # (channels, min(M, N)), falling
    notes: tuple[str, ...]

    def cumulative_variance(self, channel: str | None = None) -> NDArray[np.float64]:
        """The share that k = 1, 2, ... keeps of one channel, or of all together."""
        kept = self._energies(channel).cumsum()
        return kept / kept[-1] if kept[-1] else np.ones_like(kept)

    def k_for(self, variance: float, channel: str | None = None) -> int:
        """The smallest k that keeps this share of one channel, or of all together."""
        check_size(None, variance)
        energies = self._energies(channel)
        return count_for_share(energies, float(energies.sum()), variance) or len(energies)

    def _energies(self, channel: str | None) -> NDArray[np.float64]:
        if channel is not None and channel not in self.channels:
            raise OptionError(f"channel must be one of {', '.join(self.channels)}, not {channel!r}")
        chosen = [channel in (None, name) for name in self.channels]
        energies: NDArray[np.float64] = np.square(self.singular_values[chosen]).sum(axis=0)
        return energies


@undivided()
def singular_spectrum(
    image: ImageSource,
    reading: ReadSettings | None = None,
    *,
    center: bool = True,
    progress: Progress = no_progress,
) -> Spectrum:
    """The spectrum of anything that `encode` takes, with each channel's columns as samples.

    A cube has one spectrum, with its pixels as samples.
    """
    picture = read_picture(image, reading)
    layout = picture.layout
    progress(0, layout.channels)
    if layout.is_cube:
        from pcacompress.bands.analysis import fitted_spectra

        spectra = fitted_spectra(picture, slice(None))
        scale = np.sqrt(layout.height * layout.width / len(spectra))
        across = _singular_values(spectra.T, center) * scale
        return Spectrum(layout, ("bands",), across[None], picture.notes)
    planes = Reference.of(picture).colour.transpose(2, 0, 1)
    together = layout.channels > 1 and planes[0].size <= _MOST_PIXELS_AT_ONCE
    each = map_threads if together else map_in_turn
    values = each(lambda plane: _singular_values(plane, center), planes, progress)
    names = ("grey",) if layout.channels == 1 else ("red", "green", "blue")
    return Spectrum(layout, names, np.array(values), picture.notes)


def _singular_values(plane: Pixels, center: bool) -> NDArray[np.float64]:
    """From the eigenvalues of the smaller scatter matrix, in a fraction of an SVD's time."""
    data = plane.astype(np.float64)
    if center:
        data -= data[:, :1].copy()  # first, so that a constant row comes to exactly 0
        data -= data.mean(axis=1, keepdims=True)
    scatter = scatter_matrix(data if data.shape[0] >= data.shape[1] else data.T)
    del data
    energies = np.linalg.eigvalsh(scatter)[::-1]
    rounding = energies[0] * len(energies) ** 0.5 * 8 * np.finfo(np.float64).eps
    return np.sqrt(np.where(energies > rounding, energies, 0))
