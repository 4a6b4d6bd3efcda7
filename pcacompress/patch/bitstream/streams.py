"""Symbols sorted into streams by their context, and the reader that takes them back out.

A context is a prediction of how large a symbol will be. The model lists the contexts from
the smallest symbols to the largest; a run of that list shares a stream, and `pcodec` codes each
stream with a histogram of its own.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from pcodec.wrapped import FileDecompressor

from pcacompress.entropy.fields import Cursor
from pcacompress.errors import damaged
from pcacompress.patch.bitstream.contexts import SCALES
from pcacompress.patch.models.model import Model
from pcacompress.patch.models.network import OUTPUT_UNIT
from pcacompress.patch.shapes import Bytes, Floats, Mask

Symbols = NDArray[np.int32]

FLAGS = 31
FLAGS_PER_NAT = 4
OFFSET_CONTEXT = FLAGS + 2 * SCALES
REPEAT_CONTEXTS = OFFSET_CONTEXT + 1
SOURCE_CONTEXTS = REPEAT_CONTEXTS + 22  # Twenty for the modes of repeats, and two unused.
CONTEXTS = SOURCE_CONTEXTS + 2
"""Flags by their odds, magnitudes in even states and in odd ones, step offsets, the
modes of repeats, and the row and the column of their sources."""

SYMBOL_TYPES = {"u8": np.uint8, "u16": np.uint16, "u32": np.uint32}
STOCK = len(SYMBOL_TYPES)
"""A stream's kind is its type's place above, or this for bytes with a stock histogram."""
CHUNK = 1 << 20
"""A longer stream is coded as several chunks."""

LARGEST_SYMBOL = 1 << 29

PCO_HEADER = bytes([4, 1])
"""The version of pcodec's wrapped format that chunks are in."""
_MOST_BYTES_PER_SYMBOL, _MOST_STATE_BYTES = 6, 64
_LONGEST_METADATA = 1 << 16
_PLAIN_CHUNK = b"\0"
"""How a chunk begins when it has pcodec's classic mode and no delta coding."""


class Channel(Protocol):
    """Takes symbols in when writing and hands them out when reading, ignoring those given."""

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols: ...

    def exchange_bits(self, bits: Mask) -> Mask: ...


def exchange_flags(channel: Channel, odds: Floats, flags: Mask) -> Mask:
    """Code whether each flag differs from the more likely value, given its log odds."""
    certainty = np.minimum(np.abs(odds) * np.float32(FLAGS_PER_NAT / OUTPUT_UNIT), FLAGS - 1)
    contexts, likely = FLAGS - 1 - certainty.astype(np.uint8), odds > 0
    return np.asarray((channel.exchange(contexts, (flags ^ likely).astype(np.int32)) != 0) ^ likely)


@dataclass(frozen=True)
class Streams:
    """One strip's streams, decompressed."""

    spans: list[int]
    """How many contexts each stream serves, taken in the model's order."""
    counts: list[int]
    symbols: Symbols
    """All the streams, end to end."""
    page_bytes: int
    """What the symbols took, without their histograms."""
    bits: bytes


def read_streams(cursor: Cursor, most: int, model: Model) -> Streams:
    """Read the rest of a strip. `most` bounds the symbols before anything is allocated."""
    spans: list[int] = []
    counts, kinds = [], []
    while sum(spans) < CONTEXTS:
        spans.append(cursor.varint() + 1)
        count, kind = divmod(cursor.varint(), STOCK + 1)
        counts.append(count)
        kinds.append(kind)
    if sum(spans) > CONTEXTS or sum(counts) > most:
        raise damaged("a strip's table of streams is impossible")
    symbols, page_bytes = np.empty(sum(counts), np.int32), 0
    if cursor.take(len(PCO_HEADER)) != PCO_HEADER:
        raise damaged("its streams are in an unknown format")
    pco, _ = FileDecompressor.new(PCO_HEADER)
    try:
        for stream, kind in zip(np.split(symbols, np.cumsum(counts)[:-1]), kinds, strict=True):
            for first in range(0, len(stream), CHUNK):
                page_bytes += _read_chunk(cursor, pco, kind, stream[first : first + CHUNK], model)
    except RuntimeError as error:
        raise damaged("a stream cannot be decompressed") from error
    return Streams(spans, counts, symbols, page_bytes, cursor.rest())


def stock_metadata(stock: int, model: Model) -> bytes:
    """The chunk metadata of a stock histogram, with zeros after it."""
    table = model.arrays["stock_metadata"]
    if stock >= len(table):
        raise damaged("a stream names a histogram that does not exist")
    return bytes(table[stock].tobytes())


def _read_chunk(
    cursor: Cursor, pco: FileDecompressor, kind: int, out: Symbols, model: Model
) -> int:
    name, dtype = list(SYMBOL_TYPES.items())[kind % STOCK]
    if kind == STOCK:
        chunk, _ = pco.chunk_decompressor(stock_metadata(cursor.take(1)[0], model), name)
    elif cursor.peek(1) == _PLAIN_CHUNK:
        chunk, used = pco.chunk_decompressor(cursor.peek(_LONGEST_METADATA), name)
        cursor.take(used)
    else:
        raise damaged("a stream is cut short or is not a plain histogram")
    symbols = np.empty(len(out), dtype)
    page = cursor.peek(_MOST_BYTES_PER_SYMBOL * len(out) + _MOST_STATE_BYTES)
    _, used = chunk.read_page_into(page, len(out), symbols)
    if symbols.max() >= LARGEST_SYMBOL:
        raise damaged("a coefficient is out of range")
    out[:] = symbols
    return len(cursor.take(used))


class Reader:
    """The reading end of a channel: deals out each stream's symbols in turn."""

    def __init__(self, streams: Streams, model: Model) -> None:
        numbers = np.arange(len(streams.spans), dtype=np.uint8)
        self._stream_of = numbers.repeat(streams.spans).take(model.arrays["context_places"])
        self._left = np.split(streams.symbols, np.cumsum(streams.counts)[:-1])
        self._bits = np.unpackbits(np.frombuffer(streams.bits, np.uint8)).view(np.bool_)

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols:
        streams = self._stream_of.take(contexts)
        parts, left = [self._left[0][:0]], self._left
        for stream, count in enumerate(np.bincount(streams).tolist()):
            if count:
                parts.append(left[stream][:count])
                left[stream] = left[stream][count:]
        taken = np.concatenate(parts)
        if len(taken) < len(streams):
            raise damaged("a stream ends early")
        found = np.empty_like(taken)
        found[streams.argsort(kind="stable")] = taken
        return found

    def exchange_bits(self, bits: Mask) -> Mask:
        found, self._bits = self._bits[: len(bits)], self._bits[len(bits) :]
        if len(found) < len(bits):
            raise damaged("the signs end early")
        return found

    def finish(self) -> None:
        """A sound strip is used up exactly."""
        if any(map(len, self._left)) or len(self._bits) >= 8:
            raise damaged("a strip holds symbols that nothing uses")
