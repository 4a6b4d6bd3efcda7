"""Compressing one stream, with a histogram of its own or with one of the model's.

A histogram costs about 20 bytes, which matters in a small file. `pcodec` always fits one to
the chunk that it is given, so to get a stock histogram, the stream goes in as the first page of
a chunk whose second page makes up the stock counts exactly. Only the first page is kept.
"""

import numpy as np
from numpy.typing import NDArray
from pcodec import ChunkConfig, DeltaSpec, ModeSpec, PagingSpec
from pcodec.wrapped import FileCompressor

from pcacompress.patch.bitstream.streams import CHUNK, STOCK, SYMBOL_TYPES, Symbols, stock_metadata
from pcacompress.patch.models.model import Model

STOCK_VALUES = 64
STOCK_TOTAL = 1 << 16
FINE_FROM = 10_000
"""A shorter stream saves less by a precise histogram than the histogram costs."""


def _chunk(symbols: NDArray[np.generic], pages: list[int]) -> tuple[bytes, bytes]:
    """The chunk's metadata and its first page."""
    level, paging = 8 if len(symbols) < FINE_FROM else 12, PagingSpec.exact_page_sizes(pages)
    config = ChunkConfig(level, ModeSpec.classic(), DeltaSpec.no_op(), paging, enable_8_bit=True)
    chunk = FileCompressor().chunk_compressor(symbols, config)
    return chunk.write_meta(), chunk.write_page(0)


def padded_chunk(stream: Symbols, spare: NDArray[np.intp]) -> tuple[bytes, bytes]:
    """Compress a stream as if it went on with `spare` more of each value."""
    filler = np.arange(STOCK_VALUES, dtype=np.uint8).repeat(spare)
    return _chunk(np.concatenate([stream.astype(np.uint8), filler]), [len(stream), len(filler)])


def compress(stream: Symbols, stock: int | None, model: Model) -> tuple[int, bytes]:
    """The stream's kind and its bytes: with histogram `stock` if that can hold it."""
    if stock is not None and stream.max() < STOCK_VALUES:
        spare = model.arrays["stock_counts"][stock] - np.bincount(stream, minlength=STOCK_VALUES)
        if spare.min() >= 0 and spare.any():
            metadata, page = padded_chunk(stream, spare)
            # Another release of pcodec may bin the same counts differently.
            if stock_metadata(stock, model).startswith(metadata):
                return STOCK, bytes([stock]) + page
    dtype = np.min_scalar_type(stream.max())
    chunks = np.split(stream.astype(dtype), range(CHUNK, len(stream), CHUNK))
    parts = (part for chunk in chunks for part in _chunk(chunk, [len(chunk)]))
    return list(SYMBOL_TYPES.values()).index(dtype.type), b"".join(parts)
