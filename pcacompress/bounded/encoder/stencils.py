"""Fitting a stencil to short runs of some bands' samples, by weighted least squares.

The taps get noise like that of rounding to the step, as they will have when decoded.
"""

from functools import cache, lru_cache

import numpy as np

from pcacompress.bounded.bitstream.syntax import STENCIL_UNITS, Weights
from pcacompress.bounded.encoder.least_squares import LEAST_SAVING, solve
from pcacompress.bounded.encoder.planes import Planes, entropy
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.model import (
    ACTIVE,
    ACTIVE_BIAS,
    BASE,
    BEFORE,
    BIAS,
    KNEE,
    MEAN_PLANES,
    NEAR_TAPS,
    OWN,
    REACH_OF_TAPS,
    STENCIL_SIZE,
    TAP_COUNT,
    TAPS,
)
from pcacompress.bounded.prediction.values import activity_below
from pcacompress.samples.ranges import spread_places
from pcacompress.system.compiler import compiled, inlined
from pcacompress.system.lanes import LANES, Lanes, load, spread, store, where

_RUN = 16
_DRAWN, _FEWEST, _MOST = {False: 14, True: 5}, 600, 10_000
"""The samples of a fit, over the square root of those that it serves. Without a base there are far
fewer terms, and so time for more samples."""
_CHANCE, _WEIGHT_NATS = 4, 6
"""A weight must explain this many times what it would by chance, and pay for its own cost."""
_KNEE_OVER_MEAN = 3
_LARGEST_WEIGHT = 8.0
_ROWS, _PITCH = REACH_OF_TAPS + 3, LANES
"""Of the window around a run."""
_TAP_PLACES = (
    (TAPS[:, 0] * _ROWS + TAPS[:, 1] + REACH_OF_TAPS) * _PITCH + TAPS[:, 2] + REACH_OF_TAPS
)
_ANCHORS = (TAPS[:, :1] == TAPS[:, 0]).argmax(1)
"""The first tap with the same source. The fit sees the others less it, so float32 is enough."""
_SLOT_ANCHORS = np.r_[_ANCHORS, BIAS, ACTIVE + _ANCHORS[:NEAR_TAPS], ACTIVE_BIAS, KNEE]
_HAS_ANCHOR = np.arange(STENCIL_SIZE) != _SLOT_ANCHORS
_NOISE = np.random.default_rng(0).random(4096 + _PITCH, np.float32) - 0.5


def fit_stencil(planes: Planes, weights: Weights, bands: Numbers) -> tuple[Numbers, float]:
    """A stencil in whole numbers for these bands, and the bits a sample that it leaves."""
    served, (_, height, width) = len(bands) * planes.area, planes.shape
    has_base = bool((bands % weights.chain).any())
    taps, slots = _terms(has_base, height > 1)
    runs = int(min(max(_DRAWN[has_base] * served**0.5, _FEWEST), _MOST)) // _RUN
    rows, columns, shares = _places(height, width, runs)
    places = np.array([bands[(shares * len(bands)).astype(np.intp)], rows, columns])
    terms = np.empty((len(slots) + 3, (runs - 1) * _RUN + LANES), planes.flat.dtype)
    window = np.zeros((3 * _ROWS + 1) * _PITCH, terms.dtype)
    _draw(
        planes,
        weights.real_mixing(),
        weights.chain,
        places,
        taps,
        _NOISE.astype(terms.dtype),
        window,
        terms,
    )
    stencil, bits = _fit(terms[:-2], terms[-2] * (height > 1), terms[-1], slots, served)
    stencil -= np.bincount(_SLOT_ANCHORS, stencil * _HAS_ANCHOR, STENCIL_SIZE)
    return stencil.astype(np.int64), bits


@cache
def _terms(has_base: bool, has_rows: bool) -> tuple[Numbers, Numbers]:
    """The taps that can be of use, and the places in a stencil of all the weights to be fitted."""
    taps = np.flatnonzero(((TAPS[:, 0] == OWN) | has_base) & ((TAPS[:, 1] == 0) | has_rows))
    return taps, np.r_[taps, BIAS, ACTIVE + taps[taps < NEAR_TAPS], ACTIVE_BIAS]


@lru_cache(32)
def _places(height: int, width: int, count: int) -> tuple[Numbers, Numbers, Numbers]:
    """The rows and first columns of runs that keep off the edges, and shares that pick a band."""
    down, across = spread_places(count)
    top, room = min(REACH_OF_TAPS, height - 1), max(width - _RUN - 2 * REACH_OF_TAPS + 1, 0)
    rows, columns = top + down * (height - top), REACH_OF_TAPS + across * room
    return rows.astype(np.int64), columns.astype(np.int64), np.arange(count) * 0.7548777 % 1


def _fit(
    terms: Numbers, activity: Numbers, usable: Numbers, slots: Numbers, served: int
) -> tuple[Numbers, float]:
    """`terms` has a row for each of the stencil's `slots`, and then the true residuals. The rows
    of the taps are filled in."""
    stencil, size, count = np.zeros(STENCIL_SIZE), len(slots), float(usable.sum())
    if count < 8:
        return stencil, 0
    usual, bias = float(activity @ usable) / count, int(slots.searchsorted(BIAS))
    stencil[KNEE] = max(round(_KNEE_OVER_MEAN * usual / STENCIL_UNITS[KNEE]), 1)
    trust = usable / (activity + (usual * 2 + 0.3))
    terms[:bias] *= trust
    terms[bias] = trust
    terms[size] *= trust
    share = activity / (activity + float(stencil[KNEE] * STENCIL_UNITS[KNEE]))
    np.multiply(terms[: size - bias - 2], share, out=terms[bias + 1 : size - 1])
    terms[size - 1] = trust * share
    price = _CHANCE / count + 2 * _WEIGHT_NATS / served + LEAST_SAVING
    whole, units, errors = np.zeros(size), STENCIL_UNITS[slots], np.zeros(0)
    for turn in range(2 if size > TAP_COUNT else 3):  # With few terms there is time for more.
        if turn:  # Bits grow as the logarithm of an error, so one that is far out counts for less.
            again = 1 / np.sqrt(1 + errors / (float(errors.sum()) / count + 1e-9))
            terms *= again
            trust *= again
        matrix = np.zeros((size + 1, 2 * LANES))
        matrix[:, : size + 1] = terms @ terms.T
        solve(matrix, np.zeros(size), units, price, _LARGEST_WEIGHT, whole)
        errors = np.abs(terms[size] - (whole * units).astype(terms.dtype) @ terms[:size])
    stencil[slots] = whole
    return stencil, float(entropy(np.rint(errors / (trust + 1e-30)).sum() / count))


@compiled
def _draw(
    planes: Planes,
    mixing: Numbers,
    chain: int,
    places: Numbers,
    taps: Numbers,
    noise: Numbers,
    window: Numbers,
    terms: Numbers,
) -> None:
    """For each run's band, row and column, fill the first rows of `terms` with the taps, and the
    last three with the true residuals, the activity, and 1 where the samples are real. All are in
    steps."""
    (_, height, width), flat, last = planes.shape, planes.flat, len(terms) - 1
    centre = REACH_OF_TAPS * _PITCH + REACH_OF_TAPS
    for run in range(places.shape[1]):
        band, y, left, x = places[0, run], places[1, run], places[2, run], run * _RUN
        _fill_window(planes, mixing, band, band % chain, y, left, noise, window)
        for index in range(len(taps)):
            tap, anchor = load(window, _TAP_PLACES[taps[index]]), _ANCHORS[taps[index]]
            store(
                terms,
                (index, x),
                tap if anchor == taps[index] else tap - load(window, _TAP_PLACES[anchor]),
            )
        start = min((band * height + y) * width + left, len(flat) - LANES)
        true = load(flat, start) * (1 / planes.steps[band])
        store(terms, (last - 2, x), true - load(window, BASE * _ROWS * _PITCH + centre))
        store(terms, (last - 1, x), activity_below(window, centre - _PITCH, _PITCH))
        usable = where(min(width - REACH_OF_TAPS - left, _RUN), spread(1, flat), 0)
        for near in range(6 if len(planes.mask) else 0):  # the sample, two to its left, three above
            usable = where(
                load(planes.mask, max(start - near // 3 * (width - 1) - near % 3, 0)), 0, usable
            )
        store(terms, (last, x), usable)


@inlined
def _fill_window(
    planes: Planes,
    mixing: Numbers,
    band: int,
    earlier: int,
    y: int,
    left: int,
    noise: Numbers,
    window: Numbers,
) -> None:
    """The rows around a run, for each of the taps' three sources."""
    (_, height, width), scale = planes.shape, 1 / planes.steps[band]
    for row in range(_ROWS):
        place = min(max(y + row - REACH_OF_TAPS, 0), height - 1) * width + left - REACH_OF_TAPS
        store(window, (BEFORE * _ROWS + row) * _PITCH, 0)
        for back in range(min(earlier, 1) + 1):
            base = _base(planes, place, band - back, earlier - back, mixing[band - back], noise)
            residuals = _noisy(planes, place, band - back, noise) - base
            store(window, ((BEFORE if back else OWN) * _ROWS + row) * _PITCH, residuals * scale)
            if not back:
                store(window, (BASE * _ROWS + row) * _PITCH, base * scale)


@inlined
def _base(
    planes: Planes, place: int, band: int, earlier: int, weights: Numbers, noise: Numbers
) -> Lanes:
    """Some of the earlier bands stand in for their running mean."""
    base, area = spread(0, noise), planes.shape[1] * planes.shape[2]
    for back in range(1, min(len(weights), earlier + 1)):
        if weights[back]:
            base += _noisy(planes, place, band - back, noise) * weights[back]
    count = min(earlier, MEAN_PLANES // 2) if weights[0] else 0
    apart = area * min(earlier // max(count, 1), 3)
    for turn in range(count):
        base += load(planes.flat, (band - 1) * area + place - turn * apart) * (weights[0] / count)
    return base


@inlined
def _noisy(planes: Planes, place: int, band: int, noise: Numbers) -> Lanes:
    at, step = band * planes.shape[1] * planes.shape[2] + place, planes.steps[band]
    return load(planes.flat, at) + load(noise, at + band * 37 & 4095) * (step if step > 1 else 0)
