"""The order in which coefficients are coded. Writer, reader and trainer all walk it here.

A coefficient's *level* is a whole number of steps. A trellis state says which levels a slot may
take: 0, 2, 4, ... in even states and 0, 1, 3, ... in odd ones. The symbol is the place in that
list, and its parity picks the next state.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pcacompress.patch.bitstream import contexts
from pcacompress.patch.bitstream.streams import FLAGS, Channel, exchange_flags
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BANDS, CHAIN, EDGES, Bytes, Floats, Indices, Mask
from pcacompress.patch.transform.quadtree import Tree

NEXT_STATE = np.array([[0, 2], [5, 7], [1, 3], [4, 6], [2, 0], [7, 5], [3, 1], [6, 4]], np.uint8)
"""By state and parity: Ungerboeck's eight-state code."""
_NEXT = NEXT_STATE.T.ravel()
_ODD_CONTEXTS = np.arange(8, dtype=np.uint8) % 2 * contexts.SCALES


@dataclass(frozen=True)
class Band:
    """One band of one plane, for all the units that might have it."""

    index: int
    asked: Indices
    inputs: Bytes
    odds: Floats
    """For each unit asked, the log odds that it has this band."""
    kept: Mask
    hints: Floats
    scales: Bytes
    magnitudes: Floats


class Coefficients:
    """One strip's levels and ranks, all zero until a reader or the quantiser fills them in."""

    def __init__(
        self, tree: Tree, offsets: Indices, fineness: int, planes: int, model: Model
    ) -> None:
        self.tree, self.offsets, self.model = tree, offsets, model
        self.levels = np.zeros((planes, tree.starts[-1]), np.float32)
        # One more than the last band that each unit keeps, or 0.
        self.ranks = np.zeros((planes, len(tree.kinds)), np.uint8)
        self._known = contexts.Contexts(tree, offsets, fineness, self.levels, model)

    def traverse(self, plane: int, channel: Channel | None) -> Iterator[Band]:
        """Write or read a plane's bands through `channel`, or with None only predict them.

        Planes go in order, but one plane may be traversed several times running.
        """
        tree, known, ranks = self.tree, self._known, self.ranks[plane]
        limits = self.model.kinds.bands[tree.kinds]
        units, states = np.arange(len(ranks)), np.zeros(len(ranks), np.uint8)
        known.start(plane)
        for band in range(first_band(plane), BANDS):
            asked = units[limits[units] > band]
            if not len(asked):
                return
            inputs = known.inputs(band, asked)
            outputs = contexts.predict(inputs, plane, band, self.model)
            kept = ranks[asked] > band
            if channel:
                kept = exchange_flags(channel, outputs[:, 0], kept)
            units = asked[kept]
            ranks[units] = np.maximum(ranks[units], band + 1)
            hints = known.hints(band, units)
            scales = contexts.scales(outputs.compress(kept, 0), hints)
            rows = contexts.windows(self.levels[plane], scales.shape[1])
            places = tree.starts[units] + EDGES[band]
            values = rows[places]
            magnitudes = np.abs(values)
            if channel and len(units):
                start = states[units] if EDGES[band] % CHAIN else np.zeros(1, np.uint8)
                magnitudes, states[units] = _exchange_magnitudes(channel, scales, magnitudes, start)
                rows[places] = _exchange_signs(channel, magnitudes, values)
            known.record(band, units, magnitudes)
            yield Band(band, asked, inputs, outputs[:, 0], kept, hints, scales, magnitudes)

    def exchange(self, plane: int, channel: Channel) -> None:
        """Write or read a whole plane."""
        for _ in self.traverse(plane, channel):
            pass


def first_band(plane: int) -> int:
    """Slot 0 says how much of the first plane a later plane repeats, so the first has none."""
    return 0 if plane else 1


def _exchange_magnitudes(
    channel: Channel, scales: Bytes, magnitudes: Floats, states: Bytes
) -> tuple[Floats, Bytes]:
    """Walk all of a band's chains side by side. Returns each unit's last state too."""
    count, length = len(scales), min(scales.shape[1], CHAIN)
    symbols = (magnitudes.reshape(-1, length).T.astype(np.int32, order="C") + 1) >> 1
    even = np.add(scales.reshape(-1, length).T, FLAGS, order="C")
    visited = np.empty((length + 1, symbols.shape[1]), np.uint8)
    visited[0] = states
    for slot in range(length):
        states = visited[slot]
        symbols[slot] = found = channel.exchange(
            even[slot] + _ODD_CONTEXTS.take(states), symbols[slot]
        )
        _NEXT.take(states + 8 * (found & 1), out=visited[slot + 1], mode="wrap")
    levels = (2 * symbols - (visited[:-1] & 1)).clip(0).T.astype(np.float32, order="C")
    return levels.reshape(count, -1), visited[-1].reshape(count, -1)[:, -1]


def _exchange_signs(channel: Channel, magnitudes: Floats, values: Floats) -> Floats:
    places = np.flatnonzero(magnitudes != 0)
    negative = channel.exchange_bits(values.take(places) < 0)
    values.put(places, magnitudes.take(places) * (1 - 2 * negative.astype(np.float32)))
    return values
