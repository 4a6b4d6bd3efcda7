"""The bounded encoder: cut a picture into blocks, and encode them side by side."""

import math
from dataclasses import replace
from itertools import groupby

import numpy as np

from pcacompress.archive.blocks import join_blocks
from pcacompress.archive.tiling import BLOCK_BANDS, MOST_BLOCK_BANDS, Tiling, band_groups
from pcacompress.bounded.encoder.block import BlockSettings, encode_block
from pcacompress.bounded.encoder.gridding import is_counts
from pcacompress.bounded.prediction import Numbers
from pcacompress.picture import Picture
from pcacompress.picture.reference import left_out
from pcacompress.samples.layout import Kind, Mask, Pixels
from pcacompress.samples.places import windows
from pcacompress.samples.special import Window
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

_PAIRED_FROM, _EXACT_PAIRED_FROM = 1_000_000, 1 << 18
"""From this many samples on, a picture is cut so that two cores get a block each. A cut costs a
larger share of a lossy archive, so there the limit is higher."""
_SMALL_PLANE = 64 * 64
"""Planes up to this area go in longer blocks, as each block has a fixed cost in time and bytes."""
_FLAT = 0.3
"""A picture counts as a drawing if this share of its pixels equal both their neighbours."""


def encode(
    picture: Picture, bounds: Numbers, progress: Progress = no_progress, *, dithered: bool = False
) -> list[bytes]:
    """The parts of the payload, for (C,) bounds of which 0 means exact.

    The picture's special values and hidden pixels are not coded, and no other sample comes back as
    a sentinel or as the no-data value. If `dithered`, the errors are spread evenly within the
    bounds, so that medians and modes are not biased.
    """
    colour, layout, special = picture.colour, picture.layout, picture.special
    nodata = picture.metadata.nodata_in(layout.dtype)
    # Whole numbers take a bound of 0 like any other. Exact floats need a block of their own.
    runs = [len(list(run)) for _, run in groupby(bounds == 0)]
    if len(runs) > 1 and all(is_counts(colour[window]) for window in windows(colour)):
        runs = [len(bounds)]
    most = MOST_BLOCK_BANDS if layout.height * layout.width <= _SMALL_PLANE else BLOCK_BANDS
    groups = band_groups(colour, special, runs, most) if layout.kind is Kind.CUBE else runs
    tiling = Tiling.in_pairs(layout, groups, _PAIRED_FROM if bounds.any() else _EXACT_PAIRED_FROM)
    sentinels = replace(
        special.only_sentinels(),
        sentinels=special.sentinels if nodata is None else (*special.sentinels, nodata),
    )
    is_drawing = picture.is_discrete or (not bounds.any() and _has_flat_areas(picture))

    def block(window: Window) -> bytes:
        def is_reserved(decoded: Pixels) -> Mask:
            bands = range(layout.channels)[window[2]]
            return sentinels.in_bands(decoded.transpose(1, 2, 0), bands).transpose(2, 0, 1)

        free = left_out(picture, window)
        free = None if free is None else np.ascontiguousarray(free.transpose(2, 0, 1))
        settings = BlockSettings(
            bounds[window[2]], free, is_reserved if sentinels else None, dithered, is_drawing
        )
        return encode_block(np.ascontiguousarray(colour[window].transpose(2, 0, 1)), settings)

    return join_blocks(tiling, map_threads(block, tiling.windows(layout), progress))


def _has_flat_areas(picture: Picture) -> bool:
    """Whether it is an ordinary 8-bit picture of which much has one colour, as a logo does."""
    if picture.is_measurement or picture.colour.itemsize > 1:
        return False
    rows = picture.colour[:: math.ceil(picture.layout.height / 32)]
    is_like_next = (rows[:, 1:] == rows[:, :-1]).all(2)
    return bool(
        np.count_nonzero(is_like_next[:, 1:] & is_like_next[:, :-1]) > _FLAT * is_like_next.size
    )
