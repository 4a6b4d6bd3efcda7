"""A reduced picture, made from the lowest frequencies without making the full-size pixels.

Every symbol still has to be read, since each decides which stream the next ones come from. The
restoration filter is left out: what it corrects is too fine to show.
"""

from collections.abc import Callable

import numpy as np

from pcacompress.patch.bitstream.frame import Frame, coded_shape, coded_view
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder.reconstruction import strip_planes
from pcacompress.patch.shapes import BLOCK, CELL, Floats, Indices
from pcacompress.patch.transform import lapping
from pcacompress.patch.transform.block_copy import paste_means
from pcacompress.picture.reducing import averaged
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress
from pcacompress.system.threads import map_threads, strips


def reduced_scale(layout: Layout, frame: Frame, size: tuple[int, int]) -> int | None:
    """The side of the squares that become one pixel each, or None if `size` needs every pixel."""

    def is_enough(scale: int) -> bool:
        return -(-layout.height // scale) >= size[0] and -(-layout.width // scale) >= size[1]

    if frame.model.block_copy:  # copies are blurred by one cell, which must not show
        return CELL if is_enough(2 * CELL) else None
    return next(filter(is_enough, (2 * CELL, CELL)), None)


def rebuild_reduced(
    strip: Callable[[int], Strip],
    layout: Layout,
    frame: Frame,
    scale: int,
    size: tuple[int, int],
    progress: Progress,
) -> Pixels:
    """The picture at (height, width) `size`, from its strips, which are asked for by number."""

    def reduce_strip(index: int) -> tuple[list[Floats], Indices | None]:
        found = strip(index)
        return strip_planes(found, frame.tilt, scale), found.vectors

    height, width = coded_shape(layout)
    spans = frame.strips(height)
    parts, vectors = zip(*map_threads(reduce_strip, range(len(spans)), progress), strict=True)
    shape = -(-layout.height // scale), -(-layout.width // scale), layout.channels
    pixels = np.empty(shape, layout.dtype)
    out = coded_view(pixels, layout)
    _finish(np.concatenate(parts, axis=1), out, layout, frame, scale)
    for rows, own in zip(spans, vectors, strict=True):
        if own is not None:
            paste_means(out[rows.start // scale :], own, min(rows.stop, height) - rows.start, width)
    return averaged(pixels, size, (layout.height / scale, layout.width / scale))


def _finish(planes: Floats, out: Pixels, layout: Layout, frame: Frame, scale: int) -> None:
    """Undo the lapping between blocks, and mix the colours into (H, W, C) `out`."""
    if frame.model.lapped:
        for plane in planes:
            lapping.lap_rows(plane, BLOCK // scale, inverse=True, scale=scale)
            lapping.lap_columns(plane, inverse=True, scale=scale)
    map_threads(
        lambda rows: frame.colour_space.to_channels(planes[:, rows], layout, out[rows]),
        strips(len(out), planes.shape[2], 1 << 16),
    )
