"""Decide which contexts share a stream, and so a histogram, to make the payload smallest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.channel import CONTEXTS, Symbols
from pcacompress.patch.bitstream.chunks import STATIC_TOTAL, STATIC_VALUES
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import Bytes, Floats, Indices

OWN_BITS, BIN_BITS, STATIC_BITS = 95, 20, 75
"""Rough costs in bits: a stream with its own histogram, each bin of that histogram, and a stream
with a static table."""

_VALUES = STATIC_VALUES + 1 + 2 * 24
"""The columns of a tally.
Small values have one each, and larger ones two to the octave, as pcodec groups them."""


def _half_octaves(values: Symbols) -> Symbols:
    """Each value's bin: 0 to 7 have their own, and then there are two bins to the octave."""
    # A float's exponent and the first bit of its mantissa count half octaves. 8.0 gives 260.
    return np.where(values < 8, values, (values.astype(np.float32).view(np.int32) >> 22) - 252)


def _tally(places: Bytes, symbols: Symbols) -> Indices:
    """(CONTEXTS, _VALUES) how often each value occurs in each context."""
    cells = places * np.int32(_VALUES) + symbols
    large = np.flatnonzero(symbols >= STATIC_VALUES)
    cells[large] += _half_octaves(symbols[large]) - _FIRST_LARGE + STATIC_VALUES - symbols[large]
    return np.bincount(cells, minlength=CONTEXTS * _VALUES).reshape(CONTEXTS, _VALUES)


_SMALL_BINS = _half_octaves(np.arange(STATIC_VALUES, dtype=np.int32))
_FIRST_LARGE = int(_SMALL_BINS[-1]) + 1


def _between(per_context: NDArray[Any], starts: Indices, stops: Indices) -> Floats:
    """Sum the rows of `per_context` over each run from `starts` to `stops`."""
    before = np.vstack([np.zeros(per_context.shape[1]), per_context.cumsum(0, dtype=np.float64)])
    sums = before.take(stops, 0)
    sums -= before.take(starts, 0)
    return sums.astype(np.float32)


def _histogram_bits(counts: Indices, starts: Indices, stops: Indices) -> Floats:
    """The bits that each run of contexts would take with a histogram of its own."""
    firsts = np.unique(_SMALL_BINS, return_index=True)[1]
    binned = np.hstack(
        [np.add.reduceat(counts[:, :STATIC_VALUES], firsts, 1), counts[:, STATIC_VALUES:]]
    )
    bins = np.flatnonzero(binned.any(0))
    runs = _between(binned[:, bins], starts, stops)
    surprise = np.log(runs.sum(1, keepdims=True) / np.maximum(runs, 1)) * np.float32(1 / np.log(2))
    # A bin that holds several values needs raw bits to tell them apart.
    surprise += np.where(bins < 8, 0, bins // 2 - 2).astype(np.float32)
    return np.asarray((runs * surprise + np.float32(BIN_BITS) * (runs > 0)).sum(1) + OWN_BITS)


def cluster(places: Bytes, symbols: Symbols, model: Model) -> list[tuple[int, int | None]]:
    """Cut the list of contexts into the runs that take the fewest bits, by dynamic programming.

    `places` gives, for each symbol, where its context comes in the model's list. Each run is
    returned as its length and its static table, which is None if its own histogram is cheaper.
    """
    counts = _tally(places, symbols)
    in_use = np.flatnonzero(counts.any(1))
    # Work out the cost of every possible run of the contexts in use. The runs are ordered by where
    # they stop, and then by where they start.
    counts = counts[in_use]
    stops, starts = np.tril_indices(len(in_use) + 1, -1)
    tables = np.pad(model.arrays["static_counts"], ((0, 0), (0, _VALUES - STATIC_VALUES)))
    # The bits for each value under each table. A value that a table lacks gets a huge price.
    prices = np.where(tables > 0, np.log2(STATIC_TOTAL / np.maximum(tables, 1)), 1e4)
    static_bits = _between(counts @ prices.T, starts, stops)
    fits = _between(counts.sum(1, keepdims=True), starts, stops)[:, 0] < STATIC_TOTAL // 2
    static = static_bits.min(1) + STATIC_BITS
    histogram_bits = _histogram_bits(counts, starts, stops)
    is_static = fits & (static < histogram_bits)
    bits = np.where(is_static, static, histogram_bits)
    best = np.zeros(len(in_use) + 1)
    last_run = [0]
    for stop in range(1, len(in_use) + 1):
        first = stop * (stop - 1) // 2
        totals = best[:stop] + bits[first : first + stop]
        last_run.append(first + int(totals.argmin()))
        best[stop] = totals.min()
    edges = [0, *in_use[1:].tolist(), CONTEXTS]
    streams = []
    stop = len(in_use)
    while stop:
        run = last_run[stop]
        table = int(static_bits[run].argmin()) if is_static[run] else None
        streams.append((edges[stop] - edges[starts[run]], table))
        stop = starts[run]
    return streams[::-1]
