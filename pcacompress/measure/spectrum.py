"""Compute all the singular values of a picture or a cube, and the variance that each k keeps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.api.decoding import read_or_decode
from pcacompress.errors import OptionError
from pcacompress.formats.read import ImageSource
from pcacompress.measure.wording import (
    channel_names,
    figure_notes,
    picture_text,
    result_text,
    table_of,
)
from pcacompress.pca.estimator import count_for_share
from pcacompress.pca.scatter import Scatter
from pcacompress.pca.solvers import Matrix, scatter_matrix
from pcacompress.picture import Picture
from pcacompress.rows.arrangement import Arrangement
from pcacompress.rows.channels import map_channels
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import PLAIN, Colour, ReadSettings, Variant, check_size
from pcacompress.system.forks import fork_guard
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads, serial_blas, strips

SHARES = (0.90, 0.95, 0.99)  # the shares of the variance for which tables and plots give k
_EXACT_TERMS = 1 << 10  # a sum of this many int8 products is within 2**24, so exact in float32
_STRIP_ROWS = 256  # how many rows of the scatter matrix a thread computes at a time


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The singular values of row PCA or band PCA. Those lost in rounding are given as 0."""

    layout: Layout
    channels: tuple[str, ...]  # a name for each PCA, such as "red", "Y", "blocks" or "bands"
    singular_values: NDArray[np.float64]  # (channels, min(M, N)), falling
    notes: tuple[str, ...]
    variant: Variant = PLAIN

    def table(self) -> list[str]:
        """A line of headings, and the k that each channel needs."""
        names = (*self.channels, None) if len(self.channels) > 1 else self.channels
        rows = [
            {"k to keep this much variance": name or "all"}
            | {f"{share:.0%}": str(self.k_for(share, name)) for share in SHARES}
            for name in names
        ]
        return table_of(rows)

    def __repr__(self) -> str:
        return result_text(f"Spectrum of {picture_text(self.layout)}", self.table(), self.notes)

    def cumulative_variance(self, channel: str | None = None) -> NDArray[np.float64]:
        """The share of the variance kept at k = 1, 2 and so on, in one channel or in all."""
        kept = self._energies(channel).cumsum()
        return kept / kept[-1] if kept[-1] else np.ones_like(kept)

    def k_for(self, variance: float, channel: str | None = None) -> int:
        """The smallest k that keeps this share of the variance, in one channel or in all."""
        check_size(None, variance)
        energies = self._energies(channel)
        return count_for_share(energies, float(energies.sum()), variance) or len(energies)

    def _energies(self, channel: str | None) -> NDArray[np.float64]:
        """The squared singular values of one channel, or their sums over all the channels."""
        if channel is not None and channel not in self.channels:
            raise OptionError(f"channel must be one of {', '.join(self.channels)}, not {channel!r}")
        chosen = [channel in (None, name) for name in self.channels]
        energies: NDArray[np.float64] = np.square(self.singular_values[chosen]).sum(axis=0)
        return energies


@fork_guard()
def singular_spectrum(
    image: ImageSource,
    reading: ReadSettings | None = None,
    *,
    center: bool = True,
    block: int | None = None,
    colour: Colour = "rgb",
    mnf: bool = False,
    progress: Progress = no_progress,
) -> Spectrum:
    """Compute the singular values of a picture or a cube, and the variance that each rank keeps.

    A picture has a spectrum for each channel, with its columns as the samples. A cube has one
    spectrum, with its pixels as the samples.

    Args:
        image: anything that `encode` takes.
        reading: which frame or array to read, and how.
        center: subtract the mean first.
        block: take square blocks of this side as the samples.
        colour: "rgb", "ycbcr" or "grey": the channels to convert a picture to first.
        mnf: divide each band of a cube by its noise first.
        progress: called with the number of steps done and the total.

    Example:
        >>> import pcacompress
        >>> spectrum = pcacompress.singular_spectrum("photo.jpg")
        >>> spectrum.singular_values.shape
        (3, 427)
    """
    asked = Variant(block, colour, mnf)
    picture = read_or_decode(image, reading)
    layout = picture.layout
    asked.check_suits(layout.kind)
    arrangement = Arrangement.of(layout, asked)
    progress(0, layout.channels)
    if layout.kind is Kind.CUBE and not mnf:
        values = _of_cube(picture, center)
    else:
        values = _of_matrices(arrangement.reference(picture).colour, arrangement, center, progress)
    notes = figure_notes(picture) + arrangement.notes(asked)
    variant = arrangement.variant
    return Spectrum(layout, channel_names(layout, variant), values, notes, variant)


def _of_matrices(
    colour: Pixels, arrangement: Arrangement, center: bool, progress: Progress
) -> NDArray[np.float64]:
    def of_matrix(index: int) -> NDArray[np.float64]:
        matrix = arrangement.matrix(colour, index)
        if not arrangement.block or len(matrix) > matrix.shape[1]:
            if arrangement.variant.mnf:
                matrix = matrix / Scatter.of(matrix).noise()[:, None]
            return _singular_values(_scatter(matrix, center))
        scatter = Scatter.of(matrix)
        units = scatter.noise() if arrangement.variant.mnf else np.ones(len(matrix))
        return _singular_values(scatter.scaled(center, units))

    return np.array(map_channels(of_matrix, arrangement.shape, progress))


def _of_cube(picture: Picture, center: bool) -> NDArray[np.float64]:
    from pcacompress.bands.analysis import fitted_spectra

    spectra = fitted_spectra(picture, slice(None))
    # The spectra may be only a sample of the pixels, so the values are scaled up to all of them.
    scale = (picture.layout.height * picture.layout.width / len(spectra)) ** 0.5
    with serial_blas:
        return np.asarray(_singular_values(_scatter(spectra.T, center))[None] * scale)


def _singular_values(scatter: Matrix) -> NDArray[np.float64]:
    """The square roots of a scatter matrix's eigenvalues, which take far less time than an SVD."""
    energies = np.linalg.eigvalsh(scatter.T, "U")[::-1]
    rounding = energies[0] * len(energies) ** 0.5 * 8 * np.finfo(np.float64).eps
    return np.sqrt(np.where(energies > rounding, energies, 0))


def _scatter(plane: Pixels, center: bool) -> NDArray[np.float64]:
    """The smaller of X X^T and X^T X, where X is the plane, centred if asked.

    Only the lower triangle of the result is sure to be filled in.
    """
    if plane.dtype == np.uint8 and center:
        return _exact_scatter(plane)
    data = plane.astype(np.float64)
    if center:
        data -= data[:, :1].copy()  # first, so that a constant row comes to exactly 0
        data -= data.mean(axis=1, keepdims=True)
    return scatter_matrix(data if data.shape[0] >= data.shape[1] else data.T)


def _exact_scatter(plane: Pixels) -> NDArray[np.float64]:
    """Like `_scatter` for a centred uint8 plane, but exact and twice as fast.

    Products of bytes are exact in float32, so the mean is subtracted afterwards, in integers.
    """
    height, width = plane.shape
    data = (plane ^ np.uint8(128)).view(np.int8)
    is_tall = height > width
    sums = data.sum(axis=1, dtype=np.int64)
    # The columns' products with the sum of all columns, and that sum's with itself.
    shared, square = (np.einsum("i,ij", sums, data), sums @ sums) if is_tall else (sums, 0)
    lines = (data.T if is_tall else data).astype(np.float32)
    scatter = np.zeros((len(lines), len(lines)))

    def strip(rows: slice) -> None:
        left = slice(rows.stop)
        whole = np.zeros((rows.stop - rows.start, rows.stop), np.int64)
        for terms in strips(lines.shape[1], 1, _EXACT_TERMS):
            whole += (lines[rows, terms] @ lines[left, terms].T).astype(np.int32)
        if is_tall:
            whole = (whole * width - shared[rows, None] - shared[left]) * width + square
            scatter[rows, left] = whole / width**2
        else:
            whole = whole * width - np.outer(sums[rows], sums[left])
            scatter[rows, left] = whole / width

    map_threads(strip, strips(len(lines), 1, _STRIP_ROWS)[::-1])
    return scatter
