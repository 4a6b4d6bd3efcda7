"""From a bounded payload to its samples."""

from typing import Any

import numpy as np

from pcacompress.bounded.decoder.predicted import decode_predicted
from pcacompress.bounded.grid import Grid
from pcacompress.bounded.libraries import LIBRARIES, PREDICTED, Library
from pcacompress.entropy.fields import Buffer, Cursor
from pcacompress.entropy.scattered import paste_scattered
from pcacompress.errors import damaged, newer
from pcacompress.samples.checksum import CHECKSUM_BYTES, checksum
from pcacompress.samples.layout import Pixels

Shape = tuple[int, int, int]


def decode_block(data: Buffer, shape: Shape, dtype: np.dtype[Any]) -> Pixels:
    """Its (bands, height, width) samples, which are the encoder's own, or else an error."""
    cursor = Cursor(data, "a block")
    library, expected = _codec(cursor), cursor.take(CHECKSUM_BYTES)
    if library is None:
        grid = Grid.unpack(cursor, shape, dtype)
        samples = grid.samples(*decode_predicted(cursor, shape))
        paste_scattered(cursor, samples)
    elif library.levels is None:
        samples = library.decode(cursor.rest(), shape, dtype)
    else:
        grid = Grid.unpack(cursor, shape, dtype)
        lowest = int.from_bytes(cursor.take(6), "little", signed=True)
        width = np.dtype(np.uint8 if cursor.take(1) == b"\1" else np.uint16)
        samples = grid.samples(
            library.decode(cursor.rest(), shape, width), np.full(shape[0], lowest)
        )
    if checksum(samples) != expected:
        raise damaged("a block's samples fail their checksum")
    return samples


def describe_block(data: Buffer, shape: Shape, dtype: np.dtype[Any]) -> tuple[str, int]:
    """Its codec's name, and how many principal components it has."""
    cursor = Cursor(data, "a block")
    if library := _codec(cursor):
        return library.name, 0
    cursor.take(CHECKSUM_BYTES)
    Grid.unpack(cursor, shape, dtype)
    return "prediction", cursor.varint()


def _codec(cursor: Cursor) -> Library | None:
    (number,) = cursor.take(1)
    if number != PREDICTED and number not in LIBRARIES:
        raise newer(f"block codec {number}")
    return LIBRARIES.get(number)
