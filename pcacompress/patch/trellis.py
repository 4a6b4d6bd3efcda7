"""Choosing levels and ranks: the Viterbi search for the least distortion plus bits.

All chains of a plane advance together, so each of the CHAIN steps is a few array operations.
Costs are in bits, relative to leaving the slot out altogether.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.coefficients import NEXT_STATE, Band
from pcacompress.patch.contexts import windows
from pcacompress.patch.model import Model
from pcacompress.patch.network import OUTPUT_UNIT
from pcacompress.patch.shapes import CHAIN, EDGES, Bytes, Floats, Indices
from pcacompress.patch.tree import Tree

RATE_UNIT = 256
FINENESS = 8
"""Table entries per step."""
TABLE_STEPS = 32
"""Larger magnitudes are folded back into the table by whole periods of four steps."""

_STOPS = [edge for edge in EDGES if 0 < edge <= CHAIN]
_STOP_INDEX = np.searchsorted(_STOPS, np.arange(CHAIN + 1))
_EDGES_IN = np.argsort(NEXT_STATE.ravel(), kind="stable").reshape(-1, 2)
_FROM = _EDGES_IN // 2
_SUBSET = _FROM % 2 * 2 + _EDGES_IN % 2
"""For each state and each way into it: the state before, and 2 * its oddness + the parity."""
_LANES = 8192


@lru_cache(8)
def _tables(model: Model, bit_price: float) -> tuple[Floats, Floats]:
    """The least cost and its level, each (4 subsets, SCALES * entries)."""
    rates = model.floats("rates", RATE_UNIT)
    symbols = np.arange(rates.shape[2])
    magnitudes = (np.arange(TABLE_STEPS * FINENESS, dtype=np.float32)[:, None] + 0.5) / FINENESS
    costs, levels = [], []
    for odd in (0, 1):
        for parity in (0, 1):
            options = np.maximum(2 * symbols[parity::2] - odd, 0).astype(np.float32)
            gains = options * (options - 2 * magnitudes) / np.float32(bit_price)
            totals = gains + (rates[odd, :, None, parity::2] + (options > 0))
            costs.append(totals.min(2).ravel())
            levels.append(options[totals.argmin(2)].ravel())
    return np.array(costs), np.array(levels)


@dataclass(frozen=True)
class _Search:
    """The forward pass over chains that are sorted from longest to shortest."""

    choices: NDArray[np.bool_]
    """(CHAIN, 8, chains) which way into each state was cheaper."""
    costs: Floats
    """(stops, 8, chains) the cost of each state wherever a band ends."""


def _forward(entries: Indices, lengths: Indices, table: Floats) -> _Search:
    count = len(lengths)
    search = _Search(
        np.zeros((CHAIN, 8, count), np.bool_), np.zeros((len(_STOPS), 8, count), np.float32)
    )
    for first in range(0, count, _LANES):
        alive = np.searchsorted(-lengths[first : first + _LANES], -np.arange(lengths[first]))
        costs = np.full((8, alive[0]), 1e30, np.float32)
        costs[0] = 0
        for slot, width in enumerate(alive.tolist()):
            lanes = slice(first, first + width)
            ways = table.take(entries[slot, lanes], 1).take(_SUBSET.T, 0)
            ways += costs[:, :width][_FROM.T]
            np.less(ways[1], ways[0], out=search.choices[slot, :, lanes])
            costs = np.minimum(ways[0], ways[1])
            if slot + 1 in _STOPS:
                search.costs[_STOP_INDEX[slot + 1], :, lanes] = costs
    return search


def _backward(search: _Search, chains: Indices, lengths: Indices) -> Bytes:
    """(CHAIN, n) the subset of each slot on the best path. `lengths` must descend."""
    subsets = np.zeros((CHAIN, len(chains)), np.uint8)
    states = search.costs[_STOP_INDEX[lengths], :, chains].argmin(1)
    alive = np.searchsorted(-lengths, -np.arange(lengths.max(initial=0)))
    for slot, width in reversed(list(enumerate(alive.tolist()))):
        choices = search.choices[slot]
        ways = 2 * states[:width] + choices.take(states[:width] * choices.shape[1] + chains[:width])
        subsets[slot, :width], states[:width] = _SUBSET.take(ways), _FROM.take(ways)
    return subsets


def _best_ranks(bands: list[Band], first_chain: Indices, costs: Floats) -> Bytes:
    """`costs` is (stops, chains), with each unit's chains adjacent."""
    before = np.cumsum(costs[-1], dtype=np.float64) - costs[-1]
    count = len(first_chain)
    ranks, flags = np.zeros(count, np.uint8), np.zeros(count)
    # What it costs to say "no more" after each band; nothing where no more can follow.
    stops = np.zeros((len(bands) + 1, count), np.float32)
    for stop, band in zip(stops, bands, strict=False):
        stop[band.asked] = np.logaddexp(0, band.odds / OUTPUT_UNIT) / np.log(2)
    least = stops[0].astype(np.float64)
    for stop, following, band in zip(stops, stops[1:], bands, strict=False):
        units = band.asked[band.kept]
        flags[units] += stop[units] - band.odds[band.kept] / (OUTPUT_UNIT * np.log(2))
        whole, rest = divmod(EDGES[band.index + 1] - 1, CHAIN)
        chains = first_chain[units]
        total = (
            before[chains + whole] - before[chains] + costs[_STOP_INDEX[rest + 1], chains + whole]
        )
        total += flags[units] + following[units]
        better = total < least[units]
        least[units[better]], ranks[units[better]] = total[better], band.index + 1
    return ranks


def _longest_first(lengths: Indices) -> Indices:
    return np.argsort((CHAIN - lengths).astype(np.uint8), kind="stable")


def choose(
    slots: Floats, ranks: Bytes, bands: list[Band], tree: Tree, bit_price: float, model: Model
) -> tuple[Floats, Bytes]:
    """One plane's levels and ranks. `bands` predict a rough quantisation with `ranks`, which
    this can lower but not raise. A bit is worth `bit_price` squared steps of error."""
    edges = np.array(EDGES)
    chain_counts = -(-edges[ranks] // CHAIN)
    first_chain = np.cumsum(chain_counts) - chain_counts
    owners = np.arange(len(ranks)).repeat(chain_counts)
    skipped = CHAIN * (np.arange(len(owners)) - first_chain[owners])
    scales = np.zeros((len(owners) + 1) * CHAIN, np.uint8)
    for band in bands:
        places = CHAIN * first_chain[band.asked[band.kept]] + EDGES[band.index]
        if len(places):
            windows(scales, band.scales.shape[1])[places] = band.scales
    lengths = np.minimum(edges[ranks][owners] - skipped, CHAIN)
    order = _longest_first(lengths)
    rows = ((tree.starts[owners] + skipped) // CHAIN)[order]
    values = slots.reshape(-1, CHAIN)[rows]
    magnitudes = np.abs(values)
    folds = 4 * np.floor(np.maximum(magnitudes - (TABLE_STEPS - 4), 0) * np.float32(0.25))
    entries = ((magnitudes - folds) * FINENESS).astype(np.int16)
    entries += scales.reshape(-1, CHAIN)[order] * np.int16(TABLE_STEPS * FINENESS)
    cost_table, level_table = _tables(model, bit_price)
    search = _forward(np.ascontiguousarray(entries.T), lengths[order], cost_table)

    costs = np.empty((len(_STOPS), len(order)), np.float32)
    costs[:, order] = search.costs.min(1)
    ranks = _best_ranks(bands, first_chain, costs)
    lengths = np.clip(edges[ranks][owners] - skipped, 0, CHAIN)[order]
    chains = _longest_first(lengths)[: np.count_nonzero(lengths)]
    subsets = _backward(search, chains, lengths[chains]).T
    chosen = level_table.take(subsets * np.int32(level_table.shape[1]) + entries[chains])
    chosen += folds[chains]
    chosen *= np.arange(CHAIN) < lengths[chains, None]
    levels = np.zeros_like(slots)
    levels.reshape(-1, CHAIN)[rows[chains]] = np.copysign(chosen, values[chains])
    return levels, ranks
