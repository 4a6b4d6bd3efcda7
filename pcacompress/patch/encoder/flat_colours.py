"""Finding a drawing's flat colours, and which of them each pixel belongs to.

A *seed* is a pixel that surely has one of the colours. Any other takes the nearest in colour of the
seeds around it, so the blend along an edge never passes for a third colour.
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
    edges,
)
from pcacompress.system.threads import strips

Codes = NDArray[np.uint32]

LEAST_SHARE, LEAST_PIXELS = 0.5, 50
"""The colours must fill this share of the picture between them, and each this many pixels."""
RULE = 16
"""A run of this many equal pixels is flat, however thin."""
APART = 24
"""Colours are at least this far apart. Fainter steps are for the patches, as in a gradient."""
NEARLY, BLEND = 60, 25
"""A thin stroke comes this near to its colour, and a blend this near to the line between two."""
SEED_REACH = 2
FALSE_EDGE_DELTA = -8
_NONE = MOST_COLOURS


def index_map(pixels: Bytes) -> tuple[Bytes, Bytes] | None:
    """The (n, C) colours and (H, W) indices of (H, W, C) pixels, if they are mostly flat."""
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


def fitted_layer(pixels: Bytes, colours: Bytes, indices: Bytes, network: Network) -> PaletteLayer:
    """With the covers that bring its edges nearest to the picture's, by least squares."""
    sums, wide = np.zeros((2, STRAIGHT + 1)), colours.astype(np.float32)
    for found in edges(indices):
        own, classes = wide[found.own], found.classes(network)
        across = wide[found.beyond] - own
        for total, by in zip(
            sums, (pixels.reshape(indices.size, -1)[found.places] - own, across), strict=True
        ):
            total += np.bincount(classes, np.vecdot(by, across), len(total))
    covers = np.rint(COVER_UNIT * sums[0] / (sums[1] + 1)).clip(0, COVER_UNIT)
    return PaletteLayer(colours, indices, covers.astype(np.uint8))


def step_deltas(pixels: Bytes, indices: Bytes) -> Indices:
    """(block rows, block columns): finer where the map has an edge and the picture has none, as in
    a gradient. The patches must cancel that edge, and nothing there would hide their errors."""
    height, width = indices.shape
    is_edge = np.zeros(indices.shape, np.bool_)
    is_edge[1:] = indices[1:] != indices[:-1]
    is_edge[:, 1:] |= indices[:, 1:] != indices[:, :-1]
    rows, columns = np.nonzero(is_edge)
    for down, across in product(range(-SEED_REACH, SEED_REACH + 1), repeat=2):
        around = pixels[(rows + down).clip(0, height - 1), (columns + across).clip(0, width - 1)]
        is_calm = (np.abs(around.astype(np.int16) - pixels[rows, columns]) < APART).all(1)
        rows, columns = rows[is_calm], columns[is_calm]
    counts = np.zeros([whole_blocks(side) // BLOCK for side in indices.shape], np.intp)
    np.add.at(counts, (rows // BLOCK, columns // BLOCK), 1)
    return np.asarray(FALSE_EDGE_DELTA * (counts >= CELL))


def _codes(pixels: Bytes) -> Codes:
    """One number for each colour."""
    codes = pixels[..., 0].astype(np.uint32)
    for channel in range(1, pixels.shape[-1]):
        codes |= np.left_shift(pixels[..., channel], 8 * channel, dtype=np.uint32)
    return codes


def _in_run(codes: Codes, height: int, width: int) -> Mask:
    """Where a pixel lies in a rectangle of one colour, whose sides are powers of two."""
    found = np.ones(codes.shape, np.bool_)
    views = (found, codes, height), (found.T, codes.T, width)
    for corners, own, side in views:
        for doubling in range(side.bit_length() - 1):
            by = 1 << doubling
            corners[:-by] &= corners[by:] & (True if doubling else own[1:] == own[:-1])
            corners[-by:] = False
    for corners, _, side in views:
        for doubling in range(side.bit_length() - 1):
            corners[1 << doubling :] |= corners[: -(1 << doubling)].copy(order="K")
    return found


def _commonest(codes: Codes, channels: int) -> Bytes:
    """(n, channels) the commonest first."""
    starts = np.flatnonzero(np.r_[len(codes) > 0, codes[1:] != codes[:-1]])
    distinct, which = np.unique(codes[starts], return_inverse=True)
    counts = np.bincount(which, np.diff(starts, append=len(codes)))
    order = np.argsort(-counts, kind="stable")[
        : min(np.sum(counts >= LEAST_PIXELS), 8 * MOST_COLOURS)
    ]
    chosen = np.zeros((0, channels), np.intp)
    for colour in distinct[order, None] >> 8 * np.arange(channels) & 255:
        if np.square(chosen - colour).sum(1).min(initial=APART**2) >= APART**2:
            chosen = np.vstack([chosen, colour])
    return chosen[:MOST_COLOURS].astype(np.uint8)


def _unblended(colours: Bytes) -> int:
    """One bit for each colour that does not lie between two others."""
    gaps = colours[:, None].astype(np.float32) - colours
    lengths = np.square(gaps).sum(2)
    # By the first end, the second end, and the colour that may lie between them.
    along = np.einsum("abc,amc->abm", gaps, gaps) / np.maximum(lengths, 1)[..., None]
    aside = lengths[:, None] - np.square(along) * lengths[..., None]
    is_blend = ((along > 0.1) & (along < 0.9) & (aside < BLEND**2)).any((0, 1))
    return sum(1 << index for index in np.flatnonzero(~is_blend).tolist()) | 1


def _nearest(values: Bytes, colours: Bytes, allowed: Codes) -> tuple[Indices, Floats]:
    """For (n, C) values, the nearest colour whose bit is set, or 0, and its squared distance."""
    nearest, least = np.empty(len(values), np.intp), np.empty(len(values), np.float32)
    wide, bits = (
        colours.astype(np.float32),
        np.uint32(1) << np.arange(len(colours), dtype=np.uint32),
    )
    for part in strips(len(values), len(colours)):
        own = values[part].astype(np.float32)
        distances = np.vecdot(wide, wide) - 2 * own @ wide.T
        distances[allowed[part, None] & bits == 0] = np.inf
        nearest[part] = distances.argmin(1)
        least[part] = distances[np.arange(len(own)), nearest[part]] + np.vecdot(own, own)
    return nearest, least


def _seeds_around(indices: Bytes) -> Codes:
    """(H, W) one bit for each colour that has a seed within reach."""
    bits: Codes = np.r_[1 << np.arange(MOST_COLOURS), 0].astype(np.uint32).take(indices)
    for view in (bits, bits.T) * SEED_REACH:
        view[1:] |= view[:-1]
        view[:-1] |= view[1:]
    return bits
