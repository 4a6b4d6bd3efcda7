"""Trellis quantisation: choose the levels and ends of block with the least distortion plus rate.

This is a Viterbi search. All the chains of a plane advance together, so each of a chain's positions
takes a few array operations. Costs are in bits, relative to not coding the position at all.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.coefficients import NEXT_STATE, Subband
from pcacompress.patch.bitstream.contexts import windows
from pcacompress.patch.models.model import Model
from pcacompress.patch.models.network import OUTPUT_UNIT
from pcacompress.patch.shapes import CHAIN, SUBBAND_EDGES, Bytes, Floats, Indices
from pcacompress.patch.transform.quadtree import Tree

RATE_UNIT = 256
"""The fixed-point unit of the model's `rates`, which are in bits."""
ENTRIES_PER_STEP = 8
TABLE_STEPS = 32
"""Costs are tabulated for magnitudes up to TABLE_STEPS, at ENTRIES_PER_STEP to a step. The trellis
repeats every four steps, so larger magnitudes are folded back by multiples of four."""

_EDGES = np.array(SUBBAND_EDGES)
_STOPS = [edge for edge in SUBBAND_EDGES if 0 < edge <= CHAIN]
"""The lengths at which a chain can stop: the ends of the subbands within it."""
_STOP_INDEX = np.searchsorted(_STOPS, np.arange(CHAIN + 1))
_EDGES_IN = np.argsort(NEXT_STATE.ravel(), kind="stable").reshape(-1, 2)
_FROM = _EDGES_IN // 2
_SUBSET = _FROM % 2 * 2 + _EDGES_IN % 2
"""For each state and each of the two ways into it: the state before, and the *subset* of magnitudes
that leads from there. A subset is 2 if that state is odd, plus the symbol's parity."""
_LANES = 8192
"""How many chains go through the forward pass together."""


@lru_cache(8)
def _tables(model: Model, rd_lambda: float) -> tuple[Floats, Floats]:
    """Tabulate each subset's least cost, and the level that has it,
    as (4, SCALES * entries) arrays."""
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
class _ForwardPass:
    """The result of the forward pass, over chains that are sorted from longest to shortest."""

    choices: NDArray[np.bool_]
    """(CHAIN, states, chains) which way into each state was cheaper."""
    costs: Floats
    """(stops, states, chains) the cost of each state at the end of each subband."""


def _forward(entries: NDArray[np.int16], lengths: Indices, table: Floats) -> _ForwardPass:
    """Run the forward pass.

    `entries` is (CHAIN, chains): each position's column in the cost `table`.
    """
    count = len(lengths)
    forward = _ForwardPass(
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
            np.less(ways[1], ways[0], out=forward.choices[position, :, lanes])
            costs = np.minimum(ways[0], ways[1])
            if position + 1 in _STOPS:
                forward.costs[_STOP_INDEX[position + 1], :, lanes] = costs
    return forward


def _backward(
    forward: _ForwardPass, entries: NDArray[np.int16], lengths: Indices, table: Floats
) -> Floats:
    """Trace each chain's best path back from its length. Returns the (chains, CHAIN) levels."""
    chains = _longest_first(lengths)
    lengths = lengths[chains]
    count = len(chains)
    levels = np.zeros((count, CHAIN), np.float32)
    states = forward.costs[_STOP_INDEX[lengths], :, chains].argmin(1)
    alive = np.searchsorted(-lengths, -np.arange(lengths.max(initial=0)))
    subset_starts = _SUBSET * table.shape[1]
    for position, width in reversed(list(enumerate(alive.tolist()))):
        lanes = chains[:width]
        ways = 2 * states[:width] + forward.choices[position].take(states[:width] * count + lanes)
        levels[lanes, position] = table.take(
            subset_starts.take(ways) + entries[position].take(lanes)
        )
        states[:width] = _FROM.take(ways)
    return levels


def _best_ends(subbands: list[Subband], first_chain: Indices, costs: Floats) -> Bytes:
    """Each unit's cheapest end of block, counting its flags as well as its levels.

    `costs` is (stops, chains), with each unit's chains adjacent.
    """
    before = np.cumsum(costs[-1], dtype=np.float64) - costs[-1]
    count = len(first_chain)
    ends, flags = np.zeros(count, np.uint8), np.zeros(count)
    # The cost of the flag that ends a unit before each subband, or 0 where it needs no flag.
    stops = np.zeros((len(subbands) + 1, count), np.float32)
    for stop, subband in zip(stops, subbands, strict=False):
        stop[subband.asked] = np.log2(1 + np.exp(subband.logits / np.float32(OUTPUT_UNIT)))
    least = stops[0].astype(np.float64)
    for stop, following, subband in zip(stops, stops[1:], subbands, strict=False):
        units = subband.units
        flags[units] += stop[units] - subband.logits[subband.kept] / (OUTPUT_UNIT * np.log(2))
        full_chains, rest = divmod(SUBBAND_EDGES[subband.index + 1] - 1, CHAIN)
        chains = first_chain[units]
        total = (
            before[chains + full_chains]
            - before[chains]
            + costs[_STOP_INDEX[rest + 1], chains + full_chains]
        )
        total += flags[units] + following[units]
        better = total < least[units]
        least[units[better]] = total[better]
        ends[units[better]] = subband.index + 1
    return ends


def _longest_first(lengths: Indices) -> Indices:
    return np.argsort((CHAIN - lengths).astype(np.uint8), kind="stable")


@dataclass(frozen=True)
class Chains:
    """The chains that lie before the units' ends of block. They are numbered unit by unit."""

    first: Indices
    """(units,) the number of each unit's first chain."""
    order: Indices
    """Their numbers, from the longest chain to the shortest. The fields below are in this order."""
    owners: Indices
    """The unit that each chain belongs to."""
    skipped: Indices
    """How many of its unit's positions come before the chain."""
    rows: Indices
    """The chain's row in a plane's flat array, when that is reshaped to (-1, CHAIN)."""
    lengths: Indices

    @classmethod
    def of(cls, ends: Bytes, tree: Tree) -> "Chains":
        counts = (_EDGES[ends] + CHAIN - 1) // CHAIN
        first = np.cumsum(counts) - counts
        owners = np.arange(len(ends)).repeat(counts)
        skipped = CHAIN * (np.arange(len(owners)) - first[owners])
        lengths = np.minimum(_EDGES[ends][owners] - skipped, CHAIN)
        order = _longest_first(lengths)
        owners = owners[order]
        skipped = skipped[order]
        return cls(
            first, order, owners, skipped, (tree.starts[owners] + skipped) // CHAIN, lengths[order]
        )


def _scales(chains: Chains, subbands: list[Subband]) -> Bytes:
    """(chains, CHAIN) the scale of each position."""
    scales = np.zeros(len(chains.order) * CHAIN, np.uint8)
    for subband in subbands:
        places = CHAIN * chains.first[subband.units] + SUBBAND_EDGES[subband.index]
        if len(places):
            windows(scales, subband.scales.shape[1])[places] = subband.scales
    return scales.reshape(-1, CHAIN).take(chains.order, 0)


def choose(
    values: Floats, chains: Chains, subbands: list[Subband], rd_lambda: float, model: Model
) -> tuple[Floats, Bytes]:
    """Choose the levels for (chains, CHAIN) values, and each unit's end of block.

    `subbands` gives the contexts, and no end of block moves beyond them. One bit is worth
    `rd_lambda` squared steps of error.
    """
    magnitudes = np.abs(values)
    large = np.flatnonzero(magnitudes >= TABLE_STEPS)
    folded = TABLE_STEPS - 4 + magnitudes.take(large) % 4
    folds = magnitudes.take(large) - folded
    magnitudes.put(large, folded)
    magnitudes *= ENTRIES_PER_STEP
    entries = _scales(chains, subbands) * np.int16(TABLE_STEPS * ENTRIES_PER_STEP)
    entries += magnitudes.astype(np.int16)
    del magnitudes
    entries = np.ascontiguousarray(entries.T)
    cost_table, level_table = _tables(model, rd_lambda)
    forward = _forward(entries, chains.lengths, cost_table)

    costs = np.empty((len(_STOPS), len(chains.order)), np.float32)
    costs[:, chains.order] = forward.costs.min(1)
    ends = _best_ends(subbands, chains.first, costs)
    lengths = np.clip(_EDGES[ends][chains.owners] - chains.skipped, 0, CHAIN)
    levels = _backward(forward, entries, lengths, level_table)
    levels.put(large, levels.take(large) + folds * (levels.take(large) > 0))
    return np.copysign(levels, values, out=levels), ends
