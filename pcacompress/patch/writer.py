"""Collects one strip's symbols, decides which contexts share a stream, and compresses them."""

import numpy as np
from numpy.typing import NDArray
from pcodec import ChunkConfig, DeltaSpec, ModeSpec, PagingSpec
from pcodec.wrapped import FileCompressor

from pcacompress.fields import varint
from pcacompress.patch.model import Model
from pcacompress.patch.shapes import Bytes, Mask
from pcacompress.patch.streams import CHUNK, CONTEXTS, SYMBOL_TYPES, Symbols

STREAM_BITS = 90
BIN_BITS = 20
"""What pcodec spends on a stream and on each value in its histogram, roughly."""
FINE_HISTOGRAMS_FROM = 10_000
"""A shorter stream saves less by a precise histogram than the histogram costs."""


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
        spans = _cheapest_spans(places, symbols)
        stream_of = np.arange(len(spans), dtype=np.uint8).repeat(spans).take(places)
        ends = np.bincount(stream_of, minlength=len(spans)).cumsum()
        streams = np.split(symbols.take(stream_of.argsort(kind="stable")), ends[:-1])
        pco = FileCompressor()
        table, chunks = [], [pco.write_header()]
        for span, stream in zip(spans, streams, strict=True):
            dtype = np.min_scalar_type(stream.max())
            width = list(SYMBOL_TYPES.values()).index(dtype.type)
            table += [varint(span - 1), varint(len(stream) * len(SYMBOL_TYPES) + width)]
            for first in range(0, len(stream), CHUNK):
                chunks.append(_compress(pco, stream[first : first + CHUNK].astype(dtype)))
        return b"".join([*table, *chunks, np.packbits(np.concatenate(self._bits)).tobytes()])


def _compress(pco: FileCompressor, symbols: NDArray[np.generic]) -> bytes:
    level = 8 if len(symbols) < FINE_HISTOGRAMS_FROM else 12
    paging = PagingSpec.equal_pages_up_to(CHUNK)
    config = ChunkConfig(level, ModeSpec.classic(), DeltaSpec.no_op(), paging, enable_8_bit=True)
    chunk = pco.chunk_compressor(symbols, config)
    return bytes(chunk.write_meta() + chunk.write_page(0))


def _cheapest_spans(contexts: Bytes, symbols: Symbols) -> list[int]:
    """Cut the contexts into the runs that cost the fewest bits, by dynamic programming."""
    # Values share a bin as they do in pcodec: small ones not at all, then two bins an octave.
    bits = symbols.astype(np.float32).view(np.int32) >> 22
    bins = np.where(symbols < 8, symbols, bits - 252)
    width = bins.max() + 1
    counts = np.bincount(contexts * np.int32(width) + bins, minlength=CONTEXTS * width)
    counts = counts.reshape(CONTEXTS, width)
    used = np.flatnonzero(counts.any(1))
    before = np.vstack([np.zeros(width), counts[used].cumsum(0)])
    spare_bits = np.maximum(np.arange(width) // 2 - 2, 0) * (np.arange(width) >= 8)
    best, start = np.zeros(len(used) + 1), np.zeros(len(used) + 1, np.intp)
    for stop in range(1, len(used) + 1):
        runs = before[stop] - before[:stop]
        surprise = np.log2(runs.sum(1, keepdims=True) / np.maximum(runs, 1)) + spare_bits
        costs = best[:stop] + (runs * surprise + BIN_BITS * (runs > 0)).sum(1) + STREAM_BITS
        start[stop], best[stop] = costs.argmin(), costs.min()
    cuts, stop = [CONTEXTS], start[-1]
    while stop:
        cuts.append(used[stop])
        stop = start[stop]
    return [int(span) for span in np.diff([0, *cuts[::-1]])]
