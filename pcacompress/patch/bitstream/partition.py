"""Write and read a strip's partition: where the quadtree is cut, and each patch's basis.

The squares of each size are coded in four interleaved passes, so that most have neighbours already
coded. From those neighbours, a network predicts the cut and each bit of the basis's number.
"""

from collections.abc import Iterator

import numpy as np

from pcacompress.patch.bitstream.channel import Channel, exchange_flags
from pcacompress.patch.models.model import Model
from pcacompress.patch.models.network import activate
from pcacompress.patch.shapes import CELL, SIZES, Indices
from pcacompress.patch.transform.quadtree import COVERED, CUT, Labels, doubled

UNKNOWN, SEEN_CUT, FIRST_BASIS = 0, 1, 2
"""A neighbour is UNKNOWN if it is outside or not yet coded, SEEN_CUT if it is cut, and otherwise
FIRST_BASIS plus its kind."""


def passes(labels: tuple[Labels, ...], model: Model) -> Iterator[tuple[int, Indices, Indices]]:
    """For each pass, yield its depth, its squares' flat positions and their (8, n) neighbours.

    A pass's own labels are read only after it is yielded, so a reader can fill them in.
    """
    seen: Labels = np.full(labels[0].shape, UNKNOWN, np.int16)
    for depth, (size, grid) in enumerate(zip(SIZES, labels, strict=True)):
        waiting = seen == UNKNOWN
        width = grid.shape[1] + 2
        bordered = np.full((len(grid) + 2, width), UNKNOWN, np.int16)
        bordered[1:-1, 1:-1] = seen
        around = np.array([-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1])
        for top, left in ((0, 0), (1, 1), (0, 1), (1, 0)):
            rows, columns = np.nonzero(waiting[top::2, left::2])
            rows, columns = 2 * rows + top, 2 * columns + left
            if len(rows):
                squares = rows * grid.shape[1] + columns
                places = (rows + 1) * width + columns + 1
                yield depth, squares, bordered.take(places + around[:, None])
                coded = grid.take(squares)
                kinds = FIRST_BASIS + model.first_kind(size) + coded
                bordered.put(places, np.where(coded == CUT, SEEN_CUT, kinds))
        if size > CELL:
            seen = bordered[1:-1, 1:-1]
            seen = doubled(np.where(seen == SEEN_CUT, UNKNOWN, seen))


def exchange_labels(channel: Channel, labels: tuple[Labels, ...], model: Model) -> None:
    """Write `labels`, or read them into grids that start as all COVERED."""
    for depth, squares, neighbours in passes(labels, model):
        size = SIZES[depth]
        pass_labels = labels[depth].take(squares)
        # Summing one row of weights for each neighbour equals a first layer on one-hot inputs.
        sums = np.zeros((len(squares), 1), np.float32)
        for rows, seen in zip(model.floats(f"layout_rows_{size}", 1), neighbours, strict=True):
            sums = sums + rows.take(seen, 0)
        logits = np.floor(model.exact_layer(f"layout_output_{size}")(activate(sums)))
        cut = (
            exchange_flags(channel, logits[:, 0], pass_labels == CUT)
            if size > CELL
            else pass_labels == CUT
        )
        leaves = np.flatnonzero(~cut)
        # A basis number is a path down a binary tree whose nodes are numbered from 1.
        count = len(model.bases[size])
        nodes = np.ones(len(leaves), np.intp)
        for shift in reversed(range(count.bit_length() - 1)):
            bits = ((pass_labels[leaves] >> shift) & 1) == 1
            nodes = 2 * nodes + exchange_flags(channel, logits[leaves, nodes], bits)
        pass_labels[cut] = CUT
        pass_labels[leaves] = nodes - count
        labels[depth].put(squares, pass_labels)


def blank_labels(rows: int, columns: int) -> tuple[Labels, ...]:
    """Label grids, all COVERED, for a strip of this many pixels."""
    return tuple(np.full((rows // size, columns // size), COVERED, np.int16) for size in SIZES)
