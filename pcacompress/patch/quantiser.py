"""From one plane's unquantised slots to its levels and ranks."""

import numpy as np

from pcacompress.patch import costs, trellis
from pcacompress.patch.coefficients import Coefficients
from pcacompress.patch.echo import Echo, add_echo
from pcacompress.patch.shapes import BANDS, CHAIN, EDGES, Bytes, Floats
from pcacompress.patch.tree import Tree

BIT_PRICE = 0.21
DEAD_ZONE = 0.6
KEEP_BITS = 4.0
ZERO_BITS = 0.05
ECHO_BITS = 0.0
ECHO_LEAST = 1.0
ROUNDS = 1

_BAND_OF = np.searchsorted(EDGES, np.arange(EDGES[-1]), "right") - 1


def remove_echo(slots: Floats, echo: Echo, tree: Tree) -> None:
    """Move into slot 0 the part of each unit that repeats the first plane, where that pays."""
    count, values = len(tree.kinds), slots.take(echo.slots)
    amounts = np.bincount(echo.units, values * echo.values, count).astype(np.float32)
    left = values - amounts.take(echo.units) * echo.values
    saved = np.bincount(echo.units, costs.loads(values) - costs.loads(left), count)
    amounts *= (saved > ECHO_BITS + 0.8 * costs.loads(amounts)) & (np.abs(amounts) > ECHO_LEAST)
    add_echo(slots, echo, -amounts)
    slots[tree.starts[:-1]] = amounts


def _rough(slots: Floats, levels: Floats, tree: Tree) -> Bytes:
    """Round `slots` into `levels`, and return ranks that err on the long side."""
    places = np.flatnonzero(np.abs(slots) > DEAD_ZONE)
    values, units = slots.take(places), tree.owners.take(places // CHAIN)
    levels[places] = np.rint(values)
    cells = units * (BANDS + 1) + _BAND_OF.take(places - tree.starts.take(units)) + 1
    gains = np.maximum(values * values / BIT_PRICE - KEEP_BITS, 0.01)
    gains = np.bincount(cells, gains, len(tree.kinds) * (BANDS + 1)).reshape(-1, BANDS + 1)
    return (gains.cumsum(1) - ZERO_BITS * np.array(EDGES)).argmax(1).astype(np.uint8)


def quantise(slots: Floats, plane: int, into: Coefficients) -> None:
    """Fill in one plane of `into`. The planes before it must have been traversed."""
    tree = into.tree
    longest = into.ranks[plane] = _rough(slots, into.levels[plane], tree)
    for _ in range(ROUNDS):
        into.ranks[plane] = longest
        bands = list(into.traverse(plane, None))
        into.levels[plane], into.ranks[plane] = trellis.choose(
            slots, longest, bands, tree, BIT_PRICE, into.model
        )
