"""Planning a strip: all the choices that come before quantising, and hold at any nearby step."""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.bitstream.frame import Frame
from pcacompress.patch.encoder import block_matching
from pcacompress.patch.encoder.blocks import to_blocks
from pcacompress.patch.encoder.search import search
from pcacompress.patch.shapes import BLOCK, Floats, Indices
from pcacompress.patch.transform.analysis import analyse
from pcacompress.patch.transform.quadtree import Tree, grow
from pcacompress.patch.transform.steps import LARGEST_DELTA, step_factors
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import map_threads

SEARCH_BLOCKS = 1700
"""About how many blocks are searched together."""


@dataclass(frozen=True)
class Plan:
    """A strip cut into patches and projected on their bases, but not yet quantised."""

    frame: Frame
    tree: Tree
    step_deltas: Indices
    unquantised: dict[int, Floats]
    """Each plane's flat array of coefficients, in the frame's steps."""
    roots: tuple[float, ...]
    vectors: Indices | None
    width: int


def prepare(
    pixels: Pixels, rows: slice, layout: Layout, frame: Frame
) -> tuple[list[Floats], Indices, Indices | None]:
    """One strip's blocks, their step deltas and, if the model has block copy, its vectors."""
    if not frame.model.block_copy:
        blocks = to_blocks(pixels, rows, layout, frame)
        return blocks, np.zeros(blocks[0].size // BLOCK**2, np.intp), None
    matched = block_matching.match(pixels[rows], frame.step * layout.span)
    blocks = to_blocks(matched.pixels, slice(0, rows.stop - rows.start), layout, frame)
    return blocks, matched.step_deltas, matched.vectors


def plan_strip(
    pixels: Pixels, rows: slice, layout: Layout, frame: Frame, coarser: Indices | int = 0
) -> Plan:
    """Choose the patches and bases for some rows of (H, W, C) pixels, and project on them.

    `coarser` is added to each block's step delta, to spend bits on some regions over others.
    """
    blocks, step_deltas, vectors = prepare(pixels, rows, layout, frame)
    step_deltas = np.clip(step_deltas + coarser, -LARGEST_DELTA, LARGEST_DELTA)
    tree = _choose_tree(blocks[0], step_factors(step_deltas), frame)
    # Each plane's pixels are dropped as soon as it has its coefficients.
    waiting, blocks = dict(enumerate(blocks)), []
    found = map_threads(
        lambda at: analyse(waiting.pop(at), at, frame.tilt, tree, frame.model), list(waiting)
    )
    unquantised, roots = zip(*found, strict=True)
    return Plan(
        frame, tree, step_deltas, dict(enumerate(unquantised)), roots, vectors, pixels.shape[1]
    )


def _choose_tree(first_plane: Floats, factors: Floats, frame: Frame) -> Tree:
    """Search (rows, columns, BLOCK^2) blocks in equal runs of whole rows."""
    rows, columns, _ = first_plane.shape
    blocks, runs = first_plane.reshape(rows * columns, -1), -(-rows * columns // SEARCH_BLOCKS)
    span = columns * -(-rows // runs)
    parts = [slice(first, first + span) for first in range(0, len(blocks), span)]
    found = map_threads(lambda part: search(blocks[part], columns, factors[part], frame), parts)
    return grow(tuple(np.vstack(grids) for grids in zip(*found, strict=True)), frame.model)
