"""Decode one block of a bounded archive, whatever its codec. Numba loads only if the block needs
it."""

from typing import Any

import numpy as np

from pcacompress.archive.checksum import checksum
from pcacompress.bounded.bitstream.framing import unpack_offset, unpack_start
from pcacompress.bounded.bitstream.grid import Grid
from pcacompress.bounded.bitstream.libraries import LIBRARIES, PYRAMID, SCANNED, Library
from pcacompress.bounded.prediction import Numbers
from pcacompress.entropy.fields import Buffer, Cursor
from pcacompress.entropy.scattered import paste_scattered
from pcacompress.errors import damaged
from pcacompress.samples.layout import Pixels

Shape = tuple[int, int, int]


def decode_block(
    data: Buffer, shape: Shape, dtype: np.dtype[Any], bands: range | None = None
) -> Pixels:
    """The block's (bands, height, width) samples. A block that fails its checksum is an error.

    With `bands`, it returns only that run of bands, and decodes no more than they depend on. The
    checksum covers the whole block, so it cannot be checked if some bands were skipped.
    """
    cursor, needed = Cursor(data, "a block"), range(shape[0]) if bands is None else bands
    codec, expected = unpack_start(cursor)
    if codec == SCANNED:
        from pcacompress.bounded.decoder.scanned import ScannedBlock

        samples = ScannedBlock(cursor, shape, dtype).samples(needed)
        if len(needed) < shape[0]:
            return samples
    elif codec == PYRAMID:
        from pcacompress.bounded.bitstream.conversion import to_samples
        from pcacompress.bounded.decoder.pyramid import decode_pyramids

        grid = Grid.unpack(cursor, shape, dtype)
        samples = to_samples(grid, *decode_pyramids(cursor, shape))
        paste_scattered(cursor, samples)
    else:
        samples = _through(LIBRARIES[codec], cursor, shape, dtype)
    if checksum(samples) != expected:
        raise damaged("a block's samples fail their checksum")
    return samples[needed.start : needed.stop]


def _through(library: Library, cursor: Cursor, shape: Shape, dtype: np.dtype[Any]) -> Pixels:
    if library.levels is None:
        return library.decode(cursor.rest(), shape, dtype)
    grid = Grid.unpack(cursor, shape, dtype)
    lowest, width = unpack_offset(cursor)
    return grid.exact_samples(library.decode(cursor.rest(), shape, width).astype(np.int64) + lowest)


def block_components(
    data: Buffer, shape: Shape, dtype: np.dtype[Any], count: int
) -> tuple[Numbers, Numbers, Numbers] | None:
    """A block's (bands,) mean, and the (k, bands) spectra and (k, height, width) scores of up to
    `count` components.

    `mean + spectra.T @ scores` approximates the block, in the data's units. Returns None if the
    block has no components that can be decoded alone.
    """
    cursor = Cursor(data, "a block")
    if unpack_start(cursor)[0] != SCANNED:
        return None
    from pcacompress.bounded.decoder.scanned import ScannedBlock

    return ScannedBlock(cursor, shape, dtype, whole=False).components(count)


def describe_block(data: Buffer, shape: Shape, dtype: np.dtype[Any]) -> tuple[str, int]:
    """The name of the block's codec, and its number of principal components."""
    cursor = Cursor(data, "a block")
    if library := LIBRARIES.get(unpack_start(cursor)[0]):
        return library.name, 0
    Grid.unpack(cursor, shape, dtype)
    return "prediction", cursor.varint()
