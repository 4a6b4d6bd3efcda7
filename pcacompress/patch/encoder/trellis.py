"""Choosing levels and ends of block: the Viterbi search for the least distortion plus bits.

All chains of a plane advance together, so each of the CHAIN steps is a few array operations.
Costs are in bits, relative to leaving the position out altogether.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.coefficients import NEXT_STATE, Band
from pcacompress.patch.bitstream.contexts import windows
from pcacompress.patch.models.model import Model
from pcacompress.patch.models.network import OUTPUT_UNIT
from pcacompress.patch.shapes import CHAIN, EDGES, Bytes, Floats, Indices
from pcacompress.patch.transform.quadtree import Tree

RATE_UNIT = 256
ENTRIES_PER_STEP = 8
TABLE_STEPS = 32
"""Larger magnitudes are folded back into the table by whole periods of four steps."""

_EDGES = np.array(EDGES)
_STOPS = [edge for edge in EDGES if 0 < edge <= CHAIN]
_STOP_INDEX = np.searchsorted(_STOPS, np.arange(CHAIN + 1))
_EDGES_IN = np.argsort(NEXT_STATE.ravel(), kind="stable").reshape(-1, 2)
_FROM = _EDGES_IN // 2
_SUBSET = _FROM % 2 * 2 + _EDGES_IN % 2
"""For each state and each way into it: the state before, and 2 * its oddness + the parity."""
_LANES = 8192


@lru_cache(8)
def _tables(model: Model, rd_lambda: float) -> tuple[Floats, Floats]:
    """The least cost and its level, each (4 subsets, SCALES * entries)."""
    rates = model.floats("rates", RATE_UNIT)
    symbols = np.arange(rates.shape[2])
    magnitudes = (
        np.arange(TABLE_STEPS * ENTRIES_PER_STEP, dtype=np.float32)[:, None] + 0.5
    ) / ENTRIES_PER_STEP
    costs, levels = [], []
    for odd in (0, 1):
        for parity in (0, 1):
            options = np.maximum(2 * symbols[parity::2] - odd, 0).astype(np.float32)
            gains = options * (options - 2 * magnitudes) / np.float32(rd_lambda)
            totals = gains + (rates[odd, :, None, parity::2] + (options > 0))
            costs.append(totals.min(2).ravel())
            levels.append(options[totals.argmin(2)].ravel())
    return np.array(costs), np.array(levels)


@dataclass(frozen=True)
class _Search:
    """The forward pass over chains that are sorted from longest to shortest."""

    choices: NDArray[np.bool_]
    """(CHAIN, states, chains) which way into each state was cheaper."""
    costs: Floats
    """(stops, states, chains) the cost of each state wherever a band ends."""


def _forward(entries: NDArray[np.int16], lengths: Indices, table: Floats) -> _Search:
    """`entries` is (CHAIN, chains): the column of the cost `table` for each position."""
    count = len(lengths)
    search = _Search(
        np.zeros((CHAIN, len(_FROM), count), np.bool_),
        np.zeros((len(_STOPS), len(_FROM), count), np.float32),
    )
    for first in range(0, count, _LANES):
        alive = np.searchsorted(-lengths[first : first + _LANES], -np.arange(lengths[first]))
        costs = np.full((len(_FROM), alive[0]), 1e30, np.float32)
        costs[0] = 0
        for position, width in enumerate(alive.tolist()):
            lanes = slice(first, first + width)
            ways = table.take(entries[position, lanes], 1).take(_SUBSET.T, 0)
            ways += costs[:, :width][_FROM.T]
            np.less(ways[1], ways[0], out=search.choices[position, :, lanes])
            costs = np.minimum(ways[0], ways[1])
            if position + 1 in _STOPS:
                search.costs[_STOP_INDEX[position + 1], :, lanes] = costs
    return search


def _backward(
    search: _Search, entries: NDArray[np.int16], lengths: Indices, table: Floats
) -> Floats:
    """(chains, CHAIN) the levels on each chain's best path, once it is cut to its length."""
    chains = _longest_first(lengths)
    lengths, count = lengths[chains], len(chains)
    levels = np.zeros((count, CHAIN), np.float32)
    states = search.costs[_STOP_INDEX[lengths], :, chains].argmin(1)
    alive = np.searchsorted(-lengths, -np.arange(lengths.max(initial=0)))
    subset_starts = _SUBSET * table.shape[1]
    for position, width in reversed(list(enumerate(alive.tolist()))):
        lanes = chains[:width]
        ways = 2 * states[:width] + search.choices[position].take(states[:width] * count + lanes)
        levels[lanes, position] = table.take(
            subset_starts.take(ways) + entries[position].take(lanes)
        )
        states[:width] = _FROM.take(ways)
    return levels


def _best_ends(bands: list[Band], first_chain: Indices, costs: Floats) -> Bytes:
    """Each unit's cheapest end of block, counting its flags as well as its levels.

    `costs` is (stops, chains), with each unit's chains adjacent.
    """
    before = np.cumsum(costs[-1], dtype=np.float64) - costs[-1]
    count = len(first_chain)
    ends, flags = np.zeros(count, np.uint8), np.zeros(count)
    # What it costs to say "no more" after each band; nothing where no more can follow.
    stops = np.zeros((len(bands) + 1, count), np.float32)
    for stop, band in zip(stops, bands, strict=False):
        stop[band.asked] = np.log2(1 + np.exp(band.logits / np.float32(OUTPUT_UNIT)))
    least = stops[0].astype(np.float64)
    for stop, following, band in zip(stops, stops[1:], bands, strict=False):
        units = band.units
        flags[units] += stop[units] - band.logits[band.kept] / (OUTPUT_UNIT * np.log(2))
        whole, rest = divmod(EDGES[band.index + 1] - 1, CHAIN)
        chains = first_chain[units]
        total = (
            before[chains + whole] - before[chains] + costs[_STOP_INDEX[rest + 1], chains + whole]
        )
        total += flags[units] + following[units]
        better = total < least[units]
        least[units[better]], ends[units[better]] = total[better], band.index + 1
    return ends


def _longest_first(lengths: Indices) -> Indices:
    return np.argsort((CHAIN - lengths).astype(np.uint8), kind="stable")


@dataclass(frozen=True)
class Chains:
    """The chains that some ends of block reach. Their numbers go unit by unit."""

    first: Indices
    """(units,) the number of each unit's first chain."""
    order: Indices
    """The numbers from the longest chain to the shortest; what follows is in this order."""
    owners: Indices
    skipped: Indices
    """How many of its unit's positions come before the chain."""
    rows: Indices
    """Its place in a plane's flat array, seen as (-1, CHAIN)."""
    lengths: Indices

    @classmethod
    def of(cls, ends: Bytes, tree: Tree) -> "Chains":
        counts = -(-_EDGES[ends] // CHAIN)
        first, owners = np.cumsum(counts) - counts, np.arange(len(ends)).repeat(counts)
        skipped = CHAIN * (np.arange(len(owners)) - first[owners])
        lengths = np.minimum(_EDGES[ends][owners] - skipped, CHAIN)
        order = _longest_first(lengths)
        owners, skipped = owners[order], skipped[order]
        return cls(
            first, order, owners, skipped, (tree.starts[owners] + skipped) // CHAIN, lengths[order]
        )


def _scales(chains: Chains, bands: list[Band]) -> Bytes:
    """(chains, CHAIN) the scale of each position."""
    scales = np.zeros(len(chains.order) * CHAIN, np.uint8)
    for band in bands:
        places = CHAIN * chains.first[band.units] + EDGES[band.index]
        if len(places):
            windows(scales, band.scales.shape[1])[places] = band.scales
    return scales.reshape(-1, CHAIN).take(chains.order, 0)


def choose(
    values: Floats, chains: Chains, bands: list[Band], rd_lambda: float, model: Model
) -> tuple[Floats, Bytes]:
    """The levels for (chains, CHAIN) values, and the units' ends of block, which can only fall.

    `bands` gives the contexts. A bit is worth `rd_lambda` squared steps of error.
    """
    magnitudes = np.abs(values)
    large = np.flatnonzero(magnitudes >= TABLE_STEPS)
    folded = TABLE_STEPS - 4 + magnitudes.take(large) % 4
    folds = magnitudes.take(large) - folded
    magnitudes.put(large, folded)
    magnitudes *= ENTRIES_PER_STEP
    entries = _scales(chains, bands) * np.int16(TABLE_STEPS * ENTRIES_PER_STEP)
    entries += magnitudes.astype(np.int16)
    del magnitudes
    entries = np.ascontiguousarray(entries.T)
    cost_table, level_table = _tables(model, rd_lambda)
    search = _forward(entries, chains.lengths, cost_table)

    costs = np.empty((len(_STOPS), len(chains.order)), np.float32)
    costs[:, chains.order] = search.costs.min(1)
    ends = _best_ends(bands, chains.first, costs)
    lengths = np.clip(_EDGES[ends][chains.owners] - chains.skipped, 0, CHAIN)
    levels = _backward(search, entries, lengths, level_table)
    levels.put(large, levels.take(large) + folds * (levels.take(large) > 0))
    return np.copysign(levels, values, out=levels), ends
