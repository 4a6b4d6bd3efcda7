"""What each square of one size would cost as a single patch, and in which basis."""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.bitstream.frame import Frame
from pcacompress.patch.encoder import costs, preselection
from pcacompress.patch.shapes import CELL, Floats, Indices
from pcacompress.patch.transform import means, squares
from pcacompress.patch.transform.steps import frequency_steps

CANDIDATES = {False: {32: 2, 16: 3, 8: 3, 4: 3}, True: {32: 2, 16: 3, 8: 2, 4: 3}}
"""By lapping and size: how many bases are tried."""
LEAST_PRESENCE = 0.5
"""A square with less presence than this will keep nothing, so any basis will do."""


@dataclass(frozen=True)
class Prices:
    """One entry for each square."""

    bases: Indices
    costs: Floats
    """In bits, with the distortion counted in."""
    presence: Floats


def price(pixels: Floats, slopes: Floats, shrink: Floats, size: int, frame: Frame) -> Prices:
    """For (n, size^2) squares, their predicted slopes, and one over their steps."""
    model = frame.model
    steps = frequency_steps(size, 0, frame.tilt, model)
    bits, count = costs.basis_bits(size, model), len(pixels)
    bases, ones = np.full(count, bits.argmin()), np.ones(size * size, np.float32)
    cost, presence = np.empty((2, count), np.float32)
    trials, most = [], CANDIDATES[model.lapped][size]
    for part in squares.pieces(count, size):
        spectra = squares.to_spectra(pixels[part], size)
        spectra[:, 0] = 0
        if size > CELL:
            means.corner(spectra, size)[...] -= slopes[part]
        spectra *= shrink[part, None]
        spectra /= steps
        load = costs.loads(spectra)
        # With nothing kept, all of its energy is error.
        cost[part] = np.vecdot(spectra, spectra) / costs.LAMBDA + bits.min()
        presence[part] = costs.presence(load) @ ones
        if len(busy := np.flatnonzero(presence[part] > LEAST_PRESENCE)):
            spectra, load = spectra.take(busy, 0), load.take(busy, 0)
            tried = preselection.candidates(spectra, load, size, most, model)
            trials.append((part.start + busy, spectra, tried))
    if trials:
        busy, spectra, tried = map(np.concatenate, zip(*trials, strict=True))
        found = costs.in_bases(spectra, tried, size, model) + bits[tried]
        best = np.arange(len(busy)), found.argmin(1)
        bases[busy], cost[busy] = tried[best], found[best]
    return Prices(bases, cost, presence)
