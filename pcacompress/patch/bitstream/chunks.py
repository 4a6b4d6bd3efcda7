"""Entropy code one stream of symbols with `pcodec`, in the pieces that it calls chunks.

A chunk's own histogram costs about 20 bytes, which matters in a small file, so a stream may name
one of the model's *static tables* instead. But `pcodec` always fits a histogram to the chunk that
it is given. So the stream goes in as the first page of a chunk, and a second page of filler brings
the counts up to exactly the table's. Only the first page is kept.

A later `pcodec` reads all that an earlier one wrote, but may itself write a newer format. So each
strip states the format of its chunks. The static tables were written once, in format 4.1.
"""

import numpy as np
from numpy.typing import NDArray
from pcodec import ChunkConfig, DeltaSpec, ModeSpec, PagingSpec
from pcodec.wrapped import FileCompressor, FileDecompressor

from pcacompress.entropy.fields import Cursor
from pcacompress.errors import ArchiveError, damaged
from pcacompress.patch.bitstream.channel import Symbols
from pcacompress.patch.models.model import Model

SYMBOL_TYPES = {"u8": np.uint8, "u16": np.uint16, "u32": np.uint32}
STATIC = len(SYMBOL_TYPES)
"""A stream's *type* is an index into SYMBOL_TYPES, or STATIC for bytes with a static table."""
CHUNK = 1 << 20
"""A longer stream is coded as several chunks."""
LARGEST_SYMBOL = 1 << 29

STATIC_FORMAT = bytes([4, 1])
STATIC_VALUES = 64
STATIC_TOTAL = 1 << 16
"""A static table's counts add up to about STATIC_TOTAL, over the values below STATIC_VALUES."""
FINE_FROM = 10_000
"""Streams of at least this length get a finer histogram. For shorter ones it would not pay."""

_MOST_BYTES_PER_SYMBOL, _MOST_STATE_BYTES = 6, 64
_LONGEST_HEADER, _LONGEST_METADATA = 64, 1 << 16
_PLAIN_CHUNK = b"\0"
"""The first byte of a chunk in classic mode without delta coding, up to major version 4."""


def header() -> bytes:
    """The bytes that name the format in which the installed `pcodec` writes chunks."""
    return bytes(FileCompressor().write_header())


def compress(stream: Symbols, table: int | None, model: Model) -> tuple[int, bytes]:
    """Return the stream's type and its chunks.

    Static table `table` is used if it can hold the stream.
    """
    if table is not None and (chunk := _static_chunk(stream, table, model)):
        return STATIC, chunk
    dtype = np.min_scalar_type(stream.max())
    chunks = np.split(stream.astype(dtype), range(CHUNK, len(stream), CHUNK))
    parts = (part for chunk in chunks for part in _chunk(chunk, [len(chunk)]))
    return list(SYMBOL_TYPES.values()).index(dtype.type), b"".join(parts)


def _chunk(symbols: NDArray[np.generic], pages: list[int]) -> tuple[bytes, bytes]:
    """Compress symbols in pages of these lengths. Returns the metadata and the first page."""
    effort = 8 if len(symbols) < FINE_FROM else 12
    paging = PagingSpec.exact_page_sizes(pages)
    config = ChunkConfig(effort, ModeSpec.classic(), DeltaSpec.no_op(), paging, enable_8_bit=True)
    chunk = FileCompressor().chunk_compressor(symbols, config)
    return chunk.write_meta(), chunk.write_page(0)


def padded_chunk(stream: Symbols, spare: NDArray[np.intp]) -> tuple[bytes, bytes]:
    """Compress a stream under the histogram that it would have with `spare` more of each value."""
    filler = np.arange(STATIC_VALUES, dtype=np.uint8).repeat(spare)
    return _chunk(np.concatenate([stream.astype(np.uint8), filler]), [len(stream), len(filler)])


def _static_chunk(stream: Symbols, table: int, model: Model) -> bytes | None:
    """The stream's chunk under a static table, or None if the table cannot hold it."""
    if stream.max() >= STATIC_VALUES:
        return None
    spare = model.arrays["static_counts"][table] - np.bincount(stream, minlength=STATIC_VALUES)
    if spare.min() < 0 or not spare.any():
        return None
    metadata, page = padded_chunk(stream, spare)
    chunk = bytes([table]) + page
    # Another release of pcodec may bin the same counts differently, or lay a page out differently.
    if header() == STATIC_FORMAT:
        return chunk if _static_metadata(table, model).startswith(metadata) else None
    return chunk if _reads_back(chunk, stream, model) else None


def _reads_back(chunk: bytes, stream: Symbols, model: Model) -> bool:
    """Whether a decoder would get exactly this stream from a chunk with a static table."""
    cursor = Cursor(STATIC_FORMAT + chunk, "a chunk")
    read_back = np.empty_like(stream)
    try:
        Decompressor(cursor, model).read(STATIC, read_back)
    except ArchiveError:
        return False
    return np.array_equal(read_back, stream) and not cursor.rest()


def _static_metadata(table: int, model: Model) -> bytes:
    """The chunk metadata of a static table, with zeros after it."""
    tables = model.arrays["stock_metadata"]
    if table >= len(tables):
        raise damaged("a stream names a histogram that does not exist")
    return bytes(tables[table].tobytes())


class Decompressor:
    """Reads pcodec's `header` from a cursor, and then one stream after another."""

    def __init__(self, cursor: Cursor, model: Model) -> None:
        self._cursor, self._model = cursor, model
        self._static, _ = FileDecompressor.new(STATIC_FORMAT)
        try:
            self._with_histograms, bytes_read = FileDecompressor.new(cursor.peek(_LONGEST_HEADER))
        except RuntimeError as error:
            raise ArchiveError("the archive is damaged, or needs a newer pcodec") from error
        # A damaged chunk in another mode could claim much memory. So other modes are refused in
        # every version of the format whose mode byte is known here.
        self._plain = _PLAIN_CHUNK if cursor.take(bytes_read)[0] <= STATIC_FORMAT[0] else b""

    def read(self, stream_type: int, out: Symbols) -> int:
        """Fill `out` with the next stream. Returns its size in bytes, without its histograms."""
        try:
            chunks = (out[first : first + CHUNK] for first in range(0, len(out), CHUNK))
            return sum(self._read_chunk(stream_type, chunk) for chunk in chunks)
        except RuntimeError as error:
            raise damaged("a stream cannot be decompressed") from error

    def _read_chunk(self, stream_type: int, out: Symbols) -> int:
        cursor = self._cursor
        # A stream with a static table holds bytes, which are type 0.
        name, dtype = list(SYMBOL_TYPES.items())[0 if stream_type == STATIC else stream_type]
        if stream_type == STATIC:
            metadata = _static_metadata(cursor.take(1)[0], self._model)
            chunk, _ = self._static.chunk_decompressor(metadata, name)
        elif cursor.peek(1).startswith(self._plain):
            chunk, bytes_read = self._with_histograms.chunk_decompressor(
                cursor.peek(_LONGEST_METADATA), name
            )
            cursor.take(bytes_read)
        else:
            raise damaged("a stream is cut short or is not a plain histogram")
        symbols = np.empty(len(out), dtype)
        page = cursor.peek(_MOST_BYTES_PER_SYMBOL * len(out) + _MOST_STATE_BYTES)
        _, bytes_read = chunk.read_page_into(page, len(out), symbols)
        if symbols.max() >= LARGEST_SYMBOL:
            raise damaged("a coefficient is out of range")
        out[:] = symbols
        return len(cursor.take(bytes_read))
