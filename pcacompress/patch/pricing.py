"""What each square of one size would cost as a single patch, and in which basis."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pcacompress.patch import costs, means, shortlist, squares
from pcacompress.patch.model import Model
from pcacompress.patch.shapes import CELL, Floats, Indices
from pcacompress.patch.synthesis import basis_runs
from pcacompress.threads import strips

CANDIDATES = 3
QUIET = 1.0
PIECE = 1 << 16


@dataclass(frozen=True)
class Prices:
    """One entry for each square."""

    bases: Indices
    costs: Floats
    kept: Floats
    """About how many coefficients it would keep."""


@cache
def _typical_prices(size: int) -> Floats:
    """Slot prices for cosine coordinates taken in zigzag order."""
    rows, columns = np.ogrid[:size, :size]
    return costs.slot_prices(((rows + columns + 1) ** 2 // 2).ravel().clip(0, size * size))


def price(pixels: Floats, slopes: Floats, shrink: Floats, size: int, model: Model) -> Prices:
    """For (n, size^2) squares, their predicted slopes, and one over their steps."""
    bits, count = costs.basis_bits(size, model), len(pixels)
    bases, ones = np.full(count, bits.argmin()), np.ones(size * size, np.float32)
    cost, kept = np.empty((2, count), np.float32)
    trials = []
    for part in strips(count, size * size, PIECE):
        spectra = squares.to_spectra(pixels[part], size)
        spectra[:, 0] = 0
        if size > CELL:
            means.corner(spectra, size)[...] -= slopes[part]
        spectra *= shrink[part, None]
        load = costs.loads(spectra)
        present = costs.presence(load)
        cost[part] = costs.LOAD_BITS * (load @ ones) + present @ _typical_prices(size) + bits.min()
        kept[part] = present @ ones
        busy = np.flatnonzero(kept[part] > QUIET)
        if len(busy) and len(bits) > 1:
            spectra, load, present = (array.take(busy, 0) for array in (spectra, load, present))
            tried = shortlist.candidates(spectra, load, size, min(CANDIDATES, len(bits)), model)
            outside = costs.unrotated_costs(load, present, size, model)
            trials.append(
                (part.start + busy, spectra, tried, np.take_along_axis(outside, tried, 1))
            )
    if trials:
        busy, spectra, tried, outside = map(np.concatenate, zip(*trials, strict=True))
        found = outside + _rotated_costs(spectra, tried, size, model) + bits[tried]
        best = np.arange(len(busy)), found.argmin(1)
        bases[busy], cost[busy] = tried[best], found[best]
    return Prices(bases, cost, kept)


def _rotated_costs(spectra: Floats, tried: Indices, size: int, model: Model) -> Floats:
    order = np.argsort(tried.astype(np.uint8), axis=None, kind="stable")
    rows, found = order // tried.shape[1], np.empty(tried.size, np.float32)
    for basis, run in basis_runs(tried.take(order)):
        found[order[run]] = costs.rotated_cost(spectra.take(rows[run], 0), size, basis, model)
    return found.reshape(tried.shape)
