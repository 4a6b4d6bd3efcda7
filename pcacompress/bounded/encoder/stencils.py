"""Fit a *stencil*: the weights by which a sample is predicted from its neighbours, or *taps*.

It is a weighted least-squares fit to short runs of samples. The taps get noise like the
quantisation error that they will have when decoded.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from pcacompress.bounded.bitstream.syntax import STENCIL_UNITS
from pcacompress.bounded.encoder.least_squares import (
    LEAST_SAVING,
    prune_together,
    round_weights,
    sum_products,
    sweep_in,
)
from pcacompress.bounded.encoder.planes import Planes
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.model import (
    ACTIVE,
    ACTIVE_BIAS,
    BASE,
    BEFORE,
    BIAS,
    KNEE,
    LEFT_TAPS,
    MEAN_PLANES,
    NEAR_TAPS,
    OWN,
    REACH_OF_TAPS,
    STENCIL_SIZE,
    TAP_COUNT,
    TAPS,
)
from pcacompress.bounded.prediction.values import activity_below
from pcacompress.bounded.prediction.workspace import aligned_empty, aligned_zeros
from pcacompress.samples.places import spread_places
from pcacompress.system.compiler import compiled, inlined, not_inlined
from pcacompress.system.lanes import LANES, Lanes, broadcast, load, rint, sqrt, store, total, where

_RUN = 16
_FEWEST_USABLE = 8
_DRAWN_WITH_BASE, _DRAWN_WITHOUT_BASE, _FEWEST, _MOST = 8, 14, 600, 10_000
"""A fit takes this many samples for each square root of the samples that it serves, within two
limits. A first band has no base, and so has far fewer terms and time for more samples."""
_CHANCE, _WEIGHT_NATS = 4, 6
"""A weight must explain this many times what it would by chance, and must save more than the nats
that storing it costs."""
_LEFT_TAPS_SAVING, _LEAST_RATE = 0.0075, 1.5
"""The left taps must save this share of the bits, since without them a whole row is quantised at
once, which is far quicker. A rate below so many bits a sample counts as that many."""
_KNEE_OVER_MEAN = 3
"""The activity weights count half where the activity is this many times its mean."""
_LARGEST_WEIGHT = 8.0
_ROWS, _PITCH = REACH_OF_TAPS + 3, LANES
"""The size of the window that is copied around each run."""
_TAP_PLACES = (
    (TAPS[:, 0] * _ROWS + TAPS[:, 1] + REACH_OF_TAPS) * _PITCH + TAPS[:, 2] + REACH_OF_TAPS
)
_NOISE = np.random.default_rng(0).random(4096 + _PITCH, np.float32) - 0.5


class _Terms(NamedTuple):
    """The weights that a fit looks for."""

    taps: Numbers
    """The taps that can be of use."""
    slots: Numbers
    """Each term's place in a stencil: the taps, the bias, the near taps' activity weights and the
    activity bias."""
    anchors: Numbers
    """For each place in a stencil, that of its *anchor*, a near tap in the same plane. The fit sees
    each other tap less its anchor, which keeps the numbers small enough for float32."""
    left: Numbers
    """The terms that belong to the left taps."""


def fit_stencil(
    planes: Planes, mixing: Numbers, chain: int, bands: Numbers, rate: float
) -> tuple[Numbers, float]:
    """A stencil in whole numbers for these bands, and the mean size of the symbols that it leaves.

    `mixing` has the real weights of every band's base, and `rate` is roughly the bits a sample that
    the bands need.
    """
    served, (_, height, width) = len(bands) * planes.area, planes.shape
    has_base, dtype = bool((bands % chain).any()), planes.flat.dtype
    fitted = _terms(has_base, height > 1)
    count = _DRAWN_WITH_BASE if has_base else _DRAWN_WITHOUT_BASE
    runs = int(min(max(count * served**0.5, _FEWEST), _MOST)) // _RUN | 1  # to end on whole lanes
    rows, columns, shares = _places(height, width, runs)
    places = np.array([bands[(shares * len(bands)).astype(np.intp)], rows, columns])
    terms = aligned_empty((len(fitted.slots) + 3, (runs + 1) * _RUN), dtype)
    window = aligned_zeros(((3 * _ROWS + 1) * _PITCH,), dtype)
    _draw(planes, mixing, chain, places, fitted, _NOISE.astype(dtype, copy=False), window, terms)
    stencil = np.zeros(STENCIL_SIZE)
    scratch = aligned_zeros((2 * len(fitted.slots) + 5, 2 * LANES), np.float64)
    # A sample's bits fall by half the logarithm of the factor by which its squared error falls.
    left_share = 4 ** (_LEFT_TAPS_SAVING * max(rate, _LEAST_RATE)) - 1
    if len(planes.mask):  # Such a block is scanned sample by sample in any case.
        left_share = 0.0
    size = _fit(terms, fitted, served, left_share, height > 1, scratch, stencil)
    # The fit saw each tap less its anchor, so the anchors take those weights back.
    has_anchor = fitted.anchors != np.arange(STENCIL_SIZE)
    stencil -= np.bincount(fitted.anchors, stencil * has_anchor, STENCIL_SIZE)
    return stencil.astype(np.int64), size


@cache
def _terms(has_base: bool, has_rows: bool) -> _Terms:
    taps = np.flatnonzero(((TAPS[:, 0] == OWN) | has_base) & ((TAPS[:, 1] == 0) | has_rows))
    slots = np.r_[taps, BIAS, ACTIVE + taps[taps < NEAR_TAPS], ACTIVE_BIAS]
    anchors = (TAPS[:, :1] == TAPS[:, 0]).argmax(1)
    if has_rows:  # The tap above is the anchor, so that the left taps can all be 0.
        anchors[TAPS[:, 0] == OWN] = LEFT_TAPS
    anchors = np.r_[anchors, BIAS, ACTIVE + anchors[:NEAR_TAPS], ACTIVE_BIAS, KNEE]
    return _Terms(taps, slots, anchors, np.flatnonzero(slots % ACTIVE < LEFT_TAPS))


@lru_cache(32)
def _places(height: int, width: int, count: int) -> tuple[Numbers, Numbers, Numbers]:
    """The rows and first columns of runs that avoid the edges, and for each a number from 0 to 1
    that picks its band."""
    down, across = spread_places(count)
    top, room = min(REACH_OF_TAPS, height - 1), max(width - _RUN - 2 * REACH_OF_TAPS + 1, 0)
    rows, columns = top + down * (height - top), REACH_OF_TAPS + across * room
    return rows.astype(np.int64), columns.astype(np.int64), np.arange(count) * 0.7548777 % 1


@compiled
def _fit(
    terms: Numbers,
    fitted: _Terms,
    served: int,
    left_share: float,
    has_rows: bool,
    scratch: Numbers,
    stencil: Numbers,
) -> float:
    """Fill the stencil, and return the mean size of the symbols that it leaves.

    `terms` has a row for each fitted slot. Three more rows hold the target, the activity and 1 for
    each usable sample; see `_draw`. The stencil will predict `served` samples in all. It gets left
    taps only if they save `left_share` of the squared error.
    """
    slots, taps, size = fitted.slots, len(fitted.taps), len(fitted.slots)
    pivots, units, whole = scratch[size + 1], scratch[size + 2], scratch[size + 3]
    count, activity = _row_sum(terms, size + 2), _row_sum(terms, size + 1)
    if count < _FEWEST_USABLE:
        return 0.0
    usual = activity / count if has_rows else 0.0
    stencil[KNEE] = max(np.rint(_KNEE_OVER_MEAN * usual / STENCIL_UNITS[KNEE]), 1)
    _weigh(terms, taps, usual, stencil[KNEE] * STENCIL_UNITS[KNEE], has_rows)
    for term in range(size):
        units[term] = STENCIL_UNITS[slots[term]]
    least_share = _CHANCE / count + 2 * _WEIGHT_NATS / served + LEAST_SAVING
    sizes = 0.0
    for turn in range(2 if size > TAP_COUNT else 3):  # With few terms there is time for more.
        if turn:
            _discount_large_errors(terms, _row_sum(terms, size + 1) / count)
        sum_products(terms, size + 1, scratch)
        sweep_in(scratch, size, pivots)
        prune_together(scratch, size, pivots, fitted.left, left_share, scratch[size + 4 :])
        least_saving = least_share * scratch[size, size]
        round_weights(scratch, size, pivots, units, least_saving, _LARGEST_WEIGHT, whole)
        sizes = _find_errors(terms, taps, whole, units)
    for term in range(size):
        stencil[slots[term]] = whole[term]
    return sizes / count


@not_inlined
def _row_sum(terms: Numbers, row: int) -> float:
    sums = broadcast(0, terms)
    for x in range(0, terms.shape[1], LANES):
        sums += load(terms, (row, x))
    return np.float64(total(sums))


@inlined
def _weigh(terms: Numbers, taps: int, usual: float, knee: float, has_rows: bool) -> None:
    """Let samples count for less where the activity is high, and fill the rows of the bias and of
    the activity weights. The bias's row then holds each sample's weight."""
    target = len(terms) - 3
    for x in range(0, terms.shape[1], LANES):
        activity = load(terms, (target + 1, x)) * (1.0 if has_rows else 0.0)
        weight = load(terms, (target + 2, x)) / (activity + (usual * 2 + 0.3))
        share = activity / (activity + knee)
        for tap in range(taps):
            store(terms, (tap, x), load(terms, (tap, x)) * weight)
        for tap in range(target - taps - 2):
            store(terms, (taps + 1 + tap, x), load(terms, (tap, x)) * share)
        store(terms, (taps, x), weight)
        store(terms, (target - 1, x), weight * share)
        store(terms, (target, x), load(terms, (target, x)) * weight)


@inlined
def _find_errors(terms: Numbers, taps: int, whole: Numbers, units: Numbers) -> float:
    """Put the weighted errors in the row after the target. Return the sum of the symbols' sizes."""
    target, sizes = len(terms) - 3, broadcast(0, terms)
    for x in range(0, terms.shape[1], LANES):
        error = load(terms, (target, x))
        for term in range(target):
            if whole[term]:
                error -= load(terms, (term, x)) * (whole[term] * units[term])
        store(terms, (target + 1, x), abs(error))
        sizes += rint(abs(error) / (load(terms, (taps, x)) + 1e-30))
    return np.float64(total(sizes))


@inlined
def _discount_large_errors(terms: Numbers, mean_error: float) -> None:
    """Bits grow as the logarithm of an error, so a sample that is far out should count for less."""
    target = len(terms) - 3
    for x in range(0, terms.shape[1], LANES):
        weight = 1 / sqrt(1 + load(terms, (target + 1, x)) / (mean_error + 1e-9))
        for row in range(target + 1):
            store(terms, (row, x), load(terms, (row, x)) * weight)


@compiled
def _draw(
    planes: Planes,
    mixing: Numbers,
    chain: int,
    places: Numbers,
    fitted: _Terms,
    noise: Numbers,
    window: Numbers,
    terms: Numbers,
) -> None:
    """Copy the runs at `places`, which are bands, rows and columns, into `terms`.

    Its first rows get the taps. The last three get the true residuals, the activity, and 1 where a
    sample is usable. All are measured in steps.
    """
    (_, height, width), flat, last = planes.shape, planes.flat, len(terms) - 1
    centre = REACH_OF_TAPS * _PITCH + REACH_OF_TAPS
    for run in range(places.shape[1]):
        band, y, left, x = places[0, run], places[1, run], places[2, run], run * _RUN
        _fill_window(planes, mixing, band, band % chain, y, left, noise, window)
        for index in range(len(fitted.taps)):
            tap = fitted.taps[index]
            values = load(window, _TAP_PLACES[tap])
            if fitted.anchors[tap] != tap:
                values -= load(window, _TAP_PLACES[fitted.anchors[tap]])
            store(terms, (index, x), values)
        start = min((band * height + y) * width + left, len(flat) - LANES)
        true = load(flat, start) * (1 / planes.steps[band])
        store(terms, (last - 2, x), true - load(window, BASE * _ROWS * _PITCH + centre))
        usable = where(min(width - REACH_OF_TAPS - left, _RUN), broadcast(1, flat), 0)
        for near in range(6 if len(planes.mask) else 0):  # the sample, two to its left, three above
            usable = where(
                load(planes.mask, max(start - near // 3 * (width - 1) - near % 3, 0)), 0, usable
            )
        store(terms, (last - 1, x), activity_below(window, centre - _PITCH, _PITCH) * usable)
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
    """Copy the rows around a run from each of the three planes that taps read."""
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
    """A band's base at some lanes. A few of the earlier bands stand in for the running mean."""
    base, area = broadcast(0, noise), planes.shape[1] * planes.shape[2]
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
    """Some lanes of a band, with noise like its quantisation error."""
    at, step = band * planes.shape[1] * planes.shape[2] + place, planes.steps[band]
    return load(planes.flat, at) + load(noise, at + band * 37 & 4095) * (step if step > 1 else 0)
