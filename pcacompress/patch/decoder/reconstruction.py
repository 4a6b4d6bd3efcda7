"""Turn a strip's levels into planes: add chroma from luma, dequantise, and invert the transform."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder.restoration import cell_side_info
from pcacompress.patch.shapes import BLOCK, CELL, Floats
from pcacompress.patch.transform.levels import Levels, from_luma, luma_shapes
from pcacompress.patch.transform.steps import unit_steps
from pcacompress.patch.transform.synthesis import synthesise


@dataclass(frozen=True)
class BlockRow:
    """One row of decoded blocks."""

    planes: list[Floats]
    """Each (BLOCK, columns), in steps, with the edges between blocks still lapped."""
    side_info: Floats
    """(1 + SIDE_INPUTS, BLOCK / CELL, columns / CELL) for the restoration filter."""

    def copy(self) -> "BlockRow":
        """A copy that does not keep the whole strip's arrays in memory."""
        return BlockRow([plane.copy() for plane in self.planes], self.side_info.copy())


def strip_planes(strip: Strip, tilt: int, scale: int = 1) -> list[Floats]:
    """The strip's planes, each (rows / scale, columns / scale), still lapped between blocks."""
    tree, model = strip.tree, strip.model
    if scale > 1:
        shows = model.kinds.sizes[tree.kinds] > scale
        levels = [plane.of_units(shows) for plane in strip.levels]
        strip = replace(strip, levels=levels, ends=strip.ends * shows)
    shapes = luma_shapes(strip.levels[0])
    return [
        synthesise(
            _dequantised(strip, plane, shapes), ends > 0, root, plane, tilt, tree, model, scale
        )
        for plane, (ends, root) in enumerate(zip(strip.ends, strip.roots, strict=True))
    ]


def block_rows(strip: Strip, tilt: int) -> list[BlockRow]:
    """The strip's rows of blocks, from the top down."""
    planes = strip_planes(strip, tilt)
    side_info = cell_side_info(strip)
    cells = BLOCK // CELL
    return [
        BlockRow(
            [plane[row * BLOCK : (row + 1) * BLOCK] for plane in planes],
            side_info[:, row * cells : (row + 1) * cells],
        )
        for row in range(len(planes[0]) // BLOCK)
    ]


def _dequantised(strip: Strip, plane: int, shapes: Levels) -> Iterator[Levels]:
    """Yield pieces that add up to a plane's coefficients, measured in the picture's step."""
    levels = strip.levels[plane]
    steps = unit_steps(strip.tree, strip.step_deltas, plane, strip.model)
    for piece in chain(levels.pieces(), from_luma(levels, shapes, len(steps)) if plane else ()):
        yield replace(piece, values=piece.values * steps.take(piece.units))
