"""Choosing where to cut the blocks: price the squares from large to small, keep the cheapest."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pcacompress.patch.bitstream.frame import Frame
from pcacompress.patch.encoder import costs
from pcacompress.patch.encoder.pricing import price
from pcacompress.patch.shapes import BLOCK, CELL, SIZES, Floats, Indices
from pcacompress.patch.transform import lapping, means, squares
from pcacompress.patch.transform.quadtree import COVERED, CUT, Labels, quarters

LAPPING_BONUS = {32: 1.0, 16: 0.985, 8: 0.97, 4: 1.0}
"""Costs are estimated before unlapping, which softens small patches' errors the most."""
DETAIL_BITS = 0.9
"""What a unit of load costs in the details of a cut."""
WORTH_CUTTING = {False: {32: 3.0, 16: 4.0, 8: 8.0}, True: {32: 17.0, 16: 22.0, 8: np.inf}}
"""By lapping and size: a square with less presence than this is not tried cut. Where patches are
lapped, those of 4x4 save next to nothing for a fifth of the search's time."""


@dataclass(frozen=True)
class _Priced:
    """The squares of one size that were looked at."""

    places: Indices
    bases: Indices
    whole: Floats
    """The cost of each as one patch."""
    opened: Indices
    """Which of them were tried cut as well."""
    details: Floats
    """The cost of those ones' details."""


@cache
def _cell_pooling(lapped: bool) -> Floats:
    """(cells, BLOCK) from a line of a block to its cells' means, had it been cut all the way."""
    pool = np.kron(np.eye(BLOCK // CELL), np.full(CELL, CELL**-0.5))
    for size in SIZES[-2::-1]:
        pool = pool @ np.kron(np.eye(BLOCK // size), lapping.middle_filter(size, lapped, False))
    return pool.astype(np.float32)


def mean_grids(blocks: Floats, columns: int, lapped: bool) -> dict[int, tuple[Floats, Floats]]:
    """For one plane, each size's grid of means and its details, as if every square were cut."""
    pool, side = _cell_pooling(lapped), BLOCK // CELL
    cells = pool @ (blocks.reshape(-1, BLOCK) @ pool.T).reshape(-1, BLOCK, side)
    grid = squares.swap_runs(cells, columns, side, side).reshape(-1, side * columns)
    grids = {}
    for size in SIZES[-2::-1]:
        grid, _ = grids[size] = means.coarsen(grid)
    return grids


def search(blocks: Floats, columns: int, factors: Floats, frame: Frame) -> tuple[Labels, ...]:
    """Label grids for (n, BLOCK^2) blocks, `columns` across, with these step factors.

    The first plane alone decides: looking at the others too saves next to nothing.
    """
    model = frame.model
    grids = mean_grids(blocks, columns, model.lapped)
    places, pixels, shrink = np.arange(len(blocks)), blocks, np.reciprocal(factors)
    depths, nothing = [], np.zeros(0, np.float32)
    for size in SIZES[:-1]:
        grid, details = grids[size]
        around = means.surroundings(grid).take(places, 1)
        prices = price(pixels, means.expected_slopes(around, size, model), shrink, size, frame)
        opened = np.flatnonzero(prices.presence > WORTH_CUTTING[model.lapped][size])
        details = details[:, places[opened]] - means.expected_details(
            around[:, opened], size, model
        )
        cost = DETAIL_BITS * costs.loads(details * shrink[opened]).sum(0)
        whole = LAPPING_BONUS[size] * prices.costs
        depths.append(_Priced(places, prices.bases, whole, opened, cost))
        places = quarters(places[opened], columns * BLOCK // size)
        pixels = squares.quarter(pixels, opened, size, model.lapped)
        shrink = shrink[opened].repeat(4)
    prices = price(pixels, nothing, shrink, CELL, frame)
    whole = LAPPING_BONUS[CELL] * prices.costs
    depths.append(_Priced(places, prices.bases, whole, np.arange(0), nothing))
    return _cheapest_tree(depths, (len(blocks) // columns, columns))


def _cheapest_tree(depths: list[_Priced], shape: tuple[int, int]) -> tuple[Labels, ...]:
    """From the cells up, cut each square whose quarters are cheaper; then label from the top."""
    finer = np.zeros(0, np.float32)
    for priced in reversed(depths):
        cut = priced.details + finer.reshape(-1, 4).sum(1)
        cheaper = cut < priced.whole[priced.opened]
        priced.whole[priced.opened[cheaper]] = cut[cheaper]
        priced.bases[priced.opened[cheaper]] = CUT
        finer = priced.whole
    grids, reached = [], np.ones(len(finer), np.bool_)
    for size, priced in zip(SIZES, depths, strict=True):
        grid = np.full([side * BLOCK // size for side in shape], COVERED, np.int16)
        grid.put(priced.places[reached], priced.bases[reached])
        grids.append(grid)
        reached = (reached & (priced.bases == CUT))[priced.opened].repeat(4)
    return tuple(grids)
