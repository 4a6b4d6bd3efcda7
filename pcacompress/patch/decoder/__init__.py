"""The patch decoder, stage by stage."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pcacompress.patch.bitstream import block_vectors as repeats
from pcacompress.patch.bitstream.frame import Frame, coded_view, split_payload
from pcacompress.patch.bitstream.strip import Strip, blocks_of, read_strip
from pcacompress.patch.decoder import restoration as restore
from pcacompress.patch.decoder.finishing import BlockRow, finish_edge
from pcacompress.patch.models.model import Model, Models, shipped_models
from pcacompress.patch.shapes import BLOCK, CELL, Indices
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads


def decode(
    payload: bytes, layout: Layout, progress: Progress = no_progress, models: Models | None = None
) -> Pixels:
    """The (H, W, C) planes that `encoder.encode` was given, as nearly as they were kept."""
    models = models or shipped_models()
    frame, strips = split_payload(payload, layout, models)
    model = models.pick(frame.drawn)
    return rebuild(
        lambda index: read_strip(*strips[index], frame, model), layout, frame, model, progress
    )


def rebuild(
    strip: Callable[[int], Strip],
    layout: Layout,
    frame: Frame,
    model: Model,
    progress: Progress = no_progress,
) -> Pixels:
    """The picture from its strips, which are asked for by number and dropped once used."""
    pixels = np.empty(layout.shape, layout.dtype)
    out = coded_view(pixels)
    strips = frame.strips(len(out))

    def finish(job: tuple[int, BlockRow | None, BlockRow | None]) -> None:
        finish_edge(*job, out, layout, frame, model)

    def inside(index: int) -> tuple[BlockRow, BlockRow, Indices | None]:
        """Finish a strip's inner edges, and keep what its borders and repeats will need."""
        found = strip(index)
        rows = block_rows(found)
        first = strips[index].start // BLOCK + 1
        map_threads(finish, [(edge, *pair) for edge, pair in enumerate(pairwise(rows), first)])
        return rows[0].copy(), rows[-1].copy(), found.shifts

    tops, bottoms, shifts = zip(*map_threads(inside, range(len(strips)), progress), strict=True)
    borders = [0] + [rows.stop // BLOCK for rows in strips]
    map_threads(finish, zip(borders, (None, *bottoms), (*tops, None), strict=True))
    if frame.drawn:
        map_threads(
            lambda index: repeats.paste(out[strips[index]], shifts[index]), range(len(strips))
        )
    return pixels


def block_rows(strip: Strip) -> list[BlockRow]:
    planes, clues = blocks_of(strip), restore.cell_clues(strip.coefficients)
    cells = BLOCK // CELL
    return [
        BlockRow([plane[row] for plane in planes], clues[:, row * cells : (row + 1) * cells])
        for row in range(len(planes[0]))
    ]
