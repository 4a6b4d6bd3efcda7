"""Coding a few planes from coarse to fine. The encoder and the decoder both walk it here.

Each level has twice the rows and columns of the one before, whose samples are its first phase.
A sample is its prediction plus a whole number of steps: its *symbol*.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pcacompress.bounded.prediction.lattice import PHASES, Lattice, Numbers
from pcacompress.bounded.prediction.predictor import PLAIN, Known, Predictor, predict

OWN_WEIGHTS_FROM = 384
"""A phase with this many samples, over all its planes, has a predictor of its own."""
FIRST_CONTEXT = 48
LARGEST_ERROR = 1 << 30
"""Magnitudes are capped here, so that their sums are exact in float64."""


class Side(Protocol):
    """What differs between the encoder and the decoder. `where` picks a phase from the planes."""

    def predictor(self, known: Known, where: tuple[slice, ...]) -> Predictor: ...

    def symbols(
        self, predictions: Numbers, contexts: Numbers, where: tuple[slice, ...]
    ) -> Numbers: ...


@dataclass(frozen=True)
class Planes:
    """(planes, height, width) values, and the magnitudes of their symbols if those were wanted."""

    values: Numbers
    errors: Numbers | None


def walk(
    side: Side,
    shape: tuple[int, ...],
    steps: Numbers,
    guide: Numbers | None,
    with_errors: bool,
    offsets: Numbers | None,
) -> Planes:
    """Code planes of this shape. `steps` is (planes, 1, 1), in the float type to work in."""
    count, height, width = shape
    stride = 1 << (max(height, width) - 1).bit_length()
    where = (slice(None), slice(None, None, stride), slice(None, None, stride))
    first = np.full((count, 1, 1), FIRST_CONTEXT, np.uint8)
    symbols = side.symbols(np.zeros_like(steps), first, where).astype(steps.dtype)
    values, errors = Lattice((count, 1, 1), steps.dtype), Lattice((count, 1, 1), np.float32)
    values.phase(0)[...], errors.phase(0)[...] = symbols * steps, _magnitudes(symbols)
    latest = errors.phase(0).copy()
    while stride := stride // 2:
        level = count, -(-height // stride), -(-width // stride)
        values, errors = _refined(values, level, steps.dtype), _refined(errors, level, latest.dtype)
        near = None if guide is None else guide[::stride, ::stride]
        for phase in range(1, len(PHASES)):
            known = Known(phase, values, errors, steps, latest, near)
            latest = _code_phase(side, known, stride, offsets)
    found = Planes(
        np.empty(shape, steps.dtype), np.empty(shape, np.float32) if with_errors else None
    )
    values.interleave(found.values)
    if found.errors is not None:
        errors.interleave(found.errors)
    return found


def dither(planes: Numbers, shape: tuple[int, ...], steps: Numbers) -> Numbers:
    """Whole numbers spread evenly over each plane's step, from a hash of each sample's place."""
    area = shape[1] * shape[2]
    bits = (planes[:, None] * area + np.arange(area)).astype(np.uint32).reshape(shape)
    for factor in (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35):
        bits *= np.uint32(factor)
        bits ^= bits >> 15
    return np.asarray(np.floor((bits >> 8) * 2.0**-24 * steps) - steps // 2, steps.dtype)


def _refined(coarse: Lattice, shape: tuple[int, int, int], dtype: np.dtype) -> Lattice:
    finer = Lattice(shape, dtype)
    coarse.interleave(finer.phase(0))
    finer.extend(0)
    return finer


def _code_phase(side: Side, known: Known, stride: int, offsets: Numbers | None) -> Numbers:
    """Fill in one phase of both lattices, and return each plane's mean magnitude."""
    phase, values, errors, latest = known.phase, known.values, known.errors, known.latest
    out, (top, left) = values.phase(phase), PHASES[phase]
    if out.size:
        where = slice(None), *(slice(start * stride, None, 2 * stride) for start in (top, left))
        predictor = side.predictor(known, where) if out.size >= OWN_WEIGHTS_FROM else PLAIN
        predictions, contexts = (values.inner(part, phase) for part in predict(predictor, known))
        if offsets is not None:
            predictions = predictions + offsets[where]
        symbols = side.symbols(predictions, contexts, where).astype(out.dtype, copy=False)
        errors.phase(phase)[...] = magnitudes = _magnitudes(symbols)
        sums = magnitudes.reshape(len(out), -1).sum(1, dtype=np.float64)
        latest = (sums / out[0].size).astype(np.float32).reshape(-1, 1, 1)
        symbols *= known.steps
        np.add(predictions, symbols, out=out)
    values.extend(phase)
    errors.extend(phase)
    return latest


def _magnitudes(symbols: Numbers) -> Numbers:
    magnitudes = np.abs(symbols).astype(np.float32, copy=False)
    return np.asarray(magnitudes.clip(0, LARGEST_ERROR, out=magnitudes))
