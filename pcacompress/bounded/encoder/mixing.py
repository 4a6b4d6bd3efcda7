"""Fitting the weights by which each band is predicted from the bands before it.

The fit sees *innovations*: samples less a share, the *lean*, of the mean of their left and upper
neighbours. That is about what the stencil will leave. Each band's innovations are then replaced by
what they would decode to, so that later bands meet the same noise as they will in the scan.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pcacompress.bounded.bitstream.syntax import Weights
from pcacompress.bounded.encoder.least_squares import LEAST_SAVING, round_weights, sweep_in
from pcacompress.bounded.encoder.planes import Planes
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.model import MEAN_PLANES
from pcacompress.bounded.prediction.workspace import aligned_empty, aligned_zeros
from pcacompress.system.compiler import compiled, inlined, separate
from pcacompress.system.lanes import LANES, load, rint, spread, store, total, where

_COARSENESS = 0.8
"""Of a weight's unit, beside the one at which a bit of weight buys a bit of symbols."""
_WEIGHT_NATS = 4
_RIDGE = 0.025
"""In squared steps. Noise that decoded bands may have, even if the few samples here show none."""
_LARGEST_WEIGHT = 2.0**24


@dataclass(frozen=True)
class Mixing:
    """The weights, and what they leave of the innovations: (bands,) means, in steps."""

    weights: Weights
    powers: Numbers
    sizes: Numbers
    """Of the symbols that they would round to."""


class _Probe(NamedTuple):
    """Runs of lanes at the same places in each band."""

    starts: Numbers
    usable: Numbers
    """For each lane of each run, 1 or 0."""
    lean: float
    ring: Numbers
    """(reach + 3, lanes) the innovations of the latest bands by turns, then their running mean, and
    last the true ones of the present band."""
    drawn: int
    """How many lanes are usable."""


def fit_mixing(
    planes: Planes, pixels: int, lean: float, chain: int, reach: int, area: int = 0
) -> Mixing:
    """From about so many `pixels` of each band. A weight pays back on each of `area` samples, if
    the planes are themselves only a sample."""
    count, height, width = planes.shape
    starts, usable = _runs(height, width, pixels, lean > 0)
    weights, left = Weights.zeros(count, chain, reach), np.zeros((2, count))
    ring = aligned_empty((reach + 3, len(usable)), planes.flat.dtype)
    probe = _Probe(starts, usable.astype(ring.dtype), lean, ring, max(int(usable.sum()), 1))
    scratch = aligned_zeros((2 * reach + 6, LANES), np.float64)
    _fit(
        planes,
        probe,
        chain,
        area or height * width,
        scratch,
        weights.mixing,
        weights.exponents,
        left,
    )
    return Mixing(weights, *left)


@lru_cache(32)
def _runs(height: int, width: int, pixels: int, has_neighbours: bool) -> tuple[Numbers, Numbers]:
    """Where runs of whole lanes start in a flat plane, and which of their lanes can be used."""
    first = (width if height > 1 else 1) if has_neighbours else 0
    available = max(-(-(height * width - first) // LANES), 1)
    count = min(available, max(pixels // LANES, 1))
    jitter = np.arange(count) * 0.618034 % 1
    starts = first + LANES * ((np.arange(count) + jitter) * (available / count)).astype(np.int64)
    places = (starts[:, None] + np.arange(LANES)).ravel()
    usable = (places < height * width) & ((places % width > 0) | (not has_neighbours))
    return starts, usable


@compiled
def _fit(
    planes: Planes,
    probe: _Probe,
    chain: int,
    served: int,
    scratch: Numbers,
    mixing: Numbers,
    exponents: Numbers,
    left: Numbers,
) -> None:
    """The terms of a band's fit are the nearest band, the mean, and then the other bands."""
    reach = mixing.shape[1] - 1
    matrix, products = scratch[: reach + 2], scratch[reach + 2 :]
    novelties, units, whole = scratch[-3], scratch[-2], scratch[-1]
    for band in range(len(mixing)):
        earlier, step = band % chain, planes.steps[band]
        size, lossy_step = min(earlier, reach) + int(earlier > 0), step if step > 1 else 0
        _gather(planes, probe, band)
        _fill_matrix(probe.ring, products, band, size, _RIDGE * probe.drawn * lossy_step**2, matrix)
        sweep_in(matrix, size, novelties)
        noise = max(matrix[size, size], 0) + probe.drawn * step * step / 16
        _choose_units(novelties, size, 12 * _COARSENESS**2 * noise / served, exponents, band, units)
        price = noise * (2 / probe.drawn + 2 * _WEIGHT_NATS / served + LEAST_SAVING)
        round_weights(matrix, size, novelties, units, price, _LARGEST_WEIGHT, whole)
        for term in range(size):
            mixing[band, 1 - term if term < 2 else term] = whole[term]
            whole[term] *= units[term]
        power, sizes = _advance(probe.ring, band, earlier, size, whole, step)
        left[0, band], left[1, band] = power / probe.drawn, sizes / probe.drawn
        own = band % (reach + 1)
        for row in range(min(band, reach) + 1):
            products[own, row] = products[row, own] = _product(probe.ring, own, row)


@inlined
def _gather(planes: Planes, probe: _Probe, band: int) -> None:
    (_, height, width), flat, mask = planes.shape, planes.flat, planes.mask
    up = width if height > 1 else 1
    for run in range(len(probe.starts)):
        at, x = band * height * width + probe.starts[run], run * LANES
        true, weight = load(flat, at), load(probe.usable, x)
        if probe.lean:
            true -= (load(flat, at - 1) + load(flat, at - up)) * (probe.lean / 2)
        if len(mask):
            weight = where(load(mask, at), 0, weight)
            if probe.lean:
                weight = where(load(mask, at - 1), 0, where(load(mask, at - up), 0, weight))
        store(probe.ring, (len(probe.ring) - 1, x), true * weight)


@inlined
def _row_of(ring: Numbers, band: int, term: int, size: int) -> int:
    """In the ring. After the last term comes what they are to predict."""
    turns = len(ring) - 2
    row = band % turns - max(term, 1)
    return turns + 1 if term == size else turns if term == 1 else row + turns if row < 0 else row


@inlined
def _fill_matrix(
    ring: Numbers, products: Numbers, band: int, size: int, ridge: float, matrix: Numbers
) -> None:
    """The products of two earlier bands are known from their own turns."""
    for term in range(size + 1):
        first = _row_of(ring, band, term, size)
        for other in range(term + 1):
            second = _row_of(ring, band, other, size)
            is_known = max(first, second) < len(ring) - 2
            value = products[first, second] if is_known else _product(ring, first, second)
            matrix[term, other] = matrix[other, term] = value
        matrix[term, term] += 0 if term == size else ridge / 10 if term == 1 else ridge


@inlined
def _choose_units(
    novelties: Numbers, size: int, tolerated: float, exponents: Numbers, band: int, units: Numbers
) -> None:
    """Rounding a weight errs only by what is new in its term, as the others make up for the rest.
    The exponents of the band before are kept if they are near, which is cheaper to store."""
    for kind in range(min(size, 2)):
        terms, strongest = range(kind, size if kind else 1), 1e-30
        for term in terms:
            strongest = max(strongest, novelties[term])
        best, before = (
            min(max(0.5 * math.log2(tolerated / strongest), -40), 20),
            exponents[band - 1, kind],
        )
        exponents[band, kind] = before if abs(best - before) < 1 else np.rint(best)
        for term in terms:
            units[term] = math.ldexp(1.0, exponents[band, kind])


@inlined
def _advance(
    ring: Numbers, band: int, earlier: int, size: int, weights: Numbers, step: float
) -> tuple[float, float]:
    """Put what the band would decode to in the ring. Return the sums of its squared errors and of
    its symbols' sizes, in steps."""
    mean, own, target = len(ring) - 2, band % (len(ring) - 2), len(ring) - 1
    for x in range(0, ring.shape[1], LANES):
        store(ring, (own, x), load(ring, (target, x)))
    for term in range(size):
        row = _row_of(ring, band, term, size)
        for x in range(0, ring.shape[1] if weights[term] else 0, LANES):
            store(ring, (own, x), load(ring, (own, x)) - load(ring, (row, x)) * weights[term])
    powers = sizes = spread(0, ring)
    for x in range(0, ring.shape[1], LANES):
        error = load(ring, (own, x)) * (1 / step)
        powers += error * error
        sizes += abs(rint(error))
        decoded = load(ring, (target, x)) - (error - rint(error)) * (step if step > 1 else 0)
        running = load(ring, (mean, x)) if earlier else decoded
        store(ring, (own, x), decoded)
        store(ring, (mean, x), running + (decoded - running) * (1 / min(earlier + 1, MEAN_PLANES)))
    return total(powers), total(sizes)


@separate
def _product(ring: Numbers, first: int, second: int) -> float:
    sums = spread(0, ring)
    for x in range(0, ring.shape[1], LANES):
        sums += load(ring, (first, x)) * load(ring, (second, x))
    return np.float64(total(sums))
