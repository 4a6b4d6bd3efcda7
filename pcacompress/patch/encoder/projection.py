"""The first half of encoding a strip: make its blocks, choose its patches, and project them.

The result is a set of unquantised coefficients. They stay good at any nearby step, so a search for
a size or a PSNR can quantise them several times.
"""

import math
from dataclasses import dataclass

import numpy as np

from pcacompress.patch.bitstream.header import PayloadHeader
from pcacompress.patch.encoder import block_matching
from pcacompress.patch.encoder.partitioning import choose_partition
from pcacompress.patch.shapes import BLOCK, Floats, Indices, whole_blocks
from pcacompress.patch.transform import lapping
from pcacompress.patch.transform.analysis import analyse
from pcacompress.patch.transform.quadtree import Tree, grow
from pcacompress.patch.transform.steps import LARGEST_DELTA, step_factors
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import map_threads, strips

SEARCH_BLOCKS = 1700
"""About how many blocks are partitioned together, on one thread."""

OVERSHOOT = 0.75
"""How many steps beyond pure black and white `_overshoot` aims."""


@dataclass(frozen=True)
class Projection:
    """A strip cut into patches and projected on their bases, but not yet quantised."""

    header: PayloadHeader
    tree: Tree
    step_deltas: Indices
    unquantised: dict[int, Floats]
    """Each plane's flat array of coefficients, measured in the header's step."""
    roots: tuple[float, ...]
    vectors: Indices | None
    width: int


def strip_blocks(
    pixels: Pixels, rows: slice, layout: Layout, header: PayloadHeader
) -> tuple[list[Floats], Indices, Indices | None]:
    """Make one strip's blocks. Also returns the step deltas and vectors that block copy gives."""
    if not header.model.block_copy:
        blocks = to_blocks(pixels, rows, layout, header)
        return blocks, np.zeros(blocks[0].size // BLOCK**2, np.intp), None
    matched = block_matching.match(pixels[rows], header.step * layout.span)
    blocks = to_blocks(matched.pixels, slice(0, rows.stop - rows.start), layout, header)
    return blocks, matched.step_deltas, matched.vectors


def project_strip(
    pixels: Pixels, rows: slice, layout: Layout, header: PayloadHeader, coarser: Indices | int = 0
) -> Projection:
    """Choose the patches and bases for some rows of (H, W, C) pixels, and project on them.

    `coarser` is added to each block's step delta, to move bits from some regions to others.
    """
    blocks, step_deltas, vectors = strip_blocks(pixels, rows, layout, header)
    step_deltas = np.clip(step_deltas + coarser, -LARGEST_DELTA, LARGEST_DELTA)
    tree = _choose_tree(blocks[0], step_factors(step_deltas), header)
    # Each plane's pixels are dropped as soon as it has its coefficients.
    waiting = dict(enumerate(blocks))
    blocks = []
    analysed = map_threads(
        lambda plane: analyse(waiting.pop(plane), plane, header.tilt, tree, header.model),
        list(waiting),
    )
    unquantised, roots = zip(*analysed, strict=True)
    return Projection(
        header, tree, step_deltas, dict(enumerate(unquantised)), roots, vectors, pixels.shape[1]
    )


def _choose_tree(first_plane: Floats, factors: Floats, header: PayloadHeader) -> Tree:
    """Partition (rows, columns, BLOCK^2) blocks. Threads take equal numbers of whole rows."""
    rows, columns, _ = first_plane.shape
    blocks = first_plane.reshape(rows * columns, -1)
    runs = math.ceil(len(blocks) / SEARCH_BLOCKS)
    span = columns * math.ceil(rows / runs)
    parts = [slice(first, first + span) for first in range(0, len(blocks), span)]
    partitions = map_threads(
        lambda part: choose_partition(blocks[part], columns, factors[part], header), parts
    )
    return grow(tuple(np.vstack(grids) for grids in zip(*partitions, strict=True)), header.model)


def _overshoot(lightness: Floats, pixels: Pixels, layout: Layout, header: PayloadHeader) -> None:
    """Push flat black and white out of range, in place, so the decoder clips small errors away."""
    ends = np.full_like(pixels[:1, :1], layout.low), np.full_like(pixels[:1, :1], layout.high)
    black, white = header.colour_space.to_planes(np.hstack(ends), layout)[0, 0]
    near = (white - black) * np.float32(1e-4)
    for is_pure, aim in (
        (lightness < black + near, black - OVERSHOOT),
        (lightness > white - near, white + OVERSHOOT),
    ):
        if is_pure.any():
            # Only runs are pushed, because single pixels would only become noise.
            for apart in (1, 2):
                padded = np.pad(is_pure, ((0, 0), (apart, apart)), "edge")
                is_pure = is_pure & padded[:, : -2 * apart] & padded[:, 2 * apart :]
            np.putmask(lightness, is_pure, aim)


def _lapped_planes(pixels: Pixels, rows: slice, layout: Layout, header: PayloadHeader) -> Floats:
    """Convert some rows to lapped planes, of shape (planes, rows, padded width).

    The picture's last row and column are repeated to fill the padding.
    """
    height, width, _ = pixels.shape
    # Lapping reads this far beyond the rows.
    reach = lapping.REACH if header.model.lapped else 0
    top = max(rows.start - reach, 0)
    bottom = rows.stop + reach if rows.stop < height else rows.stop
    planes = header.colour_space.to_planes(pixels[top:bottom], layout)
    if header.model.perceptual:
        _overshoot(planes[0], pixels, layout, header)
    padding = (0, 0), (0, bottom - top - planes.shape[1]), (0, whole_blocks(width) - width)
    if np.any(padding):
        planes = np.pad(planes, padding, "edge")
    if header.model.lapped:
        for plane in planes:
            lapping.lap_columns(plane, inverse=False)
            # The picture's top is not an edge between blocks, so there the first is a block down.
            lapping.lap_rows(plane, rows.start - top if rows.start else BLOCK, inverse=False)
    return np.asarray(planes[:, rows.start - top : rows.stop - top])


def to_blocks(pixels: Pixels, rows: slice, layout: Layout, header: PayloadHeader) -> list[Floats]:
    """Convert some rows to blocks: a (block rows, block columns, BLOCK^2) array for each plane."""
    shape = (rows.stop - rows.start) // BLOCK, whole_blocks(pixels.shape[1]) // BLOCK
    blocks = [np.empty((*shape, BLOCK**2), np.float32) for _ in range(layout.channels)]
    for part in strips(shape[0], shape[1] * BLOCK**2, 1 << 17):
        part_rows = slice(rows.start + BLOCK * part.start, rows.start + BLOCK * part.stop)
        planes = _lapped_planes(pixels, part_rows, layout, header)
        for out, plane in zip(blocks, planes, strict=True):
            lines = plane.reshape(-1, BLOCK, shape[1], BLOCK).swapaxes(1, 2)
            out[part].reshape(lines.shape)[...] = lines
    return blocks
