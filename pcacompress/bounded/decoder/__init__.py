"""From a bounded payload to its samples."""

from typing import Any

import numpy as np

from pcacompress.bounded.bitstream.framing import unpack_offset, unpack_start
from pcacompress.bounded.bitstream.grid import Grid
from pcacompress.bounded.decoder.predicted import decode_predicted
from pcacompress.entropy.fields import Buffer, Cursor
from pcacompress.entropy.scattered import paste_scattered
from pcacompress.errors import damaged
from pcacompress.samples.checksum import checksum
from pcacompress.samples.layout import Pixels

Shape = tuple[int, int, int]


def decode_block(data: Buffer, shape: Shape, dtype: np.dtype[Any]) -> Pixels:
    """Its (bands, height, width) samples, which are the encoder's own, or else an error."""
    cursor = Cursor(data, "a block")
    library, expected = unpack_start(cursor)
    if library is None:
        grid = Grid.unpack(cursor, shape, dtype)
        samples = grid.samples(*decode_predicted(cursor, shape))
        paste_scattered(cursor, samples)
    elif library.levels is None:
        samples = library.decode(cursor.rest(), shape, dtype)
    else:
        grid = Grid.unpack(cursor, shape, dtype)
        lowest, width = unpack_offset(cursor)
        samples = grid.samples(
            library.decode(cursor.rest(), shape, width), np.full(shape[0], lowest)
        )
    if checksum(samples) != expected:
        raise damaged("a block's samples fail their checksum")
    return samples


def describe_block(data: Buffer, shape: Shape, dtype: np.dtype[Any]) -> tuple[str, int]:
    """Its codec's name, and how many principal components it has."""
    cursor = Cursor(data, "a block")
    if library := unpack_start(cursor)[0]:
        return library.name, 0
    Grid.unpack(cursor, shape, dtype)
    return "prediction", cursor.varint()
