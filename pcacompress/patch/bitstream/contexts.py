"""What is known about a band of slots before it is read, and what that predicts.

Everything here is exact: it decides which stream each symbol comes from.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.models.model import Model
from pcacompress.patch.models.network import OUTPUT_UNIT, activate, logarithm
from pcacompress.patch.shapes import BANDS, EDGES, Bytes, Floats, Indices
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.system.threads import strips

BEFORE, AFTER = 4, 2
"""A unit sees this many of its own bands before and after the current one, in every plane."""

INPUTS = 4 * (BEFORE + 1 + AFTER) + 8 + 4 * 7
HINTS = 3
HINT_UNIT = 16
"""A hint of HINT_UNIT stands for 1.0."""

LARGEST_COUNTED, LARGEST_OUTPUT = 4096, 4096
"""Caps on magnitudes and on the network's outputs, which keep the sums made of them exact."""

SCALES = 56
SCALES_PER_NAT = 4
SCALE_OF_ONE = 24
"""Scale s expects a mean magnitude of about exp((s - SCALE_OF_ONE) / SCALES_PER_NAT)."""


def windows(flat: NDArray[Any], width: int) -> NDArray[Any]:
    """A view whose row i is flat[i : i + width], to read or write bands with one index."""
    return np.ndarray((len(flat) - width + 1, width), flat.dtype, flat, 0, 2 * flat.strides)


class Contexts:
    """The knowledge that builds up while one strip's planes are coded, band after band."""

    def __init__(
        self, tree: Tree, offsets: Indices, fineness: int, levels: Floats, model: Model
    ) -> None:
        """`levels` is (planes, slots); only the bands already recorded are looked at."""
        self._tree, self._levels, self._kinds = tree, levels, model.kinds
        count, kinds = len(tree.kinds), model.kinds
        self._table_starts = kinds.starts[tree.kinds]
        history = np.zeros((len(kinds.sizes), BEFORE + BANDS + AFTER, 4), np.uint8)
        history[:, BEFORE:-AFTER, 3] = kinds.profiles
        self._history = history[tree.kinds]
        facts = np.zeros((len(kinds.sizes), 8), np.uint8)
        facts[:, :3] = 32 * np.column_stack([kinds.is_detail, kinds.sizes == 4, kinds.sizes >= 32])
        self._facts = facts[tree.kinds]
        self._facts[:, 3] = np.clip(64 + 8 * offsets[tree.blocks], 0, 255)
        self._summary = np.zeros((count + 2, 4), np.uint8)
        self._summary[-1, 0] = min(fineness // 64, 255)
        self._summary[:count, 0] = logarithm(kinds.sizes.astype(np.float32) - 1)[tree.kinds]
        self._totals = np.zeros(count, np.float32)
        self._plane = 0

    def inputs(self, band: int, units: Indices) -> Bytes:
        """(n, INPUTS) for `predict`."""
        history = windows(self._history.reshape(-1), 4 * (BEFORE + 1 + AFTER))
        around = self._summary.view(np.uint32).take(self._tree.neighbours.take(units, 0))
        parts = (
            history[units * self._history[0].size + 4 * band],
            self._facts.take(units, 0),
            around.view(np.uint8),
        )
        return np.concatenate(parts, axis=1)

    def hints(self, band: int, units: Indices) -> Floats:
        """(HINTS, n, width) for each slot: how its strength differs from the band's, and the
        magnitudes in its relatives and in the same slot of earlier planes."""
        kinds, width = self._kinds, EDGES[band + 1] - EDGES[band]
        starts, rows = self._tree.starts[units], self._table_starts[units] + EDGES[band]
        hints = np.zeros((HINTS, len(units), width), np.float32)
        if width > 1:
            hints[0] = windows(kinds.strengths, width)[rows]
            hints[0] -= hints[0, :, width // 2, None].copy()
            for relatives in kinds.relatives:
                places = windows(relatives, width)[rows] + starts[:, None]
                hints[1] += np.abs(self._levels[self._plane].take(places))
            hints[1] = logarithm(hints[1])
        if self._plane:
            for earlier in self._levels[: self._plane]:
                hints[2] += np.abs(windows(earlier, width)[starts + EDGES[band]])
            hints[2] = logarithm(hints[2])
        return hints

    def record(self, band: int, units: Indices, magnitudes: Floats) -> None:
        """Take in the (n, width) magnitudes of a band."""
        width = magnitudes.shape[1]
        sums = np.minimum(magnitudes, LARGEST_COUNTED) @ np.ones(width, np.float32)
        totals = self._totals[units] + sums
        self._totals[units] = totals
        activity = logarithm(np.floor(sums * np.float32(16) / np.float32(width)))
        self._history[units, BEFORE + band, self._plane] = activity
        total = logarithm(totals)
        self._summary[:, 2] = 0
        self._summary[units, 1] = total
        self._summary[units, 2] = activity
        self._summary[units, 3] = 8 * (band + 1)
        if count := len(units):
            means = [part.sum(dtype=np.int64) // count for part in (total, activity)]
            self._summary[-1, 1:] = *means, 100 * count // len(self._totals)

    def start(self, plane: int) -> None:
        """Begin the next plane, or the same one afresh."""
        if plane > self._plane:
            self._facts[:, 2 + 2 * plane : 4 + 2 * plane] = self._summary[:-2, 1::2]
        self._plane = plane
        self._history[:, :, plane] = 0
        self._summary[:, 1:] = 0
        self._totals[:] = 0


def predict(inputs: Bytes, plane: int, band: int, model: Model) -> Floats:
    """(n, 2 + HINTS): the log odds that the band is there, its log scale, and each hint's gain."""
    hidden, output = (
        model.exact_layer(f"context_{name}", plane, band) for name in ("hidden", "output")
    )
    outputs = np.empty((len(inputs), 2 + HINTS), np.float32)
    for part in strips(len(inputs), INPUTS, 1 << 17):
        outputs[part] = output(activate(hidden(inputs[part].astype(np.float32))))
    return np.floor(np.clip(outputs, -LARGEST_OUTPUT, LARGEST_OUTPUT, out=outputs), out=outputs)


def scales(outputs: Floats, hints: Floats) -> Bytes:
    """(n, width) the scale of each slot."""
    sums = np.einsum("nh,hnw->nw", outputs[:, 2:], hints)
    sums += HINT_UNIT * (outputs[:, 1:2] + SCALE_OF_ONE * OUTPUT_UNIT // SCALES_PER_NAT)
    sums *= np.float32(SCALES_PER_NAT / (HINT_UNIT * OUTPUT_UNIT))
    return np.asarray(np.clip(sums, 0, SCALES - 1, out=sums).astype(np.uint8))
