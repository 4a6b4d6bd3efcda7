"""The decoder's last stage: undo the lapping, run the restoration filter, mix colours and round.

It works on one horizontal edge between blocks at a time, with the half block above and below it.
That fits in the processor's cache, and needs only the two rows of blocks that meet there.
"""

import numpy as np

from pcacompress.patch.bitstream.header import THRESHOLD_UNIT, PayloadHeader
from pcacompress.patch.decoder import restoration
from pcacompress.patch.decoder.reconstruction import BlockRow
from pcacompress.patch.decoder.restoration import MARGIN
from pcacompress.patch.shapes import BLOCK, CELL, Floats
from pcacompress.patch.transform import lapping
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import strips

HALF = BLOCK // 2
_PIECE = 1 << 17
"""Pixels worked on at a time."""


def unlapped(above: BlockRow | None, below: BlockRow | None, lapped: bool) -> tuple[Floats, Floats]:
    """Undo the lapping around one edge. Returns its planes, with a margin, and side information.

    At the picture's top or bottom, `above` or `below` is None, and the outermost pixels are
    repeated to fill the margin.
    """
    parts = [(above, slice(HALF - MARGIN, None)), (below, slice(HALF + MARGIN))]
    present = [(blocks, lines) for blocks, lines in parts if blocks]
    either, _ = present[0]
    count = len(either.planes)
    width = either.planes[0].shape[1]
    planes = np.empty((count, HALF * len(present) + 2 * MARGIN, width + 2 * MARGIN), np.float32)
    top, bottom = 0 if above else MARGIN, None if below else -MARGIN
    inner = planes[:, top:bottom, MARGIN:-MARGIN]
    for index, plane in enumerate(inner):
        np.concatenate([blocks.planes[index][lines] for blocks, lines in present], out=plane)
        if lapped:
            if above and below:
                lapping.lap_rows(plane, HALF + MARGIN, inverse=True)
            lapping.lap_columns(plane, inverse=True)
    if not above:
        planes[:, :MARGIN] = planes[:, MARGIN : MARGIN + 1]
    if not below:
        planes[:, -MARGIN:] = planes[:, -MARGIN - 1 : -MARGIN]
    planes[..., :MARGIN] = planes[..., MARGIN : MARGIN + 1]
    planes[..., -MARGIN:] = planes[..., -MARGIN - 1 : -MARGIN]
    halves = [(above, slice(HALF // CELL, None)), (below, slice(HALF // CELL))]
    side_info = [blocks.side_info[:, cells] for blocks, cells in halves if blocks]
    return planes, np.concatenate(side_info, axis=1)


def finish_edge(
    edge: int,
    above: BlockRow | None,
    below: BlockRow | None,
    out: Pixels,
    layout: Layout,
    header: PayloadHeader,
) -> None:
    """Fill the rows of (H, W, C) `out` around row `edge` * BLOCK."""
    target = out[max(edge * BLOCK - HALF, 0) : edge * BLOCK + HALF]
    planes, side_info = unlapped(above, below, header.model.lapped)
    _restore(planes, side_info, header)
    # The rows are contiguous, so a flat view can skip the first margin without a copy. The other
    # margins become extra columns, which `to_channels` drops.
    width = planes.shape[2]
    inner = planes.reshape(len(planes), -1)[:, MARGIN * width + MARGIN :]
    for rows in strips(len(target), width, _PIECE):
        piece = inner[:, rows.start * width : rows.stop * width].reshape(len(planes), -1, width)
        header.colour_space.to_channels(piece, layout, target[rows])


def _restore(planes: Floats, side_info: Floats, header: PayloadHeader) -> None:
    """Run the restoration filter on `unlapped` planes, in place.

    It goes one block's width at a time, and skips the blocks in which little was coded.
    """
    weights = restoration.Weights.of(header.model, len(planes))
    count = len(weights.filters)
    height = planes.shape[1] - 2 * MARGIN
    least = header.skip_threshold / THRESHOLD_UNIT
    side_info = side_info.reshape(*side_info.shape[:2], -1, BLOCK // CELL)
    busy = np.flatnonzero(side_info[restoration.CODED].max((0, 1)).max(1) >= least)
    shape = count, planes.shape[1], side_info.shape[2], BLOCK + 2 * MARGIN
    # View each row as overlapping runs, each a block wide plus its margins. A float has 4 bytes.
    runs = np.ndarray(shape, np.float32, planes, 0, (*planes.strides[:2], 4 * BLOCK, 4))
    busy_runs = runs[:, :, busy]
    pairs = busy_runs[:, MARGIN:-MARGIN].reshape(count, height // 2, 2, len(busy), shape[3] // 2, 2)
    for part in strips(len(busy), BLOCK * height, _PIECE):
        piece_info = side_info.take(busy[part], 2).reshape(*side_info.shape[:2], -1).swapaxes(0, 1)
        windows = restoration.neighbourhoods(busy_runs[:, :, part])
        corrections = restoration.corrections(
            windows, piece_info.repeat(2, 2).repeat(2, 0), weights
        )
        corrections = corrections.reshape(height // 2, count, 2, 2, -1, BLOCK // 2).swapaxes(0, 1)
        for parity in (0, 1):
            pairs[:, :, :, part, 1:-1, parity] += corrections[:, :, :, parity]
    inside = slice(MARGIN, -MARGIN)
    runs[:, inside, busy, inside] = busy_runs[:, inside, :, inside]
