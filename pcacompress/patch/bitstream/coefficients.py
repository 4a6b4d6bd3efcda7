"""Coding the levels: plane by plane, and within a plane band by band, for all units at once.

Each unit that is still alive gets a flag for whether it has the band. The first that is not set is
its end of block. Those that have the band then get their magnitudes, and last their signs.

A *level* is a whole number of steps. A trellis state says which magnitudes a position may take:
0, 2, 4, ... in even states and 0, 1, 3, ... in odd ones. The symbol is the place in that list, and
its parity picks the next state.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pcacompress.patch.bitstream import contexts
from pcacompress.patch.bitstream.channel import FLAGS, Channel, exchange_flags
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
    """(asked,) the units that are alive and have positions in this band."""
    inputs: Bytes
    """(asked, INPUTS) what the context model saw."""
    logits: Floats
    """(asked,) that the unit has this band, in 1 / OUTPUT_UNIT."""
    kept: Mask
    """(asked,) whether it does."""
    units: Indices
    """Those that do."""
    hints: Floats
    """(HINTS, units, width)"""
    scales: Bytes
    """(units, width) how large each magnitude was expected to be."""


class Coefficients:
    """One strip's levels and ends of block, all 0 until a reader or the quantiser fills them in.

    All methods work on `plane`, and only `exchange` moves it on, so planes cannot get out of turn.
    """

    def __init__(
        self, tree: Tree, step_deltas: Indices, step_exponent: int, planes: int, model: Model
    ) -> None:
        self.tree, self.step_deltas, self.model = tree, step_deltas, model
        self.levels = np.zeros((planes, tree.starts[-1]), np.float32)
        # Each unit's end of block: one more than the last band that it has, or 0.
        self.ends = np.zeros((planes, len(tree.kinds)), np.uint8)
        self._known = contexts.Contexts(tree, step_deltas, step_exponent, self.levels, model)

    @property
    def plane(self) -> int:
        """The first plane that is not yet written or read."""
        return self._known.plane

    def predict(self) -> list[Band]:
        """What the context model would expect of this plane as it stands. Changes nothing."""
        bands = []
        for band in self._scan(lambda _, kept: kept):
            self._known.record(band.index, band.units, self.magnitudes(band))
            bands.append(band)
        self._known.forget_plane()
        return bands

    def exchange(self, channel: Channel) -> None:
        """Write or read this plane, and go on to the next."""
        states = np.zeros(len(self.tree.kinds), np.uint8)
        for band in self._scan(partial(exchange_flags, channel)):
            rows, places = self._levels_in(band)
            levels, units = rows[places], band.units
            magnitudes = np.abs(levels)
            if len(units):
                # A chain starts in state 0, and carries its state from one band to the next.
                start = states[units] if EDGES[band.index] % CHAIN else np.zeros(1, np.uint8)
                magnitudes, states[units] = _exchange_magnitudes(
                    channel, band.scales, magnitudes, start
                )
                rows[places] = _exchange_signs(channel, magnitudes, levels)
            self._known.record(band.index, units, magnitudes)
        self._known.finish_plane()

    def magnitudes(self, band: Band) -> Floats:
        """(units, width) in a band of this plane."""
        rows, places = self._levels_in(band)
        return np.asarray(np.abs(rows[places]))

    def _scan(self, flags: Callable[[Floats, Mask], Mask]) -> Iterator[Band]:
        """This plane's bands, each predicted from those recorded before it.

        `flags` says which units have a band, from their logits and from what `ends` holds.
        """
        plane, known, ends = self.plane, self._known, self.ends[self.plane]
        limits, units = self.model.kinds.bands[self.tree.kinds], np.arange(len(ends))
        # Band 0 is chroma from luma, so the first plane has none.
        for index in range(0 if plane else 1, BANDS):
            asked = units[limits[units] > index]
            if not len(asked):
                return
            inputs = known.inputs(index, asked)
            outputs = contexts.predict(inputs, plane, index, self.model)
            logits = outputs[:, contexts.LOGIT]
            kept = flags(logits, ends[asked] > index)
            units = asked[kept]
            ends[units] = np.maximum(ends[units], index + 1)
            hints = known.hints(index, units)
            scales = contexts.scales(outputs.compress(kept, 0), hints)
            yield Band(index, asked, inputs, logits, kept, units, hints, scales)

    def _levels_in(self, band: Band) -> tuple[Floats, Indices]:
        """A view of this plane, and the rows of that which hold the band's levels."""
        rows = contexts.windows(self.levels[self.plane], band.scales.shape[1])
        return rows, self.tree.starts[band.units] + EDGES[band.index]


def _exchange_magnitudes(
    channel: Channel, scales: Bytes, magnitudes: Floats, states: Bytes
) -> tuple[Floats, Bytes]:
    """Walk all of a band's chains side by side. Returns each unit's last state too."""
    count, length = len(scales), min(scales.shape[1], CHAIN)
    symbols = (magnitudes.reshape(-1, length).T.astype(np.int32, order="C") + 1) >> 1
    even = np.add(scales.reshape(-1, length).T, FLAGS, order="C")
    # Each position's context depends on the state that the one before it left.
    visited = np.empty((length + 1, symbols.shape[1]), np.uint8)
    visited[0] = states
    for position in range(length):
        states = visited[position]
        symbols[position] = found = channel.exchange(
            even[position] + _ODD_CONTEXTS.take(states), symbols[position]
        )
        _NEXT.take(states + 8 * (found & 1), out=visited[position + 1], mode="wrap")
    levels = (2 * symbols - (visited[:-1] & 1)).clip(0).T.astype(np.float32, order="C")
    return levels.reshape(count, -1), visited[-1].reshape(count, -1)[:, -1]


def _exchange_signs(channel: Channel, magnitudes: Floats, levels: Floats) -> Floats:
    """One raw bit for each magnitude above 0. Returns `levels`, now with both."""
    places = np.flatnonzero(magnitudes != 0)
    negative = channel.exchange_bits(levels.take(places) < 0)
    levels.put(places, magnitudes.take(places) * (1 - 2 * negative.astype(np.float32)))
    return levels
