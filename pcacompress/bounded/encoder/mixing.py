"""Fit the *mixing* weights, by which each band is predicted from the bands before it.

The fit works on *innovations*: each sample less a share of the mean of its left and upper
neighbours. That share is the *lean*, and the innovations are about what a stencil will leave. After
each band, its innovations are replaced by what they would decode to, so that later bands meet the
same noise as they will in the scan.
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
from pcacompress.system.compiler import compiled, inlined, not_inlined
from pcacompress.system.lanes import LANES, broadcast, load, rint, store, total, where

_COARSENESS = 0.8
"""Scales the unit to which weights are rounded. At 1, a bit more of precision would save just one
bit of symbols."""
_WEIGHT_NATS = 4
"""About what it costs to store one weight."""
_RIDGE = 0.025
"""The noise power, in squared steps, that decoded bands are assumed to have even if the sample
shows none."""
_LARGEST_WEIGHT = 2.0**24


@dataclass(frozen=True)
class Mixing:
    """The fitted weights, and the errors that they leave in each band."""

    weights: Weights
    powers: Numbers
    """(bands,) the mean squared error, in squared steps."""
    sizes: Numbers
    """(bands,) the mean magnitude of the symbols that the errors would round to."""


class _Sample(NamedTuple):
    """The pixels that the fit sees: runs of whole lanes, at the same places in each band."""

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
    """Fit each band to up to `reach` bands before it in its `chain`, from about so many `pixels`.

    If the planes are themselves only a sample, `area` is the number of pixels that each weight will
    serve.
    """
    count, height, width = planes.shape
    starts, usable = _runs(height, width, pixels, lean > 0)
    weights, left = Weights.zeros(count, chain, reach), np.zeros((2, count))
    ring = aligned_empty((reach + 3, len(usable)), planes.flat.dtype)
    sample = _Sample(starts, usable.astype(ring.dtype), lean, ring, max(int(usable.sum()), 1))
    scratch = aligned_zeros((2 * reach + 6, LANES), np.float64)
    _fit(
        planes,
        sample,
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
    available = max(math.ceil((height * width - first) / LANES), 1)
    count = min(available, max(pixels // LANES, 1))
    jitter = (
        np.arange(count) * 0.618034 % 1
    )  # by the golden ratio, which never falls into step with the rows
    starts = first + LANES * ((np.arange(count) + jitter) * (available / count)).astype(np.int64)
    places = (starts[:, None] + np.arange(LANES)).ravel()
    usable = (places < height * width) & ((places % width > 0) | (not has_neighbours))
    return starts, usable


@compiled
def _fit(
    planes: Planes,
    sample: _Sample,
    chain: int,
    served: int,
    scratch: Numbers,
    mixing: Numbers,
    exponents: Numbers,
    left: Numbers,
) -> None:
    """Fit band after band. The terms are the nearest band, the running mean, and then the other
    bands."""
    reach = mixing.shape[1] - 1
    matrix, products = scratch[: reach + 2], scratch[reach + 2 :]
    pivots, units, whole = scratch[-3], scratch[-2], scratch[-1]
    for band in range(len(mixing)):
        earlier, step = band % chain, planes.steps[band]
        size, lossy_step = min(earlier, reach) + int(earlier > 0), step if step > 1 else 0
        _gather(planes, sample, band)
        _fill_matrix(
            sample.ring, products, band, size, _RIDGE * sample.drawn * lossy_step**2, matrix
        )
        sweep_in(matrix, size, pivots)
        noise = max(matrix[size, size], 0) + sample.drawn * step * step / 16
        _choose_units(pivots, size, 12 * _COARSENESS**2 * noise / served, exponents, band, units)
        price = noise * (2 / sample.drawn + 2 * _WEIGHT_NATS / served + LEAST_SAVING)
        round_weights(matrix, size, pivots, units, price, _LARGEST_WEIGHT, whole)
        for term in range(size):
            mixing[band, 1 - term if term < 2 else term] = whole[term]
            whole[term] *= units[term]
        power, sizes = _advance(sample.ring, band, earlier, size, whole, step)
        left[0, band], left[1, band] = power / sample.drawn, sizes / sample.drawn
        turn = band % (reach + 1)
        for row in range(min(band, reach) + 1):
            products[turn, row] = products[row, turn] = _product(sample.ring, turn, row)


@inlined
def _gather(planes: Planes, sample: _Sample, band: int) -> None:
    """Put the band's innovations in the ring's last row. Masked ones become 0."""
    (_, height, width), flat, mask = planes.shape, planes.flat, planes.mask
    up = width if height > 1 else 1
    for run in range(len(sample.starts)):
        at, x = band * height * width + sample.starts[run], run * LANES
        true, weight = load(flat, at), load(sample.usable, x)
        if sample.lean:
            true -= (load(flat, at - 1) + load(flat, at - up)) * (sample.lean / 2)
        if len(mask):
            weight = where(load(mask, at), 0, weight)
            if sample.lean:
                weight = where(load(mask, at - 1), 0, where(load(mask, at - up), 0, weight))
        store(sample.ring, (len(sample.ring) - 1, x), true * weight)


@inlined
def _row_of(ring: Numbers, band: int, term: int, size: int) -> int:
    """The ring's row for one term of a band's fit. The term after the last is the target."""
    turns = len(ring) - 2
    row = band % turns - max(term, 1)
    return turns + 1 if term == size else turns if term == 1 else row + turns if row < 0 else row


@inlined
def _fill_matrix(
    ring: Numbers, products: Numbers, band: int, size: int, ridge: float, matrix: Numbers
) -> None:
    """Fill in the sums of products for a band's fit. Those of two earlier bands are already in
    `products`."""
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
    pivots: Numbers, size: int, tolerated: float, exponents: Numbers, band: int, units: Numbers
) -> None:
    """Choose the powers of two to which a band's weights are rounded.

    Rounding a weight errs only by the part of its term that the others cannot make up for, which is
    its pivot. The exponents of the band before are kept if they are near, since a repeat is cheaper
    to store.
    """
    for kind in range(min(size, 2)):
        terms, strongest = range(kind, size if kind else 1), 1e-30
        for term in terms:
            strongest = max(strongest, pivots[term])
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
    mean, turn, target = len(ring) - 2, band % (len(ring) - 2), len(ring) - 1
    for x in range(0, ring.shape[1], LANES):
        store(ring, (turn, x), load(ring, (target, x)))
    for term in range(size):
        row = _row_of(ring, band, term, size)
        for x in range(0, ring.shape[1] if weights[term] else 0, LANES):
            store(ring, (turn, x), load(ring, (turn, x)) - load(ring, (row, x)) * weights[term])
    powers = sizes = broadcast(0, ring)
    for x in range(0, ring.shape[1], LANES):
        error = load(ring, (turn, x)) * (1 / step)
        powers += error * error
        sizes += abs(rint(error))
        decoded = load(ring, (target, x)) - (error - rint(error)) * (step if step > 1 else 0)
        running = load(ring, (mean, x)) if earlier else decoded
        store(ring, (turn, x), decoded)
        store(ring, (mean, x), running + (decoded - running) * (1 / min(earlier + 1, MEAN_PLANES)))
    return total(powers), total(sizes)


@not_inlined
def _product(ring: Numbers, first: int, second: int) -> float:
    sums = broadcast(0, ring)
    for x in range(0, ring.shape[1], LANES):
        sums += load(ring, (first, x)) * load(ring, (second, x))
    return np.float64(total(sums))
