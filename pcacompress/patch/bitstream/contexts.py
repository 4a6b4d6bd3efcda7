"""The context model: what is known about a band before it is read, and what that predicts.

For each unit, a small network takes in its *history*, its *facts* and seven *summaries*. It gives
the logit that the unit has the band, the band's scale, and gains for three *hints* that move the
scale of each position within the band. The records below are the network's inputs, byte by byte.

Everything here is exact: it decides which stream each symbol comes from.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.models.model import Kinds, Model
from pcacompress.patch.models.network import OUTPUT_UNIT, logarithm
from pcacompress.patch.shapes import BANDS, BLOCK, CELL, EDGES, Bytes, Floats, Indices
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.system.threads import strips

BEFORE, AFTER = 4, 2
"""A unit sees this many of its own bands before and after the current one, in every plane."""

HISTORY = np.dtype([("activity", "u1", 3), ("strength", "u1")])
"""One band of a unit: its activity in each plane so far, and its basis's typical magnitude."""

FACTS = np.dtype(
    [
        ("is_detail", "u1"),
        ("is_cell", "u1"),
        ("is_large", "u1"),
        ("step", "u1"),
        ("finished", [("total", "u1"), ("end", "u1")], 2),
    ]
)
"""What stays true of a unit all through a plane. `finished` is how the earlier planes left it."""

SUMMARY = np.dtype([("size", "u1"), ("total", "u1"), ("activity", "u1"), ("end", "u1")])
"""A unit in this plane so far: the logarithms of its side, of the sum of its magnitudes and of
their mean in the latest band, and how far it has come. The strip's own summary has the step
exponent for a size, the means of the live units', and for an end the percentage that is alive."""

_BANDS_SEEN = BEFORE + 1 + AFTER
_SUMMARIES = 7
"""Of the unit itself, its parent, its four sides and the strip, as in `Tree.neighbours`."""
_TRUE = 32
_STRIP = -1

INPUTS = _BANDS_SEEN * HISTORY.itemsize + FACTS.itemsize + _SUMMARIES * SUMMARY.itemsize

LOGIT, SCALE, GAINS = 0, 1, slice(2, None)
"""The columns of the network's output."""
HINTS = 3
OUTPUTS = 2 + HINTS
HINT_UNIT = 16
"""A hint of HINT_UNIT stands for 1.0."""

LARGEST_COUNTED, LARGEST_OUTPUT = 4096, 4096
"""Caps on magnitudes and on the network's outputs, which keep the sums made of them exact."""

LARGEST_HINTED = 65535
"""The logarithm of this is already at its cap."""

SCALES = 56
SCALES_PER_NAT = 4
SCALE_OF_ONE = 24
"""Scale s expects a mean magnitude of about exp((s - SCALE_OF_ONE) / SCALES_PER_NAT)."""


def windows(flat: NDArray[Any], width: int) -> NDArray[Any]:
    """A view whose row i is flat[i : i + width], to read or write bands with one index."""
    return np.ndarray((len(flat) - width + 1, width), flat.dtype, flat, 0, 2 * flat.strides)


def _as_bytes(records: NDArray[Any]) -> Bytes:
    return records.view(np.uint8).reshape(len(records), -1)


def _rows(records: NDArray[np.void], chosen: Indices) -> NDArray[np.void]:
    """`records[chosen]`, several times as quickly."""
    found = _as_bytes(records).take(chosen, 0)
    return found.view(records.dtype).reshape(len(chosen), *records.shape[1:])


def _first_history(tree: Tree, kinds: Kinds) -> NDArray[np.void]:
    """(units, BEFORE + BANDS + AFTER), with blanks at both ends so that every band has a window."""
    history = np.zeros((len(kinds.sizes), BEFORE + BANDS + AFTER), HISTORY)
    history["strength"][:, BEFORE:-AFTER] = kinds.profiles
    return _rows(history, tree.kinds)


def _first_facts(tree: Tree, kinds: Kinds, step_deltas: Indices) -> NDArray[np.void]:
    facts = np.zeros(len(kinds.sizes), FACTS)
    facts["is_detail"] = _TRUE * kinds.is_detail
    facts["is_cell"] = _TRUE * (kinds.sizes == CELL)
    facts["is_large"] = _TRUE * (kinds.sizes >= BLOCK)
    found = _rows(facts, tree.kinds)
    found["step"] = np.clip(64 + 8 * step_deltas[tree.blocks], 0, 255)
    return found


def _first_summaries(tree: Tree, kinds: Kinds, step_exponent: int) -> NDArray[np.void]:
    """Each unit's, then a blank one for units that do not exist, then the strip's."""
    summaries = np.zeros(len(tree.kinds) + 2, SUMMARY)
    summaries["size"][: len(tree.kinds)] = logarithm(kinds.sizes.astype(np.float32) - 1)[tree.kinds]
    summaries["size"][_STRIP] = min(step_exponent // 64, 255)
    return summaries


class Contexts:
    """The knowledge that builds up while one strip's planes are coded, band after band."""

    def __init__(
        self, tree: Tree, step_deltas: Indices, step_exponent: int, planes: int, model: Model
    ) -> None:
        self.plane = 0
        self._tree, self._kinds = tree, model.kinds
        # As flat arrays. Only the bands already recorded are looked at.
        self._magnitudes = np.zeros((planes, tree.starts[-1]), np.uint16)
        self._table_starts = model.kinds.starts[tree.kinds]
        self._history = _first_history(tree, model.kinds)
        self._facts = _first_facts(tree, model.kinds, step_deltas)
        self._summaries = _first_summaries(tree, model.kinds, step_exponent)
        self._totals = np.zeros(len(tree.kinds), np.float32)

    def inputs(self, band: int, units: Indices) -> Bytes:
        """(n, INPUTS) for `predict`."""
        seen = windows(_as_bytes(self._history).ravel(), _BANDS_SEEN * HISTORY.itemsize)
        history = seen[(units * self._history.shape[1] + band) * HISTORY.itemsize]
        around = self._summaries.view(np.uint32).take(self._tree.neighbours.take(units, 0))
        parts = history, _as_bytes(self._facts).take(units, 0), _as_bytes(around)
        return np.concatenate(parts, axis=1)

    def hints(self, band: int, units: Indices) -> Floats:
        """(HINTS, n, width) for each scan position: how its strength differs from the band's, and
        the magnitudes in its context neighbours and in the same position of earlier planes."""
        kinds, width = self._kinds, EDGES[band + 1] - EDGES[band]
        starts, rows = self._tree.starts[units], self._table_starts[units] + EDGES[band]
        hints = np.zeros((HINTS, len(units), width), np.float32)
        strength, in_neighbours, in_earlier_planes = hints
        if width > 1:
            strength[...] = windows(kinds.strengths, width)[rows]
            strength -= strength[:, width // 2, None].copy()
            for neighbours in kinds.neighbours:
                places = windows(neighbours, width)[rows]
                places += starts[:, None]
                in_neighbours += self._magnitudes[self.plane].take(places)
        for earlier in self._magnitudes[: self.plane]:
            in_earlier_planes += windows(earlier, width)[starts + EDGES[band]]
        logarithm(hints[1 : 2 + bool(self.plane)], out=hints[1 : 2 + bool(self.plane)])
        return hints

    def record(self, band: int, units: Indices, magnitudes: Floats) -> None:
        """Take in the (n, width) magnitudes of the units that have a band."""
        summaries, width = self._summaries, magnitudes.shape[1]
        rows = windows(self._magnitudes[self.plane], width)
        rows[self._tree.starts[units] + EDGES[band]] = magnitudes.clip(0, LARGEST_HINTED)
        sums = magnitudes.clip(0, LARGEST_COUNTED) @ np.ones(width, np.float32)
        self._totals[units] = totals = self._totals[units] + sums
        total = logarithm(totals)
        activity = logarithm(np.floor(sums * np.float32(16) / np.float32(width)))
        self._history["activity"][units, BEFORE + band, self.plane] = activity
        summaries["activity"] = 0
        summaries["activity"][units] = activity
        summaries["total"][units] = total
        summaries["end"][units] = 8 * (band + 1)
        if count := len(units):
            summaries["activity"][_STRIP] = activity.sum(dtype=np.int64) // count
            summaries["total"][_STRIP] = total.sum(dtype=np.int64) // count
            summaries["end"][_STRIP] = 100 * count // len(self._totals)

    def forget_plane(self) -> None:
        """Go back to the start of this plane."""
        self._history["activity"][..., self.plane] = 0
        self._magnitudes[self.plane] = 0
        self._clear_summaries()

    def finish_plane(self) -> None:
        """Go on to the start of the next plane."""
        finished = self._facts["finished"]
        if self.plane < finished.shape[1]:
            for name in ("total", "end"):
                finished[name][:, self.plane] = self._summaries[name][: len(finished)]
        self._clear_summaries()
        self.plane += 1

    def _clear_summaries(self) -> None:
        for name in ("total", "activity", "end"):
            self._summaries[name] = 0
        self._totals[:] = 0


def predict(inputs: Bytes, plane: int, band: int, model: Model) -> Floats:
    """(n, OUTPUTS): the logit that the band is there, its log scale, and each hint's gain."""
    network = model.network("context", plane, band)
    outputs = np.empty((len(inputs), OUTPUTS), np.float32)
    for part in strips(len(inputs), INPUTS, 1 << 17):
        outputs[part] = network(inputs[part].astype(np.float32))
    return outputs.clip(-LARGEST_OUTPUT, LARGEST_OUTPUT, out=outputs)


def scales(outputs: Floats, hints: Floats) -> Bytes:
    """(n, width) the scale of each scan position, from 0 to SCALES - 1."""
    sums = np.einsum("nh,hnw->nw", outputs[:, GAINS], hints)
    sums += HINT_UNIT * (outputs[:, SCALE, None] + SCALE_OF_ONE * OUTPUT_UNIT // SCALES_PER_NAT)
    sums *= np.float32(SCALES_PER_NAT / (HINT_UNIT * OUTPUT_UNIT))
    return np.asarray(np.clip(sums, 0, SCALES - 1, out=sums).astype(np.uint8))
