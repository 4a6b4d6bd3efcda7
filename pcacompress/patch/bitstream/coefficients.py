"""Write and read a strip's levels: plane by plane and subband by subband, for all units at once.

A unit is *alive* until it reaches its end of block. Each live unit gets a flag that says whether it
has the next subband. The units that do then get their magnitudes, and last their signs.

A level is a whole number of steps. The trellis state says which magnitudes a position may take: 0,
2, 4, ... in even states and 0, 1, 3, ... in odd ones. The symbol is the magnitude's index in that
list, and its parity picks the next state.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pcacompress.patch.bitstream import contexts
from pcacompress.patch.bitstream.channel import FLAGS, Channel, exchange_flags
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import CHAIN, SUBBAND_EDGES, SUBBANDS, Bytes, Floats, Indices, Mask
from pcacompress.patch.transform.levels import Levels
from pcacompress.patch.transform.quadtree import Tree

NEXT_STATE = np.array([[0, 2], [5, 7], [1, 3], [4, 6], [2, 0], [7, 5], [3, 1], [6, 4]], np.uint8)
"""The next trellis state, by state and by the symbol's parity: Ungerboeck's eight-state code."""
_NEXT = NEXT_STATE.T.ravel()
_ODD_CONTEXTS = np.arange(8, dtype=np.uint8) % 2 * contexts.SCALES


@dataclass(frozen=True)
class Subband:
    """What the context model predicts for one subband of one plane, for all the live units."""

    index: int
    asked: Indices
    """(asked,) the units that get a flag: those that are alive and have positions in this
    subband."""
    inputs: Bytes
    """(asked, INPUTS) the context model's inputs."""
    logits: Floats
    """(asked,) the logit that each unit has this subband, in 1 / OUTPUT_UNIT."""
    kept: Mask
    """(asked,) whether each unit has it."""
    units: Indices
    """(units,) the units that have it."""
    hints: Floats
    """(HINTS, units, width) see `Contexts.hints`.
    The width is the subband's number of positions."""
    scales: Bytes
    """(units, width) how large each magnitude was expected to be."""


class Coefficients:
    """One strip's levels and ends of block, which fill up as its planes are written or read.

    Every method works on the current `plane`. Only `exchange` moves on to the next, so the planes
    cannot be taken out of order.
    """

    def __init__(
        self, tree: Tree, step_deltas: Indices, step_exponent: int, planes: int, model: Model
    ) -> None:
        self.tree, self.step_deltas, self.model = tree, step_deltas, model
        self.levels: list[Levels] = []
        # Each unit's end of block: one more than the last subband that it has, or 0.
        self.ends = np.zeros((planes, len(tree.kinds)), np.uint8)
        self._known = contexts.Contexts(tree, step_deltas, step_exponent, planes, model)

    @property
    def plane(self) -> int:
        """The first plane that is not yet written or read."""
        return self._known.plane

    def predict(self, flat_levels: Floats) -> Iterator[Subband]:
        """Yield the context model's predictions for this plane, without writing anything.

        They are for the present ends of block, and the levels in `flat_levels`. The caller must
        iterate to the end, which puts the state back as it was.
        """
        for subband in self._scan(lambda _, kept: kept):
            self._known.record(
                subband.index, subband.units, np.abs(self.in_subband(flat_levels, subband))
            )
            yield subband
        self._known.forget_plane()

    def exchange(self, channel: Channel, flat_levels: Floats | None = None) -> None:
        """Write this plane from a flat array of levels, or read it, and go on to the next."""
        states = np.zeros(len(self.tree.kinds), np.uint8)
        parts = []
        for subband in self._scan(partial(exchange_flags, channel)):
            levels = None if flat_levels is None else self.in_subband(flat_levels, subband)
            units = subband.units
            # A chain starts in state 0, and carries its state from one subband to the next.
            start = states[units] if SUBBAND_EDGES[subband.index] % CHAIN else np.zeros(1, np.uint8)
            magnitudes, states[units] = _exchange_magnitudes(channel, subband.scales, levels, start)
            parts.append(_exchange_signs(channel, subband, magnitudes, levels))
            self._known.record(subband.index, units, magnitudes)
        self._known.finish_plane()
        self.levels.append(Levels.joined(parts))

    def in_subband(self, flat: Floats, subband: Subband) -> Floats:
        """(units, width) the values that a flat array has in one subband."""
        rows = contexts.windows(flat, subband.scales.shape[1])
        return np.asarray(rows[self.tree.starts[subband.units] + SUBBAND_EDGES[subband.index]])

    def _scan(self, flags: Callable[[Floats, Mask], Mask]) -> Iterator[Subband]:
        """Yield this plane's subbands, each predicted from those recorded before it.

        `flags` decides which units have a subband. It is given their logits, and what `ends` says.
        """
        plane = self.plane
        known = self._known
        ends = self.ends[self.plane]
        limits = self.model.kinds.subbands[self.tree.kinds]
        units = np.arange(len(ends))
        # Subband 0 is for chroma from luma, so the first plane does not have it.
        for index in range(0 if plane else 1, SUBBANDS):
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
            yield Subband(index, asked, inputs, logits, kept, units, hints, scales)


def _exchange_magnitudes(
    channel: Channel, scales: Bytes, levels: Floats | None, states: Bytes
) -> tuple[Floats, Bytes]:
    """Write or read a subband's magnitudes, stepping along all its chains together.

    Returns the (units, width) magnitudes, and each unit's last trellis state.
    """
    count, width = scales.shape
    length = min(scales.shape[1], CHAIN)
    even = np.add(scales.reshape(-1, length).T, FLAGS, order="C")
    symbols = np.empty((length, even.shape[1]), np.int32)
    if levels is not None:
        symbols[...] = np.abs(levels).reshape(-1, length).T
        symbols -= symbols >> 1  # Half the magnitude, rounded up, in either state.
    # Each position's context depends on the state that the one before it left.
    visited = np.empty((length + 1, symbols.shape[1]), np.uint8)
    visited[0] = states
    for position in range(length if count else 0):
        states = visited[position]
        symbols[position] = coded = channel.exchange(
            even[position] + _ODD_CONTEXTS.take(states), symbols[position]
        )
        # The index is the state plus 8 times the symbol's parity.
        _NEXT.take(states + ((coded << 3) & 8), out=visited[position + 1], mode="wrap")
    integers = 2 * symbols
    integers -= visited[:-1] & (symbols > 0)  # In odd states, magnitudes above 0 are one less.
    magnitudes = integers.T.astype(np.float32, order="C").reshape(count, width)
    return magnitudes, visited[-1, width // length - 1 :: width // length]


def _exchange_signs(
    channel: Channel, subband: Subband, magnitudes: Floats, levels: Floats | None
) -> Levels:
    """Write or read one raw bit for each magnitude above 0, and return the signed levels."""
    places = np.flatnonzero(magnitudes != 0)
    values = magnitudes.take(places)
    negative = channel.exchange_bits((values if levels is None else levels.take(places)) < 0)
    values *= 1 - 2 * negative.view(np.int8)  # -1 where negative, and otherwise 1
    rows = places // magnitudes.shape[1]
    columns = places - rows * magnitudes.shape[1]
    positions = (columns + SUBBAND_EDGES[subband.index]).astype(np.int16)
    return Levels(subband.units.take(rows).astype(np.int32), positions, values)
