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
ECHO_DAMPING = 2.0
CHROMA = 1.0
PIECE = 1 << 16


@dataclass(frozen=True)
class Prices:
    """One entry for each square."""

    bases: Indices
    costs: Floats
    kept: Floats
    """About how many coefficients it would keep, in all planes."""


@cache
def _typical_prices(size: int) -> Floats:
    """Slot prices for cosine coordinates taken in zigzag order."""
    rows, columns = np.ogrid[:size, :size]
    return costs.slot_prices(((rows + columns + 1) ** 2 // 2).ravel().clip(0, size * size))


def _plain(spectra: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """The loads of (n, size^2) spectra, and each one's cost and kept count without a basis."""
    load, ones = costs.loads(spectra), np.ones(size * size, np.float32)
    present = costs.presence(load)
    return load, costs.LOAD_BITS * (load @ ones) + present @ _typical_prices(size), present @ ones


def _remove_echoes(spectra: Floats) -> Floats:
    """Do roughly what `quantiser.remove_echo` will, in place; slot 0 takes the amounts."""
    first, later = spectra[0], spectra[1:]
    lengths = np.sqrt(np.vecdot(first, first) + np.float32(ECHO_DAMPING))
    amounts = np.vecdot(later, first) / lengths
    later -= (amounts / lengths)[..., None] * first
    later[..., 0] = amounts
    return later


def price(pixels: Floats, slopes: Floats, shrink: Floats, size: int, model: Model) -> Prices:
    """For (planes, n, size^2) squares, their predicted slopes, and one over their steps."""
    bits, count = costs.basis_bits(size, model), pixels.shape[1]
    bases = np.full(count, bits.argmin())
    first, later, kept = np.zeros((3, count), np.float32)
    trials = []
    for part in strips(count, size * size, PIECE):
        spectra = squares.to_spectra(pixels[:, part], size)
        spectra[..., 0] = 0
        if size > CELL:
            means.corner(spectra, size)[...] -= slopes[:, part].reshape(-1, *slopes.shape[2:])
        spectra *= shrink[part, None]
        load, first[part], kept[part] = _plain(spectra[0], size)
        busy = np.flatnonzero(kept[part] > QUIET)
        if len(busy) and len(bits) > 1:
            own, load = spectra[0][busy], load[busy]
            tried = shortlist.candidates(own, load, size, min(CANDIDATES, len(bits)), model)
            outside = np.take_along_axis(costs.unrotated_costs(load, size, model), tried, 1)
            trials.append((part.start + busy, own, tried, outside))
        for plane in _remove_echoes(spectra):
            _, cost, more = _plain(plane, size)
            later[part] += cost
            kept[part] += more
    first += bits.min()
    if trials:
        busy, own, tried, outside = map(np.concatenate, zip(*trials, strict=True))
        found = outside + _rotated_costs(own, tried, size, model) + bits[tried]
        best = np.arange(len(busy)), found.argmin(1)
        bases[busy], first[busy] = tried[best], found[best]
    return Prices(bases, first + CHROMA * later, kept)


def _rotated_costs(spectra: Floats, tried: Indices, size: int, model: Model) -> Floats:
    order = np.argsort(tried.astype(np.uint8), axis=None, kind="stable")
    rows, found = order // tried.shape[1], np.empty(tried.size, np.float32)
    for basis, run in basis_runs(tried.take(order)):
        found[order[run]] = costs.rotated_cost(spectra.take(rows[run], 0), size, basis, model)
    return found.reshape(tried.shape)
