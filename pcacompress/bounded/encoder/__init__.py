"""From samples and their bounds to a bounded payload."""

from itertools import groupby

import numpy as np

from pcacompress.archive.blocks import join_blocks
from pcacompress.bounded.bitstream.libraries import LIBRARIES, PREDICTED
from pcacompress.bounded.encoder.block import coded, encode_block
from pcacompress.bounded.encoder.gridding import is_counts
from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.picture import Picture
from pcacompress.picture.reference import left_out
from pcacompress.samples.holes import Window
from pcacompress.samples.layout import Kind
from pcacompress.samples.ranges import windows
from pcacompress.samples.tiling import Tiling, band_groups
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

_TRIAL_SIDE, _TRIAL_BANDS = 80, 12
_MARGIN, _ART_MARGIN = 1.01, 1.6
"""A codec this near the best is tried too. In art, a crop is too small to show what repeats."""
_OWN_OVERHEAD = 150
"""Bytes of weights and histograms, which count for more in a crop than in a block."""


def encode(
    picture: Picture, bounds: Numbers, progress: Progress = no_progress, *, dithered: bool = False
) -> list[bytes]:
    """The parts of the payload, for (C,) bounds of which 0 means exact.

    The picture's holes and hidden pixels are left out. If `dithered`, the errors are spread evenly
    within the bounds, whatever the samples are, so that medians and modes are not biased.
    """
    colour, layout, holes = picture.colour, picture.layout, picture.holes
    nodata = picture.metadata.nodata_in(layout.dtype)
    # Whole numbers take a bound of 0 like any other. Exact floats need a block of their own.
    runs = [len(list(run)) for _, run in groupby(bounds == 0)]
    runs = (
        [len(bounds)]
        if len(runs) > 1 and all(is_counts(colour[w]) for w in windows(colour))
        else runs
    )
    tiling = Tiling.of(
        layout, band_groups(colour, holes, runs) if layout.kind is Kind.CUBE else runs
    )
    exact = _exact_codecs(picture, bounds) if (bounds == 0).any() else []

    def block(window: Window) -> bytes:
        samples, own = np.ascontiguousarray(colour[window].transpose(2, 0, 1)), bounds[window[2]]
        free = left_out(picture, window)
        free = None if free is None else np.ascontiguousarray(free.transpose(2, 0, 1))
        return encode_block(
            samples, own, free, [PREDICTED] if own.any() else exact, nodata, dithered
        )

    return join_blocks(tiling, map_threads(block, tiling.windows(layout), progress))


def _exact_codecs(picture: Picture, bounds: Numbers) -> list[int]:
    """The codecs that do best on four crops, and so are worth trying on every exact block."""
    layout, numbers, exact = picture.layout, [PREDICTED, *LIBRARIES], np.flatnonzero(bounds == 0)
    bands = exact[max(len(exact) - _TRIAL_BANDS, 0) // 2 :][:_TRIAL_BANDS]
    side = _TRIAL_SIDE if len(bands) <= 3 else _TRIAL_SIDE // 2
    rows, columns = (
        np.unique((np.array([[size], [2 * size]]) // 3 + np.arange(side) - side // 2) % size)
        for size in layout.shape[:2]
    )
    crops = np.ascontiguousarray(picture.colour[np.ix_(rows, columns, bands)].transpose(2, 0, 1))
    if 2 * crops.size > layout.height * layout.width * len(exact):
        return numbers
    sizes = map_threads(lambda n: len(coded(n, crops, np.zeros(len(bands)))) or np.inf, numbers)
    sizes[0] -= _OWN_OVERHEAD
    most = min(sizes) * (_ART_MARGIN if picture.is_discrete else _MARGIN)
    best = {number for number, size in zip(numbers, sizes, strict=True) if size <= max(most, 0)}
    return sorted(best | {PREDICTED} if layout.kind is Kind.CUBE or not best else best)
