"""Coding the layout of a strip: each block's step offset, the cuts, and each patch's basis.

A level is coded in four interleaved passes. A network sums one row of weights for each
neighbour's label and gives the odds of a cut and of each bit of the basis number.
"""

from collections.abc import Iterator

import numpy as np

from pcacompress.entropy.fields import fold, unfold
from pcacompress.errors import damaged
from pcacompress.patch.bitstream.streams import OFFSET_CONTEXT, Channel, exchange_flags
from pcacompress.patch.models.model import Model
from pcacompress.patch.models.network import activate
from pcacompress.patch.shapes import BLOCK, CELL, SIZES, WIDEST_MEAN, Floats, Indices
from pcacompress.patch.transform.quadtree import COVERED, CUT, Labels, Tree, doubled

OFFSETS_PER_OCTAVE = 4
LARGEST_OFFSET = 16
DETAIL_STEP = 0.8125

UNKNOWN, SEEN_CUT, FIRST_BASIS = 0, 1, 2
"""What a neighbour can be: not yet coded or outside, cut, or FIRST_BASIS plus its kind."""


def exchange_offsets(channel: Channel, offsets: Indices) -> Indices:
    """Each block's step is the picture's times 2^(offset / OFFSETS_PER_OCTAVE)."""
    contexts = np.full(len(offsets), OFFSET_CONTEXT, np.uint8)
    changes = channel.exchange(contexts, fold(np.diff(offsets, prepend=0)).astype(np.int32))
    offsets = np.cumsum(unfold(changes), dtype=np.intp)
    if np.abs(offsets).max() > LARGEST_OFFSET:
        raise damaged("a step is out of range")
    return offsets


def step_factors(offsets: Indices) -> Floats:
    return np.exp2(offsets / OFFSETS_PER_OCTAVE).astype(np.float32)


def unit_steps(tree: Tree, offsets: Indices) -> Floats:
    """(units,) each unit's step, as a multiple of the picture's."""
    steps = step_factors(offsets)[tree.blocks]
    for size, units in tree.cut_units.items():
        if size > BLOCK:
            steps[units] = max(size / WIDEST_MEAN, 1)
        steps[units] *= DETAIL_STEP
    return steps


def passes(labels: tuple[Labels, ...], model: Model) -> Iterator[tuple[int, Indices, Indices]]:
    """Yield a level, the flat positions of one pass's squares, and their (8, n) neighbours.

    Those squares' labels are looked at only afterwards, so a reader can fill them in.
    """
    seen: Labels = np.full(labels[0].shape, UNKNOWN, np.int16)
    for depth, (size, grid) in enumerate(zip(SIZES, labels, strict=True)):
        waiting, width = seen == UNKNOWN, grid.shape[1] + 2
        bordered = np.full((len(grid) + 2, width), UNKNOWN, np.int16)
        bordered[1:-1, 1:-1] = seen
        around = np.array([-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1])
        for top, left in ((0, 0), (1, 1), (0, 1), (1, 0)):
            rows, columns = np.nonzero(waiting[top::2, left::2])
            rows, columns = 2 * rows + top, 2 * columns + left
            if len(rows):
                squares, places = rows * grid.shape[1] + columns, (rows + 1) * width + columns + 1
                yield depth, squares, bordered.take(places + around[:, None])
                found = grid.take(squares)
                kinds = FIRST_BASIS + model.first_kind(size) + found
                bordered.put(places, np.where(found == CUT, SEEN_CUT, kinds))
        if size > CELL:
            seen = bordered[1:-1, 1:-1]
            seen = doubled(np.where(seen == SEEN_CUT, UNKNOWN, seen))


def exchange_labels(channel: Channel, labels: tuple[Labels, ...], model: Model) -> None:
    """Write `labels`, or read them into grids that start as all COVERED."""
    for depth, squares, neighbours in passes(labels, model):
        size, given = SIZES[depth], labels[depth].take(squares)
        sums = np.zeros((len(squares), 1), np.float32)
        for rows, seen in zip(model.floats(f"layout_rows_{size}", 1), neighbours, strict=True):
            sums = sums + rows.take(seen, 0)
        odds = np.floor(model.exact_layer(f"layout_output_{size}")(activate(sums)))
        cut = exchange_flags(channel, odds[:, 0], given == CUT) if size > CELL else given == CUT
        leaves = np.flatnonzero(~cut)
        # A basis number is a path down a binary tree whose nodes are numbered from 1.
        count, nodes = len(model.bases[size]), np.ones(len(leaves), np.intp)
        for shift in reversed(range(count.bit_length() - 1)):
            bits = (given[leaves] >> shift & 1) == 1
            nodes = 2 * nodes + exchange_flags(channel, odds[leaves, nodes], bits)
        given[cut], given[leaves] = CUT, nodes - count
        labels[depth].put(squares, given)


def blank_labels(rows: int, columns: int) -> tuple[Labels, ...]:
    """Grids for a strip of this many pixels, all COVERED."""
    return tuple(np.full((rows // size, columns // size), COVERED, np.int16) for size in SIZES)
