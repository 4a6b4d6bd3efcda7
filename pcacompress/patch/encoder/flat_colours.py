"""Find a drawing's flat colours and each pixel's index among them, for its palette layer.

A *seed* is a pixel that clearly has one of the colours. Every other pixel takes the most similar
colour among the seeds near it, so the blend along an edge is never taken for a third colour.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.models.network import Network
from pcacompress.patch.shapes import BLOCK, CELL, Bytes, Floats, Indices, Mask, whole_blocks
from pcacompress.patch.transform.palette import (
    COVER_UNIT,
    MOST_COLOURS,
    STRAIGHT,
    PaletteLayer,
    classified_edges,
)
from pcacompress.system.threads import strips

Codes = NDArray[np.uint32]
"""Colours, each packed into one number."""

LEAST_SHARE, LEAST_PIXELS = 0.5, 50
"""The colours together must fill LEAST_SHARE of the picture, and each LEAST_PIXELS pixels."""
RULE = 16
"""A line of this many equal pixels counts as flat, however thin it is."""
APART = 24
"""The least distance between two colours.
Smaller differences, as in a gradient, are left to the patches."""
NEARLY, BLEND = 60, 25
"""A pixel within NEARLY of a colour is a seed, which catches thin strokes. A colour within BLEND of
the line between two others counts as their blend."""
SEED_REACH = 2
"""A pixel can take its colour from seeds up to this many pixels away."""
FALSE_EDGE_DELTA = -8
"""The step delta of blocks where the index map has an edge and the picture has none."""
_NONE = MOST_COLOURS
"""The index of a pixel that has no colour yet."""


def index_map(pixels: Bytes) -> tuple[Bytes, Bytes] | None:
    """The (n, C) colours and (H, W) indices of (H, W, C) pixels. None if too few are flat."""
    codes = _codes(pixels)
    is_flat = _in_run(codes, RULE, 1) | _in_run(codes, 1, RULE) | _in_run(codes, 2, 2)
    colours = _commonest(codes[is_flat], pixels.shape[2])
    indices = np.full(codes.shape, _NONE, np.uint8)
    for index, code in enumerate(_codes(colours)):
        np.putmask(indices, is_flat & (codes == code), index)
    rest = np.flatnonzero(indices == _NONE)
    if len(colours) < 2 or len(rest) > (1 - LEAST_SHARE) * indices.size:
        return None
    values = pixels.reshape(indices.size, -1)[rest]
    pure = np.full(len(rest), _unblended(colours), np.uint32)
    nearest, distances = _nearest(values, colours, pure)
    indices.put(rest, np.where(distances < NEARLY**2, nearest, _NONE))
    indices.put(rest, _nearest(values, colours, _seeds_around(indices).take(rest))[0])
    return colours, indices


def fitted_layer(
    pixels: Bytes, colours: Bytes, indices: Bytes, network: Network
) -> tuple[PaletteLayer, Bytes]:
    """Make the palette layer, and paint its (H, W, C) pixels.

    Each class's cover is fitted by least squares, to bring the edges nearest to the picture's.
    """
    classified = list(classified_edges(indices, network))
    wide = colours.astype(np.float32)
    products, squares = np.zeros((2, STRAIGHT + 1))
    for batch in classified:
        across = wide[batch.beyond] - wide[batch.own]
        moved = pixels.reshape(indices.size, -1)[batch.places] - wide[batch.own]
        products += np.bincount(batch.classes, np.vecdot(moved, across), len(products))
        squares += np.bincount(batch.classes, np.vecdot(across, across), len(squares))
    covers = np.rint(COVER_UNIT * products / (squares + 1)).clip(0, COVER_UNIT)
    layer = PaletteLayer(colours, indices, covers.astype(np.uint8))
    return layer, layer.paint(classified)


def step_deltas(pixels: Bytes, indices: Bytes) -> Indices:
    """(block rows, block columns) step deltas, finer where the map has a false edge.

    In a gradient, the map has edges that the picture lacks. The patches must cancel them, and
    nothing there would hide their errors.
    """
    height, width = indices.shape
    is_edge = np.zeros(indices.shape, np.bool_)
    is_edge[1:] = indices[1:] != indices[:-1]
    is_edge[:, 1:] |= indices[:, 1:] != indices[:, :-1]
    rows, columns = np.nonzero(is_edge)
    for down, across in product(range(-SEED_REACH, SEED_REACH + 1), repeat=2):
        around = pixels[(rows + down).clip(0, height - 1), (columns + across).clip(0, width - 1)]
        is_smooth = (np.abs(around.astype(np.int16) - pixels[rows, columns]) < APART).all(1)
        rows, columns = rows[is_smooth], columns[is_smooth]
    counts = np.zeros([whole_blocks(side) // BLOCK for side in indices.shape], np.intp)
    np.add.at(counts, (rows // BLOCK, columns // BLOCK), 1)
    return np.asarray(FALSE_EDGE_DELTA * (counts >= CELL))


def _codes(pixels: Bytes) -> Codes:
    """Pack each pixel's channels into one number."""
    codes = pixels[..., 0].astype(np.uint32)
    for channel in range(1, pixels.shape[-1]):
        codes |= np.left_shift(pixels[..., channel], 8 * channel, dtype=np.uint32)
    return codes


def _in_run(codes: Codes, height: int, width: int) -> Mask:
    """Mark the pixels that lie in a rectangle of one colour. Its sides must be powers of two."""
    is_marked = np.ones(codes.shape, np.bool_)
    views = (is_marked, codes, height), (is_marked.T, codes.T, width)
    # Find the rectangles' top left corners, doubling their size in each round.
    for corners, view_codes, side in views:
        for doubling in range(side.bit_length() - 1):
            reach = 1 << doubling
            corners[:-reach] &= corners[reach:]
            if reach == 1:
                corners[:-1] &= view_codes[1:] == view_codes[:-1]
            corners[-reach:] = False
    # Spread each corner over its rectangle.
    for corners, _, side in views:
        for doubling in range(side.bit_length() - 1):
            corners[1 << doubling :] |= corners[: -(1 << doubling)].copy(order="K")
    return is_marked


def _commonest(codes: Codes, channels: int) -> Bytes:
    """(n, channels) the commonest colours that are far enough apart, commonest first."""
    starts = np.flatnonzero(np.r_[len(codes) > 0, codes[1:] != codes[:-1]])
    distinct, which = np.unique(codes[starts], return_inverse=True)
    counts = np.bincount(which, np.diff(starts, append=len(codes)))
    candidates = min(np.sum(counts >= LEAST_PIXELS), 8 * MOST_COLOURS)
    order = np.argsort(-counts, kind="stable")[:candidates]
    chosen = np.zeros((0, channels), np.intp)
    for colour in (distinct[order, None] >> (8 * np.arange(channels))) & 255:  # undoes `_codes`
        if np.square(chosen - colour).sum(1).min(initial=APART**2) >= APART**2:
            chosen = np.vstack([chosen, colour])
    return chosen[:MOST_COLOURS].astype(np.uint8)


def _unblended(colours: Bytes) -> int:
    """A bit mask of the colours that are not a blend of two others.

    The commonest is always in it.
    """
    gaps = colours[:, None].astype(np.float32) - colours
    lengths = np.square(gaps).sum(2)
    # The axes are one end of a line, its other end, and the colour that may lie on it.
    along = np.einsum("abc,amc->abm", gaps, gaps) / np.maximum(lengths, 1)[..., None]
    aside = lengths[:, None] - np.square(along) * lengths[..., None]
    is_blend = ((along > 0.1) & (along < 0.9) & (aside < BLEND**2)).any((0, 1))
    is_blend[:1] = False  # the commonest colour
    return sum(1 << index for index in np.flatnonzero(~is_blend).tolist())


def _nearest(values: Bytes, colours: Bytes, allowed: Codes) -> tuple[Indices, Floats]:
    """For (n, C) values, the index of the nearest allowed colour and its squared distance.

    `allowed` has a bit mask of colours for each value. Where that is empty, the index is 0.
    """
    nearest, least = np.empty(len(values), np.intp), np.empty(len(values), np.float32)
    wide = colours.astype(np.float32)
    bits = np.uint32(1) << np.arange(len(colours), dtype=np.uint32)
    for part in strips(len(values), len(colours)):
        piece = values[part].astype(np.float32)
        distances = np.vecdot(wide, wide) - 2 * piece @ wide.T
        distances[(allowed[part, None] & bits) == 0] = np.inf
        nearest[part] = distances.argmin(1)
        least[part] = distances[np.arange(len(piece)), nearest[part]] + np.vecdot(piece, piece)
    return nearest, least


def _seeds_around(indices: Bytes) -> Codes:
    """(H, W) bit masks of the colours that have a seed within SEED_REACH of each pixel."""
    bits: Codes = np.r_[1 << np.arange(MOST_COLOURS), 0].astype(np.uint32).take(indices)
    for view in (bits, bits.T) * SEED_REACH:  # each turn spreads them by one pixel, down or across
        view[1:] |= view[:-1]
        view[:-1] |= view[1:]
    return bits
