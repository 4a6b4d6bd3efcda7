"""Collects one strip's symbols, decides which contexts share a stream, and compresses them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pcodec.wrapped import FileCompressor

from pcacompress.entropy.fields import varint
from pcacompress.patch.bitstream.chunks import STOCK_TOTAL, STOCK_VALUES, compress
from pcacompress.patch.bitstream.streams import CONTEXTS, STOCK, Symbols
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import Bytes, Floats, Indices, Mask

OWN_BITS, BIN_BITS, STOCK_BITS = 95, 20, 75
"""Roughly what a stream costs with its own histogram, each bin of that, and with a stock one."""

_VALUES = STOCK_VALUES + 1 + 2 * 24
"""Small values are counted singly; larger ones two bins to the octave, as pcodec groups them."""


class Writer:
    """The writing end of a channel."""

    def __init__(self) -> None:
        self._contexts: list[Bytes] = []
        self._symbols: list[Symbols] = []
        self._bits: list[Mask] = [np.zeros(0, np.bool_)]

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols:
        self._contexts.append(contexts)
        self._symbols.append(symbols)
        return symbols

    def exchange_bits(self, bits: Mask) -> Mask:
        self._bits.append(bits)
        return bits

    def finish(self, model: Model) -> bytes:
        """What `streams.read_streams` reads."""
        places = model.arrays["context_places"].take(np.concatenate(self._contexts))
        symbols = np.concatenate(self._symbols)
        spans, stocks = zip(*_cheapest_streams(_tally(places, symbols), model), strict=True)
        stream_of = np.arange(len(spans), dtype=np.uint8).repeat(spans).take(places)
        ends = np.bincount(stream_of, minlength=len(spans)).cumsum()
        streams = np.split(symbols.take(stream_of.argsort(kind="stable")), ends[:-1])
        table, chunks = [], [FileCompressor().write_header()]
        for span, stock, stream in zip(spans, stocks, streams, strict=True):
            kind, chunk = compress(stream, stock, model)
            table += [varint(span - 1), varint(len(stream) * (STOCK + 1) + kind)]
            chunks.append(chunk)
        return b"".join([*table, *chunks, np.packbits(np.concatenate(self._bits)).tobytes()])


def _half_octaves(values: Symbols) -> Symbols:
    """0 to 7 as they are, then two bins to the octave."""
    return np.where(values < 8, values, (values.astype(np.float32).view(np.int32) >> 22) - 252)


def _tally(places: Bytes, symbols: Symbols) -> Indices:
    """(CONTEXTS, _VALUES) how often each value occurs in each context."""
    cells, large = places * np.int32(_VALUES) + symbols, np.flatnonzero(symbols >= STOCK_VALUES)
    cells[large] += _half_octaves(symbols[large]) - _FIRST_LARGE + STOCK_VALUES - symbols[large]
    return np.bincount(cells, minlength=CONTEXTS * _VALUES).reshape(CONTEXTS, _VALUES)


_SMALL_BINS = _half_octaves(np.arange(STOCK_VALUES, dtype=np.int32))
_FIRST_LARGE = int(_SMALL_BINS[-1]) + 1


def _between(per_context: NDArray[Any], starts: Indices, stops: Indices) -> Floats:
    """The sums of rows over runs of contexts."""
    before = np.vstack([np.zeros(per_context.shape[1]), per_context.cumsum(0, dtype=np.float64)])
    return np.asarray((before[stops] - before[starts]).astype(np.float32))


def _own_bits(counts: Indices, starts: Indices, stops: Indices) -> Floats:
    """What each run of contexts would take with a histogram of its own."""
    firsts = np.unique(_SMALL_BINS, return_index=True)[1]
    binned = np.hstack(
        [np.add.reduceat(counts[:, :STOCK_VALUES], firsts, 1), counts[:, STOCK_VALUES:]]
    )
    bins = np.flatnonzero(binned.any(0))
    runs = _between(binned[:, bins], starts, stops)
    surprise = np.log(runs.sum(1, keepdims=True) / np.maximum(runs, 1)) * np.float32(1 / np.log(2))
    surprise += np.where(bins < 8, 0, bins // 2 - 2).astype(np.float32)
    return np.asarray((runs * surprise + np.float32(BIN_BITS) * (runs > 0)).sum(1) + OWN_BITS)


def _cheapest_streams(counts: Indices, model: Model) -> list[tuple[int, int | None]]:
    """Cut the contexts into the runs that take the fewest bits, by dynamic programming.

    Each comes as its length and its stock histogram, if it is better off with one.
    """
    used = np.flatnonzero(counts.any(1))
    counts, (stops, starts) = counts[used], np.tril_indices(len(used) + 1, -1)
    stock = np.pad(model.arrays["stock_counts"], ((0, 0), (0, _VALUES - STOCK_VALUES)))
    prices = np.where(stock > 0, np.log2(STOCK_TOTAL / np.maximum(stock, 1)), 1e4)
    stock_bits = _between(counts @ prices.T, starts, stops)
    fits = _between(counts.sum(1, keepdims=True), starts, stops)[:, 0] < STOCK_TOTAL // 2
    with_stock, own = stock_bits.min(1) + STOCK_BITS, _own_bits(counts, starts, stops)
    stocked = fits & (with_stock < own)
    bits, best, last_run = np.where(stocked, with_stock, own), np.zeros(len(used) + 1), [0]
    for stop in range(1, len(used) + 1):
        first = stop * (stop - 1) // 2
        totals = best[:stop] + bits[first : first + stop]
        last_run.append(first + int(totals.argmin()))
        best[stop] = totals.min()
    edges, streams, stop = [0, *used[1:].tolist(), CONTEXTS], [], len(used)
    while stop:
        run = last_run[stop]
        streams.append(
            (
                edges[stop] - edges[starts[run]],
                int(stock_bits[run].argmin()) if stocked[run] else None,
            )
        )
        stop = starts[run]
    return streams[::-1]
