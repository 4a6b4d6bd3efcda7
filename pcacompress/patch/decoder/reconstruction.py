"""From a strip's levels to its planes: chroma from luma, dequantising, synthesis."""

from dataclasses import dataclass, replace

from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder.restoration import cell_side_info
from pcacompress.patch.shapes import BLOCK, CELL, Floats
from pcacompress.patch.transform.chroma_from_luma import from_luma, luma_shapes
from pcacompress.patch.transform.steps import unit_steps
from pcacompress.patch.transform.synthesis import synthesise


@dataclass(frozen=True)
class BlockRow:
    """One row of blocks."""

    planes: list[Floats]
    """Each (BLOCK, columns), in steps, with the edges between blocks still lapped."""
    side_info: Floats
    """(1 + SIDE_INPUTS, BLOCK / CELL, columns / CELL) for the restoration filter."""

    def copy(self) -> "BlockRow":
        """One that does not keep its whole strip in memory."""
        return BlockRow([plane.copy() for plane in self.planes], self.side_info.copy())


def block_rows(strip: Strip, tilt: int) -> list[BlockRow]:
    """The strip from the top down."""
    tree, model, planes, cells = strip.tree, strip.model, [], BLOCK // CELL
    shapes = luma_shapes(strip.levels[0])
    for plane, (levels, ends, root) in enumerate(
        zip(strip.levels, strip.ends, strip.roots, strict=True)
    ):
        parts = [levels, from_luma(levels, shapes, len(ends))] if plane else [levels]
        steps = unit_steps(tree, strip.step_deltas, plane, model)
        parts = [replace(part, values=part.values * steps.take(part.units)) for part in parts]
        planes.append(synthesise(parts, ends > 0, root, plane, tilt, tree, model))
    side_info = cell_side_info(strip)
    return [
        BlockRow(
            [plane[row * BLOCK : (row + 1) * BLOCK] for plane in planes],
            side_info[:, row * cells : (row + 1) * cells],
        )
        for row in range(len(planes[0]) // BLOCK)
    ]
