"""From blocks to the picture's own pixels: undo the lapping, restore, mix the colours, round.

The work goes edge by edge: the half block above and below each horizontal edge between blocks.
That fits in the cache, and needs nothing but the two rows of blocks that meet there.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.layout import Layout, Pixels
from pcacompress.patch import lapping, restore
from pcacompress.patch.frame import STRENGTH_UNIT, Frame
from pcacompress.patch.model import Model
from pcacompress.patch.restore import MARGIN
from pcacompress.patch.shapes import BLOCK, CELL, Floats

HALF = BLOCK // 2
_PIECE = 1 << 15
"""Pixels restored at a time."""


@dataclass(frozen=True)
class BlockRow:
    """One row of blocks."""

    planes: list[Floats]
    """Each (blocks, BLOCK, BLOCK)."""
    clues: Floats
    """(1 + CLUES, BLOCK / CELL, columns / CELL)"""

    def copy(self) -> "BlockRow":
        """One that does not keep its whole strip in memory."""
        return BlockRow([plane.copy() for plane in self.planes], self.clues.copy())


def unlapped(above: BlockRow | None, below: BlockRow | None, lapped: bool) -> tuple[Floats, Floats]:
    """The planes around one edge, with a margin all round, and their cells' clues."""
    parts = [(above, slice(HALF - MARGIN, None)), (below, slice(HALF + MARGIN))]
    present = [(row, lines) for row, lines in parts if row]
    count, width = len(present[0][0].planes), BLOCK * len(present[0][0].planes[0])
    planes = np.empty((count, HALF * len(present) + 2 * MARGIN, width + 2 * MARGIN), np.float32)
    inner = planes[:, MARGIN * (not above) : planes.shape[1] - MARGIN * (not below), MARGIN:-MARGIN]
    for index, plane in enumerate(inner):
        for (row, lines), out in zip(present, np.split(plane, len(present)), strict=True):
            out.reshape(len(out), -1, BLOCK)[...] = row.planes[index][:, lines].swapaxes(0, 1)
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
    return planes, np.concatenate([row.clues[:, cells] for row, cells in halves if row], axis=1)


def restored(planes: Floats, clues: Floats, strength: float, model: Model) -> Floats:
    """The planes of `unlapped` after the restoring filter, without their margin."""
    out = planes[:, MARGIN:-MARGIN, MARGIN:-MARGIN].copy()
    if strength:
        count, height, width = out.shape
        windows = restore.neighbourhoods(planes)
        clues = clues.swapaxes(0, 1).repeat(2, 2).repeat(2, 0)
        span = max(_PIECE // (2 * width), 1)
        for top in range(0, height // 2, span):
            rows = slice(top, top + span)
            found = restore.corrections(windows[:, rows], clues[rows], model)
            found = found.reshape(-1, count, 2, 2, width // 2).swapaxes(0, 1) * np.float32(strength)
            for parity in (0, 1):
                out.reshape(count, -1, 2, width)[:, rows, :, parity::2] += found[:, :, :, parity]
    return out


def finish_edge(
    edge: int,
    above: BlockRow | None,
    below: BlockRow | None,
    out: Pixels,
    layout: Layout,
    frame: Frame,
    model: Model,
) -> None:
    """Fill the rows of (H, W, C) `out` around row `edge` * BLOCK."""
    target = out[max(edge * BLOCK - HALF, 0) : edge * BLOCK + HALF]
    if not len(target):
        return
    planes = restored(*unlapped(above, below, model.lapped), frame.strength / STRENGTH_UNIT, model)
    count, _, width = planes.shape
    exact = exact_type(layout)
    mixing = frame.mixing.T.astype(exact) * layout.peak
    values = planes[:, : len(target)].reshape(count, -1).T @ np.ascontiguousarray(mixing)
    values += layout.low + layout.peak / 2
    if layout.dtype.kind != "f":
        np.rint(values, out=values)
    values.clip(layout.low, layout.high, out=values)
    target[...] = values.reshape(-1, width, count)[:, : target.shape[1]]


def exact_type(layout: Layout) -> type[np.floating]:
    """The narrowest float that holds the picture's values with room to spare."""
    return np.float32 if layout.dtype.itemsize < 4 and layout.dtype.kind != "f" else np.float64
