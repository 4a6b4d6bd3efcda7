"""The writer and the reader of symbols, which sort them into streams by their context.

The model lists the contexts in order, from those with the smallest symbols to those with the
largest. Each run of that list shares a *stream*, which is entropy coded with one histogram.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.entropy.fields import Cursor, varint
from pcacompress.errors import damaged
from pcacompress.patch.bitstream import chunks
from pcacompress.patch.bitstream.channel import CONTEXTS, Symbols
from pcacompress.patch.bitstream.clustering import cluster
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import Bytes, Mask

_TYPES = chunks.STATIC + 1


class Writer:
    """A channel that collects symbols, and compresses them when it is finished."""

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
        """The table of streams, the streams and the raw bits, as `read_streams` expects them."""
        places = model.arrays["context_places"].take(np.concatenate(self._contexts))
        symbols = np.concatenate(self._symbols)
        spans, tables = zip(*cluster(places, symbols, model), strict=True)
        stream_of = np.arange(len(spans), dtype=np.uint8).repeat(spans).take(places)
        ends = np.bincount(stream_of, minlength=len(spans)).cumsum()
        streams = np.split(symbols.take(stream_of.argsort(kind="stable")), ends[:-1])
        index = []
        parts = [chunks.header()]
        for span, table, stream in zip(spans, tables, streams, strict=True):
            stream_type, part = chunks.compress(stream, table, model)
            index += [varint(span - 1), varint(len(stream) * _TYPES + stream_type)]
            parts.append(part)
        return b"".join([*index, *parts, np.packbits(np.concatenate(self._bits)).tobytes()])


@dataclass(frozen=True)
class Streams:
    """One strip's streams, decompressed."""

    spans: list[int]
    """How many contexts each stream serves, taken in the model's order."""
    counts: list[int]
    """How many symbols each stream has."""
    symbols: Symbols
    """All the streams, end to end."""
    page_bytes: int
    """The compressed size of the symbols, not counting their histograms."""
    bits: bytes
    """The raw bits, packed."""


def read_streams(cursor: Cursor, max_symbols: int, model: Model) -> Streams:
    """Read the rest of a strip. It is refused before allocation if it claims too many symbols."""
    spans: list[int] = []
    counts, types = [], []
    while sum(spans) < CONTEXTS:
        spans.append(cursor.varint() + 1)
        count, stream_type = divmod(cursor.varint(), _TYPES)
        counts.append(count)
        types.append(stream_type)
    if sum(spans) > CONTEXTS or sum(counts) > max_symbols:
        raise damaged("a strip's table of streams is impossible")
    symbols = np.empty(sum(counts), np.int32)
    decompressor = chunks.Decompressor(cursor, model)
    page_bytes = sum(map(decompressor.read, types, np.split(symbols, np.cumsum(counts)[:-1])))
    return Streams(spans, counts, symbols, page_bytes, cursor.rest())


class Reader:
    """A channel that hands out the next symbol of each context's stream."""

    def __init__(self, streams: Streams, model: Model) -> None:
        numbers = np.arange(len(streams.spans), dtype=np.uint8)
        self._stream_of = numbers.repeat(streams.spans).take(model.arrays["context_places"])
        # In a damaged strip, a stream that ends early runs on into the next until `_check` is run.
        self._symbols = np.append(streams.symbols, np.int32(0))
        self._stops = np.cumsum(streams.counts)
        self._next = self._stops - streams.counts
        self._bits = np.unpackbits(np.frombuffer(streams.bits, np.uint8)).view(np.bool_)

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols:
        streams = self._stream_of.take(contexts)
        counts = np.bincount(streams, minlength=len(self._next))
        self._next += counts
        # Sorted by stream, the wanted symbols form one run in each, which ends at `_next`.
        places = (self._next - counts.cumsum()).repeat(counts)
        places += np.arange(len(places))
        read = np.empty(len(places), np.int32)
        read[streams.argsort(kind="stable")] = self._symbols.take(places, mode="clip")
        return read

    def _check(self) -> None:
        if (self._next > self._stops).any():
            raise damaged("a stream ends early")

    def exchange_bits(self, bits: Mask) -> Mask:
        self._check()
        read, self._bits = self._bits[: len(bits)], self._bits[len(bits) :]
        if len(read) < len(bits):
            raise damaged("the signs end early")
        return read

    def finish(self) -> None:
        """Check that the whole strip has been used, as it is unless it is damaged."""
        self._check()
        if (self._next < self._stops).any() or len(self._bits) >= 8:
            raise damaged("a strip holds symbols that nothing uses")
