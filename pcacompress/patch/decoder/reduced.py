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
    """The larger factor, 8 or 4, that still leaves a picture of at least (height, width) `size`.

    None means that the picture must be decoded in full.
    """

    def is_enough(scale: int) -> bool:
        height, width, _ = _reduced_shape(layout, scale)
        return height >= size[0] and width >= size[1]

    # Block copies (parts that repeat earlier pixels) are pasted only at scale 4, and come out
    # blurred by a pixel. So use that scale only if the result will be at least halved again.
    if header.model.block_copy:
        return CELL if is_enough(2 * CELL) else None
    if is_enough(2 * CELL):
        return 2 * CELL
    return CELL if is_enough(CELL) else None


def _reduced_shape(layout: Layout, scale: int) -> tuple[int, int, int]:
    return math.ceil(layout.height / scale), math.ceil(layout.width / scale), layout.channels


def rebuild_reduced(
    read_strip: Callable[[int], Strip],
    layout: Layout,
    header: PayloadHeader,
    scale: int,
    size: tuple[int, int],
    progress: Progress,
) -> Pixels:
    """Make the picture at (height, width) `size`. `read_strip` gives each strip by its number."""

    def reduce_strip(index: int) -> tuple[list[Floats], Indices | None]:
        strip = read_strip(index)
        return strip_planes(strip, header.tilt, scale), strip.vectors

    height, width = coded_shape(layout)
    spans = header.strips(height)
    parts, vectors = zip(*map_threads(reduce_strip, range(len(spans)), progress), strict=True)
    pixels = np.empty(_reduced_shape(layout, scale), layout.dtype)
    out = coded_view(pixels, layout)
    _finish(np.concatenate(parts, axis=1), out, layout, header, scale)
    for rows, copy_vectors in zip(spans, vectors, strict=True):
        if copy_vectors is not None:
            strip_height = min(rows.stop, height) - rows.start
            paste_means(out[rows.start // scale :], copy_vectors, strip_height, width)
    return averaged(pixels, size, (layout.height / scale, layout.width / scale))


def _finish(planes: Floats, out: Pixels, layout: Layout, header: PayloadHeader, scale: int) -> None:
    """Undo the anti-blocking filter (transform/lapping.py), and convert the coded planes to the
    picture's channels in (H, W, C) `out`."""
    if header.model.lapped:
        for plane in planes:
            lapping.lap_rows(plane, BLOCK // scale, inverse=True, scale=scale)
            lapping.lap_columns(plane, inverse=True, scale=scale)
    map_threads(
        lambda rows: header.colour_space.to_channels(planes[:, rows], layout, out[rows]),
        strips(len(out), planes.shape[2], 1 << 16),
    )
