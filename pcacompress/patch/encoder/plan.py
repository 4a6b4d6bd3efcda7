"""The encoder's work on one strip: plan it, quantise the plan, and write the result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcacompress.entropy.fields import fold, varint
from pcacompress.patch.bitstream import block_vectors as repeats
from pcacompress.patch.bitstream import partition
from pcacompress.patch.bitstream.clustering import Writer
from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.frame import Frame
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.encoder import block_matching as matching
from pcacompress.patch.encoder import colour, quantiser
from pcacompress.patch.encoder.search import search
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, CHAIN, Floats, Indices
from pcacompress.patch.transform.analysis import analyse
from pcacompress.patch.transform.chroma_from_luma import echo_of
from pcacompress.patch.transform.quadtree import Tree, grow
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import map_threads

SEARCH_BLOCKS = 1700
"""About how many blocks are searched together."""


@dataclass(frozen=True)
class Plan:
    """A strip cut into patches and projected on their bases, but not yet quantised."""

    frame: Frame
    tree: Tree
    offsets: Indices
    slots: tuple[Floats, ...]
    roots: tuple[float, ...]
    shifts: Indices | None
    width: int


def prepare(
    pixels: Pixels, rows: slice, layout: Layout, frame: Frame, model: Model
) -> tuple[Floats, Indices, Indices | None]:
    """One strip's blocks, their step offsets and, if it is drawn, its repeats."""
    if not frame.drawn:
        blocks = colour.to_blocks(pixels, rows, layout, frame, model.lapped)
        return blocks, np.zeros(blocks[0].size // BLOCK**2, np.intp), None
    matched = matching.match(pixels[rows], frame.step * layout.span)
    alone = slice(0, rows.stop - rows.start)
    blocks = colour.to_blocks(matched.pixels, alone, layout, frame, model.lapped)
    return blocks, matched.offsets, matched.shifts


def plan_strip(
    pixels: Pixels,
    rows: slice,
    layout: Layout,
    frame: Frame,
    model: Model,
    coarser: Indices | int = 0,
) -> Plan:
    """Choose the patches and bases for some rows of (H, W, C) pixels, and project on them.

    `coarser` is added to each block's step offset, to spend bits on some regions over others.
    """
    blocks, offsets, shifts = prepare(pixels, rows, layout, frame, model)
    offsets = np.clip(offsets + coarser, -partition.LARGEST_OFFSET, partition.LARGEST_OFFSET)
    planes, height, columns, _ = blocks.shape
    blocks, factors = blocks.reshape(planes, len(offsets), -1), partition.step_factors(offsets)
    span = columns * -(-height // -(-len(offsets) // SEARCH_BLOCKS))
    parts = [slice(first, first + span) for first in range(0, len(offsets), span)]
    found = map_threads(lambda part: search(blocks[0, part], columns, factors[part], model), parts)
    tree = grow(tuple(np.vstack(grids) for grids in zip(*found, strict=True)), model)
    slots, roots = zip(*map_threads(lambda plane: analyse(plane, tree, model), blocks), strict=True)
    return Plan(frame, tree, offsets, slots, roots, shifts, pixels.shape[1])


def quantise_plan(
    plan: Plan, frame: Frame, model: Model, take: Callable[[Coefficients, int], None]
) -> Strip:
    """Quantise at the frame's step, which may differ a little from the plan's own.

    `take` must traverse each plane as it is finished: the next one's contexts depend on that.
    """
    tree, ratio = plan.tree, plan.frame.step / frame.step
    coefficients = Coefficients(tree, plan.offsets, frame.fineness, len(plan.slots), model)
    shrink = (ratio / partition.unit_steps(tree, plan.offsets)).take(tree.owners)[:, None]
    slots = np.empty_like(plan.slots[0])
    for plane, unscaled in enumerate(plan.slots):
        np.multiply(unscaled.reshape(-1, CHAIN), shrink, out=slots.reshape(-1, CHAIN))
        if plane == 1:
            echo = echo_of(coefficients.levels[0], tree)
        if plane:
            quantiser.remove_echo(slots, echo, tree)
        quantiser.quantise(slots, plane, coefficients)
        take(coefficients, plane)
    return Strip([round(root * ratio) for root in plan.roots], coefficients, plan.shifts)


def write_strip(plan: Plan, frame: Frame, model: Model) -> tuple[bytes, Strip]:
    """The bytes that `strip.read_strip` reads, and what it will find in them."""
    writer = Writer()
    if plan.shifts is not None:
        repeats.exchange_shifts(writer, plan.shifts, plan.width)
    partition.exchange_offsets(writer, plan.offsets)
    partition.exchange_labels(writer, plan.tree.labels, model)
    strip = quantise_plan(plan, frame, model, lambda found, plane: found.exchange(plane, writer))
    return b"".join(varint(fold(root)) for root in strip.roots) + writer.finish(model), strip
