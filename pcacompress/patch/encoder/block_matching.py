"""Find the cells of a strip that repeat earlier pixels, so that they can be copied, not coded.

The square that starts at each pixel is hashed. A cell reuses the latest vector of its row or its
column if that matches, since those are cheap to code. Otherwise it gets a vector to the first
occurrence of the largest repeated square that starts at the cell.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.block_vectors import diagonals
from pcacompress.patch.shapes import BLOCK, CELL, Floats, Indices, whole_blocks
from pcacompress.patch.transform.block_copy import no_vectors, origins
from pcacompress.patch.transform.steps import DELTAS_PER_OCTAVE
from pcacompress.samples.layout import Pixels

Hashes = NDArray[np.uint64]

WORTH_BITS = 75.0
"""A new vector must save at least this many bits, as `_cell_bits` estimates them."""
SIDES = (4, 8, 16, 32)
"""The sizes of the repeated squares that are looked for."""
LEAST_NEARBY = 0.3
"""A copy is kept only if this share of the bits in the 3x3 cells around it is copied too."""
FINEST_DELTA = -10
"""The lowest step delta that a block gets for being the source of copies."""
_FILTER_BITS = 22
"""How many bits of a hash the quick first test in `_first_places` looks at."""
_ODD = np.random.default_rng(0).integers(1 << 63, size=16, dtype=np.uint64) * 2 + 1
"""Random odd multipliers for the hash."""


@dataclass(frozen=True)
class MatchedStrip:
    """A strip with its block copies taken out."""

    pixels: Pixels
    vectors: Indices
    step_deltas: Indices
    """Finer steps for the blocks whose pixels are pasted many times."""


def _mixed(first: Hashes, second: Hashes, salt: int) -> Hashes:
    out: Hashes = first * _ODD[salt]
    out ^= out >> np.uint64(29)
    out += second
    return out


def _widened(hashes: Hashes, side: int) -> Hashes:
    """From the hash of the square of this side at each pixel, make that of twice the side."""
    salt = 2 * side.bit_length()
    across = _mixed(hashes[:, :-side], hashes[:, side:], salt)
    return _mixed(across[:-side], across[side:], salt + 1)


def _cells(pixels: Pixels) -> Pixels:
    """A (rows, CELL, columns, CELL, C) view of the whole cells."""
    rows, columns = pixels.shape[0] // CELL, pixels.shape[1] // CELL
    return pixels[: rows * CELL, : columns * CELL].reshape(rows, CELL, columns, CELL, -1)


def _cell_bits(pixels: Pixels, step: float) -> Floats:
    """Estimate the bits that coding each cell would take. A flat cell gives exactly 0."""
    cells = _cells(pixels)
    rows, _, columns, _, channels = cells.shape
    wide = np.float32 if pixels.itemsize < 4 else np.float64
    change = np.subtract(cells, cells[:, :1, :, :1], dtype=wide) / wide(step)
    energy = np.square(change).sum(1).reshape(rows, columns, -1) @ np.ones(CELL * channels, wide)
    return np.asarray(CELL * CELL / 2 * np.log2(1 + energy / (CELL * CELL)), np.float32)


def _first_places(hashes: Hashes, wanted: Hashes, width: int) -> Indices:
    """Where each wanted hash first occurs, as a flat position in a picture of this width."""
    distinct, which = np.unique(wanted, return_inverse=True)
    # A table of bits rules out most pixels far more quickly than a search would.
    maybe = np.zeros(1 << _FILTER_BITS, np.bool_)
    drop = np.uint64(64 - _FILTER_BITS)
    maybe[(distinct >> drop).view(np.int64)] = True
    places = np.flatnonzero(maybe.take((hashes >> drop).view(np.int64)))
    slots = np.searchsorted(distinct, hashes.take(places)).clip(max=len(distinct) - 1)
    is_wanted = distinct.take(slots) == hashes.take(places)
    first = np.full(len(distinct), hashes.size)
    np.minimum.at(first, slots[is_wanted], places[is_wanted])
    rows, columns = np.divmod(first[which], hashes.shape[1])
    return np.asarray(rows * width + columns)


def _offers(hashes: Hashes, bits: Floats, width: int) -> Indices:
    """For each cell, the vector of the largest repeated square there that saves WORTH_BITS."""
    offers = np.zeros(bits.shape, np.intp)
    worth = bits
    for side in SIDES:
        if side > CELL:
            half = side // 2 // CELL
            if min(worth.shape) <= half:
                break
            hashes = _widened(hashes, side // 2)
            worth = worth[:, :-half] + worth[:, half:]
            worth = worth[:-half] + worth[half:]
        rows, columns = np.nonzero(
            (worth > WORTH_BITS) & (bits[: len(worth), : worth.shape[1]] > 0)
        )
        if len(rows):
            first = _first_places(hashes, hashes[CELL * rows, CELL * columns], width)
            vectors = CELL * (rows * width + columns) - first
            offers[rows, columns] = np.where(vectors > 0, vectors, offers[rows, columns])
    return offers


def _find_vectors(pixels: Pixels, bits: Floats) -> Indices:
    """Choose each cell's vector. `bits` is from `_cell_bits`, and flat cells get no vector."""
    height, width, channels = pixels.shape
    patterns = pixels.view(f"u{pixels.itemsize}")
    hashes: Hashes = np.zeros((height, width), np.uint64)
    for channel in range(channels):
        hashes = _mixed(hashes + patterns[..., channel], hashes, 0)
    hashes = _widened(_widened(hashes, 1), 2)
    offers = _offers(hashes, bits, width)
    vectors = no_vectors(height, width)
    hashes = np.pad(hashes, ((0, 0), (0, CELL - 1))).ravel()
    for rows, columns, in_row, in_column in diagonals(vectors):
        places = CELL * (rows * width + columns)
        chosen = offers[rows, columns]
        for old in (in_column, in_row):
            fits = (old > 0) & (old <= places)
            fits &= hashes.take(places - old, mode="clip") == hashes.take(places)
            chosen = np.where(fits, old, chosen)
        vectors[rows, columns] = chosen * (bits[rows, columns] > 0)
    return vectors


def _nearby(values: Floats) -> Floats:
    """The sum of each 3x3."""
    padded = np.pad(values, 1)
    across = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return np.asarray(across[:-2] + across[1:-1] + across[2:])


def _blanked(pixels: Pixels, vectors: Indices, bits: Floats) -> Pixels:
    """Fill each copied cell with the colour of the last flat cell before it, which is cheap."""
    out = pixels.copy()
    flat = np.flatnonzero(bits == 0)
    if len(flat):
        rows, columns = np.nonzero(vectors)
        before = flat.take(np.searchsorted(flat, rows * bits.shape[1] + columns) - 1, mode="clip")
        top, left = np.divmod(before, bits.shape[1])
        _cells(out)[rows, :, columns] = pixels[CELL * top, CELL * left][:, None, None]
    return out


def _step_deltas(vectors: Indices, bits: Floats, height: int, width: int) -> Indices:
    """Give finer steps to the blocks that copies come from.

    An error that is pasted n times counts n times, so the step is divided by the square root of n.
    """
    across, down = whole_blocks(width) // BLOCK, whole_blocks(height) // BLOCK

    def per_block(rows: Indices, columns: Indices) -> Indices:
        return np.bincount(rows // BLOCK * across + columns // BLOCK, minlength=across * down)

    pasted = per_block(*np.divmod(origins(vectors, height, width)[1], width))
    coded = CELL**2 * per_block(*CELL * np.argwhere((bits > 0) & (vectors == 0)).T)
    octaves = -0.5 * np.log2(1 + pasted / (coded + BLOCK * CELL))
    return np.rint(DELTAS_PER_OCTAVE * octaves).clip(FINEST_DELTA, 0).astype(np.intp)


def match(pixels: Pixels, step: float) -> MatchedStrip:
    """Take the block copies out of (H, W, C) pixels. `step` is in the units of their values."""
    height, width = pixels.shape[:2]
    vectors = no_vectors(height, width)
    bits = np.zeros(vectors.shape, np.float32)
    if vectors.size:
        bits = _cell_bits(pixels, step)
        vectors = _find_vectors(pixels, bits)
        # Blanking a cell amid detail that must be coded anyway would make that detail cost more.
        vectors *= _nearby(bits * (vectors > 0)) > LEAST_NEARBY * _nearby(bits)
    return MatchedStrip(
        _blanked(pixels, vectors, bits), vectors, _step_deltas(vectors, bits, height, width)
    )
