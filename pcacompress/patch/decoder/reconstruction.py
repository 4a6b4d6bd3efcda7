"""From a strip's levels to its blocks of pixels: chroma from luma, dequantising, synthesis."""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder.restoration import cell_side_info
from pcacompress.patch.shapes import BLOCK, CELL, CHAIN, EDGES, Floats
from pcacompress.patch.transform.chroma_from_luma import add_luma, luma_shapes
from pcacompress.patch.transform.steps import unit_steps
from pcacompress.patch.transform.synthesis import synthesise


@dataclass(frozen=True)
class BlockRow:
    """One row of blocks."""

    planes: list[Floats]
    """Each (blocks, BLOCK, BLOCK), in steps, with the edges between blocks still lapped."""
    side_info: Floats
    """(1 + SIDE_INPUTS, BLOCK / CELL, columns / CELL) for the restoration filter."""

    def copy(self) -> "BlockRow":
        """One that does not keep its whole strip in memory."""
        return BlockRow([plane.copy() for plane in self.planes], self.side_info.copy())


def block_rows(strip: Strip) -> list[BlockRow]:
    """The strip from the top down. Its levels are used up."""
    found, cells = strip.coefficients, BLOCK // CELL
    tree, shape = found.tree, (*found.tree.labels[0].shape, BLOCK, BLOCK)
    planes = [
        synthesise(values, root, plane, tree, found.model).reshape(shape)
        for plane, (values, root) in enumerate(zip(_dequantise(found), strip.roots, strict=True))
    ]
    side_info = cell_side_info(found)
    return [
        BlockRow([plane[row] for plane in planes], side_info[:, row * cells : (row + 1) * cells])
        for row in range(len(planes[0]))
    ]


def _dequantise(found: Coefficients) -> Floats:
    """(planes, flat array) in the picture's steps, in the memory of the levels."""
    tree, (first, *later) = found.tree, found.levels
    if later:
        luma = luma_shapes(first, tree)
        for plane in later:
            add_luma(plane, luma, plane.take(tree.starts[:-1]))
    # Most chains lie past every plane's end of block, and hold only zeros.
    stops = tree.starts[:-1] + np.take(EDGES, found.ends.max(0))
    live = np.flatnonzero(np.arange(0, tree.starts[-1], CHAIN) < stops.take(tree.owners))
    for plane, chains in enumerate(found.levels.reshape(len(found.levels), -1, CHAIN)):
        steps = unit_steps(tree, found.step_deltas, plane, found.model)
        chains[live] *= steps.take(tree.owners.take(live))[:, None]
    return found.levels
