"""From a block of whole numbers to its bytes, and to what a decoder will make of them."""

import numpy as np

from pcacompress.bounded.bitstream.syntax import (
    BlockCode,
    SlabCode,
    mixing,
    stream_table,
    write_block,
)
from pcacompress.bounded.encoder.fitting import fit_predictor
from pcacompress.bounded.encoder.planning import choose_plan
from pcacompress.bounded.encoder.regression import Probe, regress, strength_exponents
from pcacompress.bounded.encoder.streams import choose_spans, sort_symbols
from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.bounded.prediction.predictor import CONTEXTS, PLAIN, Known, Predictor
from pcacompress.bounded.prediction.pyramid import Planes, dither, walk
from pcacompress.bounded.prediction.stages import Slab, mixed, plane_steps, run_stages
from pcacompress.samples.layout import Mask
from pcacompress.system.threads import map_threads

PROBED_PIXELS = 4096
REFIT_FROM = 12_000
COMPONENT_DEAD_ZONE = 0.1
"""No bound holds a component, so its symbols are rounded this much towards zero."""
_EXACT_SUMS = 2.0**53


class _Writer:
    """The encoder's side of a pyramid: fits and quantises, and keeps what it chose."""

    def __init__(
        self, targets: Numbers, steps: Numbers, free: Mask | None, dead_zone: float
    ) -> None:
        self._targets, self._steps, self._free, self._dead_zone = targets, steps, free, dead_zone
        self.predictors: list[Predictor] = []
        self._latest: dict[int, Predictor] = {}
        self.found: list[tuple[Numbers, Numbers]] = []

    def predictor(self, known: Known, where: tuple[slice, ...]) -> Predictor:
        targets, earlier = self._targets[where], self.predictors
        if known.phase in self._latest and targets.size < min(REFIT_FROM, self._targets.size // 8):
            earlier.append(
                self._latest[known.phase]
            )  # fitting takes as long however small the phase is
        else:
            free = None if self._free is None else self._free[where]
            earlier.append(fit_predictor(known, targets, free, earlier[-1] if earlier else PLAIN))
        self._latest[known.phase] = earlier[-1]
        return earlier[-1]

    def symbols(self, predictions: Numbers, contexts: Numbers, where: tuple[slice, ...]) -> Numbers:
        symbols: Numbers = self._targets[where] - predictions
        symbols /= self._steps
        if self._dead_zone:
            symbols -= np.copysign(self._dead_zone, symbols, dtype=symbols.dtype)
        if self._free is not None:
            symbols[self._free[where]] = 0
        whole = np.rint(symbols, out=symbols).astype(f"i{symbols.itemsize}")
        self.found.append((whole.ravel(), contexts.flatten()))
        symbols[...] = whole  # as the decoder will have them, with no negative zero
        return symbols


class _Block:
    """A block on its way through the stages."""

    def __init__(self, bands: Numbers, steps: Numbers, free: Mask | None, dithered: bool) -> None:
        self._dithered = dithered
        count, height, width = bands.shape
        self._bands, self._free, self._area = bands, free, height * width
        exact = bool(steps.max() == 1)
        self._probe = Probe(bands, PROBED_PIXELS * (1 + 2 * exact) if count > 1 else 1)
        innovations = self._probe.innovations(bands)
        choice = choose_plan(innovations, steps, self._area)
        self.plan, self._projection = choice.plan, choice.projection.astype(bands.dtype)
        self._steps = plane_steps(self.plan, steps, bands.dtype == np.float64)
        self._innovations = np.vstack([choice.projection @ innovations, innovations])
        self.exponents = np.tile(strength_exponents(self._innovations), (2, 1))
        self.decoded = np.empty((len(self._steps), height, width), bands.dtype)
        self._largest = np.zeros(len(self._steps))
        self.slabs: dict[int, tuple[Numbers, list[Predictor], Numbers, Numbers]] = {}

    def write(self, slab: Slab, guide: Numbers | None, is_leant_on: bool) -> Planes:
        writer, base, weights = self._writer(slab)
        shape = len(slab.planes), *self.decoded.shape[1:]
        steps = self._steps[slab.planes]
        dithered = self._dithered and slab.planes[0] >= self.plan.components
        offsets = dither(slab.planes, shape, steps) if dithered else None
        found = walk(writer, shape, steps, guide, is_leant_on, offsets)
        if base is not None:
            np.add(found.values, base, out=found.values)
        self.decoded[slab.planes] = found.values
        if is_leant_on:
            self._innovations[slab.planes] = self._probe.innovations(found.values)
            self._largest[slab.planes] = np.abs(found.values).max()
        symbols, contexts = map(np.concatenate, zip(*writer.found, strict=True))
        self.slabs[slab.number] = weights, writer.predictors, symbols, contexts
        return found

    def _writer(self, slab: Slab) -> tuple[_Writer, Numbers | None, Numbers]:
        """It, the prediction from earlier planes that it is counted from, and those weights."""
        steps, bands = self._steps[slab.planes], slab.planes - self.plan.components
        weights = self._weights(slab)
        if bands[0] < 0:
            flat = self._projection[slab.planes] @ self._bands.reshape(len(self._bands), -1)
            free = None if self._free is None else self._free.all(0)
            targets = flat.reshape(-1, *self._bands.shape[1:])
            free = None if free is None else np.broadcast_to(free, targets.shape)
            return _Writer(targets, steps, free, COMPONENT_DEAD_ZONE), None, weights
        targets, base = self._bands[bands], None
        if weights.any():
            base = mixed(mixing(weights, slab, self.exponents), slab.references, self.decoded)
            targets -= base
        return (
            _Writer(targets, steps, None if self._free is None else self._free[bands], 0),
            base,
            weights,
        )

    def _weights(self, slab: Slab) -> Numbers:
        if not slab.references.size:
            return np.zeros(slab.references.shape, np.int64)
        strengths, steps = self.exponents[1], self._steps[slab.planes, 0, 0]
        weights, self.exponents[0, slab.planes] = regress(
            self._innovations[slab.planes],
            self._innovations,
            slab.references,
            strengths,
            steps,
            self._area,
        )
        # A sum that float64 would round could differ between machines, so such a band goes alone.
        own = strengths[slab.references]
        units = np.abs(weights) * np.exp2(own.max(1, keepdims=True) - own)
        weights[np.vecdot(units, self._largest[slab.references]) >= _EXACT_SUMS / 2] = 0
        return weights


def encode_predicted(
    bands: Numbers, centres: Numbers, steps: Numbers, free: Mask | None, dithered: bool
) -> tuple[bytes, Numbers]:
    """The bytes for (bands, height, width) whole numbers, and what they decode to.

    The numbers are floats, counted from the (bands,) `centres`. Each comes back within half of
    its band's odd step, unless it is `free`.
    """
    block = _Block(bands, steps, free, dithered)
    run_stages(block.plan.stages(bands.shape), block.write)
    numbers = range(len(block.slabs))
    counts = map_threads(lambda n: np.bincount(block.slabs[n][3], minlength=CONTEXTS), numbers)
    spans = choose_spans(np.sum(counts, 0))

    def finish(number: int) -> SlabCode:
        weights, predictors, symbols, contexts = block.slabs.pop(number)
        streams = sort_symbols(symbols, contexts, stream_table(spans), len(spans))
        return SlabCode(weights, predictors, streams)

    wide, slabs = bands.dtype == np.float64, map_threads(finish, numbers)
    code = BlockCode(block.plan, wide, dithered, centres, steps, block.exponents, spans, slabs)
    return write_block(code), block.decoded[block.plan.components :]
