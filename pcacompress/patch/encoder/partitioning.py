"""Choose where to cut each block into patches, and each patch's basis.

The cost of each square as one patch is estimated, from large squares to small. A square is then cut
wherever its quarters cost less.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pcacompress.patch.bitstream.header import PayloadHeader
from pcacompress.patch.encoder import costs, preselection
from pcacompress.patch.shapes import BLOCK, CELL, SIZES, Floats, Indices
from pcacompress.patch.transform import lapping, means, squares
from pcacompress.patch.transform.quadtree import COVERED, CUT, Labels, quarters
from pcacompress.patch.transform.steps import frequency_steps

LAPPING_BONUS = {32: 1.0, 16: 0.985, 8: 0.97, 4: 1.0}
"""A factor on each size's cost. Costs are estimated before unlapping, which softens the errors of
small patches the most."""
DETAIL_BITS = 0.9
"""The bits that one unit of load costs in the details of a cut."""
WORTH_CUTTING = {False: {32: 3.0, 16: 4.0, 8: 8.0}, True: {32: 17.0, 16: 22.0, 8: np.inf}}
"""Cutting is not tried on a square with less presence than this, by whether the model is lapped and
by size. Lapped 4x4 patches would save next to nothing, and take a fifth of the time."""

CANDIDATES = {False: {32: 2, 16: 3, 8: 3, 4: 3}, True: {32: 2, 16: 3, 8: 2, 4: 3}}
"""How many bases are tried, by whether the model is lapped and by size."""
LEAST_PRESENCE = 0.5
"""A square with less presence than this will keep no coefficient, so any basis will do."""


@dataclass(frozen=True)
class SquareCosts:
    """The best basis for each square, and its cost as a single patch."""

    bases: Indices
    costs: Floats
    """In bits, with the distortion counted in."""
    presence: Floats


def price(
    pixels: Floats, slopes: Floats, shrink: Floats, size: int, header: PayloadHeader
) -> SquareCosts:
    """Find the cheapest basis for each of (n, size^2) squares, and its cost.

    `slopes` are what the means predict for them, and `shrink` is one over each square's step.
    """
    model = header.model
    steps = frequency_steps(size, 0, header.tilt, model)
    bits = costs.basis_bits(size, model)
    count = len(pixels)
    bases = np.full(count, bits.argmin())
    ones = np.ones(size * size, np.float32)
    cost, presence = np.empty((2, count), np.float32)
    shortlists = []
    candidate_count = CANDIDATES[model.lapped][size]
    for part in squares.pieces(count, size):
        spectra = squares.to_spectra(pixels[part], size)
        spectra[:, 0] = 0
        if size > CELL:
            means.corner(spectra, size)[...] -= slopes[part]
        spectra *= shrink[part, None]
        spectra /= steps
        load = costs.loads(spectra)
        # If no coefficient is kept, all of the square's energy is error.
        cost[part] = np.vecdot(spectra, spectra) / costs.RD_LAMBDA + bits.min()
        presence[part] = costs.presence(load) @ ones
        if len(busy := np.flatnonzero(presence[part] > LEAST_PRESENCE)):
            spectra = spectra.take(busy, 0)
            load = load.take(busy, 0)
            tried = preselection.candidates(spectra, load, size, candidate_count, model)
            shortlists.append((part.start + busy, spectra, tried))
    if shortlists:
        busy, spectra, tried = map(np.concatenate, zip(*shortlists, strict=True))
        tried_costs = costs.in_bases(spectra, tried, size, model) + bits[tried]
        best = np.arange(len(busy)), tried_costs.argmin(1)
        bases[busy] = tried[best]
        cost[busy] = tried_costs[best]
    return SquareCosts(bases, cost, presence)


@dataclass(frozen=True)
class _DepthCosts:
    """The costs of those squares of one size that were examined."""

    places: Indices
    bases: Indices
    uncut: Floats
    """The cost of each as one patch. `_cheapest_tree` lowers it wherever a cut is cheaper."""
    opened: Indices
    """The numbers of the squares that were also tried cut."""
    details: Floats
    """The cost of the details of each opened square."""


@cache
def _cell_pooling(lapped: bool) -> Floats:
    """(cells, BLOCK) the matrix from a line of a block to its cells' means,
    as if it were fully cut."""
    pool = np.kron(np.eye(BLOCK // CELL), np.full(CELL, CELL**-0.5))
    for size in SIZES[-2::-1]:
        pool = pool @ np.kron(np.eye(BLOCK // size), lapping.middle_filter(size, lapped, False))
    return pool.astype(np.float32)


def mean_grids(blocks: Floats, columns: int, lapped: bool) -> dict[int, tuple[Floats, Floats]]:
    """For one plane, each size's grid of means and its details, as if every square were cut."""
    pool = _cell_pooling(lapped)
    side = BLOCK // CELL
    cells = pool @ (blocks.reshape(-1, BLOCK) @ pool.T).reshape(-1, BLOCK, side)
    grid = squares.swap_runs(cells, columns, side, side).reshape(-1, side * columns)
    grids = {}
    for size in SIZES[-2::-1]:
        grid, details = means.coarsen(grid)
        grids[size] = grid, details
    return grids


def choose_partition(
    blocks: Floats, columns: int, factors: Floats, header: PayloadHeader
) -> tuple[Labels, ...]:
    """Choose the label grids for (n, BLOCK^2) blocks, `columns` across, with these step factors.

    Only the first plane is used, because looking at the others too saves next to nothing.
    """
    model = header.model
    grids = mean_grids(blocks, columns, model.lapped)
    places = np.arange(len(blocks))
    pixels = blocks
    shrink = np.reciprocal(factors)
    depths = []
    nothing = np.zeros(0, np.float32)
    for size in SIZES[:-1]:
        grid, details = grids[size]
        around = means.surroundings(grid).take(places, 1)
        prices = price(pixels, means.expected_slopes(around, size, model), shrink, size, header)
        opened = np.flatnonzero(prices.presence > WORTH_CUTTING[model.lapped][size])
        expected = means.expected_details(around[:, opened], size, model)
        details = details[:, places[opened]] - expected
        cost = DETAIL_BITS * costs.loads(details * shrink[opened]).sum(0)
        uncut = LAPPING_BONUS[size] * prices.costs
        depths.append(_DepthCosts(places, prices.bases, uncut, opened, cost))
        places = quarters(places[opened], columns * BLOCK // size)
        pixels = squares.quarter(pixels, opened, size, model.lapped)
        shrink = shrink[opened].repeat(4)
    prices = price(pixels, nothing, shrink, CELL, header)
    uncut = LAPPING_BONUS[CELL] * prices.costs
    depths.append(_DepthCosts(places, prices.bases, uncut, np.arange(0), nothing))
    return _cheapest_tree(depths, (len(blocks) // columns, columns))


def _cheapest_tree(depths: list[_DepthCosts], shape: tuple[int, int]) -> tuple[Labels, ...]:
    """Going from the cells up, cut each square whose quarters cost less.

    Returns the label grids.
    """
    finer = np.zeros(0, np.float32)
    for priced in reversed(depths):
        cut = priced.details + finer.reshape(-1, 4).sum(1)
        cheaper = cut < priced.uncut[priced.opened]
        priced.uncut[priced.opened[cheaper]] = cut[cheaper]
        priced.bases[priced.opened[cheaper]] = CUT
        finer = priced.uncut
    grids = []
    reached = np.ones(len(finer), np.bool_)
    for size, priced in zip(SIZES, depths, strict=True):
        grid = np.full([side * BLOCK // size for side in shape], COVERED, np.int16)
        grid.put(priced.places[reached], priced.bases[reached])
        grids.append(grid)
        reached = (reached & (priced.bases == CUT))[priced.opened].repeat(4)
    return tuple(grids)
