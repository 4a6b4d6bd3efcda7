"""From one plane's unquantised slots to its levels and ranks."""

import numpy as np

from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.encoder import costs, trellis
from pcacompress.patch.shapes import BAND_OF_SLOT, BANDS, CHAIN, EDGES, Bytes, Floats
from pcacompress.patch.transform.chroma_from_luma import Echo, add_echo
from pcacompress.patch.transform.quadtree import Tree

BIT_PRICE = 0.21
"""How much squared error, in steps, one bit must save."""
KEEP_BITS, ZERO_BITS = 4.0, 0.05
"""The least that a kept coefficient, and a zero on the way to it, are likely to cost."""
ECHO_SHARE = 0.8
"""An echo must save this share of its own load, and be over a step."""


def remove_echo(slots: Floats, echo: Echo, tree: Tree) -> None:
    """Move into slot 0 the part of each unit that repeats the first plane, where that pays."""
    count, values = len(tree.kinds), slots.take(echo.slots)
    amounts = np.bincount(echo.units, values * echo.values, count).astype(np.float32)
    left = values - amounts.take(echo.units) * echo.values
    saved = np.bincount(echo.units, costs.loads(values) - costs.loads(left), count)
    amounts *= (saved > ECHO_SHARE * costs.loads(amounts)) & (np.abs(amounts) > 1)
    add_echo(slots, echo, -amounts)
    slots[tree.starts[:-1]] = amounts


def _longest_ranks(slots: Floats, tree: Tree) -> Bytes:
    """Ranks that err on the long side: where the gain of going on, roughly counted, peaks."""
    least = np.float32(np.sqrt(KEEP_BITS * BIT_PRICE))
    places = np.flatnonzero((slots > least) | (slots < -least))
    units = tree.owners.take(places // CHAIN)
    cells = units * (BANDS + 1) + BAND_OF_SLOT.take(places - tree.starts.take(units)) + 1
    gains = np.square(slots.take(places)) / BIT_PRICE - KEEP_BITS
    sums = np.bincount(cells, gains, len(tree.kinds) * (BANDS + 1)).reshape(-1, BANDS + 1)
    return np.asarray((sums.cumsum(1) - ZERO_BITS * np.array(EDGES)).argmax(1).astype(np.uint8))


def quantise(slots: Floats, plane: int, into: Coefficients) -> None:
    """Fill in one plane of `into`. The planes before it must have been traversed.

    The trellis needs each slot's context, which depends on what the trellis chooses. So the
    contexts are predicted once from plainly rounded levels.
    """
    into.ranks[plane] = _longest_ranks(slots, into.tree)
    chains = trellis.Chains.of(into.ranks[plane], into.tree)
    values, levels = slots.reshape(-1, CHAIN)[chains.rows], into.levels[plane].reshape(-1, CHAIN)
    levels[chains.rows] = np.rint(values)
    bands = list(into.traverse(plane, None))
    levels[chains.rows], into.ranks[plane] = trellis.choose(
        values, chains, bands, BIT_PRICE, into.model
    )
    if not plane:  # Its slot 0 is never written, so the reader will take it for zero.
        into.levels[0, into.tree.starts[:-1]] = 0
