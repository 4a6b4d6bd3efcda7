"""The fields at the start of a block: its codec's number, its checksum, and an image's offset."""

from typing import Any

import numpy as np

from pcacompress.archive.checksum import CHECKSUM_BYTES, checksum
from pcacompress.bounded.bitstream.libraries import LIBRARIES, PYRAMID, SCANNED
from pcacompress.entropy.fields import Cursor
from pcacompress.errors import newer
from pcacompress.samples.layout import Pixels

_OFFSET_BYTES = 6


def pack_start(codec: int, samples: Pixels) -> bytes:
    return bytes([codec]) + checksum(samples)


def unpack_start(cursor: Cursor) -> tuple[int, bytes]:
    """The codec's number, and the checksum of its samples."""
    (codec,) = cursor.take(1)
    if codec not in (PYRAMID, SCANNED, *LIBRARIES):
        raise newer(f"block codec {codec}")
    return codec, cursor.take(CHECKSUM_BYTES)


def pack_offset(offset: int, dtype: np.dtype[Any]) -> bytes:
    """The offset that turns a library's image into the grid's numbers, and that image's type."""
    return offset.to_bytes(_OFFSET_BYTES, "little", signed=True) + bytes([dtype.itemsize])


def unpack_offset(cursor: Cursor) -> tuple[int, np.dtype[Any]]:
    offset = int.from_bytes(cursor.take(_OFFSET_BYTES), "little", signed=True)
    return offset, np.dtype(np.uint8 if cursor.take(1) == b"\1" else np.uint16)
