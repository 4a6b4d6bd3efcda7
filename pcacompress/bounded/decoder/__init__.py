"""From a block's bytes to its samples. Numba is imported only once a block needs it."""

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
    """Its (bands, height, width) samples, which are the encoder's own, or else an error.

    With `bands`, a run of them, it gives only those and decodes no more than they depend on. The
    block's checksum covers all its samples, so it is not checked if some were left out.
    """
    cursor, wanted = Cursor(data, "a block"), range(shape[0]) if bands is None else bands
    codec, expected = unpack_start(cursor)
    if codec == SCANNED:
        from pcacompress.bounded.decoder.scanned import ScannedBlock

        samples = ScannedBlock(cursor, shape, dtype).samples(wanted)
        if len(wanted) < shape[0]:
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
    return samples[wanted.start : wanted.stop]


def _through(library: Library, cursor: Cursor, shape: Shape, dtype: np.dtype[Any]) -> Pixels:
    if library.levels is None:
        return library.decode(cursor.rest(), shape, dtype)
    grid = Grid.unpack(cursor, shape, dtype)
    lowest, width = unpack_offset(cursor)
    return grid.exact_samples(library.decode(cursor.rest(), shape, width).astype(np.int64) + lowest)


def block_components(
    data: Buffer, shape: Shape, dtype: np.dtype[Any], count: int
) -> tuple[Numbers, Numbers, Numbers] | None:
    """A (bands,) mean, and the (k, bands) spectra and (k, height, width) scores of its first
    components, up to `count`. In the data's units, `mean + spectra.T @ scores` is near the block.

    None if it has no components that can be decoded alone.
    """
    cursor = Cursor(data, "a block")
    if unpack_start(cursor)[0] != SCANNED:
        return None
    from pcacompress.bounded.decoder.scanned import ScannedBlock

    return ScannedBlock(cursor, shape, dtype, whole=False).components(count)


def describe_block(data: Buffer, shape: Shape, dtype: np.dtype[Any]) -> tuple[str, int]:
    """Its codec's name, and how many principal components it has."""
    cursor = Cursor(data, "a block")
    if library := LIBRARIES.get(unpack_start(cursor)[0]):
        return library.name, 0
    Grid.unpack(cursor, shape, dtype)
    return "prediction", cursor.varint()
