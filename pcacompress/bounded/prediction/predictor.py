"""What the samples already decoded say about one phase: their likely value, and how likely.

Every step is one IEEE 754 operation on each sample, never a dot product or a sum in NumPy's own
order, so all machines get the same bits. docs/bounded-format.md fixes the order.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from pcacompress.bounded.prediction.lattice import (
    PHASES,
    Lattice,
    Numbers,
    Offset,
    Places,
    everywhere,
)

TAPS: dict[int, tuple[Offset, ...]] = {
    1: ((1, 1), (1, -1), (1, 3), (1, -3), (3, 1), (3, -1)),
    2: ((0, 1), (1, 0), (1, 2), (1, -2), (2, 1), (2, -1)),
    3: ((0, 1), (1, 0), (1, 1), (1, -1), (0, 3), (3, 0)),
}
"""For each phase, the nearest decoded samples. Each counts together with the one opposite."""
PAIRS = 6
CUES, PLANE_CUE = 7, 5
WEIGHT_UNIT = 256
BIAS_UNIT = 16
CONTEXTS = 128

_BOX_CORNERS = {1: (-1, -1), 2: (-2, -1), 3: (-1, -2)}
_CODE_SHIFT, _CODE_BIAS = 20, 103 * 8
_CONTEXT_SHIFT, _CONTEXT_BIAS = 21, 118 * 4
_CONTEXT_RANGE = np.int32(0), np.int32(CONTEXTS - 1)


@cache
def from_code(code: int) -> np.float32:
    """A byte as a positive number, eight to the octave from 2^-24; 0 stays 0."""
    bits = np.int32((code + _CODE_BIAS) << _CODE_SHIFT if code else 0)
    return np.float32(bits.view(np.float32))


def to_codes(values: Numbers) -> list[int]:
    """The nearest bytes for `from_code`."""
    bits = np.asarray(values, np.float32).view(np.int32).astype(np.int64)
    codes = (bits + (1 << _CODE_SHIFT - 1) >> _CODE_SHIFT) - _CODE_BIAS
    return list(codes.clip(0, 255).tolist())


@dataclass(frozen=True)
class Predictor:
    """The weights for one phase of one level."""

    calm: tuple[int, ...]
    """Of the pairs, in 1 / WEIGHT_UNIT."""
    busy: tuple[int, ...]
    """Added to those, more fully the larger the expected error is."""
    bias: int
    """In steps / BIAS_UNIT. The phases of a colour mosaic differ by one."""
    cues: tuple[int, ...]
    """Codes of the weights by which the cues add up to the expected error, in steps."""
    knee: int
    """The code of the expected error at which half of `busy` is added."""


PLAIN = Predictor((64, 64, 0, 0, 0, 0), (0,) * PAIRS, 0, (178, 172, 0, 0, 0, 0, 0), 0)
"""For a phase with too few samples to pay for weights of its own: the mean of four."""


@dataclass(frozen=True)
class Known:
    """What is known when a phase is about to be coded."""

    phase: int
    values: Lattice
    errors: Lattice
    """The magnitude of each sample's symbol."""
    steps: Numbers
    """(planes, 1, 1)"""
    latest: Numbers
    """(planes, 1, 1) each plane's mean magnitude in the phase before."""
    guide: Numbers | None
    """At this level, how hard each place was in earlier planes, against their average."""

    def _sides(self, lattice: Lattice, tap: int, at: Places) -> tuple[Numbers, Numbers]:
        down, across = TAPS[self.phase][tap]
        first = lattice.neighbours(self.phase, (down, across))
        return at(first), at(lattice.neighbours(self.phase, (-down, -across)))

    def pair(self, tap: int, at: Places) -> Numbers:
        return np.asarray(np.add(*self._sides(self.values, tap, at)))

    def cue(self, index: int, at: Places) -> Numbers:
        """One of the float32 numbers, none negative, that foretell the size of an error."""
        match index:
            case 0:
                return np.ones(1, np.float32)
            case 1:  # the four nearest errors
                near: Numbers = np.add(*self._sides(self.errors, 0, at))
                near += np.add(*self._sides(self.errors, 1, at))
                return near
            case 2:  # those around, in the phase before
                return at(self.errors.box(self.phase - 1, _BOX_CORNERS[self.phase]))
            case 3:  # the slopes across
                slopes = [np.subtract(*self._sides(self.values, tap, at)) for tap in (0, 1)]
                return self._in_steps(np.abs(slopes[0]) + np.abs(slopes[1]), at)
            case 4:  # brightness, with which shot noise grows
                return self._in_steps(np.maximum(self.pair(0, at), 0), at)
            case 5:
                return at(self.latest)
        return np.asarray(at(self._padded_guide()) * at(self.latest))

    def _in_steps(self, numbers: Numbers, at: Places) -> Numbers:
        numbers /= at(self.steps)
        return numbers.astype(np.float32, copy=False)

    def _padded_guide(self) -> Numbers:
        padded = np.zeros((1, *self.values.padded[1:]), np.float32)
        if self.guide is not None:
            top, left = PHASES[self.phase]
            self.values.inner(padded, self.phase)[0] = self.guide[top::2, left::2]
        return padded


def expected_error(
    codes: Iterable[int], cue: Callable[[int], Numbers], shape: tuple[int, ...]
) -> Numbers:
    """In steps, as float32."""
    expected = np.zeros(shape, np.float32)
    for index, code in enumerate(codes):
        if code:
            expected += cue(index) * from_code(code)
    return expected


def busyness(expected: Numbers, knee: int) -> Numbers:
    """From 0 where no error is expected, towards 1."""
    return np.asarray(expected / (expected + from_code(max(knee, 1))))


def predict(predictor: Predictor, known: Known) -> tuple[Numbers, Numbers]:
    """A padded phase of whole-number predictions, and one of contexts."""
    shape, dtype = known.values.padded, known.steps.dtype
    expected = expected_error(predictor.cues, lambda index: known.cue(index, everywhere), shape)
    calm, busy = np.zeros(shape, dtype), np.zeros(shape if any(predictor.busy) else 0, dtype)
    for tap, (usual, extra) in enumerate(zip(predictor.calm, predictor.busy, strict=True)):
        if usual or extra:
            pair = known.pair(tap, everywhere)
            if extra:
                busy += pair * (extra / WEIGHT_UNIT)
            pair *= usual / WEIGHT_UNIT
            calm += pair
    if busy.size:
        busy *= busyness(expected, predictor.knee)
        calm += busy
    if predictor.bias:
        calm += known.steps * (predictor.bias / BIAS_UNIT)
    return np.rint(calm, out=calm), contexts(expected)


def contexts(expected: Numbers) -> Numbers:
    """Four to the octave from 2^-9, from the bits of float32 expected errors, which it spoils."""
    bits = expected.view(np.int32)
    bits >>= _CONTEXT_SHIFT
    bits -= _CONTEXT_BIAS
    return np.asarray(bits.clip(*_CONTEXT_RANGE, out=bits).astype(np.uint8))


def context_errors() -> Numbers:
    """(CONTEXTS,) about the error that each stands for."""
    return np.asarray(np.exp2((np.arange(CONTEXTS) + _CONTEXT_BIAS + 0.5) / 4 - 127))
