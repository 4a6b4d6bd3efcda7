"""Decode a patch payload into pixels.

The stages are: read each strip, reconstruct its blocks, finish them into pixels, paste the block
copies, and add the palette layer if there is one.
"""

from collections import deque
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pcacompress.patch.bitstream.header import PayloadHeader, coded_view, split_payload
from pcacompress.patch.bitstream.palette import read_layer, split_layer
from pcacompress.patch.bitstream.strip import Strip, read_strip
from pcacompress.patch.decoder.finishing import finish_edge
from pcacompress.patch.decoder.reconstruction import BlockRow, block_rows
from pcacompress.patch.decoder.reduced import rebuild_reduced, reduced_scale
from pcacompress.patch.models import Models, shipped_models
from pcacompress.patch.shapes import BLOCK, Indices
from pcacompress.patch.transform.block_copy import paste
from pcacompress.patch.transform.palette import add_residual, classified_edges, residual_layout
from pcacompress.picture.reducing import averaged
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import drain, map_threads

_Edge = tuple[int, BlockRow | None, BlockRow | None]
"""A horizontal edge between blocks: its number, and the rows of blocks above and below it."""


def decode(
    payload: bytes,
    layout: Layout,
    progress: Progress = no_progress,
    models: Models | None = None,
    *,
    size: tuple[int, int] | None = None,
) -> Pixels:
    """Decode a payload to (H, W, C) pixels.

    `size` is the (height, width) that the caller needs. If it is small enough for a reduced decode
    to save time, the pixels come back at that size, and otherwise at full size.
    """
    models = models or shipped_models()
    model, layer, patches = split_layer(payload, layout, models)
    if not model:
        return _decode_patches(patches, layout, progress, models, size)
    palette = read_layer(layer, layout, model)
    residual = _decode_patches(patches, residual_layout(layout), progress, models, size)
    # A reduced picture needs no blending of its edges, because averaging does that.
    if size and residual.shape != layout.shape:
        return add_residual(averaged(palette.flat_colours(), size), residual)
    classified = classified_edges(palette.indices, model.network("edges"))
    return add_residual(palette.paint(classified), residual)


def _decode_patches(
    payload: bytes, layout: Layout, progress: Progress, models: Models, size: tuple[int, int] | None
) -> Pixels:
    header, strips = split_payload(payload, layout, models)

    def strip(index: int) -> Strip:
        return read_strip(*strips[index], header)

    if size and (scale := reduced_scale(layout, header, size)):
        return rebuild_reduced(strip, layout, header, scale, size, progress)
    return rebuild(strip, layout, header, progress)


def rebuild(
    strip: Callable[[int], Strip],
    layout: Layout,
    header: PayloadHeader,
    progress: Progress = no_progress,
) -> Pixels:
    """Make the picture from its strips. `strip` gives each by number, and it is freed once used."""
    pixels = np.empty(layout.shape, layout.dtype)
    out = coded_view(pixels)
    strips = header.strips(len(out))

    # The threads share this queue, so one that has finished its own strip helps with another.
    edges: deque[_Edge] = deque()

    def finish(job: _Edge) -> None:
        finish_edge(*job, out, layout, header)

    def finish_inside(index: int) -> tuple[BlockRow, BlockRow, Indices | None]:
        """Finish a strip's inner edges. Return its top and bottom rows, and its block vectors."""
        decoded_strip = strip(index)
        rows = block_rows(decoded_strip, header.tilt)
        vectors = decoded_strip.vectors
        del decoded_strip  # frees its levels
        first = strips[index].start // BLOCK + 1
        edges.extend([(edge, *pair) for edge, pair in enumerate(pairwise(rows), first)])
        drain(edges, finish)
        return rows[0].copy(), rows[-1].copy(), vectors

    results = map_threads(finish_inside, range(len(strips)), progress)
    tops, bottoms, vectors = zip(*results, strict=True)
    # That leaves the edges between strips, and those at the picture's top and bottom.
    borders = [0] + [rows.stop // BLOCK for rows in strips]
    map_threads(finish, zip(borders, (None, *bottoms), (*tops, None), strict=True))
    if header.model.block_copy:
        map_threads(lambda index: paste(out[strips[index]], vectors[index]), range(len(strips)))
    return pixels
