"""Decode a picture at a reduced size, from its lowest frequencies, without the full-size pixels.

Every symbol must still be read, since each decides which stream the next ones come from. The
restoration filter is left out, because what it corrects is too fine to show.
"""

import math
from collections.abc import Callable

import numpy as np

from pcacompress.patch.bitstream.header import PayloadHeader, coded_shape, coded_view
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder.reconstruction import strip_planes
from pcacompress.patch.shapes import BLOCK, CELL, Floats, Indices
from pcacompress.patch.transform import lapping
from pcacompress.patch.transform.block_copy import paste_means
from pcacompress.picture.reducing import averaged
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress
from pcacompress.system.threads import map_threads, strips


def reduced_scale(layout: Layout, header: PayloadHeader, size: tuple[int, int]) -> int | None:
    """The factor, 4 or 8, by which to reduce the picture,
    or None if `size` is too large for that."""

    def is_enough(scale: int) -> bool:
        height, width, _ = _reduced_shape(layout, scale)
        return height >= size[0] and width >= size[1]

    # Reduced copies are blurred by one cell, so leave room to average that away.
    if header.model.block_copy:
        return CELL if is_enough(2 * CELL) else None
    return next(filter(is_enough, (2 * CELL, CELL)), None)


def _reduced_shape(layout: Layout, scale: int) -> tuple[int, int, int]:
    return math.ceil(layout.height / scale), math.ceil(layout.width / scale), layout.channels


def rebuild_reduced(
    strip: Callable[[int], Strip],
    layout: Layout,
    header: PayloadHeader,
    scale: int,
    size: tuple[int, int],
    progress: Progress,
) -> Pixels:
    """Make the picture at (height, width) `size` from its strips, which `strip` gives by number."""

    def reduce_strip(index: int) -> tuple[list[Floats], Indices | None]:
        found = strip(index)
        return strip_planes(found, header.tilt, scale), found.vectors

    height, width = coded_shape(layout)
    spans = header.strips(height)
    parts, vectors = zip(*map_threads(reduce_strip, range(len(spans)), progress), strict=True)
    pixels = np.empty(_reduced_shape(layout, scale), layout.dtype)
    out = coded_view(pixels, layout)
    _finish(np.concatenate(parts, axis=1), out, layout, header, scale)
    for rows, own in zip(spans, vectors, strict=True):
        if own is not None:
            paste_means(out[rows.start // scale :], own, min(rows.stop, height) - rows.start, width)
    return averaged(pixels, size, (layout.height / scale, layout.width / scale))


def _finish(planes: Floats, out: Pixels, layout: Layout, header: PayloadHeader, scale: int) -> None:
    """Undo the lapping between blocks, and mix the colours into (H, W, C) `out`."""
    if header.model.lapped:
        for plane in planes:
            lapping.lap_rows(plane, BLOCK // scale, inverse=True, scale=scale)
            lapping.lap_columns(plane, inverse=True, scale=scale)
    map_threads(
        lambda rows: header.colour_space.to_channels(planes[:, rows], layout, out[rows]),
        strips(len(out), planes.shape[2], 1 << 16),
    )
