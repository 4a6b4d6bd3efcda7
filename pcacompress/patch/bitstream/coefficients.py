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
from pcacompress.patch.transform.levels import Levels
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
    """One strip's levels and ends of block, which fill up as its planes are written or read.

    All methods work on `plane`, and only `exchange` moves it on, so planes cannot get out of turn.
    """

    def __init__(
        self, tree: Tree, step_deltas: Indices, step_exponent: int, planes: int, model: Model
    ) -> None:
        self.tree, self.step_deltas, self.model = tree, step_deltas, model
        self.levels: list[Levels] = []
        # Each unit's end of block: one more than the last band that it has, or 0.
        self.ends = np.zeros((planes, len(tree.kinds)), np.uint8)
        self._known = contexts.Contexts(tree, step_deltas, step_exponent, planes, model)

    @property
    def plane(self) -> int:
        """The first plane that is not yet written or read."""
        return self._known.plane

    def predict(self, given: Floats) -> Iterator[Band]:
        """What the context model would expect of this plane, with its ends of block as they stand
        and these levels in a flat array. Once through, it has changed nothing."""
        for band in self._scan(lambda _, kept: kept):
            self._known.record(band.index, band.units, np.abs(self.in_band(given, band)))
            yield band
        self._known.forget_plane()

    def exchange(self, channel: Channel, given: Floats | None = None) -> None:
        """Write this plane from a flat array of levels, or read it, and go on to the next."""
        states, parts = np.zeros(len(self.tree.kinds), np.uint8), []
        for band in self._scan(partial(exchange_flags, channel)):
            levels, units = None if given is None else self.in_band(given, band), band.units
            # A chain starts in state 0, and carries its state from one band to the next.
            start = states[units] if EDGES[band.index] % CHAIN else np.zeros(1, np.uint8)
            magnitudes, states[units] = _exchange_magnitudes(channel, band.scales, levels, start)
            parts.append(_exchange_signs(channel, band, magnitudes, levels))
            self._known.record(band.index, units, magnitudes)
        self._known.finish_plane()
        self.levels.append(Levels.joined(parts))

    def in_band(self, flat: Floats, band: Band) -> Floats:
        """(units, width) of a flat array."""
        rows = contexts.windows(flat, band.scales.shape[1])
        return np.asarray(rows[self.tree.starts[band.units] + EDGES[band.index]])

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


def _exchange_magnitudes(
    channel: Channel, scales: Bytes, levels: Floats | None, states: Bytes
) -> tuple[Floats, Bytes]:
    """Walk all of a band's chains side by side. Returns each unit's last state too."""
    (count, width), length = scales.shape, min(scales.shape[1], CHAIN)
    even = np.add(scales.reshape(-1, length).T, FLAGS, order="C")
    symbols = np.empty((length, even.shape[1]), np.int32)
    if levels is not None:
        symbols[...] = np.abs(levels).reshape(-1, length).T
        symbols -= symbols >> 1
    # Each position's context depends on the state that the one before it left.
    visited = np.empty((length + 1, symbols.shape[1]), np.uint8)
    visited[0] = states
    for position in range(length if count else 0):
        states = visited[position]
        symbols[position] = found = channel.exchange(
            even[position] + _ODD_CONTEXTS.take(states), symbols[position]
        )
        _NEXT.take(states + (found << 3 & 8), out=visited[position + 1], mode="wrap")
    whole = 2 * symbols
    whole -= visited[:-1] & (symbols > 0)
    magnitudes = whole.T.astype(np.float32, order="C").reshape(count, width)
    return magnitudes, visited[-1, width // length - 1 :: width // length]


def _exchange_signs(
    channel: Channel, band: Band, magnitudes: Floats, levels: Floats | None
) -> Levels:
    """One raw bit for each magnitude above 0."""
    places = np.flatnonzero(magnitudes != 0)
    values = magnitudes.take(places)
    negative = channel.exchange_bits((values if levels is None else levels.take(places)) < 0)
    values *= 1 - 2 * negative.view(np.int8)
    rows = places // magnitudes.shape[1]
    positions = (places - rows * magnitudes.shape[1] + EDGES[band.index]).astype(np.int16)
    return Levels(band.units.take(rows).astype(np.int32), positions, values)
