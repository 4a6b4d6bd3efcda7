"""Deciding which contexts share a stream, and sorting the symbols into their streams."""

from itertools import pairwise

import numpy as np

from pcacompress.bounded.bitstream.syntax import streams_of
from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.bounded.prediction.predictor import CONTEXTS, context_errors
from pcacompress.system.threads import strips

_STREAM_BITS, _BIN_BITS = 200, 30
"""Roughly what a stream costs, and each bin of its histogram."""


def choose_spans(counts: Numbers) -> list[int]:
    """Cut the contexts, which hold this many symbols each, into the runs that take fewest bits.

    It goes by the entropy of Laplace-like symbols whose mean size is what the context expects.
    """
    used = np.flatnonzero(counts)
    before = np.r_[0, counts[used].cumsum()]
    sizes = np.r_[0, (counts * context_errors())[used].cumsum()]
    best, starts = np.zeros(len(used) + 1), [0]
    for stop in range(1, len(used) + 1):
        count = before[stop] - before[:stop]
        mean = (sizes[stop] - sizes[:stop]) / count
        bins = np.minimum(3 + 10 * mean, 2 * np.cbrt(count))
        bits = best[:stop] + count * entropy(mean) + _STREAM_BITS + _BIN_BITS * bins
        starts.append(int(bits.argmin()))
        best[stop] = bits.min()
    edges, stop = [CONTEXTS], len(used)
    while stop := starts[stop]:
        edges.append(int(used[stop]))
    return list(np.diff([0, *edges[::-1]]).tolist())


def entropy(mean: Numbers) -> Numbers:
    """Bits for a symbol from a two-sided geometric distribution of this mean magnitude."""
    mean = np.maximum(mean, 1e-9)
    root = np.hypot(mean, 1)
    return np.asarray(
        np.log2(mean + root) + mean * np.log1p((1 + 1 / (root + mean)) / mean) / np.log(2)
    )


def sort_symbols(symbols: Numbers, contexts: Numbers, table: bytes, count: int) -> list[Numbers]:
    """The symbols of each of `count` streams, in their own order."""
    numbers, pieces = np.arange(count - 1, dtype=np.uint8), []
    for part in strips(len(symbols), 1, 1 << 16):  # which stays in the cache
        streams = streams_of(contexts[part], table)
        order = streams.argsort(kind="stable")
        edges = [0, *streams.take(order).searchsorted(numbers, "right").tolist(), len(order)]
        ordered = symbols[part].take(order)
        pieces.append([ordered[start:stop] for start, stop in pairwise(edges)])
    return [np.concatenate(shares) for shares in zip(*pieces, strict=True)]
