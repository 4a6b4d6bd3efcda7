"""The context model, which predicts each subband's symbols from those already coded.

For each unit, a small network takes in the unit's *history*, its *facts* and seven *summaries*. The
record types below define those inputs, byte by byte. The network gives three things: the logit that
the unit has the subband; the subband's *scale*, which is its expected magnitude; and a gain for
each of three *hints*, which adjust the scale of each position within the subband.

All the arithmetic here is exact, because it decides which stream each symbol comes from.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.models.model import Model, UnitKinds
from pcacompress.patch.models.network import OUTPUT_UNIT, logarithm
from pcacompress.patch.shapes import BLOCK, CELL, SUBBAND_EDGES, SUBBANDS, Bytes, Floats, Indices
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.system.threads import strips

BEFORE, AFTER = 4, 2
"""The network sees this many of a unit's subbands before and after the current one."""

HISTORY = np.dtype([("activity", "u1", 3), ("strength", "u1")])
"""One subband of a unit: its *activity* (log mean magnitude) in each plane coded so far, and the
typical magnitude of its basis there."""

FACTS = np.dtype(
    [
        ("is_detail", "u1"),
        ("is_cell", "u1"),
        ("is_large", "u1"),
        ("step", "u1"),
        ("finished", [("total", "u1"), ("end", "u1")], 2),
    ]
)
"""What stays the same for a unit throughout a plane.
`finished` holds its last summary in each earlier plane."""

SUMMARY = np.dtype([("size", "u1"), ("total", "u1"), ("activity", "u1"), ("end", "u1")])
"""A unit's progress in this plane. `size` is the logarithm of its side, `total` that of the sum of
its magnitudes, and `activity` that of their mean in the latest subband. `end` is how far it has
come.

The strip has a summary too. Its `size` is the step exponent, its `total` and `activity` are the
means over the live units, and its `end` is the percentage of units that are alive.
"""

_SUBBANDS_SEEN = BEFORE + 1 + AFTER
_SUMMARIES = 7
"""Those of the unit itself, its parent, its four sides and the strip, as in `Tree.neighbours`."""
_TRUE = 32
"""The input for a fact that is true."""
_STRIP = -1
"""The index of the strip's own summary."""

INPUTS = _SUBBANDS_SEEN * HISTORY.itemsize + FACTS.itemsize + _SUMMARIES * SUMMARY.itemsize

LOGIT, SCALE, GAINS = 0, 1, slice(2, None)
"""The columns of the network's output."""
HINTS = 3
OUTPUTS = 2 + HINTS
HINT_UNIT = 16
"""A hint of HINT_UNIT stands for 1.0."""

LARGEST_COUNTED, LARGEST_OUTPUT = 4096, 4096
"""Caps on magnitudes and on the network's outputs, which keep the sums made of them exact."""

LARGEST_HINTED = 65535
"""Stored magnitudes are capped at this, where `logarithm` has already reached its own cap."""

SCALES = 56
SCALES_PER_NAT = 4
SCALE_OF_ONE = 24
"""Scale s expects a mean magnitude of about exp((s - SCALE_OF_ONE) / SCALES_PER_NAT)."""


def windows(flat: NDArray[Any], width: int) -> NDArray[Any]:
    """A view whose row i is flat[i : i + width], so that one index reads or writes a whole run."""
    (stride,) = flat.strides
    return np.ndarray((len(flat) - width + 1, width), flat.dtype, flat, 0, (stride, stride))


def _as_bytes(records: NDArray[Any]) -> Bytes:
    return records.view(np.uint8).reshape(len(records), -1)


def _rows(records: NDArray[np.void], chosen: Indices) -> NDArray[np.void]:
    """The same as `records[chosen]`, but several times as quick."""
    row_bytes = _as_bytes(records).take(chosen, 0)
    return row_bytes.view(records.dtype).reshape(len(chosen), *records.shape[1:])


def _first_history(tree: Tree, kinds: UnitKinds) -> NDArray[np.void]:
    """(units, BEFORE + subbands + AFTER) records. Blanks at both ends pad the network's view."""
    history = np.zeros((len(kinds.sizes), BEFORE + SUBBANDS + AFTER), HISTORY)
    history["strength"][:, BEFORE:-AFTER] = kinds.profiles
    return _rows(history, tree.kinds)


def _first_facts(tree: Tree, kinds: UnitKinds, step_deltas: Indices) -> NDArray[np.void]:
    facts = np.zeros(len(kinds.sizes), FACTS)
    facts["is_detail"] = _TRUE * kinds.is_detail
    facts["is_cell"] = _TRUE * (kinds.sizes == CELL)
    facts["is_large"] = _TRUE * (kinds.sizes >= BLOCK)
    unit_facts = _rows(facts, tree.kinds)
    unit_facts["step"] = np.clip(64 + 8 * step_deltas[tree.blocks], 0, 255)
    return unit_facts


def _first_summaries(tree: Tree, kinds: UnitKinds, step_exponent: int) -> NDArray[np.void]:
    """A summary for each unit, a blank one for units that do not exist, and then the strip's."""
    summaries = np.zeros(len(tree.kinds) + 2, SUMMARY)
    summaries["size"][: len(tree.kinds)] = logarithm(kinds.sizes.astype(np.float32) - 1)[tree.kinds]
    summaries["size"][_STRIP] = min(step_exponent // 64, 255)
    return summaries


class Contexts:
    """Keeps track of what has been coded of one strip, and makes the network's inputs from it."""

    def __init__(
        self, tree: Tree, step_deltas: Indices, step_exponent: int, planes: int, model: Model
    ) -> None:
        self.plane = 0
        self._tree = tree
        self._kinds = model.kinds
        # One flat array for each plane. Only the subbands already recorded are ever read.
        self._magnitudes = np.zeros((planes, tree.starts[-1]), np.uint16)
        self._table_starts = model.kinds.starts[tree.kinds]
        self._history = _first_history(tree, model.kinds)
        self._facts = _first_facts(tree, model.kinds, step_deltas)
        self._summaries = _first_summaries(tree, model.kinds, step_exponent)
        self._totals = np.zeros(len(tree.kinds), np.float32)

    def inputs(self, subband: int, units: Indices) -> Bytes:
        """(n, INPUTS) the inputs to `predict` for n units."""
        seen = windows(_as_bytes(self._history).ravel(), _SUBBANDS_SEEN * HISTORY.itemsize)
        history = seen[(units * self._history.shape[1] + subband) * HISTORY.itemsize]
        around = self._summaries.view(np.uint32).take(self._tree.neighbours.take(units, 0))
        parts = history, _as_bytes(self._facts).take(units, 0), _as_bytes(around)
        return np.concatenate(parts, axis=1)

    def hints(self, subband: int, units: Indices) -> Floats:
        """(HINTS, n, width) three hints for each scan position of a subband of n units.

        They are how its typical magnitude differs from the subband's, the log magnitude of its
        context neighbours, and the log magnitude of the same position in earlier planes.
        """
        kinds = self._kinds
        width = SUBBAND_EDGES[subband + 1] - SUBBAND_EDGES[subband]
        starts = self._tree.starts[units]
        rows = self._table_starts[units] + SUBBAND_EDGES[subband]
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
            in_earlier_planes += windows(earlier, width)[starts + SUBBAND_EDGES[subband]]
        # The last hint is all zeros in the first plane.
        magnitudes = hints[1:] if self.plane else hints[1:2]
        logarithm(magnitudes, out=magnitudes)
        return hints

    def record(self, subband: int, units: Indices, magnitudes: Floats) -> None:
        """Record the (n, width) magnitudes of the units that have this subband."""
        summaries = self._summaries
        width = magnitudes.shape[1]
        rows = windows(self._magnitudes[self.plane], width)
        rows[self._tree.starts[units] + SUBBAND_EDGES[subband]] = magnitudes.clip(0, LARGEST_HINTED)
        sums = magnitudes.clip(0, LARGEST_COUNTED) @ np.ones(width, np.float32)
        self._totals[units] = totals = self._totals[units] + sums
        total = logarithm(totals)
        activity = logarithm(np.floor(sums * np.float32(16) / np.float32(width)))
        self._history["activity"][units, BEFORE + subband, self.plane] = activity
        summaries["activity"] = 0
        summaries["activity"][units] = activity
        summaries["total"][units] = total
        summaries["end"][units] = 8 * (subband + 1)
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


def predict(inputs: Bytes, plane: int, subband: int, model: Model) -> Floats:
    """(n, OUTPUTS) each unit's logit of having the subband, its log scale, and each hint's gain."""
    network = model.network("context", plane, subband)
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
