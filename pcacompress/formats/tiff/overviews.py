"""Recompute a page's overviews (its smaller copies), so a lossy archive need not hold them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import NDArray
from tifffile import PHOTOMETRIC, TiffFrame, TiffPage

from pcacompress.formats.array_io import BLOCK_SAMPLES
from pcacompress.formats.tiff.coding import Coding
from pcacompress.formats.tiff.pixels import read_plane
from pcacompress.formats.tiff.series import keyframe_of
from pcacompress.samples.layout import Pixels
from pcacompress.system.scratch import release_pages
from pcacompress.system.threads import strips

NEAREST, AVERAGE = "nearest", "average"
_SAMPLE_SIDE = 512  # the two are compared on a window this wide, in pixels of the full page


@dataclass(frozen=True)
class Overview:
    """Computes any window of a smaller copy of a page."""

    read: Callable[[slice, slice], Pixels]
    """Returns the given rows and columns of the full page, as (H, W, C)."""
    full: Coding
    small: Coding
    nodata: float | None

    def window(self, rows: slice, columns: slice, resampling: str) -> Pixels:
        """These rows and columns of the overview, as (H, W, C).

        An average leaves out NaN and no-data values, as GDAL's does.
        """
        tops, lefts = self._edges(rows, 2), self._edges(columns, 3)
        across = slice(lefts[0], lefts[-1])
        row_size = int(tops[1] - tops[0]) * int(lefts[-1] - lefts[0]) * self.full.shape[4]
        parts = []
        for run in strips(len(tops) - 1, row_size, BLOCK_SAMPLES):
            source = self.read(slice(tops[run.start], tops[run.stop]), across)
            starts = tops[run] - tops[run.start], lefts[:-1] - lefts[0]
            nearest = source[np.ix_(*starts)]
            parts.append(
                nearest if resampling == NEAREST else self._average(source, starts, nearest)
            )
            if len(parts) > 1:
                release_pages()
        return np.concatenate(parts)

    def _edges(self, span: slice, axis: int) -> NDArray[np.intp]:
        """Where the overview's pixels in this span begin and end, in pixels of the full page."""
        ratio = self.full.shape[axis] / self.small.shape[axis]
        return (np.arange(span.start, span.stop + 1) * ratio + 0.5).astype(np.intp)

    def _average(self, source: Pixels, starts: tuple[Pixels, Pixels], nearest: Pixels) -> Pixels:
        """The mean of each cell. `nearest` is used where there is none, or it equals no-data."""

        def sums(values: Pixels) -> Pixels:
            return np.add.reduceat(np.add.reduceat(values, starts[0], 0, float), starts[1], 1)

        valid = np.isfinite(source)
        if self.nodata is not None:
            valid &= source != self.nodata
        with np.errstate(all="ignore"):
            counts = sums(valid)
            means = sums(np.where(valid, source, 0)) / counts
            if source.dtype.kind != "f":
                means = np.floor(means + 0.5)
            means = means.astype(source.dtype)
        return np.where((counts > 0) & (means != self.nodata), means, nearest)


def is_overview(small: Coding, full: Coding) -> bool:
    """Whether a page could be a smaller copy of another."""
    planes, depth, height, width, samples = small.shape
    _, _, rows, columns, _ = full.shape
    is_alike = full.shape == (planes, 1, rows, columns, samples) and depth == 1
    is_alike &= (small.dtype, small.bits) == (full.dtype, full.bits) and full.type.kind != "c"
    is_in_proportion = abs(height * columns - width * rows) <= rows + columns
    return is_alike and is_in_proportion and height <= rows and width <= columns


def can_remake(overview: TiffPage, page: TiffFrame) -> bool:
    """Whether the overview can be computed from this page."""
    spaces = {overview.photometric, keyframe_of(page).photometric}
    is_alike = len(spaces) == 1 or spaces == {PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR}
    return is_alike and is_overview(Coding.of(overview), Coding.of(keyframe_of(page)))


def resampling_of(overview: TiffPage, page: TiffFrame, nodata: float | None) -> str:
    """NEAREST or AVERAGE, whichever comes closer to the middle of the file's own overview."""
    if overview.photometric == PHOTOMETRIC.PALETTE:
        return NEAREST
    full, small = Coding.of(keyframe_of(page)), Coding.of(overview)
    reach = max(1, _SAMPLE_SIDE * small.shape[3] // (2 * full.shape[3]))
    rows, columns = (
        slice(max(0, size // 2 - reach), min(size, size // 2 + reach)) for size in small.shape[2:4]
    )
    stored = read_plane(cast(TiffFrame, overview), 0, None, rows, columns)
    remade = Overview(partial(read_plane, page, 0, None), full, small, nodata)

    def distance(resampling: str) -> float:
        with np.errstate(all="ignore"):
            return float(
                np.nansum(abs(remade.window(rows, columns, resampling) - stored.astype(float)))
            )

    return min(NEAREST, AVERAGE, key=distance)
