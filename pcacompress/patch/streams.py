"""Symbols sorted into streams by their context, and the reader that takes them back out.

A context is a prediction of how large a symbol will be. Runs of neighbouring contexts share a
stream, and `pcodec` codes each stream with a histogram of its own.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from pcodec.wrapped import FileDecompressor

from pcacompress.errors import damaged
from pcacompress.patch.contexts import SCALES
from pcacompress.patch.fields import Cursor
from pcacompress.patch.network import OUTPUT_UNIT
from pcacompress.patch.shapes import Bytes, Floats, Mask

Symbols = NDArray[np.int32]

FLAGS = 31
FLAGS_PER_NAT = 4
OFFSET_CONTEXT = FLAGS + 2 * SCALES
REPEAT_CONTEXTS = OFFSET_CONTEXT + 1
CONTEXTS = REPEAT_CONTEXTS + 24
"""Flags by their odds, magnitudes in even states and in odd ones, step offsets, repeats."""

SYMBOL_TYPES = {"u8": np.uint8, "u16": np.uint16, "u32": np.uint32}
PCO_VERSION = bytes([4, 1])
"""The wrapped format that the chunks are in. This is its whole header, so it is not stored."""
CHUNK = 1 << 20
"""A longer stream is coded as several chunks."""

LARGEST_SYMBOL = 1 << 22
"""Levels stay exact in float32."""


class Channel(Protocol):
    """Takes symbols in when writing and hands them out when reading, ignoring those given."""

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols: ...

    def exchange_bits(self, bits: Mask) -> Mask: ...


def magnitude_contexts(scales: Bytes, odd: Bytes) -> Bytes:
    return FLAGS + scales + SCALES * odd


def exchange_flags(channel: Channel, odds: Floats, flags: Mask) -> Mask:
    """Code whether each flag differs from the more likely value, given its log odds."""
    certainty = np.minimum(np.abs(odds) * np.float32(FLAGS_PER_NAT / OUTPUT_UNIT), FLAGS - 1)
    contexts, likely = FLAGS - 1 - certainty.astype(np.uint8), odds > 0
    return (channel.exchange(contexts, (flags ^ likely).astype(np.int32)) != 0) ^ likely


class Reader:
    """Decompresses one strip's streams, then deals their symbols out on request."""

    def __init__(self, cursor: Cursor, most: int) -> None:
        """`most` bounds the number of symbols, before anything is allocated."""
        begins = np.unpackbits(np.frombuffer(cursor.take(CONTEXTS // 8), np.uint8))
        begins[0] = 1
        self._stream_of = (np.cumsum(begins) - 1).astype(np.uint8)
        entries = [divmod(cursor.number(), len(SYMBOL_TYPES)) for _ in range(begins.sum())]
        if sum(count for count, _ in entries) > most:
            raise damaged("a strip claims too many symbols")
        counts = np.array([count for count, _ in entries])
        self._ends = np.cumsum(counts)
        self._next = self._ends - counts
        self._symbols = np.empty(self._ends[-1], np.int32)
        for start, (count, width) in zip(self._next, entries, strict=True):
            for first in range(start, start + count, CHUNK):
                stop = min(first + CHUNK, start + count)
                self._symbols[first:stop] = _read_chunk(cursor, stop - first, width)
        self._bits = np.unpackbits(np.frombuffer(cursor.rest(), np.uint8)).view(np.bool_)

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols:
        streams = self._stream_of.take(contexts)
        counts = np.bincount(streams, minlength=len(self._next))
        self._next += counts
        if (self._next > self._ends).any():
            raise damaged("a stream ends early")
        places = (self._next - counts.cumsum()).repeat(counts)
        places += np.arange(len(places))
        found = np.empty(len(places), np.int32)
        found[streams.argsort(kind="stable")] = self._symbols.take(places)
        return found

    def exchange_bits(self, bits: Mask) -> Mask:
        found, self._bits = self._bits[: len(bits)], self._bits[len(bits) :]
        if len(found) < len(bits):
            raise damaged("the signs end early")
        return found

    def finish(self) -> None:
        """A sound strip is used up exactly."""
        if (self._next != self._ends).any() or len(self._bits) >= 8:
            raise damaged("a strip holds symbols that nothing uses")


def _read_chunk(cursor: Cursor, count: int, width: int) -> NDArray[np.generic]:
    name, dtype = list(SYMBOL_TYPES.items())[width]
    symbols = np.empty(count, dtype)
    try:
        chunk, used = FileDecompressor.new(PCO_VERSION)[0].chunk_decompressor(
            cursor.peek(1 << 16), name
        )
        cursor.take(used)
        cursor.take(chunk.read_page_into(cursor.peek(6 * count + 64), count, symbols)[1])
    except RuntimeError as error:
        raise damaged("a stream cannot be decompressed") from error
    if symbols.max() >= LARGEST_SYMBOL:
        raise damaged("a coefficient is out of range")
    return symbols
