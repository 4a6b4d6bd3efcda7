"""Decode a batch of planes of codec 0, level by level from coarse to fine.

A level's samples fall into four *phases* by the parity of their row and column. The first phase is
the level before, and each of the others is interpolated from those already known. A level is held
as (4, planes, rows, columns), with a margin around each phase. docs/bounded-format.md explains the
taps and the context features.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.errors import damaged
from pcacompress.system.compiler import Scalar, compiled, inlined

PAIRS, FEATURES, CONTEXTS = 6, 7, 128

_MARGIN = 2
_PHASES = (0, 0), (1, 1), (0, 1), (1, 0)
_TAPS = {
    1: ((1, 1), (1, -1), (1, 3), (1, -3), (3, 1), (3, -1)),
    2: ((0, 1), (1, 0), (1, 2), (1, -2), (2, 1), (2, -1)),
    3: ((0, 1), (1, 0), (1, 1), (1, -1), (0, 3), (3, 0)),
}
_BOX_CORNERS = {1: (-1, -1), 2: (-2, -1), 3: (-1, -2)}
_OWN_WEIGHTS_FROM = 384
_FIRST_CONTEXT = 48
_LARGEST_SIZE = np.float32(1 << 30)


@dataclass(frozen=True)
class Predictor:
    """How one phase is interpolated, and how the contexts of its symbols are found."""

    weights: Numbers
    """Six base weights, six activity weights and a bias."""
    codes: Numbers
    """The weights of the seven context features, and the knee, each as an 8-bit float."""


_PLAIN = Predictor(np.array([64, 64] + [0] * 11), np.array([178, 172] + [0] * 6))


@dataclass(frozen=True)
class Source:
    """The predictors and the symbols of one batch of planes, which are used up in order."""

    predictors: Iterator[Predictor]
    symbols: Numbers
    stream_of: Numbers
    positions: Numbers
    ends: Numbers
    """`positions` and `ends` are (streams,): where each stream is in `symbols`, and where it
    stops."""


def decode_planes(source: Source, steps: Numbers, guide: Numbers) -> tuple[Numbers, Numbers]:
    """The (planes, height, width) values, and the float32 magnitudes of their symbols."""
    stream, (height, width) = source.stream_of[_FIRST_CONTEXT], guide.shape
    first = source.symbols[source.positions[stream] : source.ends[stream]][: len(steps)]
    if len(first) < len(steps):
        raise damaged("a stream ends early")
    source.positions[stream] += len(steps)
    latest = np.minimum(np.abs(first).astype(np.float32), _LARGEST_SIZE)
    values, sizes = (first * steps).reshape(-1, 1, 1), latest.reshape(-1, 1, 1).copy()
    for level in reversed(range((max(height, width) - 1).bit_length())):
        values, sizes = _refine(
            source, values, sizes, steps, latest, guide[:: 1 << level, :: 1 << level]
        )
    return values, sizes


def _refine(
    source: Source, values: Numbers, sizes: Numbers, steps: Numbers, latest: Numbers, guide: Numbers
) -> tuple[Numbers, Numbers]:
    """Decode the next finer level, which has the shape of `guide`.

    `latest` holds each plane's mean magnitude in the last phase, and is updated.
    """
    count, rows, columns = values.shape
    padded = 4, count, rows + 2 * _MARGIN, columns + 2 * _MARGIN
    level = np.zeros(padded, values.dtype), np.zeros(padded, np.float32)
    whole = [np.empty((count, *guide.shape), part.dtype) for part in level]
    for phase, (top, left) in enumerate(_PHASES):
        own = np.ascontiguousarray(guide[top::2, left::2])
        inner = np.s_[phase, :, _MARGIN : _MARGIN + own.shape[0], _MARGIN : _MARGIN + own.shape[1]]
        if not phase:
            level[0][inner], level[1][inner] = values, sizes
        elif own.size:
            _decode_phase(source, level, phase, steps, latest, own)
        for part, out in zip(level, whole, strict=True):
            out[:, top::2, left::2] = part[inner]
            _fill_margins(part, phase, *own.shape)
    return whole[0], whole[1]


def _fill_margins(level: Numbers, phase: int, rows: int, columns: int) -> None:
    """Repeat a phase's edges into its margin. A phase with no samples becomes a copy of the
    first."""
    padded, bottom, right = level[phase], _MARGIN + rows, _MARGIN + columns
    if not rows * columns:
        padded[...] = level[0]
        return
    padded[:, :, :_MARGIN], padded[:, :, right:] = (
        padded[:, :, _MARGIN, None],
        padded[:, :, right - 1, None],
    )
    padded[:, :_MARGIN], padded[:, bottom:] = padded[:, _MARGIN, None], padded[:, bottom - 1, None]


def _decode_phase(
    source: Source,
    level: tuple[Numbers, Numbers],
    phase: int,
    steps: Numbers,
    latest: Numbers,
    guide: Numbers,
) -> None:
    has_own = len(steps) * guide.size >= _OWN_WEIGHTS_FROM
    if (predictor := next(source.predictors, None) if has_own else _PLAIN) is None:
        raise damaged("a block's weights end early")
    codes = np.r_[predictor.codes[:FEATURES], max(predictor.codes[FEATURES], 1)]
    feature_weights = np.where(codes > 0, codes + 824 << 20, 0).astype(np.int32).view(np.float32)
    weights = (predictor.weights / np.r_[[256] * 2 * PAIRS, 16]).astype(steps.dtype)
    _, count, rows, pitch = level[0].shape

    def offset(other: int, down: int, across: int) -> int:
        return int((other * count * rows + _MARGIN + down) * pitch + _MARGIN + across)

    def neighbour(down: int, across: int) -> int:
        (down, top), (across, left) = (
            divmod(_PHASES[phase][0] + down, 2),
            divmod(_PHASES[phase][1] + across, 2),
        )
        return offset(_PHASES.index((top, left)), down, across)

    pairs = np.array([[neighbour(y, x), neighbour(-y, -x)] for y, x in _TAPS[phase]], np.uint64)
    places = offset(phase, 0, 0), offset(phase - 1, *_BOX_CORNERS[phase]), pitch, rows * pitch
    expected = np.empty(guide.shape[1], np.float32)
    scratch = np.empty(guide.shape[1], steps.dtype), expected, expected.view(np.int32)
    streams = source.symbols, source.stream_of, source.positions, source.ends
    flat = level[0].ravel(), level[1].ravel()
    if not _decode_rows(
        *flat, places, pairs, weights, feature_weights, steps, latest, guide, scratch, streams
    ):
        raise damaged("a stream ends early")


@compiled
def _decode_rows(
    values: Numbers,
    sizes: Numbers,
    places: tuple[int, int, int, int],
    pairs: Numbers,
    weights: Numbers,
    feature_weights: Numbers,
    steps: Numbers,
    latest: Numbers,
    guide: Numbers,
    scratch: tuple[Numbers, ...],
    streams: tuple[Numbers, ...],
) -> bool:
    """Decode one phase into `values` and `sizes`. Return False if a stream ran out of symbols."""
    (own, box, pitch, area), (height, width) = places, guide.shape
    (predictions, expectations, bits), (symbols, stream_of, positions, ends) = scratch, streams
    for plane in range(len(steps)):
        step, total = steps[plane], 0.0
        for y in range(height):
            row = plane * area + y * pitch
            for x in range(width):
                at = np.uint64(row + x)
                first, second = values[at + pairs[0, 0]], values[at + pairs[0, 1]]
                slopes = abs(first - second) + abs(
                    values[at + pairs[1, 0]] - values[at + pairs[1, 1]]
                )
                expected = (
                    feature_weights[0]
                    + (_pair(sizes, at, pairs, 0) + _pair(sizes, at, pairs, 1)) * feature_weights[1]
                )
                expected += _box(sizes, row + x + box, pitch) * feature_weights[2]
                expected += np.float32(slopes / step) * feature_weights[3]
                expected += np.float32(max(first + second, step - step) / step) * feature_weights[4]
                expected = (
                    expected
                    + latest[plane] * feature_weights[5]
                    + guide[y, x] * latest[plane] * feature_weights[6]
                )
                base = active = step - step
                for tap in range(PAIRS):
                    base += _pair(values, at, pairs, tap) * weights[tap]
                    active += _pair(values, at, pairs, tap) * weights[PAIRS + tap]
                base += active * (expected / (expected + feature_weights[FEATURES]))
                predictions[x], expectations[x] = (
                    np.rint(base + step * weights[2 * PAIRS]),
                    expected,
                )
            for x in range(width):
                stream = np.uint64(stream_of[min(max((bits[x] >> 21) - 472, 0), CONTEXTS - 1)])
                if positions[stream] >= ends[stream]:
                    return False
                symbol, at = symbols[np.uint64(positions[stream])], np.uint64(row + own + x)
                positions[stream] += 1
                values[at] = predictions[x] + symbol * step
                sizes[at] = min(np.float32(abs(symbol)), _LARGEST_SIZE)
                total += sizes[at]
        latest[plane] = total / (height * width)
    return True


@inlined
def _pair(numbers: Numbers, at: Scalar, pairs: Numbers, tap: int) -> Scalar:
    return numbers[at + pairs[tap, 0]] + numbers[at + pairs[tap, 1]]


@inlined
def _box(sizes: Numbers, corner: int, pitch: int) -> Scalar:
    """The sum of 4x4 magnitudes, added in the order that the format prescribes."""
    upper = _four(sizes, corner) + _four(sizes, corner + pitch)
    return upper + (_four(sizes, corner + 2 * pitch) + _four(sizes, corner + 3 * pitch))


@inlined
def _four(sizes: Numbers, at: int) -> Scalar:
    left = sizes[np.uint64(at)] + sizes[np.uint64(at + 1)]
    return left + (sizes[np.uint64(at + 2)] + sizes[np.uint64(at + 3)])
