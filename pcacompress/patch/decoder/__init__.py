"""The patch decoder, stage by stage: read each strip, reconstruct its blocks, finish their edges
into pixels, paste the block copies, and lay all that over the palette layer if there is one."""

from collections import deque
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pcacompress.patch.bitstream.frame import Frame, coded_view, split_payload
from pcacompress.patch.bitstream.palette import read_layer, split_layer
from pcacompress.patch.bitstream.strip import Strip, read_strip
from pcacompress.patch.decoder.finishing import finish_edge
from pcacompress.patch.decoder.reconstruction import BlockRow, block_rows
from pcacompress.patch.decoder.reduced import rebuild_reduced, reduced_scale
from pcacompress.patch.models import Models, shipped_models
from pcacompress.patch.shapes import BLOCK, Indices
from pcacompress.patch.transform.block_copy import paste
from pcacompress.patch.transform.palette import over, residual_layout
from pcacompress.picture.reducing import averaged
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import drain, map_threads

_Edge = tuple[int, BlockRow | None, BlockRow | None]


def decode(
    payload: bytes,
    layout: Layout,
    progress: Progress = no_progress,
    models: Models | None = None,
    *,
    size: tuple[int, int] | None = None,
) -> Pixels:
    """The (H, W, C) planes that `encoder.encode` was given, as nearly as they were kept.

    If a (height, width) `size` is so small that they are quicker to make at that size, they are.
    """
    models = models or shipped_models()
    model, layer, patches = split_layer(payload, layout, models)
    if not model:
        return _decode_patches(patches, layout, progress, models, size)
    palette = read_layer(layer, layout, model)
    residual = _decode_patches(patches, residual_layout(layout), progress, models, size)
    if size and residual.shape != layout.shape:  # averaging blends the edges well enough
        return over(averaged(palette.flat_colours(), size), residual)
    return over(palette.paint(model.network("edges")), residual)


def _decode_patches(
    payload: bytes, layout: Layout, progress: Progress, models: Models, size: tuple[int, int] | None
) -> Pixels:
    frame, strips = split_payload(payload, layout, models)

    def strip(index: int) -> Strip:
        return read_strip(*strips[index], frame)

    if size and (scale := reduced_scale(layout, frame, size)):
        return rebuild_reduced(strip, layout, frame, scale, size, progress)
    return rebuild(strip, layout, frame, progress)


def rebuild(
    strip: Callable[[int], Strip], layout: Layout, frame: Frame, progress: Progress = no_progress
) -> Pixels:
    """The picture from its strips, which are asked for by number and dropped once used."""
    pixels = np.empty(layout.shape, layout.dtype)
    out = coded_view(pixels)
    strips = frame.strips(len(out))

    # A thread that is done with its own strip's edges helps with another's.
    edges: deque[_Edge] = deque()

    def finish(job: _Edge) -> None:
        finish_edge(*job, out, layout, frame)

    def inside(index: int) -> tuple[BlockRow, BlockRow, Indices | None]:
        """Finish a strip's inner edges, and keep what its borders and block copies will need."""
        found = strip(index)
        rows, vectors = block_rows(found, frame.tilt), found.vectors
        del found
        first = strips[index].start // BLOCK + 1
        edges.extend([(edge, *pair) for edge, pair in enumerate(pairwise(rows), first)])
        drain(edges, finish)
        return rows[0].copy(), rows[-1].copy(), vectors

    tops, bottoms, vectors = zip(*map_threads(inside, range(len(strips)), progress), strict=True)
    borders = [0] + [rows.stop // BLOCK for rows in strips]
    map_threads(finish, zip(borders, (None, *bottoms), (*tops, None), strict=True))
    if frame.model.block_copy:
        map_threads(lambda index: paste(out[strips[index]], vectors[index]), range(len(strips)))
    return pixels
